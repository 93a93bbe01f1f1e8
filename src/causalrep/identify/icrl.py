"""Phase 1 of `icrl`: a conditional VAE for images, and `unmixing` for any other input.

The paper's iVAE has Gaussian latents alone. A few pairs of class and domain cannot identify so
many, and a shortcut spreads over all of them. So this VAE has one discrete latent beside them:

1. `contrast` finds the states whose link to the class differs most between domains. A discrete
   latent that is learned by gradient alone often goes unused.
2. The decoder is given each image's state, so the Gaussian latents gain nothing by holding it.

Nothing is judged here. Phase 2 tests the state like any other latent, and may keep it.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from causalrep.core.config import Count, Positive, Settings
from causalrep.core.dataset import Dataset
from causalrep.core.latents import Latents
from causalrep.core.linear import cells
from causalrep.core.results import Identified
from causalrep.core.shortcut import LinearMap
from causalrep.core.states import strata
from causalrep.core.training import NetworkSettings, PredictorSettings, TrainSettings
from causalrep.identify import contrast, unmixing
from causalrep.identify.states import link_test
from causalrep.nn.conditional_vae import ConditionalVAE
from causalrep.nn.predictor import Affine, Network, Outputs
from causalrep.nn.rows import apply, batches, seeded
from causalrep.nn.storable import Storable
from causalrep.train.loop import train

STACKS = unmixing.STACKS
SUITS = unmixing.SUITS

ALPHA = 0.01  # The chance of finding states where no link differs.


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
    """

    latents: Count = 16
    channels: list[Count] = Field(default=[16, 32])
    hidden: list[Count] = Field(default=[128])
    decoder_variance: Positive = 0.05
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
    groups = cells(data.domain, data.y)
    network = NetworkSettings(
        hidden=settings.hidden, channels=settings.channels, trunk="icrl_paper"
    )
    with seeded(seed):
        encoder = Network.around(data.x[~data.validation], 2 * settings.latents, network)
        model = ConditionalVAE(
            encoder, reader, data.shape, settings.hidden, scores.shape[1], int(groups.max()) + 1
        )
        loss = partial(model.loss, variance=settings.decoder_variance)
        rows = batches(data, state=scores.argmax(1), group=groups)
        history = train(model, loss, *rows, settings.train)
    z = apply(model.encode, data.x)
    latents = Latents(
        z,
        content=settings.latents,
        collapsed=_collapsed(model, data, seed),
        notes={"states": scores.shape[1]},
    )
    return Identified(latents, model, history)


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
        return Outputs(Affine.of(np.zeros(len(reader.weights)), reader.weights, reader.bias))
    return reader


def _collapsed(model: ConditionalVAE, data: Dataset, seed: int) -> list[int]:
    """List the Gaussian latents whose posterior means vary less than their noise.

    Such a mean is mostly the prior's, for the class that the encoder guesses. The best guess reads
    the shortcut.
    """
    x = data.sample(2000, seed).x
    means = apply(lambda images: model.posterior(images).mean, x)
    noise = apply(lambda images: model.posterior(images).variance, x)
    return np.flatnonzero(means.var(0) < noise.mean(0)).tolist()
