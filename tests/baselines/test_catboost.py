import numpy as np
import pytest

from causalrep.core.predictors import row_errors
from causalrep.core.stored import load_model, save_model
from causalrep.workflow.run import MethodSettings, run_baseline


@pytest.mark.parametrize("labels", [[0.0, 1.0], [0, 2], [0, 1, 3]])
def test_catboost_learns_a_step_and_is_stored_even_with_a_class_absent(table, tmp_path, labels):
    pytest.importorskip("catboost")
    x = np.random.default_rng(100).integers(2 * len(labels), size=(60, 1))
    data = table(x, np.array(labels)[x[:, 0] // 2], np.arange(60) % 2)
    save_model(run_baseline("catboost", data, MethodSettings(), 100).fitted.model, tmp_path / "m")
    assert row_errors(load_model(tmp_path / "m").predict(data.x), data.y).mean() < 0.01


def test_no_leaf_of_catboost_describes_fewer_than_five_rows(table, tmp_path):
    pytest.importorskip("catboost")
    x = np.random.default_rng(100).normal(size=(40, 2))
    data = table(x, x[:, 0], np.arange(40) % 2)
    model = run_baseline("catboost", data, MethodSettings(), 100).fitted.model
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(data.x), model.predict(data.x))
    trees = loaded.model
    leaves = zip(trees.calc_leaf_indexes(data.x).T, trees.get_tree_leaf_counts(), strict=True)
    rows = np.concatenate([np.bincount(each, minlength=count) for each, count in leaves])
    assert rows[trees.get_leaf_values() != 0].min() >= 5
    assert not trees.get_leaf_weights().any()
