"""Test that the shortcut and the stable prediction are independent, given the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalrep.adapt.rows import Rows, joined
from causalrep.core.dataset import Array


class Leak(NamedTuple):
    """How far the shortcut moves the outputs among rows of one site and one value of the target.

    `size` is that on the scale of a correlation, beyond chance. Rows whose shortcut follows from
    their target tell nothing of it, so the `rows` that do are often far fewer than there are.
    """

    size: float
    rows: float


def measure_leak(sites: Sequence[Rows]) -> Leak:
    """Regress the outputs on the shortcut."""
    rows = joined(sites)
    values, outputs = _residuals(sites)
    slopes, _, rank, _ = np.linalg.lstsq(values, outputs, rcond=1e-8)
    total = float(np.square(outputs).sum())
    explained = float(np.square(values @ slopes).sum())
    excess = max(explained - rank * total / rows.count, 0.0)
    variances = rows.mean(np.square(rows.shortcut - rows.mean(rows.shortcut)))
    varies = np.ptp(rows.shortcut, axis=0) > 0
    telling = np.square(values).sum(0)[varies] / variances[varies]
    return Leak(
        float(np.sqrt(excess / (total or 1.0))),
        float(telling.mean()) if varies.any() else 0.0,
    )


def leak_within_sites(sites: Sequence[Rows]) -> float:
    """Return the size of the leak when each site has slopes of its own."""
    squares = [measure_leak([site]).size ** 2 for site in sites]
    return float(np.sqrt(np.average(squares, weights=[site.count for site in sites])))


def measure_overlap(sites: Sequence[Rows]) -> Array:
    """Return how far the outputs move the shortcut at a fixed target, as (outputs, parts).

    A direction is a mix of inputs, and so holds some of the stable ones, alike at every site.
    """
    values, outputs = _residuals(sites)
    return np.linalg.lstsq(outputs, values, rcond=1e-8)[0]


def _residuals(sites: Sequence[Rows]) -> tuple[Array, Array]:
    """Return what the site and the target leave of the shortcut, and of the outputs."""
    values = np.vstack([_beyond_target(site, site.shortcut) for site in sites])
    return values, np.vstack([_beyond_target(site, site.centred_outputs) for site in sites])


def _beyond_target(site: Rows, values: Array) -> Array:
    roots = np.sqrt(site.weights)[:, None]
    known = roots * np.column_stack([np.ones(len(site)), site.targets - site.mean(site.targets)])
    return roots * values - known @ np.linalg.lstsq(known, roots * values, rcond=1e-9)[0]
