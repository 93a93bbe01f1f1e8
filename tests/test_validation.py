"""`causalrep.validate`, `causalrep evaluate`, and the validation in `fit`'s report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import causalrep
from causalrep.core.errors import ConfigError, DataError

FIT = ("fit", "t.csv", "--out", "model", "--target", "died", "--domain", "site")
PLAIN = ("--method", "linear", "--set", "in_turn=false")


def wards(sizes=(400, 400, 400, 400), shifts=(0, 0, 0, 0), seed=100):
    """A rare death, whose risk rises with age. A shift is a site's own offset of the logit."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(sizes)), sizes)
    age = rng.normal(size=len(site))
    died = rng.random(len(site)) < expit(1.5 * age - 2.8 + np.array(shifts)[site])
    columns = {"age": age, "noise": rng.normal(size=len(site)), "died": np.where(died, "yes", "no")}
    return pd.DataFrame(columns | {"site": [f"S{each}" for each in site]})


def validate(estimator, frame, **options):
    inputs = frame[["age", "noise"]]
    return causalrep.validate(estimator, inputs, frame.died, sample_domain=frame.site, **options)


def test_anyones_classifier_gets_scikit_learns_own_held_out_predictions(tmp_path):
    frame = wards().sample(frac=1, random_state=100)
    estimator = make_pipeline(StandardScaler(), LogisticRegression())
    result = validate(estimator, frame)
    risks = cross_val_predict(
        estimator,
        frame[["age", "noise"]],
        frame.died,
        groups=frame.site,
        cv=LeaveOneGroupOut(),
        method="predict_proba",
    )[:, 1]
    assert result.predictions.probability_yes.to_numpy() == pytest.approx(risks)
    here = frame.site == "S2"
    assert result.table.auroc["S2"] == pytest.approx(roc_auc_score(frame.died[here], risks[here]))
    assert result.table.events["S2"] == (frame.died[here] == "yes").sum()
    assert result.pooled.new_low["auroc"] < result.pooled.low["auroc"] < 0.85
    assert all(turn["age"] > turn["noise"] for turn in result.performance.held.importances)
    assert "accuracy" not in repr(result).lower()
    for _ in range(2):
        result.save(tmp_path / "out")
    assert len(pd.read_csv(tmp_path / "out/held_out.csv")) == len(frame)
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(DataError, match="holds other work"):
        result.save(tmp_path / "out")


def test_a_site_whose_risk_is_far_off_is_named():
    result = validate(LogisticRegression(), wards(shifts=(0, 0, 0, 1.5)), folds=4)
    assert "Beware that the risk can be off: in S3" in repr(result)


def test_tiny_sites_and_sites_with_no_event_leave_gaps_in_a_whole_page():
    frame = wards((300, 300, 300, 1, 4, 50), (0, 0, 0, 0, 0, -30))
    result = validate(LogisticRegression(), frame, folds=3, threshold=0.1)
    assert result.table.auroc.isna().tolist()[-1]
    assert result.table.brier_low.isna().tolist() == [False] * 3 + [True, True, False]
    assert "<td>0.1</td>" in result.html
    assert "nan" not in result.paragraph


def test_a_regressor_and_a_classifier_without_probabilities_get_the_measures_that_suit():
    frame = wards((60, 60, 60), (2, 2, 2))
    assert list(validate(LinearSVC(), frame).pooled.index) == ["auroc", "accuracy"]
    frame["died"] = frame.age + frame.noise / 9 + 3 * (frame.site == "S0")
    result = validate(LinearRegression(), frame)
    assert list(result.pooled.index) == ["rmse", "mae", "bias", "calibration_slope"]
    assert result.table.bias["S0"] == pytest.approx(-3)
    assert "too low by 3.00" in result.html


def test_our_own_estimator_is_given_the_domains_at_the_end_of_a_pipeline(recwarn):
    pipeline = make_pipeline(StandardScaler(), causalrep.InvariantClassifier("linear", 100))
    validate(pipeline, wards((80, 80, 80), (2, 2, 2)))
    assert not [each for each in recwarn if "No sample_domain" in str(each.message)]


def test_what_cannot_be_validated_is_refused():
    with pytest.raises(ConfigError, match="no scikit-learn classifier"):
        validate(StandardScaler(), wards())
    with pytest.raises(ConfigError, match="between 0 and 1"):
        validate(LogisticRegression(), wards(), threshold=10)


def test_a_rare_outcome_is_reported_by_its_auroc_and_its_predictions_are_saved(command):
    frame = wards().replace({"site": {"S0": "=S0"}})
    frame.to_csv("t.csv", index=False)
    status, out, _ = command(*FIT, "--method", "linear")
    assert status == 0
    assert "AUROC in held-out sites: this model 0.8" in out
    assert "(worst: " in out
    assert "ccuracy" not in out
    saved = pd.read_csv("model.private/held_out.csv").sort_values("row")
    assert saved.observed.tolist() == frame.died.tolist()
    assert saved.row.tolist() == list(range(2, len(frame) + 2))  # As a spreadsheet counts them.
    assert set(saved.domain) == {"'=S0", "S1", "S2", "S3"}
    opening = Path("model/report.html").read_text("utf-8").partition('"opening">')[2]
    assert opening.partition("</ul>")[0].count("<li>") == 3


def test_evaluate_scores_what_predict_writes_however_the_labels_are_spelt(command):
    wards().to_csv("t.csv", index=False)
    assert command(*FIT, *PLAIN)[0] == 0
    new = wards((300, 300), (0, 0), seed=101).replace({"site": {"S1": "East"}})
    spelt = new.assign(died=new.died.map({"yes": "Y", "no": "N"}).mask(new.index == 0))
    spelt.to_csv("new.csv", index=False)
    status, out, errors = command("evaluate", "model", "new.csv", "--out", "out")
    assert status == 0
    assert "East" in out.splitlines()[0]
    assert "S0" not in out.splitlines()[0]
    assert "1 rows lack a target" in errors
    assert command("predict", "model", "new.csv", "--out", "p.csv", "--threshold", "0.1")[0] == 0
    predicted = pd.read_csv("p.csv")
    assert ((predicted.prediction == "yes") == (predicted.probability_yes >= 0.1)).all()
    auroc = json.loads(Path("out/metrics.json").read_text())["linear"]["auroc"]["East"]["mean"]
    assert auroc == pytest.approx(
        roc_auc_score(new.died[300:], predicted.probability_yes[300:]), 1e-5
    )

    new.drop(columns="site").to_csv("one.csv", index=False)
    assert command("evaluate", "model", "one.csv", "--out", "out")[0] == 0
    assert pd.read_csv("out/by_domain.csv").domain.tolist() == ["one.csv"]
    assert "holds other work" in command("evaluate", "model", "one.csv", "--out", "model")[2]
    new.assign(died="perhaps").to_csv("one.csv", index=False)
    assert "has none of them" in command("evaluate", "model", "one.csv", "--out", "out")[2]


def test_evaluate_takes_a_folder_of_images_and_embeddings(command, album):
    album(Path("album"), each=6, side=8)
    brief = ("--set", "predictor.train.min_steps=40", "--set", "in_turn=false")
    assert command("fit", "album", "--out", "model", "--method", "erm", *brief)[0] == 0
    assert command("evaluate", "model", "album", "--out", "out")[0] == 0
    assert pd.read_csv("out/by_domain.csv").accuracy.min() > 0.9
    frame = wards()
    x = frame[["age", "noise"]]
    np.savez("e.npz", x=x, y=frame.died.to_numpy(str), domain=frame.site.to_numpy(str))
    assert command("fit", "e.npz", "--out", "model", *PLAIN)[0] == 0
    assert command("evaluate", "model", "e.npz", "--out", "out")[0] == 0
    assert pd.read_csv("out/by_domain.csv").auroc.min() > 0.75


def test_a_column_named_as_a_shortcut_is_no_input_and_is_shown(command, monkeypatch):
    monkeypatch.setattr("causalrep.learners.blend.MOST_ROUNDS", 20)
    frame = wards(shifts=(2, 2, 2, 2))
    flipped = np.random.default_rng(100).random(len(frame)) < 0.2
    frame["tube"] = np.where((frame.died == "yes") ^ flipped, "<b>in", "out")
    frame.assign(noise=frame.noise + 5 * (frame.tube == "out")).to_csv("t.csv", index=False)
    status, out, _ = command(*FIT, "--shortcut", "tube", "--set", "in_turn=false")
    assert status == 0
    assert "A shortcut was named" in out
    assert "goes most with 'noise'" in out
    page = Path("model/report.html").read_text("utf-8")
    assert "What is the shortcut?" in page
    assert "<b>in" not in page
    assert list(causalrep.load("model").feature_names_in_) == ["age", "noise"]
