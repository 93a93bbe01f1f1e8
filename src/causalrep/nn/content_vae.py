"""A VAE with a classifier on the content block of its latents. The prior is the caller's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrep.core.dataset import Dataset
from causalrep.core.training import NetworkSettings
from causalrep.nn.backbone import Backbone
from causalrep.nn.layers import (
    Jitter,
    PaperConvDecoder,
    PaperConvFeatures,
    Scale,
    mlp,
    normalised_mlp,
)
from causalrep.nn.predictor import image_trunk, network_arguments
from causalrep.nn.rows import Batch, batch_loss
from causalrep.nn.storable import Storable
from causalrep.nn.two_level_prior import standard_normal

LOG_VARIANCE_RANGE = (-20, 10)  # Keeps the posterior's spread finite and above zero.
DECODER_VARIANCE = 0.5  # Makes −log p(x | z) the plain squared error, up to a constant.

FEATURE_WIDTH = 256


ClassifyFrom = Literal["sample", "mean"]


class Posterior(NamedTuple):
    """A Gaussian over z for each row. Its covariance is diagonal along the rows of `axes`."""

    mean: Tensor
    log_deviation: Tensor
    axes: Tensor | None = None

    @classmethod
    def of(cls, moments: Tensor, axes: Tensor | None = None) -> Self:
        """Read an encoder's output: the means along the axes, and then the log variances."""
        mean, log_variance = moments.chunk(2, dim=1)
        log_deviation = log_variance.clamp(*LOG_VARIANCE_RANGE) / 2
        return cls(mean if axes is None else mean @ axes, log_deviation, axes)

    def draw(self, noise: Tensor) -> Tensor:
        """Return the z that this standard normal noise stands for."""
        step = self.log_deviation.exp() * noise
        return self.mean + (step if self.axes is None else step @ self.axes)

    def log_density(self, noise: Tensor) -> Tensor:
        """Return log q(z | x) at that z."""
        log_volume = 0 if self.axes is None else self.axes.slogdet().logabsdet
        return standard_normal(noise) - self.log_deviation.sum(1) - log_volume


class VAELoss(NamedTuple):
    """A batch's loss by term and row, and the latents that were drawn for it."""

    terms: dict[str, Tensor]
    z: Tensor


class ContentVAE(Storable, name="content_vae"):
    """A VAE whose posterior q(z | x) is a Gaussian over z = [content, style].

    Parameters
    ----------
    shape : list of int
        The shape of one row of x.
    content, style : int
        The sizes of the two blocks of latents.
    classes : int
        How many classes the classifier tells apart.
    hidden, channels, trunk, augment
        As in `NetworkSettings`. They choose among the networks at the end of this file.
    backbone : Backbone, optional
        With one, the VAE reads and reconstructs its features, not the pixels.
    output_norm : bool, default=True
        Whether the paper's image decoder ends in batch norm, as it does in models of format 1.
        `around` turns it off.
    layers : int, default=5
        The hidden layers of the encoder and of the decoder, for vectors.

    Examples
    --------
    >>> vae = ContentVAE([5], 2, 1, 3, hidden=[], channels=[], trunk="small", augment=False)
    >>> vae.encode(torch.zeros(8, 5)).shape, vae(torch.zeros(8, 5)).shape
    (torch.Size([8, 3]), torch.Size([8, 3]))
    """

    def __init__(
        self,
        shape: list[int],
        content: int,
        style: int,
        classes: int,
        hidden: list[int],
        channels: list[int],
        trunk: str,
        augment: bool,
        backbone: Backbone | None = None,
        output_norm: bool = True,
        layers: int = 5,
    ) -> None:
        super().__init__()
        self.sizes = [content, style]
        self.latents = content + style
        self.is_image = len(shape) == 3 and not backbone
        self.scale = Scale(shape)
        self.backbone = backbone or nn.Identity()
        if backbone:
            self.scale.to(backbone.device)
        self.jitter = Jitter() if augment and self.is_image else nn.Identity()

        latents = self.latents
        if trunk == "features":
            features = backbone.size(shape) if backbone else shape[0]
            networks = feature_networks(features, latents, content, classes)
        elif not self.is_image:
            networks = vector_networks(shape[0], latents, content, classes, layers)
        elif trunk == "content_style_paper":
            networks = paper_image_networks(shape, latents, content, classes, output_norm)
        else:
            networks = small_image_networks(
                shape, latents, content, classes, hidden, channels, trunk
            )
        self.encoder, self.decoder, self.classifier = networks

    @classmethod
    def around(
        cls, data: Dataset, content: int, style: int, network: NetworkSettings, **more: Any
    ) -> Self:
        """Return a new model, scaled to the training rows. `more` goes to the constructor."""
        arguments: dict[str, Any] = network_arguments(network, data.shape) | {"output_norm": False}
        model = cls(data.shape, content, style, len(data.classes), **arguments, **more)
        model.scale.fit(data.x[~data.validation])
        return model

    def observed(self, x: Tensor) -> Tensor:
        """Return what the VAE models: scaled x, or the backbone's features of it."""
        return self.backbone(self.scale(x))

    def posterior(self, observed: Tensor, domain: Tensor) -> Posterior:
        """Return q(z | x) for rows of the training domains."""
        return self.possible_posteriors(observed)[0]

    def possible_posteriors(self, observed: Tensor) -> list[Posterior]:
        """Return each q(z | x) that a row of an unknown domain could have. Here there is one."""
        return [Posterior.of(self.encoder(observed))]

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return the posterior's mean, which depends on x alone."""
        posteriors = self.possible_posteriors(self.observed(x))
        return torch.stack([posterior.mean for posterior in posteriors]).mean(0)

    def content(self, x: Tensor) -> Tensor:
        return self.content_block(self.encode(x))

    def content_block(self, z: Tensor) -> Tensor:
        """Return the latents that the classifier reads."""
        return z[:, : self.sizes[0]]

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.content(x))

    def decode(self, z: Tensor) -> Tensor:
        """Return the mean of p(x | z), on the scale of the raw x or of the backbone's features."""
        decoded = self.decoder(z)
        if isinstance(self.backbone, Backbone):
            return decoded
        return self.scale.inverse(decoded.sigmoid() if self.is_image else decoded)

    def reconstruction_error(self, decoded: Tensor, observed: Tensor) -> Tensor:
        """Return each row's squared error for vectors, or its cross-entropy for pixels."""
        if not self.is_image:
            return (decoded - observed).square().sum(1)
        pixels = functional.binary_cross_entropy_with_logits(
            decoded, observed.clamp(0, 1), reduction="none"
        )
        return pixels.sum((1, 2, 3))

    def reconstruction_gradient(self, decoded: Tensor, observed: Tensor) -> Tensor:
        """Return the error's gradient in `decoded`. For pixels it is far cheaper than the error."""
        if not self.is_image:
            return 2 * (decoded - observed)
        return decoded.sigmoid().sub_(observed.clamp(0, 1))

    def loss_under(
        self,
        log_prior: Callable[[Tensor], Tensor],
        batch: Batch,
        alpha: float,
        beta: float,
        decoder_variance: float = DECODER_VARIANCE,
        classify_from: ClassifyFrom = "sample",
    ) -> VAELoss:
        """Return cross-entropy + α (−log p(x | z) + β (log q(z | x) − log p(z))), for one draw.

        This is Eq. 14 of the content/style paper. `decoder_variance` is that of p(x | z) for
        vectors, in units of a column's own variance. Pixels have no use for it. `classify_from`
        says whether the classifier reads that draw or the posterior's mean.
        """
        observed = self.jitter(self.observed(batch["x"]))
        posterior = self.posterior(observed, batch["domain"])
        noise = torch.randn_like(posterior.mean)
        z = posterior.draw(noise)
        classified = z if classify_from == "sample" else posterior.mean
        logits = self.classifier(self.content_block(classified))
        # Detached, or a backbone could lower the reconstruction error by making its features dull.
        error = self.reconstruction_error(self.decoder(z), observed.detach())
        if not self.is_image:
            error = error / (2 * decoder_variance)
        terms = {
            "classification": batch_loss(logits, batch),
            "reconstruction": alpha * error,
            "divergence": alpha * beta * (posterior.log_density(noise) - log_prior(z)),
        }
        return VAELoss(terms, z)


class Networks(NamedTuple):
    """The encoder gives the latents' means and then their log variances, side by side."""

    encoder: nn.Module
    decoder: nn.Module
    classifier: nn.Module


def vector_networks(
    columns: int, latents: int, content: int, classes: int, layers: int
) -> Networks:
    """Return the networks of the content/style paper's Appendix E.1, which has 5 hidden layers."""
    leaky = partial(nn.LeakyReLU, 0.2)
    hidden = [32] * layers
    return Networks(
        encoder=_he_initialised(mlp([columns, *hidden, 2 * latents], leaky)),
        decoder=_he_initialised(mlp([latents, *hidden, columns], leaky)),
        classifier=mlp([content, 32, classes], leaky),
    )


def _he_initialised(network: nn.Sequential) -> nn.Sequential:
    """Redraw the weights as in the Beta-VAE code that the paper builds on.

    torch's own initial weights shrink a signal at every layer, so after six the latents start
    out all but constant, and some never come into use.
    """
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
    return network


def paper_image_networks(
    shape: list[int], latents: int, content: int, classes: int, output_norm: bool
) -> Networks:
    """Return the convolutional networks of its Appendix E.2."""
    trunk = PaperConvFeatures(shape)
    return Networks(
        encoder=nn.Sequential(trunk, normalised_mlp([trunk.size, 256, 2 * latents])),
        decoder=PaperConvDecoder(latents, shape, output_norm),
        classifier=normalised_mlp([content, 128, 64, classes]),
    )


def feature_networks(features: int, latents: int, content: int, classes: int) -> Networks:
    """Return the networks of its Appendix E.3, which read a backbone's features."""
    return Networks(
        encoder=mlp([features, FEATURE_WIDTH, 2 * latents]),
        decoder=normalised_mlp([latents, FEATURE_WIDTH, features]),
        classifier=nn.Linear(content, classes),
    )


def small_image_networks(
    shape: list[int],
    latents: int,
    content: int,
    classes: int,
    hidden: list[int],
    channels: list[int],
    trunk: str,
) -> Networks:
    """Return the predictor's own network as the encoder, with a dense decoder."""
    features = image_trunk(shape, channels, trunk)
    return Networks(
        encoder=nn.Sequential(features, mlp([features.size, *hidden, 2 * latents])),
        decoder=nn.Sequential(mlp([latents, 128, 128, math.prod(shape)]), nn.Unflatten(1, shape)),
        classifier=mlp([content, 64, classes]),
    )
