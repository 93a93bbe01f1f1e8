"""Baselines that make the domains look alike, in the network's hidden features or its inputs."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Beta

from causalrep.baselines.risks import Objective, by_domain
from causalrep.core.config import Count, NonNegative, Positive, Settings
from causalrep.core.errors import ConfigError
from causalrep.nn.layers import mlp
from causalrep.nn.predictor import Network
from causalrep.nn.rows import Batch, prediction_loss

# Of the kernels in `squared_mmd`, as multiples of the mean squared distance between rows.
BANDWIDTHS = (0.25, 1.0, 4.0)
CRITIC_WIDTH = 64


class OnFeatures(Objective):
    """An objective on the last hidden layer, which a linear model lacks."""

    def __init__(self, network: Network, options: Any, domains: int) -> None:
        super().__init__(network, options, domains)
        if not [*network.trunk.parameters(), *network.dense.parameters()]:
            raise ConfigError(
                f"{type(self).__name__} acts on hidden features, so predictor.network.hidden may "
                "not be empty."
            )


class CORAL(OnFeatures):
    """Deep CORAL (Sun and Saenko, 2016): match the domains' feature means and covariances."""

    class Options(Settings):
        penalty: NonNegative = 1.0  # The weight of the mean distance between two domains.

    @staticmethod
    def distance(first: Tensor, second: Tensor) -> Tensor:
        """Return the mean squared difference of the means, plus that of the covariances."""
        means = first.mean(0) - second.mean(0)
        covariances = first.T.cov() - second.T.cov()
        return means.square().mean() + covariances.square().mean()

    def forward(self, batch: Batch) -> Batch:
        features = self.network.features(batch["x"])
        gap = between_domains(self.distance, features, batch["domain"])
        return {"risk": self.risk(features, batch), "alignment": self.options.penalty * gap}


class MMD(CORAL):
    """The same, with the maximum mean discrepancy (Gretton et al., 2012) as the distance."""

    @staticmethod
    def distance(first: Tensor, second: Tensor) -> Tensor:
        return squared_mmd(first, second)


class DANN(OnFeatures):
    """DANN (Ganin et al., 2016): the features learn to hide the domain from a critic."""

    class Options(Settings):
        penalty: NonNegative = 1.0  # Scales the reversed gradient.
        hidden: Count = CRITIC_WIDTH

    def __init__(self, network: Network, options: Options, domains: int) -> None:
        super().__init__(network, options, domains)
        self.critic = mlp([network.head.in_features, options.hidden, domains])

    def forward(self, batch: Batch) -> Batch:
        features = self.network.features(batch["x"])
        guesses = self.critic(reverse_gradient(features, self.options.penalty))
        return {
            "risk": self.risk(features, batch),
            "critic": prediction_loss(guesses, batch["domain"]),
        }


class MMDAAE(OnFeatures):
    """MMD-AAE (Li et al., 2018): an adversarial autoencoder whose codes match across domains.

    The network's dense layers are also the encoder of its trunk's features.
    """

    class Options(Settings):
        """The weights of the three terms beside the risk."""

        mmd: NonNegative = 1.0
        reconstruction: NonNegative = 0.5
        prior: NonNegative = 0.1

    def __init__(self, network: Network, options: Options, domains: int) -> None:
        super().__init__(network, options, domains)
        code_size = network.head.in_features
        self.decoder = nn.Linear(code_size, network.trunk_size)
        self.critic = mlp([code_size, CRITIC_WIDTH, 2])

    def forward(self, batch: Batch) -> Batch:
        inputs = self.network.trunk(self.network.scale(batch["x"]))
        codes = self.network.dense(inputs)
        # Codes follow a ReLU, so the paper's Laplace prior is folded at 0.
        prior_draws = torch.empty_like(codes).exponential_()
        shown = torch.cat([reverse_gradient(codes, self.options.prior), prior_draws])
        is_prior = torch.arange(2).repeat_interleave(len(codes))
        risk = self.risk(codes, batch)
        reconstruction = prediction_loss(self.decoder(codes), inputs.detach())
        return {
            "risk": risk,
            "reconstruction": self.options.reconstruction * reconstruction,
            "mmd": self.options.mmd * between_domains(squared_mmd, codes, batch["domain"]),
            "prior": prediction_loss(self.critic(shown), is_prior).mean(),
        }


class Mixup(Objective):
    """Mixup across domains (Yan et al., 2020): train on λ x + (1 − λ) x′, from two domains.

    The two rows' losses are mixed likewise. Each batch draws one λ from Beta(alpha, alpha).
    """

    class Options(Settings):
        alpha: Positive = 0.2

    keep_last = False  # It has no penalty that stopping early would undo.

    def forward(self, batch: Batch) -> Batch:
        x = batch["x"].float()
        partner = partners(batch["domain"])
        share = Beta(self.options.alpha, self.options.alpha).sample()
        outputs = self.network.head(self.network.features(share * x + (1 - share) * x[partner]))
        own_risk = prediction_loss(outputs, batch["y"])
        partner_risk = prediction_loss(outputs, batch["y"][partner])
        return {"risk": share * own_risk + (1 - share) * partner_risk}


def partners(domain: Tensor) -> Tensor:
    """Return a random row of another domain for each row, or any row if there is one domain."""
    other_domain = domain[:, None] != domain
    return (torch.rand(len(domain), len(domain)) + other_domain).argmax(1)


def between_domains(
    distance: Callable[[Tensor, Tensor], Tensor], features: Tensor, domain: Tensor
) -> Tensor:
    """Return the mean distance over pairs of domains that have two or more rows in the batch."""
    groups = [rows for rows in by_domain(features, domain) if len(rows) > 1]
    distances = [distance(*pair) for pair in itertools.combinations(groups, 2)]
    return torch.stack(distances).mean() if distances else features.new_zeros(())


def squared_mmd(first: Tensor, second: Tensor) -> Tensor:
    """Return the squared maximum mean discrepancy of two samples, under Gaussian kernels."""
    rows = torch.cat([first, second])
    norms = rows.square().sum(1)
    distances = (norms[:, None] + norms - 2 * rows @ rows.T).clamp(min=0)
    # Not detached, or shrinking the features would lower the penalty.
    unit = distances.mean() + 1e-12
    kernel = torch.stack([torch.exp(-distances / (width * unit)) for width in BANDWIDTHS]).mean(0)
    signs = torch.cat([torch.ones(len(first)) / len(first), -torch.ones(len(second)) / len(second)])
    return signs @ kernel @ signs


def reverse_gradient(values: Tensor, strength: float) -> Tensor:
    """Return the same values, through which the gradient flows back times −strength."""
    return values.detach() - strength * (values - values.detach())
