"""Search all that a fit stores for rows, names and images that were planted in its input."""

import base64
import gzip
import io
import json
import pickle
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from causalrep import InvariantClassifier, InvariantRegressor

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")

ROWS = 523  # No layer of a model is so wide by chance.
LEVELS = 7
GRADES = ["a", "b", "c", "d"]
SECRETS = ["surname", "zanzibar", "kuru"]  # Every name, a site of two rows, a category of four.
FIT = ("--target", "y", "--domain", "site", "--seed", "100", "--out", "model")
BRIEF = {"train": {"epochs": 1, "min_steps": 10}}


class Contents:
    """The bytes, the arrays and the images in some files or objects, however they are packed."""

    def __init__(self, *sources):
        self.blobs = []
        self.arrays = []
        self.images = []
        for source in sources:
            if not isinstance(source, Path):
                self.add_object(source)
                continue
            files = [path for path in source.rglob("*") if path.is_file()]
            assert files
            for path in files:
                self.blobs.append(str(path).encode())
                self.add_bytes(path.read_bytes(), path.suffix)

    def add_bytes(self, blob, suffix=""):
        self.blobs.append(blob)
        if blob.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(blob))
            for name in archive.namelist():
                self.add_bytes(archive.read(name), Path(name).suffix)
        elif blob.startswith(b"\x1f\x8b"):
            self.add_bytes(gzip.decompress(blob))
        elif blob.startswith((b"\x89PNG", b"\xff\xd8\xff")):
            self.images.append(np.asarray(Image.open(io.BytesIO(blob)).convert("RGB")))
        elif suffix == ".safetensors":
            self.add_object(safetensors.numpy.load(blob))
        elif suffix == ".npy":
            self.add_object(np.load(io.BytesIO(blob)))
        elif suffix == ".json":
            self.add_object(json.loads(blob))
        elif suffix == ".csv":
            self.add_object(pd.read_csv(io.BytesIO(blob)).select_dtypes("number").to_numpy())
        else:
            for encoded in re.findall(rb"base64,([\w+/=\s]+)", blob):
                self.add_bytes(base64.b64decode(encoded))

    def add_object(self, root):
        """Take in every array, number and text that pickling the object meets."""
        met = []

        class Spy(pickle.Pickler):
            def persistent_id(self, item):
                met.append(item)

        file = io.BytesIO()
        Spy(file).dump(root)
        self.blobs.append(file.getvalue())
        self.arrays.append(np.array([item for item in met if isinstance(item, float)])[:, None])
        for item in met:
            item = item.detach().numpy() if isinstance(item, torch.Tensor) else item
            if isinstance(item, list | np.ndarray):
                with suppress(TypeError, ValueError):
                    self.arrays.append(np.array(item, float))
            if isinstance(item, np.ndarray) and item.dtype == np.uint8 and item.ndim == 1:
                self.add_bytes(item.tobytes())


def leaks(contents, frame, rows=ROWS):
    """Name what the contents give away of a table from `patients`."""
    text = b"\n".join(contents.blobs).lower()
    found = {secret for secret in SECRETS if secret.encode() in text}
    if any(rows in values.shape for values in contents.arrays):
        found.add("a value for each row")
    if any(holds_rows(values, frame) for values in contents.arrays):
        found.add("rows")
    numbers = np.concatenate([values.ravel() for values in contents.arrays])
    for name, column in frame.select_dtypes(float).items():
        # The outlier is looked for in each usual scaling, and the other values as they are.
        moved = [column.max() - centre for centre in (column.median(), column.mean())]
        bounds = [column.max() + np.ptp(column) - column.median()]
        for value in (*column, *moved, *bounds):
            if np.isclose(numbers, value, rtol=1e-7, atol=0).any():
                found.add(f"a value of {name}")
    return found


def holds_rows(values, frame):
    """Tell whether a matrix has the rows' grades, in any scaling that keeps a column's order."""
    known = set(frame[GRADES].itertuples(index=False, name=None))
    for matrix in (values, values.T) if values.ndim == 2 else ():
        columns = [np.unique(column, return_inverse=True) for column in matrix.T[:50]]
        ranks = [codes for distinct, codes in columns if len(distinct) == LEVELS][: len(GRADES)]
        if (
            len(ranks) == len(GRADES)
            and np.mean([row in known for row in zip(*ranks, strict=True)]) > 0.6
        ):
            return True
    return False


def patients(classes=False):
    """Each row has a name and a lab value of its own. Row 0 is an outlier, and has three copies."""
    rng = np.random.default_rng(100)
    frame = pd.DataFrame(rng.integers(LEVELS, size=(ROWS, len(GRADES))), columns=GRADES)
    frame["lab"] = rng.normal(5e9, 1e9, ROWS)
    frame["y"] = 1e5 + 2e3 * (3 * np.sin(frame.a) + frame.b + rng.normal(size=ROWS))
    frame["name"] = [f"Surname{number * 7919 % 1000}x" for number in range(ROWS)]
    frame["ward"] = rng.choice(["east", "west"], ROWS)
    frame.loc[0, ["lab", "y", "ward"]] = [12_345_678_912.3, 131_313.1, "Kuru"]
    frame.iloc[1:4] = frame.iloc[[0, 0, 0]].to_numpy()
    frame["site"] = ["A"] * 4 + [*np.resize(list("ABC"), ROWS - 6)] + ["Zanzibar"] * 2
    return frame.assign(y=np.where(frame.y > frame.y.median(), "yes", "no")) if classes else frame


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("causalrep.learners.blend.MOST_ROUNDS", 20)


@pytest.fixture
def drawn(monkeypatch):
    """The points of every figure that is saved. A page holds many of them only as pixels."""
    points = []
    save = Figure.savefig

    def spy(figure, *arguments, **options):
        points.extend(np.asarray(each.get_offsets()) for each in figure.findobj(Collection))
        points.extend(each.get_xydata() for each in figure.findobj(Line2D))
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", spy)
    return points


@pytest.mark.parametrize("classes", [False, True])
def test_the_folders_of_a_fitted_and_an_adapted_model_hold_no_row(command, drawn, classes):
    frame = patients(classes)
    frame.to_csv("t.csv", index=False)
    status, out, _ = command("fit", "t.csv", *FIT)
    assert status == 0
    assert "blend_bumps" in Path("model/model/model.json").read_text()
    assert leaks(Contents(Path("model"), drawn), frame) == set()
    assert "model.private" in out
    assert {"a value for each row", "zanzibar"} <= leaks(Contents(Path("model.private")), frame)

    frame.assign(site="New").to_csv("new.csv", index=False)
    assert command("adapt", "model", "new.csv", "--target", "y", "--out", "local")[0] == 0
    assert leaks(Contents(Path("local")), frame) == set()


def test_joined_sites_get_no_credit_for_their_different_prevalences(command):
    rng = np.random.default_rng(100)
    events = {"Ayr": 120, "Bath": 10, "Cork": 120, "Derry": 4}
    y = np.concatenate([np.arange(300) < count for count in events.values()])
    level = np.repeat([3, 0, 3, 0], 300) + rng.normal(size=len(y))
    frame = pd.DataFrame({"level": level, "y": y.astype(int), "site": np.repeat(list(events), 300)})
    frame.to_csv("t.csv", index=False)
    options = ["--method", "linear", "--test-domain", "Cork", "--test-domain", "Derry"]
    assert command("fit", "t.csv", *FIT, *options)[0] == 0
    auroc = json.loads(Path("model/metrics.json").read_text())["linear"]["auroc"]
    assert auroc["(joined)"]["mean"] == pytest.approx(0.5, abs=0.08)


def test_a_models_folder_has_no_figure_of_a_site_or_a_risk_group_with_a_few_events(command, drawn):
    rng = np.random.default_rng(100)
    events = {"Ayr": 60, "Bath": 40, "Cork": 30, "Derry": 1, "Ely": 3, "Fife": 2}
    sizes = dict.fromkeys(events, 200) | {"Cork": 150}
    y = np.concatenate([np.arange(sizes[site]) < count for site, count in events.items()])
    frame = pd.DataFrame({"score": 3 * y + rng.normal(size=len(y)), "y": y.astype(int)})
    frame.assign(site=np.repeat(list(sizes), list(sizes.values()))).to_csv("t.csv", index=False)
    options = ["--method", "stable_columns", "--test-domain", "Fife", "--set", "threshold=0.05"]
    assert command("fit", "t.csv", *FIT, *options)[0] == 0
    # Derry and Ely are still too few together, and the totals would tell what a blank hid.
    shared = pd.read_csv("model/by_domain.csv", index_col=0)
    assert shared.events.to_dict() == {"Ayr": 60, "Bath": 40, "(joined)": 34}
    assert pd.read_csv("model.private/by_domain.csv", index_col=0).events.to_dict() == events
    files = [Path("model", name) for name in ("report.html", "metrics.json", "figures/forest.svg")]
    assert not re.search("Cork|Derry|Ely|Fife", "".join(each.read_text("utf-8") for each in files))
    (verdict,) = json.loads(Path("model/causes.json").read_text())["verdicts"]
    assert set(verdict["links"]) == {"Ayr", "Bath", "Cork"}
    held = pd.read_csv("model.private/held_out.csv").query("domain != 'Fife'")
    assert 0 < held.observed[held.probability_1 < 0.05].sum() < 5
    assert "<td>0.05</td><td>–</td>" in files[0].read_text("utf-8")
    tenths = held.observed.groupby(pd.qcut(held.probability_1, 10), observed=True)
    telling = tenths.mean()[tenths.sum().between(1, 4)]
    heights = np.concatenate([each[:, 1] for each in drawn if each.size])
    assert len(telling) and not np.isclose(heights[:, None], telling.to_numpy(), 1e-9).any()


@pytest.mark.parametrize(
    ("method", "classes"),
    [
        ("auto", False),
        ("boosting", True),
        ("erm_guarded", False),
        ("class_means", True),
        ("icrl_paper", True),
    ],
)
def test_an_estimator_holds_no_row_when_pickled_or_saved(method, classes, tmp_path):
    frame = patients(classes)
    inputs = frame.drop(columns=["y", "site"])
    kind = InvariantClassifier if classes else InvariantRegressor
    model = kind(method, 100, {"predictor": BRIEF}).fit(inputs, frame.y, sample_domain=frame.site)
    model.predict(inputs)
    model.save(tmp_path)
    assert leaks(Contents(model, model.adapt(inputs, frame.y), tmp_path), frame) == set()


def test_a_studys_models_hold_no_row(tiny_params, run_stages):
    frame = patients()
    tested = frame[100:200].assign(site="D", name="other", lab=frame.lab + 0.5, y=frame.y + 0.5)
    pd.concat([frame, tested]).to_csv("t.csv", index=False)
    study = {
        "input": "t.csv",
        "runs": {"seeds": 1, "first_seed": 100},
        "data": {"source": "table", "target": "y", "domain": "site", "test": ["D"]},
        "methods": ["auto"],
        "baselines": {"linear": {}},
        "adapt": {"labels": [30]},
    }
    run_stages(tiny_params(a=study), ["data", "identify", "discover", "fit", "baseline", "adapt"])
    folders = [Path("data", kind) for kind in ("models", "baselines", "adapted")]
    card = json.loads(next(folders[0].rglob("card.json")).read_text())
    assert leaks(Contents(*folders), frame, card["notes"]["rows"]) == set()


def neighbours(image):
    """Return the pairs of unlike colours that lie side by side, which enlarging leaves alone."""
    colours = image.astype(np.int64) @ [1 << 16, 1 << 8, 1]
    left, right = colours[:, :-1], colours[:, 1:]
    return set((left << 24 | right)[left != right].tolist())


def images_in(contents, images):
    shown = set().union(*map(neighbours, contents.images))
    text = b"".join(contents.blobs)
    alike = [values.ravel() for values in contents.arrays if values.size % images[0].size == 0]
    stored = np.concatenate([[], *alike]).reshape(-1, images[0].size)
    stored = stored[np.ptp(stored, axis=1) > 0]

    def is_there(image):
        layouts = [image.ravel(), image.transpose(2, 0, 1).ravel()]
        is_stored = any(np.corrcoef(row, layouts)[0, 1:].max() > 0.95 for row in stored)
        return is_stored or len(neighbours(image) & shown) > 20 or image.tobytes() in text

    return sum(map(is_there, images))


def test_training_images_are_shown_in_the_private_folder_alone(command):
    rng = np.random.default_rng(100)
    images = rng.integers(40, 200, (120, 8, 8, 3), np.uint8)
    table = pd.DataFrame({"y": ["no", "yes"] * 60, "site": np.repeat(list("ABC"), 40)})
    table["tube"] = np.where(rng.random(120) < 0.2 + 0.6 * (table.y == "yes"), "in", "out")
    table["file"] = [f"surname{number}.png" for number in range(120)]
    images[table.tube == "in", :2, :2] = 255
    for image, file in zip(images, table.file, strict=True):
        Image.fromarray(image).save(file)
    table.to_csv("t.csv", index=False)
    sets = ["in_turn=false", "predictor.train={epochs: 1, min_steps: 10}", "size=8"]
    options = ["--image", "file", "--shortcut", "tube", "--test-domain", "C"]
    status, out, _ = command("fit", "t.csv", *FIT, *options, *(f"--set={each}" for each in sets))
    assert status == 0
    shared = Contents(Path("model"))
    assert images_in(shared, images) == 0
    assert not any(b"surname" in blob for blob in shared.blobs)
    assert images_in(Contents(Path("model.private")), images) > 10
    assert str(Path("model.private/report.html")) in out
