"""Free text, from a column of sentences to a model, its report and its private folder."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import causalrep
from causalrep import InvariantClassifier
from causalrep.core.errors import CausalrepWarning, ConfigError, DataError
from causalrep.data import screening
from causalrep.data.tables import text
from causalrep.data.tables.schema import Schema

FILLER = ["the", "patient", "was", "seen", "today", "and", "feels", "well", "rests", "at", "home"]
TOPICS = [["knee", "cast", "splint", "crutch"], ["rash", "cream", "itch", "mole"]]
FIT = ("fit", "t.csv", "--target", "y", "--domain", "site", "--set", "in_turn=false")
WORDS_ONLY = {"text": {"encoder": None}}


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A folder that holds a sentence encoder of a few thousand random weights."""
    pytest.importorskip("sentence_transformers")
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words = [*special, *FILLER, *TOPICS[0], *TOPICS[1], "fever"]
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
    )
    with torch.random.fork_rng():
        torch.manual_seed(100)
        BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAUSALREP_CACHE", str(tmp_path / "cache"))


def visits(rates=(0.5, 0.5, 0.5), rows=200, seed=100):
    """Notes in which a fever, like the dose, tells y. At each site the topic does so at a rate."""
    rng = np.random.default_rng(seed)
    rate = np.repeat(rates, rows)
    y = rng.integers(2, size=len(rate))
    topic = np.where(rng.random(len(y)) < rate, y, 1 - y)
    fever = rng.random(len(y)) < 0.15 + 0.7 * y
    notes = [
        " ".join(
            [*rng.choice(FILLER, 8), *rng.choice(TOPICS[each], 4), "fever" if has else "no fever"]
        )
        for each, has in zip(topic, fever, strict=True)
    ]
    dose = rng.normal(y, 1).round(2)
    return pd.DataFrame(
        {"notes": notes, "dose": dose, "site": rate.argsort(stable=True).argsort() // rows, "y": y}
    )


def fit(frame, method="linear", **settings):
    model = InvariantClassifier(method, 100, settings)
    return model.fit(frame[["notes", "dose"]], frame.y, sample_domain=frame.site)


NUMBERS = range(100, 160)
COLUMNS = {
    "sentences": ([f"Slept well for {n} minutes last night." for n in NUMBERS], "text"),
    "capitals": (
        [f"PT C/O CHEST PAIN FOR {n} MIN AND IS SHORT OF BREATH" for n in NUMBERS],
        "text",
    ),
    "Chinese": ([f"患者今天感觉良好并且在家休息了{n}分钟之后出门散步" for n in NUMBERS], "text"),
    "names": ([f"Maria de la Cruz-{chr(n + 130)}" for n in NUMBERS], "category"),
    "addresses": ([f"{n} High Street, Old Town, London" for n in NUMBERS], "category"),
    "IDs": ([f"ab{n}-ff-{n}" for n in NUMBERS], "category"),
    "codes": ([f"I{n} E11.9 J44 N18" for n in NUMBERS], "category"),
    "paths": ([f"my scans/left knee {n}.png" for n in NUMBERS], "category"),
    "long labels": ([f"cancer of the lung at stage {n % 4}" for n in NUMBERS], "category"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_only_sentences_are_taken_for_free_text(name):
    cells, kind = COLUMNS[name]
    assert Schema.of(pd.DataFrame({"v": cells, "n": NUMBERS})).fields[0].kind == kind


def test_a_word_of_the_notes_is_learned_beside_a_number_and_the_model_is_stored(encoder, tmp_path):
    frame = visits()
    frame.loc[::10, "notes"] = None
    model = fit(frame, "stable_columns", text={"encoder": encoder})
    new = visits(seed=101)
    told = 3.5 * ~new.notes.str.contains("no fever") + new.dose
    risk = model.predict_proba(new)[:, 1]
    assert roc_auc_score(new.y, risk) > roc_auc_score(new.y, told) - 0.03
    assert model.transform(new).shape[1] == len(model.get_feature_names_out())
    model.save(tmp_path / "model")
    alone = causalrep.load(tmp_path / "model").predict_proba(new[:1])
    assert alone[0, 1] == pytest.approx(risk[0], abs=1e-5)
    assert np.isfinite(model.predict_proba(new[:1].assign(notes=np.nan))).all()


def test_a_topic_is_removed_and_named_and_whole_texts_stay_private(command, encoder):
    frame = visits((0.95, 0.85, 0.6), rows=300).drop(columns="dose")
    frame.loc[:3, "notes"] += " zebulon"
    frame["notes"] += " <script>"
    frame.to_csv("t.csv", index=False)
    assert command(*FIT, "--set", f"text.encoder={encoder}", "--out", "model")[0] == 0
    new = visits((0.1,), rows=400, seed=101)
    new.to_csv("new.csv", index=False)
    assert command("predict", "model", "new.csv", "--out", "p.csv", "--explain", "1")[0] == 0
    assert (pd.read_csv("p.csv").prediction == new.y).mean() > 0.78

    report = Path("model/report.html").read_text("utf-8")
    assert all(word in report for words in TOPICS for word in words)
    files = [path for path in Path("model").rglob("*") if path.is_file()]
    shared = b"".join(map(Path.read_bytes, files)) + pickle.dumps(causalrep.load("model"))
    private = Path("model.private/report.html").read_text("utf-8")
    starts = [note.removesuffix(" <script>") for note in frame.notes]
    assert b"zebulon" not in shared
    assert not any(start.encode() in shared for start in starts)
    assert any(start in private for start in starts)
    assert "<script>" not in private


def test_the_texts_and_labels_of_a_test_domain_change_nothing_in_the_model(command):
    frame = visits(rows=100)
    is_test = frame.site == 2
    changed = frame.assign(notes=frame.notes.mask(is_test & (frame.y == 1), "it is a giveaway"))
    tables = []
    for rows in (frame, changed):
        rows.to_csv("t.csv", index=False)
        options = ["--set", "text.encoder=null", "--method", "linear", "--test-domain", "2"]
        assert command(*FIT, *options, "--out", "model")[0] == 0
        tables.append(json.loads(Path("model/card.json").read_bytes())["table"])
    assert tables[0] == tables[1]
    assert sorted(tables[0]["fields"][0]["text"]["words"]) == ["fever", "no fever"]


def test_the_words_that_are_read_grow_with_what_the_notes_tell():
    rng = np.random.default_rng(100)
    words = np.array([a + b + c for a in "bcdfgh" for b in "aeiou" for c in "klmnprstvz"])
    y = rng.integers(2, size=900)
    tells = np.resize([0.09, -0.09], len(words)) * (np.arange(len(words)) < 200)
    has_word = rng.random((len(y), len(words))) < 0.15 + np.outer(y - 0.5, tells)
    notes = [
        " ".join([*words[row], "zebulon" * (number < 4)]) for number, row in enumerate(has_word)
    ]
    frame = pd.DataFrame({"notes": notes, "dose": rng.normal(size=900), "site": np.arange(900) % 3})
    real, noise = (
        fit(frame.assign(y=each), **WORDS_ONLY).model_.card.table.fields[0].text.words
        for each in (y, rng.permutation(y))
    )
    read = set(real)
    assert len(read & set(words[:200])) > 170
    assert len(read & set(words[200:])) < 10
    assert "zebulon" not in read
    assert noise == []


def test_short_texts_are_read_if_their_type_is_set():
    frame = visits()
    frame["notes"] = frame.notes.str.split().str[-3:].str.join(" ").str.title()
    assert not fit(frame, **WORDS_ONLY).model_.card.table.fields[0].text
    model = fit(frame, types={"Notes": "text"}, **WORDS_ONLY)
    assert model.score(frame.assign(dose=0.5), frame.y) > 0.8


def test_a_word_that_gives_the_outcome_away_is_refused():
    frame = visits()
    with pytest.raises(DataError, match=r"'notes'.*died"):
        fit(frame.assign(notes=frame.notes + np.where(frame.y, " died", "")), **WORDS_ONLY)


def test_without_the_extra_the_words_are_still_read(monkeypatch):
    monkeypatch.setattr(screening, "is_installed", lambda: False)
    with pytest.warns(CausalrepWarning, match="extra `text`"):
        model = fit(visits())
    new = visits(seed=101)
    assert model.score(new, new.y) > 0.8


def test_texts_are_embedded_once_and_never_by_another_encoder(encoder, tmp_path):
    own = shutil.copytree(encoder, tmp_path / "own")
    frame = visits(rows=40)
    model = fit(frame, text={"encoder": str(own)})
    before = model.predict_proba(frame)
    (own / "config.json").write_text("{}")
    for memo in (text._load, text._checksum):  # As in a new process.
        memo.cache_clear()
    assert np.array_equal(model.predict_proba(frame), before)
    with pytest.raises(ConfigError, match="has changed"):
        model.predict(visits(seed=101))
    (database,) = (tmp_path / "cache/texts").iterdir()
    assert database.parent.stat().st_mode & 0o077 == 0
    assert b"fever" not in database.read_bytes()


def test_a_folder_that_holds_no_encoder_is_refused(encoder, tmp_path):
    with pytest.raises(ConfigError, match="Cannot load"):
        fit(visits(), text={"encoder": str(tmp_path)})
