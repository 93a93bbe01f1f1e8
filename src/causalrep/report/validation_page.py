"""A validation's tables: as text for a page, and as numbers for Python and for a spreadsheet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalrep.adapt.adaptation import Adaptation
from causalrep.core.files import output_folder, write_json
from causalrep.evaluate.held_out import HeldOut, Standing
from causalrep.evaluate.measures import MEASURES
from causalrep.evaluate.metrics import RULES, domain_scores, summarise
from causalrep.evaluate.performance import Figure, Performance
from causalrep.model.adapting import AFTER, BEFORE
from causalrep.report import figures, sentences
from causalrep.report.parts import NO_FIGURE, Page, Picture, Table, capitalised, fill, write_sheet
from causalrep.report.sentences import (
    headline,
    label,
    loss,
    model_name,
    site_of,
    span,
    value,
    with_interval,
)
from causalrep.workflow.subgroups import by_subgroup

EVEN_ODDS = 0.5
MEANINGS = {
    "auroc": "An AUROC of 0.5 is chance, and 1 is a perfect ranking.",
    "brier": "The Brier score is the mean squared error of the probabilities.",
    "calibration_slope": "A calibration slope under 1 means that predictions are too extreme.",
    "observed_over_expected": "A ratio above 1 means more events than were predicted.",
    "bias": "Bias is the predicted less the observed.",
}


class Section(NamedTuple):
    """One validation, as the macro `validated` shows it."""

    summary: Table
    pictures: list[Picture]
    tables: list[Table]
    paragraph: str


def validation_section(whole: Performance, threshold: float | None) -> Section:
    """Return all that is shown of one validation."""
    performance = whole.leading
    held = performance.held
    has_forest = len(held.ours) > 1 and held.standing == Standing.EXTERNAL
    pictures = [figures.forest_figure(performance)] if has_forest else []
    pictures += _of_predictions(held, [held.name])
    if not held.folds:  # A page may hold both kinds of validation.
        pictures = [each._replace(name=f"test_{each.name}") for each in pictures]
    tables = [_comparators(performance), *breakdowns(whole, threshold)]
    return Section(_summary(performance), pictures, tables, sentences.paragraph(whole))


def _of_predictions(held: HeldOut, models: list[str]) -> Iterator[Picture]:
    if held.has_probabilities:
        yield figures.calibration_figure(held, models)
        if held.together.is_binary:
            yield figures.decision_figure(held)


def breakdowns(performance: Performance, threshold: float | None) -> Iterator[Table]:
    """Yield the figures by domain, by subgroup and by the side of a threshold."""
    held = performance.leading.held
    if len(performance.held.ours) > 1:
        yield _by_level(performance, site_of(held).one)
    for column, found in by_subgroup(held).items():
        yield _by_level(found, column)
    if held.has_probabilities and held.together.is_binary:
        yield _decisions(held, threshold)


def render_validation(
    performance: Performance, warnings: Sequence[str], threshold: float | None, participants: Table
) -> Page:
    """Return a validation as one self-contained HTML page."""
    return fill(
        "validation.html",
        name=model_name(performance.held, performance.held.name),
        target=performance.held.target,
        opening=sentences.opening(performance),
        warnings=warnings,
        importances=figures.importance_figure(performance.held),
        section=validation_section(performance, threshold),
        participants=[participants],
    )


def render_adaptation(target: str, adaptation: Adaptation, held: HeldOut | None) -> Page:
    """Return the page of an adaptation. `held` is what `before_and_after` gave."""
    return fill(
        "adaptation.html",
        target=target,
        opening=sentences.gain(held) if adaptation.changes else adaptation.account[-1],
        account=adaptation.account if adaptation.changes else adaptation.account[:-1],
        table=held and _before_and_after(held),
        pictures=held and list(_of_predictions(held, [AFTER, BEFORE])),
    )


def _meanings(performance: Performance) -> str:
    return " ".join(MEANINGS[name] for name in performance.measures if name in MEANINGS)


def _summary(performance: Performance) -> Table:
    site = site_of(performance.held)
    header = ["Measure", "Estimate (95% CI)"]
    table = Table(sentences.title(performance.held), header, _meanings(performance))
    is_pooled = any(map(performance.pooled, performance.measures))
    if is_pooled:
        header += [f"In a new {site.one}", "I²", "Pooled from"]
        table.note += (
            f" No {site.one} had any part in the model that it scores. The {site.many} are pooled "
            "by a random-effects meta-analysis, and the range for a new one is its 95% prediction "
            "interval. I² is the share of their spread that chance does not explain."
        )
    has_worst = len(performance.held.ours) > 1
    header += ["Worst"] * has_worst
    for name in filter(performance.typical, performance.measures):
        cells = [label(name), with_interval(performance.typical(name), name)]
        if pooled := performance.pooled(name):
            cells += [
                span(pooled.new, name),
                f"{pooled.i_squared:.0%}",
                site.counted(pooled.domains),
            ]
        elif is_pooled:
            cells += [NO_FIGURE, NO_FIGURE, "all rows together"]
        table.add(*cells, *[sentences.worst(performance, name)] * has_worst)
    return table


def _by_level(performance: Performance | None, noun: str) -> Table:
    table = Table(f"By {noun}", [capitalised(noun)])
    if performance is None:
        table.add("No two of its levels have rows, and events, enough to be shown apart.")
        return table
    counts = by_domain(performance).filter(["rows", "events"])
    table.header += [*map(capitalised, counts), *map(label, performance.measures)]
    for level, *sizes in counts.itertuples():
        found = {name: performance.by_domain(name).get(level) for name in performance.measures}
        cells = [with_interval(figure, name) for name, figure in found.items()]
        table.add(level, *(f"{size:,}" for size in sizes), *cells)
    table.note = "Brackets hold 95% confidence intervals, where there are rows and events enough."
    if performance.held.joined:
        table.note += " Some lines are joined, so that no count is under five."
    return table


def _comparators(performance: Performance) -> Table:
    held = performance.held
    site = site_of(held)
    measures = dict.fromkeys([headline(performance), loss(performance)])
    table = Table("Beside other models", ["Model"])
    for name in measures:
        table.header += [label(name), f"Difference in {MEASURES[name].label}"]
    for model in held.models if held.comparators else ():
        cells = [capitalised(model_name(held, model))]
        for name in measures:
            difference = None if model == held.name else performance.difference(model, name)
            pair = [value(performance.mean(model, name), name), with_interval(difference, name)]
            cells += pair if sentences.is_telling(held, model, name) else [NO_FIGURE] * 2
        table.add(*cells, style="kept" if model == held.name else "")
    table.note = (
        "Every model was fitted and scored on the same rows. A difference is the first model's "
        "figure less that of the line, with its 95% confidence interval."
    )
    if len(held.ours) > 1:
        table.note += f" These are plain means over the {site.many}, and not the pooled estimates."
    return table


def _decisions(held: HeldOut, threshold: float | None) -> Table:
    header = ["Threshold of risk", "Positive", "Sensitivity", "Specificity", "PPV", "NPV"]
    note = "All these rows together. PPV and NPV are the positive and negative predictive values."
    table = Table(f"Deciding for '{held.event}'", header, note)
    rows = held.together
    is_event = rows.observed == 1
    usual = {float(f"{rows.mean(rows.observed):.2g}"), EVEN_ODDS} - {0.0, 1.0}
    for level in [threshold] if threshold else sorted(usual):
        is_positive = rows.expected >= level
        is_right = is_positive == is_event
        cells = [f"{rows.mean(is_positive):.1%}"]
        for among in (is_event, ~is_event, is_positive, ~is_positive):
            share = rows.mean(is_right & among) / (rows.mean(among) or 1)
            cells.append(f"{share:.1%}" if among.any() else NO_FIGURE)
        if held.is_shared and (rows.has_few(is_positive) or rows.has_few(~is_positive)):
            cells = [NO_FIGURE] * len(cells)
            table.note = f"{note} A line that rests on a count under five is on the private page."
        table.add(f"{level:g}", *cells)
    return table


def _before_and_after(held: HeldOut) -> Table:
    after = Performance(held)
    before = Performance(replace(held, models={BEFORE: held.models[BEFORE]}))
    table = Table("", ["Measure", "Before", "After", "After less before"], file="before_after.csv")
    for name in after.measures:
        change = after.difference(BEFORE, name) if name in (headline(after), loss(after)) else None
        shown = [before.typical(name), after.typical(name), change]
        table.add(label(name), *(with_interval(each, name) for each in shown))
    table.note = (
        f"The labels were dealt into {held.folds} folds, and each fold was predicted by a model "
        "that was adapted with the others' labels. The stored model has used them all. As the "
        "folds come from one sample, the mean prediction after adapting is right almost by design. "
        f"Brackets hold 95% confidence intervals. {_meanings(after)}"
    )
    return table


def by_domain(performance: Performance) -> pd.DataFrame:
    """Return a row for each domain: its counts, and each measure with its 95% interval."""
    table = {}
    for domain, rows in performance.held.ours.items():
        line: dict[str, Any] = {"rows": len(rows)}
        line |= {"events": int(rows.observed.sum())} if rows.is_binary else {}
        for name in performance.measures:
            figure = performance.by_domain(name).get(domain)
            line |= dict(zip([name, f"{name}_low", f"{name}_high"], _three(figure), strict=True))
        table[domain] = line
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("domain")


def pooled(performance: Performance) -> pd.DataFrame:
    """Return a row for each measure: its pooled estimate, and the range in a new domain."""
    table = {}
    for name in performance.measures:
        summary = performance.pooled(name)
        new = (summary and summary.new) or (np.nan, np.nan)
        spread = (summary.tau, summary.i_squared) if summary else (np.nan, np.nan)
        table[name] = [*_three(performance.typical(name)), *new, *spread]
    columns = ["estimate", "low", "high", "new_low", "new_high", "tau", "i_squared"]
    return pd.DataFrame.from_dict(table, orient="index", columns=columns).rename_axis("measure")


def by_subgroups(performances: Sequence[Performance]) -> pd.DataFrame:
    """Return a row for each level of each column of subgroups, as `by_domain` does for a domain."""
    parts = {
        ("in_turn" if each.held.folds else "test", column): by_domain(found)
        for each in performances
        for column, found in by_subgroup(each.leading.held).items()
        if found
    }
    return pd.concat(parts, names=["validation", "column", "level"]) if parts else pd.DataFrame()


def _three(figure: Figure | None) -> tuple[float, ...]:
    figure = figure or Figure(np.nan)
    return (figure.value, *(figure.interval or (np.nan, np.nan)))


def predictions(held: HeldOut) -> pd.DataFrame:
    """Return each held-out row's target and prediction."""
    rows = held.together
    domains = np.repeat(np.array(list(held.ours), object), list(map(len, held.ours.values())))
    frame = pd.DataFrame({"row": rows.rows, "domain": domains})
    if rows.is_quantity:
        return frame.assign(observed=rows.y, prediction=rows.expected)
    classes = np.array(held.classes, object)
    frame = frame.assign(observed=classes[rows.y], prediction=classes[rows.outputs.argmax(1)])
    if held.has_probabilities:
        names = [f"probability_{name}" for name in held.classes[: rows.outputs.shape[1]]]
        frame[names] = np.exp(rows.log_probabilities)
    return frame


def write_by_domain(performances: Sequence[Performance], folder: Path) -> None:
    """Write the figures of each domain, if any was held out, and of any subgroups."""
    if performances:
        table = pd.concat(map(by_domain, performances))
        write_sheet(table.reset_index(), folder / "by_domain.csv")
    if len(subgroups := by_subgroups(performances)):
        write_sheet(subgroups.reset_index(), folder / "by_subgroup.csv")


def write_private(performances: Sequence[Performance], folder: Path) -> None:
    """Write each row's prediction and each domain's figures, which must never lie with a model."""
    write_by_domain(performances, folder)
    if performances:
        table = pd.concat(predictions(each.held) for each in performances)
        write_sheet(table, folder / "held_out.csv")


def write_validation(
    performance: Performance, page: Page, folder: Path, selection: str = RULES[""]
) -> None:
    """Write a validation's page, metrics and tables, whole or not at all."""
    metrics = {
        name: summarise([domain_scores(None, predicted, performance.held.aside)], selection, None)
        for name, predicted in performance.held.models.items()
    }
    with output_folder(folder, "validation") as scratch:
        write_json(scratch / "metrics.json", metrics)
        page.write(scratch)
        write_private([performance], scratch)
