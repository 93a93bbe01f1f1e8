"""Ridge or logistic regression on the view that is free of the shortcut."""

import numpy as np

from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.results import Fitted
from causalrep.core.suits import VECTORS
from causalrep.core.training import PredictorSettings
from causalrep.fit.blind import fit_blind

ORACLE = True
SUITS = VECTORS


def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
    return fit_blind(data, np.empty((data.shape[0], 0)), seed)
