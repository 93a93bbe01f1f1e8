"""A model's outputs for the rows of a site, and the changes that adapting can make to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from causalrep.core.dataset import Array
from causalrep.core.predictors import LEAST_PROBABILITY, as_logits
from causalrep.core.shortcut import Shortcut

MOST_ROWS = 20_000
MOST_CELLS = 10_000_000  # A row takes as many as the square of the number of classes.
# Trees and absent classes give logits far below any evidence, which would outweigh all other rows.
MOST_LOG_ODDS = 10.0
LEAST_VARIANCE = 1e-6  # A direction of standardised columns that varies less is a repeat.

MOST_NOISE = 0.9
NOISE_PENALTY = 5.0  # In nats for a share of 1, so that a floor needs some evidence.
LEAST_SCALE = 1e-3


@dataclass(frozen=True)
class Rows:
    """What a model made of some rows.

    Attributes
    ----------
    outputs : array of shape (n, classes) or (n, 1)
        Logits, or predicted values.
    y : array of shape (n,)
        Indices of classes, or values, as floats. NaN where a row has no label.
    shortcut : array of shape (n, k)
        The removed shortcut: its columns, its coordinates, or a 1 for its state. NaN where it
        cannot be read. With no shortcut, k is 0.
    weights : array of shape (n,)
        How many independent rows each one is worth.
    inputs : array of shape (n, columns)
        The columns of x that the size of a quantity's errors may depend on. NaN where unknown.
    """

    outputs: Array
    y: Array
    shortcut: Array
    weights: Array
    inputs: Array

    @classmethod
    def of(
        cls,
        outputs: Array,
        y: Array | None = None,
        shortcut: Array | None = None,
        weights: Array | None = None,
        inputs: Array | None = None,
    ) -> "Rows":
        """Return the rows, with no labels, no shortcut and equal weights unless they are given."""
        count = len(outputs)
        outputs = np.asarray(outputs, np.float64)
        if outputs.shape[1] > 1:
            outputs = np.maximum(outputs, outputs.max(1, keepdims=True) - MOST_LOG_ODDS)
        return cls(
            outputs,
            np.full(count, np.nan) if y is None else np.asarray(y, np.float64),
            np.empty((count, 0)) if shortcut is None else np.asarray(shortcut, np.float64),
            np.ones(count) if weights is None else np.asarray(weights, np.float64),
            np.empty((count, 0)) if inputs is None else np.asarray(inputs, np.float64),
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def count(self) -> float:
        """How many independent rows they are worth together."""
        return float(self.weights.sum())

    @property
    def has_classes(self) -> bool:
        return self.outputs.shape[1] > 1

    @property
    def is_labelled(self) -> Array:
        return ~np.isnan(self.y)

    @property
    def targets(self) -> Array:
        """y in the shape of the outputs: a 1 for the class, or the value."""
        if self.has_classes:
            return np.eye(self.outputs.shape[1])[self.y.astype(int)]
        return self.y[:, None]

    @property
    def centred_outputs(self) -> Array:
        """The values, or the logits less their mean, which changes no probability."""
        return self.outputs - (self.outputs.mean(1, keepdims=True) if self.has_classes else 0.0)

    @property
    def expected(self) -> Array:
        """What the outputs expect of `targets`: probabilities, or values."""
        return softmax(self.outputs, axis=1) if self.has_classes else self.outputs

    @property
    def squared_errors(self) -> Array:
        """Each row's squared error, which for classes is its Brier score."""
        return np.square(self.targets - self.expected).sum(1)

    def loss(self, noise: float = 1.0) -> float:
        """Return the labels' negative log likelihood, up to a constant.

        A quantity's errors are taken to be normal, with the standard deviation `noise`.
        """
        if self.has_classes:
            return -float(self.weights @ (log_softmax(self.outputs, axis=1) * self.targets).sum(1))
        return float(self.weights @ self.squared_errors) / (2 * noise**2)

    def mean(self, values: Array) -> Array:
        """Return the weighted mean of values that have one entry for each row."""
        return np.average(values, axis=0, weights=self.weights)

    def take(self, rows: Array) -> "Rows":
        return Rows(*(values[rows] for values in vars(self).values()))

    def with_outputs(self, outputs: Array) -> "Rows":
        return replace(self, outputs=outputs)

    def reading(self, parts: list[int]) -> "Rows":
        """Return the same rows, with only these parts of the shortcut."""
        return replace(self, shortcut=self.shortcut[:, parts])

    def without_overlap(self, overlap: list[list[float]]) -> "Rows":
        """Return the same rows, less the part of the shortcut that the outputs account for."""
        if not overlap:
            return self
        return replace(self, shortcut=self.shortcut - self.centred_outputs @ np.array(overlap))

    def without_shortcut(self) -> "Rows":
        return self.reading([])


def shortcut_values(shortcut: Shortcut, x: Array) -> Array:
    """Return the removed shortcut in each row, as `Rows` holds it."""
    values = np.asarray(shortcut.transform(x), np.float64)
    return np.eye(values.shape[1])[values.argmax(1)] if shortcut.kind == "states" else values


def enough_rows(rows: int, outputs: int, first: Array | None = None) -> Array:
    """Return the numbers of as many rows as a few coefficients need. Those marked come `first`."""
    order = np.random.default_rng(0).permutation(rows)
    if first is not None:
        order = order[np.argsort(~first[order], kind="stable")]
    return np.sort(order[: min(MOST_ROWS, MOST_CELLS // outputs**2)])


def joined(sites: Sequence[Rows]) -> Rows:
    """Return the rows of several sites together."""
    return Rows(*(np.concatenate([vars(site)[name] for site in sites]) for name in vars(sites[0])))


def whitening(rows: Rows, values: Array) -> Array:
    """Return the matrix that makes centred values uncorrelated and of variance 1.

    Constant and repeated columns drop out, so it may have fewer columns than rows.
    """
    centred = values - rows.mean(values)
    spread = np.sqrt(rows.mean(np.square(centred)))
    varies = np.ptp(values, axis=0) > 0
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    standard = centred * scale
    variances, axes = np.linalg.eigh(standard.T * rows.weights @ standard / rows.count)
    kept = variances > LEAST_VARIANCE
    return scale[:, None] * axes[:, kept] / np.sqrt(variances[kept])


def log_odds_basis(outputs: int) -> Array:
    """Return directions, (outputs, free), that span every change which matters to a prediction.

    Adding one number to all logits changes nothing, so classes have one direction fewer than
    outputs. Their length makes a step of 1 a change of 1 in the log odds of two classes.
    """
    if outputs == 1:
        return np.ones((1, 1))
    centring = np.eye(outputs) - 1 / outputs
    return np.linalg.qr(centring[:, :-1])[0] / np.sqrt(2)


class Teacher(BaseModel):
    """The calibration that makes the stable model's outputs fit to stand in for labels.

    Attributes
    ----------
    scale, bias
        The line through the outputs.
    noise : float
        The share of labels that are as good as random, which bounds every probability.
    """

    scale: float
    bias: list[float]
    noise: float = 0.0

    def apply(self, rows: Rows) -> Array:
        """Return calibrated log probabilities, or values."""
        outputs = self.scale * rows.centred_outputs + self.bias
        if not rows.has_classes:
            return outputs
        return as_logits((1 - self.noise) * softmax(outputs, axis=1) + self.noise / len(self.bias))


def calibrate(sites: Sequence[Rows]) -> Teacher:
    """Fit the teacher to labelled rows."""
    return _for_classes(joined(sites)) if sites[0].has_classes else _for_quantity(sites)


def _for_classes(rows: Rows) -> Teacher:
    """Fit a temperature, a bias for each class, and a share of random labels."""
    classes = rows.outputs.shape[1]
    logits = rows.centred_outputs
    targets = rows.targets

    def loss(values: Array) -> tuple[float, Array]:
        scale, noise, bias = values[0], values[1], values[2:]
        chances = softmax(scale * logits + bias, axis=1)
        right = (chances * targets).sum(1)
        likelihood = np.maximum((1 - noise) * right + noise / classes, LEAST_PROBABILITY)
        pull = rows.weights / likelihood
        by_logit = (pull * (1 - noise) * right)[:, None] * (chances - targets)
        by_noise = pull @ (right - 1 / classes) + NOISE_PENALTY
        gradient = [(by_logit * logits).sum() + scale - 1, by_noise, *(by_logit.sum(0) + bias)]
        penalty = NOISE_PENALTY * noise + ((scale - 1) ** 2 + bias @ bias) / 2
        return penalty - rows.weights @ np.log(likelihood), np.array(gradient)

    start = np.array([1.0, 0.01, *np.zeros(classes)])
    bounds = [(LEAST_SCALE, None), (0, MOST_NOISE), *[(None, None)] * classes]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Teacher(scale=best[0], noise=best[1], bias=best[2:].tolist())


def _for_quantity(sites: Sequence[Rows]) -> Teacher:
    """Fit the slope of y on the prediction within sites, so that their offsets do not bend it."""
    products = 0.0
    squares = 0.0
    for site in sites:
        predicted = site.outputs[:, 0] - site.mean(site.outputs[:, 0])
        products += site.weights @ (predicted * (site.y - site.mean(site.y)))
        squares += site.weights @ np.square(predicted)
    scale = max(products / squares, LEAST_SCALE) if squares else 1.0
    rows = joined(sites)
    return Teacher(scale=scale, bias=[float(rows.mean(rows.y - scale * rows.outputs[:, 0]))])


class Adjustment(BaseModel):
    """New outputs: `scale` × the old ones + `bias` + the shortcut's values @ `weights`.

    Attributes
    ----------
    teacher : Teacher or None
        If there is one, the old outputs are first calibrated by it.
    noise : float or None
        For a quantity, the error that is left within the site, as a root mean square.
    """

    teacher: Teacher | None = None
    scale: float = 1.0
    bias: list[float]
    weights: list[list[float]] = []
    noise: float | None = None

    @classmethod
    def none(cls, outputs: int) -> Self:
        """Return the adjustment that changes nothing."""
        return cls(bias=[0.0] * outputs)

    def apply(self, rows: Rows) -> Array:
        """Return the new outputs."""
        outputs = self.teacher.apply(rows) if self.teacher else rows.outputs
        outputs = self.scale * outputs + self.bias
        return outputs + rows.shortcut @ np.array(self.weights) if self.weights else outputs

    def then(self, scale: float, bias: Array, weights: Array) -> Self:
        """Return this adjustment, followed by another of the same form."""
        if self.weights:
            weights = scale * np.array(self.weights) + (weights if weights.size else 0.0)
        changed = {
            "scale": scale * self.scale,
            "bias": (scale * np.array(self.bias) + bias).tolist(),
            "weights": weights.tolist() if weights.any() else [],
        }
        return self.model_copy(update=changed)
