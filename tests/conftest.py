import json
import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hypothesis import settings
from PIL import Image
from threadpoolctl import threadpool_limits

from causalrep import cli
from causalrep.core.config import parse
from causalrep.core.dataset import Dataset
from causalrep.core.training import PredictorSettings
from causalrep.data.sources import sem
from causalrep.data.splits import pool
from causalrep.nn.rows import apply
from causalrep.workflow.workers import tune_memory

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
threadpool_limits(1)
tune_memory()
# Tests use only a scheduler, and kept runs, of their own.
for variable in (
    "DASK_SCHEDULER_ADDRESS",
    "CAUSALREP_SCHEDULER",
    "CAUSALREP_KEPT",
    "CAUSALREP_RETRAIN",
):
    os.environ.pop(variable, None)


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
        return Dataset(
            x.astype(np.float32), y, domain, np.arange(len(y)) % 5 == 0, domains, classes
        )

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
    """Build params.yaml's content: the real defaults, and studies that train for a few steps."""
    params = yaml.safe_load((root / "params.yaml").read_text(encoding="utf-8"))

    def build(**studies):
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
            "adaptations": [name for name, entry in studies.items() if "adapt" in entry],
            "features": {},
            "defaults": params["defaults"],
            "studies": studies,
        }
        return json.loads(json.dumps(whole))  # No two studies share an object.

    return build


@pytest.fixture
def run_stages(root, tmp_path, monkeypatch):
    """Run stage scripts in this process, in an empty project. Returns study `a`'s metrics."""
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


@pytest.fixture(scope="session")
def shared():
    """Find a file or folder of real data, or skip the test."""

    def find(name):
        path = Path(os.environ.get("CAUSALREP_DATA", "")) / name
        if "CAUSALREP_DATA" not in os.environ or not path.exists():
            pytest.skip(f"CAUSALREP_DATA does not name a folder that holds {name}")
        return path

    return find


@pytest.fixture(scope="session")
def clinics():
    """Build a table of four sites.

    `dose`, `age` and `ward` cause y. `marker` copies it, and reverses at site D.
    """

    def build(rows=250, seed=100, classes=0):
        rng = np.random.default_rng(seed)
        site = np.repeat(np.arange(4), rows)
        dose, age = rng.normal(site / 2, 1 + site / 2), rng.normal(50, 10, len(site)).round()
        ward = rng.choice(["Größe", "north", "south"], len(site))
        y = dose + (age - 50) / 10 + (ward == "north") + rng.normal(size=len(site))
        if classes:
            y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
        marker = np.where(site == 3, -y, y) + np.std(y) * np.array([0.1, 0.4, 0.9, 0.2])[
            site
        ] * rng.normal(size=len(y))
        columns = {"dose": dose.round(4), "age": age, "ward": ward, "marker": marker.round(4)}
        target = np.array(list("pqrstu"))[y] if classes else y.round(4)
        return pd.DataFrame(columns | {"site": np.array(list("ABCD"))[site], "y": target})

    return build


@pytest.fixture(scope="session")
def small_backbone(tmp_path_factory):
    """A folder that holds a ResNet of a few thousand weights."""
    from transformers import ResNetConfig, ResNetModel

    folder = tmp_path_factory.mktemp("backbone")
    with torch.random.fork_rng():
        torch.manual_seed(100)
        config = ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1], layer_type="basic"
        )
        ResNetModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def scans():
    """Fill a folder with 16-bit images of a bar at the left or top. Each site gives its white."""

    def build(folder, **whites):
        rng = np.random.default_rng(100)
        for site, white in whites.items():
            for label in ("left", "top"):
                (folder / site / label).mkdir(parents=True)
                for number in range(8):
                    shade = rng.uniform(0.1, 0.3, (8, 8))
                    shade[:, :3] += 0.7
                    pixels = (white * (shade if label == "left" else shade.T)).astype(np.uint16)
                    Image.fromarray(pixels).save(folder / site / label / f"{number}.png")
        return folder

    return build


@pytest.fixture(scope="session")
def scramble():
    """Overwrite every image below a folder with bright noise of a pixel type."""

    def overwrite(folder, pixel_type):
        rng = np.random.default_rng(101)
        for path in sorted(folder.rglob("*.png")):
            noise = rng.uniform(0, 60000, (80, 70)).astype(pixel_type)
            Image.fromarray(noise).save(path, "TIFF")

    return overwrite


@pytest.fixture(scope="session")
def trained_bytes():
    """Read a model's file. A card's warnings are left out, as they speak of test domains too."""

    def read(path):
        if path.name == "card.json":
            return json.loads(path.read_text("utf-8")) | {"warnings": []}
        return path.read_bytes()

    return read


@pytest.fixture(scope="session")
def album():
    """Fill a domain/class/image folder: the class is the colour, the domain the brightness."""

    def build(folder, each=12, side=32, domains=("cartoon", "photo", "sketch")):
        rng = np.random.default_rng(100)
        for light, domain in enumerate(domains):
            for channel, label in enumerate(("cat", "dog", "élan")):
                (folder / domain / label).mkdir(parents=True)
                for number in range(each):
                    pixels = (
                        rng.integers(0, 60, (side, side, 3))
                        + 15 * light
                        + 120 * (np.arange(3) == channel)
                    )
                    Image.fromarray(pixels.astype(np.uint8)).save(
                        folder / domain / label / f"{number}.png"
                    )
        return folder

    return build


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder: its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAUSALREP_WORKERS", "1")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["causalrep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return (ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def write_docs_plugins(root):
    """Save the examples of docs/extending.md where it says. Return its blocks by language."""

    def write(project):
        page = (root / "docs/extending.md").read_text("utf-8")
        blocks = {
            language: re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
            for language in ("python", "yaml")
        }
        for path, code in re.findall(r"(?s)as `(plugins/.*?\.py)`.*?```python\n(.*?)```", page):
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(code, "utf-8")
        return blocks

    return write


@pytest.fixture(scope="session")
def environment():
    """The variables for a subprocess, with this Python first on the path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "CAUSALREP_WORKERS": "1", "DVC_NO_ANALYTICS": "1"}
