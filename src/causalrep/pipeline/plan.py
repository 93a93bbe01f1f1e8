"""A study's plan: what each stage that trains will run, told from params.yaml alone.

`check` takes the stages' fingerprints from the plan, and the stages key their kept runs by it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from causalrep.core import plugins
from causalrep.core.config import merge
from causalrep.core.plugins import Plugin
from causalrep.methods import PHASES, find_baseline, find_method, identifier_of, is_identifier
from causalrep.pipeline import steps
from causalrep.pipeline.dependencies import fingerprint, modules_of
from causalrep.pipeline.study import Run, Study, base_name, expand_grids
from causalrep.workflow.run import ESTIMATOR, MethodSettings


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


def plan(study: Study, stage: str) -> list[Task]:
    """List the tasks of identify, discover, fit or baseline."""
    if stage == "baseline":
        return [task for row in study.entry["baselines"] for task in baseline_tasks(study, row)]
    methods = study.entry["methods"]
    if stage != "identify":
        methods = [name for name in methods if not is_identifier(name)]
    task_of = {"identify": _identify, "discover": _discover, "fit": _fit}[stage]
    return [task_of(study, run) for method in methods for run in _branches(study, method, stage)]


def baseline_tasks(study: Study, row: str) -> list[Task]:
    """List the tasks of one entry under `baselines`.

    Its key is the baseline's name, with `@variant` if the study lists it twice. Its value holds the
    options, and may hold `predictor` (laid over the study's) and `candidates`.
    """
    name = base_name(row)
    where = f"studies.{study.name}.baselines.{row}"
    plugin, _ = find_baseline(name, {}, where)
    values = dict(study.entry["baselines"][row])
    candidates = expand_grids(values.pop("candidates", [{}]), f"{where}.candidates")
    tasks = []
    for point in study.runs.points:
        for run in Run(row, point).branches(candidates):
            predictor, options = study.predictor(point, merge(values, run.settings[0]), where)
            settings = MethodSettings(predictor, baseline=options)
            tasks.append(Task(run, "baseline", name, settings, [plugin], settings))
    return tasks


def _branches(study: Study, method: str, last_phase: str) -> list[Run]:
    """List a method's runs at each point, for each choice of candidates up to a phase."""
    runs = [Run(method, point) for point in study.runs.points]
    for phase in PHASES:
        candidates = study.candidates(phase, method)
        runs = [branch for run in runs for branch in run.branches(candidates)]
        if phase == last_phase:
            break
    return runs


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
