"""Decide what to change at a new site, and say why."""

from collections.abc import Sequence

import numpy as np

from causalrep.adapt import unlabelled
from causalrep.adapt.adaptation import Adaptation
from causalrep.adapt.adjustment import Adjustment
from causalrep.adapt.labels import Correction, correct
from causalrep.adapt.measuring import LEAST_NOISE, MOST_CLASSES
from causalrep.adapt.reference import Reference
from causalrep.adapt.rows import Rows, enough_rows

FEWEST_ROWS = 30  # Without labels.
FEWEST_LABELS = 5
LEAST_PRESENT = 0.5  # A part of the shortcut is read if this share of the rows have it.
OUTLYING = 0.005  # The share of values, at each end, that has no say in the shortcut's range.
NO_RECORD = (
    "This model kept no record of its training sites: it is from before release 0.3, or had too "
    "few rows, or its method keeps none."
)


def refusal(reference: Reference | None, rows: Rows, classes: Sequence[str]) -> str:
    """Say why these rows cannot adapt this model at all, or return "" if they can."""
    y = rows.y[rows.is_labelled]
    if len(classes) > MOST_CLASSES:
        return f"Adapting takes at most {MOST_CLASSES} classes, and the model has {len(classes):,}."
    if 0 < len(y) < FEWEST_LABELS:
        return (
            f"Only {len(y)} of the rows have a label, and it takes {FEWEST_LABELS}. Give more "
            "labels, or none."
        )
    if len(y) and not np.ptp(y):
        one = f"class, '{classes[int(y[0])]}'" if classes else "value"
        return f"The {len(y):,} labels all have one {one}. Give more labels, or none."
    if len(y):
        return ""
    if reference is None:
        return f"{NO_RECORD} So it can be adapted only with labels."
    if not classes and reference.shortcut is None:
        return (
            "This model predicts a quantity and removed no shortcut, so without labels there is "
            "nothing to adapt."
        )
    if len(rows) < FEWEST_ROWS:
        return f"There are only {len(rows)} rows, and without labels it takes {FEWEST_ROWS}."
    return ""


def adapt(reference: Reference | None, rows: Rows, classes: Sequence[str]) -> Adaptation:
    """Learn what the rows of one site allow: first without their labels, and then from those.

    `classes` names the classes, and is empty for a quantity. There must be no `refusal`.
    """
    adaptation = Adaptation(rows=len(rows), labels=int(rows.is_labelled.sum()))
    if reference is None:
        reference = Reference.assumed(_labels_noise(rows))
        adaptation.account.append(f"{NO_RECORD} So sites are taken to differ as they usually do.")
    rows = rows.take(enough_rows(len(rows), rows.outputs.shape[1], first=rows.is_labelled))
    _set_shortcut_range(adaptation, rows)
    if len(rows) >= FEWEST_ROWS:
        _without_labels(adaptation, reference, rows, classes)
    if adaptation.labels:
        _with_labels(adaptation, reference, rows, classes)
    elif reference.errors:
        between_sites = reference.errors.size**2 - reference.noise**2
        adaptation.unlearned = float(np.sqrt(max(between_sites, 0.0)))
    if adaptation.with_shortcut:
        adaptation.behaviour = adaptation.behaviour_in(rows)
    return adaptation


def _labels_noise(rows: Rows) -> float:
    if rows.has_classes:
        return 1.0
    labelled = rows.take(rows.is_labelled)
    return max(float(np.std(labelled.y - labelled.outputs[:, 0], ddof=1)), LEAST_NOISE)


def _set_shortcut_range(adaptation: Adaptation, rows: Rows) -> None:
    """Note which parts of the shortcut the site has, and the values that are usual for them."""
    read = np.flatnonzero(np.isfinite(rows.shortcut).mean(0) >= LEAST_PRESENT)
    if len(read):
        low, high = np.nanquantile(rows.shortcut[:, read], [OUTLYING, 1 - OUTLYING], axis=0)
        reach = (high - low) / 2
        adaptation.read = read.tolist()
        adaptation.low = (low - reach).tolist()
        adaptation.high = (high + reach).tolist()


def _with_usual_shortcut(adaptation: Adaptation, rows: Rows) -> Rows:
    """Return the rows whose shortcut can be read, with only the parts that are."""
    return rows.take(adaptation.has_usual_shortcut(rows)).reading(adaptation.read)


def _without_labels(
    adaptation: Adaptation, reference: Reference, rows: Rows, classes: Sequence[str]
) -> None:
    if classes and reference.source != "assumption":
        adaptation.plain, account = unlabelled.prevalence(reference, rows, classes)
        adaptation.account.append(account)
        adaptation.changes += ["prevalence"] if adaptation.plain else []
    if reference.shortcut:
        readable = _with_usual_shortcut(adaptation, rows)
        adaptation.with_shortcut, account = unlabelled.shortcut(
            reference, readable, adaptation.plain
        )
        adaptation.account.append(account)
        adaptation.changes += ["shortcut"] if adaptation.with_shortcut else []


def _with_labels(
    adaptation: Adaptation, reference: Reference, rows: Rows, classes: Sequence[str]
) -> None:
    start = adaptation.plain or Adjustment.none(rows.outputs.shape[1])
    correction = correct(rows.without_shortcut(), start, reference.spreads, reference.noise)
    adaptation.plain = correction.adjustment
    readable = _with_usual_shortcut(adaptation, rows)
    if readable.is_labelled.sum() >= FEWEST_LABELS:
        start = adaptation.with_shortcut or start
        with_shortcut = correct(readable, start, reference.spreads, reference.noise)
        if with_shortcut.adjustment.weights:
            correction = with_shortcut
            adaptation.with_shortcut = correction.adjustment
    adaptation.changes += ["offset", "slope", *(["shortcut"] if correction.shortcut else [])]
    adaptation.account.append(_account(correction, adaptation.labels, classes))


def _account(correction: Correction, labels: int, classes: Sequence[str]) -> str:
    offset = np.array(correction.offset)
    if classes:
        lowered, *_, raised = (classes[index] for index in offset.argsort())
        moved = f"raise the log odds of '{raised}' against '{lowered}' by {np.ptp(offset):.2f}"
    else:
        moved = f"move a typical prediction by {offset[0]:+.3g}"
    shortcut = ""
    if correction.shortcut:
        shortcut = f" They let the shortcut move a prediction by ±{correction.shortcut:.2g}."
    return (
        f"The {labels:,} labels {moved}, and multiply the slope by {correction.slope:.2f}."
        f"{shortcut} Each change is shrunk by how little sites differ in it. This "
        "assumes that the labelled rows are a random sample of the site's."
    )
