"""Phase 3 for content and style. The identifier has fitted a classifier already, so none trains.

`adopt` classifies the encoder's content. The other two classify the content that a search of the
decoder finds for each row, by Eq. 35 of the content/style paper.
"""

from causalrep.core.causes import Causes
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import Fitted, Identified
from causalrep.core.training import LatentSearchSettings, PredictorSettings
from causalrep.nn.content_vae import ContentVAE
from causalrep.nn.latent_search import LatentOptimised, Start


class Options(SharedOptions):
    latent_search: LatentSearchSettings = LatentSearchSettings()


def adopt(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Return the identifier's model as the predictor."""
    if not identified.latents.content or identified.model is None:
        raise ConfigError("The fitter 'adopt' needs an identifier with a classifier of its own.")
    return Fitted(identified.model, weights=identified.weights)


def optimised(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Return a predictor that searches from the best of some draws of N(0, I), as printed."""
    return _search(data, identified, options.latent_search, start="standard_normal")


def from_encoder(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Search from the best of some draws of the row's posterior, which the paper does not do."""
    return _search(data, identified, options.latent_search, start="encoder")


def _search(
    data: Dataset, identified: Identified, settings: LatentSearchSettings, start: Start
) -> Fitted:
    """Return a predictor that searches the VAE's decoder for each row. Nothing is trained."""
    if not isinstance(identified.model, ContentVAE):
        raise ConfigError("A search for latents needs an identifier with a decoder to search.")
    model = LatentOptimised(identified.model, **settings.model_dump(), start=start).eval()
    return Fitted(model, notes=model.notes(data))
