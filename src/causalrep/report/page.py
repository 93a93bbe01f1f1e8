"""Put a suite's tables and pictures on one page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib

from causalrep.core.files import atomic, file_name, read_json, write_text
from causalrep.data.overview import Overview, confounding
from causalrep.report import study_figures as figures
from causalrep.report import study_tables as tables
from causalrep.report.overview import column_table, domain_table, totals
from causalrep.report.parts import Picture, Site, Table, fill
from causalrep.report.shortcut import ShortcutPicture, draw_shortcut
from causalrep.report.study_tables import Metrics
from causalrep.workflow.shortcut_view import ShortcutView

MOST_SHORTCUTS = 12  # Drawn for one study, whose sweep may have many more points.


@dataclass
class Section:
    """One study. `read` and `evidence` are folded away until the reader asks for them.

    `confounding`, `totals` and `read` are empty unless the study is of a user's own data.
    `shortcuts` holds the pictures of those that were removed, by the name of their file.
    """

    name: str
    seeds: int
    confounding: str
    totals: list[str]
    read: list[Table]
    tables: list[Table]
    warnings: list[str]
    shortcuts: dict[str, ShortcutPicture]
    pictures: list[Picture]
    evidence: list[Table]


def render(suite: str, metrics: Path, details: Path) -> str:
    """Return a suite's report as one self-contained HTML page.

    Parameters
    ----------
    suite : str
        The name in the page's title.
    metrics, details : Path
        Folders with one JSON file for each study. A study without details gets its scores alone:
        one that is switched off keeps its metrics in git, but may never have run here.

    Examples
    --------
    >>> html = render("quick", Path("metrics/quick"), Path("data/details/quick"))  # doctest: +SKIP
    """
    return _page(suite, _sections(metrics, details))


def write_report(suite: str, metrics: Path, details: Path, folder: Path) -> Path:
    """Write what `render` returns, and beside it each picture of a shortcut as a PNG file."""
    sections = _sections(metrics, details)
    write_text(folder / "report.html", _page(suite, sections))
    for section in sections:
        for name, shortcut in section.shortcuts.items():
            with atomic(folder / name) as scratch:
                scratch.write_bytes(shortcut.picture.png())
    return folder / "report.html"


def _sections(metrics: Path, details: Path) -> list[Section]:
    with matplotlib.rc_context({"text.parse_math": False}):  # A dollar sign in a name is text.
        return [_section(path, details / path.name) for path in sorted(metrics.glob("*.json"))]


def _page(suite: str, sections: list[Section]) -> str:
    """Fill the page. It opens with the first shortcut that is shown by images."""
    shortcuts = [each for section in sections for each in section.shortcuts.values()]
    opening = next((each for each in shortcuts if each.has_images), None)
    return fill("page.html", suite=suite, sections=sections, opening=opening).html


def _section(metrics_path: Path, details_path: Path) -> Section:
    study = metrics_path.stem
    whole: Metrics = read_json(metrics_path)
    metrics, adapted_rows = tables.apart(whole)
    details = read_json(details_path) if details_path.exists() else {"sweep": {}, "rows": {}}
    overview = Overview(**details["overview"]) if "overview" in details else None
    read = [domain_table(overview, Site()), column_table(overview, Site())] if overview else []
    data_warnings = (overview.warnings if overview else []) + details.get("warnings", [])
    decided = confounding(data_warnings)
    if decided:
        details["rows"] = {name: _without_findings(row) for name, row in details["rows"].items()}
        data_warnings = [text for text in data_warnings if text != decided]
        if overview and not overview.confounding:
            decided = f"This holds once one of the domains is set aside for testing. {decided}"
    every_row = details["rows"]
    rows = {name: row for name, row in every_row.items() if name not in adapted_rows}
    seeds = next(iter(metrics.values()))["seeds"]
    scores = [
        *tables.published_tables(study, metrics),
        *map(tables.prediction_table, tables.by_target(metrics)),
        *(
            tables.removal_table(part, {} if decided else rows)
            for part in tables.by_target(metrics)
        ),
        tables.no_cause_table(metrics),
        tables.recovery_table(metrics),
        *tables.adapted_tables(adapted_rows),
    ]
    evidence = [tables.verdict_table(name, row) for name, row in rows.items() if "causes" in row]
    evidence += [tables.choices_table(rows), tables.accounts_table(every_row)]
    return Section(
        name=study,
        seeds=seeds,
        confounding=decided,
        totals=totals(overview, Site()) if overview else [],
        read=[table for table in read if table.rows],
        tables=[table for table in scores if table.rows],
        warnings=[*dict.fromkeys(data_warnings), *_method_warnings(rows, seeds)],
        shortcuts={} if decided else _shortcut_pictures(study, details),
        pictures=[
            *figures.adapted_lines(whole, every_row),
            *_pictures(metrics, details | {"rows": rows}),
        ],
        evidence=[table for table in evidence if table.rows],
    )


def _method_warnings(rows: dict[str, Any], seeds: int) -> list[str]:
    """Give each warning once, after all the methods that raised it."""
    raised: dict[str, list[str]] = {}
    for name, row in rows.items():
        for text, count in row["warnings"]:
            raised.setdefault(text, []).append(f"{name}, in {count} of {seeds} seeds")
    return [f"{'; '.join(methods)}: {text}" for text, methods in raised.items()]


def _without_findings(row: dict[str, Any]) -> dict[str, Any]:
    """Drop a method's verdicts and its warnings, which are void if the domain decides the class."""
    if "causes" not in row:
        return row
    return {key: value for key, value in row.items() if key != "causes"} | {"warnings": []}


def _shortcut_pictures(study: str, details: dict[str, Any]) -> dict[str, ShortcutPicture]:
    pictures = {}
    for row, shown in list(details.get("shortcuts", {}).items())[:MOST_SHORTCUTS]:
        point = details["rows"][row]["point"]
        name = f"{study}.{file_name(point)}.shortcut.png" if point else f"{study}.shortcut.png"
        title = f"The shortcut that {row} removed in {study} (seed {shown['seed']})"
        view = ShortcutView(**shown["view"])
        pictures[name] = draw_shortcut(view, title, shown.get("outcome", ""))
    return pictures


def _pictures(metrics: Metrics, details: dict[str, Any]) -> list[Picture]:
    if details["sweep"]:
        return list(figures.sweep_lines(metrics, details))
    # Rows that another selection rule added would repeat their method's figures.
    rows = {name: row for name, row in details["rows"].items() if not row["rule"]}
    return [
        *figures.embeddings(rows),
        *figures.true_against_recovered(rows),
        *figures.recovery_bars(metrics),
        *figures.graphs(rows),
        *figures.cause_against_non_cause(metrics),
        *figures.energies(rows),
        *figures.shortcut_bars(rows),
        *figures.traversals(rows),
        *figures.style_swaps(rows),
    ]
