"""The table of participants, a paper's Table 1. None of its cells describes fewer than five."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.sharing import shared_quantile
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
from causalrep.report.parts import NO_FIGURE, Table

CENSORED = "censored earlier"
FEWEST_FOR_QUARTILES = 4 * FEWEST_SHARING  # So that no row is in the means of two of them.
NOTE = (
    "A number is given by its median (quartiles), each a mean of the five nearest values, and a "
    "category by its count (share). Levels are joined where a count would be under five, and a "
    "column that this leaves one level gets a dash."
)


def participants(task: Task, title: str, file: str = "participants.csv") -> Table:
    """Describe a table's columns in all rows, and by outcome if there are two classes.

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
    table.rows.append(("kept", ["Participants", "", *(f"{each.sum():,}" for each in members)]))
    # This leaves out the IDs and the codes for a missing value. Free text need not be embedded.
    screened = screen_table(replace(cohort, text=TextOptions(encoder=None)))
    kinds = {field.name: field.kind for field in screened.schema.fields}
    columns = {} if task.classes else {task.target: pd.Series(cohort.y)}
    columns |= {name: each for name, each in screened.columns.items() if kinds[name] != "text"}
    for name, values in columns.items():
        for number, cells in enumerate(_lines(values, stratum, members)):
            table.rows.append(("", ["" if number else name, *cells]))
    return table


def in_training_and_test(task: Task, test: Collection[str]) -> list[Table]:
    """Describe the training rows, and any test rows. Like all figures, these omit tiny domains."""
    sizes = pd.Series(task.domain).value_counts()
    shown = set(sizes.index[sizes >= FEWEST_SHARING])
    return [
        participants(task.within(shown - set(test)), "In training"),
        participants(task.within(shown & set(test)), "In the test", "test_participants.csv"),
    ]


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
