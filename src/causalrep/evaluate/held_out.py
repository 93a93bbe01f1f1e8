"""Predictions beside their true targets, and what part their domains had in the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from causalrep.core.dataset import Array
from causalrep.core.names import FEWEST_SHARING, natural
from causalrep.core.predictors import row_errors
from causalrep.core.stored import Stored

LEAST_LOG_PROBABILITY = float(np.log(np.finfo(np.float64).eps))  # As in scikit-learn's log loss.
# The baselines that a model is compared with.
BOOSTING = "boosting"
LINEAR = "linear"
CONSTANT = "constant"
# From a predictor's outputs and its x to the outputs that a user gets, and any bounds.
Finish = Callable[[Array, Array], tuple[Array, Array | None]]

PER_ROW = ("outputs", "y", "weights", "cluster", "rows", "bounds", "subgroups", "site")

# What is held out in turn: sites, periods after the earlier ones, or the rows of a single site.
Scheme = Literal["sites", "periods", "rows"]


class Standing(IntEnum):
    """What part a domain had in the model. The lower, the more its score says of a new site."""

    EXTERNAL = 0  # None.
    UNKNOWN = 1  # Its rows name no site, or the model's training rows named none.
    ADAPTED = 2  # The model was adapted, perhaps on these rows.
    SET_ASIDE = 3  # Its site trained the model, and these rows did not.
    CROSS_VALIDATED = 4  # Each of its rows was predicted from its other rows.
    TRAINED = 5  # Its site trained the model, perhaps with these rows.


@dataclass(frozen=True)
class Predicted:
    """One model's predictions for one domain.

    Parameters
    ----------
    outputs : array of shape (n, classes) or (n, 1)
        Logits, or values of y.
    y : array of shape (n,)
        Real numbers, or indices of classes. A class that the model does not know is numbered past
        its own.
    weights, cluster : array of shape (n,), optional
        As in `Dataset`.
    rows : array of shape (n,), optional
        What the user calls each row: its number in their file, or an image's name.
    event : int, default=1
        Which of two classes is the event, whose probability is the risk.
    bounds : array of shape (n, 2), optional
        For a quantity, the ends of each row's 90% interval.
    subgroups : record array of shape (n,), optional
        Each row's level in the columns by which the performance is broken down.
    site : array of shape (n,), optional
        Each row's own site, if small sites were joined. The AUROC compares rows of one site only.

    Examples
    --------
    >>> Predicted(np.log([[0.8, 0.2], [0.4, 0.6]]), np.array([0, 0])).errors.tolist()
    [0.0, 1.0]
    """

    outputs: Array
    y: Array
    weights: Array | None = None
    cluster: Array | None = None
    rows: Array | None = None
    event: int = 1
    bounds: Array | None = None
    subgroups: Array | None = None
    site: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_quantity(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def is_binary(self) -> bool:
        return not self.is_quantity and self.outputs.shape[1] == 2

    @cached_property
    def errors(self) -> Array:
        """Each row's squared error, or else 1 for a wrong class and 0 for the right one."""
        return row_errors(self.outputs, self.y)

    @cached_property
    def shares(self) -> Array:
        """The rows' weights, which add up to 1."""
        weights = np.ones(len(self)) if self.weights is None else self.weights.astype(np.float64)
        return weights / weights.sum()

    @cached_property
    def log_probabilities(self) -> Array:
        return log_softmax(self.outputs.astype(np.float64), axis=1)

    @cached_property
    def expected(self) -> Array:
        """The predicted value, the event's risk, or the probability of the likeliest of many."""
        if self.is_quantity:
            return self.outputs[:, 0].astype(np.float64)
        logs = self.log_probabilities
        return np.exp(logs[:, self.event] if self.is_binary else logs.max(axis=1))

    @cached_property
    def observed(self) -> Array:
        """What `expected` predicts: the value, the event, or that the likeliest class is right."""
        if self.is_quantity:
            return self.y.astype(np.float64)
        return (self.y == self.event).astype(np.float64) if self.is_binary else 1 - self.errors

    @cached_property
    def units(self) -> Array:
        """A number from 0 up for each row, which is equal for the rows of a cluster."""
        if self.cluster is None:
            return np.arange(len(self))
        return np.unique(self.cluster, return_inverse=True)[1]

    def mean(self, values: Array) -> float:
        """Return the weighted mean of a value for each row."""
        return float(self.shares @ values)

    @cached_property
    def strata(self) -> Array:
        """What the rows are counted by: of two classes the event, and otherwise nothing."""
        return self.observed if self.is_binary else np.zeros(len(self))

    def has_few(self, among: Array | bool = True) -> bool:
        """Whether a count of these rows, or of their events, would single out a few patients."""
        counts = [len(np.unique(self.units[among & (self.strata == each)])) for each in (0, 1)]
        return any(0 < count < FEWEST_SHARING for count in counts)

    def take(self, rows: Array | slice) -> Self:
        """Return some of the rows."""
        arrays = {name: getattr(self, name) for name in PER_ROW}
        taken = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, **taken)

    def parted(self, domain: Array) -> dict[str, Self]:
        """Return the rows of each domain, given the name of each row's."""
        members = pd.Series(domain).groupby(domain.astype(str)).indices
        return {str(name): self.take(members[name]) for name in sorted(members, key=natural)}


def joined(parts: Sequence[Predicted]) -> Predicted:
    """Return the rows of several domains together."""
    names = [name for name in PER_ROW if all(getattr(part, name) is not None for part in parts)]
    arrays: dict[str, Any] = dict.fromkeys(PER_ROW)
    arrays |= {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return replace(parts[0], **arrays)


def predict_domains(
    model: Stored, samples: Mapping[str, Any], oracle: bool = False, finish: Finish | None = None
) -> dict[str, Predicted]:
    """Predict each domain's `Sample` once. An `oracle` reads its own view of x."""
    predicted = {}
    for name, sample in samples.items():
        x = sample.oracle if oracle else sample.x
        outputs, bounds = finish(model.predict(x), x) if finish else (model.predict(x), None)
        predicted[name] = Predicted(outputs, sample.y, cluster=sample.cluster, bounds=bounds)
    return predicted


def with_classes(logits: Array, positions: Array | Sequence[int], classes: int) -> Array:
    """Place logits among those of more classes. The others get next to no probability."""
    widened = np.full((len(logits), classes), LEAST_LOG_PROBABILITY)
    widened[:, positions] = log_softmax(logits.astype(np.float64), axis=1)
    return widened


@dataclass(frozen=True)
class HeldOut:
    """What several models predicted for the same held-out domains.

    Attributes
    ----------
    models : dict
        The predictions by model and domain. The first model is the one that is being validated,
        and the others are its comparators.
    target : str
    classes : tuple of str
        The names of the model's classes, and then of any that only these rows have.
    folds : int
        In how many folds the domains were held out, or 0 if one model predicted them all.
    scheme : {"sites", "periods", "rows"}
        What those folds held out.
    importances : list of dict
        For each fold, by how much shuffling a column raised the loss, as a share of that loss.
    labels : dict
        What a reader calls a model, where its name does not say which learner it is.
    has_probabilities : bool
        False if the outputs only rank the classes.
    standings : dict
        The `Standing` of each domain that is not known to be external.
    adapted_on : str
        The rows that the model was adapted on, in words, if it was.
    unscored : int
        How many rows of these domains were left out, as their groups trained.
    domain_column : str
        The user's name for what the domains are, if they gave one.
    horizon : float, optional
        If the target is a time to event, the time by which its risk was predicted.
    is_shared : bool
        Whether the figures are for a model's folder, which shows no count from one to four.
    joined : int
        How many domains were joined into one for that reason.
    """

    models: dict[str, dict[str, Predicted]]
    target: str
    classes: tuple[str, ...] = ()
    folds: int = 0
    importances: list[dict[str, float]] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    has_probabilities: bool = True
    standings: dict[str, Standing] = field(default_factory=dict)
    adapted_on: str = ""
    unscored: int = 0
    scheme: Scheme = "sites"
    domain_column: str = ""
    horizon: float | None = None
    is_shared: bool = False
    joined: int = 0

    @property
    def name(self) -> str:
        """The name of the model that is being validated."""
        return next(iter(self.models))

    @property
    def ours(self) -> dict[str, Predicted]:
        """Its predictions, by domain."""
        return self.models[self.name]

    @property
    def domains(self) -> int:
        """How many domains were held out, before any were joined."""
        return len(self.ours) + max(self.joined - 1, 0)

    @property
    def comparators(self) -> list[str]:
        """The names of the other models."""
        return list(self.models)[1:]

    @cached_property
    def together(self) -> Predicted:
        """Its predictions for all the domains."""
        return joined(list(self.ours.values()))

    @property
    def event(self) -> str:
        """The name of the event, if there are two classes. A bare 1 gets the target's name."""
        name = self.classes[self.together.event] if self.together.is_binary else ""
        is_bare = name in ("0", "1", "False", "True") and self.target.isidentifier()
        return f"{self.target} = {name}" if is_bare else name

    def standing_of(self, domain: str) -> Standing:
        return self.standings.get(domain, Standing.EXTERNAL)

    @property
    def standing(self) -> Standing:
        """The standing of the domains that had the least part in the model."""
        return min(map(self.standing_of, self.ours))

    @property
    def aside(self) -> list[str]:
        """The other domains. Their figures are shown, and never pooled with the former's."""
        least = self.standing
        return [name for name in self.ours if self.standing_of(name) > least]

    def without(self, domains: Sequence[str]) -> Self:
        """Return the predictions for all but these domains."""
        models = {
            model: {name: rows for name, rows in found.items() if name not in domains}
            for model, found in self.models.items()
        }
        return replace(self, models=models)
