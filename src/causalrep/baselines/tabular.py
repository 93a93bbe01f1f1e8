"""The usual models of a table, on all of its columns. None of them needs torch."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.folds import refitted
from causalrep.core.linear import centre_and_spread
from causalrep.core.predictors import ArrayModel, SelectedColumns, fit_constant
from causalrep.core.results import Fitted, validation_error
from causalrep.core.shortcut import LinearMap
from causalrep.core.suits import VECTORS, Suits
from causalrep.core.training import PredictorSettings
from causalrep.fit.estimator import EstimatorSettings, fit_estimator
from causalrep.learners.trees import fit_boosting

MOST_CELLS = 20_000_000  # A larger table is fitted on a sample of its rows.
FEWEST_ROWS = 1000
ABSENT_CLASS = -30.0  # The logit of a class that no row has.


class Average:
    """The mean of y, or the commonest class: what a predictor has to beat in any domain."""

    @staticmethod
    def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
        return Fitted(fit_constant(data))


class Regression:
    """Logistic or linear regression on standardised columns, with scikit-learn's ridge penalty."""

    SUITS = VECTORS

    @staticmethod
    def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
        sample = data.sample(max(MOST_CELLS // data.shape[0], FEWEST_ROWS), seed)
        error = validation_error(Fitted(_regress(sample.take(~sample.validation))), sample)
        held_out = refitted(_regress, data, seed)
        return Fitted(_regress(sample), validation_error=error, held_out=held_out)


class Boosting:
    """Gradient boosting by LightGBM (Ke et al., 2017)."""

    SUITS = VECTORS

    @staticmethod
    def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
        return fit_boosting(data, list(data.groups), seed)


class Estimator:
    """Any scikit-learn estimator."""

    Options = EstimatorSettings
    SUITS = Suits(most_values=3 * 64 * 64)  # It holds all rows in memory.

    @staticmethod
    def fit(
        data: Dataset, options: EstimatorSettings, predictor: PredictorSettings, seed: int
    ) -> Fitted:
        return fit_estimator(options.build(), SelectedColumns(None), data, seed)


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
