"""Fit so that a state which is a shortcut no longer predicts the target.

Rows are weighted by 1 / r, where r(y) = p(y | state, domain) / p(y) (Idrissi et al., 2022). A model
of vectors is also made blind to how the states move x. In images, a small mark is blanked instead.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import orth

from causalrep.core.balancing import Balance, BalanceSettings, balance
from causalrep.core.causes import Causes
from causalrep.core.dataset import Array, Dataset, has_large_images
from causalrep.core.errors import ConfigError
from causalrep.core.linear import off_means
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import Fitted, Identified
from causalrep.core.shortcut import Shortcut
from causalrep.core.states import Blanked, blank, state_means, strata
from causalrep.core.stored import Stored
from causalrep.core.training import PredictorSettings
from causalrep.fit.blind import WIDE, corrected, fit_best
from causalrep.learners.blend import fit_blend

# With fewer effective rows than these, a model can memorise its way past the balancing.
FEW_IMAGES = 1000
FEW_VECTORS = 200

LEAST_READ = 0.9  # States that are read from x less often than this cannot correct a prediction.

MOST_CELLS = 20_000_000
LEAST_Z = 4.5  # A pixel belongs to a mark if the states differ there by so many standard errors.
LEAST_SHARE_OF_LARGEST = 0.1
LARGEST_MARK = 0.15  # As a share of the image. A larger difference is a style, such as a colour.
# Its pixels must part the states by so many standard deviations, or it is not all there is.
LEAST_SEPARATION = 3.0


class Options(SharedOptions):
    """The keys of the section `fit` that this fitter reads."""

    balance: BalanceSettings = BalanceSettings()
    estimator: Any = None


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
        fitted = _fit_vectors(data, states, balanced.weights, reader, found is not None, seed)
        if options.estimator is not None:  # It takes the predictor's place, with no correction.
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
    data: Dataset, states: Array, weights: Array, reader: Stored | None, was_found: bool, seed: int
) -> Fitted:
    """Be blind to how the states move x, weight the rows, and correct for what is left.

    Among a few measurements, a state that was found has no other place to hide. The weights would
    then only waste rows.
    """
    # A state that the user named may show in a table's causes too, so there it is only balanced.
    if reader is None or not (was_found or data.is_embedding):
        return replace(fit_blend(data.weighted(weights), list(data.groups), seed), weights=weights)
    logits = reader.transform(data.x)
    is_readable = np.mean(logits.argmax(1) == states) >= LEAST_READ
    targets = np.eye(data.outputs)[data.y] if data.classes else data.y
    measured = data.measurements
    has_text = any(column.is_of_text for column in data.columns)
    is_plain = len(measured) == data.shape[0] < WIDE and not has_text
    needed = None if was_found and is_readable and is_plain else weights
    patterns = np.zeros((data.shape[0], logits.shape[1]))
    patterns[measured] = state_means(data.x[:, measured], states, targets, logits.shape[1]).T
    data = data.weighted(needed)
    fitted = replace(fit_best(data, orth(patterns, rcond=1e-5), seed), weights=needed)
    return corrected(fitted, Shortcut("states", reader), data, seed) if is_readable else fitted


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
