"""Recalibrate a model at one site from a few labels, by Bayesian regression on its outputs.

    new outputs = outputs + offset + slope × (outputs − centre) + shortcut @ weights

Each term is shrunk towards no change, by how little the training sites differed in it. The priors
have heavy tails, so a site that is plainly unlike all of them is still followed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from causalrep.adapt.intervals import NOISE_ROWS
from causalrep.adapt.rows import Adjustment, Rows, log_odds_basis, whitening
from causalrep.core.dataset import Array

Term = Literal["offset", "slope", "shortcut"]

MOST_SHORTCUT_WEIGHTS = 100
NEWTON_STEPS = 30
TOLERANCE = 1e-4  # In nats.

TAIL_FREEDOM = 4  # The priors are Student's t with these degrees of freedom.
ROUNDS = 5
PLAIN_ALPHA = 0.001


class Posterior(NamedTuple):
    """A normal approximation to the coefficients, and the `rows` with their fitted outputs."""

    mean: Array
    covariance: Array
    rows: Rows


@dataclass(frozen=True)
class Terms:
    """The ways in which a site may differ from the model, centred on that site's rows.

    Each coefficient adds a multiple of one direction to the outputs. `names` tells whose it is.
    For a quantity the shortcut's directions hold only what the prediction leaves of it, so that
    the three terms do not compete.
    """

    names: Array
    basis: Array
    centre: Array
    shortcut_centre: Array
    loadings: Array
    whiten: Array

    @classmethod
    def at(cls, rows: Rows, noise: float) -> "Terms":
        """Return the terms of a site. `noise` is the unit of a quantity's offset and shortcut."""
        outputs = rows.outputs
        basis = noise * log_odds_basis(outputs.shape[1])
        # Rows that the model is sure of say little about an offset.
        doubt = 1 - np.square(rows.expected).sum(1) + 1e-9 if rows.has_classes else 1.0
        centre = np.average(outputs, axis=0, weights=rows.weights * doubt)
        shortcut_centre = rows.mean(rows.shortcut)
        values = rows.shortcut - shortcut_centre
        loadings = np.zeros((outputs.shape[1], values.shape[1]))
        if not rows.has_classes and np.ptp(outputs):
            predicted = outputs - centre
            loadings[0] = rows.mean(values * predicted) / rows.mean(np.square(predicted))
        whiten = whitening(rows, values - (outputs - centre) @ loadings)
        free = basis.shape[1]
        if whiten.shape[1] * free > MOST_SHORTCUT_WEIGHTS:
            whiten = whiten[:, :0]
        names = np.repeat(["offset", "slope", "shortcut"], [free, 1, whiten.shape[1] * free])
        return cls(names, basis, centre, shortcut_centre, loadings, whiten)

    def design(self, rows: Rows) -> Array:
        """Return what each coefficient adds to each output, as (n, outputs, coefficients)."""
        predicted = rows.outputs - self.centre
        values = (rows.shortcut - self.shortcut_centre - predicted @ self.loadings) @ self.whiten
        offsets = np.broadcast_to(self.basis, (len(rows), *self.basis.shape))
        shortcuts = np.einsum("nv,of->novf", values, self.basis).reshape(*predicted.shape, -1)
        return np.concatenate([offsets, predicted[:, :, None], shortcuts], axis=2)

    def as_line(self, coefficients: Array) -> tuple[float, Array, Array]:
        """Return the scale, the bias and the shortcut's weights that the coefficients amount to."""
        offset = self.basis @ coefficients[self.names == "offset"]
        effects = coefficients[self.names == "shortcut"].reshape(-1, self.basis.shape[1])
        weights = self.whiten @ effects @ self.basis.T
        slope = float(coefficients[self.names == "slope"][0] - (self.loadings @ weights)[0, 0])
        return 1 + slope, offset - slope * self.centre - self.shortcut_centre @ weights, weights

    def each(self, values: Mapping[Term, float]) -> Array:
        """Give each coefficient the value of its term."""
        return np.array([values[name] for name in self.names])


def information(rows: Rows, design: Array, noise: float) -> Array:
    """Return the Fisher information that the rows' labels hold about the coefficients."""
    if rows.has_classes:
        chances = rows.expected[:, :, None]
        design = np.sqrt(chances) * (design - (chances * design).sum(1, keepdims=True))
    flat = (design * np.sqrt(rows.weights)[:, None, None] / noise).reshape(-1, design.shape[2])
    return flat.T @ flat


def posterior(rows: Rows, design: Array, variances: Array, noise: float) -> Posterior:
    """Fit labelled rows by Newton's method, under independent normal priors around no change."""

    def fitted_by(coefficients: Array) -> tuple[Rows, float]:
        fitted = rows.with_outputs(rows.outputs + design @ coefficients)
        return fitted, fitted.loss(noise) + float(np.square(coefficients) @ (0.5 / variances))

    mean = np.zeros(len(variances))
    fitted, loss = fitted_by(mean)
    for _ in range(NEWTON_STEPS):
        residuals = rows.weights[:, None] * (rows.targets - fitted.expected) / noise**2
        ascent = np.einsum("no,noc->c", residuals, design) - mean / variances
        covariance = np.linalg.inv(information(fitted, design, noise) + np.diag(1 / variances))
        step = covariance @ ascent
        if ascent @ step < TOLERANCE:
            break
        while (tried := fitted_by(mean + step))[1] > loss + TOLERANCE:
            step = step / 2
        mean = mean + step
        fitted, loss = tried
    return Posterior(mean, covariance, fitted)


class Correction(NamedTuple):
    """An adjustment, and its size in words that a reader can check.

    `offset` is the change to a typical row's outputs, `slope` the factor on the distance from that
    row, and `shortcut` the standard deviation of what the shortcut adds.
    """

    adjustment: Adjustment
    offset: list[float]
    slope: float
    shortcut: float


def correct(
    rows: Rows, start: Adjustment, spreads: Mapping[Term, float], noise: float
) -> Correction:
    """Fit the labelled ones among a site's rows, going on from the adjustment `start`.

    The shortcut gets a term unless `start` has learned it already.
    """
    site = rows.with_outputs(start.apply(rows))
    site = site.without_shortcut() if start.weights else site
    terms = Terms.at(site, noise)
    labelled = site.take(site.is_labelled)
    design = terms.design(labelled)

    # Variational EM: the priors' scales and the noise follow the fit, and the fit follows them.
    usual = np.square(terms.each(spreads))
    variances = usual.copy()
    if not rows.has_classes:
        variances[0] = max(variances[0], (_plain_offset(labelled) / noise) ** 2)
    local_noise = expected_noise = start.noise or noise
    for _ in range(ROUNDS):
        fit = posterior(labelled, design, variances, local_noise)
        squares = np.square(fit.mean) + np.diag(fit.covariance)
        for name in set(terms.names):
            own = terms.names == name
            total = TAIL_FREEDOM * usual[own] + squares[own].sum()
            variances[own] = total / (TAIL_FREEDOM + own.sum())
        if not rows.has_classes:
            doubt = ((design[:, 0] @ fit.covariance) * design[:, 0]).sum(1)
            total = labelled.weights @ (fit.rows.squared_errors + doubt)
            total += NOISE_ROWS * expected_noise**2
            local_noise = float(np.sqrt(total / (NOISE_ROWS + labelled.count)))

    adjustment = start.then(*terms.as_line(fit.mean))
    if not rows.has_classes:
        adjustment.noise = float(np.sqrt(local_noise**2 + labelled.mean(doubt)))
    offset = terms.basis @ fit.mean[terms.names == "offset"]
    slope = 1 + float(fit.mean[terms.names == "slope"][0])
    shortcut = noise * float(np.linalg.norm(fit.mean[terms.names == "shortcut"]))
    return Correction(adjustment, offset.tolist(), slope, shortcut)


def _plain_offset(labelled: Rows) -> float:
    """Return the labels' mean error if a t test leaves no doubt of it, and else 0.

    The fit starts from there. From a narrow prior it would settle on calling that offset noise.
    """
    errors = labelled.y - labelled.outputs[:, 0]
    margin = stats.t.isf(PLAIN_ALPHA / 2, len(errors) - 1) * errors.std(ddof=1) / len(errors) ** 0.5
    return float(errors.mean()) if abs(errors.mean()) > margin else 0.0


# What is assumed before any site is seen: the medians of half-Cauchy priors on the spreads.
USUAL_SPREADS: dict[Term, float] = {"offset": 0.3, "slope": 0.15, "shortcut": 0.3}
WIDE_VARIANCE = 9.0  # Of a prior that only keeps a small site's fit finite.
MULTIPLES = np.geomspace(0.01, 100, 200)  # The spreads that are tried, as multiples of the usual.


class SiteFit(NamedTuple):
    """A site's own coefficients, each with its term's name and the `precision` of its estimate."""

    names: Array
    estimates: Array
    precision: Array


def fit_site(site: Rows, noise: float) -> SiteFit:
    """Fit a site's terms to all of its labels."""
    terms = Terms.at(site, noise)
    design = terms.design(site)
    own_noise = 1.0 if site.has_classes else _own_noise(site, noise)
    fit = posterior(site, design, np.full(len(terms.names), WIDE_VARIANCE), own_noise)
    # Take the prior out again, so that what is left is the evidence alone.
    variances = np.diag(fit.covariance)
    precision = np.maximum(1 / variances - 1 / WIDE_VARIANCE, 1e-9)
    return SiteFit(terms.names, fit.mean / variances / precision, precision)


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
