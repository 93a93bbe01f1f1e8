"""How much evidence discovery asks for."""

from pydantic import Field

from causalrep.core.config import Fraction, Probability, Settings, Whole

MIN_ROWS = 30


class DiscoverSettings(Settings):
    """Thresholds, and the budget of rows.

    alpha: the chance of any false alarm among all the tests of all the latents.
    min_effect: a dependence weaker than this, on the scale of a correlation, counts as none.
    min_state_effect: the same for a style state. It is lower, since balancing a harmless state costs little.
    max_rows: the most rows that a kernel test sees. A style state is tested on every row.
    """

    alpha: Fraction = 0.01
    min_effect: Probability = 0.06
    min_state_effect: Probability = 0.04
    max_rows: Whole = Field(default=10_000, ge=MIN_ROWS)
