"""A quick estimate of what some columns are worth at a new site."""

from collections.abc import Sequence

import numpy as np

from causalrep.core.dataset import Dataset
from causalrep.core.folds import site_folds
from causalrep.core.scores import row_briers
from causalrep.trees.boosting import boost

MOST_ROWS = 5000


def site_error(data: Dataset, names: Sequence[str], seed: int) -> float:
    """Return the Brier score, or the mean squared error, of these columns at held-out sites."""
    data = data.sample(MOST_ROWS, seed)
    errors = np.zeros(len(data))
    for train, test in site_folds(data, seed).folds:
        outputs = boost(data.take(train), names, seed, "shallow").predict(data.x[test])
        errors[test] = row_briers(outputs, data.y[test])
    return float(np.average(errors, weights=data.weights))
