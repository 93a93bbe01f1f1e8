"""Settings of our content/style identifier."""

from typing import Literal

from causalrep.core.balancing import BalanceSettings
from causalrep.core.config import Count, NonNegative, Positive, Probability, Settings
from causalrep.core.plugins import SharedOptions
from causalrep.identify._flows.settings import SearchSettings
from causalrep.identify.contrast.settings import ContrastSettings
from causalrep.identify.two_level_vae.settings import TwoLevelVAESettings


class ContentStyleSettings(SearchSettings):
    """Settings of our content/style model on vectors.

    Parameters
    ----------
    content, style : int, default=2
        The sizes of the two blocks.
    style_flow : {"spline", "sigmoidal"}, default="spline"
        The flow in the prior of style.
    autoencoder_restarts : int, default=8
        How many linear views are tried as the autoencoder's start, where x spans more dimensions
        than z.
    depths, restarts, steps, learning_rate
        The search for an invertible encoder, as in `SearchSettings`.

    Examples
    --------
    >>> ContentStyleSettings(content=3, depths=[0]).style
    2
    """

    content: Count = 2
    style: Count = 2
    style_flow: Literal["spline", "sigmoidal"] = "spline"
    autoencoder_restarts: Count = 8


class LinearBlockSettings(Settings):
    """Settings of our content/style model on a backbone's features.

    Content has one dimension fewer than there are classes.

    Parameters
    ----------
    style : int, default=4
        The size of the style block.
    shrinkage : float, default=0.5
        How far the covariance within a class is pulled towards a sphere.
    shift : float, default=0.5
        How much a new domain is expected to move a class, in units of how much the training
        domains do.

    Examples
    --------
    >>> LinearBlockSettings(shift=2.0).shrinkage
    0.5
    """

    style: Count = 4
    shrinkage: Probability = 0.5
    shift: NonNegative = 0.5


class AnchoredSettings(Settings):
    """Settings of our content/style model on images. `two_level_vae` sets its blocks and flows.

    Parameters
    ----------
    alpha : float, default=0.0003
        The weight of the VAE's loss beside the classifier's.
    beta : float, default=1.0
        The weight of the KL divergence within the VAE's loss.
    swap : float, default=30.0
        The weight, also within the VAE's loss, on a picture showing the style that it is given.
    balance : BalanceSettings
        How the classifier is balanced against the style state.

    Examples
    --------
    >>> AnchoredSettings(swap=0).beta
    1.0
    """

    alpha: Positive = 0.0003
    beta: NonNegative = 1.0
    swap: NonNegative = 30.0
    balance: BalanceSettings = BalanceSettings()


class Options(SharedOptions):
    """The keys of the section `identify` that this identifier reads."""

    content_style: ContentStyleSettings = ContentStyleSettings()
    linear_blocks: LinearBlockSettings = LinearBlockSettings()
    anchored: AnchoredSettings = AnchoredSettings()
    contrast: ContrastSettings = ContrastSettings()
    two_level_vae: TwoLevelVAESettings = TwoLevelVAESettings()
