"""The rules of reading, as the command line, the estimators and a study apply them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrep
from causalrep import InvariantClassifier, InvariantRegressor
from causalrep.core.errors import DataError
from causalrep.data.sources.own import Table

FIT = ("fit", "t.csv", "--out", "model", "--target", "y", "--domain", "site", "--seed", "100")
QUICK = ("--method", "erm", "--set", "in_turn=false")
EASY = (*QUICK, "--trust", "a")  # Or else it would be taken for a leak.
PREDICT = ("predict", "model", "new.csv", "--out", "p.csv")

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")


@pytest.fixture
def rows():
    """Three sites, in which `a` alone decides y."""
    a, b = np.random.default_rng(100).normal(size=(2, 150)).round(2)
    y = np.where(a > 0, "Yes", "No")
    return pd.DataFrame({"a": a, "b": b, "site": ["A", "B", "C"] * 50, "y": y})


def classifier():
    return InvariantClassifier("erm", random_state=100)


def test_codes_and_set_types_are_remembered_and_labels_come_back_as_spelt(command, rows):
    ill = rows.pop("a") > 0
    rows = rows.assign(icd=np.where(ill, "042", "0042"), y=np.where(ill, "01", "001"))
    rows["zip.code"] = [10, 20] * 75
    rows.to_csv("t.csv", index=False)
    assert command(*FIT, *QUICK, "--set", "types.zip.code=category", "--trust", "icd")[0] == 0
    Path("new.csv").write_text("icd,b,zip.code\n042,0,10\n0042,0,15\n")
    assert command(*PREDICT)[0] == 0
    predictions = pd.read_csv("p.csv", dtype=str, keep_default_na=False)
    assert predictions.prediction.tolist() == ["01", "001"]
    assert predictions.outside_in.tolist() == ["", "zip.code"]
    assert causalrep.load("model").classes_.tolist() == ["001", "01"]


def test_a_study_sets_types_in_its_data_section(tmp_path, rows):
    rows.assign(b=[10, 20] * 75).to_csv(tmp_path / "t.csv", index=False)
    options = Table.Options(
        target="y", domain="site", test=["C"], types={"b": "category"}, trust=["a"]
    )
    benchmark = Table.build(options, 100, tmp_path / "t.csv")
    assert benchmark.columns == (("a", ""), ("b", "10"), ("b", "20"))


def test_how_a_test_domain_is_written_changes_nothing_in_the_model(command, rows):
    rows = rows.assign(site=["1", "2", "3"] * 50).astype(str)
    scrambled = rows.copy()
    scrambled.loc[rows.site == "3", ["a", "b", "y"]] = ["007", "1,5", "YES"]
    scrambled.loc[2::6, ["a", "site"]] = ["unmeasured", "3.0"]
    stored = []
    for frame in (rows, scrambled):
        frame.to_csv("t.csv", index=False)
        assert command(*FIT, *EASY, "--test-domain", "3")[0] == 0
        card = json.loads(Path("model/card.json").read_text("utf-8")) | {"warnings": []}
        del card["notes"]["headline"]  # The test domain's result.
        stored.append((card, Path("model/model/weights.safetensors").read_bytes()))
    assert stored[0] == stored[1]
    assert card["domains"] == ["1", "2"]


def test_a_model_reads_its_own_files_text_in_python(command, rows):
    days = pd.Timestamp("2024-02-01") + pd.to_timedelta((10 * rows.a).round(), "D")
    rows = rows.assign(a=days.dt.strftime("%m/%d/%Y"))
    for name in ("t.csv", "new.csv"):
        rows.to_csv(name, sep=";", decimal=",")
    assert command(*FIT, *QUICK)[0] == command(*PREDICT)[0] == 0
    model = causalrep.load("model")
    text = pd.read_csv("t.csv", sep=";", dtype=str)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.score(text, rows.y) > 0.9
    expected = pd.read_csv("p.csv").probability_Yes
    for chosen in (text.index, text.index[text.a == "02/03/2024"][:1]):
        found = model.predict_proba(text.loc[chosen])[:, 1]
        assert found == pytest.approx(expected[chosen], abs=1e-6)


def test_prediction_warns_of_a_trusted_empty_column_and_of_blank_rows(command, rows):
    rows.to_csv("t.csv", index=False)
    assert command(*FIT, *EASY)[0] == 0
    rows.assign(a=np.nan, b=rows.b.where(rows.index > 2)).to_csv("new.csv", index=False)
    assert command(*PREDICT)[0] == 2
    status, _, errors = command(*PREDICT, "--trust", "a")
    assert status == 0
    assert "'a' in 100% of these rows (0% in training)" in errors
    assert "3 rows, from row 2, are empty in every column" in errors
    assert pd.read_csv("p.csv").outside_support.tolist()[:4] == [True, True, True, False]


def test_a_row_without_data_keeps_its_place_in_the_predictions(command, rows):
    rows.to_csv("t.csv", index=False)
    assert command(*FIT, *EASY)[0] == 0
    Path("new.csv").write_text("id,a,b\n007,1,0\n,,\n\nid,a,b\n=1+1,-1,0\n")
    assert command(*PREDICT, "--keep", "ID", "--keep", "a")[0] == 0
    written = pd.read_csv("p.csv", dtype=str, keep_default_na=False)[["id", "a", "prediction"]]
    assert written.to_numpy().tolist() == [
        ["007", "1", "Yes"],
        *[[""] * 3] * 3,
        ["'=1+1", "-1", "No"],
    ]
    assert command(*PREDICT, "--keep", "di")[0] == 2
    Path("new.csv").write_text("prediction,a,b\nmine,1,0\n")
    assert command(*PREDICT, "--keep", "prediction")[0] == 0
    assert pd.read_csv("p.csv").input_prediction.tolist() == ["mine"]


def test_columns_labelled_by_numbers_are_matched_by_label(rows, tmp_path):
    X = rows[["a", "b"]].set_axis([10, 20], axis=1)
    classifier().fit(X, rows.y).save(tmp_path / "model")
    model = causalrep.load(tmp_path / "model")
    for same in (X, X[[20, 10]], X.to_numpy(), pd.DataFrame(X.to_numpy())):
        assert model.score(same, rows.y) > 0.95
    with pytest.raises(DataError, match="column 20 has moved"):
        model.predict(X.set_axis([20, 30], axis=1))


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA, " "])
def test_a_missing_site_in_a_list_is_refused(rows, gap):
    with pytest.raises(DataError, match="1 rows have no domain in 'sample_domain', from row 149"):
        classifier().fit(rows[["a"]], rows.y, sample_domain=[*rows.site[:-1], gap])


def test_a_missing_class_in_a_list_is_refused(rows):
    with pytest.raises(DataError, match="y holds NaN"):
        classifier().fit(rows[["a"]], [*rows.y[:-1], np.nan])


def test_the_library_merges_sites_and_refuses_classes_that_are_spelt_in_two_ways(rows):
    y = rows.y.where(rows.site != "B", rows.y.str.lower())
    sites = ["1", "2", "2.0"] * 50
    with pytest.raises(DataError, match="'No' and 'no'; 'Yes' and 'yes'"):
        classifier().fit(rows[["b"]], y, sample_domain=sites)
    model = classifier().fit(rows[["b"]], rows.y, sample_domain=sites)
    assert model.model_.card.domains == ["1", "2"]


@pytest.mark.parametrize(("input_start", "target_start"), [(1.7e9, 0), (0, 1.7e9)])
def test_a_minute_on_top_of_a_timestamp_is_learned(tmp_path, input_start, target_start):
    seconds = np.random.default_rng(100).uniform(0, 60, 600)
    X = pd.DataFrame({"t": input_start + seconds})
    y = target_start + seconds
    InvariantRegressor("erm", random_state=100).fit(X[:400], y[:400]).save(tmp_path / "model")
    assert causalrep.load(tmp_path / "model").score(X[400:], y[400:]) > 0.99
