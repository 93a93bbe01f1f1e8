"""How to read a table, the most that is read, and the columns that the user vouches for."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator

from causalrep.core.config import Count, Settings
from causalrep.core.errors import DataError
from causalrep.core.names import key

ColumnKind = Literal["number", "date", "category", "text"]
DecimalMark = Literal["point", "comma"]

USUAL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

LIMITS = {
    "rows": 5_000_000,
    "columns": 1_000,
    "cells": 100_000_000,
    "cells with its categories spread out": 400_000_000,
    "bytes when unpacked": 1_000_000_000,
    "classes": 100,
    "domains": 1_000,
}


def check_limit(name: object, kind: str, count: int, advice: str = "Use a part of it.") -> None:
    """Refuse `name` if its `count` of something is past the limit for that `kind`."""
    if count > LIMITS[kind]:
        raise DataError(f"{name} has {count:,} {kind}, and the limit is {LIMITS[kind]:,}. {advice}")


def check_size(name: object, rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check_limit(name, "rows", rows)
    check_limit(name, "columns", columns)
    check_limit(name, "cells", rows * columns)


class FileOptions(Settings):
    """How to read what a file leaves open. A model stores those of its training file.

    Attributes
    ----------
    missing : list of str, or dict of such lists
        Further marks of a missing value, for all columns or by column. The column "*" is all.
    types : dict
        The type of a column, by its name, in place of the one that its cells suggest.
    decimal : {"point", "comma"}, optional
        The decimal mark, where a number could be read with either.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    encoding : str, optional
        A text file's encoding.
    delimiter : str, optional
        A text file's delimiter.
    sheet : str, optional
        A workbook's sheet.

    Examples
    --------
    >>> FileOptions(missing={"chol": 0}, types={"zip": "category"}).marks_of("Chol")
    ['0']
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    missing: list[str] | dict[str, list[str]] = Field(default=[])
    types: dict[str, ColumnKind] = Field(default={})
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    sheet: str | None = None

    @field_validator("missing", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, dict):
            if any(isinstance(marks, dict) for marks in value.values()):
                raise ValueError("should be a list of marks, or one such list for each column")
            return {name: cls._listed(marks) for name, marks in value.items()}
        return value if isinstance(value, list) else [value]

    def marks_of(self, column: str) -> list[str]:
        """Return the user's own marks of a missing value in a column."""
        if isinstance(self.missing, list):
            return self.missing
        wanted = (key(column), "*")
        return [
            mark for name, marks in self.missing.items() if key(name) in wanted for mark in marks
        ]

    def with_marks(self, column: str, marks: list[str]) -> Self:
        """Return the options with further marks of a missing value in one column."""
        if not marks:
            return self
        given = self.missing if isinstance(self.missing, dict) else {"*": self.missing}
        extended = given | {column: [*given.get(column, []), *marks]}
        return self.model_copy(update={"missing": extended})

    def type_of(self, column: str) -> ColumnKind | None:
        """Return the type that the user set for a column, if any."""
        return next((kind for name, kind in self.types.items() if key(name) == key(column)), None)


NO_CONVENTIONS = FileOptions()


class TextOptions(Settings):
    """How free text is embedded.

    Attributes
    ----------
    encoder : str or None
        A sentence encoder: a folder, a name on the model hub, or `name@revision`. With None, only
        the words that go with the target are read.
    tokens : int
        How much of each text is embedded. A token is about three quarters of a word.
    """

    encoder: str | None = Field(default=USUAL_ENCODER, min_length=1)
    tokens: Count = Field(default=128, ge=8)


class TableOptions(FileOptions):
    """How to read a table for fitting.

    Attributes
    ----------
    target : str
        The column to predict.
    domain : str
        The column that names each row's domain. Without it, each file is one domain.
    group : str
        The column that names whose rows they are, such as which patient's. It is no input.
    shortcut : str
        The column that holds a suspected shortcut, which is then removed. It is no input.
    inputs : list of str
        The only columns to use, if not all are.
    drop : list of str
        Columns to leave out.
    trust : list of str
        Columns to take as they are, though they would be refused or left out.
    task : {"classification", "regression"}, optional
        By default it is told from the target's values.
    text : TextOptions
        How free text is embedded.
    """

    target: str = ""
    domain: str = ""
    group: str = ""
    shortcut: str = ""
    inputs: list[str] = Field(default=[])
    drop: list[str] = Field(default=[])
    trust: list[str] = Field(default=[])
    task: Literal["classification", "regression"] | None = None
    text: TextOptions = TextOptions()


# Trust is the user's word that a column is as it should be, and the way past every refusal.

EVERY_COLUMN = "*"

_trusted: ContextVar[tuple[str, ...]] = ContextVar("trusted", default=())
_held_out: ContextVar[bool] = ContextVar("held_out", default=False)


@contextmanager
def trusting(columns: str | Iterable[str]) -> Iterator[None]:
    """Let every model take these columns as they are, though it would refuse or mend them.

    It is a context, so that it reaches a model inside somebody else's pipeline or search.

    Parameters
    ----------
    columns : str or iterable of str
        Their names, or "*" for all.

    Examples
    --------
    >>> with trusting("glucose"):  # doctest: +SKIP
    ...     load("model").predict(new_rows)
    """
    columns = [columns] if isinstance(columns, str) else columns
    token = _trusted.set((*_trusted.get(), *columns))
    try:
        yield
    finally:
        _trusted.reset(token)


def is_trusted(column: str, trust: Collection[str]) -> bool:
    """Whether a column is among `trust`, or those of an enclosing `trusting`."""
    return not {key(column), EVERY_COLUMN}.isdisjoint(map(key, [*trust, *_trusted.get()]))


def how_to_trust(column: str) -> str:
    """Return the end of a refusal, such as "If it is right, " before it."""
    option = f'"{column}"' if " " in column or not column.replace("_", "").isalnum() else column
    return f"give --trust {option} (in Python and in a study, list it in the setting `trust`)."


@contextmanager
def holding_out() -> Iterator[None]:
    """Let no model refuse a site. A validation is there to measure what such a site costs."""
    token = _held_out.set(True)
    try:
        yield
    finally:
        _held_out.reset(token)


def is_held_out() -> bool:
    """Whether this runs inside `holding_out`."""
    return _held_out.get()
