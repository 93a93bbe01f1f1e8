"""The columns that are no inputs: the target, the domain, the group and a named shortcut."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import assert_all_finite

from causalrep.core.dataset import UNKNOWN_STATE, Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name, key
from causalrep.core.sharing import FEWEST_SHARING
from causalrep.data.tables.cells import MISSING_MARKS
from causalrep.data.tables.labels import (
    are_booleans,
    boolean_key,
    grouped,
    label,
    labels,
    listed,
    look_alikes,
    merge_spellings,
)
from causalrep.data.tables.options import check_limit, how_to_trust, is_trusted
from causalrep.data.tables.profiles import Strays, Tails, find_strays
from causalrep.data.tables.schema import LARGEST

UNNAMED = "the target"
MOST_WHOLE_CLASSES = 10  # A target of whole numbers with at most this many values is classes.


class Target(NamedTuple):
    """`y` holds indices into `classes`, or numbers if there are no classes."""

    y: Array
    classes: tuple[str, ...]
    warnings: list[str]


def domain_names(values: pd.Series) -> Array:
    """Return each row's domain, in its commonest spelling. Refuse a row without one."""
    names = labels(values)
    if (absent := names == "").any():
        raise DataError(
            f"{absent.sum():,} rows have no domain in '{values.name}', from row "
            f"{values.index[absent.argmax()]}. Give them one, or leave them out."
        )
    merged, codes = merge_spellings(names, np.ones(len(names), bool))
    advice = "Name a column with one value per site, device or period."
    check_limit(f"'{values.name}'", "domains", len(merged), advice)
    return np.array(merged, object)[codes]


def cluster_names(values: pd.Series) -> Array:
    """Return whose each row is, such as which patient's. A row without a name stands alone."""
    names = labels(values)
    nameless = np.flatnonzero(names == "")
    names[nameless] = [f"(row {row} alone)" for row in nameless]
    return names


def domain_warnings(column: str, domain: Array) -> list[str]:
    """Warn of domains that may be one in two spellings, or that may mark a missing value."""
    names = pd.unique(domain).tolist()
    return look_alikes(column, names) + [
        f"'{name}' is taken for the name of a domain. If it marks a missing value, leave "
        f"those rows out or, for a file, set `missing.{column}` to {name}."
        for name in names
        if key(name) in MISSING_MARKS
    ]


def read_target(
    values: pd.Series, unreadable: pd.Series | None, is_training: Array, task: str | None
) -> Target:
    """Read the target as classes or as numbers.

    The rows at which `is_training` decide the task and the classes' spellings. `unreadable` has the
    text of the test rows that are not of their type, and NaN elsewhere.
    """
    name = str(values.name)
    if values.dtype.kind == "M":
        raise DataError(
            f"'{name}' holds dates, which cannot be predicted. Give a number or a class."
        )
    kind = task or task_of(values[is_training])
    if not task and task_of(values) != kind:
        raise DataError(
            f"Whether '{name}' is a class or a number turns on the test domains. "
            "Set `task` to classification or regression."
        )
    if kind == "regression":
        return Target(_numbers(values, unreadable), (), [])
    names = labels(values)
    if unreadable is not None and unreadable.notna().any():
        names = np.where(names == "", labels(unreadable), names)
    target = _classes(name, names, is_training)
    count = len(np.unique(target.y[is_training]))
    if count > 2 and not task and values.dtype.kind in "fiu":
        target.warnings.append(
            f"'{name}' has {count} values, taken as classes. Set `task` to regression if not."
        )
    return target


def target_name(target: str) -> str:
    """Return what the user calls the target, in `trust` for one. An array is called y."""
    return "y" if target == UNNAMED else target


def target_strays(numbers: Array, are_classes: bool, known: Tails | None = None) -> Strays:
    """Find the codes and slips of a target. A class may be any number but a code of two digits."""
    strays = find_strays(numbers, known)
    if are_classes:
        return Strays(strays.codes & ((numbers < 0) | (numbers > 9)), np.zeros(len(numbers), bool))
    return strays


def check_target_numbers(name: str, numbers: Array, rows: Array, are_classes: bool) -> None:
    """Refuse a target that holds a code for a missing value, or a slip."""
    strays = target_strays(numbers, are_classes)
    if strays.rows.any() and not is_trusted(name, ()):
        raise DataError(
            f"The target {strays.described(name, numbers, rows)} Mend those rows or leave them "
            f"out: for a file, set `missing.{name}` to {numbers[strays.rows][0]:.12g}. If they are "
            f"right, {how_to_trust(name)}"
        )


def task_of(values: pd.Series) -> str:
    """Tell from a target's values whether they are classes."""
    if values.dtype.kind not in "fiu":
        return "classification"
    are_whole = (values.dropna() % 1 == 0).all()
    most_classes = MOST_WHOLE_CLASSES if are_whole else 2
    return "classification" if values.nunique() <= most_classes else "regression"


def _numbers(values: pd.Series, unreadable: pd.Series | None) -> Array:
    numbers = values.to_numpy(np.float64)
    if (wrong := ~(np.abs(numbers) <= LARGEST)).any():
        cells = values if unreadable is None else unreadable.where(values.isna(), values)
        raise DataError(
            f"Regression needs numbers, but '{values.name}' has '{cells[wrong].iloc[0]}' in row "
            f"{values.index[wrong.argmax()]}."
        )
    return numbers


def _classes(column: str, names: Array, is_training: Array) -> Target:
    is_yes_or_no = are_booleans(pd.unique(names[is_training]))
    classes, codes = merge_spellings(names, is_training, boolean_key if is_yes_or_no else key)
    advice = "Merge the rare ones, or give a number to predict."
    check_limit(f"'{column}'", "classes", len(classes), advice)
    warnings = look_alikes(column, classes)
    one_per_key = {key(name): name for name in pd.unique(names)}.values()
    if is_yes_or_no and (merged := grouped(one_per_key, boolean_key)):
        warnings.append(
            f"'{column}' says yes or no in several ways, which are merged: {listed(merged)}."
        )
    return Target(codes.astype(np.int64), tuple(classes), warnings)


# Which of two classes is the event: the one whose probability is called the risk.

SECOND = 1  # The event where nothing else decides, as in scikit-learn.
# The names of classes, in lower case and with yes and no as 1 and 0.
YES = re.compile(r"\+|(.*[\W_])?(pos|positive|present|abnormal|malignant|case|died|dead|death)")
NO = re.compile(
    r"0|-|(no|not|non)[\W_].+"
    r"|(.*[\W_])?(neg|negative|absent|normal|benign|control|healthy|alive|survived|censored|none)"
)


def usual_event(classes: Sequence[str], y: Array) -> int:
    """Return the index of the class that says yes, or else of the rarer of two.

    Examples
    --------
    >>> usual_event(["died", "survived"], np.array([0, 0, 1])), usual_event("ab", np.arange(3) > 0)
    (0, 0)
    """
    if len(classes) != 2:
        return SECOND
    says_yes = [_says_yes(name) for name in classes]
    if says_yes[0] != says_yes[1]:
        return int(np.argmax(says_yes))
    first, second = np.bincount(y, minlength=2)[:2]
    return 0 if first < second else SECOND


def _says_yes(name: str) -> int:
    """Return 1 for a class that says that something happened, -1 for its opposite, or else 0."""
    text = boolean_key(name)
    if NO.fullmatch(text):
        return -1
    return int(bool(YES.fullmatch(text)))


def named_event(classes: Sequence[object], name: object) -> int:
    """Return the index of the class that the user calls the event."""
    _check_two(classes, "An event")
    names = [str(each) for each in classes]
    return names.index(find_name(name, names, "class"))


def check_threshold(classes: Sequence[object], threshold: float | None) -> None:
    """Refuse a threshold that is no probability, or that has no event to decide on."""
    if threshold is None:
        return
    if not 0 < threshold < 1:
        raise ConfigError(f"The threshold is a probability between 0 and 1, got {threshold:g}.")
    _check_two(classes, "A threshold")


def decide(probabilities: Array, event: int, threshold: float | None) -> Array:
    """Return the event where its probability reaches any `threshold`, or the likeliest class."""
    if threshold is None:
        return probabilities.argmax(axis=1)
    return np.where(probabilities[:, event] >= threshold, event, 1 - event)


def _check_two(classes: Sequence[object], what: str) -> None:
    if len(classes) != 2:
        found = f"has {len(classes)}" if len(classes) else "is a number"
        raise ConfigError(f"{what} needs a target of two classes, and this one {found}.")


# The states of a shortcut that the user suspects, from its value in each row.

MOST_STATES = 20
MOST_NUMBERS = 10  # A shortcut with more numbers than this is cut into quarters.


def shortcut_states(values: Array, training: Array) -> tuple[Array, tuple[str, ...]]:
    """Return each row's state, and the states' names. Only the `training` rows have a say or one.

    `values` are labels, with "" where there is none.
    """
    states = np.full(len(values), UNKNOWN_STATE)
    known = training[values[training] != ""]
    given = values[known]
    numbers = pd.to_numeric(pd.Series(given), errors="coerce")
    if np.isfinite(numbers).all() and numbers.nunique() > MOST_NUMBERS:
        quartiles = np.quantile(numbers, [0.25, 0.5, 0.75], method="lower")
        edges = np.unique(np.minimum(quartiles, np.unique(numbers)[-2]))  # No part is empty.
        states[known] = np.searchsorted(edges, numbers)
        # The names are stored, and an edge in full would be one row's value.
        return states, tuple(f"band {number + 1}" for number in range(len(edges) + 1))
    key_of = boolean_key if are_booleans(pd.unique(given)) else key
    merged, codes = merge_spellings(given, np.ones(len(given), bool), key_of)
    is_shared = np.bincount(codes) >= FEWEST_SHARING
    names = np.array(merged, object)[is_shared]
    states[known] = np.where(is_shared, np.cumsum(is_shared) - 1, UNKNOWN_STATE)[codes]
    if not 2 <= len(names) <= MOST_STATES:
        raise DataError(
            f"The shortcut has {len(names):,} values that {FEWEST_SHARING} training rows share. It "
            f"needs from 2 to {MOST_STATES}, or else to be a number."
        )
    return states, tuple(names)


# The same columns as arguments of an estimator's `fit`, checked and trimmed

MASKED_CLASS = -1  # skada hides a class by this, and a number by NaN.


class RowArguments(NamedTuple):
    """The arguments of the rows that take part, whose numbers are `rows`."""

    rows: Array
    y: Array
    domain: Array
    weights: Array | None
    cluster: Array | None
    shortcut: Array | None
    warnings: list[str]
    weight_unit: float = 1.0  # `weights` have a mean of 1. Times this, they are as given.


def read_arguments(
    inputs: Any, y: Any, sample_domain: Any, sample_weight: Any, groups: Any, shortcut: Any = None
) -> RowArguments:
    """Check the arguments, and leave out the rows that have no weight or a masked label."""
    check_aligned(
        X=inputs,
        y=y,
        sample_domain=sample_domain,
        sample_weight=sample_weight,
        groups=groups,
        shortcut=shortcut,
    )
    if getattr(getattr(y, "dtype", None), "names", None):
        raise DataError("For a time to event, give InvariantClassifier or validate a `horizon`.")
    y = _column(y, warn=True)
    domain = np.zeros(len(y)) if sample_domain is None else _column(sample_domain)
    weights = None if sample_weight is None else _weights(sample_weight, len(y))
    check_consistent_length(inputs, y, domain, groups, shortcut)
    masked, warnings = _target_rows(y, domain)
    rows = np.flatnonzero(~masked if weights is None else ~masked & (weights > 0))
    if not len(rows):
        raise DataError("No row is left to fit: each has a masked label, or a weight of zero.")
    y = y[rows]
    if pd.isna(y).any():
        raise DataError("y holds NaN or missing values. Leave those rows out.")
    if y.dtype == object:  # It may have been so only for its gaps.
        y = np.array(y.tolist()) if masked.any() else y
    assert_all_finite(y, input_name="y")
    domain = domain_names(pd.Series(domain[rows], name="sample_domain"))
    warnings += domain_warnings("sample_domain", domain)
    cluster = None if groups is None else cluster_names(pd.Series(_column(groups)[rows]))
    unit = 1.0 if weights is None else float(weights[rows].mean())
    if weights is not None:
        weights = weights[rows] / unit if np.ptp(weights[rows]) else None
    named = None if shortcut is None else labels(pd.Series(_column(shortcut)[rows]))
    return RowArguments(rows, y, domain, weights, cluster, named, warnings, unit)


def partial_labels(inputs: Any, y: Any, classes: Sequence[object]) -> pd.Series:
    """Check the labels of a new site. skada's mask is a gap too, unless it is one of `classes`."""
    check_aligned(X=inputs, y=y)
    labelled = pd.Series(_column(y, warn=True))
    check_consistent_length(inputs, labelled)
    is_masking = classes and str(MASKED_CLASS) not in map(label, classes)
    return labelled.mask(labelled.isin([MASKED_CLASS])) if is_masking else labelled


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas objects that have one index in two orders, as rows are paired by position.

    Indexes with other labels, as after one of them was reset, say nothing about the order.
    """
    indexes = {
        name: values.index
        for name, values in arguments.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    }
    for (first, ours), (second, theirs) in combinations(indexes.items(), 2):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        codes = ours.to_flat_index().append(theirs.to_flat_index()).factorize()[0].reshape(2, -1)
        differs = codes[0] != codes[1]
        if differs.any() and np.array_equal(*np.sort(codes)):
            row = differs.argmax()
            raise DataError(
                f"{first} and {second} have the same index in two orders: at position {row}, "
                f"{first} has row {ours[row]} and {second} has row {theirs[row]}. Give "
                f"{second}.loc[{first}.index], or {second}.to_numpy() if their rows do match by "
                "position."
            )


def _column(values: Any, warn: bool = False) -> Array:
    """Return one value a row. A list keeps its gaps, which numpy would turn into text."""
    if isinstance(values, list | tuple) and pd.isna(np.array(values, object)).any():
        values = np.array(values, object)
    return column_or_1d(values, warn=warn)


def _weights(given: Any, rows: int) -> Array:
    values = np.full(rows, given) if np.isscalar(given) else given
    weights = check_array(values, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise DataError(f"sample_weight should have the shape ({rows},), not {weights.shape}.")
    if (weights < 0).any():
        raise DataError("sample_weight holds negative values.")
    return weights


def _target_rows(y: Array, domain: Array) -> tuple[Array, list[str]]:
    """Mark the rows of skada's target domains, which are negative, whose labels are masked."""
    numbers = pd.Series(domain).infer_objects()
    is_target = (numbers < 0).to_numpy() if numbers.dtype.kind in "if" else np.zeros(len(y), bool)
    if not is_target.any():
        return is_target, []
    is_mask = pd.Series(y).isin([MASKED_CLASS])
    if is_mask[~is_target].any():  # It is a real label here, unless a domain has no other.
        is_mask = is_mask.groupby(numbers).transform("all")
    masked = is_target & (pd.isna(y) | is_mask.to_numpy())
    warnings = []
    if masked.any():
        warnings.append(
            f"{masked.sum():,} rows have a negative sample_domain and a masked label, as skada's "
            "target rows do. They are left out."
        )
    if labelled := (is_target & ~masked).sum():
        warnings.append(
            f"{labelled:,} rows have a negative sample_domain, which skada takes for a target "
            "domain, but they have labels and are trained on. Leave them out to test there."
        )
    return masked, warnings
