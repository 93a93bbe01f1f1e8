"""`causalrep init`: this project's pipeline, around one study of the user's data."""

import os
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from causalrep.cli.request import Request
from causalrep.core.config import merge
from causalrep.core.dataset import InputKind
from causalrep.core.errors import CausalrepError, ConfigError, DataError
from causalrep.core.files import atomic, contents, recover, write_text
from causalrep.core.plugins import KINDS, PROJECT_FOLDER, project_names
from causalrep.core.suits import Traits
from causalrep.data.images.files import Listing
from causalrep.data.images.listed import files_to_copy
from causalrep.data.own import split_domains
from causalrep.data.tables.files import table_files
from causalrep.data.task import Task
from causalrep.methods import is_baseline
from causalrep.pipeline.study import as_yaml
from causalrep.workflow.features import feature_settings, listed_task
from causalrep.workflow.fitting import DEFAULTS, ModelSettings
from causalrep.workflow.progress import working
from causalrep.workflow.run import ESTIMATOR, check_suits

PACKAGE = Path(__file__).parent.parent
# A wheel carries the pipeline's files inside the package. In a checkout they lie at the top.
SCAFFOLD = PACKAGE / "scaffold" if (PACKAGE / "scaffold").is_dir() else PACKAGE.parent.parent
STUDY = "my_study"
IGNORED = "__pycache__\n*.partial\n"
NOT_COPIED = shutil.ignore_patterns("__pycache__")


def run_init(args: Namespace) -> None:
    """Write a git and DVC project into a new folder, with a copy of the data."""
    request = Request(args)
    folder = args.folder
    recover(folder.resolve())
    if folder.exists() and (not folder.is_dir() or contents(folder)):
        raise DataError(f"{folder} holds other work. Give a new or empty folder.")
    if folder.resolve().is_relative_to(args.data.resolve()):
        raise DataError(
            f"{folder} lies inside the data, which is copied into it. Give a folder elsewhere."
        )
    _check_method(request)
    listing = request.list_images() if request.has_images else None
    listed_files = files_to_copy(args.data, listing) if listing and request.table else {}
    is_folder = args.data.is_dir() or listed_files
    copy = "input/data" + ("" if is_folder else args.data.suffix.lower())
    params = _params(request, copy, listing, listed_files)
    with atomic(folder.resolve(), into_empty=True) as scratch:
        shutil.copytree(SCAFFOLD / "stages", scratch / "stages", ignore=NOT_COPIED)
        write_text(scratch / PROJECT_FOLDER / "README.md", _scaffold(f"{PROJECT_FOLDER}/README.md"))
        # The method may be made of plug-ins in the working folder.
        if any(map(project_names, KINDS)) or f"{PROJECT_FOLDER}." in args.method:
            own = scratch / PROJECT_FOLDER
            shutil.copytree(PROJECT_FOLDER, own, ignore=NOT_COPIED, dirs_exist_ok=True)
        (scratch / "input").mkdir()
        with working("copying the data"):
            _copy_data(args.data, listed_files, scratch / copy)
        write_text(scratch / "dvc.yaml", _pipeline())
        write_text(scratch / "params.yaml", params)
        write_text(scratch / ".gitignore", f"/data/\n{IGNORED}")
        with working("adding the data to DVC"):
            _start_dvc(scratch, copy)
    report = "data/reports/own/report.html"
    print(f"The project is in {folder}. In it, run `dvc repro`, and open {report}.")


def _check_method(request: Request) -> None:
    """Refuse a method that the new project could not run as `fit` would."""
    if is_baseline(request.args.method) and request.settings.get("fit", {}).get(ESTIMATOR):
        raise ConfigError(
            "A study's baselines take no fit.estimator. Use --method estimator, with --set "
            "baseline.name=package.module:Class."
        )
    for module in re.findall(r"(\w+)[\w.]*:", request.args.method):
        is_local = Path(f"{module}.py").is_file() or Path(module).is_dir()
        if is_local and module not in (PROJECT_FOLDER, "causalrep"):
            raise ConfigError(
                f"The module '{module}' lies in this folder, where the new project would not find "
                f"it. Move it into {PROJECT_FOLDER}/, which is copied."
            )


def _copy_data(data: Path, listed_files: dict[Path, Path], target: Path) -> None:
    """Copy a table of paths with its `listed_files`, or else the whole file or folder."""
    if listed_files:
        for file, place in listed_files.items():
            (target / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / place)
    elif data.is_dir():
        shutil.copytree(data, target)
    else:
        shutil.copyfile(data, target)


def _scaffold(name: str) -> str:
    return (SCAFFOLD / name).read_text(encoding="utf-8")


def _pipeline() -> str:
    """Return dvc.yaml for a project that has the library installed, and not among its files."""
    always = "    always_changed: true  # DVC cannot watch installed libraries.\n"
    return re.sub(
        r"(?<=stages/check.py\n)    deps:\n(      - .*\n)+", always, _scaffold("dvc.yaml")
    )


def _params(
    request: Request, copy: str, listing: Listing | None, listed_files: dict[Path, Path]
) -> str:
    """Return params.yaml: the study, and then the commented defaults."""
    task = listed_task(listing, request.args.data) if listing else request.read_rows()
    trained, test = split_domains(task.domains, request.args.test_domain)
    if not test and len(trained) < 3:
        raise DataError(
            "A study tests on one domain and trains on two or more, but there are only two. "
            "Use `fit`."
        )
    request.show(task)

    kind = task.kind
    features = {}
    source = copy
    data = {"source": "table" if request.table else "embeddings", **request.reading}
    if listing:
        entry = {"images": copy, **feature_settings(listing, trained, request.decoding)}
        if request.table:
            entry["table"] = _table_entry(request, task, listed_files)
        kind = "features" if entry.get("backbone", True) else "pixels"
        features = {"images": entry}
        source = "data/features/images"
        data = {"source": "images"}
    check_suits(request.args.method, Traits(kind, "classes" if task.classes else "quantity"))
    study = _study(request, kind, source, data | {"test": test})

    own = {
        "suites": ["own"],
        "downloads": [],
        "adaptations": [],
        "features": features,
        "studies": {STUDY: study},
    }
    defaults = _scaffold("params.yaml").partition("\ndefaults:\n")[2].partition("\nstudies:\n")[0]
    heading = "# With no `test` domains listed, each domain is the test domain in turn.\n"
    return f"{heading}{as_yaml(own)}\ndefaults:\n{defaults}"


def _table_entry(request: Request, task: Task, listed_files: dict[Path, Path]) -> dict[str, Any]:
    """Return how the features stage finds and reads the copy of a table of paths."""
    place = listed_files[table_files(request.args.data)[0]]
    return {
        "file": (place.parent if request.args.data.is_dir() else place).as_posix(),
        "image": request.args.image,
        **request.reading,
        "task": "classification" if task.classes else "regression",
    }


def _study(request: Request, kind: InputKind, source: str, data: dict[str, Any]) -> dict[str, Any]:
    sections = merge(DEFAULTS[kind], request.settings)
    rivals = ["constant", "erm", *(["boosting"] if kind == "table" else [])]
    baselines: dict[str, Any] = {name: {} for name in rivals}
    if is_baseline(request.args.method):
        baselines[request.args.method] = sections.get("baseline", {})
    own_sections = ("predictor", "identify", "discover", "fit", "evaluate")
    return {
        "suite": "own",
        "input": source,
        "runs": {"seeds": 3, "first_seed": request.args.seed},
        "data": data | {"validation": sections.get("validation", ModelSettings().validation)},
        "methods": [] if is_baseline(request.args.method) else [request.args.method],
        "baselines": baselines,
        **{name: sections.get(name, {}) for name in own_sections},
    }


def _start_dvc(folder: Path, data: str) -> None:
    """Put the data into DVC's cache, so that git stays small and queued experiments find it."""
    dvc = [sys.executable, "-m", "dvc"]
    git = shutil.which("git")
    commands = [
        *([[git, "init", "--quiet"]] if git else []),
        [*dvc, "init", "--quiet", *([] if git else ["--no-scm"])],
        [*dvc, "add", "--quiet", data],
    ]
    # DVC looks for updates unless it is in CI.
    environment = os.environ | {"DVC_NO_ANALYTICS": "1", "CI": "1"}
    for command in commands:
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True
        )
        if result.returncode:
            raise CausalrepError(f"Cannot start the project: {' '.join(result.stderr.split())}")
    config = "[core]\n    analytics = false\n    check_update = false\n"
    write_text(folder / ".dvc/config", config + ("" if git else "    no_scm = true\n"))
    write_text(folder / ".dvcignore", IGNORED)
