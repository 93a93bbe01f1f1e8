"""Pick the rows on which directions are judged."""

import numpy as np

from causalrep.core.dataset import Array, Dataset
from causalrep.core.groups import in_largest
from causalrep.core.scaling import standardise
from causalrep.discover.settings import MIN_ROWS
from causalrep.discover.subspace.links import Judged

MOST_DOMAINS = 40  # The largest ones are judged, and the commonest classes.
MOST_CLASSES = 10
MIN_DOMAIN_ROWS = 5
MOST_CELLS = 2_000_000
MODIFIERS = 4


def rows_to_judge(data: Dataset, most: int, seed: int) -> Array:
    """Return the numbers of some validation rows. There are none if they are too few to test."""
    usable = data.validation if data.weights is None else data.validation & (data.weights > 0)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(usable))
    if data.classes:
        rows = rows[in_largest(data.y[rows], MOST_CLASSES, MIN_DOMAIN_ROWS)]
    rows = rows[: min(most, max(MOST_CELLS // data.shape[0], 2000))]
    rows = rows[in_largest(data.domain[rows], MOST_DOMAINS, MIN_DOMAIN_ROWS)]
    is_testable = len(rows) >= MIN_ROWS and np.ptp(data.domain[rows]) and np.ptp(data.y[rows])
    return rows if is_testable else rows[:0]


def judged(z: Array, count: int, data: Dataset) -> Judged:
    """Gather what the tests need of these rows. The first `count` latents are directions."""
    z = standardise(z)
    domain = _indices(data.domain)
    if data.classes:
        y = _indices(data.y)
        targets = np.eye(y.max() + 1)[y]
    else:
        targets = standardise(data.y)[:, None]
    return Judged(
        directions=z[:, :count],
        scores=z[:, count:],
        modifiers=_modifiers(data.x, domain),
        targets=targets,
        domain=domain,
        cluster=np.arange(len(data)) if data.cluster is None else _indices(data.cluster),
        weights=np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean(),
    )


def _modifiers(x: Array, domain: Array) -> Array:
    """Return the mixes of columns whose means differ most between domains.

    A cause whose effect depends on one of them has another slope in each domain, and is no
    shortcut for that.
    """
    x = standardise(x)
    members = np.eye(domain.max() + 1)[domain]
    means = members.T @ x / np.sqrt(members.sum(0))[:, None]
    axes = np.linalg.svd(means, full_matrices=False)[2][: min(MODIFIERS, domain.max())]
    return standardise(x @ axes.T)


def _indices(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
