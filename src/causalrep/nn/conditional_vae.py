"""A conditional VAE for images, whose latents are some quantities c and one discrete state s.

    p(x, c | s, y, domain) = p(x | c, s) p(c | y, domain)

This is the iVAE of the ICRL paper's Eqs. 5 to 8. The prior of c does not read s, which is its
Assumption 1: latents are independent given y and the domain.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from causalrep.nn.layers import mlp
from causalrep.nn.predictor import Network
from causalrep.nn.rows import Batch
from causalrep.nn.storable import Storable


class ConditionalVAE(Storable, name="conditional_vae"):
    """The latents are z = (c, s), with the number of the state in the last column.

    The decoder draws one picture from c. A state can only mix that picture's channels and add an
    image of its own, so c means the same in every state:

        x = mixing[s] · picture(c) + offsets[s] + Gaussian noise

    Both c and s are read from x alone. An encoder that also read y would write the label into c.

    Parameters
    ----------
    encoder : Network
        Gives the mean and the log variance of q(c | x).
    reader : Storable
        Its `content(x)` gives a score for each state, which is highest for the image's own.
    shape : list of int
        The shape of one image.
    hidden : list of int
        The widths of the decoder's dense layers.
    states, groups : int
        How many states there are, and how many pairs of class and domain.
    """

    def __init__(
        self,
        encoder: Network,
        reader: Any,
        shape: list[int],
        hidden: list[int],
        states: int,
        groups: int,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.reader = reader
        quantities = encoder.head.out_features // 2
        channels = shape[0]
        self.latents = quantities + 1
        self.prior = nn.Parameter(torch.zeros(groups, 2 * quantities))
        self.picture = mlp([quantities, *hidden, math.prod(shape)])
        self.mixing = nn.Parameter(torch.full((states, channels, channels), 1 / channels))
        self.offsets = nn.Parameter(torch.zeros(states, *shape))

    def posterior(self, x: Tensor) -> Normal:
        """Return q(c | x)."""
        return _normal(self.encoder(x))

    def state(self, x: Tensor) -> Tensor:
        """Return the number of each image's state."""
        return self.reader.content(x).argmax(1)

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return the posterior mean of c, and the state. They depend on x alone."""
        return torch.column_stack([self.posterior(x).mean, self.state(x)])

    def forward(self, x: Tensor) -> Tensor:
        """Return all latents, so that the model can serve as the representation Φ."""
        return self.encode(x)

    def decode(self, z: Tensor) -> Tensor:
        """Return the images for z, whose last column is rounded to the nearest state."""
        state = z[:, -1].round().long().clamp(0, len(self.offsets) - 1)
        return self.encoder.scale.inverse(self.draw(z[:, :-1], state).clamp(0, 1))

    def draw(self, c: Tensor, state: Tensor) -> Tensor:
        """Return the mean of p(x | c, s), on a scale from 0 for black to 1 for white."""
        offsets = self.offsets.index_select(0, state)
        picture = self.picture(c).sigmoid().view_as(offsets)
        mixed = self.mixing.index_select(0, state) @ picture.flatten(2)
        return mixed.view_as(offsets) + offsets

    def loss(self, batch: Batch, variance: float) -> dict[str, Tensor]:
        """Return each row's negative ELBO, less a constant, given its "state" and its "group"."""
        posterior = self.posterior(batch["x"])
        prior = _normal(self.prior.index_select(0, batch["group"]))
        error = self.draw(posterior.rsample(), batch["state"]) - self.encoder.scale(batch["x"])
        return {
            "reconstruction": error.square().flatten(1).sum(1) / (2 * variance),
            "kl": kl_divergence(posterior, prior).sum(1),
        }


def _normal(parameters: Tensor) -> Normal:
    """Return the distribution whose means, and then log variances, are these columns."""
    mean, log_variance = parameters.chunk(2, 1)
    return Normal(mean, (log_variance.clamp(-20, 20) / 2).exp(), validate_args=False)
