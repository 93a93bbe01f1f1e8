"""Refuse a bad params.yaml before anything trains, and take each stage's fingerprint.

A fingerprint is a small file that changes with the code and the settings of one stage of one
study. DVC watches it in place of source files and params, so an edit makes stale what it reaches.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from causalrep.core import plugins
from causalrep.core.config import Settings, parse, suggest
from causalrep.core.errors import ConfigError
from causalrep.core.files import atomic, sha256, write_text
from causalrep.core.suits import Target, Traits
from causalrep.core.training import PredictorSettings
from causalrep.data.downloads import DOWNLOADS, PHOTO_DOWNLOADS
from causalrep.data.images.store import FeatureSettings
from causalrep.data.sources import Recipe, SplitSettings, read_recipe
from causalrep.evaluate.metrics import EvaluateSettings
from causalrep.fit.estimator import EstimatorSettings, check_estimator, check_storable
from causalrep.methods import PHASES, find_baseline, find_method, is_identifier, phase_plugins
from causalrep.pipeline import CHECKED, PARAMS, Stage
from causalrep.pipeline.dependencies import content_digest, fingerprint, imported, source_digest
from causalrep.pipeline.study import Params, Study, base_name, read_params
from causalrep.pipeline.training import plan
from causalrep.workflow.run import ESTIMATOR, check_fit_section, check_suits

# The sections that have one class of settings. A phase's is read by its plug-ins.
PLAIN_SECTIONS: dict[str, type[Settings]] = {
    "data": SplitSettings,
    "predictor": PredictorSettings,
    "evaluate": EvaluateSettings,
}
FEATURES = "data/features/"


def run() -> None:
    checksum = sha256(PARAMS)
    found = fingerprints(check_params(read_params()))
    with atomic(Path("data/code")) as folder:
        for name, value in found.items():
            path = folder / f"{name}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(f'"{value}"\n'.encode())
    write_text(CHECKED, checksum)


def fingerprints(params: Params) -> dict[str, str]:
    """Return the fingerprint of each stage, under a name such as `report` or `fit/quick_sem`."""
    # A download is checked against its checksums, so no library's version can change it.
    files, _ = imported([Stage("download").module])
    found = {"download": source_digest(files), "report": _fingerprint("report")}
    # DVC watches the params of each set of features, but not the weights in a backbone's folder.
    weights = {str(entry.get("backbone")) for entry in params.features.values()}
    folders = [{"backbone": name} for name in sorted(weights) if Path(name).is_dir()]
    found["features"] = _fingerprint("features", settings=folders)
    for name, entry in params.studies.items():
        of_study = _study_fingerprints(Study(name, entry, params.defaults))
        found |= {f"{stage}/{name}": value for stage, value in of_study.items()}
    return found


def _study_fingerprints(study: Study) -> dict[str, str]:
    entry = study.entry
    runs = entry.runs
    draws = [runs.points, runs.first_seed, runs.seeds, runs.leave_one_out]
    sections = [study.section("data", point) for point in runs.points]
    sources = [read_recipe(section, "data").source.module for section in sections]
    found = {"data": _fingerprint("data", sources, [sections, entry.input, draws])}

    models = []  # Adapting and scoring run the stored models, whose code is their plug-ins'.
    for stage in (*PHASES, "baseline"):
        tasks = plan(study, stage)
        keys = [
            [asdict(task.run), task.fingerprint(), task.card and task.card.as_json()]
            for task in tasks
        ]
        found[stage] = _fingerprint(stage, settings=[keys, draws, runs.stack])
        models += [module for task in tasks if stage != "discover" for module in task.code]

    adapt = entry.adapt and [entry.adapt.model_dump(), entry.methods]
    found["adapt"] = _fingerprint("adapt", models if adapt else [], adapt)
    shown = [study.section("evaluate"), entry.suite, runs.changes, adapt]
    found["evaluate"] = _fingerprint("evaluate", models, shown)
    return found


def _fingerprint(stage: str, modules: Sequence[str] = (), settings: Any = None) -> str:
    script = content_digest(Path("stages", f"{stage}.py"))
    return fingerprint([Stage(stage).module, *modules], [script, settings])


def check_params(values: Mapping[str, Any]) -> Params:
    """Refuse a bad key or value, and a method or a baseline that does not suit its study's data."""
    params = parse(Params, values)
    for section, defaults in params.defaults:
        if section in PHASES:
            _check_section(section, defaults, f"defaults.{section}")
        else:
            parse(PLAIN_SECTIONS[section], defaults, f"defaults.{section}")
    for download in params.downloads:
        _choice(download, [*DOWNLOADS, *PHOTO_DOWNLOADS], "downloads")
    for name, entry in params.features.items():
        where = f"features.{name}"
        _check_input(parse(FeatureSettings, entry, where).images, params, f"{where}.images")

    for name, study in params.studies.items():
        _choice(study.suite, params.suites, f"studies.{name}.suite")
        _check_input(study.input, params, f"studies.{name}.input")
        check_study(Study(name, study, params.defaults), params.features)
    adapting = [name for name, study in params.studies.items() if study.adapt]
    for name in params.adaptations:
        _choice(name, adapting, "adaptations (studies that have the key `adapt`)")
    for suite in set(params.suites) - {study.suite for study in params.studies.values()}:
        raise ConfigError(f"suites: no study belongs to '{suite}'.")
    return params


def _check_input(path: str, params: Params, where: str) -> None:
    """A path is the user's own, or the output of a stage that params.yaml lists."""
    for folder, listing in (("data/raw/", "downloads"), (FEATURES, "features")):
        if path.startswith(folder):
            listed = getattr(params, listing)
            if (name := path.removeprefix(folder)) not in listed:
                raise ConfigError(f"{where}: add '{name}' to `{listing}`. {suggest(name, listed)}")
            return
    if not path or not Path(path).exists():
        raise ConfigError(f"{where}: there is no file or folder {path}.")


def check_study(study: Study, features: Mapping[str, Any] | None) -> None:
    """Check one study. With no `features`, its data is not looked at, and need not be there."""
    entry = study.entry
    where = f"studies.{study.name}"
    has_no_target = any(map(is_identifier, entry.methods))
    parse(EvaluateSettings, study.section("evaluate"), f"{where}.evaluate")
    for point, sections in entry.runs.changes.items():
        if any("candidates" in values for values in sections.values()):
            place = f"{where}.runs.sweep.{point}"
            raise ConfigError(f"{place}: candidates belong in the study's own sections.")
    if entry.adapt:
        if has_no_target or not entry.methods:
            raise ConfigError(f"{where}.adapt: the study has no method that predicts.")
        for method in entry.adapt.methods:
            _choice(method, entry.methods, f"{where}.adapt.methods")

    for point in entry.runs.points:
        recipe = read_recipe(study.section("data", point), f"{where}.data")
        if recipe.download and entry.input != f"data/raw/{recipe.download}":
            raise ConfigError(f"{where}.input: this source needs 'data/raw/{recipe.download}'.")
        study.predictor(point, {})
        traits = None if features is None else _traits(recipe, entry.input, features)
        if has_no_target:
            _check_identifiers(study, point, traits, where)
        else:
            _check_methods(study, point, traits, where)
            _check_baselines(study, point, traits, f"{where}.baselines")


def _traits(recipe: Recipe, path: str, features: Mapping[str, Any]) -> Traits | None:
    """Tell what a study's data is like, without any download or backbone."""
    if not path.startswith(FEATURES):
        return recipe.traits(Path(path))
    stored = parse(FeatureSettings, features[path.removeprefix(FEATURES)])
    # Only the table of paths tells what its target is, and the features stage has yet to read it.
    if stored.table and not stored.table.task:
        return None
    target: Target = "quantity" if stored.table and stored.table.task == "regression" else "classes"
    if stored.backbone:
        return getattr(recipe.source.home, "TRAITS", Traits("features", target))
    return Traits("pixels", target, values=3 * stored.size**2)


def _check_identifiers(study: Study, point: str, traits: Traits | None, where: str) -> None:
    """Check a study whose methods are identifiers, and which scores nothing but their latents."""
    entry = study.entry
    if traits and traits.target != "none":
        raise ConfigError(
            f"{where}.methods: '{next(filter(is_identifier, entry.methods))}' is only an "
            "identifier. The data has a target, so write a whole method: "
            "identifier+discoverer+fitter."
        )
    unusable = {
        "methods": not all(map(is_identifier, entry.methods)),
        "baselines": entry.baselines,
        "discover": entry.discover,
        "fit": entry.fit,
        "identify.candidates": study.listed("identify"),
        "runs.leave_one_out": entry.runs.leave_one_out,
    }
    for key in filter(unusable.get, unusable):
        raise ConfigError(
            f"{where}.{key}: with no target, a study can only run identifiers, each at one "
            "setting. There is nothing to predict, and no error to choose by."
        )
    _check_section("identify", study.section("identify", point), f"{where}.identify")
    if traits:
        for name in entry.methods:
            plugins.find(plugins.IDENTIFIER, name).check_suits(traits)


def _check_methods(study: Study, point: str, traits: Traits | None, where: str) -> None:
    rows = study.entry.methods
    listing = f"{where}.methods"
    if traits and traits.target == "none":
        raise ConfigError(
            f"{listing}: the data has no target, so list identifiers alone, such as 'unmixing'."
        )
    used = [phase_plugins(find_method(study.method(row), listing), listing) for row in rows]
    swept = study.runs.changes.get(point, {})
    for phase in PHASES:
        place = f"{where}.{phase}"
        candidates: list[dict[str, Any]] = [{}]
        for row in study.listed(phase):
            known = rows if phase == "fit" else {*rows, *map(base_name, rows)}
            _choice(row, known, f"{place}.candidates")
            candidates += study.candidates(phase, row)
        for candidate in candidates:
            if phase == "fit":
                _, candidate = study.predictor(point, candidate, place)
            values = study.section(phase, point, candidate)
            # The defaults have been checked, but an estimator must also suit this data.
            keys = {*getattr(study.entry, phase), *swept.get(phase, {}), *candidate, ESTIMATOR}
            changed = {key: value for key, value in values.items() if key in keys}
            _check_section(phase, changed, place, [each[phase] for each in used], traits)
    if traits:
        for row in rows:
            check_suits(study.method(row), traits, listing)


def _check_section(
    phase: str,
    values: Mapping[str, Any],
    where: str,
    used: Sequence[plugins.Plugin] = (),
    traits: Traits | None = None,
) -> None:
    if phase != "fit":
        plugins.check_section(PHASES[phase], values, where, used)
    elif (estimator := check_fit_section(values, where, list(used))) is not None:
        _check_estimator(estimator, traits, where)


def _check_estimator(estimator: Any, traits: Traits | None, where: str) -> None:
    """A study stores every model that it fits."""
    try:
        if traits:
            check_estimator(estimator, traits.target)
        check_storable(estimator)
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from None


def _check_baselines(study: Study, point: str, traits: Traits | None, where: str) -> None:
    for task in plan(study, "baseline", [point]):
        place = f"{where}.{task.run.method}"
        plugin, given = find_baseline(task.name, task.settings.baseline, place)
        options = parse(plugin.options_type, given, place)
        if isinstance(options, EstimatorSettings):
            _check_estimator(options.build(), traits, place)
        if traits:
            check_suits(task.name, traits, where)
    for missing in sorted({"constant", "erm"} - set(study.entry.baselines)):
        raise ConfigError(
            f"{where}: every study needs '{missing}', which the other rows are read against."
        )


def _choice(value: str, known: Collection[str], where: str) -> None:
    if value not in known:
        raise ConfigError(f"{where}: unknown name {value!r}. {suggest(value, known)}")
