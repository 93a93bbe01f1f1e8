"""Internal-external cross-validation: the one loop in which whole domains are held out.

In each fold, a model and its comparators are fitted without some domains and then predict them.
All modelling is repeated in the fold, so no estimate rests on a choice that saw the held-out rows.
`causalrep fit` validates its own model by this loop, and `validate` anyone's estimator.

Periods are predicted from earlier ones alone. A single site has its rows held out, in random folds.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.folds import stratified_parts, throwaway
from causalrep.core.names import natural
from causalrep.data.benchmark import Benchmark
from causalrep.data.own import split_task
from causalrep.data.splits import split_sides
from causalrep.data.targets import named_event, usual_event
from causalrep.data.task import Task
from causalrep.evaluate.held_out import HeldOut, Predicted, Scheme, Standing, joined, with_classes
from causalrep.model.model import Model, bounds_of
from causalrep.workflow.fitting import ModelSettings, fit_model

ROW_FOLDS = 5
PERIOD = "period"  # What a reader calls a domain that was cut from a time.


class Coding(NamedTuple):
    """How all folds number the classes: the first `known` are those of the training domains."""

    classes: tuple[str, ...]
    known: int
    event: int

    @classmethod
    def of(cls, task: Task, test: Collection[str] = (), event: object = None) -> Self:
        """Number a task's classes. `event` names the event, if it is not to be the usual one."""
        known: list[str] = []
        y = task.y
        if task.classes:
            trains = ~pd.Index(task.domain, object).isin(list(test))
            present, y = np.unique(y[trains], return_inverse=True)
            known = [task.classes[index] for index in present]
        index = usual_event(known, y) if event is None else named_event(known, event)
        others = [name for name in task.classes if name not in known]
        return cls((*known, *others), len(known), index)

    def positions(self, names: Sequence[str]) -> Array:
        """Return the number of each of these classes."""
        return pd.Index(self.classes, object).get_indexer(list(names))


class Attempt(NamedTuple):
    """One model's predictions in one fold, and its error on the fold's validation rows.

    The model that is being validated also gives its `importances`, and in the final fit itself.
    """

    predicted: Predicted | None
    error: float = np.nan
    importances: dict[str, float] | None = None
    model: Model | None = None


@dataclass(frozen=True)
class Fold:
    """The rows that train and those that are scored, of which no group is on both sides.

    Attributes
    ----------
    task : Task
        Those rows, with their groups numbered.
    names : array
        What the user calls each row.
    test : list of str
        The domains that are held out.
    count : int
        How many folds there are, or 0 for the final fit, whose model is kept.
    training, scored : array
        The numbers of the rows on each side. The scored ones come domain by domain.
    unscored : int
        How many further rows of the test domains there were, whose groups train.
    warnings : list of str
        What was left out, and which rows were found to be copies.
    """

    task: Task
    names: Array
    coding: Coding
    seed: int
    test: list[str]
    count: int
    training: Array
    scored: Array
    unscored: int
    warnings: list[str]

    @cached_property
    def benchmark(self) -> Benchmark:
        """The rows as numbers. Only the final fit may refuse them, as for a leak."""
        return split_task(self.task, self.test, 0.0, self.seed, screen=not self.count)

    @property
    def domain(self) -> Array:
        """The domain of each scored row."""
        return self.task.domain[self.scored]

    def widened(self, outputs: Array, classes: Sequence[str]) -> Array:
        """Return the outputs of a model of these `classes`, with a logit for every known class."""
        if not self.coding.classes:
            return outputs.astype(np.float64)
        return with_classes(outputs, self.coding.positions(classes), self.coding.known)

    def predicted(self, outputs: Array) -> Predicted:
        """Put the widened outputs for the scored rows beside their targets."""
        task = self.task
        y = task.y[self.scored]
        return Predicted(
            outputs,
            self.coding.positions(task.classes)[y] if task.classes else y.astype(np.float64),
            None if task.weights is None else task.weights[self.scored],
            None if task.cluster is None else task.cluster[self.scored],
            self.names[self.scored],
            self.coding.event,
            subgroups=None if task.subgroups is None else task.subgroups[self.scored],
        )

    @property
    def x(self) -> Array:
        """The scored rows of the `benchmark`."""
        return np.concatenate([sample.x for sample in self.benchmark.test.values()])

    def attempt(self, model: Model) -> Attempt:
        """Predict the scored rows, if there are any, by a model of the `benchmark`."""
        error = float(model.card.notes["validation_error"])
        if not self.test:
            return Attempt(None, error)
        prediction = model.predict_encoded(self.x)
        predicted = self.predicted(self.widened(prediction.outputs, self.benchmark.classes))
        return Attempt(replace(predicted, bounds=bounds_of(model.card, prediction)), error)


class FoldResult(NamedTuple):
    """Each model's attempt, by name. A fold that could not be fitted has none, and says why."""

    attempts: dict[str, Attempt]
    domain: Array
    unscored: int
    warnings: list[str]


@dataclass(frozen=True)
class Design:
    """What is compared, and on which rows.

    Attributes
    ----------
    task : Task
    names : array
        What the user calls each row.
    name : str
        That of the model which is being validated.
    attempt : callable
        Fits that model in a fold and predicts the scored rows, also by any equation that it has.
    comparators : dict
        The settings of each baseline that it is compared with, by name.
    scheme : {"sites", "periods", "rows"}
        What the folds hold out.
    skips_failures : bool
        Whether a fold whose rows cannot be fitted is passed over, or ends the validation.
    """

    task: Task
    names: Array
    coding: Coding
    seed: int
    name: str
    attempt: Callable[[Fold], dict[str, Attempt]]
    comparators: Mapping[str, ModelSettings]
    scheme: Scheme = "sites"
    skips_failures: bool = False

    def fold(self, test: list[str], count: int = 0) -> Fold:
        """Hold out the `test` domains, along with their groups."""
        task, names = self._rows_for(test, count)
        split = split_sides(task, test, 0.0, self.seed)
        training = np.sort(np.concatenate([*split.train.values()]))
        scored = np.concatenate([np.empty(0, int), *split.test.values()])
        kept = np.sort(np.concatenate([training, scored]))
        task = replace(task, cluster=split.group)
        return Fold(
            task=task.take(kept) if len(kept) < len(task.y) else task,
            names=names[kept],
            coding=self.coding,
            seed=self.seed,
            test=test,
            count=count,
            training=np.searchsorted(kept, training),
            scored=np.searchsorted(kept, scored),
            unscored=int(pd.Index(task.domain, object).isin(test).sum()) - len(scored),
            warnings=split.warnings,
        )

    def _rows_for(self, test: list[str], count: int) -> tuple[Task, Array]:
        """Return the rows that a fold may use, with the `test` ones in domains of their own."""
        task = self.task
        if count and self.scheme == "periods":
            rows = np.flatnonzero(task.domain <= max(test))
            return task.take(rows), self.names[rows]
        if count and self.scheme == "rows":
            part = stratified_parts(task.y, task.cluster, count, self.seed)
            is_held = part == _row_folds(count).index(test)
            task = replace(task, domain=np.where(is_held, test[0], task.domain))
        return task, self.names

    def groups(self, folds: int | None = None) -> list[list[str]]:
        """Return what each fold holds out, in at most so many `folds`."""
        domains = self.task.domains
        if self.scheme == "periods":  # Where it can be, the first is predicted from two.
            return [[name] for name in domains[min(2, len(domains) - 1) :]][-(folds or 0) :]
        if self.scheme == "rows":
            cluster = self.task.cluster
            units = len(self.task.y) if cluster is None else len(np.unique(cluster))
            return _row_folds(min(folds or ROW_FOLDS, units))
        return deal(domains, folds or len(domains))

    def jobs(self, groups: Sequence[list[str]]) -> list["Job"]:
        """Return a job for each group of domains that is to be held out."""
        return [Job(self, test, len(groups)) for test in groups]


@dataclass(frozen=True)
class Job:
    """The work of one fold. `test` and `count` are as in `Fold`."""

    design: Design
    test: list[str]
    count: int = 0

    def __str__(self) -> str:
        return self.design.name + (f" without {', '.join(self.test[:3])}" if self.count else "")

    def run(self) -> FoldResult:
        try:
            return self._fit_and_predict()
        except DataError as error:
            if not (self.count and self.design.skips_failures):
                raise
            problem = f"Holding out {', '.join(self.test)} gave no estimate: {error}"
            return FoldResult({}, np.empty(0), 0, [problem])

    def _fit_and_predict(self) -> FoldResult:
        design = self.design
        fold = design.fold(self.test, self.count)
        attempts = design.attempt(fold)
        with throwaway():
            for name, settings in design.comparators.items():
                model = fit_model(fold.benchmark, name, settings, fold.seed, is_comparator=True)
                attempts[name] = fold.attempt(model)
        warnings = [] if self.count else fold.benchmark.warnings
        return FoldResult(attempts, fold.domain, fold.unscored, warnings)


def scheme_of(trained: Collection[str], are_periods: bool) -> Scheme:
    """Return what can be held out of these training domains."""
    return "rows" if len(trained) == 1 else "periods" if are_periods else "sites"


def _row_folds(count: int) -> list[list[str]]:
    return [[f"(fold {number + 1})"] for number in range(count)]


def deal(domains: list[str], folds: int) -> list[list[str]]:
    """Deal the domains into at most so many groups, of which each fold holds out one."""
    count = min(len(domains), folds)
    return [domains[first::count] for first in range(count)]


def gather(design: Design, results: Sequence[FoldResult], folds: int) -> HeldOut:
    """Join the predictions of the folds that were fitted. `folds` is as in `HeldOut`."""
    is_one_site = bool(folds) and design.scheme == "rows"
    reading = design.task.reading
    models = {}
    for name in results[0].attempts:
        by_domain: dict[str, Predicted] = {}
        for result in results:
            predicted = result.attempts[name].predicted
            assert predicted is not None
            by_domain |= predicted.parted(result.domain)
        models[name] = {each: by_domain[each] for each in sorted(by_domain, key=natural)}
        if is_one_site:
            models[name] = {design.task.domains[0]: joined(list(by_domain.values()))}
    importances = [result.attempts[design.name].importances for result in results]
    return HeldOut(
        models,
        design.task.target,
        design.coding.classes,
        folds,
        list(filter(None, importances)),
        standings={design.task.domains[0]: Standing.CROSS_VALIDATED} if is_one_site else {},
        scheme=design.scheme if folds else "periods" if "time_column" in reading else "sites",
        domain_column=domain_word(reading),
        unscored=sum(result.unscored for result in results),
        horizon=reading.get("horizon", {}).get("time"),
    )


def domain_word(reading: Mapping[str, Any]) -> str:
    """Return the user's word for a domain, if they gave one, from a task's `reading` or a card."""
    return PERIOD if reading.get("time_column") else reading.get("domain_column", "")


def unscored_notes(held: HeldOut) -> list[str]:
    """Say that groups were held out along with the domains, if any spans several."""
    if not held.unscored:
        return []
    return [
        "Some groups, or copies of a row, are at several sites. None was scored by a model that "
        f"had seen it, which leaves {held.unscored:,} rows out of the validation."
    ]
