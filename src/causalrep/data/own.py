"""Make a benchmark of a user's own rows. Studies and single fits both split them here."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import find_name
from causalrep.data.benchmark import Benchmark, Sample
from causalrep.data.follow_up import censored_samples
from causalrep.data.images.files import site_of
from causalrep.data.overview import target_warnings
from causalrep.data.screening import Screened, check_table, check_target, screen_table
from causalrep.data.splits import split_sides, unless_alone
from causalrep.data.tables.options import EVERY_COLUMN, trusting
from causalrep.data.tables.schema import float32_offset
from causalrep.data.targets import shortcut_states
from causalrep.data.task import Task


def split_domains(
    domains: Sequence[str], test: Sequence[str], fewest: int = 2
) -> tuple[list[str], list[str]]:
    """Return the names of the training domains, at least the `fewest`, and of the test ones.

    Images that were set aside, as in a folder called `test`, are always among the latter.
    """
    set_aside = [name for name in domains if site_of(name) != name]
    known = list(dict.fromkeys([*domains, *map(site_of, set_aside)]))
    named = [find_name(name, known, "domain") for name in test]
    tested = [name for name in dict.fromkeys([*named, *set_aside]) if name in domains]
    trained = [name for name in domains if name not in tested]
    if len(trained) < fewest:
        found = f"only one domain, '{trained[0]}'" if trained else "no domain"
        raise DataError(
            f"There is {found} to train on. Telling causes from shortcuts takes at least two, such "
            "as two sites, devices or periods."
        )
    return trained, tested


def split_rows(
    task: Task, test: Sequence[str], holdout: float, seed: int, left_out: str = ""
) -> Benchmark:
    """Return a benchmark whose x holds row numbers, (n, 1).

    The rows are parted by `split_sides`. The classes are those of the training domains: one that
    only a test domain has is numbered past them. A number that float32 would blur loses its
    training median, which the model adds again.
    """
    split = split_sides(task, test, holdout, seed, left_out)
    seen = np.concatenate([*split.train.values(), *split.holdout.values()])
    y = task.y
    classes = task.classes
    reading: dict[str, Any] = {"target": task.target, **task.reading}
    if classes:
        known = np.unique(y[seen])
        order = np.concatenate([known, np.setdiff1d(range(len(classes)), known)])
        y = np.argsort(order)[y]
        classes = tuple(classes[index] for index in known)
    else:
        offset = float32_offset(y[seen])
        y = (y - offset).astype(np.float32)
        reading |= {"target_offset": offset} if offset else {}

    def samples(side: dict[str, Array]) -> dict[str, Sample]:
        has_groups = (
            side and unless_alone(split.group[np.concatenate([*side.values()])]) is not None
        )
        return {
            name: Sample(
                rows[:, None],
                y[rows],
                cluster=split.group[rows] if has_groups else None,
                weights=None if task.weights is None else task.weights[rows],
                follow_up=None if task.follow_up is None else task.follow_up[rows],
            )
            for name, rows in side.items()
        }

    train = samples(split.train)
    states: tuple[str, ...] = ()
    if task.shortcut is not None:
        numbers, states = shortcut_states(task.shortcut, np.concatenate([*split.train.values()]))
        train = {
            name: replace(part, shortcut=numbers[part.x[:, 0]]) for name, part in train.items()
        }
    if task.typed or task.kind == "table":
        reading["classes"] = _typed(classes)
    warnings = [*target_warnings(task, test), *task.warnings, *split.warnings]
    return Benchmark(
        train,
        samples(split.holdout),
        samples(split.test),
        classes,
        warnings=list(dict.fromkeys(warnings)),
        reading=reading,
        shortcut_states=states,
    )


def split_task(
    task: Task,
    test: Sequence[str],
    holdout: float,
    seed: int,
    screen: bool = True,
    left_out: str = "",
) -> Benchmark:
    """Split a task as `split_rows` does, and turn its inputs into numbers.

    A table's encoding is learned from the training rows alone, without their IDs, codes and slips.
    With `screen`, those rows may also be refused, as for a leak. A test domain never is.
    """
    task = task.as_seen_from(set(task.domains) - set(test))
    rows = split_rows(task, test, holdout, seed, left_out)
    if screen:
        check_target(task, test)
    if task.kind != "table":
        benchmark = rows.with_x(lambda numbers: np.asarray(task.inputs[numbers[:, 0]]))
        # Images that came as an array have shown the model no pixel type.
        reading: dict[str, Any] = {"intensity": {}} | rows.reading
        return replace(benchmark, features=task.kind == "features", reading=reading)
    numbers = np.sort(np.concatenate([sample.x[:, 0] for sample in rows.train.values()]))
    training = task if len(numbers) == len(task.y) else task.take(numbers)
    screened = screen_table(training)
    if screen:
        check_table(training, screened)
    schema = screened.schema
    warnings = [*rows.warnings, *screened.warnings]
    reading = {
        **rows.reading,
        "table": schema.model_dump(mode="json"),
        "files": task.conventions.model_dump(mode="json"),
    }
    x = _encoded(task, numbers, screened)
    benchmark = rows.with_x(lambda numbers: x[numbers[:, 0]])
    benchmark = replace(benchmark, censored=censored_samples(task, rows.train, schema))
    return replace(benchmark, columns=schema.columns, warnings=warnings, reading=reading)


def _encoded(task: Task, training: Array, screened: Screened) -> Array:
    """Return x. Each domain's rows that are not of `training` are read as a new site's would be."""
    schema = screened.schema
    x = np.empty((len(task.y), len(schema.columns)), np.float32)
    with trusting([EVERY_COLUMN]):  # They have been screened.
        x[training] = schema.encode(screened.inputs)
    others = np.setdiff1d(np.arange(len(x)), training)
    with trusting(task.trust):
        for rows in pd.Series(others).groupby(task.domain[others]).indices.values():
            x[others[rows]] = schema.encode(task.inputs.iloc[others[rows]])
    return x


def _typed(classes: Sequence[str]) -> list[Any]:
    """Return whole numbers and booleans as such, so that predictions equal a frame's labels."""
    if set(classes) <= {"False", "True"}:
        return [name == "True" for name in classes]
    if all(re.fullmatch(r"0|-?[1-9]\d*", name) for name in classes):
        return [int(name) for name in classes]
    return list(classes)
