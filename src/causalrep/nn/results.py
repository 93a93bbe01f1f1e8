"""What the phases that train return."""

from dataclasses import dataclass, field
from typing import Any

from causalrep.core.dataset import Array
from causalrep.core.latents import Latents
from causalrep.nn.store import Storable
from causalrep.nn.train import History


@dataclass(frozen=True)
class Identified:
    """Latents of the training rows, and the model that found them.

    `model.encode(x, y, domain)` gives z for further rows of the training domains. If z has a content block,
    `model.content(x)` gives it from x alone, and `model(x)` the logits of the classifier on it.
    `weights` are the rows' weights in training, if it had any.
    """

    latents: Latents
    model: Any
    history: History
    weights: Array | None = None


@dataclass(frozen=True)
class Fitted:
    """A predictor. `model(x)` is (n, classes) logits, or (n, 1) values of y.

    `weights` are the rows' weights in training, which validation then uses too. `content` is set by a baseline
    whose model has latents to score: it counts those that are content, and is 0 if they have no blocks.
    """

    model: Storable
    history: History = field(default_factory=History)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, float | str] = field(default_factory=dict)
    weights: Array | None = None
    content: int | None = None
