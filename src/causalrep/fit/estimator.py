"""A scikit-learn estimator as the final predictor, on whatever a method keeps."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from causalrep.core.config import Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.folds import refitted
from causalrep.core.plugins import import_object
from causalrep.core.predictors import ArrayModel, Chain
from causalrep.core.results import Fitted, validated
from causalrep.core.scores import as_logits
from causalrep.core.stored import Stored
from causalrep.core.suits import Target
from causalrep.fit.packing import pack, unpack


class EstimatorSettings(Settings):
    """An estimator in params.yaml: its class as `package.module:Class`, and its arguments."""

    name: str
    parameters: dict[str, Any] = Field(default={})

    def build(self) -> Any:
        """Return the estimator, unfitted."""
        kind = import_object(self.name)
        if not (isinstance(kind, type) and hasattr(kind, "get_params")):
            raise ConfigError(f"'{self.name}' is not the class of a scikit-learn estimator.")
        try:
            return kind(**self.parameters)
        except TypeError as error:
            raise ConfigError(f"{self.name}: {error}") from None


class FittedEstimator(ArrayModel, name="estimator"):
    """A fitted estimator of so many `columns`, for so many `classes` or else for a number."""

    def __init__(self, columns: int, classes: int) -> None:
        self.columns = columns
        self.classes = classes
        self.estimator: Any = None

    def predict(self, x: Array) -> Array:
        x = x.astype(np.float64)
        if not self.classes:
            return np.reshape(self.estimator.predict(x), (len(x), 1))
        probabilities = np.zeros((len(x), self.classes))
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(x)
        else:
            probabilities[np.arange(len(x)), self.estimator.predict(x)] = 1.0
        return as_logits(probabilities)

    def arrays(self) -> dict[str, Array]:
        return {"skops": np.frombuffer(pack(self.estimator), np.uint8)}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.estimator = unpack(arrays["skops"].tobytes(), self.columns)


def check_estimator(estimator: Any, target: Target) -> None:
    """Refuse what is not a scikit-learn classifier for classes, or a regressor for a number."""
    suits, noun = (
        (is_classifier, "classifier") if target == "classes" else (is_regressor, "regressor")
    )
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and suits(estimator)):
        raise ConfigError(f"This target needs a scikit-learn {noun}, and {estimator!r} is none.")


def fit_estimator(estimator: Any, reader: Stored, data: Dataset, seed: int) -> Fitted:
    """Fit a copy of `estimator` on what `reader` reads of x.

    Its validation error comes from a first fit without the validation rows.
    """
    check_estimator(estimator, "classes" if data.classes else "quantity")
    if data.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise ConfigError(f"The rows have weights, but {estimator!r} takes no sample_weight.")
    inputs = replace(data, x=reader.transform(data.x).astype(np.float64), columns=())

    def fit_on(rows: Dataset) -> FittedEstimator:
        head = FittedEstimator(inputs.shape[0], len(data.classes))
        extra = {} if rows.weights is None else {"sample_weight": rows.weights}
        head.estimator = _seeded(estimator, seed).fit(rows.x, rows.y, **extra)
        return head

    with warnings.catch_warnings(action="ignore"):  # The final fit gives them again.
        first = validated(Fitted(fit_on(inputs.take(~data.validation))), inputs)
        # A fold may have too few rows or classes for it. The validation rows then stand in.
        with suppress(ValueError):
            first = replace(first, held_out=refitted(fit_on, inputs, seed) or first.held_out)
    return replace(
        first,
        model=Chain(reader, fit_on(inputs)),
        before_validation=Chain(reader, first.model),
        notes={"estimator": " ".join(repr(estimator).split())},
    )


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a copy, in which every `random_state` that the user left open is the run's seed."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))
