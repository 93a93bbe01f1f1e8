"""Read a table, or a folder with one table per domain, as a data frame of numbers, dates and text."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from causalrep.core.errors import DataError
from causalrep.core.names import find_name, key
from causalrep.data.tables import values
from causalrep.data.tables.cells import SUFFIXES, read_cells
from causalrep.data.tables.options import FileOptions, check_limit

FILE = "(file)"  # The column that names each row's file, if a folder was read.


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder. A folder of images has none."""
    if not path.is_dir():
        return [path]
    visible = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$", "__MACOSX"))]
    tables = [file for file in visible if file.suffix.lower() in SUFFIXES and file.stem.lower() != "readme"]
    return [] if any(file.is_dir() for file in visible) else tables


def read_table(
    path: Path,
    options: FileOptions,
    expected: Collection[str],
    *,
    text: Collection[str] = (),
    labels: Collection[str] = (),
    skip: Collection[str] = (),
    only_expected: bool = False,
) -> pd.DataFrame:
    """The columns in `text` stay as they are written, and so do those in `labels`, less their missing marks.

    Those in `skip`, or with `only_expected` all that are not expected, are not looked at and come back empty.
    """
    frames = []
    for file in table_files(path):
        cells = read_cells(file, options, expected)
        unread = {name for name in cells if key(name) not in map(key, expected)} if only_expected else set()
        try:
            frames.append(_typed(cells, options, *(set(map(key, each)) for each in (text, labels, {*skip, *unread}))))
        except DataError as error:
            raise DataError(f"{file}: {error}") from None
        check_limit(path, "rows", sum(map(len, frames)))
    if not frames:
        raise DataError(f"{path} holds no table. Its files should end in {', '.join(SUFFIXES)}.")
    return _joined(table_files(path), frames) if path.is_dir() else frames[0]


def _marks(options: FileOptions, name: str) -> list[str]:
    if isinstance(options.missing, list):
        return options.missing
    return [mark for column, marks in options.missing.items() if key(column) in (key(name), "*") for mark in marks]


def _typed(cells: pd.DataFrame, options: FileOptions, text: set[str], labels: set[str], skip: set[str]) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    written: dict[str, pd.Series] = {}
    for name, column in cells.items():
        if key(name) in skip:
            columns[name] = pd.Series(float("nan"), cells.index)
        elif not pd.api.types.is_string_dtype(column.dropna()):
            columns[name] = column
        elif key(name) in text:  # A domain may well be called NA.
            columns[name] = values.without_marks(column.astype("str").where(column.notna()), ["", "?"])
        else:
            marks = [*values.MISSING, *_marks(options, name)]
            (columns if key(name) in labels else written)[name] = values.without_marks(
                column.astype("str").where(column.notna()), marks
            )
    decimal = options.decimal or values.decimal_mark(written.values())
    columns |= {name: values.typed(column, decimal, options.day_first) for name, column in written.items()}
    for name, column in columns.items():
        if pd.api.types.is_numeric_dtype(column) and (numbers := values.numeric_marks(_marks(options, name))):
            columns[name] = column.mask(column.isin(numbers))
    return pd.DataFrame({name: columns[name] for name in cells})


def _joined(files: Sequence[Path], frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    joined = []
    for file, frame in zip(files, frames, strict=True):
        if odd := set(map(key, frame)) ^ set(map(key, frames[0])):
            raise DataError(f"{file} and {files[0].name} have different columns: only one has '{min(odd)}'.")
        renamed = frame.rename(columns=lambda name: find_name(name, frames[0], "column"))
        joined.append(renamed.assign(**{FILE: file.stem}))
    return pd.concat(joined)
