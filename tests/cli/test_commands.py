import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrep
from causalrep.core.errors import DataError

FIT = ("fit", "t.csv", "--out", "model", "--target", "y", "--domain", "site", "--seed", "100")
QUICK = ("--set", "in_turn=false")


def stored(folder="model"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_tutorials_commands_write_every_file_that_it_names(root, command):
    rng = np.random.default_rng(100)
    rows = 400
    numbers = {"age": (60, 12), "sysbp": (130, 20), "pulse": (75, 15), "weight": (80, 15)}
    levels = {"sex": ["male", "female"], "Killip": ["I", "II"], "miloc": ["Anterior", "Other"]}
    levels |= {"pmi": ["no", "yes"], "tx": ["SK", "tPA"], "region": [1, 2, 3, 16]}
    trial = pd.DataFrame(
        {name: rng.normal(*each, rows).round(1) for name, each in numbers.items()}
        | {name: rng.choice(each, rows) for name, each in levels.items()}
    )
    trial["day30"] = (trial.age + rng.normal(0, 10, rows) > 70).astype(int)
    trial[trial.region != 16].to_csv("gusto.csv", index=False)
    trial[trial.region == 16].to_csv("new_region.csv", index=False)

    page = (root / "docs/tutorial.md").read_text("utf-8").replace("\\\n", "")
    lines = re.findall(r"(?m)^causalrep (.*)", page)
    assert [command(*shlex.split(line))[0] for line in lines] == [0, 0, 0, 0]
    named = re.findall(r"`([\w/]+\.(?:csv|pdf|html))`", page)
    assert len(named) > 8
    assert [name for name in named if not Path(name).is_file()] == []
    assert pd.read_csv("risks.csv").reason_1.mode()[0] == "age"


def test_a_test_domain_is_scored_and_changes_nothing_that_is_fitted(command, clinics):
    frame = clinics(rows=60)
    frame.to_csv("t.csv", index=False)
    assert command(*FIT, "--test-domain", "d", *QUICK)[0] == 0
    first, metrics = stored(), json.loads(Path("model/metrics.json").read_text())
    assert list(metrics["auto"]["mse"]) == ["train", "D", "test", "worst"]
    frame.loc[frame.site == "D", ["y", "dose", "ward"]] = [7.0, -99.0, "annex"]
    frame.to_csv("t.csv", index=False)
    assert command(*FIT, "--test-domain", "D", *QUICK)[0] == 0
    changed = [path for path, content in stored().items() if content != first.get(path)]
    assert "metrics.json" in {path.name for path in changed}
    assert not [path for path in changed if path.parent == Path("model/model")]
    assert not {"causes.json", "equation.csv"} & {path.name for path in changed}


def test_a_large_table_is_fitted_whole_and_its_numbered_sites_are_listed_in_order(
    command, clinics, monkeypatch
):
    monkeypatch.setattr("causalrep.workflow.assessment.MOST_ROWS", 200)
    frame = clinics(rows=60)
    frame.assign(site=frame.site.map({"A": 10, "B": 2, "C": 1, "D": 21})).to_csv("t.csv")
    assert command(*FIT, "--method", "linear")[0] == 0
    assert json.loads(Path("model/card.json").read_text("utf-8"))["notes"]["rows"] == 240
    assert command("evaluate", "model", "t.csv", "--out", "scores")[0] == 0
    for folder in ("model", "scores"):
        errors = json.loads(Path(folder, "metrics.json").read_text())["linear"]["mse"]
        assert list(filter(str.isdigit, errors)) == ["1", "2", "10", "21"]


def test_names_and_labels_stay_text_in_the_report_and_the_predictions(command, clinics):
    frame = clinics(rows=40, classes=3).replace(
        {"y": {"p": "=1+1", "q": "-2"}, "site": {"A": "<i>A"}}
    )
    frame = frame.rename(columns={"dose": "@<b>$\\x$", "age": "=age"})
    frame.to_csv("t.csv", index=False)
    assert command(*FIT, *QUICK)[0] == 0
    report = Path("model/report.html").read_text("utf-8")
    assert "&lt;b&gt;" in report
    assert not re.search("<i>A|<b>\\$", report)
    frame.iloc[:, ::-1].assign(**{"=age": [120, 5] * 80}).to_csv(
        "new.csv", index=False, sep=";", decimal=","
    )
    assert command("predict", "model", "new.csv", "--out", "p.csv")[0] == 0
    predictions = pd.read_csv("p.csv", dtype=str)
    assert len(predictions) == len(frame)
    assert {"'=1+1", "-2", "r"} >= set(predictions.prediction) > {"r"}
    assert set(predictions.outside_in) == {"'=age"}


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (None, ["--drop", "markr"], "no column 'markr'. Did you mean 'marker'?"),
        (None, ["--method", "atuo"], "Did you mean 'auto'?"),
        (None, ["--set", "discover.alpah=1"], "Did you mean 'alpha'?"),
        (None, ["--set", "mising=1"], "Did you mean 'missing'?"),
        (None, ["--set", "missing={a: {b: 1}}", "--set", "missing=3"], "a list of marks"),
        (None, ["--target", "age"], "--target was given twice"),
        (None, ["--status", "ward"], "--horizon"),
        (None, ["--image", "ward", "--time", "age"], "takes no --time"),
        (None, ["--test-domain", "E"], "no domain 'E'"),
        (None, ["--method", "content_style"], "needs classes"),
        (lambda frame: frame.assign(site="A"), ["--method", "icrl"], "only one domain, 'A'"),
        (lambda frame: frame.assign(y="well"), [], "only one class, 'well'"),
        (lambda frame: frame[::10], [], "only 16 training rows"),
        (lambda frame: frame[["site", "y"]], [], "No column is left"),
    ],
)
def test_bad_input_gets_its_cause_status_2_and_no_folder(
    command, clinics, change, arguments, message
):
    (change or pd.DataFrame)(clinics(rows=40)).to_csv("t.csv", index=False)
    status, _, errors = command(*FIT, *arguments)
    assert status == 2
    assert message in errors
    assert len(errors.splitlines()) == 1
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_other_work_is_never_overwritten(root, command, clinics):
    clinics(rows=40).to_csv("t.csv", index=False)
    shutil.copytree(root / "tests/fixtures/format_1/columns", "model")
    Path("model/notes.txt").write_text("mine")
    before = stored(".")
    assert "holds other work" in command(*FIT)[2]
    assert "holds other work" in command("init", "model", "--data", *FIT[1:2], *FIT[4:])[2]
    assert "holds other work" in command("predict", "model", "t.csv", "--out", "model/notes.txt")[2]
    assert "is the input" in command("predict", "model", "t.csv", "--out", "t.csv")[2]
    assert stored(".") == before


def test_new_rows_are_read_with_the_habits_of_the_training_file_in_python_too(command, clinics):
    frame = clinics(rows=100, classes=2).replace({"y": {"p": 0, "q": 1}}).astype({"y": int})
    frame.loc[::9, "dose"] = -200
    frame.assign(age=1000 * frame.age).to_csv("t.csv", index=False, sep=";", decimal=",")
    assert (
        command(*FIT, *QUICK, "--set", "missing=-200", "--set", "discover.drop_effect=0.1")[0] == 0
    )
    Path("new.csv").write_text("dose;age;ward;marker\n-200;65.000;north;pending\n")
    assert command("predict", "model", "new.csv", "--out", "p.csv")[0] == 0
    model, row = (
        causalrep.load("model"),
        pd.DataFrame({"dose": [-200.0], "age": 65000.0, "ward": "north"}),
    )
    assert model.classes_.tolist() == [0, 1]
    assert pd.read_csv("p.csv").probability_1.tolist() == pytest.approx(
        model.predict_proba(row)[:, 1], abs=1e-6
    )
    assert not model.outside_support(row).any()
    with pytest.raises(DataError, match=r"other work"):
        model.save("model")


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        (
            "model/card.json",
            lambda text: text.replace(b'"format": 1', b'"format": 99'),
            "needs a newer causalrep",
        ),
        ("model/card.json", lambda text: text.replace(b'"classes"', b'"kinds"'), "damaged"),
        ("model/card.json", lambda text: text[:40], "Cannot read"),
        ("model/model/weights.safetensors", lambda content: content[:-9], "damaged"),
        ("model/model/weights.safetensors", lambda content: content[:-9] + b"scrambled", "damaged"),
        (
            "t.csv",
            lambda text: text.replace(b"dose", b"doses"),
            "needs the column 'dose'.*Did you mean 'doses'",
        ),
    ],
)
def test_prediction_refuses_a_damaged_or_newer_model_and_a_missing_column(
    root, command, clinics, file, damage, message
):
    clinics(rows=5).to_csv("t.csv", index=False)
    shutil.copytree(root / "tests/fixtures/format_1/columns", "model")
    Path(file).write_bytes(damage(Path(file).read_bytes()))
    status, _, errors = command("predict", "model", "t.csv", "--out", "p.csv")
    assert status == 2
    assert re.search(message, errors)
    assert not Path("p.csv").exists()


@pytest.mark.slow
def test_a_folder_of_photos_is_fitted_and_predicted_through_a_backbone(
    command, album, small_backbone
):
    album(Path("album"))
    sets = ["--set", f"backbone={small_backbone}", "--set", "size=16", *QUICK]
    assert command("fit", "album", "--out", "model", "--test-domain", "photo", *sets)[0] == 0
    assert command("predict", "model", "album/photo", "--out", "p.csv")[0] == 0
    predictions = pd.read_csv("p.csv")
    assert len(predictions) == 36
    assert (predictions.prediction == predictions.file.str.split("/").str[0]).mean() > 0.9


def test_help_imports_no_heavy_library():
    heavy = {"torch", "sklearn", "causallearn", "nflows", "pandas"}
    code = f"import sys, causalrep.cli; print({heavy} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method erm --set fit.estimator.name=sklearn.linear_model:Ridge", "--method estimator"),
        ("--method beside:fit", "Move it into plugins/"),
    ],
)
def test_init_refuses_a_method_that_its_project_could_not_run(
    command, clinics, monkeypatch, options, message
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("beside.py").write_text("def fit(data, options, predictor, seed): ...\n")
    clinics(rows=20).to_csv("data.csv", index=False)
    common = "init project --data data.csv --target y --domain site"
    status, _, errors = command(*common.split(), *options.split())
    assert (status, Path("project").exists()) == (2, False)
    assert message in errors
