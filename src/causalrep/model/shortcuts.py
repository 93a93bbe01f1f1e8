"""Read a model's removed shortcut in new rows, as adaptation takes it."""

from typing import Any

import numpy as np

from causalrep.adapt.rows import Rows, shortcut_values
from causalrep.core.dataset import Array
from causalrep.core.shortcut import Shortcut
from causalrep.model.card import Card
from causalrep.model.gaps import gaps


def read_shortcut(
    shortcut: Shortcut, card: Card, x: Array, outputs: Array, frame: Any = None
) -> Array:
    """Return its values. They are NaN where the `frame` behind x lacks a dropped column."""
    values = shortcut_values(shortcut, x)
    if card.reference:
        values = Rows.of(outputs, shortcut=values).without_overlap(card.reference.overlap).shortcut
    if frame is not None:
        names = np.array(column_names(shortcut, card))
        for name in dict.fromkeys(names):
            values[np.ix_(gaps(name, card, frame), names == name)] = np.nan
    return values


def column_names(shortcut: Shortcut, card: Card) -> list[str]:
    """Name the table's column behind each of its values, if it is made of columns."""
    if not (card.table and shortcut.kind == "columns"):
        return []
    columns = card.table.columns
    return [columns[index].name for index in shortcut.columns_read() or []]
