"""Rows from one or more domains."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from causalrep.core.errors import DataError

Array = NDArray[Any]
InputKind = Literal["table", "features", "pixels"]

# The part of a column that is 1 where a row lacks its value. Categories are in lower case.
MISSING = "(Missing)"
# How the parts of free text start: those of its embedding, and the flags of its words.
DIMENSION, WORD = "Dimension ", "Word "
FEWEST_MEASURED_VALUES = 13  # A column with fewer distinct values is a scale or a count.
FEWEST_EMBEDDED = 32

# The `classes` of data that has no target. Every row is in this one class, so a model that
# conditions on y and the domain conditions on the domain alone.
NO_TARGET = ("(no target)",)
UNKNOWN_STATE = -1  # In `Dataset.shortcut`, of a row whose state the user did not give.


class Column(NamedTuple):
    """Where one column of x comes from. A table's column may fill several, one for each `part`."""

    name: str
    part: str = ""

    @property
    def is_of_text(self) -> bool:
        return self.part.startswith((DIMENSION, WORD))


@dataclass(frozen=True)
class Dataset:
    """Observations, targets and domains, row by row. It is all that a method is handed.

    Parameters
    ----------
    x : array of shape (n, features) or (n, channels, height, width)
        The inputs. Large images come as `Pixels`, which stand in for the array.
    y : array of shape (n,)
        Indices of `classes`, or real numbers if there are none.
    domain : array of shape (n,)
        Indices of `domains`.
    validation : array of bool
        Marks the rows that stop training and choose among restarts.
    domains, classes : tuple of str
        Their names.
    columns : tuple of Column, optional
        Where each column of x comes from, if x encodes a table.
    features : bool, default=False
        Whether x holds a backbone's features, and not a table.
    cluster : array of shape (n,), optional
        Equal for rows that are not independent, such as one patient's visits.
    weights : array of shape (n,), optional
        How much each row counts when a predictor is fitted.
    shortcut : array of shape (n,), optional
        The state of a shortcut that the user has named: an index of `shortcut_states`, or
        `UNKNOWN_STATE` for a row that was given none.
    shortcut_states : tuple of str, optional
        The names of those states.
    follow_up : array of shape (n,), optional
        Given if the classes are those of a time to event, by a horizon. It has the fields `time`,
        `event` and the user's own `weight`. `weights` then allow for censoring too.

    Examples
    --------
    >>> rows = np.arange(10)
    >>> data = Dataset(np.ones((10, 3)), rows / 10, rows % 2, rows < 2, ("north", "south"))
    >>> len(data.take(~data.validation)), data.shape
    (8, [3])
    """

    x: Array
    y: Array
    domain: Array
    validation: Array
    domains: tuple[str, ...]
    classes: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    features: bool = False
    cluster: Array | None = None
    weights: Array | None = None
    shortcut: Array | None = None
    shortcut_states: tuple[str, ...] = ()
    follow_up: Array | None = None

    def __post_init__(self) -> None:
        lengths = {name: len(values) for name, values in self._arrays().items()}
        if len(set(lengths.values())) > 1:
            raise DataError(
                f"Every array needs one entry per row, but their lengths are {lengths}."
            )
        if self.x.ndim not in (2, 4):
            raise DataError(
                f"x must be (n, features) or (n, channels, height, width), not {self.x.shape}."
            )
        for name, values in (("x", self.x), ("y", self.y)):
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise DataError(f"{name} holds missing or infinite values.")
        for name, names in (("y", self.classes), ("domain", self.domains)):
            if names and not np.isin(getattr(self, name), np.arange(len(names))).all():
                raise DataError(f"{name} must hold indices from 0 to {len(names) - 1}.")

    def __len__(self) -> int:
        return len(self.y)

    def _arrays(self) -> dict[str, Array]:
        names = ("x", "y", "domain", "validation", "cluster", "weights", "shortcut", "follow_up")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def shape(self) -> list[int]:
        """The shape of one observation."""
        return list(self.x.shape[1:])

    @property
    def is_image(self) -> bool:
        return self.x.ndim == 4

    @property
    def kind(self) -> InputKind:
        """What x is. Simulated vectors count as a table."""
        return "pixels" if self.is_image else "features" if self.features else "table"

    @property
    def groups(self) -> dict[str, list[int]]:
        """The columns of x that each of the table's columns fills. Unnamed ones are x0, x1, …"""
        groups: dict[str, list[int]] = {}
        for index in range(self.shape[0]):
            name = self.columns[index].name if self.columns else f"x{index}"
            groups.setdefault(name, []).append(index)
        return groups

    @property
    def outputs(self) -> int:
        """The width of a predictor's output: a logit per class, or one number."""
        return len(self.classes) or 1

    @property
    def measurements(self) -> list[int]:
        """The columns of x that hold free text, or a quantity with many values."""
        return [
            index
            for index in range(self.shape[0])
            if (self.columns and self.columns[index].is_of_text)
            or (
                not (self.columns and self.columns[index].part)
                and len(np.unique(self.x[:5000, index])) >= FEWEST_MEASURED_VALUES
            )
        ]

    @property
    def is_embedding(self) -> bool:
        """Whether x is many measurements, as a backbone's features are, from any source."""
        if self.is_image or self.shape[0] < FEWEST_EMBEDDED:
            return False
        return self.features or len(self.measurements) >= 0.9 * self.shape[0]

    def sample(self, rows: int, seed: int) -> "Dataset":
        """Return at most this many rows, at random."""
        if len(self) <= rows:
            return self
        return self.take(np.random.default_rng(seed).permutation(len(self))[:rows])

    def weighted(self, factors: Array | None) -> "Dataset":
        """Return the same rows, with their weights multiplied by any `factors`."""
        if factors is None:
            return self
        return replace(self, weights=factors if self.weights is None else self.weights * factors)

    def without_x(self) -> "Dataset":
        """Return the same rows with no inputs, which are then cheap to pick from."""
        return replace(self, x=np.empty((len(self), 0), np.float32), columns=())

    def take(self, rows: Array) -> "Dataset":
        """Return some rows, with the same names for classes and domains."""
        taken: dict[str, Any] = {name: values[rows] for name, values in self._arrays().items()}
        return replace(self, **taken)


# Images that are too large to learn from pixel by pixel, and stay on disk until needed

SMALL_SIDE = 64  # Images with no longer side are held in memory, and learned from their pixels.


@dataclass(frozen=True, eq=False)
class Pixels:
    """Some `rows` of a .npy file of bytes, (n, channels, height, width), standing in for it as x.

    Indexing picks rows and reads nothing. The file is read, not mapped, so memory holds only what
    was asked for.
    """

    path: Path
    rows: NDArray[Any]

    ndim: ClassVar[int] = 4
    dtype: ClassVar[np.dtype[np.uint8]] = np.dtype(np.uint8)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> "Pixels":
        return replace(self, rows=self.rows[rows])

    @property
    def shape(self) -> tuple[int, ...]:
        with self.path.open("rb") as file:
            return (len(self), *_image_shape(file))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self.load(), dtype)

    def min(self) -> int:
        return 0

    def max(self) -> int:
        return 255

    def load(self) -> NDArray[np.uint8]:
        with self.path.open("rb") as file:
            images = np.empty((len(self), *_image_shape(file)), np.uint8)
            start = file.tell()
            for image, row in zip(images, self.rows.tolist(), strict=True):
                file.seek(start + row * image.nbytes)
                if file.readinto(image) < image.nbytes:
                    raise DataError(f"{self.path} is cut short.")
        return images


def _image_shape(file: BinaryIO) -> tuple[int, ...]:
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)[0][1:]


def has_large_images(data: Dataset) -> bool:
    """Whether x is images in which a pixel means too little for a linear model to read it."""
    return data.is_image and max(data.shape[1:]) > SMALL_SIDE
