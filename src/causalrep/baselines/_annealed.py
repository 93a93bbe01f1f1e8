"""A penalty across domains that starts at a weight of 1, and takes its full weight after a warm-up."""

import torch
from torch import Tensor

from causalrep.baselines._penalties import domain_risks
from causalrep.core.config import Natural, NonNegative, Settings
from causalrep.nn.predictor import Network
from causalrep.nn.supervised import PenalisedRisk, prediction_loss
from causalrep.nn.train import Batch


class AnnealedOptions(Settings):
    """`warmup` is in steps. `l2` weighs the sum of squared parameters."""

    penalty: NonNegative = 100.0
    warmup: Natural = 190
    l2: NonNegative = 0.0


class AnnealedRisk(PenalisedRisk):
    """(mean domain risk + l2 ‖θ‖² + λ penalty) / max(λ, 1). The division keeps the gradients in range."""

    def __init__(self, network: Network, options: AnnealedOptions) -> None:
        super().__init__(network)
        self.options, self.steps = options, 0

    def penalty(self, outputs: Tensor, risks: Tensor, batch: Batch) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Batch:
        weight = self.options.penalty if self.steps >= self.options.warmup else min(self.options.penalty, 1.0)
        self.steps += 1
        outputs = self.network.head(self.network.features(batch["x"]))
        risks = domain_risks(prediction_loss(outputs, batch["y"]), batch["domain"])
        terms = {"risk": risks.mean(), "penalty": weight * self.penalty(outputs, risks, batch)}
        if self.options.l2:
            terms["l2"] = self.options.l2 * torch.stack([item.square().sum() for item in self.parameters()]).sum()
        return {name: term / max(weight, 1.0) for name, term in terms.items()}
