import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hypothesis import settings
from threadpoolctl import threadpool_limits

from causalrep.core.config import parse
from causalrep.core.dataset import Dataset
from causalrep.core.training import PredictorSettings
from causalrep.data.sources import sem
from causalrep.data.splits import pool
from causalrep.nn.train import apply

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
threadpool_limits(1)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def mnist_folder():
    folder = Path(os.environ.get("CAUSALREP_DATA", "")) / "mnist"
    if "CAUSALREP_DATA" not in os.environ or not folder.is_dir():
        pytest.skip("CAUSALREP_DATA does not name a folder that holds mnist/")
    return folder


@pytest.fixture(scope="session")
def structural():
    """Build the structural model: its benchmark, and its training rows."""

    def build(seed=100, **options):
        benchmark = sem.build(sem.Options(**options), seed)
        return benchmark, pool(benchmark.train, benchmark.classes, 0.2, seed)

    return build


@pytest.fixture(scope="session")
def table():
    """Build a data set from arrays, with every fifth row for validation."""

    def build(x, y, domain):
        classes = tuple(map(str, range(y.max() + 1))) if y.dtype.kind == "i" else ()
        y = y if classes else y.astype(np.float32)
        domains = tuple(map(str, range(domain.max() + 1)))
        return Dataset(x.astype(np.float32), y, domain, np.arange(len(y)) % 5 == 0, domains, classes)

    return build


@pytest.fixture(scope="session")
def budget():
    """Build predictor settings that train for a number of steps."""

    def build(steps=300, hidden=(16,), network=None, **train):
        values = {
            "network": {"hidden": list(hidden), **(network or {})},
            "train": {"epochs": 1, "min_steps": steps, **train},
        }
        return parse(PredictorSettings, values)

    return build


@pytest.fixture(scope="session")
def mse():
    return lambda model, sample: float(np.square(apply(model, sample.x)[:, 0] - sample.y).mean())


@pytest.fixture(scope="session")
def tiny_params(root):
    """Build params.yaml's content with the real defaults, and studies that train for a few steps."""

    def build(**studies):
        params = yaml.safe_load((root / "params.yaml").read_text(encoding="utf-8"))
        brief = {"train": {"epochs": 1, "min_steps": 20}}
        study = {
            "suite": "tiny",
            "input": "data/raw/none",
            "runs": {"seeds": 2, "first_seed": 100},
            "data": {"source": "sem", "sigma_2": 1.0, "rows": 200},
            "methods": ["icrl"],
            "baselines": {"constant": {}, "erm": {}},
            "predictor": brief,
            "identify": {"flow": brief, "ivae": brief},
            "discover": {},
            "fit": {},
            "evaluate": {},
        }
        studies = {name: study | changes for name, changes in studies.items()}
        whole = {
            "suites": ["tiny"],
            "downloads": ["none"],
            "features": {},
            "defaults": params["defaults"],
            "studies": studies,
        }
        return json.loads(json.dumps(whole))  # No two studies share an object.

    return build


@pytest.fixture
def run_stages(root, tmp_path, monkeypatch):
    """Run stage scripts in this process, in an empty project, and return the metrics of its study `a`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAUSALREP_WORKERS", "1")

    def run(params, stages=("data", "identify", "discover", "fit", "baseline", "evaluate")):
        Path("params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
        for stage in stages:
            arguments = {"check": [], "report": ["tiny"]}.get(stage, ["a"])
            runpy.run_path(str(root / "stages" / f"{stage}.py"))["main"](*arguments)
        metrics = Path("metrics/tiny/a.json")
        return json.loads(metrics.read_text()) if metrics.exists() else None

    return run
