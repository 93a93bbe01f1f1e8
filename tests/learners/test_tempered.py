"""A linear predictor follows a cause beyond the training rows, but not a stranger's instrument."""

import numpy as np
import pytest

import causalrep
from causalrep import InvariantRegressor

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
ROWS = 300
SITE = np.arange(ROWS) % 3


def spectra(bands, seed, tilt=0.0):
    """Bright or dim spectra, in which y shows as a faint tilt. An instrument may add its own."""
    rng = np.random.default_rng(seed)
    level, content, noise = rng.normal(size=(3, ROWS))
    slope = 0.02 * np.linspace(-1, 1, bands)
    x = level[:, None] + np.outer(content + tilt, slope) + rng.normal(0, 0.002, (ROWS, bands))
    return x, content + 0.7 * noise


@pytest.mark.parametrize("bands", [30, 300])  # The blend, and the regression for wide arrays.
def test_a_row_within_every_columns_range_but_far_off_the_rows_gets_no_wild_value(bands, tmp_path):
    model = InvariantRegressor(random_state=100).fit(*spectra(bands, 100), sample_domain=SITE)
    assert model.score(*spectra(bands, 101)) > 0.55
    x, y = spectra(bands, 102, tilt=40)
    assert np.abs(model.predict(x)).max() < np.abs(y).max()
    model.save(tmp_path / "model")
    assert causalrep.load(tmp_path / "model").predict(x) == pytest.approx(model.predict(x))


def test_a_linear_cause_is_followed_beyond_the_training_range():
    rng = np.random.default_rng(100)
    x = rng.normal(size=(ROWS, 3))
    y = 2 * x[:, 0] + rng.normal(0, 0.3, ROWS)
    model = InvariantRegressor(random_state=100).fit(x, y, sample_domain=SITE)
    assert model.predict(np.array([[6.0, 0, 0]]))[0] > 1.4 * y.max()
