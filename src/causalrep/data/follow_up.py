"""Time to event, as two classes: whether the event came by a horizon.

A row that was censored before the horizon has no known class. The others stand in for it, each
weighted by the inverse of its chance of being followed so long (Graf et al. 1999). That chance is
a Kaplan-Meier curve of the row's own site. So censoring may differ between sites, but within one it
must not depend on the risk. No curve is stored, as its steps are single rows' times.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.utils import check_consistent_length

from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import FEWEST_SHARING, find_name, key, match_names, quoted
from causalrep.data.benchmark import Sample
from causalrep.data.tables.labels import boolean_key, label, labels
from causalrep.data.tables.options import how_to_trust, is_trusted, trusting
from causalrep.data.tables.schema import Schema
from causalrep.data.targets import check_aligned, check_target_numbers
from causalrep.data.task import Task

FOLLOW_UP = np.dtype([("time", np.float64), ("event", bool), ("weight", np.float64)])
FEWEST_FOR_A_CURVE = 10  # A site of fewer rows takes the curve of all sites together.
LEAST_FOLLOWED = 0.05  # With a lower chance of being followed, one row would stand for over 20.

HAPPENED = (
    "dead|died|death|deceased|expired|event|relapsed?|recurrence|recurred|progression|progressed"
    "|failure|failed"
)
EVENT = re.compile(rf"1|(1\W+)?({HAPPENED})")
CENSORED = re.compile(
    rf"0|(0\W+)?(censored|alive|living|survived|withdrawn|lost(\W+to\W+follow\W*up)?"
    rf"|not?[\W_]+({HAPPENED})|(event|disease)[\W_]*free)"
)
# Under such a name, 1 may as well mean that there was no event. CDISC's CNSR does.
NAMES_NO_EVENT = re.compile(r"cens|cnsr|alive|free|surviv(ed|or|al$)")
ONLY_EVENTS = (
    "Only the rows with an event have both a time and a status, so the risk would come out too "
    "high. Give the others their time of last follow-up, and a status such as 0 or censored."
)


class Horizon(BaseModel):
    """The `time` by which the risk is predicted, and how a table tells whose event was seen.

    `status` names that column. `event` is its value for the event, if that had to be named.
    """

    time: float
    status: str = ""
    event: str = ""

    @classmethod
    def of(cls, time: Any, status: str = "", event: object = None) -> "Horizon":
        """Check what the user gave."""
        if isinstance(time, bool) or not (isinstance(time, int | float | np.number) and time > 0):
            raise ConfigError(f"The horizon is a time above 0, in the target's unit, got {time!r}.")
        return cls(time=float(time), status=status, event="" if event is None else label(event))

    @property
    def classes(self) -> tuple[str, str]:
        return f"no event by {label(self.time)}", f"event by {label(self.time)}"


def read_follow_up(time: pd.Series, status: pd.Series, horizon: Horizon) -> Array:
    """Return each row's `FOLLOW_UP`. The time is NaN where it or the status is missing."""
    if time.dtype.kind in "mM":
        raise DataError(f"'{time.name}' should be a number, such as of days. Convert it.")
    numbers = pd.to_numeric(time.astype(object), errors="coerce").to_numpy(np.float64)
    if (wrong := time.notna().to_numpy() & ~((numbers >= 0) & (numbers < np.inf))).any():
        raise DataError(
            f"A follow-up time is a number from 0 up, but '{time.name}' is "
            f"'{label(time[wrong].iloc[0])}' in row {time.index[wrong.argmax()]}. Mend such rows "
            "or leave them out."
        )
    check_target_numbers(str(time.name), numbers, time.index.to_numpy(), are_classes=False)
    written = labels(status)
    follow_up = np.ones(len(time), FOLLOW_UP)
    follow_up["time"] = np.where(written == "", np.nan, numbers)
    follow_up["event"] = pd.Index(written).isin(_events(set(written) - {""}, horizon))
    is_whole = ~np.isnan(follow_up["time"])
    if (
        follow_up["event"][is_whole].all()
        and (~np.isnan(numbers) | (written != ""))[~is_whole].any()
    ):
        raise DataError(ONLY_EVENTS)
    return follow_up


def _events(values: set[str], horizon: Horizon) -> list[str]:
    """Return those values of a status that mean the event. A coding is never guessed."""
    keys = set(map(boolean_key, values))
    if horizon.event:
        events = {boolean_key(horizon.event)}
        others = keys - events
        is_clear = len(others) < 2 or all(map(CENSORED.fullmatch, others))
    else:
        events = set(filter(EVENT.fullmatch, keys))
        may_be_reversed = keys <= {"0", "1"} and NAMES_NO_EVENT.search(key(horizon.status))
        is_clear = all(map(CENSORED.fullmatch, keys - events)) and not may_be_reversed
    if is_clear:
        return [value for value in values if boolean_key(value) in events]
    advice = (
        "Recode it as 1 or True for the event, or name the event's value by --set event=VALUE in "
        "`fit`. Of 1 and 2, R takes 2 for the event."
    )
    if horizon.event:
        advice = f"It should hold '{horizon.event}' for the event, and one other value."
    if len(keys) > 2:
        advice = (
            "Recode it as 1 for the event and 0 for censored. Competing risks are not modelled."
        )
    name = f"'{horizon.status}'" if horizon.status else "in y"
    raise DataError(f"The status {name} holds {quoted(sorted(values))}, which is unclear. {advice}")


def follow_up_of(inputs: Any, y: Any, horizon: Horizon) -> Array:
    """Read an estimator's y: scikit-survival's array, two columns, or the pair (event, time)."""
    if isinstance(y, tuple) and len(y) == 2:
        check_aligned(X=inputs, event=y[0], time=y[1])
        check_consistent_length(*y)
        y = pd.concat([pd.Series(each).reset_index(drop=True) for each in y], axis=1)
    else:
        check_aligned(X=inputs, y=y)
    check_consistent_length(inputs, y)
    is_named = isinstance(y, pd.DataFrame) or getattr(getattr(y, "dtype", None), "names", None)
    frame = pd.DataFrame(y if is_named else np.asarray(y, object)).infer_objects()
    if frame.shape[1] != 2:
        raise DataError(
            "With a horizon, y holds (event, time) for each row: whether the event was seen, and "
            "the time of that or of the last follow-up."
        )
    status, time = frame.iloc[:, 0], frame.iloc[:, 1].rename("time")
    if status.dtype.kind == "b":  # True is the event, whatever the column is called.
        return read_follow_up(time, status, Horizon(time=horizon.time))
    name = status.name if isinstance(status.name, str) else ""
    return read_follow_up(time, status, horizon.model_copy(update={"status": name}))


class Outcomes(NamedTuple):
    """`y` is 1 for an event by the horizon. The weight is 0 for a row whose class is not known."""

    y: Array
    weights: Array


def outcomes(follow_up: Array, horizon: Horizon, domain: Array | None = None) -> Outcomes:
    """Weight the rows by site. Refuse a horizon to which a site has followed hardly anyone."""
    time = follow_up["time"]
    y = follow_up["event"] & (time <= horizon.time)
    rows = np.flatnonzero(~np.isnan(time))
    sites = {} if domain is None else pd.Series(rows).groupby(domain[rows]).indices
    curves = {f" in '{name}'": rows[each] for name, each in sites.items()}
    curves = {name: each for name, each in curves.items() if len(each) >= FEWEST_FOR_A_CURVE}
    if sum(map(len, curves.values())) < len(rows):
        curves = {"": rows} | curves
    followed = np.ones(len(time))
    for where, members in curves.items():
        times, chances = _chance_of_follow_up(follow_up[members])
        if chances[np.searchsorted(times, horizon.time)] < LEAST_FOLLOWED:
            longest = times[np.argmax(chances < LEAST_FOLLOWED) - 1]
            raise DataError(
                f"Follow-up{where} ends by about {label(longest)}, so the risk by "
                f"{label(horizon.time)} cannot be told there. That takes a shorter horizon, in the "
                "unit of the times, or data without that site."
            )
        followed[members] = chances[np.searchsorted(times, time[members].clip(0, horizon.time))]
    is_known = y | (time >= horizon.time)
    return Outcomes(y.astype(np.int64), is_known * follow_up["weight"] / followed)


def _chance_of_follow_up(follow_up: Array) -> tuple[Array, Array]:
    """Return the distinct times, and the chance of no censoring before each, and after the last.

    At a tie the events come first. That makes the weighted share of events equal to one minus the
    Kaplan-Meier estimate of survival (Satten and Datta 2001).
    """
    times, ranks = np.unique(follow_up["time"], return_inverse=True)
    ended = np.bincount(ranks, follow_up["weight"])
    censored = np.bincount(ranks, follow_up["weight"] * ~follow_up["event"])
    later = np.append(np.cumsum(ended[:0:-1])[::-1], 0)
    lost = np.divide(censored, censored + later, out=np.zeros(len(times)), where=censored > 0)
    return times, np.cumprod(np.append(1, 1 - lost))


def at_horizon(task: Task, follow_up: Array, horizon: Horizon, test: Collection[str] = ()) -> Task:
    """Return the task of predicting the event by the horizon. Its rows have a known class."""
    follow_up = follow_up.copy()
    follow_up["weight"] = 1.0 if task.weights is None else task.weights
    y, weights = np.zeros(len(follow_up), np.int64), np.zeros(len(follow_up))
    is_test = task.is_in(match_names(test, task.domains).values())
    for side in (~is_test, is_test):  # So that no test row has a say in a training row's weight.
        y[side], weights[side] = outcomes(follow_up[side], horizon, task.domain[side])
    is_known = weights > 0
    counts = np.bincount(y[is_known & ~is_test], minlength=2)
    if counts.min() < FEWEST_SHARING:
        raise DataError(
            f"By the horizon of {label(horizon.time)}, {counts[1]:,} training rows had the event "
            f"and {counts[0]:,} were known to be free of it. It takes {FEWEST_SHARING} of each. "
            "Check the status, and give a horizon in the unit of the times."
        )
    is_absent = np.isnan(follow_up["time"])
    is_censored = ~is_known & ~is_absent
    left_out = {"no time or status": is_absent, "censored before the horizon": is_censored}
    if task.cluster is not None:  # Such a row may then train in any fold.
        is_censored = is_censored & ~pd.Index(task.cluster).isin(task.cluster[is_known])
    weights /= weights[is_known & ~is_test].mean()
    whole = replace(task, y=y, classes=horizon.classes, weights=weights, follow_up=follow_up)
    return replace(
        whole.take(np.flatnonzero(is_known)),
        censored=whole.take(np.flatnonzero(is_censored)),
        rows_left_out=task.rows_left_out
        | {why: int(rows.sum()) for why, rows in left_out.items() if rows.any()},
        reading=task.reading | {"horizon": horizon.model_dump()},
    )


def with_status(task: Task, horizon: Horizon, test: Collection[str]) -> Task:
    """Do the same for a table whose target is the time, and whose inputs hold the status."""
    status = find_name(horizon.status, task.inputs, "further column")
    horizon = horizon.model_copy(update={"status": status})
    with trusting(task.trust):
        time = pd.Series(task.y, task.inputs.index, name=task.target)
        follow_up = read_follow_up(time, task.inputs[status], horizon)
    if follow_up["event"].all() and task.rows_left_out.get("no target"):
        raise DataError(ONLY_EVENTS)
    return at_horizon(
        replace(task, inputs=task.inputs.drop(columns=status)), follow_up, horizon, test
    )


def censored_samples(task: Task, domains: Collection[str], schema: Schema) -> dict[str, Sample]:
    """Encode those rows of these domains that were censored before the horizon."""
    if task.censored is None or not len((rows := task.censored.within(domains)).y):
        return {}
    assert rows.follow_up is not None
    with trusting(task.trust):
        x = schema.encode(rows.inputs)
    cluster = np.arange(len(x)) if rows.cluster is None else pd.factorize(rows.cluster)[0]
    return {
        str(name): Sample(x[own], rows.y[own], cluster=cluster[own], follow_up=rows.follow_up[own])
        for name, own in pd.Series(rows.domain).groupby(rows.domain).indices.items()
    }


# A follow-up time and its status make one outcome, so neither may predict the other.

ENDPOINTS = r"os|pfs|dfs|rfs|efs|dss|surv(ival)?|overall|fu|follow|up|followup|" + HAPPENED
UNITS = r"days?|weeks?|months?|years?|duration|length"
TIME = r"(fu|surv|[drs])?time|lenfol|tte|aval"
STATUS = rf"(fu?)?stat(us)?|vital|cens(or(ed)?)?|cnsr|alive|{HAPPENED}"


def _is_called(name: str, needed: str, allowed: str) -> bool:
    """Whether a name has a word that is `needed`, and no other than those that are `allowed`."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    has_needed = any(re.fullmatch(needed, word) for word in words)
    return has_needed and all(re.fullmatch(f"{needed}|{allowed}|to|in|of", word) for word in words)


def _is_status(name: str, values: pd.Series) -> bool:
    keys = set(map(key, values.dropna().unique()[:4]))
    says_so = "censored" in keys or {"dead", "alive"} <= keys
    return 2 <= len(keys) <= 3 and (says_so or _is_called(name, STATUS, ENDPOINTS))


def check_no_follow_up(task: Task, columns: dict[str, pd.Series]) -> None:
    """Refuse a follow-up time as the target with its status among the `columns`, or the reverse."""
    if task.follow_up is not None or is_trusted(task.target, task.trust):
        return
    words = f"{TIME}|{UNITS}|{ENDPOINTS}"
    for name, values in columns.items():
        if task.classes:  # An input that is only called "years" may well be known beforehand.
            time, status = name, task.target
            is_time = values.dtype.kind == "f" and _is_called(name, rf"{TIME}|fu|os|surv\w*", words)
            is_pair = (
                is_time and values.nunique() > 3 and _is_status(status, pd.Series(task.classes))
            )
        else:
            time, status = task.target, name
            is_pair = _is_called(time, words, words) and _is_status(name, values)
        if is_pair:
            raise DataError(
                f"'{time}' seems to be a follow-up time, and '{status}' to tell whether it ended "
                "in the event. Neither is known before the other, and a censored row has no known "
                f"outcome. Give --target {time} --status {status} --horizon T for the risk by time "
                f"T (in Python, `horizon`). If '{name}' is known beforehand, {how_to_trust(name)}"
            )
