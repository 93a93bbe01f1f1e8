"""Leave-one-domain-out validation of any scikit-learn estimator."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets

from causalrep.core.dataset import Array
from causalrep.core.errors import CausalrepWarning, ConfigError, DataError
from causalrep.core.names import find_name
from causalrep.data.follow_up import Horizon, at_horizon, follow_up_of
from causalrep.data.screening import check_target
from causalrep.data.splits import row_groups
from causalrep.data.tables.labels import periods
from causalrep.data.tables.options import holding_out
from causalrep.data.tables.reading import ONE_SITE
from causalrep.data.targets import check_aligned, check_threshold, read_arguments
from causalrep.data.task import Task
from causalrep.evaluate.held_out import BOOSTING, CONSTANT, LINEAR
from causalrep.evaluate.importance import importances
from causalrep.evaluate.performance import Performance
from causalrep.fit.estimator import fit_with
from causalrep.report import sentences, validation_page
from causalrep.report.overview import participants
from causalrep.report.parts import Page, Table
from causalrep.workflow.cross_validation import (
    Attempt,
    Coding,
    Design,
    Fold,
    gather,
    scheme_of,
    unscored_notes,
)
from causalrep.workflow.fitting import model_settings, with_settings
from causalrep.workflow.progress import collect
from causalrep.workflow.subgroups import subgroup_values

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True, repr=False)
class Validation:
    """What `validate` returns. Printed, it gives its findings in a few sentences.

    Attributes
    ----------
    table : DataFrame
        A row for each domain: its rows, its events, and each measure with its 95% interval.
    pooled : DataFrame
        A row for each measure: its pooled estimate, and the range to expect in a new domain.
    subgroups : DataFrame
        A row like those of `table` for each level of each column of `by`.
    participants : DataFrame
        The columns of X described, in all rows and by outcome, as text for a paper.
    predictions : DataFrame
        Each row's prediction, from the model that did not see its domain. `row` is its position.
    paragraph : str
        The methods and results, as a paper would put them.
    html : str
        All of that as one page, with its figures.

    Examples
    --------
    >>> validate(model, X, y, sample_domain=site).save("validation")  # doctest: +SKIP
    """

    performance: Performance
    warnings: list[str]
    threshold: float | None
    described: Table

    @cached_property
    def table(self) -> pd.DataFrame:
        return validation_page.by_domain(self.performance)

    @cached_property
    def pooled(self) -> pd.DataFrame:
        return validation_page.pooled(self.performance)

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        table = validation_page.by_subgroups([self.performance])
        return table.droplevel("validation") if len(table) else table

    @cached_property
    def participants(self) -> pd.DataFrame:
        return self.described.frame()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return validation_page.predictions(self.performance.held).sort_values(
            "row", ignore_index=True
        )

    @cached_property
    def paragraph(self) -> str:
        return sentences.paragraph(self.performance)

    @cached_property
    def html(self) -> str:
        return self._page().html

    def _page(self) -> Page:
        return validation_page.render_validation(
            self.performance, self.warnings, self.threshold, self.described
        )

    def save(self, folder: str | PathLike[str]) -> None:
        """Write report.html, its figures, metrics.json and CSV files. They show single rows.

        Parameters
        ----------
        folder : path
            A new or empty folder, or one that holds only an earlier validation.
        """
        validation_page.write_validation(self.performance, self._page(), Path(folder))

    def __repr__(self) -> str:
        return "\n".join(sentences.opening(self.performance))


def validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_domain: Any = None,
    time: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    folds: int | None = None,
    event: Any = None,
    threshold: float | None = None,
    random_state: int = 0,
    horizon: float | None = None,
) -> Validation:
    """Hold out each domain in turn, and compare an estimator with regression and boosting there.

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor
        Anyone's. A copy is fitted in each fold. `sample_domain`, `sample_weight` and `groups` reach
        whatever takes them, as they were given, also inside a pipeline, a search or a wrapper.
    X : data frame or array
        Whatever the estimator takes. If that is no table, a constant is the only comparator.
    y, sample_domain, sample_weight, groups
        As for `InvariantClassifier.fit`. No row is scored by a model that saw its group, or a
        copy of it. With one domain or none, the rows are cross-validated.
    time : array-like of shape (n,), optional
        Each row's date or number, in place of `sample_domain`. It is cut into periods, and each is
        predicted from earlier ones only.
    by : str, list of str, Series or DataFrame, optional
        Columns of X, or further ones, in whose subgroups the performance is also given.
    folds : int, optional
        Hold the domains out in only so many groups, or predict only so many of the last periods.
        The rows of one domain are by default held out in five.
    event : optional
        Of two classes, the one whose risk is reported. By default it is the one that says yes, or
        else the rarer.
    threshold : float, optional
        The risk from which the page counts a row as positive.
    random_state : int, default=0
        The seed of the comparators and of the importances.
    horizon : float, optional
        If y holds (event, time), the time by which to validate the risk. By default it is the
        estimator's own. One that has none is fitted to the two classes, with weights for censoring.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 2))
    >>> ill = X[:, 0] + rng.normal(size=600) > 0
    >>> result = validate(LogisticRegression(), X, ill, sample_domain=np.repeat(list("abc"), 200))
    >>> result.table["auroc"].round(1).to_dict()
    {'a': 0.8, 'b': 0.8, 'c': 0.8}
    """
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier(estimator) or is_regressor(estimator))):
        raise ConfigError(f"{estimator!r} is no scikit-learn classifier or regressor.")
    if folds is not None and folds < 2:
        raise ConfigError(f"folds should be 2 or more, got {folds}.")
    if time is not None:
        sample_domain = _periods(X, time, sample_domain)
    timed, own = _horizon(estimator, horizon)
    if timed:
        follow_up = follow_up_of(X, y, timed)
        y = follow_up["time"]
    given = read_arguments(X, y, sample_domain, sample_weight, groups)
    inputs = _safe_indexing(X, given.rows)
    task = _task(inputs, given.y, given.domain, is_classifier(estimator) and not timed)
    target = str(getattr(y, "name", None) or task.target)
    task = replace(task, target=target, weights=given.weights, cluster=given.cluster)
    task = replace(task, cluster=row_groups(_as_given(task, inputs)))
    subgroups = _subgroups(X, by)
    task = replace(task, subgroups=None if subgroups is None else subgroups[given.rows])
    if time is not None:
        task = replace(task, reading={"time_column": sample_domain.name})
    elif sample_domain is None:
        task = replace(task, domain=np.full(len(task.y), ONE_SITE, object))
    names = given.rows
    if timed:
        task = replace(task, inputs=task.inputs.set_axis(given.rows))
        task = at_horizon(task, follow_up[given.rows], timed)
        names = task.inputs.index.to_numpy()
    # A code such as -999 in y would spoil every score, whoever's estimator it is.
    settings = getattr(_last_step(estimator), "settings", None)
    task = with_settings(task, settings if isinstance(settings, dict) else {})
    task = replace(task, named=isinstance(X, pd.DataFrame))
    check_target(replace(task, named=False))
    coding = Coding.of(task, (), event)
    check_threshold(coding.classes, threshold)

    comparators = [BOOSTING, LINEAR, CONSTANT] if _is_table(inputs) else [CONSTANT]
    metadata = {"sample_domain": sample_domain, "sample_weight": sample_weight, "groups": groups}
    per_row = {
        name: np.broadcast_to(np.ravel(values), np.size(y))
        for name, values in metadata.items()
        if values is not None
    }
    labels = np.zeros(np.size(y), given.y.dtype)
    labels[given.rows] = given.y
    if own:
        labels = follow_up[["event", "time"]]
    elif timed:
        labels = np.zeros(len(y), np.int64)
        per_row["sample_weight"] = np.zeros(len(y))
        labels[names], per_row["sample_weight"][names] = task.y, task.weights
    design = Design(
        task=task,
        names=names,
        coding=coding,
        seed=random_state,
        name=type(_last_step(estimator)).__name__,
        attempt=partial(_attempt, estimator, X, labels, per_row),
        comparators=dict.fromkeys(comparators, model_settings("table", {})),
        scheme=scheme_of(task.domains, time is not None),
    )
    jobs = design.jobs(design.groups(folds))
    with holding_out():
        finishing = ({number: job.run()} for number, job in enumerate(jobs))
        held = gather(design, collect(finishing, len(jobs), "validating"), len(jobs))
    if time is None and isinstance(column := getattr(sample_domain, "name", None), str):
        held = replace(held, domain_column=column)
    has_probabilities = not task.classes or hasattr(estimator, "predict_proba")
    notes = [*given.warnings, *unscored_notes(held)]
    for text in notes:
        warnings.warn(text, CausalrepWarning, stacklevel=2)
    performance = Performance(replace(held, has_probabilities=has_probabilities))
    described = Table("", [])
    if _is_table(inputs):
        described = participants(
            replace(task, cluster=task.cluster if groups is not None else None), "These rows"
        )
    return Validation(performance, notes, threshold, described)


def _periods(inputs: Any, time: Any, sample_domain: Any) -> pd.Series:
    if sample_domain is not None:
        raise ConfigError("time stands in place of sample_domain. Give one of them.")
    check_aligned(X=inputs, time=time)
    times = pd.Series(time).infer_objects()
    if times.isna().any():
        raise DataError(f"{times.isna().sum():,} rows have no time. Leave them out.")
    return periods(times.rename(str(times.name or "time")))


def _subgroups(inputs: Any, by: Any) -> Array | None:
    """Return the columns that `by` names or holds."""
    if by is None:
        return None
    if isinstance(by, pd.Series | pd.DataFrame):
        check_aligned(X=inputs, by=by)
        check_consistent_length(inputs, by)
        return subgroup_values(pd.DataFrame(by))
    names = [by] if isinstance(by, str) else by
    if not (isinstance(inputs, pd.DataFrame) and isinstance(names, list | tuple)):
        raise ConfigError("by takes names of a data frame's columns, a Series or a DataFrame.")
    frame = inputs.rename(columns=str)
    return subgroup_values(frame[[find_name(name, frame, "column") for name in names]])


def _horizon(estimator: Any, given: float | None) -> tuple[Horizon | None, bool]:
    """Return any horizon, and whether the estimator, or one inside it, has that as its own."""
    parts = [estimator, *estimator.get_params().values()]
    own = {each.horizon for each in parts if hasattr(each, "_horizon")} - {None}
    times = own | {given} - {None}
    if len(times) > 1 or (times and not is_classifier(estimator)):
        raise ConfigError(
            "A time to event takes a classifier, and one horizon: its own if it has one."
        )
    return (Horizon.of(times.pop()) if times else None), bool(own)


def _is_table(inputs: Any) -> bool:
    is_matrix = isinstance(inputs, np.ndarray) and inputs.ndim == 2
    return is_matrix or isinstance(inputs, pd.DataFrame)


def _task(inputs: Any, y: Array, domain: Array, has_classes: bool) -> Task:
    """Return the rows as the comparators read them."""
    frame = pd.DataFrame(inputs if _is_table(inputs) else np.zeros((len(y), 1)))
    frame = frame.infer_objects().rename(columns=str)
    if not has_classes:
        return Task(frame, y.astype(np.float64), domain)
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    return Task(frame, codes, domain, tuple(map(str, classes)))


def _as_given(task: Task, inputs: Any) -> Task:
    """Return the task with inputs in which copies can be seen, where they are no table."""
    if _is_table(inputs):
        return task
    is_array = isinstance(inputs, np.ndarray) or sparse.issparse(inputs)
    return replace(task, inputs=inputs if is_array else pd.Series(list(inputs)))


def _attempt(
    estimator: Any, inputs: Any, y: Array, metadata: dict[str, Array], fold: Fold
) -> dict[str, Attempt]:
    """Fit a copy of the estimator in one fold, whose `names` are positions in these arguments."""
    rows = fold.names[fold.training]
    if y.dtype.names and (censored := fold.task.censored):  # It allows for censoring itself.
        is_trained = censored.is_in(fold.task.domain[fold.training])
        rows = np.sort(np.append(rows, censored.inputs.index[is_trained]))
    fitted = clone(estimator)
    of_rows = {name: values[rows] for name, values in metadata.items()}
    fit_with(fitted, _safe_indexing(inputs, rows), y[rows], **of_rows)
    predict = partial(_outputs, fitted, fold)
    held_out = _safe_indexing(inputs, fold.names[fold.scored])
    predicted = fold.predicted(predict(held_out))
    columns = {name: [at] for at, name in enumerate(fold.task.inputs) if _is_table(held_out)}
    found = importances(predict, held_out, columns, predicted, fold.domain, fold.count, fold.seed)
    return {type(_last_step(estimator)).__name__: Attempt(predicted, importances=found)}


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _outputs(fitted: Any, fold: Fold, inputs: Any) -> Array:
    """Return values of y, or logits. A classifier with no probabilities gives its scores."""
    with warnings.catch_warnings(action="ignore", category=CausalrepWarning):
        if not fold.task.classes:
            return np.reshape(fitted.predict(inputs), (-1, 1)).astype(np.float64)
        if hasattr(fitted, "predict_proba"):
            scores = np.log(np.maximum(fitted.predict_proba(inputs), LEAST_PROBABILITY))
        elif hasattr(fitted, "decision_function"):
            scores = fitted.decision_function(inputs)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        else:
            scores = (fitted.predict(inputs)[:, None] == fitted.classes_).astype(np.float64)
    if fold.task.follow_up is not None:
        return fold.widened(scores, [fold.task.classes[int(each)] for each in fitted.classes_])
    return fold.widened(scores, list(map(str, fitted.classes_)))
