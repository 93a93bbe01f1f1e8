from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from causalrep.core.dataset import UNKNOWN_STATE, Dataset
from causalrep.core.predictors import Constant, SelectedColumns
from causalrep.core.shortcut import LinearMap, Shortcut
from causalrep.evaluate.shortcut_check import (
    EFFECT,
    NOT_CHECKED,
    SENTENCE,
    check_removal,
    measure_remainder,
)

SITES = ("a", "b", "c")
STATES = Shortcut("states", LinearMap.of(np.array([[0.0, 0.0], [-1.0, 1.0]])))
SECOND_COLUMN = Shortcut("columns", SelectedColumns([1]))


def rows_of(x, y, site, classes=0):
    validation = np.arange(len(y)) % 4 == 0
    return Dataset(x, y, site, validation, SITES, tuple(map(str, range(classes))))


def marked(rows, seed=100, agreement=(0.97, 0.9, 0.7)):
    """Column 0 shows the class, and column 1 is a mark of ±1 that mostly agrees with it."""
    rng = np.random.default_rng(seed)
    site = rng.integers(3, size=rows)
    sign = rng.choice([-1, 1], rows)
    mark = np.where(rng.random(rows) < np.array(agreement)[site], sign, -sign)
    x = np.column_stack([sign + rng.normal(size=rows), mark])
    return rows_of(x, (sign > 0).astype(int), site, classes=2)


def with_child(rows, seed=100, shared=0.0):
    """Column 0 causes y. Column 1 is a curved child of y, with a `shared` part from the cause."""
    rng = np.random.default_rng(seed)
    site = rng.integers(3, size=rows)
    cause = rng.normal(site, 1.5)
    y = cause + rng.normal(size=rows)
    child = np.array([4, 2, 1])[site] * np.tanh(y) + shared * cause + rng.normal(size=rows)
    return rows_of(np.column_stack([cause, child]), y, site)


def classifier(*log_odds):
    return LinearMap.of(np.column_stack([np.zeros(len(log_odds)), log_odds]))


def regressor(*slopes):
    return LinearMap.of(np.array(slopes)[:, None])


@pytest.mark.parametrize("lean", [1.0, -1.0])
def test_a_classifier_that_reads_the_mark_moves_by_the_true_gap_and_gets_a_warning(lean):
    data = marked(20_000)
    gap = np.mean(expit(2 * data.x[:, 0] + lean) - expit(2 * data.x[:, 0] - lean))
    notes, warnings = check_removal(classifier(2, lean), STATES, data, 100)
    assert notes[f"{EFFECT}_low"] < gap < notes[f"{EFFECT}_high"]
    assert notes[EFFECT] == pytest.approx(gap, abs=0.025)
    assert len(warnings) == 1


@pytest.mark.parametrize(
    ("draw", "shortcut", "blind", "plain"),
    [
        (marked, STATES, classifier(2, 0), classifier(2, 1.8)),
        (with_child, SECOND_COLUMN, regressor(1, 0), regressor(0.7, 0.4)),
    ],
)
def test_over_forty_draws_a_blind_model_is_quiet_and_a_plain_one_loud(draw, shortcut, blind, plain):
    draws = [draw(1200, seed) for seed in range(100, 140)]
    remainders = [measure_remainder(blind, shortcut, data) for data in draws]
    assert not any(each.is_large for each in remainders)
    assert sum(each.low < 0 < each.high for each in remainders) >= 36
    assert all(measure_remainder(plain, shortcut, data).is_large for data in draws)


def test_a_real_but_small_lean_gives_no_warning():
    remainder = measure_remainder(classifier(2, 0.25), STATES, marked(40_000))
    assert remainder.low > 0.02
    assert not remainder.is_large


def test_a_column_that_shares_a_cause_with_the_prediction_is_told_from_one_that_is_used():
    data = with_child(8000, shared=1.0)
    blind = measure_remainder(regressor(1, 0), SECOND_COLUMN, data)
    assert blind.effect > blind.large
    assert not blind.is_large
    assert measure_remainder(regressor(0.4, 0.4), SECOND_COLUMN, data).is_large


def test_a_direction_is_seen_to_be_used_even_where_every_probability_is_one():
    data = marked(4000, agreement=(1, 1, 1))
    noise = np.random.default_rng(100).normal(size=4000)
    far_apart = np.array([30, 20, 10])[data.domain] * data.x[:, 1] + noise
    data = replace(data, x=np.column_stack([data.x[:, 0], far_apart]))
    direction = Shortcut("directions", regressor(0, 1))
    assert measure_remainder(classifier(2, 3), direction, data).effect > 0.8
    assert not measure_remainder(classifier(2, 0), direction, data).is_large


def test_ten_states_that_each_point_to_a_class_move_a_copying_model_by_all_of_its_probability():
    rng = np.random.default_rng(100)
    y = rng.integers(10, size=8000)
    state = np.where(rng.random(8000) < 0.8, y, rng.integers(10, size=8000))
    data = rows_of(np.eye(10)[state], y, rng.integers(3, size=8000), classes=10)
    copying = LinearMap.of(50 * np.eye(10))
    remainder = measure_remainder(copying, Shortcut("states", copying), data)
    assert remainder.effect == pytest.approx(1, abs=0.05)


def test_a_state_that_only_blurs_the_class_is_no_remainder_though_one_class_is_rare():
    data = marked(40_000, agreement=(0.8, 0.7, 0.6))
    data = data.take((data.y == 0) | (np.arange(len(data)) % 7 == 0))
    blurred = np.where(data.x[:, 1] > 0, 0.0, data.x[:, 0])
    data = replace(data, x=np.column_stack([blurred, data.x[:, 1]]))
    assert abs(measure_remainder(classifier(2, 0), STATES, data).effect) < 0.03


def test_copies_of_a_row_add_no_certainty_if_they_are_one_cluster():
    data = marked(1200)
    once = measure_remainder(classifier(2, 1), STATES, data)
    copies = np.repeat(np.arange(1200), 9)
    repeated = measure_remainder(
        classifier(2, 1), STATES, replace(data.take(copies), cluster=copies)
    )
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.15)


def test_rows_of_no_weight_have_no_say():
    data = marked(8000)
    is_tainted = np.arange(8000) < 4000
    content = data.x[:, 0] + is_tainted * data.x[:, 1]
    data = replace(data, x=np.column_stack([content, data.x[:, 1]]))
    assert measure_remainder(classifier(2, 0), STATES, data).is_large
    weighted = measure_remainder(classifier(2, 0), STATES, data.weighted(1e-9 + ~is_tainted))
    alone = measure_remainder(classifier(2, 0), STATES, data.take(~is_tainted))
    assert weighted.effect == pytest.approx(alone.effect)


def test_named_states_are_taken_as_given_and_not_guessed_from_the_class():
    data = marked(8000)
    given = np.where(np.arange(8000) % 3, data.x[:, 1] > 0, UNKNOWN_STATE)
    guessing = Shortcut("states", classifier(1, 0), ["plain", "marked"])
    assert measure_remainder(classifier(2, 0), guessing, data).is_large
    named = replace(data, shortcut=given, shortcut_states=("plain", "marked"))
    assert not measure_remainder(classifier(2, 0), guessing, named).is_large


def test_a_mark_that_never_disagrees_with_the_class_cannot_be_checked():
    data = marked(2000, agreement=(1, 1, 1))
    assert check_removal(classifier(2, 2), STATES, data, 100) == ({SENTENCE: NOT_CHECKED}, [])


def test_a_constant_is_not_moved_at_all():
    remainder = measure_remainder(Constant([0.3]), SECOND_COLUMN, with_child(600))
    assert (remainder.effect, remainder.is_large) == (pytest.approx(0), False)
