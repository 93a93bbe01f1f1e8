"""All that a stored model knows besides its weights."""

from typing import Literal

from pydantic import BaseModel

from causalrep.data.tables.options import FileOptions
from causalrep.data.tables.schema import Schema

FORMAT_VERSION = 1


class Watch(BaseModel):
    """The range, over the training domains, of the Fisher z of a column's parts with the stable prediction."""

    name: str
    low: list[list[float]]
    high: list[list[float]]


class Card(BaseModel):
    """`method` is the one that was fitted, after `auto` has chosen. `shape` is that of one row of input.

    `needed` lists the table's columns that the predictor reads, and `files` how its file was read. `named` is
    false if the columns came without names. `notes` holds figures such as the validation error.
    """

    format: int = FORMAT_VERSION
    method: str
    choice: str = ""
    kind: Literal["table", "pixels", "features"]
    target: str
    classes: list[bool | int | float | str]
    domains: list[str]
    shape: list[int]
    table: Schema | None = None
    named: bool = True
    needed: list[str] = []
    files: FileOptions = FileOptions()
    watches: list[Watch] = []
    warnings: list[str] = []
    notes: dict[str, float | str] = {}
