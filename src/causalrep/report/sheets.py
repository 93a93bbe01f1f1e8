"""A validation as data frames, and as the files that a spreadsheet opens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.files import output_folder, sheet_bytes, write_json, write_text
from causalrep.core.names import spreadsheet_text
from causalrep.evaluate.held_out import HeldOut
from causalrep.evaluate.metrics import RULES, domain_scores, summarise
from causalrep.evaluate.performance import Figure, Performance
from causalrep.report.parts import Page
from causalrep.workflow.subgroups import by_subgroup

REPORT = "report.html"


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
    _write_sheet([by_domain(each).reset_index() for each in performances], folder / "by_domain.csv")
    if len(subgroups := by_subgroups(performances)):
        _write_sheet([subgroups.reset_index()], folder / "by_subgroup.csv")


def write_page(page: Page, folder: Path) -> None:
    """Write a page, and beside it its figures and those of its tables that name a file."""
    write_text(folder / REPORT, page.html)
    for number, picture in enumerate(page.pictures, 1):
        path = folder / "figures" / f"{number}_{picture.name}"
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".pdf").write_bytes(picture.pdf())
        path.with_suffix(".svg").write_bytes(picture.svg)
    for table in page.tables:
        if table.file:
            _write_sheet([table.frame().rename(columns=spreadsheet_text)], folder / table.file)


def write_predictions(held: Sequence[HeldOut], folder: Path) -> None:
    """Write each held-out row's target and prediction, which must never lie with a model."""
    _write_sheet(list(map(predictions, held)), folder / "held_out.csv")


def _write_sheet(parts: list[pd.DataFrame], path: Path) -> None:
    if not parts:
        return
    table = pd.concat(parts)
    for column in table.select_dtypes(exclude="number"):
        table[column] = [spreadsheet_text(text) for text in table[column]]
    path.write_bytes(sheet_bytes(table.to_csv(index=False, lineterminator="\n")))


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
        write_page(page, scratch)
        write_by_domain([performance], scratch)
        write_predictions([performance.held], scratch)
