"""Plain gradient boosting on some of a table's columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from causalrep.core.dataset import MISSING, Dataset
from causalrep.core.folds import refitted
from causalrep.core.predictors import ArrayModel, fit_constant
from causalrep.core.results import Fitted
from causalrep.core.scores import row_errors, row_losses
from causalrep.trees.ensemble import NEVER_MISSING, with_missing
from causalrep.trees.growing import Rows, grow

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
    rows = Rows(with_missing(data.x, columns, flags), data.y, data.weights)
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
