"""The stages that train: identify, discover, fit and baseline.

A stage's plan is a list of tasks, which follows from params.yaml alone. `check` takes the stage's
fingerprint from it. The stage runs each task on each draw of the data, unless that run is kept.
"""

import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from causalrep.core import plugins
from causalrep.core.config import merge
from causalrep.core.files import atomic, read_json, write_json
from causalrep.core.plugins import Plugin
from causalrep.data.storage import domain_names, load_training, read_reading, training_files
from causalrep.methods import PHASES, find_baseline, find_method, identifier_of, is_identifier
from causalrep.pipeline import steps
from causalrep.pipeline.dependencies import fingerprint, modules_of
from causalrep.pipeline.kept import Job, finished
from causalrep.pipeline.study import Run, Study, base_name, expand_grids
from causalrep.workflow.progress import working
from causalrep.workflow.run import ESTIMATOR, MethodSettings

FOLDERS = {"identify": "latents", "discover": "causes", "fit": "models", "baseline": "baselines"}
# Past these, a step is more arithmetic than overhead, and seeds do better on separate cores.
MOST_STACKED_COLUMNS = 32
MOST_STACKED_ROWS = 100_000


@dataclass(frozen=True)
class Task:
    """A method or a baseline at one setting, in one stage. It is run on each draw of its point.

    `action` is a method of `Step`, and `name` is what that runs. `settings` hold only the keys that
    it reads, so that no other key trains it again. `card` has them all, for a model's card.
    """

    run: Run
    action: str
    name: str
    settings: MethodSettings
    plugins: list[Plugin]
    card: MethodSettings | None = None

    @property
    def code(self) -> list[str]:
        """The modules that its work starts from."""
        code = [steps.__name__, *(plugin.module for plugin in self.plugins)]
        if estimator := self.settings.fit.get(ESTIMATOR):
            # An estimator may take the place of the method's fitter, or of a part of it.
            code += [*modules_of(plugins.FITTER), *_module_named_in(estimator)]
        return code + _module_named_in(self.settings.baseline) + _module_named_in(self.name)

    def fingerprint(self) -> str:
        """Return its hash. Two methods that share an identifier and its settings share this too."""
        names = [plugin.name for plugin in self.plugins]
        return fingerprint(self.code, [self.action, self.name, names, self.settings.as_json()])

    @property
    def stacks(self) -> bool:
        return any(plugin.stacks for plugin in self.plugins[-1:])

    @property
    def is_oracle(self) -> bool:
        return self.action == "baseline" and self.plugins[0].is_oracle


def plan(study: Study, stage: str, points: Sequence[str] = ()) -> list[Task]:
    """List a stage's tasks, at all the points of the study's sweep or at those given."""
    points = points or study.runs.points
    if stage == "baseline":
        return [task for row in study.entry.baselines for task in _baseline(study, row, points)]
    rows = [row for row in study.entry.methods if stage == "identify" or not is_identifier(row)]
    runs = [Run(row, point) for row in rows for point in points]
    for phase in PHASES:
        runs = [each for run in runs for each in run.branches(study.candidates(phase, run.method))]
        if phase == stage:
            break
    task_of = {"identify": _identify, "discover": _discover, "fit": _fit}[stage]
    return [task_of(study, run) for run in runs]


def _baseline(study: Study, row: str, points: Sequence[str]) -> Iterator[Task]:
    """Yield the tasks of an entry that holds a baseline's options, `predictor` and `candidates`."""
    name = base_name(row)
    where = f"studies.{study.name}.baselines.{row}"
    plugin, _ = find_baseline(name, {}, where)
    values = dict(study.entry.baselines[row])
    candidates = expand_grids(values.pop("candidates", [{}]), where)
    for point in points:
        for run in Run(row, point).branches(candidates):
            predictor, options = study.predictor(point, merge(values, run.settings[0]), where)
            settings = MethodSettings(predictor, baseline=options)
            yield Task(run, "baseline", name, settings, [plugin], settings)


def _identify(study: Study, run: Run) -> Task:
    plugin = plugins.find(plugins.IDENTIFIER, identifier_of(study.method(run.method)))
    section = study.section("identify", run.point, run.settings[-1])
    predictor, _ = study.predictor(run.point, {})
    settings = MethodSettings(predictor, identify=_only(plugin.keys, section))
    return Task(run, "identify", plugin.name, settings, [plugin])


def _discover(study: Study, run: Run) -> Task:
    plugin = plugins.find(plugins.DISCOVERER, find_method(study.method(run.method)).discover)
    section = study.section("discover", run.point, run.settings[-1])
    settings = MethodSettings(discover=_only(plugin.keys, section))
    return Task(run, "discover", plugin.name, settings, [plugin])


def _fit(study: Study, run: Run) -> Task:
    identify, discover, fit = run.settings
    predictor, fit = study.predictor(run.point, fit)
    whole = MethodSettings(
        predictor=predictor,
        identify=study.section("identify", run.point, identify),
        discover=study.section("discover", run.point, discover),
        fit=study.section("fit", run.point, fit),
    )
    method = find_method(study.method(run.method))
    identifier = plugins.find(plugins.IDENTIFIER, method.identify)  # The fitter may run its model.
    fitter = plugins.find(plugins.FITTER, method.fit)
    settings = MethodSettings(predictor, fit=_only([*fitter.keys, ESTIMATOR], whole.fit))
    return Task(run, "fit", study.method(run.method), settings, [identifier, fitter], whole)


def _only(keys: Iterable[str], section: Mapping[str, Any]) -> dict[str, Any]:
    return {key: section[key] for key in keys if key in section}


def _module_named_in(given: Any) -> list[str]:
    """List the module of a name such as `sklearn.svm:SVC`, which may stand under the key `name`."""
    name = str(given.get("name", "") if isinstance(given, Mapping) else given)
    return [name.partition(":")[0]] if ":" in name and "+" not in name else []


def train(stage: str, name: str) -> None:
    """Write a stage's folder for a study, whole or not at all."""
    study = Study.named(name)
    title = f"{name} {FOLDERS[stage]}"
    target = study.folder(FOLDERS[stage])
    is_small = cache(partial(_is_small, study))
    planned = []
    stacks = []
    jobs = []
    for task in plan(study, stage):
        runs = _runs(study, task)
        planned += [(task, run) for run in runs]
        size = study.runs.stack if task.stacks and is_small(task.run.point) else 1
        for stack in _stacks(runs, study.runs.first_seed, size):
            stacks.append(stack)
            jobs.append(_job(study, task, stack))

    is_brief = stage == "discover"
    with atomic(target) as folder, finished(jobs, title, study.workers(), is_brief) as results:
        for stack, result in zip(stacks, results, strict=True):
            for number, run in enumerate(stack):
                shutil.copytree(result / str(number), folder / run.path)
        write_json(folder / "runs.json", [asdict(run) for _, run in planned])
        if any(task.card for task, _ in planned):
            with working(f"{name} cards"):
                _write_cards(study, planned, folder)
    _print_warnings(study, target, [run for _, run in planned])


identify = partial(train, "identify")
discover = partial(train, "discover")
fit = partial(train, "fit")
baseline = partial(train, "baseline")


def _runs(study: Study, task: Task) -> list[Run]:
    """List a run for each draw, and with `leave_one_out` one more for each training domain."""
    runs = []
    for draw in (draw for draw in study.draws if draw.point == task.run.point):
        domains = domain_names(study.built(draw)) if study.runs.leave_one_out else []
        for left_out in ("", *domains):
            runs.append(replace(task.run, seed=draw.seed, fold=draw.fold, left_out=left_out))
    return runs


def _is_small(study: Study, point: str) -> bool:
    draw = next(draw for draw in study.draws if draw.point == point)
    data = load_training(study.built(draw))
    is_narrow = not data.is_image and data.shape[0] <= MOST_STACKED_COLUMNS
    return is_narrow and len(data) <= MOST_STACKED_ROWS


def _stacks(runs: Sequence[Run], first_seed: int, size: int) -> list[list[Run]]:
    """Group up to `size` runs that differ only in their seed, to train as one model.

    The groups depend on the study alone, and not on the workers or on what is kept, so neither
    does a result.
    """
    stacks = defaultdict(list)
    for run in runs:
        stacks[(run.seed - first_seed) // size, run.fold, run.left_out].append(run)
    return list(stacks.values())


def _job(study: Study, task: Task, stack: Sequence[Run]) -> Job:
    parts = []
    inputs = []
    for run in stack:
        draw = study.built(run.draw)
        step = steps.Step(task.name, task.settings, run.seed, draw, run.left_out, task.is_oracle)
        inputs += training_files(draw, task.is_oracle, run.left_out)
        if task.action in ("discover", "fit"):
            step = replace(step, latents=study.folder("latents") / run.after(1).path)
            inputs.append(step.latents)
        if task.action == "fit":
            step = replace(step, causes=study.folder("causes") / run.after(2).path)
            inputs.append(step.causes)
        parts.append(step)
    first = stack[0]
    seeds = [run.seed for run in stack]
    return Job(
        title=first.describe(f"seeds {seeds[0]} to {seeds[-1]}") if stack[1:] else str(first),
        work=partial(steps.run_together, task.action, parts),
        code=task.code,
        identity=[task.fingerprint(), seeds, first.left_out],
        inputs=inputs,
        runs=len(stack),
    )


def _write_cards(study: Study, planned: Sequence[tuple[Task, Run]], folder: Path) -> None:
    """Give each run that saw all the training domains a card, so that it predicts like any model.

    Cards are no part of a kept run, so a change to how files are read retrains nothing. The
    outputs for single rows, which a card sums up, stay with the kept run alone.
    """
    from causalrep.model.building import build_model  # Here, as the first phases need neither.
    from causalrep.model.storage import write_card

    rows_of = lru_cache(maxsize=2)(load_training)
    for task, run in sorted(planned, key=lambda pair: pair[1].draw):
        place = folder / run.path
        if task.card and not run.left_out:
            draw = study.built(run.draw)
            data = rows_of(draw, oracle=task.is_oracle)
            outcome = steps.read_outcome(place)
            model = build_model(outcome, data, read_reading(draw), task.card.as_json(), run.seed)
            write_card(model, place)
            steps.write_causes(model.causes, place)
        (place / steps.HELD_OUT).unlink(missing_ok=True)


def _print_warnings(study: Study, folder: Path, runs: Sequence[Run]) -> None:
    counts = Counter(
        (run.method, text)
        for run in runs
        for text in read_json(folder / run.path / "warnings.json")
    )
    for (method, text), count in counts.items():
        print(f"WARNING {study.name}, {method} ({count}×): {text}", file=sys.stderr)
