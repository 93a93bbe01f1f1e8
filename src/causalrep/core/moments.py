"""Means and spreads of columns: over all rows, and within groups such as domains or classes."""

import numpy as np
from scipy import sparse

from causalrep.core.dataset import Array


def centre_and_spread(values: Array) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation, in float64.

    A constant column's spread is infinite, so that whatever is divided by it becomes 0.
    """
    values = np.asarray(values, np.float64)
    # Squares of very large or small values leave float64. A power of two rescales them exactly.
    _, exponent = np.frexp(np.abs(values).max(0))
    moderate = np.ldexp(values, -exponent)
    centre = np.ldexp(moderate.mean(0), exponent)
    spread = np.ldexp(moderate.std(0), exponent)
    return centre, np.where(np.ptp(moderate, axis=0) > 0, spread, np.inf)


def standardise(values: Array) -> Array:
    """Return each column with a mean of 0 and a variance of 1. A constant column becomes 0.

    Parameters
    ----------
    values : array of shape (rows,) or (rows, columns)
        Finite numbers.

    Examples
    --------
    >>> standardise(np.array([[1e200, 7.0], [3e200, 7.0]])).round(6).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """
    centre, spread = centre_and_spread(values)
    return (np.asarray(values, np.float64) - centre) / spread


def cells(first: Array, second: Array) -> Array:
    """Number the combinations of two groupings that occur, from 0."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def group_means(
    values: Array, group: Array, weights: Array | None = None, groups: int = 0
) -> Array:
    """Return the weighted mean of each column in each of at least so many `groups`.

    A group with no rows has 0.
    """
    weights = np.ones(len(group)) if weights is None else weights
    totals = np.bincount(group, weights, groups)
    shares = (weights / totals[group]).astype(values.dtype)
    places = (group, np.arange(len(group)))
    return sparse.csr_array((shares, places), shape=(len(totals), len(group))) @ values


def off_means(values: Array, group: Array, weights: Array | None = None) -> Array:
    """Return the values, less the weighted mean of each row's group."""
    return values - group_means(values, group, weights)[group]


def interaction(values: Array, y: Array, domain: Array) -> tuple[Array, int]:
    """Return the cells' means less a part for each class and each domain, and their freedom.

    A cell is one class of one domain. Each is scaled by the root of its rows.
    """
    cell = cells(domain, y)
    _, first, sizes = np.unique(cell, return_index=True, return_counts=True)
    roots = np.sqrt(sizes)[:, None]
    means = roots * group_means(values, cell)
    main_effects = roots * np.hstack([np.eye(each.max() + 1)[each[first]] for each in (y, domain)])
    fitted, _, rank, _ = np.linalg.lstsq(main_effects, means, rcond=1e-9)
    return means - main_effects @ fitted, len(first) - int(rank)


def in_largest(group: Array, most: int, fewest_rows: int) -> Array:
    """Mark the rows of the `most` largest groups, among those that have enough rows."""
    counts = np.bincount(group)
    largest = np.argsort(-counts, kind="stable")[:most]
    return np.isin(group, largest[counts[largest] >= fewest_rows])
