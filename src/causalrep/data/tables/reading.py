"""Read a table, or a folder with one table per domain: as a data frame, or as a task to fit."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name, match_names
from causalrep.data.tables.cells import Cells, Text
from causalrep.data.tables.columns import ColumnType, Typed, type_columns
from causalrep.data.tables.files import read_files, unpacked_name
from causalrep.data.tables.labels import labels, periods
from causalrep.data.tables.options import EVERY_COLUMN, FileOptions, TableOptions, is_trusted
from causalrep.data.tables.profiles import Tails
from causalrep.data.tables.schema import Schema
from causalrep.data.targets import (
    cluster_names,
    domain_names,
    domain_warnings,
    read_target,
    target_strays,
    task_of,
)
from causalrep.data.task import Task

FILE = "(file)"  # The column that names each row's file, if a folder was read.
ONE_SITE = "all rows"  # The domain of a file that has no column for it.
# What pandas and readr call an unnamed column, when such a file is read and saved again.
SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+")


class Table(NamedTuple):
    """A frame indexed by each row's number in its file, and the options for further rows."""

    frame: pd.DataFrame
    conventions: FileOptions
    warnings: list[str]


class NewTable(NamedTuple):
    """Rows to predict. `is_data` tells of each row below the header whether it is in the frame."""

    frame: pd.DataFrame
    is_data: Array
    warnings: list[str]


class Roles(NamedTuple):
    """The columns, by name, whose kind is not told from their cells.

    Attributes
    ----------
    text : collection of str
        Names, IDs or paths, which stay as they are written, even NA.
    skip : collection of str
        Columns that are not read, and come back empty.
    optional : collection of str
        Columns that come back empty if they cannot be read.
    only_expected : bool
        Whether to skip every column that is not expected.
    """

    text: Collection[str] = ()
    skip: Collection[str] = ()
    optional: Collection[str] = ()
    only_expected: bool = False


def read_table(
    path: Path,
    options: FileOptions,
    expected: Collection[str],
    roles: Roles,
    conventions: FileOptions | None = None,
    known: Mapping[str, ColumnType] | None = None,
) -> Table:
    """Read a table, or the tables in a folder.

    Any of the `expected` names marks the header. `conventions` are those of the training file, for
    whatever this one and `options` leave open, and `known` has the types that training settled.
    """
    files = read_files(path, options, expected)
    return _table(path, files, options, expected, roles, conventions, known)


def _table(
    path: Path,
    files: Sequence[Cells],
    options: FileOptions,
    expected: Collection[str],
    roles: Roles,
    conventions: FileOptions | None,
    known: Mapping[str, ColumnType] | None,
) -> Table:
    names = files[0].table.column_names
    wanted = {name: ColumnType(kind) for name, kind in options.types.items()}
    wanted |= dict.fromkeys(roles.text, ColumnType("text"))
    wanted |= known or {}
    types = {found: wanted[name] for name, found in match_names(wanted, names).items()}
    skipped = set(match_names(roles.skip, names).values())
    if roles.only_expected:
        skipped |= set(names) - set(match_names(expected, names).values())

    read = [name for name in names if name not in skipped]
    try:
        typed = type_columns(_with_columns(files, read), options, types, conventions)
    except DataError:
        optional = match_names(roles.optional, read).values()
        unreadable = {name for name in optional if not _can_type(files, name, options, types)}
        read = [name for name in read if name not in unreadable]
        typed = type_columns(_with_columns(files, read), options, types, conventions)

    rows = np.concatenate([cells.rows for cells in files])
    empty = pa.chunked_array([np.full(len(rows), np.nan)])
    frame = _to_frame({name: typed.columns.get(name, empty) for name in names}, typed.types, rows)
    if path.is_dir():
        frame[FILE] = _file_names(files)
    warnings = [text for cells in files for text in cells.warnings]
    return Table(frame, typed.conventions, warnings + typed.warnings)


def read_new_rows(
    path: Path,
    options: FileOptions,
    schema: Schema,
    needed: Collection[str],
    conventions: FileOptions,
    text: Collection[str] = (),
) -> NewTable:
    """Read rows to predict as a model's training rows were read.

    A column that is not `needed` is left empty if it cannot be read. `conventions` are those of the
    training file, and `text` names further columns to read as they are written.
    """
    known = {field.name: field.column_type for field in schema.fields}
    roles = Roles(text=text, optional=known.keys() - set(needed), only_expected=True)
    options = options.model_copy(update={"types": conventions.types})
    for field in schema.fields:
        conventions = field.with_own(conventions)
    expected = [*known, *text]
    files = read_files(path, options, expected)
    frame, _, warnings = _table(path, files, options, expected, roles, conventions, known)
    if frame.empty:
        raise DataError(f"{path} has no rows below its header.")
    is_data = np.concatenate([np.bincount(cells.rows - cells.first_row) > 0 for cells in files])
    return NewTable(frame, is_data, warnings)


def lined_up(results: pd.DataFrame, is_data: Array) -> pd.DataFrame:
    """Return a result for each row of a `NewTable`'s file, which is empty for a skipped row."""
    if is_data.all():
        return results
    # With a gap, booleans and whole numbers would turn into floats.
    kept = results.astype(dict.fromkeys(results.select_dtypes(exclude="floating"), object))
    return kept.set_axis(np.flatnonzero(is_data)).reindex(range(len(is_data)))


def _with_columns(files: Sequence[Cells], names: Sequence[str]) -> list[Cells]:
    return [replace(cells, table=cells.table.select(names)) for cells in files]


def _file_names(files: Sequence[Cells]) -> list[str]:
    """Return the name of each row's file, without its suffixes, or of its partition."""
    stems = [cells.partition or unpacked_name(cells.path or Path()).stem for cells in files]
    return np.repeat(np.array(stems, object), [len(cells.rows) for cells in files]).tolist()


def _to_frame(
    columns: Mapping[str, pa.ChunkedArray], types: Mapping[str, ColumnType], rows: np.ndarray
) -> pd.DataFrame:
    """Return the columns as a data frame, in which a category has pandas' type of that name."""
    categories = [name for name in columns if name in types and types[name].kind == "category"]
    frame = pa.table(dict(columns)).to_pandas(categories=categories)
    return frame.set_axis(rows) if columns else pd.DataFrame(index=rows)


def _can_type(
    files: Sequence[Cells], name: str, options: FileOptions, types: Mapping[str, ColumnType]
) -> bool:
    try:
        type_columns(_with_columns(files, [name]), options, types)
    except DataError:
        return False
    return True


# A table's rows as inputs, a target and a domain


class _Columns(NamedTuple):
    """The columns' roles, by their names in the file."""

    target: str
    domain: str
    inputs: list[str]
    types: dict[str, ColumnType]
    dropped: list[str]
    group: str
    shortcut: str


def read_task(
    path: Path,
    options: TableOptions,
    test: Sequence[str] = (),
    text: Collection[str] = (),
    time: str = "",
) -> Task:
    """Read a table, or a folder with one table per domain, for fitting.

    The training rows settle the columns' types, the decimal mark, the day order and the classes'
    spellings. The test domains' rows are then read as new rows are.
    `text` names columns of IDs or paths, which stay among the inputs as they are written.
    `time` names a column whose periods are to be the domains.

    Examples
    --------
    >>> options = TableOptions(target="died", domain="site")
    >>> read_task(Path("visits.csv"), options, test=["C"]).rows_left_out  # doctest: +SKIP
    {'no target': 15}
    """
    if not options.target:
        raise ConfigError("A table needs `target`, the column to predict.")
    options = options.model_copy(update={"domain": time or options.domain})
    expected = [name for name in (options.target, options.domain) if name]
    files = read_files(path, options, expected)
    columns = _roles(files, options, text)
    warnings = [warning for cells in files for warning in cells.warnings]
    skipped = sum((cells.rows_left_out for cells in files), Counter[str]())

    if time:
        sites = periods(_times(files, options, columns))
    elif options.domain or path.is_dir():
        sites = _sites(files, options, columns.domain)
    else:
        sites = pd.Series(ONE_SITE, range(len(files[0].rows)))
    has_site = sites.notna().to_numpy()
    needed = [f"'{name}'" for name in (columns.target, columns.domain) if name != FILE]
    no_rows = DataError(
        f"{path} has no row with {'both ' * (len(needed) > 1)}{' and '.join(needed)}."
    )
    if not has_site.any():
        raise no_rows
    domain = domain_names(sites[has_site])
    is_test = _in_domains(domain, test)
    files = _where(files, has_site)
    row_names = _row_names(
        _where(files, ~is_test)[0], set(columns.inputs) - {*columns.types, columns.shortcut}
    )
    warnings += [
        f"'{name}' holds row names, and is left out. To use it, set `types.{name}`."
        for name in row_names
    ]
    inputs = [name for name in columns.inputs if name not in row_names]
    files = _with_columns(files, [*inputs, columns.target])
    frame, unreadable, typed = _read_rows(files, is_test, options, columns.types)
    warnings += typed.warnings

    target_text = unreadable.pop(columns.target) if columns.target in unreadable else None
    has_target = frame[columns.target].notna().to_numpy()
    if target_text is not None:
        has_target = has_target | target_text.notna().to_numpy()
        target_text = target_text[has_target]
    is_stray, of_strays = _stray_test_targets(frame[columns.target], is_test, options)
    if is_stray.any():
        target_text = None if target_text is None else target_text[~is_stray[has_target]]
        has_target = has_target & ~is_stray
        warnings += of_strays
    if not (has_target & ~is_test).any():
        raise no_rows
    warnings += _unreadable_cells(unreadable, typed)
    lacking = Counter({"no domain": int((~has_site).sum()), "no target": int((~has_target).sum())})
    if lacking.total():
        warnings.append(f"{lacking.total():,} rows lack {' or '.join(needed)}, and are left out.")
        frame = frame[has_target]
        domain = domain[has_target]
        is_test = is_test[has_target]

    target = read_target(frame.pop(columns.target), target_text, ~is_test, options.task)
    warnings += domain_warnings(columns.domain, domain) + target.warnings
    cluster = cluster_names(frame.pop(columns.group)) if columns.group else None
    shortcut = labels(frame.pop(columns.shortcut)) if columns.shortcut else None
    left_out = dict.fromkeys(columns.dropped, "dropped") | dict.fromkeys(row_names, "row names")
    left_out |= {columns.group: "names the groups"} if columns.group else {}
    left_out |= {columns.shortcut: "named as a shortcut"} if columns.shortcut else {}
    return Task(
        inputs=frame,
        y=target.y,
        domain=domain,
        classes=target.classes,
        target=columns.target,
        warnings=warnings,
        conventions=typed.conventions,
        rows_left_out=dict(skipped + lacking),
        columns_left_out=left_out,
        cluster=cluster,
        shortcut=shortcut,
        trust=options.trust,
        text=options.text,
        reading={
            "time_column" if time else "domain_column": options.domain and columns.domain,
            "group_column": columns.group,
        },
    )


def _stray_test_targets(
    values: pd.Series, is_test: Array, options: TableOptions
) -> tuple[Array, list[str]]:
    """Mark the test rows whose target is a code or a slip. A test domain is never refused."""
    name = str(values.name)
    if values.dtype.kind not in "fiu" or not is_test.any() or is_trusted(name, options.trust):
        return np.zeros(len(values), bool), []
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    are_classes = (options.task or task_of(values[~is_test])) == "classification"
    known = Tails.of(numbers[~is_test])
    strays = target_strays(np.where(is_test, numbers, np.nan), are_classes, known)
    found = strays.described(name, numbers, values.index.to_numpy())
    return strays.rows, [f"In the test domains, {found} Those rows are not scored."]


def _roles(files: Sequence[Cells], options: TableOptions, text: Collection[str]) -> _Columns:
    names = files[0].table.column_names

    def find(name: str) -> str:
        return find_name(name, names, "column")

    target = find(options.target)
    domain = find(options.domain) if options.domain else FILE
    group = find(options.group) if options.group else ""
    shortcut = find(options.shortcut) if options.shortcut else ""
    dropped = [name for name in map(find, options.drop) if name not in (group, shortcut)]
    roles = [target, domain, *filter(None, [group, shortcut]), *set(dropped)]
    if len(set(roles)) < len(roles):
        raise ConfigError(
            "The target, the domain, the group, the shortcut and the dropped columns must all be "
            "different columns."
        )
    if options.inputs:
        chosen = set(map(find, [*options.inputs, *text]))
        if clash := chosen & {target, domain}:
            raise ConfigError(
                f"'{min(clash)}' is the target, the site or the time, so it can be no input or "
                "subgroup."
            )
        dropped += [name for name in names if name not in {*chosen, *roles}]
    for name in set(options.trust) - {EVERY_COLUMN, FILE}:
        find(name)
    if isinstance(options.missing, dict):
        for name in options.missing.keys() - {"*", FILE}:
            find(name)

    types = {find(name): ColumnType(kind) for name, kind in options.types.items()}
    types |= {find(name): ColumnType("text") for name in [*text, *filter(None, [group])]}
    if options.task == "regression":
        types[target] = ColumnType("number")
    inputs = [name for name in names if name not in {target, domain, *dropped}]
    return _Columns(target, domain, inputs, types, dropped, group, shortcut)


def _row_names(cells: Cells, candidates: Collection[str]) -> list[str]:
    """Return the columns that only count or name the rows, as R and pandas write them."""
    found = []
    for position, name in enumerate(cells.table.column_names):
        is_unnamed = (position == 0 and name in cells.unnamed) or SAVED_INDEX.fullmatch(name)
        if not (is_unnamed and name in candidates):
            continue
        text = Text.of(name, cells.table[name], cells.rows)
        are_distinct = len(text) == len(cells.rows)
        if text.matches(r"\d+").all():  # The index of concatenated frames repeats itself.
            is_index = are_distinct or position == 0
        else:
            is_index = are_distinct and position == 0 and not text.numbers.is_number.all()
        if is_index:
            found.append(name)
    return found


def _sites(files: Sequence[Cells], options: TableOptions, column: str) -> pd.Series:
    """Return each row's domain as it is written, or NaN."""
    if column == FILE:
        return pd.Series(_file_names(files), name=FILE)
    typed = type_columns(_with_columns(files, [column]), options, {column: ColumnType("text")})
    return typed.columns[column].to_pandas().rename(column)


def _times(files: Sequence[Cells], options: TableOptions, columns: _Columns) -> pd.Series:
    """Return the column of the domains as dates or numbers, if it holds those."""
    typed = type_columns(_with_columns(files, [columns.domain]), options, columns.types)
    return typed.columns[columns.domain].to_pandas().rename(columns.domain)


def _in_domains(domain: Array, names: Sequence[str]) -> Array:
    """Mark the rows of the named domains. If that is all rows, mark none: a later check refuses."""
    chosen = match_names(names, pd.unique(domain)).values()
    rows = pd.Index(domain, object).isin(list(chosen))
    return rows & ~rows.all()


def _where(files: Sequence[Cells], chosen: Array) -> list[Cells]:
    """Return the chosen rows of the files, leaving out a file that has none."""
    ends = np.cumsum([len(cells.rows) for cells in files])
    pairs = zip(files, np.split(chosen, ends[:-1]), strict=True)
    return [cells.where(rows) for cells, rows in pairs if rows.any()]


def _read_rows(
    files: Sequence[Cells], is_test: Array, options: TableOptions, types: dict[str, ColumnType]
) -> tuple[pd.DataFrame, pd.DataFrame, Typed]:
    """Return all rows in their order, the test rows' unreadable cells, and the training's types."""
    rows = np.concatenate([cells.rows for cells in files])
    file_options = FileOptions(**options.model_dump(include=set(FileOptions.model_fields)))
    training = type_columns(_where(files, ~is_test), file_options, types)
    if not is_test.any():
        return _to_frame(training.columns, training.types, rows), pd.DataFrame(), training

    lenient = {name: each._replace(unreadable="blank") for name, each in training.types.items()}
    tested = type_columns(_where(files, is_test), file_options, lenient, training.conventions)
    training.warnings += tested.warnings
    file_order = np.argsort(np.argsort(is_test, kind="stable"))

    def joined(first: pa.ChunkedArray, second: pa.ChunkedArray) -> pa.ChunkedArray:
        if first.type != second.type:  # One side was stored as whole numbers.
            first, second = (each.cast(pa.float64(), safe=False) for each in (first, second))
        return pa.chunked_array([*first.chunks, *second.chunks]).take(file_order)

    columns = {name: joined(training.columns[name], tested.columns[name]) for name in lenient}
    none = pa.chunked_array([pa.nulls((~is_test).sum(), pa.large_string())])
    unreadable = {name: joined(none, cells) for name, cells in tested.blanked.items()}
    return _to_frame(columns, training.types, rows), _to_frame(unreadable, {}, rows), training


def _unreadable_cells(unreadable: pd.DataFrame, training: Typed) -> list[str]:
    warnings = []
    for name, column in unreadable.items():
        cells = column.dropna()
        warnings.append(
            f"'{name}' is a {training.types[name].kind} in the training rows, but not in "
            f"{len(cells):,} test rows, such as '{cells.iloc[0]}' in row {cells.index[0]}. Those "
            f"count as missing. If the column holds codes, set `types.{name}` to category."
        )
    return warnings
