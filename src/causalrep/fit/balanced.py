"""Fit so that a state which is a shortcut no longer predicts the target.

Rows are weighted by 1 / r, where r(y) = p(y | state, domain) / p(y) (Idrissi et al., 2022). A model
of vectors is also made blind to how the states move x. In images, a small mark is blanked instead.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from causalrep.core.balancing import Balance, BalanceSettings, balance
from causalrep.core.causes import Causes
from causalrep.core.dataset import Array, Dataset, has_large_images
from causalrep.core.errors import ConfigError
from causalrep.core.linear import off_means, softmax_rows
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import Fitted, Identified
from causalrep.core.shortcut import Shortcut
from causalrep.core.states import Blanked, OffsetByState, blank, state_means, strata
from causalrep.core.stored import Stored
from causalrep.core.training import PredictorSettings
from causalrep.fit.blind import fit_best
from causalrep.learners.blend import fit_blend

# With fewer effective rows than these, a model can memorise its way past the balancing.
FEW_IMAGES = 1000
FEW_VECTORS = 200

LEAST_READ = 0.9  # States that are read from x less often than this get no offsets.
OFFSET_ROUNDS = 30
PRIOR_ROWS = 5  # Pulls the offsets of a state with few rows towards 0.

MOST_CELLS = 20_000_000
LEAST_Z = 4.5  # A pixel belongs to a mark if the states differ there by so many standard errors.
LEAST_SHARE_OF_LARGEST = 0.1
LARGEST_MARK = 0.15  # As a share of the image. A larger difference is a style, such as a colour.
# Its pixels must part the states by so many standard deviations, or it is not all there is.
LEAST_SEPARATION = 3.0


class Options(SharedOptions):
    """The keys of the section `fit` that this fitter reads."""

    balance: BalanceSettings = BalanceSettings()


def fit(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Fit a predictor that has no use for the state. If no state was dropped, this is plain ERM."""
    latents = identified.latents
    found = latents.chosen(causes)
    if not found and not latents.categorical:
        raise ConfigError("The fitter 'balanced' needs an identifier that gives style states.")
    if len(causes.kept) == len(causes.verdicts):
        from causalrep.train.supervised import fit_network  # Here, as tables need no torch.

        return fit_network(data, predictor, seed)
    states = found.states if found else latents.z[:, 0]
    reader = found.reader if found else identified.model
    balanced = balance(data, states, options.balance)
    if data.is_image:
        fitted = _fit_images(data, states, balanced, predictor, seed)
    else:
        weighted = data.weighted(balanced.weights)
        fitted = _fit_vectors(weighted, states, reader, found is not None, seed)
        fitted = replace(fitted, weights=balanced.weights)
    if reader is not None:
        fitted = replace(fitted, shortcut=Shortcut("states", reader, list(data.shortcut_states)))
    if fitted.weights is None:
        return fitted
    rows = balanced.effective_rows
    warning = (
        f"Balancing leaves the worth of only {rows:.0f} rows, so some of the shortcut may remain."
    )
    notes = {"effective_rows": rows, "largest_weight": float(balanced.weights.max())}
    is_few = rows < (FEW_IMAGES if data.is_image else FEW_VECTORS)
    return replace(fitted, warnings=[warning] if is_few else [], notes=fitted.notes | notes)


def _fit_vectors(
    data: Dataset, states: Array, reader: Stored | None, was_found: bool, seed: int
) -> Fitted:
    """Fit to rows that carry the balancing weights.

    A model learns the few rows that defy the shortcut by heart, and so still leans on it in new
    ones. An offset for each state, which is fitted at held-out sites, takes that out.
    """
    # A state that the user named may show in a table's causes too, so there it is only balanced.
    if reader is None or not (was_found or data.is_embedding):
        return fit_blend(data, list(data.groups), seed)
    count = reader.transform(data.x[:1]).shape[1]
    measured = data.measurements
    patterns = np.zeros((data.shape[0], count))
    patterns[measured] = state_means(data.x[:, measured], states, _targets(data), count).T
    fitted = fit_best(data, orth(patterns, rcond=1e-5), seed)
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


def _targets(data: Dataset) -> Array:
    return np.eye(data.outputs)[data.y] if data.classes else data.y


def _fit_images(
    data: Dataset, states: Array, balanced: Balance, predictor: PredictorSettings, seed: int
) -> Fitted:
    """Train a network that has no use for the state.

    Without its mark an image no longer shows its state, so every row can count in full.
    """
    from causalrep.train.supervised import fit_network  # Here, as tables need no torch.

    if pixels := mark_of(data, states, seed):
        fitted = fit_network(replace(data, x=blank(data.x, pixels)), predictor, seed)
        notes: dict[str, float | str] = {"blanked_pixels": len(pixels)}
        return replace(fitted, model=Blanked(pixels, fitted.model), notes=notes)
    extra = balanced.columns if data.classes else {"weight": balanced.weights}
    return replace(fit_network(data, predictor, seed, extra=extra), weights=balanced.weights)


def mark_of(data: Dataset, states: Array, seed: int) -> list[int]:
    """List the pixels that hold the whole of the state, if they are a small part of the image."""
    if has_large_images(data):
        return []
    rows = np.random.default_rng(seed).permutation(len(data))[: MOST_CELLS // math.prod(data.shape)]
    x = np.asarray(data.x[rows], np.float32).reshape(len(rows), -1)
    y = strata(data)[rows]
    _, states = np.unique(states[rows], return_inverse=True)
    count = states.max() + 1
    moves = state_means(x, states, np.eye(y.max() + 1)[y], count)
    noise = off_means(x - moves[states].astype(np.float32), y)
    # Only the rows whose state is unusual for their class tell a state's move from the class's.
    members = np.eye(count)[states]
    telling_rows = np.square(off_means(members, y)).sum(0).min()
    differences = np.ptp(moves, axis=0)
    is_marked = differences * np.sqrt(telling_rows) > LEAST_Z * noise.std(0)
    is_marked &= differences > LEAST_SHARE_OF_LARGEST * differences.max()
    if not 0 < is_marked.mean() <= LARGEST_MARK:
        return []
    axis = np.linalg.svd(moves * is_marked, full_matrices=False).Vh[0]
    if np.ptp(moves @ axis) < LEAST_SEPARATION * (noise @ axis).std():
        return []
    return np.flatnonzero(is_marked).tolist()
