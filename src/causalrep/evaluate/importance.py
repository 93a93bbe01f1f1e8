"""What a model relies on: how much worse it predicts once a column is shuffled."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.evaluate.held_out import Predicted
from causalrep.evaluate.measures import brier_losses

MOST_ROWS = 3000  # Over all the folds of a validation.
MOST_COLUMNS = 12  # Of more, a few rows first pick those that move the prediction most.
SCREENING_PREDICTIONS = 4000  # Over all the folds too.
FEWEST_SCREENING_ROWS = 8
BATCH_CELLS = 4_000_000


def importances(
    predict: Callable[[Any], Array],
    inputs: Any,
    columns: Mapping[str, Any],
    predicted: Predicted,
    domain: Array,
    folds: int,
    seed: int,
) -> dict[str, float]:
    """Return by how much shuffling each column raises the loss, as a share of that loss.

    `inputs` are the held-out rows of one of so many `folds`, and `columns` gives the positions that
    each column fills in them. The loss is the Brier score, or the squared error. A value only moves
    between rows of one domain, so a column that merely tells domains apart counts for nothing.
    """
    if not columns:
        return {}
    rng = np.random.default_rng(seed)
    donors = _donors(domain, rng)
    rows = rng.permutation(len(domain))[: max(MOST_ROWS // folds, 1)]
    if len(columns) > MOST_COLUMNS:
        few = rows[: max(SCREENING_PREDICTIONS // folds // len(columns), FEWEST_SCREENING_ROWS)]
        before = _levelled(predicted.outputs[few])
        moved = {
            name: np.abs(_levelled(outputs) - before).mean()
            for name, outputs in _shuffled(predict, inputs, columns, few, donors[few])
        }
        ranked = sorted(columns, key=lambda name: -moved[name])
        columns = {name: columns[name] for name in ranked[:MOST_COLUMNS]}
    sample = predicted.take(rows)
    loss = _loss(sample)
    if not loss:  # Nothing is a share of no loss.
        return {}
    return {
        name: _loss(replace(sample, outputs=outputs)) / loss - 1
        for name, outputs in _shuffled(predict, inputs, columns, rows, donors[rows])
    }


def _levelled(outputs: Array) -> Array:
    """Logits mean the same whatever is added to them all."""
    return outputs - outputs.mean(axis=1, keepdims=True) if outputs.shape[1] > 1 else outputs


def _loss(rows: Predicted) -> float:
    return rows.mean(rows.errors if rows.is_quantity else brier_losses(rows))


def _donors(domain: Array, rng: np.random.Generator) -> Array:
    """Return for each row another of its domain, at random."""
    donors = np.arange(len(domain))
    for members in pd.Series(domain).groupby(domain).indices.values():
        ring = rng.permutation(members)
        donors[ring] = np.roll(ring, 1)
    return donors


def _shuffled(
    predict: Callable[[Any], Array],
    inputs: Any,
    columns: Mapping[str, Any],
    rows: Array,
    donors: Array,
) -> Iterator[tuple[str, Array]]:
    """Yield each column's name, and the outputs when the rows have their donors' values in it."""
    names = list(columns)
    is_frame = isinstance(inputs, pd.DataFrame)
    per_batch = max(BATCH_CELLS // (len(rows) * inputs.shape[1]), 1)
    for start in range(0, len(names), per_batch):
        batch = names[start : start + per_batch]
        own = np.tile(rows, (len(batch), 1))
        flat = own.ravel()
        copies = inputs.iloc[flat].reset_index(drop=True) if is_frame else inputs[flat]
        for number, name in enumerate(batch):
            sources = own.copy()
            sources[number] = donors
            for position in columns[name]:
                if is_frame:
                    copies.isetitem(position, inputs.iloc[:, position].array[sources.ravel()])
                else:
                    copies[:, position] = inputs[sources.ravel(), position]
        yield from zip(batch, np.split(predict(copies), len(batch)), strict=True)
