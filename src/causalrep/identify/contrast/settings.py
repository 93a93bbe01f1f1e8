"""Settings of the search for style states."""

from pydantic import Field

from causalrep.core.config import Count, Settings, Whole
from causalrep.core.training import TrainSettings


class ContrastSettings(Settings):
    """Settings of the search for style states.

    Parameters
    ----------
    max_states : int, default=6
        The most states that the networks may find. Any other value than the default bounds the
        linear search too, in place of `states.max_states`.
    restarts : int, default=4
        How many networks are trained, each from a start of its own.
    train : TrainSettings
        The budget of each network.

    Examples
    --------
    >>> ContrastSettings(max_states=3).restarts
    4
    """

    max_states: Whole = Field(default=6, ge=2)
    restarts: Count = 4
    train: TrainSettings = TrainSettings(epochs=2, min_steps=300, learning_rate=0.02)
