"""Test whether the link between a state and the class differs between domains.

It is the three-way interaction of a log-linear model. A state that is merely commoner in some
domains has none, and neither has a class that is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from causalrep.core.dataset import Array

TABLE_AXES = (-3, -2, -1)
FITTING_ROUNDS = 100
TOLERANCE = 0.01  # In rows.
LEVEL = 0.01
POWER_MARGIN = 0.84  # Standard errors past the threshold, at which four tests in five pass it.


class Link(NamedTuple):
    """A chi-squared `statistic` with its degrees of `freedom`, from so many `rows`."""

    statistic: float
    freedom: int
    rows: int

    @property
    def effect(self) -> float:
        """The spread of the link over the domains, beyond noise, on the scale of a correlation."""
        return float(np.sqrt(max(self.statistic - self.freedom, 0) / self.rows))

    def p_value(self, tries: int = 1, dimensions: int = 0) -> float:
        """Allow for so many proposals, and for a direction that was fitted in `dimensions`."""
        if not self.freedom:
            return 1.0
        return float(min(1.0, tries * chi2.sf(self.statistic, self._with(dimensions))))

    def evidence(self, tries: int = 1, dimensions: int = 0) -> float:
        """Return about -2 log of that p-value, by Chernoff's bound, which never underflows."""
        freedom = max(self._with(dimensions), 1)
        ratio = max(self.statistic / freedom, 1)
        return float(freedom * (ratio - 1 - np.log(ratio)) - 2 * np.log(tries))

    def _with(self, dimensions: int) -> float:
        return float((np.sqrt(self.freedom) + np.sqrt(dimensions)) ** 2)


def link_test(states: Array, y: Array, domain: Array) -> Link:
    """Test the null that the odds ratios of state and class are the same in every domain."""
    freedom = np.prod([len(np.unique(values)) - 1 for values in (states, y, domain)])
    return Link(float(_statistics(_counts(states, y, domain))), int(freedom), len(y))


def best_halves(states: Array, y: Array, domain: Array) -> Array:
    """Join the states into the two whose link to the class differs most between domains."""
    counts = _counts(states, y, domain)
    # The last state is always in the first half, and so no way of joining them comes twice.
    halves = np.arange(1, 2 ** (len(counts) - 1))[:, None] >> np.arange(len(counts)) & 1
    second = np.tensordot(halves, counts, 1)
    return halves[_statistics(np.stack([counts.sum(0) - second, second], axis=1)).argmax()][states]


def _counts(states: Array, y: Array, domain: Array) -> Array:
    counts = np.zeros((states.max() + 1, y.max() + 1, domain.max() + 1))
    np.add.at(counts, (states, y, domain), 1)
    return counts


def _statistics(counts: Array) -> Array:
    """Return the chi-squared statistic of each table, which fills the last three axes."""
    expected = np.maximum(_without_interaction(counts), 1e-12)
    deviance = 2 * xlogy(counts, counts / expected).sum(TABLE_AXES)
    pearson = ((counts - expected) ** 2 / expected).sum(TABLE_AXES)
    return np.minimum(deviance, pearson)  # Each runs high in some kinds of sparse table.


def least_detectable(y: Array, domain: Array, tries: int) -> float:
    """Return the weakest effect of two states that these rows would probably reveal."""
    freedom = max((len(np.unique(y)) - 1) * (len(np.unique(domain)) - 1), 1)
    needed = np.sqrt(chi2.isf(LEVEL / tries, freedom) - freedom + 1) + POWER_MARGIN
    return float(needed / np.sqrt(len(y)))


def _without_interaction(counts: Array) -> Array:
    """Fit the table that has the same two-way margins, by iterative proportional fitting."""
    margins = [counts.sum(axis, keepdims=True) for axis in TABLE_AXES]
    expected = np.ones_like(counts)
    for _ in range(FITTING_ROUNDS):
        before = expected
        for axis, margin in zip(TABLE_AXES, margins, strict=True):
            expected = expected * margin / np.maximum(expected.sum(axis, keepdims=True), 1e-12)
        if np.abs(expected - before).max() < TOLERANCE:
            break
    return expected
