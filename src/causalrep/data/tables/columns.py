"""Type the columns of one or more files: infer each one's kind, or read it as a known kind."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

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
from causalrep.data.tables.options import NO_CONVENTIONS, FileOptions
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
        is_exact = ~values.numbers.is_limit
        is_measured = is_exact.all() or is_exact.sum() > MANY_VALUES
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


def _marks_that_are_labels(text: Text) -> set[str]:
    """Return the marks that stand beside others of their sort: - beside +, or .c beside .py."""
    if not text.is_among(DASHES | STATA_AND_SAS).any():
        return set()
    beside = {r"\+": DASHES - {"—"}, r"\.[a-zA-Z]{2,}": STATA_AND_SAS}.items()
    return {mark for pattern, marks in beside if text.matches(pattern).any() for mark in marks}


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


NOT_OF_KIND = {"number": "among numbers", "date": "which is no date", "boolean": "among yes and no"}


class ColumnType(NamedTuple):
    """How a column is read.

    Attributes
    ----------
    kind : Kind
    labels : collection of str, optional
        The marks of a missing value that are labels in this column. By default its cells tell.
    is_strict : bool
        Whether a cell that is not of this kind is refused. If not, it is missing.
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
    is_strict: bool = True
    tails: LimitTails | None = None
    last_year: int | None = None
    early: bool = False


@dataclass
class Typed:
    """The typed rows of some files, one file after the other.

    Attributes
    ----------
    conventions : FileOptions
        The options, with the decimal mark and the day order that the files agree on, and with
        the marks of a missing value that columns were found to have.
    frame : DataFrame
        Indexed by each row's number in its file.
    types : dict of ColumnType
        How to read further rows of each column alike.
    unreadable : dict of Series
        The text of a column's unreadable cells, which is missing in its other rows.
    """

    conventions: FileOptions
    frame: pd.DataFrame
    types: dict[str, ColumnType] = field(default_factory=dict)
    unreadable: dict[str, pd.Series] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def type_columns(
    files: Sequence[Cells],
    wanted: Mapping[str, ColumnType | None],
    options: FileOptions,
    fallback: FileOptions = NO_CONVENTIONS,
) -> Typed:
    """Type the `wanted` columns. One without a type gets the kind that its cells suggest.

    A decimal mark or day order is settled by the column itself, `options`, the file's other
    columns, the other files, and last `fallback`.
    """
    rows = np.concatenate([cells.rows for cells in files])
    typed = Typed(options, pd.DataFrame(index=rows))
    columns: dict[str, Any] = {}
    texts = {}
    points = np.zeros(len(files), int)  # Each file's cells that show a decimal point.
    for name, given in wanted.items():
        marks = [*options.marks_of(name), *fallback.marks_of(name)]
        parts = _as_they_are([cells.table[name] for cells in files], given)
        if not parts:
            texts[name] = _texts(typed, files, name, given, marks)
            continue
        columns[name] = values = np.concatenate(parts)
        typed.types[name] = given = given or ColumnType(
            "date" if values.dtype.kind == "M" else "number"
        )
        if given.kind == "number":
            values[np.isin(values, numeric_marks(marks))] = np.nan
            typed.types[name] = given._replace(tails=given.tails or tails_of(values))
            for number, (cells, part) in enumerate(zip(files, parts, strict=True)):
                points[number] += (part > np.floor(part)).sum() * is_text(cells.table[name])

    shown = []
    for number, cells in enumerate(files):
        with _naming(cells):
            own = [(each[number], typed.types[name].kind) for name, each in texts.items()]
            shown.append(_shown(own, points[number], options))
    shared = {
        name: _agreed([each.get(name) for each in shown], getattr(fallback, name))
        for name in ("decimal", "day_first")
    }
    of_one_file = dict.fromkeys(["encoding", "delimiter", "sheet"])
    typed.conventions = typed.conventions.model_copy(update=shared | of_one_file)
    conventions = [typed.conventions.model_copy(update=each) for each in shown]
    for name in list(texts):
        columns[name] = _read_column(typed, files, texts.pop(name), conventions)
    typed.frame = pd.DataFrame({name: columns[name] for name in wanted}, rows, copy=False)
    return typed


def _as_they_are(parts: Sequence[pa.ChunkedArray], wanted: ColumnType | None) -> list[Array]:
    """Return each file's values if all are stored dates, or all stored or plain numbers; or []."""
    kind = wanted.kind if wanted else None
    are_dates = (pa.types.is_timestamp(each.type) or pa.types.is_date(each.type) for each in parts)
    if kind in (None, "date") and all(are_dates):
        utc = bool(wanted and wanted.early)
        return [dates.stored_dates(part.to_pandas(date_as_object=False), utc) for part in parts]
    if kind not in (None, "number"):
        return []
    numbers = []
    for part in parts:
        if pa.types.is_integer(part.type) or pa.types.is_floating(part.type):
            numbers.append(np.asarray(part, np.float64))
        elif (plain := plain_measurements(part)) is not None:
            numbers.append(plain)
        else:
            return []
    return numbers


def _shown(columns: list[tuple[Text, Kind]], points: int, options: FileOptions) -> dict[str, Any]:
    """Return the conventions that are set, or that one file's columns show."""
    votes = Counter(point=points)
    for text in (text for text, kind in columns if kind == "number"):
        votes.update(
            {mark: text.counts[cells].sum() for mark, cells in text.numbers.only_by.items()}
        )
    order = _agreed([dates.shown_order(text) for text, kind in columns if kind == "date"], None)
    found = {
        "decimal": options.decimal or (votes.most_common()[0][0] if votes.total() else None),
        "day_first": order if options.day_first is None else options.day_first,
    }
    return {name: value for name, value in found.items() if value is not None}


def _agreed(values: Collection[Any], otherwise: Any) -> Any:
    """Return the one value besides None; None if there are two; `otherwise` if there is none."""
    shown = set(values) - {None}
    if not shown:
        return otherwise
    return shown.pop() if len(shown) == 1 else None


@contextmanager
def _naming(cells: Cells) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise (DataError(f"{cells.path}: {error}") if cells.path else error) from None


def _texts(
    typed: Typed, files: Sequence[Cells], name: str, wanted: ColumnType | None, own: list[str]
) -> list[Text]:
    """Return each file's text of a column without its missing cells, and note the column's type.

    `own` are the user's marks of a missing value.
    """
    texts = [Text.of(name, cells.table[name], cells.rows) for cells in files]
    whole = texts[0]
    if len(files) > 1:
        whole = Text.of(name, pa.chunked_array([text.cells() for text in texts]), typed.frame.index)

    labels = wanted.labels if wanted else None
    if labels is None:
        labels = _marks_that_are_labels(whole)
    usual = NEVER_NAMES if wanted and wanted.kind == "text" else MISSING_MARKS
    marks = usual.difference(labels) | {each.lower() for each in own}
    whole = whole.without(marks)

    if wanted is None and any(pa.types.is_dictionary(each.table[name].type) for each in files):
        wanted = ColumnType("category")
    if wanted is None:
        kind, words = infer_kind(whole)
        wanted = ColumnType(kind)
        typed.warnings += doubts(whole, kind)
        if words:
            typed.conventions = typed.conventions.with_marks(name, words)
            is_word = whole.is_among(words)
            typed.warnings.append(
                f"'{name}' has no value in {whole.counts[is_word].sum():,} rows, such as "
                f"{whole.example(is_word)}. They count as missing."
            )
            marks |= set(words)
            whole = whole.without(words)
    if wanted.kind == "date" and wanted.last_year is None and not wanted.early:
        wanted = wanted._replace(last_year=dates.last_year_in(whole))
    typed.types[name] = wanted._replace(labels=labels)
    texts = [text.without(marks) for text in texts] if len(files) > 1 else [whole]
    return [text.quantities for text in texts] if wanted.kind in ("number", "date") else texts


def _read_column(
    typed: Typed, files: Sequence[Cells], texts: Sequence[Text], conventions: Sequence[FileOptions]
) -> Any:
    """Return each row's value. Yes and no stay text, so that a class comes back as it was spelt."""
    name = texts[0].name
    wanted = typed.types[name]
    values = []
    for cells, text, options in zip(files, texts, conventions, strict=True):
        with _naming(cells):
            values.append(_values(text, wanted, options, cells.delimiter))
    if wanted.kind == "number" and not wanted.early:
        marks = numeric_marks(typed.conventions.marks_of(name))
        tails = wanted.tails or tails_of(np.setdiff1d(np.concatenate(values), marks))
        typed.types[name] = wanted = wanted._replace(tails=tails)
    if wanted.kind == "date":
        typed.types[name] = wanted._replace(last_year=dates.last_year_after(np.concatenate(values)))

    parts = []
    unreadable = []
    for cells, text, read in zip(files, texts, values, strict=True):
        with _naming(cells):
            wrong = _wrong_cells(text, read, wanted)
        unreadable.append(text.only(wrong))
        if wanted.kind == "number":
            typed.warnings += _limits(text, wrong)
            is_mark = np.isin(read, numeric_marks(typed.conventions.marks_of(name)))
            read[wrong | (is_mark & text.numbers.is_number)] = np.nan
        if wanted.kind in ("number", "date"):
            parts.append(pa.array(text.by_row(read, "NaT" if wanted.kind == "date" else np.nan)))
        else:
            parts.append(text.only(~wrong).written())
    if any(map(len, unreadable)):
        written = pa.chunked_array([text.written() for text in unreadable])
        typed.unreadable[name] = written.to_pandas().set_axis(typed.frame.index)
    column = pa.chunked_array(parts)
    return (column.dictionary_encode() if wanted.kind == "category" else column).to_pandas().array


def _values(text: Text, wanted: ColumnType, options: FileOptions, delimiter: str) -> Array:
    """Return a value for each distinct cell, or NaN or NaT if it is not of the wanted kind."""
    if wanted.kind == "number":
        return _numbers(text, options, delimiter)
    if wanted.kind == "date":
        is_declared = options.type_of(text.name) == "date"
        return dates.read_dates(
            text, options.day_first, is_declared, wanted.last_year, wanted.early
        )
    if wanted.kind == "boolean":
        return np.array([BOOLEANS.get(key(cell), np.nan) for cell in text.distinct.to_pylist()])
    return np.zeros(len(text))


def _wrong_cells(text: Text, values: Array, wanted: ColumnType) -> Array:
    """Mark or refuse the cells that are not of their kind, and the bounds inside the range.

    A number may stand in for a limit of detection, such as <0.7, since every value beyond it is
    alike. No number can for a bound such as <90.
    """
    wrong = pd.isna(values)
    if wrong.any() and wanted.is_strict:
        raise text.refusal(
            wrong,
            f"{NOT_OF_KIND[wanted.kind]}. Mend it, add it to `missing`, or drop the column. If "
            f"the column holds codes, fit with `types.{text.name}` set to category",
        )
    if wanted.tails is None or not text.numbers.is_limit.any():
        return wrong
    low, high = wanted.tails
    bounds = np.where(text.matches(HALVED), 2 * values, values)
    inner = text.numbers.is_limit & np.where(text.matches("[<≤].*"), bounds > low, bounds < high)
    if inner.any() and wanted.is_strict:
        raise text.refusal(
            inner,
            "a bound inside the range of the training rows, so no number can stand for it. "
            "Give the measured value, or add the bound to `missing`",
        )
    return wrong | inner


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
    if (is_hours := text.matches(HOURS)).any() and not readings.is_number.any():
        values[is_hours] = dates.read_hours(text.only(is_hours))
    # Beside other numbers, a lone N is more likely a note than a no.
    words = BOOLEANS if are_booleans(text.distinct.to_pylist()) else BOOLEAN_WORDS
    others = text.distinct.filter(np.isnan(values)).to_pylist()
    values[np.isnan(values)] = [words.get(key(cell), np.nan) for cell in others]
    return values


def _limits(text: Text, wrong: Array) -> list[str]:
    """Say that cells such as <0.7 were given a number."""
    is_limit = text.numbers.is_limit & ~wrong
    if not is_limit.any():
        return []
    return [
        f"'{text.name}' gives only a limit in {text.counts[is_limit].sum():,} rows, such as "
        f"{text.example(is_limit)}. <x is read as half of x, and >x as x."
    ]
