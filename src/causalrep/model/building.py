"""From the outcome of a run to a model that can read new rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.adapt.intervals import natural_limits
from causalrep.adapt.reference import Reference, even_between_classes, favours_a_class, measure
from causalrep.adapt.rows import Rows, enough_rows, shortcut_values
from causalrep.core.causes import Causes
from causalrep.core.dataset import Dataset
from causalrep.core.folds import is_throwaway
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.results import Fitted, Outcome
from causalrep.core.sharing import once_a_group, stored_name
from causalrep.data.overview import confounding
from causalrep.data.tables.schema import Schema
from causalrep.data.targets import usual_event
from causalrep.fit.estimator import WEIGHTS_CLASSES
from causalrep.model.card import Card
from causalrep.model.drift import image_range, normal_range
from causalrep.model.model import Model
from causalrep.version import VERSION

MEASURED_ROWS = 50_000  # The most on which a dropped or flagged column's normal range is measured.
NOT_JUDGED = "Not judged: the site decides the target, so no test can tell a cause from it."

MOST_COLUMNS = 500  # Of a wider table, the prediction alone sets the width of an interval.


def build_model(
    outcome: Outcome,
    data: Dataset,
    reading: Mapping[str, Any],
    settings: Mapping[str, Any],
    seed: int,
) -> Model:
    """Give a fitted predictor its card. `reading` holds the fields that the data's source knows."""
    if decided := confounding(reading.get("warnings", [])):
        outcome = _without_findings(outcome)
    fields: dict[str, Any] = {"classes": data.classes, "shape": data.shape, **reading}
    # The warnings of reading may quote single rows, so they are said and never stored.
    fields["warnings"] = [*filter(None, [decided]), *outcome.warnings]
    sizes = np.bincount(data.domain, minlength=len(data.domains))
    card = Card(
        method=outcome.method,
        choice=outcome.choice,
        version=VERSION,
        seed=seed,
        settings=dict(settings),
        kind=data.kind,
        event=usual_event(data.classes, data.y),
        domains=[stored_name(*each) for each in zip(data.domains, sizes, strict=True)],
        reference=_reference(outcome.fitted, data, outcome.causes),
        notes={**outcome.notes, "rows": len(data)},
        **fields,
    )
    parts = {"model": outcome.fitted.model}
    if outcome.fitted.stable is not None:
        parts["stable"] = outcome.fitted.stable
    if outcome.fitted.autoencoder is not None:
        parts["autoencoder"] = outcome.fitted.autoencoder
    if (shortcut := outcome.fitted.shortcut) is not None:
        parts["shortcut"] = shortcut
        card.shortcut = shortcut.kind
    model = Model(card, _shareable(outcome.causes, data), parts)
    if data.kind == "table":
        _describe_columns(model, data, seed)
    else:
        card.notes |= image_range(data.x)
    return model


def _shareable(causes: Causes, data: Dataset) -> Causes:
    """Return the verdicts without their figures for a domain of a few rows, or of a few events.

    With one event, each column's link to the target would be that patient's own value.
    """
    cell = 2 * data.domain + (data.y if len(data.classes) == 2 else 0)
    counts = np.bincount(once_a_group(cell, data.cluster), minlength=2 * len(data.domains))
    is_few = ((counts > 0) & (counts < FEWEST_SHARING)).reshape(-1, 2).any(1)
    domains = np.array(data.domains)[~is_few]
    verdicts = []
    for verdict in causes.verdicts:
        links = {name: link for name, link in verdict.links.items() if name in domains}
        verdicts.append(verdict.model_copy(update={"links": links}))
    return causes.model_copy(update={"verdicts": verdicts})


def _without_findings(outcome: Outcome) -> Outcome:
    """Withdraw what discovery said, where the domain decides the target.

    Its tests look at the domain given the target, or the reverse. Nothing is then left to vary, so
    they find no change between domains, however large it is.
    """
    causes = outcome.causes
    unjudged = {"reason": NOT_JUDGED, "tests": {}, "links": {}}
    verdicts = [verdict.model_copy(update=unjudged) for verdict in causes.verdicts]
    choice = outcome.choice and f"{outcome.method}."
    withdrawn: dict[str, Any] = {
        "joint": {},
        "domains_differ": None,
        "could_miss": "",
        "warnings": [],
        "choice": choice,
    }
    return replace(
        outcome,
        causes=causes.model_copy(update={"verdicts": verdicts, **withdrawn}),
        warnings=[text for text in outcome.warnings if text not in causes.warnings],
        choice=choice,
    )


def _describe_columns(model: Model, data: Dataset, seed: int) -> None:
    """Note which columns a prediction needs, and how the unstable ones behaved."""
    card = model.card
    card.table = card.table or Schema.of(pd.DataFrame(data.x, columns=list(data.groups)))
    card.shape = [len(card.table.fields)]
    verdicts = model.causes.verdicts if model.causes.over == "columns" else []
    dropped = {verdict.name for verdict in verdicts if not verdict.kept}
    card.needed = [name for name in data.groups if name not in dropped]
    unstable = [each.name for each in verdicts if each.structure in ("flagged", "shortcut")]
    if unstable and not is_throwaway():
        sample = data.sample(MEASURED_ROWS, seed)
        stable = model.parts.get("stable", model.parts["model"]).predict(sample.x)
        card.watches = [normal_range(name, sample, stable) for name in unstable]


def _reference(fitted: Fitted, data: Dataset, causes: Causes) -> Reference | None:
    """Measure how a predictor fared at its training sites, if it was tried on unseen rows."""
    if data.classes and is_throwaway():
        return None
    held = fitted.held_out
    if held is None or len(data.classes) == 1 or not np.isfinite(held.outputs).all():
        return None
    picked = enough_rows(len(held.rows), data.outputs)
    rows = held.rows[picked]
    known = data.without_x().take(rows)
    weights = np.ones(len(rows)) if known.weights is None else known.weights / known.weights.mean()
    is_tilted = bool(fitted.notes.get(WEIGHTS_CLASSES))
    # Weights that allow for censoring go with the class too, but they leave the risks true.
    if data.classes and data.follow_up is None and favours_a_class(known.y, weights):
        weights = even_between_classes(known.y, weights)
        is_tilted = True
    if known.cluster is not None:
        weights = weights * len(np.unique(known.cluster)) / len(rows)
    shortcut = fitted.shortcut
    values = None if shortcut is None else shortcut_values(shortcut, data.x[rows])
    columns = _columns_read(fitted, data, causes)
    inputs = data.x[rows][:, columns] if columns else None
    reference = measure(
        Rows.of(held.outputs[picked], known.y, values, weights, inputs),
        known.domain,
        held.fold[picked],
        held.is_new_site[picked],
        None if shortcut is None else shortcut.kind,
        is_tilted,
    )
    if reference and not data.classes:
        reference.columns = columns
        reference.limits = natural_limits(data.y)
    return reference


def _columns_read(fitted: Fitted, data: Dataset, causes: Causes) -> list[int]:
    """List the columns that may set an interval's width. None may bring a shortcut back."""
    if data.classes or data.kind != "table":
        return []
    columns = fitted.model.columns_read() or []
    if not (columns or causes.verdicts or fitted.shortcut):  # A baseline reads them all.
        columns = list(range(data.shape[0]))
    return [int(each) for each in columns] if len(columns) <= MOST_COLUMNS else []
