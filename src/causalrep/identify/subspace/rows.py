"""The rows that are searched, in coordinates in which the noise is white."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causalrep.core.dataset import Array, Dataset
from causalrep.core.groups import group_means, in_largest
from causalrep.core.linear import principal_components

# The search reads about this many numbers, within these bounds on its rows.
MOST_CELLS = 3_000_000
ROW_BOUNDS = (5_000, 60_000)
MOST_DOMAINS = 40  # The largest ones are searched, and the commonest classes.
MOST_CLASSES = 10
MIN_DOMAIN_ROWS = 10
# A column that departs from its usual value in fewer rows, as a rare category does, is left out.
MIN_DEPARTURES = 10
ROWS_PER_COMPONENT = 15
# Whitening stretches no component further than if it had this share of its variance within cells.
LEAST_WITHIN = 1e-3


@dataclass(frozen=True)
class Rows:
    """Rows sorted by domain.

    Attributes
    ----------
    x : array of shape (n, dimensions)
        Centred in each domain. Its covariance within a domain and class is the identity.
    targets : array of shape (n, outputs)
        One-hot classes, or the standardised quantity.
    domain, cell, cluster : array of shape (n,)
        Indices from 0. A cell is one class of one domain, or all of it for a quantity.
    weights : array of shape (n,)
        Their mean is 1.
    """

    x: Array
    targets: Array
    domain: Array
    cell: Array
    cluster: Array
    weights: Array

    @property
    def has_classes(self) -> bool:
        return self.targets.shape[1] > 1

    @cached_property
    def slices(self) -> list[slice]:
        """Each domain's rows."""
        ends = np.cumsum(np.bincount(self.domain))
        return [slice(start, end) for start, end in zip([0, *ends[:-1]], ends, strict=True)]

    @property
    def possible(self) -> int:
        """The most directions in which these domains' relations to the target can differ."""
        return (len(self.slices) - 1) * max(self.targets.shape[1] - 1, 1)

    def means(self, values: Array, group: Array) -> Array:
        """Return the weighted mean of each column in each group."""
        return group_means(values, group, self.weights)


@dataclass(frozen=True)
class Whitening:
    """`(x - centre) @ filters` whitens x. `patterns` says how x moves with each new coordinate."""

    centre: Array
    filters: Array
    patterns: Array


def whitened_rows(data: Dataset, components: int, seed: int) -> tuple[Rows, Whitening] | None:
    """Prepare the rows that do not validate, or return None if they leave nothing to compare."""
    data = data.take(_rows_to_search(data, seed))
    domain = np.unique(data.domain, return_inverse=True)[1]
    if not domain.any() or not np.ptp(data.y):
        return None
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
    if data.classes:
        y = np.unique(data.y, return_inverse=True)[1]
        targets = np.eye(y.max() + 1)[y]
        cell = domain * targets.shape[1] + y
    else:
        y = data.y.astype(np.float64)
        targets = ((y - y.mean()) / y.std())[:, None]
        cell = domain
    whitening = _whitening(data.x, cell, weights, components, seed)
    if whitening is None:
        return None
    x = (data.x - whitening.centre) @ whitening.filters
    x -= group_means(x, domain, weights)[domain]
    cluster = np.arange(len(data)) if data.cluster is None else data.cluster
    cluster = np.unique(cluster, return_inverse=True)[1]
    return Rows(x.astype(np.float32), targets, domain, cell, cluster, weights), whitening


def _rows_to_search(data: Dataset, seed: int) -> Array:
    usable = ~data.validation if data.weights is None else ~data.validation & (data.weights > 0)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(usable))
    if data.classes:
        rows = rows[in_largest(data.y[rows], MOST_CLASSES, MIN_DOMAIN_ROWS)]
    rows = rows[in_largest(data.domain[rows], MOST_DOMAINS, MIN_DOMAIN_ROWS)]
    # Each domain's first rows come before any domain's later ones, so small domains stay whole.
    rows = rows[np.argsort(data.domain[rows], kind="stable")]
    domain = data.domain[rows]
    place = np.arange(len(rows)) - np.searchsorted(domain, domain)
    most = int(np.clip(MOST_CELLS // max(data.shape[0], 1), *ROW_BOUNDS))
    return rows[np.sort(np.argsort(place, kind="stable")[:most])]


def _whitening(x: Array, cell: Array, weights: Array, most: int, seed: int) -> Whitening | None:
    departures = np.minimum((x != x.min(0)).sum(0), (x != x.max(0)).sum(0))
    columns = np.flatnonzero(departures >= MIN_DEPARTURES)
    if not len(columns):
        return None
    varying = x[:, columns]
    most = min(most, max(len(x) // ROWS_PER_COMPONENT, 2))
    components = principal_components(varying, most, seed)
    axes = components.axes / np.sqrt(components.variances)
    within = (varying - components.centre) @ axes
    within -= group_means(within, cell, weights)[cell]
    within *= np.sqrt(weights / len(x))[:, None]
    variances, turn = np.linalg.eigh(within.T @ within)

    filters = np.zeros((x.shape[1], len(variances)))
    filters[columns] = axes @ turn / np.sqrt(np.maximum(variances, LEAST_WITHIN))
    # The axes are orthogonal once the columns are standardised, which gives their inverse.
    scaled = filters * x.var(0, dtype=np.float64)[:, None]
    patterns = np.linalg.solve(filters.T @ scaled, scaled.T).T
    return Whitening(x.mean(0, dtype=np.float64), filters, patterns)
