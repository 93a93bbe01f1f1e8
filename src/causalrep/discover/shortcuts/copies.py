"""Recognise a column that is the target plus noise, by its regression on the target.

The one test asks what a column adds to the rest. That hides a copy where the rest already predicts
almost without error, or where the rows are few. A model would lean on it all the same.
"""

import math
from dataclasses import replace

import numpy as np

from causalrep.core.comparing import ChiSquared, Compared, whitening
from causalrep.core.dataset import Array
from causalrep.discover.shortcuts.testing import Rest, Tested, ridge

LEAST_CORRELATION = 0.5  # With the target. A weaker column is no copy of it.


def could_be_copy(rows: Compared, score: Array, alpha: float) -> bool:
    """Whether a standardised column follows the target closely, with one slope in all domains."""
    return (
        _correlation(rows, score) >= LEAST_CORRELATION
        and rows.slopes_differ(score, rows.y).p_value() > alpha
    )


def as_copy(tested: Tested, rows: Compared, score: Array, rest: Rest, alpha: float) -> Tested:
    """Add the test of the column's own noise, unless the column may be a cause.

    Given the target, a copy is unrelated to what the rest predicts, overall and in each domain.
    A cause is not, as it makes the other causes less likely. Noise that other columns share is not
    the column's own: a model can usually cancel it.
    """
    noise = rows.own_residuals(score, rows.y)
    spreads = np.sqrt(rows.sums(noise**2) / rows.sizes[:, None] + 1e-12)
    others = rows.own_residuals(rest.predicted, rows.y)
    moments = (noise / spreads[rows.domain]).T @ others @ whitening(others)
    unrelated = ChiSquared(np.square(moments).sum() / len(rows), moments.size)
    if min(unrelated.p_value(), tested.as_effect.p_value()) <= alpha:
        return tested
    inputs = rows.own_residuals(rest.inputs, rows.y)
    own = noise - inputs @ ridge(inputs, noise)[0]
    return replace(
        tested,
        own_noise=rows.spreads_differ(own, rows.varies(score)[:, 0]),
        strength=max(tested.strength, _correlation(rows, score)),
    )


def _correlation(rows: Compared, score: Array) -> float:
    return math.sqrt(np.square(score.T @ rows.y / len(rows)).sum())
