"""How to read a table, and the most that is read."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from causalrep.core.config import Settings
from causalrep.core.errors import DataError

LIMITS = {
    "rows": 5_000_000,
    "columns": 1_000,
    "cells": 100_000_000,
    "bytes when unpacked": 1_000_000_000,
    "classes": 100,
    "domains": 1_000,
}


def check_limit(name: object, kind: str, count: int, advice: str = "Use a part of it.") -> None:
    if count > LIMITS[kind]:
        raise DataError(f"{name} has {count:,} {kind}, and the limit is {LIMITS[kind]:,}. {advice}")


class FileOptions(Settings):
    """What a file leaves open. `missing` lists further marks of a missing value, for all columns or by column.

    Among columns, "*" stands for all of them.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    missing: list[str] | dict[str, list[str]] = Field(default=[])
    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    encoding: str | None = None
    sheet: str | None = None

    @field_validator("missing", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, dict):
            if any(isinstance(marks, dict) for marks in value.values()):
                raise ValueError("should be a list of marks, or one such list for each column")
            return {name: cls._listed(marks) for name, marks in value.items()}
        return value if isinstance(value, list) else [value]


class TableOptions(FileOptions):
    """`domain` may be left out for a folder with one file per domain. `task` is told from the target if unset."""

    target: str = ""
    domain: str = ""
    drop: list[str] = Field(default=[])
    task: Literal["classification", "regression"] | None = None
