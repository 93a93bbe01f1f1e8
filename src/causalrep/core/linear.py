"""Principal components and logistic regression, for the linear methods. They need no torch."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd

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
    limits = {"maxiter": steps, "gtol": 1e-5}
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options=limits)
    return found.x.reshape(shape)
