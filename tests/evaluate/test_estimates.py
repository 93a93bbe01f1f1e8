import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics

from causalrep.evaluate.held_out import HeldOut, Predicted
from causalrep.evaluate.measures import MEASURES
from causalrep.evaluate.performance import Performance, pool

# The thirteen trials of the BCG vaccine (Colditz et al. 1994): cases and others among the
# vaccinated, and then among the controls.
BCG = np.array(
    [
        [4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27],
        [119, 300, 228, 13536, 5036, 1361, 2537, 87886, 7470, 1699, 50448, 2493, 16886],
        [11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29],
        [128, 274, 209, 12619, 5761, 1079, 619, 87892, 7232, 1600, 27197, 2338, 17825],
    ]
)


def test_pooling_the_bcg_trials_gives_the_published_figures():
    cases, others, control_cases, control_others = BCG
    treated = cases + others
    controls = control_cases + control_others
    log_risk_ratios = np.log(cases / treated / (control_cases / controls))
    pooled = pool(
        MEASURES["bias"],
        log_risk_ratios,
        1 / cases - 1 / treated + 1 / control_cases - 1 / controls,
    )
    # The usual worked example of Paule and Mandel's estimator.
    assert (pooled.typical.value, pooled.tau**2) == pytest.approx((-0.7150, 0.3181), abs=2e-4)
    assert pooled.i_squared == pytest.approx(0.9212, abs=1e-4)
    margin = 2.201 * np.hypot(0.3181**0.5, 0.1809)  # Student's t with 11 degrees of freedom.
    assert pooled.new == pytest.approx((-0.715 - margin, -0.715 + margin), abs=1e-3)


def risks(rng, rows, shift=0.0):
    scores = rng.normal(-1, 1.2, rows)
    y = (rng.random(rows) < expit(0.8 * scores + shift)).astype(int)
    return Predicted(np.column_stack([np.zeros(rows), scores]), y)


def test_each_measure_of_a_risk_equals_that_of_scikit_learn_or_statsmodels():
    rows = risks(np.random.default_rng(100), 500)
    y = rows.y
    risk = rows.expected
    family = sm.families.Binomial()
    expected = {
        "auroc": metrics.roc_auc_score(y, risk),
        "brier": metrics.brier_score_loss(y, risk),
        "log_loss": metrics.log_loss(y, risk),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, risk > 0.5),
        "observed_over_expected": y.sum() / risk.sum(),
        "calibration_slope": sm.GLM(y, sm.add_constant(logit(risk)), family).fit().params[1],
        "calibration_intercept": sm.GLM(y, np.ones(500), family, logit(risk)).fit().params[0],
    }
    assert {name: MEASURES[name].estimate(rows).value for name in expected} == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("name", ["auroc", "brier", "calibration_slope", "observed_over_expected"])
def test_a_domains_interval_covers_the_truth_about_19_times_in_20(name):
    rng = np.random.default_rng(100)
    truth = MEASURES[name].estimate(risks(rng, 200_000)).value
    domains = {str(number): risks(rng, 200) for number in range(200)}
    figures = Performance(HeldOut({"model": domains}, "y", ("no", "yes"))).by_domain(name).values()
    assert 0.91 <= np.mean([low <= truth <= high for _, (low, high), _ in figures]) <= 0.99


def test_the_range_for_a_new_domain_covers_most_new_domains():
    rng = np.random.default_rng(100)
    shifts = rng.normal(0, 0.5, 230)
    domains = [risks(rng, 1000, shift) for shift in shifts]
    held = HeldOut({"model": dict(enumerate(domains[:30]))}, "y", ("no", "yes"))
    low, high = Performance(held).pooled("calibration_intercept").new
    new = [MEASURES["calibration_intercept"].estimate(rows).value for rows in domains[30:]]
    assert 0.85 <= np.mean([low <= value <= high for value in new]) < 1
