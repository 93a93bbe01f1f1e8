"""Plain supervised fits, which both the methods and the baselines build on."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from causalrep.core.config import PredictorSettings
from causalrep.core.dataset import Array, Dataset
from causalrep.nn.predictor import Affine, Constant, Network
from causalrep.nn.results import Fitted
from causalrep.nn.train import Batch, batches, seeded, train

# Directions of x that are this much thinner than the widest are float32 rounding, not signal.
RANK_TOLERANCE = 1e-5


def prediction_loss(output: Tensor, y: Tensor) -> Tensor:
    """Per row: cross-entropy if y holds class indices, else squared error."""
    if y.dtype == torch.int64:
        return functional.cross_entropy(output, y, reduction="none")
    return (output - y.view_as(output)).square().mean(1)


def fit_constant(data: Dataset) -> Constant:
    """The mean of y, or the log of each class's share."""
    if not data.classes:
        return Constant([float(data.y.mean())])
    counts = np.bincount(data.y, minlength=len(data.classes)) + 0.5
    return Constant(np.log(counts / counts.sum()).tolist())


def fit_affine(x: Array, targets: Array) -> Affine:
    """Least squares from x to (n, k) targets."""
    x = x.reshape(len(x), -1).astype(np.float64)
    centre, spread = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), 1.0)
    slopes = np.linalg.lstsq((x - centre) / spread, targets - targets.mean(0), rcond=RANK_TOLERANCE)[0]
    return Affine.of(centre, slopes / spread[:, None], targets.mean(0))


def fit_network(
    data: Dataset,
    settings: PredictorSettings,
    seed: int,
    weights: Array | None = None,
    targets: Array | None = None,
) -> Fitted:
    """Minimise the risk of predicting y, or else (n, k) real `targets`. Rows are drawn by their `weights`."""
    if targets is None and not data.classes:
        targets = data.y[:, None].astype(np.float32)
    extra = {name: column for name, column in (("weight", weights), ("y", targets)) if column is not None}
    with seeded(seed):
        outputs = data.outputs if targets is None else targets.shape[1]
        network = Network.around(data.x[~data.validation], outputs, settings.network)
        if targets is not None:
            network.target.fit(targets[~data.validation])
        unit = network.target.spread  # Real targets count in their own standard deviations.

        def loss(batch: Batch) -> dict[str, Tensor]:
            y = batch["y"] if targets is None else batch["y"] / unit
            return {"risk": prediction_loss(network(batch["x"]) / unit, y)}

        return Fitted(network, train(network, loss, *batches(data, **extra), settings.train))
