"""A conditional VAE for images, whose latents are some quantities c and one discrete state s.

    p(x, c | s, y, domain) = p(x | c, s) p(c | y, domain)

This is the iVAE of the ICRL paper's Eqs. 5 to 8. The prior of c does not read s, which is the
paper's Assumption 1: latents are independent given y and the domain.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from causalrep.core.dataset import Array
from causalrep.nn.layers import ConvFeatures, OwnRate, Scale, mlp, normal, normalised_mlp
from causalrep.nn.storable import Storable

# Each channel starts as this share of the picture's own, and the rest as the mean of all. Near 0,
# pictures stay grey. At 1, states that light different channels would share no picture.
OWN_SHARE = 0.6


class ConditionalVAE(Storable, name="conditional_vae"):
    """The latents are z = (c, s), with the number of the state in the last column.

    The decoder draws one picture from c. A state can only mix that picture's channels and add an
    image of its own, so c means the same in every state:

        x = mixing[s] · picture(c) + offsets[s] + Gaussian noise

    That can draw a tint, a brightness, a fixed mark or a background, but not a move or a turn.
    Both c and s are read from x alone. An encoder that also read y would write the label into c.

    Parameters
    ----------
    reader : Storable
        Its `content(x)` gives a score for each state, which is highest for the image's own.
    shape : list of int
        The shape of one image.
    quantities, states : int
        How many columns c has, and how many values s has.
    channels, hidden : list of int
        The encoder's convolutions, and the dense layers of the encoder and of the decoder.
    """

    def __init__(
        self,
        reader: Any,
        shape: list[int],
        quantities: int,
        states: int,
        channels: list[int],
        hidden: list[int],
    ) -> None:
        super().__init__()
        self.reader = reader
        self.latents = quantities + 1
        self.scale = Scale(shape)
        convolutions = ConvFeatures(shape, channels, norm=False)
        # Without batch norm, four in five of the dense units die in the first steps.
        dense = normalised_mlp([convolutions.size, *hidden, 2 * quantities])
        self.encoder = nn.Sequential(convolutions, dense)
        self.picture = mlp([quantities, *hidden, math.prod(shape)])
        self.mean_logits = nn.Parameter(torch.zeros(shape))
        depth = shape[0]
        start = OWN_SHARE * torch.eye(depth) + (1 - OWN_SHARE) / depth
        self.mixing = nn.Parameter(start.repeat(states, 1, 1))
        self.offsets = Offsets(shape, states)

    @torch.no_grad()
    def start_from(self, x: Array) -> None:
        """Take the pixels' range from these images, and let every picture start as their mean."""
        self.scale.fit(x)
        self.mean_logits.copy_(self.scale(torch.from_numpy(x.mean(0))).logit(eps=0.01))

    def posterior(self, x: Tensor) -> Normal:
        """Return q(c | x)."""
        return normal(self.encoder(self.scale(x)))

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return the posterior mean of c, and the state. They depend on x alone."""
        return torch.column_stack([self.posterior(x).mean, self.reader.content(x).argmax(1)])

    def forward(self, x: Tensor) -> Tensor:
        """Return all latents, so that the model can serve as the representation Φ."""
        return self.encode(x)

    def decode(self, z: Tensor) -> Tensor:
        """Return the images for z, whose last column is rounded to the nearest state."""
        state = z[:, -1].round().long().clamp(0, len(self.mixing) - 1)
        return self.scale.inverse(self.draw(z[:, :-1], state).clamp(0, 1))

    def draw(self, c: Tensor, state: Tensor) -> Tensor:
        """Return the mean of p(x | c, s), on a scale from 0 for black to 1 for white."""
        offsets = self.offsets(state)
        picture = (self.picture(c).view_as(offsets) + self.mean_logits).sigmoid()
        mixed = self.mixing.index_select(0, state) @ picture.flatten(2)
        return mixed.view_as(offsets) + offsets


class Offsets(OwnRate):
    """The image that each state adds."""

    rate = 10.0  # They must take up a mark before the encoder has written it into c.

    def __init__(self, shape: list[int], states: int) -> None:
        super().__init__()
        self.images = nn.Parameter(torch.zeros(states, *shape))

    def forward(self, state: Tensor) -> Tensor:
        return self.images.index_select(0, state)
