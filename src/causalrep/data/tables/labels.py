"""Labels: the names of sites, classes and categories, and of the bands of a number."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import FEWEST_SHARING, key, natural, tidy
from causalrep.data.tables.cells import factorize

BOOLEAN_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
BOOLEANS = BOOLEAN_WORDS | {"y": 1.0, "n": 0.0, "1": 1.0, "0": 0.0}
MOST_NAMED = 3


def label(value: Any) -> str:
    """Return a value as a name. 1, 1.0 and "1" give the same one."""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if float(value).is_integer() else f"{value:.12g}"
    return tidy(value)


def distinct_labels(values: pd.Series) -> tuple[Array, list[str]]:
    """Return each row's index in a list of names, and that list. A missing value is named ""."""
    codes, distinct = factorize(values)
    return np.where(codes < 0, len(distinct), codes), [*map(label, distinct), ""]


def labels(values: pd.Series) -> Array:
    """Return each row's name, or "" if it is missing."""
    codes, names = distinct_labels(values)
    return np.array(names, object)[codes]


def are_booleans(names: Iterable[str]) -> bool:
    """Tell whether all the names are ways to say yes or no."""
    return all(key(name) in BOOLEANS for name in names)


def boolean_key(name: str) -> str:
    """Return a key that is also equal for Yes, Y, true and 1, and for their opposites."""
    return label(BOOLEANS.get(key(name), key(name)))


def merge_spellings(
    names: Array, deciding: Array, key_of: Callable[[str], str] = key
) -> tuple[list[str], Array]:
    """Merge the names that have one key.

    Each takes its commonest spelling in the `deciding` rows, or failing that in the others.
    But 3 comes before 3.0.

    Returns
    -------
    merged : list of str
        The names in sorted order.
    codes : ndarray
        Each row's index among them.
    """
    codes, distinct = pd.factorize(names)
    totals = np.bincount(codes)
    votes = np.bincount(codes[deciding], minlength=len(distinct))
    votes_by_key: Counter[str] = Counter()
    for name, count in zip(distinct, votes, strict=True):
        votes_by_key[key(name)] += count

    def rank(index: int) -> tuple[int, str, bool, int, str]:
        name = distinct[index]
        key_votes = votes_by_key[key(name)]
        rows = votes[index] if key_votes else totals[index]
        is_plain = rows > 0 and not name.endswith(".0")
        return key_votes, key(name), is_plain, rows, name

    worst_first = distinct[sorted(range(len(distinct)), key=rank)]
    spelling = {key_of(name): name for name in worst_first}
    merged, order = np.unique([spelling[key_of(name)] for name in distinct], return_inverse=True)
    return merged.tolist(), order[codes]


def grouped(names: Iterable[str], key_of: Callable[[str], str]) -> list[list[str]]:
    """Return each set of two or more names that have one key."""
    groups = defaultdict(list)
    for name in sorted(set(names)):
        groups[key_of(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]


def listed(groups: list[list[str]]) -> str:
    """Write the first few groups of names for a message."""
    shown = [" and ".join(f"'{name}'" for name in group) for group in groups[:MOST_NAMED]]
    return "; ".join(shown) + "; …" * (len(groups) > MOST_NAMED)


def look_alikes(column: str, names: Iterable[str], as_numbers: bool = True) -> list[str]:
    """Warn of names that are kept apart, though they may be one value in two spellings.

    They differ only in letter case, accents, a final period, the marks between their words, the
    way they say yes or no, or, with `as_numbers`, the way they write a number.
    """
    groups = grouped(names, lambda name: _loose_key(name, as_numbers))
    if not groups:
        return []
    return [
        f"'{column}' has values that look alike, and are kept apart: {listed(groups)}. "
        "If they mean the same, spell them alike."
    ]


def _loose_key(name: str, as_numbers: bool) -> str:
    text = boolean_key(name)
    if re.fullmatch(r"[+-]?\d+\.?\d*", text):
        return repr(float(text)) if as_numbers else text
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return re.sub(r"(?<=[^\W\d])[ _.-]+(?=\w)|(?<=\w)\.$", "", text)


# Cut a column into a few levels: for subgroups, for periods, and for a table of participants

MISSING = "(missing)"
OTHER = "(other)"
MOST_GRADES = 6  # A column of so few numbers is a scale, whose values are its levels.
MOST_LEVELS = 12
MOST_JOINED_NAMES = 3
MOST_PERIODS = 10  # With more distinct times than this, they are cut into `PERIODS`.
PERIODS = 8  # Six of them are then scored, which is enough to tell how far a new one may differ.


def is_ordered(values: pd.Series) -> bool:
    """Whether a column holds numbers or dates."""
    return values.dtype.kind in "fiuM"


def levels(values: pd.Series, bands: int = 4, most_grades: int = MOST_GRADES) -> pd.Categorical:
    """Return each row's level: its category, or its band among some of about equal size.

    Examples
    --------
    >>> list(levels(pd.Series(np.arange(18, 82))).categories)
    ['under 30', '30 to under 50', '50 to under 70', '70 and over']
    """
    values = values if is_ordered(values) else pd.Series(labels(values)).replace("", None)
    known = values.dropna()
    if not is_ordered(values):
        names, codes = merge_spellings(known.to_numpy(object), np.ones(len(known), bool))
    elif known.nunique() <= most_grades:
        grades, codes = np.unique(_plain(known), return_inverse=True)
        names = list(map(_written, grades))
    else:
        edges = _edges(np.sort(_plain(known)), bands)
        codes = np.searchsorted(edges, _plain(known), side="right")
        ends = list(map(_written, edges))
        between = [f"{low} to under {high}" for low, high in pairwise(ends)]
        names = [f"under {ends[0]}", *between, f"{ends[-1]} and over"]
        if values.dtype.kind == "M":
            names = [name.replace("under", "before").replace("over", "later") for name in names]
    by_row = np.full(len(values), MISSING, object)
    by_row[values.notna().to_numpy()] = np.array(names, object)[codes]
    return pd.Categorical(by_row, list(dict.fromkeys([*names, MISSING]))).remove_unused_categories()


def _plain(known: pd.Series) -> Array:
    if known.dtype.kind == "M":
        return known.dt.tz_localize(None).to_numpy("datetime64[s]")
    return known.to_numpy(np.float64)


def _written(value: Any) -> str:
    return str(value).removesuffix("T00:00:00") if value.dtype.kind == "M" else label(value)


def _edges(ranked: Array, bands: int) -> Array:
    """Return the quantiles, as round as they can be without moving a quarter of a band's rows."""
    exact = ranked[len(ranked) * np.arange(1, bands) // bands]
    exact = np.unique(np.maximum(exact, ranked[ranked > ranked[0]][0]))  # No band is empty.
    for edges in _roundings(exact, ranked):
        below = np.searchsorted(ranked, edges)
        moved = np.abs(below - np.searchsorted(ranked, exact)).max()
        if moved <= len(ranked) / bands / 4 and np.diff([0, *below, len(ranked)]).all():
            return edges
    return exact


def _roundings(exact: Array, ranked: Array) -> Iterator[Array]:
    """Yield the values rounded ever more finely: to years, months and days, or to tens and ones."""
    if exact.dtype.kind == "M":
        for unit, half in (("Y", 182), ("M", 15), ("D", 0)):
            yield (exact + np.timedelta64(half, "D")).astype(f"datetime64[{unit}]")
    else:
        coarsest = -int(np.log10(np.abs(exact).max() or np.ptp(ranked))) - 1
        yield from (exact.round(digits) + 0.0 for digits in range(coarsest, coarsest + 12))


def periods(times: pd.Series) -> pd.Series:
    """Name each row's period, so that the names sort as the times do. A row with no time gets NaN.

    Examples
    --------
    >>> periods(pd.Series([2021, 2019, 2020])).tolist(), periods(pd.Series([9, 10])).tolist()
    (['2021', '2019', '2020'], ['1: 9', '2: 10'])
    """
    if not is_ordered(times):
        raise DataError(f"The time should be a date or a number, and '{times.name}' is neither.")
    period = levels(times, PERIODS, MOST_PERIODS)
    names = [name for name in period.categories if name != MISSING]
    if len(names) < 2:
        raise DataError(f"'{times.name}' has one value at most, so no row is earlier than another.")
    period = period.set_categories(names)
    if names != sorted(names) or names != sorted(names, key=natural):
        digits = len(str(len(names)))
        period = period.rename_categories([f"{n:0{digits}}: {s}" for n, s in enumerate(names, 1)])
    return pd.Series(period, times.index, object, times.name)


def without_small_cells(
    level: pd.Categorical, stratum: Array, unit: Array, most: int = MOST_LEVELS
) -> pd.Categorical:
    """Join levels until none has from one to four units, such as patients, in any stratum.

    To leave such a cell blank would not hide it, as it is the total less the others. So the levels
    that have one are joined, and then the smallest of the rest too, until that is enough.
    """
    rows = pd.DataFrame({"level": level, "stratum": stratum, "unit": unit})
    cells = rows.groupby(["level", "stratum"], observed=True).unit.nunique()
    sizes = rows.groupby("level", observed=True).unit.nunique().sort_values(kind="stable")
    is_joined = (cells.groupby("level", observed=True).min() < FEWEST_SHARING).loc[sizes.index]
    is_joined.iloc[:-most] = True
    joined = set(sizes.index[is_joined])
    if not joined:
        return level
    for smallest in sizes.index[~is_joined]:
        if rows[level.isin(joined)].groupby("stratum").unit.nunique().min() >= FEWEST_SHARING:
            break
        joined.add(smallest)
    named = [name for name in level.categories if name in joined and sizes[name] >= FEWEST_SHARING]
    named += [OTHER] * (len(named) < len(joined))
    name = ", or ".join(named) if len(named) <= MOST_JOINED_NAMES else OTHER
    kept = [each for each in level.categories if each not in joined]
    return pd.Categorical(
        np.where(level.isin(joined), name, level), [*dict.fromkeys([*kept, name])]
    )
