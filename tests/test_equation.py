"""A table's equation, and the reasons for a prediction."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression

import causalrep
from causalrep import InvariantClassifier, InvariantRegressor
from causalrep.core.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
INPUTS = ["dose", "age", "ward", "marker"]
FIT = ("fit", "t.csv", "--target", "y", "--domain", "site", "--seed", 100, "--out", "model")


def by_hand(equation, rows):
    """Follow docs/clinical.md, and return each outcome's score."""
    scores = {}
    for line in equation.itertuples():
        term = 1.0
        if line.kind != "intercept":
            cells = rows[line.column.removeprefix("'")]
        if line.kind == "missing":
            term = cells.isna()
        elif line.kind == "level":
            term = cells.str.casefold() == line.level.removeprefix("'")
        elif line.kind == "number":
            term = cells.replace({"yes": 1, "no": 0}).astype(float).fillna(line.if_missing)
        elif line.kind == "day":
            term = (pd.to_datetime(cells) - pd.Timestamp("2000-01-01")).dt.days
        elif line.kind == "weekday":
            term = pd.to_datetime(cells).dt.day_of_week
        scores[line.outcome] = scores.get(line.outcome, 0) + line.coefficient * term
    return pd.DataFrame(scores)


def untidy(frame):
    """Add gaps, a date, a yes or no, a large number, and text that a spreadsheet would run."""
    rng = np.random.default_rng(100)
    rows = len(frame)
    return frame.assign(
        dose=frame.dose.mask(rng.random(rows) < 0.1),
        ward=frame.ward.replace("south", "=1+1").mask(rng.random(rows) < 0.1),
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
        smokes=rng.choice(["yes", "no"], rows),
        clock=1e5 + rng.normal(size=rows),
    ).rename(columns={"age": "@age"})


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_equation_csv_applied_by_hand_gives_the_equations_predictions(command, clinics, classes):
    frame = untidy(clinics(rows=80, classes=classes))
    frame["y"] = frame.y if classes else 1000 * frame.y
    frame[frame.site != "D"].to_csv("t.csv", index=False)
    frame.loc[frame.index[-2:], ["@age", "ward"]] = [np.nan, "new"]
    frame[frame.site == "D"].to_csv("new.csv", index=False)
    sets = ["--set", "in_turn=false", *["--set", "event=p"] * (classes == 2)]
    assert command(*FIT, "--method", "linear", *sets)[0] == 0
    assert command("predict", "model", "new.csv", "--equation", "--out", "p.csv")[0] == 0

    equation = pd.read_csv("model/equation.csv")
    assert not equation.select_dtypes(exclude="number").stack().str.match("[=@]").any()
    scores = by_hand(equation, pd.read_csv("new.csv"))
    predicted = pd.read_csv("p.csv")
    if classes == 2:
        assert np.abs(expit(scores.p) - predicted.probability_p).max() < 1e-6
    elif classes:
        chances = softmax(scores.assign(p=0)[list("pqr")], axis=1)
        assert np.abs(chances - predicted.filter(like="probability")).max(axis=None) < 1e-6
    else:
        assert np.abs(scores.y - predicted.prediction).max() < 1e-6


def test_the_equation_is_validated_beside_the_model_and_lacks_the_shortcut(command, clinics):
    frame = clinics(rows=150)
    frame.to_csv("t.csv", index=False)
    assert command(*FIT, "--test-domain", "D", "--set", "in_turn=false")[0] == 0
    metrics = json.loads(Path("model/metrics.json").read_text())
    error = {name: each["mse"]["test"]["mean"] for name, each in metrics.items()}
    assert error["equation"] < error["linear"] / 3
    assert "ward is north" in Path("model/report.html").read_text("utf-8")

    frame.query("site == 'D'").to_csv("d.csv")
    assert command("evaluate", "model", "d.csv", "--equation", "--out", "checked")[0] == 0
    again = json.loads(Path("checked/metrics.json").read_text())
    assert again["equation"]["mse"]["test"]["mean"] == pytest.approx(error["equation"], rel=1e-4)
    frame.query("site == 'A'").assign(site="renamed").to_csv("a.csv")
    assert (
        "trained the model" in command("evaluate", "model", "a.csv", "--equation", "--out", "a")[1]
    )
    assert command("adapt", "model", "d.csv", "--target", "y", "--out", "local")[0] == 0
    assert not Path("local/equation.csv").exists()
    with pytest.raises(DataError, match="no equation"):
        causalrep.load("local").as_equation()


@pytest.fixture(scope="module")
def linear(clinics):
    frame = clinics(rows=400).query("site != 'D'").assign(rare=lambda rows: rows.index < 2)
    model = InvariantRegressor(random_state=100, estimator=LinearRegression())
    return model.fit(frame[[*INPUTS, "rare"]], frame.y, sample_domain=frame.site), frame


def test_coefficients_are_in_the_columns_units_and_none_rests_on_a_few_rows(linear):
    found = linear[0].equation_.set_index("term").coefficient
    assert found[["dose", "age"]].to_numpy() == pytest.approx([1, 0.1], rel=0.1)
    assert found["ward is north"] - found["ward is south"] == pytest.approx(1, abs=0.2)
    assert not {"marker", "rare"} & set(found.index)


def test_the_equation_does_not_bring_back_a_shortcut_that_is_mixed_into_the_columns():
    rng = np.random.default_rng(100)
    site = np.repeat(range(4), 1000)
    causes = rng.normal(size=(len(site), 3))
    y = causes.sum(1) + rng.normal(size=len(site))
    marker = np.array([2, 1, 0.3, -2])[site] * y + rng.normal(size=len(site))
    X = np.column_stack([causes, marker]) @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    old = site < 3
    model = InvariantRegressor(random_state=100).fit(X[old], y[old], sample_domain=site[old])
    assert LinearRegression().fit(X[old], y[old]).score(X[~old], y[~old]) < 0
    assert model.as_equation().score(X[~old], y[~old]) > 0.6


def test_a_linear_models_reasons_are_its_slopes_times_the_distance_from_the_median(linear):
    model, frame = linear
    effects = model.explain(frame[::-1])
    assert "marker" not in effects
    slope = model.predict(frame.assign(age=51))[0] - model.predict(frame.assign(age=50))[0]
    expected = slope * (frame.age - frame.age.median())
    assert (effects.age - expected).abs().max() < 1e-3
    assert (effects.ward[frame.ward == frame.ward.mode()[0]] == 0).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_reasons_add_up_to_the_prediction_alone_or_in_a_batch(command, clinics, classes):
    frame = untidy(clinics(rows=60, classes=classes)).drop(columns="marker")
    frame.to_csv("t.csv", index=False)
    assert command(*FIT, "--method", "erm", "--set", "in_turn=false")[0] == 0
    assert command("predict", "model", "t.csv", "--explain", 99, "--out", "p.csv")[0] == 0
    written = pd.read_csv("p.csv")
    effects = written.filter(like="effect_").fillna(0)
    predicted = written.filter(like="probability").max(axis=1)
    if classes == 2:
        predicted = written[f"probability_{'pq'[causalrep.load('model').model_.card.event]}"]
    assert (written.typical + effects.sum(axis=1) - predicted).abs().max() < 1e-4
    assert (np.diff(effects.abs()) <= 0).all()
    assert written.reason_1.isin(["dose", "'@age", "ward"]).mean() > 0.8
    alone = causalrep.load("model").explain(frame[7:8]).iloc[0]
    assert alone[written.reason_1[7].removeprefix("'")] == pytest.approx(written.effect_1[7])


def test_an_adapted_models_reasons_name_the_shortcut_that_it_reads_again(linear, clinics):
    site = clinics(rows=400).query("site == 'D'").assign(rare=False)
    local = linear[0].adapt(site)
    site.loc[site.index[0], "marker"] = np.nan
    effects = local.explain(site)
    assert effects.abs().mean().idxmax() == "marker"
    assert effects.marker.iloc[0] == 0
    rest = local.predict(site)[1:] - effects.sum(axis=1)[1:]
    assert rest.round(3).value_counts(normalize=True).max() > 0.95


def test_images_have_no_equation_and_no_reasons():
    images = np.random.default_rng(100).random((40, 1, 4, 4), np.float32)
    model = InvariantClassifier("constant").fit(
        images, np.arange(40) % 2, sample_domain=np.arange(40) // 20
    )
    assert model.equation_ is None
    with pytest.raises(DataError, match="table"):
        model.explain(images)
