"""Score one draw of a study: choose among candidates, and only then read the test domains."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from causalrep.core.dataset import NO_TARGET, Array
from causalrep.core.errors import ConfigError, DivergedError
from causalrep.core.files import read_json
from causalrep.core.stored import load_model
from causalrep.data.benchmark import Sample
from causalrep.data.storage import Unseen, load_unseen
from causalrep.evaluate import figure_data
from causalrep.evaluate.held_out import Finish, Predicted, predict_domains
from causalrep.evaluate.metrics import (
    RULES,
    Candidate,
    EvaluateSettings,
    domain_scores,
    select,
    select_by_oracle,
    with_variant,
)
from causalrep.evaluate.recovery import mccs, r2, recovery, state_means, within_classes
from causalrep.methods import AUTO
from causalrep.model.card import Card
from causalrep.model.model import with_bounds
from causalrep.model.storage import CARD
from causalrep.nn.rows import apply
from causalrep.pipeline.steps import read_causes, read_identified
from causalrep.pipeline.study import Draw, Run, Study, base_name
from causalrep.workflow.run import plugins_of


@dataclass
class Scored:
    """One seed of one row of the metrics. All but its `scores` is for the report and the plots.

    `rule` names what chose the run among its candidates, and `selection` says so in words.
    """

    run: Run
    selection: str
    rule: str = ""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    settings: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def row(self) -> str:
        method, _, variant = self.run.method.partition("@")
        variants = ",".join(filter(None, [variant, self.run.point, self.rule]))
        return f"{method}@{variants}" if variants else method


def score_draw(study: Study, draw: Draw) -> list[Scored]:
    """Score every method and baseline under each rule of selection."""
    oracle = EvaluateSettings(**study.section("evaluate")).oracle
    unseen = load_unseen(study.built(draw))
    if unseen.classes == NO_TARGET:
        by_row = study.finished_runs("latents", draw)
        return [_score_identifier(study, run, unseen) for (run,) in by_row.values()]
    results = []
    for kind in ("models", "baselines"):
        for row, runs in study.finished_runs(kind, draw).items():
            import_classes(row)
            try:
                rows = list(_score_row(study.folder(kind), runs, unseen, oracle))
            except DivergedError as error:
                raise DivergedError(f"{row}: {error}") from None
            if kind == "models":
                for scored in rows:
                    _add_phases(scored, study, unseen)
            results += rows
    return results


def import_classes(row: str) -> None:
    """Import a row that is named as `module:name`. Until then its stored classes are unknown."""
    if ":" in row:
        plugins_of(base_name(row))


def chosen_runs(folder: Path, runs: Sequence[Run]) -> dict[str, Run]:
    """Return the winner under each rule, among one method's runs on one draw."""
    whole = [run for run in runs if not run.left_out]

    def candidate(run: Run) -> Candidate:
        folds = [fold for fold in runs if fold.left_out and fold.candidate == run.candidate]
        records = (read_json(folder / each.path / "fit.json") for each in (run, *folds))
        validation, *left_out = (record["validation_error"] for record in records)
        return Candidate(validation, left_out)

    return {rule: whole[index] for rule, index in select([*map(candidate, whole)]).items()}


def _score_identifier(study: Study, run: Run, unseen: Unseen) -> Scored:
    """Score the latents of data that has no target."""
    identified = read_identified(study.folder("latents") / run.path)
    if identified.model is None:
        raise ConfigError(f"'{run.method}' returns no model, so held-out rows cannot be scored.")
    latents = identified.latents
    scored = Scored(run, RULES[""], warnings=latents.warnings, notes=latents.notes)
    scored.curves["identify"] = identified.history.curve
    z = apply(identified.model.encode, unseen.holdout.x, unseen.holdout.y, unseen.domain)
    all_latents = list(range(z.shape[1]))
    _add_recovery(scored, z, latents.content, None if latents.categorical else all_latents, unseen)
    return scored


@dataclass(frozen=True)
class _Predictor:
    """A run's stored model, its fit.json, and what gives its intervals."""

    run: Run
    model: Any
    record: dict[str, Any]
    finish: Finish | None = None

    @classmethod
    def read(cls, folder: Path, run: Run) -> "_Predictor":
        place = folder / run.path
        finish = partial(with_bounds, Card(**read_json(place / CARD)))
        return cls(run, load_model(place / "model"), read_json(place / "fit.json"), finish)

    def predict(self, samples: Mapping[str, Sample]) -> dict[str, Predicted]:
        return predict_domains(self.model, samples, self.record["oracle"], self.finish)


def _score_row(folder: Path, runs: list[Run], unseen: Unseen, oracle: bool) -> Iterator[Scored]:
    winners = chosen_runs(folder, runs)
    whole = [run for run in runs if not run.left_out]
    # Only an oracle sees how the candidates that lost do in the test domains.
    tested = whole if oracle else [run for run in whole if run in winners.values()]
    predictors = [_Predictor.read(folder, run) for run in tested]
    tests = [predictor.predict(unseen.test) for predictor in predictors]
    chosen = {rule: (tested.index(run), tests[tested.index(run)]) for rule, run in winners.items()}
    if oracle and len(whole) > 1:
        chosen["oracle"] = select_by_oracle(tests)
    for rule, (index, predicted) in chosen.items():
        predictor = predictors[index]
        yield _score_run(predictor, rule, predicted, unseen)
        # A baseline that searches for its latents is scored without that search too. A method's
        # encoder has a row of its own already.
        if predictor.record["content"] is not None and hasattr(predictor.model, "without_search"):
            run = replace(predictor.run, method=with_variant(predictor.run.method, "encoder"))
            record: dict[str, Any] = predictor.record | {"notes": {}, "curve": []}
            encoder = _Predictor(run, predictor.model.without_search, record)
            yield _score_run(encoder, rule, encoder.predict(unseen.test), unseen)


def _score_run(
    predictor: _Predictor, rule: str, tests: dict[str, Predicted], unseen: Unseen
) -> Scored:
    held = unseen.holdout
    record = predictor.record
    is_oracle = record["oracle"]
    scored = Scored(
        run=predictor.run,
        selection="oracle (sees the truth)" if is_oracle else RULES[rule],
        rule=rule,
        scores=domain_scores(predictor.predict({"train": held})["train"], tests),
        warnings=record["warnings"],
        notes=record["notes"],
        settings=[*filter(None, predictor.run.settings)],
        curves={"fit": record["curve"]},
    )
    if unseen.grid is not None and not is_oracle:
        scored.details["energy"] = figure_data.energy(predictor.model, unseen.grid)
    if is_oracle and unseen.content and held.z is not None:
        # The floor that any leak is read against.
        content, style = np.split(held.z, [unseen.content], axis=1)
        scored.scores["style_leak"] = {"test": r2(style, content)}
    if record["content"] is not None and unseen.content is not None:
        z = apply(predictor.model.encode, held.x)
        kept = list(range(record["content"] or z.shape[1]))
        _add_recovery(scored, z, record["content"], kept, unseen)
    return scored


def _add_phases(scored: Scored, study: Study, unseen: Unseen) -> None:
    """Add what a method's first two phases found."""
    details = scored.details
    identified = read_identified(study.folder("latents") / scored.run.after(1).path)
    latents = identified.latents
    causes = read_causes(study.folder("causes") / scored.run.after(2).path)
    scored.warnings = [*latents.warnings, *causes.warnings, *scored.warnings]
    if study.repeats_phases(scored.run.method):
        return
    scored.curves["identify"] = identified.history.curve
    details["causes"] = causes.model_dump()
    scored.notes = latents.notes | scored.notes
    if base_name(scored.run.method) == AUTO:
        scored.scores["shortcut_found"] = {"train": float(causes.finding is not None)}
        outcome = read_json(study.folder("models") / scored.run.path / "outcome.json")
        details["causes"]["choice"] = outcome["choice"]
    elif causes.over == "columns" or not causes.choice:  # A shortcut is no candidate for a cause.
        scored.scores["no_cause"] = {"train": float(not causes.kept)}
    held = unseen.holdout
    draws_images = held.x.ndim == 4 and hasattr(identified.model, "decode")
    if identified.model is None or (held.z is None and not latents.content and not draws_images):
        return  # Nothing to score, and nothing to draw.
    z = apply(identified.model.encode, held.x, held.y, unseen.domain)
    kept = None if latents.categorical else causes.kept
    sampled = figure_data.posterior_sample(identified.model, held.x, held.y, unseen.domain)
    _add_recovery(scored, z, latents.content, kept, unseen, sampled)
    if scored.run.draw != study.draws[0]:
        return  # The report shows no other.
    if latents.content and held.z is None:
        details["embedding"] = _embedding(identified.model, z, latents.content, unseen)
    if draws_images and apply(identified.model.decode, z[:1]).ndim == 4:  # Not features.
        details["swap"] = figure_data.style_swap(identified.model, held.x, z, causes.kept)
        details["traversals"] = figure_data.traversals(identified.model, held.x, z, causes)


def _embedding(model: Any, z: Array, content: int, unseen: Unseen) -> dict[str, Any]:
    """Lay out the held-out rows, whose latents are z, together with the test domains."""
    tests = list(unseen.test.values())
    z = np.concatenate([z, *(apply(model.encode, sample.x) for sample in tests)])
    y = np.concatenate([unseen.holdout.y, *(sample.y for sample in tests)])
    numbers = len(unseen.domains) + np.arange(len(tests))
    test_domain = np.repeat(numbers, [len(sample.y) for sample in tests])
    domain = np.concatenate([unseen.domain, test_domain])
    names = {
        "classes": unseen.classes,
        "domains": [*unseen.domains, *(f"{name} (unseen)" for name in unseen.test)],
    }
    return figure_data.embedding(z, content, y, domain) | names


def _add_recovery(
    scored: Scored,
    z: Array,
    content: int,
    kept: list[int] | None,
    unseen: Unseen,
    sampled: Array | None = None,
) -> None:
    """Score z against the true latents, if they are known.

    `kept` is None if z is a style state. The predictor then reads x, so no leak can be measured.
    `sampled` is a draw from the posteriors whose means are z, for the report.
    """
    true = unseen.holdout.z
    y = unseen.holdout.y
    if true is None:
        return
    only_style_is_known = unseen.content == 0
    if kept is None:
        true = true[:, unseen.content :]
        z = state_means(true, z[:, 0])
    if only_style_is_known:
        true = within_classes(true, y)
        z = within_classes(z, y)
    scores = mccs(true, z) if kept is None else recovery(true, unseen.content, z, content, kept)
    if only_style_is_known:
        # A shortcut of few values, less each class's mean, has ranks that mostly follow y.
        del scores["mcc_spearman"]
    scored.scores |= {name: {"test": value} for name, value in scores.items()}
    if kept is not None and not only_style_is_known:
        scatter = figure_data.scatter(true, unseen.content, z, content, y, unseen.domain, sampled)
        scored.details["scatter"] = scatter
