"""How much evidence discovery asks for."""

from pydantic import Field

from causalrep.core.config import Fraction, NonNegative, Probability, Whole
from causalrep.core.plugins import SharedOptions

MIN_ROWS = 30


class DiscoverSettings(SharedOptions):
    """The thresholds of discovery, and its budget of rows.

    An effect says how much a link to the target differs between domains, on the scale of a
    correlation. Lower thresholds remove more, at the price of accuracy where nothing shifts.

    Parameters
    ----------
    alpha : float
        The chance of any false alarm among all the tests of all the latents.
    min_effect : float
        A dependence weaker than this, on the scale of a correlation, counts as none.
    max_rows : int
        The most rows that a kernel test sees.
    copy_effect : float
        The effect from which a column or a direction goes, if it follows from the target.
    min_state_effect : float
        The same for states. It is lower, since balancing a harmless state costs little.
    drop_effect : float
        The effect from which anything goes, even a cause. A plain copy's noise must differ as much.
    flag_effect : float
        The effect from which a column that is kept is flagged.
    min_link : float
        What has a weaker partial correlation with the target cannot mislead much, and stays.
    max_price : float
        A removal may raise the log of the error by at most this times the squared effect.

    Examples
    --------
    >>> DiscoverSettings(drop_effect=0.25).alpha
    0.01
    """

    alpha: Fraction = 0.01
    min_effect: Probability = 0.06
    min_state_effect: Probability = 0.04
    max_rows: Whole = Field(default=10_000, ge=MIN_ROWS)
    drop_effect: NonNegative = 0.35
    copy_effect: NonNegative = 0.1
    flag_effect: NonNegative = 0.12
    min_link: Probability = 0.25
    max_price: NonNegative = 70.0
