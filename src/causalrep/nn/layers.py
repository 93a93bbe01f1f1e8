"""The parts that networks share, and the image networks of the content/style paper (App. E.2)."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from causalrep.core.dataset import Array
from causalrep.core.sharing import pixel_range
from causalrep.nn.storable import Storable

# The most that `Jitter` changes an image by.
MAX_ANGLE = 0.2  # In radians.
MAX_ZOOM = 0.1
MAX_SHIFT = 0.12  # In halves of the image's side.

ENCODER_CHANNELS = (32, 64, 128, 256)
DECODER_CHANNELS = (128, 64, 32, 16)


class OwnRate(nn.Module):
    """A part whose learning rate is `rate` times the model's, in whatever model it is built into.

    To slow a part for one training only, pass `rates` to `train`.
    """

    rate: float


def mlp(sizes: Sequence[int], activation: Callable[[], nn.Module] = nn.ReLU) -> nn.Sequential:
    """Return dense layers of the given sizes, input first, with no activation after the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def normal(parameters: Tensor) -> Normal:
    """Return the distribution whose means, and then log variances, are these columns."""
    mean, log_variance = parameters.chunk(2, 1)
    return Normal(mean, (log_variance.clamp(-20, 20) / 2).exp(), validate_args=False)


class Scale(Storable, name="scale"):
    """Standardises each column of a table, or maps the training range of pixels to [0, 1]."""

    centre: Tensor
    spread: Tensor

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        size = shape if len(shape) == 1 else [1]
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def fit(self, x: Array) -> Self:
        """Take the centre and the spread from these rows. A constant column is only centred."""
        if x.ndim == 2:
            centre = x.mean(0, dtype=np.float64)
            spread = x.std(0, dtype=np.float64)
        else:
            centre, white = pixel_range(x)[:, None]
            spread = white - centre
        varies = spread > 1e-7 * np.abs(centre)  # Beyond the rounding of float32.
        self.centre.copy_(torch.from_numpy(centre))
        self.spread.copy_(torch.from_numpy(np.where(varies, spread, 1.0)))
        return self

    def forward(self, x: Tensor) -> Tensor:
        # Before a backbone this runs on the GPU, and bytes get there four times as fast as floats.
        return (x.to(self.centre.device).float() - self.centre) / self.spread

    def inverse(self, scaled: Tensor) -> Tensor:
        return scaled * self.spread + self.centre


class Whiten(nn.Module):
    """Maps x to its leading principal components, each at unit variance."""

    centre: Tensor
    axes: Tensor

    def __init__(self, columns: int, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("axes", torch.eye(columns, size))

    def fit(self, x: Tensor, floor: float = 0.0) -> Self:
        """Find the components. `floor` is added to each variance, to keep faint ones faint."""
        size = self.axes.shape[1]
        _, singular, directions = torch.linalg.svd((x - x.mean(0)).double(), full_matrices=False)
        variances = singular[:size].square() / len(x) + floor
        self.centre.copy_(x.mean(0))
        self.axes.copy_(directions[:size].T / variances.sqrt())
        return self

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) @ self.axes

    def inverse(self, white: Tensor) -> Tensor:
        return white @ torch.linalg.pinv(self.axes.double()).float() + self.centre


class Jitter(nn.Module):
    """While training, turn, zoom and shift each image a little, each by its own draw."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        angle, zoom, right, down = 2 * torch.rand(4, len(x)) - 1
        cos = (1 + MAX_ZOOM * zoom) * torch.cos(MAX_ANGLE * angle)
        sin = (1 + MAX_ZOOM * zoom) * torch.sin(MAX_ANGLE * angle)
        entries = [cos, -sin, MAX_SHIFT * right, sin, cos, MAX_SHIFT * down]
        maps = torch.stack(entries, 1).view(-1, 2, 3)
        # The grid of `affine_grid` for every map, in one matrix product instead of one per image.
        pixels = functional.affine_grid(torch.eye(3)[None, :2], [1, *x.shape[1:]], False)
        points = functional.pad(pixels.view(-1, 2), (0, 1), value=1.0)
        grid = (maps @ points.T).view(-1, 2, *x.shape[2:]).permute(0, 2, 3, 1)
        return functional.grid_sample(x, grid, padding_mode="border", align_corners=False)


class ConvFeatures(nn.Module):
    """Convolutions of stride 2, with optional group norm, flattened to `size` features."""

    def __init__(self, shape: list[int], channels: list[int], norm: bool = True) -> None:
        super().__init__()
        depth, height, width = shape
        self.layers = nn.Sequential()
        for size in channels:
            convolve = nn.Conv2d(depth, size, kernel_size=3, stride=2, padding=1)
            groups = 4 if size % 4 == 0 else 1
            normalise = nn.GroupNorm(groups, size) if norm else nn.Identity()
            self.layers.extend([convolve, normalise, nn.ReLU(inplace=True)])
            depth = size
            height = (height + 1) // 2
            width = (width + 1) // 2
        self.size = depth * height * width

    def forward(self, x: Tensor) -> Tensor:
        if not self.layers:
            return x.flatten(1)
        # Convolutions are quicker with the channels last, but the first, narrow group norm is not.
        # The layout changes before a ReLU, whose gradient is slow when it must mix the two.
        first = self.layers[:2](x.contiguous())
        last = self.layers[2:-1](first.contiguous(memory_format=torch.channels_last))
        return last.flatten(1).relu()


def normalised_mlp(sizes: list[int]) -> nn.Sequential:
    """Return dense layers with batch norm and ReLU between them."""
    layers = nn.Sequential()
    for inputs, outputs in itertools.pairwise(sizes[:-1]):
        layers.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)])
    return layers.append(nn.Linear(sizes[-2], sizes[-1]))


class PaperConvFeatures(nn.Module):
    """Four blocks of convolution, batch norm, ReLU and max pooling, with `size` flat outputs."""

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        depth, height, width = shape
        self.layers = nn.Sequential()
        for size in ENCODER_CHANNELS:
            window = (min(2, height), min(2, width))  # A small image runs out of pixels to pool.
            self.layers.append(nn.Conv2d(depth, size, kernel_size=3, padding=1))
            self.layers.extend([nn.BatchNorm2d(size), nn.ReLU(inplace=True), nn.MaxPool2d(window)])
            depth = size
            height //= window[0]
            width //= window[1]
        self.size = depth * height * width

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x.contiguous(memory_format=torch.channels_last)).flatten(1)


class PaperConvDecoder(nn.Module):
    """From z to an image's logits: upsampling, four transposed convolutions, a convolution, a crop.

    The appendix puts batch norm and a ReLU before the final sigmoid. The code that it refers to has
    neither. With the ReLU no pixel could be darker than ½, so it is left out. With `output_norm`
    the logits start at unit scale, and take thousands of steps to reach black. The kernels are
    4 × 4, where that code has 2 × 2.
    """

    def __init__(self, latents: int, shape: list[int], output_norm: bool) -> None:
        super().__init__()
        depth, self.height, self.width = shape
        growth = 2 ** len(DECODER_CHANNELS)
        first_height = max(2, math.ceil(self.height / growth))
        first_width = max(2, math.ceil(self.width / growth))
        self.layers = nn.Sequential(
            nn.Unflatten(1, (latents, 1, 1)), nn.Upsample((first_height, first_width))
        )
        for inputs, size in itertools.pairwise((latents, *DECODER_CHANNELS)):
            self.layers.append(nn.ConvTranspose2d(inputs, size, kernel_size=4, stride=2, padding=1))
            self.layers.extend([nn.BatchNorm2d(size), nn.ReLU(inplace=True)])
        self.layers.append(nn.Conv2d(DECODER_CHANNELS[-1], depth, kernel_size=3, padding=1))
        if output_norm:
            self.layers.append(nn.BatchNorm2d(depth))

    def forward(self, z: Tensor) -> Tensor:
        image = self.layers(z)
        top = (image.shape[2] - self.height) // 2
        left = (image.shape[3] - self.width) // 2
        return image[:, :, top : top + self.height, left : left + self.width]
