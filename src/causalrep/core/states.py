"""A shortcut that takes a few states, as the phases of `balanced` hand it to one another."""

from typing import Any

import numpy as np

from causalrep.core.comparing import Compared
from causalrep.core.dataset import Array, Dataset
from causalrep.core.predictors import Chain
from causalrep.core.shortcut import LinearMap
from causalrep.core.stored import Stored

QUANTITY_BINS = 5


class LinearStates(LinearMap, name="linear_states"):
    """A logit for each state, which is linear in x."""

    def states(self, x: Array) -> Array:
        """Return each row's likeliest state."""
        return self.transform(x).argmax(1)

    def encode(self, x: Any, *_: Any) -> Any:
        """Return the states of a tensor's rows, as (n, 1), for a study that scores them."""
        return x.long().new_tensor(self.states(x.numpy())[:, None])


class Blanked(Chain, name="blanked"):
    """`head` predicts from images in which some pixels are black."""

    def __init__(self, pixels: list[int], head: Stored) -> None:
        self.pixels = pixels
        self.parts = {"head": head}

    def predict(self, x: Array) -> Array:
        return self.parts["head"].predict(blank(x, self.pixels))

    def transform(self, x: Array) -> Array:
        return self.parts["head"].transform(blank(x, self.pixels))

    def columns_read(self) -> None:
        return None


class OffsetByState(Chain, name="offset_by_state"):
    """The outputs of `head`, plus a row of `offsets` for the state that `reader` reads.

    Only format 3 stored one.
    """

    def __init__(self, reader: Stored, head: Stored, offsets: list[list[float]]) -> None:
        super().__init__(reader, head)
        self.offsets = offsets

    def predict(self, x: Array) -> Array:
        states = self.parts["reader"].transform(x).argmax(1)
        return self.parts["head"].predict(x) + np.array(self.offsets, np.float32)[states]

    def transform(self, x: Array) -> Array:
        return self.parts["head"].transform(x)

    def columns_read(self) -> None:
        return None


def blank(images: Array, pixels: list[int]) -> Array:
    """Return a copy of the images with these values, counted through all channels, set to 0."""
    flat = np.array(images).reshape(len(images), -1)
    flat[:, pixels] = 0
    return flat.reshape(images.shape)


def strata(data: Dataset) -> Array:
    """Return each row's class, or for a quantity, which fifth of the rows it is in."""
    if data.classes:
        return data.y
    edges = np.unique(np.quantile(data.y, np.linspace(0, 1, QUANTITY_BINS + 1)[1:-1]))
    return np.unique(np.searchsorted(edges, data.y), return_inverse=True)[1]


def state_means(x: Array, states: Array, targets: Array, count: int) -> Array:
    """Return how far each state moves x, (count, columns), among rows with the same target.

    It is a regression on the state and the `targets`, which are one-hot classes or a quantity. The
    moves average to 0 over the rows.
    """
    members = np.eye(count)[states]
    given = np.column_stack([targets, np.ones(len(states))])
    surprise = members - given @ np.linalg.lstsq(given, members, rcond=1e-9)[0]
    inverse = np.linalg.pinv(surprise.T @ surprise, rcond=1e-9, hermitian=True)
    moves = inverse @ (surprise.T.astype(np.float32) @ (x - x.mean(0)))
    return moves - members.mean(0) @ moves


def state_patterns(states: Array, rows: Compared) -> Array:
    """Return how each state moves the measurements, as (inputs, states)."""
    moves = state_means(rows.x[:, rows.measured], states, rows.targets, states.max() + 1)
    patterns = np.zeros((rows.x.shape[1], len(moves)))
    patterns[rows.measured] = moves.T
    return patterns
