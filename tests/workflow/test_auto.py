"""`auto` on each kind of shortcut, and on the same data without one."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import causalrep
from causalrep import InvariantClassifier
from causalrep.core.dataset import Dataset
from causalrep.core.predictors import row_errors
from causalrep.core.stored import load_model, save_model
from causalrep.core.training import PredictorSettings
from causalrep.data.sources import linear_units
from causalrep.data.splits import training_rows
from causalrep.workflow import phases
from causalrep.workflow.fitting import model_settings
from causalrep.workflow.run import MethodSettings, run_method

BRIEF = {"predictor": {"train": {"epochs": 1, "min_steps": 60}}}


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("causalrep.learners.blend.MOST_ROUNDS", 40)


def error(outcome, x, y):
    return row_errors(outcome.fitted.model.predict(x), y).mean()


def unit_test(example, domains, **options):
    options = linear_units.Options(example=example, domains=domains, **{"rows": 1500} | options)
    benchmark = linear_units.build(options, 100)
    outcome = run_method("auto", training_rows(benchmark, 0.2, 100), MethodSettings(), 100)
    return outcome, np.mean([error(outcome, rows.x, rows.y) for rows in benchmark.test.values()])


@pytest.mark.parametrize(
    ("example", "domains", "rows", "most"),
    [("1s", 3, 3000, 11.0), ("2s", 3, 3000, 0.03), ("3", 3, 600, 0.03), ("3s", 6, 600, 0.03)],
)
def test_a_linear_unit_test_is_passed(example, domains, rows, most):
    assert unit_test(example, domains, rows=rows)[1] < most


@pytest.mark.parametrize("example", ["1s", "3s"])
def test_with_no_shortcut_none_is_reported_and_it_says_what_could_be_missed(example):
    outcome, _ = unit_test(example, 3, rows=500, shortcut=False)
    assert outcome.fitted.shortcut is None
    assert outcome.choice.startswith("stable_columns. No shortcut was found")
    assert "could have been missed" in outcome.causes.could_miss


@pytest.mark.parametrize("target", ["bent", "class"])
def test_subspace_keeps_a_cause_whose_own_distribution_shifts(table, target):
    rng = np.random.default_rng(100)
    domain = np.arange(9000) % 3
    x = rng.normal(size=(9000, 4))
    x[:, 0] = x[:, 0] * np.array([0.5, 1, 2])[domain] + np.array([-1.5, 0, 1.5])[domain]
    noisy = (x[:, 0] + np.abs(x[:, 0]) if target == "bent" else 2 * x[:, 0]) + rng.normal(size=9000)
    y = noisy if target == "bent" else (noisy > 0).astype(np.int64)
    turn = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    outcome = run_method("subspace", table(x @ turn, y, domain), MethodSettings(), 100)
    assert outcome.fitted.shortcut is None


def styled(agreements, classes, rows, seed=100):
    """Features in which each class has a faint direction, and each of as many styles a loud one."""
    axes = np.linalg.qr(np.random.default_rng(99).normal(size=(40, 40)))[0]
    rng = np.random.default_rng(seed)
    domain = np.arange(rows) % len(agreements)
    y = rng.integers(classes, size=rows)
    other = (y + rng.integers(1, classes, size=rows)) % classes
    style = np.where(rng.random(rows) < np.array(agreements)[domain], y, other)
    x = rng.normal(size=(rows, 40)) + 2 * axes[y] + 7 * axes[10 + style]
    names = tuple(map(str, range(len(agreements))))
    validation = np.arange(rows) % 5 == 0
    data = Dataset(x.astype(np.float32), y, domain, validation, names, tuple("abc"[:classes]))
    return replace(data, features=True), style


@pytest.mark.parametrize(("classes", "features"), [(2, True), (3, True), (2, False)])
def test_styles_in_features_are_found_and_removed_whether_array_or_table(
    classes, features, tmp_path
):
    data, _ = styled([0.97, 0.9, 0.7], classes, 1800)
    outcome = run_method("auto", replace(data, features=features), MethodSettings(), 100)
    assert outcome.fitted.shortcut is not None
    test, _ = styled([0.05], classes, 1500, seed=101)
    assert error(outcome, test.x, test.y) < {2: 0.12, 3: 0.22}[classes]  # At best .08 and .13.
    save_model(outcome.fitted.model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert np.array_equal(loaded.predict(test.x), outcome.fitted.model.predict(test.x))


def test_a_style_that_goes_with_no_class_is_not_reported():
    for seed in range(100, 105):
        data, _ = styled([0.5, 0.5, 0.5], 2, 600, seed)
        latents = phases.identify("auto", data, {}, PredictorSettings(), seed).latents
        assert latents.candidates
        assert phases.discover("auto", latents, data, {}, seed).finding is None


@pytest.mark.parametrize("method", ["stable_columns", "subspace", "balanced"])
def test_no_method_removes_what_the_evidence_does_not_support(method):
    data, _ = styled([0.8, 0.8, 0.8], 2, 600)
    settings = model_settings("features", BRIEF).for_method
    assert run_method(method, data, settings, 100).fitted.shortcut is None


@pytest.mark.parametrize("agreements", [(0.97, 0.9, 0.6), (0.5, 0.5, 0.5)])
def test_embeddings_predict_alike_from_an_array_a_frame_and_a_file(agreements, tmp_path, command):
    data, _ = styled(agreements, 2, 450)
    rng = np.random.default_rng(100)
    x = (data.x @ rng.normal(size=(40, 300)) / 20 + rng.normal(size=(450, 300)) / 4).astype("f4")
    np.savez(tmp_path / "rows.npz", x=x, y=data.y, domain=data.domain)
    assert not command("fit", "rows.npz", "--out", "model", "--seed", 100)[0]
    from_file = causalrep.load(tmp_path / "model")
    for rows in (x, pd.DataFrame(x).add_prefix("e")):
        model = InvariantClassifier(random_state=100).fit(rows, data.y, sample_domain=data.domain)
        assert model.method_ == from_file.method_
        assert np.abs(model.predict_proba(rows) - from_file.predict_proba(x)).mean() < 0.02


def test_a_projects_own_proposer_is_judged_by_the_same_rule(
    table, tmp_path, monkeypatch, write_docs_plugins
):
    write_docs_plugins(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in [name for name in sys.modules if name.partition(".")[0] == "plugins"]:
        monkeypatch.delitem(sys.modules, name)
    rng = np.random.default_rng(100)
    domain = np.arange(900) % 3
    x = rng.normal(size=(900, 8))
    y = x[:, 0] - x[:, 1] + rng.normal(size=900)
    x += (np.array([2, 1, 0.2])[domain] * y + rng.normal(size=900))[:, None]
    data = table(x, y, domain)
    latents = phases.identify("auto", data, {}, PredictorSettings(), 100).latents
    own = replace(latents, candidates=latents.candidates[-1:])
    chosen = own.chosen(phases.discover("auto", own, data, {}, 100))
    del sys.modules["plugins"], sys.modules["plugins.propose"]
    assert np.array_equal(chosen.patterns, np.ones((8, 1)))


def test_a_quantity_from_features_gets_the_subspace(table):
    rng = np.random.default_rng(100)
    domain = np.arange(3000) % 3
    x = rng.normal(size=(3000, 20))
    y = x[:, 0] + rng.normal(size=3000)
    x[:, 1] += np.array([3, 1, -1])[domain] * y
    turn = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    outcome = run_method(
        "auto", replace(table(x @ turn, y, domain), features=True), MethodSettings(), 100
    )
    x[:, 1] = -2 * y
    assert outcome.method == "subspace"
    assert error(outcome, x @ turn, y) < 1.2


def test_a_small_mark_is_blanked_so_that_it_cannot_move_a_prediction(tmp_path):
    rng = np.random.default_rng(100)
    domain = np.arange(1200) % 3
    y = rng.integers(2, size=1200)
    x = rng.integers(0, 100, (1200, 1, 8, 8), np.uint8)
    x[y == 1, :, 4:] += 20
    x[(y == 1) == (rng.random(1200) < np.array([0.98, 0.9, 0.7])[domain]), :, :2, 5:7] = 255
    data = Dataset(x, y, domain, np.arange(1200) % 5 == 0, tuple("abc"), ("p", "q"))
    outcome = run_method("auto", data, model_settings("pixels", BRIEF).for_method, 100)
    assert (outcome.method, outcome.notes["blanked_pixels"]) == ("balanced", 4)
    save_model(outcome.fitted.model, tmp_path / "model")
    all_marked = x.copy()
    all_marked[:, :, :2, 5:7] = 255
    predicted = load_model(tmp_path / "model").predict(all_marked)
    assert np.array_equal(predicted, outcome.fitted.model.predict(x))
    assert error(outcome, all_marked, y) < 0.15
