"""What the phases that train return."""

from dataclasses import dataclass, field

from causalrep.core.latents import Latents
from causalrep.nn.store import Storable
from causalrep.nn.train import History


@dataclass(frozen=True)
class Identified:
    """Latents of the training rows, and the model that found them.

    `model.encode(x, y, domain)` gives z for further rows of the training domains. If z has a content block,
    `model.content(x)` gives it from x alone, and `model(x)` the logits of the classifier on it.
    """

    latents: Latents
    model: Storable
    history: History


@dataclass(frozen=True)
class Fitted:
    """A predictor. `model(x)` is (n, classes) logits, or (n, 1) values of y."""

    model: Storable
    history: History = field(default_factory=History)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, float | str] = field(default_factory=dict)
