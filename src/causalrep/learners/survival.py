"""Regressions of a censored time, in which the cumulative hazard by time t is H(a(t) + x·w).

With H = exp that is Cox's model of proportional hazards. With H = log(1 + exp) it is that of
proportional odds (Bennett 1983), which at the horizon is a logistic regression. Either learns from
when each event came, and from the rows that were censored early too, so a small study gives a
better model than two classes do. Times are grouped into periods, and w has the ridge penalty with
the best likelihood at held-out sites.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from causalrep.core.dataset import FEWEST_MEASURED_VALUES, Array, Dataset
from causalrep.core.folds import site_folds
from causalrep.core.linear import centre_and_spread, principal_components
from causalrep.core.predictors import as_logits
from causalrep.core.sharing import shared_quantile
from causalrep.core.shortcut import LinearMap
from causalrep.learners.inputs import ArrayFields
from causalrep.learners.linear import PATIENCE, PENALTIES, Whitened, whitened

PERIODS = 12
LOG_STEPS = (-9.0, 3.0)  # Bounds on the log of the rise of a(t) over one period.
CERTAIN = 30.0  # A score from which the event is sure.
SLOPE_SPREAD = 0.2  # A priori, the calibration slope at the horizon is 1, give or take this.
KNOTS = (0.01, 0.15, 0.5, 0.85, 0.99)  # As quantiles. A spline is flat beyond the outer ones.
MOST_SPLINES = 50  # With more measurements than this, the effects stay straight.


class Link(NamedTuple):
    """The cumulative hazard as a function of the score, and its derivative."""

    hazard: Callable[[Array], Array]
    rise: Callable[[Array], Array]

    def risk(self, score: Array) -> Array:
        return -np.expm1(-self.hazard(np.minimum(score, CERTAIN)))


ODDS = Link(lambda score: np.logaddexp(0, score), expit)
HAZARDS = Link(np.exp, np.exp)


@dataclass(frozen=True)
class Periods:
    """Each row's event came after the end of period `lower`, and by the end of period `upper`.

    Period 0 ends before any event, and period `count` + 1 never does.
    """

    lower: Array
    upper: Array
    weights: Array
    count: int
    link: Link

    @classmethod
    def of(cls, follow_up: Array, link: Link) -> Self:
        """Group the times so that the periods hold about equally many events."""
        time, is_event = follow_up["time"], follow_up["event"]
        ends = np.unique(np.quantile(time[is_event], np.linspace(0, 1, PERIODS + 1)[1:]))
        # A censored time is rounded to the nearest end, as rounding down would inflate the risk.
        middles = (np.append(0, ends[:-1]) + ends) / 2
        lower = np.where(is_event, np.searchsorted(ends, time), np.searchsorted(middles, time))
        upper = np.where(is_event, lower + 1, len(ends) + 1)
        return cls(lower, upper, follow_up["weight"], len(ends), link)

    def take(self, rows: Array) -> Self:
        return replace(
            self, lower=self.lower[rows], upper=self.upper[rows], weights=self.weights[rows]
        )

    def loss(self, parameters: Array, x: Array) -> tuple[float, Array]:
        """Return the mean negative log likelihood, and its gradient.

        The parameters are w, then a(t) at the first end, then the logs of its later rises.
        """
        w, first, log_steps = np.split(parameters, [x.shape[1], x.shape[1] + 1])
        steps = np.exp(log_steps)
        a = np.concatenate([[-np.inf], np.cumsum([*first, *steps]), [np.inf]])
        score = x @ w.astype(x.dtype)
        low = np.minimum(a[self.lower] + score, CERTAIN - 1)
        high = np.minimum(a[self.upper] + score, CERTAIN)
        before = self.link.hazard(low)
        within = np.maximum(self.link.hazard(high) - before, 1e-100)
        chance = -np.expm1(-within)  # Of the event in its period, for one who enters that.
        odds_against = np.exp(-within) / chance
        shares = self.weights / self.weights.sum()
        by_low = shares * self.link.rise(low) * (1 + odds_against)
        by_high = -shares * self.link.rise(high) * odds_against
        by_a = np.bincount(self.lower, by_low, len(a)) + np.bincount(self.upper, by_high, len(a))
        by_step = np.cumsum(by_a[-2:0:-1])[::-1] * np.append(1, steps)
        by_w = (by_low + by_high).astype(x.dtype) @ x
        return shares @ (before - np.log(chance)), np.append(by_w, by_step)

    def solve(self, x: Array, penalties: Array, start: Array | None) -> Array:
        """Return the parameters with the least loss, under a ridge penalty for each column."""
        penalties = np.append(penalties, np.zeros(self.count))
        scale = 1 / np.sqrt(1 + 5 * penalties)  # As in `Whitened.solve`.
        if start is None:
            start = np.concatenate([np.zeros(x.shape[1]), [-3.0], np.full(self.count - 1, -1.5)])

        def penalised(scaled: Array) -> tuple[float, Array]:
            parameters = scaled * scale
            loss, gradient = self.loss(parameters, x)
            return loss + penalties @ parameters**2 / 2, (gradient + penalties * parameters) * scale

        bounds = [(None, None)] * (x.shape[1] + 1) + [LOG_STEPS] * (self.count - 1)
        return minimize(penalised, start / scale, jac=True, bounds=bounds).x * scale


class SplineHazards(ArrayFields, name="spline_hazards"):
    """The risk by the horizon under Cox's model of some `columns` of x.

    Those at the positions `bent` among them act through linear splines.
    """

    fields = ("centre", "scale", "knots", "weights", "bias")

    def __init__(self, columns: list[int], bent: list[int]) -> None:
        self.columns = columns
        self.bent = bent
        self.centre = np.zeros(len(columns))
        self.scale = np.zeros(len(columns))
        self.knots = np.zeros((len(KNOTS), len(bent)))
        self.weights = np.zeros(len(columns) + 4 * len(bent))
        self.bias = np.zeros(1)

    def transform(self, x: Array) -> Array:
        """Return the standardised columns, and then the hinges that bend them at either side."""
        values = x[:, self.columns].astype(np.float64)
        least, low, middle, high, most = self.knots
        bent = values[:, self.bent] = values[:, self.bent].clip(least, most)
        hinges = [low - bent, middle - bent, bent - middle, bent - high]
        scaled = [np.maximum(hinge, 0) * self.scale[self.bent] for hinge in hinges]
        return np.hstack([(values - self.centre) * self.scale, *scaled])

    def predict(self, x: Array) -> Array:
        risk = HAZARDS.risk(self.transform(x) @ self.weights + self.bias)
        return as_logits(np.column_stack([1 - risk, risk]))


def fit_spline_hazards(data: Dataset, columns: list[int], seed: int) -> tuple[SplineHazards, Array]:
    """Fit Cox's model to these columns. Also return each row's risk from a fit without its site.

    Rows that were censored before the horizon are among `data`, with a weight of 0.
    """
    x = data.x[:, columns].astype(np.float64)
    bent = [k for k, values in enumerate(x.T) if len(np.unique(values)) >= FEWEST_MEASURED_VALUES]
    model = SplineHazards(columns, bent if len(bent) <= MOST_SPLINES else [])
    model.knots[:] = [shared_quantile(x[:, model.bent], level) for level in KNOTS]
    x[:, model.bent] = x[:, model.bent].clip(model.knots[0], model.knots[-1])
    model.centre[:], spread = centre_and_spread(x)
    model.scale[:] = 1 / spread
    basis = model.transform(data.x)
    # The hinges keep their column's scale, so the penalty favours a straight line.
    centre, axes, variances = principal_components(basis, basis.shape[1], seed, one_unit=True)
    space = Whitened(centre, axes / np.sqrt(variances), variances)
    model.weights[:], model.bias[:], risk = _fit(replace(data, x=basis), space, HAZARDS, seed)
    return model, risk


def fit_proportional_odds(data: Dataset, seed: int) -> tuple[LinearMap, Array]:
    """Do the same for proportional odds: the logits of no event and of the event, linear in x."""
    weights, bias, risk = _fit(data, whitened(data.x, seed), ODDS, seed)
    return LinearMap.of(np.outer(weights, [0, 1]), np.array([0, bias])), risk


def _fit(data: Dataset, space: Whitened, link: Link, seed: int) -> tuple[Array, float, Array]:
    """Return w, a(horizon), and the held-out risks, which are NaN for a row that is in no fold."""
    assert data.follow_up is not None
    x = space.design(data.x)[:, :-1]
    periods = Periods.of(data.follow_up, link)
    folds = site_folds(data, seed).folds
    fits: list[Array | None] = [None] * len(folds)
    losses, paths = [], []
    for penalty in PENALTIES:
        path = [
            periods.take(train).solve(x[train], penalty / space.variances, start)
            for (train, _), start in zip(folds, fits, strict=True)
        ]
        tried = zip(folds, path, strict=True)
        losses.append(sum(len(t) * periods.take(t).loss(fit, x[t])[0] for (_, t), fit in tried))
        paths.append(path)
        fits = list(path)
        if min(losses[-PATIENCE:]) > min(losses):
            break
    best = int(np.argmin(losses))

    held_out = np.full(len(data), np.nan)
    for (_, test), fit in zip(folds, paths[best], strict=True):
        held_out[test] = x[test] @ fit[: x.shape[1]]
    slope = _slope(np.nan_to_num(held_out), data, link)
    w = slope * periods.solve(x, PENALTIES[best] / space.variances, None)[: x.shape[1]]
    level = _intercept(x @ w, data, link)
    weights = space.axes @ w
    with np.errstate(invalid="ignore"):
        return weights, float(level - space.centre @ weights), link.risk(slope * held_out + level)


def _slope(score: Array, data: Dataset, link: Link) -> float:
    """Return the calibration slope of held-out scores at the horizon, shrunk towards 1.

    Where effects are not proportional, those at the horizon differ from their mean over time.
    """
    assert data.weights is not None
    weights = data.weights * data.weights.sum() / (data.weights @ data.weights)

    def loss(line: Array) -> float:
        risk = link.risk(line[0] + line[1] * score)
        misfit = -weights @ as_logits(np.where(data.y, risk, 1 - risk))
        return float(misfit + ((line[1] - 1) / SLOPE_SPREAD) ** 2 / 2)

    return float(minimize(loss, [0.0, 1.0], bounds=[(None, None), (SLOPE_SPREAD, None)]).x[1])


def _intercept(score: Array, data: Dataset, link: Link) -> float:
    """Return a(horizon), with which the mean risk is that of the sites' Kaplan-Meier curves."""
    assert data.weights is not None
    weights = data.weights
    risk = (weights @ data.y + 0.5) / (weights.sum() + 1)
    reach = CERTAIN + np.abs(score).max()
    return brentq(lambda a: np.average(link.risk(score + a), weights=weights) - risk, -reach, reach)
