"""What release 0.3.0 stored opens whole. tests/fixtures/make_format_3.py made the files."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrep
from causalrep.core.stored import load_model
from causalrep.data.storage import load_test
from causalrep.nn.rows import apply

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
ARCHIVE = Path(__file__).parents[1] / "fixtures/format_3.tar.xz"
with tarfile.open(ARCHIVE) as listing:
    RECORDED = [Path(name).parent for name in listing.getnames() if name.endswith("released.npz")]


def recorded_in(folder):
    return [path.name for path in RECORDED if path.parent.name == folder]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_3")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_the_fixtures_hold_every_class_of_the_release(released):
    structures = "".join(path.read_text("utf-8") for path in released.rglob("model.json"))
    classes = json.loads((released / "classes.json").read_bytes())
    assert set(re.findall(r'"type": "(.+?)"', structures)) == set(classes)


@pytest.mark.parametrize("name", recorded_in("parts"))
def test_a_stored_part_gives_the_released_outputs(released, name):
    part = load_model(released / "parts" / name)
    with np.load(released / "parts" / name / "released.npz") as file:
        inputs = [file[key] for key in ("x", "y", "domain") if key in file]
        (call,) = set(file) - {"x", "y", "domain"}
        expected = file[call]
    if call in ("predict", "transform"):
        outputs = getattr(part, call)(*inputs)
    else:
        outputs = apply(getattr(part, call, part), *inputs)
    share = 0.03 if name.startswith("backbone") else 1e-4  # A backbone may run in bfloat16.
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=share * np.abs(expected).max())


@pytest.mark.parametrize("name", recorded_in("estimators"))
def test_a_model_predicts_the_same_and_again_once_it_is_stored_in_todays_format(released, name):
    folder = released / "estimators" / name
    causalrep.load(folder / "model").save("again")
    with np.load(folder / "released.npz") as file:
        for each in (folder / "model", "again"):
            predicted = causalrep.load(each).predict_proba(file["x"])
            assert predicted == pytest.approx(file["predicted"], abs=1e-4)


@pytest.mark.parametrize("variant", ["", "_adapted", "_labelled"])
@pytest.mark.parametrize("target", ["cost", "ill"])
def test_the_predict_command_writes_the_released_predictions(released, run_python, target, variant):
    folder = released / "commands"
    model = folder / f"{target}{variant}"
    bounds = ["--coverage", "0.9"] if target == "cost" else []
    causalrep.load(model).save("again")
    expected = pd.read_csv(f"{model}.predictions.csv")
    for each in (model, "again"):
        new = folder / f"{target}_new.csv"
        run_python("-m", "causalrep", "predict", each, new, "--out", "today.csv", *bounds)
        today = pd.read_csv("today.csv")[expected.columns]
        pd.testing.assert_frame_equal(today, expected, atol=1e-4)


def test_a_studys_models_score_as_before(released):
    study = released / "study"
    before = json.loads((study / "metrics/own/a.json").read_bytes())
    (draw,) = (study / "data/built/a").glob("seed_*")
    test = load_test(draw, "D")
    folders = list(study.glob("data/*/a/seed_*/*/candidate_*/card.json"))
    assert {path.parents[1].name for path in folders} == {row for row in before if "@" not in row}
    for folder in (path.parent for path in folders):
        error = np.square(load_model(folder / "model").predict(test.x)[:, 0] - test.y).mean()
        assert error == pytest.approx(before[folder.parent.name]["mse"]["D"]["mean"], rel=1e-4)
