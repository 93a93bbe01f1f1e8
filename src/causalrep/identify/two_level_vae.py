"""The content/style paper's recipe, as printed."""

from causalrep.core.config import NetworkSettings
from causalrep.core.dataset import Dataset
from causalrep.core.latents import Latents
from causalrep.identify.content_style_settings import LatentSearchSettings, TwoLevelVAESettings
from causalrep.identify.variability import check_blocks, variability_warnings
from causalrep.nn.latent_search import LatentOptimised
from causalrep.nn.results import Identified
from causalrep.nn.store import Storable
from causalrep.nn.train import Batch, History, apply, batches, seeded, train
from causalrep.nn.two_level_vae import TwoLevelVAE


def identify(data: Dataset, settings: TwoLevelVAESettings, network: NetworkSettings, seed: int) -> Identified:
    """Train the VAE, its flows and its classifier together, by Eq. 14."""
    with seeded(seed):
        model = build_vae(data, settings, network)

        def loss(batch: Batch) -> Batch:
            return model.run(batch, settings.alpha, settings.beta).terms

        history = train(model, loss, *batches(data), settings.train)
    return identified(data, model, history)


def untrained(
    data: Dataset, settings: TwoLevelVAESettings, network: NetworkSettings, seed: int
) -> Identified:
    """The same model at its initial weights: the floor that any recovery has to beat."""
    with seeded(seed):
        model = build_vae(data, settings, network)
    return identified(data, model.eval(), History())


def latent_optimised(model: TwoLevelVAE, settings: LatentSearchSettings) -> Storable:
    """The predictor that `settings` asks for: by Eq. 35 if it is enabled, or else through the encoder."""
    if not settings.enabled:
        return model
    return LatentOptimised(model, **settings.model_dump(exclude={"enabled"})).eval()


def build_vae(data: Dataset, settings: TwoLevelVAESettings, network: NetworkSettings) -> TwoLevelVAE:
    """A new model, scaled to the training rows. Its weights come from torch's random state."""
    check_blocks(data, settings.content, settings.style)
    model = TwoLevelVAE(
        data.shape,
        settings.content,
        settings.style,
        len(data.classes),
        len(data.domains),
        settings.style_flow,
        channels=network.channels if settings.network == "small" else None,
        hidden=network.hidden,
        augment=network.augment,
    )
    model.scale.fit(data.x[~data.validation])
    return model


def identified(data: Dataset, model: TwoLevelVAE, history: History) -> Identified:
    """The result for a model in evaluation mode."""
    content, style = model.sizes
    latents = Latents(
        apply(model.encode, data.x), content=content, warnings=variability_warnings(data, style)
    )
    return Identified(latents, model, history)
