"""The encoders of our content/style model where no invertible one exists."""

from functools import partial

import torch
from torch import Tensor, nn

from causalrep.identify._flows.encoder import ExactEncoder, LogPrior, Whiten
from causalrep.nn.layers import mlp
from causalrep.nn.storable import Storable
from causalrep.nn.two_level_prior import standard_normal

# Of the posterior and the noise. A wide start would blur the latents that it is given.
FIRST_LOG_DEVIATION = -2.5
LEAST_NOISE = 0.01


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

    def terms(self, scaled: Tensor, log_prior: LogPrior) -> dict[str, Tensor]:
        """Return −ELBO, with the prior of z carried back to the chart by the flow."""

        def log_chart_prior(point: Tensor) -> Tensor:
            costs = self.flow.terms(point, log_prior)
            return -costs["prior"] - costs["volume"]

        return self.chart.terms(scaled, log_chart_prior)
