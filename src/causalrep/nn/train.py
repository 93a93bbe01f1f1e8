"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import DataError, DivergedError
from causalrep.core.pixels import Pixels
from causalrep.core.training import TrainSettings
from causalrep.nn.descent import Descent

Batch = dict[str, Tensor]
Loss = Callable[[Batch], dict[str, Tensor]]
"""From a batch to named terms, each with one value per row. The loss is the mean of their sum."""

CHECKS = 40  # The most times that one training is validated.
CHUNK = 512
PIXEL_CHUNK = 32


@dataclass
class History:
    """The training curve, as rows of step, train and validation loss, and the loss of the weights kept."""

    curve: list[dict[str, float]] = field(default_factory=list)
    best: float = math.inf


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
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
    size = PIXEL_CHUNK if any(isinstance(column, _OnDisk) for column in columns) else CHUNK
    return ([column[start : start + size] for column in columns] for start in range(0, len(columns[0]) or 1, size))


def tensor(values: Array) -> Tensor:
    """float32 for real numbers and int64 for indices. Pixels stay bytes, or on disk, until a batch needs them."""
    if isinstance(values, Pixels):
        return _OnDisk(values)
    dtype = np.float32 if values.dtype.kind == "f" else np.uint8 if values.ndim == 4 else np.int64
    return torch.from_numpy(np.require(values, dtype, ["C", "W"]))


def batches(data: Dataset, **extra: Array) -> tuple[Batch, Batch]:
    """The training and the validation rows of x, y, domain and any extra columns."""
    if data.validation.all() or not data.validation.any():
        raise DataError("Training needs both training rows and validation rows.")
    y = data.y.astype(np.int64 if data.classes else np.float32)
    columns = {"x": data.x, "y": y, "domain": data.domain, **extra}
    fitting, validation = (
        {name: tensor(values[rows]) for name, values in columns.items()} for rows in (~data.validation, data.validation)
    )
    return fitting, validation


@torch.no_grad()
def apply(function: Callable[..., Tensor], *columns: Array) -> Array:
    """Run a model, which the caller has put in evaluation mode, over arrays of any length."""
    return torch.cat([function(*chunk) for chunk in _chunks([tensor(column) for column in columns])]).numpy()


@torch.no_grad()
def row_losses(loss: Loss, rows: Batch) -> Tensor:
    """Each row's loss. Any noise in it is drawn alike on every call, so that two calls can be compared."""
    chunks = _chunks(list(rows.values()))
    with seeded(0):
        return torch.cat([_total(loss, dict(zip(rows, chunk, strict=True))) for chunk in chunks])


def _total(loss: Loss, batch: Batch) -> Tensor:
    total: Any = sum(loss(batch).values())
    return total


def _draws(rows: Batch, size: int) -> Iterator[Tensor]:
    """Endless batches of row indices, all of one size: a last batch of one row would break batch norm."""
    count = len(next(iter(rows.values())))
    while True:
        order = torch.multinomial(rows["weight"], count, True) if "weight" in rows else torch.randperm(count)
        yield from order[: count - count % size].split(size)


def train(
    model: nn.Module,
    loss: Loss,
    fitting: Batch,
    validation: Batch,
    settings: TrainSettings,
    criterion: Loss | None = None,
    *,
    keep_last: bool = False,
    stop: Callable[[], bool] = lambda: False,
    rates: Mapping[nn.Module, float] | None = None,
) -> History:
    """Minimise `loss`, and keep the weights that do best on the validation rows, or else the last.

    `criterion` scores those rows, if not by `loss`. With a "weight" column, training rows are drawn in
    proportion to it and validation rows are weighted by it. `stop` is asked after each loss, and ends training
    before that step is taken. `rates` scales the learning rate of some parts.
    The model is left in evaluation mode.
    """
    count = len(next(iter(fitting.values())))
    size = min(settings.batch_size, count)
    steps = max(settings.epochs * (count // size), settings.min_steps)
    every = math.ceil(steps / min(CHECKS, 2 * steps // (count // size)))
    descent = Descent(model, settings, rates or {})
    history, kept, recent = History(), {}, []
    model.train()
    for step, rows in zip(range(1, steps + 1), _draws(fitting, size), strict=False):
        value = _total(loss, {name: column.index_select(0, rows) for name, column in fitting.items()}).mean()
        recent.append(_finite(value, step, settings))
        if not (stopped := stop()):
            decay = (1 + math.cos(math.pi * (step - 1) / steps)) / 2 if settings.cosine_decay else 1.0
            descent.step(value, settings.learning_rate * decay)
        if stopped or step % every == 0 or step == steps:
            model.eval()
            score = _finite(_weighted_mean(criterion or loss, validation), step, settings)
            history.curve.append({"step": step, "train": float(np.mean(recent)), "validation": score})
            if keep_last or score < history.best:
                history.best, kept = score, {name: item.clone() for name, item in model.state_dict().items()}
            recent.clear()
            model.train()
        if stopped:
            break
    model.load_state_dict(kept)
    model.eval()
    return history


def _weighted_mean(loss: Loss, rows: Batch) -> Tensor:
    losses = row_losses(loss, rows)
    return (losses * rows["weight"]).sum() / rows["weight"].sum() if "weight" in rows else losses.mean()


def _finite(loss: Tensor, step: int, settings: TrainSettings) -> float:
    value = loss.item()
    if not math.isfinite(value):
        raise DivergedError(
            f"The loss became {value} at step {step}. Try a learning_rate below {settings.learning_rate:g}."
        )
    return value


def clearly_lower(losses: Tensor, simpler: Tensor) -> bool:
    """Whether a model's losses on validation rows beat a simpler model's by two standard errors."""
    gains = simpler - losses
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std() / len(gains) ** 0.5)
