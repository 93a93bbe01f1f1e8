import numpy as np
import pytest
from sklearn.preprocessing import scale

from causalrep.core.linear import standardise

VALUES = np.random.default_rng(100).normal(3, 2, size=(50, 2))


@pytest.mark.parametrize("unit", [1e-300, 1.0, 1e300])
def test_columns_in_any_unit_are_standardised_as_scikit_learn_does_in_a_plain_one(unit):
    np.testing.assert_allclose(standardise(unit * VALUES), scale(VALUES), atol=1e-12)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e300])
def test_a_constant_column_becomes_zero_even_where_its_mean_is_rounded(value):
    values = np.column_stack([VALUES[:, 0], np.full(50, value)])
    assert not standardise(values)[:, 1].any()
    assert not standardise(values[:, 1]).any()
