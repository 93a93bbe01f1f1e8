"""Rows of one patient stay together, count once, and are found where nobody named them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from causalrep import InvariantClassifier
from causalrep.core.dataset import Dataset
from causalrep.core.errors import DataError
from causalrep.core.folds import site_folds
from causalrep.data.own import split_task
from causalrep.data.sources import read_recipe
from causalrep.data.splits import training_rows
from causalrep.data.storage import load_training
from causalrep.data.task import Task

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
INPUTS = ["age", "crp", "sex"]


def visits(each=8, patients=120, seed=100):
    """Patients at three alike sites, whose outcome is a coin's."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "patient": [f"{number:04}" for number in range(patients)],
            "site": np.resize(list("ABC"), patients),
            "age": rng.normal(60, 12, patients).round(),
            "crp": rng.normal(8, 3, patients),
            "sex": rng.choice(["F", "M"], patients),
            "ill": rng.choice(["no", "yes"], patients),
        }
    )
    rows = people.loc[people.index.repeat(each)].sample(frac=1, random_state=seed)
    return rows.assign(crp=(rows.crp + rng.normal(0, 0.15, len(rows))).round(2))


def task_of(frame, **more):
    y = (frame.ill == "yes").to_numpy(int)
    return Task(frame[INPUTS], y, frame.site.to_numpy(object), ("no", "yes"), **more)


def test_with_their_group_named_a_random_outcome_has_no_shortcut_and_validates_at_chance(command):
    visits().to_csv("visits.csv", index=False)
    options = "--target ill --domain site --group patient --set in_turn=false --out model"
    assert command("fit", "visits.csv", *options.split())[0] == 0
    card = json.loads(Path("model/card.json").read_text("utf-8"))
    assert card["needed"] == INPUTS
    assert card["notes"]["validation_error"] > 0.25
    assert json.loads(Path("model/causes.json").read_text("utf-8"))["rows"] == 120


@pytest.mark.parametrize(("each", "patients"), [(8, 120), (4, 200), (1, 900)])
def test_visits_that_nobody_named_are_found_to_be_groups(each, patients):
    data = training_rows(split_task(task_of(visits(each, patients)), [], 0.0, 100), 0.2, 100)
    if each == 1:
        assert data.cluster is None
    else:
        # With two measurements, a far-off visit cannot be told from a stranger's.
        assert 0.5 * patients < len(set(data.cluster)) < 0.6 * len(data)


def test_rows_of_a_few_coarse_columns_are_equal_by_chance_and_no_copies():
    rng = np.random.default_rng(100)
    frame = pd.DataFrame(rng.integers(0, 7, (3000, 4)), columns=list("abcd"))
    task = Task(frame, (frame.a > 3).to_numpy(int), np.resize(list("ABC"), 3000), ("no", "yes"))
    benchmark = split_task(task, ["C"], 0.0, 100, screen=False)
    assert len(benchmark.test["C"].y) == 1000
    assert benchmark.train["A"].cluster is None


def test_a_blank_scan_that_every_patient_has_joins_none_of_them():
    pixels = np.random.default_rng(100).integers(0, 256, (60, 1, 4, 4), np.uint8)
    pixels[::2] = 0
    patient = np.arange(60) // 2
    site = np.array(list("ABC"), object)[patient % 3]
    task = Task(pixels, patient % 2, site, ("no", "yes"), cluster=patient.astype(str))
    assert len(split_task(task, ["C"], 0.0, 100).test["C"].y) == 20


def test_the_folds_that_weigh_learners_part_no_patient_who_is_at_every_site():
    rows = np.arange(300)
    data = Dataset(rows[:, None], rows % 2, rows % 3, rows < 0, tuple("ABC"), cluster=rows // 3)
    folds = site_folds(data, 100).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == rows.tolist()
    for train, test in folds:
        assert not set(data.cluster[train]) & set(data.cluster[test])


@pytest.mark.parametrize("left_out", ["", "B"])
def test_a_study_holds_out_patients_who_are_at_every_site_along_with_its_test_domain(left_out):
    frame = visits(each=9).assign(site=np.resize(list("ABCD"), 1080))
    frame["age"] = frame.patient.astype(int) + 0.5
    task = task_of(frame, cluster=frame.patient.to_numpy(object))
    benchmark = split_task(task, ["C", *left_out], 0.1, 100, left_out=left_out)
    sides = [
        {patient for sample in samples for patient in sample.x[:, 0]}
        for samples in (benchmark.train.values(), benchmark.holdout.values())
    ] + [set(sample.x[:, 0]) for sample in benchmark.test.values()]
    assert all(sides)
    assert sum(map(len, sides)) == len(set().union(*sides))


def test_a_patient_who_is_seen_at_several_sites_is_never_on_two_sides():
    frame = visits()
    moved = np.random.default_rng(100).random(len(frame)) < 0.1
    frame.loc[moved, "site"] = np.resize(list("ABC"), moved.sum())
    frame["age"] = frame.patient.astype(int) + 0.5  # So that x tells whose row it is.
    benchmark = split_task(task_of(frame, cluster=frame.patient.to_numpy(object)), ["C"], 0.1, 100)
    data = training_rows(benchmark, 0.2, 100)
    sides = [
        set(data.x[data.validation, 0]),
        set(data.x[~data.validation, 0]),
        {patient for sample in benchmark.holdout.values() for patient in sample.x[:, 0]},
        set(benchmark.test["C"].x[:, 0]),
    ]
    assert all(sides)
    assert sum(map(len, sides)) == len(set().union(*sides))


def test_a_study_hands_its_methods_the_groups(tiny_params, run_stages):
    visits(each=3).to_csv("visits.csv", index=False)
    data = {"source": "table", "target": "ill", "domain": "site", "group": "patient", "test": ["C"]}
    study = {"input": "visits.csv", "data": data, "runs": {"seeds": 1, "first_seed": 100}}
    run_stages(tiny_params(a=study), ["data"])
    rows = load_training(Path("data/built/a/seed_100"))
    assert set(np.unique(rows.cluster, return_counts=True)[1]) == {3}
    assert not set(rows.cluster[rows.validation]) & set(rows.cluster[~rows.validation])


def test_an_estimator_counts_each_group_once_and_refuses_too_few_groups():
    frame = visits(each=2)
    model = InvariantClassifier("stable_columns", 100)
    model.fit(frame[INPUTS], frame.ill, sample_domain=frame.site, groups=frame.patient)
    assert model.causes_.rows == 120
    wards = frame.patient.astype(int) % 24
    with pytest.raises(DataError, match="at least 30 groups of rows, but there are 24"):
        model.fit(frame[INPUTS], frame.ill, sample_domain=frame.site, groups=wards)


def test_groups_that_are_the_sites_leave_nothing_to_validate_on_and_are_refused(clinics):
    frame = clinics(rows=30, classes=2)
    with pytest.raises(DataError, match="too few groups"):
        InvariantClassifier("erm").fit(
            frame[["dose"]], frame.y, sample_domain=frame.site, groups=frame.site
        )


def test_rows_held_out_for_evaluation_are_in_no_run_that_leaves_a_domain_out(clinics, tmp_path):
    frame = clinics(rows=50).assign(y=np.arange(200) + 0.5)  # So that y names the row.
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    values = {"source": "table", "target": "y", "domain": "site", "test": ["D"]}
    recipe = read_recipe(values, "data")

    def rows(*samples):
        return {value for sample in samples for value in sample.y}

    main = recipe.build(100, path)
    assert len(rows(*main.holdout.values())) == 15
    for domain in "ABC":
        others = recipe.build(100, path, left_out=domain)
        assert domain not in others.train
        assert rows(*others.train.values(), others.test[domain]) == rows(*main.train.values())
