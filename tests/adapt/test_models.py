"""`adapt` and intervals, through the estimators and the command line."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.utils.class_weight import compute_sample_weight

import causalrep
from causalrep import InvariantClassifier, InvariantRegressor
from causalrep.core.errors import CausalrepWarning, ConfigError, DataError

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
INPUTS = ["dose", "age", "ward", "marker"]


def fitted(kind, frame):
    known = frame[frame.site != "D"]
    model = kind(random_state=100).fit(known[INPUTS], known.y, sample_domain=known.site)
    return model, frame[frame.site == "D"].reset_index(drop=True)


@pytest.fixture(scope="module")
def regressor(clinics):
    """The target is far from 0, so that the model takes an offset from it."""
    frame = clinics(rows=300)
    return fitted(InvariantRegressor, frame.assign(y=frame.y + 1e7))


@pytest.fixture(scope="module")
def classifier(clinics):
    return fitted(InvariantClassifier, clinics(rows=300, classes=2))


def mse(model, rows):
    return np.mean(np.square(model.predict(rows) - rows.y))


def test_a_reversed_marker_is_used_again_and_the_first_model_stays_as_it_was(classifier):
    model, new = classifier
    before = model.predict_proba(new)
    local = model.adapt(new[INPUTS])
    assert "shortcut" in local.adaptation_.changes
    assert "This assumes" in str(local.adaptation_)
    assert local.score(new, new.y) > 0.96 > 0.9 > model.score(new, new.y)
    assert np.array_equal(model.predict_proba(new), before) and model.adaptation_ is None


def test_rows_without_any_input_have_no_part_in_adapting(classifier):
    model, new = classifier
    padded = new.reindex(range(-200, len(new)))
    labels = padded.y.where(padded.index < 30)
    labels[:20] = new.y[0]
    local = model.adapt(padded[INPUTS], labels)
    wanted = model.adapt(new[INPUTS], new.y.where(new.index < 30))
    assert local.predict_proba(new) == pytest.approx(wanted.predict_proba(new))
    assert "lack every input: 200 rows" in str(local.adaptation_)
    with pytest.raises(DataError, match="'dose'"):
        model.adapt(padded[INPUTS][:200])


def test_adapting_names_a_dropped_column_that_the_rows_lack(classifier):
    model, new = classifier
    local = model.adapt(new[INPUTS].rename(columns={"marker": "Marker level"}))
    assert "no value of 'marker'" in str(local.adaptation_)
    assert "no value of" not in str(model.adapt(new[INPUTS]).adaptation_)


def test_an_adapted_model_is_stored_loaded_and_pickled_whole(regressor, tmp_path):
    model, new = regressor
    local = model.adapt(new[INPUTS], new.y.where(new.index < 30))
    assert mse(local, new[30:]) < 0.35 * mse(model, new[30:])
    local.save(tmp_path / "local")
    for copy in (causalrep.load(tmp_path / "local"), pickle.loads(pickle.dumps(local))):
        assert np.array_equal(copy.predict_interval(new), local.predict_interval(new))
        assert copy.adaptation_ == local.adaptation_


def test_a_row_without_the_marker_is_predicted_without_it_and_another_site_is_warned_of(
    classifier, clinics
):
    model, new = classifier
    local = model.adapt(new[INPUTS])
    with pytest.warns(CausalrepWarning, match="300 rows lack it"):
        without = local.predict_proba(new.drop(columns="marker"))
    for gap in (np.nan, -999):
        partly = local.predict_proba(new.assign(marker=new.marker.mask(new.index < 9, gap)))
        assert partly[:9] == pytest.approx(without[:9])
        assert partly[9:] == pytest.approx(local.predict_proba(new)[9:])
    with pytest.warns(CausalrepWarning, match="Adapt the model to them"):
        local.predict(new.assign(marker=-1 - new.marker))


def test_adapting_again_starts_from_the_model_as_it_was_fitted(classifier):
    model, new = classifier
    other = new.assign(marker=-new.marker)
    twice = model.adapt(new[INPUTS]).adapt(other[INPUTS])
    assert np.array_equal(twice.predict_proba(other), model.adapt(other).predict_proba(other))
    assert "earlier adaptation is dropped" in str(twice.adaptation_)
    with pytest.warns(CausalrepWarning, match="only 5 rows.*The model is unchanged"):
        assert np.array_equal(twice.adapt(new[:5]).predict_proba(new), model.predict_proba(new))


def test_a_marker_whose_level_has_moved_is_warned_of_and_text_in_it_is_named(regressor, command):
    model, new = regressor
    local = model.adapt(new[INPUTS])
    assert not local.model_.predict(new[:100]).warnings
    with pytest.warns(CausalrepWarning, match="its level has moved"):
        local.predict(new.assign(marker=new.marker + 2))
    local.save("local")
    new.assign(marker=new.marker.mask(new.index == 7, "high")).to_csv("site.csv", index=False)
    for line in ("predict local site.csv --out p.csv", "adapt local site.csv --out again"):
        status, _, error = command(*line.split())
        assert status == 2 and "'marker'" in error and "'high'" in error
    new.drop(columns="marker").to_csv("site.csv", index=False)
    status, _, warned = command("predict", "local", "site.csv", "--out", "p.csv")
    assert status == 0 and "300 rows lack it" in warned


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (10, None, "only 10 rows"),
        (100, ["p", "q", "p"] + [None] * 97, "Only 3 of the rows have a label"),
        (100, ["q"] * 100, "all have one class, 'q'"),
    ],
)
def test_too_little_gets_a_message_and_an_unchanged_model(classifier, rows, labels, message):
    model, new = classifier
    with pytest.warns(CausalrepWarning, match=f"{message}.*The model is unchanged"):
        local = model.adapt(new[:rows], labels)
    assert np.array_equal(local.predict_proba(new), model.predict_proba(new))


def test_a_quantity_with_no_shortcut_has_nothing_to_adapt_without_labels(clinics):
    frame = clinics(rows=30)
    model = InvariantRegressor("linear").fit(frame[["dose"]], frame.y, sample_domain=frame.site)
    with pytest.warns(CausalrepWarning, match="nothing to adapt"):
        assert not model.adapt(frame[["dose"]]).adaptation_.changes


@pytest.mark.parametrize("classes", [(0, 1), (0.0, 1.0), (False, True), (-1, 1), ("no", "yes")])
def test_labels_with_gaps_are_read_whatever_the_classes_type(classes):
    rng = np.random.default_rng(100)
    x = rng.normal(size=(200, 1))
    y = np.array(classes)[(x[:, 0] + rng.normal(size=200) > 0).astype(int)]
    model = InvariantClassifier("linear").fit(x, y, sample_domain=np.arange(200) % 4)
    whole = model.adapt(x[:25], y[:25]).adaptation_
    gaps = [pd.Series(y).where(np.arange(200) < 25), [*y[:25], *[None] * 175]]
    gaps += (
        [np.where(np.arange(200) < 25, y, -1)] if type(classes[0]) is int and not classes[0] else []
    )
    for labels in gaps:
        found = model.adapt(x, labels).adaptation_
        assert found.labels == 25
        assert found.plain.bias == pytest.approx(whole.plain.bias, abs=0.02)


def test_intervals_cover_at_new_sites_and_narrow_after_adapting():
    rng = np.random.default_rng(100)
    site = np.repeat(np.arange(60), 60)
    x = rng.normal(size=(len(site), 2))
    y = x[:, 0] + 1.5 * rng.normal(size=60)[site] + rng.normal(size=len(site))
    known = site < 30
    model = InvariantRegressor("linear").fit(x[known], y[known], sample_domain=site[known])
    found = []
    for each in range(30, 60):
        labelled, scored = np.split(np.flatnonzero(site == each), 2)
        for estimator in (model, model.adapt(x[labelled], y[labelled])):
            low, high = estimator.predict_interval(x[scored], coverage=0.9).T
            found.append([np.mean((low <= y[scored]) & (y[scored] <= high)), np.mean(high - low)])
    (before, wide), (after, narrow) = np.reshape(found, (-1, 2, 2)).mean(0)
    assert [before, after] == pytest.approx([0.9, 0.9], abs=0.07)
    assert narrow < 0.7 * wide
    with pytest.raises(ConfigError, match="between 0 and 1"):
        model.predict_interval(x, coverage=90)


def test_intervals_that_rest_on_known_sites_say_so():
    x = np.random.default_rng(100).normal(size=(100, 2))
    with pytest.warns(CausalrepWarning, match="do not allow for a site being new"):
        InvariantRegressor("erm").fit(x, x[:, 0]).predict_interval(x)


def test_the_commands_adapt_predict_and_evaluate_as_the_estimator_does(regressor, command):
    model, new = regressor
    model.save("model")
    labels = new.y.where(new.index < 30)
    new.assign(y=labels).to_csv("site.csv", index=False)
    new[30:].to_csv("rest.csv", index=False)
    status, printed, _ = command("adapt", "model", "site.csv", "--target", "y", "--out", "local")
    assert status == 0 and "The 30 labels move" in printed
    assert command("predict", "local", "rest.csv", "--coverage", "0.8", "--out", "p.csv")[0] == 0
    wanted = model.adapt(new[INPUTS], labels).predict_interval(new[30:], 0.8)
    assert pd.read_csv("p.csv")[["low", "high"]].to_numpy() == pytest.approx(wanted, abs=1e-3)

    assert command("evaluate", "local", "rest.csv", "--target", "y", "--out", "scores")[0] == 0
    row = json.loads(Path("scores/metrics.json").read_text())["stable_columns@adapted_30"]
    assert row["selection"].startswith("adapted")
    assert row["coverage"]["test"]["mean"] == pytest.approx(0.9, abs=0.09)


def test_adapt_reads_no_label_unless_asked_and_keeps_the_first_folder(classifier, command):
    model, new = classifier
    model.save("model")
    new.to_csv("site.csv", index=False)
    assert command("adapt", "model", "site.csv", "--out", "local")[0] == 0
    assert causalrep.load("local").adaptation_.labels == 0
    for arguments, message in {
        "adapt model site.csv --out model": "would write over",
        "adapt model site.csv --out other --target age": "one of the model's inputs",
        "adapt model site.csv --out other --target site": "has none of them",
        "predict model site.csv --out p.csv --coverage 0.9": "predicts classes",
    }.items():
        status, _, error = command(*arguments.split())
        assert status == 2 and message in error
    assert sorted(path.name for path in Path().iterdir()) == ["local", "model", "site.csv"]


def marked(rng, rows, agreement):
    """Images whose brightness tells the class three times in four, and a corner mark."""
    y = rng.integers(2, size=rows)
    bright = y ^ (rng.random(rows) < 0.25)
    x = rng.integers(0, 60, (rows, 3, 8, 8)) + 80 * bright[:, None, None, None]
    x[:, :, :2, :2] = 255 * (y ^ (rng.random(rows) > agreement))[:, None, None, None]
    return x.astype(np.uint8), y


def test_a_folder_of_images_with_a_reversed_mark_is_adapted_to_without_labels(command):
    rng = np.random.default_rng(100)
    parts = [marked(rng, 700, agreement) for agreement in (0.95, 0.85, 0.7)]
    x, y = map(np.concatenate, zip(*parts, strict=True))
    brief = {"predictor": {"train": {"epochs": 1, "min_steps": 60, "batch_size": 64}}}
    model = InvariantClassifier(random_state=100, settings=brief)
    model.fit(x, y, sample_domain=np.repeat([0, 1, 2], 700)).save("model")
    x, y = marked(rng, 300, 0.05)
    for number, (image, label) in enumerate(zip(x, y, strict=True)):
        Path("site", str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(f"site/{label}/{number}.png")
    assert command("adapt", "model", "site", "--out", "local")[0] == 0
    assert causalrep.load("local").score(x, y) > 0.9 > 0.8 > model.score(x, y)
    assert command("predict", "local", "site", "--out", "p.csv")[0] == 0
    predicted = pd.read_csv("p.csv")
    assert np.mean(predicted.prediction.astype(str) == predicted.file.str[0]) > 0.9
    _, printed, _ = command("adapt", "model", "site", "--target", "folder", "--out", "local")
    assert "The 300 labels" in printed


def test_a_reversed_direction_among_embeddings_is_adapted_to_without_labels(command):
    rng = np.random.default_rng(100)
    domain = np.repeat(np.arange(5), 400)
    cause = rng.normal(size=len(domain))
    y = cause + rng.normal(size=len(domain))
    effect = np.array([0.3, 0.8, 1.5, 2.5, -1.5])[domain] * y + rng.normal(size=len(y))
    latents = np.column_stack([cause, effect, rng.normal(size=(len(y), 4))])
    x = latents @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    is_new = domain == 4
    np.savez("known.npz", x=x[~is_new], y=y[~is_new], domain=domain[~is_new])
    np.savez("site.npz", x=x[is_new])
    options = "--method subspace --set in_turn=false --out model"
    assert command("fit", "known.npz", *options.split())[0] == 0
    assert command("adapt", "model", "site.npz", "--out", "local")[0] == 0
    before, after = (
        np.mean(np.square(causalrep.load(name).predict(x[is_new]) - y[is_new]))
        for name in ("model", "local")
    )
    assert after < 0.5 * before


def test_a_released_model_is_adapted_with_labels_and_else_told_why_not(root):
    model = causalrep.load(root / "tests/fixtures/format_1/latents")
    rows = pd.read_csv(root / "tests/fixtures/format_1/latents.csv")
    with pytest.warns(CausalrepWarning, match="only with labels"):
        model.adapt(rows)
    with pytest.raises(DataError, match="has no intervals"):
        model.predict_interval(rows)
    y = model.predict(rows) + 5 + np.random.default_rng(100).normal(0, 0.5, len(rows))
    assert np.mean(model.adapt(rows, y).predict(rows) - y) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("labels", [0, 1000])
@pytest.mark.parametrize("by_estimator", [False, True])
def test_a_weighting_of_the_classes_outlasts_adapting(by_estimator, labels):
    rng = np.random.default_rng(100)
    site = np.repeat(np.arange(5), 1500)
    age = rng.normal(size=len(site))
    y = rng.logistic(size=len(site)) < 1.5 * age - 2.8
    marker = y * np.array([2, -1, 0.3, 3, -2])[site] + rng.normal(size=len(site))
    x = pd.DataFrame({"age": age, "marker": marker})
    known = site < 4
    own = LogisticRegression(class_weight="balanced") if by_estimator else None
    weights = None if by_estimator else compute_sample_weight("balanced", y[known])
    model = InvariantClassifier("stable_columns", 100, estimator=own)
    model.fit(x[known], y[known], sample_domain=site[known], sample_weight=weights)
    x, y = x[~known], y[~known]
    local = model.adapt(x, [*y[:labels], *[None] * (len(y) - labels)] if labels else None)
    assert "shortcut" in local.adaptation_.changes
    before, after = (recall_score(y, each.predict(x), average=None) for each in (model, local))
    assert np.all(after > before) and after.min() > 0.8


def test_a_shortcut_that_points_the_other_way_again_is_not_used(classifier):
    model, new = classifier
    other = new.assign(marker=2 * new.marker.mean() - new.marker)
    assert model.adapt(new[INPUTS]).score(other, other.y) == model.score(other, other.y)


def test_what_is_kept_of_training_and_of_a_site_holds_no_single_rows_value(regressor):
    model, new = regressor
    rows = new[:30].assign(marker=new.marker[:30].mask(new.index[:30] < 2, 7.654321))
    local = model.adapt(rows[INPUTS], rows.y)
    card = local.model_.card
    stored = card.model_dump_json(include={"reference", "adaptation"})
    numbers = np.array(re.findall(r"\d+\.\d{5,}", stored), float)
    predicted = local.predict(rows)
    own = [rows.dose, rows.marker, rows.y - card.target_offset, predicted - card.target_offset]
    assert (
        np.abs(np.abs(np.concatenate([*own, rows.y - predicted]))[:, None] - numbers).min() > 1e-7
    )
    # The ends of the shortcut's range are a mix of its extremes, which must not come out again.
    low, high = card.adaptation.low[0], card.adaptation.high[0]
    assert abs((low + 3 * high) / 4 - 7.654321) > 1e-3
