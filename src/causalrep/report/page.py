"""A suite's report: each study's metrics as tables of text, with its pictures, on one page."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from causalrep.core.files import atomic, file_name, read_json, write_text
from causalrep.data.overview import Overview, confounding
from causalrep.evaluate.metrics import ADAPTED, RESERVED, RULES
from causalrep.evaluate.shortcut_check import EFFECT, SENTENCE
from causalrep.report.overview import column_table, domain_table, totals
from causalrep.report.parts import NO_FIGURE, REPORT, Picture, Site, Table, fill
from causalrep.report.shortcut import draw_shortcut
from causalrep.report.study_figures import RECOVERY, Rows, main_metric, plain_name, study_figures
from causalrep.workflow.shortcut_view import ShortcutView

MOST_SHORTCUTS = 12  # Drawn for one study, whose sweep may have many more points.
TESTS = ("z,y", "z,domain", "y,domain", "z,y|domain", "z,domain|y", "y,domain|z")


class Section(NamedTuple):
    """One study. Its `evidence` is folded away until the reader asks for it.

    `confounding` and `totals` are empty unless the study is of a user's own data.
    """

    name: str
    seeds: int
    confounding: str
    totals: list[str]
    tables: list[Table]
    warnings: list[str]
    shortcuts: list[Picture]
    pictures: list[Picture]
    evidence: list[Table]


def write_report(suite: str, metrics: Path, details: Path, folder: Path) -> Path:
    """Write one self-contained HTML page, and beside it each picture of a shortcut as a PNG file.

    `metrics` and `details` hold a JSON file for each study. One without details gets its scores
    alone: a study that is switched off keeps its metrics in git, but may never have run here.
    """
    sections = [_section(path, details / path.name) for path in sorted(metrics.glob("*.json"))]
    shortcuts = [each for section in sections for each in section.shortcuts]
    opening = next((each for each in shortcuts if any(a.images for a in each.figure.axes)), None)
    repairs = list(_repair_tables({path.stem: read_json(path) for path in metrics.glob("*.json")}))
    page = fill("suite.html", suite=suite, sections=sections, opening=opening, repairs=repairs)
    write_text(folder / REPORT, page.html)
    for shortcut in shortcuts:
        with atomic(folder / f"{shortcut.name}.png") as scratch:
            scratch.write_bytes(shortcut.png())
    return folder / REPORT


def _section(metrics_path: Path, details_path: Path) -> Section:
    study = metrics_path.stem
    metrics: Rows = read_json(metrics_path)
    details = read_json(details_path) if details_path.exists() else {"sweep": {}, "rows": {}}
    overview = Overview(**details["overview"]) if "overview" in details else None
    warnings = (overview.warnings if overview else []) + details.get("warnings", [])
    rows: Rows = details["rows"]
    if decided := confounding(warnings):  # What discovery says is then void.
        warnings = [text for text in warnings if text != decided]
        rows = {
            name: row | {"causes": {}, "warnings": [], "notes": []} for name, row in rows.items()
        }
        if overview and not overview.confounding:
            decided = f"This holds once one of the domains is set aside for testing. {decided}"
    adapted = {name: row for name, row in metrics.items() if row["selection"].startswith(ADAPTED)}
    plain = {name: row for name, row in metrics.items() if name not in adapted}
    unadapted = {name: row for name, row in rows.items() if name in plain}
    seeds = next(iter(metrics.values()))["seeds"]
    return Section(
        name=study,
        seeds=seeds,
        confounding=decided,
        totals=totals(overview, Site()) if overview else [],
        tables=[
            *_published_tables(study, plain),
            *_prediction_tables(plain),
            _removal_table(plain, unadapted),
            _recovery_table(plain),
            *_prediction_tables(adapted, are_adapted=True),
        ],
        warnings=[*warnings, *_method_warnings(unadapted, seeds)],
        shortcuts=[] if decided else list(_shortcut_pictures(study, details)),
        pictures=study_figures(metrics, rows, details["sweep"]),
        evidence=[
            *([domain_table(overview, Site()), column_table(overview, Site())] if overview else []),
            *(_verdict_table(name, row) for name, row in unadapted.items() if row.get("causes")),
            *_choices_and_accounts(rows),
        ],
    )


def _method_warnings(rows: Rows, seeds: int) -> list[str]:
    """Give each warning once, after all the methods that raised it."""
    raised: dict[str, list[str]] = {}
    for name, row in rows.items():
        for text, count in row["warnings"]:
            raised.setdefault(text, []).append(f"{name}, in {count} of {seeds} seeds")
    return [f"{'; '.join(methods)}: {text}" for text, methods in raised.items()]


def _shortcut_pictures(study: str, details: dict[str, Any]) -> Iterator[Picture]:
    for row, shown in list(details.get("shortcuts", {}).items())[:MOST_SHORTCUTS]:
        point = details["rows"][row]["point"]
        title = f"The shortcut that {row} removed in {study} (seed {shown['seed']})"
        drawn = draw_shortcut(ShortcutView(**shown["view"]), Site("domain", "domains"), title)
        name = f"{study}.{file_name(point)}.shortcut" if point else f"{study}.shortcut"
        yield drawn._replace(name=name, caption=f"{drawn.caption} {shown.get('outcome', '')}")


def _number(value: float, metric: str) -> str:
    """Return a metric's value as text, with accuracy in percent."""
    if metric == "accuracy":
        return f"{100 * value:.1f}"
    if metric == "mse" and 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 100 else 3}f}"


def _cell(row: dict[str, Any], column: str) -> str:
    """Return a row's figure in a column, which names a split or a measure of recovery."""
    metric, split = (column, "test") if column in RECOVERY else (main_metric(row), column)
    if not (figure := row.get(metric, {}).get(split)):
        return NO_FIGURE
    mean = _number(figure["mean"], metric)
    # One seed has no spread to show, and "± 0" would claim that it is exact.
    return mean if row["seeds"] == 1 else f"{mean} ± {_number(figure['std'], metric)}"


def _add_scores(
    table: Table, name: str, row: dict[str, Any], columns: list[str], *more: str
) -> None:
    style = "oracle" if row["selection"].startswith("oracle") else ""
    if not row["selection"].startswith((RULES[""], ADAPTED)):
        name += f", chosen by: {row['selection']}"
    table.add(plain_name(name), *(_cell(row, column) for column in columns), *more, style=style)


def _prediction_tables(metrics: Rows, are_adapted: bool = False) -> Iterator[Table]:
    """Yield each method's error or accuracy in each split. A sweep may have both."""
    for metric, title in (("mse", "Mean squared error"), ("accuracy", "Accuracy (%)")):
        if not (rows := {name: row for name, row in metrics.items() if main_metric(row) == metric}):
            continue
        splits = list(next(iter(rows.values()))[metric])
        if len(set(splits) - set(RESERVED)) == 1:  # That domain is its own mean, and its own worst.
            splits = [split for split in splits if split not in ("test", "worst")]
        table = Table(title, ["Method", *splits, "Test less erm [95% CI]"])
        table.note = (
            "Mean over seeds, ± the standard deviation if there are several. train is held-out "
            "rows of the training domains; test is the mean over the unseen domains, and worst is "
            "the worst of them. erm is a neural network that is trained on all inputs."
        )
        if are_adapted:
            table.title = f"Adapted to each test domain: {title.lower()}"
            table.note = (
                "These models have read the inputs of the domain that scores them, so they cannot "
                "be compared with those above. Rows whose labels they read are not scored."
            )
        for name, row in rows.items():
            ends = row[metric]["test"].get("minus_erm", {})
            texts = {key: _number(end, metric) for key, end in ends.items()}
            difference = "{mean} [{low}, {high}]".format_map(texts) if ends else NO_FIGURE
            _add_scores(table, name, row, splits, difference)
        yield table


def _recovery_table(metrics: Rows) -> Table:
    shown = [metric for metric in RECOVERY if any(metric in row for row in metrics.values())]
    table = Table("Recovery of the true latents", ["Method", *(RECOVERY[each] for each in shown)])
    table.note = (
        "On held-out rows of the training domains. The iVAE's encoder (icrl_paper, ivae) is also "
        "given any label, and the domain."
    )
    if "style_leak" in shown:
        table.note += (
            " Style leak is the R² of true style from estimated content; for images, of the colour "
            "within each class from the latents that predict. A model with no blocks of its own "
            "gets the kindest split."
        )
    for name, row in metrics.items():
        if row.keys() & shown:
            _add_scores(table, name, row, shown)
    return table


def _published_tables(study: str, metrics: Rows) -> Iterator[Table]:
    """Yield each table that a paper prints for this study, with our rows beside the paper's."""
    text = files(__package__).joinpath("published.yaml").read_text(encoding="utf-8")
    for entry in yaml.safe_load(text).get(study, []):
        columns = entry["splits"]
        title = f"Ours beside the published figures: {entry['source']}"
        table = Table(title, ["Method", *columns])
        for theirs in entry["rows"]:
            figures = [" ± ".join(f"{part:,.2f}" for part in value) for value in theirs["values"]]
            # Of some methods only the mean is printed, which is the last column.
            cells = [NO_FIGURE] * (len(columns) - len(figures)) + figures
            table.add(f"{theirs['name']} (published)", *cells, style="published")
            for name in filter(metrics.get, theirs["ours"]):
                _add_scores(table, name, metrics[name], columns)
        yield table


def _repair_tables(studies: dict[str, Rows]) -> Iterator[Table]:
    """Yield, for each paper whose studies are here, what each change to its recipe buys."""
    text = files(__package__).joinpath("repairs.yaml").read_text(encoding="utf-8")
    for entry in yaml.safe_load(text):
        columns = entry["columns"]
        names = list(dict.fromkeys(study for study, *_ in columns))
        if not studies.keys() >= set(names):
            continue
        more = ["Seeds with a cause"] if entry.get("causes") else []
        table = Table(entry["title"], ["Method", "Change", *(each[2] for each in columns), *more])
        table.note = "Means over seeds. A row keeps the changes above it, unless it says otherwise."
        published = [each[3] if len(each) > 3 else NO_FIGURE for each in columns]
        if set(published) != {NO_FIGURE}:
            table.add("Published", "", *published, *[NO_FIGURE] * len(more), style="published")
        for method, change in entry["rows"].items():
            rows = {name: studies[name][method] for name in names if method in studies[name]}
            means = [
                _cell(rows[study], column).partition(" ±")[0] if study in rows else NO_FIGURE
                for study, column, *_ in columns
            ]
            if more:
                means.append(", ".join(map(_seeds_with_a_cause, rows.values())))
            if rows:
                table.add(method, change, *means)
        yield table


def _seeds_with_a_cause(row: dict[str, Any]) -> str:
    return f"{row['seeds'] - sum(row['no_cause']['train']['values']):g} of {row['seeds']}"


def _removal_table(metrics: Rows, rows: Rows) -> Table:
    """Return how often each method removed a shortcut, and how much of it remained."""
    table = Table("Is the shortcut gone?", ["Method", "Removed in", "Remains", "The first seed"])
    table.note = (
        "What remains is how far the shortcut still moves the prediction, among validation rows "
        "with the same target and domain: in points of probability, or in the target's units. The "
        "range is over the seeds."
    )
    for name, row in rows.items():
        removals = sum(SENTENCE in notes for notes in row["notes"])
        could_miss = row.get("causes", {}).get("could_miss", "")
        if not row["rule"] and (removals or could_miss):
            effects = sorted(notes[EFFECT] for notes in row["notes"] if EFFECT in notes)
            ends = [
                _number(end, main_metric(metrics[name])) for end in effects[:1] + effects[1:][-1:]
            ]
            first = row["notes"][0].get(SENTENCE, f"No shortcut was found. {could_miss}")
            table.add(name, f"{removals} of {len(row['notes'])} seeds", " to ".join(ends), first)
    return table


def _verdict_table(name: str, details: dict[str, Any]) -> Table:
    """Return why a method kept or dropped each latent or column, in its first run."""
    causes = details["causes"]
    run = f"seed {details['seed']}" + f", testing on {details['fold']}" * bool(details["fold"])
    tests = () if causes.get("over") == "columns" else TESTS
    header = [test.replace(",", " ⊥ ").replace("|", " | ") for test in tests]
    table = Table(
        f"{name}: why each was kept or dropped ({run})", ["Input", "Structure", *header, "Verdict"]
    )
    for verdict in causes["verdicts"]:
        called = verdict["name"] or f"z{verdict['latent']}"
        structure = ", rule ".join(filter(None, [verdict["structure"], verdict["rule"]]))
        evidence = [_evidence(verdict["tests"].get(test)) for test in tests]
        table.add(called, structure, *evidence, verdict["reason"], style="kept" * verdict["kept"])
    table.note = (
        f"Each test shows its corrected p-value and its effect size, on {causes['rows']:,} rows; "
        "✱ marks a dependence."
    )
    for test, joint in causes["joint"].items():
        table.note += f" The kept latents together, {test}: {_evidence(joint)}."
    if causes.get("choice"):
        table.note += f" auto chose {causes['choice']}"
    return table


def _evidence(test: dict[str, Any] | None) -> str:
    if not test:
        return NO_FIGURE
    return f"{test['p_value']:.1g} / {test['effect']:.2f}" + " ✱" * test["dependent"]


def _choices_and_accounts(rows: Rows) -> list[Table]:
    choices = Table("Candidate settings that were chosen", ["Method", "Setting, by seed"])
    accounts = Table("What adapting changed, and why (first seed)", ["Method", "Domain", "Account"])
    for name, row in rows.items():
        if any(row["settings"]):
            by_seed = [yaml.safe_dump(each, default_flow_style=True) for each in row["settings"]]
            text = "; ".join(" ".join(each.split())[1:-1] or "defaults" for each in by_seed)
            choices.add(plain_name(name), text, style="oracle" * (row["rule"] == "oracle"))
        for domain, account in row.get("accounts", {}).items():
            accounts.add(plain_name(name), domain, account)
    return [choices, accounts]
