"""From one site's rows, and any labels, to a model for that site, and what that gained."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.adapt.adaptation import Adaptation, adapt, refusal
from causalrep.adapt.intervals import NO_LIMITS
from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.folds import random_parts
from causalrep.core.names import first_few, key, match_names
from causalrep.core.sharing import stored_name
from causalrep.data.follow_up import Horizon, outcomes
from causalrep.data.tables.labels import are_booleans, boolean_key, label, labels
from causalrep.data.targets import check_target_numbers, target_name
from causalrep.evaluate.held_out import HeldOut, Predicted, Standing, joined
from causalrep.evaluate.measures import FEWEST_ROWS
from causalrep.model.card import Card
from causalrep.model.model import Model, Prediction, bounds_of, rows_of

AFRESH = "The earlier adaptation is dropped, so this starts from the model as it was fitted."

FOLDS = 5
BEFORE, AFTER = "before adapting", "after adapting"
SITE = "this site"


def ready_to_adapt(model: Model) -> Model:
    """Return the model as it was fitted, with predictions that carry the shortcut.

    They are not held within limits either, since an adaptation acts before those do.
    """
    fitted = _with(model, None)
    if reference := fitted.card.reference:
        fitted.card.reference = reference.model_copy(update={"limits": NO_LIMITS})
    return replace(fitted, gives_shortcut=True)


def adapted(
    model: Model,
    prediction: Prediction,
    y: Array | None,
    domain: Sequence[str] = (),
    weights: Array | None = None,
) -> tuple[Model, Adaptation]:
    """Return a model for the site whose rows `ready_to_adapt` predicted, and what was done.

    `y` holds numbers, or indices of classes, with NaN where a row has no label. `domain` names each
    row's site, if that is known. The labels count by any `weights`.
    """
    card = model.card
    rows = rows_of(card, prediction, y)
    rows = rows if weights is None else replace(rows, weights=weights)
    remarks = _absent_columns(model, prediction)
    if prediction.is_blank is not None and prediction.is_blank.any():
        rows = rows.take(~prediction.is_blank)
        remarks.append(f"Left out, as they lack every input: {prediction.is_blank.sum():,} rows.")
    classes = [str(name) for name in card.classes]
    if why := refusal(card.reference, rows, classes):
        adaptation = Adaptation(rows=len(rows), labels=int(rows.is_labelled.sum()), account=[why])
    else:
        adaptation = adapt(card.reference, rows, classes)
    adaptation.sites = [stored_name(*each) for each in sorted(Counter(domain).items()) if each[0]]
    adaptation.account[:0] = remarks
    if card.adaptation:  # It was for another site, so it goes even if nothing takes its place.
        adaptation.account.insert(0, AFRESH)
    if not adaptation.changes:
        adaptation.account.append("The model is unchanged from how it was fitted.")
    return _with(model, adaptation if adaptation.changes else None), adaptation


def _absent_columns(model: Model, prediction: Prediction) -> list[str]:
    """Name the dropped columns that adapting would read, and of which the rows hold no value."""
    names = np.array(ready_to_adapt(model).shortcut_columns)
    if prediction.shortcut is None or not names.size:
        return []
    is_absent = np.isnan(prediction.shortcut).all(0)
    absent = [f"'{name}'" for name in dict.fromkeys(names[is_absent])]
    if not absent:
        return []
    return [f"These rows have no value of {first_few(absent, 5)}, which was dropped as a shortcut."]


def _with(model: Model, adaptation: Adaptation | None) -> Model:
    return replace(model, card=model.card.model_copy(update={"adaptation": adaptation}))


def coded(values: pd.Series, card: Card) -> tuple[Array, tuple[str, ...]]:
    """Return the targets as numbers, and the model's classes followed by any others.

    A code for a missing value, or a slip, is refused as in training.
    """
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(np.float64)
    if not np.isin(numbers, pd.to_numeric(np.array(card.classes, object), errors="coerce")).all():
        check_target_numbers(
            target_name(card.target), numbers, values.index.to_numpy(), bool(card.classes)
        )
    if not card.classes:
        if not np.isfinite(numbers).all():
            wrong = values[~np.isfinite(numbers)].iloc[0]
            raise DataError(f"The model predicts a number, but the target has '{wrong}'.")
        return numbers, ()
    known = [str(name) for name in card.classes]
    key_of = boolean_key if are_booleans(known) else key
    codes, names = pd.factorize(labels(values))
    by_key = {key_of(label(name)): str(name) for name in card.classes}
    exact = match_names(names, known)
    matched = [exact.get(name) or by_key.get(key_of(name), name) for name in names]
    if not set(matched) & set(known):
        raise DataError(
            f"The model's classes are {first_few(known, 5)}, and the target has none of them, but "
            f"{first_few(list(names), 5)}."
        )
    classes = tuple(dict.fromkeys([*known, *matched]))
    return np.array([classes.index(name) for name in matched])[codes], classes


def partly_followed(follow_up: Array, horizon: Horizon) -> tuple[Array, Array]:
    """Return one site's classes by the horizon, with NaN where unknown, and the rows' weights."""
    y, weights = outcomes(follow_up, horizon)
    if not (is_known := weights > 0).any():
        raise DataError("No row has both a time and a status. To adapt without labels, give none.")
    # Unequal weights tell less than as many equal ones: they add up to Kish's effective count.
    weights *= weights.sum() / (weights @ weights)
    return np.where(is_known, y, np.nan), np.where(is_known, weights, 1.0)


def partly_coded(values: pd.Series, card: Card) -> tuple[Array, list[str]]:
    """Return the same with NaN for a gap, or for a class that the model lacks, and any warning."""
    y = np.full(len(values), np.nan)
    is_given = (labels(values) != "").astype(bool)
    if not is_given.any():
        return y, ["The target is empty in every row, so no label is used."]
    y[is_given], classes = coded(values[is_given], card)
    if not (unknown := classes[len(card.classes) :]):
        return y, []
    is_unknown = y >= len(card.classes)
    y[is_unknown] = np.nan
    return y, [
        f"The model never saw the class {first_few(unknown, 5)}, so those {is_unknown.sum():,} "
        "rows count as unlabelled."
    ]


def before_and_after(
    model: Model,
    prediction: Prediction,
    y: Array | None,
    weights: Array | None = None,
    cluster: Array | None = None,
) -> HeldOut | None:
    """Predict the labelled rows with and without adapting, or return None if they are too few.

    Each fold of the labels is predicted by a model that was adapted with the other folds' labels,
    and with every row's inputs. The rows of a `cluster` stay in one fold.
    """
    if y is None:
        return None
    card = model.card
    is_blank = np.zeros(len(y), bool) if prediction.is_blank is None else prediction.is_blank
    labelled = np.flatnonzero(~np.isnan(y) & ~is_blank)
    units = labelled if cluster is None else cluster[labelled]
    if len(np.unique(units)) < FEWEST_ROWS:
        return None
    targets = np.nan_to_num(y).astype(np.int64 if card.classes else np.float64)

    def predicted_by(each: Model) -> Predicted:
        own = each.finished(prediction.outputs - card.target_offset, prediction.shortcut)
        bounds = bounds_of(
            each.card, replace(prediction, outputs=own.outputs, shortcut=own.shortcut)
        )
        return Predicted(own.outputs, targets, weights, cluster, event=card.event, bounds=bounds)

    # Folds of equal event rates would hide the error in the very offset that the labels set.
    part = random_parts(len(labelled), units, FOLDS, seed=0)
    folds = [labelled[part == number] for number in range(FOLDS)]
    after = []
    for fold in folds:
        hidden = np.isin(np.arange(len(y)), fold)
        counts = None if weights is None else np.where(hidden, 1.0, weights)
        local, _ = adapted(model, prediction, np.where(hidden, np.nan, y), weights=counts)
        after.append(predicted_by(local).take(fold))
    before = predicted_by(_with(model, None)).take(np.concatenate(folds))
    models = {AFTER: {SITE: joined(after)}, BEFORE: {SITE: before}}
    classes = tuple(map(str, card.classes))
    if before.has_few():  # The report lies in the adapted model's folder.
        return None
    return HeldOut(models, card.target, classes, FOLDS, standings={SITE: Standing.ADAPTED})
