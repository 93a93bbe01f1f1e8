"""The content/style paper's VAE, with its classifier on content."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrep.nn.layers import ConvFeatures, Jitter, Scale, mlp
from causalrep.nn.paper_conv import PaperConvDecoder, PaperConvFeatures, normalised_mlp
from causalrep.nn.store import Storable
from causalrep.nn.train import Batch
from causalrep.nn.two_level_prior import TwoLevelPrior, standard_normal

Networks = tuple[nn.Module, nn.Module, nn.Module]  # Encoder, decoder and classifier.


class Pass(NamedTuple):
    """One batch through the model: the loss by term and row, the z drawn, and the posterior's mean."""

    terms: dict[str, Tensor]
    z: Tensor
    mean: Tensor


class TwoLevelVAE(Storable):
    """q(z | x) is a diagonal Gaussian, and z = [content, style] has the two-level prior.

    Vectors get the networks of Appendix E.1. Images get those of E.2, or with `channels` the small ones.
    Fit `scale` to the training rows before training.
    """

    def __init__(
        self,
        shape: list[int],
        content: int,
        style: int,
        classes: int,
        domains: int,
        style_flow: str = "spline",
        channels: list[int] | None = None,
        hidden: list[int] | None = None,
        augment: bool = False,
    ) -> None:
        super().__init__()
        self.sizes, self.is_image = [content, style], len(shape) == 3
        self.scale = Scale(shape)
        self.jitter = Jitter() if augment and self.is_image else nn.Identity()
        if not self.is_image:
            networks = _vector_networks(shape[0], content, style, classes)
        elif channels is None:
            networks = _paper_networks(shape, content, style, classes)
        else:
            networks = _small_networks(shape, content, style, classes, channels, hidden or [])
        self.encoder, self.decoder, self.classifier = networks
        self.prior = TwoLevelPrior(content, style, classes, domains, style_flow)

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """The posterior's mean, which depends on x alone."""
        return self.encoder(self.scale(x)).chunk(2, dim=1)[0]

    def content(self, x: Tensor) -> Tensor:
        return self.encode(x)[:, : self.sizes[0]]

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.content(x))

    def decode(self, z: Tensor) -> Tensor:
        """The mean of p(x | z), on the scale of the raw x."""
        decoded = self.decoder(z)
        return self.scale.inverse(decoded.sigmoid() if self.is_image else decoded)

    def mismatch(self, decoded: Tensor, scaled: Tensor) -> Tensor:
        """−log p(x | z) per row, up to a constant: squared error for vectors, cross-entropy for pixels."""
        if not self.is_image:
            return (decoded - scaled).square().sum(1)
        pixels = functional.binary_cross_entropy_with_logits(decoded, scaled.clamp(0, 1), reduction="none")
        return pixels.sum((1, 2, 3))

    def run(self, batch: Batch, alpha: float, beta: float) -> Pass:
        """Eq. 14: cross-entropy + α (−log p(x | z) + β (log q(z | x) − log p(z | y, domain))), z ~ q."""
        scaled = self.jitter(self.scale(batch["x"]))
        mean, log_variance = self.encoder(scaled).chunk(2, dim=1)
        log_deviation = log_variance.clamp(-20, 10) / 2
        noise = torch.randn_like(mean)
        z = mean + log_deviation.exp() * noise
        log_posterior = standard_normal(noise) - log_deviation.sum(1)
        logits = self.classifier(z[:, : self.sizes[0]])
        terms = {
            "classification": functional.cross_entropy(logits, batch["y"], reduction="none"),
            "reconstruction": alpha * self.mismatch(self.decoder(z), scaled),
            "divergence": alpha * beta * (log_posterior - self.prior(z, batch["y"], batch["domain"])),
        }
        return Pass(terms, z, mean)


def _vector_networks(columns: int, content: int, style: int, classes: int) -> Networks:
    leaky, hidden, latents = partial(nn.LeakyReLU, 0.2), [32] * 5, content + style
    encoder, decoder = mlp([columns, *hidden, 2 * latents], leaky), mlp([latents, *hidden, columns], leaky)
    return encoder, decoder, mlp([content, 32, classes], leaky)


def _paper_networks(shape: list[int], content: int, style: int, classes: int) -> Networks:
    trunk, latents = PaperConvFeatures(shape), content + style
    encoder = nn.Sequential(trunk, normalised_mlp([trunk.size, 256, 2 * latents]))
    return encoder, PaperConvDecoder(latents, shape), normalised_mlp([content, 128, 64, classes])


def _small_networks(
    shape: list[int], content: int, style: int, classes: int, channels: list[int], hidden: list[int]
) -> Networks:
    trunk, latents = ConvFeatures(shape, channels), content + style
    encoder = nn.Sequential(trunk, mlp([trunk.size, *hidden, 2 * latents]))
    decoder = nn.Sequential(mlp([latents, 128, 128, math.prod(shape)]), nn.Unflatten(1, shape))
    return encoder, decoder, mlp([content, 64, classes])
