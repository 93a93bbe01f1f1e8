"""Make a style say nothing about the label, given the ratio r(y) = p(y | state, domain) / p(y)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from causalrep.core.config import Positive, Settings
from causalrep.core.dataset import Array, Dataset


class BalanceSettings(Settings):
    """Both ways aim at the classifier of the data in which style and label are independent.

    "weights" draws each row in proportion to 1 / r(y). "offsets" adds log r to the logits while training, so
    that the network has only the rest to explain; it keeps every row, and repeats none for it to memorise.
    """

    by: Literal["offsets", "weights"] = "offsets"
    max_weight: Positive = Field(default=100.0, ge=1)


@dataclass(frozen=True)
class Balance:
    """`weights` are 1 / r(y), scaled to a mean of one. `columns` are what the training loop needs."""

    weights: Array
    columns: dict[str, Array]

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size, (Σw)² / Σw²."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())


def balance(data: Dataset, states: Array, settings: BalanceSettings) -> Balance:
    cells = np.unique(np.column_stack([states, data.domain]), axis=0, return_inverse=True)[1]
    counts = np.zeros((cells.max() + 1, len(data.classes)))
    np.add.at(counts, (cells, data.y), 1)
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / len(data)
    ratios = np.maximum((counts + 0.5) / (expected + 0.5), 1 / settings.max_weight)[cells]
    weights = 1 / ratios[np.arange(len(data)), data.y]
    weights /= weights.mean()
    return Balance(weights, {"offset": np.log(ratios)} if settings.by == "offsets" else {"weight": weights})
