"""How far the training sites differed from the model, and so what labels would buy at another."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalrep.adapt.rows import Rows
from causalrep.adapt.terms import Term, Terms, information, posterior
from causalrep.core.dataset import Array

# What is assumed before any site is seen: the medians of half-Cauchy priors on the spreads.
USUAL_SPREADS: dict[Term, float] = {"offset": 0.3, "slope": 0.15, "shortcut": 0.3}
LABEL_COUNTS = (10, 30, 100)
WIDE_VARIANCE = 9.0  # Of a prior that only keeps a small site's fit finite.
MULTIPLES = np.geomspace(0.01, 100, 200)  # The spreads that are tried, as multiples of the usual.


class SiteFit(NamedTuple):
    """A site's own coefficients, each with its term's name and the `precision` of its estimate.

    `per_label` is the information in one label. `cost` is the share of the site's squared error
    that a coefficient of 1 stands for.
    """

    names: Array
    estimates: Array
    precision: Array
    per_label: Array
    cost: Array


def fit_site(site: Rows, noise: float) -> SiteFit:
    """Fit a site's terms to all of its labels."""
    terms = Terms.at(site, noise)
    design = terms.design(site)
    error = float(site.mean(site.squared_errors)) or 1.0
    own_noise = 1.0 if site.has_classes else _own_noise(site, noise)
    fit = posterior(site, design, np.full(len(terms.names), WIDE_VARIANCE), own_noise)
    # Take the prior out again, so that what is left is the evidence alone.
    variances = np.diag(fit.covariance)
    precision = np.maximum(1 / variances - 1 / WIDE_VARIANCE, 1e-9)
    per_label = np.diag(information(fit.rows, design, own_noise)) / site.count
    if site.has_classes:
        chances = fit.rows.expected[:, :, None]
        design = chances * (design - (chances * design).sum(1, keepdims=True))
    cost = site.mean(np.square(design).sum(1)) / error
    return SiteFit(terms.names, fit.mean / variances / precision, precision, per_label, cost)


def _own_noise(site: Rows, noise: float) -> float:
    """Return the spread of a site's errors. The usual `noise` counts as one more row."""
    errors = site.y - site.outputs[:, 0]
    total = site.weights @ np.square(errors - site.mean(errors)) + noise**2
    return float(np.sqrt(total / max(site.count, 1)))


def measure_spreads(fits: Sequence[SiteFit]) -> dict[Term, float]:
    """Return each term's standard deviation between sites, without the noise of its estimates.

    It is the posterior median in a random-effects model whose mean is zero.
    """
    names = np.concatenate([fit.names for fit in fits])
    estimates = np.concatenate([fit.estimates for fit in fits])
    precision = np.concatenate([fit.precision for fit in fits])
    spreads = {}
    for term, usual in USUAL_SPREADS.items():
        own = names == term
        variances = np.square(usual * MULTIPLES)[:, None] + 1 / precision[own]
        log_likelihood = -(np.log(variances) + np.square(estimates[own]) / variances).sum(1) / 2
        prior = MULTIPLES / (1 + np.square(MULTIPLES))  # On a grid that is even in the logarithm.
        mass = np.cumsum(prior * np.exp(log_likelihood - log_likelihood.max()))
        spreads[term] = usual * float(MULTIPLES[np.searchsorted(mass, mass[-1] / 2)])
    return spreads


def expected_gains(fits: Sequence[SiteFit], spreads: Mapping[Term, float]) -> dict[int, float]:
    """Return, by number of labels, the share of the squared error that they would have removed.

    With n labels a coefficient is shrunk by s = nIτ² / (1 + nIτ²). Its square θ² then falls to
    (1 − s)² θ² + s² / (nI), where I is the information in a label and τ the spread.
    """

    def gain(fit: SiteFit, labels: int) -> float:
        prior = np.square([spreads[name] for name in fit.names])
        # The square to expect of this site's true coefficient, given its estimate.
        reliability = prior * fit.precision / (1 + prior * fit.precision)
        square = np.square(reliability * fit.estimates) + prior * (1 - reliability)
        share = labels * fit.per_label * prior / (1 + labels * fit.per_label * prior)
        left = np.square(1 - share) * square + share * (1 - share) * prior
        return float(fit.cost @ (square - left) / max(fit.cost @ square, 1.0))

    return {count: float(np.mean([gain(fit, count) for fit in fits])) for count in LABEL_COUNTS}
