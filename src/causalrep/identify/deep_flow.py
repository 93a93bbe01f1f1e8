"""Nonlinear ICA by a deep invertible encoder, for mixings that `unmixing` is too shallow to undo.

The latents z = f(x) are independent Gaussians within each (class, domain), with free means and
variances. f maximises the exact likelihood

    log p(x | y, domain) = log p(f(x) | y, domain) + log |det J_f(x)|,

and is chosen among depths and restarts on the validation rows. The model is the iVAE's (Khemakhem
et al., 2020) without noise, fitted as a normalising flow (Dinh et al., 2017).

`content_style` uses the same search. Axes are told apart by how their variances differ between
groups, so two whose ratio hardly varies can stay mixed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from causalrep.core.config import Count, Natural, Positive, Settings
from causalrep.core.dataset import Dataset
from causalrep.core.errors import DataError
from causalrep.core.latents import Latents
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import History, Identified
from causalrep.core.suits import Suits
from causalrep.core.training import PredictorSettings, TrainSettings
from causalrep.identify._conditions import too_few_conditions
from causalrep.identify._diagonalise import joint_diagonaliser
from causalrep.nn.layers import Scale, Whiten
from causalrep.nn.rows import CHUNK, Batch, apply, batches, seeded
from causalrep.nn.storable import Storable
from causalrep.nn.two_level_prior import standard_normal
from causalrep.train.loop import train
from causalrep.train.supervised import RANK_TOLERANCE

# The least w². A true corner would give the log-determinant no gradient for its position.
LEAST_SQUARED_WIDTH = 1e-4
MOST_BEND = 0.99  # The most |t|, so that no slope reaches zero.

FULL_ROWS = 4000  # With fewer training rows than this, every stage is shorter.
STOPPING_ROWS = 1024

SCALE_SPREAD = 0.5  # How far a group's log scale is expected to lie from the other groups'.
# The pooled covariance counts as this many rows of each group, so that none is singular.
POOLED_ROWS = 2
MEAN, LOG_SCALE = 0, 1  # Their places on the second axis of a prior.

FINALISTS = 3  # The restarts that train on after the first round.

MOST_VALUES = 64  # Every restart holds several square matrices of this size.
SUITS = Suits(inputs=("table", "features"), targets=("classes", "none"), most_values=MOST_VALUES)


class SearchSettings(Settings):
    """Settings of the search for an invertible encoder.

    Parameters
    ----------
    depths : list of int, default=[0, 2, 8]
        The encoders to try, by their number of nonlinear layers. 0 is linear.
    restarts : int, default=16
        How many starts each depth gets.
    steps : int, default=700
        The steps of the first round of restarts. Every other stage takes a fixed multiple, and
        few rows take fewer.
    learning_rate : float, default=0.025
        The rate of that round. Every other stage takes a fixed multiple.
    """

    depths: list[Natural] = Field(default=[0, 2, 8], min_length=1)
    restarts: Count = 16
    steps: Count = 700
    learning_rate: Positive = 0.025


class LeakyFlow(nn.Module):
    """`depth` + 1 linear maps, with a smooth leaky unit on each coordinate between them:

        h ↦ h + t √((h + b)² + w²),   |t| < 1.

    The slope passes from 1 − t to 1 + t around h = −b, over a width w. Each candidate starts as a
    random orthogonal map. Every parameter has the candidates on its first axis.

    At these sizes a step costs little more than its overhead, so many candidates train for about
    the price of one. Values are (candidate, latent, row), which keeps the long axis contiguous.
    """

    def __init__(self, size: int, depth: int, candidates: int = 1) -> None:
        super().__init__()
        rotations = torch.linalg.qr(torch.randn(candidates, depth + 1, size, size)).Q
        self.matrices = nn.Parameter(rotations.contiguous())
        self.offsets = nn.Parameter(0.3 * torch.randn(candidates, depth, size, 1))
        self.bends = nn.Parameter(torch.zeros(candidates, depth, size, 1))
        self.log_widths = nn.Parameter(-torch.ones(candidates, depth, size, 1))

    @property
    def depth(self) -> int:
        return self.bends.shape[1]

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map (row, size) to z, (candidate, size, row), and log |det J|, (candidate, row)."""
        h = x.T.expand(len(self.matrices), -1, -1)
        log_slopes = torch.zeros_like(h)
        for matrix, offset, bend, squared_width in self._layers():
            shifted = torch.baddbmm(offset, matrix, h)
            radius = torch.addcmul(squared_width, shifted, shifted).sqrt()
            h = torch.addcmul(shifted - offset, bend, radius)
            log_slopes = log_slopes + (1 + bend * shifted / radius).log()
        log_det = torch.linalg.slogdet(self.matrices).logabsdet.sum(1, keepdim=True)
        return self.matrices[:, -1] @ h, log_det + log_slopes.sum(1)

    def inverse(self, z: Tensor) -> Tensor:
        """Map (candidate, size, row) back to each candidate's x, laid out alike."""
        h = torch.linalg.solve(self.matrices[:, -1], z)
        for matrix, offset, bend, squared_width in reversed(self._layers()):
            # Undoing the unit means solving a quadratic in h + b.
            value = h + offset
            leading = 1 - bend.square()
            shifted = (value - bend * (value.square() + leading * squared_width).sqrt()) / leading
            h = torch.linalg.solve(matrix, shifted - offset)
        return h

    def _layers(self) -> list[tuple[Tensor, ...]]:
        """List each bent layer's matrix, b, t and w²."""
        bends = MOST_BEND * self.bends.tanh()
        squared_widths = (2 * self.log_widths).exp() + LEAST_SQUARED_WIDTH
        parts = (self.matrices[:, :-1], self.offsets, bends, squared_widths)
        return list(zip(*(part.unbind(1) for part in parts), strict=True))


LogPrior = Callable[[Tensor], Tensor]


class ExactEncoder(Storable, name="exact_encoder"):
    """An invertible map with an exact likelihood, for x that spans as many dimensions as z has."""

    def __init__(self, columns: int, latents: int, depth: int) -> None:
        super().__init__()
        self.whiten = Whiten(columns, latents)
        self.flow = LeakyFlow(latents, depth)

    def forward(self, scaled: Tensor) -> Tensor:
        z, _ = self.flow(self.whiten(scaled))
        return z[0].T  # The flow has one candidate.

    def decode(self, z: Tensor) -> Tensor:
        return self.whiten.inverse(self.flow.inverse(z.T[None])[0].T)

    def terms(self, scaled: Tensor, log_prior: LogPrior) -> dict[str, Tensor]:
        """Return −log p(x) = −log p(z) − log |det J|, for whitened x."""
        z, log_det = self.flow(self.whiten(scaled))
        return {"prior": -log_prior(z[0].T), "volume": -log_det[0]}


@dataclass(frozen=True)
class Budget:
    """The user's settings and the number of training rows, from which each stage's follow."""

    settings: SearchSettings
    rows: int

    def stage(
        self, *, steps: float, batch_size: int, rate: float, weight_decay: float = 0.0
    ) -> TrainSettings:
        """Return a stage's settings. `steps` and `rate` are multiples of those the user set."""
        share = min(1.0, self.rows / FULL_ROWS) ** 0.25
        return TrainSettings(
            epochs=1,
            min_steps=math.ceil(steps * share * self.settings.steps),
            batch_size=batch_size,
            learning_rate=rate * self.settings.learning_rate,
            weight_decay=weight_decay,
        )


def thinned(rows: Batch) -> Batch:
    """Return evenly spaced rows, enough to stop a stage by.

    Scoring all the validation rows would cost as much as training.
    """
    count = len(rows["y"])
    chosen = torch.linspace(0, count - 1, min(count, STOPPING_ROWS)).long()
    return {name: column[chosen] for name, column in rows.items()}


class Restarts(nn.Module):
    """`count` flows of one depth, each with diagonal Gaussian priors.

    Content has a prior per class, and style has one per (class, domain).
    """

    def __init__(
        self, content: int, style: int, classes: int, domains: int, depth: int, count: int
    ) -> None:
        super().__init__()
        self.domains = domains
        self.flow = LeakyFlow(content + style, depth, count)
        self.content = nn.Parameter(torch.zeros(count, 2, content, classes))
        self.style = nn.Parameter(torch.zeros(count, 2, style, classes * domains))

    def forward(self, x: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        """Return log p(x | y, domain), as (row, candidate)."""
        z, log_det = self.flow(x)
        table = torch.cat([self.content.repeat_interleave(self.domains, dim=3), self.style], dim=2)
        groups = functional.one_hot(y * self.domains + domain, table.shape[3]).to(x.dtype)
        mean, log_scale = (table @ groups.T).unbind(1)
        log_prior = standard_normal((z - mean) * (-log_scale).exp(), dim=1) - log_scale.sum(1)
        return (log_prior + log_det).T

    def penalty(self) -> Tensor:
        """Return −log of a prior on the scales, for each candidate.

        Without it, collapsing a group of a few rows would gain without bound.
        """

        def spread(log_scales: Tensor) -> Tensor:
            return (log_scales - log_scales.mean(2, keepdim=True)).square().sum((1, 2))

        content = self.content[:, LOG_SCALE]
        style = self.style[:, LOG_SCALE]
        return (spread(content) + spread(style)) / (2 * SCALE_SPREAD**2)

    @torch.no_grad()
    def align_style(self, x: Tensor, y: Tensor, domain: Tensor) -> None:
        """Solve for the style axes and their priors, given the rest of each flow.

        Gradient steps turn the axes very slowly, as every group's mean has to move along with them.
        """
        content = self.content.shape[2]
        groups = self.style.shape[3]
        group = y * self.domains + domain
        latents, _ = self.flow(x)
        for index, z in enumerate(latents):
            counts, means, covariances = group_moments(z[content:].T, group, groups)
            axes = _uncorrelated_axes(covariances, counts)
            last_layer = self.flow.matrices[index, -1, content:]
            last_layer.copy_(axes @ last_layer.double())
            self.style[index, MEAN] = axes @ means.T
            self.style[index, LOG_SCALE] = ((axes @ covariances) * axes).sum(2).T.log() / 2

    def keep(self, chosen: Tensor) -> None:
        """Drop all but the chosen candidates."""
        for module in self.modules():
            for name, parameter in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(parameter.detach()[chosen]))


def group_moments(z: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return each group's row count, mean and covariance, in float64."""
    z = z.double()
    size = z.shape[1]
    counts = group.bincount(minlength=groups).double()
    means = z.new_zeros(groups, size).index_add(0, group, z) / counts.clamp(min=1)[:, None]
    centred = z - means[group]
    scatter = z.new_zeros(groups, size, size)
    for rows, members in zip(centred.split(1024), group.split(1024), strict=True):
        scatter.index_add_(0, members, rows[:, :, None] * rows[:, None])
    pooled = scatter.sum(0) / len(z) + 1e-9 * torch.eye(size)
    covariances = (scatter + POOLED_ROWS * pooled) / (counts + POOLED_ROWS)[:, None, None]
    return counts, means, covariances


def _uncorrelated_axes(covariances: Tensor, counts: Tensor) -> Tensor:
    """Refine the present axes by joint diagonalisation. Each row has a pooled variance of 1."""
    pooled = torch.tensordot(counts / counts.sum(), covariances, dims=1)
    present = pooled.diagonal().rsqrt().diag()
    axes = torch.from_numpy(
        joint_diagonaliser(covariances.numpy(), counts.numpy(), start=present.numpy()).T
    )
    return axes / ((axes @ pooled) * axes).sum(1, keepdim=True).sqrt()


Notes = dict[str, float | str]


class Sizes(NamedTuple):
    """The shape of the prior. Content depends on the class alone, and style on the domain too."""

    content: int
    style: int
    classes: int
    domains: int

    @property
    def latents(self) -> int:
        return self.content + self.style


def search(
    sizes: Sizes, fitting: Batch, validation: Batch, budget: Budget
) -> tuple[ExactEncoder, Notes]:
    """Return the shallowest encoder within one standard error of the best, and notes on the choice.

    It reads as many principal components of x as there are latents.
    """
    columns = fitting["x"].shape[1]
    whiten = Whiten(columns, sizes.latents).fit(fitting["x"])
    fitting = map_x(whiten, fitting)
    validation = map_x(whiten, validation)
    depths = sorted(set(budget.settings.depths))
    winners = [_best_restart(sizes, fitting, validation, depth, budget) for depth in depths]
    scores = torch.cat([_log_likelihood(winner, validation) for winner in winners], dim=1)
    best = int(scores.mean(0).argmax())
    gaps = scores[:, [best]] - scores
    standard_errors = gaps.std(0, correction=0) / math.sqrt(len(gaps))
    is_close = gaps.mean(0) <= standard_errors
    shallowest = int(is_close.int().argmax())
    notes: Notes = {"depth": depths[shallowest]}
    for depth, score in zip(depths, scores.mean(0).tolist(), strict=True):
        notes[f"log_likelihood_depth_{depth}"] = score
    encoder = ExactEncoder(columns, sizes.latents, depths[shallowest])
    encoder.whiten = whiten
    encoder.flow = winners[shallowest].flow
    return encoder, notes


def spanned_dimensions(x: Tensor) -> int:
    """Count the independent directions in which scaled rows vary."""
    centred = x.double() - x.double().mean(0)
    return int(torch.linalg.matrix_rank(centred, rtol=RANK_TOLERANCE))


@torch.no_grad()
def map_x(module: nn.Module, rows: Batch) -> Batch:
    """Return the same rows, with x passed through a module."""
    return rows | {"x": module(rows["x"])}


def _best_restart(
    sizes: Sizes, fitting: Batch, validation: Batch, depth: int, budget: Budget
) -> Restarts:
    """Train every restart briefly, then the best few for longer, and keep one.

    Restarts differ most in which directions they take for content, and that shows early in the
    likelihood.
    """
    model = Restarts(*sizes, depth, budget.settings.restarts)

    def criterion(batch: Batch) -> Batch:
        return {"likelihood": -model(batch["x"], batch["y"], batch["domain"]).mean(1)}

    def loss(batch: Batch) -> Batch:
        terms = criterion(batch)
        penalty = model.penalty().mean().expand(len(batch["x"])) / budget.rows
        return terms | {"penalty": penalty}

    length = min(1.0, (depth + 2) / 6)  # Shallow flows settle sooner.
    first_round = budget.stage(steps=length, batch_size=128, rate=1.0)
    final_round = budget.stage(steps=1.5 * length, batch_size=256, rate=0.5)
    for stage, survivors in ((first_round, FINALISTS), (final_round, 1)):
        train(model, loss, fitting, thinned(validation), stage, criterion)
        ranking = _log_likelihood(model, validation).mean(0).argsort(descending=True, stable=True)
        model.keep(ranking[:survivors])
        model.align_style(fitting["x"], fitting["y"], fitting["domain"])
    return model


@torch.no_grad()
def _log_likelihood(model: Restarts, rows: Batch) -> Tensor:
    chunks = zip(*(rows[name].split(CHUNK) for name in ("x", "y", "domain")), strict=True)
    return torch.cat([model(*chunk) for chunk in chunks])


class Options(SharedOptions):
    """The keys of the section `identify` that this identifier reads."""

    deep_flow: SearchSettings = SearchSettings()


class DeepFlow(Storable, name="deep_flow"):
    """Standardises x, and passes it through an invertible encoder."""

    def __init__(self, scale: Scale, encoder: ExactEncoder) -> None:
        super().__init__()
        self.scale = scale
        self.encoder = encoder
        self.latents = encoder.whiten.axes.shape[1]

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return z, which depends on x alone."""
        return self.encoder(self.scale(x))

    def decode(self, z: Tensor) -> Tensor:
        return self.scale.inverse(self.encoder.decode(z))


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Recover as many latents as x has independent directions."""
    scale = Scale(data.shape).fit(data.x[~data.validation])
    fitting, validation = (map_x(scale, rows) for rows in batches(data))
    count = spanned_dimensions(fitting["x"])
    if not count:
        raise DataError("Cannot find any latents: x is the same in every training row.")
    sizes = Sizes(content=0, style=count, classes=len(data.classes), domains=len(data.domains))
    budget = Budget(options.deep_flow, len(fitting["y"]))
    with seeded(seed):
        encoder, notes = search(sizes, fitting, validation, budget)
    model = DeepFlow(scale, encoder).eval()
    latents = Latents(
        apply(model.encode, data.x),
        linear=encoder.flow.depth == 0,
        warnings=too_few_conditions(data, count, statistics=2),
        notes=notes,
    )
    return Identified(latents, model, History())
