"""The one rule, on a table's columns: what it drops, what it keeps, and what it says of each."""

import runpy
from itertools import product

import numpy as np
import pytest

from causalrep.core.latents import Latents
from causalrep.core.training import PredictorSettings
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.shortcuts import examine
from causalrep.workflow import phases

ROWS = 1500
DOMAIN = np.arange(ROWS) % 3


@pytest.fixture
def judge(table):
    def run(columns, y, domain=DOMAIN, **settings):
        data = table(np.column_stack(columns), y, domain)
        return phases.discover("columns", Latents(data.x[:, :0]), data, settings, seed=100)

    return run


def structures(causes):
    return [verdict.structure for verdict in causes.verdicts]


def test_alike_domains_raise_few_false_alarms_and_are_called_alike(judge):
    alarms = 0
    alike = 0
    for seed in range(100, 130):
        rng = np.random.default_rng(seed)
        x = rng.standard_t(5, (4, ROWS))
        y = np.sin(x[0]) + x[1] * x[2] + rng.normal(size=ROWS)
        causes = judge(x, y, alpha=0.05, copy_effect=0, flag_effect=0, min_link=0)
        alarms += set(structures(causes)) != {"stable"}
        alike += not causes.domains_differ
    assert alarms <= 3
    assert alike >= 25


def test_a_cause_whose_own_spread_shifts_is_kept(judge):
    rng = np.random.default_rng(100)
    cause = rng.normal(size=ROWS) * np.array([0.5, 1, 4])[DOMAIN]
    y = cause + rng.normal(size=ROWS)
    causes = judge([cause, y + rng.normal(size=ROWS), np.ones(ROWS)], y)
    assert structures(causes)[::2] == ["stable", "collapsed"]
    assert causes.domains_differ


@pytest.mark.parametrize(
    "kind", ["noise", "twins", "two copies", "sign", "categories", "classes", "small domains"]
)
def test_a_shortcut_is_dropped_and_the_cause_kept(judge, kind):
    rng = np.random.default_rng(100)
    cause = rng.normal(size=ROWS)
    y = cause + rng.normal(size=ROWS)
    domain = np.arange(ROWS) % (60 if kind == "small domains" else 3)
    y = np.digitize(y, [-1, 0, 1]) if kind == "classes" else y

    def copy():
        return y + np.array([0.2, 0.8, 2])[DOMAIN] * rng.normal(size=ROWS)

    first = copy()
    shortcuts = {
        "twins": [first, 2 * first],
        "two copies": [first, copy()],
        "sign": [np.array([1, -1, 0])[DOMAIN] * y + rng.normal(size=ROWS)],
        "categories": [(y > 0) ^ (rng.random(ROWS) < np.array([0.02, 0.15, 0.35])[DOMAIN])],
    }.get(kind, [first])
    causes = judge([cause, *shortcuts], y, domain)
    assert structures(causes) == ["stable"] + ["shortcut"] * len(shortcuts)
    assert causes.finding.p_value < 0.01


def test_several_weak_shortcuts_that_mask_one_another_all_go(judge):
    rng = np.random.default_rng(100)
    domain = np.arange(3000) % 6
    cause = rng.normal(size=len(domain))
    y = (2 * cause + rng.logistic(size=len(domain)) > 0).astype(np.int64)
    slopes = [rng.permutation(np.linspace(0.2, 2.2, 6))[domain] for _ in range(4)]
    copies = [slope * y + rng.normal(size=len(y)) for slope in slopes]
    assert judge([cause, *copies], y, domain).named("shortcut") == ["x1", "x2", "x3", "x4"]


def test_a_copy_of_a_rare_outcome_is_dropped(judge):
    rng = np.random.default_rng(100)
    spread = np.array([0.2, 0.5, 1.0])[DOMAIN]
    cause = 2 * spread * rng.normal(size=ROWS)
    y = (0.3 * cause + rng.normal(size=ROWS) > 1.6).astype(np.int64)
    copy = y / y.std() + spread * rng.normal(size=ROWS)
    assert judge([cause, copy], y).named("shortcut") == ["x1"]


def test_a_copy_of_a_class_is_dropped_though_the_causes_say_little(judge):
    rng = np.random.default_rng(100)
    cause = rng.normal(size=ROWS)
    y = (0.1 * cause + rng.normal(size=ROWS) > 0).astype(np.int64)
    copy = y ^ (rng.random(ROWS) < np.array([0.03, 0.1, 0.25])[DOMAIN])
    assert judge([cause, copy], y).named("shortcut") == ["x1"]


@pytest.mark.parametrize("classes", [False, True])
def test_a_copy_is_dropped_though_the_causes_predict_almost_without_error(judge, classes):
    rng = np.random.default_rng(100)
    y = rng.integers(4, size=ROWS) if classes else rng.normal(size=ROWS)
    first = rng.normal(size=ROWS)
    second = y - first + 0.01 * rng.normal(size=ROWS)
    copy = y + np.array([0.2, 0.5, 1])[DOMAIN] * rng.normal(size=ROWS)
    causes = judge([first, second, copy], y)
    assert [verdict.kept for verdict in causes.verdicts] == [True, True, False]
    assert "the target plus a noise" in causes.verdicts[2].reason


@pytest.mark.parametrize("other", [0, 0.5])
def test_a_strong_cause_is_no_copy_where_the_targets_noise_differs(judge, other):
    for seed in range(100, 110):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(2, ROWS))
        y = x[0] + other * x[1] + np.array([0.1, 0.2, 0.4])[DOMAIN] * rng.normal(size=ROWS)
        assert not judge(x, y).named("shortcut")


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("columns", [4, 20])
def test_noise_that_other_columns_cancel_makes_no_copy(judge, classes, columns):
    for seed in range(100, 105):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=ROWS) if classes else rng.normal(size=ROWS)
        baseline = np.array([0.4, 1, 2])[DOMAIN] * rng.normal(size=ROWS)
        signal = np.outer(rng.normal(size=columns), y / y.std())
        x = signal + baseline + 0.3 * rng.normal(size=(columns, ROWS))
        assert not judge(x, y).named("shortcut")


def test_a_column_that_leans_on_a_cause_differently_in_each_domain_is_no_copy(table):
    rng = np.random.default_rng(100)
    first, second, noise, own = rng.normal(size=(4, ROWS))
    y = first + second + 0.01 * noise
    leaning = np.array([-0.4, 0, 0.4])[DOMAIN] * (first - y / 2)
    column = y + leaning + np.array([1, 0.3, 1])[DOMAIN] * own
    data = table(np.column_stack([first + 0.1 * rng.normal(size=ROWS), column]), y, DOMAIN)
    examined = examine(Latents(data.x[:, :0]), data, DiscoverSettings(), 100)
    assert [each.as_copy for each in examined.judged if each.names == ("x1",)] == [0]


def test_sites_whose_classes_are_noisier_show_no_shortcut(table):
    domain = np.arange(6000) % 4
    for seed in range(100, 104):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(len(domain), 6))
        noise = np.array([0.6, 0.8, 1.2, 1.6])[domain] * rng.logistic(size=len(domain))
        data = table(x, (x[:, :4].sum(1) + noise > 0).astype(np.int64), domain)
        latents = phases.identify("auto", data, {}, PredictorSettings(), seed).latents
        assert phases.discover("auto", latents, data, {}, seed).finding is None


def test_no_cause_goes_with_a_slight_shortcut_where_the_targets_noise_differs(root):
    draw = runpy.run_path(str(root / "benchmarks/real_shortcuts.py"))["other_sizes"]
    data, _, _ = draw(145)  # Its shortcut adds 2% to the error of least squares.
    latents = phases.identify("auto", data, {}, PredictorSettings(), 145).latents
    finding = phases.discover("auto", latents, data, {}, 145).finding
    assert finding is None or finding.price < 1.1


@pytest.mark.parametrize("copies", [0, 1])
def test_a_cause_that_drifts_a_little_stays_where_the_targets_noise_differs(judge, copies):
    domain = np.arange(ROWS) % 6
    right = 0
    for seed in range(100, 120):
        rng = np.random.default_rng(seed)
        cause, noise, blur = rng.normal(size=(3, ROWS))
        y = rng.normal(1, 0.15, 6)[domain] * cause + rng.uniform(0.5, 1.2, 6)[domain] * noise
        copy = y + np.array([0.3, 0.6, 1.2])[DOMAIN] * blur
        dropped = judge([cause, *[copy] * copies], y, domain).named("shortcut")
        right += dropped == ["x1"] * copies
    assert right >= 17


def test_a_site_with_a_few_events_is_not_quoted(judge):
    rng = np.random.default_rng(100)
    cause = rng.normal(size=ROWS)
    y = (cause + rng.normal(size=ROWS) > 0).astype(np.int64)
    y[np.flatnonzero((DOMAIN == 2) & (y == 1))[3:]] = 0
    assert len(judge([cause, rng.normal(size=ROWS)], y).verdicts[0].links) == 2


def test_the_main_cause_of_a_class_is_seldom_removed_though_its_spread_shifts_fourfold(table):
    alarms = 0
    for seed, cuts in product(range(100, 106), ([0], [-1, 1])):
        x = np.random.default_rng(seed).normal(size=(ROWS, 5))
        x[:, 0] *= np.array([0.5, 1, 2])[DOMAIN]
        data = table(x[:, :4], np.digitize(x @ [2, 0.5, 0, 0, 1], cuts), DOMAIN)
        latents = phases.identify("auto", data, {}, PredictorSettings(), seed).latents
        alarms += phases.discover("auto", latents, data, {}, seed).finding is not None
    assert alarms <= 1


def test_a_cause_whose_slope_drifts_is_flagged_and_more_caution_drops_it(judge):
    rng = np.random.default_rng(100)
    x = rng.normal(size=(2, ROWS))
    y = x[0] + np.array([0.1, 0.35, 0.6])[DOMAIN] * x[1] + rng.normal(size=ROWS)
    assert structures(judge(x, y)) == ["stable", "flagged"]
    assert structures(judge(x, y, drop_effect=0.1)) == ["stable", "shortcut"]


@pytest.mark.parametrize("cut", [-2.0, 2.0])
def test_a_links_sign_is_that_of_the_partial_correlation_with_the_second_class(judge, cut):
    x = np.random.default_rng(100).normal(size=(3, ROWS))
    causes = judge(x[:2], (2 * x[0] - x[1] + x[2] > cut).astype(np.int64))
    assert min(causes.verdicts[0].links.values()) > 0.4
    assert max(causes.verdicts[1].links.values()) < -0.2


def test_a_shortcut_is_found_among_more_columns_than_rows(judge):
    rng = np.random.default_rng(100)
    x = rng.normal(size=(1001, 900))
    y = 2 * x[0] + rng.normal(size=900) > 0
    x[1000] = 2 * y + np.array([0.3, 0.8, 2.5])[DOMAIN[:900]] * rng.normal(size=900)
    causes = judge(x, y.astype(np.int64), DOMAIN[:900])
    assert causes.named("shortcut") == ["x1000"]
    assert len(causes.named("untestable")) >= 500


def test_sixty_rows_of_a_hundred_columns_leave_most_untested_and_it_says_so(judge):
    x = np.random.default_rng(100).normal(size=(102, 60))
    causes = judge(x[1:], x[0] + x[1], DOMAIN[:60])
    assert len(causes.named("untestable")) >= 85
    assert "too few" in causes.could_miss
