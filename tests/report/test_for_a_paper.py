"""Subgroups, participants, the decision curve, figures' files, and the report of an adaptation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

import causalrep
from causalrep.evaluate.held_out import HeldOut, Predicted
from causalrep.report.figures import decision_figure

FIT = "fit t.csv --target y --domain site --method linear --seed 100 --out model"


def cohort(rows=900, seed=100, shift=0.0):
    """`score` predicts y in women only. Three patients, all with the event, are from Tuvalu."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"score": rng.normal(size=rows), "age": rng.integers(20, 90, rows)})
    frame["sex"] = rng.choice(["f", "m"], rows)
    frame["born"] = rng.choice(["Chad", "Peru", "Togo"], rows, p=[0.5, 0.4, 0.1])
    frame["y"] = rng.random(rows) < expit(3 * frame.score * (frame.sex == "f") - 1 + shift)
    frame.loc[:2, ["born", "y"]] = ["Tuvalu", True]
    return frame.assign(y=frame.y.astype(int), site=np.resize(list("ABC"), rows))


def test_fit_and_evaluate_give_subgroups_participants_and_figures_without_a_small_group(command):
    frame = cohort()
    frame.to_csv("t.csv", index=False)
    by = ["--by", "sex", "--by", "age", "--by", "born"]
    assert command(*FIT.split(), "--drop", "sex", *by)[0] == 0
    groups = pd.read_csv("model/by_subgroup.csv").set_index(["column", "level"])
    risk = pd.read_csv("model.private/held_out.csv").sort_values("row").probability_1.to_numpy()
    for sex in "fm":
        own = frame.sex == sex
        assert groups.auroc["sex", sex] == pytest.approx(roc_auc_score(frame.y[own], risk[own]))
    assert groups.rows["age"].sum() == len(frame)
    assert groups.rows["age", "under 40"] == (frame.age < 40).sum()
    # Were Tuvalu merely left out, the totals would tell its three outcomes.
    assert groups.rows["born"].tolist()[-1] == frame.born.isin(["Togo", "Tuvalu"]).sum()

    table = pd.read_csv("model/participants.csv").set_index("Level")
    peru = (frame.born == "Peru") & (frame.y == 1)
    assert table["y: 1"]["Peru"] == f"{peru.sum()} ({peru.sum() / frame.y.sum():.1%})"
    age = table[table.Column == "age"].All.item()
    assert float(age.split()[0]) == pytest.approx(frame.age.median(), abs=1)
    files = [path for path in Path("model").rglob("*") if path.is_file()]
    assert not [path for path in files if b"tuvalu" in path.read_bytes().lower()]
    figures = [path.read_bytes() for path in files if path.suffix == ".pdf"]
    assert len(figures) == Path("model/report.html").read_text("utf-8").count("<img") == 4
    assert all(each.startswith(b"%PDF") and b"/Type3" not in each for each in figures)

    new = cohort(seed=101).assign(site="D")
    new.to_csv("new.csv", index=False)
    assert command("evaluate", "model", "new.csv", "--out", "out", *by)[0] == 0
    groups = pd.read_csv("out/by_subgroup.csv").set_index("level")
    assert groups.events["m"] == new.y[new.sex == "m"].sum()
    assert groups.auroc["m"] < 0.6 < 0.85 < groups.auroc["f"]
    assert pd.read_csv("out/participants.csv").All[0] == "900"
    assert "no column 'sexx'" in command(*FIT.split(), "--by", "sexx")[2]


def test_subgroups_in_python_follow_the_weights_and_participants_count_once():
    frame = cohort(400)
    weights = np.where(frame.age > 50, 3.0, 1.0)
    result = causalrep.validate(
        LogisticRegression(),
        frame[["score"]],
        frame.y,
        by=frame.sex,
        sample_weight=weights,
        groups=np.arange(400) // 2,
        folds=2,
    )
    own = frame.sex == "m"
    risk = result.predictions.probability_1[own]
    expected = brier_score_loss(frame.y[own], risk, sample_weight=weights[own])
    assert result.subgroups.brier["sex", "m"] == pytest.approx(expected)
    assert result.participants.All[0] == "200"


def test_the_decision_curve_is_the_net_benefit_and_steps_over_no_fewer_than_five_events():
    rng = np.random.default_rng(100)
    risk = rng.beta(1, 4, 600)
    y = (rng.random(600) < risk).astype(int)
    rows = Predicted(np.log(np.column_stack([1 - risk, risk])), y)
    drawn = decision_figure(HeldOut({"model": {"A": rows}}, "y", ("no", "yes")))
    thresholds, benefits = drawn.figure.axes[0].lines[0].get_data()
    positive = risk[:, None] >= thresholds
    odds = np.divide(thresholds, 1 - np.array(thresholds))
    assert benefits == pytest.approx((y @ positive - odds * ((1 - y) @ positive)) / 600)
    steps = -np.diff([[*(y @ positive), 0], [*((1 - y) @ positive), 0]])
    assert steps.shape[1] > 10 and not np.isin(steps, [1, 2, 3, 4]).any()


def test_adapting_reports_the_gain_that_fresh_rows_of_the_site_then_show(command):
    frame = cohort()
    model = causalrep.InvariantClassifier("linear", 100)
    model.fit(frame[["score"]], frame.y, sample_domain=frame.site).save("model")
    new, fresh = (cohort(rows, seed, shift=2.0) for rows, seed in ((400, 101), (4000, 102)))
    new.drop(columns="site").to_csv("new.csv", index=False)
    assert command("adapt", "model", "new.csv", "--target", "y", "--out", "local")[0] == 0
    brier = pd.read_csv("local/before_after.csv", index_col=0).loc["Brier score"]
    for stage, folder in (("Before", "model"), ("After", "local")):
        risk = causalrep.load(folder).predict_proba(fresh[["score"]])[:, 1]
        reported = float(brier[stage].split()[0])
        assert reported == pytest.approx(brier_score_loss(fresh.y, risk), abs=0.025)
    model.adapt(new[["score"]], new.y, report="report")
    assert Path("report/before_after.csv").read_text() == Path("local/before_after.csv").read_text()


def test_labels_that_are_noise_show_no_gain_once_they_are_held_out(tmp_path):
    rng = np.random.default_rng(100)
    x = rng.normal(size=(400, 1))
    sites = np.arange(400) % 8
    y = x[:, 0] * rng.normal(1, 1, 8)[sites] + rng.normal(0, 3, 8)[sites] + rng.normal(size=400)
    x = pd.DataFrame({"dose": x[:, 0], "ward": rng.choice(["east", "west"], 400)})
    model = causalrep.InvariantRegressor("linear", 100).fit(x, y, sample_domain=sites)
    noisy = model.predict(x[:12]) + rng.normal(size=12)
    local = model.adapt(x[:12], noisy, report=tmp_path / "report")
    rmse = pd.read_csv(tmp_path / "report/before_after.csv", index_col=0).loc["RMSE"]
    before, after = (float(rmse[stage].split()[0]) for stage in ("Before", "After"))
    assert np.square(local.predict(x[:12]) - noisy).mean() ** 0.5 < before < after
