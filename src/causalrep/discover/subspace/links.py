"""Measure, on rows that the search has not seen, how a direction's link differs by domain."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from causalrep.core.dataset import Array
from causalrep.core.groups import correlations, off_means
from causalrep.core.linear import logistic_regression, softmax_rows
from causalrep.core.scaling import standardise

# As in the search, a domain's errors count as no smaller than these shares of the variance of all
# domains' errors, and of the target's.
LEAST_NOISE = 0.05
LEAST_ERROR = 0.01
KNOTS = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
ROWS_PER_TERM = 10  # A curve has no more terms than the rows can bear.


class Instability(NamedTuple):
    """How far the target's slope on a direction differs between domains.

    `effect` is the size of the differences beyond sampling noise, as a share of the errors'
    standard deviation. It is on the scale of a partial correlation.
    """

    effect: float
    p_value: float


@dataclass(frozen=True)
class Judged:
    """The rows on which directions are judged.

    Attributes
    ----------
    directions, scores, modifiers : array of shape (n, any)
        The coordinates along the directions, the scores that are blind to them, and the ways in
        which the rest of x differs most between domains.
    targets : array of shape (n, outputs)
        A column for each class, or the quantity.
    domain, cluster : array of shape (n,)
        Indices from 0.
    weights : array of shape (n,)
        Their mean is 1.
    """

    directions: Array
    scores: Array
    modifiers: Array
    targets: Array
    domain: Array
    cluster: Array
    weights: Array

    def links(self, index: int, output: int) -> Array:
        """Return a direction's correlation with one output in each domain, or NaN if none."""
        t = self._centred(self.directions[:, [index]])[:, 0]
        y = self._centred(self.targets[:, [output]])[:, 0]
        return correlations(t, y, self.domain, self.weights)

    def around_line(self, index: int) -> tuple[Instability, int]:
        """Test the null that the slopes are equal, given the scores. Also name the output."""
        return self._instability(index, self.scores)

    def around_curve(self, index: int) -> tuple[Instability, int]:
        """The same, given a smooth function that all domains share.

        A cause with a bent effect has another slope wherever its distribution moves to. The bend
        shows within the domains too, and so is told apart from a real change of slope.
        """
        t = self.directions[:, [index]]
        terms = [self.scores, self._chances(t), _hinges(t), t * self.modifiers, t * self.scores]
        terms += [t * self.directions, *(_hinges(score[:, None]) for score in self.scores.T[:2])]
        most = self.scores.shape[1] + len(t) // ROWS_PER_TERM
        return self._instability(index, np.hstack(terms)[:, :most])

    @cached_property
    def share_kept(self) -> float:
        """The share of what the directions and the scores explain that the scores do alone."""
        both = self._explained(np.hstack([self.scores, self.directions]))
        return self._explained(self.scores) / both if both > 0 else 1.0

    def _explained(self, terms: Array) -> float:
        y = self._centred(self.targets)
        errors = _residuals(y, self._centred(terms), self.weights)
        return 1 - float(self.weights @ np.square(errors).sum(1) / (self.weights @ (y**2).sum(1)))

    def _chances(self, t: Array) -> Array:
        """Return a logistic regression's probabilities, or for a quantity, bends of its line."""
        inputs = np.hstack([t, self.scores])
        if self.targets.shape[1] == 1:
            centred = self._centred(inputs)
            return _hinges(inputs @ np.linalg.lstsq(centred, self.targets, rcond=None)[0])
        intercepts = np.diag(np.mean(self._members, 0) ** -0.5)[self.domain]
        design = np.hstack([inputs, intercepts])
        penalties = np.full(design.shape[1], 0.01 / len(t))
        found = logistic_regression(design, self.targets, self.weights, penalties, steps=40)
        return softmax_rows(design @ found)[:, 1:]

    def _instability(self, index: int, given: Array) -> tuple[Instability, int]:
        t = self._centred(self.directions[:, [index]])
        shared = np.hstack([self._centred(given), t])
        y = self._centred(self.targets)
        first = 1 if y.shape[1] == 2 else 0  # Two classes are one question.
        results = [
            self._slopes(y[:, [k]], t * self._members, shared) for k in range(first, y.shape[1])
        ]
        best = int(np.argmax([result.effect for result in results]))
        effect, p_value = results[best]
        return Instability(effect, min(1.0, p_value * len(results))), first + best

    def _slopes(self, y: Array, own: Array, shared: Array) -> Instability:
        """Compare a regression on the `shared` terms with one that has each domain's `own` too."""
        errors = _residuals(y, np.hstack([shared, own]), self.weights)[:, 0]
        floor = max(LEAST_NOISE * np.mean(errors**2), LEAST_ERROR * np.mean(y**2), 1e-12)
        variances = self._sums(errors**2) / self._sums(np.ones(len(y))) + floor
        weights = self.weights / variances[self.domain]
        left = _residuals(np.hstack([y, own]), shared, weights) * np.sqrt(weights)[:, None]
        axes, lengths, _ = np.linalg.svd(left[:, 1:], full_matrices=False)
        axes = axes[:, lengths > 1e-6 * np.sqrt(weights @ own**2).max() + 1e-12]
        if not axes.shape[1]:
            return Instability(0.0, 1.0)
        gains = axes.T @ left[:, 0]
        # The sandwich estimate allows for uneven noise, weights and clusters.
        parts = axes * (left[:, 0] - axes @ gains)[:, None]
        totals = np.zeros((self.cluster.max() + 1, axes.shape[1]))
        np.add.at(totals, self.cluster, parts)
        freedom = max(len(y) - shared.shape[1] - 2 * own.shape[1], 1) / len(y)
        noise = max(np.square(totals).sum() / axes.shape[1], 1.0) / freedom
        excess = max(gains @ gains - axes.shape[1] * noise, 0.0)
        p_value = chi2.sf(gains @ gains / noise, axes.shape[1])
        return Instability(float(np.sqrt(excess / len(y))), float(p_value))

    @cached_property
    def _members(self) -> Array:
        return np.eye(self.domain.max() + 1)[self.domain]

    def _sums(self, values: Array) -> Array:
        return np.bincount(self.domain, self.weights * values)

    def _centred(self, values: Array) -> Array:
        return off_means(values, self.domain, self.weights)


def _residuals(targets: Array, terms: Array, weights: Array) -> Array:
    weighted = terms * weights[:, None]
    inverse = np.linalg.pinv(weighted.T @ terms, rcond=1e-10, hermitian=True)
    return targets - terms @ (inverse @ (weighted.T @ targets))


def _hinges(column: Array) -> Array:
    """Return the terms that let a line bend at some of a column's quantiles."""
    column = standardise(column)
    return np.maximum(column - np.quantile(column, KNOTS), 0)
