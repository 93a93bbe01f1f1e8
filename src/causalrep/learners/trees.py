"""Gradient-boosted trees: LightGBM grows them, and plain arrays store them.

LightGBM's own model file holds each column's least and greatest value, and branches that describe
a few training rows. So its trees are read into arrays and pruned, and the arrays are the model.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from causalrep.core.dataset import MISSING, Array, Dataset
from causalrep.core.folds import refitted, site_folds
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.predictors import ArrayModel, fit_constant, row_briers, row_errors, row_losses
from causalrep.core.results import Fitted

WALKS_AT_ONCE = 30_000  # Pairs of a row and a tree. So few stay in the processor's cache.
NEVER_MISSING = -1
FEATURE, LEFT, RIGHT, IF_MISSING = range(4)  # The columns of `Trees.links`.

# The bits of a split's `decision_type`.
MISSING_GOES_LEFT = 2
SAW_MISSING = 8

UNSEEN_LOGIT = -30.0  # Of a class that training never saw.
LARGEST_STEP = 4.0  # Of one leaf, in logits. A rare class's Newton steps are otherwise unbounded.
CELLS_FOR_THREADS = 1_000_000  # On a smaller table, threads cost more than they save.
REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}

# LightGBM's defaults, and shallow trees for small or noisy tables. The validation rows choose.
SHAPES: dict[str, dict[str, Any]] = {
    "deep": {},
    "shallow": {
        "max_depth": 3,
        "learning_rate": 0.05,
        "feature_fraction_bynode": 0.5,
        "lambda_l2": 1.0,
    },
}
ROUNDS = 100
CHOOSING_ROWS = 50_000

MOST_ROWS = 5000


class Trees(ArrayModel, name="trees"):
    """A sum of trees over some `columns` of x.

    `flags` gives, for each of those, the column of x that is 1 where its value is missing. A leaf
    is its own child, so every row can take `depth` steps.
    """

    def __init__(
        self,
        columns: list[int],
        flags: list[int],
        nodes: int,
        rounds: int,
        outputs: int,
        depth: int,
    ) -> None:
        self.columns = columns
        self.flags = flags
        self.depth = depth
        # Per node: its feature, its left child, its right child, and the child of a missing value.
        self.links = np.zeros((nodes, 4), np.int64)
        # Per node: its threshold and its value.
        self.numbers = np.zeros((nodes, 2))
        self.roots = np.zeros((rounds, outputs), np.int64)
        self.start = np.zeros(outputs)

    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ("links", "numbers", "roots", "start")}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        for name, values in self.arrays().items():
            values[:] = arrays[name].reshape(values.shape)

    def transform(self, x: Array) -> Array:
        return x[:, self.columns]

    def columns_read(self) -> list[int]:
        return self.columns

    def predict(self, x: Array) -> Array:
        inputs = with_missing(x, self.columns, self.flags)
        rows = max(1, WALKS_AT_ONCE // self.roots.size)
        outputs = np.empty((len(inputs), len(self.start)), np.float32)
        for first in range(0, len(inputs), rows):
            outputs[first : first + rows] = self._sum_of_leaves(inputs[first : first + rows])
        return outputs

    def _sum_of_leaves(self, inputs: Array) -> Array:
        links = self.links.ravel()
        numbers = self.numbers.ravel()
        has_gaps = np.isnan(inputs).any()
        row_starts = np.arange(len(inputs))[:, None] * inputs.shape[1]
        node = np.tile(self.roots.ravel(), (len(inputs), 1))
        for _ in range(self.depth):
            link = 4 * node
            value = inputs.take(row_starts + links.take(link))
            link += LEFT
            link += value > numbers.take(2 * node)
            if has_gaps:
                link += (IF_MISSING - LEFT) * np.isnan(value)
            node = links.take(link)
        leaves = numbers.take(2 * node + 1)
        return self.start + leaves.reshape(len(inputs), *self.roots.shape).sum(1)


def with_missing(x: Array, columns: list[int], flags: list[int]) -> Array:
    """Return some columns of x, with NaN where their flags say that they are missing."""
    values = x.take(columns, axis=1).astype(np.float32, copy=False)
    for position, flag in enumerate(flags):
        if flag != NEVER_MISSING:
            values[x[:, flag] == 1, position] = np.nan
    return values


class Nodes(NamedTuple):
    """The nodes of all trees, laid out as `Trees` has them. Node 0 is a leaf that is worth 0."""

    links: Array
    thresholds: Array
    values: Array
    roots: Array
    depth: int


def read_trees(text: str) -> Nodes:
    """Number the nodes of LightGBM's model file: node 0, all trees' splits, and their leaves."""

    def field(name: str, kind: type = np.int64) -> Array:
        lines = re.findall(f"\n{name}=(.*)", text)
        return np.array(" ".join(lines).split(), kind)

    leaves = field("num_leaves")
    splits = leaves - 1
    first_split = 1 + np.cumsum(splits) - splits
    first_leaf = 1 + splits.sum() + np.cumsum(leaves) - leaves
    tree = np.repeat(np.arange(len(leaves)), splits)
    # The file numbers each tree's splits from 0, and writes its leaf i as -1 - i.
    left, right = (
        np.where(child < 0, first_leaf[tree] - 1 - child, first_split[tree] + child)
        for child in (field("left_child"), field("right_child"))
    )
    threshold = field("threshold", float)
    decision = field("decision_type")
    # A split that never saw a missing value reads one as 0.
    goes_left = np.where(decision & SAW_MISSING, decision & MISSING_GOES_LEFT, threshold >= 0)

    count = 1 + splits.sum() + leaves.sum()
    at_splits = slice(1, first_leaf[0])
    links = np.outer(np.arange(count), [0, 1, 1, 1])
    if_missing = np.where(goes_left, left, right)
    links[at_splits] = np.column_stack([field("split_feature"), left, right, if_missing])
    thresholds = np.zeros(count)
    thresholds[at_splits] = threshold
    values = np.append(np.zeros(first_leaf[0]), field("leaf_value", float))
    roots = np.where(splits > 0, first_split, first_leaf)
    nodes = Nodes(links, thresholds, values, roots, _depth(links, roots))
    _prune(nodes, np.concatenate([[0], field("internal_count"), field("leaf_count")]))
    return nodes


def _prune(nodes: Nodes, rows: Array) -> None:
    """Close and blank each branch that so few training `rows` reach that it would describe them.

    LightGBM's `min_data_in_leaf` lets some through, as it estimates the rows from their Hessians.
    """
    children = nodes.links[:, [LEFT, RIGHT]]
    splits_off_few = rows[children].min(1) < FEWEST_SHARING
    larger = np.take_along_axis(children, rows[children].argmax(1, keepdims=True), 1)
    nodes.links[splits_off_few, LEFT:] = larger[splits_off_few]
    nodes.links[splits_off_few, FEATURE] = 0
    nodes.thresholds[splits_off_few] = 0
    is_few = rows < FEWEST_SHARING
    is_few[nodes.roots] = False  # A tree that never split holds the mean of all rows.
    nodes.values[is_few] = 0


def _depth(links: Array, roots: Array) -> int:
    depth = 0
    nodes = roots
    while len(splits := nodes[links[nodes, LEFT] != nodes]):
        nodes = links[splits][:, [LEFT, RIGHT]].ravel()
        depth += 1
    return depth


class TreeRows(NamedTuple):
    """Inputs with NaN for their gaps, the target, and any weights."""

    x: Array
    y: Array
    weights: Array | None


@dataclass(frozen=True)
class Grown:
    """A LightGBM model, and how its raw scores become logits or values of the target.

    The scores, times `scale`, are added to the entries `scored` of `start`.
    """

    booster: Any
    start: Array
    scored: list[int]
    scale: float
    threads: int

    def add_rounds(self, rounds: int) -> None:
        """Boost further."""
        for _ in range(rounds):
            self.booster.update()

    def predict(self, x: Array, first: int = 0, rounds: int | None = None) -> Array:
        """Return the outputs after so many rounds, or what those from `first` on add to them."""
        outputs = np.tile(self.start * (first == 0), (len(x), 1))
        if first < self.booster.current_iteration():
            scores = self.booster.predict(x, first, rounds, True, num_threads=self.threads)
            outputs[:, self.scored] += self.scale * scores.reshape(len(x), -1)
        return outputs

    def stored(self, columns: list[int], flags: list[int]) -> Trees:
        """Return the same model as plain arrays, reading these columns of x."""
        nodes = read_trees(self.booster.model_to_string())
        roots = nodes.roots.reshape(-1, len(self.scored))
        trees = Trees(columns, flags, len(nodes.links), len(roots), len(self.start), nodes.depth)
        trees.links[:] = nodes.links
        trees.numbers[:] = np.column_stack([nodes.thresholds, self.scale * nodes.values])
        trees.roots[:, self.scored] = roots
        trees.start[:] = self.start
        return trees


def grow(rows: TreeRows, classes: int, shape: Mapping[str, Any], rounds: int, seed: int) -> Grown:
    """Boost for so many rounds, on a target that varies. `shape` holds LightGBM's parameters."""
    import lightgbm  # Here, as stored trees load and predict without it.

    weights = None if rows.weights is None else rows.weights / rows.weights.mean()
    start = np.zeros(classes or 1)
    if classes:
        seen, label = np.unique(rows.y, return_inverse=True)
        start[np.setdiff1d(range(classes), seen)] = UNSEEN_LOGIT
        scale = 1.0
        objective: dict[str, Any] = {"objective": "binary", "max_delta_step": LARGEST_STEP}
        scored = seen[1:].tolist()  # Of two classes, only one has trees.
        if len(seen) > 2:
            objective |= {"objective": "multiclass", "num_class": len(seen)}
            scored = seen.tolist()
    else:
        y = rows.y.astype(np.float64)
        start[0] = y.mean()
        scale = float(y.std())  # LightGBM's tolerances are absolute.
        label = (y - start[0]) / scale
        objective = {"objective": "regression"}
        scored = [0]

    threads = 0 if rows.x.size >= CELLS_FOR_THREADS else 1  # 0 leaves it to OpenMP.
    parameters = {
        "min_data_in_leaf": int(np.clip(len(label) // 20, FEWEST_SHARING, 20)),
        "min_data_in_bin": 1,
        "num_threads": threads,
        "seed": seed % 2**31,
        **REPEATABLE,
        **objective,
        **shape,
    }
    table = lightgbm.Dataset(rows.x, label, weight=weights, params=parameters)
    grown = Grown(lightgbm.Booster(parameters, table), start, scored, scale, threads)
    grown.add_rounds(rounds)
    return grown


def fit_boosting(data: Dataset, names: Sequence[str], seed: int) -> Fitted:
    """Choose the trees' shape on the validation rows, and then fit on all rows."""
    shape, error = try_boosting(data, names, seed)
    fit = partial(boost, names=names, seed=seed, shape=shape)
    held_out = refitted(fit, data, seed)
    return Fitted(fit(data), notes={"trees": shape}, validation_error=error, held_out=held_out)


def try_boosting(
    data: Dataset, names: Sequence[str], seed: int, shapes: Sequence[str] = (*SHAPES,)
) -> tuple[str, float]:
    """Return the shape with the lowest validation loss, and its validation error."""
    data = data.sample(CHOOSING_ROWS, seed)
    fitting = data.take(~data.validation)
    held = data.take(data.validation)
    if not len(held):
        return shapes[0], 0.0
    outputs = {shape: boost(fitting, names, seed, shape).predict(held.x) for shape in shapes}
    losses = {
        shape: np.average(row_losses(outputs[shape], held.y), weights=held.weights)
        for shape in shapes
    }
    best = min(shapes, key=losses.__getitem__)
    return best, float(np.average(row_errors(outputs[best], held.y), weights=held.weights))


def boost(data: Dataset, names: Sequence[str], seed: int, shape: str = "deep") -> ArrayModel:
    """Fit trees of one shape to the named columns, or a constant if nothing varies."""
    columns, flags = inputs_of(data, names)
    if not columns or not np.ptp(data.y):
        return fit_constant(data)
    has_gaps = {flag: data.x[:, flag].any() for flag in set(flags)}
    # A gap that training never saw keeps the median that fills it.
    flags = [flag if has_gaps[flag] else NEVER_MISSING for flag in flags]
    rows = TreeRows(with_missing(data.x, columns, flags), data.y, data.weights)
    return grow(rows, len(data.classes), SHAPES[shape], ROUNDS, seed).stored(columns, flags)


def inputs_of(data: Dataset, names: Sequence[str]) -> tuple[list[int], list[int]]:
    """Return the columns of x that these names fill, and the column that marks each as missing."""
    columns: list[int] = []
    flags: list[int] = []
    groups = data.groups
    marks = {index for index, column in enumerate(data.columns) if column.part == MISSING}
    for name in names:
        values = [index for index in groups[name] if index not in marks]
        flag = next((index for index in groups[name] if index in marks), NEVER_MISSING)
        columns += values or [flag]
        flags += [flag] * len(values) or [NEVER_MISSING]
    return columns, flags


def site_error(data: Dataset, names: Sequence[str], seed: int) -> float:
    """Return the Brier score, or the mean squared error, of these columns at held-out sites."""
    data = data.sample(MOST_ROWS, seed)
    errors = np.zeros(len(data))
    for train, test in site_folds(data, seed).folds:
        outputs = boost(data.take(train), names, seed, "shallow").predict(data.x[test])
        errors[test] = row_briers(outputs, data.y[test])
    return float(np.average(errors, weights=data.weights))
