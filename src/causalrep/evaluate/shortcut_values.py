"""A removed shortcut's value in each row, and what is left of a value once the target is known."""

import numpy as np

from causalrep.core.dataset import UNKNOWN_STATE, Array, Dataset
from causalrep.core.groups import cells, off_means
from causalrep.core.scaling import standardise
from causalrep.core.shortcut import Shortcut

TAIL = 0.005  # The share of values, at each end, that has no say in what counts as an outlier.
MOST_KNOTS = 8
ROWS_PER_KNOT = 40
RANK_TOLERANCE = 1e-8


def read_shortcut(shortcut: Shortcut, data: Dataset) -> tuple[Dataset, Array]:
    """Return the rows whose shortcut is known, and its values there, (n, k).

    States come as a column of 0 and 1 each. Those that the user gave are taken as given: a reader
    that cannot see a state guesses it from the class, and would then seem to move any predictor.
    """
    if shortcut.kind != "states":
        return data, _without_outliers(shortcut.transform(data.x).astype(np.float64))
    if data.shortcut is not None and shortcut.names == list(data.shortcut_states):
        is_known = data.shortcut != UNKNOWN_STATE
        return data.take(is_known), np.eye(len(shortcut.names))[data.shortcut[is_known]]
    logits = shortcut.transform(data.x)
    return data, np.eye(logits.shape[1])[logits.argmax(1)]


def _without_outliers(values: Array) -> Array:
    low, high = np.quantile(values, [TAIL, 1 - TAIL], axis=0)
    reach = (high - low) / 2
    return values.clip(low - reach, high + reach)


def row_weights(data: Dataset) -> Array:
    """Return how much each row counts."""
    return np.ones(len(data)) if data.weights is None else data.weights.astype(np.float64)


def within_domains(values: Array, data: Dataset, weights: Array) -> tuple[Array, int]:
    """Return `values` less their mean given the target and the domain, and the parameters spent.

    For a quantity, that mean is a piecewise linear curve in each domain. A straight line would
    leave a bend in both the prediction and the shortcut, and the two would seem to go together.
    """
    if data.classes:
        cell = cells(data.domain, data.y)
        return off_means(values, cell, weights), int(cell.max()) + 1
    # Domains that are too small for a curve of their own share this one.
    residuals, spent = _off_basis(values, _curves(data.y), weights)
    for domain in np.unique(data.domain):
        rows = data.domain == domain
        residuals[rows], rank = _off_basis(residuals[rows], _curves(data.y[rows]), weights[rows])
        spent += rank
    return residuals, spent


def off_main_effects(values: Array, data: Dataset, weights: Array) -> Array:
    """Return `values` less a part that is due to the target and a part that is due to the domain.

    Unlike `within_domains`, this leaves in how their link to the target differs between domains.
    """
    basis = np.eye(len(data.classes))[data.y] if data.classes else _curves(data.y)
    centred = [off_means(each, data.domain, weights) for each in (values, basis)]
    return _off_basis(centred[0], centred[1], weights)[0]


def _curves(y: Array) -> Array:
    y = standardise(y)
    count = min(MOST_KNOTS, len(y) // ROWS_PER_KNOT)
    knots = np.quantile(y, np.linspace(0, 1, count + 2)[1:-1])
    return np.column_stack([np.ones(len(y)), y, np.maximum(y[:, None] - knots, 0)])


def _off_basis(values: Array, basis: Array, weights: Array) -> tuple[Array, int]:
    roots = np.sqrt(weights)[:, None]
    coefficients, _, rank, _ = np.linalg.lstsq(roots * basis, roots * values, rcond=RANK_TOLERANCE)
    return values - basis @ coefficients, int(rank)
