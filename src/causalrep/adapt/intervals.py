"""Prediction intervals for a quantity, from the errors at sites that the model had not seen."""

from collections.abc import Sequence
from numbers import Real
from typing import Self

import numpy as np
from pydantic import BaseModel

from causalrep.adapt.rows import Rows
from causalrep.core.errors import ConfigError

USUAL_COVERAGE = 0.9
LEVELS = np.concatenate([np.linspace(0, 0.75, 16), np.linspace(0.8, 1, 41)])
FULL_SITE = 20  # A site with fewer rows counts for less than a whole site.


class Errors(BaseModel):
    """A quantity's absolute errors, with each site counting alike.

    Attributes
    ----------
    quantiles : list of float
        At `LEVELS`.
    size : float
        Their root mean square.
    at_new_sites : bool
        False if they are those of validation rows, whose sites the model knew.
    """

    quantiles: list[float]
    size: float
    at_new_sites: bool

    @classmethod
    def of(cls, sites: Sequence[Rows], at_new_sites: bool) -> Self:
        """As in split conformal prediction, the levels are raised by 1 / n for the row to come."""
        errors = np.concatenate([np.sqrt(site.squared_errors) for site in sites])
        weights = np.concatenate([site.weights / max(site.count, FULL_SITE) for site in sites])
        levels = np.minimum(LEVELS * (1 + 1 / len(errors)), 1)
        order = np.argsort(errors)
        shares = np.cumsum(weights[order]) / weights.sum()
        return cls(
            quantiles=np.interp(levels, shares, errors[order]).tolist(),
            size=float(np.sqrt(np.average(np.square(errors), weights=weights))),
            at_new_sites=at_new_sites,
        )

    def margin(self, coverage: float = USUAL_COVERAGE) -> float:
        """Return how far an interval reaches to each side of the prediction."""
        return float(np.interp(coverage, LEVELS, self.quantiles))


def check_coverage(coverage: object) -> None:
    """Refuse what is not a share between 0 and 1."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ConfigError(f"coverage should lie between 0 and 1, such as 0.9, and is {coverage!r}.")
