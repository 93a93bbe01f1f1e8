"""A prediction that leans on a shortcut is corrected until it no longer does."""

import numpy as np
import pytest

from causalrep.core.results import Fitted, HeldOutputs
from causalrep.core.shortcut import LinearMap, Shortcut
from causalrep.core.stored import load_model, save_model
from causalrep.fit.blind import corrected

ROWS = 6000


@pytest.mark.parametrize("has_classes", [False, True])
def test_the_causes_own_slope_is_left_and_the_model_can_be_stored(table, tmp_path, has_classes):
    rng = np.random.default_rng(100)
    domain = np.arange(ROWS) % 3
    cause = rng.normal(size=ROWS)
    y = cause + rng.normal(size=ROWS)
    leaning = [[0.5], [0.5]]  # The best regression on the cause and the copy.
    if has_classes:
        y = (cause + rng.logistic(size=ROWS) > 0).astype(np.int64)
        leaning = [[0, 1], [0, 1]]
    data = table(np.column_stack([cause, y + rng.normal(size=ROWS)]), y, domain)
    model = LinearMap.of(np.array(leaning))
    held_out = HeldOutputs(np.arange(ROWS), model.predict(data.x), domain, np.ones(ROWS, bool))
    shortcut = Shortcut("directions", LinearMap.of(np.array([[0.0], [1.0]])))

    fitted = corrected(Fitted(model, held_out=held_out), shortcut, data, seed=100)
    save_model(fitted.model, tmp_path / "model")
    origin, *moved = load_model(tmp_path / "model").predict(np.array([[0.0, 0], [1, 0], [0, 1]]))
    assert (moved - origin)[:, -1] == pytest.approx([1, 0], abs=0.06)
    assert fitted.held_out.outputs == pytest.approx(fitted.model.predict(data.x), abs=1e-4)
