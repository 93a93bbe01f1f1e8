"""Predictors that work on NumPy arrays, and so need no torch; and the errors of a prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DivergedError
from causalrep.core.stored import Stored


class ArrayModel(Stored):
    """A stored predictor that is no network. Like a network, it can also be called on a tensor."""

    def __call__(self, x: Any) -> Any:
        return x.float().new_tensor(self.predict(x.numpy()))


class Constant(ArrayModel, name="constant"):
    """The same logits, or the same value, for every row."""

    def __init__(self, value: list[float]) -> None:
        self.value = value

    def predict(self, x: Array) -> Array:
        return np.tile(np.array(self.value, np.float32), (len(x), 1))

    def transform(self, x: Array) -> Array:
        return np.empty((len(x), 0), np.float32)


def fit_constant(data: Dataset) -> Constant:
    """Predict the mean of y, or the log of each class's share."""
    if not data.classes:
        return Constant([float(np.average(data.y, weights=data.weights))])
    counts = np.bincount(data.y, data.weights, minlength=len(data.classes)) + 0.5
    return Constant(np.log(counts / counts.sum()).tolist())


class SelectedColumns(ArrayModel, name="selected_columns"):
    """Some columns of x, as the inputs of another predictor. An image's pixels count as columns."""

    def __init__(self, columns: list[int] | None) -> None:
        self.columns = columns

    def transform(self, x: Array) -> Array:
        flat = np.asarray(x).reshape(len(x), -1)
        return flat if self.columns is None else flat[:, self.columns]

    def columns_read(self) -> list[int] | None:
        return self.columns


class Chain(ArrayModel, name="chain"):
    """`head` predicts from what `reader` reads of x."""

    def __init__(self, reader: Stored, head: Stored) -> None:
        self.parts = {"reader": reader, "head": head}

    def predict(self, x: Array) -> Array:
        return self.parts["head"].predict(self.transform(x))

    def transform(self, x: Array) -> Array:
        return self.parts["reader"].transform(x)

    def columns_read(self) -> list[int] | None:
        return self.parts["reader"].columns_read()

    def arrays(self) -> dict[str, Array]:
        return {
            f"{role}.{name}": values
            for role, part in self.parts.items()
            for name, values in part.arrays().items()
        }

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        for role, part in self.parts.items():
            prefix = f"{role}."
            names = [name for name in arrays if name.startswith(prefix)]
            part.load_arrays({name.removeprefix(prefix): arrays[name] for name in names})


# The error and the loss of a prediction

LEAST_PROBABILITY = 1e-12


def as_logits(probabilities: Array) -> Array:
    """Return the logarithms. That of an impossible class stays finite."""
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY))


def row_errors(outputs: Array, y: Array) -> Array:
    """Return each row's squared error if y is real, and else 1 for a wrong class and 0 if right."""
    if not np.isfinite(outputs).all():  # argmax would pass a NaN off as a class.
        raise DivergedError(
            "The model gives outputs that are not finite. Try a lower learning_rate."
        )
    if y.dtype.kind == "f":
        return np.square(outputs[:, 0].astype(np.float64) - y)
    return (outputs.argmax(1) != y).astype(np.float64)


def row_losses(outputs: Array, y: Array) -> Array:
    """Return each row's squared error if y is real, and else its cross-entropy."""
    if y.dtype.kind == "f":
        return row_errors(outputs, y)
    return -log_softmax(outputs, axis=1)[np.arange(len(y)), y]


def row_briers(outputs: Array, y: Array) -> Array:
    """Return each row's squared error: of the value if y is real, and else of the probabilities."""
    if y.dtype.kind == "f":
        return row_errors(outputs, y)
    misses = softmax(outputs.astype(np.float64), axis=1)
    misses[np.arange(len(y)), y] -= 1
    return np.square(misses).sum(1)
