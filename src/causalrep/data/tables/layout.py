"""Find the table among a file's rows: its header, and the rows below it that are not data.

The header is the row, among the first `HEAD`, that names the target and the domain. Titles, empty
rows and columns, repeats of the header, rows of units, totals and notes are left out, and counted.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import key, tidy
from causalrep.data.tables.cells import (
    EXACT_NUMBER,
    MARKS_AMONG_NUMBERS,
    MISSING_MARKS,
    Cells,
    as_written,
)
from causalrep.data.tables.options import check_size

HEAD = 100  # The rows in which the delimiter and the header are looked for.
MOST_LABEL_ROWS = 5
FEWEST_TO_COMPARE = 10  # A row is told from data only beside this many others.
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale|mean|average):?")
NO_LETTERS = re.compile(rf"[\W\d]*\d[\W\d]*|{EXACT_NUMBER}")


@dataclass
class Grid:
    """All the cells of a text file or a sheet, as columns of text.

    Attributes
    ----------
    first_row : int
        The number of the first row in the file.
    widths : list of int
        How many cells each of a text file's first rows has.
    quoted : list of bool
        Whether each of a text file's first lines starts with a quote.
    """

    path: Path
    columns: list[pa.Array]
    warnings: list[str]
    first_row: int = 1
    delimiter: str = ""
    widths: list[int] = field(default_factory=list)
    quoted: list[bool] = field(default_factory=list)


def check_grid_size(path: Path, lines: int, width: int) -> None:
    """Refuse, before it is parsed, a grid that is too large even if it starts with titles."""
    try:
        check_size(path, lines - HEAD, width)
    except DataError:
        check_size(path, lines - 1, width)  # Say it with the counts below the header.


def column_names(path: Path | None, header: Sequence[str]) -> list[str]:
    """Return the header's names, with "column N" for an empty one. Refuse a repeated one."""
    names = [tidy(name) or f"column {number}" for number, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"{path} has two columns called '{repeated[0]}'. "
            "Rename one of them, or add a header row if there is none."
        )
    return names


def find_table(grid: Grid, expected: Collection[str]) -> Cells:
    """Cut the grid to its table. Any of the `expected` names of columns marks the header."""
    columns = grid.columns
    for index, column in enumerate(columns):  # In place, so that a large file is not held twice.
        columns[index] = pc.utf8_trim_whitespace(column.fill_null(""))
    filled = np.column_stack([np.asarray(pc.binary_length(column)) > 0 for column in columns])
    counts = filled.sum(axis=1)
    if not counts[:HEAD].any():
        raise DataError(f"{grid.path} holds no table.")
    header = _header(columns, counts, expected)
    is_data = np.arange(len(counts)) > header
    left_out: Counter[str] = Counter()
    warnings = list(grid.warnings)

    def skip(rows: Array, reason: str, warns: bool = True) -> None:
        is_data[rows] = False
        left_out[reason] += len(rows)
        if len(rows) and warns:
            warnings.append(
                f"{len(rows):,} rows of {grid.path.name} are skipped as {reason}, from row "
                f"{rows[0] + grid.first_row}."
            )

    skip(_notes(columns, counts, header), "notes below the table", warns=False)
    skip(_repeats(columns, header, is_data), "repeats of the header", warns=False)
    is_data &= counts > 0
    last = np.flatnonzero(is_data).max(initial=header)
    skip(header + np.flatnonzero(counts[header:last] == 0), "empty")
    names = _row(columns, header)
    if _has_row_names(grid, header, filled, is_data):
        names = ["", *names[:-1]]
    elif grid.widths:
        _check_widths(grid, header, filled, is_data)
    skip(_label_rows(columns, np.flatnonzero(is_data)[:HEAD]), "labels or units below the header")
    skip(_total_rows(columns, np.flatnonzero(is_data)), "totals")

    has_data = np.asarray(filled.any(axis=0, where=is_data[:, None]))
    kept = [index for index, name in enumerate(names) if name or has_data[index]]
    written = [as_written(names[index]) for index in kept]
    names = column_names(grid.path, written)
    return Cells(
        grid.path,
        _take(pa.table([columns[index] for index in kept], names), is_data),
        np.flatnonzero(is_data) + grid.first_row,
        grid.delimiter,
        first_row=grid.first_row + header + 1,
        unnamed=[name for name, text in zip(names, written, strict=True) if not text],
        rows_left_out=+left_out,
        warnings=warnings,
    )


def _take(table: pa.Table, chosen: Array) -> pa.Table:
    rows = np.flatnonzero(chosen)
    is_one_block = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return table.slice(rows[0], len(rows)) if is_one_block else table.filter(chosen)  # No copy.


def _row(columns: Sequence[pa.Array], index: int) -> list[str]:
    return [column[index].as_py() for column in columns]


def _header(columns: Sequence[pa.Array], counts: Array, expected: Collection[str]) -> int:
    """Return the wide row with the most expected names, or else the first wide row."""
    wide = np.flatnonzero(counts[:HEAD] > counts[:HEAD].max() / 2)
    wanted = {key(name) for name in expected if name}
    found = np.zeros(min(HEAD, len(counts)), int)
    for column in columns if wanted else ():
        cells = column[:HEAD].to_pylist()
        named = {cell for cell in set(cells) if key(cell) in wanted}
        if named:
            found += [cell in named for cell in cells]
    if not found[wide].any():
        return int(wide[0])
    # Of two rows that a merged header spans, the lower names more columns.
    return int(max(wide, key=lambda row: (found[row], counts[row])))


def _repeats(columns: Sequence[pa.Array], header: int, is_data: Array) -> Array:
    rows = np.flatnonzero(is_data)
    for column in columns:
        if len(rows):
            rows = rows[np.asarray(pc.equal(column.take(rows), column[header]))]
    return rows


def _notes(columns: Sequence[pa.Array], counts: Array, header: int) -> Array:
    """Return the last rows if, after an empty one, they are nothing but lone cells of words."""
    if counts[header] > 2:
        last_wide = np.flatnonzero(counts > 1)[-1]
        for gap in (np.flatnonzero(counts[last_wide:] == 0) + last_wide)[-HEAD:]:
            rows = np.flatnonzero(counts[gap:]) + gap
            if all(any(map(str.isalpha, "".join(_row(columns, row)))) for row in rows):
                return rows
    return np.arange(0)


def _has_row_names(grid: Grid, header: int, filled: Array, is_data: Array) -> bool:
    """Tell whether each row starts with a name that the header has no cell for, as R writes it."""
    rows = np.flatnonzero(is_data[: len(grid.widths)])
    if not len(rows):
        return False
    width = grid.widths[header]
    if any(grid.widths[row] != width + 1 for row in rows) or not filled[rows, width].any():
        return False
    # Among commas, a decimal comma without quotes gives each row one more cell as well.
    if grid.delimiter == "," and not all(grid.quoted[row] for row in rows):
        return False
    names = grid.columns[0].filter(is_data)
    return len(pc.unique(names)) == len(names) and not filled[is_data, width + 1 :].any()


def _check_widths(grid: Grid, header: int, filled: Array, is_data: Array) -> None:
    too_wide = filled[:, grid.widths[header] :].any(axis=1) & is_data
    if too_wide.any():
        raise DataError(
            f"Row {too_wide.argmax() + grid.first_row} of {grid.path} has more cells than the "
            f"header. Quote any cell that holds a {grid.delimiter!r}, give every column a name, "
            "or set `delimiter`."
        )


def _label_rows(columns: Sequence[pa.Array], rows: Array) -> Array:
    """Return the first of these rows, as long as they hold questions, labels or units."""
    below = rows[MOST_LABEL_ROWS:]
    first = rows[: MOST_LABEL_ROWS if len(below) >= FEWEST_TO_COMPARE else 0]
    found = takewhile(lambda row: _holds_labels(_row(columns, row), columns, below), first)
    return np.fromiter(found, int)


def _holds_labels(row: Sequence[str], columns: Sequence[pa.Array], data_rows: Array) -> bool:
    """Tell whether a row is no data.

    Such a row has no number, and no value that its column has further down. It has words above
    numbers, or above two columns whose values all repeat.
    """
    if any(NO_LETTERS.fullmatch(cell) for cell in row):
        return False
    above_numbers = above_categories = 0
    for cell, column in zip(row, columns, strict=True):
        below = [
            each for each in column.take(data_rows).to_pylist() if each.lower() not in MISSING_MARKS
        ]
        if not below or cell.lower() in MISSING_MARKS | MARKS_AMONG_NUMBERS:
            continue
        if key(cell) in map(key, below):
            return False
        above_numbers += all(NO_LETTERS.fullmatch(each) for each in below)
        above_categories += min(Counter(below).values()) > 1
    return above_numbers > 0 or above_categories > 1


def _total_rows(columns: Sequence[pa.Array], rows: Array) -> Array:
    """Return the last rows, as long as they start with a word such as Total that no other has."""

    def is_total(row: int) -> bool:
        column = next(column for column in columns if column[row].as_py())
        word = column[row].as_py()
        return bool(TOTAL.fullmatch(key(word))) and pc.sum(pc.equal(column, word)).as_py() == 1

    return np.fromiter(takewhile(is_total, rows[:FEWEST_TO_COMPARE:-1]), int)[::-1]
