"""Which rows train, which validate and which are scored. No group of rows is on two sides."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # Its parts load on first use, and a simulation needs none of them.

from causalrep.core.dataset import FEWEST_MEASURED_VALUES, Array, Dataset
from causalrep.core.errors import DataError
from causalrep.core.folds import Fold, homes
from causalrep.core.names import natural
from causalrep.data.benchmark import Benchmark, Sample
from causalrep.data.task import Task

ENOUGH_GROUPS = 100  # To score a domain on, so that training need give up none of its own.


class Split(NamedTuple):
    """The numbers of each domain's rows on each side, and the `group` of each of those rows."""

    train: dict[str, Array]
    holdout: dict[str, Array]
    test: dict[str, Array]
    group: Array
    warnings: list[str]


def split_sides(
    task: Task, test: Sequence[str], holdout: float, seed: int, left_out: str = ""
) -> Split:
    """Part a task's rows. A share `holdout` of each training domain is kept for evaluation.

    A test domain that is `left_out` trains in the study's main split. It is taken from that split's
    training rows, so that no row which the study scores has a say in its settings.
    """
    if left_out:
        main = split_sides(task, [name for name in test if name != left_out], holdout, seed)
        return _without(main, task, left_out, seed)
    group = row_groups(task)
    fold = hold_out(task.domain, group, test, seed)
    if test:
        # No test row has a say in which training rows belong together.
        group = group + len(group)
        group[fold.train] = row_groups(task.take(fold.train))
    warnings = _left_out_notes(task.domain, test, fold)
    if task.cluster is None:
        warnings += _copies_notes(group[fold.train])

    train = _by_domain(task, fold.train)
    held = np.zeros(len(task.y), bool)
    if holdout:
        rng = np.random.default_rng(seed)
        samples = [
            Sample(rows, task.y[rows], cluster=unless_alone(group[rows])) for rows in train.values()
        ]
        marks = [validation_rows(each, bool(task.classes), holdout, rng) for each in samples]
        rows = np.concatenate(list(train.values()))
        held[rows] = whole_clusters(np.concatenate(marks), group[rows])
    tested = _by_domain(task, fold.test)
    return Split(
        _by_domain(task, fold.train[~held[fold.train]]),
        {name: rows[held[rows]] for name, rows in train.items() if holdout},
        {name: tested[name] for name in test},
        group,
        warnings,
    )


def hold_out(domain: Array, group: Array, test: Collection[str], seed: int) -> Fold:
    """Return the rows that train, and the rows of the `test` domains that are then scored.

    A group that is on both sides trains and is not scored. If that leaves a test domain too few,
    each group is dealt to one of its domains instead, and is held out along with that one.
    """
    codes, names = pd.factorize(domain, sort=True)
    is_tested = pd.Index(names, object).isin(list(test))
    is_test = is_tested[codes]
    is_out = ~np.isin(group, group[~is_test])
    rows = pd.DataFrame({"all": group, "new": np.where(is_out, group, np.nan)})[is_test]
    counts = rows.groupby(codes[is_test]).nunique()
    if (counts["new"] < np.minimum(ENOUGH_GROUPS, counts["all"] / 2)).any():
        is_out = is_tested[homes(codes, group, seed)]
        for unscored in np.setdiff1d(codes[is_test], codes[is_out]):
            is_out |= group == group[codes == unscored][0]
    if (is_test | is_out).all():
        raise DataError(
            "Every group of the training rows is also in a held-out domain, so none is left to "
            "train on. A group is the rows of one patient or the like, and a domain should hold "
            "several."
        )
    return Fold(np.flatnonzero(~is_test & ~is_out), np.flatnonzero(is_test & is_out))


def _without(main: Split, task: Task, left_out: str, seed: int) -> Split:
    rows = np.concatenate(list(main.train.values()))
    fold = hold_out(task.domain[rows], main.group[rows], [left_out], seed)
    return main._replace(
        train=_by_domain(task, rows[fold.train]),
        holdout={name: each for name, each in main.holdout.items() if name != left_out},
        test=main.test | {left_out: rows[fold.test]},
    )


def _by_domain(task: Task, rows: Array) -> dict[str, Array]:
    members = pd.Series(rows).groupby(task.domain[rows]).indices
    return {name: rows[members[name]] for name in sorted(members, key=natural)}


def _left_out_notes(domain: Array, test: Collection[str], fold: Fold) -> list[str]:
    """Say which rows `hold_out` left out of the score, and of training."""
    is_test = pd.Index(domain, object).isin(list(test))
    notes = []
    if unscored := is_test.sum() - len(fold.test):
        notes.append(
            f"{unscored:,} test rows are copies of training rows, or of the same group, and are "
            "left out of the score."
        )
    if untrained := (~is_test).sum() - len(fold.train):
        notes.append(
            "Few groups are in the test domains alone, so some others are held out along with "
            f"them. Their {untrained:,} rows in the training domains are not trained on."
        )
    return notes


def _copies_notes(group: Array) -> list[str]:
    if not (copies := pd.Index(group).duplicated().sum()):
        return []
    return [
        f"{copies:,} training rows are copies or near copies of others. Each set of them counts as "
        "one group, and stays on one side of every split. If a column tells whose rows they are, "
        "give it as --group (in Python, `groups`)."
    ]


def validation_rows(
    sample: Sample, categorical: bool, fraction: float, rng: np.random.Generator
) -> Array:
    """Mark `fraction` of a domain's rows, of each class alike. Each class keeps a row unmarked.

    The rows of a cluster count as one, and are all marked or all not.
    """
    if sample.cluster is not None:
        _, first, members = np.unique(sample.cluster, return_index=True, return_inverse=True)
        return validation_rows(Sample(first, sample.y[first]), categorical, fraction, rng)[members]
    marked = np.zeros(len(sample.y), bool)
    strata = sample.y if categorical else np.zeros(len(sample.y))
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        count = min(len(rows) - 1, max(1, round(fraction * len(rows))))
        marked[rows[:count]] = True
    return marked


def whole_clusters(marked: Array, cluster: Array | None) -> Array:
    """Give every row the mark of its cluster's first, since a cluster may span several domains."""
    if cluster is None:
        return marked
    _, first, members = np.unique(cluster, return_index=True, return_inverse=True)
    return marked[first][members]


def pool(
    samples: Mapping[str, Sample], classes: tuple[str, ...], fraction: float, seed: int
) -> Dataset:
    """Join the training domains into the rows that a method is handed.

    Parameters
    ----------
    samples : mapping of Sample
        Each training domain's rows, by name.
    classes : tuple of str
        The names of the classes, or () if the target is a number.
    fraction : float
        The share of each domain that is marked for validation.
    seed : int
        Picks those rows.

    Examples
    --------
    >>> from causalrep.data.sources import sem
    >>> benchmark = sem.build(sem.Options(rows=100), seed=100)
    >>> int(pool(benchmark.train, benchmark.classes, 0.2, seed=100).validation.sum())
    40
    """
    rng = np.random.default_rng([seed, 1])  # A stream apart from the one that drew the data.
    parts = list(samples.values())
    marks = np.concatenate([validation_rows(part, bool(classes), fraction, rng) for part in parts])
    if not marks.any() and parts[0].cluster is not None:
        raise DataError(
            "There are too few groups to set some aside for validation. A group is the rows of one "
            "patient or the like, or the copies of one row, and a domain should hold several."
        )
    if not marks.any() and len(marks) > 1:  # Each class of each domain has one row.
        marks[rng.permutation(len(marks))[: max(1, round(fraction * len(marks)))]] = True

    def joined(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    return Dataset(
        x=joined("x"),
        y=joined("y"),
        domain=np.repeat(np.arange(len(parts)), [len(part.y) for part in parts]),
        validation=whole_clusters(marks, joined("cluster")),
        domains=tuple(samples),
        classes=classes,
        cluster=joined("cluster"),
        weights=joined("weights"),
        shortcut=joined("shortcut"),
        follow_up=joined("follow_up"),
    )


def training_rows(benchmark: Benchmark, fraction: float, seed: int) -> Dataset:
    """Pool a benchmark's training domains, along with what it knows of x."""
    data = pool(benchmark.train, benchmark.classes, fraction, seed)
    return replace(
        data,
        columns=benchmark.columns,
        features=benchmark.features,
        shortcut_states=benchmark.shortcut_states,
    )


# The rows that are not independent: copies of one another, and one patient's visits

# A row may be a copy if independent columns would give it fewer twins than this.
CHANCE_TWINS = 0.1
# Such rows are copies if they are significantly more than so many times what chance gives, and if
# their targets differ at most this share as often as those of any two rows.
EXCESS = 3
LEVEL = 0.01
DISAGREEMENT = 0.5
MANY_OWNERS = 5

PROBES = 300  # Rows whose neighbours are looked up.
MOST_CELLS = 1_000_000  # Of the rows that those are looked up among.
# Ranks among a row's neighbours. The last two lie past a patient's own rows, in most tables.
RANKS = [1, 25, 50]
GAP = 2.5  # How many times closer than expected the nearest neighbour must typically be.
SEARCHED_AXES = 8  # With more, a k-d tree is as slow as comparing every pair.


def row_groups(task: Task) -> Array:
    """Number the rows so that those of one group share a number.

    A group is what the user named, joined with any copies of its rows. Where the user named none
    and most rows have a near copy, those are joined too. Groups that are numbered already, as this
    returns them, are not searched again.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(9, 5))[[0, 1, 0, *range(2, 9)]]
    >>> row_groups(Task(x, x[:, 0], np.full(10, "north"))).tolist()
    [0, 1, 0, 2, 3, 4, 5, 6, 7, 8]
    """
    if task.cluster is None:
        return _joined(_copies(task), _near_copies(task))
    if task.cluster.dtype.kind == "i":
        return pd.factorize(task.cluster)[0]
    return with_copies(task.cluster, _copies(task))


def unless_alone(groups: Array) -> Array | None:
    """Return the rows' groups, or None if every row is a group of its own."""
    return None if pd.Index(groups).is_unique else groups


def with_copies(named: Array | None, content: Any) -> Array:
    """Number the groups that the user `named`, joining those that have a row of equal `content`.

    What many groups have alike, such as a blank scan, is nobody's copy, and would join them all.

    Examples
    --------
    >>> with_copies(np.array(list("aabc")), ["x", "y", "y", "z"]).tolist()
    [0, 0, 0, 1]
    """
    if named is None:
        return _joined(content)
    first = _first_alike(content)
    owners = pd.Series(named).groupby(first).transform("nunique").to_numpy()
    return _joined(named, np.where(owners < MANY_OWNERS, first, np.arange(len(first))))


def _joined(*namings: Any) -> Array:
    """Number the rows from 0, so that those which share a name in any naming share a number."""
    firsts = [_first_alike(names) for names in namings]
    return _components(np.column_stack(firsts))


def _first_alike(names: Any) -> Array:
    """Return for each row the first that has its name."""
    codes = pd.factorize(np.asarray(names))[0]
    return np.unique(codes, return_index=True)[1][codes]


def _components(links: Array) -> Array:
    """Number the connected sets of rows, given some rows that each is linked to."""
    rows, each = links.shape
    edges = (np.repeat(np.arange(rows), each), links.ravel())
    graph = scipy.sparse.coo_array((np.ones(links.size, bool), edges), shape=(rows, rows))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def _copies(task: Task) -> Array:
    """Return for each row the first that it is a copy of, or else itself.

    Rows of a few coarse columns coincide by chance, and are no copies. Images never do.
    """
    inputs = task.inputs
    if isinstance(inputs, pd.DataFrame | pd.Series):
        table = _hashable(inputs)
        inputs = _without_ids(table) if inputs.ndim == 2 else table.iloc[:, 0]
    alone = np.arange(len(task.y))
    first = _first_alike(_hashes(inputs))
    is_later = first != alone
    if inputs.ndim > 2 or not is_later.any():
        return first
    distinct, pattern, counts = np.unique(first, return_inverse=True, return_counts=True)
    if np.median(counts) >= RANKS[1]:
        return alone  # Dozens of each row make them the levels of a few columns.
    by_chance = 0.0
    if inputs.ndim == 2 and not scipy.sparse.issparse(inputs):
        twins = len(distinct) * _chances(pd.DataFrame(inputs).iloc[distinct])
        is_later &= twins[pattern] < CHANCE_TWINS
        by_chance = twins[twins < CHANCE_TWINS].sum() / 2
    if task.cluster is not None:  # One patient's rows may well be equal, and are joined already.
        is_later &= task.cluster != task.cluster[first]
    if scipy.stats.poisson.sf(is_later.sum() - 1, EXCESS * by_chance) > LEVEL:
        return alone
    # Columns that depend on one another coincide more often than that, but the target then differs.
    of_strangers = 1 - np.square(pd.Series(task.y).value_counts(normalize=True)).sum()
    differing = (task.y != task.y[first])[is_later].sum()
    are_copies = differing <= DISAGREEMENT * of_strangers * is_later.sum()
    return np.where(is_later & are_copies, first, alone)


def _hashable(inputs: Any) -> pd.DataFrame:
    """Return a table with text in place of arbitrary objects, such as lists."""
    frame = pd.DataFrame(inputs)
    return frame.astype({name: str for name, kind in frame.dtypes.items() if kind == "object"})


def _without_ids(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out the names and whole numbers that never recur: a copy may have an ID of its own."""

    def is_id(column: pd.Series) -> bool:
        start = column.head(1000)  # The first few rows settle most columns.
        if not start.is_unique:
            return False
        is_measured = column.dtype.kind == "f" and (start != start.round()).any()
        return not is_measured and column.is_unique

    return frame.loc[:, [not is_id(column) for _, column in frame.items()]]


def _hashes(inputs: Any) -> Any:
    """Return a value for each row, which is equal for equal rows."""
    if scipy.sparse.issparse(inputs):
        rows = inputs.tolil()
        return [str(row) for row in zip(rows.rows, rows.data, strict=True)]
    if isinstance(inputs, np.ndarray) and inputs.ndim > 1:
        return [hashlib.blake2b(row.tobytes(), digest_size=16).hexdigest() for row in inputs]
    frame = pd.DataFrame(inputs)
    if frame.columns.empty:
        return np.arange(len(frame))
    return pd.util.hash_pandas_object(frame, index=False)


def _chances(frame: pd.DataFrame) -> Array:
    """Return how likely another row is to equal each of these, if the columns are independent."""
    chances = np.ones(len(frame))
    for _, column in frame.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        chances *= np.bincount(codes)[codes] / len(frame)
    return chances


def _near_copies(task: Task) -> Array:
    """Number the sets of rows that lie too close together for chance, if most rows are in one."""
    alone = np.arange(len(task.y))
    columns = _measurements(task.inputs)
    if columns.shape[1] < 2:
        return alone
    # A block of rows, as a random sample would part the repeats.
    block = columns.head(max(4 * RANKS[-1], MOST_CELLS // columns.shape[1]))
    radius = _radius_of_repeats(_standardised(block, block), task)
    if not radius:
        return alone
    points = _standardised(columns, block)
    # A projection only shortens distances, so it proposes neighbours and all columns judge them.
    axes = np.linalg.svd(points[: len(block)], full_matrices=False)[2]
    projected = points @ axes[:SEARCHED_AXES].T
    _, proposed = scipy.spatial.KDTree(projected).query(
        projected, RANKS[1], distance_upper_bound=radius
    )
    links = np.where(proposed < len(points), proposed, alone[:, None])
    for others in links.T:
        is_far = np.linalg.norm(points - points[others], axis=1) > radius
        others[is_far] = alone[is_far]
    return _components(links)


def _measurements(inputs: Any) -> pd.DataFrame:
    """Return the columns of many values. Strangers may share all their categories."""
    if inputs.ndim != 2 or scipy.sparse.issparse(inputs):
        return pd.DataFrame()
    frame = pd.DataFrame(inputs, copy=False)
    frame = frame.select_dtypes("number", exclude=["timedelta", "complex"])
    return frame.loc[:, frame.head(5000).nunique() >= FEWEST_MEASURED_VALUES]


def _standardised(columns: pd.DataFrame, block: pd.DataFrame) -> Array:
    """Return the columns on the scale that they have in `block`, with the mean for a gap."""
    values, known = (
        np.ma.masked_invalid(each.to_numpy(np.float64, na_value=np.nan))
        for each in (columns, block)
    )
    return ((values - known.mean(0)) / known.std(0)).filled(0)


def _radius_of_repeats(block: Array, task: Task) -> float:
    """Return the distance that parts a row's repeats from strangers, or 0 if rows do not repeat.

    They do if most have a neighbour that is too close for chance, and that shares their target.
    """
    if len(block) <= 2 * RANKS[-1]:
        return 0.0
    probes = np.unique(np.linspace(0, len(block) - 1, PROBES).astype(int))
    found = [_neighbours(block, row) for row in probes]
    neighbours = np.array([numbers for numbers, _ in found])
    nearest, near, far = np.array([distances for _, distances in found]).T
    if not np.median(nearest):
        return 0.0  # Equal rows may be so by chance, which `_copies` judges.

    # Among independent rows, the distance to the k-th neighbour grows as a power of k.
    power = np.log(np.median(far) / np.median(near)) / np.log(RANKS[2] / RANKS[1])
    by_chance = near / RANKS[1] ** power
    differences = task.y[neighbours] - task.y[probes, None]
    errors = (differences != 0 if task.classes else differences**2).mean(0)
    if (GAP * nearest < by_chance).mean() <= 0.5 or errors[0] >= errors[1] / 2:
        return 0.0
    return float(np.median(by_chance)) / 2  # Any further, and strangers would form chains.


def _neighbours(points: Array, row: int) -> tuple[Array, Array]:
    """Return the numbers of a row's neighbours at the `RANKS`, and their distances."""
    distances = scipy.spatial.distance.cdist(points[[row]], points)[0]
    distances[row] = -1  # The row itself comes first, even among exact copies.
    numbers = np.argpartition(distances, RANKS)[RANKS]
    return numbers, distances[numbers]
