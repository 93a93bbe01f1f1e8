"""Test whether a column's partial correlation with the target differs between domains.

As in a meta-analysis, such a difference is called heterogeneity. Messages and stored verdicts call
the partial correlation the column's "link", and its heterogeneity the "effect".
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from causalrep.core import groups
from causalrep.core.dataset import Array
from causalrep.discover.stats import features

MIN_DOMAIN_ROWS = 8
# A term with less of its variance left than this is fixed by the other columns.
MIN_VARIANCE_LEFT = 0.002
ONE_SIDED_95 = 1.645


class Heterogeneity(NamedTuple):
    """How a column's relation to the target differs between domains.

    Attributes
    ----------
    p_value
        Of the null that the slopes are equal.
    effect
        The standard deviation over domains of the correlations' Fisher z, less sampling noise.
    correlations
        One per domain, and NaN where there is too little to tell.
    p_noise
        Of the null that the target's variances around those slopes are equal.
    most_effect
        The upper 95% bound on the differences of the slopes, on the same scale.
    target
        The index of the target that all this is about, if there are several.
    """

    p_value: float
    effect: float
    correlations: Array
    p_noise: float = 1.0
    most_effect: float = np.inf
    target: int = 0

    def corrected(self, tests: int) -> "Heterogeneity":
        """Return the same, with Bonferroni's correction for this many tests."""
        return self._replace(
            p_value=min(1.0, self.p_value * tests), p_noise=min(1.0, self.p_noise * tests)
        )

    def shown_by(self, column: Array, targets: Array, domain: Array) -> "Heterogeneity":
        """Return the same test, with this column's correlations wherever it has any."""
        links = np.nan_to_num(groups.correlations(column, targets[:, self.target], domain))
        return self._replace(correlations=np.where(np.isnan(self.correlations), np.nan, links))


def heterogeneity(
    terms: Array,
    targets: Array,
    domain: Array,
    freedom: float,
    usable: Array,
    straight: Array | None = None,
) -> Heterogeneity:
    """Test the null that each target's slope on a column's terms is the same in every domain.

    The test is of slopes, since a true cause whose own spread shifts also changes its correlation.

    Parameters
    ----------
    terms, targets : array of shape (n, any)
        Residuals, with a mean of 0 in each domain.
    domain : array of shape (n,)
    freedom : float
        The share of the rows' degrees of freedom that these residuals still have.
    usable : array of shape (domains, targets)
        Where the column and the target both vary.
    straight : array, optional
        The mix of the terms whose correlations are returned, if not the one that is tested.
    """
    white = features.whiten(terms, MIN_VARIANCE_LEFT)
    counts = np.bincount(domain)
    if not white.shape[1]:
        return Heterogeneity(1.0, 0.0, np.full(len(counts), np.nan))
    results = [
        _one_target(white, target, domain, counts, freedom, usable[:, index])._replace(target=index)
        for index, target in enumerate(targets.T)
    ]
    best = max(results, key=lambda result: (result.effect, np.isfinite(result.most_effect)))
    if straight is not None:
        best = best.shown_by(terms @ straight, targets, domain)
    return best.corrected(len(results))


def _one_target(
    terms: Array, y: Array, domain: Array, counts: Array, freedom: float, usable: Array
) -> Heterogeneity:
    def sums(values: Array) -> Array:
        return np.bincount(domain, values)

    score = _best_score(terms, y, domain, counts)
    y_squares = sums(y**2)
    # A column that the others fix in a domain says nothing there.
    varies = (sums(score**2) > 1e-3 * counts) & (y_squares > 1e-9 * counts)
    usable = usable & varies & (counts >= MIN_DOMAIN_ROWS)
    score_squares = np.where(usable, sums(score**2), np.nan)
    correlations = (sums(score * y) / np.sqrt(score_squares * y_squares)).clip(-0.9999, 0.9999)
    if usable.sum() < 2:
        return Heterogeneity(1.0, 0.0, correlations)

    # Slopes are taken around the curve that all domains share, so its bends are not seen as change.
    off_curve = features.residual(y, terms)
    slopes = sums(score * off_curve) / score_squares
    errors = off_curve - np.nan_to_num(slopes)[domain] * score
    # A far-out row pulls the fit onto itself, so its error is scaled back up by its leverage (HC3).
    leverage = np.square(terms).sum(1) / len(y) + np.nan_to_num(score**2 / score_squares[domain])
    robust = sums((score * errors / (1 - np.minimum(leverage, 0.9))) ** 2) / score_squares**2
    plain = sums(errors**2) / counts / score_squares
    # The plain variance fails under uneven noise, and the robust one in few rows.
    slope_variances = np.maximum(plain, robust) / freedom + 1e-12

    # Picking the score costs degrees of freedom: as many as the top eigenvalue of noise would show.
    degrees = (np.sqrt(usable.sum() - 1) + np.sqrt(terms.shape[1] - 1)) ** 2
    slopes_q = _cochran_q(slopes[usable], 1 / slope_variances[usable])
    p_slope = chi2.sf(slopes_q, degrees)

    weights = freedom * (counts[usable] - 3)  # The inverse variance of Fisher's z.
    excess = _cochran_q(np.arctanh(correlations[usable]), weights) - degrees
    effect = np.sqrt(max(excess, 0.0) / weights.sum())
    most_effect = np.sqrt(_most_excess(slopes_q, degrees) / weights.sum())

    noise_variances = sums(errors**2)[usable] / counts[usable] + 1e-24
    kurtosis = (sums(errors**4)[usable] / counts[usable] + 1e-24) / noise_variances**2
    noise_weights = weights / np.maximum(kurtosis - 1, 2)
    p_noise = chi2.sf(_cochran_q(np.log(noise_variances), noise_weights), degrees)
    return Heterogeneity(
        float(p_slope), float(effect), correlations, float(p_noise), float(most_effect)
    )


def _most_excess(q: float, degrees: float) -> float:
    """Return the upper 95% bound on a Q's true excess λ. Its variance is 2 degrees + 4 λ."""
    z = ONE_SIDED_95
    excess = q - degrees
    root = np.sqrt(max(4 * z**2 + 4 * excess + 2 * degrees, 0.0))
    return float(max(excess + 2 * z**2 + z * root, z**2))


def _best_score(terms: Array, y: Array, domain: Array, counts: Array) -> Array:
    """Return the mix of a column's terms that tells most of y within domains, of either sign."""
    sums = np.column_stack([np.bincount(domain, term * y) for term in terms.T])
    moments = sums / np.sqrt(counts)[:, None]
    mix = np.linalg.svd(moments, full_matrices=False)[2][0]
    overall_sign = np.sign(np.sqrt(counts) @ moments @ mix) or 1.0
    return terms @ mix * overall_sign


def _cochran_q(values: Array, weights: Array) -> float:
    return float(weights @ (values - np.average(values, weights=weights)) ** 2)
