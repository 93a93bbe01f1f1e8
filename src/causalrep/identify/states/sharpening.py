"""Turn a rough guess of the states into a linear classifier of them, by self-training.

The model is x = the class's mean + the state's move + noise. The classes' means count as noise too,
so a row's state is read from x without regard to its class.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from causalrep.core.dataset import Array
from causalrep.core.groups import cells, group_means
from causalrep.core.states import state_means

MOST_ROUNDS = 15
SETTLED = 0.001  # The share of rows that may still change state.
FEWEST_STATE_ROWS = 10
LEAST_UNUSUAL = 0.01  # Of all rows.
RARER = 10  # A second class must have such rows too, at most this many times fewer.
SHRINKAGE = 0.01  # Of each score's variance, which is added to its noise.


class Classifier(NamedTuple):
    """`scores @ weights + bias` gives the logits, and `states` their largest in each row."""

    weights: Array
    bias: Array
    states: Array

    def doubt(self, scores: Array, y: Array, domain: Array) -> float:
        """Return the chance that a row is in another state, if its own is unusual for it.

        Unusual is for its class and domain. Where the "states" only cut one cloud in two, or stand
        in for the class or the domain, such rows are few, or of one class, or lie at the boundary.
        """
        cell = cells(domain, y)
        shares = group_means(np.eye(len(self.bias))[self.states], cell)
        is_unusual = self.states != shares.argmax(1)[cell]
        second, most = np.sort(np.bincount(y[is_unusual], minlength=2))[-2:]
        if (
            is_unusual.sum() < max(FEWEST_STATE_ROWS, LEAST_UNUSUAL * len(y))
            or second < most / RARER
        ):
            return 1.0
        logits = scores[is_unusual] @ self.weights + self.bias
        return float(1 - softmax(logits, axis=1).max(1).mean())


def discriminant(scores: Array, states: Array, y: Array) -> Classifier:
    """Fit linear discriminant analysis to these states, which are numbered from 0 without gaps."""
    count = states.max() + 1
    moves = state_means(scores, states, y, count)
    noise = scores - moves[states].astype(scores.dtype)
    covariance = noise.T @ noise / len(noise) + SHRINKAGE * np.diag(scores.var(0))
    weights = np.linalg.solve(covariance, moves.T)
    bias = np.log(np.bincount(states) / len(states)) - np.sum(moves * weights.T, axis=1) / 2
    return Classifier(weights, bias, (scores @ weights.astype(scores.dtype) + bias).argmax(1))


def sharpen(scores: Array, states: Array, y: Array) -> Classifier | None:
    """Refit a classifier to its own answers. Return None if fewer than two states last."""
    for _ in range(MOST_ROUNDS):
        sizes = np.bincount(states)
        lasting = np.flatnonzero(sizes >= FEWEST_STATE_ROWS)
        if len(lasting) < 2:
            return None
        numbers = np.full(len(sizes), sizes[lasting].argmax())
        numbers[lasting] = np.arange(len(lasting))
        found = discriminant(scores, numbers[states], y)
        changed = np.mean(found.states != numbers[states])
        states = found.states
        if changed <= SETTLED:
            break
    return found
