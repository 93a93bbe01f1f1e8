"""Workbooks of Excel and LibreOffice."""

import zipfile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from causalrep.core.errors import DataError
from causalrep.core.names import find_name
from causalrep.data.tables.cells import cell_text
from causalrep.data.tables.files import ods
from causalrep.data.tables.files.layout import Grid, check_grid_size
from causalrep.data.tables.options import check_limit

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read(path: Path, sheet_name: str | None) -> Grid:
    """Read the named sheet, or the only one that holds a table, as cells of text."""
    try:
        _check_unpacked_size(path)
        sheet = _sheet_with_table(path, sheet_name)
        check_grid_size(path, sheet.height, sheet.width)
        merged = _merged_ranges(path, sheet)
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise DataError(f"{path} is not a readable workbook: {error}") from None
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in merged:
        _fill_down(rows, first - top, last - top, column - left)
    columns = [
        pa.array([cell_text(cell) for cell in column], pa.large_string())
        for column in zip(*rows, strict=True)
    ]
    return Grid(path, columns, warnings=[], first_row=top + 1)


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        check_limit(path, "bytes when unpacked", size)


def _merged_ranges(path: Path, sheet: CalamineSheet) -> list[tuple[ods.Position, ods.Position]]:
    """Return the first and last position of each merged cell."""
    if path.suffix.lower() != ".ods":
        return sheet.merged_cell_ranges or []
    _, last_column = sheet.end or (0, 0)
    return list(ods.merged_ranges(path, sheet.name, last_column + 1))


def _sheet_with_table(path: Path, name: str | None) -> CalamineSheet:
    book = CalamineWorkbook.from_path(path)
    names = [find_name(name, book.sheet_names, "sheet")] if name else book.sheet_names
    sheets = map(book.get_sheet_by_name, names)
    filled = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    if len(filled) > 1:
        listed = ", ".join(sheet.name for sheet in filled)
        raise DataError(
            f"{path} has several sheets with tables: {listed}. Set `sheet` to one of them."
        )
    if not filled:
        raise DataError(f"{path} holds no table.")
    return filled[0]


def _fill_down(rows: list[list[Any]], first: int, last: int, column: int) -> None:
    """Give a merged cell's value to each row that it spans.

    It is not filled across, which would make a title look like a header.
    """
    if 0 <= first < len(rows) and 0 <= column < len(rows[0]):
        for row in rows[first : last + 1]:
            row[column] = rows[first][column]
