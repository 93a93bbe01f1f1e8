"""Correct a site's offset, slope and shortcut from a few labels.

Each is shrunk towards no change, by how little the training sites differed in it. The priors have
heavy tails, so a site that is plainly unlike all of them is still followed.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from causalrep.adapt.adjustment import Adjustment
from causalrep.adapt.rows import Rows
from causalrep.adapt.terms import Term, Terms, posterior

TAIL_FREEDOM = 4  # The priors are Student's t with these degrees of freedom.
NOISE_ROWS = 5  # The training sites' noise counts as much as this many labels.
ROUNDS = 5


class Correction(NamedTuple):
    """An adjustment, and its size in words that a reader can check.

    `offset` is the change to a typical row's outputs, `slope` the factor on the distance from that
    row, and `shortcut` the standard deviation of what the shortcut adds.
    """

    adjustment: Adjustment
    offset: list[float]
    slope: float
    shortcut: float


def correct(
    rows: Rows, start: Adjustment, spreads: Mapping[Term, float], noise: float
) -> Correction:
    """Fit the labelled ones among a site's rows, going on from the adjustment `start`.

    The shortcut gets a term unless `start` has learned it already.
    """
    site = rows.with_outputs(start.apply(rows))
    site = site.without_shortcut() if start.weights else site
    terms = Terms.at(site, noise)
    labelled = site.take(site.is_labelled)
    design = terms.design(labelled)

    # Variational EM: the priors' scales and the noise follow the fit, and the fit follows them.
    usual = np.square(terms.each(spreads))
    variances = usual.copy()
    local_noise = expected_noise = start.noise or noise
    for _ in range(ROUNDS):
        fit = posterior(labelled, design, variances, local_noise)
        squares = np.square(fit.mean) + np.diag(fit.covariance)
        for name in set(terms.names):
            own = terms.names == name
            total = TAIL_FREEDOM * usual[own] + squares[own].sum()
            variances[own] = total / (TAIL_FREEDOM + own.sum())
        if not rows.has_classes:
            doubt = ((design[:, 0] @ fit.covariance) * design[:, 0]).sum(1)
            total = labelled.weights @ (fit.rows.squared_errors + doubt)
            total += NOISE_ROWS * expected_noise**2
            local_noise = float(np.sqrt(total / (NOISE_ROWS + labelled.count)))

    adjustment = start.then(*terms.as_line(fit.mean))
    if not rows.has_classes:
        adjustment.noise = float(np.sqrt(local_noise**2 + labelled.mean(doubt)))
    offset = terms.basis @ fit.mean[terms.names == "offset"]
    slope = 1 + float(fit.mean[terms.names == "slope"][0])
    shortcut = noise * float(np.linalg.norm(fit.mean[terms.names == "shortcut"]))
    return Correction(adjustment, offset.tolist(), slope, shortcut)
