"""A built data set on disk. Each domain, and the truth about it, is a file apart.

meta.json                  names of classes and training domains, and what x is
tests.json                 names of the test domains, apart, so that other ones retrain nothing
reading.json               how x was made of the user's files, for a model's card
train/0.npz …              x, y and the validation mark: all that a method is handed
holdout/0.npz, test/0.npz  x and y, for evaluation and for the stage `adapt`
truth/train.0.npz …        true latents and the oracle's view; truth/grid.npz for the energy plots
without/<domain>/          the same again, encoded with no help from a domain that is left out
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from causalrep.core.dataset import SMALL_SIDE, Array, Column, Dataset, Pixels
from causalrep.core.errors import DataError
from causalrep.core.files import (
    destination,
    file_name,
    read_arrays,
    read_json,
    sha256,
    write_arrays,
    write_json,
)
from causalrep.data.benchmark import Benchmark, Sample
from causalrep.data.splits import pool

GRID = np.linspace(-3, 3, 31)


def write_benchmark(benchmark: Benchmark, validation: float, seed: int, folder: Path) -> None:
    """Write one draw of the data. `validation` and `seed` mark the validation rows."""
    parts = {"train": benchmark.train, "holdout": benchmark.holdout, "test": benchmark.test}
    pooled = pool(benchmark.train, benchmark.classes, validation, seed)
    for part, samples in parts.items():
        for index, sample in enumerate(samples.values()):
            arrays = {"x": sample.x, "y": sample.y}
            if part == "train":
                arrays["validation"] = pooled.validation[pooled.domain == index]
                more = {"weights": sample.weights, "shortcut": sample.shortcut}
                arrays |= {name: values for name, values in more.items() if values is not None}
            if part != "holdout" and sample.cluster is not None:
                arrays["cluster"] = sample.cluster
            write_arrays(folder / part / f"{index}.npz", arrays)
            truth = {"z": sample.z, "oracle": sample.oracle}
            known = {name: values for name, values in truth.items() if values is not None}
            write_arrays(folder / "truth" / f"{part}.{index}.npz", known)
    # The energy plots are of the structural model.
    if benchmark.mixing and benchmark.content is None:
        z = np.stack(np.meshgrid(GRID, GRID), -1).reshape(-1, 2)
        write_arrays(folder / "truth" / "grid.npz", {"x": benchmark.mixing(z).astype(np.float32)})
    pixels = benchmark.pixels
    meta = {
        "classes": benchmark.classes,
        "columns": benchmark.columns,
        "content": benchmark.content,
        "features": benchmark.features,
        "shortcut_states": benchmark.shortcut_states,
        "train": list(benchmark.train),
        "holdout": list(benchmark.holdout),
        "pixels": pixels and Path(os.path.relpath(pixels, destination(folder))).as_posix(),
        # The pixels lie elsewhere, and this folder must change whenever they do.
        "pixel_digest": pixels and sha256(pixels),
        "warnings": benchmark.warnings,
    }
    write_json(folder / "meta.json", meta)
    write_json(folder / "tests.json", list(benchmark.test))
    write_json(folder / "reading.json", benchmark.reading)


def folder_without(folder: Path, domain: str) -> Path:
    """Return where the draw lies that was built without one of its training domains."""
    return folder / "without" / file_name(domain)


def domain_names(folder: Path) -> list[str]:
    """List the training domains."""
    return read_json(folder / "meta.json")["train"]


def unseen_names(folder: Path) -> list[str]:
    """List the test domains."""
    return read_json(folder / "tests.json")


def has_pixels(folder: Path) -> bool:
    """Whether x is images that lie in a file of their own."""
    return bool(read_json(folder / "meta.json")["pixels"])


def read_reading(folder: Path) -> dict[str, Any]:
    """Return the benchmark's `reading`, and its warnings."""
    reading = read_json(folder / "reading.json")
    return reading | {"warnings": read_json(folder / "meta.json")["warnings"]}


def training_files(folder: Path, oracle: bool = False, without: str = "") -> list[Path]:
    """List all that `load_training` and `load_left_out` read."""
    meta = read_json(folder / "meta.json")
    files = [folder / "meta.json", folder / "train"]
    files += sorted(folder.glob("truth/train.*")) if oracle else []
    files += [_pixel_file(folder, meta)] if meta["pixels"] else []
    if without and folder_without(folder, without).exists():
        files.append(folder_without(folder, without))
    return files


def load_training(folder: Path, without: str = "", oracle: bool = False) -> Dataset:
    """Read the training domains and nothing else. Only with `oracle` is x the oracle's view."""
    if without and folder_without(folder, without).exists():
        return load_training(folder_without(folder, without), oracle=oracle)
    meta = read_json(folder / "meta.json")
    kept = {name: index for index, name in enumerate(meta["train"]) if name != without}
    if without and len(kept) < 2:
        raise DataError("leave_one_out needs three or more training domains.")
    rows, domain = _joined([_training_part(folder, index, oracle) for index in kept.values()])
    return Dataset(
        x=_observations(folder, meta, rows["x"]),
        y=rows["y"],
        domain=domain,
        validation=rows["validation"],
        domains=tuple(kept),
        classes=tuple(meta["classes"]),
        columns=tuple(Column(*column) for column in meta["columns"]),
        features=meta["features"],
        cluster=rows.get("cluster"),
        weights=rows.get("weights"),
        shortcut=rows.get("shortcut"),
        shortcut_states=tuple(meta["shortcut_states"]),
    )


def load_training_latents(folder: Path) -> Array | None:
    """Read the true latents of `load_training`'s rows, if they are known. No method may."""
    domains = range(len(domain_names(folder)))
    truths = [read_arrays(folder / "truth" / f"train.{index}.npz") for index in domains]
    return np.concatenate([truth["z"] for truth in truths]) if "z" in truths[0] else None


def load_left_out(folder: Path, domain: str, oracle: bool = False) -> Sample:
    """Read the training domain that `load_training` left out, encoded as the others then were."""
    if folder_without(folder, domain).exists():
        return load_unseen(folder_without(folder, domain)).test[domain]
    meta = read_json(folder / "meta.json")
    rows = _training_part(folder, meta["train"].index(domain), oracle)
    return Sample(_observations(folder, meta, rows["x"]), rows["y"])


def load_test(folder: Path, domain: str) -> Sample:
    """Read one test domain's x, y and groups, and none of the truth about it."""
    rows = read_arrays(folder / "test" / f"{unseen_names(folder).index(domain)}.npz")
    x = _observations(folder, read_json(folder / "meta.json"), rows["x"])
    return Sample(x, rows["y"], cluster=rows.get("cluster"))


@dataclass(frozen=True)
class Unseen:
    """What evaluation alone may read. `holdout` pools the training domains, as `domain` tells."""

    holdout: Sample
    domain: Array
    test: dict[str, Sample]
    classes: tuple[str, ...]
    content: int | None
    grid: Array | None
    domains: tuple[str, ...]
    warnings: list[str]


def load_unseen(folder: Path) -> Unseen:
    """Read the held-out rows, the test domains and the truth."""
    meta = read_json(folder / "meta.json")

    def read(part: str, index: int) -> dict[str, Array]:
        truth = read_arrays(folder / "truth" / f"{part}.{index}.npz")
        return read_arrays(folder / part / f"{index}.npz") | truth

    def sample(arrays: dict[str, Array]) -> Sample:
        return Sample(**arrays | {"x": _observations(folder, meta, arrays["x"])})

    held, domain = _joined([read("holdout", index) for index in range(len(meta["holdout"]))])
    grid = folder / "truth" / "grid.npz"
    tests = unseen_names(folder)
    return Unseen(
        holdout=sample(held),
        domain=domain,
        test={name: sample(read("test", index)) for index, name in enumerate(tests)},
        classes=tuple(meta["classes"]),
        content=meta["content"],
        grid=read_arrays(grid)["x"] if grid.exists() else None,
        domains=tuple(meta["train"]),
        warnings=meta["warnings"],
    )


def _training_part(folder: Path, index: int, oracle: bool) -> dict[str, Array]:
    arrays = read_arrays(folder / "train" / f"{index}.npz")
    if not oracle:
        return arrays
    truth = read_arrays(folder / "truth" / f"train.{index}.npz")
    if "oracle" not in truth:
        raise DataError("This data set has no view for an oracle.")
    return arrays | {"x": truth["oracle"]}


def _joined(parts: list[dict[str, Array]]) -> tuple[dict[str, Array], Array]:
    """Return the domains' arrays end to end, and each row's domain."""
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return arrays, np.repeat(np.arange(len(parts)), [len(part["y"]) for part in parts])


def _pixel_file(folder: Path, meta: dict[str, Any]) -> Path:
    return Path(os.path.normpath(folder / meta["pixels"]))


def _observations(folder: Path, meta: dict[str, Any], x: Array) -> Any:
    """Return x, or the images that it numbers. Large ones stay on disk."""
    if not meta["pixels"]:
        return x
    pixels = Pixels(_pixel_file(folder, meta), x[:, 0])
    return pixels.load() if max(pixels.shape[2:]) <= SMALL_SIDE else pixels
