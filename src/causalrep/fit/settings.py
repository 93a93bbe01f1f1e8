"""Settings of each way to fit."""

from pydantic import Field

from causalrep.core.balancing import BalanceSettings
from causalrep.core.config import Count, Probability, Settings
from causalrep.core.training import LatentSearchSettings, NetworkSettings


class PaperFitSettings(Settings):
    """Φ and w of the ICRL paper's Appendix H."""

    phi: NetworkSettings = NetworkSettings(hidden=[6], channels=[32, 32, 32], trunk="icrl_paper")
    w_hidden: list[Count] = Field(default=[6])


class FitSettings(Settings):
    paper: PaperFitSettings = PaperFitSettings()
    min_recovery: Probability = 0.5
    balance: BalanceSettings = BalanceSettings()
    latent_search: LatentSearchSettings = LatentSearchSettings()
