"""What was read from a user's data, and what its classes and domains give cause to doubt.

The command line, the estimators and the studies all describe their data through this module.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from causalrep.core.dataset import Array
from causalrep.core.names import first_few, natural
from causalrep.data.screening import check_table, check_target, screen_table
from causalrep.data.tables.labels import look_alikes
from causalrep.data.task import Task

# The domain decides the class if knowing it removes this share of the errors of always guessing
# the commonest class (Goodman and Kruskal's lambda). Accuracy would be high for any rare class.
DECIDED = 0.9
FEW_ROWS = 10
RARER = 5  # Times fewer rows than another class.
FAR_RARER = 100
MOST_NAMED = 5

DECIDES_CLASS = (
    "The domain decides the class, so the two cannot be told apart. A model may learn only where "
    "a row came from, and no test here could show it. Add rows so that each domain has several "
    "classes."
)
DECIDES_NUMBER = (
    "The domain decides the target, so the two cannot be told apart. A model may learn only where "
    "a row came from, and no test here could show it. Check the target and the domain."
)


class DomainOverview(BaseModel):
    """One domain's rows. `by_class` follows the overview's classes."""

    name: str
    is_test: bool
    rows: int
    by_class: list[int]


class ColumnOverview(BaseModel):
    """One column. `missing` counts the rows without a value, following the overview's domains."""

    name: str
    kind: str
    missing: list[int]


class Overview(BaseModel):
    """What was read. It counts test domains too, so it is shown but never stored in a model.

    Attributes
    ----------
    unit : str
        "rows" or "images".
    features : int
        How many numbers each row of an array holds, or 0 for a table or images.
    rows_left_out : dict of str to int
        Counts by reason.
    columns_left_out : dict of str to str
        Reasons by name.
    warnings : list of str
        Those about the classes and domains, and then those of the reader.
    """

    unit: str
    target: str
    classes: list[str]
    domains: list[DomainOverview]
    columns: list[ColumnOverview] = []
    features: int = 0
    rows_left_out: dict[str, int] = {}
    columns_left_out: dict[str, str] = {}
    warnings: list[str] = []

    @property
    def confounding(self) -> str:
        """The warning that the domain decides the target, or "" if it does not."""
        return confounding(self.warnings)

    @property
    def rows(self) -> int:
        """The number of rows that were kept."""
        return sum(domain.rows for domain in self.domains)


def describe(
    task: Task, test: Collection[str] = (), unit: str = "rows", refuse: bool = False
) -> Overview:
    """Count a task's rows by domain and class, and its missing values by domain and column.

    The `test` domains are counted, but settle no column's type. `unit` is "rows" or "images".
    With `refuse`, a table is refused as a fit would refuse it, such as for a leak.

    Examples
    --------
    >>> sites = np.array(["a", "a", "b", "b"], object)
    >>> task = Task(np.eye(4), np.array([0, 1, 1, 1]), sites, ("no", "yes"))
    >>> [domain.by_class for domain in describe(task).domains]
    [[1, 1], [0, 2]]
    """
    trained = [name for name in task.domains if name not in test]
    rows = pd.Series(task.domain).value_counts()
    counts = _class_counts(task.y, task.domain, task.classes)
    warnings = target_warnings(task, test) + _test_class_warnings(counts, trained) + task.warnings
    overview = Overview(
        unit=unit,
        target=task.target,
        classes=list(task.classes),
        domains=[
            DomainOverview(name=name, is_test=name in test, rows=rows[name], by_class=by_class)
            for name, by_class in zip(counts.index, counts.to_numpy().tolist(), strict=True)
        ],
        rows_left_out=task.rows_left_out,
        columns_left_out=task.columns_left_out,
        warnings=list(dict.fromkeys(warnings)),
    )
    if isinstance(task.inputs, pd.DataFrame):
        training = task.within(trained)
        screened = screen_table(training)
        if refuse:
            check_target(training)
            check_table(training, screened)
        schema = screened.schema
        overview.warnings = list(dict.fromkeys([*overview.warnings, *screened.warnings]))
        is_missing = task.inputs.isna().to_numpy(copy=True)
        is_missing[task.is_in(trained)] = screened.inputs.isna()
        missing = pd.DataFrame(is_missing).groupby(task.domain).sum().loc[task.domains]
        overview.columns_left_out |= schema.unused
        overview.columns = [
            ColumnOverview(name=field.name, kind=field.kind, missing=by_domain)
            for field, by_domain in zip(schema.fields, missing.to_numpy().T.tolist(), strict=True)
            if field.parts
        ]
    elif unit == "rows":
        overview.features = int(np.prod(task.inputs.shape[1:]))
    return overview


def target_warnings(task: Task, test: Collection[str] = ()) -> list[str]:
    """Warn that the domain decides the target, and then of rare, misspelt and local classes.

    Only the rows outside the `test` domains count, so a model may store these warnings.
    """
    is_training = ~task.is_in(test)
    y = task.y[is_training]
    domain = task.domain[is_training]
    if not task.classes:
        return [DECIDES_NUMBER] if _domain_decides_number(y, domain) else []
    counts = _class_counts(y, domain, task.classes)
    counts = counts.loc[:, counts.any()]  # Without the classes that only a test domain has.
    warnings = _rare_classes(counts) + look_alikes(task.target, counts.columns)
    if _domain_decides_class(counts):
        return [DECIDES_CLASS, *warnings]
    return warnings + _local_classes(counts)


def confounding(warnings: Collection[str]) -> str:
    """Return the warning, if it is among these, that the domain decides the target; or else ""."""
    return next((text for text in (DECIDES_CLASS, DECIDES_NUMBER) if text in warnings), "")


def _domain_decides_class(counts: pd.DataFrame) -> bool:
    rows = counts.to_numpy()
    right_without_domain = rows.sum(axis=0).max()
    right_with_domain = rows.max(axis=1).sum()
    errors = rows.sum() - right_without_domain
    return bool(errors and right_with_domain - right_without_domain >= DECIDED * errors)


def _domain_decides_number(y: Array, domain: Array) -> bool:
    return bool(np.ptp(y) and pd.Series(y).groupby(domain).nunique().max() == 1)


def _class_counts(y: Array, domain: Array, classes: Sequence[str]) -> pd.DataFrame:
    """Return the number of rows with a row for each domain, in order, and a column per class."""
    codes, names = pd.factorize(domain)
    counts = np.zeros((len(names), len(classes)), int)
    if classes:
        np.add.at(counts, (codes, y), 1)
    return pd.DataFrame(counts, names, list(classes)).loc[sorted(names, key=natural)]


def _first_few(details: Mapping[str, str]) -> str:
    return first_few([f"'{name}' ({detail})" for name, detail in details.items()], MOST_NAMED)


def _rare_classes(counts: pd.DataFrame) -> list[str]:
    totals = counts.sum().sort_values(kind="stable")
    is_few = (totals < FEW_ROWS) & (totals * RARER <= totals.max())
    rare = totals[is_few | (totals * FAR_RARER < totals.max())]
    if rare.empty:
        return []
    named = _first_few({name: f"{count:,} of {totals.sum():,}" for name, count in rare.items()})
    return [
        f"Very rare in the training domains: class {named}. A model learns little of so rare a "
        "class. If one is a slip, mend it."
    ]


def _local_classes(counts: pd.DataFrame) -> list[str]:
    is_local = (counts > 0).sum() == 1
    if len(counts) < 2 or not is_local.any():
        return []
    named = _first_few({name: f"in '{home}'" for name, home in counts.idxmax()[is_local].items()})
    return [
        f"Found in only one training domain: class {named}. A model may know such a class by its "
        "domain. If the other domains call it something else, give it one name."
    ]


def _test_class_warnings(counts: pd.DataFrame, trained: Sequence[str]) -> list[str]:
    unseen = counts.loc[:, ~counts.loc[trained].any()]
    if unseen.empty:
        return []
    named = _first_few({name: f"in '{home}'" for name, home in unseen.idxmax().items()})
    return [f"Found only in a test domain, so never predicted: class {named}."]
