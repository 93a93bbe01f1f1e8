"""A blend as a stored model."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from causalrep.blend.inputs import Inputs
from causalrep.core.dataset import Array
from causalrep.core.predictors import Chain
from causalrep.core.scores import as_logits
from causalrep.core.stored import Stored

BLOCK_CELLS = 2_000_000
FEWEST_COLUMNS = 300  # A block's rows are counted as if they had this many, as bumps do.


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
