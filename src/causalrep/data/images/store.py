"""What the features stage stores of a set of images: x.npy, a row per image, and index.json.

The stage does not know which domains a study will test on, and the intensity scale must come from
the others alone. So it measures the scale without each domain in turn, and stores the rows once
for each distinct result: x.npy, x_1.npy and so on. Images of 8 bits only ever need the first.
A study with several test domains, or with `leave_one_out`, may need a scale that was not stored.
It is then refused, with the `intensity` to set.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from causalrep.core.config import Count, Settings, Whole
from causalrep.core.dataset import Array, InputKind
from causalrep.core.errors import DataError
from causalrep.core.files import read_json, write_json
from causalrep.data.images.decoding import (
    PixelRange,
    Scales,
    complete_scales,
    fit_scales,
    scale_warnings,
)
from causalrep.data.images.files import Labels
from causalrep.data.splits import with_copies
from causalrep.data.tables.options import TableOptions
from causalrep.data.task import Task


class ImageTable(TableOptions):
    """A table's path within the folder of images, and its column that holds the images' paths."""

    file: str
    image: str


class FeatureSettings(Settings):
    """How a set of images becomes rows.

    Attributes
    ----------
    images
        The folder that holds them.
    table
        A table in that folder that lists them. Without one, the folder is `domain/class/image`.
    backbone
        A name on the model hub, or a folder. With None, the resized pixels are stored.
    size
        The side that every image is resized to.
    skip_unreadable
        Leave out the images that cannot be read, in place of refusing them.
    page
        The page or frame to read, counted from 1. By default the first, with a warning if a file
        has more.
    intensity
        Black and white by pixel type, in place of those that the training images would give.

    Examples
    --------
    >>> FeatureSettings(images="scans", intensity={"uint16": [0, 4095]}).intensity
    {'uint16': Scale(black=0.0, white=4095.0)}
    """

    images: str = ""
    table: ImageTable | None = None
    backbone: str | None = "facebook/dinov2-small"
    size: Whole = Field(default=224, ge=8, le=1024)
    skip_unreadable: bool = False
    page: Count | None = None
    intensity: Scales = Field(default={})


class ImageIndex(BaseModel):
    """What is known of the stored rows.

    Attributes
    ----------
    names, domains, labels, digests
        An entry per row. Two images with one digest have the same pixels.
    groups, shortcuts
        Whose image each row is, and its value of a named shortcut, if a table says so.
    left_out
        How many images have no row, by reason.
    ranges
        By row number, the values of each image of more than 8 bits.
    skipped
        Why each unreadable image was left out.
    warnings
        What else the user should know of how the images were read.
    meaning
        What the labels mean.
    backbone, size, page, intensity
        The settings of those names.
    scalings
        The scales of each stored version of the rows.
    """

    names: list[str]
    domains: list[str]
    labels: list[str]
    digests: list[str]
    groups: list[str] = []
    shortcuts: list[str] = []
    left_out: dict[str, int] = {}
    ranges: dict[int, PixelRange] = {}
    skipped: list[str] = []
    warnings: list[str] = []
    meaning: Labels = Labels()
    backbone: str | None = None
    size: int | None = None
    page: int | None = None
    intensity: Scales = {}
    scalings: list[Scales] = []

    def trained_scales(self, domains: Collection[str]) -> Scales:
        """Return the scales of a model that is trained on these domains."""
        seen = [each for row, each in self.ranges.items() if self.domains[row] in domains]
        return fit_scales(seen) | self.intensity

    def scaling(self, domains: Collection[str]) -> Scales:
        """Return the scales with which such a model reads every image here."""
        return complete_scales(self.trained_scales(domains), self.ranges.values())

    def named_ranges(self) -> dict[str, PixelRange]:
        return {self.names[row]: each for row, each in self.ranges.items()}

    def version(self, domains: Collection[str]) -> int:
        """Return which stored version of the rows has its scales from these domains alone."""
        wanted = self.scaling(domains)
        if wanted not in self.scalings:
            setting = ", ".join(f"{name}: {scale}" for name, scale in wanted.items())
            raise DataError(
                "The images were not stored on the intensity scale that these training domains "
                f"give. Add `intensity: {{{setting}}}` to their entry under `features`."
            )
        return self.scalings.index(wanted)


def rows_name(version: int) -> str:
    return f"x_{version}.npy" if version else "x.npy"


def join_rows(parts: Iterable[Path], rows: int, target: Path) -> None:
    """Join .npy files of consecutive rows, `rows` in all, holding one at a time."""
    with target.open("wb") as file:
        for part in map(np.load, parts):
            if not file.tell():
                header = np.lib.format.header_data_from_array_1_0(part)
                header["shape"] = (rows, *part.shape[1:])
                np.lib.format.write_array_header_1_0(file, header | {"fortran_order": False})
            file.write(part.tobytes())


def write_index(index: ImageIndex, folder: Path) -> None:
    write_json(folder / "index.json", index.model_dump(mode="json"))


def read_index(folder: Path) -> ImageIndex:
    return ImageIndex(**read_json(folder / "index.json"))


# Stored images as a task


def numbered_task(
    domains: Sequence[str], labels: Sequence[str], groups: Sequence[str], meaning: Labels
) -> Task:
    """Return the images' labels and domains as a task whose inputs are the rows' numbers."""
    classes: tuple[str, ...] = ()
    if meaning.regression:
        y: Array = np.array(labels, np.float64)
    else:
        names, y = np.unique(labels, return_inverse=True)
        classes = tuple(names.tolist())
    domain = np.array(domains, object)
    cluster = np.array(groups, object) if any(groups) else None
    return Task(
        np.arange(len(y)),
        y,
        domain,
        classes,
        meaning.target,
        cluster=cluster,
        typed=meaning.from_table,
        trust=meaning.trust,
    )


def stored_task(index: ImageIndex) -> Task:
    """Return the `numbered_task` of stored images, in which identical ones are of one group."""
    task = numbered_task(index.domains, index.labels, index.groups, index.meaning)
    shortcut = np.array(index.shortcuts, object) if any(index.shortcuts) else None
    cluster = with_copies(task.cluster, index.digests)
    return replace(task, rows_left_out=index.left_out, shortcut=shortcut, cluster=cluster)


@dataclass(frozen=True, kw_only=True)
class ImageTask(Task):
    """A task whose `inputs` number the rows of `index`.

    `versions` holds those rows, as pixels or features, once for each of the index's scalings.
    """

    index: ImageIndex
    versions: Sequence[Array]

    @property
    def kind(self) -> InputKind:
        return "pixels" if self.versions[0].ndim == 4 else "features"

    def as_seen_from(self, trained: Collection[str]) -> Task:
        x = self.versions[self.index.version(trained)]
        is_whole = np.array_equal(self.inputs, np.arange(len(x)))
        inputs = x if is_whole else x[self.inputs]  # Pixels are too many to copy needlessly.
        plain = Task(**{each.name: getattr(self, each.name) for each in fields(Task)})
        return replace(plain, inputs=inputs, reading=card_fields(self.index, trained))


def image_task(index: ImageIndex, versions: Sequence[Array], trained: Collection[str]) -> ImageTask:
    """Return stored images as a task, with the warnings for a model of the `trained` domains."""
    task = replace(stored_task(index), warnings=image_warnings(index, trained))
    return ImageTask(**vars(task), index=index, versions=versions)


def card_fields(index: ImageIndex, trained: Collection[str]) -> dict[str, Any]:
    """Return what a model of the `trained` domains must know to read new images as these were."""
    known: dict[str, Any] = {"intensity": index.trained_scales(trained), "page": index.page}
    if index.backbone:
        known |= {"backbone": index.backbone, "shape": [3, index.size, index.size]}
    return known


def image_warnings(index: ImageIndex, trained: Collection[str]) -> list[str]:
    """Say how the images were read, which are identical, and which the `trained` scales miss."""
    warnings = list(index.warnings)
    if index.skipped:
        warnings.append(f"{len(index.skipped)} unreadable images were skipped.")
    if len(copies := np.flatnonzero(pd.Index(index.digests).duplicated())):
        original = index.names[index.digests.index(index.digests[copies[0]])]
        warnings.append(
            f"{len(copies):,} images are copies of others, as {index.names[copies[0]]} is of "
            f"{original}. Each set of them counts as one group, and stays on one side of every "
            "split."
        )
    return warnings + scale_warnings(index.trained_scales(trained), index.named_ranges())
