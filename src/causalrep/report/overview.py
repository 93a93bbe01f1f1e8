"""What was read from a user's data, and who took part: as lines of text, and as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.core.names import FEWEST_SHARING, first_few
from causalrep.core.sharing import shared_quantile
from causalrep.data.overview import ColumnOverview, DomainOverview, Overview
from causalrep.data.screening import screen_table
from causalrep.data.tables.labels import (
    MISSING,
    MOST_GRADES,
    is_ordered,
    levels,
    without_small_cells,
)
from causalrep.data.tables.options import TextOptions
from causalrep.data.task import Task
from causalrep.report.parts import NO_FIGURE, Site, Table, capitalised

MOST_IN_A_LINE = 5
MOST_DOMAIN_LINES = 8
MOST_ACROSS = 20  # With more classes, a table lists them in one cell.

CENSORED = "censored earlier"
FEWEST_FOR_QUARTILES = 4 * FEWEST_SHARING  # So that no row is in the means of two of them.
NOTE = (
    "A number is given by its median (quartiles), each a mean of the five nearest values, and a "
    "category by its count (share). Levels are joined where a count would be under five, and a "
    "column that this leaves one level gets a dash."
)


def totals(overview: Overview, site: Site) -> list[str]:
    """Return sentences on how many rows and columns were kept and left out."""
    unit = overview.unit
    target = f"{len(overview.classes):,} classes" if overview.classes else "a number to predict"
    lines = [
        f"Read {overview.rows:,} {unit} of {site.counted(len(overview.domains))}, with {target}."
    ]
    reasons = [f"{count:,} ({reason})" for reason, count in overview.rows_left_out.items()]
    lines.append(f"{unit.capitalize()} left out: {', '.join(reasons) or 'none'}.")
    if overview.features:
        lines.append(f"Each row is {overview.features:,} numbers.")
    if overview.columns:
        kinds = Counter(column.kind for column in overview.columns)
        by_kind = [f"{kind} {count:,}" for kind, count in kinds.most_common()]
        lines.append(f"Columns by type: {', '.join(by_kind)}.")
    if overview.columns_left_out:
        names = [f"'{name}' ({reason})" for name, reason in overview.columns_left_out.items()]
        lines.append(f"Columns left out: {first_few(names, MOST_IN_A_LINE)}.")
    return lines


def brief(overview: Overview, site: Site) -> list[str]:
    """Return a few lines for the terminal, however many domains and columns there are."""
    first, *others = totals(overview, site)
    lines = [first]
    for domain in overview.domains[:MOST_DOMAIN_LINES]:
        classes = first_few(_class_counts(overview, domain), MOST_IN_A_LINE)
        lines.append(
            f"  {site.named(_label(domain))}: {domain.rows:,}"
            + (f" ({classes})" if classes else "")
        )
    if unlisted := len(overview.domains[MOST_DOMAIN_LINES:]):
        lines.append(f"  and {unlisted:,} more")
    lines += others
    for kind, called in (("category", "a category"), ("date", "a date"), ("text", "free text")):
        if names := [f"'{column.name}'" for column in overview.columns if column.kind == kind]:
            lines.append(f"Read as {called}: {first_few(names, MOST_IN_A_LINE)}.")
    gappy = [column for column in overview.columns if any(column.missing)]
    gappy.sort(key=lambda column: -max(_missing_shares(overview, column)))
    worst = [
        f"'{column.name}' {gaps}" for column in gappy for gaps in _gaps(overview, column, site)[:1]
    ]
    if worst:
        lines.append(f"Most often missing: {first_few(worst, MOST_IN_A_LINE)}.")
    return lines


def domain_table(overview: Overview, site: Site) -> Table:
    """Return the rows of each domain, by class. Its counts may be small, so it is private."""
    unit = overview.unit.capitalize()
    is_wide = len(overview.classes) > MOST_ACROSS
    title = f"{unit} by {site.one}" + (" and class" if overview.classes else "")
    table = Table(
        title, [capitalised(site.one), unit, *(["By class"] if is_wide else overview.classes)]
    )
    for domain in overview.domains:
        cells = [f"{count:,}" for count in domain.by_class]
        cells = [", ".join(_class_counts(overview, domain))] if is_wide else cells
        table.add(_label(domain), f"{domain.rows:,}", *cells)
    return table


def column_table(overview: Overview, site: Site) -> Table:
    """Return each column's type and its share of missing values, in all and where it is largest."""
    header = ["Column", "Type", "Missing", f"Missing by {site.one}"]
    table = Table("Each column's type and missing values", header)
    for column in overview.columns:
        gaps = first_few(_gaps(overview, column, site), MOST_ACROSS)
        table.add(column.name, column.kind, _percent(sum(column.missing) / overview.rows), gaps)
    for name, reason in overview.columns_left_out.items():
        table.add(name, f"left out: {reason}", "", "", style="dropped")
    return table


def _label(domain: DomainOverview) -> str:
    return f"{domain.name} (test)" if domain.is_test else domain.name


def _percent(share: float) -> str:
    """Write a share, keeping 0% and 100% for none and all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _class_counts(overview: Overview, domain: DomainOverview) -> list[str]:
    """Return the classes that a domain has, with their rows, the commonest first."""
    counts = Counter(dict(zip(overview.classes, domain.by_class, strict=True)))
    return [f"{count:,} '{name}'" for name, count in counts.most_common() if count]


def _missing_shares(overview: Overview, column: ColumnOverview) -> list[float]:
    pairs = zip(column.missing, overview.domains, strict=True)
    return [missing / domain.rows for missing, domain in pairs]


def _gaps(overview: Overview, column: ColumnOverview, site: Site) -> list[str]:
    """Return a column's share of gaps by domain, the largest first. A tiny domain is not named."""
    pairs = zip(_missing_shares(overview, column), overview.domains, strict=True)
    return [
        f"{_percent(share)} in {site.named(domain.name)}"
        for share, domain in sorted(pairs, key=lambda pair: -pair[0])
        if share and domain.rows >= FEWEST_SHARING
    ]


def participants(task: Task, title: str, file: str = "participants.csv") -> Table:
    """Return a paper's Table 1: the columns in all rows, and by outcome if there are two.

    A group counts once, by its first row. Rows that were censored before a horizon count too.
    """
    if task.kind != "table":
        return Table(title, [])
    cohort, stratum = _cohort(task)
    if len(stratum) < FEWEST_SHARING:
        return Table(title, [])
    sizes = pd.Series(stratum).value_counts()
    if sizes.min() < FEWEST_SHARING:
        stratum = np.zeros(len(stratum))
    names = [name for name in [*task.classes, CENSORED] if name in set(stratum)]
    members = [np.ones(len(stratum), bool), *(stratum == name for name in names)]
    header = ["Column", "Level", "All", *(f"{task.target}: {name}" for name in names)]
    table = Table(title, header, note=NOTE, file=file)
    table.add("Participants", "", *(f"{each.sum():,}" for each in members), style="kept")
    # This leaves out the IDs and the codes for a missing value. Free text need not be embedded.
    screened = screen_table(replace(cohort, text=TextOptions(encoder=None)))
    kinds = {field.name: field.kind for field in screened.schema.fields}
    columns = {} if task.classes else {task.target: pd.Series(cohort.y)}
    columns |= {name: each for name, each in screened.columns.items() if kinds[name] != "text"}
    for name, values in columns.items():
        for number, cells in enumerate(_lines(values, stratum, members)):
            table.add("" if number else name, *cells)
    return table


def _cohort(task: Task) -> tuple[Task, Array]:
    """Return one row of each participant, and the name of its outcome if there are two."""
    stratum = np.array(task.classes, object)[task.y] if len(task.classes) == 2 else 0 * task.y
    first = np.arange(len(task.y))
    if task.cluster is not None:
        first = first[~pd.Index(task.cluster).duplicated()]
    cohort, stratum = task.take(first), stratum[first]
    if task.censored is None:
        return cohort, stratum
    censored, _ = _cohort(task.censored.within(task.domains))
    parts = (cohort, censored)
    inputs = pd.concat([each.inputs for each in parts])
    y, domain = (
        np.concatenate([getattr(each, name) for each in parts]) for name in ("y", "domain")
    )
    whole = Task(inputs, y, domain, task.classes, trust=task.trust, named=task.named)
    return whole, np.append(stratum, [CENSORED] * len(censored.y))


def _lines(values: pd.Series, stratum: Array, members: Sequence[Array]) -> Iterator[list[str]]:
    """Yield a column's lines, each with a cell for every set of `members`."""
    is_measured = is_ordered(values) and values.nunique() > MOST_GRADES
    if is_measured:
        yield ["median (quartiles)", *(_quartiles(values[rows].dropna()) for rows in members)]
        if values.notna().all():
            return
    level = pd.Categorical(np.where(values.isna(), MISSING, "")) if is_measured else levels(values)
    level = without_small_cells(level, stratum, np.arange(len(level)))
    if len(level.categories) > 1:
        for name in filter(None, level.categories):
            flags = [(level == name)[rows] for rows in members]
            yield [name, *(f"{each.sum():,} ({each.mean():.1%})" for each in flags)]
    elif not is_measured:
        yield [NO_FIGURE] * (1 + len(members))


def _quartiles(known: pd.Series) -> str:
    if len(known) < FEWEST_FOR_QUARTILES:
        return NO_FIGURE
    is_date = known.dtype.kind == "M"
    numbers = (12 * (known.dt.year - 1970) + known.dt.month - 1 if is_date else known).to_numpy(
        float
    )
    low, middle, high = (float(shared_quantile(numbers, level)) for level in (0.25, 0.5, 0.75))
    # Enough decimals for two digits of the spread.
    digits = max(0, 1 - int(np.floor(np.log10(high - low or abs(middle) or 1))))

    def written(value: float) -> str:
        if is_date:
            return str(np.datetime64(round(value), "M"))
        return np.format_float_positional(round(value, digits) + 0.0, trim="-")

    return f"{written(middle)} ({written(low)} to {written(high)})"
