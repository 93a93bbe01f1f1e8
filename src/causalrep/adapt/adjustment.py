"""A change to a model's outputs."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from causalrep.adapt.rows import Rows
from causalrep.adapt.teacher import Teacher
from causalrep.core.dataset import Array


class Adjustment(BaseModel):
    """New outputs: `scale` × the old ones + `bias` + the shortcut's values @ `weights`.

    Attributes
    ----------
    teacher : Teacher or None
        If there is one, the old outputs are first calibrated by it.
    noise : float or None
        For a quantity, the error that is left within the site, as a root mean square.
    """

    teacher: Teacher | None = None
    scale: float = 1.0
    bias: list[float]
    weights: list[list[float]] = []
    noise: float | None = None

    @classmethod
    def none(cls, outputs: int) -> Self:
        """Return the adjustment that changes nothing."""
        return cls(bias=[0.0] * outputs)

    def apply(self, rows: Rows) -> Array:
        """Return the new outputs."""
        outputs = self.teacher.apply(rows) if self.teacher else rows.outputs
        outputs = self.scale * outputs + self.bias
        return outputs + rows.shortcut @ np.array(self.weights) if self.weights else outputs

    def then(self, scale: float, bias: Array, weights: Array) -> Self:
        """Return this adjustment, followed by another of the same form."""
        if self.weights:
            weights = scale * np.array(self.weights) + (weights if weights.size else 0.0)
        changed = {
            "scale": scale * self.scale,
            "bias": (scale * np.array(self.bias) + bias).tolist(),
            "weights": weights.tolist() if weights.any() else [],
        }
        return self.model_copy(update=changed)


class Finding(NamedTuple):
    """One step's adjustment, or None if it changes nothing, and its account of why."""

    adjustment: Adjustment | None
    account: str
