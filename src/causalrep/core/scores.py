"""The error and the loss of a prediction."""

import numpy as np
from scipy.special import log_softmax, softmax

from causalrep.core.dataset import Array
from causalrep.core.errors import DivergedError

LEAST_PROBABILITY = 1e-12


def as_logits(probabilities: Array) -> Array:
    """Return the logarithms. That of an impossible class stays finite."""
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY))


def row_errors(outputs: Array, y: Array) -> Array:
    """Return each row's squared error if y is real, and else 1 for a wrong class and 0 if right."""
    if not np.isfinite(outputs).all():  # argmax would pass a NaN off as a class.
        raise DivergedError(
            "The model gives outputs that are not finite. Try a lower learning_rate."
        )
    if y.dtype.kind == "f":
        return np.square(outputs[:, 0].astype(np.float64) - y)
    return (outputs.argmax(1) != y).astype(np.float64)


def row_losses(outputs: Array, y: Array) -> Array:
    """Return each row's squared error if y is real, and else its cross-entropy."""
    if y.dtype.kind == "f":
        return row_errors(outputs, y)
    return -log_softmax(outputs, axis=1)[np.arange(len(y)), y]


def row_briers(outputs: Array, y: Array) -> Array:
    """Return each row's squared error: of the value if y is real, and else of the probabilities."""
    if y.dtype.kind == "f":
        return row_errors(outputs, y)
    misses = softmax(outputs.astype(np.float64), axis=1)
    misses[np.arange(len(y)), y] -= 1
    return np.square(misses).sum(1)
