"""The measures of prediction by name: how each is estimated, on what scale, and what is best."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from scipy.special import expit, logit

from causalrep.evaluate import estimates
from causalrep.evaluate.estimates import Estimate
from causalrep.evaluate.held_out import Predicted

Scale = Literal["plain", "log", "logit"]

HIGHEST = math.inf
LOWEST = -math.inf
VARIANCE_OF_NONE = 2.0  # Of the log of a count of none, taken as half a count.
LARGEST_EXPONENT = 700.0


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
    "accuracy": Measure("accuracy", estimates.accuracy, "logit", HIGHEST),
    "balanced_accuracy": Measure(
        "balanced accuracy", estimates.balanced_accuracy, "logit", HIGHEST
    ),
    "auroc": Measure("AUROC", estimates.auroc, "logit", HIGHEST),
    "brier": Measure("Brier score", estimates.brier, "log", LOWEST),
    "log_loss": Measure("log loss", estimates.log_loss, "log", LOWEST),
    "calibration_slope": Measure("calibration slope", estimates.calibration_slope, "plain", 1.0),
    "calibration_intercept": Measure(
        "calibration intercept", estimates.calibration_intercept, "plain", 0.0
    ),
    "observed_over_expected": Measure("O/E", estimates.observed_over_expected, "log", 1.0),
    "mse": Measure("mean squared error", estimates.mse, "log", LOWEST),
    "rmse": Measure("RMSE", estimates.rmse, "log", LOWEST),
    "mae": Measure("MAE", estimates.mae, "log", LOWEST),
    "coverage": Measure("coverage of 90% intervals", estimates.coverage, "logit", HIGHEST),
    "bias": Measure("bias", estimates.bias, "plain", 0.0),
}
CALIBRATION = ("calibration_slope", "calibration_intercept")
WITHOUT_PROBABILITIES = ("accuracy", "balanced_accuracy", "auroc")
