"""Decide what to change at a new site, say why, and apply that to the site's rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from causalrep.adapt.intervals import LEAST_NOISE, Errors, within
from causalrep.adapt.labels import Correction, correct
from causalrep.adapt.reference import MOST_CLASSES, Reference
from causalrep.adapt.rows import MOST_ROWS, Adjustment, Rows, enough_rows
from causalrep.adapt.shortcut import MOST_LEAK, learn_shortcut
from causalrep.core.dataset import Array
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.sharing import outer_range

FEWEST_WATCHED_ROWS = 20
MARGIN = 0.15  # In correlation or in standard deviations, beyond chance.
MOST_LACKING = 0.1  # The share of rows that may lack the shortcut without a warning.

FEWEST_ROWS = 30  # Without labels.
FEWEST_LABELS = 5
LEAST_PRESENT = 0.5  # A part of the shortcut is read if this share of the rows have it.
OUTLYING = 0.005  # The share of values, at each end, that has no say in the shortcut's range.
NO_RECORD = (
    "This model kept no record of its training sites: it is from before release 0.3, or had too "
    "few rows, or its method keeps none."
)
WEIGHTING_STAYS = (
    "The model was fitted with some classes weighted above others, and that weighting stays."
)


class Behaviour(BaseModel):
    """How the shortcut behaves in some rows.

    Attributes
    ----------
    link : float
        The correlation of the stable outputs with what the shortcut adds to them.
    level, spread
        The mean and the standard deviation of the change that using it makes.
    """

    link: float
    level: list[float]
    spread: float

    def difference(self, now: "Behaviour", allowed: float) -> str:
        """Say how other rows differ from these by more than is allowed, or return ""."""
        if abs(now.link - self.link) > allowed:
            return (
                f"its correlation with the stable prediction is {now.link:.2f}, and was "
                f"{self.link:.2f}"
            )
        moved = float(np.linalg.norm(np.subtract(now.level, self.level))) / (self.spread or 1.0)
        return f"its level has moved by {moved:.1f} standard deviations" if moved > allowed else ""


class Adaptation(BaseModel):
    """What was changed for one site, why, and on what assumptions. Print it to read that.

    Attributes
    ----------
    rows, labels : int
        How many rows of the site were given, and how many of them had a label.
    sites : list of str
        The domains that those rows named, if they named any.
    changes : list of str
        Any of "shortcut", "offset" and "slope". Empty if the model is as it was.
    account : list of str
        The same in sentences, with the evidence and the assumptions.

    Examples
    --------
    >>> print(Adaptation(rows=3, labels=0, account=["Too few rows."]))
    Too few rows.
    """

    rows: int
    labels: int
    sites: list[str] = []
    changes: list[str] = []
    account: list[str] = []
    # A row gets `with_shortcut` if the shortcut's values that are `read` lie from `low` to `high`.
    # With a gap, or a value that the site never showed, it gets the `plain` change.
    plain: Adjustment | None = None
    with_shortcut: Adjustment | None = None
    read: list[int] = []
    low: list[float] = []
    high: list[float] = []
    behaviour: Behaviour | None = None
    # The part of a quantity's error that is the site's own, and that only labels can take out.
    unlearned: float = 0.0
    errors: Errors | None = None
    crossed_limits: bool = False  # A label lay beyond what training took for a natural limit.
    tilt: list[float] = []  # The changes are to the logits without it.
    stops_if_reversed: bool = False  # Format 3 does not.

    def __str__(self) -> str:
        return "\n".join(self.account)

    def has_usual_shortcut(self, rows: Rows) -> Array:
        """Mark the rows whose shortcut has no gap, and lies in the site's range."""
        values = rows.shortcut[:, self.read]
        return np.all((values >= self.low) & (values <= self.high), axis=1)

    def reads_shortcut(self, rows: Rows) -> Array:
        """Mark the rows whose shortcut is used."""
        return self.has_usual_shortcut(rows) & (self.with_shortcut is not None)

    def untilted(self, rows: Rows) -> Rows:
        """Return the rows with the logits of their real risks."""
        return rows.with_outputs(rows.outputs - self.tilt) if self.tilt else rows

    def apply(self, rows: Rows) -> Array:
        """Return the adapted outputs."""
        rows = self.untilted(rows)
        outputs = self.plain.apply(rows.without_shortcut()) if self.plain else rows.outputs.copy()
        if self.with_shortcut:
            known = self.reads_shortcut(rows)
            outputs[known] = self.with_shortcut.apply(rows.take(known).reading(self.read))
        return outputs + self.tilt if self.tilt else outputs

    def error_shares(self, rows: Rows, unadapted: float) -> Array:
        """Return each row's root mean squared error, as a share of the `unadapted` model's."""
        plain, with_shortcut = (
            np.hypot(each.noise, self.unlearned) / unadapted
            if each and each.noise and unadapted
            else 1.0
            for each in (self.plain, self.with_shortcut)
        )
        return np.where(self.reads_shortcut(rows), with_shortcut, plain)

    def behaviour_in(self, rows: Rows) -> Behaviour:
        """Describe the shortcut in those of the rows that have it."""
        assert self.with_shortcut
        rows = rows.take(self.reads_shortcut(rows))
        before = self.apply(_lacking_shortcut(rows))
        change = rows.with_outputs(self.apply(rows) - before).centred_outputs
        added = rows.shortcut[:, self.read] @ np.array(self.with_shortcut.weights)
        own, added = (each - each.mean(0) for each in (rows.centred_outputs, added))
        return Behaviour(
            link=np.vdot(own, added) / (np.linalg.norm(own) * np.linalg.norm(added) or 1.0),
            level=change.mean(0).tolist(),
            spread=float(np.linalg.norm(change.std(0))),
        )

    def checked(self, rows: Rows) -> tuple[Rows, list[str]]:
        """Return the rows as they are to be predicted, and how their shortcut is unlike the site's.

        One that points the other way would mislead, so it is taken out. A lesser difference may be
        that of a subgroup, such as the ill, whose predictions are right.
        """
        if self.behaviour is None:
            return rows, []
        count = int(self.reads_shortcut(rows).sum())
        warnings = []
        if len(rows) - count > MOST_LACKING * len(rows):
            warnings.append(
                f"This model was adapted to use the shortcut, but {len(rows) - count:,} rows lack "
                "it, or have values that its site did not. They are predicted without it."
            )
        if count < FEWEST_WATCHED_ROWS:
            return rows, warnings
        now = self.behaviour_in(rows)
        allowed = MARGIN + 3 * np.sqrt(1 / count + 1 / min(self.rows, MOST_ROWS))
        if difference := self.behaviour.difference(now, allowed):
            is_reversed = now.link * np.sign(self.behaviour.link) < -3 / np.sqrt(count)
            way_on = "If they are of another site, adapt the model to it, or use the unadapted one."
            if is_reversed and self.stops_if_reversed:
                rows = _lacking_shortcut(rows)
                way_on = "They are predicted without it. Adapt the model to them."
            warnings.append(
                "This model leans on the shortcut as it was at the site that it was adapted to, "
                f"and these rows differ: {difference}. {way_on}"
            )
        return rows, warnings


def _lacking_shortcut(rows: Rows) -> Rows:
    return replace(rows, shortcut=np.full_like(rows.shortcut, np.nan))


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
    if reference.shortcut is None:
        return "This model removed no shortcut, so without labels there is nothing to adapt."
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
    adaptation.tilt = reference.tilt
    untilted = adaptation.untilted(rows)
    if reference.shortcut and len(rows) >= FEWEST_ROWS:
        readable = _with_usual_shortcut(adaptation, untilted)
        adaptation.with_shortcut, why = _relearn(reference, readable)
        adaptation.account.append(why)
        adaptation.changes += ["shortcut"] if adaptation.with_shortcut else []
    if adaptation.labels:
        _with_labels(adaptation, reference, untilted, classes)
    if adaptation.changes and adaptation.tilt:
        adaptation.account.append(WEIGHTING_STAYS)
    if adaptation.with_shortcut:
        adaptation.behaviour = adaptation.behaviour_in(rows)
        adaptation.stops_if_reversed = True
    if not classes:
        _set_errors(adaptation, reference, rows)
    return adaptation


def _set_errors(adaptation: Adaptation, reference: Reference, rows: Rows) -> None:
    """Note what the intervals of a quantity rest on at this site."""
    y = rows.y[rows.is_labelled]
    adaptation.crossed_limits = bool((within(y, reference.limits) != y).any())
    if errors := reference.errors:
        if not adaptation.labels:
            adaptation.unlearned = float(np.sqrt(max(errors.size**2 - reference.noise**2, 0.0)))
        shares = adaptation.error_shares(rows, errors.size)
        adaptation.errors = errors.at_site(rows.with_outputs(adaptation.apply(rows)), shares)


def _labels_noise(rows: Rows) -> float:
    if rows.has_classes:
        return 1.0
    labelled = rows.take(rows.is_labelled)
    return max(float(np.std(labelled.y - labelled.outputs[:, 0], ddof=1)), LEAST_NOISE)


def _set_shortcut_range(adaptation: Adaptation, rows: Rows) -> None:
    """Note which parts of the shortcut the site has, and the values that are usual for them."""
    present = np.isfinite(rows.shortcut).sum(0)
    read = np.flatnonzero(present >= max(LEAST_PRESENT * len(rows), FEWEST_SHARING))
    if len(read):
        low, high = np.nanquantile(rows.shortcut[:, read], [OUTLYING, 1 - OUTLYING], axis=0)
        reach = (high - low) / 2
        adaptation.read = read.tolist()
        adaptation.low, adaptation.high = outer_range(
            np.array([low - reach, high + reach])
        ).tolist()


def _with_usual_shortcut(adaptation: Adaptation, rows: Rows) -> Rows:
    """Return the rows whose shortcut can be read, with only the parts that are."""
    return rows.take(adaptation.has_usual_shortcut(rows)).reading(adaptation.read)


def _with_labels(
    adaptation: Adaptation, reference: Reference, rows: Rows, classes: Sequence[str]
) -> None:
    start = Adjustment.none(rows.outputs.shape[1])
    correction = correct(rows.without_shortcut(), start, reference.spreads, reference.noise)
    adaptation.plain = correction.adjustment
    readable = _with_usual_shortcut(adaptation, rows)
    if readable.is_labelled.sum() >= FEWEST_LABELS:
        start = adaptation.with_shortcut or start
        with_shortcut = correct(readable, start, reference.spreads, reference.noise)
        if with_shortcut.adjustment.weights:
            correction = with_shortcut
            adaptation.with_shortcut = correction.adjustment
    changes = [*adaptation.changes, "offset", "slope", *["shortcut"] * bool(correction.shortcut)]
    adaptation.changes = list(dict.fromkeys(changes))
    adaptation.account.append(_account(correction, adaptation.labels, classes))


def _account(correction: Correction, labels: int, classes: Sequence[str]) -> str:
    offset = np.array(correction.offset)
    if len(classes) == 2:
        moved = f"move the log odds of '{classes[1]}' by {offset[1] - offset[0]:+z.2f}"
    elif classes:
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


def _relearn(reference: Reference, rows: Rows) -> tuple[Adjustment | None, str]:
    """Learn the shortcut anew, on clear evidence alone. Return any adjustment, and why."""
    check = reference.shortcut
    assert check
    if not (rows.shortcut.size and np.ptp(rows.shortcut, axis=0).any()):
        return _unused("these rows lack it, or have one value of it")
    if check.leak > MOST_LEAK:
        return _unused(
            f"in training it went with the stable prediction even given the target (by "
            f"{check.leak:.2f}), so that prediction cannot stand in for labels"
        )
    if check.sites and not check.helped:
        return _unused(
            "learning it without labels made the predictions worse at the training sites"
        )
    teacher = Adjustment(teacher=reference.teacher, bias=[0.0] * rows.outputs.shape[1])
    relation = learn_shortcut(rows, teacher, reference.noise, check.rows)
    if not relation.is_possible:
        return _unused(
            "it follows the stable prediction more closely than the target could explain"
        )
    if not relation.is_clear:
        p_value = f"p = {relation.p_value:.2g}"
        return _unused(f"these rows show no clear link of it to the target ({p_value})")
    return relation.adjustment, (
        "The shortcut is used again: here it goes with the stable prediction, and so with the "
        f"target (p = {relation.p_value:.1g}). This assumes that, given the target, the shortcut "
        "and the stable inputs are independent."
    )


def _unused(why: str) -> tuple[None, str]:
    return None, f"The shortcut stays unused: {why}."
