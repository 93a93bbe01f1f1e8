"""What a predictor reads of x."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from causalrep.nn.guard import Guarded
from causalrep.nn.predictor import Invariant, Network


def representation(model: Any) -> Callable[[Tensor], Tensor]:
    """The kept latents or columns, or a plain network's last hidden layer. A constant reads nothing."""
    if isinstance(model, Guarded):
        return representation(model.model)
    if isinstance(model, Invariant):
        return lambda x: model.representation(x)[:, model.columns]
    if isinstance(model, Network):
        return model.features
    return getattr(model, "content", lambda x: x.flatten(1)[:, :0].float())
