"""One clipped step of AdamW or SGD.

These are torch's own update rules, called as functions. Its optimiser classes would cost a small network as
much as the rest of its step, and take seconds to import their compiler.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from causalrep.core.training import TrainSettings

CLIP = 5.0


class Descent:
    """`rates` scales the learning rate of some parts of the model, as does a part's own `rate`."""

    def __init__(self, model: nn.Module, settings: TrainSettings, rates: Mapping[nn.Module, float]) -> None:
        rates = {part: vars(part)["rate"] for part in model.modules() if "rate" in vars(part)} | dict(rates)
        factors = {parameter: factor for part, factor in rates.items() for parameter in part.parameters()}
        self.settings, self.groups = settings, defaultdict(list)
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.grad = None
                moments = torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(())
                self.groups[factors.get(parameter, 1.0)].append((parameter, *moments))

    def step(self, loss: Tensor, rate: float) -> None:
        """Parameters that got no gradient are passed over."""
        loss.backward()
        moving = {factor: [row for row in rows if row[0].grad is not None] for factor, rows in self.groups.items()}
        gradients: list[Any] = [row[0].grad for rows in moving.values() for row in rows]
        with torch.no_grad():
            norm = math.hypot(*(torch.linalg.vector_norm(gradient).item() for gradient in gradients))
            for gradient in gradients if norm > CLIP else ():
                gradient.mul_(CLIP / norm)
            for factor, rows in moving.items():
                if rows:
                    self._update(*map(list, zip(*rows, strict=True)), rate=rate * factor)

    def _update(self, *state: list[Tensor], rate: float) -> None:
        parameters, first, second, steps = state
        gradients: list[Any] = [parameter.grad for parameter in parameters]
        shared: dict[str, Any] = {"lr": rate, "weight_decay": self.settings.weight_decay, "maximize": False}
        if self.settings.optimiser == "sgd":
            sgd(parameters, gradients, [*first], momentum=0.9, dampening=0.0, nesterov=True, **shared)
        else:
            shared |= {"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
            adamw(parameters, gradients, first, second, [], steps, fused=True, **shared)
        for parameter in parameters:
            parameter.grad = None
