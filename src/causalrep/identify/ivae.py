"""The identifiable VAE (iVAE): the ICRL paper's Phase 1 as printed, with its Appendix H's networks.

With u = (y, domain), training maximises the ELBO of the paper's Eq. 8:

    E_q[log p(x | z)] − KL(q(z | x, u) ‖ p(z | u)),   p(z | u) = N(0, diag λ(u)).

The model is that of Khemakhem et al. (2020). The identifier `vae` is the paper's ablation: the same
networks, with no u. `repaired_ivae` gives the prior a mean, and keeps the best ELBO of several
starts. `repaired_vae` has the starts alone, as its prior has no u.
"""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from causalrep.core.config import Count, Positive, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import History, Identified
from causalrep.core.suits import ANY_TARGET, Suits
from causalrep.core.training import PredictorSettings, TrainSettings
from causalrep.identify._conditions import too_few_conditions
from causalrep.nn.layers import ConvFeatures, Scale, mlp, normal
from causalrep.nn.rows import Batch, apply, batches, seeded
from causalrep.nn.storable import Storable
from causalrep.train.loop import train

STACKS = True
SUITS = Suits(targets=ANY_TARGET)

# A latent has collapsed if its mean's variance over rows is below this share of its posterior's.
COLLAPSE_SHARE = 0.01

CHANNELS = 32


class IVAESettings(Settings):
    """The iVAE's shape and budget. The defaults are those for the paper's synthetic data.

    Attributes
    ----------
    latents
        The width of z.
    hidden
        The hidden layers of the encoder and the decoder. With none, they are linear.
    prior_hidden
        The hidden layers of the prior's log variance, or None for those of `hidden`.
    prior_mean
        Whether the prior's mean depends on u too. The paper prints a mean of zero, though its
        theory allows any. At zero, no latent can be independent of the others and follow y.
    restarts
        How many starts the two repaired identifiers train.
    decoder_variance
        The variance of x around the decoder's output.
    standardise
        Whether x's columns are standardised first, which changes what that variance means.
        Images are always scaled to [0, 1].
    estimate
        What the later phases get as a row's z: its posterior's mean, or a sample from it.
    train
        The budget of training.
    """

    latents: Count = 2
    hidden: list[Count] = Field(default=[6])
    prior_hidden: list[Count] | None = None
    prior_mean: bool = False
    restarts: Count = 4
    decoder_variance: Positive = 0.01
    standardise: bool = False
    estimate: Literal["mean", "sample"] = "mean"
    train: TrainSettings = TrainSettings(min_steps=1500, learning_rate=0.01)


class Options(SharedOptions):
    ivae: IVAESettings = IVAESettings()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    return fit_ivae(data, options.ivae, seed)


def plain_vae(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    return fit_ivae(data, options.ivae, seed, conditional=False)


def repaired_ivae(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    settings = options.ivae.model_copy(update={"prior_mean": True})
    return fit_ivae(data, settings, seed, starts=settings.restarts)


def repaired_vae(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    return fit_ivae(data, options.ivae, seed, conditional=False, starts=options.ivae.restarts)


def fit_ivae(
    data: Dataset, settings: IVAESettings, seed: int, conditional: bool = True, starts: int = 1
) -> Identified:
    """Return the latents of the start that validates best: an iVAE, or else a plain VAE."""
    with seeded(seed):
        trained = [_train(data, settings, conditional) for _ in range(starts)]
        model, history = min(trained, key=lambda pair: pair[1].best)
        means = apply(model.encode, data.x, data.y, data.domain)
        z = means
        if settings.estimate == "sample":
            z = apply(model.sample_posterior, data.x, data.y, data.domain)
    latents = Latents(
        z,
        collapsed=_collapsed(model, data, means),
        linear=not (settings.hidden or data.is_image),
        warnings=too_few_conditions(data, settings.latents, statistics=1) if conditional else [],
    )
    return Identified(latents, model, history)


def _train(data: Dataset, settings: IVAESettings, conditional: bool) -> tuple["IVAE", History]:
    model = IVAE(
        data.shape,
        settings.latents,
        settings.hidden,
        len(data.classes),
        len(data.domains) if conditional else 0,
        settings.decoder_variance,
        settings.prior_hidden,
        settings.prior_mean,
    )
    if settings.standardise or data.is_image:  # An image's decoder ends in a sigmoid.
        model.scale.fit(data.x[~data.validation])
    return model, train(model, model.loss, *batches(data), settings.train, noise=settings.latents)


def _collapsed(model: "IVAE", data: Dataset, means: Array) -> list[int]:
    """Return the latents whose posterior hardly depends on the row."""
    held_out = data.take(data.validation)
    variances = apply(model.posterior_variance, held_out.x, held_out.y, held_out.domain)
    return np.flatnonzero(means.var(0) < COLLAPSE_SHARE * variances.mean(0)).tolist()


def _deconvolutions(shape: list[int], latents: int) -> nn.Sequential:
    """Return the mirror of three convolutions of stride 2, for an image of any size."""
    sizes = [shape[1:]]
    for _ in range(3):
        sizes.append([(side + 1) // 2 for side in sizes[-1]])
    height, width = sizes.pop()
    layers = nn.Sequential(
        nn.Linear(latents, CHANNELS * height * width), nn.Unflatten(1, (CHANNELS, height, width))
    )
    for (height, width), depth in zip(reversed(sizes), (CHANNELS, CHANNELS, shape[0]), strict=True):
        even_sides = (1 - height % 2, 1 - width % 2)
        deconvolution = nn.ConvTranspose2d(
            CHANNELS, depth, kernel_size=3, stride=2, padding=1, output_padding=even_sides
        )
        layers.extend([nn.ReLU(), deconvolution])
    return layers.append(nn.Sigmoid())


class IVAE(Storable, name="ivae"):
    """The model p(x, z | u) = N(x; f(z), variance) · N(z; 0, diag λ(u)), with u = (y, domain).

    `shape` is that of one row of x. `classes` is 0 if y is a quantity, and `domains` is 0 for a
    plain VAE. The other arguments are as in `IVAESettings`.
    """

    def __init__(
        self,
        shape: list[int],
        latents: int,
        hidden: list[int],
        classes: int,
        domains: int,
        variance: float,
        prior_hidden: list[int] | None = None,
        prior_mean: bool = False,
    ) -> None:
        super().__init__()
        self.latents = latents
        self.classes = classes
        self.domains = domains
        self.variance = variance
        self.scale = Scale(shape)
        is_image = len(shape) == 3
        x_size = shape[0]
        u_size = (classes or 1) + domains if domains else 0
        if prior_hidden is None:
            prior_hidden = hidden
        self.log_variance = mlp([u_size, *prior_hidden, latents]) if domains else None
        self.mean = mlp([u_size, *prior_hidden, latents]) if domains and prior_mean else None
        self.x_features: nn.Module = nn.Identity()
        self.u_features: nn.Module = nn.Identity()
        if is_image:
            self.x_features = ConvFeatures(shape, [CHANNELS] * 3, norm=False)
            x_size = self.x_features.size
        if is_image and domains and hidden:
            self.u_features = nn.Sequential(nn.Linear(u_size, hidden[0]), nn.ReLU())
            u_size = hidden[0]
        self.merger = mlp([x_size + u_size, *hidden, 2 * latents])
        self.decoder = (
            _deconvolutions(shape, latents) if is_image else mlp([latents, *hidden, x_size])
        )

    def context(self, y: Tensor, domain: Tensor) -> Tensor:
        """Return u: y, one-hot if it is a class, beside the one-hot domain."""
        if not self.domains:
            return torch.zeros(len(y), 0)
        label = functional.one_hot(y, self.classes) if self.classes else y[:, None]
        return torch.cat([label, functional.one_hot(domain, self.domains)], 1).float()

    def posterior(self, x: Tensor, u: Tensor) -> Normal:
        """Return q(z | x, u)."""
        features = torch.cat([self.x_features(self.scale(x)), self.u_features(u)], 1)
        return normal(self.merger(features))

    def prior(self, u: Tensor) -> Normal:
        """Return p(z | u)."""
        zero = u.new_zeros(len(u), self.latents)
        moments = [zero if part is None else part(u) for part in (self.mean, self.log_variance)]
        return normal(torch.cat(moments, 1))

    def encode(self, x: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        """Return the posterior's mean."""
        return self.posterior(x, self.context(y, domain)).mean

    def decode(self, z: Tensor) -> Tensor:
        """Return the mean of p(x | z), on the scale of the raw x."""
        return self.scale.inverse(self.decoder(z))

    def sample_posterior(self, x: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        """Return one draw of z for each row."""
        return self.posterior(x, self.context(y, domain)).sample()

    def posterior_variance(self, x: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        return self.posterior(x, self.context(y, domain)).variance

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Return the negative ELBO (the paper's Eq. 8), less its constant.

        The batch's "noise" column draws z from the posterior.
        """
        u = self.context(batch["y"], batch["domain"])
        posterior = self.posterior(batch["x"], u)
        z = posterior.mean + posterior.stddev * batch["noise"]
        error = self.decoder(z) - self.scale(batch["x"])
        return {
            "reconstruction": error.square().flatten(1).sum(1) / (2 * self.variance),
            "kl": kl_divergence(posterior, self.prior(u)).sum(1),
        }
