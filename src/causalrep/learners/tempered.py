"""A linear model that falls back on its average where the training rows cannot vouch for it.

A row can lie within the range of every column, and yet far off in a direction in which the training
rows hardly vary, as the spectra of another instrument do (hidden extrapolation). Its leverage h,
the variance that the slopes' errors add to its prediction, shows that:

    doubt = h / (MOST_LEVERAGE · the h of a far training row) · the share of y that is unexplained

Where the doubt passes 1, the prediction's distance from the average is divided by its square. So
the more exact a model is, the farther it extrapolates.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from causalrep.core.dataset import Array, Dataset
from causalrep.core.linear import centre_and_spread
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.predictors import fit_constant, row_briers
from causalrep.core.sharing import shared_quantile
from causalrep.core.shortcut import LinearMap
from causalrep.learners.inputs import MOST_COMPONENTS, ArrayFields
from causalrep.learners.linear import Choice, Whitened

FAR_ROW = 0.99  # A quantile of the training rows' leverage.
MOST_LEVERAGE = 4  # That of a row which lies twice as far out.


class Tempered(ArrayFields, name="tempered"):
    """A `linear` model, and what it takes to tell a row's doubt.

    That is the leading principal `axes`, as all of them would give away a wide table's rows. There
    is one of the `costs` for a squared unit along each, and a last for any other direction.
    """

    fields = ("centre", "scale", "axes", "costs")

    def __init__(self, inputs: int, outputs: int, components: int) -> None:
        self.linear = LinearMap(inputs, outputs)
        self.centre = np.zeros(inputs)
        self.scale = np.zeros(inputs)
        self.axes = np.zeros((inputs, components))
        self.costs = np.zeros(components + 1)

    @classmethod
    def of(cls, linear: LinearMap, rows: Dataset, space: Whitened, choice: Choice) -> Self:
        """Temper a model of these rows' x, whose `space` and penalty were found on them."""
        order = np.argsort(-space.variances)
        variances = space.variances[order]
        count = min(MOST_COMPONENTS, len(rows) // FEWEST_SHARING, len(order))
        tempered = cls(rows.shape[0], rows.outputs, count)
        tempered.linear = linear
        tempered.centre[:], spread = centre_and_spread(rows.x)
        tempered.scale[:] = 1 / spread
        tempered.axes[:] = space.axes[:, order[:count]] * np.sqrt(variances[:count])

        leverages = variances / np.square(variances + choice.penalty)
        tempered.costs[:count] = leverages[:count]
        if count < len(variances):
            tempered.costs[count] = np.average(leverages[count:], weights=variances[count:])
        if far := shared_quantile(tempered._doubt(rows.x), FAR_ROW):
            tempered.costs *= _unexplained(choice.held_out, rows) / (MOST_LEVERAGE * far)
        return tempered

    def _doubt(self, x: Array) -> Array:
        off = x - self.centre
        along = np.square(off @ self.axes)
        elsewhere = np.square(off * self.scale).sum(1) - along.sum(1)
        return np.column_stack([along, elsewhere]) @ self.costs

    def predict(self, x: Array) -> Array:
        average = self.linear.predict(self.centre[None])
        trust = 1 / np.square(np.maximum(self._doubt(x), 1))[:, None]
        return (trust * self.linear.predict(x) + (1 - trust) * average).astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        return self.linear.arrays() | super().arrays()

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.linear.load_arrays(arrays)
        super().load_arrays(arrays)


def _unexplained(held_out: Array, rows: Dataset) -> float:
    """Return the error of these outputs as a share of the constant's, and at most 1."""
    outputs = (held_out, fit_constant(rows).predict(held_out))
    own, constant = (np.average(row_briers(each, rows.y), weights=rows.weights) for each in outputs)
    return float(own / constant) if own < constant else 1.0
