"""Only causalrep's own output is replaced, and only as it was left."""

from pathlib import Path

import pandas as pd
import pytest

from causalrep.core.files import files_below

FIT = ("fit", "t.csv", "--target", "y", "--domain", "site", "--method", "constant")
FIT += ("--set", "in_turn=false", "--out", "model")
PREDICT = ("predict", "model", "t.csv", "--out", "p.csv")
EVALUATE = ("evaluate", "model", "t.csv", "--out", "scores")


def everything():
    return {path: path.read_bytes() for path in files_below(Path())}


@pytest.fixture
def csv(command, clinics):
    clinics(rows=20).to_csv("t.csv", index=False)


@pytest.mark.parametrize(
    ("arguments", "edited"),
    [
        (PREDICT, "p.csv"),
        (FIT, "model/card.json"),
        (FIT, "model/model/notes.txt"),
        (FIT, "model.private/report.html"),
        (EVALUATE, "scores/held_out.csv"),
    ],
)
def test_output_is_replaced_until_somebody_edits_it(command, csv, arguments, edited):
    assert [command(*each)[0] for each in (FIT, arguments, arguments)] == [0, 0, 0]
    with Path(edited).open("a") as file:
        file.write("\n")
    before = everything()
    status, _, errors = command(*arguments)
    assert status == 2
    assert Path(edited).name in errors
    assert everything() == before


def test_files_that_only_have_the_names_or_the_header_of_ours_stay(command, csv):
    assert command(*FIT)[0] == 0
    Path("theirs").mkdir()
    for name in ("theirs/card.json", "theirs/report.html", "p.csv"):
        Path(name).write_text("prediction,outside_support\n")
    before = everything()
    assert command(*FIT[:-1], "theirs")[0] == 2
    assert command(*FIT, "--private", "theirs")[0] == 2
    assert command(*PREDICT)[0] == 2
    assert everything() == before


def test_the_private_folder_goes_anywhere_but_into_the_model(command, csv):
    assert command(*FIT, "--private", "model/rows")[0] == 2
    assert command(*FIT, "--private", "vault/rows", "--test-domain", "D")[0] == 0
    assert len(pd.read_csv("vault/rows/held_out.csv")) == 20
    assert not Path("model.private").exists()


def test_a_listed_image_that_is_skipped_keeps_its_row_among_the_predictions(command, album):
    album(Path("album"), each=4, side=8)
    sets = ("--set", "in_turn=false", "--set", "size=8", "--method", "constant")
    assert command("fit", "album", "--out", "model", *sets)[0] == 0
    files = ["album/photo/cat/0.png", "album/lost.png", "album/photo/cat/0.png"]
    pd.DataFrame({"path": files}).to_csv("t.csv", index=False)
    assert command(*PREDICT, "--image", "path", "--set", "skip_unreadable=true")[0] == 0
    written = pd.read_csv("p.csv")
    assert written.file.tolist() == files
    assert written.prediction.isna().tolist() == [False, True, False]
