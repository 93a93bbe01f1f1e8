"""Ridge and logistic regression, with the penalty that does best at held-out sites.

The loss is the mean squared error or cross-entropy, plus λ‖w‖² on standardised columns. It is
minimised on whitened columns, where each λ of the path takes a few steps from the one before.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import null_space
from scipy.special import log_softmax

from causalrep.core.dataset import Array, Dataset
from causalrep.core.folds import Fold, site_folds
from causalrep.core.linear import logistic_regression, principal_components
from causalrep.core.predictors import ArrayModel, row_briers
from causalrep.core.shortcut import LinearMap

# On standardised columns, strongest first. The weakest can follow a faint difference of columns.
PENALTIES = 10.0 ** np.array([2, 1, 0.5, 0, -0.5, -1, -1.5, -2, -2.5, -3, -4, -5, -6, -7, -8])
# The error may rise and then fall again, as weaker penalties reach fainter components. Ridge's
# whole path is cheap. Logistic regression's ends after so many penalties that are clearly worse.
PATIENCE = 2
CLEARLY_WORSE = 1.003
NO_EFFECT = 1e-3  # Of a penalty that is this share of the least variance.
MOST_CELLS = 20_000_000  # A larger table is fitted on a sample of its rows.
FEWEST_ROWS = 2000
STEPS = 60
INTERCEPT_PENALTY = 1e-7  # Keeps the logit of an absent class finite.

LEAST_LOG_CHANCE = -10.0  # A lower logit says no more, and would outweigh the other rows.
FAINT_PENALTY = 1e-4  # For outputs that hold no noise.


class Choice(NamedTuple):
    """A penalty, and each row's outputs with it from the fold that the row did not train in.

    `start` is one fold's coefficients, from which a refit takes few steps.
    """

    penalty: float
    held_out: Array
    start: Array | None


@dataclass(frozen=True)
class Whitened:
    """`(x - centre) @ axes` has uncorrelated columns of variance 1.

    Before they were scaled to that, they had these `variances`, which the penalty goes by.
    """

    centre: Array
    axes: Array
    variances: Array

    def design(self, x: Array) -> Array:
        """Return those columns, and one of ones."""
        columns = (x - self.centre) @ self.axes
        return np.column_stack([columns, np.ones(len(x))]).astype(np.float32)

    def path(
        self, design: Array, rows: Dataset, penalties: Iterable[float], start: Array | None = None
    ) -> Iterator[Array]:
        """Yield the coefficients of `design` for each penalty. The targets are those of `rows`."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        if not rows.classes:
            weighted = design.T * (weights / weights.sum())
            gram = weighted @ design
            moments = weighted @ rows.y[:, None]
            for penalty in penalties:
                ridge = np.diag(np.append(penalty / self.variances, 0))
                yield np.linalg.solve(gram + ridge, moments)
            return
        for penalty in penalties:
            by_column = np.append(penalty / self.variances, INTERCEPT_PENALTY)
            # On this scale the penalty bends no direction more than the loss, so steps are few.
            scale = 1 / np.sqrt(1 + 5 * by_column[:, None])
            start = scale * logistic_regression(
                design * scale.T.astype(np.float32),
                np.eye(rows.outputs)[rows.y],
                weights,
                by_column * scale[:, 0] ** 2,
                None if start is None else start / scale,
                STEPS,
            )
            yield start

    def fit(self, x: Array, rows: Dataset, penalty: float, start: Array | None) -> LinearMap:
        """Return the model of these inputs, whose targets are those of `rows`."""
        coefficients = next(self.path(self.design(x), rows, [penalty], start))
        weights = self.axes @ coefficients[:-1]
        return LinearMap.of(weights, coefficients[-1] - self.centre @ weights)


def whitened(x: Array, seed: int, blind_to: Array | None = None) -> Whitened:
    """Whiten x, without the directions that x moves in along the columns of `blind_to`."""
    centre, axes, variances = principal_components(x, x.shape[1], seed)
    if blind_to is not None and blind_to.shape[1] and len(variances):
        others = null_space(blind_to.T @ axes, rcond=1e-7)
        variances, turn = np.linalg.eigh(others.T * variances @ others)
        axes = axes @ others @ turn
    return Whitened(centre, axes / np.sqrt(variances), variances)


def choose_penalty(data: Dataset, folds: Sequence[Fold], space: Whitened) -> Choice:
    """Return the penalty with which ridge or logistic regression does best on the folds."""
    design = space.design(data.x)
    targets = data.without_x()
    paths = [space.path(design[train], targets.take(train), PENALTIES) for train, _ in folds]
    choices = []
    errors = []
    for penalty, *found in zip(PENALTIES.tolist(), *paths, strict=True):
        held_out = np.zeros((len(data), data.outputs))
        for coefficients, (_, test) in zip(found, folds, strict=True):
            held_out[test] = design[test] @ coefficients
        choices.append(Choice(penalty, held_out, found[0] if folds else None))
        errors.append(np.average(row_briers(held_out, data.y), weights=data.weights))
        has_turned = data.classes and min(errors[-PATIENCE:]) > CLEARLY_WORSE * min(errors)
        if has_turned or penalty < NO_EFFECT * space.variances.min(initial=np.inf):
            break
    return choices[np.argmin(errors)]


def affordable(rows: int, columns: int, seed: int) -> Array:
    """Return the numbers of as many rows as a linear model needs."""
    most = max(MOST_CELLS // max(columns, 100), FEWEST_ROWS)
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


class Equation(ArrayModel, name="equation"):
    """`x[:, columns] @ weights + bias`. It works in float64, as a spreadsheet does."""

    def __init__(self, columns: list[int], outputs: int) -> None:
        self.columns = columns
        self.linear = LinearMap(len(columns), outputs)

    @classmethod
    def of(cls, columns: list[int], linear: LinearMap) -> Self:
        """Return the equation that applies `linear` to these columns."""
        equation = cls(columns, len(linear.bias))
        equation.linear = linear
        return equation

    def predict(self, x: Array) -> Array:
        return self.transform(x) @ self.linear.weights + self.linear.bias

    def transform(self, x: Array) -> Array:
        return x[:, self.columns]

    def columns_read(self) -> list[int]:
        return self.columns

    def arrays(self) -> dict[str, Array]:
        return self.linear.arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.linear.load_arrays(arrays)


def fit_regression(data: Dataset, seed: int) -> LinearMap:
    """Regress y on x, with the penalty that does best at held-out sites."""
    space = whitened(data.x, seed)
    choice = choose_penalty(data, site_folds(data, seed).folds, space)
    return space.fit(data.x, data, choice.penalty, choice.start)


def approximate(data: Dataset, outputs: Array, seed: int) -> LinearMap:
    """Regress a predictor's `outputs` on x, by least squares (Harrell's model approximation).

    Unlike y, they give no reason to read a shortcut that the predictor is blind to.
    """
    if data.classes:
        outputs = np.maximum(log_softmax(outputs, axis=1), LEAST_LOG_CHANCE)
    space = whitened(data.x, seed)
    fits = [
        space.fit(data.x, replace(data, y=output, classes=()), FAINT_PENALTY, None)
        for output in outputs.T
    ]
    return LinearMap.of(np.hstack([f.weights for f in fits]), np.hstack([f.bias for f in fits]))
