"""Tests of (conditional) independence on causal-learn, each with an effect size.

Integer arrays are categories and float arrays are quantities, so a category's code is never read as
a number.

- Categories alone get Pearson's χ².
- Otherwise it is causal-learn's RIT, on indicators of a category and on 2 to 6 functions of
  a quantity's ranks. Its cost is linear in the rows, where KCI's is cubic.
- Given a category, strata are tested apart. Given quantities, residuals are tested, as in RCoT.

RIT and RCoT are from Strobl, Zhang and Visweswaran (2019).

Strata of fewer than `MIN_STRATUM` rows are skipped, so few rows over many classes show little.
"""

from typing import Any, NamedTuple

import numpy as np
from causallearn.utils.RCIT.RCIT import RIT
from scipy.stats import chi2

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.discover.stats import features
from causalrep.discover.stats.features import is_category

MIN_STRATUM = 8
# The most pairs of features in one test: the cost of its null distribution is cubic in the pairs.
MAX_PRODUCTS = 300
# A feature with less of its variance left than this is fixed by the condition, up to misfit.
MIN_VARIANCE_LEFT = 0.02


class Result(NamedTuple):
    """An uncorrected p-value, and the mean square contingency φ² less its value under chance."""

    p_value: float
    contingency: float

    @property
    def effect(self) -> float:
        """Pearson's √(φ² / (1 + φ²)): for a Gaussian pair, the size of their correlation."""
        excess = max(self.contingency, 0.0)
        return float(np.sqrt(excess / (1 + excess)))


NOTHING_TO_TEST = Result(1.0, 0.0)


class _GivenFeatures(RIT):
    """causal-learn's RIT on features that we supply.

    Its own five random features miss a change of scale on an unlucky draw, and come from NumPy's
    global generator.
    """

    def random_fourier_features(self, x: Array, **_: Any) -> Array:
        return x

    def matrix_cov(self, a: Array, b: Array) -> Array:
        # The inherited one insists on equally many features a side. Both arrive centred.
        return a.T @ b / (len(a) - 1)


def independence(a: Array, b: Array, given: Array | None = None) -> Result:
    """Null: a is independent of b, given `given` if there is one.

    Quantities may have several columns. The cost is linear in the rows.
    """
    # A NaN would pass for independence, as it leaves no feature that varies.
    if not all(np.isfinite(values).all() for values in (a, b, given) if values is not None):
        raise DataError("A test of independence cannot take missing or infinite values.")
    if is_category(a) and is_category(b) and (given is None or is_category(given)):
        return table_test(a, b, np.zeros(len(a), dtype=int) if given is None else given)
    if given is None:
        return marginal_test(a, b)
    return stratified_test(a, b, given) if is_category(given) else residual_test(a, b, given)


def table_test(a: Array, b: Array, given: Array) -> Result:
    """Null: categories a and b are independent within each category of `given` (Pearson's χ²)."""
    from causallearn.utils.cit import CIT  # Here, as it takes a second to load matplotlib.

    table = np.column_stack([features.codes(values) for values in (a, b, given)])
    excess = sum(_excess_chi_square(a[given == k], b[given == k]) for k in np.unique(given))
    return Result(float(CIT(table, "chisq")(0, 1, [2])), excess / len(table))


def _excess_chi_square(a: Array, b: Array) -> float:
    """Return Pearson's χ² less its degrees of freedom, which is its mean under chance."""
    counts = features.one_hot(a).T @ features.one_hot(b)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(a)
    degrees = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(((counts - expected) ** 2 / expected).sum() - degrees)


def marginal_test(a: Array, b: Array) -> Result:
    """Null: a is independent of b."""
    # Two quantities can be tied by a wavy function, which takes more features to see than a shift.
    order = 4 if is_category(a) or is_category(b) else 6
    return _covariance_test(_whitened_features(a, order), _whitened_features(b, order))


def stratified_test(a: Array, b: Array, given: Array) -> Result:
    """Null: a is independent of b within each category of `given`.

    Strata are tested apart and joined by Fisher's method, so that dependences of opposite sign
    cannot cancel.
    """
    strata = [rows for k in np.unique(given) if (rows := given == k).sum() >= MIN_STRATUM]
    tested = [(marginal_test(a[rows], b[rows]), rows.mean()) for rows in strata]
    tested = [(result, share) for result, share in tested if result is not NOTHING_TO_TEST]
    if not tested:
        return NOTHING_TO_TEST
    statistic = -2 * sum(np.log(max(result.p_value, 1e-300)) for result, _ in tested)
    contingency = sum(result.contingency * share for result, share in tested)
    return Result(float(chi2.sf(statistic, 2 * len(tested))), float(contingency))


def residual_test(a: Array, b: Array, given: Array) -> Result:
    """Null: a is independent of b, given the quantities `given`.

    As in RCoT, the features of each side are regressed on the condition and the residuals
    compared. That stays valid when either of the two regressions is good.
    """
    regressors = features.basis(given)
    left = _unexplained(a, regressors)
    right = _unexplained(b, regressors)
    if is_category(a):
        signed = left
    else:
        signed = features.normal_scores(features.noise(features.columns(a), regressors))
    # A dependence whose sign turns with the condition has no covariance, but these products do.
    interactions = features.residual(signed * _summary(a, given, regressors), regressors)
    return _covariance_test(
        features.whiten(np.hstack([left, interactions]), MIN_VARIANCE_LEFT), right
    )


def _unexplained(values: Array, regressors: Array) -> Array:
    """Return whitened features of the values, less what the regressors explain of them."""
    # A quantity's are of its noise, since a shift in a small noise would hide behind the signal.
    source = values if is_category(values) else features.noise(values, regressors)
    expanded = _whitened_features(source, order=4)
    return features.whiten(features.residual(expanded, regressors), MIN_VARIANCE_LEFT)


def _summary(a: Array, given: Array, regressors: Array) -> Array:
    """Return the condition as one column: itself if it is one, or else what it predicts of a."""
    if features.columns(given).shape[1] == 1:
        return features.normal_scores(features.columns(given))
    target = features.expand(a, 2)[:, :1]
    return features.normal_scores(target - features.residual(target, regressors))


def _whitened_features(values: Array, order: int) -> Array:
    """Return `order` features of each column, or only two if the rows are few."""
    enough_rows = len(values) >= 60 * features.columns(values).shape[1] ** 2
    return features.whiten(features.expand(values, order if enough_rows else 2))


def _covariance_test(left: Array, right: Array) -> Result:
    """Null: no column of `left` covaries with a column of `right`. Both are whitened."""
    if not left.shape[1] or not right.shape[1]:
        return NOTHING_TO_TEST
    rows = len(left)
    chance = np.mean((left**2).sum(axis=1) * (right**2).sum(axis=1))
    squares = ((left.T @ right / rows) ** 2).sum()
    contingency = float(squares - chance / rows)
    if chance < 1e-9 or squares < 1e-20:  # RIT raises where a balanced design leaves exactly 0.
        return NOTHING_TO_TEST
    # RIT takes the median nonzero distance among its first 500 rows, so these must not be equal.
    order = np.random.default_rng(0).permutation(rows)
    extremes = _extremes(left, right)
    order = np.concatenate([extremes, order[~np.isin(order, extremes)]])
    p_value, _ = _GivenFeatures(approx="hbe").compute_pvalue(*_narrow(left[order], right[order]))
    return Result(float(np.clip(np.nan_to_num(p_value, nan=1.0), 0, 1)), contingency)


def _extremes(left: Array, right: Array) -> Array:
    return np.unique(
        [pick(side[:, 0]) for side in (left, right) for pick in (np.argmin, np.argmax)]
    )


def _narrow(left: Array, right: Array) -> tuple[Array, Array]:
    """Project both sides at random, down to MAX_PRODUCTS pairs of features."""
    if left.shape[1] * right.shape[1] <= MAX_PRODUCTS:
        return left, right
    fewer = min(left.shape[1], right.shape[1], int(MAX_PRODUCTS**0.5))
    if left.shape[1] <= right.shape[1]:
        return _project(left, fewer), _project(right, MAX_PRODUCTS // fewer)
    return _project(left, MAX_PRODUCTS // fewer), _project(right, fewer)


def _project(side: Array, width: int) -> Array:
    return side @ np.linalg.qr(np.random.default_rng(0).normal(size=(side.shape[1], width)))[0]
