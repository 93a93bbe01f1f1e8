import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from causalrep.core.config import PredictorSettings, parse
from causalrep.core.dataset import Dataset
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
