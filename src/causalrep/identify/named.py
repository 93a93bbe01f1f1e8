"""The states of a shortcut that the user has named. Nothing is searched for."""

import math

import numpy as np

from causalrep.core.comparing import Compared
from causalrep.core.config import Settings
from causalrep.core.dataset import UNKNOWN_STATE, Dataset, has_large_images
from causalrep.core.errors import DataError
from causalrep.core.latents import Latents
from causalrep.core.results import Identified
from causalrep.core.states import LinearStates
from causalrep.core.training import PredictorSettings
from causalrep.identify import states

ABSENT_STATE = -1e9  # The logit of a state that no searched row is in.


def identify(
    data: Dataset, options: Settings, predictor: PredictorSettings, seed: int
) -> Identified:
    """Return the given states, and a linear reader of them, which fills in any that are missing."""
    if data.shortcut is None:
        raise DataError("The identifier 'named' needs a shortcut to be given for the rows.")
    is_known = data.shortcut != UNKNOWN_STATE
    if len(np.unique(data.shortcut[is_known])) < 2:
        raise DataError("The shortcut has one value in all training rows, so nothing is to remove.")
    count = len(data.shortcut_states)
    if has_large_images(data):
        reader = LinearStates(math.prod(data.shape), count)
        reader.bias[:] = np.log(np.bincount(data.shortcut[is_known], minlength=count) + 0.5)
    else:
        reader = _reader(data.take(is_known), count, seed)
    given = data.shortcut.copy()
    given[~is_known] = reader.states(data.x[~is_known])
    return Identified(Latents(given[:, None], categorical=True, notes={"states": count}), reader)


def _reader(known: Dataset, count: int, seed: int) -> LinearStates:
    sample = known.sample(states.MOST_ROWS, seed)
    rows = Compared(sample, np.arange(len(sample)))
    present, numbers = np.unique(np.asarray(sample.shortcut), return_inverse=True)
    found = states.linear_reader(
        numbers, rows, rows.components(states.Options().components, seed, of_all=True)
    )
    reader = LinearStates(len(found.weights), count)
    reader.bias[:] = ABSENT_STATE
    reader.bias[present] = found.bias
    reader.weights[:, present] = found.weights
    return reader
