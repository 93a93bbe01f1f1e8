"""Fit a model of a user's own data, and estimate how it will do in a new domain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.folds import throwaway
from causalrep.data.images.files import site_of
from causalrep.data.images.store import ImageTask
from causalrep.data.task import Task
from causalrep.evaluate.held_out import BOOSTING, CONSTANT, LINEAR, HeldOut, Predicted, Standing
from causalrep.evaluate.importance import importances
from causalrep.evaluate.metrics import RULES, Scores, domain_scores, summarise
from causalrep.methods import AUTO
from causalrep.model.drift import is_training_site, signatures_of
from causalrep.model.equation import as_equation, has_equation
from causalrep.model.model import EQUATION, Model, allow_for_new_sites
from causalrep.workflow.cross_validation import (
    Attempt,
    Coding,
    Design,
    Fold,
    FoldResult,
    Job,
    deal,
    gather,
    scheme_of,
    unscored_notes,
)
from causalrep.workflow.fitting import (
    ERM,
    ModelSettings,
    check_task,
    fewest_domains,
    fit_model,
    model_settings,
)
from causalrep.workflow.run import ESTIMATOR
from causalrep.workflow.subgroups import shareable
from causalrep.workflow.workers import map_runs, worker_count

MOST_FOLDS = 10  # With more domains than this, several are held out at once.
MOST_ROWS = 50_000  # Of the fits that only serve as estimates.
# `auto` fits a table of no more cells in less time than a worker takes to import the libraries.
SMALL_TABLE = 50_000
IN_TURN = "in_turn"


class Assessment(NamedTuple):
    """A model of all the training domains, and how it and its comparators do in others.

    Attributes
    ----------
    model : Model
    metrics : dict
        Row → metric → split → figures. Given test domains, the plain rows score those, and the
        rows of the training domains that were held out in turn are named `method@in_turn`.
    tested : HeldOut or None
        The predictions for the test domains.
    in_turn : HeldOut or None
        Those for each training domain, by models that were fitted without it.
    warnings : list of str
        What the splits left out, and what was noticed in the rows. They may quote any cell, so
        they are said and never stored with the model.
    """

    model: Model
    metrics: dict[str, Any]
    tested: HeldOut | None
    in_turn: HeldOut | None
    warnings: list[str]


def fit_and_assess(
    task: Task,
    test: list[str],
    method: str,
    values: Mapping[str, Any],
    seed: int,
    folds: int = MOST_FOLDS,
    event: object = None,
) -> Assessment:
    """Fit a model of the training domains, and try it and its comparators in other domains.

    The training domains are held out in at most so many `folds`. `event` names the class whose
    risk is reported, if it is not to be the usual one.
    """
    settings = model_settings(task.kind, values)
    trained = [name for name in task.domains if name not in test]
    are_periods = "time_column" in task.reading
    if are_periods and test and min(test) < max(trained):
        raise DataError(
            f"The test period '{min(test)}' is earlier than '{max(trained)}', and would be "
            "predicted from its future. Make every later period a test period too."
        )
    design = Design(
        task=task,
        names=row_names(task),
        coding=Coding.of(task, test, event),
        seed=seed,
        name=method,
        attempt=partial(_attempt, method, settings),
        comparators=_comparators(task, method, settings),
        scheme=scheme_of(trained, are_periods),
        skips_failures=True,
    )
    # Copies are looked for once, among all the rows, and each fold keeps to what was found.
    whole = design.fold(test)
    sample = np.sort(np.random.default_rng(seed).permutation(whole.training)[:MOST_ROWS])
    thinned = replace(design, task=_thinned(whole, sample), names=whole.names[sample])
    groups = held_out_groups(thinned.task.domains, folds)
    if folds and design.scheme != "sites":
        groups = thinned.groups()
    design = replace(design, task=whole.task, names=whole.names)
    if groups and not test:  # The folds give all the comparators' figures.
        design = replace(design, comparators={})
    final, *results = _run(Job(design, test), thinned.jobs(groups), settings)

    model = final.attempts[method].model
    assert model
    model.card.event = design.coding.event
    warnings = whole.warnings + [text for each in (final, *results) for text in each.warnings]
    fitted = [result for result in results if result.attempts]
    if len(fitted) < len(results):
        model.card.warnings.append(
            f"Of {len(results)} folds of the validation, "
            f"{len(results) - len(fitted)} gave no estimate, as no model could be fitted to the "
            "rows that were left."
        )
    labels = _labels(task, method, settings)
    tested = in_turn = None
    if test:
        standings = {
            name: Standing.TRAINED if site_of(name) == name else Standing.SET_ASIDE
            for name in test
            if is_training_site(model.card, site_of(name))
        }
        tested = gather(design, [final], 0)
        tested = replace(tested, labels=labels, standings=standings, unscored=whole.unscored)
    scores = _scores(tested, [final], final, task) if test or not fitted else {}
    if fitted:
        in_turn = replace(gather(design, fitted, len(groups)), labels=labels)
        if design.scheme != "rows":
            allow_for_new_sites(model.card, in_turn.ours.values())
        warnings += unscored_notes(in_turn)
        suffix = f"@{IN_TURN}" if test else ""
        by_model = _scores(in_turn, fitted, final, task)
        scores |= {name + suffix: each for name, each in by_model.items()}
    metrics = {row: summarise([each], RULES[""], None) for row, each in scores.items()}
    return Assessment(model, metrics, tested, in_turn, warnings)


def _thinned(whole: Fold, sample: Array) -> Task:
    """Return a sample of the training rows, with as large a share of any censored ones."""
    task = whole.task.take(sample)
    if censored := task.censored:
        draws = np.random.default_rng(whole.seed).random(len(censored.y))
        rows = np.flatnonzero(draws < len(sample) / len(whole.training))
        task = replace(task, censored=censored.take(rows))
    return task


def held_out_groups(domains: list[str], folds: int = MOST_FOLDS) -> list[list[str]]:
    """Deal the domains into the groups that are held out. Two must always be left to train on."""
    if len(domains) < 3 or not folds:
        return []
    return deal(domains, 3 if len(domains) == 3 else folds)


def row_names(task: Task) -> Array:
    """Return what a user calls each row: an image's name, or its number in a table or array."""
    if isinstance(task, ImageTask):
        return np.array(task.index.names, object)[task.inputs]
    return task.inputs.index.to_numpy() if task.kind == "table" else np.arange(len(task.y))


def _comparators(task: Task, method: str, settings: ModelSettings) -> dict[str, ModelSettings]:
    """Return the plainer models that suit the task. Only ERM keeps the user's estimator."""
    names = [ERM]
    if task.kind == "table" and settings.fit.get(ESTIMATOR) is not None:
        names.append(BOOSTING)
    if task.kind != "pixels":
        names.append(LINEAR)
    same_learner = settings.model_copy(update={"baseline": {}})
    plain = same_learner.model_copy(update={"fit": settings.fit | {ESTIMATOR: None}})
    return {
        name: same_learner if name == ERM else plain
        for name in [*names, CONSTANT]
        if name != method
    }


def _labels(task: Task, method: str, settings: ModelSettings) -> dict[str, str]:
    """Say which learner `erm` stands for here, as that depends on the input."""
    erm = "gradient boosting" if task.kind == "table" else "a neural network"
    if settings.fit.get(ESTIMATOR) is not None:
        erm = "your estimator on all inputs"
    return {ERM: erm, EQUATION: "the equation"} | {method: "this model"}


def _attempt(method: str, settings: ModelSettings, fold: Fold) -> dict[str, Attempt]:
    """Fit the method in one fold. Only the final fit hands back its model."""
    training = fold.task.within(set(fold.task.domains) - set(fold.test))
    check_task(training, fewest_domains(method, training.shortcut is not None))
    with throwaway(bool(fold.count)):
        model = fit_model(fold.benchmark, method, settings, fold.seed)
    attempt = fold.attempt(model)
    if attempt.predicted is not None and model.card.table:
        attempt = attempt._replace(importances=_importances(model, fold, attempt.predicted))
    if not fold.count:
        model.card.signatures = signatures_of(model.parts["model"], fold.benchmark.train)
        attempt = attempt._replace(model=model)
    if fold.test and has_equation(model):
        return {method: attempt, EQUATION: fold.attempt(as_equation(model))}
    return {method: attempt}


def _importances(model: Model, fold: Fold, predicted: Predicted) -> dict[str, float]:
    """Return the importance of each column that the model reads, among the held-out rows."""
    card = model.card
    assert card.table
    names = np.array([column.name for column in card.table.columns])
    columns = {name: np.flatnonzero(names == name) for name in card.needed if name in names}

    def predict(x: Array) -> Array:
        return fold.widened(model.predict_encoded(x).outputs, fold.benchmark.classes)

    return importances(predict, fold.x, columns, predicted, fold.domain, fold.count or 1, fold.seed)


def _run(final: Job, folds: list[Job], settings: ModelSettings) -> list[FoldResult]:
    task = final.design.task
    fine_tunes = task.kind == "pixels" and settings.predictor.network.trunk == "features"
    workers = worker_count(uses_backbone=fine_tunes)
    is_plain_auto = final.design.name == AUTO and settings.fit.get(ESTIMATOR) is None
    if is_plain_auto and task.kind == "table" and task.inputs.size <= SMALL_TABLE:
        workers = 1
    if len(task.y) <= MOST_ROWS:
        return map_runs(Job.run, [final, *folds], "fitting", workers)
    # No worker gets a copy of all the rows, so memory hardly grows with the cores.
    results = map_runs(Job.run, [final], "fitting", workers=1)
    return results + (map_runs(Job.run, folds, "holding out", workers) if folds else [])


def _scores(
    held: HeldOut | None, results: Sequence[FoldResult], final: FoldResult, task: Task
) -> dict[str, Scores]:
    """Return each model's scores. The split `train` has the error on the validation rows.

    The method measures that error in its `final` fit alone, and its equation has none.
    """
    main = "accuracy" if task.classes else "mse"
    shown = shareable(held)  # These scores lie in the model's folder.
    by_model = {}
    for name in results[0].attempts:
        scores = domain_scores(None, shown.models[name], shown.aside) if shown else {}
        if name != EQUATION:
            fits = [final] if name in final.attempts else results
            error = float(np.mean([each.attempts[name].error for each in fits]))
            scores[main] = {"train": 1 - error if task.classes else error, **scores.get(main, {})}
        by_model[name] = scores
    return by_model
