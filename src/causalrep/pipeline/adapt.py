"""Adapt a study's models to each of its test domains, to store them or to score them.

Only this code lets a model learn from a test domain. Adapting is quick, so evaluation does it
afresh, and does not wait for the stage that stores the models.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from causalrep.core.dataset import Array
from causalrep.core.files import atomic, file_name, write_json
from causalrep.data.benchmark import Sample
from causalrep.data.storage import load_test, unseen_names
from causalrep.evaluate.held_out import Predicted
from causalrep.evaluate.metrics import (
    adapted_selection,
    adapted_variant,
    domain_scores,
    with_variant,
)
from causalrep.model.adapting import adapted, ready_to_adapt
from causalrep.model.model import Model, bounds_of
from causalrep.model.storage import read_model, write_model
from causalrep.pipeline.scoring import Scored, chosen_runs, import_classes
from causalrep.pipeline.study import Draw, Run, Study
from causalrep.workflow.workers import map_runs

RECORD = "adaptation.json"


@dataclass(frozen=True)
class Adapted:
    """A run's model, adapted to one test domain with up to so many of its `labels`.

    `labelled` lists the rows of the domain's `sample` whose labels it read.
    """

    run: Run
    labels: int
    domain: str
    sample: Sample
    labelled: Array
    model: Model
    record: dict[str, Any]


def run(name: str) -> None:
    """Store the adapted models of a study that has the key `adapt`."""
    study = Study.named(name)
    with atomic(study.folder("adapted")) as folder:
        folder.mkdir()
        if study.entry.adapt:
            store = partial(_store, study, folder)
            map_runs(store, study.draws, f"{name} adaptation", study.workers(), is_brief=True)


def _store(study: Study, folder: Path, draw: Draw) -> None:
    for each in _adapt(study, draw):
        place = folder / each.run.path / adapted_variant(each.labels) / file_name(each.domain)
        write_model(each.model, place)
        write_json(place / RECORD, each.record | {"labelled": each.labelled.tolist()})


def score_adapted(study: Study, draw: Draw) -> list[Scored]:
    """Score each adapted model in its own test domain. A row of the metrics joins the domains."""
    rows = defaultdict(list)
    for each in _adapt(study, draw):
        rows[each.run.method, each.labels].append(each)
    results = []
    for (method, labels), domains in rows.items():
        tests = {each.domain: test for each in domains if (test := _predict_unread(each))}
        accounts = {each.domain: " ".join(each.record["account"]) for each in domains}
        renamed = replace(domains[0].run, method=with_variant(method, adapted_variant(labels)))
        scored = Scored(renamed, adapted_selection(labels), scores=domain_scores(None, tests))
        scored.details = {"unadapted": method, "accounts": accounts}
        results.append(scored)
    return results


def _predict_unread(each: Adapted) -> Predicted | None:
    """Predict all rows but those whose labels the model has read, and the rest of their groups."""
    sample = each.sample
    group = np.arange(len(sample.y)) if sample.cluster is None else sample.cluster
    unread = np.flatnonzero(~np.isin(group, group[each.labelled]))
    if not len(unread):
        return None
    prediction = each.model.predict_encoded(sample.x[unread])
    offset = each.model.card.target_offset
    bounds = bounds_of(each.model.card, prediction)
    return Predicted(
        prediction.outputs - offset,
        sample.y[unread],
        bounds=None if bounds is None else bounds - offset,
    )


def _adapt(study: Study, draw: Draw) -> Iterator[Adapted]:
    """Adapt the candidate of each method that the training domains chose."""
    if not (settings := study.entry.adapt):
        return
    fitted = study.folder("models")
    runs = study.finished_runs("models", draw)
    for method in settings.methods or study.entry.methods:
        import_classes(method)
        chosen = chosen_runs(fitted, runs[method])[""]
        model = read_model(fitted / chosen.path)
        for domain in unseen_names(study.built(draw)):
            sample = load_test(study.built(draw), domain)
            prediction = ready_to_adapt(model).predict_encoded(sample.x)
            for labels in settings.labels:
                labelled = _labelled_rows(sample, labels, draw.seed)
                y = np.full(len(sample.y), np.nan)
                y[labelled] = sample.y[labelled]
                if model.card.classes:  # A class that training lacked cannot be learned.
                    y[y >= len(model.card.classes)] = np.nan
                y += model.card.target_offset
                local, adaptation = adapted(model, prediction, y, [domain] * len(y))
                record = adaptation.model_dump(include={"changes", "account"})
                yield Adapted(chosen, labels, domain, sample, labelled, local, record)


def _labelled_rows(sample: Sample, labels: int, seed: int) -> Array:
    """Draw the rows whose labels are read, a group at a time, up to half of the domain."""
    rows = len(sample.y)
    cluster = np.arange(rows) if sample.cluster is None else sample.cluster
    group = np.unique(cluster, return_inverse=True)[1]
    drawn = np.random.default_rng(seed).permutation(group.max() + 1)
    order = np.argsort(np.argsort(drawn)[group], kind="stable")
    return np.sort(order[: min(labels, rows // 2)])
