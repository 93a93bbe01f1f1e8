"""Weigh learners by their error at held-out sites, and fit the blend."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy.optimize import nnls

from causalrep.blend import learners
from causalrep.blend.inputs import Inputs, Table
from causalrep.blend.learners import Trial, Tuned
from causalrep.blend.model import Blend, as_outputs, expected
from causalrep.blend.rotation import Rotated
from causalrep.core.dataset import Array, Dataset
from causalrep.core.folds import Fold, site_folds
from causalrep.core.predictors import SelectedColumns, fit_constant
from causalrep.core.results import SITE_ERROR, Fitted, validation_error
from causalrep.trees.boosting import inputs_of

CHOOSING_ROWS = 20_000
CHOOSING_CELLS = 3_000_000
MOST_KERNEL_ROWS = 50_000  # With more, the trees learn from rows that the kernel cannot afford.
LEAST_WEIGHT = 0.03
# A few held-out sites are a noisy guide, so a step from even weights costs its square times this.
EVENNESS = 0.05
SUM_TO_ONE = 1000.0


def fit_blend(data: Dataset, names: Sequence[str], seed: int) -> Fitted:
    """Fit a blend to the named columns, or a constant if nothing varies."""
    shown, _ = inputs_of(data, names)
    if not shown or not np.ptp(data.y):
        return Fitted(fit_constant(data))
    layout = Inputs.of(data, names)
    table = layout.table(data)
    most = min(CHOOSING_ROWS, CHOOSING_CELLS // (len(layout.columns) + len(layout.categories)))
    sampled = np.sort(np.random.default_rng(seed).permutation(len(data))[:most])
    sample = table.take(sampled)
    folds = site_folds(sample.data, seed)
    trial = _trial(layout, sample, folds.folds, seed)
    tuned = _tuned(trial, with_kernels=len(data) <= MOST_KERNEL_ROWS)
    weights = _weights(trial, tuned)

    def fit_on(rows: Table) -> Blend:
        inputs, x = layout.learn(rows, seed)
        fitted = {name: tuned[name].fit(x, rows.data) for name in weights}
        return Blend(inputs, fitted, list(weights.values()), shown)

    blended = sum(weight * expected(tuned[name].held_out) for name, weight in weights.items())
    held_out = as_outputs(np.asarray(blended))
    before_validation = fit_on(sample.take(~sample.data.validation))
    checked = data.take(np.flatnonzero(data.validation)[:CHOOSING_ROWS])
    return Fitted(
        fit_on(table),
        notes={
            "learners": ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items()),
            SITE_ERROR: trial.error(held_out),
        },
        validation_error=validation_error(Fitted(before_validation), checked),
        before_validation=before_validation,
        held_out=folds.held_out(sampled, held_out),
    )


def _trial(layout: Inputs, table: Table, folds: list[Fold], seed: int) -> Trial:
    """Encode each fold's rows with no help from them, so that a category cannot name their site."""
    learned, x = layout.learn(table, seed)
    for train, test in folds if layout.categories else ():
        effects = layout.learn(table.take(train), seed)[0].read(table.values, table.codes)
        x[test, len(learned.columns) :] = effects[test, len(learned.columns) :]
    return Trial(x, table.data, folds, seed)


def _tuned(trial: Trial, with_kernels: bool) -> dict[str, Tuned]:
    """Tune every learner. The constant comes last."""
    tuned = {
        "trees": learners.trees(trial, learners.PLAIN),
        "randomised trees": learners.trees(trial, learners.RANDOMISED),
        "linear": learners.linear(trial),
    }
    if with_kernels:
        tuned["kernel"] = learners.kernel(trial, tuned["randomised trees"].gains)
    shallow = partial(learners.trees, shape=learners.SHALLOW)
    if rotated := Rotated.of(trial.x, trial.seed):
        tuned["rotated trees"] = learners.through(rotated, trial, shallow)
        gains = tuned["rotated trees"].gains
        components = list(range(trial.x.shape[1], len(gains)))
        kernel = partial(learners.kernel, gains=gains[components])
        on_components = partial(learners.through, SelectedColumns(components), learner=kernel)
        if with_kernels:
            tuned["rotated kernel"] = learners.through(rotated, trial, on_components)
    else:
        tuned["shallow trees"] = shallow(trial)
    return tuned | {"constant": learners.constant(trial)}


def _weights(trial: Trial, tuned: Mapping[str, Tuned]) -> dict[str, float]:
    """Return the shares, which add up to 1, that give the least squared error at held-out sites."""
    rows = trial.rows
    truth = np.eye(rows.outputs)[rows.y] if rows.classes else rows.y[:, None]
    shares = np.ones(len(rows)) if rows.weights is None else rows.weights
    roots = np.sqrt(shares / shares.sum())[:, None]
    misses: Array = np.column_stack(
        [(roots * (expected(each.held_out) - truth)).ravel() for each in tuned.values()]
    )
    misses /= np.linalg.norm(misses, axis=0).min() + 1e-30
    count = len(tuned)
    system = np.vstack([misses, np.sqrt(EVENNESS) * np.eye(count), np.full(count, SUM_TO_ONE)])
    even = np.append(np.full(count - 1, 1 / (count - 1)), 0)  # The constant must earn its weight.
    wanted = np.concatenate([np.zeros(len(misses)), np.sqrt(EVENNESS) * even, [SUM_TO_ONE]])
    found, _ = nnls(system, wanted)
    found[found < LEAST_WEIGHT * found.sum()] = 0
    return {
        name: float(each / found.sum()) for name, each in zip(tuned, found, strict=True) if each
    }
