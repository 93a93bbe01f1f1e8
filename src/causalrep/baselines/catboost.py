"""CatBoost (Prokhorenkova et al., 2018) with its default settings, on all of a table's columns."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from causalrep.core.config import Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.files import read_json, write_json
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.predictors import ArrayModel, as_logits
from causalrep.core.results import Fitted, validation_error
from causalrep.core.suits import VECTORS
from causalrep.core.training import PredictorSettings

SUITS = VECTORS


class CatBoost(ArrayModel, name="catboost"):
    """A model in CatBoost's own file format, of the `seen` ones among so many `classes`."""

    def __init__(self, classes: int, seen: list[int]) -> None:
        self.classes = classes
        self.seen = seen
        self.model = _library().CatBoost()

    def predict(self, x: Array) -> Array:
        if not self.classes:
            return self.model.predict(x, thread_count=1)[:, None]
        probabilities = np.zeros((len(x), self.classes))
        probabilities[:, self.seen] = self.model.predict(
            x, prediction_type="Probability", thread_count=1
        )
        return as_logits(probabilities)

    def transform(self, x: Array) -> Array:
        return x

    def arrays(self) -> dict[str, Array]:
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(str(Path(folder, "model")))
            return {"cbm": np.fromfile(Path(folder, "model"), np.uint8)}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.model.load_model(blob=arrays["cbm"].tobytes())


def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
    """Its validation error comes from a first fit without the validation rows."""
    error = validation_error(Fitted(_fit(data.take(~data.validation), seed)), data)
    return Fitted(_fit(data, seed), validation_error=error)


def _fit(data: Dataset, seed: int) -> CatBoost:
    library = _library()
    kind = library.CatBoostClassifier if data.classes else library.CatBoostRegressor
    model = kind(random_seed=seed, thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(data.x, data.y, sample_weight=data.weights)
    stored = CatBoost(len(data.classes), np.unique(data.y).tolist() if data.classes else [])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.json")
        model.save_model(str(file), "json")
        described = read_json(file)
        _blank_small_leaves(described, model.calc_leaf_indexes(data.x, thread_count=1))
        write_json(file, described)
        stored.model.load_model(str(file), "json")
    return stored


def _blank_small_leaves(model: dict[str, Any], reached: Array) -> None:
    """Erase what would describe a few rows, given the leaf that each row reached in each tree.

    Symmetric trees have many such leaves, and CatBoost has no setting that rules them out. The
    counts of rows go too, as prediction does not read them and rows can be pieced together by them.
    """
    for tree, leaves in zip(model["oblivious_trees"], reached.T, strict=True):
        rows = np.bincount(leaves, minlength=len(tree["leaf_weights"]))
        values = np.reshape(tree["leaf_values"], (len(rows), -1))
        tree["leaf_values"] = (values * (rows >= FEWEST_SHARING)[:, None]).ravel().tolist()
        tree["leaf_weights"] = [0] * len(rows)


def _library() -> Any:
    try:
        import catboost
    except ImportError:
        raise ConfigError("The baseline 'catboost' needs causalrep's extra `catboost`.") from None
    return catboost
