"""What the phases that train return."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from causalrep.core.causes import Causes
from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.predictors import row_errors
from causalrep.core.shortcut import Shortcut

SITE_ERROR = "site_error"  # The note that holds the Brier score, or the MSE, at held-out sites.


@dataclass
class History:
    """The course of one training.

    Attributes
    ----------
    curve : list of dict
        The step, the training loss and the validation loss at each check.
    best : float
        The validation loss of the weights that were kept.
    """

    curve: list[dict[str, float]] = field(default_factory=list)
    best: float = math.inf


@dataclass(frozen=True)
class Identified:
    """What an identifier returns.

    Parameters
    ----------
    latents : Latents
        The latents of the training rows.
    model : Storable, optional
        The network that found them. `model.encode(x, y, domain)` gives z for further rows of the
        training domains, so that a study can score it. If z has a content block, `model(x)` gives
        the logits of a classifier on that block.
    history : History, optional
        Its training curve.
    weights : array of shape (n,), optional
        The rows' weights in training, if it had any.

    Examples
    --------
    >>> Identified(Latents(np.zeros((100, 2)), linear=True)).model is None
    True
    """

    latents: Latents
    model: Any = None
    history: History = field(default_factory=History)
    weights: Array | None = None


class HeldOutputs(NamedTuple):
    """A predictor's `outputs` for some `rows` of the training data, from fits that lacked them.

    `fold` numbers each row's fit, and `is_new_site` says whether that lacked its whole site.
    """

    rows: Array
    outputs: Array
    fold: Array
    is_new_site: Array


@dataclass(frozen=True)
class Fitted:
    """What a fitter or a baseline returns.

    Parameters
    ----------
    model : Stored
        The predictor. `model.predict(x)` gives logits, (n, classes), or values of y, (n, 1).
    history : History, optional
        Its training curve.
    warnings : list of str, optional
        What a user should know before trusting it.
    notes : dict, optional
        Figures and choices worth recording.
    weights : array of shape (n,), optional
        The rows' weights in training, which validation then uses too.
    content : int, optional
        Set by a baseline whose model has latents to score. It counts those that are content, and
        is 0 if they have no blocks.
    validation_error : float, optional
        Set by a model that was fitted on the validation rows too: its error from before that.
    stable : Stored, optional
        A predictor from the stable columns alone, if `model` also reads flagged ones.
    shortcut : Shortcut, optional
        What `model` was made blind to, if a shortcut was removed.
    before_validation : Stored, optional
        Set by a model that was fitted on the validation rows too: the same, fitted without them.
    held_out : HeldOutputs, optional
        Outputs at held-out sites, which intervals and adaptation rest on. Without them, the
        validation rows stand in.
    autoencoder : Storable, optional
        What gives all `latents` by `encode(x)`, and x by `decode(z)`, if `model` itself does not.
    method : str, optional
        Set by `auto`'s fitter: the method that what it did amounts to.

    Examples
    --------
    >>> from causalrep.core.predictors import Constant
    >>> Fitted(Constant([0.5]), notes={"rows": 100}).model.predict(np.zeros((1, 3)))
    array([[0.5]], dtype=float32)
    """

    model: Any
    history: History = field(default_factory=History)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, float | str] = field(default_factory=dict)
    weights: Array | None = None
    content: int | None = None
    validation_error: float | None = None
    stable: Any = None
    shortcut: Shortcut | None = None
    before_validation: Any = None
    held_out: HeldOutputs | None = None
    autoencoder: Any = None
    method: str = ""


def validation_error(fitted: Fitted, data: Dataset) -> float:
    """Return the share of wrong classes, or the mean squared error, weighted as in training."""
    if fitted.validation_error is not None:
        return fitted.validation_error
    return _error(validation_outputs(fitted.model, data), data.weighted(fitted.weights))


def validation_outputs(model: Any, data: Dataset) -> HeldOutputs:
    """Predict the validation rows, by a model that was not fitted on them."""
    rows = np.flatnonzero(data.validation)
    one_fold = np.zeros(len(rows), np.int64)
    return HeldOutputs(rows, model.predict(data.x[rows]), one_fold, np.zeros(len(rows), bool))


def validated(fitted: Fitted, data: Dataset) -> Fitted:
    """Fill in the validation error and the held-out outputs, where the fitter left them open."""
    held_out = fitted.held_out
    error = fitted.validation_error
    if error is None:
        outputs = validation_outputs(fitted.model, data)
        error = _error(outputs, data.weighted(fitted.weights))
        held_out = held_out or outputs
    elif held_out is None and fitted.before_validation is not None:
        held_out = validation_outputs(fitted.before_validation, data)
    return replace(fitted, validation_error=error, held_out=held_out)


def _error(held_out: HeldOutputs, data: Dataset) -> float:
    held = data.without_x().take(held_out.rows)
    return float(np.average(row_errors(held_out.outputs, held.y), weights=held.weights))


@dataclass(frozen=True)
class Outcome:
    """All that a run of a method or a baseline gives.

    `method` is the one that was fitted, and `choice` why, if `auto` chose it. `warnings` and
    `notes` are those of every phase.
    """

    method: str
    fitted: Fitted
    causes: Causes
    warnings: list[str]
    notes: dict[str, float | str]
    choice: str = ""
