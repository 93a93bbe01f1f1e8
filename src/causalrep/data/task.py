"""A user's rows: their inputs, a target and a domain."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array, InputKind
from causalrep.core.names import natural
from causalrep.data.tables.options import FileOptions, TextOptions


@dataclass(frozen=True)
class Task:
    """`inputs` is a data frame, or an array of features or of images.

    y indexes `classes`, or is a number if there are none. `domain` holds names. `conventions` are
    those of the file that it was read from. `rows_left_out` counts by reason the rows that were
    read and are not here, and `columns_left_out` gives the reason for each such column. `cluster`
    names whose rows they are, such as which patient's, and `weights` says how much each counts.
    `shortcut` holds the label of one that the user has named, or "" where a row has none.
    With `typed`, classes that are spelt as whole numbers or booleans are predicted as such, as a
    table's always are. `reading` holds further fields of the model's card.
    `trust` lists the columns that the user vouches for. `named` is False for a table that came as
    an array, in which nothing is taken for a leak or an ID. `text` says how free text is embedded.
    Of a time to event, `follow_up` is as in `Dataset`, and `censored` holds the further rows whose
    class is not known. `subgroups` holds the columns by which a validation is broken down.
    """

    inputs: Any
    y: Array
    domain: Array
    classes: tuple[str, ...] = ()
    target: str = "the target"
    warnings: list[str] = field(default_factory=list)
    conventions: FileOptions = field(default_factory=FileOptions)
    rows_left_out: dict[str, int] = field(default_factory=dict)
    columns_left_out: dict[str, str] = field(default_factory=dict)
    cluster: Array | None = None
    weights: Array | None = None
    shortcut: Array | None = None
    typed: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    trust: Collection[str] = ()
    named: bool = True
    text: TextOptions = field(default_factory=TextOptions)
    follow_up: Array | None = None
    censored: "Task | None" = None
    subgroups: Array | None = None

    @property
    def kind(self) -> InputKind:
        if isinstance(self.inputs, pd.DataFrame):
            return "table"
        return "pixels" if self.inputs.ndim == 4 else "features"

    @property
    def domains(self) -> list[str]:
        return sorted(pd.unique(self.domain), key=natural)

    def as_seen_from(self, trained: Collection[str]) -> "Task":
        """Return the task as a model of the `trained` domains reads it. Only images differ."""
        return self

    def take(self, rows: Array) -> "Task":
        """Return the rows with these numbers."""
        inputs = self.inputs.iloc[rows] if self.kind == "table" else self.inputs[rows]
        return replace(
            self,
            inputs=inputs,
            y=self.y[rows],
            domain=self.domain[rows],
            cluster=None if self.cluster is None else self.cluster[rows],
            weights=None if self.weights is None else self.weights[rows],
            shortcut=None if self.shortcut is None else self.shortcut[rows],
            follow_up=None if self.follow_up is None else self.follow_up[rows],
            subgroups=None if self.subgroups is None else self.subgroups[rows],
        )

    def is_in(self, domains: Iterable[str]) -> Array:
        """Mark the rows of these domains."""
        return pd.Index(self.domain, object).isin(list(domains))

    def within(self, domains: Iterable[str]) -> "Task":
        """Return the rows of these domains."""
        rows = self.is_in(domains)
        return self if rows.all() else self.take(np.flatnonzero(rows))
