"""Predictors that are blind to some directions in x: a linear one, and the best for the inputs."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LinearRegression

from causalrep.core.causes import Causes
from causalrep.core.comparing import Compared
from causalrep.core.config import Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.directions import Corrected, Remainder
from causalrep.core.errors import ConfigError
from causalrep.core.folds import site_folds
from causalrep.core.predictors import Chain, row_briers
from causalrep.core.results import SITE_ERROR, Fitted, Identified, validation_error
from causalrep.core.shortcut import LinearMap, Shortcut
from causalrep.core.suits import VECTORS
from causalrep.core.training import PredictorSettings
from causalrep.learners.blend import fit_blend
from causalrep.learners.linear import affordable, choose_penalty, whitened
from causalrep.learners.tempered import Tempered
from causalrep.learners.trees import site_error

SUITS = VECTORS

# These bound the work of asking whether trees could help a linear model of many columns.
WIDE = 256  # With fewer columns the blend is cheap, and it holds a linear model too.
TRIED_COLUMNS = 32
TRIED_ROWS = 2000

CORRECTING_ROWS = 20_000
PRIOR_ROWS = 5  # A correction is pulled towards none, as if so many rows showed no need of it.


def fit(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Settings,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """With no direction dropped, this is plain ridge or logistic regression."""
    if causes.finding is None and len(causes.kept) == len(causes.verdicts):
        return fit_blind(data, np.empty((data.shape[0], 0)), seed)
    found = identified.latents.chosen(causes)
    if found is None or found.reader is None:
        raise ConfigError("The fitter 'blind' needs the identifier and the discoverer 'subspace'.")
    fitted = fit_blind(data, found.patterns, seed)
    return replace(fitted, shortcut=Shortcut(found.kind, found.reader))


def fit_blind(data: Dataset, patterns: Array, seed: int) -> Fitted:
    """Fit a linear model that no move of x along `patterns`, (columns, any), can change."""
    rows = affordable(len(data), data.shape[0], seed)
    sample = data.take(rows)
    space = whitened(sample.x, seed, patterns)
    folds = site_folds(sample, seed)
    choice = choose_penalty(sample, folds.folds, space)
    fitting = sample.take(~sample.validation)
    before_validation = space.fit(fitting.x, fitting, choice.penalty, choice.start)
    model = space.fit(sample.x, sample, choice.penalty, choice.start)
    error = np.average(row_briers(choice.held_out, sample.y), weights=sample.weights)
    remainder = Remainder.of(sample.x, patterns)
    rest = replace(sample, x=remainder.transform(sample.x))
    return Fitted(
        Chain(remainder, Tempered.of(model, rest, space, choice)),
        notes={"penalty": choice.penalty, SITE_ERROR: float(error)},
        validation_error=validation_error(Fitted(before_validation), data),
        before_validation=before_validation,
        held_out=folds.held_out(rows, choice.held_out),
    )


def fit_best(data: Dataset, patterns: Array, seed: int) -> Fitted:
    """Fit what suits the inputs, blind to `patterns`: a linear model, or else the blend."""
    remainder = Remainder.of(data.sample(TRIED_ROWS, seed).x, patterns)
    rest = replace(data, x=remainder.transform(data.x))
    if is_linear(rest, seed):
        return fit_blind(data, patterns, seed)
    fitted = fit_blend(rest, list(data.groups), seed)
    before = fitted.before_validation
    return replace(
        fitted,
        model=Chain(remainder, fitted.model),
        before_validation=before and Chain(remainder, before),
    )


def corrected(fitted: Fitted, shortcut: Shortcut, data: Dataset, seed: int) -> Fitted:
    """Take out what the predictions still owe to the shortcut.

    A flexible model can find a shortcut again in what is left of x. Among rows with the same target
    and domain, a prediction from the causes alone is uncorrelated with it. So a regression among
    such rows, at held-out sites, says how much to subtract.
    """
    held_out = fitted.held_out
    if held_out is None:
        return fitted
    values = shortcut.values(data.x[held_out.rows])
    both = np.hstack([held_out.outputs, values])
    held = replace(data.without_x().take(held_out.rows), x=both, columns=())
    rows = Compared.of(held, CORRECTING_ROWS, seed)
    if not len(rows):
        return fitted
    outputs, given = np.hsplit(
        rows.own_residuals(rows.centred(rows.data.x), rows.y), [data.outputs]
    )
    prior = np.diag(PRIOR_ROWS * values.var(0) + 1e-9)
    slopes = np.linalg.solve(given.T @ given + prior, given.T @ outputs)
    weights = np.vstack([np.eye(data.outputs), -slopes])
    if not data.classes:  # Log odds add up, but a regression on less must lean on it more.
        old, new = (
            LinearRegression().fit(each, held.y, held.weights).coef_[0]
            for each in (held_out.outputs, both @ weights)
        )
        weights *= new / old if min(old, new) > 0 else 1
    bias = np.average(held_out.outputs - both @ weights, axis=0, weights=held.weights)
    correction = LinearMap.of(weights, bias)
    before = fitted.before_validation
    return replace(
        fitted,
        model=Corrected(shortcut, fitted.model, correction),
        before_validation=before and Corrected(shortcut, before, correction),
        held_out=held_out._replace(outputs=correction.predict(both)),
    )


def is_linear(data: Dataset, seed: int) -> bool:
    """Whether x is an embedding, in which trees on the most telling columns lose to a linear model.

    An embedding spreads what it knows over hundreds of columns, so the blend would gain nothing.
    """
    if data.shape[0] < WIDE or not data.is_embedding:
        return False
    sample = data.sample(TRIED_ROWS, seed)
    targets = np.eye(data.outputs)[sample.y] if data.classes else sample.y[:, None]
    x = (sample.x - sample.x.mean(0)) / (sample.x.std(0) + 1e-12)
    telling = np.argsort(-np.square(x.T @ (targets - targets.mean(0))).sum(1))[:TRIED_COLUMNS]
    few = replace(sample, x=sample.x[:, telling], columns=())
    linear = fit_blind(sample, np.empty((data.shape[0], 0)), seed)
    return float(linear.notes[SITE_ERROR]) < site_error(few, list(few.groups), seed)
