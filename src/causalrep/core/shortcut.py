"""A shortcut that a method has removed, in a form that can be read from new rows."""

from collections.abc import Mapping
from typing import Literal, Self, get_args

import numpy as np

from causalrep.core.dataset import Array
from causalrep.core.linear import softmax_rows
from causalrep.core.predictors import ArrayModel
from causalrep.core.stored import Stored

ShortcutKind = Literal["columns", "directions", "states"]

BLOCK_ROWS = 2048  # Images become floats this many at a time.


class Shortcut(Stored, name="shortcut"):
    """What a predictor was made blind to. It is stored beside the predictor.

    Parameters
    ----------
    kind : {"columns", "directions", "states"}
        What `transform` gives: the dropped columns, the coordinates along some directions, or a
        logit for each state.
    reader : Stored
        Its `transform(x)` gives those, (n, k), from x alone.
    names : list of str, optional
        A name for each of the k, if they have any, such as the values of a named shortcut.

    Examples
    --------
    >>> shortcut = Shortcut("directions", LinearMap.of(np.array([[1.0], [-1.0]])))
    >>> shortcut.transform(np.array([[3.0, 1.0]]))
    array([[2.]], dtype=float32)
    """

    def __init__(self, kind: ShortcutKind, reader: Stored, names: list[str] | None = None) -> None:
        if kind not in get_args(ShortcutKind):
            raise ValueError(f"A shortcut is one of {get_args(ShortcutKind)}, not '{kind}'.")
        self.kind = kind
        self.reader = reader
        self.names = names or []

    def transform(self, x: Array) -> Array:
        return self.reader.transform(x)

    def values(self, x: Array) -> Array:
        """Return the same as `transform`, but with each state's chance in place of its logit."""
        read = self.transform(x).astype(np.float64)
        return softmax_rows(read) if self.kind == "states" else read

    def columns_read(self) -> list[int] | None:
        return self.reader.columns_read()

    def arrays(self) -> dict[str, Array]:
        return self.reader.arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.reader.load_arrays(arrays)


class LinearMap(ArrayModel, name="linear_map"):
    """`flat(x) @ weights + bias`, as a reader or as a predictor. Make one with `LinearMap.of`.

    Pixels are read as they are in x, and are not scaled.

    Parameters
    ----------
    inputs, outputs : int
        The shape of `weights`.

    Examples
    --------
    >>> LinearMap.of(np.ones((2, 1)), bias=np.array([0.5])).predict(np.array([[1.0, 2.0]]))
    array([[3.5]], dtype=float32)
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        self.weights = np.zeros((inputs, outputs))
        self.bias = np.zeros(outputs)

    @classmethod
    def of(cls, weights: Array, bias: Array | None = None) -> Self:
        """Return the map with these `weights`, (inputs, outputs), and any `bias`, (outputs,)."""
        linear = cls(*np.shape(weights))
        linear.weights[:] = weights
        linear.bias[:] = 0.0 if bias is None else bias
        return linear

    def transform(self, x: Array) -> Array:
        result = np.empty((len(x), len(self.bias)), np.float32)
        for start in range(0, len(x), BLOCK_ROWS):
            block = np.asarray(x[start : start + BLOCK_ROWS], np.float64)
            flat = block.reshape(len(block), -1)
            result[start : start + BLOCK_ROWS] = flat @ self.weights + self.bias
        return result

    def predict(self, x: Array) -> Array:
        return self.transform(x)

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "bias": self.bias}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.weights[:] = arrays["weights"]
        self.bias[:] = arrays["bias"]
