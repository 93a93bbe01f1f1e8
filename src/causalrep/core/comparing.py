"""The rows on which domains are compared, and the test of whether a slope differs between them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from causalrep.core.dataset import Array, Dataset
from causalrep.core.linear import Components, in_largest, principal_components

# These bound the work. They decide nothing, but for how many rows are read.
MOST_CELLS = 8_000_000
MOST_CLASSES = 10
ROWS_PER_COMPONENT = 15
FEWEST_ROWS = 8  # Of a domain or a class that takes part.
FEWEST_DEPARTURES = 5
# A smaller share of the target's variance counts as no error, so its differences count as none.
LEAST_ERROR = 0.005
LEAST_SPREAD = 1e-3  # A domain with less of an input's variance says nothing of its slope.


class ChiSquared(NamedTuple):
    """A statistic that is about as large as its degrees of `freedom` if nothing differs."""

    statistic: float
    freedom: float

    @property
    def excess(self) -> float:
        return max(self.statistic - self.freedom, 0.0)

    @property
    def evidence(self) -> float:
        """About −2 log of the p-value, by Chernoff's bound, which never underflows."""
        ratio = max(self.statistic / self.freedom, 1) if self.freedom else 1
        return self.freedom * (ratio - 1 - math.log(ratio))

    def most_effect(self, rows: int) -> float:
        """Return the upper 95% bound on the excess for one row, on the scale of a correlation."""
        most = (math.sqrt(self.excess) + 1.645) ** 2 + 1.645 * math.sqrt(2 * self.freedom)
        return math.sqrt(most / rows)

    def after_search(self, dimensions: int) -> "ChiSquared":
        """Allow for a direction that was fitted, in so many dimensions, to make this large.

        Noise then reaches the largest eigenvalue of a Wishart matrix, (√freedom + √dimensions)².
        """
        return self._replace(freedom=(math.sqrt(self.freedom) + math.sqrt(dimensions)) ** 2)

    def p_value(self, tries: float = 1) -> float:
        """Return the p-value, with Bonferroni's correction for so many tries."""
        if not self.freedom:
            return 1.0
        return float(min(1.0, tries * chi2.sf(self.statistic, self.freedom)))


class Variation(NamedTuple):
    """How some correlations differ between domains. Each array has an entry for each pair.

    A squared effect is the variance over domains of a Fisher z, less what sampling noise adds.
    """

    statistics: Array
    freedoms: Array
    squared_effects: Array

    @property
    def test(self) -> ChiSquared:
        return ChiSquared(float(self.statistics.sum()), float(self.freedoms.sum()))

    @property
    def effect(self) -> float:
        return math.sqrt(max(self.squared_effects.sum(), 0))


@dataclass(frozen=True)
class Compared:
    """Independent rows, sorted by domain. `index` numbers them among all the training rows."""

    data: Dataset
    index: Array

    @classmethod
    def of(
        cls, data: Dataset, most: int, seed: int, among: Array | None = None, domains: int = 0
    ) -> "Compared":
        """Draw at most so many rows, evenly from the domains, and one of each cluster.

        They are drawn `among` the rows that are marked, and from so many of the largest `domains`.
        """
        is_usable = np.ones(len(data), bool) if among is None else among
        if data.weights is not None:
            is_usable = is_usable & (data.weights > 0)
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(is_usable))
        if data.cluster is not None:
            rows = rows[np.sort(np.unique(data.cluster[rows], return_index=True)[1])]
        if data.classes:
            rows = rows[in_largest(data.y[rows], MOST_CLASSES, FEWEST_ROWS)]
        rows = rows[in_largest(data.domain[rows], domains or len(data.domains), FEWEST_ROWS)]
        rows = rows[np.argsort(data.domain[rows], kind="stable")]
        # Each domain's first rows come before any domain's later ones, so small ones stay whole.
        place = np.arange(len(rows)) - np.searchsorted(data.domain[rows], data.domain[rows])
        most = min(most, max(MOST_CELLS // (math.prod(data.shape) or 1), most // 4))
        rows = rows[np.sort(np.argsort(place, kind="stable")[:most])]
        return cls(data.take(rows), rows)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def can_compare(self) -> bool:
        """Whether there are two domains, and a target that varies within some."""
        return len(np.unique(self.data.domain)) > 1 and bool(np.abs(self.y).max(initial=0) > 1e-9)

    @property
    def informative(self) -> int:
        """How many rows these are worth: for a rare outcome, twice its events."""
        if not self.data.classes:
            return len(self)
        return int(min(len(self), 2 * (len(self) - np.bincount(self.data.y).max())))

    @cached_property
    def x(self) -> Array:
        """The inputs, with an image's pixels in one row."""
        return np.asarray(self.data.x, np.float32).reshape(len(self), -1)

    @cached_property
    def measured(self) -> Array:
        """The columns of `x` that can be mixed: pixels, and measurements that all domains have."""
        if self.data.is_image:
            return np.arange(self.x.shape[1])
        measured = np.array(self.data.measurements, int)
        return measured[self.varies(self.x[:, measured]).all(0)]

    def components(self, most: int, seed: int, of_all: bool = False) -> Components:
        """Return as many principal components of those columns, or of all, as the rows can bear."""
        columns = slice(None) if of_all else self.measured
        most = min(most, max(len(self) // ROWS_PER_COMPONENT, 2))
        found = principal_components(self.x[:, columns], most, seed, self.data.is_image)
        axes = np.zeros((self.x.shape[1], len(found.variances)))
        axes[columns] = found.axes
        return Components(self.x.mean(0, dtype=np.float64), axes, found.variances)

    @cached_property
    def domain(self) -> Array:
        """Each row's domain, numbered from 0 without gaps."""
        return np.unique(self.data.domain, return_inverse=True)[1]

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.domain)

    @cached_property
    def slices(self) -> list[slice]:
        ends = np.cumsum(self.sizes)
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    @cached_property
    def targets(self) -> Array:
        """One-hot classes, or the quantity with its far outliers drawn in, as (n, any)."""
        if not self.data.classes:
            return clipped(self.data.y[:, None])
        return (self.data.y[:, None] == np.unique(self.data.y)).astype(np.float64)

    @cached_property
    def target_scale(self) -> Array:
        """The matrix that whitens the targets within domains."""
        return whitening(self.centred(self.targets))

    @cached_property
    def y(self) -> Array:
        """The targets, centred in each domain and whitened."""
        return self.centred(self.targets) @ self.target_scale

    def centred(self, values: Array) -> Array:
        """Return the values, less their mean in each domain."""
        means = (self.sums(values).T / self.sizes).T
        return values - np.repeat(means, self.sizes, axis=0)

    def sums(self, values: Array) -> Array:
        """Return each column's sum in each domain."""
        return np.add.reduceat(values, [at.start for at in self.slices])

    def products(self, first: Array, second: Array) -> Array:
        """Return `first.T @ second` for each domain's rows."""
        return np.stack([first[at].T @ second[at] for at in self.slices])

    def correlations(self, first: Array, second: Array) -> Array:
        """Return each domain's correlations of two sets of centred columns, or NaN if constant."""
        squares = self.sums(first**2)[:, :, None] * self.sums(second**2)[:, None]
        return self.products(first, second) / np.sqrt(np.where(squares > 1e-9, squares, np.nan))

    def leading_links(self, values: Array, targets: Array) -> Array:
        """Return each domain's correlation of some centred columns with what is left of `y`.

        Where either has several columns, it is that of the two mixes which go together most.
        """
        moments = self.products(values, targets) / np.sqrt(self.sizes)[:, None, None]
        of_values = np.linalg.svd(np.hstack(list(moments)), full_matrices=False).U[:, :1]
        of_targets = np.linalg.svd(np.vstack(list(moments)), full_matrices=False).Vh[:1].T
        links = self.correlations(values @ of_values, targets @ of_targets).ravel()
        if moments[0].size > 1:
            return links * math.copysign(1, np.nansum(links))
        return links * np.sign(of_values * of_targets * self.target_scale[-1]).ravel()

    def own_residuals(self, values: Array, given: Array) -> Array:
        """Return what each domain's own regression on `given` leaves of the values."""
        return np.vstack([residuals(values[at], given[at]) for at in self.slices])

    def slopes_differ(self, targets: Array, inputs: Array) -> ChiSquared:
        """Test the null that the slopes of the targets on the inputs are equal in all domains.

        It is a Chow test in score form, so it needs no fit in any one domain. The scores are along
        each domain's own principal axes, so they are uncorrelated. Each one's variance is the
        larger of the robust estimate, which holds under uneven noise, and the plain one, which
        holds in few rows. Both arguments are centred in each domain.
        """
        inputs = inputs @ whitening(inputs)
        errors, floor = _in_own_units(residuals(targets, inputs))
        spreads, axes = np.linalg.eigh(self.products(inputs, inputs))
        turned = np.vstack([inputs[at] @ own for at, own in zip(self.slices, axes, strict=True)])
        varies = spreads > LEAST_SPREAD * self.sizes[:, None]
        noise = self.sums(errors**2) / self.sizes[:, None] + floor
        plain = spreads[:, :, None] * noise[:, None]
        deviations = np.sqrt(np.maximum(plain, self.products(turned**2, errors**2))[varies])
        scores = self.products(turned, errors)[varies] / deviations
        by_shared_slopes = (spreads[:, :, None] * axes.mT)[varies]
        statistic = sum(
            np.square(residuals(score, by_shared_slopes / deviation[:, None])).sum()
            for score, deviation in zip(scores.T, deviations.T, strict=True)
        )
        freedom = max(len(scores) - inputs.shape[1], 0) * errors.shape[1]
        return ChiSquared(float(statistic), float(freedom))

    def links_differ(self, first: Array, second: Array) -> Variation:
        """Test the null that each pair of centred columns is correlated alike in all domains.

        It is Cochran's Q of the correlations' Fisher z. Their variances allow for heavy tails.
        """
        first, second = (
            values / np.sqrt(self.sums(values**2) / self.sizes[:, None] + 1e-12)[self.domain]
            for values in (first, second)
        )
        links = self.correlations(first, second).clip(-0.999, 0.999)
        sizes = np.where(np.isnan(links), 1e-9, self.sizes[:, None, None])
        links = np.nan_to_num(links)
        fourths = self.sums(first**4)[:, :, None] + self.sums(second**4)[:, None]
        thirds = self.products(first**3, second) + self.products(first, second**3)
        squares = self.products(first**2, second**2)
        influence = squares * (1 + links**2 / 2) - links * thirds + links**2 * fourths / 4
        precisions = sizes / np.maximum(influence / sizes / (1 - links**2) ** 2, 1)
        fisher = np.arctanh(links)
        off = fisher - (precisions * fisher).sum(0) / precisions.sum(0)
        freedom = np.maximum((sizes >= 1).sum(0) - 1, 0)
        statistics = (precisions * off**2).sum(0)
        squared_effects = (statistics - freedom) / np.maximum(precisions.sum(0), 1)
        return Variation(statistics, freedom, squared_effects)

    def spreads_differ(self, values: Array, among: Array) -> ChiSquared:
        """Test the null that some centred columns have one variance in the marked domains."""
        if among.sum() < 2:
            return ChiSquared(0, 0)
        values, floor = _in_own_units(values)
        squares = np.square(values) + floor
        variances = self.sums(squares) / self.sizes[:, None]
        kurtosis = np.square(squares / variances[self.domain]).mean(0)
        sizes = self.sizes * among
        off = np.log(variances) - np.average(np.log(variances), axis=0, weights=sizes)
        statistic = (sizes @ off**2 / np.maximum(kurtosis - 1, 2)).sum()
        return ChiSquared(float(statistic), float((among.sum() - 1) * squares.shape[1]))

    def varies(self, values: Array) -> Array:
        """Mark, as (domains, columns), where enough rows depart from a column's usual value."""
        usual = (np.quantile(values[at], 0.5, axis=0, method="lower") for at in self.slices)
        departures = [
            (values[at] != each).sum(0) for at, each in zip(self.slices, usual, strict=True)
        ]
        return np.array(departures) >= FEWEST_DEPARTURES


def clipped(values: Array) -> Array:
    """Return the columns with each one's farthest 0.2% drawn in, unless that leaves it constant."""
    values = values.astype(np.float64)
    low, high = np.quantile(values, [0.002, 0.998], axis=0)
    return np.where(low < high, values.clip(low, high), values)


def whitening(values: Array) -> Array:
    """Return the matrix that makes centred columns uncorrelated, with a variance of 1.

    Columns that are constant, or that the others fix, add no dimension.
    """
    gram = values.T @ values / len(values)
    scale = 1 / np.sqrt(np.where(gram.diagonal() > 1e-20, gram.diagonal(), np.inf))
    variances, axes = np.linalg.eigh(gram * np.outer(scale, scale))
    is_real = variances > 1e-9
    return (scale[:, None] * axes[:, is_real] / np.sqrt(variances[is_real]))[:, ::-1]


def _in_own_units(errors: Array) -> tuple[Array, Array]:
    """Return the errors whitened, and `LEAST_ERROR` in the units of each new column."""
    to_white = whitening(errors)
    return errors @ to_white, LEAST_ERROR * np.square(to_white).sum(0)


def residuals(values: Array, given: Array) -> Array:
    """Return what least squares on `given` leaves of the values."""
    white = given @ whitening(given)
    return values - white @ (white.T @ values / len(values))
