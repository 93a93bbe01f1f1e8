"""Learn without labels how a removed shortcut goes with the target at a new site.

This is stable feature boosting (Eastwood et al. 2023). If the shortcut and the stable inputs are
independent given the target, they can go together only through it. So how the shortcut follows
the stable prediction tells how it follows the target. `Leak` measures, at the training sites, how
far that assumption fails.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from causalrep.adapt.rows import Adjustment, Rows, Teacher, joined, log_odds_basis, whitening
from causalrep.core.dataset import Array

ALPHA = 0.01
ROWS_PER_WEIGHT = 10
WIDEST_EFFECT = 3.0  # The prior's standard deviation, in log odds per standard deviation.
# No shortcut explains more than all of the stable model's error. That error is known only from
# other sites, so the estimate may be this many times as large before the assumption is rejected.
MOST_EXPLAINED = 3.0
MOST_LEAK = 0.3  # On the scale of a correlation.
MOST_CHECKED_SITES = 20


class Leak(NamedTuple):
    """How far the shortcut moves the outputs among rows of one site and one value of the target.

    `size` is that on the scale of a correlation, beyond chance. Rows whose shortcut follows from
    their target tell nothing of it, so the `rows` that do are often far fewer than there are.
    """

    size: float
    rows: float


def measure_leak(sites: Sequence[Rows]) -> Leak:
    """Regress the outputs on the shortcut."""
    rows = joined(sites)
    values, outputs = _residuals(sites)
    slopes, _, rank, _ = np.linalg.lstsq(values, outputs, rcond=1e-8)
    total = float(np.square(outputs).sum())
    explained = float(np.square(values @ slopes).sum())
    excess = max(explained - rank * total / rows.count, 0.0)
    variances = rows.mean(np.square(rows.shortcut - rows.mean(rows.shortcut)))
    varies = np.ptp(rows.shortcut, axis=0) > 0
    telling = np.square(values).sum(0)[varies] / variances[varies]
    return Leak(
        float(np.sqrt(excess / (total or 1.0))),
        float(telling.mean()) if varies.any() else 0.0,
    )


def leak_within_sites(sites: Sequence[Rows]) -> float:
    """Return the size of the leak when each site has slopes of its own."""
    squares = [measure_leak([site]).size ** 2 for site in sites]
    return float(np.sqrt(np.average(squares, weights=[site.count for site in sites])))


def measure_overlap(sites: Sequence[Rows]) -> Array:
    """Return how far the outputs move the shortcut at a fixed target, as (outputs, parts).

    A direction is a mix of inputs, and so holds some of the stable ones, alike at every site.
    """
    values, outputs = _residuals(sites)
    return np.linalg.lstsq(outputs, values, rcond=1e-8)[0]


def _residuals(sites: Sequence[Rows]) -> tuple[Array, Array]:
    """Return what the site and the target leave of the shortcut, and of the outputs."""
    values = np.vstack([_beyond_target(site, site.shortcut) for site in sites])
    return values, np.vstack([_beyond_target(site, site.centred_outputs) for site in sites])


def _beyond_target(site: Rows, values: Array) -> Array:
    roots = np.sqrt(site.weights)[:, None]
    known = roots * np.column_stack([np.ones(len(site)), site.targets - site.mean(site.targets)])
    return roots * values - known @ np.linalg.lstsq(known, roots * values, rcond=1e-9)[0]


class ShortcutCheck(BaseModel):
    """How the assumption, and learning the shortcut by it, fared at the training sites.

    Attributes
    ----------
    leak : float
        The correlation of the shortcut with the stable prediction, given the target.
    rows : float
        No number of new rows is worth more than these, as a leak, measured or missed,
        would look the same in all of them.
    sites : int
        The training sites at which it found clear evidence, and so changed the predictions.
    helped : bool
        Whether their labels bore that out.
    """

    leak: float
    rows: float
    sites: int = 0
    helped: bool = False


class Relation(NamedTuple):
    """How the shortcut goes with the target at a site.

    Attributes
    ----------
    adjustment : Adjustment
        The teacher and the shortcut, combined.
    p_value : float
        Of the test that the shortcut says nothing about the target.
    is_possible : bool
        False if the shortcut follows the teacher more closely than the target could explain.
    """

    adjustment: Adjustment
    p_value: float = 1.0
    is_possible: bool = True

    @property
    def is_clear(self) -> bool:
        return self.p_value < ALPHA and self.is_possible


def check_shortcut(
    sites: Sequence[Rows], teacher: Teacher, leak: Leak, noise: float
) -> ShortcutCheck:
    """Learn the shortcut at each training site without its labels, and then score that by them."""
    # The leak counts as two standard errors of any correlation that a new site shows.
    rows = leak.rows / (1 + leak.rows * (leak.size / 2) ** 2)
    check = ShortcutCheck(leak=leak.size, rows=rows)
    taught = Adjustment(teacher=teacher, bias=[0.0] * len(teacher.bias))
    gain = 0.0
    for site in sites[:MOST_CHECKED_SITES]:
        relation = learn_shortcut(site, taught, noise, check.rows)
        if relation.is_clear:
            check.sites += 1
            adapted = site.with_outputs(relation.adjustment.apply(site))
            gain += site.weights @ (site.squared_errors - adapted.squared_errors)
    check.helped = bool(gain > 0)
    return check


def learn_shortcut(rows: Rows, teacher: Adjustment, noise: float, most_rows: float) -> Relation:
    """Combine the shortcut with the calibrated outputs that `teacher` gives.

    `noise` is the standard deviation of a quantity's errors. The evidence is worth no more than
    that of `most_rows` rows.
    """
    taught = rows.with_outputs(teacher.apply(rows))
    whiten = whitening(rows, rows.shortcut)
    centre = rows.mean(rows.shortcut)
    values = (rows.shortcut - centre) @ whiten
    freedom = values.shape[1] * max(rows.outputs.shape[1] - 1, 1)
    is_constant = not np.ptp(taught.outputs, axis=0).any()
    if is_constant or not 0 < freedom * ROWS_PER_WEIGHT <= rows.count:
        return Relation(teacher)

    fit = _for_classes(taught, values) if rows.has_classes else _for_quantity(taught, values, noise)
    evidence = fit.evidence * most_rows / (most_rows + rows.count)
    trust = 1 - freedom / evidence if evidence > freedom else 0.0  # As James and Stein shrink.
    weights = trust * whiten @ fit.weights
    adjustment = teacher.then(1 + trust * fit.slope, trust * fit.bias - centre @ weights, weights)
    if not rows.has_classes:
        adjustment.noise = noise * float(np.sqrt(1 - trust * min(fit.explained, 1.0)))
    p_value = float(stats.chi2.sf(evidence, freedom))
    return Relation(adjustment, p_value, fit.explained <= MOST_EXPLAINED)


class _Fit(NamedTuple):
    """The outputs gain `slope` × themselves + `bias` + the whitened shortcut @ `weights`.

    `evidence` is the likelihood-ratio statistic, and `explained` a share of the squared error.
    """

    slope: float
    bias: Array
    weights: Array
    evidence: float
    explained: float = 0.0


def _for_classes(rows: Rows, values: Array) -> _Fit:
    """Fit a logistic p(y | shortcut) under which the stable inputs are likeliest.

    That likelihood is Σ_y p(y | shortcut) p(y | stable) / p(y). It is what EM climbs; L-BFGS gets
    there sooner.
    """
    log_shares = np.log(rows.mean(rows.expected))
    log_ratios = log_softmax(rows.outputs, axis=1) - log_shares
    basis = log_odds_basis(len(log_shares))
    design = np.column_stack([np.ones(len(rows)), values])

    def loss(flat: Array) -> tuple[float, Array]:
        effects = flat.reshape(design.shape[1], -1)
        log_prior = log_softmax(log_shares + design @ effects @ basis.T, axis=1)
        log_likelihood = logsumexp(log_prior + log_ratios, axis=1, keepdims=True)
        surprise = np.exp(log_prior) - np.exp(log_prior + log_ratios - log_likelihood)
        gradient = design.T * rows.weights @ surprise @ basis + effects / WIDEST_EFFECT**2
        penalty = flat @ flat / (2 * WIDEST_EFFECT**2)
        return penalty - rows.weights @ log_likelihood[:, 0], gradient.ravel()

    # With no effects the likelihood of every row is 1, so the loss is the log likelihood ratio.
    best = minimize(loss, np.zeros(design.shape[1] * basis.shape[1]), jac=True, method="L-BFGS-B")
    effects = best.x.reshape(design.shape[1], -1) @ basis.T
    return _Fit(0.0, effects[0], effects[1:], -2 * best.fun)


def _for_quantity(rows: Rows, values: Array, noise: float) -> _Fit:
    """Take the shortcut to be linear in y, and the stable prediction as an instrument for y.

    What the prediction leaves of the shortcut then holds the prediction's error, among noise.
    """
    centre = rows.mean(rows.outputs)
    predicted = rows.outputs - centre
    variance = float(rows.mean(np.square(predicted[:, 0])))
    loadings = rows.mean(values * predicted) / variance
    strength = float(loadings @ loadings)
    unexplained = max(1 - strength * variance, 1e-12)
    explained = noise**2 * strength / unexplained
    weights = noise**2 / unexplained / max(explained, 1.0) * loadings
    slope = -float(weights @ loadings)
    evidence = -rows.count * float(np.log(unexplained))
    return _Fit(slope, -slope * centre, weights[:, None], evidence, explained)
