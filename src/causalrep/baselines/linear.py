"""Logistic or linear regression on all columns, as a statistician would fit it first."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.folds import refitted
from causalrep.core.predictors import ArrayModel, fit_constant
from causalrep.core.results import Fitted, validation_error
from causalrep.core.scaling import centre_and_spread
from causalrep.core.shortcut import LinearMap
from causalrep.core.suits import VECTORS
from causalrep.core.training import PredictorSettings

SUITS = VECTORS

MOST_CELLS = 20_000_000  # A larger table is fitted on a sample of its rows.
FEWEST_ROWS = 1000
ABSENT_CLASS = -30.0  # The logit of a class that no row has.


def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
    """The columns are standardised, and have scikit-learn's default ridge penalty."""
    sample = data.sample(max(MOST_CELLS // data.shape[0], FEWEST_ROWS), seed)
    error = validation_error(Fitted(_regress(sample.take(~sample.validation))), sample)
    return Fitted(_regress(sample), validation_error=error, held_out=refitted(_regress, data, seed))


def _regress(data: Dataset) -> ArrayModel:
    if not np.ptp(data.y):
        return fit_constant(data)
    centre, spread = centre_and_spread(data.x)
    # A rare category, once standardised, would escape the penalty.
    spread[np.isfinite(spread) & ((data.x == 0) | (data.x == 1)).all(axis=0)] = 1.0
    model = LogisticRegression(max_iter=300) if data.classes else Ridge()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((data.x - centre) / spread, data.y, sample_weight=data.weights)
    slopes = np.atleast_2d(model.coef_) / spread
    intercepts = model.intercept_ - slopes @ centre
    if not data.classes:
        return LinearMap.of(slopes.T, intercepts)
    weights = np.zeros((data.shape[0], data.outputs))
    bias = np.full(data.outputs, ABSENT_CLASS)
    bias[model.classes_] = 0.0
    fitted = model.classes_[-len(slopes) :]  # Of two classes, the first has a logit of 0.
    weights[:, fitted] = slopes.T
    bias[fitted] = intercepts
    return LinearMap.of(weights, bias)
