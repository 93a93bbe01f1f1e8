"""The best plain model of a backbone's features, for when `auto` finds no shortcut."""

import numpy as np

from causalrep.core.dataset import Dataset
from causalrep.core.folds import site_folds
from causalrep.core.results import Outcome
from causalrep.core.scores import row_errors
from causalrep.core.stored import Stored
from causalrep.methods import is_baseline
from causalrep.workflow import phases
from causalrep.workflow.run import MethodSettings, run_any, run_baseline

NETWORK = "erm"
MOST_ROWS = 10_000
CLEAR = 1  # The network must be better by so many standard errors.


def best_plain_model(data: Dataset, settings: MethodSettings, seed: int) -> tuple[Outcome, str]:
    """Fit a linear model, or the network if that is clearly better at held-out domains."""
    linear = "content_style" if data.classes else "linear"
    sample = data.sample(MOST_ROWS, seed)
    gains = []
    for train, test in site_folds(sample, seed).folds:
        rows = sample.take(train)
        if rows.validation.any() and not rows.validation.all():
            models = (_bare_model(name, rows, settings, seed) for name in (linear, NETWORK))
            errors = [row_errors(each.predict(sample.x[test]), sample.y[test]) for each in models]
            gains += (errors[0] - errors[1]).tolist()
    if gains and np.mean(gains) > CLEAR * np.std(gains) / np.sqrt(len(gains)):
        why = "a network beats a linear model at held-out domains"
        return run_any(NETWORK, data, settings, seed), why
    why = "a network does no better than this linear model at held-out domains"
    return run_any(linear, data, settings, seed), why


def _bare_model(name: str, data: Dataset, settings: MethodSettings, seed: int) -> Stored:
    """Fit a predictor, with none of the tests and the estimator that a whole run has."""
    if is_baseline(name):
        return run_baseline(name, data, MethodSettings(settings.predictor), seed).fitted.model
    return phases.identify(name, data, settings.identify, settings.predictor, seed).model
