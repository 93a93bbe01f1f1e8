"""Stored models that read directions in x, or take them out of x or of a prediction."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from causalrep.core.dataset import Array
from causalrep.core.linear import centre_and_spread
from causalrep.core.predictors import ArrayModel, Chain
from causalrep.core.shortcut import LinearMap, Shortcut
from causalrep.core.stored import Stored


class _WithPatterns(ArrayModel):
    """A `reader` of coordinates, and `patterns` that say how x moves when each of them does."""

    reader: LinearMap
    patterns: Array

    def arrays(self) -> dict[str, Array]:
        return {**self.reader.arrays(), "patterns": self.patterns}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.reader.load_arrays(arrays)
        self.patterns[:] = arrays["patterns"]


class Directions(_WithPatterns, name="directions"):
    """Coordinates along some directions, followed by linear scores that are blind to them.

    Only studies of formats 2 and 3 stored one.
    """

    def __init__(self, inputs: int, directions: int, scores: int) -> None:
        self.reader = LinearMap(inputs, directions + scores)
        self.patterns = np.zeros((inputs, directions))

    def transform(self, x: Array) -> Array:
        return self.reader.transform(x)

    def encode(self, x: Any, *_: Any) -> Any:
        """Return the latents of a tensor, for a study that scores them."""
        return x.new_tensor(self.transform(x.numpy()))


class Remainder(_WithPatterns, name="remainder"):
    """What is left of x, in its own columns, once any move along some patterns is taken out."""

    def __init__(self, inputs: int, directions: int) -> None:
        self.reader = LinearMap(inputs, directions)
        self.patterns = np.zeros((inputs, directions))

    @classmethod
    def of(cls, x: Array, patterns: Array) -> Self:
        """Return the projection that moves these rows least, in their standard deviations."""
        centre, spread = centre_and_spread(x)
        filters = np.linalg.pinv(patterns / spread[:, None]).T / spread[:, None]
        remainder = cls(*patterns.shape)
        remainder.reader = LinearMap.of(filters, -centre @ filters)
        remainder.patterns[:] = patterns
        return remainder

    def transform(self, x: Array) -> Array:
        return (x - self.reader.transform(x) @ self.patterns.T).astype(np.float32)


class Corrected(Chain, name="corrected"):
    """A linear `correction` of what `head` predicts, by the shortcut's values in the same row."""

    def __init__(self, shortcut: Shortcut, head: Stored, correction: LinearMap) -> None:
        self.shortcut = shortcut
        self.parts = {"shortcut": shortcut, "head": head, "correction": correction}

    def predict(self, x: Array) -> Array:
        both = np.hstack([self.parts["head"].predict(x), self.shortcut.values(x)])
        return self.parts["correction"].predict(both)

    def transform(self, x: Array) -> Array:
        return self.parts["head"].transform(x)

    def columns_read(self) -> None:
        return None
