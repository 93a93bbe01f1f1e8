"""Rows of data as tensors, and a model's outputs and losses on them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from causalrep.core.dataset import Array, Dataset, Pixels
from causalrep.core.errors import DataError

# How many rows go through a model at once, outside training.
CHUNK = 512
PIXEL_CHUNK = 128
_RANDOM_STATE = threading.RLock()


Batch = dict[str, Tensor]
"""Columns by name, such as "x", "y" and "domain", with one entry for each row."""


Loss = Callable[[Batch], dict[str, Tensor]]
"""From a batch to named terms, each with one value per row. The loss is the mean of their sum."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was.

    That state is global, so threads take turns in such blocks.
    """
    with _RANDOM_STATE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class _OnDisk:
    """`Pixels` as a column of a batch: they become a tensor only when some rows are picked."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: Array | slice) -> Tensor:
        return torch.from_numpy(self.pixels[rows].load())

    def index_select(self, dim: int, rows: Tensor) -> Tensor:
        return self[rows.numpy()]


def _chunks(columns: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Yield the columns a few rows at a time. No rows give one empty chunk, to show the shape."""
    size = PIXEL_CHUNK if any(isinstance(column, _OnDisk) for column in columns) else CHUNK
    for start in range(0, max(len(columns[0]), 1), size):
        yield [column[start : start + size] for column in columns]


def tensor(values: Array) -> Tensor:
    """Return real numbers as float32, and indices as int64.

    Pixels stay bytes, or on disk, until a batch needs them.
    """
    if isinstance(values, Pixels):
        return _OnDisk(values)
    if values.dtype.kind == "f":
        dtype = "float32"
    elif values.ndim == 4:
        dtype = "uint8"
    else:
        dtype = "int64"
    return torch.from_numpy(np.require(values, dtype, ["C_CONTIGUOUS", "WRITEABLE"]))


def batches(data: Dataset, **extra: Array) -> tuple[Batch, Batch]:
    """Return the training rows and the validation rows of x, y, domain and any extra columns."""
    if data.validation.all() or not data.validation.any():
        raise DataError("Training needs both training rows and validation rows.")
    y = data.y.astype(np.int64 if data.classes else np.float32)
    columns = {"x": data.x, "y": y, "domain": data.domain, **extra}
    if (weights := data.weighted(extra.get("weight")).weights) is not None:
        columns["weight"] = weights

    def pick(rows: Array) -> Batch:
        return {name: tensor(values[rows]) for name, values in columns.items()}

    return pick(~data.validation), pick(data.validation)


@torch.no_grad()
def apply(function: Callable[..., Tensor], *columns: Array) -> Array:
    """Run a model over arrays of any length, a chunk of rows at a time.

    Parameters
    ----------
    function : callable
        A model in evaluation mode, or one of its methods. It gets one tensor for each column.
    *columns : array
        Its arguments, all with the same number of rows.

    Examples
    --------
    >>> apply(torch.nn.ReLU(), np.array([[-1.0, 2.0]]))
    array([[0., 2.]], dtype=float32)
    """
    chunks = _chunks([tensor(column) for column in columns])
    return torch.cat([function(*chunk) for chunk in chunks]).numpy()


@torch.no_grad()
def row_losses(loss: Loss, rows: Batch) -> Tensor:
    """Return each row's loss. Its noise is the same on every call, so calls can be compared."""
    chunks = (dict(zip(rows, chunk, strict=True)) for chunk in _chunks(list(rows.values())))
    with seeded(0):
        return torch.cat([total_loss(loss, chunk) for chunk in chunks])


def total_loss(loss: Loss, batch: Batch) -> Tensor:
    """Return the sum of the loss's terms, for each row."""
    total: Any = sum(loss(batch).values())
    return total


def clearly_lower(losses: Tensor, simpler: Tensor) -> bool:
    """Say whether a model's losses on some rows beat a simpler model's by two standard errors."""
    gains = simpler - losses
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std() / len(gains) ** 0.5)


def prediction_loss(output: Tensor, y: Tensor) -> Tensor:
    """Return each row's cross-entropy if y holds class indices, and else its squared error."""
    if y.dtype == torch.int64:
        return functional.cross_entropy(output, y, reduction="none")
    return (output - y.view_as(output)).square().mean(1)


def batch_loss(output: Tensor, batch: Batch) -> Tensor:
    """Return the prediction loss, after adding any "offset" column of balancing to the logits."""
    return prediction_loss(output + batch.get("offset", 0), batch["y"])
