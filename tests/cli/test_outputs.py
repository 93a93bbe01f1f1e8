"""Only causalrep's own output is replaced, and only as it was left."""

import os
from pathlib import Path

import pandas as pd
import pytest

import causalrep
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


def test_output_is_replaced_until_somebody_edits_it(command, csv):
    assert [command(*each)[0] for each in (FIT, PREDICT, EVALUATE) * 2] == [0] * 6
    edits = {
        "p.csv": PREDICT,
        "scores/held_out.csv": EVALUATE,
        "model.private/report.html": FIT,
        "model/model/notes.txt": FIT,
        "model/card.json": FIT,
    }
    for edited, arguments in edits.items():
        with Path(edited).open("a") as file:
            file.write("\n")
        before = everything()
        status, _, errors = command(*arguments)
        assert (status, Path(edited).name in errors) == (2, True)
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


def test_a_formatted_mount_point_in_a_read_only_folder_gets_a_fit_and_then_another(
    command, csv, monkeypatch
):
    mount = Path("model").resolve()
    (mount / "lost+found").mkdir(parents=True)
    rename = Path.rename

    def rename_within_the_mount(source, target):
        if mount not in target.parents:
            raise OSError("Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_within_the_mount)
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).resolve() != mount.parent)
    inode = mount.stat().st_ino
    for seed in (100, 101):
        assert command(*FIT, "--seed", seed)[0] == 0
        assert causalrep.load("model").random_state == seed
    assert mount.stat().st_ino == inode

    # A fit that was killed while it moved the old model out.
    moved_out = mount / "..0123456789ab.partial" / "old"
    moved_out.mkdir(parents=True)
    (mount / "card.json").rename(moved_out / "card.json")
    assert causalrep.load("model").random_state == 101
    assert not moved_out.parent.exists()
