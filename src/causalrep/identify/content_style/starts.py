"""Find a first encoder for vectors, under Gaussian priors."""

from functools import partial

import torch
from torch import Tensor, nn

from causalrep.core.errors import DataError
from causalrep.identify._flows.budget import Budget, thinned
from causalrep.identify._flows.candidates import group_moments
from causalrep.identify._flows.encoder import ExactEncoder
from causalrep.identify._flows.search import Notes, Sizes, map_x, search, spanned_dimensions
from causalrep.identify.content_style.encoders import ChartedEncoder, NoisyEncoder
from causalrep.identify.content_style.projection import unfolded_view
from causalrep.nn.rows import Batch
from causalrep.nn.two_level_prior import standard_normal
from causalrep.train.loop import train

COMPONENTS_PER_LATENT = 8  # The most principal components that a noisy encoder reads.
VARIANCE_FLOOR = 1e-3


def find_encoder(
    sizes: Sizes, fitting: Batch, validation: Batch, budget: Budget, view_restarts: int
) -> tuple[ExactEncoder | ChartedEncoder, Notes]:
    """Return an encoder of scaled x, and notes on how it was chosen.

    It is exact if x spans as many dimensions as z has. If x spans more, a VAE charts it, and a
    flow finds the blocks on that chart. A VAE keeps the folds of the chart that it starts with, as
    reconstruction resists change, so it starts from a view that has few.
    """
    rank = spanned_dimensions(fitting["x"])
    if rank < sizes.latents:
        raise DataError(
            f"content + style is {sizes.latents} latents, but the training rows vary in only "
            f"{rank} independent directions. Ask for fewer."
        )
    if rank == sizes.latents:
        exact, notes = search(sizes, fitting, validation, budget)
        return exact, {"encoder": "exact", **notes}
    components = min(rank, COMPONENTS_PER_LATENT * sizes.latents)
    noisy = NoisyEncoder(fitting["x"].shape[1], components, sizes.latents)
    noisy.whiten.fit(fitting["x"], VARIANCE_FLOOR)
    _learn_view(noisy, sizes, fitting, validation, budget, view_restarts)
    bound = _learn_chart(noisy, sizes, fitting, validation, budget)
    flow, notes = search(sizes, map_x(noisy, fitting), map_x(noisy, validation), budget)
    return ChartedEncoder(noisy, flow), {"encoder": "noisy", "chart_elbo": bound, **notes}


class _GroupGaussians(nn.Module):
    """A Gaussian with a full covariance for each group, which starts at the moments of z."""

    def __init__(self, z: Tensor, group: Tensor, groups: int) -> None:
        super().__init__()
        _, means, covariances = group_moments(z, group, groups)
        whitening = torch.linalg.cholesky(covariances).inverse().float()
        self.means = nn.Parameter(means.float())
        self.shears = nn.Parameter(whitening.tril(-1).contiguous())
        self.log_gains = nn.Parameter(whitening.diagonal(dim1=1, dim2=2).log().contiguous())

    def forward(self, z: Tensor, group: Tensor) -> Tensor:
        """Return log p(z | group), per row."""
        whitening = self.shears.tril(-1) + self.log_gains.exp().diag_embed()
        centred = z - self.means[group]
        white = (whitening[group] * centred[:, None]).sum(2)
        return standard_normal(white) + self.log_gains.sum(1)[group]


def _learn_view(
    encoder: NoisyEncoder,
    sizes: Sizes,
    fitting: Batch,
    validation: Batch,
    budget: Budget,
    restarts: int,
) -> None:
    """Start the VAE at a linear view of x that does not fold."""
    white = encoder.whiten(fitting["x"])
    axes = unfolded_view(white, _groups(fitting, sizes), sizes.latents, restarts)

    def loss(batch: Batch) -> Batch:
        view = encoder.whiten(batch["x"]) @ axes
        return {
            "view": _squared_error(encoder(batch["x"]), view),
            "x": _squared_error(encoder.decoder(view), batch["x"]),
        }

    stage = budget.stage(steps=1, batch_size=128, rate=0.8)
    train(encoder, loss, fitting, thinned(validation), stage)


def _learn_chart(
    encoder: NoisyEncoder, sizes: Sizes, fitting: Batch, validation: Batch, budget: Budget
) -> float:
    """Train the VAE under a prior that has no blocks, and return its validation ELBO.

    Any linear map of z suits that prior equally, so the axes need not be right yet.
    """
    z = map_x(encoder, fitting)["x"]
    prior = _GroupGaussians(z, _groups(fitting, sizes), sizes.classes * sizes.domains)

    def loss(batch: Batch) -> Batch:
        log_prior = partial(prior, group=_groups(batch, sizes))
        return encoder.terms(batch["x"], log_prior, shared_noise=True)

    stage = budget.stage(steps=7, batch_size=256, rate=0.4, weight_decay=0.02)
    return -train(nn.ModuleList([encoder, prior]), loss, fitting, thinned(validation), stage).best


def _groups(rows: Batch, sizes: Sizes) -> Tensor:
    return rows["y"] * sizes.domains + rows["domain"]


def _squared_error(found: Tensor, wanted: Tensor) -> Tensor:
    return (found - wanted).square().sum(1)
