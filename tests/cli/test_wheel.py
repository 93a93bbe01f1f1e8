"""An installed wheel, far from the checkout: `init`, a user's own method, and an upgrade."""

import json
import shutil
import subprocess
import sys

import pytest

from causalrep.pipeline.study import as_yaml, from_yaml, read_params


@pytest.mark.slow
def test_an_init_project_runs_the_docs_method_and_notices_edits_and_upgrades(
    root, tmp_path, clinics, environment, write_docs_plugins
):
    project = tmp_path / "project"
    variables = environment | {
        "PYTHONPATH": str(tmp_path / "site"),
        "DVC_SITE_CACHE_DIR": str(tmp_path / "cache"),
    }

    def python(*arguments, folder=project):
        command = [sys.executable, *arguments]
        result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def stale_after_check():
        python("-m", "dvc", "repro", "check")
        return set(json.loads(python("-m", "dvc", "status", "--json"))) - {"check"}

    no_bytecode = shutil.ignore_patterns("__pycache__")
    for name in ("src/causalrep", "stages", "plugins"):
        shutil.copytree(root / name, tmp_path / "copy" / name, ignore=no_bytecode)
    for name in ("pyproject.toml", "setup.py", "README.md", "dvc.yaml", "params.yaml"):
        shutil.copy(root / name, tmp_path / "copy")
    install = "-m pip install --no-deps --no-index --no-build-isolation --target site ./copy"
    python(*install.split(), folder=tmp_path)
    shutil.rmtree(tmp_path / "copy")
    imported = python("-c", "import causalrep; print(causalrep.__file__)", folder=tmp_path)
    assert imported.startswith(str(tmp_path / "site"))

    clinics(rows=80).to_csv(tmp_path / "my data.csv", index=False)
    options = "--target y --domain site --test-domain D --set predictor.train.min_steps=30"
    init = ["site/bin/causalrep", "init", "project", "--data", "my data.csv"]
    python(*init, *options.split(), folder=tmp_path)
    params = read_params(project / "params.yaml")
    params["studies"]["my_study"] |= from_yaml(write_docs_plugins(project)["yaml"][0])
    params["studies"]["my_study"]["runs"] = {"seeds": 1, "first_seed": 100}
    (project / "params.yaml").write_text(as_yaml(params))
    python("-m", "dvc", "repro")

    metrics = json.loads((project / "metrics/own/my_study.json").read_text())
    errors = {name: row["mse"]["D"]["mean"] for name, row in metrics.items()}
    assert errors["auto"] < errors["boosting"] / 2
    details = json.loads((project / "data/details/own/my_study.json").read_text("utf-8"))
    assert len(details["rows"]["pca+effects+guarded"]["causes"]["verdicts"]) == 3
    assert "Dropped as a shortcut" in (project / "data/reports/own/report.html").read_text("utf-8")

    plugin = project / "plugins/identify/pca.py"
    plugin.write_text(plugin.read_text().replace("random_state=seed", "whiten=True"))
    assert stale_after_check() == {"identify@my_study", "fit@my_study", "evaluate@my_study"}
    upgraded = tmp_path / "site/causalrep/core/dataset.py"
    upgraded.write_text(upgraded.read_text("utf-8") + "\nADDED = 1\n", "utf-8")
    assert {"data@my_study", "baseline@my_study", "report@own"} <= stale_after_check()
