"""A table's rows as inputs, a target and a domain."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name, key, spellings
from causalrep.data.tables.options import TableOptions, check_limit
from causalrep.data.tables.reading import FILE, read_table
from causalrep.data.tables.schema import LARGEST, as_numbers, labels

MOST_WHOLE_CLASSES = 10  # A target of whole numbers with at most this many values is taken for classes.


@dataclass(frozen=True)
class Task:
    """`inputs` is a data frame, or an array of features or images. y indexes `classes`; `domain` holds names."""

    inputs: Any
    y: Array
    domain: Array
    classes: tuple[str, ...] = ()
    target: str = "the target"
    warnings: list[str] = field(default_factory=list)

    @property
    def domains(self) -> list[str]:
        return np.unique(self.domain).tolist()

    def take(self, rows: Array) -> "Task":
        inputs = self.inputs.iloc[rows] if isinstance(self.inputs, pd.DataFrame) else self.inputs[rows]
        return replace(self, inputs=inputs, y=self.y[rows], domain=self.domain[rows])

    def within(self, domains: Iterable[str]) -> "Task":
        return self.take(np.flatnonzero(np.isin(self.domain, list(domains))))


def read_task(path: Path, options: TableOptions) -> Task:
    if not options.target or not (options.domain or path.is_dir()):
        raise ConfigError("A table needs `target`, the column to predict, and `domain`, the one that names each site.")
    named = [options.target, options.domain]
    frame = read_table(path, options, named, text=[options.domain], skip=options.drop)
    target, domain = (find_name(name, frame, "column") for name in (options.target, options.domain or FILE))
    dropped = [find_name(name, frame, "column") for name in options.drop]
    for name in set(options.missing) - {"*"} if isinstance(options.missing, dict) else ():
        find_name(name, frame, "column")
    if target == domain or {target, domain} & {*dropped}:
        raise ConfigError("The target, the domain and the dropped columns must all be different columns.")
    known = (labels(frame[domain]).notna() & frame[target].notna()).to_numpy()
    warnings = [] if known.all() else [f"{(~known).sum():,} rows lack '{target}' or '{domain}', and are left out."]
    frame = frame[known]
    if frame.empty:
        raise DataError(f"{path} has no row with both '{target}' and '{domain}'.")
    y, classes = _target(frame[target], options.task)
    if len(classes) > 2 and not options.task and pd.api.types.is_numeric_dtype(frame[target]):
        warnings.append(f"'{target}' has {len(classes)} values, taken as classes. Set `task` to regression if not.")
    inputs = frame.drop(columns=[target, domain, *dropped, FILE], errors="ignore")
    return Task(inputs, y, domain_names(frame[domain]), classes, target, warnings)


def _named(values: pd.Series) -> tuple[Array, Array]:
    """The distinct names in their commonest spelling, and each row's index among them."""
    written = labels(values)
    spelled = spellings(written)
    codes, distinct = pd.factorize(written)
    names, order = np.unique([spelled[key(name)] for name in distinct], return_inverse=True)
    return names, order[codes]


def domain_names(values: pd.Series) -> Array:
    if labels(values).isna().any():
        raise DataError("Some rows have no domain.")
    names, codes = _named(values)
    check_limit(f"'{values.name}'", "domains", len(names), "Name a column with one value per site, device or period.")
    return names.astype(object)[codes]


def _target(values: pd.Series, task: str | None) -> tuple[Array, tuple[str, ...]]:
    if pd.api.types.is_datetime64_any_dtype(values):
        raise DataError(f"'{values.name}' holds dates, which cannot be predicted. Give a number or a class.")
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if not task:
        few = values.nunique() <= (MOST_WHOLE_CLASSES if numeric and (values % 1 == 0).all() else 2)
        task = "regression" if numeric and not few else "classification"
    if task == "classification":
        names, codes = _named(values)
        check_limit(f"'{values.name}'", "classes", len(names), "Merge the rare ones, or give a number to predict.")
        return codes.astype(np.int64), tuple(names.tolist())
    numbers = as_numbers(values)
    if (wrong := ~(numbers.abs() <= LARGEST)).any():
        raise DataError(f"Regression needs numbers, but '{values.name}' has '{values[wrong].iloc[0]}'.")
    return numbers.to_numpy(np.float32), ()
