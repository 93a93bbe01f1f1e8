"""From a file to named columns of cells. Cells of a text file or a sheet stay text; Parquet's keep their types."""

import contextlib
import csv
import io
import itertools
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from causalrep.core.errors import DataError
from causalrep.core.names import find_name, key, tidy
from causalrep.data.tables.options import FileOptions, check_limit

SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".data", *SHEETS, *PARQUET)
DELIMITERS = ";\t|,"  # The comma is last, as it also splits decimals evenly.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1250", "cp1251"]  # A tie goes to the earlier.
HEAD = 100  # Rows in which the delimiter and the header are looked for.


def read_cells(path: Path, options: FileOptions, expected: Collection[str]) -> pd.DataFrame:
    """The index holds each row's number in the file. Any of the `expected` names marks the header."""
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    check_limit(path, "bytes when unpacked", path.stat().st_size)
    if path.suffix.lower() in PARQUET:
        frame = _parquet(path)
        return frame.set_axis(_names(path, frame.columns), axis=1).set_axis(range(1, len(frame) + 1))
    grid = _sheet(path, options.sheet) if path.suffix.lower() in SHEETS else _text(path, options.encoding)
    return _below_header(path, grid.set_axis(range(1, len(grid) + 1)), expected)


def _check_size(path: Path, rows: int, columns: int) -> None:
    for kind, count in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        check_limit(path, kind, count)


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(path)
        _check_size(path, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_limit(path, "bytes when unpacked", sum(group.total_byte_size for group in groups))
        table = parquet.read_table(path)
        stored_index = [name for name in table.column_names if name.startswith("__index_level_")]
        return table.drop_columns(stored_index).to_pandas(ignore_metadata=True)
    except pyarrow.ArrowException as error:
        raise DataError(f"{path} is not a readable Parquet file: {str(error).splitlines()[0]}") from None


def _sheet(path: Path, name: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_limit(path, "bytes when unpacked", sum(entry.file_size for entry in archive.infolist()))
        book = CalamineWorkbook.from_path(path)
        names = [find_name(name, book.sheet_names, "sheet")] if name else book.sheet_names
        filled = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height > 1 and sheet.width > 1]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is not a readable workbook: {error}") from None
    if len(filled) > 1:
        listed = ", ".join(sheet.name for sheet in filled)
        raise DataError(f"{path} has several sheets with tables: {listed}. Set `sheet` to one of them.")
    if not filled:
        raise DataError(f"{path} holds no table.")
    _check_size(path, filled[0].height, filled[0].width)
    return pd.DataFrame([[_sheet_text(cell) for cell in row] for row in filled[0].to_python(False)], dtype="str")


def _sheet_text(cell: object) -> str:
    # In exponent form, a sheet's own number cannot be taken for one with a thousands mark.
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.0f}" if cell.is_integer() else f"{cell:.16e}"


def _text(path: Path, encoding: str | None) -> pd.DataFrame:
    content = path.read_bytes()
    check_limit(path, "rows", content.count(b"\n") - HEAD)
    try:
        content = content.decode(encoding or _encoding(path, content)).removeprefix("\ufeff").rstrip("\x1a").encode()
        delimiter, width = _layout(path, content)
        _check_size(path, content.count(b"\n") - HEAD, width)
        return pd.read_csv(
            io.BytesIO(content),
            sep=delimiter,
            names=range(width),
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except DataError:
        raise
    except (ValueError, LookupError, csv.Error) as error:
        raise DataError(f"Cannot read {path}: {str(error).strip().split('C error: ')[-1]}") from None


def _encoding(path: Path, content: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    found = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    if not found:
        raise DataError(f"{path} is not text in a known encoding. Save it as UTF-8, or set `encoding`.")
    # Valid UTF-8 is never an accident, however odd its text looks.
    return min(found, key=lambda name: (name != "utf_8" or b"\0" in content, found[name], ENCODINGS.index(name)))


def _layout(path: Path, content: bytes) -> tuple[str, int]:
    """The delimiter that splits the most of the first rows evenly, and the widest of those rows."""
    widths = {}
    for delimiter in DELIMITERS:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        rows = itertools.islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEAD)
        with contextlib.suppress(csv.Error):
            widths[delimiter] = Counter(len(row) for row in rows if len(row) > 1)
    if not content.strip() or b"\0" in content:
        raise DataError(f"{path} is empty, or is not a CSV, TSV, Excel or Parquet file.")
    best = max(widths, key=lambda delimiter: max(widths[delimiter].values(), default=0), default=",")
    return best, max(widths.get(best, []), default=1)


def _below_header(path: Path, grid: pd.DataFrame, expected: Collection[str]) -> pd.DataFrame:
    """Drop titles above the header, notes below the table, repeats of the header, and empty rows and columns."""
    grid = grid.fillna("").apply(lambda column: column.str.strip())
    filled = grid != ""
    counts = filled.sum(axis=1)
    head, wanted = grid.head(HEAD), set(map(key, expected))
    wide = head[counts.head(HEAD) > counts.head(HEAD).max() / 2]
    if wide.empty:
        raise DataError(f"{path} holds no table.")
    matches = wide.map(lambda cell: key(cell) in wanted).sum(axis=1)
    header = matches.idxmax()
    gaps = counts.index[(counts == 0) & (counts.index > header)]
    notes = [gap for gap in gaps[-HEAD:] if len(grid.columns) > 2 and counts.loc[gap:].max() <= 1]
    rows = (grid.index > header) & (grid.index < min(notes, default=len(grid) + 1))
    rows &= (counts > 0) & (grid != grid.loc[header]).any(axis=1)
    columns = filled.loc[header] | filled[rows].any()
    table = grid.loc[rows, columns]
    return table.set_axis(_names(path, grid.loc[header, columns].tolist()), axis=1)


def _names(path: Path, header: Sequence[object]) -> list[str]:
    names = [tidy(name) or f"column {number}" for number, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        hint = "Rename one of them, or add a header row if there is none."
        raise DataError(f"{path} has two columns called '{repeated[0]}'. {hint}")
    return names
