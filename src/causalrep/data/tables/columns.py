"""Type the columns of one or more files: infer each one's kind, or read it as a known kind."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import FEWEST_SHARING, key
from causalrep.data.tables import dates
from causalrep.data.tables.cells import (
    DASHES,
    HALVED,
    LABELS_BESIDE,
    MISSING_MARKS,
    NEVER_NAMES,
    PLAIN,
    STATA_AND_SAS,
    Cells,
    Text,
    is_text,
    numeric_marks,
)
from causalrep.data.tables.dates import DATE, HOURS
from causalrep.data.tables.labels import BOOLEAN_WORDS, BOOLEANS, are_booleans
from causalrep.data.tables.options import FileOptions
from causalrep.data.tables.text import holds_sentences

# A "boolean" column says yes or no. "text" is for names and sentences, which stay as written.
Kind = Literal["number", "date", "boolean", "category", "text"]

MANY_VALUES = 10  # More distinct numbers than this are measurements, not grades.
VERY_MANY_VALUES = 50
MOSTLY = 0.9  # With this share of measurements, a column's other cells are mistakes.
LEADING_ZERO = r"0\d+(?:\.\d+)?"
DIGITS = r"\d+(?:\.\d+)?"
LETTERED_CODE = r"[A-Za-z]+[-.]?\d.*"  # V58.1
PREVIEW = 1000  # The first rows of a long column, which show whether it is plainly measured.
MOST_EXACT = 2.0**53  # Above this, two whole numbers can be one float.
LIMIT_TAIL = 0.15  # Of the distinct values, or of the range, whichever is more.
# The tails are rounded inwards, by about this part of the range, to be no row's value.
LIMIT_STEPS = 32

LimitTails = tuple[float, float]
"""The highest x at which <x is a limit, and the lowest at which >x is."""


def infer_kind(text: Text) -> tuple[Kind, list[str]]:
    """Return the kind of a column whose usual marks of a missing value are gone already.

    Also return its own such mark, in lower case, if it has one: a word that recurs among
    measurements or dates, and is the only one. Reading refuses any other cell that does not fit.
    """
    if not len(text):
        return "number", []
    if is_boolean(text):
        return "boolean", []
    values = text.quantities
    if not len(values):
        return "category", []
    is_number = values.numbers.is_number
    if is_number.all():
        is_measured = _are_exact(values).all() or _are_exact(values).sum() > MANY_VALUES
        return "number" if is_measured and not holds_codes(values) else "category", []

    is_date = values.matches(DATE)
    is_hours = values.matches(HOURS)
    if is_date.all() or is_hours.all():
        return "date" if is_date.all() else "number", []
    readings: list[tuple[Kind, Array]] = [
        ("number", is_number),
        ("date", is_date),
        ("number", is_hours),
    ]
    for kind, fits in readings:
        if (fits & ~values.numbers.is_limit).sum() <= MANY_VALUES:
            continue
        if fits is is_number and holds_codes(values.only(fits)):
            break
        if word := _only_word(values.only(~fits)):
            return kind, [word]
        if _others_are_slips(values, fits):
            return kind, []
    return "text" if holds_sentences(text) else "category", []


def plain_measurements(cells: pa.ChunkedArray) -> Array | None:
    """Return a long column as numbers if no rule could read it otherwise, or else None.

    Nearly every cell of a measurement is distinct, so this saves most of the time of reading.
    """
    if len(cells) <= PREVIEW or not is_text(cells):
        return None
    start = Text.of("", cells[:PREVIEW], np.arange(PREVIEW))
    is_mark = start.is_among(MISSING_MARKS)
    present = start.only(~is_mark)
    if len(present) <= VERY_MANY_VALUES or not present.matches(PLAIN).all():
        return None
    if present.numbers.shown_mark != "point" and pc.any(pc.match_substring(cells, ".")).as_py():
        return None  # The point may mark thousands.
    is_missing = pc.is_null(cells)
    for mark in {"", *start.distinct.filter(is_mark).to_pylist()}:
        is_missing = pc.or_kleene(is_missing, pc.equal(cells, mark))
    kept = cells.filter(pc.invert(is_missing))
    try:
        numbers = kept.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    has_zeros = np.asarray(pc.starts_with(kept, "0")) & (numbers >= 1)
    is_padded = has_zeros.any() or pc.any(pc.starts_with(kept, "00")).as_py()
    if is_padded or not (np.abs(numbers) < MOST_EXACT).all():
        return None  # They may be codes.
    values = np.full(len(cells), np.nan)
    values[~np.asarray(is_missing)] = numbers
    return values


def _are_exact(text: Text) -> Array:
    return text.numbers.is_number & ~text.numbers.is_limit


def _only_word(text: Text) -> str:
    """Return the one word or phrase that recurs in these cells, if they are all words."""
    if len(text) > MANY_VALUES or text.matches(r".*\d.*").any():
        return ""
    rows = pd.Series(text.counts).groupby(text.lower.to_pylist()).sum()
    recurring = rows.index[rows >= FEWEST_SHARING]
    return str(recurring[0]) if len(recurring) == 1 else ""


def _others_are_slips(text: Text, fits: Array) -> bool:
    """Tell whether the cells that do not fit are faults in a measurement, and no further codes."""
    if text.counts[~fits & text.matches(LETTERED_CODE)].sum() >= FEWEST_SHARING:
        return False
    share = text.counts[fits].sum() / text.counts.sum()
    # So many distinct values, beside so few others, are no list of grades or wards.
    is_fine_grained = fits.sum() > max(VERY_MANY_VALUES, (~fits).sum())
    return bool(share >= MOSTLY or is_fine_grained)


def is_boolean(text: Text) -> bool:
    """Tell whether every cell says yes or no. Digits alone do not, nor do letters alone."""
    if len(text) > VERY_MANY_VALUES:
        return False
    keys = set(map(key, text.distinct.to_pylist()))
    return keys <= BOOLEANS.keys() and not (keys <= {"0", "1"} or keys <= {"y", "n"})


def holds_codes(text: Text) -> bool:
    """Tell whether a column of numerals would lose something if it were read as numbers."""
    if _is_padded(text):
        return True
    # Among many values, 1.1 beside 1.10 is more likely a slip of the pen than a code.
    is_long = text.numbers.by_point > MOST_EXACT
    return bool((len(text) <= MANY_VALUES or is_long.any()) and _merging(text).any())


def _is_padded(text: Text) -> bool:
    """Tell whether leading zeros are the column's habit, as in 02134, and no slip, as in 098.0."""
    padded = text.matches(LEADING_ZERO)
    if text.counts[padded].sum() < min(FEWEST_SHARING, (1 - MOSTLY) * text.counts.sum()):
        return False
    if len(text) <= MANY_VALUES:
        return True
    lengths = np.asarray(pc.utf8_length(text.distinct))
    point = np.asarray(pc.find_substring(text.distinct, "."))
    whole_digits = np.where(point < 0, lengths, point)
    # Codes are all filled to one width. An instrument that does so also fixes its decimals.
    has_short = text.counts[whole_digits < whole_digits[padded].min()].sum() >= FEWEST_SHARING
    has_fixed_decimals = (point >= 0).all() and not np.ptp(lengths - point)
    return not (has_short or has_fixed_decimals)


def _merging(text: Text) -> Array:
    """Mark the cells that are different codes but one number: 1.1 and 1.10, not 3 and 3.0."""
    values = text.numbers.by_point
    can_merge = (values != np.round(values)) | (values > MOST_EXACT)
    ordered = np.sort(values[can_merge])
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return np.zeros(len(text), bool)
    values = np.where(text.matches(DIGITS), values, np.nan)
    numbers, counts = np.unique(values[np.isin(values, repeated)], return_counts=True)
    return np.isin(values, numbers[counts > 1])


def doubts(text: Text, kind: Kind) -> list[str]:
    """Say where numerals were taken for codes, since they could be numbers."""
    values = text.quantities
    if kind != "category" or not len(values) or not values.numbers.is_number.all():
        return []
    advice = f"so it is read as codes. If it holds numbers, set `types.{text.name}` to number."
    if (padded := values.matches(LEADING_ZERO)).any():
        zeros = f"'{text.name}' has leading zeros, as in '{values.first(padded)}', {advice}"
        return [zeros] if len(values) > MANY_VALUES else []
    if (merging := _merging(values)).any():
        numbers = values.numbers.by_point
        twins = values.distinct.filter(merging & (numbers == numbers[merging.argmax()]))
        return [f"'{text.name}' has '{twins[0]}' and '{twins[1]}', {advice}"]
    return []


def tails_of(values: Array) -> LimitTails | None:
    """Return where limits of detection may lie. Many rows at a limit count as one value."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 2:
        return None
    tail = int(np.ceil(LIMIT_TAIL * (len(distinct) - 1)))
    least, low, high, most = distinct[[0, tail, -1 - tail, -1]]
    step = 2 ** np.floor(np.log2((abs(high - low) or most - least) / LIMIT_STEPS))
    below = max(low, least + LIMIT_TAIL * (high - least))
    above = min(high, most - LIMIT_TAIL * (most - low))
    return float((np.floor(below / step) + 1) * step), float((np.ceil(above / step) - 1) * step)


def inner_bounds(text: Text, values: Array, tails: LimitTails | None) -> Array:
    """Mark the distinct cells that are bounds inside the range. `values` are their numbers.

    A number may stand in for a limit of detection, such as <0.7, since every value beyond it is
    alike. No number can for a bound such as <90.
    """
    is_limit = text.numbers.is_limit
    if tails is None or not is_limit.any():
        return np.zeros(len(text), bool)
    bounds = np.where(text.matches(HALVED), 2 * values, values)
    return is_limit & np.where(text.matches("[<≤].*"), bounds > tails[0], bounds < tails[1])


T = TypeVar("T")
NOT_OF_KIND = {"number": "among numbers", "date": "which is no date", "boolean": "among yes and no"}


class ColumnType(NamedTuple):
    """How a column is read.

    Attributes
    ----------
    kind : Kind
    labels : collection of str, optional
        The marks of a missing value that are labels in this column. By default its cells tell.
    unreadable : {"refuse", "blank"}
        What becomes of a cell that is not of this kind.
    tails : tuple of float, optional
        Where a number's limits of detection may lie. By default its cells tell.
    last_year : int, optional
        The latest year that two digits may mean. By default its cells tell.
    early : bool
        Whether to read as the models of formats 1 to 3 do: times in UTC, two-digit years as
        pandas has them, and any bound as a limit.
    """

    kind: Kind
    labels: Collection[str] | None = None
    unreadable: Literal["refuse", "blank"] = "refuse"
    tails: LimitTails | None = None
    last_year: int | None = None
    early: bool = False


@dataclass
class Typed:
    """The typed rows of some files, one file after the other.

    Attributes
    ----------
    columns : dict of pyarrow.ChunkedArray
    types : dict of ColumnType
        How to read further rows of each column alike.
    conventions : FileOptions
        The options, with the decimal mark and the day order that the files agree on, and with
        the marks of a missing value that columns were found to have.
    blanked : dict of pyarrow.ChunkedArray
        For a column with unreadable cells, their text, and null in the other rows.
    """

    conventions: FileOptions
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    types: dict[str, ColumnType] = field(default_factory=dict)
    blanked: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Evidence:
    """What one file's columns show of its conventions."""

    votes: Counter[str] = field(default_factory=Counter)
    orders: set[bool | None] = field(default_factory=set)

    def add(self, text: Text, kind: Kind) -> None:
        if kind == "number":
            for mark, cells in text.numbers.only_by.items():
                self.votes[mark] += int(text.counts[cells].sum())
        elif kind == "date":
            self.orders.add(dates.shown_order(text))

    def shown(self, options: FileOptions) -> dict[str, Any]:
        """Return the conventions that are set or shown, and None for the others."""
        voted = max(self.votes, key=self.votes.__getitem__) if self.votes.total() else None
        order = _agreed(self.orders, None) if options.day_first is None else options.day_first
        return {"decimal": options.decimal or voted, "day_first": order}


def _agreed(values: Collection[T | None], otherwise: T | None) -> T | None:
    """Return the one value besides None; None if there are two; `otherwise` if there is none."""
    shown = set(values) - {None}
    if not shown:
        return otherwise
    return shown.pop() if len(shown) == 1 else None


def type_columns(
    files: Sequence[Cells],
    options: FileOptions,
    known: Mapping[str, ColumnType],
    fallback: FileOptions | None = None,
) -> Typed:
    """Type every column of files that have the same columns.

    A column that is not `known` gets the kind that its cells suggest. A decimal mark or day order
    is settled by the column itself, `options`, the file's other columns, the other files, and
    last `fallback`.
    """
    typed = Typed(options)
    evidence = [_Evidence() for _ in files]
    waiting = {}
    for name in files[0].table.column_names:
        if _keep_stored_type(typed, files, name, known.get(name)):
            continue
        has_own_marks = options.marks_of(name) or (fallback and fallback.marks_of(name))
        if not has_own_marks and _read_plain(typed, files, name, known.get(name), evidence):
            continue
        texts = _texts(typed, files, name, known.get(name), fallback)
        kind = typed.types[name].kind
        for cells, text, shown in zip(files, texts, evidence, strict=True):
            with _naming(cells):
                shown.add(text, kind)
        if any(_needs_conventions(text, kind) for text in texts):
            waiting[name] = texts
        else:  # At once, so that the text of a large table is not all held at one time.
            _read_column(typed, files, texts, [options] * len(files))

    own = [each.shown(options) for each in evidence]
    shared = {
        name: _agreed([each[name] for each in own], getattr(fallback, name, None))
        for name in ("decimal", "day_first")
    }
    of_one_file = dict.fromkeys(["encoding", "delimiter", "sheet"])
    typed.conventions = typed.conventions.model_copy(update=shared | of_one_file)
    conventions = [
        typed.conventions.model_copy(update={k: v for k, v in each.items() if v is not None})
        for each in own
    ]
    for texts in waiting.values():
        _read_column(typed, files, texts, conventions)
    typed.columns = {name: typed.columns[name] for name in files[0].table.column_names}
    return typed


@contextmanager
def _naming(cells: Cells) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise (DataError(f"{cells.path}: {error}") if cells.path else error) from None


def _keep_stored_type(
    typed: Typed, files: Sequence[Cells], name: str, wanted: ColumnType | None
) -> bool:
    """Take over a column that is stored as numbers, dates or booleans, and say if it was."""
    parts = [cells.table[name] for cells in files]
    stored = parts[0].type
    if is_text(parts[0]) or pa.types.is_dictionary(stored):
        return False
    is_numeric = pa.types.is_integer(stored) or pa.types.is_floating(stored)
    is_date = pa.types.is_timestamp(stored) or pa.types.is_date(stored)
    kind = "number" if is_numeric else "date" if is_date else None
    if kind is None or any(part.type != stored for part in parts):
        return False
    if wanted and wanted.kind != kind:
        return False
    column = _joined(parts)
    if is_date:
        utc = bool(wanted and wanted.early)
        column = pa.chunked_array([dates.stored_dates(column.to_pandas(date_as_object=False), utc)])
    elif marks := numeric_marks(typed.conventions.marks_of(name)):
        column = pc.if_else(np.isin(np.asarray(column), marks), None, column)
    typed.columns[name] = column
    typed.types[name] = wanted or ColumnType("number" if is_numeric else "date")
    return True


def _read_plain(
    typed: Typed,
    files: Sequence[Cells],
    name: str,
    wanted: ColumnType | None,
    evidence: Sequence[_Evidence],
) -> bool:
    """Read a column that is plain measurements in every file, and say if it was."""
    wanted = wanted or ColumnType("number")
    if wanted.kind != "number" or wanted.labels or wanted.early:
        return False
    parts = []
    for cells in files:
        if (numbers := plain_measurements(cells.table[name])) is None:
            return False
        parts.append(numbers)
    for numbers, shown in zip(parts, evidence, strict=True):
        shown.votes["point"] += int((numbers > np.floor(numbers)).sum())
    typed.columns[name] = pa.chunked_array(parts)
    tails = wanted.tails or tails_of(np.concatenate(parts))
    typed.types[name] = wanted._replace(labels=(), tails=tails)
    return True


def _joined(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)


def _texts(
    typed: Typed,
    files: Sequence[Cells],
    name: str,
    wanted: ColumnType | None,
    fallback: FileOptions | None,
) -> list[Text]:
    """Return each file's text of a column without its missing cells, and note the column's type."""
    texts = [Text.of(name, cells.table[name], cells.rows) for cells in files]
    whole = texts[0]
    if len(files) > 1:
        written = pa.chunked_array([text.cells() for text in texts])
        whole = Text.of(name, written, np.concatenate([cells.rows for cells in files]))

    labels = wanted.labels if wanted else None
    if labels is None:
        labels = _marks_that_are_labels(whole)
    usual = NEVER_NAMES if wanted and wanted.kind == "text" else MISSING_MARKS
    own = [*typed.conventions.marks_of(name), *(fallback.marks_of(name) if fallback else [])]
    marks = usual.difference(labels) | {each.lower() for each in own}
    whole = whole.without(marks)

    if wanted is None and any(pa.types.is_dictionary(each.table[name].type) for each in files):
        wanted = ColumnType("category")
    if wanted is None:
        kind, words = infer_kind(whole)
        wanted = ColumnType(kind)
        typed.warnings += doubts(whole, kind)
        if words:
            _add_marks(typed, whole, words)
            marks |= set(words)
            whole = whole.without(words)
    if wanted.kind == "date" and wanted.last_year is None and not wanted.early:
        wanted = wanted._replace(last_year=dates.last_year_in(whole))
    typed.types[name] = wanted._replace(labels=labels)
    texts = [text.without(marks) for text in texts] if len(files) > 1 else [whole]
    return [text.quantities for text in texts] if wanted.kind in ("number", "date") else texts


def _add_marks(typed: Typed, text: Text, words: list[str]) -> None:
    """Note that these words mean a missing value in this column, in further rows too."""
    typed.conventions = with_marks(typed.conventions, text.name, words)
    is_word = text.is_among(words)
    typed.warnings.append(
        f"'{text.name}' has no value in {text.counts[is_word].sum():,} rows, such as "
        f"{text.example(is_word)}. They count as missing."
    )


def with_marks(options: FileOptions, column: str, marks: list[str]) -> FileOptions:
    """Return the options with further marks of a missing value in one column."""
    if not marks:
        return options
    given = options.missing if isinstance(options.missing, dict) else {"*": options.missing}
    extended = given | {column: [*given.get(column, []), *marks]}
    return options.model_copy(update={"missing": extended})


def _marks_that_are_labels(text: Text) -> set[str]:
    if not text.is_among(DASHES | STATA_AND_SAS).any():
        return set()
    beside = LABELS_BESIDE.items()
    return {mark for pattern, marks in beside if text.matches(pattern).any() for mark in marks}


def _needs_conventions(text: Text, kind: Kind) -> bool:
    if kind == "number":
        return bool(text.numbers.is_ambiguous.any()) and not text.numbers.shown_mark
    return kind == "date"


def _read_column(
    typed: Typed, files: Sequence[Cells], texts: Sequence[Text], conventions: Sequence[FileOptions]
) -> None:
    name = texts[0].name
    wanted = typed.types[name]
    values = []
    wrong_cells = []
    for cells, text, options in zip(files, texts, conventions, strict=True):
        with _naming(cells):
            read, wrong = _read_part(text, wanted, options, cells.delimiter)
            if wrong.any() and wanted.unreadable == "refuse":
                raise text.refusal(
                    wrong,
                    f"{NOT_OF_KIND[wanted.kind]}. Mend it, add it to `missing`, or drop the "
                    f"column. If the column holds codes, fit with `types.{name}` set to category",
                )
        values.append(read)
        wrong_cells.append(wrong)

    if wanted.kind == "number" and not wanted.early:
        wanted = wanted._replace(tails=wanted.tails or tails_of(np.concatenate(values)))
        for cells, text, read, wrong in zip(files, texts, values, wrong_cells, strict=True):
            with _naming(cells):
                wrong |= _inner_bounds(text, read, wanted)
            read[wrong] = np.nan
    if wanted.kind == "number":
        typed.warnings += _limits(texts, wrong_cells)
    if wanted.kind == "date":
        wanted = wanted._replace(last_year=dates.last_year_after(np.concatenate(values)))
    typed.types[name] = wanted

    parts = zip(texts, values, wrong_cells, strict=True)
    typed.columns[name] = pa.chunked_array([_by_row(*part, wanted.kind) for part in parts])
    if any(wrong.any() for wrong in wrong_cells):
        pairs = zip(texts, wrong_cells, strict=True)
        typed.blanked[name] = pa.chunked_array([text.only(each).written() for text, each in pairs])


def _read_part(
    text: Text, wanted: ColumnType, options: FileOptions, delimiter: str
) -> tuple[Array, Array]:
    """Return each distinct cell's number or date, and mark those that are not of their kind."""
    if wanted.kind == "number":
        numbers = _numbers(text, options, delimiter)
        wrong = np.isnan(numbers)
        if marks := numeric_marks(options.marks_of(text.name)):
            numbers[np.isin(numbers, marks) & text.numbers.is_number] = np.nan
        return numbers, wrong
    if wanted.kind == "date":
        is_declared = key(text.name) in map(key, options.types)
        days = dates.read_dates(
            text, options.day_first, is_declared, wanted.last_year, utc=wanted.early
        )
        return days, np.isnat(days)
    wrong = np.zeros(len(text), bool)
    if wanted.kind == "boolean":
        wrong = np.array([key(cell) not in BOOLEANS for cell in text.distinct.to_pylist()], bool)
    return np.empty(0), wrong


def _by_row(text: Text, values: Array, wrong: Array, kind: Kind) -> pa.Array:
    """Return each row's value. Yes and no stay text, so that a class comes back as it was spelt."""
    if kind in ("number", "date"):
        return pa.array(text.by_row(values, "NaT" if kind == "date" else np.nan))
    return text.only(~wrong).written()


def _inner_bounds(text: Text, values: Array, wanted: ColumnType) -> Array:
    """Mark or refuse the cells, such as <90, for which no one number can stand."""
    inner = inner_bounds(text, values, wanted.tails)
    if inner.any() and wanted.unreadable == "refuse":
        raise text.refusal(
            inner,
            "a bound inside the range of the training rows, so no number can stand for it. "
            "Give the measured value, or add the bound to `missing`",
        )
    return inner


def _numbers(text: Text, options: FileOptions, delimiter: str) -> Array:
    """Return each distinct cell as a number, or NaN. Refuse one that may be either of two."""
    readings = text.numbers
    mark = readings.shown_mark or options.decimal
    if mark is None and readings.is_ambiguous.any():
        # Among semicolons, a point is as likely to mark thousands as a comma is anywhere.
        doubtful = readings.is_ambiguous & (text.matches(".*,.*") | (delimiter == ";"))
        if doubtful.any():
            sign = "comma" if "," in text.first(doubtful) else "point"
            raise text.refusal(
                doubtful,
                f"where the {sign} may mark decimals or thousands. Set `decimal` to comma or point",
            )
    values = readings.values(mark)
    if readings.is_number.all():
        return values
    if (is_hours := text.matches(dates.HOURS)).any() and not readings.is_number.any():
        values[is_hours] = dates.read_hours(text.only(is_hours))
    # Beside other numbers, a lone N is more likely a note than a no.
    words = BOOLEANS if are_booleans(text.distinct.to_pylist()) else BOOLEAN_WORDS
    others = text.distinct.filter(np.isnan(values)).to_pylist()
    values[np.isnan(values)] = [words.get(key(cell), np.nan) for cell in others]
    return values


def _limits(texts: Sequence[Text], wrong_cells: Sequence[Array]) -> list[str]:
    """Say that cells such as <0.7 were given a number."""
    pairs = zip(texts, wrong_cells, strict=True)
    marked = [(text, text.numbers.is_limit & ~wrong) for text, wrong in pairs]
    limited = [(text, is_limit) for text, is_limit in marked if is_limit.any()]
    if not limited:
        return []
    rows = sum(text.counts[is_limit].sum() for text, is_limit in limited)
    first, is_limit = limited[0]
    return [
        f"'{first.name}' gives only a limit in {rows:,} rows, such as "
        f"{first.example(is_limit)}. <x is read as half of x, and >x as x."
    ]
