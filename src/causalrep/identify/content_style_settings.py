"""Settings of the two content/style identifiers. Reading them needs no torch."""

from typing import Literal

from causalrep.core.config import Count, Natural, NonNegative, Positive, Settings, TrainSettings


class ContentStyleSettings(Settings):
    """Ours, on vectors. `content` and `style` are the sizes of the two blocks."""

    content: Count = 2
    style: Count = 2


class LatentSearchSettings(Settings):
    """Test-time latent optimisation (Eq. 35): the best of `draws` points, then `steps` of Adam.

    It replaces the encoder in prediction only if `enabled`. The penalties are the equation's λ.
    """

    enabled: bool = False
    draws: Count = 10
    steps: Natural = 100
    learning_rate: Positive = 0.007
    content_penalty: NonNegative = 0.01
    style_penalty: NonNegative = 0.01


class TwoLevelVAESettings(Settings):
    """The paper's model. The loss is cross-entropy + alpha · (reconstruction + beta · KL).

    network: for images, the networks of Appendix E.2, or the small trunk that the other methods use.
    """

    content: Count = 2
    style: Count = 2
    alpha: Positive = 1.0
    beta: NonNegative = 0.1
    style_flow: Literal["spline", "sigmoidal"] = "spline"
    network: Literal["paper", "small"] = "paper"
    train: TrainSettings = TrainSettings(epochs=50, batch_size=512, learning_rate=0.002, weight_decay=1e-4)
    latent_search: LatentSearchSettings = LatentSearchSettings()
