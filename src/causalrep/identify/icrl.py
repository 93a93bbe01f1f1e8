"""Phase 1 of `icrl`: a conditional VAE for images, and `unmixing` for any other input.

The paper's iVAE has Gaussian latents alone. A few pairs of class and domain cannot identify so
many, and a shortcut spreads over all of them. So this VAE has one discrete latent beside them:

1. `contrast` finds the states whose link to the class differs most between domains. A discrete
   latent that is learned by gradient alone often goes unused.
2. The decoder is given each image's state, so the Gaussian latents gain nothing by holding it.
3. A critic looks for the state in the Gaussian latents, and the encoder pays for what it finds.

The Gaussian latents are identified only as a block. Nothing is dropped here: Phase 2 tests each of
them, and the state.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from causalrep.core.config import Count, NonNegative, Positive, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.linear import cells
from causalrep.core.results import Identified
from causalrep.core.shortcut import LinearMap
from causalrep.core.states import strata
from causalrep.core.training import PredictorSettings, TrainSettings
from causalrep.identify import contrast, unmixing
from causalrep.identify.states import link_test
from causalrep.nn.conditional_vae import ConditionalVAE
from causalrep.nn.layers import mlp, normal
from causalrep.nn.predictor import Affine, Outputs
from causalrep.nn.rows import Batch, apply, batches, seeded
from causalrep.nn.storable import Storable
from causalrep.train.loop import train

STACKS = unmixing.STACKS
SUITS = unmixing.SUITS

ALPHA = 0.01  # The chance of finding states where no link differs between domains.
CRITIC_WIDTH = 64
CRITIC_RATE = 3.0  # Times the learning rate, so that the critic keeps up with the encoder.
MEASURED_ROWS = 2000  # Enough to tell which latents have collapsed.


class ConditionalVAESettings(Settings):
    """The conditional VAE of `icrl` on images.

    Attributes
    ----------
    latents
        How many Gaussian latents stand beside the discrete one.
    channels, hidden
        The encoder's convolutions, and the dense layers of the encoder and of the decoder.
    decoder_variance
        The noise of a pixel that runs from 0 to 1. Less makes the latents hold finer detail.
    independence
        The weight, beside the ELBO, of what the Gaussian latents reveal of the state.
    """

    latents: Count = 16
    channels: list[Count] = Field(default=[16, 32])
    hidden: list[Count] = Field(default=[128])
    decoder_variance: Positive = 0.05
    independence: NonNegative = 50.0
    train: TrainSettings = TrainSettings(epochs=3, min_steps=1500, batch_size=64)


class Options(unmixing.Options, contrast.Options):
    """The keys of the section `identify` that this identifier reads."""

    conditional_vae: ConditionalVAESettings = ConditionalVAESettings()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Recover latents that are independent given y and the domain."""
    if not data.is_image:
        return unmixing.identify(data, options, predictor, seed)
    settings = options.conditional_vae
    data = _with_classes(data)
    reader = _state_reader(data, options, seed)
    scores = reader.transform(data.x)
    states = scores.argmax(1)
    state_count = scores.shape[1]
    groups = cells(data.domain, data.y)
    with seeded(seed):
        model = ConditionalVAE(
            reader, data.shape, settings.latents, state_count, settings.channels, settings.hidden
        )
        model.start_from(np.asarray(data.x[~data.validation]))
        chances = _state_chances(states, state_count, groups, data.weights)
        objective = Objective(model, chances, len(data.classes), settings)
        history = train(
            objective,
            objective,
            *batches(data, state=states, group=groups),
            settings.train,
            keep_last=True,  # A loss can also be low because the critic has fallen behind.
            rates={objective.critic: CRITIC_RATE},
        )
    latents = Latents(
        apply(model.encode, data.x),
        content=settings.latents,
        collapsed=_collapsed(model, data.sample(MEASURED_ROWS, seed).x),
        notes={"states": state_count},
    )
    return Identified(latents, model, history)


class Objective(nn.Module):
    """The negative ELBO, and Assumption 1 as a penalty on I(c; s | y, domain).

    The critic r(s | c, y, domain) learns to tell the state from the posterior mean c, which is what
    the predictor will read. The encoder pays KL(p(s | y, domain) ‖ r), which is 0 if c tells
    nothing. Were it paid for the critic's errors, it would make c mislead, and could diverge.

    A batch holds each row's "state" and "group". A group is a pair of class and domain, and
    `chances` holds p(s | y, domain) for each.
    """

    def __init__(
        self, model: ConditionalVAE, chances: Array, classes: int, settings: ConditionalVAESettings
    ) -> None:
        super().__init__()
        groups, states = chances.shape
        self.model = model
        self.settings = settings
        self.chances = torch.from_numpy(chances).float()
        self.prior = nn.Parameter(torch.zeros(groups, 2 * settings.latents))
        self.critic = mlp([settings.latents, CRITIC_WIDTH, classes * states])

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        posterior = self.model.posterior(batch["x"])
        prior = normal(self.prior.index_select(0, batch["group"]))
        error = self.model.draw(posterior.rsample(), batch["state"]) - self.model.scale(batch["x"])
        squared_error = error.square().flatten(1).sum(1)
        return {
            "reconstruction": squared_error / (2 * self.settings.decoder_variance),
            "kl": kl_divergence(posterior, prior).sum(1),
            **self._independence(posterior, batch),
        }

    def _independence(self, posterior: Normal, batch: Batch) -> dict[str, Tensor]:
        """Return the critic's loss, which moves the critic alone, and the encoder's penalty."""
        # Standardised, so that the encoder cannot hide the state by shrinking c.
        centred = posterior.mean - posterior.mean.mean(0)
        c = centred / (centred.square() + posterior.variance).mean(0).sqrt()
        chances = self.chances[batch["group"]]

        def log_guess(outputs: Tensor) -> Tensor:
            by_class = outputs.view(len(c), -1, chances.shape[1])
            return (by_class[torch.arange(len(c)), batch["y"]] + chances.log()).log_softmax(1)

        frozen = {name: weights.detach() for name, weights in self.critic.named_parameters()}
        guess_for_critic = log_guess(self.critic(c.detach()))
        guess_for_encoder = log_guess(torch.func.functional_call(self.critic, frozen, c))
        revealed = functional.kl_div(guess_for_encoder, chances, reduction="none").sum(1)
        return {
            "critic": functional.nll_loss(guess_for_critic, batch["state"], reduction="none"),
            "independence": self.settings.independence * revealed,
        }


def _with_classes(data: Dataset) -> Dataset:
    """Cut a target that is a number into bands, which then stand for classes."""
    if data.classes:
        return data
    bands = strata(data)
    return replace(data, y=bands, classes=tuple(map(str, range(bands.max() + 1))))


def _state_reader(data: Dataset, options: Options, seed: int) -> Storable:
    """Return a network that scores the states whose link to y differs most between domains.

    If no link differs beyond chance, all images are in one state.
    """
    reader: Any = LinearMap(math.prod(data.shape), 1)
    most_evidence = 0.0
    for candidate in contrast.propose(data, options, seed):
        test = link_test(candidate.states, data.y, data.domain)
        if test.p_value(candidate.tries) < ALPHA and test.evidence > most_evidence:
            reader = candidate.reader
            most_evidence = test.evidence
    if isinstance(reader, LinearMap):
        # Within a network, only another network's weights are stored.
        network: Any = Affine.of(np.zeros(len(reader.weights)), reader.weights, reader.bias)
        return Outputs(network)
    return reader


def _state_chances(states: Array, count: int, groups: Array, weights: Array | None) -> Array:
    """Return each state's share of each group, as (groups, states). Counts start from a half."""
    counts = np.full((groups.max() + 1, count), 0.5)
    np.add.at(counts, (groups, states), 1 if weights is None else weights)
    return counts / counts.sum(1, keepdims=True)


def _collapsed(model: ConditionalVAE, x: Array) -> list[int]:
    """List the Gaussian latents whose posterior means vary less than their noise.

    Such a mean is mostly the prior's, for the class that the encoder guesses. The best guess reads
    the shortcut.
    """
    means = apply(lambda images: model.posterior(images).mean, x)
    noise = apply(lambda images: model.posterior(images).variance, x)
    return np.flatnonzero(means.var(0) < noise.mean(0)).tolist()
