"""What the phases that train return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.scores import row_errors
from causalrep.nn.rows import apply
from causalrep.nn.store import Storable
from causalrep.nn.train import History


@dataclass(frozen=True)
class Identified:
    """Latents of the training rows, and the model that found them.

    `model.encode(x, y, domain)` gives z for further rows of the training domains. If z has a content block,
    `model.content(x)` gives it from x alone, and `model(x)` the logits of the classifier on it.
    `weights` are the rows' weights in training, if it had any. Latents that stand `beside_columns` are only
    candidates to choose from, and their model gives back the columns.
    """

    latents: Latents
    model: Any
    history: History
    weights: Array | None = None


@dataclass(frozen=True)
class Fitted:
    """A predictor. `model(x)` is (n, classes) logits, or (n, 1) values of y.

    `weights` are the rows' weights in training, which validation then uses too. `content` is set by a baseline
    whose model has latents to score: it counts those that are content, and is 0 if they have no blocks. A model
    that was fitted on the validation rows too gives its `validation_error` from before that.
    """

    model: Storable
    history: History = field(default_factory=History)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, float | str] = field(default_factory=dict)
    weights: Array | None = None
    content: int | None = None
    validation_error: float | None = None


def validation_error(fitted: Fitted, data: Dataset) -> float:
    """The share of wrong classes, or the mean squared error, weighted as the rows were in training."""
    if fitted.validation_error is not None:
        return fitted.validation_error
    held = data.take(data.validation)
    weights = None if fitted.weights is None else fitted.weights[data.validation]
    return float(np.average(row_errors(apply(fitted.model, held.x), held.y), weights=weights))
