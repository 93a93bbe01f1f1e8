"""Images, tables of their paths, and embeddings, through `fit`, `predict` and `init`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from causalrep import load
from causalrep.core.files import read_json, write_json
from causalrep.data.images.files import find_images
from causalrep.data.own import split_task
from causalrep.pipeline import features
from causalrep.pipeline.study import read_params
from causalrep.workflow import cross_validation

BRIEF = ["--method", "erm", "--seed", 100, "--set", "in_turn=false"]
BRIEF += ["--set", "predictor.train.min_steps=40"]
TABLE = ["labels.csv", "--target", "outcome", "--domain", "site"]


@pytest.fixture
def succeed(command):
    """Run a command that must succeed, and return what it warned of."""

    def run(*arguments):
        status, _, errors = command(*arguments)
        assert status == 0, errors
        return errors

    return run


def card():
    return read_json(Path("model/card.json"))


def accuracy_at(site):
    return read_json(Path("model/metrics.json"))["erm"]["accuracy"][site]["mean"]


def share_right():
    rows = pd.read_csv("p.csv")
    return (rows["prediction"] == rows["file"].str.split("/").str[-2]).mean()


def convert(folder, change):
    """Save every image below a folder again, as a TIFF of `change(values)`."""
    for path in sorted(folder.rglob("*.png")):
        with Image.open(path) as picture:
            values = np.asarray(picture)
        Image.fromarray(change(values)).save(path, "TIFF")


def write_table(folder):
    rows = [(f"{folder}/{each.name}", each.domain, each.label, 50) for each in find_images(folder)]
    table = pd.DataFrame(rows, columns=["path", "site", "outcome", "age"])
    table.to_csv("labels.csv", index=False)
    return table


def test_dim_16_bit_images_are_learned_and_new_ones_are_read_on_the_stored_scale(succeed, scans):
    scans(Path("scans"), A=108, B=108, C=108)
    assert "Warning" not in succeed("fit", "scans", "--out", "model", "--test-domain", "C", *BRIEF)
    assert accuracy_at("C") == 1
    assert card()["intensity"] == {"uint16": [0, 128]}
    shutil.copytree("scans", "archive/scans")  # The folder that an archive leaves around them.
    succeed("evaluate", "model", "archive", "--out", "scores")
    assert read_json(Path("scores/metrics.json"))["erm"]["accuracy"]["C"]["mean"] == 1
    succeed("predict", "model", "scans/C", "--out", "p.csv")
    assert share_right() == 1
    alone = pd.read_csv("p.csv")
    shutil.copytree(scans(Path("bright"), D=4000) / "D", "scans/C/z")
    assert "16 uint16 images are clipped" in succeed(
        "predict", "model", "scans/C", "--out", "p.csv"
    )
    pd.testing.assert_frame_equal(pd.read_csv("p.csv")[:16], alone, atol=1e-5)


def test_floats_that_training_never_saw_get_one_scale_unless_the_model_stores_none(succeed, scans):
    convert(scans(Path("scans"), A=250, B=250), lambda values: values.astype(np.uint8))
    convert(scans(Path("new"), D=1000), lambda values: (values / 990).astype(np.float32))
    succeed("fit", "scans", "--out", "model", *BRIEF)
    warned = succeed("predict", "model", "new", "--out", "p.csv")
    assert "No training image has float32 pixels. All 16 that do are read on one scale" in warned
    assert share_right() == 1
    one_scale = pd.read_csv("p.csv")["probability_left"]

    write_json(
        Path("model/card.json"), {key: value for key, value in card().items() if key != "intensity"}
    )
    assert "stores no intensity scale" in succeed("predict", "model", "new", "--out", "p.csv")
    same = np.isclose(pd.read_csv("p.csv")["probability_left"], one_scale)
    assert same.any()
    assert not same.all()  # Those with a pixel above 1 are read on a scale up to 255.


def test_a_second_page_is_warned_of_and_once_chosen_is_read_at_prediction_too(succeed, scans):
    for shade, path in enumerate(list(scans(Path("scans"), A=250, B=250).rglob("*.png"))):
        with Image.open(path) as picture:
            second = Image.fromarray(np.asarray(picture).astype(np.uint8))
        Image.new("L", (8, 8), shade).save(path, "TIFF", save_all=True, append_images=[second])
    assert "only the first is read" in succeed("fit", "scans", "--out", "model", *BRIEF)
    assert "Warning" not in succeed("fit", "scans", "--out", "model", *BRIEF, "--set", "page=2")
    succeed("predict", "model", "scans", "--out", "p.csv")
    assert share_right() == 1


def test_a_table_of_paths_points_to_the_flag_and_with_it_the_images_are_used(
    command, succeed, scans
):
    table = write_table(scans(Path("scans"), A=100, B=100, C=100))
    assert "give --image path" in command("fit", *TABLE, "--out", "model", *BRIEF)[2]
    warned = succeed(
        "fit", *TABLE, "--image", "path", "--test-domain", "C", "--out", "model", *BRIEF
    )
    assert "not the columns 'age'" in warned
    assert (accuracy_at("C"), card()["target"]) == (1, "outcome")

    table[::-1][["age", "path"]].to_csv("new.csv", index=False)
    assert "with --image" in command("predict", "model", "new.csv", "--out", "p.csv")[2]
    succeed("predict", "model", "new.csv", "--image", "path", "--out", "p.csv")
    assert pd.read_csv("p.csv")["prediction"].tolist() == table["outcome"][::-1].tolist()

    files = [table.path[0], "scans/lost.png", table.path[0]]
    pd.DataFrame({"path": files}).to_csv("new.csv", index=False)
    skipping = ["--image", "path", "--set", "skip_unreadable=true"]
    succeed("predict", "model", "new.csv", "--out", "p.csv", *skipping)
    written = pd.read_csv("p.csv")
    assert written.file.tolist() == files
    assert written.prediction.isna().tolist() == [False, True, False]


def test_a_folder_of_images_has_no_column_of_labels_to_adapt_to(command, succeed, scans):
    succeed("fit", scans(Path("scans"), A=100, B=100), "--out", "model", *BRIEF)
    status, _, errors = command("adapt", "model", "scans/A", "--target", "y", "--out", "local")
    assert (status, "--target folder" in errors) == (2, True)


def test_a_table_of_paths_may_give_a_number_to_predict(succeed, scans):
    table = write_table(scans(Path("scans"), A=100, B=100))
    table["outcome"] = 10 * (table["outcome"] == "top") + table.index / 100
    table.to_csv("labels.csv", index=False)
    succeed("fit", *TABLE, "--image", "path", "--out", "model", *BRIEF)
    succeed("predict", "model", "labels.csv", "--image", "path", "--out", "p.csv")
    assert (pd.read_csv("p.csv")["prediction"] - table["outcome"]).abs().mean() < 2


def test_scrambling_the_test_domains_files_changes_no_trained_byte(
    succeed, scans, scramble, trained_bytes
):
    def trained():
        succeed("fit", "scans", "--out", "model", "--test-domain", "A", *BRIEF)
        files = [*Path("model/model").iterdir(), Path("model/card.json"), Path("model/causes.json")]
        stored = {path: trained_bytes(path) for path in files}
        del stored[Path("model/card.json")]["notes"]["headline"]  # The test domain's result.
        return stored

    scans(Path("scans"), A=100, B=100, C=100)
    before = trained()
    assert accuracy_at("A") == 1
    scramble(Path("scans/A/left"), "uint16")
    scramble(Path("scans/A/top"), "float32")
    assert trained() == before
    assert accuracy_at("A") < 1


def test_a_domain_that_is_held_out_in_turn_has_no_say_in_the_scale(succeed, scans, monkeypatch):
    brightest = {}

    def note_and_split(task, test, *arguments, **options):
        benchmark = split_task(task, test, *arguments, **options)
        brightest["".join(test)] = max(
            benchmark.train[site].x.max() for site in "AB" if site not in test
        )
        return benchmark

    monkeypatch.setattr(cross_validation, "split_task", note_and_split)
    scans(Path("scans"), A=100, B=100, C=4000)
    succeed(
        "fit",
        "scans",
        "--out",
        "model",
        "--method",
        "constant",
        "--set",
        "predictor.train.min_steps=1",
    )
    assert {held_out: value > 150 for held_out, value in brightest.items()} == {
        "": False,
        "A": False,
        "B": False,
        "C": True,
    }


@pytest.fixture
def embeddings(command):
    rng = np.random.default_rng(100)
    y = np.arange(150) % 2
    x = rng.normal(size=(150, 24)) + 2 * y[:, None] * np.arange(-1, 1, 1 / 12)
    np.savez("rows.npz", x=x, y=y, domain=np.repeat(list("ABC"), 50))
    return x, y


def test_embeddings_are_fitted_and_predicted_by_the_command_and_in_python(
    command, succeed, embeddings
):
    x, y = embeddings
    succeed("fit", "rows.npz", "--out", "model", "--test-domain", "C", *BRIEF[2:])
    assert card()["kind"] == "features"
    np.savez("new.npz", x=x[100:])
    succeed("predict", "model", "new.npz", "--out", "p.csv")
    predicted = pd.read_csv("p.csv")["prediction"]
    assert (predicted == y[100:]).mean() > 0.9
    assert load("model").predict(x[100:]).tolist() == predicted.tolist()
    np.savez("new.npz", x=x[:, :5])
    assert (
        "x has 5 features, and the model takes 24"
        in command("predict", "model", "new.npz", "--out", "p.csv")[2]
    )


@pytest.fixture
def start_project(succeed, run_stages, monkeypatch):
    """Run `init`, and then its study for one seed. DVC itself is tested elsewhere."""
    monkeypatch.setattr("causalrep.cli.init._start_dvc", lambda folder, data: None)

    def start(*arguments):
        succeed("init", "project", "--data", *arguments, "--test-domain", "C", *BRIEF)
        monkeypatch.chdir("project")
        params = read_params()
        study = params["studies"]["my_study"] | {
            "suite": "tiny",
            "runs": {"seeds": 1, "first_seed": 100},
        }
        params |= {"suites": ["tiny"], "studies": {"a": study}}
        run_stages(params, ["check"])
        for name in params["features"]:
            features.run(name)
        return run_stages(params)["erm"]["accuracy"]["C"]["mean"]

    return start


def test_init_copies_a_table_with_its_images_and_the_studys_model_keeps_the_scale(
    succeed, scans, start_project
):
    table = write_table(scans(Path("scans"), A=100, B=100, C=100))
    Path("lists").mkdir()
    table.assign(path="../" + table["path"]).to_csv("lists/labels.csv", index=False)
    assert start_project("lists/labels.csv", *TABLE[1:], "--image", "path") == 1
    shutil.rmtree("../scans")
    (stored,) = Path("data/baselines").glob("a/*/erm/*/card.json")
    assert read_json(stored)["intensity"] == {"uint16": [0, 128]}
    succeed(
        "predict", stored.parent, "input/data/lists/labels.csv", "--image", "path", "--out", "p.csv"
    )
    assert share_right() == 1


def test_init_refuses_absolute_paths_which_its_copy_would_miss(command, scans):
    write_table(scans(Path("scans").resolve(), A=100, B=100, C=100))
    assert "relative to it" in command("init", "project", "--data", *TABLE, "--image", "path")[2]
    assert not Path("project").exists()


def test_init_makes_a_study_of_embeddings(embeddings, start_project):
    assert start_project("rows.npz") > 0.9
