"""Act on what is wrong with the training rows, or refuse them.

What has one right answer is done and said: an ID is left out, and a code or a slip among the
inputs counts as missing. What only the user can settle is refused: a leak, a site in other units,
and a target that cannot be right. The command line, the estimators and the studies all come here.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import FEWEST_SHARING, first_few, quoted
from causalrep.data.follow_up import check_no_follow_up
from causalrep.data.tables.labels import label, look_alikes
from causalrep.data.tables.options import (
    NO_CONVENTIONS,
    check_limit,
    how_to_trust,
    is_held_out,
    is_trusted,
)
from causalrep.data.tables.profiles import Profile, Strays, find_strays, sites_in_other_units
from causalrep.data.tables.schema import Field, Schema, treated_as_missing
from causalrep.data.tables.text import (
    FEWEST_TEXTS,
    INSTALL,
    Encoder,
    TextReader,
    is_installed,
    presence,
    telling_words,
    texts_of,
)
from causalrep.data.targets import check_target_numbers, target_name
from causalrep.data.task import Task

# A slip is in one cell, and perhaps in one that was computed from it. More bear each other out.
MOST_SLIPS_IN_A_ROW = 2
# Sites often differ in the target by design, as one of children does from one of adults.
TARGET_FACTOR = 8


class Screened(NamedTuple):
    """A table's training rows, after what could be mended was.

    `inputs` are without their codes and slips. `columns` are those in use, each as float64 or as
    labels. `warnings` say what was done, and may quote single rows.
    """

    schema: Schema
    inputs: pd.DataFrame
    columns: dict[str, pd.Series]
    warnings: list[str]


def screen_table(training: Task) -> Screened:
    """Learn a table's encoding from its training rows, without its IDs, codes and slips."""
    check_limit("The table", "columns", training.inputs.shape[1])
    inputs = training.inputs.rename(columns=str)
    fields = {name: _field(name, given, training) for name, given in inputs.items()}
    columns = {name: _plain(field, inputs[name]) for name, field in fields.items() if field.parts}
    doubted = {
        name: values
        for name, values in columns.items()
        if fields[name].kind in ("number", "category") and not is_trusted(name, training.trust)
    }
    warnings = [
        f"'{name}' is free text, of which only single words are read. {INSTALL}"
        for name, field in fields.items()
        if field.text and training.text.encoder and not field.text.encoder
    ]
    identifiers = _identifiers(doubted, training) if training.named else []
    for name in identifiers:
        fields[name] = Field(name=name, kind="category", parts=[])
        del columns[name], doubted[name]
        warnings.append(
            f"'{name}' is an ID or counts the rows, and is left out. If it is a measurement, "
            f"{how_to_trust(name)}"
        )
    codes = {}
    for name, strays in _strays(doubted).items():
        warnings.append(treated_as_missing(name, strays, columns[name]))
        counts = columns[name][strays.codes].value_counts()
        codes[name] = sorted(counts.index[counts >= FEWEST_SHARING])
        columns[name] = columns[name].mask(strays.rows)
        inputs[name] = inputs[name].mask(strays.rows)
        fields[name] = Field.of(name, inputs[name], training.cluster)
    for name, field in fields.items():
        warnings += look_alikes(name, field.seen, as_numbers=False)
        if field.merged:
            warnings.append(
                f"'{name}' has {len(field.seen):,} values, and a table of this size has room for "
                f"the commonest {len(field.seen) - len(field.merged):,}. The others, such as "
                f"'{field.merged[0]}', are merged into one. To keep their meaning, group the "
                "values into broader ones."
            )
    sites = list(_rows_by_site(training).values())
    profiles = {
        name: Profile.of(values, sites, fields[name].seen, codes.get(name, []))
        for name, values in columns.items()
        # No model needs a constant, and the values of a few rows must not be described.
        if fields[name].text
        or (values.nunique(dropna=False) > 1 and (fields[name].span or fields[name].seen))
    }
    schema = Schema(fields=list(fields.values()), profiles=profiles, identifiers=identifiers)
    schema.check_size(len(inputs))
    return Screened(schema, inputs, columns, warnings)


def _field(name: str, values: pd.Series, training: Task) -> Field:
    """Learn a column. Of free text, that is the words which go with the target."""
    if training.conventions.type_of(name) != "text":
        field = Field.of(name, values, training.cluster)
        if field.kind != "text":
            return field
    texts = texts_of(values)
    rows = np.flatnonzero(texts != "")
    if training.cluster is not None:
        rows = rows[~pd.Index(training.cluster[rows]).duplicated()]
    if len(rows) < FEWEST_TEXTS:  # The mean of so few embeddings would tell what they say.
        return Field(name=name, kind="text", parts=[])
    words = telling_words(
        texts[rows], training.y[rows], training.domain[rows], bool(training.classes)
    )
    wanted = training.text
    encoder = (
        Encoder.find(wanted.encoder, wanted.tokens) if wanted.encoder and is_installed() else None
    )
    return Field.of_text(name, texts, TextReader(words=words, encoder=encoder))


def _identifiers(columns: dict[str, pd.Series], task: Task) -> list[str]:
    rows = _first_of_each_group(task)
    y, domain = task.y[rows], task.domain[rows]
    return [
        name for name, each in columns.items() if is_identifier(name, each.iloc[rows], y, domain)
    ]


def _strays(columns: dict[str, pd.Series]) -> dict[str, Strays]:
    """Return the codes and slips of the columns that have any."""
    found = {}
    for name, values in columns.items():
        if values.dtype.kind == "f" and (strays := find_strays(values.to_numpy())).rows.any():
            found[name] = strays
    is_real = np.sum([strays.slips for strays in found.values()], axis=0) > MOST_SLIPS_IN_A_ROW
    found = {name: each._replace(slips=each.slips & ~is_real) for name, each in found.items()}
    return {name: strays for name, strays in found.items() if strays.rows.any()}


def check_table(training: Task, screened: Screened) -> None:
    """Refuse a site in other units, and a leak."""
    columns = {
        name: values
        for name, values in screened.columns.items()
        if not is_trusted(name, training.trust)
    }
    sites = _rows_by_site(training)
    numbers = {name: each.to_numpy() for name, each in columns.items() if each.dtype.kind == "f"}
    target = target_name(training.target)
    if not (training.classes or is_trusted(target, training.trust)):
        numbers[target] = training.y
    for name, values in numbers.items():
        least = TARGET_FACTOR if name == target else 1
        if not is_held_out() and (problem := sites_in_other_units(values, sites, least)):
            raise DataError(
                f"'{name}' {problem}. It seems to be in other units there. Convert it. If it is "
                f"right, {how_to_trust(name)}"
            )
    if not training.named:
        return
    check_no_follow_up(training, columns)
    firsts = _first_of_each_group(training)
    sample = {name: _ordered(values.iloc[firsts]) for name, values in columns.items()}
    if leak := find_leak(sample, training.y[firsts], bool(training.classes)):
        raise DataError(_leak_message(leak, training, columns[leak[0]]))


def check_target(task: Task, test: Collection[str] = ()) -> None:
    """Refuse a target with a code or a slip, or with a class that is misspelt or nearly unique."""
    name = target_name(task.target)
    if is_trusted(name, task.trust):
        return
    is_table = task.kind == "table"
    trains = np.flatnonzero(~task.is_in(test))
    y = task.y[trains]
    classes = np.array(task.classes, object)
    numbers = (pd.to_numeric(classes, errors="coerce")[y] if task.classes else y).astype(np.float64)
    rows = task.inputs.index.to_numpy()[trains] if is_table else trains
    check_target_numbers(name, numbers, rows, are_classes=bool(task.classes))
    if not (task.classes and is_table and task.named):
        return
    counts = pd.Series(classes[y]).value_counts()
    for problem in look_alikes(name, counts.index, as_numbers=False):
        raise DataError(f"{problem} If they differ, {how_to_trust(name)}")
    rare = counts[counts < FEWEST_SHARING]
    if len(rare) and np.isnan(numbers).any() and not is_held_out():
        named = first_few([f"'{each}' ({count})" for each, count in rare.items()], 5)
        raise DataError(
            f"'{name}' has classes of fewer than {FEWEST_SHARING} training rows: {named}. A model "
            "cannot learn those, and would carry their names. Mend or merge them, or leave their "
            f"rows out. To keep them, {how_to_trust(name)}"
        )


def _plain(field: Field, given: pd.Series) -> pd.Series:
    """Return a column as float64, dates or labels, with NaN where the model takes it as missing."""
    if field.kind == "category":
        return given.astype(object).mask(field.encode(given).is_missing)
    if field.text:  # Its most telling word stands for it, as that is what could be a leak.
        texts = texts_of(given)
        word = field.text.words[:1]
        has_word = presence(texts.tolist(), word).any(1)
        labels = np.where(has_word, f"… {''.join(word)} …", f"(without {''.join(word)})")
        return pd.Series(labels, given.index, object).mask(texts == "")
    return pd.Series(field.read(given, NO_CONVENTIONS), given.index)


def _ordered(values: pd.Series) -> pd.Series:
    """Return dates as numbers, and any other column as it is."""
    return (values - values.min()) / pd.Timedelta(days=1) if values.dtype.kind == "M" else values


def _rows_by_site(task: Task) -> dict[str, Array]:
    return pd.Series(task.domain).groupby(task.domain).indices


def _first_of_each_group(task: Task) -> Array:
    """A patient's visits share their record number and often their target, which shows nothing."""
    if task.cluster is None:
        return np.arange(len(task.y))
    return np.flatnonzero(~pd.Series(task.cluster).duplicated())


def _leak_message(leak: list[str], task: Task, first: pd.Series) -> str:
    row = int(first.notna().argmax())
    target = task.classes[task.y[row]] if task.classes else f"{task.y[row]:g}"
    return (
        f"'{target_name(task.target)}' is given away by {quoted(leak)}: in row "
        f"{first.index[row]}, say, "
        f"'{leak[0]}' is '{label(first.iloc[row])}' and the target is '{target}'. A column that is "
        "filled in after the target is a leak, and fails where a prediction is wanted. Leave it "
        f"out with --drop. If it is known beforehand, {how_to_trust(leak[0])}"
    )


# Columns that name or count the rows. They mean nothing at a new site, and may follow the target
# in training, as the numbers of a file that was sorted by outcome do.

FEWEST_VALUES = 20
CHANCE = 1e-4  # Of taking a measurement for a counter.
NUMBERED = r"(?:id|no|nr|num|number|key|code|name)"
# Names of columns, as words in lower case. A person's ID may repeat over many visits.
PERSON = re.compile(rf"(?:patient|subject|participant|person|mrn)(?: ?{NUMBERED})?")
RECORD = re.compile(r"(?:.* )?(?:id|no|nr|number|key|index|row|record|serial|seq)|id .*")


def is_identifier(name: str, values: pd.Series, y: Array, domain: Array) -> bool:
    """Whether a column of float64 or of labels is an ID. Give one row of each group.

    Labels that few rows share need no test, as the model keeps none of those.
    """
    is_present = values.notna().to_numpy()
    present = values[is_present]
    is_number = values.dtype.kind == "f"
    if (is_number and (present % 1 != 0).any()) or present.nunique() < FEWEST_VALUES:
        return False
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if PERSON.fullmatch(words):
        return True
    if not is_number:
        return False
    # Each site may count from 1.
    distinct = present.groupby(domain[is_present]).nunique().sum() / len(present)
    if RECORD.fullmatch(words) and distinct >= (0.2 if "id" in words.split() else 0.98):
        return True
    numbers = present.to_numpy()
    return distinct >= 0.98 and (_counts(numbers) or _is_drawn(numbers, y[is_present]))


def _counts(numbers: Array) -> bool:
    """Whether whole numbers lie close together, and yet hardly ever coincide.

    Two measurements are equal half as often as they are one step apart, so that a third or more
    of such pairs are ties.
    """
    gaps = np.diff(np.sort(numbers))
    ties = (gaps == 0).sum()
    steps = (gaps == gaps[gaps > 0].min()).sum()
    return bool(ties <= 0.02 * steps and (2 / 3) ** steps < CHANCE)


def _is_drawn(numbers: Array, y: Array) -> bool:
    """Whether numbers look drawn at random: long, evenly spread, and unrelated to the target."""
    if numbers.min() < 0 or np.median(numbers) < 1e5 or not np.ptp(y):
        return False
    is_even = (
        scipy.stats.kstest((numbers - numbers.min()) / np.ptp(numbers), "uniform").pvalue > CHANCE
    )
    return bool(
        is_even and scipy.stats.spearmanr(numbers, y).pvalue > CHANCE and len(numbers) >= 200
    )


# Columns that give the target away, as nothing does that is known before it.

ROWS = 2000  # The most that are looked at.
FEWEST_ROWS = 40
FEWEST_ERRORS = 10  # Of always guessing the commonest class. Fewer can be put right by chance.
ERRORS_LEFT = 0.03  # A leak leaves at most this share of those errors.
UNEXPLAINED = 0.002  # Or this share of the variance of a quantity's ranks.
MOST_GRADES = 20  # A column of so few numbers is taken as a category.
MOST_TERMS = 20  # In a sum.


def find_leak(columns: dict[str, pd.Series], y: Array, has_classes: bool) -> list[str]:
    """Return the names of the columns, of float64 or of labels, that give y away.

    One column may do so by its value, by its category or by being empty. A quantity may also be
    the weighted sum, or the product, of several.

    Examples
    --------
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    >>> columns = {"a": pd.Series(a), "b": pd.Series(b), "c": pd.Series(c)}
    >>> sorted(find_leak(columns, a + c, has_classes=False))
    ['a', 'c']
    """
    rows = _sample(y, has_classes)
    if len(rows) < FEWEST_ROWS or not np.ptp(y[rows]):
        return []
    y = y[rows]
    sampled = {name: values.iloc[rows] for name, values in columns.items()}
    gives_away = _gives_class if has_classes else _gives_quantity
    found = [name for name, values in sampled.items() if gives_away(values, y)]
    if found or has_classes:
        return found
    numbers = pd.DataFrame(
        {name: values.to_numpy() for name, values in sampled.items() if values.dtype.kind == "f"}
    )
    # A term that is left empty is usually nought.
    found = _terms_of_sum(numbers.fillna(0), y)
    if not found and (y > 0).all():
        found = _terms_of_sum(np.log(numbers.loc[:, (numbers > 0).all()]), np.log(y))
    return found


def _sample(y: Array, has_classes: bool) -> Array:
    """Draw rows at random, and as many of a rare class as of a common one if there are."""
    rows = np.random.default_rng(0).permutation(len(y))
    if not has_classes:
        return rows[:ROWS]
    rank = pd.Series(y[rows]).groupby(y[rows]).cumcount().to_numpy()
    return rows[np.sort(np.argsort(rank, kind="stable")[:ROWS])]


def _gives_class(values: pd.Series, y: Array) -> bool:
    """Whether the column names the class of held-out rows: of all, or of all that have a value."""
    is_present = values.notna().to_numpy()
    parts = [np.ones(len(y), bool)] + ([] if is_present.all() else [is_present])
    for rows in parts:
        errors = rows.sum() - np.bincount(y[rows], minlength=1).max()
        is_testable = rows.sum() >= FEWEST_ROWS and errors >= FEWEST_ERRORS
        # In a small table an honest column may do that well by luck, so there it must make none.
        allowed = max(0, ERRORS_LEFT * errors - 2)
        if is_testable and _held_out_errors(values[rows], y[rows]) <= allowed:
            return True
    return False


def _held_out_errors(values: pd.Series, y: Array) -> int:
    """Guess each row's class from the other rows of its category, or from those next in value."""
    is_number = values.dtype.kind == "f"
    cells = pd.factorize(values, sort=is_number, use_na_sentinel=False)[0]
    classes = y.max() + 1
    counts = np.zeros((cells.max() + 1, classes))
    np.add.at(counts, (cells, y), 1)
    votes = counts[cells] - np.eye(classes)[y]
    if not is_number or len(counts) <= MOST_GRADES:
        return int((votes.argmax(axis=1) != y).sum())
    # Rows that share a rare measurement may be one patient's, and so have no say on each other.
    sizes = counts.sum(axis=1, keepdims=True)
    votes *= (sizes >= len(y) / MOST_GRADES)[cells]
    shares = np.pad(counts / sizes, ((1, 1), (0, 0)))
    votes += (shares[:-2] + shares[2:])[cells] / 4
    is_right = votes[np.arange(len(y)), y] == votes.max(axis=1)
    # Where two classes meet, the two sides disagree. That is an error beyond the first meeting.
    is_torn = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    return int((~is_right).sum() + max(0, (is_right & is_torn).sum() // 2 - (classes - 1)))


def _gives_quantity(values: pd.Series, y: Array) -> bool:
    """Whether the column ranks the rows that have a value as y does, or its categories do."""
    is_present = values.notna().to_numpy()
    values, y = values[is_present], y[is_present]
    if len(y) < FEWEST_ROWS:
        return False
    if values.dtype.kind == "f":
        return _ranks_alike(values.to_numpy(), y)
    by_category = pd.Series(y).groupby(pd.factorize(values)[0])
    others = by_category.transform("size").to_numpy() - 1
    is_shared = others > 0
    means = (by_category.transform("sum").to_numpy() - y)[is_shared] / others[is_shared]
    return is_shared.mean() > 0.5 and _ranks_alike(means.astype(np.float32), y[is_shared])


def _ranks_alike(guess: Array, y: Array) -> bool:
    """Whether the guesses order the rows as y does, or in reverse. Ties in y may fall any way."""
    if not (np.ptp(guess) and np.ptp(y)):
        return False
    ranks = pd.Series(y).rank().to_numpy()
    in_order = ranks[np.argsort(guess, kind="stable")]
    ordered = np.sort(ranks)
    error = min(np.square(each - ordered).mean() for each in (in_order, in_order[::-1]))
    return bool(error <= UNEXPLAINED * ranks.var())


def _terms_of_sum(frame: pd.DataFrame, y: Array) -> list[str]:
    """Return the few columns, if any, whose weighted sum gives y.

    They are found by forward selection: each step takes the column that best explains what is
    left of the target, and removes it from the target and from the other columns.
    """
    x = frame.to_numpy(np.float64)
    x = x - x.mean(axis=0) if x.size else x
    y = y - y.mean(dtype=np.float64)
    least = 1e-10 * np.square(x).sum(axis=0)
    y_left = y
    chosen: list[str] = []
    while len(chosen) < min(MOST_TERMS, len(y) // 10):
        sizes = np.square(x).sum(axis=0)
        varies = sizes > least
        if not varies.any():
            break
        explained = np.square(y_left @ x) / np.where(varies, sizes, np.inf)
        best = int(np.argmax(np.where(varies, explained, -1)))
        unit = x[:, best] / np.sqrt(sizes[best])
        y_left = y_left - unit * (unit @ y_left)
        x = x - np.outer(unit, unit @ x)
        chosen.append(str(frame.columns[best]))
        if _ranks_alike(y - y_left, y):
            return chosen
    return []
