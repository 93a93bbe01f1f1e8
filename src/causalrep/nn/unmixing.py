"""An encoder with an exact likelihood, under a prior that factorises given (y, domain)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrep.nn.store import Storable
from causalrep.nn.train import Batch

SHARPNESS = 3.0


class Unmixing(Storable):
    """z = c·W + softplus(c·U + b)·V on a chart c of x, and z | y, domain ~ N(a + s·y, diag σ²).

    a, s and σ are free in each group: a domain, or a (class, domain) pair with s unused. V starts at zero, so
    the model starts linear. The likelihood is that of c, which has as many dimensions as z.
    """

    def __init__(self, chart: Any, latents: int, hidden: int, classes: int, domains: int) -> None:
        super().__init__()
        self.chart, self.classes = chart, classes
        self.linear = nn.Parameter(torch.eye(latents))
        self.into = nn.Parameter(torch.randn(latents, hidden) / latents**0.5)
        self.bias = nn.Parameter(0.7 * torch.randn(hidden))
        self.out = nn.Parameter(torch.zeros(hidden, latents))
        self.prior = nn.Parameter(torch.zeros(domains * (classes or 1), 3, latents))

    def encode(self, x: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        return self.unmix(self.chart(x))[0]

    def unmix(self, chart: Tensor) -> tuple[Tensor, Tensor]:
        """z, and log |det ∂z/∂c|."""
        inner = chart @ self.into + self.bias
        z = chart @ self.linear + functional.softplus(inner, SHARPNESS) @ self.out
        jacobian = self.linear + torch.einsum(
            "ih,nh,hj->nij", self.into, torch.sigmoid(SHARPNESS * inner), self.out
        )
        return z, torch.linalg.slogdet(jacobian)[1]

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """−log p(c | y, domain), less its constant."""
        z, log_volume = self.unmix(self.chart(batch["x"]))
        group = batch["domain"] * self.classes + batch["y"] if self.classes else batch["domain"]
        offset, slope, log_scale = self.prior[group].unbind(1)
        mean = offset if self.classes else offset + slope * batch["y"][:, None]
        return {
            "prior": (((z - mean) / log_scale.exp()).square() / 2 + log_scale).sum(1),
            "volume": -log_volume,
        }

    def curvature(self) -> Tensor:
        """The size of the nonlinear part: zero for a linear model."""
        return (self.into.norm(dim=0) * self.out.norm(dim=1)).sum()
