"""Refuse a bad params.yaml before anything trains, and take each stage's fingerprint.

A fingerprint is a small file that changes with the code and the settings of one stage of one
study. DVC watches it in place of source files and params, so an edit makes stale what it reaches.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from causalrep.core import plugins
from causalrep.core.config import Settings, parse, suggest
from causalrep.core.errors import ConfigError
from causalrep.core.files import atomic, sha256, write_json, write_text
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
from causalrep.pipeline.plan import baseline_tasks, plan
from causalrep.pipeline.study import Study, base_name, expand_grids, read_params
from causalrep.workflow.run import check_fit_section, check_suits, plugins_of

# The sections that have one class of settings. A phase's is read by its plug-ins.
PLAIN_SECTIONS: dict[str, type[Settings]] = {
    "data": SplitSettings,
    "predictor": PredictorSettings,
    "evaluate": EvaluateSettings,
}
SECTIONS = ("data", "predictor", *PHASES, "evaluate")
STUDY_KEYS = ("suite", "input", "runs", "methods", "baselines", *SECTIONS)
TOP_KEYS = ("suites", "downloads", "features", "defaults", "studies")
FEATURES = "data/features/"


def run() -> None:
    params = read_params()
    checksum = sha256(PARAMS)
    check_params(params)
    with atomic(Path("data/code")) as folder:
        for name, value in fingerprints(params).items():
            write_json(folder / f"{name}.json", value)
    write_text(CHECKED, checksum)


def fingerprints(params: Mapping[str, Any]) -> dict[str, str]:
    """Return the fingerprint of each stage, under a name such as `report` or `fit/quick_sem`."""
    # A download is checked against its checksums, so no library's version can change it.
    files, _ = imported([Stage("download").module])
    found = {"download": source_digest(files), "report": _fingerprint("report")}
    # DVC watches the params of each set of features, but not the weights in a backbone's folder.
    weights = {str(entry.get("backbone")) for entry in params["features"].values()}
    folders = [{"backbone": name} for name in sorted(weights) if Path(name).is_dir()]
    found["features"] = _fingerprint("features", settings=folders)
    for name, entry in params["studies"].items():
        of_study = _study_fingerprints(Study(name, entry, params["defaults"]))
        found |= {f"{stage}/{name}": value for stage, value in of_study.items()}
    return found


def _study_fingerprints(study: Study) -> dict[str, str]:
    runs = study.runs
    draws = [runs.points, runs.first_seed, runs.seeds, runs.leave_one_out]
    sections = [study.values("data", point) for point in runs.points]
    sources = [read_recipe(section, "data").source.module for section in sections]
    found = {"data": _fingerprint("data", sources, [sections, study.entry["input"], draws])}

    models = []  # Adapting and scoring run the stored models, whose code is their plug-ins'.
    for stage in (*PHASES, "baseline"):
        tasks = plan(study, stage)
        keys = [
            [asdict(task.run), task.fingerprint(), task.card and task.card.as_json()]
            for task in tasks
        ]
        found[stage] = _fingerprint(stage, settings=[keys, draws, runs.stack])
        models += [module for task in tasks if stage != "discover" for module in task.code]

    adapt = study.adapt and [study.adapt.model_dump(), study.entry["methods"]]
    found["adapt"] = _fingerprint("adapt", models if adapt else [], adapt)
    shown = [study.section("evaluate"), study.entry["suite"], runs.sweep, adapt]
    found["evaluate"] = _fingerprint("evaluate", models, shown)
    return found


def _fingerprint(stage: str, modules: Sequence[str] = (), settings: Any = None) -> str:
    script = content_digest(Path("stages", f"{stage}.py"))
    return fingerprint([Stage(stage).module, *modules], [script, settings])


def check_params(params: Mapping[str, Any]) -> None:
    """Refuse a bad key or value, and a method or a baseline that does not suit its study's data."""
    _keys(params, TOP_KEYS, "params.yaml", optional=["adaptations", "optional"])
    _keys(params["defaults"], SECTIONS, "defaults")
    for section in SECTIONS:
        where = f"defaults.{section}"
        values = _mapping(params["defaults"][section], where)
        if section in PHASES:
            _check_section(section, values, where, [], None)
        else:
            parse(PLAIN_SECTIONS[section], values, where)
    for suite in _list(params["suites"], "suites"):
        _name(suite, "suites")
    for download in _list(params["downloads"], "downloads"):
        _choice(download, [*DOWNLOADS, *PHOTO_DOWNLOADS], "downloads")
    for name, values in _mapping(params["features"], "features").items():
        where = f"features.{_name(name, 'features')}"
        _check_input(parse(FeatureSettings, values, where).images, params, f"{where}.images")

    studies = _mapping(params["studies"], "studies")
    for name, entry in {**_mapping(params.get("optional", {}), "optional"), **studies}.items():
        where = f"studies.{_name(name, 'studies')}"
        _keys(entry, STUDY_KEYS, where, optional=["adapt"])
        if name in studies:
            _choice(entry["suite"], params["suites"], f"{where}.suite")
            _check_input(entry["input"], params, f"{where}.input")
        # An optional study's data may not be there yet.
        features = params["features"] if name in studies else None
        _check_study(Study(name, entry, params["defaults"]), features, where)
    adapting = [name for name, entry in studies.items() if "adapt" in entry]
    for name in _list(params.get("adaptations", []), "adaptations"):
        _choice(name, adapting, "adaptations (studies that have the key `adapt`)")
    for suite in set(params["suites"]) - {entry["suite"] for entry in studies.values()}:
        raise ConfigError(f"suites: no study belongs to '{suite}'.")


def _check_input(path: Any, params: Mapping[str, Any], where: str) -> None:
    """A path is the user's own, or the output of a stage that params.yaml lists."""
    if not isinstance(path, str) or not path:
        raise ConfigError(f"{where}: should be a path, got {path!r}")
    for folder, listing in (("data/raw/", "downloads"), (FEATURES, "features")):
        if path.startswith(folder):
            if (name := path.removeprefix(folder)) not in params[listing]:
                hint = suggest(name, params[listing])
                raise ConfigError(f"{where}: add '{name}' to `{listing}`. {hint}")
            return
    if not Path(path).exists():
        raise ConfigError(f"{where}: there is no file or folder {path}.")


def _check_study(study: Study, features: Mapping[str, Any] | None, where: str) -> None:
    for section in SECTIONS:
        _mapping(study.entry[section], f"{where}.{section}")
    _check_methods(study, where)
    _check_adapt(study, f"{where}.adapt")
    for point, sections in study.runs.sweep.items():
        place = f"{where}.runs.sweep.{_name(point, f'{where}.runs.sweep')}"
        _keys(sections, (), place, optional=set(SECTIONS) - {"evaluate"})
        if any("candidates" in values for values in sections.values()):
            raise ConfigError(f"{place}: candidates belong in the study's own sections.")
    _keys(study.entry["evaluate"], (), f"{where}.evaluate", EvaluateSettings.model_fields)
    _keys(study.entry["predictor"], (), f"{where}.predictor", PredictorSettings.model_fields)
    study.settings("evaluate", EvaluateSettings)
    for point in study.runs.points:
        recipe = read_recipe(study.values("data", point), f"{where}.data")
        if recipe.download and study.entry["input"] != f"data/raw/{recipe.download}":
            raise ConfigError(f"{where}.input: this source needs 'data/raw/{recipe.download}'.")
        study.predictor(point, {})
        traits = None if features is None else _traits(recipe, study.entry["input"], features)
        if any(map(is_identifier, study.entry["methods"])):
            _check_recovery_study(study, point, traits, where)
            continue
        if traits and traits.target == "none":
            raise ConfigError(
                f"{where}.methods: the data has no target, so list identifiers alone, such as "
                "'unmixing'."
            )
        for phase in PHASES:
            _check_phase(study, phase, point, traits, f"{where}.{phase}")
        _check_baselines(study, point, traits, f"{where}.baselines")
        if traits:
            for method in study.entry["methods"]:
                check_suits(study.method(method), traits, f"{where}.methods")


def _check_adapt(study: Study, where: str) -> None:
    _mapping(study.entry.get("adapt", {}), where)
    if settings := study.adapt:
        methods = study.entry["methods"]
        if not methods or any(map(is_identifier, methods)):
            raise ConfigError(f"{where}: the study has no method that predicts, so none to adapt.")
        _list(settings.labels, f"{where}.labels")
        for method in _list(settings.methods, f"{where}.methods"):
            _choice(method, methods, f"{where}.methods")


def _check_recovery_study(study: Study, point: str, traits: Traits | None, where: str) -> None:
    """Check a study whose methods are identifiers, and which scores nothing but their latents."""
    names = study.entry["methods"]
    if traits and traits.target != "none":
        raise ConfigError(
            f"{where}.methods: '{next(filter(is_identifier, names))}' is only an identifier. The "
            "data has a target, so write a whole method: identifier+discoverer+fitter."
        )
    unusable = {
        "methods": not all(map(is_identifier, names)),
        "baselines": study.entry["baselines"],
        "discover": study.entry["discover"],
        "fit": study.entry["fit"],
        "identify.candidates": "candidates" in study.entry["identify"],
        "runs.leave_one_out": study.runs.leave_one_out,
    }
    for key, is_given in unusable.items():
        if is_given:
            raise ConfigError(
                f"{where}.{key}: with no target, a study can only run identifiers, each at one "
                "setting. There is nothing to predict, and no error to choose by."
            )
    used = [plugins.find(plugins.IDENTIFIER, name, f"{where}.methods") for name in names]
    _check_section("identify", study.section("identify", point), f"{where}.identify", used, traits)
    if traits:
        for plugin in used:
            plugin.check_suits(traits)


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


def _check_methods(study: Study, where: str) -> None:
    for phase in PHASES:
        _mapping(study.entry[phase].get("candidates", {}), f"{where}.{phase}.candidates")
    where = f"{where}.methods"
    for row in _list(study.entry["methods"], where):
        if not isinstance(row, str):
            raise ConfigError(f"{where}: should list names, got {row!r}")
        if not is_identifier(row):
            phase_plugins(find_method(study.method(row), where), where)
        if "@" in row:
            _name(row.partition("@")[2], where)


def _check_phase(study: Study, phase: str, point: str, traits: Traits | None, where: str) -> None:
    methods = study.entry["methods"]
    used = [plugin for name in methods for plugin in plugins_of(study.method(name))]
    used = [plugin for plugin in used if plugin.kind == PHASES[phase]]
    _check_section(phase, study.section(phase, point), where, used, traits)
    listed = f"{where}.candidates"
    for method in study.entry[phase].get("candidates", {}):
        _choice(method, methods if phase == "fit" else {*methods, *map(base_name, methods)}, listed)
        for candidate in _candidates(study.candidates(phase, method), f"{listed}.{method}"):
            if phase == "fit":
                _, candidate = study.predictor(point, candidate, listed)
            _check_section(phase, study.section(phase, point, candidate), where, used, traits)


def _check_section(
    phase: str,
    values: Mapping[str, Any],
    where: str,
    used: list[plugins.Plugin],
    traits: Traits | None,
) -> None:
    if phase != "fit":
        plugins.check_section(PHASES[phase], values, where, used)
    elif (estimator := check_fit_section(values, where, used)) is not None:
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
    entries = _mapping(study.entry["baselines"], where)
    for row, values in entries.items():
        name, at, label = str(row).partition("@")
        if at:
            _name(label, where)
        _mapping(values, f"{where}.{row}")
        place = f"{where}.{row}"
        listed = f"{place}.candidates"
        _candidates(expand_grids(values.get("candidates", [{}]), listed), listed)
        for task in baseline_tasks(study, str(row)):
            if task.run.point == point:
                plugin, given = find_baseline(name, task.settings.baseline, place)
                options = parse(plugin.options_type, given, place)
                if isinstance(options, EstimatorSettings):
                    _check_estimator(options.build(), traits, place)
        if traits:
            check_suits(name, traits, where)
    for missing in sorted({"constant", "erm"} - set(entries)):
        raise ConfigError(
            f"{where}: every study needs '{missing}', which the other rows are read against."
        )


def _mapping(value: Any, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ConfigError(
            f"{where}: should be a mapping of keys to values ({{}} for none), got {value!r}"
        )
    return value


def _list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise ConfigError(f"{where}: should be a list, got {value!r}")
    for index, item in enumerate(value):
        if item in value[:index]:
            raise ConfigError(f"{where}: {item!r} is listed twice.")
    return value


def _candidates(value: Any, where: str) -> list[Mapping[str, Any]]:
    if not _list(value, where):
        raise ConfigError(f"{where}: should list at least one candidate.")
    return [_mapping(candidate, where) for candidate in value]


def _keys(
    value: Any, required: Collection[str], where: str, optional: Collection[str] = ()
) -> None:
    known = [*required, *optional]
    for key in _mapping(value, where):
        if key not in known:
            raise ConfigError(f"{where}: unknown key '{key}'. {suggest(key, known)}")
    for key in required:
        if key not in value:
            raise ConfigError(f"{where}: the key '{key}' is missing.")


def _choice(value: Any, known: Collection[str], where: str) -> None:
    if not isinstance(value, str) or value not in known:
        raise ConfigError(f"{where}: unknown name {value!r}. {suggest(value, known)}")


def _name(value: Any, where: str) -> str:
    """Names become folders, and parts of DVC's commands and keys."""
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", value):
        raise ConfigError(
            f"{where}: the name {value!r} may hold only letters, digits, '_' and '-'."
        )
    return value
