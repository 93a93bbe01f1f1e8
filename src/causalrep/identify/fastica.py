"""Linear ICA by FastICA (Hyvärinen, 1999), which reads neither y nor the domain: a baseline."""

import warnings

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from causalrep.core.config import Count, Settings
from causalrep.core.dataset import Dataset
from causalrep.core.errors import DataError
from causalrep.core.latents import Latents
from causalrep.core.linear import standardise
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import Identified
from causalrep.core.suits import ANY_TARGET, Suits
from causalrep.core.training import PredictorSettings
from causalrep.nn.predictor import Affine, Autoencoder
from causalrep.nn.rows import apply
from causalrep.nn.storable import Storable
from causalrep.train.supervised import RANK_TOLERANCE

SUITS = Suits(inputs=("table", "features"), targets=ANY_TARGET)


class FastICASettings(Settings):
    """Settings of FastICA.

    Parameters
    ----------
    latents : int, optional
        How many sources to recover. By default, as many as x has independent directions.
    iterations : int, default=1000
        The most fixed-point iterations.
    """

    latents: Count | None = None
    iterations: Count = 1000


class Options(SharedOptions):
    """The keys of the section `identify` that this identifier reads."""

    fastica: FastICASettings = FastICASettings()


class LinearEncoder(Storable, name="linear_encoder"):
    """An affine map from x to z."""

    def __init__(self, unmixing: Affine) -> None:
        super().__init__()
        self.unmixing = unmixing

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return z, which depends on x alone."""
        return self.unmixing(x)


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Find the linear functions of x that are least Gaussian."""
    settings = options.fastica
    rank = int(np.linalg.matrix_rank(standardise(data.x), rtol=RANK_TOLERANCE))
    count = settings.latents or max(rank, 1)
    if count > rank:
        raise DataError(f"Cannot find {count} latents: x varies in only {rank} directions.")
    ica = FastICA(count, max_iter=settings.iterations, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ica.fit(data.x.astype(np.float64))
    unfinished = f"FastICA did not converge in {settings.iterations} iterations."
    encoder = LinearEncoder(Affine.of(ica.mean_, ica.components_.T))
    decoder = Affine.of(np.zeros(count), ica.mixing_.T, ica.mean_)
    model = Autoencoder(encoder, decoder, count, data.shape).eval()
    latents = Latents(
        apply(model.encode, data.x),
        linear=True,
        warnings=[unfinished] if ica.n_iter_ == settings.iterations else [],
    )
    return Identified(latents, model)
