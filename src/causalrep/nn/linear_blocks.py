"""The content/style model with a linear mixing and Gaussian priors, which has a closed form.

It is Fisher's linear discriminant, with the spread between domains counted as noise.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import linalg, optimize
from torch import Tensor
from torch.nn import functional

from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DataError
from causalrep.core.predictors import fit_constant
from causalrep.nn.predictor import Affine
from causalrep.nn.storable import Storable


class LinearBlocks(Storable, name="linear_blocks"):
    """A linear map to z = [content, style], and a linear classifier on content.

    Each class's logit is the projection of content on that class's direction. In a new domain a
    class shows less strongly than in training, so content falls short of its class's mean. Its
    direction still tells the class, where its distance to the means would not.
    """

    def __init__(self, encoder: Affine, classifier: Affine) -> None:
        super().__init__()
        self.encoder = encoder
        self.classifier = classifier

    @classmethod
    def fit(cls, data: Dataset, style: int, shrinkage: float, shift: float) -> Self:
        """Fit the model x ~ N(mean of the class, within + shift · between).

        `between` is the covariance of a class's mean over domains. Content spans what tells classes
        apart under the summed covariance, so it is blind along the directions that domains move.
        Style is the `style` directions that they move most.
        """
        if data.is_image:
            raise DataError(
                "The linear content/style model needs frozen features in place of images."
            )
        means, seen, within, between = _moments(data.take(~data.validation))
        ridge = shrinkage * within.diagonal().mean() + 1e-9
        within = (1 - shrinkage) * within + ridge * np.eye(len(within))
        centre = means[seen].mean(0)
        whitening = np.linalg.inv(np.linalg.cholesky(within + shift * between)).T

        white_means = (means - centre) @ whitening * seen[:, None]
        content_size = max(1, seen.sum() - 1)
        content_axes = np.linalg.svd(white_means, full_matrices=False).Vh[:content_size].T
        lengths = np.linalg.norm(white_means, axis=1, keepdims=True) + 1e-12
        directions = white_means @ content_axes / lengths
        _, least_moved_first = linalg.eigh(between, within)
        style_axes = least_moved_first[:, ::-1][:, :style]
        encoder = Affine.of(centre, np.hstack([whitening @ content_axes, style_axes]))

        validation = data.take(data.validation)
        scores = (validation.x - centre) @ whitening @ content_axes @ directions.T
        log_shares = np.array(fit_constant(data).value)
        factor = _inverse_temperature(scores, log_shares, validation)
        classifier = Affine.of(np.zeros(content_axes.shape[1]), factor * directions.T, log_shares)
        return cls(encoder, classifier).eval()

    @property
    def content_size(self) -> int:
        return len(self.classifier.centre)

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return z, which depends on x alone."""
        return self.encoder(x)

    def content(self, x: Tensor) -> Tensor:
        """Return the content block of z."""
        return self.encoder(x)[:, : self.content_size]

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits of the classes."""
        return self.classifier(self.content(x))


class _Moments(NamedTuple):
    means: Array  # Each class's mean over its domains.
    seen: Array  # Whether each class has any rows.
    within: Array  # The covariance within a (class, domain) cell.
    between: Array  # The covariance of the cells' means about their class's.


def _moments(data: Dataset) -> _Moments:
    cells, cell = np.unique(np.column_stack([data.y, data.domain]), axis=0, return_inverse=True)
    cell_class = cells[:, 0]
    x = data.x.astype(np.float64)
    weights = np.ones(len(x)) if data.weights is None else data.weights / data.weights.mean()
    in_cells = [cell == index for index in range(len(cells))]
    cell_means = np.stack([np.average(x[rows], 0, weights[rows]) for rows in in_cells])
    members = cell_class == np.arange(len(data.classes))[:, None]
    means = members @ cell_means / np.maximum(members.sum(1, keepdims=True), 1)
    noise = (x - cell_means[cell]) * np.sqrt(weights)[:, None]
    shifts = cell_means - means[cell_class]
    within = noise.T @ noise / len(noise)
    between = shifts.T @ shifts / len(shifts)
    return _Moments(means, members.any(1), within, between)


def _inverse_temperature(scores: Array, log_shares: Array, rows: Dataset) -> float:
    """Return the factor on the scores that gives the least cross-entropy."""

    def loss(log_factor: float) -> float:
        logits = torch.tensor(np.exp(log_factor) * scores + log_shares)
        losses = functional.cross_entropy(logits, torch.tensor(rows.y), reduction="none")
        return float(np.average(losses.numpy(), weights=rows.weights))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-6, 3)).x))
