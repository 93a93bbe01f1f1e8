"""Held-out rows by subgroup and by site, joined so that no count of rows or events is small."""

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.data.tables.labels import levels, without_small_cells
from causalrep.data.tables.profiles import find_strays
from causalrep.evaluate.held_out import HeldOut, joined
from causalrep.evaluate.performance import Performance

LEVEL = [("rank", np.int64), ("name", object)]
JOINED = "(joined)"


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
    found: dict[str, Performance | None] = {}
    for column in rows.subgroups.dtype.names or ():
        given = rows.subgroups[column]
        in_order = given["name"][np.unique(given["rank"], return_index=True)[1]]
        level = without_small_cells(
            pd.Categorical(given["name"], in_order), rows.strata, rows.units
        )
        parts = {name: rows.take(np.flatnonzero(level == name)) for name in level.categories}
        parted = replace(
            held, models={held.name: parts}, standings={}, joined=len(set(in_order) - set(parts))
        )
        found[column] = Performance(parted) if len(parts) > 1 else None
    return found


def shareable(held: HeldOut | None) -> HeldOut | None:
    """Return what may be summed up in a model's folder, or None if all the rows are too few.

    Any figure of a site with one to four rows, events or others would tell of those patients. So
    such sites are joined, as the levels of a subgroup are, and count as one in every figure.
    """
    if held is None or held.together.has_few():
        return None
    rows = held.together
    sizes = list(map(len, held.ours.values()))
    site = pd.Categorical.from_codes(np.repeat(range(len(sizes)), sizes), list(held.ours))
    shown = without_small_cells(site, rows.strata, rows.units, most=len(sizes)).categories
    if not (small := [name for name in held.ours if name not in shown]):
        return replace(held, is_shared=True)
    models = held.without(small).models
    for model, found in held.models.items():
        parts = [found[name] for name in small]
        own = np.repeat(range(len(parts)), list(map(len, parts)))
        models[model][JOINED] = replace(joined(parts), site=own)
    standings = held.standings | {JOINED: max(map(held.standing_of, small))}
    return replace(held, models=models, standings=standings, is_shared=True, joined=len(small))
