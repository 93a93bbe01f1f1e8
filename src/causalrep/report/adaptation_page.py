"""The report of an adaptation: what changed, and how the model did before and after."""

from dataclasses import replace

from causalrep.adapt.adaptation import Adaptation
from causalrep.evaluate.held_out import HeldOut
from causalrep.evaluate.measures import FEWEST_ROWS, MEASURES
from causalrep.evaluate.performance import Performance
from causalrep.model.adapting import AFTER, BEFORE, SITE
from causalrep.report.decision_curve import decision_figure
from causalrep.report.parts import Page, Table, capitalised, fill
from causalrep.report.sentences import headline, label, loss, value, with_interval
from causalrep.report.validation_page import calibration_panels, meanings

NOT_MEASURED = (
    f"What adapting gains was not measured: that takes labels of {FEWEST_ROWS} rows or groups. "
    "Once you have labelled rows, run `causalrep evaluate` on this model and on the first."
)


def gain(held: HeldOut | None) -> str:
    """Say how the error changed on labels that the adaptation did not fit."""
    if held is None:
        return NOT_MEASURED
    performance = Performance(held)
    name = loss(performance)
    before, after = (performance.estimates(each, name)[SITE].value for each in (BEFORE, AFTER))
    change = performance.difference(BEFORE, name)
    sentence = (
        f"On {len(held.together):,} labels that it did not fit, adapting took the "
        f"{MEASURES[name].label} from {value(before, name)} to {value(after, name)}"
    )
    if not (before and change and change.interval):
        return f"{sentence}."
    share, low, high = (f"{each / before:+z.1%}" for each in (change.value, *change.interval))
    return f"{sentence}, a change of {share} (95% CI {low} to {high}). Lower is better."


def render_adaptation(target: str, adaptation: Adaptation, held: HeldOut | None) -> Page:
    """Return the page, which shows no single row. `held` is what `before_and_after` gave."""
    pictures = []
    if held:
        stages = [(capitalised(name), held.models[name][SITE]) for name in (BEFORE, AFTER)]
        pictures = [calibration_panels(stages, held)]
        pictures += [decision_figure(held)] if held.together.is_binary else []
    table = held and _table(held)
    return fill(
        "adaptation.html",
        target=target,
        opening=gain(held) if adaptation.changes else adaptation.account[-1],
        account=adaptation.account if adaptation.changes else adaptation.account[:-1],
        table=table,
        pictures=pictures,
    )


def _table(held: HeldOut) -> Table:
    after = Performance(held)
    before = Performance(replace(held, models={BEFORE: held.models[BEFORE]}))
    table = Table("", ["Measure", "Before", "After", "After less before"], file="before_after.csv")
    for name in after.measures:
        change = after.difference(BEFORE, name) if name in (headline(after), loss(after)) else None
        figures = [before.typical(name), after.typical(name), change]
        table.rows.append(("", [label(name), *(with_interval(each, name) for each in figures)]))
    table.note = (
        f"The labels were dealt into {held.folds} folds, and each fold was predicted by a model "
        "that was adapted with the others' labels. The stored model has used them all. As the "
        "folds come from one sample, the mean prediction after adapting is right almost by design. "
        f"Brackets hold 95% confidence intervals. {' '.join(meanings(after))}"
    )
    return table
