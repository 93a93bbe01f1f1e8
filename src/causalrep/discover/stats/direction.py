"""Scores that tell z → y from y → z, where tests of independence cannot."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import binom, chi2, differential_entropy, normaltest, zscore

from causalrep.core.dataset import Array
from causalrep.discover.stats import features
from causalrep.discover.stats.features import is_category
from causalrep.discover.stats.independence import Result, independence

# Δ counts a quantity in this many cells, which span normal scores from −3 to 3.
GRID = 48
# The weight, in rows, of the pooled estimate within each domain's own.
POOLED_WEIGHT = 0.05

# A domain with fewer rows than this says nothing of direction.
MIN_ROWS = 30
# As shares of a variable's standard deviation: finer detail than this is not trusted.
DITHER = 0.03
MIN_SCALE = 0.02
SCALE_PIECES = 3
# The fit alternates this often between f and g, with this many scoring steps on g each time.
ROUNDS = 4
SCALE_STEPS = 3


def additive_noise(cause: Array, effect: Array, domain: Array | None = None) -> Result:
    """Null: effect = f(cause) + noise, with the noise independent of the cause.

    This is the additive noise model (ANM) of Hoyer et al. (2009). The effect is a quantity. With
    `domain`, f and the noise may differ between domains. f is a spline, since the Gaussian process
    of causal-learn's ANM is cubic in the rows.
    """
    return independence(_noise(cause, effect, domain), cause, domain)


def scaled_copies(label: Array, z: Array, domain: Array | None = None) -> Result:
    """Null: label → z with location-scale noise, so each class of z is a shifted, scaled copy.

    With `domain`, the classes are compared within each domain.
    """
    noise = _noise(label, z, domain)
    for rows in features.strata(len(z), domain):
        for k in np.unique(label[rows]):
            members = rows & (label == k)
            noise[members] /= noise[members].std() or 1.0
    return independence(noise, label, domain)


def no_valley(z: Array, label: Array, domain: Array | None = None) -> float:
    """Return the p-value of the null z → label: z's density has no valley where classes meet.

    A label has no noise term to test. But a cause's distribution is unrelated to where the label
    changes, whereas an effect is a mixture with one bump for each class. So rows are counted in
    three equal windows: at two neighbouring classes' medians, and halfway. Without a valley, the
    middle window expects at least as many rows as the emptier of the others.
    """
    between = 0
    at_medians = 0
    for rows in features.strata(len(z), domain):
        medians = sorted(np.median(z[rows & (label == k)]) for k in np.unique(label[rows]))
        for low, high in pairwise(medians):
            distances = np.abs(z[rows, None] - np.linspace(low, high, 3))
            at_low, halfway, at_high = (distances < (high - low) / 6).sum(axis=0)
            between += halfway
            at_medians += min(at_low, at_high)
    return float(binom.cdf(between, between + at_medians, 0.5))


def _noise(cause: Array, effect: Array, domain: Array | None) -> Array:
    """Return what a smooth function of the cause leaves of the effect, within each domain."""
    noise = np.zeros(len(effect))
    for rows in features.strata(len(effect), domain):
        noise[rows] = features.noise(effect[rows], features.basis(cause[rows]))
    return noise


def gaussian(values: Array, domain: Array | None = None) -> float:
    """Return the p-value of the null that the values are normal, within each domain if given."""
    groups = [values[rows] for rows in features.strata(len(values), domain)]
    statistics = [
        normaltest(group).statistic for group in groups if len(group) >= 20 and group.std() > 1e-6
    ]
    return float(np.nan_to_num(chi2.sf(sum(statistics), 2 * len(statistics)), nan=1.0))


def linear_gaussian(z: Array, y: Array) -> float:
    """Return the p-value of the null that z and y are jointly Gaussian.

    Either is then a linear function of the other plus noise, so no direction can be found.
    """
    p_values = []
    for cause, effect in ((z, y), (y, z)):
        noise = features.noise(effect, features.whiten(cause[:, None]))
        p_values += [independence(noise, cause).p_value, gaussian(cause), gaussian(noise)]
    return min(1.0, len(p_values) * min(p_values))


def delta(cause: Array, effect: Array, domain: Array) -> float:
    """Return Δ of the ICRL paper's Eq. 11: ⟨log P̄(effect | cause) / ⟨P̂(effect | cause)⟩⟩.

    P̄ pools the domains, and ⟨P̂⟩ averages each domain's own estimate. They agree if the cause's
    distribution and the mechanism shift independently, so the causal direction has the smaller Δ.
    The score is from Zhang et al. (2017).
    """
    cells = (features.codes(domain), _cells(cause), _cells(effect))
    counts = np.zeros([index.max() + 1 for index in cells])
    np.add.at(counts, cells, 1)
    rows_per_domain = len(domain) / len(counts)
    bandwidth = GRID / 6 * 0.7 * rows_per_domain ** (-1 / 6)
    bandwidths = [0 if is_category(values) else bandwidth for values in (cause, effect)]
    smooth = gaussian_filter(counts, [0, *bandwidths])
    pooled = smooth.sum(axis=0) / np.maximum(smooth.sum(axis=(0, 2))[:, None], 1e-12)
    # Where a domain has no rows, its estimate falls back on the pooled one.
    totals = smooth.sum(axis=2, keepdims=True)
    per_domain = (smooth + POOLED_WEIGHT * pooled) / (totals + POOLED_WEIGHT)
    averaged = np.tensordot(counts.sum(axis=(1, 2)) / len(domain), per_domain, axes=1)
    seen = pooled > 0
    return float(smooth.sum(axis=0)[seen] @ np.log(pooled[seen] / averaged[seen]) / len(domain))


def _cells(values: Array) -> Array:
    """Return each row's cell. A quantity's go by its ranks, since Δ ignores monotone maps."""
    if is_category(values):
        return features.codes(values)
    return np.clip((features.normal_scores(values) + 3) / 6 * GRID, 0, GRID - 1).astype(int)


def rank_gap(z: Array, y: Array, domain: Array) -> float:
    """Return how far z is from a monotone copy of y, in the worst domain.

    The gap is about 1 − ρ², for Spearman's ρ.
    """
    z_ranks = features.ranks(z)
    y_ranks = features.ranks(y)
    members = features.one_hot(domain)
    gaps = [
        12 * (z_ranks - copy) ** 2 @ members / members.sum(axis=0)
        for copy in (y_ranks, 1 - y_ranks)
    ]
    return float(min(gap.max() for gap in gaps))


def location_scale(a: Array, b: Array, domain: Array | None = None) -> float:
    """Return the log-likelihood ratio of a → b to b → a, in nats per row.

    The model is effect = f(cause) + g(cause) · noise: the location-scale noise model of Immer et
    al. (2023). Their likelihood is Gaussian. Ours leaves the distributions of the cause and the
    noise free, so that it does not favour whichever variable looks more Gaussian. With `domain`,
    all of these may differ between domains. It is 0 if no domain has enough rows that vary.

    Examples
    --------
    >>> cause, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> effect = np.tanh(cause) + 0.3 * np.exp(0.4 * cause) * noise
    >>> location_scale(cause, effect) > 0
    True
    """
    rng = np.random.default_rng(0)
    ratio = 0.0
    for rows in features.strata(len(a), domain):
        if rows.sum() < MIN_ROWS or not (np.ptp(a[rows]) and np.ptp(b[rows])):
            continue
        first = _without_ties(a[rows], rng)
        second = _without_ties(b[rows], rng)
        ratio += rows.mean() * (_entropy(second, first) - _entropy(first, second))
    return float(ratio)


def _without_ties(values: Array, rng: np.random.Generator) -> Array:
    """Standardise, and spread each value over its rounding step: ties have no finite entropy."""
    values = zscore(values.astype(np.float64))
    step = np.median(np.diff(np.unique(values)))
    rounding = step * rng.uniform(-0.5, 0.5, size=len(values))
    return values + rounding + DITHER * rng.normal(size=len(values))


def _entropy(cause: Array, effect: Array) -> float:
    """Return the pair's entropy under cause → effect: its negative log-likelihood per row."""
    location, scale = _fit_location_scale(cause, effect)
    noise = (effect - location) / scale
    entropies = differential_entropy(np.stack([cause, noise]), axis=1, method="ebrahimi")
    return float(entropies.sum() + np.log(scale).mean())


def _fit_location_scale(cause: Array, effect: Array) -> tuple[Array, Array]:
    """Return f and g at each row, as splines.

    f is fitted by weighted least squares. log g is fitted to the absolute errors, which outliers
    move less than squared ones, by Fisher scoring as in a gamma regression.
    """
    pieces = max(1, round(len(cause) ** (1 / 3) / 2))
    location_terms = features.splines(cause, pieces)
    scale_terms = features.whiten(features.splines(features.ranks(cause), SCALE_PIECES))
    scale = np.ones(len(cause))
    for round_number in range(ROUNDS):
        slopes = np.linalg.lstsq(location_terms / scale[:, None], effect / scale)[0]
        location = location_terms @ slopes
        errors = np.abs(effect - location) + MIN_SCALE
        if round_number == 0:
            scale = scale * errors.mean()
        for _ in range(SCALE_STEPS):
            excess = errors / scale - 1
            scale = scale * np.exp(excess - features.residual(excess, scale_terms))
    return location, scale
