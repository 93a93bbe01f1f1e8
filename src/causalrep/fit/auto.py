"""Fit the learner that suits the inputs, on what discovery kept."""

from dataclasses import replace
from functools import partial

import numpy as np

from causalrep.core.causes import Causes
from causalrep.core.config import Probability
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.folds import refitted, throwaway
from causalrep.core.predictors import row_errors
from causalrep.core.results import Fitted, Identified
from causalrep.core.shortcut import Shortcut
from causalrep.core.training import PredictorSettings
from causalrep.fit import balanced, blind, columns


class Options(balanced.Options):
    """The keys of the section `fit` that the fitters behind `auto` read."""

    min_recovery: Probability = 0.5


def fit(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Return the predictor, with the name of the method that it amounts to."""
    given = (data, identified, causes, options, predictor, seed)
    kind = causes.finding.kind if causes.finding else None
    if kind == "states":
        return replace(balanced.fit(*given), method="balanced")
    if kind == "latents":
        from causalrep.fit import guarded  # Here, as most tables need no torch.

        section = guarded.Options(min_recovery=options.min_recovery)
        fitted = guarded.fit(data, identified, causes, section, predictor, seed)
        return replace(fitted, method="icrl")
    if (found := identified.latents.chosen(causes)) and found.reader:
        if data.is_image:
            raise ConfigError("Directions cannot be removed from images. Propose states instead.")
        shortcut = Shortcut(found.kind, found.reader)
        fitted = blind.corrected(blind.fit_best(data, found.patterns, seed), shortcut, data, seed)
        return replace(fitted, shortcut=shortcut, method="subspace")
    if data.is_image:
        from causalrep.train.supervised import fit_network  # Here, as tables need no torch.

        return replace(fit_network(data, predictor, seed), method="erm")
    if len(causes.kept) == len(causes.verdicts) and blind.is_linear(data, seed):
        return _best_linear(data, seed)
    # An estimator will replace the predictor, so a cheap one is fitted in the meantime.
    fitter = columns.blend if options.estimator is None else columns.boosting
    return replace(fitter(*given), method="stable_columns")


def _best_linear(data: Dataset, seed: int) -> Fitted:
    """Fit `content_style`'s classifier, unless a regression is clearly better at held-out domains.

    That classifier discounts the ways in which domains move the classes.
    """
    regression = replace(blind.fit_blind(data, np.empty((data.shape[0], 0)), seed), method="linear")
    if not data.classes or regression.held_out is None:
        return regression
    from causalrep.nn.linear_blocks import LinearBlocks  # Here, as tables need no torch.

    blocks = partial(LinearBlocks.fit, style=4, shrinkage=0.5, shift=0.5)
    with throwaway(False):  # The choice rests on these predictions, so every fit needs them.
        held_out = refitted(blocks, data, seed)
    if held_out is None:
        return regression
    errors = np.full((2, len(data)), np.nan)
    for row, each in zip(errors, (held_out, regression.held_out), strict=True):
        row[each.rows] = row_errors(each.outputs, data.y[each.rows])
    gains = (errors[0] - errors[1])[np.isfinite(errors).all(0)]
    if gains.mean() > gains.std() / np.sqrt(len(gains)):
        return regression
    return Fitted(blocks(data), held_out=held_out, method="content_style")
