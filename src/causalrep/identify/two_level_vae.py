"""The content/style paper's recipe as printed: a VAE with a two-level prior, and a classifier.

The prior is p(content | y) p(style | y, domain), and the loss is the paper's Eq. 14:

    cross-entropy + α (−log p(x | z) + β (log q(z | x) − log p(z | y, domain))).

The defaults are the paper's. The settings `flows`, `whiten`, `full_covariance` and `layers` are the
repairs that make it recover the latents of the paper's simulation.

The identifier `untrained` is this model at its first weights: the floor that recovery has to beat.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from causalrep.core.config import Count, NonNegative, Positive, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.latents import Latents
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import History, Identified
from causalrep.core.suits import CLASSES
from causalrep.core.training import NetworkSettings, PredictorSettings, TrainSettings
from causalrep.identify._conditions import check_blocks, variability_warnings
from causalrep.nn.content_vae import ContentVAE, Posterior, VAELoss
from causalrep.nn.layers import Whiten
from causalrep.nn.rows import Batch, apply, batches, row_losses, seeded, tensor
from causalrep.nn.two_level_prior import TwoLevelPrior
from causalrep.train.loop import train

SUITS = CLASSES

WHITENING_FLOOR = 1e-6  # Added to each variance, in case a column repeats another.

StyleFlow = Literal["spline", "sigmoidal"]


class Alternative(Settings):
    """Other values for what the paper leaves open. One that is left out stays as it is."""

    alpha: Positive | None = None
    decoder_variance: Positive | None = None
    classify_from: Literal["sample", "mean"] | None = None
    style_flow: StyleFlow | None = None


class TwoLevelVAESettings(Settings):
    """The paper's model, and its budget.

    Attributes
    ----------
    content, style
        The sizes of the two blocks of latents.
    alpha, beta
        The loss is cross-entropy + alpha · (reconstruction + beta · KL).
    decoder_variance
        That of p(x | z) for vectors, in units of a column's own variance. Pixels have none.
    classify_from
        What of the posterior the classifier reads in training. It predicts from the mean.
    style_flow
        The component-wise flow in the style's prior.
    flows
        Whether the prior has its flows. Without them it is a diagonal Gaussian in each group.
    whiten
        Whether vectors are whitened. A direction in which x varies little then counts as much in
        the reconstruction as any other. So does noise, where x has more columns than latents.
    full_covariance
        Whether the posterior's axes are learned. A diagonal posterior favours latents whose
        effects on x are orthogonal, which the true ones need not be.
    layers
        The hidden layers of the encoder and of the decoder, for vectors.
    alternatives
        A further model is trained for each, and the best ELBO on the validation rows wins.
    """

    content: Count = 2
    style: Count = 2
    alpha: Positive = 1.0
    beta: NonNegative = 0.1
    decoder_variance: Positive = 0.5
    classify_from: Literal["sample", "mean"] = "sample"
    style_flow: StyleFlow = "spline"
    flows: bool = True
    whiten: bool = False
    full_covariance: bool = False
    layers: Count = 5
    alternatives: list[Alternative] = Field(default=[])
    train: TrainSettings = TrainSettings(
        epochs=50, min_steps=1000, batch_size=512, learning_rate=0.002, weight_decay=1e-4
    )

    def candidates(self) -> list[Self]:
        """Return these settings, and then each alternative laid over them."""
        changes = [each.model_dump(exclude_none=True) for each in self.alternatives]
        return [self, *(self.model_copy(update=change) for change in changes)]


class Axes(nn.Module):
    """Learned axes of z, as the rows of a matrix. It maps z to its coordinates along them.

    The encoder and the decoder both work in those coordinates, so the axes can turn to suit the
    prior at no cost in reconstruction.
    """

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(latents))

    def forward(self, z: Tensor) -> Tensor:
        return z @ self.matrix.inverse()


class TwoLevelVAE(ContentVAE, name="two_level_vae"):
    """A `ContentVAE` with the two-level prior p(content | y) p(style | y, domain)."""

    def __init__(
        self,
        shape: list[int],
        content: int,
        style: int,
        classes: int,
        domains: int,
        style_flow: str,
        flows: bool = True,
        whiten: bool = False,
        full_covariance: bool = False,
        **network: Any,
    ) -> None:
        super().__init__(shape, content, style, classes, **network)
        self.prior = TwoLevelPrior(content, style, classes, domains, style_flow)
        self.flows = flows
        self.whiten = Whiten(shape[0], shape[0]) if whiten else None
        self.axes = Axes(self.latents) if full_covariance else None
        if self.axes:
            self.decoder = nn.Sequential(self.axes, self.decoder)

    def observed(self, x: Tensor) -> Tensor:
        scaled = super().observed(x)
        return self.whiten(scaled) if self.whiten else scaled

    def decode(self, z: Tensor) -> Tensor:
        if self.whiten:
            return self.scale.inverse(self.whiten.inverse(self.decoder(z)))
        return super().decode(z)

    def possible_posteriors(self, observed: Tensor) -> list[Posterior]:
        return [Posterior.of(self.encoder(observed), self.axes.matrix if self.axes else None)]

    def loss(self, batch: Batch, alpha: float, beta: float, **more: Any) -> VAELoss:
        """Return the paper's Eq. 14, by term and row. `more` goes to `loss_under`."""
        prior = self.prior if self.flows else self.prior.gaussian
        log_prior = partial(prior, y=batch["y"], domain=batch["domain"])
        return self.loss_under(log_prior, batch, alpha, beta, **more)


class Options(SharedOptions):
    two_level_vae: TwoLevelVAESettings = TwoLevelVAESettings()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Return the posterior means of a VAE with the two-level prior."""
    return fit_vae(data, options.two_level_vae, predictor.network, seed)


def untrained(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Return the latents of an encoder that has seen no data but their scale."""
    with seeded(seed):
        model = build_vae(data, options.two_level_vae, predictor.network)
    return identified(data, model.eval(), History())


def fit_vae(
    data: Dataset, settings: TwoLevelVAESettings, network: NetworkSettings, seed: int
) -> Identified:
    """Train a VAE for each candidate of the settings, and keep the best ELBO on validation rows."""
    if not settings.alternatives:
        return identified(data, *train_vae(data, settings, network, seed))
    if network.trunk == "features" and data.is_image:
        raise ConfigError(
            "two_level_vae.alternatives cannot be compared on a backbone that is fine-tuned, as "
            "each would model other features. List them under identify.candidates."
        )
    candidates = settings.candidates()
    trained = [train_vae(data, candidate, network, seed) for candidate in candidates]
    _, validation = batches(data)
    bounds = [elbo(model, validation) for model, _ in trained]
    best = bounds.index(max(bounds))

    notes: dict[str, float | str] = {"chosen": _describe(candidates[best])}
    for candidate, bound in zip(candidates, bounds, strict=True):
        notes[f"elbo with {_describe(candidate)}"] = bound
    result = identified(data, *trained[best])
    return replace(result, latents=replace(result.latents, notes=notes))


def train_vae(
    data: Dataset,
    settings: TwoLevelVAESettings,
    network: NetworkSettings,
    seed: int,
    **columns: Array,
) -> tuple[TwoLevelVAE, History]:
    """Train the VAE, its flows and its classifier by Eq. 14. `columns` join each batch."""
    with seeded(seed):
        model = build_vae(data, settings, network)

        def loss(batch: Batch) -> Batch:
            return model.loss(
                batch,
                settings.alpha,
                settings.beta,
                decoder_variance=settings.decoder_variance,
                classify_from=settings.classify_from,
            ).terms

        return model, train(model, loss, *batches(data, **columns), settings.train)


def _describe(settings: TwoLevelVAESettings) -> str:
    return ", ".join(f"{name} {getattr(settings, name)}" for name in Alternative.model_fields)


def build_vae(
    data: Dataset, settings: TwoLevelVAESettings, network: NetworkSettings
) -> TwoLevelVAE:
    """Return a new model. Its weights come from torch's random state."""
    check_blocks(data, settings.content, settings.style)
    if settings.whiten and data.is_image:
        raise ConfigError("two_level_vae.whiten is for vectors, and these are images.")
    shape = settings.model_dump(
        include={"style_flow", "flows", "whiten", "full_covariance", "layers"}
    )
    model = TwoLevelVAE.around(
        data, settings.content, settings.style, network, domains=len(data.domains), **shape
    )
    if model.whiten:
        model.whiten.fit(model.scale(tensor(data.x[~data.validation])), WHITENING_FLOOR)
    return model


def identified(data: Dataset, model: TwoLevelVAE, history: History) -> Identified:
    """Return an identifier's result, for a model in evaluation mode."""
    content, style = model.sizes
    z = apply(model.encode, data.x)
    latents = Latents(z, content=content, warnings=variability_warnings(data, style))
    return Identified(latents, model, history)


def elbo(model: TwoLevelVAE, rows: Batch) -> float:
    """Return a lower bound on the mean log p(x | y, domain) of these rows, in nats.

    The training loss cannot compare models, as its weights and constants differ between them. This
    bound has no weights, and keeps its constants. For vectors it takes the decoder variance that
    fits the residuals best: training with β ≠ 1 does not fit the nominal variance.
    """

    def mean_term(name: str) -> float:
        def term(batch: Batch) -> Batch:
            return {name: model.loss(batch, alpha=1.0, beta=1.0).terms[name]}

        return float(row_losses(term, rows).mean())

    error = mean_term("reconstruction")
    divergence = mean_term("divergence")
    if model.is_image:
        return -error - divergence
    columns = rows["x"].shape[1]
    variance = error / columns
    return -columns / 2 * math.log(2 * math.pi * math.e * variance) - divergence
