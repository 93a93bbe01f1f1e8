"""A validation's figures: by domain, pooled over domains, and against the comparators.

Domains are pooled by a random-effects meta-analysis. Each estimate is θ_d ~ N(μ, τ² + v_d), and the
range to expect in a new domain is μ ± t_{k−2} √(τ² + se(μ)²), for k domains.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from causalrep.evaluate.held_out import HeldOut, Predicted, Standing
from causalrep.evaluate.measures import CALIBRATION, MEASURES, Estimate, Measure, variance

LEVEL = 0.95
MOST_STEPS = 500  # The search for τ² starts from 0, and at first only doubles it.

UNEVEN = 2  # With a class this many times commoner than another, accuracy flatters.

Interval = tuple[float, float]


def t_interval(centre: float, error: float, freedom: int) -> tuple[float, float]:
    """Return the 95% interval of Student's t with so many degrees of `freedom`."""
    margin = float(stats.t.ppf((1 + LEVEL) / 2, freedom)) * error
    return centre - margin, centre + margin


class Figure(NamedTuple):
    """A value, with its 95% confidence interval if there are rows enough.

    `scaled` is the value and its variance on the measure's scale.
    """

    value: float
    interval: Interval | None = None
    scaled: tuple[float, float] | None = None


class Summary(NamedTuple):
    """A measure pooled over `domains`: its typical value, and the range in a `new` one.

    `tau` is the standard deviation between domains, on the measure's scale, and `i_squared` the
    share of their spread that chance does not explain.
    """

    typical: Figure
    new: Interval | None
    tau: float
    i_squared: float
    domains: int


def pool(measure: Measure, values: Sequence[float], variances: Sequence[float]) -> Summary:
    """Pool two or more estimates, given on the measure's scale, with Paule and Mandel's τ².

    That τ² makes Hartung and Knapp's scale factor 1, or less where it is 0. So their interval is
    that of the plain standard error with Student's t. The range for a new domain takes three.
    """
    from statsmodels.stats.meta_analysis import combine_effects  # Here, as it is slow to import.

    with np.errstate(divide="ignore", invalid="ignore"):  # Its I² of equal values divides by 0.
        result = combine_effects(
            np.array(values), np.array(variances), method_re="pm", maxiter=MOST_STEPS
        )
    mean, error, tau = map(float, (result.mean_effect_re, result.sd_eff_w_re, result.tau2**0.5))
    freedom = len(values) - 1
    interval = _from_scale(measure, t_interval(mean, error, freedom))
    new = None
    if freedom > 1:
        new = _from_scale(measure, t_interval(mean, float(np.hypot(tau, error)), freedom - 1))
    i_squared = 1 - freedom / max(float(result.q), freedom)
    return Summary(Figure(measure.from_scale(mean), interval), new, tau, i_squared, len(values))


class Performance:
    """The figures of some held-out predictions. Each is worked out when it is first asked for.

    Attributes
    ----------
    held : HeldOut
    measures : list of str
        The measures that suit the target, the headline first.

    Examples
    --------
    >>> rows = Predicted(np.arange(20.0)[:, None], np.arange(20.0) + 3)
    >>> performance = Performance(HeldOut({"model": {"north": rows}}, "weight"))
    >>> round(performance.by_domain("bias")["north"].value, 6)
    -3.0
    """

    def __init__(self, held: HeldOut) -> None:
        self.held = held
        self.measures = _measures(held)
        self.estimates = cache(self._estimates)
        self.by_domain = cache(self._by_domain)
        self.together = cache(self._together)
        self.pooled = cache(self._pooled)

    @cached_property
    def leading(self) -> "Performance":
        """The figures of the domains that had the least part in the model."""
        return Performance(self.held.without(self.held.aside)) if self.held.aside else self

    def _estimates(self, model: str, name: str) -> dict[str, Estimate]:
        """Return a model's estimates in the domains where the measure is defined."""
        predictions = self.held.models[model].items()
        found = {domain: MEASURES[name].estimate(rows) for domain, rows in predictions}
        return {domain: estimate for domain, estimate in found.items() if estimate is not None}

    def _by_domain(self, name: str) -> dict[str, Figure]:
        """Return the validated model's figure in each domain where it is defined."""
        return {
            domain: _figure(MEASURES[name], estimate, self.held.ours[domain])
            for domain, estimate in self.estimates(self.held.name, name).items()
        }

    def _together(self, name: str) -> Figure | None:
        """Return the figure of all rows as one sample, with no regard for their domains."""
        estimate = MEASURES[name].estimate(self.held.together)
        return None if estimate is None else _figure(MEASURES[name], estimate, self.held.together)

    def _pooled(self, name: str) -> Summary | None:
        """Pool the domains that have an interval, if they are several and hold most of the rows.

        Only external domains are a sample of the sites that the model may meet.
        """
        if self.held.standing != Standing.EXTERNAL:
            return None
        scaled = {
            domain: figure.scaled
            for domain, figure in self.by_domain(name).items()
            if figure.scaled
        }
        rows = sum(len(self.held.ours[domain]) for domain in scaled)
        if len(scaled) < 2 or 2 * rows < len(self.held.together):
            return None
        return pool(MEASURES[name], *zip(*scaled.values(), strict=True))

    def typical(self, name: str) -> Figure | None:
        """Return the pooled figure, or failing that the figure of all rows together."""
        pooled = self.pooled(name)
        return pooled.typical if pooled else self.together(name)

    def values(self, model: str, name: str) -> dict[str, float]:
        """Return a model's value in each domain that is large enough, or in all if none is."""
        ours = self.estimates(self.held.name, name)
        counted = [domain for domain, estimate in ours.items() if estimate.is_firm] or list(ours)
        its = self.estimates(model, name)
        return {domain: its[domain].value for domain in counted if domain in its}

    def mean(self, model: str, name: str) -> float:
        """Return the plain mean of `values`."""
        return float(np.mean(list(self.values(model, name).values())))

    def difference(self, comparator: str, name: str) -> Figure | None:
        """Return the model's value less the comparator's, paired by domain or, in one, by row."""
        ours = self.estimates(self.held.name, name)
        its = self.estimates(comparator, name)
        domains = list(self.values(comparator, name))
        if not domains:
            return None
        gaps = [ours[each].value - its[each].value for each in domains]
        within = [
            variance(ours[each].influence - its[each].influence, self.held.ours[each])
            * ours[each].is_firm
            for each in domains
        ]
        mean = float(np.mean(gaps))
        if len(domains) == 1:
            freedom = self.held.ours[domains[0]].units.max()
            is_firm = ours[domains[0]].is_firm
            return Figure(mean, t_interval(mean, within[0] ** 0.5, freedom) if is_firm else None)
        # A few domains may agree by luck, more closely than their own rows allow.
        error = float(max(np.var(gaps, ddof=1), np.mean(within)) / len(gaps)) ** 0.5
        return Figure(mean, t_interval(mean, error, len(gaps) - 1))


def _measures(held: HeldOut) -> list[str]:
    rows = held.together
    if rows.is_quantity:
        of_intervals = [] if rows.bounds is None else ["coverage"]
        return ["rmse", "mae", "bias", "calibration_slope", *of_intervals]
    counts = np.unique(rows.y, return_counts=True)[1]
    share_right = "balanced_accuracy" if counts.max() > UNEVEN * counts.min() else "accuracy"
    if not held.has_probabilities:
        return ["auroc", share_right] if rows.is_binary else [share_right, "auroc"]
    if rows.is_binary:
        return ["auroc", "brier", *CALIBRATION, "observed_over_expected"]
    return [share_right, "brier", "auroc", *CALIBRATION]


def _figure(measure: Measure, estimate: Estimate, rows: Predicted) -> Figure:
    spread = max(variance(estimate.influence, rows), estimate.least_variance)
    scaled = measure.to_scale(estimate, spread) if estimate.is_firm else None
    if scaled is None:
        return Figure(estimate.value)
    low, high = _from_scale(measure, t_interval(scaled[0], scaled[1] ** 0.5, rows.units.max()))
    return Figure(estimate.value, (min(low, estimate.value), max(high, estimate.value)), scaled)


def _from_scale(measure: Measure, interval: Interval) -> Interval:
    return measure.from_scale(interval[0]), measure.from_scale(interval[1])
