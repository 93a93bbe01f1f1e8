"""A site's offset, slope and shortcut, as a Bayesian regression on top of the model's outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from causalrep.adapt.rows import Rows, log_odds_basis, whitening
from causalrep.core.dataset import Array

Term = Literal["offset", "slope", "shortcut"]

MOST_SHORTCUT_WEIGHTS = 100
NEWTON_STEPS = 30
TOLERANCE = 1e-4  # In nats.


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
