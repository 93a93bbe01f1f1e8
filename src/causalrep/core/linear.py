"""What the linear methods share: principal components, logistic regression, and group means."""

from typing import NamedTuple

import numpy as np
import scipy  # Its parts load on first use.

from causalrep.core.dataset import Array

MOST_EXACT_COLUMNS = 1024  # With more, only the leading components are found, by random projection.
MOST_APPROXIMATE_COMPONENTS = 512
# A smaller variance than this share of the largest is the rounding of float32.
ROUNDING = 1e-10


class Components(NamedTuple):
    """The principal components of standardised columns, largest first.

    `(x - centre) @ axes` gives their scores, which have these `variances`.
    """

    centre: Array
    axes: Array
    variances: Array

    def scores(self, x: Array) -> Array:
        return (x - self.centre) @ self.axes


def principal_components(x: Array, most: int, seed: int, one_unit: bool = False) -> Components:
    """Return at most this many. Constant columns, and exact copies, add none.

    Columns that share `one_unit`, as pixels do, are centred but not scaled.
    """
    centre = x.mean(0, dtype=np.float64)
    is_wide = x.shape[1] > MOST_EXACT_COLUMNS
    standard = x - centre.astype(np.float32 if is_wide else np.float64)
    spread = np.sqrt(np.einsum("ij,ij->j", standard, standard, dtype=np.float64) / len(x))
    if one_unit:
        spread[:] = spread.max()
    spread[x.min(0) == x.max(0)] = np.inf
    standard /= spread.astype(standard.dtype)
    if is_wide:
        from sklearn.utils.extmath import randomized_svd  # Slow to import.

        most = min(most, MOST_APPROXIMATE_COMPONENTS)
        _, lengths, rows = randomized_svd(standard, most, n_iter=2, random_state=seed)
        variances = np.square(lengths, dtype=np.float64) / len(x)
        axes = rows.T
    else:
        variances, axes = np.linalg.eigh(standard.T @ standard / len(x))
    order = np.argsort(-variances)[:most]
    order = order[variances[order] > ROUNDING * variances.max()]
    return Components(centre, axes[:, order] / spread[:, None], variances[order])


def softmax_rows(logits: Array) -> Array:
    """Return the probabilities. It is several times quicker than scipy's for a few classes."""
    by_class = np.ascontiguousarray(logits.T)
    odds = np.exp(by_class - by_class.max(0))
    return (odds / odds.sum(0)).T


def logistic_regression(
    x: Array,
    targets: Array,
    weights: Array,
    penalties: Array,
    start: Array | None = None,
    steps: int = 100,
) -> Array:
    """Return the coefficients, (columns, classes), with a ridge penalty for each column.

    `targets` is one-hot, and the loss is its mean cross-entropy. There is no intercept but those
    among the columns. scikit-learn's has one penalty for all columns, so it cannot be given
    whitened ones, on which a fit takes a tenth of the steps.
    """
    shape = (x.shape[1], targets.shape[1])
    shares = weights / weights.sum()
    rows = np.arange(len(x))
    y = targets.argmax(1)

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(shape)
        probabilities = softmax_rows((x @ coefficients.astype(x.dtype)).astype(np.float64))
        errors = shares[:, None] * (probabilities - targets)
        shrinking = penalties[:, None] * coefficients
        value = -shares @ np.log(probabilities[rows, y] + 1e-300)
        gradient = x.T @ errors.astype(x.dtype) + shrinking
        return value + np.vdot(shrinking, coefficients) / 2, gradient.ravel()

    first = np.zeros(shape) if start is None else start
    limits = {"maxiter": steps, "gtol": 1e-4}
    found = scipy.optimize.minimize(
        loss, first.ravel(), jac=True, method="L-BFGS-B", options=limits
    )
    return found.x.reshape(shape)


# Means and spreads of columns: over all rows, and within groups such as domains or classes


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
    return scipy.sparse.csr_array((shares, places), shape=(len(totals), len(group))) @ values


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
