"""The real dvc.yaml under real DVC, in a temporary repository with tiny studies."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from causalrep.pipeline import STUDY_STAGES
from causalrep.pipeline.study import as_yaml, read_params

ONE_SEED = {"seeds": 1, "first_seed": 100}


@pytest.fixture
def project(root, tmp_path):
    folder = tmp_path / "project"
    for name in ("src/causalrep", "stages", "plugins"):
        shutil.copytree(root / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / ".dvc").mkdir()
    hidden = (".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")
    for name in ("dvc.yaml", "constraints.txt", *hidden):
        shutil.copy(root / name, folder / name)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return folder


@pytest.fixture
def shell(project, environment):
    """Run a command line in the project, and return all that it printed."""
    variables = environment | {
        "PYTHONPATH": str(project / "src"),
        "PYTHONDONTWRITEBYTECODE": "",  # Bytecode must not make a stage stale.
        "DVC_SITE_CACHE_DIR": str(project.parent / "site"),
        **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    }

    def run(line, folder=project, fails=False):
        result = subprocess.run(
            line, shell=True, cwd=folder, env=variables, capture_output=True, text=True
        )
        assert bool(result.returncode) == fails, f"{line}\n{result.stdout}{result.stderr}"
        return result.stdout + result.stderr

    return run


def stages_run(printed):
    return set(re.findall(r"Running stage '(.+?)'", printed))


def test_an_edit_runs_only_the_stages_that_it_reaches_and_retrains_only_its_own_runs(
    project, shell, tiny_params
):
    rivals = {"constant": {}, "erm": {}, "irm": {}}
    study = {"runs": ONE_SEED, "methods": ["stable_columns"], "baselines": rivals}
    params = tiny_params(a=study)
    (project / "params.yaml").write_text(as_yaml(params))
    per_study = {f"{stage}@a" for stage in STUDY_STAGES if stage != "adapt"}
    assert stages_run(shell("dvc repro")) == {"check", "download@none", *per_study, "report@tiny"}
    assert json.loads(shell("dvc status --json")) == {}

    with (project / "src/causalrep/baselines/risks.py").open("a") as source:
        source.write("EDITED = True\n")
    printed = shell("dvc repro fit@a baseline@a")
    assert stages_run(printed) == {"check", "baseline@a"}
    assert "keeping 2 runs of 3" in printed

    # A stage that runs without check must not be recorded under the earlier params.
    fingerprint = (project / "data/code/data/a.json").read_text()
    params["studies"]["a"]["data"]["rows"] = 50
    (project / "params.yaml").write_text(as_yaml(params))
    shell("dvc repro --force --single-item data@a")
    assert (project / "data/code/data/a.json").read_text() != fingerprint


def test_the_stages_of_a_method_for_tables_need_no_torch(tiny_params, run_stages, environment):
    run_stages(tiny_params(a={"runs": ONE_SEED, "methods": ["stable_columns"]}), [])
    program = """
import sys
from causalrep.pipeline import Stage

for stage in ("data", "identify", "discover", "fit"):
    Stage(stage)("a")
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_a_typo_in_the_last_section_stops_dvc_before_any_other_stage(project, shell, tiny_params):
    (project / "params.yaml").write_text(as_yaml(tiny_params(a={"evaluate": {"orcale": True}})))
    printed = shell("dvc repro report@tiny", fails=True)
    assert stages_run(printed) == {"check"}
    assert "studies.a.evaluate: unknown key 'orcale'. Did you mean 'oracle'?" in printed
    assert "exited with 2" in printed
    assert "Traceback" not in printed


@pytest.fixture
def docs_commands(root, project):
    """The blocks of commands that compare, experiment, share and fetch, each as its lines."""
    page = (root / "docs/pipeline.md").read_text("utf-8").partition("## Compare and share")[2]
    page = page.replace("/shared/cache", str(project.parent / "remote"))
    return [block.splitlines() for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL)][:4]


@pytest.mark.slow
def test_the_docs_commands_compare_commits_and_share_one_study(
    project, shell, tiny_params, docs_commands
):
    compare, _, share, fetch = docs_commands
    params = tiny_params(quick_sem={"runs": ONE_SEED}, other={"runs": ONE_SEED, "methods": []})
    for rate, target in ((0.001, "evaluate@quick_sem"), (0.1, "")):
        erm = {"predictor": {"train": {"learning_rate": rate}}}
        params["studies"]["quick_sem"]["baselines"]["erm"] = erm
        (project / "params.yaml").write_text(as_yaml(params))
        shell(f"dvc repro {target} && git add --all && git commit --message 'Train at {rate}'")
    changed_params, changed_metrics, _ = map(shell, compare)
    assert re.search(r"erm.predictor.train.learning_rate +0.001 +0.1", changed_params)
    assert re.search(r"quick_sem.json +erm.mse.test.mean +\S+ +\S+ +\S+", changed_metrics)
    assert len(re.findall("quick_sem.json", changed_metrics)) == 2  # Its mean, and its worst.
    assert "HEAD~1" in (project / "dvc_plots/index.html").read_text("utf-8")

    for line in share:
        shell(line)
    shell("git commit --all --message 'Add a remote' && git clone --quiet . ../clone")
    clone = project.parent / "clone"
    assert not stages_run(shell("dvc repro --dry --allow-missing", clone))
    assert all(stages_run(shell(line, clone)) <= {"check"} for line in fetch)
    details = "data/details/tiny/quick_sem.json"
    assert (clone / details).read_bytes() == (project / details).read_bytes()
    assert not (clone / "data/built/other").exists()


@pytest.mark.slow
def test_the_docs_commands_run_experiments(project, shell, tiny_params, docs_commands):
    _, experiment, _, _ = docs_commands
    (project / "params.yaml").write_text(as_yaml(tiny_params(quick_sem={"runs": ONE_SEED})))
    shell("dvc repro evaluate@quick_sem && git add --all && git commit --message Train")
    one, _, _, table = map(shell, experiment)
    assert {"discover@quick_sem"} <= stages_run(one)
    assert not {"identify@quick_sem", "baseline@quick_sem"} & stages_run(one)
    assert all(re.search(rf"\d\.\d+ +{alpha} ", table) for alpha in ("0.05", "0.001", "0.1"))
    assert max(map(len, table.splitlines())) <= 100


def test_an_experiment_changes_one_line_of_the_committed_params_and_keeps_text_as_text(
    root, tmp_path
):
    from dvc.utils.hydra import apply_overrides  # What `dvc exp run -S` does to the file.

    path = shutil.copy(root / "params.yaml", tmp_path / "params.yaml")
    before = path.read_text("utf-8").splitlines()
    apply_overrides(path, ["defaults.discover.alpha=0.05"])
    after = path.read_text("utf-8").splitlines()
    assert [new.split()[:2] for old, new in zip(before, after, strict=True) if new != old] == [
        ["alpha:", "0.05"]
    ]
    apply_overrides(path, ["+studies.quick_sem.data.test=[NO,'12:30']"])
    assert read_params(path)["studies"]["quick_sem"]["data"]["test"] == ["NO", "12:30"]
