"""Find the columns that are a pure effect of the class, whose size or noise differs by domain.

The test of slopes misses them where they tell the class without fault, where the other columns
do, or where one class is rare. The classes' means and the spread around them still show it.
"""

import numpy as np
from scipy.stats import chi2

from causalrep.core.dataset import Array, Dataset
from causalrep.core.groups import cells, correlations, group_means, interaction, off_means
from causalrep.core.scaling import standardise
from causalrep.discover.columns.heterogeneity import Heterogeneity

# In standard deviations of a column within one class and domain.
LEAST_DISTANCE = 3.0  # Between the classes. Nearer ones are left to the test of correlations.
LEAST_SHIFT = 0.15
# Noise counts from this standard deviation of its logarithm, if the classes are this far apart.
LEAST_NOISE_SHIFT = 0.3
LEAST_NOISY_DISTANCE = 1.5
MOST_SHARED = 0.02  # Of that variance, with any other column.


def shifting_effects(data: Dataset, names: list[str]) -> dict[str, Heterogeneity]:
    """Return the test of each such column. Given the class, it owes nothing to the others."""
    if not data.classes:
        return {}
    groups = data.groups
    measured = set(data.measurements)
    names = [name for name in names if set(groups[name]) <= measured]
    if not names:
        return {}
    x = standardise(data.x[:, [groups[name][0] for name in names]])
    _, y = np.unique(data.y, return_inverse=True)
    _, domain = np.unique(data.domain, return_inverse=True)
    noise = off_means(x, cells(domain, y))
    spread = noise.std(0) + 1e-12
    moved, freedom = interaction(x / spread, y, domain)
    if freedom < 1:
        return {}
    classes = off_means(np.eye(y.max() + 1)[y], domain)
    within_domains = off_means(x, domain)
    distances = 2 * (within_domains - noise).std(0) / spread
    statistics = np.square(moved).sum(0)
    shifts = np.sqrt(np.maximum(statistics - freedom, 0) / len(x))
    shared = np.square((noise / spread).T @ (noise / spread) / len(x) - np.eye(len(names))).max(0)
    is_own = shared <= MOST_SHARED + 12 / len(x)
    moves = is_own & (distances >= LEAST_DISTANCE) & (shifts >= LEAST_SHIFT)
    noise_shifts, noise_p_values = _noise_shifts(noise, domain)
    # A cause whose own spread shifts would move the classes' means as much.
    stays = 2 * shifts / (distances + 1e-12) < noise_shifts / 2
    blurs = is_own & stays & (distances >= LEAST_NOISY_DISTANCE)
    blurs &= noise_shifts >= LEAST_NOISE_SHIFT
    p_values = np.where(moves, chi2.sf(statistics, freedom), noise_p_values)
    effects = np.where(moves, shifts, noise_shifts)
    return {
        names[index]: Heterogeneity(
            float(p_values[index]),
            float(effects[index]),
            correlations(within_domains[:, index], classes[:, -1], domain),
        ).corrected(len(groups))
        for index in np.flatnonzero(moves | blurs)
    }


def _noise_shifts(noise: Array, domain: Array) -> tuple[Array, Array]:
    """Return how each column's log standard deviation varies over the domains, and its p-value."""
    squares = np.square(noise)
    variances = group_means(squares, domain) + 1e-12
    kurtosis = np.square(squares / variances[domain]).mean(0)
    logs = np.log(variances) / 2
    shares = np.bincount(domain) / len(noise)
    seen = shares @ np.square(logs - shares @ logs)
    by_chance = np.maximum(kurtosis - 1, 2) / (4 * len(noise))  # For each degree of freedom.
    shifts = np.sqrt(np.maximum(seen - domain.max() * by_chance, 0))
    return shifts, chi2.sf(seen / by_chance, domain.max())
