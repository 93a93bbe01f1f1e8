"""A user's own plug-ins, as docs/extending.md shows them."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import causalrep
from causalrep.core import stored
from causalrep.core.errors import ConfigError, DataError
from causalrep.pipeline import kept
from causalrep.pipeline.study import from_yaml

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
ONE_SEED = {"seeds": 1, "first_seed": 100}
EVERY_STAGE = ("check", "data", "identify", "discover", "fit", "baseline", "evaluate", "report")

OWN_PHASES = """
import numpy as np
import torch

from causalrep import Method
from causalrep.core.causes import Causes, Verdict
from causalrep.core.results import Fitted
from causalrep.nn.storable import Storable

FIRST = Method("none", "mine:keep_first", "mine:copy_column")


class Copy(Storable):
    def __init__(self, column):
        super().__init__()
        self.column = column

    def forward(self, x):
        return x[:, [self.column]]


def keep_first(latents, data, options, seed):
    first = Verdict(latent=0, name="x0", structure="stable", kept=True, reason="It comes first.")
    return Causes(verdicts=[first], rows=len(data), over="columns")


def copy_column(data, identified, causes, options, predictor, seed):
    return Fitted(Copy(causes.kept[0]))
"""

OWN_ENCODER = """
from causalrep.core.latents import Latents
from causalrep.core.results import Identified
from causalrep.core.stored import Stored


class Same(Stored, name="mine_same"):
    def predict(self, x):
        return x


def identify(data, options, predictor, seed):
    return Identified(Latents(data.x), Same())
"""


@pytest.fixture
def project(run_stages, write_docs_plugins, monkeypatch):
    """Put the docs' plug-ins into the empty project, and forget them afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield write_docs_plugins(Path())
    for name in [name for name in sys.modules if re.match(r"(plugins|mine)\b", name)]:
        del sys.modules[name]


def test_the_docs_source_baseline_and_estimators_run_in_a_study(project, tiny_params, run_stages):
    estimators = from_yaml(project["yaml"][1])
    estimators["baselines"]["shrunk"] = {"penalty": 1000}
    study = {
        "runs": ONE_SEED,
        "data": {"source": "drift", "rows": 400},
        "methods": ["stable_columns"],
        "predictor": {"train": {"epochs": 1, "min_steps": 200}},
    }
    metrics = run_stages(tiny_params(a=study | estimators), EVERY_STAGE)
    known, turned = (
        {name: row["mse"][split]["mean"] for name, row in metrics.items()}
        for split in ("train", "turned")
    )
    assert known["shrunk"] == pytest.approx(known["constant"], rel=0.02)
    assert max(known["estimator@ridge"], known["sklearn.ensemble:RandomForestRegressor"]) < 0.8
    assert turned["stable_columns"] == pytest.approx(1, abs=0.15)
    assert turned["estimator@ridge"] > 1.5 * turned["stable_columns"]
    card = json.loads(next(Path("data/models").rglob("card.json")).read_text())
    assert card["notes"]["estimator"] == "LinearRegression()"


def test_init_takes_a_lone_proposer_into_the_new_project(command, clinics):
    Path("plugins/propose").mkdir(parents=True)
    Path("plugins/propose/mine.py").write_text("def propose(data, seed):\n    return []\n")
    clinics(rows=30).to_csv("rows.csv", index=False)
    status, _, errors = command("init", "new", "--data=rows.csv", "--target=y", "--domain=site")
    assert not status, errors
    assert Path("new/plugins/propose/mine.py").is_file()


def test_phases_given_by_module_and_name_run_in_a_study_and_in_an_estimator(
    project, tiny_params, run_stages
):
    Path("mine.py").write_text(OWN_PHASES)
    study = {"runs": ONE_SEED, "data": {"source": "drift"}, "methods": ["mine:FIRST"]}
    metrics = run_stages(tiny_params(a=study), EVERY_STAGE)
    assert metrics["mine:FIRST"]["mse"]["turned"]["mean"] == pytest.approx(1, abs=0.15)

    x = np.random.default_rng(100).normal(size=(60, 2))
    model = causalrep.InvariantRegressor(sys.modules["mine"].FIRST)
    model.fit(x, x[:, 0], sample_domain=np.arange(60) % 2).save("model")
    assert causalrep.load("model").predict(x) == pytest.approx(x[:, 0], abs=1e-6)


def test_a_new_worker_finds_the_stored_class_of_an_identifier_that_is_given_by_its_module(
    project, tiny_params, run_stages, monkeypatch
):
    run_here = kept._run_here

    def run_as_a_new_worker(job):
        sys.modules.pop("mine", None)
        stored._CLASSES.pop("mine_same", None)
        run_here(job)

    monkeypatch.setattr(kept, "_run_here", run_as_a_new_worker)
    Path("mine.py").write_text(OWN_ENCODER)
    method = "mine:identify+columns+boosting"
    study = {"runs": ONE_SEED, "data": {"source": "drift"}, "methods": [method]}
    metrics = run_stages(tiny_params(a=study))
    assert metrics[method]["mse"]["turned"]["mean"] < metrics["constant"]["mse"]["turned"]["mean"]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"methods": ["pcaa+effects+guarded"]}, ConfigError, "Did you mean 'pca'"),
        ({"identify": {"pca": {"component": 1}}}, ConfigError, r"pca: unknown key 'component'"),
        ({"methods": ["absent:x"]}, ConfigError, "cannot import 'absent:x'"),
        ({"methods": ["balanced"]}, DataError, "methods: balanced does not suit.*needs classes"),
        (
            {"data": {"source": "colored_digits"}, "methods": ["pca+effects+guarded"]},
            DataError,
            "'pca' takes a table or a backbone's features, not images",
        ),
        (
            {"data": {"source": "drift"}, "baselines": {"constant": {}, "erm": {}, "oracle": {}}},
            DataError,
            "oracle does not suit this data",
        ),
        (
            {"fit": {"estimator": {"name": "sklearn.svm:SVC"}}},
            ConfigError,
            "needs a scikit-learn regressor",
        ),
    ],
)
def test_check_refuses_a_wrong_or_unsuitable_plug_in(
    project, tiny_params, run_stages, changes, error, message
):
    with pytest.raises(error, match=message):
        run_stages(tiny_params(a=changes), ["check"])
    assert not Path("data").exists()
