"""Measures of one domain's predictions, each with what it takes to tell its standard error.

An estimate is written as the truth plus a sum over rows, of their *influences*. Their squares add
up to its variance: DeLong's for the AUROC, and the sandwich for a regression. So weights, clusters
and the paired difference between two models are treated alike for every measure.

Each function returns None where its measure is not defined, as the AUROC is without an event.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from causalrep.core.dataset import Array
from causalrep.evaluate.held_out import LEAST_LOG_PROBABILITY, Predicted

FEWEST_ROWS = 10  # With fewer rows or clusters than this, a standard error means nothing.
FEWEST_EVENTS = 5  # The same, of either outcome, for a measure that compares the two.
LEAST_RISK = 1e-6  # Keeps the logit of a certain prediction finite.

Scale = Literal["plain", "log", "logit"]

HIGHEST = math.inf
LOWEST = -math.inf
VARIANCE_OF_NONE = 2.0  # Of the log of a count of none, taken as half a count.
LARGEST_EXPONENT = 700.0


class Estimate(NamedTuple):
    """A measure's value in one domain.

    Attributes
    ----------
    value : float
    influence : array of shape (n,)
    is_firm : bool
        Whether there are rows enough for an interval.
    least_variance : float
        The variance that a model of the rows implies. The influences understate it in a small
        domain that happens to hold no surprise.
    half_count : float
        How far half a row or half a pair moves the value. It stands in for a count of none.
    """

    value: float
    influence: Array
    is_firm: bool
    least_variance: float = 0.0
    half_count: float = 0.0


def variance(influence: Array, rows: Predicted) -> float:
    """Return the variance of an estimate whose rows have these influences."""
    by_unit = np.bincount(rows.units, influence)
    return float(by_unit @ by_unit) * len(by_unit) / max(len(by_unit) - 1, 1)


def _has_rows(rows: Predicted) -> bool:
    return bool(rows.units.max() + 1 >= FEWEST_ROWS)


def _has_events(rows: Predicted, outcomes: Array) -> bool:
    """Whether two outcomes each occur in enough rows, or clusters."""
    counts = [len(np.unique(rows.units[outcomes == each])) for each in np.unique(outcomes)]
    return _has_rows(rows) and sum(count >= FEWEST_EVENTS for count in counts) >= 2


def _mean(rows: Predicted, values: Array) -> Estimate:
    mean = rows.mean(values)
    return Estimate(mean, rows.shares * (values - mean), _has_rows(rows))


def mse(rows: Predicted) -> Estimate:
    """The mean squared error."""
    return _mean(rows, rows.errors)


def rmse(rows: Predicted) -> Estimate:
    """The root of the mean squared error."""
    squared = mse(rows)
    root = squared.value**0.5
    return squared._replace(value=root, influence=squared.influence / (2 * root or 1))


def mae(rows: Predicted) -> Estimate:
    """The mean absolute error."""
    return _mean(rows, np.abs(rows.expected - rows.observed))


def bias(rows: Predicted) -> Estimate:
    """The mean of the predicted less the observed value."""
    return _mean(rows, rows.expected - rows.observed)


def coverage(rows: Predicted) -> Estimate | None:
    """The share of rows whose value lies within their interval."""
    if rows.bounds is None:
        return None
    low, high = rows.bounds.T
    return _share_without(rows, (rows.observed < low) | (rows.observed > high))


def accuracy(rows: Predicted) -> Estimate:
    """The share of rows whose likeliest class is right."""
    return _share_without(rows, rows.errors)


def _share_without(rows: Predicted, misses: Array) -> Estimate:
    wrong = _mean(rows, misses.astype(np.float64))
    is_perfect = not misses.any()
    value = 1.0 if is_perfect else max(1 - wrong.value, 0.0)
    return Estimate(value, -wrong.influence, wrong.is_firm, half_count=0.5 / len(rows))


def balanced_accuracy(rows: Predicted) -> Estimate:
    """The mean recall of the classes that occur."""
    _, classes = np.unique(rows.y, return_inverse=True)
    totals = np.bincount(classes, rows.shares)
    missed = np.bincount(classes, rows.shares * rows.errors) / totals
    influence = rows.shares * (missed[classes] - rows.errors) / totals[classes] / len(totals)
    value = 1 - float(missed.mean())
    return Estimate(value, influence, _has_rows(rows), half_count=0.5 / len(rows))


def brier_losses(rows: Predicted) -> Array:
    """Return each row's squared error of the probabilities. As in scikit-learn, two halve it."""
    own = np.exp(_own_log_probability(rows))
    others = np.square(np.exp(rows.log_probabilities)).sum(axis=1) - own**2
    losses = np.maximum(others, 0) + (1 - own) ** 2
    return losses / 2 if rows.is_binary else losses


def brier(rows: Predicted) -> Estimate:
    """The Brier score."""
    estimate = _mean(rows, brier_losses(rows))
    if not rows.is_binary:
        return estimate
    risk = rows.expected
    if_calibrated = np.square(rows.shares) @ (risk * (1 - risk) * (1 - 2 * risk) ** 2)
    # Without both outcomes, the losses show nothing of how much they vary.
    return estimate._replace(least_variance=0.0 if np.ptp(rows.y) else float(if_calibrated))


def log_loss(rows: Predicted) -> Estimate:
    """The mean cross-entropy."""
    return _mean(rows, -_own_log_probability(rows))


def _own_log_probability(rows: Predicted) -> Array:
    logs = rows.log_probabilities
    is_known = rows.y < logs.shape[1]
    own = logs[np.arange(len(rows)), np.where(is_known, rows.y, 0)]
    return np.where(is_known, np.maximum(own, LEAST_LOG_PROBABILITY), LEAST_LOG_PROBABILITY)


def auroc(rows: Predicted) -> Estimate | None:
    """The area under the ROC curve. Of more classes, the mean of each against the rest."""
    logs = rows.log_probabilities
    if rows.is_binary:
        contrasts = [(rows.y == rows.event, logs[:, rows.event] - logs[:, 1 - rows.event])]
    else:
        contrasts = [(rows.y == each, logs[:, each]) for each in range(logs.shape[1])]
    areas = [area for contrast in contrasts if (area := _area_within_sites(rows, *contrast))]
    if not areas:
        return None
    return Estimate(
        float(np.mean([area.value for area in areas])),
        np.mean([area.influence for area in areas], axis=0),
        _has_events(rows, rows.y),
        half_count=min(area.half_count for area in areas) / len(areas),
    )


def _area_within_sites(rows: Predicted, is_event: Array, scores: Array) -> Estimate | None:
    """Count no pair from two sites, as their prevalences alone would rank it."""
    site = np.zeros(len(rows), int) if rows.site is None else rows.site
    pairs = np.bincount(site, is_event) * np.bincount(site, ~is_event)
    if not pairs.any():
        return None
    value = 0.0
    influence = np.zeros(len(rows))
    for each in np.flatnonzero(pairs):
        at = np.flatnonzero(site == each)
        area = _area(rows.take(at), is_event[at], scores[at])
        value += area.value * pairs[each] / pairs.sum()
        influence[at] = area.influence * pairs[each] / pairs.sum()
    return Estimate(min(value, 1.0), influence, True, half_count=0.5 / pairs.sum())


def _area(rows: Predicted, is_event: Array, scores: Array) -> Estimate:
    """Return the chance that an event outranks a non-event, a tie counting half."""
    _, ranks = np.unique(scores, return_inverse=True)

    def share_below(is_member: Array) -> Array:
        at_rank = np.bincount(ranks, rows.shares * is_member)
        return ((np.cumsum(at_rank) - at_rank / 2) / at_rank.sum())[ranks]

    placement = np.where(is_event, share_below(~is_event), 1 - share_below(is_event))
    area = float(np.average(placement[is_event], weights=rows.shares[is_event]))
    outcome = is_event.astype(int)
    counts = np.bincount(outcome)
    unbiased = np.sqrt(counts / np.maximum(counts - 1, 1))
    factor = unbiased / np.bincount(outcome, rows.shares)
    influence = rows.shares * factor[outcome] * (placement - area)
    return Estimate(area, influence, True)


def observed_over_expected(rows: Predicted) -> Estimate | None:
    """The number of events over the sum of the risks."""
    expected = rows.mean(rows.expected)
    if expected < LEAST_RISK:
        return None
    ratio = rows.mean(rows.observed) / expected
    influence = rows.shares * (rows.observed - ratio * rows.expected) / expected
    half_an_event = 0.5 * min(float(rows.shares.min()), 1 / len(rows)) / expected
    return Estimate(ratio, influence, _has_rows(rows), half_count=half_an_event)


def calibration_intercept(rows: Predicted) -> Estimate | None:
    """What must be added to each logit, or each value, for the mean prediction to be right."""
    if rows.is_quantity:
        return _mean(rows, rows.observed - rows.expected)
    if not np.ptp(rows.observed):
        return None
    scores = _logits(rows)
    rate = rows.mean(rows.observed)
    bracket = (logit(rate) - scores.max() - 1, logit(rate) - scores.min() + 1)
    shift = brentq(lambda shift: rows.mean(expit(scores + shift)) - rate, *bracket)
    fitted = expit(scores + shift)
    information = rows.mean(fitted * (1 - fitted))
    influence = rows.shares * (rows.observed - fitted) / information
    return Estimate(shift, influence, _has_rows(rows), 1 / (len(rows) * information))


def calibration_slope(rows: Predicted) -> Estimate | None:
    """The slope of the outcome on the predicted logit, or value. Under 1 is overconfident."""
    scores = rows.expected if rows.is_quantity else _logits(rows)
    if np.ptp(scores) <= 1e-12 * np.abs(scores).max():
        return None
    centred = scores - rows.mean(scores)
    spread = rows.mean(np.square(centred)) ** 0.5
    line = (_linear_fit if rows.is_quantity else _logistic_fit)(rows, centred / spread)
    if line is None:
        return None
    return line._replace(
        value=line.value / spread,
        influence=line.influence / spread,
        least_variance=line.least_variance / spread**2,
    )


def _logits(rows: Predicted) -> Array:
    return logit(np.clip(rows.expected, LEAST_RISK, 1 - LEAST_RISK))


def _linear_fit(rows: Predicted, x: Array) -> Estimate:
    """Return the slope of a regression on x, which has a mean of 0 and a variance of 1."""
    y = rows.observed - rows.mean(rows.observed)
    slope = rows.mean(x * y)
    residuals = y - slope * x
    by_model = rows.mean(np.square(residuals)) / max(len(rows) - 2, 1)
    return Estimate(slope, rows.shares * x * residuals, _has_rows(rows), by_model)


def _logistic_fit(rows: Predicted, x: Array) -> Estimate | None:
    """Return the slope of a logistic regression, unless x parts the outcomes and it is infinite."""
    events = x[rows.observed == 1]
    others = x[rows.observed == 0]
    if not (len(events) and len(others)):
        return None
    if events.min() >= others.max() or others.min() >= events.max():
        return None
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    model.fit(x[:, None], rows.observed, sample_weight=rows.shares * len(rows))
    slope = float(model.coef_[0, 0])
    fitted = expit(slope * x + model.intercept_[0])
    curvature = fitted * (1 - fitted)
    centred = x - rows.mean(curvature * x) / rows.mean(curvature)
    information = rows.mean(curvature * np.square(centred))
    influence = rows.shares * centred * (rows.observed - fitted) / information
    is_firm = _has_events(rows, rows.observed)
    return Estimate(slope, influence, is_firm, 1 / (len(rows) * information))


class Measure(NamedTuple):
    """One measure of prediction.

    Attributes
    ----------
    label : str
        Its name in a sentence.
    estimate : callable
    scale : {"plain", "log", "logit"}
        Where its estimates are nearly normal. Intervals are made, and domains pooled, there.
    ideal : float
        The best value, or `HIGHEST` or `LOWEST`.
    """

    label: str
    estimate: Callable[[Predicted], Estimate | None]
    scale: Scale
    ideal: float

    def badness(self, value: float) -> float:
        """Return a number that is larger for a worse value."""
        if math.isinf(self.ideal):
            return -value if self.ideal == HIGHEST else value
        return abs(value - self.ideal)

    def to_scale(self, estimate: Estimate, variance: float) -> tuple[float, float] | None:
        """Return a value and its variance on the scale, or None if they have no place there."""
        value = estimate.value
        if self.scale == "plain":
            return (value, variance) if variance > 0 else None
        link = math.log if self.scale == "log" else logit
        margin = estimate.half_count / 2
        if value < margin:
            return link(estimate.half_count), VARIANCE_OF_NONE
        if self.scale == "logit" and value > 1 - margin:
            return link(1 - estimate.half_count), VARIANCE_OF_NONE
        inverse_slope = value if self.scale == "log" else value * (1 - value)
        if min(variance, inverse_slope**2) <= 0:
            return None
        return link(value), variance / inverse_slope**2

    def from_scale(self, value: float) -> float:
        """Undo `to_scale`."""
        if self.scale == "log":
            return math.exp(min(value, LARGEST_EXPONENT))
        return float(expit(value) if self.scale == "logit" else value)


MEASURES = {
    "accuracy": Measure("accuracy", accuracy, "logit", HIGHEST),
    "balanced_accuracy": Measure("balanced accuracy", balanced_accuracy, "logit", HIGHEST),
    "auroc": Measure("AUROC", auroc, "logit", HIGHEST),
    "brier": Measure("Brier score", brier, "log", LOWEST),
    "log_loss": Measure("log loss", log_loss, "log", LOWEST),
    "calibration_slope": Measure("calibration slope", calibration_slope, "plain", 1.0),
    "calibration_intercept": Measure("calibration intercept", calibration_intercept, "plain", 0.0),
    "observed_over_expected": Measure(
        "observed/expected ratio", observed_over_expected, "log", 1.0
    ),
    "mse": Measure("mean squared error", mse, "log", LOWEST),
    "rmse": Measure("RMSE", rmse, "log", LOWEST),
    "mae": Measure("MAE", mae, "log", LOWEST),
    "coverage": Measure("coverage of 90% intervals", coverage, "logit", HIGHEST),
    "bias": Measure("bias", bias, "plain", 0.0),
}
CALIBRATION = ("calibration_slope", "calibration_intercept")
