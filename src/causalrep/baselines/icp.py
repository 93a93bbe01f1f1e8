"""Invariant causal prediction (Peters et al., 2016), for a linear model of a few columns.

A set of columns is accepted if its residuals have the same mean and spread in every domain. The
causes are the columns that every accepted set shares.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy import stats

from causalrep.core.config import Fraction, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DataError
from causalrep.core.linear import centre_and_spread
from causalrep.core.predictors import fit_constant
from causalrep.core.results import Fitted
from causalrep.core.suits import Suits
from causalrep.core.training import PredictorSettings
from causalrep.train.supervised import RANK_TOLERANCE, fit_affine

MOST_COLUMNS = 12  # Every subset is tested.
SUITS = Suits(inputs=("table", "features"), targets=("quantity",), most_values=MOST_COLUMNS)
ROUNDING = 1e-4  # Residuals this small, against the spread of y, mean an exact fit.


class Options(Settings):
    """`alpha` is the level of each subset's test."""

    alpha: Fraction = 0.05


def invariance_p_value(x: Array, y: Array, domain: Array) -> float:
    """Test the null that least-squares residuals have one mean and one spread in all domains."""
    design = np.column_stack([np.ones(len(y)), x - x.mean(0)])
    slopes, *_ = np.linalg.lstsq(design, y, rcond=RANK_TOLERANCE)
    residuals = y - design @ slopes
    if residuals.std() <= ROUNDING * y.std():
        return 1.0
    groups = [residuals[domain == index] for index in np.unique(domain)]
    same_mean = stats.f_oneway(*groups).pvalue
    same_spread = stats.levene(*groups).pvalue
    return min(1.0, 2 * min(same_mean, same_spread))  # Bonferroni's correction for two tests.


def causal_columns(data: Dataset, alpha: float) -> list[int]:
    """Return the columns that are in every accepted set, or none if no set is accepted."""
    _, spread = centre_and_spread(data.x)
    x = data.x / spread
    shared = None
    for subset in _subsets(data.shape[0]):
        if invariance_p_value(x[:, subset], data.y, data.domain) > alpha:
            shared = set(subset) if shared is None else shared & set(subset)
            if not shared:
                break
    return sorted(shared or ())


def _subsets(columns: int) -> Iterator[list[int]]:
    for size in range(columns + 1):
        yield from map(list, itertools.combinations(range(columns), size))


def fit(data: Dataset, options: Options, predictor: PredictorSettings, seed: int) -> Fitted:
    if len(data.domains) < 2:
        raise DataError("icp needs two or more training domains.")
    causes = causal_columns(data, options.alpha)
    if not causes:
        warning = "ICP found no cause, so the model predicts a constant."
        return Fitted(fit_constant(data), warnings=[warning])
    # The other columns are set to zero, as a constant column gets no slope.
    only_causes = np.where(np.isin(range(data.shape[0]), causes), data.x, 0)
    model = fit_affine(only_causes, data.y[:, None], data.weights)
    return Fitted(model, notes={"causes": ", ".join(map(str, causes))})
