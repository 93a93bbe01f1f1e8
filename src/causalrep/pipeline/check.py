"""Refuse a bad params.yaml before anything trains, and take each stage's fingerprint.

A fingerprint is a small file that changes only with the code that one stage of one study runs.
Stages depend on theirs, and not on source files, so an edit makes stale only what it reaches.
"""

import importlib
from collections.abc import Sequence
from pathlib import Path

from causalrep.core.files import atomic, write_json, write_text
from causalrep.execution.code import code_digest
from causalrep.execution.kept import backbone_digests
from causalrep.methods import AUTO, PHASES, is_identifier
from causalrep.pipeline import STUDY_STAGES, Stage
from causalrep.version import VERSION
from causalrep.workflow import auto
from causalrep.workflow.check import check_params
from causalrep.workflow.params import read_params
from causalrep.workflow.planning import plugin_of
from causalrep.workflow.study import Study

FINGERPRINTS = Path("data/code")


def run() -> None:
    params = read_params()
    check_params(params)
    with atomic(FINGERPRINTS) as folder:
        # Images take long to fetch and to encode, and the version leaves no trace in them.
        write_json(folder / "download.json", {"code": code_digest([Stage("download").module])})
        code = code_digest([Stage("features").module])
        write_json(folder / "features.json", {"code": code, **_backbones(params["features"])})
        write_json(folder / "report.json", _fingerprint([Stage("report").module]))
        for name, entry in params["studies"].items():
            study = Study(name, entry, params["defaults"])
            for stage in STUDY_STAGES:
                fingerprint = _fingerprint(stage_code(stage, study))
                if stage in PHASES:
                    fingerprint["methods"] = _choices(stage, study)
                if stage in ("adapt", "evaluate") and study.adapt:
                    # DVC could not watch this key, as most studies lack it.
                    fingerprint["adapt"] = study.adapt.model_dump()
                if stage in ("identify", "fit", "baseline"):
                    fingerprint |= _backbones([entry, params["defaults"]])
                write_json(folder / stage / f"{name}.json", fingerprint)
    write_text(Path("data/checked"), "params.yaml is valid.\n")


def stage_code(stage: str, study: Study) -> list[str]:
    """List the modules that one stage of a study starts from."""
    module = Stage(stage).module
    return [module, *importlib.import_module(module).plugin_code(study)]


def _choices(phase: str, study: Study) -> dict[str, object]:
    """Say which plug-in each method runs in a phase, as a method's row may be edited."""
    choices: dict[str, object] = {}
    for name in study.entry["methods"]:
        if name == AUTO:
            choices[name] = [plugin.name for plugin in auto.plugins_used(None)]
        elif phase == "identify" or not is_identifier(name):
            choices[name] = plugin_of(name, phase).name
    return choices


def _backbones(settings: object) -> dict[str, object]:
    digests = backbone_digests(settings)
    return {"backbones": digests} if digests else {}


def _fingerprint(modules: Sequence[str]) -> dict[str, object]:
    return {"version": VERSION, "modules": modules, "code": code_digest(modules)}
