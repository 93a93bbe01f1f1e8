"""Row weights under which a style says nothing about the label."""

import numpy as np

from causalrep.core.dataset import Array, Dataset


def balancing_weights(data: Dataset, states: Array, cap: float) -> Array:
    """p(y) / p(y | state, domain) for each row, at most `cap`, then scaled to a mean of one."""
    cells = np.unique(np.column_stack([states, data.domain]), axis=0, return_inverse=True)[1]
    counts = np.zeros((cells.max() + 1, len(data.classes)))
    np.add.at(counts, (cells, data.y), 1)
    prior = counts.sum(0) / len(data)
    conditional = counts / counts.sum(1, keepdims=True)
    weights = np.minimum(prior[data.y] / conditional[cells, data.y], cap)
    return weights / weights.mean()


def effective_rows(weights: Array) -> float:
    """Kish's effective sample size, (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights**2).sum())
