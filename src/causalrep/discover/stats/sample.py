"""The rows and columns that reach the tests, and the six tests of one latent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causalrep.core.causes import Evidence
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DataError
from causalrep.core.latents import Latents
from causalrep.core.linear import standardise
from causalrep.discover.settings import MIN_ROWS
from causalrep.discover.stats.independence import Result, independence


@dataclass(frozen=True)
class Sample:
    """Shuffled rows, with categories as integers and quantities standardised.

    `unusable` says, for each column of z that must not be tested, why.
    """

    z: Array
    y: Array
    domain: Array
    unusable: dict[int, str]

    @property
    def usable(self) -> list[int]:
        """The latents that can be tested."""
        return [latent for latent in range(self.z.shape[1]) if latent not in self.unusable]

    @cached_property
    def target_shift(self) -> Result:
        """The test of y against the domain, which every latent shares."""
        return independence(self.y, self.domain)

    def six_tests(self, latent: int, alpha: float, min_effect: float) -> dict[str, Evidence]:
        """Run one latent's tests, with p-values corrected for those of every latent."""
        z = self.z[:, latent]
        y = self.y
        domain = self.domain
        results = {
            "z,y": independence(z, y),
            "z,domain": independence(z, domain),
            "y,domain": self.target_shift,
            "z,y|domain": independence(z, y, domain),
            "z,domain|y": independence(z, domain, y),
            "y,domain|z": independence(y, domain, z),
        }
        count = 5 * len(self.usable) + 1
        return {name: weigh(result, alpha, min_effect, count) for name, result in results.items()}

    def invariance(self, latents: list[int]) -> Result:
        """Null: y is independent of the domain, given these latents together."""
        if not latents:
            return self.target_shift
        return independence(self.y, self.domain, self.z[:, latents])


def weigh(result: Result, alpha: float, min_effect: float, count: int = 1) -> Evidence:
    """Call a result dependent if it is large, and significant among `count` tests (Bonferroni)."""
    p_value = min(1.0, result.p_value * count)
    dependent = p_value < alpha and result.effect >= min_effect
    return Evidence(p_value=p_value, effect=result.effect, dependent=dependent)


def draw(latents: Latents, data: Dataset, max_rows: int, seed: int) -> Sample:
    """Check the input, and take at most `max_rows` rows of it."""
    _check(latents, data)
    rows = rows_to_test(data, max_rows, seed)
    z = latents.z[rows]
    y = data.y[rows]
    return Sample(
        z=z.astype(int) if latents.categorical else standardise(z),
        y=y.astype(int) if data.classes else standardise(y),
        domain=data.domain[rows].astype(int),
        unusable=_unusable(z, latents.collapsed),
    )


def _check(latents: Latents, data: Dataset) -> None:
    z = latents.z
    if z.ndim != 2 or len(z) != len(data) or not z.shape[1]:
        raise DataError(
            f"The latents must be ({len(data)}, k), one row per row of data, not {z.shape}."
        )
    if not np.isfinite(z).all():
        broken = np.flatnonzero(~np.isfinite(z).all(axis=0)).tolist()
        raise DataError(
            f"Latents {broken} hold missing or infinite values, so they cannot be tested."
        )
    check_rows(data)


def check_rows(data: Dataset) -> None:
    """Refuse too few rows, a single domain, or a constant target."""
    if len(data) < MIN_ROWS:
        raise DataError(
            f"Discovery needs at least {MIN_ROWS} training rows, but there are {len(data)}."
        )
    if data.cluster is not None and (groups := len(np.unique(data.cluster))) < MIN_ROWS:
        raise DataError(
            f"Discovery needs at least {MIN_ROWS} groups of rows, but there are {groups}. A "
            "group is one patient or the like, and not a whole domain."
        )
    if len(np.unique(data.domain)) < 2:
        raise DataError(
            "Discovery compares domains, so it needs at least two, but all rows come from one."
        )
    if len(np.unique(data.y)) < 2:
        raise DataError(
            "The target has the same value in every training row, so it has no cause to find."
        )


def rows_to_test(data: Dataset, count: int, seed: int) -> Array:
    """Draw at most `count` rows, and only one of each cluster, as the tests need independence."""
    rng = np.random.default_rng(seed)
    if data.cluster is None:
        return even_rows(data.domain, count, rng)
    shuffled = rng.permutation(len(data))
    rows = shuffled[np.unique(data.cluster[shuffled], return_index=True)[1]]
    check_rows(data.take(rows))
    return rows[even_rows(data.domain[rows], count, rng)]


def even_rows(domain: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw random rows from the domains in turn, so that a small domain is not thinned away."""
    turn = np.zeros(len(domain))
    for k in np.unique(domain):
        turn[domain == k] = rng.permutation(int((domain == k).sum()))
    return rng.permutation(np.argsort(turn, kind="stable")[:count])


def _unusable(z: Array, collapsed: list[int]) -> dict[int, str]:
    """Return, for each latent that must not be tested, the reason."""
    reasons: dict[int, str] = {}
    first: dict[bytes, int] = {}
    for latent, column in enumerate(z.T.astype(np.float64)):
        if latent in collapsed:
            reasons[latent] = "it has collapsed, and carries nothing of the observation"
        elif np.ptp(column) <= 1e-12 * np.abs(column).max():
            reasons[latent] = "it is constant"
        elif (original := first.setdefault(column.tobytes(), latent)) != latent:
            reasons[latent] = f"it repeats latent {original}, whose verdict stands for both"
    return reasons
