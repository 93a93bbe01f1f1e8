"""What scikit-learn's and skada's users expect of the estimators."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import causalrep
from causalrep import InvariantClassifier, InvariantRegressor
from causalrep.core.dataset import Dataset
from causalrep.core.errors import CausalrepWarning, ConfigError, DataError
from causalrep.nn.linear_blocks import LinearBlocks

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
INPUTS = ["dose", "age", "ward", "marker"]
BRIEF = {"train": {"epochs": 1, "min_steps": 150}}


@pytest.mark.parametrize(
    ("method", "estimator"),
    [
        ("stable_columns", None),
        ("stable_columns", LinearRegression()),
        ("erm_guarded", None),
        ("constant", None),
    ],
)
def test_weights_of_nine_to_one_pull_the_prediction_nine_tenths_of_the_way(method, estimator):
    rng = np.random.default_rng(100)
    x = rng.integers(2, size=(600, 1))
    is_high = rng.random(600) < 0.5
    model = InvariantRegressor(method, 100, {"predictor": BRIEF}, estimator)
    sites = np.arange(600) % 2
    model.fit(x, 10.0 * is_high, sample_domain=sites, sample_weight=1 + 8 * is_high)
    assert model.predict([[0], [1]]) == pytest.approx([9, 9], abs=0.5)


def test_equal_weights_change_nothing_and_rows_of_weight_zero_are_left_out(clinics):
    frame = clinics(rows=40)
    known = frame[frame.site != "D"]
    plain = InvariantRegressor(random_state=100).fit(
        known[INPUTS], known.y, sample_domain=known.site
    )
    weighted = InvariantRegressor(random_state=100).fit(
        frame[INPUTS], frame.y, sample_domain=frame.site, sample_weight=3.0 * (frame.site != "D")
    )
    assert np.array_equal(plain.predict(frame), weighted.predict(frame))
    with pytest.raises(DataError, match="negative"):
        plain.fit(frame[INPUTS], frame.y, sample_weight=-np.ones(len(frame)))


def test_a_pipeline_passes_on_frames_whose_columns_are_the_kept_ones(clinics):
    frame = clinics().query("site != 'D'")
    model = InvariantRegressor(random_state=100).set_output(transform="pandas")
    kept = model.fit(frame[INPUTS], frame.y, sample_domain=frame.site).transform(frame[::-1])
    assert list(kept) == ["dose", "age", "ward_grösse", "ward_north", "ward_south"]
    assert np.array_equal(kept.ward_north, frame.ward[::-1] == "north")
    assert kept.index.equals(frame.index[::-1])

    network = InvariantRegressor("erm_guarded", 100, {"predictor": {"train": {"min_steps": 1}}})
    pipeline = make_pipeline(StandardScaler(), network).set_output(transform="pandas")
    pipeline.fit(frame[["dose"]], frame.y, invariantregressor__sample_domain=frame.site)
    assert list(pipeline.transform(frame[["dose"]])) == [f"latent{k}" for k in range(32)]


@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform_pandas",
    ],
)
def test_scikit_learns_checks_of_output_names(check):
    getattr(estimator_checks, check)("InvariantClassifier", InvariantClassifier())


def test_a_failed_refit_leaves_the_old_model_whole(clinics):
    frame = clinics(rows=30, classes=2)
    model = InvariantClassifier(random_state=100).fit(
        frame[INPUTS], frame.y, sample_domain=frame.site
    )
    before = model.predict(frame)
    with pytest.raises(DataError, match="only 20 training rows"):
        model.fit(frame[["age"]][:20], np.arange(20) % 3, sample_domain=np.arange(20) % 2)
    assert (list(model.classes_), list(model.feature_names_in_)) == (["p", "q"], INPUTS)
    assert np.array_equal(model.predict(frame), before)


def test_seeded_fits_in_threads_equal_serial_ones(structural):
    _, data = structural(binary=True, sigma_2=1.0, rows=150)
    settings = {"predictor": BRIEF, "identify": {"flow": BRIEF}}

    def probabilities(seed):
        model = InvariantClassifier("icrl", seed, settings)
        return model.fit(data.x, data.y, sample_domain=data.domain).predict_proba(data.x)

    serial = [probabilities(seed) for seed in (100, 101)]
    with ThreadPoolExecutor(2) as threads:
        assert np.array_equal(list(threads.map(probabilities, (100, 101))), serial)


@pytest.mark.parametrize(("classes", "mask"), [(2, -1), (0, np.nan)])
def test_skadas_masked_target_rows_are_left_out_and_labelled_ones_get_a_warning(
    clinics, classes, mask
):
    frame = clinics(rows=30, classes=classes)
    y = (frame.y == "q").astype(int) if classes else frame.y
    domain = frame.site.map({"A": 1, "B": 2, "C": 3, "D": -4})
    kind = InvariantClassifier if classes else InvariantRegressor
    source = domain > 0
    alone = kind(random_state=100).fit(
        frame[INPUTS][source], y[source], sample_domain=domain[source]
    )
    with pytest.warns(CausalrepWarning, match="30 rows .* masked label.* left out"):
        model = kind(random_state=100).fit(
            frame[INPUTS], y.where(source, mask), sample_domain=domain
        )
    assert np.array_equal(model.predict(frame), alone.predict(frame))
    with pytest.warns(CausalrepWarning, match="30 rows .* are trained on"):
        assert "-4" in model.fit(frame[INPUTS], y, sample_domain=domain).model_.card.domains


def test_an_estimator_is_fitted_on_the_kept_columns_and_stored(clinics, tmp_path):
    frame = clinics(classes=2)
    known = frame[frame.site != "D"]
    given = LogisticRegression(C=0.5, max_iter=500)
    model = InvariantClassifier(random_state=100, estimator=given)
    model.fit(known[INPUTS], known.y, sample_domain=known.site).save(tmp_path / "model")
    assert not hasattr(given, "coef_")
    assert "marker" not in model.get_feature_names_out()
    by_hand = given.fit(model.transform(known), known.y).predict_proba(model.transform(frame))
    loaded = causalrep.load(tmp_path / "model")
    assert loaded.predict_proba(frame) == pytest.approx(by_hand, abs=0.01)
    with pytest.raises(ConfigError, match="needs a scikit-learn regressor"):
        InvariantRegressor(estimator=given).fit(known[INPUTS], known.age)


def test_an_estimator_reads_the_kept_latent_of_a_method_that_identifies(structural):
    benchmark, data = structural(sigma_2=1.0)
    settings = {"predictor": BRIEF, "identify": {"flow": BRIEF}}
    model = InvariantRegressor("icrl", 100, settings, LinearRegression())
    model.fit(data.x, data.y, sample_domain=data.domain)
    test = benchmark.test["sigma_5"]
    assert model.model_.parts["model"].parts["head"].estimator.n_features_in_ == 1
    assert np.square(model.predict(test.x) - test.y).mean() < 1.15


@pytest.mark.parametrize(
    "estimator", [RandomForestRegressor(3), HistGradientBoostingRegressor(max_iter=3)]
)
def test_an_estimator_of_trees_is_stored_unless_an_index_points_outside(estimator, tmp_path):
    x = np.random.default_rng(100).normal(size=(100, 2))
    model = InvariantRegressor("erm", 100, estimator=estimator).fit(x, x[:, 1])
    model.save(tmp_path / "model")
    assert np.array_equal(causalrep.load(tmp_path / "model").predict(x), model.predict(x))
    structure = tmp_path / "model/model/model.json"
    stored = json.loads(structure.read_text())
    stored["model"]["args"][1]["args"][0] = 1  # The trees split on the second column.
    structure.write_text(json.dumps(stored))
    with pytest.raises(DataError, match="does not take the model"):
        causalrep.load(tmp_path / "model")


class Median(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.median_ = np.median(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.median_)


def test_save_refuses_an_estimator_whose_loading_would_run_its_code(tmp_path):
    model = InvariantRegressor("erm", estimator=Median()).fit(np.arange(9)[:, None], np.arange(9))
    assert model.predict([[0]]) == [4]
    with pytest.raises(ConfigError, match=r"Median cannot be stored safely.*Choose another"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_tree_model_is_fitted_loaded_and_used_without_torch(clinics, tmp_path, environment):
    clinics(rows=100).to_csv(tmp_path / "t.csv", index=False)
    program = """
import sys
import pandas
import causalrep
from causalrep.cli import run

fit = "fit t.csv --target y --domain site --method stable_columns --set in_turn=false --out m"
for command in (fit, "predict m t.csv --out p.csv"):
    run(command.split())
print(len(causalrep.load("m").predict(pandas.read_csv("t.csv"))), "torch" in sys.modules)
"""
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout.endswith("400 False\n"), result.stderr


def test_a_baseline_that_is_more_than_its_predictor_refuses_an_estimator(clinics):
    frame = clinics(rows=20)
    with pytest.raises(ConfigError, match="'vrex' trains its own predictor"):
        InvariantRegressor("vrex", estimator=Ridge()).fit(
            frame[["dose"]], frame.y, sample_domain=frame.site
        )


def test_the_linear_content_model_follows_the_rows_that_weigh_most():
    rng = np.random.default_rng(100)
    y = np.arange(400) % 2
    heavy = np.arange(400) < 200
    x = rng.normal(size=(400, 2)) + np.where(heavy, 4 * y - 2, 2 - 4 * y)[:, None]
    data = Dataset(x, y, np.zeros(400, int), np.arange(400) % 5 == 0, ("a",), ("p", "q"))
    for weights, side in ((np.where(heavy, 50.0, 1), heavy), (np.where(heavy, 1, 50.0), ~heavy)):
        model = LinearBlocks.fit(data.weighted(weights), style=1, shrinkage=0.1, shift=0)
        chances = softmax(model.predict(x.astype(np.float32)), axis=1)[np.arange(400), y]
        assert chances[side].mean() > 0.9
