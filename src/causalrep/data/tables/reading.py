"""Read a table, or a folder with one table per domain: column by column, or as a task to fit."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name, match_names
from causalrep.data.tables.cells import Cells, Text
from causalrep.data.tables.columns import ColumnType, Kind, Typed, type_columns
from causalrep.data.tables.files import read_files, unpacked_name
from causalrep.data.tables.labels import labels, periods
from causalrep.data.tables.options import (
    EVERY_COLUMN,
    NO_CONVENTIONS,
    FileOptions,
    TableOptions,
    is_trusted,
)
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

FILE = "(file)"  # Stands for a column that names each row's file.
ONE_SITE = "all rows"  # The domain of a file that has no column for it.
# What pandas and readr call an unnamed column, when such a file is read and saved again.
SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+")


class Table:
    """The cells of a file, or of a folder's files. A column is typed when it is asked for.

    The `expected` names of columns mark the header. `rows` has each row's number in its file, and
    indexes what is read. `conventions` are those of a training file, for whatever this one and
    its `options` leave open.
    """

    def __init__(self, path: Path, options: FileOptions, expected: Collection[str]) -> None:
        self.path = path
        self.options = options
        self.files = read_files(path, options, set(expected) - {""})
        self.names: list[str] = self.files[0].table.column_names
        self.rows = np.concatenate([cells.rows for cells in self.files])
        self.warnings = [text for cells in self.files for text in cells.warnings]

    @property
    def is_data(self) -> Array:
        """Tells of each row below a header whether it was read, and not skipped."""
        return np.concatenate([np.bincount(each.rows - each.first_row) > 0 for each in self.files])

    def find(self, name: str) -> str:
        return find_name(name, self.names, "column")

    def where(self, chosen: Array) -> list[Cells]:
        """Return the chosen rows of each file that has any."""
        ends = np.cumsum([len(cells.rows) for cells in self.files])
        pairs = zip(self.files, np.split(chosen, ends[:-1]), strict=True)
        return [cells.where(rows) for cells, rows in pairs if rows.any()]

    def written(self, name: str) -> Array:
        """Return a column's cells as they are written."""
        name = self.find(name)
        parts = [Text.of(name, cells.table[name], cells.rows).written() for cells in self.files]
        return pa.chunked_array(parts).to_numpy()

    def column(
        self, name: str, kind: Kind | None = "text", conventions: FileOptions = NO_CONVENTIONS
    ) -> pd.Series:
        """Read a column as this `kind`. With None, the options or else its cells tell."""
        if name == FILE:
            stems = [unpacked_name(cells.path or Path()).stem for cells in self.files]
            names = np.array(stems if self.path.is_dir() else [self.path.name], object)
            return pd.Series(
                names.repeat([len(each.rows) for each in self.files]), self.rows, name=FILE
            )
        name = self.find(name)
        kind = kind or self.options.type_of(name)
        wanted = {name: ColumnType(kind) if kind else None}
        return type_columns(self.files, wanted, self.options, conventions).frame[name]

    def inputs(
        self, schema: Schema, needed: Collection[str], conventions: FileOptions
    ) -> tuple[pd.DataFrame, list[str]]:
        """Read a model's inputs as its training rows were read, and return them with warnings.

        A column that is no input, or is neither `needed` nor readable, is left empty.
        """
        found = match_names([field.name for field in schema.fields], self.names)
        types = {}
        for field in schema.fields:
            conventions = field.with_own(conventions)
            if field.name in found:
                types[found[field.name]] = field.column_type
        for name in {found[each] for each in found.keys() - set(needed)}:
            try:
                type_columns(self.files, {name: types[name]}, self.options, conventions)
            except DataError:
                del types[name]
        typed = type_columns(self.files, types, self.options, conventions)
        return typed.frame.reindex(columns=self.names), typed.warnings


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
    table = Table(path, options, [options.target, options.domain])
    options = _as_named_in(table, options, text)
    needed = [f"'{name}'" for name in (options.target, options.domain) if name]
    no_rows = DataError(f"{path} has no row with {' and '.join(needed)}.")

    if time:
        sites = periods(table.column(time, None))
    elif options.domain or path.is_dir():
        sites = table.column(options.domain or FILE)
    else:
        sites = pd.Series(ONE_SITE, table.rows)
    has_site = sites.notna().to_numpy()
    if not has_site.any():
        raise no_rows
    domain = domain_names(sites[has_site])
    is_test = pd.Index(domain, object).isin(list(match_names(test, pd.unique(domain)).values()))
    is_test &= ~is_test.all()  # With no domain to train on, a later check refuses.
    trains = has_site.copy()
    trains[has_site] = ~is_test

    types = _types(table, options, text)
    untyped = {name for name in types if not types[name]} - {options.target, options.shortcut}
    row_names = _row_names(table.where(trains)[0], untyped)
    warnings = table.warnings + [
        f"'{name}' holds row names, and is left out. To use it, set `types.{name}`."
        for name in row_names
    ]
    types = {name: each for name, each in types.items() if name not in row_names}
    typed = _training_then_test(table, types, trains, has_site & ~trains)
    frame = typed.frame
    y = frame.pop(options.target)
    y_as_text = typed.unreadable.pop(options.target, pd.Series(None, y.index, object))
    is_stray, of_strays = _stray_test_targets(y, is_test, options)
    warnings += typed.warnings + of_strays + _unreadable_cells(typed)

    kept = (y.notna() | y_as_text.notna()).to_numpy() & ~is_stray
    if not (kept & ~is_test).any():
        raise no_rows
    lacking = Counter({"no domain": int((~has_site).sum()), "no target": int((~kept).sum())})
    if lacking.total():
        warnings.append(f"{lacking.total():,} rows lack {' or '.join(needed)}, and are left out.")
        frame, domain = frame[kept], domain[kept]
    target = read_target(y[kept], y_as_text[kept], ~is_test[kept], options.task)
    left_out = dict.fromkeys(options.drop, "dropped") | dict.fromkeys(row_names, "row names")
    left_out |= {options.group: "names the groups", options.shortcut: "named as a shortcut"}
    return Task(
        cluster=cluster_names(frame.pop(options.group)) if options.group else None,
        shortcut=labels(frame.pop(options.shortcut)) if options.shortcut else None,
        inputs=frame,
        y=target.y,
        domain=domain,
        classes=target.classes,
        target=options.target,
        warnings=warnings + domain_warnings(options.domain or FILE, domain) + target.warnings,
        conventions=typed.conventions,
        rows_left_out=dict(
            sum((cells.rows_left_out for cells in table.files), Counter()) + lacking
        ),
        columns_left_out={name: why for name, why in left_out.items() if name},
        trust=options.trust,
        text=options.text,
        reading={
            "time_column" if time else "domain_column": options.domain,
            "group_column": options.group,
        },
    )


def _as_named_in(table: Table, options: TableOptions, text: Collection[str]) -> TableOptions:
    """Spell the columns as the table does. Those that `inputs` leaves out are added to `drop`."""
    given = options.model_dump(include={"target", "domain", "group", "shortcut"})
    roles = {role: table.find(name) for role, name in given.items() if name}
    others = (roles.get("group"), roles.get("shortcut"))
    drop = [name for name in dict.fromkeys(map(table.find, options.drop)) if name not in others]
    if len({*roles.values(), *drop}) < len(roles) + len(drop):
        raise ConfigError(
            "The target, the domain, the group, the shortcut and the dropped columns must all be "
            "different columns."
        )
    if options.inputs:
        chosen = set(map(table.find, [*options.inputs, *text]))
        if clash := chosen & {roles["target"], roles.get("domain", "")}:
            raise ConfigError(
                f"'{min(clash)}' is the target, the site or the time, so it can be no input or "
                "subgroup."
            )
        drop += [name for name in table.names if name not in {*chosen, *roles.values(), *drop}]
    marked = options.missing if isinstance(options.missing, dict) else {}
    for name in {*options.trust, *options.types, *marked} - {EVERY_COLUMN, FILE}:
        table.find(name)
    return options.model_copy(update={**roles, "drop": drop})


def _types(
    table: Table, options: TableOptions, text: Collection[str]
) -> dict[str, ColumnType | None]:
    """Return the columns to read, each with its type unless its cells are to tell."""
    kinds: dict[str, Kind] = {table.find(name): kind for name, kind in options.types.items()}
    kinds |= {table.find(name): "text" for name in (*text, options.group) if name}
    if options.task == "regression":
        kinds[options.target] = "number"
    read = [name for name in table.names if name != options.domain and name not in options.drop]
    return {name: ColumnType(kinds[name]) if name in kinds else None for name in read}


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


def _training_then_test(
    table: Table, types: Mapping[str, ColumnType | None], trains: Array, tests: Array
) -> Typed:
    """Type the training rows, and read the test rows alike. Return both, in the table's order."""
    options = FileOptions(**table.options.model_dump(include=set(FileOptions.model_fields)))
    typed = type_columns(table.where(trains), types, options)
    if not tests.any():
        return typed
    lenient = {name: each._replace(is_strict=False) for name, each in typed.types.items()}
    tested = type_columns(table.where(tests), lenient, options, typed.conventions)
    order = np.argsort(np.argsort(tests[trains | tests], kind="stable"))
    blank = pd.Series(None, typed.frame.index, object)
    for name, cells in tested.unreadable.items():
        typed.unreadable[name] = pd.concat([blank, cells]).iloc[order]
    categories = dict.fromkeys(typed.frame.select_dtypes("category"), "category")
    typed.frame = pd.concat([typed.frame, tested.frame]).iloc[order].astype(categories)
    typed.warnings += tested.warnings
    return typed


def _stray_test_targets(
    values: pd.Series, is_test: Array, options: TableOptions
) -> tuple[Array, list[str]]:
    """Mark the test rows whose target is a code or a slip. A test domain is never refused."""
    if values.dtype.kind != "f" or not is_test.any() or is_trusted(options.target, options.trust):
        return np.zeros(len(values), bool), []
    numbers = values.to_numpy()
    are_classes = (options.task or task_of(values[~is_test])) == "classification"
    known = Tails.of(numbers[~is_test])
    strays = target_strays(np.where(is_test, numbers, np.nan), are_classes, known)
    found = strays.described(options.target, numbers, values.index.to_numpy())
    warning = f"In the test domains, {found} Those rows are not scored."
    return strays.rows, [warning] if strays.rows.any() else []


def _unreadable_cells(typed: Typed) -> list[str]:
    return [
        f"'{name}' is a {typed.types[name].kind} in the training rows, but not in "
        f"{len(cells):,} test rows, such as '{cells.iloc[0]}' in row {cells.index[0]}. Those "
        f"count as missing. If the column holds codes, set `types.{name}` to category."
        for name, column in typed.unreadable.items()
        if len(cells := column.dropna())
    ]
