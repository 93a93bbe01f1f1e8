"""What `unmixing` needs before it needs torch: its settings, and the dimension of x's surface."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from causalrep.core.config import Count, NonNegative, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.linear import standardise
from causalrep.core.training import TrainSettings

NEIGHBOURS_PER_LATENT = 5
ROUNDING = 1e-4  # A principal deviation below this share of the largest is no dimension.
COUNTING_ROWS = 2000
PROBED_ROWS = 300  # Of those, the ones whose neighbourhoods are looked at.
MOST_SURFACE_DIMENSIONS = 5  # When latents are counted.
# A surface is clean if a typical neighbourhood has less than this share of its variance off its
# tangent plane.
ROUGHNESS = 0.01
GAP = 4.0  # A ratio of neighbouring principal deviations that parts signal from noise.


class FlowSettings(Settings):
    """Settings of the unmixing encoder.

    Parameters
    ----------
    latents : int or None, default=2
        How many latents to recover. With None, their number is estimated from the data.
    hidden : int, default=16
        The width of the nonlinear model's softplus layer.
    curvature_penalty : float, default=0.01
        How strongly the nonlinear model is pulled towards a linear one.
    train : TrainSettings
        The nonlinear model's budget.
    """

    latents: Count | None = 2
    hidden: Count = 16
    curvature_penalty: NonNegative = 0.01
    train: TrainSettings = TrainSettings(
        epochs=10, min_steps=800, batch_size=256, learning_rate=0.02
    )


def count_latents(data: Dataset, most: int = MOST_SURFACE_DIMENSIONS) -> int:
    """Estimate the intrinsic dimension of x.

    That is the dimension of a clean surface that it lies on, up to `most`, or else the number of
    principal components before a wide gap, or else of all of them.
    """
    x = data.sample(COUNTING_ROWS, seed=0).x
    scores, deviations, _ = np.linalg.svd(standardise(x.reshape(len(x), -1)), full_matrices=False)
    rank = max(1, int((deviations > ROUNDING * deviations[0]).sum()))
    gaps = deviations[: rank - 1] / deviations[1:rank]
    # Past a gap, what is left must be slight, and hold more than the difference of two near copies.
    before_gaps = [count for count in range(2, rank - 1) if gaps[count - 1] > GAP]
    components = before_gaps[0] if before_gaps else rank
    points = scores[:, :components] * np.sqrt(deviations[:components])
    points = np.random.default_rng(0).permutation(points)
    for dimension in range(2, min(components, most + 1)):
        _, roughness = tangent_planes(points, dimension, PROBED_ROWS)
        if roughness < ROUGHNESS:
            return dimension
    return components


def tangent_planes(points: Array, latents: int, most: int | None = None) -> tuple[Array, float]:
    """Return the tangent planes at the first points, and the median share of variance off them."""
    count = min(NEIGHBOURS_PER_LATENT * latents, len(points))
    search = NearestNeighbors(n_neighbors=count).fit(points)
    neighbours = points[search.kneighbors(points[:most], return_distance=False)]
    centred = neighbours - neighbours.mean(1, keepdims=True)
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    variances = np.square(spreads)
    off_plane = variances[:, latents:].sum(1) / np.maximum(variances.sum(1), 1e-30)
    return axes[:, :latents].transpose(0, 2, 1), float(np.median(off_plane))
