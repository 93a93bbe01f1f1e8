"""Plain supervised fits, which both the methods and the baselines build on."""

from collections.abc import Callable, Mapping

import numpy as np
from torch import Tensor, nn

from causalrep.core.dataset import Array, Dataset
from causalrep.core.linear import centre_and_spread
from causalrep.core.results import Fitted
from causalrep.core.training import PredictorSettings
from causalrep.nn.predictor import Affine, Network
from causalrep.nn.rows import Batch, apply, batch_loss, batches, seeded
from causalrep.train.loop import train

# Directions of x that are this much thinner than the widest are float32 rounding, not signal.
RANK_TOLERANCE = 1e-5


def fit_affine(x: Array, targets: Array, weights: Array | None = None) -> Affine:
    """Return the least-squares map from x to (n, k) targets."""
    x = x.reshape(len(x), -1).astype(np.float64)
    centre, spread = centre_and_spread(x)
    offset = np.average(targets, 0, weights)
    roots: Array | float = 1.0
    if weights is not None:
        centre = np.average(x, 0, weights)
        roots = np.sqrt(weights)[:, None]
    design = roots * (x - centre) / spread
    slopes, *_ = np.linalg.lstsq(design, roots * (targets - offset), rcond=RANK_TOLERANCE)
    return Affine.of(centre, slopes / spread[:, None], offset)


class Risk(nn.Module):
    """What `fit_network` minimises: the plain risk, unless a subclass overrides `forward`.

    A batch holds "x", "y" and "domain". A y that is a quantity arrives standardised. Parameters
    that a subclass adds, such as a critic's, are trained with the network's.

    Parameters
    ----------
    network : Network
        The predictor. `network.features(x)` is its last hidden layer, and `network.head` takes
        that to the outputs.

    Attributes
    ----------
    keep_last : bool
        Whether training keeps the last weights, and not those of the lowest validation risk.

    Examples
    --------
    >>> class Halved(Risk):
    ...     def forward(self, batch):
    ...         return {"risk": self.plain(batch)["risk"] / 2}
    """

    keep_last = False

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def risk(self, features: Tensor, batch: Batch) -> Tensor:
        """Return each row's cross-entropy or squared error, given its hidden features."""
        return batch_loss(self.network.head(features), batch)

    def plain(self, batch: Batch) -> Batch:
        """Return the risk with no penalty, by which validation rows are scored."""
        return {"risk": self.risk(self.network.features(batch["x"]), batch)}

    def forward(self, batch: Batch) -> Batch:
        """Return the loss as named terms, each a number or one value per row."""
        return self.plain(batch)


class PenalisedRisk(Risk):
    """A `Risk` with a penalty, whose training keeps the last weights.

    A penalty gives up some training accuracy on purpose, and stopping at the lowest validation
    risk would undo that.

    Parameters
    ----------
    network : Network
        The predictor.

    Examples
    --------
    >>> class Sparse(PenalisedRisk):
    ...     def forward(self, batch):
    ...         features = self.network.features(batch["x"])
    ...         return {"risk": self.risk(features, batch), "size": 0.1 * features.abs().mean(1)}
    """

    keep_last = True


def fit_network(
    data: Dataset,
    settings: PredictorSettings,
    seed: int,
    objective: Callable[[Network], Risk] = Risk,
    *,
    targets: Array | None = None,
    extra: Mapping[str, Array] | None = None,
) -> Fitted:
    """Train a network to predict y from x.

    Parameters
    ----------
    data : Dataset
        The rows of the training domains, some of them marked for validation.
    settings : PredictorSettings
        The network's shape, and the budget of its training.
    seed : int
        The seed of the first weights and of the batches.
    objective : callable, default=Risk
        From the new network to the `Risk` that it minimises.
    targets : array of shape (n, k), optional
        Real numbers to predict in place of y.
    extra : mapping of str to array, optional
        Further columns of each batch. Rows are drawn in proportion to a "weight" column, and an
        "offset" column is added to the logits in the risk.

    Returns
    -------
    Fitted
        The network and its training curve.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)[:, None]
    >>> data = Dataset(x, 2 * x[:, 0], np.zeros(50, int), np.arange(50) % 5 == 0, ("site",))
    >>> fit_network(data, PredictorSettings(), seed=0).model.predict(x).shape
    (50, 1)
    """
    columns = dict(extra or {})
    if targets is None and not data.classes:
        targets = data.y[:, None].astype(np.float32)
    with seeded(seed):
        outputs = data.outputs if targets is None else targets.shape[1]
        network = Network.around(data.x[~data.validation], outputs, settings.network)
        if targets is not None:
            network.target.fit(targets[~data.validation])
            columns["y"] = apply(network.target, targets)
        risk = objective(network)
        fitting, validation = batches(data, **columns)
        history = train(
            model=risk,
            loss=risk,
            fitting=fitting,
            validation=validation,
            settings=settings.train,
            criterion=risk.plain,
            keep_last=risk.keep_last,
        )
        return Fitted(network, history)
