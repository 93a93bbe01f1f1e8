"""Our identifier for ICRL: an encoder with an exact likelihood, linear where that is enough.

It assumes what the iVAE does: the latents are independent given y and the domain.

1. Principal components give x coordinates c, in which it lies on a surface of z's dimension.
2. The linear encoder has a closed form: joint diagonalisation of the groups' covariances, as in
   Pham and Cardoso (2001).
3. A nonlinear encoder starts from it, and maximises log p(z | y, domain) + log det ∂z/∂c. It is
   used only if it is clearly better on the validation rows.
"""

import copy
import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from sklearn.manifold import Isomap
from torch import Tensor, nn
from torch.nn import functional

from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DataError
from causalrep.core.latents import Latents
from causalrep.core.linear import centre_and_spread
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import History, Identified
from causalrep.core.suits import ANY_TARGET, Suits
from causalrep.core.training import PredictorSettings
from causalrep.identify._conditions import too_few_conditions
from causalrep.identify._diagonalise import joint_diagonaliser, leak_variances
from causalrep.identify._surfaces import ROUGHNESS, FlowSettings, count_latents, tangent_planes
from causalrep.nn.predictor import Affine, Autoencoder
from causalrep.nn.rows import Batch, apply, batches, clearly_lower, row_losses, seeded
from causalrep.nn.storable import Storable
from causalrep.train.loop import train
from causalrep.train.supervised import RANK_TOLERANCE, fit_affine, fit_network

SHARPNESS = 3.0  # Of the softplus.
THINNEST = 0.01  # Bounds the loss where the mixing flattens a direction, as a dead ReLU does.

STACKS = True
# It needs the covariance of all of a row's values.
SUITS = Suits(targets=ANY_TARGET, most_values=3 * 64 * 64)

# Keeps the likelihood finite where a latent is an exact function of y.
VARIANCE_FLOOR = 1e-8
MOST_COUNTED = 16  # The most latents, where their number is estimated.

SPARE_DIRECTIONS = 16  # The most directions that are kept beyond one per latent.
ISOMAP_ROWS = 500


class Unmixing(Storable, name="unmixing"):
    """An encoder from a chart c of x to z, with a Gaussian prior on z.

        z = c·W + softplus(c·U + b)·V        z | y, domain ~ N(a + s·y, diag σ²)

    W, U, b and V are `linear`, `into`, `bias` and `out`. V starts at zero, so the model starts
    linear. `prior` holds a, s and log σ for each group: a domain, or else a (domain, class) pair,
    whose s is unused.
    """

    def __init__(
        self, chart: Affine, latents: int, hidden: int, classes: int, domains: int
    ) -> None:
        super().__init__()
        self.chart = chart
        self.classes = classes
        size = len(chart.offset)
        self.linear = nn.Parameter(torch.eye(size, latents))
        self.into = nn.Parameter(torch.randn(size, hidden) / size**0.5)
        self.bias = nn.Parameter(0.7 * torch.randn(hidden))
        self.out = nn.Parameter(torch.zeros(hidden, latents))
        self.prior = nn.Parameter(torch.zeros(domains * (classes or 1), 3, latents))

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return z, which depends on x alone."""
        z, _ = self.unmix(self.chart(x))
        return z

    def unmix(self, chart: Tensor) -> tuple[Tensor, Tensor]:
        """Return z, and its Jacobian as (rows, coordinates, latents)."""
        inner = chart @ self.into + self.bias
        z = chart @ self.linear + functional.softplus(inner, SHARPNESS) @ self.out
        unit_jacobians = (self.into.T[:, :, None] * self.out[:, None]).flatten(1)
        curved_part = torch.sigmoid(SHARPNESS * inner) @ unit_jacobians
        return z, self.linear + curved_part.unflatten(1, self.linear.shape)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Return −log p(c | y, domain), less a constant, on the batch's "tangent" planes."""
        z, jacobian = self.unmix(self.chart(batch["x"]))
        # The log of a signed determinant. With |det|, folding the surface in two would raise the
        # likelihood.
        determinants = _determinants(batch["tangent"].mT @ jacobian)
        log_volume = torch.asinh(determinants / THINNEST) + math.log(THINNEST / 2)
        group = batch["domain"] * self.classes + batch["y"] if self.classes else batch["domain"]
        offset, slope, log_scale = self.prior.index_select(0, group).unbind(1)
        mean = offset if self.classes else offset + slope * batch["y"][:, None]
        return {
            "prior": (((z - mean) / log_scale.exp()).square() / 2 + log_scale).sum(1),
            "volume": -log_volume,
        }

    def curvature(self) -> Tensor:
        """Return the size of the nonlinear part, which is zero for a linear model."""
        return (self.into.norm(dim=0) * self.out.norm(dim=1)).sum()


def _determinants(matrices: Tensor) -> Tensor:
    """Return each matrix's determinant."""
    if matrices.shape[-1] != 2:
        return torch.linalg.det(matrices)
    # At 2 × 2, the usual size, the formula is far quicker than a factorisation.
    a, b, c, d = matrices.flatten(-2).unbind(-1)
    return a * d - b * c


class Options(SharedOptions):
    """The keys of the section `identify` that this identifier reads."""

    flow: FlowSettings = FlowSettings()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Recover latents that are independent given y and the domain."""
    return _with_decoder(fit_unmixing(data, options.flow, seed), data, seed)


def _with_decoder(identified: Identified, data: Dataset, seed: int) -> Identified:
    """Regress x on the latents. The encoder has no inverse where x has more columns than z."""
    z = identified.latents.z
    flat = data.x.reshape(len(data), -1).astype(np.float32)
    if identified.latents.linear:
        decoder = fit_affine(z, flat)
    else:
        decoder = fit_network(replace(data, x=z), PredictorSettings(), seed, targets=flat).model
    model = Autoencoder(identified.model, decoder, z.shape[1], data.shape)
    return replace(identified, model=model.eval())


def fit_unmixing(
    data: Dataset, settings: FlowSettings, seed: int, may_curve: bool = True
) -> Identified:
    """Recover the latents. Unless it `may_curve`, only the linear model is tried."""
    if not data.classes:
        data = replace(data, y=(data.y - data.y.mean()) / (data.y.std() or 1.0))
    count = settings.latents or min(count_latents(data), MOST_COUNTED)
    chart = find_chart(data, count)
    with seeded(seed):
        linear = Unmixing(
            chart.coordinates, count, settings.hidden, len(data.classes), len(data.domains)
        )
        _solve_linear(linear, data.take(~data.validation), chart.flattening)
        tangents = _oriented(chart.tangents, linear.linear.detach().numpy())
        fitting, validation = batches(data, tangent=tangents)
        curved = copy.deepcopy(linear)
        history = _train_curved(curved, fitting, validation, settings) if may_curve else History()
    linear_losses = row_losses(linear.loss, validation)
    curved_losses = row_losses(curved.loss, validation)
    is_linear = not clearly_lower(curved_losses, linear_losses)
    # With nothing left to choose, the validation rows can help a linear model too.
    leaks = _solve_linear(linear, data, chart.flattening).tolist() if is_linear else []
    model = linear.eval() if is_linear else curved
    latents = Latents(
        apply(model.encode, data.x, data.y, data.domain),
        linear=is_linear,
        warnings=too_few_conditions(data, count, statistics=2),
        notes={
            "linear_loss": linear_losses.mean().item(),
            "nonlinear_loss": curved_losses.mean().item(),
        },
        leak_variances=leaks,
    )
    return Identified(latents, model, History() if is_linear else history)


def _train_curved(
    model: Unmixing, fitting: Batch, validation: Batch, settings: FlowSettings
) -> History:
    """Train the whole model by likelihood, with a penalty on its nonlinear part."""

    def loss(batch: Batch) -> dict[str, Tensor]:
        return model.loss(batch) | {"curvature": settings.curvature_penalty * model.curvature()}

    return train(model, loss, fitting, validation, settings.train, model.loss)


def _oriented(tangents: Array, matrix: Array) -> Array:
    """Return the same planes, turned so that the linear map has a positive determinant on each."""
    tangents = tangents.copy()
    tangents[np.linalg.det(matrix.T @ tangents) < 0, :, 0] *= -1
    return tangents


@torch.no_grad()
def _solve_linear(model: Unmixing, data: Dataset, flattening: Array) -> Array:
    """Set the model's linear map and its prior to those with the highest likelihood.

    Returns how uncertain that map is, as `Latents.leak_variances`.
    """
    chart = apply(model.chart, data.x) @ flattening
    coefficients, covariances, counts = _regress_by_group(chart, data, len(model.prior))
    matrix = joint_diagonaliser(covariances, counts)
    matrix /= (chart @ matrix).std(0)
    variances = (matrix * (covariances @ matrix)).sum(1)
    log_scales = np.log(variances) / 2
    prior = np.concatenate([coefficients @ matrix, log_scales[:, None]], 1)
    model.linear.copy_(torch.tensor(flattening @ matrix))
    model.prior.copy_(torch.tensor(prior))
    return leak_variances(variances, counts)


def _regress_by_group(chart: Array, data: Dataset, groups: int) -> tuple[Array, Array, Array]:
    """Regress the chart on y within each of the prior's groups.

    Returns each group's intercept and slope, the covariance of its residuals, and its row count.
    """
    size = chart.shape[1]
    group = data.domain * len(data.classes) + data.y if data.classes else data.domain
    regressor = np.zeros(len(data)) if data.classes else data.y
    design = np.column_stack([np.ones(len(data)), regressor])
    coefficients = np.zeros((groups, 2, size))
    scatters = np.zeros((groups, size, size))
    for index in np.unique(group):
        rows = group == index
        coefficients[index] = np.linalg.lstsq(design[rows], chart[rows])[0]
        residuals = chart[rows] - design[rows] @ coefficients[index]
        scatters[index] = residuals.T @ residuals
    counts = np.bincount(group, minlength=groups)
    # One row's worth of the pooled covariance, so that a tiny or absent group is not singular.
    covariances = (scatters + scatters.sum(0) / len(data)) / (counts + 1)[:, None, None]
    return coefficients, covariances + VARIANCE_FLOOR * np.eye(size), counts


class Chart(NamedTuple):
    """Coordinates for x, and the surface that x lies on in them.

    Attributes
    ----------
    coordinates : Affine
        The map from x to its coordinates.
    tangents : array of shape (rows, coordinates, latents)
        An orthonormal basis of the surface at each row.
    flattening : array of shape (coordinates, latents)
        A projection that lays the surface flat without folding it.
    """

    coordinates: Affine
    tangents: Array
    flattening: Array


def find_chart(data: Dataset, latents: int) -> Chart:
    """Chart x by its principal components, of which the first `latents` are whitened.

    If x lies on a clean, curved surface, those alone may fold it onto itself, so further ones are
    kept and the tangent planes come from each row's neighbours. In noise, neighbours say nothing
    and the first ones serve.
    """
    centre, axes, deviations = _principal_components(data.x[~data.validation], latents)
    if len(deviations) > latents:
        # Halfway to white: a thin direction counts, without its rounding errors being blown up.
        scales = np.maximum(deviations, np.sqrt(deviations * deviations[latents - 1]))
        coordinates = Affine.of(centre, axes / scales)
        points = apply(coordinates, data.x)
        tangents, roughness = tangent_planes(points, latents)
        if roughness < ROUGHNESS:
            flattening = _flattening(points[~data.validation].astype(np.float64), latents)
            return Chart(coordinates, tangents, flattening)
    coordinates = Affine.of(centre, axes[:, :latents] / deviations[:latents])
    identity = np.eye(latents)
    return Chart(coordinates, np.broadcast_to(identity, (len(data), latents, latents)), identity)


def _principal_components(x: Array, latents: int) -> tuple[Array, Array, Array]:
    """Return the centre, the axes and their standard deviations, widest first.

    A table's columns are standardised first. An image's pixels share a unit, and keep it.
    """
    flat = x.reshape(len(x), -1).astype(np.float64)
    centre, spread = centre_and_spread(flat)
    if x.ndim > 2:
        spread[np.isfinite(spread)] = 1.0
    covariance = np.atleast_2d(np.cov((flat - centre) / spread, rowvar=False))
    variances, axes = np.linalg.eigh(covariance)
    rank = int((variances > RANK_TOLERANCE**2 * variances[-1]).sum())
    if rank < latents:
        raise DataError(f"Cannot find {latents} latents: x varies in only {rank} directions.")
    widest = np.argsort(-variances)[: min(rank, latents + SPARE_DIRECTIONS)]
    return centre, axes[:, widest] / spread[:, None], np.sqrt(variances[widest])


def _flattening(points: Array, latents: int) -> Array:
    """Return the linear map nearest to Isomap's embedding, scaled to unit variance."""
    stride = math.ceil(len(points) / ISOMAP_ROWS)
    points = points[::stride]
    isomap = Isomap(
        n_neighbors=min(6 * latents, len(points) - 1), n_components=latents, eigen_solver="dense"
    )
    # It warns as it joins far-apart domains, which is wanted.
    with warnings.catch_warnings(action="ignore"):
        embedded = isomap.fit_transform(points)
    gram = points.T @ points + 1e-3 * len(points) * np.eye(points.shape[1])
    projection = np.linalg.solve(gram, points.T @ embedded)
    return projection / (points @ projection).std(0)
