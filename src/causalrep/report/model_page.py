"""The report of a model of a user's own data: what to trust and what to expect, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Self

from causalrep.core.names import FEWEST_SHARING, first_few
from causalrep.core.structures import FLAGGED, SHORTCUT, UNTESTABLE
from causalrep.data.overview import Overview, confounding
from causalrep.evaluate.performance import Performance
from causalrep.evaluate.shortcut_check import SENTENCE
from causalrep.fit._columns import COST, KEPT_COST
from causalrep.model.card import Card
from causalrep.model.model import Model
from causalrep.report import sentences
from causalrep.report.equation import equation_table
from causalrep.report.overview import column_table, domain_table, totals
from causalrep.report.parts import Page, Site, Table, fill, number
from causalrep.report.shortcut import (
    ShortcutPicture,
    describe_shortcut,
    draw_shortcut,
    shortcut_sentences,
)
from causalrep.report.validation_page import importance_figure, validation_section
from causalrep.workflow.assessment import Assessment
from causalrep.workflow.cross_validation import domain_word
from causalrep.workflow.equation import COX_SHARE, EQUATION_SHARE
from causalrep.workflow.fitting import ERM
from causalrep.workflow.shortcut_view import ShortcutView

MOST_NAMED = 20
NO_ESTIMATE = (
    "No held-out site was scored, so nothing here says what to expect in a new one. That takes a "
    "test site, or three training sites and `in_turn`, with rows and groups enough to fit "
    "without one."
)


@dataclass(frozen=True)
class Findings:
    """A model, its figures in any test domains and then in those held out in turn, and more."""

    model: Model
    performances: list[Performance]
    shortcut: ShortcutView | None
    threshold: float | None

    @classmethod
    def of(
        cls, assessment: Assessment, shortcut: ShortcutView | None, threshold: float | None
    ) -> Self:
        whole = filter(None, [assessment.tested, assessment.in_turn])
        held = filter(None, [each.shareable() for each in whole])
        return cls(assessment.model, list(map(Performance, held)), shortcut, threshold)

    @property
    def site(self) -> Site:
        return Site.called(domain_word(vars(self.model.card)))


def render_private(findings: Findings, source: str, overview: Overview) -> Page:
    """Return the page for all that quotes the file or folder `source`, or shows its images."""
    has_images = findings.shortcut and findings.shortcut.gallery
    return fill(
        "private.html",
        target=findings.model.card.target,
        source=source,
        warnings=overview.warnings,
        shortcut=_shortcut(findings.model, findings.shortcut if has_images else None),
        texts=findings.shortcut.texts if findings.shortcut else [],
        domains=domain_table(overview, findings.site),
    )


def render_model(findings: Findings, overview: Overview, participants: list[Table]) -> Page:
    """Return a model's report as one self-contained HTML page, which shows no single row.

    The `overview`'s warnings may quote any cell, so the page only counts them.
    """
    model = findings.model
    performances = findings.performances
    view = findings.shortcut
    site = findings.site
    shown = _without_few(overview)
    tables = [domain_table(shown, site), column_table(shown, site)] if shown.domains else []
    return fill(
        "model.html",
        card=model.card,
        site=site,
        confounding=overview.confounding,
        opening=_opening(findings),
        warnings=[text for text in model.card.warnings if text != overview.confounding],
        private_warnings=len(set(overview.warnings) - set(model.card.warnings)),
        importances=importance_figure(performances[-1].held) if performances else None,
        method=[_method(model), *([] if findings.shortcut else shortcut_sentences(model))],
        shortcut=_shortcut(model, view and view.model_copy(update={"gallery": []})),
        has_images=bool(view and view.gallery),
        validations=[validation_section(each, findings.threshold) for each in performances],
        equation=equation_table(model),
        adapting=_adapting(model.card, site),
        participants=participants,
        totals=totals(overview, site),
        read=[table for table in tables if table.rows],
        verdicts=_verdict_table(model, site),
        costs=_cost_table(model, site),
        enough=_do_domains_differ(model, site),
    )


def _shortcut(model: Model, view: ShortcutView | None) -> ShortcutPicture | None:
    if view is None:
        return None
    outcome = str(model.card.notes.get(SENTENCE, ""))
    return draw_shortcut(view, outcome=outcome, domain_column=domain_word(vars(model.card)))


def _without_few(overview: Overview) -> Overview:
    """Leave out the domains and the classes whose counts would describe a few rows."""
    is_large = [domain.rows >= FEWEST_SHARING for domain in overview.domains]
    by_class = zip(*(domain.by_class for domain in overview.domains), strict=True)
    is_common = [sum(counts) >= FEWEST_SHARING for counts in by_class]
    shown = overview.model_copy(deep=True)
    shown.domains = list(compress(shown.domains, is_large))
    shown.classes = list(compress(shown.classes, is_common))
    for domain in shown.domains:
        domain.by_class = list(compress(domain.by_class, is_common))
    for column in shown.columns:
        column.missing = list(compress(column.missing, is_large))
    return shown


def summary(findings: Findings) -> Iterator[str]:
    """Yield what the terminal shows after a fit."""
    model = findings.model
    yield _method(model)
    yield _dropped(findings)
    if model.causes.over == "columns" and not confounding(model.card.warnings):
        if flagged := first_few(model.causes.named(FLAGGED), MOST_NAMED):
            yield f"Kept, though their link to the target varies a little: {flagged}."
    else:
        yield from describe_shortcut(findings.shortcut)
    yield from shortcut_sentences(model)
    yield headline(findings)
    for performance in findings.performances[:1]:
        yield sentences.scores(performance)
        yield from filter(None, [sentences.caution(performance)])


def _opening(findings: Findings) -> list[str]:
    """Return what to expect, what was dropped, and what to beware of."""
    return [headline(findings), _dropped(findings), _caution(findings)]


def _method(model: Model) -> str:
    card = model.card
    method = f"The method is {card.method}."
    if card.choice:
        method = card.choice.partition(". ")[2] or method
    elif card.method == ERM:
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


def headline(findings: Findings) -> str:
    """Return the result in any test domains, or else what to expect in a new one."""
    return sentences.lead(findings.performances) if findings.performances else NO_ESTIMATE


def _dropped(findings: Findings) -> str:
    model = findings.model
    if confounding(model.card.warnings):
        site = findings.site.one
        return f"Nothing could be judged as a cause or a shortcut: the {site} decides the target."
    if len(model.card.domains) == 1 and not model.card.shortcut:
        return (
            f"With one training {findings.site.one}, no shortcut can be found. If you suspect one, "
            "name it with --shortcut."
        )
    if model.causes.over == "columns":
        names = first_few(model.causes.named(SHORTCUT), MOST_NAMED)
        return f"Dropped as shortcuts: {names or 'none'}."
    if model.card.shortcut == "states":
        return "A shortcut with a few states, such as a mark or a style, was removed."
    if model.card.shortcut:
        return "A shortcut that is a mix of several inputs was removed."
    return "No shortcut was removed."


def _caution(findings: Findings) -> str:
    site = findings.site
    model = findings.model
    if confounding(model.card.warnings):
        return f"Beware of every figure here: a model can score well by telling the {site.one}."
    if caution := next(filter(None, map(sentences.caution, findings.performances)), ""):
        return caution
    if len(model.card.domains) == 1:
        return f"Beware that the model may rely on something that holds only in this {site.one}."
    if flagged := model.causes.named(FLAGGED):
        names = first_few(flagged, MOST_NAMED)
        return f"Beware of {names}, whose link to the target varies between {site.many}."
    if untestable := len(model.causes.named(UNTESTABLE)):
        return f"Beware that {untestable} of the columns could not be tested for being shortcuts."
    return f"Beware that a shortcut which is equally strong in all these {site.many} is not seen."


def _verdict_table(model: Model, site: Site) -> Table:
    of_columns = model.causes.over == "columns"
    table = Table("", ["Column" if of_columns else "Factor", "Verdict", "Evidence"])
    are_judged_columns = of_columns and not confounding(model.card.warnings)
    rank = {"shortcut": 0, "flagged": 1}
    worst_first = sorted(
        model.causes.verdicts, key=lambda verdict: (rank.get(verdict.structure, 2), verdict.kept)
    )
    for verdict in worst_first:
        outcome = "kept" if verdict.kept else "dropped"
        word = verdict.structure if are_judged_columns else outcome
        name = verdict.name or f"latent {verdict.latent}"
        style = "flagged" if word == "flagged" else outcome
        table.rows.append((style, [name, word, verdict.reason]))
    if are_judged_columns:
        table.note = (
            f"A column's link is its partial correlation with {_linked(model)}, given the other "
            "columns; that of a category has no meaningful sign. The effect says how much that "
            f"differs between {site.many}, and p how often chance alone would make it differ so."
        )
    return table


def _linked(model: Model) -> str:
    classes = model.card.classes
    return f"the class '{classes[1]}'" if len(classes) == 2 else "the target"


def _cost_table(model: Model, site: Site) -> Table:
    metric = "accuracy" if model.card.classes else "mse"

    def shown(error: float | str) -> str:
        return number(1 - float(error) if metric == "accuracy" else float(error), metric)

    notes = model.card.notes
    unit = "Accuracy (%)" if metric == "accuracy" else "MSE"
    table = Table("", ["Column", f"{unit} without it", f"{unit} with it"])
    table.note = (
        f"By gradient boosting, on validation rows of the training {site.many}, where a shortcut "
        "still works. If you know that a column will behave the same everywhere, keep it by "
        "raising discover.drop_effect and discover.copy_effect."
    )
    for name, error in notes.items():
        if name.startswith(COST):
            cells = [name.removeprefix(COST), shown(notes[KEPT_COST]), shown(error)]
            table.rows.append(("", cells))
    return table


def _do_domains_differ(model: Model, site: Site) -> str:
    """Return a few sentences on whether these domains could have shown a shortcut."""
    causes = model.causes
    sites = site.counted(len(model.card.domains))
    if confounding(model.card.warnings):
        return f"That cannot be tested, as the {site.one} decides the target."
    if len(model.card.domains) == 1:
        return f"No. A shortcut shows only by differing between {site.many}, and there is one."
    if not causes.verdicts and causes.could_miss:
        return f"No shortcut was found. {causes.could_miss}"
    if not causes.verdicts:
        return f"This method makes no use of the {site.many}, so it cannot tell."
    if not any(each.tests for each in causes.verdicts):
        return "Nothing was tested, so that is not known."
    differ = causes.domains_differ
    if differ is None:
        differ = any(test.dependent for each in causes.verdicts for test in each.tests.values())
    if not differ:
        return (
            f"No. In these {causes.rows:,} rows the {sites} look alike, so a shortcut would look "
            "just like a cause. Add rows, or data from places or periods that differ more."
        )
    return f"They do differ, as tested on {causes.rows:,} rows of {sites}."


def _adapting(card: Card, site: Site) -> list[str]:
    """Say what `causalrep adapt` can do for this model, and what its intervals rest on."""
    lines = [
        f"With a few labelled rows of a new {site.one}, causalrep adapt recalibrates the model."
    ]
    if card.reference and card.reference.shortcut:
        lines.append("Even without labels, it can learn how the shortcut behaves there.")
    if errors := card.errors:
        which = "held-out" if errors.at_new_sites else "the training"
        lines.append(f"Until then the intervals rest on the errors at {which} {site.many}.")
    return lines
