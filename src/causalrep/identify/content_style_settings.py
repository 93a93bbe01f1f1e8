"""Settings of the two content/style identifiers. Reading them needs no torch."""

from typing import Literal

from pydantic import Field

from causalrep.core.config import Count, Natural, NonNegative, Positive, Probability, Settings
from causalrep.core.training import TrainSettings


class ContentStyleSettings(Settings):
    """Ours, on vectors. `content` and `style` are the sizes of the two blocks.

    depths: the flows to try, by their number of nonlinear layers; 0 is linear. Each gets `restarts` starts.
    steps: of the first round of restarts. Every other stage takes a fixed multiple; few rows take fewer.
    """

    content: Count = 2
    style: Count = 2
    style_flow: Literal["spline", "sigmoidal"] = "spline"
    depths: list[Natural] = Field(default=[0, 2, 8], min_length=1)
    restarts: Count = 16
    steps: Count = 700
    learning_rate: Positive = 0.025


class LinearBlockSettings(Settings):
    """Ours, on a backbone's features. Content has one dimension fewer than there are classes.

    shrinkage: how far the covariance within a class is pulled towards a sphere.
    shift: how much a new domain is expected to move a class, in units of how much the training domains do.
    """

    style: Count = 4
    shrinkage: Probability = 0.5
    shift: NonNegative = 0.5


class TwoLevelVAESettings(Settings):
    """The paper's model. The loss is cross-entropy + alpha · (reconstruction + beta · KL)."""

    content: Count = 2
    style: Count = 2
    alpha: Positive = 1.0
    beta: NonNegative = 0.1
    style_flow: Literal["spline", "sigmoidal"] = "spline"
    train: TrainSettings = TrainSettings(
        epochs=50, min_steps=1000, batch_size=512, learning_rate=0.002, weight_decay=1e-4
    )
