"""Coordinates for x in which a likelihood over fewer latents than columns can be computed."""

from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DataError
from causalrep.nn.predictor import Affine
from causalrep.nn.supervised import RANK_TOLERANCE
from causalrep.nn.train import apply

SPARE = 16  # The most directions that are kept beyond one per latent.
NEIGHBOURS = 5  # Per latent.
# A surface is clean if a typical neighbourhood has less than this share of its variance off its tangent plane.
ROUGHNESS = 0.01


class Chart(NamedTuple):
    """`tangents` is (rows, coordinates, latents): an orthonormal basis of the surface at each row."""

    coordinates: Affine
    tangents: Array


def find_chart(data: Dataset, latents: int) -> Chart:
    """Principal components of x, of which the first `latents` are whitened.

    If x lies on a clean, curved surface, those alone may fold it onto itself, so further ones are kept and the
    tangent planes come from each row's neighbours. In noise, neighbours say nothing and the first ones serve.
    """
    centre, axes, deviations = _principal_components(data.x[~data.validation], latents)
    if len(deviations) > latents:
        # Halfway to white: a thin direction counts, without its rounding errors being blown up.
        scales = np.maximum(deviations, np.sqrt(deviations * deviations[latents - 1]))
        wide = Affine.of(centre, axes / scales)
        tangents, roughness = _tangents(apply(wide, data.x), latents)
        if roughness < ROUGHNESS:
            return Chart(wide, tangents)
    flat = Affine.of(centre, axes[:, :latents] / deviations[:latents])
    return Chart(flat, np.broadcast_to(np.eye(latents), (len(data), latents, latents)))


def _principal_components(x: Array, latents: int) -> tuple[Array, Array, Array]:
    """The centre, the axes and their standard deviations, widest first. A table's columns are standardised."""
    flat = x.reshape(len(x), -1).astype(np.float64)
    centre = flat.mean(0)
    spread = np.where(np.ptp(flat, axis=0) > 0, flat.std(0) if x.ndim == 2 else 1.0, np.inf)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((flat - centre) / spread, rowvar=False)))
    rank = int((variances > RANK_TOLERANCE**2 * variances[-1]).sum())
    if rank < latents:
        raise DataError(f"Cannot find {latents} latents: x varies in only {rank} directions.")
    widest = np.argsort(-variances)[: min(rank, latents + SPARE)]
    return centre, axes[:, widest] / spread[:, None], np.sqrt(variances[widest])


def _tangents(points: Array, latents: int) -> tuple[Array, float]:
    count = min(NEIGHBOURS * latents, len(points))
    near = points[NearestNeighbors(n_neighbors=count).fit(points).kneighbors(points, return_distance=False)]
    _, spreads, axes = np.linalg.svd(near - near.mean(1, keepdims=True), full_matrices=False)
    off_plane = np.square(spreads[:, latents:]).sum(1) / np.maximum(np.square(spreads).sum(1), 1e-30)
    return axes[:, :latents].transpose(0, 2, 1), float(np.median(off_plane))
