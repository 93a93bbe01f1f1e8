"""Cheap guesses at the states, from the leading principal components of x."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from causalrep.core.dataset import Array
from causalrep.core.groups import interaction
from causalrep.identify.states.links import best_halves, link_test

CLUSTERED_COMPONENTS = 16
UNMIXED_COMPONENTS = 32
MOST_CUTS = 6
CONTRASTED_COMPONENTS = (4, 8, 16, 32, 64)
MOST_CONTRASTS = 3
MOST_JOINED_CELLS = 20_000
CLUSTERED_ROWS = 3000


class Proposal(NamedTuple):
    """A state for each row.

    The domains may have had a say: in picking it among so many `tries`, or in fitting a direction
    in so many `dimensions`.
    """

    states: Array
    dimensions: int = 0
    tries: int = 1


def propose(scores: Array, y: Array, domain: Array, most_states: int, seed: int) -> list[Proposal]:
    """Return guesses of four kinds: clusters, halves of them, cuts, and domain contrasts."""
    leading = scores[:, :CLUSTERED_COMPONENTS]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusterings = [_clusters(leading, count, seed) for count in range(2, most_states + 1)]
        return [
            *map(Proposal, clusterings),
            *_halves(clusterings, y, domain),
            *_cuts(scores[:, :UNMIXED_COMPONENTS], y, domain, seed),
            *_contrasts(scores, y, domain, most_states, seed),
        ]


def _clusters(values: Array, count: int, seed: int) -> Array:
    sample = values[:CLUSTERED_ROWS]
    return KMeans(min(count, len(sample)), n_init=2, random_state=seed).fit(sample).predict(values)


def _halves(clusterings: list[Array], y: Array, domain: Array) -> Iterator[Proposal]:
    """Join clusters into two states. Each may hold one style of one kind of object."""
    cells = (y.max() + 1) * (domain.max() + 1)
    for clusters in clusterings:
        ways = 2 ** int(clusters.max()) - 1
        if ways > 1 and ways * cells <= MOST_JOINED_CELLS:
            yield Proposal(best_halves(clusters, y, domain), tries=ways)


def _cuts(scores: Array, y: Array, domain: Array, seed: int) -> list[Proposal]:
    """Cut each principal and independent component in two, and keep the most telling cuts.

    They find a small mark, or a style that runs through all clusters, which k-means would not.
    """
    white = scores / scores.std(0)
    unmixing = FastICA(whiten=False, max_iter=50, random_state=seed).fit(white[:CLUSTERED_ROWS])
    sources = np.hstack([white[:, :CLUSTERED_COMPONENTS], white @ unmixing.components_.T])
    cuts = [_two_means(source) for source in sources.T]
    cuts.sort(key=lambda states: -link_test(states, y, domain).statistic)
    return [Proposal(states, tries=len(cuts)) for states in cuts[:MOST_CUTS]]


def _two_means(values: Array) -> Array:
    """Return the cut that leaves the least variance on its two sides."""
    ordered = np.sort(values - values.mean())
    below = np.arange(1, len(values))
    gains = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])
    return (values - values.mean() > ordered[gains.argmax()]).astype(np.int64)


def _contrasts(
    scores: Array, y: Array, domain: Array, most_states: int, seed: int
) -> Iterator[Proposal]:
    """Cluster along the directions in which the classes' contrast differs between domains."""
    differences, freedom = interaction(scores, y, domain)
    most = min(freedom, MOST_CONTRASTS, most_states - 1)
    spread = scores.std(0)
    for size in sorted({min(size, scores.shape[1]) for size in CONTRASTED_COMPONENTS}):
        # A style is often a large part of x, and a mark a small one, so both scales are tried.
        for scale in (np.ones(size), spread[:size]):
            axes = np.linalg.svd(differences[:, :size] / scale, full_matrices=False).Vh
            for count in range(1, min(most, size) + 1):
                along = scores[:, :size] / scale @ axes[:count].T
                yield Proposal(_clusters(along, count + 1, seed), size)
