"""A first encoder of vectors for `content_style`, under Gaussian priors.

If x spans more dimensions than z has, no invertible encoder exists. A VAE then gives x coordinates
on the surface that it lies near, and the flow of `deep_flow` finds the blocks in those.

The VAE starts from a linear view u of x in which the surface does not fold over itself. The leading
principal components often do fold, because a faint latent can matter less to x than the bends of a
strong one. So u is chosen by the likelihood of a simple model:

    u | group ~ N(μ[group], Σ[group]),   the rest of x | u ~ N(a smooth function of u, Σ).

A fold leaves the rest with two values at one u, which no function fits. Given the view, every
other parameter has a closed form. Where every linear view folds, the VAE's chart may fold too.
"""

import math
from functools import partial
from itertools import combinations_with_replacement

import torch
from torch import Tensor, nn

from causalrep.core.errors import DataError
from causalrep.identify.deep_flow import (
    Budget,
    ExactEncoder,
    LogPrior,
    Notes,
    Sizes,
    group_moments,
    map_x,
    search,
    spanned_dimensions,
    thinned,
)
from causalrep.nn.layers import Whiten, mlp
from causalrep.nn.rows import Batch
from causalrep.nn.storable import Storable
from causalrep.nn.two_level_prior import standard_normal
from causalrep.train.loop import train

# Of the posterior and the noise. A wide start would blur the latents that it is given.
FIRST_LOG_DEVIATION = -2.5
LEAST_NOISE = 0.01

COMPONENTS_PER_LATENT = 8  # The most principal components that a noisy encoder reads.
VARIANCE_FLOOR = 1e-3

MOST_ROWS = 3000
MOST_DEGREE = 3
MOST_TERMS = 200
ROWS_PER_TERM = 5  # With fewer, the polynomial would fit the noise in any view.
RIDGE = 0.1
LEAST_VARIANCE = 1e-4  # Keeps the likelihood finite where the rest is fitted exactly.
ITERATIONS = 40


class NoisyEncoder(Storable, name="noisy_encoder"):
    """A VAE for x = g(z) + ε, for x that spans more dimensions than z has.

    It learns each column's noise, and its encoder reads the leading `components` principal
    components. The posterior has a full covariance. A diagonal one would favour latents with
    orthogonal effects on x, which the true ones need not have.
    """

    def __init__(self, columns: int, components: int, latents: int) -> None:
        super().__init__()
        self.latents = latents
        hidden = max(64, 4 * latents)
        self.whiten = Whiten(columns, components)
        self.trunk = mlp([components, hidden, hidden]).append(nn.ReLU())
        self.mean = nn.Linear(components + hidden, latents)
        self.factor = nn.Linear(components + hidden, latents**2)
        nn.init.zeros_(self.factor.weight)
        nn.init.zeros_(self.factor.bias)
        self.decoder = mlp([latents, hidden, hidden, columns], partial(nn.PReLU, hidden))
        self.log_noise = nn.Parameter(torch.full((columns,), FIRST_LOG_DEVIATION))

    def forward(self, scaled: Tensor) -> Tensor:
        return self.mean(self._features(scaled))

    def decode(self, z: Tensor) -> Tensor:
        return self.decoder(z)

    def terms(
        self, scaled: Tensor, log_prior: LogPrior, shared_noise: bool = False
    ) -> dict[str, Tensor]:
        """Return −ELBO at one draw z = μ + L D ε, with L unit lower triangular and D diagonal.

        `shared_noise` gives all columns one level, so that none is written off as noise before
        the decoder has learned it.
        """
        features = self._features(scaled)
        factor = self.factor(features).unflatten(1, (self.latents, self.latents))
        log_deviation = (factor.diagonal(dim1=1, dim2=2) + FIRST_LOG_DEVIATION).clamp(-10, 3)
        draw = torch.randn_like(log_deviation)
        step = draw * log_deviation.exp()
        z = self.mean(features) + step + (factor.tril(-1) * step[:, None]).sum(2)
        log_noise = self.log_noise.mean() if shared_noise else self.log_noise
        noise = log_noise.expand_as(self.log_noise).exp() + LEAST_NOISE
        log_normaliser = noise.log().sum()
        residuals = (scaled - self.decoder(z)) / noise
        return {
            "reconstruction": log_normaliser - standard_normal(residuals),
            "divergence": standard_normal(draw) - log_deviation.sum(1) - log_prior(z),
        }

    def _features(self, scaled: Tensor) -> Tensor:
        white = self.whiten(scaled)
        return torch.cat([white, self.trunk(white)], dim=1)


class ChartedEncoder(Storable, name="charted_encoder"):
    """A VAE that charts x, and then a flow from that chart to z.

    The decoder reads the chart, so the flow can reshape z at no cost in reconstruction.
    """

    def __init__(self, chart: NoisyEncoder, flow: ExactEncoder) -> None:
        super().__init__()
        self.chart = chart
        self.flow = flow

    def forward(self, scaled: Tensor) -> Tensor:
        return self.flow(self.chart(scaled))

    def decode(self, z: Tensor) -> Tensor:
        return self.chart.decode(self.flow.decode(z))

    def terms(self, scaled: Tensor, log_prior: LogPrior) -> dict[str, Tensor]:
        """Return −ELBO, with the prior of z carried back to the chart by the flow."""

        def log_chart_prior(point: Tensor) -> Tensor:
            costs = self.flow.terms(point, log_prior)
            return -costs["prior"] - costs["volume"]

        return self.chart.terms(scaled, log_chart_prior)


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


def unfolded_view(white: Tensor, group: Tensor, size: int, restarts: int) -> Tensor:
    """Return the best orthonormal axes, (column, size), for whitened rows.

    The first start is the leading columns, and the others are random.
    """
    chosen = torch.randperm(len(white))[:MOST_ROWS]
    cost = _ViewCost(white[chosen], group[chosen], size)
    columns = white.shape[1]
    starts = [torch.eye(columns), *torch.randn(restarts - 1, columns, columns)]
    bases = [_descend(cost, start.double()) for start in starts]
    best = min(bases, key=lambda basis: float(cost(basis)))
    return best[:, :size].float()


class _ViewCost:
    """−log p(x | group) per row, up to a constant, for an orthonormal basis that starts with u."""

    def __init__(self, white: Tensor, group: Tensor, size: int) -> None:
        self.size = size
        self.columns = white.double().T.contiguous()
        counts, _, self.covariances = group_moments(white, group, int(group.max()) + 1)
        self.shares = counts / counts.sum()
        self.factors = _monomials(size, min(MOST_TERMS, len(white) // ROWS_PER_TERM))

    def __call__(self, basis: Tensor) -> Tensor:
        axes = basis[:, : self.size]
        view_cost = self.shares @ _log_volume(axes.T @ self.covariances @ axes)
        rotated = basis.T @ self.columns
        residuals = self._residuals(rotated[: self.size], rotated[self.size :])
        return view_cost + _log_volume(residuals @ residuals.T / residuals.shape[1])

    def _residuals(self, view: Tensor, rest: Tensor) -> Tensor:
        """Regress the rest on a damped polynomial of the view. Rows are on the last axis."""
        padded = torch.cat([view, torch.ones_like(view[:1])])
        terms = math.prod(padded[factor] for factor in self.factors)
        # Undamped, a few far rows would decide the fit.
        terms = terms / (1 + padded.square().sum(0) / self.size)
        with torch.no_grad():  # At their optimum the weights add nothing to the gradient.
            gram = terms @ terms.T + RIDGE * torch.eye(len(terms))
            weights = torch.linalg.solve(gram, terms @ rest.T)
        return rest - weights.T @ terms


def _monomials(size: int, most: int) -> Tensor:
    """List the factors, (degree, term), of the highest polynomial that has at most `most` terms.

    The index `size` stands for the factor 1. The degree is never below one.
    """
    degrees = range(2, MOST_DEGREE + 1)
    degree = max((each for each in degrees if math.comb(size + each, each) <= most), default=1)
    return torch.tensor(list(combinations_with_replacement(range(size + 1), degree))).T


def _log_volume(covariance: Tensor) -> Tensor:
    return torch.logdet(covariance + LEAST_VARIANCE * torch.eye(covariance.shape[-1])) / 2


def _descend(cost: _ViewCost, start: Tensor) -> Tensor:
    """Return the orthonormal basis that L-BFGS reaches from a square matrix."""
    matrix = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS(
        [matrix], max_iter=ITERATIONS, tolerance_change=1e-5, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = cost(torch.linalg.qr(matrix).Q)
        value.backward()
        return value.detach()

    optimiser.step(evaluate)
    return torch.linalg.qr(matrix.detach()).Q
