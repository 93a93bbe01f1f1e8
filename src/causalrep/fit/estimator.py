"""A scikit-learn estimator as the final predictor, on whatever a method keeps."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from causalrep.core.config import Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.folds import refitted
from causalrep.core.plugins import import_object
from causalrep.core.predictors import ArrayModel, Chain, as_logits
from causalrep.core.results import Fitted, validated
from causalrep.core.stored import Stored
from causalrep.core.suits import Target
from causalrep.fit.packing import holds_rows, pack, unpack

# The keys of two notes.
HOLDS_ROWS = "estimator_holds_rows"
WEIGHTS_CLASSES = "estimator_weights_classes"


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


@dataclass(frozen=True, repr=False)
class AsGiven:
    """An estimator, with what it needs to meet the rows as the user gave them.

    `labels` holds each class's own label, by its name. Weights have a mean of 1 everywhere else,
    but a penalty depends on their unit.
    """

    estimator: Any
    labels: Mapping[str, Any]
    weight_unit: float = 1.0

    def __repr__(self) -> str:
        return repr(self.estimator)


class FittedEstimator(ArrayModel, name="estimator"):
    """A fitted estimator of so many `columns`, for so many `classes` or else for a number.

    It knows the classes by their `labels`, or up to format 3 by their indices.
    """

    def __init__(self, columns: int, classes: int, labels: Sequence[Any] = ()) -> None:
        self.columns = columns
        self.classes = classes
        self.labels = list(labels or range(classes))
        self.estimator: Any = None

    def predict(self, x: Array) -> Array:
        x = x.astype(np.float64)
        if not self.classes:
            return np.reshape(self.estimator.predict(x), (len(x), 1))
        probabilities = np.zeros((len(x), self.classes))
        indices = pd.Index(self.labels, object).get_indexer
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, indices(self.estimator.classes_.tolist())] = (
                self.estimator.predict_proba(x)
            )
        else:
            probabilities[np.arange(len(x)), indices(self.estimator.predict(x).tolist())] = 1.0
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


def check_storable(estimator: Any) -> None:
    """Refuse an estimator that could not be stored, before the real fit.

    Much of an estimator exists only once it is fitted, so a copy is fitted on a few made-up rows.
    """
    pack(estimator)
    x = np.random.default_rng(0).uniform(1, 2, (60, 3))
    y = (x[:, 0] > 1.5).astype(int) if is_classifier(estimator) else x.sum(1)
    try:
        with warnings.catch_warnings(action="ignore"):
            trial = _without_class_weights(estimator).fit(x, y)
    except Exception:  # It may suit only the user's own columns.
        return
    pack(trial)


def _without_class_weights(estimator: Any) -> Any:
    names = [name for name in estimator.get_params() if name.endswith("class_weight")]
    return clone(estimator).set_params(**dict.fromkeys(names))


def sharing_warnings(notes: Mapping[str, float | str]) -> list[str]:
    """Say that a model's estimator holds training rows, if the notes of its fit say so."""
    if not notes.get(HOLDS_ROWS):
        return []
    return [
        f"The estimator {notes['estimator']} stores training rows, or values of single ones, and "
        "so does this model. Share it only with those who may see them."
    ]


def fit_estimator(estimator: Any, reader: Stored, data: Dataset, seed: int) -> Fitted:
    """Fit a copy of `estimator` on what `reader` reads of x.

    Its validation error comes from a first fit without the validation rows.
    """
    given = estimator if isinstance(estimator, AsGiven) else AsGiven(estimator, _read(data.classes))
    estimator = given.estimator
    check_estimator(estimator, "classes" if data.classes else "quantity")
    labels = [given.labels[name] for name in data.classes]
    inputs = replace(data, x=reader.transform(data.x).astype(np.float64), columns=())

    def fit_on(rows: Dataset) -> FittedEstimator:
        head = FittedEstimator(inputs.shape[0], len(labels), labels)
        y = np.array(labels)[rows.y] if labels else rows.y
        weights = rows.weights
        if given.weight_unit != 1:
            weights = given.weight_unit * (np.ones(len(rows)) if weights is None else weights)
        seeded = _seeded(estimator, seed)
        head.estimator = fit_with(seeded, rows.x, y, sample_weight=weights, groups=rows.cluster)
        return head

    with warnings.catch_warnings(action="ignore"):  # The final fit gives them again.
        first = validated(Fitted(fit_on(inputs.take(~data.validation))), inputs)
        # A fold may have too few rows or classes for it. The validation rows then stand in.
        with suppress(ValueError):
            first = replace(first, held_out=refitted(fit_on, inputs, seed) or first.held_out)
    final = fit_on(inputs)
    notes: dict[str, float | str] = {"estimator": " ".join(repr(estimator).split())}
    notes |= {HOLDS_ROWS: 1.0} if holds_rows(final.estimator, len(inputs)) else {}
    notes |= {WEIGHTS_CLASSES: 1.0} if labels and _weights_classes(final.estimator) else {}
    return replace(
        first,
        model=Chain(reader, final),
        before_validation=Chain(reader, first.model),
        notes=notes,
    )


def _read(classes: Sequence[str]) -> dict[str, Any]:
    """Return the labels that pandas would read from a file with these classes."""
    if set(classes) <= {"False", "True"}:
        return {name: name == "True" for name in classes}
    are_whole = all(re.fullmatch(r"0|-?[1-9]\d*", name) for name in classes)
    return {name: int(name) if are_whole else name for name in classes}


def _weights_classes(estimator: Any) -> bool:
    """Tell whether it weights classes, by scikit-learn's setting or by those of the boosters."""
    parts = components(getattr(estimator, "best_estimator_", estimator))
    settings = [part.get_params(deep=False) for part in parts]
    switches = ("class_weight", "auto_class_weights", "is_unbalance")
    return any(
        any(map(each.get, switches)) or each.get("scale_pos_weight") not in (None, 1)
        for each in settings
    )


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a copy, in which every `random_state` that the user left open is the run's seed."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def fit_with(estimator: Any, X: Any, y: Any, **metadata: Array | None) -> Any:
    """Fit an estimator in place, and deliver each row's `metadata` to the predictor inside it.

    That may lie within pipelines, searches and other wrappers. Metadata that nothing takes is left
    out, but for `sample_weight`: the fit would be another without it, so that is refused.
    """
    given = {name: values for name, values in metadata.items() if values is not None}
    keys = {name: _keys(estimator, name) for name in given}
    if keys.get("sample_weight") == []:
        raise ConfigError(
            f"The rows have weights, but {estimator!r} takes no sample_weight. Choose an estimator "
            "that does, or give no weights."
        )
    taken = {name: values for name, values in given.items() if keys[name]}

    def plainly() -> Any:
        with config_context(enable_metadata_routing=False):
            return estimator.fit(X, y, **{key: taken[name] for name in taken for key in keys[name]})

    def routed() -> Any:
        with config_context(enable_metadata_routing=True):
            for name in taken:
                _request(estimator, name)
            return estimator.fit(X, y, **taken)

    # Some wrappers pass metadata on only by routing, and a few only without it.
    is_routing = get_config()["enable_metadata_routing"]
    try:
        return routed() if is_routing else plainly()
    except (NotImplementedError, ValueError) as error:
        if "routing" not in str(error):
            raise
    return plainly() if is_routing else routed()


def _keys(estimator: Any, name: str) -> list[str]:
    """Return the arguments of `fit` by which this metadata reaches whatever takes it."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return [f"{step}__{key}" for key in _keys(last, name)]
    keys = [name] if has_fit_parameter(estimator, name) else []
    arguments = signature(estimator.fit).parameters.values()
    if any(each.kind is Parameter.VAR_KEYWORD for each in arguments):
        if get_routing_for_object(getattr(estimator, "cv", None)).consumes("split", [name]):
            keys.append(name)
        wrapped = [getattr(estimator, role, None) for role in ("estimator", "regressor")]
        wrapped += [member for _, member in getattr(estimator, "estimators", [])]
        keys += [key for each in wrapped if hasattr(each, "fit") for key in _keys(each, name)]
    return list(dict.fromkeys(keys))


def _request(estimator: Any, name: str) -> None:
    """Route this metadata to the predictors. A transformer gets it only if the user said so."""
    for part in components(estimator):
        if name == "sample_weight" and isinstance(getattr(part, "scoring", None), str):
            part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
        for method in ("fit", "score"):
            setter = getattr(part, f"set_{method}_request", None)
            if setter and name in signature(setter).parameters:
                routing = get_routing_for_object(part)
                is_predictor = is_classifier(part) or is_regressor(part)
                setter(**{name: is_predictor or bool(routing.consumes(method, [name]))})


def components(estimator: Any) -> list[Any]:
    """Return an estimator, and all those that it is made of."""
    parts = [estimator, *estimator.get_params().values()]
    return [each for each in parts if hasattr(each, "get_params") and hasattr(each, "fit")]
