"""A stage, and a kept run, depends on all the code that it runs and on little else."""

import importlib
import pkgutil
import shutil
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

import causalrep
from causalrep.methods import METHODS
from causalrep.pipeline import STUDY_STAGES, check, dependencies, kept
from causalrep.pipeline.dependencies import fingerprint
from causalrep.pipeline.study import Params, Study, read_params
from causalrep.pipeline.training import plan

# These decide where and when work runs, or which plug-ins a name stands for.
CHANGE_NO_RESULT = {
    "methods.py",
    "pipeline/__init__.py",
    "pipeline/cluster.py",
    "pipeline/dependencies.py",
    "pipeline/kept.py",
    "workflow/progress.py",
    "workflow/workers.py",
}
PACKAGE = Path(causalrep.__file__).parent


def fingerprints(params):
    return check.fingerprints(Params(**params))


@pytest.fixture
def edited(tmp_path_factory, monkeypatch):
    """Take fingerprints from a copy of the package, in which one file can be edited for a block."""
    copy = tmp_path_factory.mktemp("source") / "causalrep"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(causalrep.__spec__, "submodule_search_locations", [str(copy)])
    monkeypatch.syspath_prepend(copy.parent)

    def forget():
        dependencies._read.cache_clear()
        dependencies._code_digest.cache_clear()

    @contextmanager
    def edit(file):
        before = (copy / file).read_bytes()
        (copy / file).write_bytes(before + b"\nEDITED = True\n")
        forget()
        yield
        (copy / file).write_bytes(before)
        forget()

    return edit


@contextmanager
def files_executed():
    """Gather the package's files in which a function is called, on any thread."""
    paths = set()
    files = set()
    outer = sys.gettrace()

    def note(frame, event, argument):
        paths.add(frame.f_code.co_filename)

    for settrace in (sys.settrace, threading.settrace):
        settrace(note)
    try:
        yield files
    finally:
        for settrace in (sys.settrace, threading.settrace):
            settrace(outer)
    ours = (path for path in map(Path, paths) if path.is_relative_to(PACKAGE))
    files.update(path.relative_to(PACKAGE).as_posix() for path in ours if path.suffix == ".py")


def test_an_edit_to_any_module_makes_every_run_and_stage_that_executes_it_stale(
    tiny_params, run_stages, edited, monkeypatch
):
    for module in pkgutil.walk_packages(causalrep.__path__, "causalrep."):
        importlib.import_module(module.name)  # Or importing would count as executing.
    ridge = {"name": "sklearn.linear_model:Ridge"}
    params = tiny_params(
        a={
            "data": {"source": "sem", "sigma_2": 1.0, "rows": 60},
            "methods": ["icrl", "icrl_paper", "stable_columns", "auto"],
            "baselines": {"constant": {}, "erm": {}, "irm": {}, "boosting": {}, "estimator": ridge},
            "adapt": {"methods": ["stable_columns"], "labels": [10]},
        }
    )
    run_here = kept._run_here
    executed = {}  # By a run's fingerprint, or by the name of a stage's.

    def run_watched(job):
        with files_executed() as files:
            run_here(job)
        executed.setdefault(job.identity[0], set()).update(files)
        executed[f"{stage}/a"] |= files

    monkeypatch.setattr(kept, "_run_here", run_watched)
    for stage in STUDY_STAGES:
        executed[f"{stage}/a"] = set()
        with files_executed() as files:
            run_stages(params, [stage])
        executed[f"{stage}/a"] |= files

    study = Study.named("a")
    tasks = [
        task for name in ("identify", "discover", "fit", "baseline") for task in plan(study, name)
    ]
    runs = {task.fingerprint(): task for task in tasks}
    stages = fingerprints(params)
    assert set(runs) <= set(executed)
    modules = set().union(*executed.values()) - CHANGE_NO_RESULT
    assert {"learners/trees.py", "train/lockstep.py"} <= modules

    missed = []
    for file in sorted(modules):
        with edited(file):
            now = fingerprints(params)
            for name in (name for name, files in executed.items() if file in files):
                if name in runs and runs[name].fingerprint() == name:
                    missed.append((file, runs[name].action, runs[name].name))
                if name in stages and now[name] == stages[name]:
                    missed.append((file, name))
    assert missed == []


@pytest.mark.parametrize(
    ("file", "reached"),
    [
        ("baselines/risks.py", {"baseline", "evaluate"}),
        ("baselines/alignment.py", set()),
        ("identify/ivae.py", {"identify", "fit", "evaluate"}),
        ("identify/content_style.py", set()),
        ("discover/latents.py", {"discover"}),
        ("data/sources/sem.py", {"data"}),
        ("workflow/shortcut_view.py", {"evaluate"}),
        ("report/page.py", set()),
        ("workflow/progress.py", set()),
    ],
)
def test_an_edit_leaves_the_stages_that_do_not_use_it(root, edited, file, reached):
    params = read_params(root / "params.yaml")
    params["studies"] = {"a": params["studies"]["quick_sem"]}
    with edited(file):
        after = fingerprints(params)
    assert stale(fingerprints(params), after) == reached


def stale(before, after):
    return {stage for stage in STUDY_STAGES if before[f"{stage}/a"] != after[f"{stage}/a"]}


@pytest.mark.parametrize(
    ("change", "reached"),
    [
        ({"data": {"source": "sem", "rows": 50}}, {"data"}),
        ({"discover": {"alpha": 0.05}}, {"discover", "fit"}),  # A model's card records it.
        ({"fit": {"min_recovery": 0.4}}, {"fit"}),
        ({"predictor": {}}, {"identify", "fit", "baseline"}),
        (
            {"baselines": {"constant": {}, "erm": {"predictor": {"train": {"epochs": 2}}}}},
            {"baseline"},
        ),
        ({"adapt": {}}, {"adapt", "evaluate"}),
        ({"evaluate": {"oracle": True}}, {"evaluate"}),
    ],
)
def test_a_param_changes_the_fingerprints_of_the_stages_that_read_it(tiny_params, change, reached):
    assert stale(fingerprints(tiny_params(a={})), fingerprints(tiny_params(a=change))) == reached


def test_a_method_that_changes_to_a_plug_in_that_its_study_already_uses_is_stale(
    tiny_params, monkeypatch
):
    params = tiny_params(a={"methods": ["icrl", "icrl_paper", "icrl_vae"]})
    before = fingerprints(params)
    monkeypatch.setitem(METHODS, "icrl_vae", METHODS["icrl_vae"]._replace(fit="guarded"))
    assert stale(before, fingerprints(params)) == {"fit"}


def test_methods_that_share_an_identifier_train_it_once(tiny_params, run_stages):
    params = tiny_params(a={"methods": ["icrl", "icrl+paper+guarded"]})
    run_stages(params, ["data", "identify"])
    assert len(list(Path("data/latents/a").glob("*/*/*/latents.npz"))) == 4
    assert len(list(Path("data/.kept").glob("*/*/latents.npz"))) == 2


@pytest.mark.parametrize(
    ("file", "text", "counts"),
    [
        ("shared.py", '"""Other words."""\n\nRATE = 1  # Why.\n', False),
        ("unused.py", "RATE = 2\n", False),
        ("shared.py", "RATE = 2\n", True),
        ("shared.py", 'RATE = 1\nMARK = "# not a comment"\n', True),
        ("table.csv", "2\n", True),
    ],
)
def test_code_counts_through_imports_with_its_data_files_but_without_its_comments(
    tmp_path, monkeypatch, file, text, counts
):
    digests = []
    for number, changes in enumerate([{}, {file: text}]):
        files = {"__init__.py": "", "main.py": "def run():\n    from . import shared\n"}
        files |= {"shared.py": "RATE = 1\n", "unused.py": "", "table.csv": "1\n"}
        (folder := tmp_path / str(number) / "mine").mkdir(parents=True)
        for name, content in (files | changes).items():
            (folder / name).write_text(content)
        monkeypatch.syspath_prepend(folder.parent)
        digests.append(fingerprint(["mine.main"]))
    assert (digests[0] != digests[1]) == counts


def test_a_new_version_of_a_library_reaches_the_code_that_imports_it(monkeypatch, tmp_path):
    modules = ["causalrep.baselines.tabular", "causalrep.data.sources.sem"]
    before = [fingerprint([module]) for module in modules]
    installed = dependencies.library_version
    monkeypatch.setattr(
        dependencies,
        "library_version",
        lambda name: ["99"] if name == "lightgbm" else installed(name),
    )
    monkeypatch.syspath_prepend(tmp_path)  # As a new process would, look afresh.
    after = [fingerprint([module]) for module in modules]
    assert [old != new for old, new in zip(before, after, strict=True)] == [True, False]


def test_new_weights_in_a_backbones_folder_change_a_fingerprint(tmp_path):
    settings = [{"predictor": {"network": {"backbone": str(tmp_path)}}}]
    found = set()
    for weights in ("old", "new"):
        (tmp_path / "model.safetensors").write_text(weights)
        found.add(fingerprint([], settings))
    assert len(found) == 2
