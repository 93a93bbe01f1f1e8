"""The report of a model of a user's own data: what to trust and what to expect, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from causalrep.core.names import first_few
from causalrep.core.structures import FLAGGED, SHORTCUT, UNTESTABLE
from causalrep.data.overview import Overview, confounding
from causalrep.data.task import Task
from causalrep.evaluate.performance import Performance
from causalrep.evaluate.shortcut_check import SENTENCE
from causalrep.fit.columns import COST, KEPT_COST
from causalrep.model.equation import has_equation, terms
from causalrep.model.model import Model
from causalrep.report import sentences
from causalrep.report.figures import importance_figure
from causalrep.report.overview import column_table, domain_table, participants, totals
from causalrep.report.parts import NO_FIGURE, Page, Site, Table, fill
from causalrep.report.shortcut import describe_shortcut, draw_shortcut
from causalrep.report.validation_page import breakdowns, validation_section
from causalrep.workflow.assessment import Assessment
from causalrep.workflow.cross_validation import domain_word
from causalrep.workflow.equation import COX_SHARE, EQUATION_SHARE
from causalrep.workflow.fitting import ERM
from causalrep.workflow.shortcut_view import ShortcutView
from causalrep.workflow.subgroups import shareable

MOST_NAMED = 20
MOST_TERMS = 100


@dataclass(frozen=True)
class Findings:
    """A model, and its figures in any test domains and then in those that were held out in turn.

    Of those, the `whole` ones are private. The `shared` ones show no small count.
    """

    model: Model
    whole: list[Performance]
    shared: list[Performance]
    shortcut: ShortcutView | None
    threshold: float | None

    @classmethod
    def of(
        cls, assessment: Assessment, shortcut: ShortcutView | None, threshold: float | None
    ) -> Self:
        held = list(filter(None, [assessment.tested, assessment.in_turn]))
        shared = [Performance(each) for each in map(shareable, held) if each]
        return cls(assessment.model, list(map(Performance, held)), shared, shortcut, threshold)

    @property
    def site(self) -> Site:
        return Site.called(domain_word(vars(self.model.card)))

    @property
    def is_confounded(self) -> bool:
        return bool(confounding(self.model.card.warnings))


def render_private(findings: Findings, source: str, overview: Overview) -> Page:
    """Return the page for all that quotes the file or folder `source`, or shows small counts."""
    view = findings.shortcut
    return fill(
        "private.html",
        target=findings.model.card.target,
        source=source,
        warnings=overview.warnings,
        shortcut=draw_shortcut(view, findings.site) if view and view.gallery else None,
        texts=view.texts if view else [],
        domains=domain_table(overview, findings.site),
        validations={
            sentences.title(each.held): list(breakdowns(each, findings.threshold))
            for each in findings.whole
        },
    )


def render_model(findings: Findings, overview: Overview, task: Task, test: list[str]) -> Page:
    """Return a model's report as one self-contained HTML page, which shows no single row.

    The `overview`'s warnings may quote any cell, so the page only counts them.
    """
    model = findings.model
    view = findings.shortcut
    site = findings.site
    return fill(
        "model.html",
        card=model.card,
        causes=model.causes,
        site=site,
        confounding=overview.confounding,
        opening=[headline(findings), _dropped(findings), _caution(findings)],
        warnings=[text for text in model.card.warnings if text != overview.confounding],
        private_warnings=len(set(overview.warnings) - set(model.card.warnings)),
        validations=[validation_section(each, findings.threshold) for each in findings.shared],
        method=site.worded(_method(model)),
        importances=importance_figure(findings.shared[-1].held) if findings.shared else None,
        shortcut=view and draw_shortcut(view.model_copy(update={"gallery": []}), site),
        has_images=bool(view and view.gallery),
        outcome=_outcome(findings),
        verdicts=_verdict_table(findings),
        costs=_cost_table(model),
        equation=_equation_table(model),
        participants=[
            participants(task.within(set(task.domains) - set(test)), "In training"),
            participants(task.within(test), "In the test", "test_participants.csv"),
        ],
        totals=totals(overview, site),
        columns=column_table(overview, site),
    )


def summary(findings: Findings) -> Iterator[str]:
    """Yield what the terminal shows after a fit."""
    model = findings.model
    lines = [findings.site.worded(_method(model)), _dropped(findings)]
    if model.causes.over != "columns" and findings.shortcut:
        lines += describe_shortcut(findings.shortcut, findings.site)
    lines += [_outcome(findings), headline(findings)]
    lines += map(sentences.scores, findings.shared[:1])
    return filter(None, [*lines, _caution(findings)])


def headline(findings: Findings) -> str:
    """Return the result in any test domains, or else what to expect in a new one."""
    site = findings.site
    if not findings.whole:
        return (
            f"No held-out {site.one} was scored, so nothing here says what to expect in a new one. "
            f"That takes a test {site.one}, or three training {site.many} and `in_turn`, with rows "
            "and groups enough to fit without one."
        )
    parts = [sentences.lead(findings.shared)] if findings.shared else []
    if len(findings.shared) < len(findings.whole):
        parts.append("A validation with under five rows or events is in the private folder alone.")
    return " ".join(parts)


def _method(model: Model) -> str:
    card = model.card
    method = card.choice.partition(". ")[2] or f"The method is {card.method}."
    if card.method == ERM:
        learner = "gradient boosting" if card.kind == "table" else "a neural network"
        learner = "your estimator" if card.settings.get("fit", {}).get("estimator") else learner
        method = f"The model is {learner} on all the inputs, with nothing removed (erm)."
    if "learners" in card.notes:
        method += f" The prediction is a weighted mean of these models: {card.notes['learners']}."
    if COX_SHARE in card.notes:
        method += (
            f" That is averaged with the equation, weighted {card.notes[EQUATION_SHARE]:.0%}, "
            f"and with a Cox model with splines, weighted {card.notes[COX_SHARE]:.0%}."
        )
    return method


def _dropped(findings: Findings) -> str:
    model = findings.model
    site = findings.site.one
    if findings.is_confounded:
        return f"Nothing could be judged as a cause or a shortcut: the {site} decides the target."
    if len(model.card.domains) == 1 and not model.card.shortcut:
        return (
            f"With one training {site}, no shortcut can be found. If you suspect one, name it "
            "with --shortcut."
        )
    if model.causes.over == "columns":
        names = first_few(model.causes.named(SHORTCUT), MOST_NAMED)
        return f"Dropped as shortcuts: {names or 'none'}."
    if model.card.shortcut:
        return "A shortcut that is no single column, such as a mark or a style, was removed."
    return "No shortcut was removed."


def _outcome(findings: Findings) -> str:
    """Say whether a removed shortcut is gone, or else how strong a one could be hiding."""
    model = findings.model
    could_miss = (
        findings.site.worded(model.causes.could_miss) if len(model.card.domains) > 1 else ""
    )
    return "" if findings.is_confounded else str(model.card.notes.get(SENTENCE, could_miss))


def _caution(findings: Findings) -> str:
    site = findings.site
    model = findings.model
    if findings.is_confounded:
        return f"Beware of every figure here: a model can score well by telling the {site.one}."
    if caution := next(filter(None, map(sentences.caution, findings.shared)), ""):
        return caution
    if len(model.card.domains) == 1:
        return f"Beware that the model may rely on something that holds only in this {site.one}."
    if flagged := first_few(model.causes.named(FLAGGED), MOST_NAMED):
        return f"Beware of {flagged}, whose link to the target varies between {site.many}."
    if untestable := len(model.causes.named(UNTESTABLE)):
        return f"Beware that {untestable} of the columns could not be tested for being shortcuts."
    return f"Beware that a shortcut which is equally strong in all these {site.many} is not seen."


def _verdict_table(findings: Findings) -> Table:
    causes = findings.model.causes
    title = "The evidence on each input"
    table = Table(title, ["Column" if causes.over == "columns" else "Factor", "Evidence"])
    for each in sorted(causes.verdicts, key=lambda each: (each.kept, each.structure != FLAGGED)):
        style = "flagged" if each.structure == FLAGGED else "" if each.kept else "dropped"
        table.add(
            each.name or f"latent {each.latent}", findings.site.worded(each.reason), style=style
        )
    if causes.over == "columns" and not findings.is_confounded:
        table.note = (
            "A column's link is its partial correlation with the target, given the other columns. "
            f"The effect says how much that differs between {findings.site.many}, and p how often "
            "chance alone would make it differ so."
        )
    return table


def _cost_table(model: Model) -> Table:
    notes = model.card.notes
    error, form = ("Misclassified", ".1%") if model.card.classes else ("Squared error", ".3g")
    table = Table("What each dropped column costs", ["Column", f"{error} without it", "With it"])
    table.note = (
        "By gradient boosting, on validation rows like those of training, where a shortcut still "
        "works. If you know that a column will behave the same everywhere, keep it by raising "
        "discover.drop_effect and discover.copy_effect."
    )
    for name in (name for name in notes if name.startswith(COST)):
        table.add(name.removeprefix(COST), f"{notes[KEPT_COST]:{form}}", f"{notes[name]:{form}}")
    return table


def _equation_table(model: Model) -> Table:
    classes = model.card.classes
    ratio = ["Odds ratio"] * bool(classes)
    table = Table("", ["Term", "Coefficient", *ratio, "If the cell is empty, use"])
    for line in terms(model)[:MOST_TERMS].itertuples() if has_equation(model) else ():
        term = f"{line.outcome}: {line.term}" if len(classes) > 2 else line.term
        with np.errstate(over="ignore"):
            ratio = [f"{np.exp(line.coefficient):#.4g}" if line.column else NO_FIGURE] * len(ratio)
        usual = NO_FIGURE if np.isnan(line.if_missing) else f"{line.if_missing:.6g}"
        table.add(term, f"{line.coefficient:z.4g}", *ratio, usual)
    return table
