"""`balanced` on features: a weighted linear model that is blind to the states' mean difference."""

from dataclasses import replace

import numpy as np

from causalrep.core.dataset import Array, Dataset
from causalrep.core.linear import softmax_rows
from causalrep.core.results import Fitted
from causalrep.core.states import OffsetByState, state_means, strata
from causalrep.core.stored import Stored
from causalrep.fit.blind import fit_blind

LEAST_READ = 0.9  # States that are read from x less often than this get no offsets.
OFFSET_ROUNDS = 30
PRIOR_ROWS = 5  # Pulls the offsets of a state with few rows towards 0.


def fit_vectors(data: Dataset, states: Array, reader: Stored, seed: int) -> Fitted:
    """Fit to rows that carry the balancing weights.

    A model learns the few rows that defy the shortcut by heart, and so still leans on it in new
    ones. An offset for each state, which is fitted at held-out sites, takes that out.
    """
    count = reader.transform(data.x[:1]).shape[1]
    patterns = state_means(data.x, states, strata(data), count).T
    axes, lengths, _ = np.linalg.svd(patterns, full_matrices=False)
    fitted = fit_blind(data, axes[:, lengths > 1e-5 * lengths[0]], seed)
    if not data.classes or fitted.held_out is None:
        return fitted
    known = fitted.held_out.rows
    outputs = fitted.held_out.outputs
    read = reader.transform(data.x[known]).argmax(1)
    if np.mean(read == states[known]) < LEAST_READ:
        return fitted
    offsets = _offsets(outputs, data.without_x().take(known), read, count)
    return replace(
        fitted,
        model=OffsetByState(reader, fitted.model, offsets.tolist()),
        before_validation=OffsetByState(reader, fitted.before_validation, offsets.tolist()),
        held_out=fitted.held_out._replace(outputs=outputs + offsets[read]),
    )


def _offsets(logits: Array, rows: Dataset, states: Array, count: int) -> Array:
    """Return the logits to add in each state, so that each class is predicted as often as seen."""
    assert rows.weights is not None
    members = np.eye(count)[states].T * rows.weights
    seen = members @ np.eye(rows.outputs)[rows.y] + PRIOR_ROWS
    offsets = np.zeros((count, rows.outputs))
    for _ in range(OFFSET_ROUNDS):
        expected = members @ softmax_rows(logits + offsets[states])
        offsets += np.log(seen / (expected + PRIOR_ROWS * np.exp(offsets)))
    return offsets
