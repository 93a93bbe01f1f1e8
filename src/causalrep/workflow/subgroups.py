"""Performance within subgroups of the held-out rows, such as by sex or by age."""

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.data.tables.labels import levels, without_small_cells
from causalrep.data.tables.profiles import find_strays
from causalrep.evaluate.held_out import HeldOut
from causalrep.evaluate.performance import Performance

LEVEL = [("rank", np.int64), ("name", object)]


def subgroup_values(frame: pd.DataFrame) -> Array | None:
    """Return each row's `LEVEL` in each column. A code such as −999 counts as missing."""
    columns = {str(name): values for name, values in frame.items()}
    found = np.empty(len(frame), [(name, LEVEL) for name in columns])
    for name, values in columns.items():
        if values.dtype.kind in "fiu":
            values = values.astype(np.float64)
            values = values.mask(find_strays(values.to_numpy()).rows)
        level = levels(values)
        found[name]["rank"], found[name]["name"] = level.codes, level
    return found if columns else None


def by_subgroup(held: HeldOut) -> dict[str, Performance | None]:
    """Return, for each column of subgroups, a performance whose domains are that column's levels.

    Each level takes its rows from all the sites together. It is None where too few rows, or too few
    events, are left once the largest level is set apart.
    """
    rows = held.together
    if rows.subgroups is None:
        return {}
    outcome = rows.observed if rows.is_binary else np.zeros(len(rows))
    found: dict[str, Performance | None] = {}
    for column in rows.subgroups.dtype.names or ():
        given = rows.subgroups[column]
        in_order = given["name"][np.unique(given["rank"], return_index=True)[1]]
        level = without_small_cells(pd.Categorical(given["name"], in_order), outcome, rows.units)
        parts = {name: rows.take(np.flatnonzero(level == name)) for name in level.categories}
        parted = replace(held, models={held.name: parts}, standings={})
        found[column] = Performance(parted) if len(parts) > 1 else None
    return found
