import numpy as np
import pytest
from scipy import stats

from causalrep.core.errors import DivergedError
from causalrep.core.predictors import row_errors
from causalrep.evaluate.held_out import Predicted
from causalrep.evaluate.metrics import Candidate, domain_scores, select, select_by_oracle, summarise


def with_errors(errors):
    """Predictions of class 0, which are wrong where `errors` has a 1."""
    return Predicted(np.tile([1.0, 0.0], (len(errors), 1)), np.array(errors, int))


def test_each_domain_stands_beside_the_mean_and_the_worst_under_a_name_of_its_own():
    errors = {"test": [0] * 10, "domain_test": [0, 1], "sketch": [1, 1]}
    tests = {domain: with_errors(each) for domain, each in errors.items()}
    scores = domain_scores(with_errors([0, 0, 0, 1]), tests)
    assert scores["accuracy"] == {
        "train": 0.75,
        "domain_test": 1,
        "domain_domain_test": 0.5,
        "sketch": 0,
        "test": 0.5,
        "worst": 0,
    }
    assert list(scores["auroc"]) == ["train", "domain_domain_test", "test", "worst"]
    assert scores["brier"]["worst"] == scores["brier"]["sketch"]


def test_the_interval_is_the_paired_t_interval():
    method = [0.7, 0.9, 0.4, 0.6]
    erm = [0.6, 0.85, 0.2, 0.55]
    seeds = [{"accuracy": {"test": value}} for value in method]
    reference = [{"accuracy": {"test": value}} for value in erm]
    figure = summarise(seeds, "training domains", reference)["accuracy"]["test"]
    assert figure["values"] == method
    expected = stats.ttest_rel(method, erm).confidence_interval()
    assert (figure["minus_erm"]["low"], figure["minus_erm"]["high"]) == pytest.approx(
        tuple(expected), abs=1e-6
    )


def test_each_rule_picks_its_own_winner():
    candidates = [
        Candidate(0.1, [0.9, 0.9, 0.1]),
        Candidate(0.3, [0.3, 0.3, 0.3]),
        Candidate(0.1, [0.5, 0.5, 0.5]),
    ]
    assert select(candidates) == {"": 0, "leave_one_out": 1}
    assert select([Candidate(0.2), Candidate(0.1)]) == {"": 1}


def test_the_oracle_is_not_scored_on_the_rows_that_it_chose_by():
    lucky = (np.arange(10) % 5 > 0).astype(float)
    winner, rest = select_by_oracle([{"a": with_errors([1] + [0] * 9)}, {"a": with_errors(lucky)}])
    assert winner == 1
    assert rest["a"].errors.tolist() == [1] * 8


def test_logits_that_are_not_finite_are_an_error_and_not_an_accuracy():
    with pytest.raises(DivergedError):
        row_errors(np.array([[np.nan, 0.0]]), np.array([0]))
