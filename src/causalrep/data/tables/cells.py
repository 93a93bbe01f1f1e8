"""A file's cells before they are typed: the marks of a missing value, and numbers as written.

Where text can be read in two ways, both readings are kept, so that the rest of the file can decide.
"""

import re
import string
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError

# The marks of a missing value, in lower case.
DASHES = frozenset(["-", "--", "–", "—"])
WORDS = frozenset(["na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"])
SPREADSHEET_ERRORS = frozenset(
    ["#n/a", "#div/0!", "#null!", "#value!", "#num!", "#ref!", "#name?", "#spill!", "#calc!"]
)
TRANSLATED_ERRORS = frozenset(  # German and French.
    ["#nv", "#wert!", "#zahl!", "#bezug!", "#nul!", "#valeur!", "#nombre!", "#nom?"]
)
STATA_AND_SAS = frozenset(f".{letter}" for letter in f"{string.ascii_lowercase}_")

# Only these make a site missing, since one may be called NA.
NEVER_NAMES = frozenset(["", "?", "."]) | SPREADSHEET_ERRORS | TRANSLATED_ERRORS
MISSING_MARKS = NEVER_NAMES | DASHES | WORDS | STATA_AND_SAS
MARKS_AMONG_NUMBERS = frozenset(  # Among labels, they are labels.
    ["none", "missing", "unknown"]
    + [f"not {verb}" for verb in ("done", "measured", "recorded", "tested", "available", "known")]
)

# How `cell_text` writes a fraction. Unlike 1.234, this form cannot be taken for thousands.
EXACT_NUMBER = r"-?\d\.\d{16}e[+-]\d+"
PLAIN = r"-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
THOUSANDS_MARKS = {".": "[, ']", ",": "[. ']"}  # By the decimal mark.
LIMIT_SIGN = r"^(?:[<>]=?|[≤≥]) ?"
HALVED = r"[<≤][^-−]*"  # A positive upper limit.
REWRITES = (
    ("−", "-"),
    ("’", "'"),
    (LIMIT_SIGN, ""),
    (r"^\((.+)\)$", r"-\1"),  # An accountant's negative.
    (r"^(.+)-$", r"-\1"),
    (r"[$€£¥] ?| ?[$€£¥%]$", ""),
)


@dataclass
class Cells:
    """The table of one file.

    Attributes
    ----------
    path : Path or None
        The file, or None for a data frame.
    table : pyarrow.Table
        Text, unless the file's format stores types.
    rows : ndarray
        Each row's number in the file, for messages.
    first_row : int
        The number of the row below the header, even if that row was skipped.
    delimiter : str
        That of a text file.
    unnamed : list of str
        The columns that had no name, and are now called after their position.
    rows_left_out : Counter
        How many rows were skipped, by reason.
    """

    path: Path | None
    table: pa.Table
    rows: Array
    delimiter: str = ""
    first_row: int = 1
    unnamed: list[str] = field(default_factory=list)
    rows_left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def where(self, chosen: Array) -> Self:
        """Return the rows at which `chosen` is true."""
        if chosen.all():
            return self
        return replace(self, table=self.table.filter(chosen), rows=self.rows[chosen])


def cell_text(value: Any) -> str:
    """Write a value as text that reads back as the same value, whatever the decimal mark."""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if float(value).is_integer() else f"{value:.16e}"
    return str(value).strip()


def as_written(cell: str) -> str:
    """Return a cell as a person would spell it: 1.5, where `cell_text` gave 1.500…e+00."""
    return repr(float(cell)) if re.fullmatch(EXACT_NUMBER, cell) else cell


def factorize(values: pd.Series) -> tuple[Array, list[Any]]:
    """Return each row's index among the distinct values (-1 if it is missing), and those."""
    try:
        codes, distinct = pd.factorize(values.array)
    except TypeError:
        raise DataError(
            f"Column '{values.name}' holds lists or other nested values. Drop it."
        ) from None
    return codes, np.asarray(distinct, object).tolist()


def text_array(values: pd.Series) -> pa.Array:
    """Return a column of any type as cells of text, with null where it is missing."""
    codes, distinct = factorize(values)
    cells = pa.array([cell_text(value) for value in distinct], pa.large_string())
    return cells.take(pa.array(codes, mask=codes < 0))


def numeric_marks(marks: Iterable[str]) -> list[float]:
    """Return the marks that are numbers, so that they match however a file spells them."""
    plain = [mark.replace("−", "-").replace(",", ".") for mark in marks]
    return [float(mark) for mark in plain if re.fullmatch(r"[+-]?\d+\.?\d*", mark)]


def is_text(column: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


@dataclass(frozen=True)
class Readings:
    """What each cell means with a decimal point and with a decimal comma; NaN if it is no number.

    `is_limit` marks cells such as <0.7, which is read as half its limit, and >90, read as 90.
    That is fair only at the ends of a column's range.
    """

    by_point: Array
    by_comma: Array
    is_limit: Array

    @cached_property
    def is_number(self) -> Array:
        return ~(np.isnan(self.by_point) & np.isnan(self.by_comma))

    @cached_property
    def only_by(self) -> dict[str, Array]:
        """For each decimal mark, the cells that can be read with no other."""
        return {
            "point": self.is_number & np.isnan(self.by_comma),
            "comma": self.is_number & np.isnan(self.by_point),
        }

    @cached_property
    def is_ambiguous(self) -> Array:
        """The cells, such as 1,234, that are one number by the point and another by the comma."""
        return (self.by_point < self.by_comma) | (self.by_point > self.by_comma)

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark, if some cells need it and none needs the other."""
        needed = [mark for mark, cells in self.only_by.items() if cells.any()]
        return needed[0] if len(needed) == 1 else None

    def values(self, mark: str | None) -> Array:
        """Return the numbers, using `mark` for the ambiguous ones."""
        by_comma = self.only_by["comma"] | (self.is_ambiguous & (mark == "comma"))
        return np.where(by_comma, self.by_comma, self.by_point)


def matches(cells: pa.Array, pattern: str) -> Array:
    """Mark the cells that match the pattern from end to end."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def read_numbers(cells: pa.Array) -> Readings:
    """Read each cell with both decimal marks."""
    if matches(cells, PLAIN).all():
        return _plain_numbers(cells)
    bare = _bare(cells)
    is_limit = matches(cells, f"{LIMIT_SIGN}.*")
    is_upper_limit = is_limit & matches(cells, HALVED)
    divisor = np.where(matches(cells, ".*%"), 100, 1) * np.where(is_upper_limit, 2, 1)
    by_point = _with_mark(bare, ".") / divisor
    by_comma = np.where(matches(cells, EXACT_NUMBER), by_point, _with_mark(bare, ",") / divisor)
    return Readings(by_point, by_comma, is_limit & ~(np.isnan(by_point) & np.isnan(by_comma)))


def _plain_numbers(cells: pa.Array) -> Readings:
    """Read the usual kind of column, without the cost of looking for signs and units."""
    by_point = np.asarray(cells.cast(pa.float64()))
    by_comma = np.where(matches(cells, rf"[^.]*|{EXACT_NUMBER}"), by_point, np.nan)
    may_be_thousands = matches(cells, r"-?[1-9]\d?\d?\.\d\d\d")
    by_comma[may_be_thousands] = np.round(1000 * by_point[may_be_thousands])
    return Readings(by_point, by_comma, np.zeros(len(cells), bool))


def _bare(cells: pa.Array) -> pa.Array:
    """Return the cells with plain digits and spaces, any minus in front, and no other sign."""
    has_exponent = pc.match_substring_regex(cells, "[¹²³⁰-₉]")  # 10² must not become 102.
    cells = pc.if_else(has_exponent, cells, pc.utf8_normalize(cells, "NFKC"))
    for pattern, replacement in REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _with_mark(cells: pa.Array, mark: str) -> Array:
    thousands = THOUSANDS_MARKS[mark]
    whole = rf"(?:\d+|[1-9]\d?\d?(?:{thousands}\d\d\d)+)"
    is_number = matches(cells, rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")
    values = np.full(len(cells), np.nan)
    if is_number.any():
        plain = pc.replace_substring_regex(cells.filter(is_number), rf"^\+|{thousands}", "")
        values[is_number] = np.asarray(pc.replace_substring(plain, mark, ".").cast(pa.float64()))
    return values


@dataclass(frozen=True)
class Text:
    """A column of text, held as its distinct cells so that each is looked at only once.

    Attributes
    ----------
    distinct : pyarrow.Array
        Its distinct cells, in the order of their first rows. Masks refer to these.
    codes : ndarray
        Each row's index in `distinct`, or -1 if it is missing.
    rows : ndarray
        Each row's number or label, for messages.
    """

    name: str
    distinct: pa.Array
    codes: Array
    rows: Array

    @classmethod
    def of(cls, name: str, cells: pa.Array | pa.ChunkedArray, rows: Array) -> Self:
        """Make one from a column of any type."""
        if not is_text(cells):
            cells = text_array(cells.to_pandas().rename(name))
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        encoded = cells.dictionary_encode()
        codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return cls(name, encoded.dictionary, codes.to_numpy(), rows)

    @classmethod
    def of_series(cls, values: pd.Series) -> "Text":
        """Make one from a data frame's column, in which a blank cell is missing."""
        text = cls.of(str(values.name), text_array(values), values.index.to_numpy())
        return text.without([""])

    def __len__(self) -> int:
        return len(self.distinct)

    @cached_property
    def counts(self) -> Array:
        """How many rows each distinct cell has."""
        return np.bincount(self.codes + 1, minlength=len(self) + 1)[1:]

    @cached_property
    def lower(self) -> pa.Array:
        return pc.utf8_lower(self.distinct)

    @cached_property
    def numbers(self) -> Readings:
        return read_numbers(self.distinct)

    @cached_property
    def quantities(self) -> "Text":
        """The column without the words that mean a missing value among numbers or dates."""
        return self.without(MARKS_AMONG_NUMBERS)

    def matches(self, pattern: str) -> Array:
        return matches(self.distinct, pattern)

    def is_among(self, words: Collection[str]) -> Array:
        """Mark the cells that, in lower case, are one of the words."""
        return np.asarray(pc.is_in(self.lower, pa.array(list(words), self.lower.type)))

    def without(self, marks: Collection[str]) -> "Text":
        """Return the column with the cells that are one of these lower-case marks missing."""
        return self.only(~self.is_among(marks))

    def only(self, kept: Array) -> "Text":
        """Return the column with all but the `kept` cells missing."""
        if kept.all():
            return self
        new_codes = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)
        return replace(self, distinct=self.distinct.filter(kept), codes=self.by_row(new_codes, -1))

    def by_row(self, values: Array, fill: Any) -> Array:
        """Spread one value for each distinct cell over the rows, with `fill` where missing."""
        return np.append(values, np.array(fill, values.dtype))[self.codes]

    def cells(self) -> pa.Array:
        """Return each row's cell, or null."""
        indices = pa.array(self.codes, mask=self.codes < 0)
        return self.distinct.cast(pa.large_string()).take(indices)

    def written(self) -> pa.Array:
        """Return each row's cell as a person would spell it, or null."""
        if not self.matches(EXACT_NUMBER).any():
            return self.cells()
        spelt = pa.array(map(as_written, self.distinct.to_pylist()), pa.large_string())
        return replace(self, distinct=spelt).cells()

    def first(self, chosen: Array) -> str:
        return as_written(self.distinct[chosen.argmax()].as_py())

    def example(self, chosen: Array) -> str:
        """Name the first of the chosen cells and its row."""
        row = self.rows[(self.codes == chosen.argmax()).argmax()]
        return f"'{self.first(chosen)}' in row {row}"

    def refusal(self, wrong: Array, problem: str) -> DataError:
        return DataError(f"Column '{self.name}' has {self.example(wrong)}, {problem}.")
