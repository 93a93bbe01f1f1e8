"""Tell a shortcut from states that only record how each class looks in each domain.

Real domains differ in every class, and some clustering of them will always have a link to the class
that differs too. A shortcut looks the same in every class, or else it is all that differs.
"""

import numpy as np

from causalrep.core.dataset import Array
from causalrep.core.groups import cells, interaction, off_means
from causalrep.core.states import state_means

LEAST_LIKENESS = 0.6
MOST_LEFT = 1 / 3
NOISE_DEVIATIONS = 3


def is_plausible(scores: Array, states: Array, y: Array, domain: Array) -> bool:
    """Whether these states of some principal components' `scores` can be a shortcut."""
    return _explains(scores, states, y, domain) or _likeness(scores, states, y) >= LEAST_LIKENESS


def _explains(scores: Array, states: Array, y: Array, domain: Array) -> bool:
    """Whether, given the state, the classes' contrast differs far less between domains."""
    rest = off_means(scores, cells(states, y))
    spread = off_means(rest, cells(domain, y)).std(0) + 1e-12
    before, freedom = interaction(scores / spread, y, domain)
    after, _ = interaction(rest / spread, y, domain)
    by_chance = freedom * scores.shape[1]
    allowed = MOST_LEFT * (np.square(before).sum() - by_chance)
    left = np.square(after).sum() - by_chance
    return bool(left <= max(allowed, NOISE_DEVIATIONS * np.sqrt(2 * by_chance)))


def _likeness(scores: Array, states: Array, y: Array) -> float:
    """Return the cosine between how the states move x in one class and in the others."""
    count = states.max() + 1
    members = np.eye(count)[states]
    surprise = off_means(members, y)
    products = np.zeros(3)
    for label in np.unique(y):
        own, others = (
            state_means(scores[rows], states[rows], y[rows], count)
            for rows in (y == label, y != label)
        )
        telling = surprise[y == label].T @ surprise[y == label]
        pairs = ((own, others), (own, own), (others, others))
        products += [np.sum(telling * (first @ second.T)) for first, second in pairs]
    return float(products[0] / np.sqrt(products[1] * products[2] + 1e-30))
