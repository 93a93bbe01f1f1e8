"""From a data frame to finite numbers. All that is learned is of the training rows.

A `Field` encodes one column. A `Schema` holds a table's fields, and judges new rows by them.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from causalrep.core.config import suggest
from causalrep.core.dataset import MISSING, Array, Column
from causalrep.core.errors import DataError
from causalrep.core.names import FEWEST_SHARING, caseless, key, match_names
from causalrep.core.sharing import middle, once_a_group, outer_range
from causalrep.data.tables.cells import MISSING_MARKS, Cells, Text, numeric_marks
from causalrep.data.tables.columns import (
    ColumnType,
    LimitTails,
    Typed,
    infer_kind,
    tails_of,
    type_columns,
)
from causalrep.data.tables.dates import last_year_after, stored_dates
from causalrep.data.tables.labels import boolean_key, distinct_labels
from causalrep.data.tables.options import (
    NO_CONVENTIONS,
    ColumnKind,
    DecimalMark,
    FileOptions,
    check_limit,
    how_to_trust,
    is_held_out,
    is_trusted,
)
from causalrep.data.tables.profiles import Profile, Strays, find_strays
from causalrep.data.tables.text import TextReader, texts_of

LARGEST = 1e37  # Within float32.
MOST_ROUNDING = 1e-4  # Of a column's spread. If float32 would lose more, the column is centred.
DAYS_FOR_SEASONS = 400  # The month is a part of dates that span more.
# A category has an indicator for each value, as far as these bounds on the size of x allow.
INDICATORS = (50, 1000)
INDICATOR_CELLS = 25_000_000
TIMES = ("datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period")
MISSING_MARGIN = 0.2  # A share of rows, beyond that of training and beyond chance.
MOST_NAMED = 5
FIRST_DAY = pd.Timestamp("2000-01-01")
DATE_PARTS: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    "day": lambda dates: (dates - FIRST_DAY) / pd.Timedelta(days=1),
    "weekday": lambda dates: dates.day_of_week,
    "hour": lambda dates: dates.hour + dates.minute / 60,
    "month": lambda dates: dates.month,
}


class Encoded(NamedTuple):
    """A column's parts of x, and for each row whether it is missing or outside the support."""

    x: Array
    is_missing: Array
    is_outside: Array


class Field(BaseModel):
    """One column of the table. It stores nothing that singles out a training row.

    Attributes
    ----------
    parts : list of str
        The columns of x that it fills: "" for a number, several for a date, and one for each
        common value of a category. MISSING comes last, if some training rows lack a value.
    fill : list of float
        The middle values, which stand in for a missing number or date.
    span : tuple of float, optional
        The range of a number, or of a date's day, rounded outwards.
    offset : float
        What is taken from the first part, so that float32 can hold its differences.
    seen : list of str
        The keys of those values of a category that enough rows, or groups, share.
    rare_share : float
        The share of the training rows with any other value.
    matching : {"case", "spelling"}
        Whether a category's keys ignore only letter case, as those of early models do.
    missing_share : float, optional
        The share of the training rows without a value. Early models do not know it.
    tails, last_year, early
        As in `ColumnType`.
    marks, decimal, day_first
        As in `FileOptions`, for a data frame's column of text. A file has its own.
    text : TextReader, optional
        How free text becomes its parts, whose means are its `fill`.
    """

    name: str
    kind: ColumnKind
    parts: list[str]
    fill: list[float] = []
    span: tuple[float, float] | None = None
    offset: float = 0.0
    seen: list[str] = []
    rare_share: float = 0.0
    matching: Literal["case", "spelling"] = "case"
    missing_share: float | None = None
    tails: LimitTails | None = None
    last_year: int | None = None
    early: bool = True
    marks: list[str] = []
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    text: TextReader | None = None

    @classmethod
    def of(cls, name: str, values: pd.Series, groups: Array | None = None) -> Self:
        """Learn a column from its training rows. With `groups`, a group's rows count as one.

        Free text gets no parts here, as it needs a reader: see `of_text`.
        """
        values = _unwrapped(values)
        kind, marks = _kind(values)
        if kind == "text":
            return cls(name=name, kind=kind, parts=[])
        field = cls(name=name, kind=kind, parts=[], matching="spelling", early=False, marks=marks)
        if field.kind == "category":
            field._learn_categories(values, groups)
        else:
            field._learn_quantities(values, groups)
        if field.missing_share and (field.parts or field.kind == "category"):
            field.parts.append(MISSING)
        return field

    @classmethod
    def of_text(cls, name: str, texts: Array, reader: TextReader) -> Self:
        """Learn a column of free text from its training rows, of which some have a text."""
        is_missing = texts == ""
        means = reader.read(texts[~is_missing], name).mean(0, dtype=np.float64)
        parts = reader.parts(len(means))
        return cls(
            name=name,
            kind="text",
            parts=parts + [MISSING] * bool(parts and is_missing.any()),
            fill=means.round(4).tolist(),
            missing_share=float(is_missing.mean()),
            text=reader,
        )

    def _learn_categories(self, values: pd.Series, groups: Array | None) -> None:
        codes, names = distinct_labels(values)
        key_codes, keys = pd.factorize(np.array([key(name) for name in names], object))
        codes = key_codes[codes]
        rows = pd.Series(np.bincount(codes, minlength=len(keys)), keys)
        is_shared = np.bincount(once_a_group(codes, groups), minlength=len(keys)) >= FEWEST_SHARING
        is_missing = keys == ""
        self.missing_share = float(rows[is_missing].sum() / len(values))
        self.rare_share = float(rows[~is_shared & ~is_missing].sum() / len(values))
        counts = rows[is_shared & ~is_missing].to_dict()
        self.seen = sorted(counts, key=lambda name: (-counts[name], name))
        self.parts = sorted(self.seen[: np.clip(INDICATOR_CELLS // len(values), *INDICATORS)])

    @property
    def merged(self) -> list[str]:
        """The values of a category that are common enough to store, yet have no indicator."""
        return self.seen[len(set(self.parts) - {MISSING}) :]

    def _learn_quantities(self, values: pd.Series, groups: Array | None) -> None:
        if not self._is_stored_as_kind(values):
            try:
                shown = self._typed(values, NO_CONVENTIONS).conventions
            except DataError as error:
                advice = "In a data frame, convert the column to numbers, dates or a category."
                raise DataError(f"{error} {advice}") from None
            self.decimal = shown.decimal
            self.day_first = shown.day_first
        read = self.read(values, NO_CONVENTIONS)
        is_present = ~pd.isna(read)
        present = read[is_present]
        groups = None if groups is None else np.asarray(groups)[is_present]
        self.missing_share = 1 - len(present) / len(values)
        if not len(present):
            self.kind = "number"
            return
        self.parts = _date_parts(pd.DatetimeIndex(present)) if self.kind == "date" else [""]
        table = self._quantities(present)
        self.fill = [middle(part, groups) for part in table.T]
        if len(present if groups is None else pd.unique(groups)) < FEWEST_SHARING:
            return
        low, high = outer_range(once_a_group(table[:, 0], groups))
        self.span = (float(low), float(high))
        self.offset = float32_offset(table[:, 0], groups)
        if self.kind == "date":
            self.last_year = last_year_after(present)
        else:
            self.tails = tails_of(present)

    @property
    def column_type(self) -> ColumnType:
        """How this column's cells are read from a file of new rows."""
        return ColumnType(
            self.kind,
            labels=MISSING_MARKS & self._seen,
            tails=self.tails,
            last_year=self.last_year,
            early=self.early,
        )

    def with_own(self, conventions: FileOptions) -> FileOptions:
        """Return a training file's conventions, with those that this column's text showed."""
        shown = {"decimal": self.decimal, "day_first": self.day_first}
        known = {name: value for name, value in shown.items() if value is not None}
        return conventions.with_marks(self.name, self.marks).model_copy(update=known)

    @cached_property
    def _seen(self) -> frozenset[str]:
        return frozenset(self.seen)

    def encode(
        self, values: pd.Series, conventions: FileOptions = NO_CONVENTIONS, dtype: Any = np.float32
    ) -> Encoded:
        """Encode the column. Text is read with the `conventions` of the training file."""
        if not self.parts:
            nowhere = np.zeros(len(values), bool)
            return Encoded(np.empty((len(values), 0), np.float32), nowhere, nowhere)
        if self.kind == "category":
            return self._encode_categories(_without_marks(values, conventions.marks_of(self.name)))
        if self.kind == "text":
            return self._encode_texts(_without_marks(values, conventions.marks_of(self.name)))
        table = self._quantities(self.read(values, conventions))
        first = table[:, 0]
        is_missing = np.isnan(first)
        low, high = self.span or (-np.inf, np.inf)
        filled = np.where(is_missing[:, None], self.fill, table)
        filled[:, 0] -= self.offset
        x = np.empty((len(first), len(self.parts)), dtype)
        x[:, : table.shape[1]] = filled
        x[:, table.shape[1] :] = is_missing[:, None]
        return Encoded(x, is_missing, (first < low) | (first > high))

    def _encode_texts(self, values: pd.Series) -> Encoded:
        assert self.text
        texts = texts_of(values)
        is_missing = texts == ""
        x = np.zeros((len(texts), len(self.parts)), np.float32)
        x[is_missing] = [*self.fill, 1][: len(self.parts)]
        if not is_missing.all():
            x[~is_missing, : len(self.fill)] = self.text.read(texts[~is_missing], self.name)
        return Encoded(x, is_missing, np.zeros(len(texts), bool))

    def _encode_categories(self, values: pd.Series) -> Encoded:
        codes, names = distinct_labels(values)
        keys = [self._key(name) for name in names]
        positions = {part: position for position, part in enumerate(self.parts)}
        position = np.array([positions.get(each or MISSING, -1) for each in keys])
        x = (position[codes, None] == np.arange(len(self.parts))).astype(np.float32)
        is_missing = np.array([not each for each in keys])
        is_unseen = np.array([each not in self._seen for each in keys]) & bool(self.seen)
        return Encoded(x, is_missing[codes], (is_unseen & ~is_missing)[codes])

    def _key(self, name: str) -> str:
        """Return the key of a category's value, or "" if the value marks a missing one."""
        if self.matching == "case":
            return caseless(name)
        found = key(name)
        return "" if found in MISSING_MARKS and found not in self._seen else found

    def read(self, values: pd.Series, conventions: FileOptions) -> Array:
        """Return the column as float64 or datetime64, with NaN or NaT where it is missing."""
        values = _unwrapped(values)
        if not self._is_stored_as_kind(values):
            read = self._typed(values, conventions).frame[self.name].to_numpy()
        elif self.kind == "date":
            read = stored_dates(values, utc=self.early)
        elif values.dtype.kind == "m":
            read = pa.array(values).to_numpy(zero_copy_only=False) / np.timedelta64(1, "h")
        else:
            marked = _without_marks(values, conventions.marks_of(self.name))
            read = np.asarray(marked.array, np.float64)
        if self.kind == "number" and (too_large := np.abs(read) > LARGEST).any():
            row = too_large.argmax()
            raise DataError(
                f"Column '{self.name}' should hold finite numbers, but row {values.index[row]} "
                f"has '{values.iloc[row]}'."
            )
        return read

    def _is_stored_as_kind(self, values: pd.Series) -> bool:
        return values.dtype.kind in ("M" if self.kind == "date" else "fiubm")

    def _typed(self, values: pd.Series, conventions: FileOptions) -> Typed:
        """Read a column of text, or of objects by their text, as a file's is read."""
        text = Text.of_series(values)
        cells = Cells(None, pa.table({self.name: text.cells()}), text.rows)
        conventions = self.with_own(conventions)
        options = conventions.model_copy(update={"decimal": None, "day_first": None})
        return type_columns([cells], {self.name: self.column_type}, options, conventions)

    def _quantities(self, read: Array) -> Array:
        """Return a number's or a date's parts, as columns."""
        if self.kind == "number":
            return read[:, None]
        dates = pd.DatetimeIndex(read)
        parts = [DATE_PARTS[part](dates) for part in self.parts if part != MISSING]
        return np.column_stack(parts).astype(np.float64)


def float32_offset(values: Array, groups: Array | None = None) -> float:
    """Return the middle if float32 would blur the differences between the values, or else 0."""
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    central = values[(low <= values) & (values <= high)] if low < high else values
    rounding = np.abs(central - central.astype(np.float32)).max()
    return middle(values, groups) if rounding > MOST_ROUNDING * np.ptp(central) > 0 else 0.0


def _unwrapped(values: pd.Series) -> pd.Series:
    """Return a category of dates, times, durations or periods as those."""
    if pa.types.is_dictionary(getattr(values.dtype, "pyarrow_dtype", pa.null())):
        values = pa.array(values).to_pandas().set_axis(values.index).rename(values.name)
    if isinstance(values.dtype, pd.CategoricalDtype):
        categories = values.dtype.categories
        if categories.dtype.kind in "mM" or pd.api.types.infer_dtype(categories) in TIMES:
            plain = categories.array.take(values.cat.codes.to_numpy(), allow_fill=True)
            return pd.Series(plain, values.index, name=values.name)
    return values


def _without_marks(values: pd.Series, marks: Sequence[str]) -> pd.Series:
    """Return the column with the user's own marks of a missing value made NaN."""
    if not marks or values.dtype.kind == "b":
        return values
    if values.dtype.kind in "fiu":
        return values.mask(values.isin(numeric_marks(marks)))
    codes, names = distinct_labels(values)
    keys = {key(mark) for mark in marks}
    return values.mask(np.array([key(name) in keys for name in names])[codes])


def _kind(values: pd.Series) -> tuple[ColumnKind, list[str]]:
    """Tell a data frame's column's kind from its type, or else from its cells, as in a file.

    Also return the column's own marks of a missing value.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category", []
    if values.dtype.kind in "fiubm":
        return "number", []
    if values.dtype.kind == "M":
        return "date", []
    written = Text.of_series(values)
    text = written.without(MISSING_MARKS)
    kind, marks = infer_kind(text)
    if kind == "boolean":
        # With only "No" seen, the next answer may as well be "Sometimes".
        has_both_answers = len(set(map(boolean_key, text.distinct.to_pylist()))) > 1
        return "number" if has_both_answers else "category", []
    if len(written) and not len(text):  # Such as the grades - and --.
        return "category", []
    return kind, marks


def _date_parts(dates: pd.DatetimeIndex) -> list[str]:
    parts = ["day", "weekday"]
    if (dates != dates.normalize()).any():
        parts.append("hour")
    if dates.max() - dates.min() > pd.Timedelta(days=DAYS_FOR_SEASONS):
        parts.append("month")
    return parts


class NewRows(NamedTuple):
    """Rows to predict. `outside` joins each row's columns that leave the training support."""

    x: Array
    outside: list[str]
    warnings: list[str]


class SiteColumn(NamedTuple):
    """A column of new rows. With a `problem`, predictions that rest on it would be wrong."""

    encoded: Encoded
    problem: str = ""
    warning: str = ""


class Schema(BaseModel):
    """How a table's columns become x.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": [61, 70, 45, 52], "ward": ["a", "b", "a", "b"]})
    >>> Schema.of(frame).encode(frame[:1])
    array([[61.,  1.,  0.]], dtype=float32)
    """

    fields: list[Field]
    # By column. Models of formats 1 to 3 have none, and take new rows as they come.
    profiles: dict[str, Profile] = {}
    identifiers: list[str] = []

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Learn the encoding of rows as they are. `screen_table` does so for a user's table."""
        check_limit("The table", "columns", frame.shape[1])
        schema = cls(fields=[Field.of(str(name), values) for name, values in frame.items()])
        schema.check_size(len(frame))
        return schema

    def check_size(self, rows: int) -> None:
        """Refuse an x without columns, or with too many cells."""
        if not self.columns:
            raise DataError(
                "No column is left to predict from: each is empty, dropped, or different in "
                "every row."
            )
        check_limit("The table", "cells with its categories spread out", rows * len(self.columns))

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns of x."""
        return tuple(Column(field.name, part) for field in self.fields for part in field.parts)

    @property
    def unused(self) -> dict[str, str]:
        """The columns that have no part in x, each with the reason."""
        why = {"category": "few rows share any value", "text": "too little text"}
        reasons = {each.name: why.get(each.kind, "empty") for each in self.fields if not each.parts}
        return reasons | dict.fromkeys(self.identifiers, "an ID")

    def encode(self, frame: pd.DataFrame) -> Array:
        """Return x for a frame that has the training columns in their order."""
        pairs = zip(self.fields, frame.items(), strict=True)
        return np.hstack([self.column(field, values).encoded.x for field, (_, values) in pairs])

    def column(
        self,
        field: Field,
        values: pd.Series,
        conventions: FileOptions = NO_CONVENTIONS,
        dtype: Any = np.float32,
    ) -> SiteColumn:
        """Encode one site's column with its codes and slips as missing, and judge it."""
        profile = self.profiles.get(field.name)
        if profile is None:
            return SiteColumn(field.encode(values, conventions, dtype))
        is_checked = not is_trusted(field.name, ())
        plain = values
        problem = warning = ""
        is_slip = np.zeros(len(values), bool)
        if profile.tails:
            plain = pd.Series(field.read(values, conventions), values.index)
            numbers = plain.to_numpy()
            is_code = np.isin(numbers, profile.codes)
            if is_checked:
                found = find_strays(np.where(is_code, np.nan, numbers), profile.tails)
                is_code, is_slip = is_code | found.codes, found.slips
                problem = profile.other_units(numbers[~is_code])
            strays = Strays(is_code, is_slip)
            if strays.rows.any():
                warning = treated_as_missing(field.name, strays, plain)
                values = values.mask(strays.rows)
        encoded = field.encode(values, conventions, dtype)
        if is_checked:
            problem = problem or profile.respelt(plain, encoded.is_missing, encoded.is_outside)
            problem = problem or profile.empty(encoded.is_missing)
        encoded = encoded._replace(is_outside=encoded.is_outside | is_slip)
        return SiteColumn(encoded, problem, warning)

    def read(
        self,
        frame: pd.DataFrame,
        needed: Collection[str],
        conventions: FileOptions = NO_CONVENTIONS,
        dtype: Any = np.float32,
    ) -> NewRows:
        """Encode new rows, and say where they are unlike the training rows.

        A needed column that is in other units, respelt or empty is refused, unless it is trusted.
        Any other may be absent or unreadable. `conventions` are those of the training file.
        """
        needed = set(needed)
        given = {str(name): values for name, values in frame.items()}
        matched = match_names([field.name for field in self.fields], given)
        lacking = needed - matched.keys()
        if absent := [field.name for field in self.fields if field.name in lacking]:
            spare = given.keys() - set(matched.values())
            hint = suggest(absent[0], spare, listing=False) or "Add it, or fit again without it."
            raise DataError(
                f"The model needs the column '{absent[0]}', which the new rows lack. {hint}"
            )
        empty = pd.Series(np.nan, frame.index)
        parts = []
        used = []
        problems = {}
        warnings: list[str] = []
        for field in self.fields:
            values = given[matched[field.name]] if field.name in matched else empty
            try:
                column = self.column(field, values, conventions, dtype)
            except DataError:
                if field.name in needed:
                    raise
                column = SiteColumn(field.encode(empty))
            parts.append(column.encoded.x)
            if field.name in needed and field.parts:
                used.append((field, column.encoded))
                problems[field.name] = column.problem
                warnings += filter(None, [column.warning])
        if any(problems.values()) and not is_held_out():
            raise _refusal(problems)
        is_blank = np.full(len(frame), bool(used))
        for _, encoded in used:
            is_blank &= encoded.is_missing
        warnings += _missing_columns(used) + _blank_rows(is_blank, frame.index)
        return NewRows(np.hstack(parts), _outside(used, is_blank), warnings)


def treated_as_missing(name: str, strays: Strays, numbers: pd.Series) -> str:
    """Say that a column's codes and slips count as missing."""
    found = strays.described(name, numbers.to_numpy(), numbers.index.to_numpy())
    return f"{found} Such values count as missing. If they are real, {how_to_trust(name)}"


def _refusal(problems: dict[str, str]) -> DataError:
    names = [name for name, problem in problems.items() if problem]
    lines = [f"'{name}' {problems[name]}." for name in names[:MOST_NAMED]]
    if others := len(names[MOST_NAMED:]):
        lines.append(f"So it is with {others:,} more columns.")
    return DataError(f"{' '.join(lines)} To predict all the same, {how_to_trust(names[0])}")


def _outside(used: list[tuple[Field, Encoded]], is_blank: Array) -> list[str]:
    """Name each row's columns with an unseen value. A blank row lacks some that none ever did."""
    names = np.full(len(is_blank), "", object)
    for field, encoded in used:
        is_outside = encoded.is_outside if MISSING in field.parts else encoded.is_outside | is_blank
        if is_outside.any():
            names[is_outside] += f"; {field.name}"
    return [name.removeprefix("; ") for name in names]


def _missing_columns(used: list[tuple[Field, Encoded]]) -> list[str]:
    """Warn of columns that are missing far more often than in training."""
    found = []
    for field, encoded in used:
        before = field.missing_share if MISSING in field.parts else 0.0
        if before is None or not encoded.is_missing.any():
            continue
        now = encoded.is_missing.mean()
        chance = 3 * np.sqrt(before * (1 - before) / len(encoded.is_missing))
        if now > before + chance + MISSING_MARGIN * (1 - before):
            found.append(f"'{field.name}' in {now:.0%} of these rows ({before:.0%} in training)")
    if not found:
        return []
    more = f", and {len(found) - MOST_NAMED:,} more" * (len(found) > MOST_NAMED)
    return [
        f"Values are missing far more often than in training: {', '.join(found[:MOST_NAMED])}"
        f"{more}. The model needs them, so expect worse predictions."
    ]


def _blank_rows(is_blank: Array, rows: pd.Index) -> list[str]:
    if not is_blank.any():
        return []
    return [
        f"{is_blank.sum():,} rows, from row {rows[is_blank.argmax()]}, are empty in every column "
        "that the model needs. Their predictions say nothing about them."
    ]
