"""From a file of any format that is read to its named columns of cells.

chardet finds a text file's encoding. A few accents, or a few short Japanese words, can mislead it,
so a guessed code page gets a warning with one word as read. The delimiter is the mark that parts
the header into the columns that the user has named.
"""

import base64
import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from causalrep.core.errors import DataError
from causalrep.core.names import find_name, key, match_names
from causalrep.data.tables.cells import Cells, cell_text, is_text, text_array
from causalrep.data.tables.layout import HEAD, Grid, check_grid_size, column_names, find_table
from causalrep.data.tables.options import LIMITS, FileOptions, check_limit, check_size

DELIMITED = (".csv", ".tsv", ".txt", ".tab", ".data")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STATISTICAL = (".dta", ".sav", ".zsav")
SUFFIXES = (*DELIMITED, *WORKBOOKS, *PARQUET, *STATISTICAL)

DELIMITERS = ",;\t| "
LONGEST_HEAD = 100_000  # Characters, in which the header is looked for.
END_OF_FILE = "\x1a"  # Old Windows programs write it.
COMPARED_ROWS = 1000
COMPARED_LINES = 6  # Prose does not have a row's number of delimiters in so many lines running.
ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_files(path: Path, options: FileOptions, expected: Collection[str]) -> list[Cells]:
    """Read a table, or each table in a folder, with the columns named as in the first.

    Any of the `expected` names of columns marks the header.
    """
    files: list[Cells] = []
    for file in table_files(path):
        cells = _read_file(file, options, expected)
        check_size(file, *cells.table.shape)
        files.append(_with_columns_of(files[0], cells) if files else cells)
        rows = sum(len(each.rows) for each in files)
        check_size(f"{path}, up to {file.name},", rows, cells.table.num_columns)
    if not files:
        raise DataError(f"{path} holds no table. Its files should end in {', '.join(SUFFIXES)}.")
    return files


def table_files(path: Path) -> list[Path]:
    """Return the file itself, or the tables in a folder. A folder of images has none."""
    if not path.is_dir() or _is_partitioned(path):
        return [path]
    hidden = (".", "~$", "__MACOSX")
    visible = [file for file in sorted(path.iterdir()) if not file.name.startswith(hidden)]
    if any(file.is_dir() and not (file / "card.json").exists() for file in visible):
        return []
    return [
        file
        for file in visible
        if unpacked_name(file).suffix.lower() in SUFFIXES and file.stem.lower() != "readme"
    ]


def unpacked_name(path: Path) -> Path:
    """Return the path without a suffix of compression: a.csv for a.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def _read_file(path: Path, options: FileOptions, expected: Collection[str]) -> Cells:
    if not (path.is_file() or _is_partitioned(path)):
        raise DataError(f"There is no file {path}.")
    check_limit(path, "bytes when unpacked", path.stat().st_size)
    suffix = PARQUET[0] if path.is_dir() else path.suffix.lower()
    if suffix in WORKBOOKS:
        return find_table(_workbook(path, options.sheet), expected)
    if suffix not in PARQUET + STATISTICAL:
        return find_table(_delimited(path, options, expected), expected)
    table = _parquet(path) if suffix in PARQUET else _statistical(path, options.encoding)
    columns = [pc.utf8_trim_whitespace(each) if is_text(each) else each for each in table.columns]
    names = column_names(path, table.column_names)
    return Cells(path, pa.table(columns, names), np.arange(1, len(table) + 1))


def _with_columns_of(first: Cells, cells: Cells) -> Cells:
    names = first.table.column_names
    matched = match_names(names, cells.table.column_names)
    odd = (set(names) - set(matched)) | (set(cells.table.column_names) - set(matched.values()))
    if odd:
        raise DataError(
            f"{cells.path} and {first.path} have different columns: only one has '{min(odd)}'."
        )
    cells.table = cells.table.select(list(matched.values())).rename_columns(names)
    return cells


# Delimited text


def _delimited(path: Path, options: FileOptions, expected: Collection[str]) -> Grid:
    """Read every line of the file as a row of cells."""
    content, warnings = _as_utf8(path, _unpacked(path), options.encoding)
    if not content or content.isspace():
        raise DataError(f"{path} is empty.")
    if (position := content.find(b"\0")) >= 0:
        raise DataError(
            f"Row {_count_lines(content[: position + 1])} of {path} holds a NUL byte, which is "
            "not text. Remove it, or set `encoding` if the file is in UTF-16."
        )
    lines = _count_lines(content)
    check_grid_size(path, lines, 1)
    delimiter = options.delimiter or _delimiter(content, expected)
    try:
        widths = _widths(content, delimiter)
        check_grid_size(path, lines, max(widths))
        columns = _split(content, delimiter, max(widths))
    except (pd.errors.ParserError, csv.Error) as error:
        problem = str(error).strip().split("C error: ")[-1]
        raise DataError(f"Cannot read {path}: {problem}") from None
    if b'"' in content and len(columns[0]) != lines:
        _check_quotes(path, columns[: max(widths)], delimiter)
    quoted = [line.startswith('"') for line in itertools.islice(_lines(content), HEAD)]
    return Grid(path, columns, warnings, delimiter=delimiter, widths=widths, quoted=quoted)


def _split(content: bytes, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    """Split the lines into columns of text.

    Arrow is ten times as fast as pandas, but takes only strict CSV: no ragged row, no space before
    a quoted cell, and no open quote.
    """
    has_loose_quotes = b'"' in content and (content.count(b'"') % 2 or b' "' in content)
    if delimiter != " " and delimiter.isascii() and not has_loose_quotes:
        names = [str(position) for position in range(width)]
        with suppress(pa.ArrowInvalid):
            return arrow_csv.read_csv(
                pa.py_buffer(content),
                arrow_csv.ReadOptions(use_threads=False, column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
                ),
            ).columns
    frame = pd.read_csv(
        io.BytesIO(content),
        sep=delimiter,
        names=range(width + 1),  # Room for a stray delimiter further down.
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return pa.Table.from_pandas(frame, preserve_index=False).columns


def _unpacked(path: Path) -> bytes:
    unpackers: dict[str, Any] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": _open_zipped,
    }
    unpack = unpackers.get(path.suffix.lower())
    if unpack is None:
        return path.read_bytes()
    limit = LIMITS["bytes when unpacked"]
    try:
        with unpack(path) as file:
            content: bytes = file.read(limit + 1)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise DataError(f"Cannot unpack {path}: {e}") from None
    if len(content) > limit:
        raise DataError(
            f"{path} has more than the limit of {limit:,} bytes when unpacked. Use a part of it."
        )
    return content


def _open_zipped(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX", name)]
        if len(names) != 1:
            raise DataError(f"{path} holds {len(names)} files. Unpack it, and give the table.")
        return archive.open(names[0])


def _as_utf8(path: Path, content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the content as UTF-8, and a warning if its code page was a guess."""
    # UTF-16 is full of NULs, and ISO-2022 of escapes. Other ASCII is UTF-8 already.
    if not encoding and content.isascii() and b"\0" not in content and b"\x1b" not in content:
        return content.rstrip(END_OF_FILE.encode()), []
    from chardet import EncodingEra, detect

    used = (
        encoding
        or detect(
            content,
            encoding_era=EncodingEra.MODERN_WEB,
            max_bytes=len(content) + 1,
            prefer_superset=True,
        )["encoding"]
    )
    if used is None:
        raise DataError(f"{path} is not text. Save it as UTF-8, or set `encoding`.")
    try:
        text = content.decode(used).removeprefix("\ufeff").rstrip(END_OF_FILE)
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not text in {used} ({error}). Save it as UTF-8, or set `encoding`."
        ) from None
    if encoding or text.isascii() or used.lower().startswith("utf"):
        return text.encode(), []
    word = next(re.finditer(r"\w{0,20}[^\0-\x7f]\w{0,20}", text))[0]
    guess = f"{path.name} is read as {used}, which gives '{word}'."
    return text.encode(), [f"{guess} If that is wrong, set `encoding`."]


def _count_lines(content: bytes) -> int:
    breaks = content.count(b"\n") or content.count(b"\r")
    return breaks + (not content.endswith((b"\n", b"\r")))


def _lines(content: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _delimiter(content: bytes, expected: Collection[str]) -> str:
    """Return the mark with which one of the first rows has the most of the `expected` names.

    A lone column may well hold spaces, as a list of paths does, so those lose a tie.
    """
    wanted = set(map(key, expected))
    head = _lines(content).read(LONGEST_HEAD).splitlines()[:HEAD]

    def merit(mark: str) -> tuple[int, bool, int]:
        rows = csv.reader(head, delimiter=mark, skipinitialspace=True)
        return max((len(wanted & set(map(key, row))), mark != " ", len(row)) for row in rows)

    return max(DELIMITERS, key=merit)


def _widths(content: bytes, delimiter: str) -> list[int]:
    """Count the cells of each of the first rows."""
    limit = csv.field_size_limit(len(content))  # It is one setting for the whole process.
    try:
        rows = csv.reader(_lines(content), delimiter=delimiter, skipinitialspace=True)
        return [max(1, len(row)) for row in itertools.islice(rows, HEAD)]
    finally:
        csv.field_size_limit(limit)


def _check_quotes(path: Path, columns: Sequence[pa.Array], delimiter: str) -> None:
    """Refuse a cell that two stray quotes have made of several rows.

    That is valid CSV, and so is a note of several lines. The difference is that the lines of this
    cell, split at the delimiter, fit the table's other columns.
    """
    forms: list[set[str]] = []
    for position, column in enumerate(columns):
        for row in np.flatnonzero(pc.match_substring_regex(column, "[\r\n]").fill_null(False)):
            forms = forms or [
                set(map(_form, each[:COMPARED_ROWS].drop_null().to_pylist())) for each in columns
            ]
            lines = column[row].as_py().splitlines()[:COMPARED_LINES]
            if _are_rows([line.split(delimiter) for line in lines], position, forms):
                raise DataError(
                    f"In row {row + 1} of {path}, the quote before '{lines[0][:40]}' makes one "
                    "cell of several rows. Remove it, or put its cell in quotes and double it."
                )


def _are_rows(lines: list[list[str]], position: int, forms: list[set[str]]) -> bool:
    """Tell whether these lines, of a cell in the column at `position`, look like rows."""
    width = len(forms)
    if len(lines) == COMPARED_LINES and {len(line) for line in lines[1:-1]} == {width} != {1}:
        return True
    fits = [
        _form(cell) in forms[place]
        for start, line in zip([position, *[0] * len(lines)], lines, strict=False)
        for place, cell in enumerate(line, start)
        if place != position and place < width
    ]
    return len(fits) >= width - 1 and 2 * sum(fits) > len(fits)


def _form(cell: str) -> str:
    """Return text that is equal for a word's repeats, and for numbers that are written alike."""
    return re.sub(r"\d+", "0", cell.strip())


# Workbooks of Excel and LibreOffice


def _workbook(path: Path, sheet_name: str | None) -> Grid:
    """Read the named sheet, or the only one that holds a table, as cells of text."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            check_limit(path, "bytes when unpacked", size)
        sheet = _sheet_with_table(path, sheet_name)
        check_grid_size(path, sheet.height, sheet.width)
        merged = list(_merged_cells(path, sheet))
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise DataError(f"{path} is not a readable workbook: {error}") from None
    columns = [list(map(cell_text, column)) for column in zip(*sheet.to_python(), strict=True)]
    top, left = sheet.start or (0, 0)
    # A merged cell fills its rows. Filled across, a title would look like a header.
    for first, last, position in merged:
        if 0 <= position - left < len(columns) and first >= top:
            column = columns[position - left]
            for row in range(first - top, min(last - top + 1, len(column))):
                column[row] = column[first - top]
    arrays = [pa.array(column, pa.large_string()) for column in columns]
    return Grid(path, arrays, warnings=[], first_row=top + 1)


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


def _merged_cells(path: Path, sheet: CalamineSheet) -> Iterator[tuple[int, int, int]]:
    """Yield the first row, the last row and the column of each merged cell."""
    if path.suffix.lower() != ".ods":
        for (first, column), (last, _) in sheet.merged_cell_ranges or []:
            yield first, last, column
        return
    _, last_column = sheet.end or (0, 0)
    top = 0
    for row in _ods_rows(path, sheet.name):  # Calamine does not list those of an ODS file.
        left = 0
        for cell in row:
            right = left + int(cell.get(f"{ODS}number-columns-repeated", 1))
            if (spanned := int(cell.get(f"{ODS}number-rows-spanned", 1))) > 1:
                for column in range(left, min(right, last_column + 1)):
                    yield top, top + spanned - 1, column
            left = right
        top += int(row.get(f"{ODS}number-rows-repeated", 1))


def _ods_rows(path: Path, sheet: str) -> Iterator[Element]:
    """Yield a sheet's rows, with only one of them in memory."""
    sheets: list[str | None] = []  # A chart or a cell may hold a table of its own.
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            if element.tag == f"{ODS}table":
                sheets = [*sheets, element.get(f"{ODS}name")] if event == "start" else sheets[:-1]
            elif element.tag == f"{ODS}table-row" and event == "end":
                if sheets == [sheet]:
                    yield element
                element.clear()


# Formats that store each column's name and type


def _is_partitioned(folder: Path) -> bool:
    """Whether a folder is one Parquet table, in parts such as site=A/."""
    return any(file.suffix in PARQUET for file in folder.glob("*=*/**/*"))


def _parquet(path: Path) -> pa.Table:
    from pyarrow import dataset

    try:
        parts = dataset.dataset(path, partitioning="hive")
        if path.is_dir():  # Its keys are text, or site=01 would be the number 1.
            keys = pa.schema((name, pa.string()) for name in parts.partitioning.schema.names)
            parts = dataset.dataset(path, partitioning=dataset.partitioning(keys, flavor="hive"))
        check_size(path, parts.count_rows(), len(parts.schema))
        groups = [group for part in parts.get_fragments() for group in part.row_groups]
        check_limit(path, "bytes when unpacked", sum(group.total_byte_size for group in groups))
        table = parts.to_table()
        # Only the writer's own schema has the unit and the zone of a category of times.
        written = (next(parts.get_fragments()).metadata.metadata or {}).get(b"ARROW:schema")
        meant = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))) if written else []
    except pa.ArrowException as error:
        problem = str(error).splitlines()[0]
        raise DataError(f"{path} is not a readable Parquet file: {problem}") from None
    notes = (table.schema.pandas_metadata or {}).get("columns", [])
    categories = {str(note["field_name"]) for note in notes if note["pandas_type"] == "categorical"}
    fields = {field.name: field for field in (*table.schema, *meant)}
    names = [name for name in table.column_names if "__index_level_" not in name]
    columns = [_as_meant(fields[name], table[name], name in categories) for name in names]
    return pa.table(columns, names)


def _as_meant(field: pa.Field, column: pa.ChunkedArray, is_category: bool) -> Any:
    """Apply what pandas notes beside a column: that it holds periods, or is a category."""
    if isinstance(column.type, pa.BaseExtensionType):
        return text_array(column.to_pandas())
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        # Arrow knows this type only in a process in which pandas has used it.
        frequency = json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
        ordinals = column.fill_null(pd.NaT.value).to_numpy()
        return text_array(pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency)))
    if pa.types.is_dictionary(field.type) and pa.types.is_temporal(field.type.value_type):
        return column.cast(field.type.value_type, safe=False)
    return column.dictionary_encode() if is_category else column


def _statistical(path: Path, encoding: str | None) -> pa.Table:
    """Read a file of Stata or SPSS, with its value labels in place of their codes."""
    import pyreadstat

    read_file = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        _, about = read_file(path, metadataonly=True, encoding=encoding)
        check_size(path, about.number_rows or 0, about.number_columns or 0)
        row_bytes = sum(about.variable_storage_width.values())
        check_limit(path, "bytes when unpacked", row_bytes * (about.number_rows or 0))
        frame, _ = read_file(
            path,
            encoding=encoding,
            apply_value_formats=True,
            formats_as_category=False,
            # For a file that does not state its number of rows.
            row_limit=min(LIMITS["rows"], LIMITS["cells"] // (about.number_columns or 1)) + 1,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(f"{path} is not a readable Stata or SPSS file: {error}") from None
    # A column in which only some codes have a label mixes numbers with text.
    return pa.table(
        {
            name: text_array(column) if column.dtype == object else pa.array(column)
            for name, column in frame.items()
        }
    )
