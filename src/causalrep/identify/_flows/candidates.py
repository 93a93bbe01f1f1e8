"""The restarts of a flow, each with its own Gaussian priors, as one model."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrep.identify._diagonalise import joint_diagonaliser
from causalrep.identify._flows.bent_flow import BentFlow
from causalrep.nn.two_level_prior import standard_normal

SCALE_SPREAD = 0.5  # How far a group's log scale is expected to lie from the other groups'.
# The pooled covariance counts as this many rows of each group, so that none is singular.
POOLED_ROWS = 2
MEAN, LOG_SCALE = 0, 1  # Their places on the second axis of a prior.


class Candidates(nn.Module):
    """`count` flows of one depth, each with diagonal Gaussian priors.

    Content has a prior per class, and style has one per (class, domain).
    """

    def __init__(
        self, content: int, style: int, classes: int, domains: int, depth: int, count: int
    ) -> None:
        super().__init__()
        self.domains = domains
        self.flow = BentFlow(content + style, depth, count)
        self.content = nn.Parameter(torch.zeros(count, 2, content, classes))
        self.style = nn.Parameter(torch.zeros(count, 2, style, classes * domains))

    def forward(self, x: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        """Return log p(x | y, domain), as (row, candidate)."""
        z, log_det = self.flow(x)
        table = torch.cat([self.content.repeat_interleave(self.domains, dim=3), self.style], dim=2)
        groups = functional.one_hot(y * self.domains + domain, table.shape[3]).to(x.dtype)
        mean, log_scale = (table @ groups.T).unbind(1)
        log_prior = standard_normal((z - mean) * (-log_scale).exp(), dim=1) - log_scale.sum(1)
        return (log_prior + log_det).T

    def penalty(self) -> Tensor:
        """Return −log of a prior on the scales, for each candidate.

        Without it, collapsing a group of a few rows would gain without bound.
        """

        def spread(log_scales: Tensor) -> Tensor:
            return (log_scales - log_scales.mean(2, keepdim=True)).square().sum((1, 2))

        content = self.content[:, LOG_SCALE]
        style = self.style[:, LOG_SCALE]
        return (spread(content) + spread(style)) / (2 * SCALE_SPREAD**2)

    @torch.no_grad()
    def align_style(self, x: Tensor, y: Tensor, domain: Tensor) -> None:
        """Solve for the style axes and their priors, given the rest of each flow.

        Gradient steps turn the axes very slowly, as every group's mean has to move along with them.
        """
        content = self.content.shape[2]
        groups = self.style.shape[3]
        group = y * self.domains + domain
        latents, _ = self.flow(x)
        for index, z in enumerate(latents):
            counts, means, covariances = group_moments(z[content:].T, group, groups)
            axes = _uncorrelated_axes(covariances, counts)
            last_layer = self.flow.matrices[index, -1, content:]
            last_layer.copy_(axes @ last_layer.double())
            self.style[index, MEAN] = axes @ means.T
            self.style[index, LOG_SCALE] = ((axes @ covariances) * axes).sum(2).T.log() / 2

    def keep(self, chosen: Tensor) -> None:
        """Drop all but the chosen candidates."""
        for module in self.modules():
            for name, parameter in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(parameter.detach()[chosen]))


def group_moments(z: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return each group's row count, mean and covariance, in float64."""
    z = z.double()
    size = z.shape[1]
    counts = group.bincount(minlength=groups).double()
    means = z.new_zeros(groups, size).index_add(0, group, z) / counts.clamp(min=1)[:, None]
    centred = z - means[group]
    scatter = z.new_zeros(groups, size, size)
    for rows, members in zip(centred.split(1024), group.split(1024), strict=True):
        scatter.index_add_(0, members, rows[:, :, None] * rows[:, None])
    pooled = scatter.sum(0) / len(z) + 1e-9 * torch.eye(size)
    covariances = (scatter + POOLED_ROWS * pooled) / (counts + POOLED_ROWS)[:, None, None]
    return counts, means, covariances


def _uncorrelated_axes(covariances: Tensor, counts: Tensor) -> Tensor:
    """Refine the present axes by joint diagonalisation. Each row has a pooled variance of 1."""
    pooled = torch.tensordot(counts / counts.sum(), covariances, dims=1)
    present = pooled.diagonal().rsqrt().diag()
    axes = torch.from_numpy(
        joint_diagonaliser(covariances.numpy(), counts.numpy(), start=present.numpy()).T
    )
    return axes / ((axes @ pooled) * axes).sum(1, keepdim=True).sqrt()
