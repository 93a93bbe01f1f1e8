"""The predictor of a table: a weighted mean of several learners (stacking).

Each learner is tuned on folds of whole sites. With f_k its predictions at the held-out sites, the
weights are not negative, add up to 1, and minimise

    ‖Σ w_k f_k − y‖² / min_k ‖f_k − y‖² + EVENNESS · ‖w − even weights‖².

The learners that get a weight are then fitted on all rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from causalrep.core.dataset import Array, Dataset
from causalrep.core.folds import Fold, is_throwaway, site_folds
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.predictors import (
    Chain,
    SelectedColumns,
    as_logits,
    fit_constant,
    row_briers,
    row_errors,
)
from causalrep.core.results import SITE_ERROR, Fitted, validation_error
from causalrep.core.shortcut import LinearMap
from causalrep.core.stored import Stored
from causalrep.learners.inputs import (
    Inputs,
    RBFFeatures,
    Standardised,
    Table,
    WithComponents,
    fit_with_scores,
)
from causalrep.learners.linear import Choice, Whitened, affordable, choose_penalty, whitened
from causalrep.learners.tempered import Tempered
from causalrep.learners.trees import NEVER_MISSING, Grown, TreeRows, grow, inputs_of

BLOCK_CELLS = 2_000_000
FEWEST_COLUMNS = 300  # A block's rows are counted as if they had this many, as RBF features do.

# LightGBM's parameters. Thresholds that are drawn at random make a sum of trees smoother.
PLAIN = {"max_depth": 6, "num_leaves": 16, "lambda_l2": 5.0, "feature_fraction_bynode": 0.5}
RANDOMISED = {"max_depth": 8, "num_leaves": 32, "lambda_l2": 3.0, "extra_trees": True}
SHALLOW = {"max_depth": 4, "num_leaves": 6, "lambda_l2": 5.0}
SHARED = {"max_bin": 63, "bagging_fraction": 0.8, "bagging_freq": 1}
LEARNING_RATE = 0.1
MOST_ROUNDS = 300
MOST_TREES = 1800  # Many classes get fewer rounds, with larger steps.
LARGEST_RATE = 0.3
CHECKS = 20
BOOSTING_PATIENCE = 3  # Boosting ends after so many checks with no clear gain.
CLEAR_GAIN = 0.999
MORE_ROUNDS = 1.2  # For the refit, which has more rows than a fold.
EVEN_IMPORTANCE = 0.2  # The share of a kernel's weights that all columns get alike.
NO_GAINS = np.zeros(0)

CHOOSING_ROWS = 20_000
CHOOSING_CELLS = 3_000_000
MOST_KERNEL_ROWS = 50_000  # With more, the trees learn from rows that the kernel cannot afford.
LEAST_WEIGHT = 0.03
# A few held-out sites are a noisy guide, so a step from even weights costs its square times this.
EVENNESS = 0.05
SUM_TO_ONE = 1000.0


class Blend(Chain, name="blend"):
    """The weighted mean of some learners' probabilities or values. They read what `inputs` gives.

    `shown` lists the columns of x that `transform` returns.
    """

    def __init__(
        self, inputs: Inputs, learners: Mapping[str, Stored], weights: list[float], shown: list[int]
    ) -> None:
        self.parts = {"inputs": inputs, **learners}
        self.names = list(learners)
        self.weights = weights
        self.shown = shown

    def predict(self, x: Array) -> Array:
        rows = max(BLOCK_CELLS // max(x.shape[1], FEWEST_COLUMNS), 1)
        starts = range(0, max(len(x), 1), rows)
        return np.concatenate([self._predict(x[start : start + rows]) for start in starts])

    def _predict(self, x: Array) -> Array:
        inputs = self.parts["inputs"].transform(x)
        outputs = [expected(self.parts[name].predict(inputs)) for name in self.names]
        return as_outputs(np.tensordot(self.weights, outputs, 1)).astype(np.float32)

    def transform(self, x: Array) -> Array:
        return x[:, self.shown]

    def columns_read(self) -> list[int]:
        return self.shown


def expected(outputs: Array) -> Array:
    """Return the probabilities that logits stand for, or a quantity's values as they are."""
    outputs = outputs.astype(np.float64)
    return softmax(outputs, axis=1) if outputs.shape[1] > 1 else outputs


def as_outputs(values: Array) -> Array:
    """Undo `expected`."""
    return as_logits(values) if values.shape[1] > 1 else values


@dataclass(frozen=True)
class Tuning:
    """The rows on which learners are tried. `x` has NaN for its gaps, so it lies beside `rows`."""

    x: Array
    rows: Dataset
    folds: Sequence[Fold]
    seed: int

    def error(self, outputs: Array) -> float:
        return float(np.average(row_briers(outputs, self.rows.y), weights=self.rows.weights))


class Tuned(NamedTuple):
    """A learner's outputs at held-out sites, and how it is fitted to any inputs and their rows.

    Trees also tell their `gains` from each input.
    """

    held_out: Array
    fit: Callable[[Array, Dataset], Stored]
    gains: Array = NO_GAINS


def constant(tuning: Tuning) -> Tuned:
    """The mean, or the classes' shares."""
    held_out = np.zeros((len(tuning.x), tuning.rows.outputs))
    for train, test in tuning.folds:
        held_out[test] = fit_constant(tuning.rows.take(train)).value
    return Tuned(held_out, lambda x, rows: fit_constant(rows))


def trees(tuning: Tuning, shape: Mapping[str, Any]) -> Tuned:
    """Boosted trees, with as many rounds as help at held-out sites."""
    classes = len(tuning.rows.classes)
    most = min(MOST_ROUNDS, max(MOST_TREES // max(classes, 1), CHECKS))
    step = most // CHECKS
    parameters = {
        **SHARED,
        **shape,
        "min_data_in_leaf": FEWEST_SHARING,
        "learning_rate": min(LEARNING_RATE * MOST_ROUNDS / most, LARGEST_RATE),
        "feature_fraction": float(np.clip(3 / np.sqrt(tuning.x.shape[1]), 0.1, 0.8)),
    }

    def grown(x: Array, rows: Dataset, rounds: int) -> Grown:
        return grow(TreeRows(x, rows.y, rows.weights), classes, parameters, rounds, tuning.seed)

    outputs = constant(tuning).held_out
    growing = [
        (grown(tuning.x[train], tuning.rows.take(train), 0), test)
        for train, test in tuning.folds
        if np.ptp(tuning.rows.y[train])
    ]
    least = np.inf
    best_rounds = step
    best_outputs = outputs
    for done in range(0, most, step):
        outputs = outputs.copy()
        for model, test in growing:
            first = model.booster.current_iteration()
            model.add_rounds(step)
            if not done:
                outputs[test] = model.predict(tuning.x[test])
            elif first:
                outputs[test] += model.predict(tuning.x[test], first)
        if (error := tuning.error(outputs)) < CLEAR_GAIN * least:
            least = error
            best_rounds = done + step
            best_outputs = outputs
        elif done + step >= best_rounds + BOOSTING_PATIENCE * step:
            break

    def fit(x: Array, rows: Dataset) -> Stored:
        if not np.ptp(rows.y):
            return fit_constant(rows)
        columns = list(range(x.shape[1]))
        model = grown(x, rows, round(MORE_ROUNDS * best_rounds))
        return model.stored(columns, [NEVER_MISSING] * len(columns))

    gains = [model.booster.feature_importance("gain") for model, _ in growing]
    return Tuned(best_outputs, fit, np.sum([np.zeros(tuning.x.shape[1]), *gains], axis=0))


def linear(tuning: Tuning) -> Tuned:
    """Ridge or logistic regression."""
    filled = Standardised.of(tuning.x)
    rows = replace(tuning.rows, x=filled.transform(tuning.x), columns=())
    space = whitened(rows.x, tuning.seed)
    choice = choose_penalty(rows, tuning.folds, space)

    def fit(x: Array, fitting: Dataset) -> Stored:
        model = _refitted(filled, x, fitting, space, choice, tuning.seed)
        return Chain(filled, Tempered.of(model, rows, space, choice))

    return Tuned(choice.held_out, fit)


def kernel(tuning: Tuning, gains: Array) -> Tuned:
    """The same with a Gaussian kernel, in which a column counts by the trees' `gains` from it."""
    filled = Standardised.of(tuning.x)
    x = filled.transform(tuning.x)
    roots = np.sqrt(np.append(gains, np.zeros(len(filled.gaps))) + 1e-12)
    importance = (1 - EVEN_IMPORTANCE) * roots / roots.mean() + EVEN_IMPORTANCE
    features = RBFFeatures.of(filled, x, importance, tuning.seed)
    nearness = features.transform(tuning.x)
    space = features.space(nearness)
    choice = choose_penalty(replace(tuning.rows, x=nearness), tuning.folds, space)

    def fit(x: Array, rows: Dataset) -> Stored:
        return Chain(features, _refitted(features, x, rows, space, choice, tuning.seed))

    return Tuned(choice.held_out, fit)


def through(reader: Stored, tuning: Tuning, learner: Callable[[Tuning], Tuned]) -> Tuned:
    """Tune a learner on what `reader` makes of the inputs."""
    tuned = learner(replace(tuning, x=reader.transform(tuning.x)))
    return tuned._replace(fit=lambda x, rows: Chain(reader, tuned.fit(reader.transform(x), rows)))


def _refitted(
    reader: Stored, x: Array, rows: Dataset, space: Whitened, choice: Choice, seed: int
) -> LinearMap:
    """Fit a linear model of what `reader` makes of x, with the chosen penalty."""
    some = affordable(len(rows), len(space.centre), seed)
    return space.fit(reader.transform(x[some]), rows.take(some), choice.penalty, choice.start)


def fit_blend(data: Dataset, names: Sequence[str], seed: int) -> Fitted:
    """Fit a blend to the named columns, or a constant if nothing varies."""
    shown, _ = inputs_of(data, names)
    if not shown or not np.ptp(data.y):
        return Fitted(fit_constant(data))
    if data.columns and any(data.columns[index].is_of_text for index in shown):
        return fit_with_scores(fit_blend, data, names, seed)
    layout = Inputs.of(data, names)
    table = layout.table(data)
    most = min(CHOOSING_ROWS, CHOOSING_CELLS // (len(layout.columns) + len(layout.categories)))
    sampled = np.sort(np.random.default_rng(seed).permutation(len(data))[:most])
    sample = table.take(sampled)
    folds = site_folds(sample.data, seed)
    tuning = _tuning(layout, sample, folds.folds, seed)
    tuned = _tuned(tuning, with_kernels=len(data) <= MOST_KERNEL_ROWS)
    weights = _weights(tuning, tuned)

    def fit_on(rows: Table) -> Blend:
        inputs, x = layout.learn(rows, seed)
        fitted = {name: tuned[name].fit(x, rows.data) for name in weights}
        return Blend(inputs, fitted, list(weights.values()), shown)

    blended = sum(weight * expected(tuned[name].held_out) for name, weight in weights.items())
    held_out = as_outputs(np.asarray(blended))
    fitted = Fitted(
        fit_on(table),
        notes={
            "learners": ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items()),
            SITE_ERROR: tuning.error(held_out),
        },
        validation_error=float(row_errors(held_out, sample.data.y).mean()),
        held_out=folds.held_out(sampled, held_out),
    )
    if is_throwaway():
        return fitted
    before = fit_on(sample.take(~sample.data.validation))
    checked = data.take(np.flatnonzero(data.validation)[:CHOOSING_ROWS])
    error = validation_error(Fitted(before), checked)
    return replace(fitted, validation_error=error, before_validation=before)


def _tuning(layout: Inputs, table: Table, folds: list[Fold], seed: int) -> Tuning:
    """Encode each fold's rows with no help from them, so that a category cannot name their site."""
    learned, x = layout.learn(table, seed)
    for train, test in folds if layout.categories else ():
        effects = layout.learn(table.take(train), seed)[0].read(table.values, table.codes)
        x[test, len(learned.columns) :] = effects[test, len(learned.columns) :]
    return Tuning(x, table.data, folds, seed)


def _tuned(tuning: Tuning, with_kernels: bool) -> dict[str, Tuned]:
    """Tune every learner, under the name that reports give it. The constant comes last."""
    randomised = trees(tuning, RANDOMISED)
    tuned = {
        "decision trees": trees(tuning, PLAIN),
        "randomised decision trees": randomised,
        "logistic regression" if tuning.rows.classes else "linear regression": linear(tuning),
    }
    if with_kernels:
        tuned["smooth curves"] = kernel(tuning, randomised.gains)
    shallow = partial(trees, shape=SHALLOW)
    if reader := WithComponents.of(tuning.x, tuning.seed):
        combined = through(reader, tuning, shallow)
        tuned["decision trees on combined measurements"] = combined
        if with_kernels:
            components = list(range(tuning.x.shape[1], len(combined.gains)))
            weighted = partial(kernel, gains=combined.gains[components])
            on_components = partial(through, SelectedColumns(components), learner=weighted)
            tuned["smooth curves of combined measurements"] = through(reader, tuning, on_components)
    else:
        tuned["small decision trees"] = shallow(tuning)
    return tuned | {"the average outcome": constant(tuning)}


def _weights(tuning: Tuning, tuned: Mapping[str, Tuned]) -> dict[str, float]:
    """Return the shares, which add up to 1, that give the least squared error at held-out sites."""
    rows = tuning.rows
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
