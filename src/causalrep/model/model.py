"""A fitted model, from a user's inputs to its predictions and their intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from causalrep.adapt.adaptation import NO_RECORD
from causalrep.adapt.intervals import (
    NO_LIMITS,
    USUAL_COVERAGE,
    Errors,
    Limits,
    check_coverage,
    within,
)
from causalrep.adapt.reference import FEWEST_ROWS
from causalrep.adapt.rows import Rows, enough_rows, shortcut_values
from causalrep.core.causes import Causes
from causalrep.core.dataset import MISSING, Array
from causalrep.core.errors import DataError
from causalrep.core.names import match_names
from causalrep.core.shortcut import Shortcut
from causalrep.data.tables.schema import FIRST_DAY, Field
from causalrep.model.card import Card
from causalrep.model.drift import drift_warnings, unusual_images

EQUATION = "equation"  # The name of that part, and the method of a model that predicts by it.
AT_KNOWN_SITES = (
    "These intervals rest on errors at the training sites, and do not allow for a site being new. "
    "Adapt the model with a few labels, or fit it by `causalrep fit` on three or more domains."
)


@dataclass(frozen=True)
class Prediction:
    """`outputs` are logits, or (n, 1) values.

    `outside` names, for each row, the columns that left the training support. An adapted model
    also gives the `shortcut` that it read. `is_blank` marks a table's rows that lack every input.
    A table's intervals read its encoded `x`, and the `frame` that this came from.
    """

    outputs: Array
    outside: list[str]
    warnings: list[str]
    shortcut: Array | None = None
    is_blank: Array | None = None
    x: Array | None = None
    frame: Any = None


@dataclass
class Model:
    """A card, the verdicts of discovery, and the stored `parts`.

    The part "model" is the predictor. There may also be a "backbone" in front of it, a
    predictor from the "stable" columns alone, against which the flagged ones are checked, and the
    "shortcut" that was removed. With `gives_shortcut`, predictions carry that even if the model has
    no use for it. A table's model also has its "equation".
    """

    card: Card
    causes: Causes
    parts: dict[str, Any] = field(default_factory=dict)
    gives_shortcut: bool = False

    @property
    def reads_shortcut(self) -> bool:
        adaptation = self.card.adaptation
        is_wanted = self.gives_shortcut or bool(adaptation and adaptation.with_shortcut)
        return is_wanted and "shortcut" in self.parts

    @property
    def shortcut_columns(self) -> list[str]:
        """The dropped columns of a table that it reads all the same, if it is given them."""
        return column_names(self.parts["shortcut"], self.card) if self.reads_shortcut else []

    def encode(self, inputs: Any) -> Array:
        """Return x, from a data frame, from images, or from their features."""
        if self.card.table:
            return self.card.table.read(inputs, self.card.needed, self.card.files).x
        if self.card.kind == "features" and inputs.ndim == 2:
            return inputs
        if (shape := list(inputs.shape[1:])) != self.card.shape:
            raise DataError(f"The model takes images of shape {self.card.shape}, not {shape}.")
        return self._features(inputs) if self.card.kind == "features" else inputs

    def transform(self, inputs: Any) -> Array:
        """Return the kept columns or latents, or a plain network's last hidden layer."""
        return self.parts["model"].transform(self.encode(inputs))

    def transformed_names(self, inputs: Sequence[str]) -> list[str]:
        """Return a name for each column of `transform`, given those of a table's columns."""
        table = self.card.table
        kept = self.parts["model"].columns_read()
        if table and kept is not None:
            given = {field.name: name for field, name in zip(table.fields, inputs, strict=True)}
            columns = table.columns
            parts = [(given[columns[index].name], columns[index].part) for index in kept]
            return ["_".join(filter(None, pair)) for pair in parts]
        shape = [len(table.columns)] if table else self.card.shape
        blank = np.zeros((1, *shape), np.float32)
        width = self.parts["model"].transform(blank if table else self.encode(blank)).shape[1]
        return [f"latent{index}" for index in range(width)]

    def latents(self, inputs: Any) -> Array:
        """Return every latent, kept or dropped."""
        from causalrep.nn.rows import apply  # Here, as trees need no torch.

        return apply(self._autoencoder().encode, self.encode(inputs)).astype(np.float64)

    def decode(self, z: Array) -> Array | pd.DataFrame:
        """Return the rows that z stands for: a frame if the model's columns have names."""
        from causalrep.nn.rows import apply

        autoencoder = self._autoencoder()
        if z.shape[1] != autoencoder.latents:
            raise DataError(f"The model has {autoencoder.latents} latents, but z has {z.shape[1]}.")
        x = apply(autoencoder.decode, z).astype(np.float64)
        if not (table := self.card.table):
            return x
        ends = np.cumsum([len(field.parts) for field in table.fields])
        pairs = zip(table.fields, np.split(x, ends[:-1], axis=1), strict=True)
        frame = pd.DataFrame({field.name: _values(field, parts) for field, parts in pairs})
        return frame if self.card.named else frame.to_numpy()

    def _autoencoder(self) -> Any:
        part = self.parts.get("autoencoder", self.parts["model"])
        if not hasattr(part, "decode"):
            raise DataError(
                f"This model of '{self.card.method}' has no decoder. Fit one with a method such as "
                "'icrl' or 'content_style', or call transform for what its predictor reads."
            )
        return part

    def predict(self, inputs: Any) -> Prediction:
        """Predict, and tell which rows and columns are unlike those of training."""
        if not self.card.table:
            x = self.encode(inputs)
            outside = np.where(unusual_images(x, self.card.notes), "image", "").tolist()
            return replace(self.predict_encoded(x), outside=outside)
        dtype = np.float64 if self.card.method == EQUATION else np.float32
        rows = self.card.table.read(inputs, self.card.needed, self.card.files, dtype)
        outputs = self.parts["model"].predict(rows.x)
        prediction = self.finished(outputs, self._shortcut(rows.x, outputs, inputs))
        warnings = [*rows.warnings, *self._drift(rows.x, outputs), *prediction.warnings]
        is_blank = blank_rows(self.card, inputs)
        return replace(
            prediction,
            outside=rows.outside,
            warnings=warnings,
            is_blank=is_blank,
            x=rows.x,
            frame=inputs,
        )

    def predict_encoded(self, x: Array) -> Prediction:
        """Predict from x as `encode` gives it, without comparing it with the training rows."""
        outputs = self.parts["model"].predict(x)
        prediction = self.finished(outputs, self._shortcut(x, outputs))
        return replace(prediction, x=x if self.card.table else None)

    def finished(self, outputs: Array, shortcut: Array | None) -> Prediction:
        """Turn the predictor's own outputs into a prediction, as a user gets it."""
        outputs, shortcut, warnings = finish(self.card, outputs, shortcut)
        return Prediction(outputs, [], warnings, shortcut)

    def load_backbone(self) -> None:
        """Add the pretrained network that the card names to the parts, unless it is among them."""
        from causalrep.nn.backbone import Backbone  # Here, as trees need no torch.

        if "backbone" not in self.parts:
            if not self.card.backbone:
                raise DataError("This model takes features, and knows no backbone to make them.")
            self.parts["backbone"] = Backbone.pretrained(self.card.backbone)

    def _features(self, images: Array) -> Array:
        from causalrep.nn.backbone import embed

        self.load_backbone()
        return embed(self.parts["backbone"], images)

    def _shortcut(self, x: Array, outputs: Array, frame: Any = None) -> Array | None:
        if not self.reads_shortcut:
            return None
        return read_shortcut(self.parts["shortcut"], self.card, x, outputs, frame)

    def _drift(self, x: Array, outputs: Array) -> list[str]:
        assert self.card.table
        names = np.array([column.name for column in self.card.table.columns])
        watches = self.card.watches
        if self.card.adaptation or self.gives_shortcut:  # Adapting has judged the dropped ones.
            watches = [each for each in watches if each.name in self.card.needed]
        columns = {each.name: x[:, names == each.name] for each in watches}
        stable = self.parts["stable"].predict(x) if "stable" in self.parts else outputs
        return drift_warnings(watches, columns, stable)


def finish(
    card: Card, outputs: Array, shortcut: Array | None
) -> tuple[Array, Array | None, list[str]]:
    """Apply any adaptation, limits and offset. Also return the shortcut as used, and warnings."""
    warnings: list[str] = []
    if adaptation := card.adaptation:
        rows, warnings = adaptation.checked(Rows.of(outputs, shortcut=shortcut))
        outputs = adaptation.apply(rows)
        shortcut = None if shortcut is None else rows.shortcut
    outputs = within(outputs, limits_of(card))
    if offset := card.target_offset:
        outputs = outputs.astype(np.float64) + offset
    return outputs, shortcut, warnings


def limits_of(card: Card) -> Limits:
    """Return the target's natural limits, unless the labels of an adaptation crossed them."""
    is_crossed = card.adaptation and card.adaptation.crossed_limits
    return card.reference.limits if card.reference and not is_crossed else NO_LIMITS


def read_shortcut(
    shortcut: Shortcut, card: Card, x: Array, outputs: Array, frame: Any = None
) -> Array:
    """Return its values. They are NaN where the `frame` behind x lacks a dropped column."""
    values = shortcut_values(shortcut, x)
    if card.reference:
        values = Rows.of(outputs, shortcut=values).without_overlap(card.reference.overlap).shortcut
    if frame is not None:
        names = np.array(column_names(shortcut, card))
        for name in dict.fromkeys(names):
            values[np.ix_(gaps(name, card, frame), names == name)] = np.nan
    return values


def column_names(shortcut: Shortcut, card: Card) -> list[str]:
    """Name the table's column behind each of its values, if it is made of columns."""
    if not (card.table and shortcut.kind == "columns"):
        return []
    columns = card.table.columns
    return [columns[index].name for index in shortcut.columns_read() or []]


def gaps(name: str, card: Card, frame: Any) -> Array:
    """Mark the rows that lack this column."""
    assert card.table
    field = next(field for field in card.table.fields if field.name == name)
    given = {str(label): values for label, values in frame.items()}
    if not (matched := match_names([name], given)):
        return np.ones(len(frame), bool)
    return card.table.column(field, given[matched[name]], card.files).encoded.is_missing


def blank_rows(card: Card, frame: Any) -> Array:
    """Mark the rows that lack every column that the model needs."""
    is_blank = np.full(len(frame), bool(card.needed))
    for name in card.needed:
        if not is_blank.any():
            break
        is_blank &= gaps(name, card, frame)
    return is_blank


def check_intervals(card: Card, coverage: float) -> list[str]:
    """Refuse to give intervals that a model does not have, and else return any warning."""
    check_coverage(coverage)
    if card.classes:
        raise DataError("Intervals are for a quantity, and this model predicts classes.")
    if not card.errors:
        raise DataError(f"{NO_RECORD} So it has no intervals.")
    card.errors.check_supports(coverage)
    has_labels = card.adaptation and card.adaptation.labels
    return [] if card.errors.at_new_sites or has_labels else [AT_KNOWN_SITES]


def bounds_of(card: Card, prediction: Prediction, coverage: float = USUAL_COVERAGE) -> Array | None:
    """Return each row's lower and upper bound, as (n, 2), or None if the model has no such."""
    errors = card.errors
    if not (errors and errors.supports(coverage)):
        return None
    rows = rows_of(card, prediction)
    if adaptation := card.adaptation:
        reach = (adaptation.errors or errors).reach(rows, coverage)
        reach *= adaptation.error_shares(rows, errors.size)[:, None]
    else:
        reach = errors.reach(rows, coverage)
    return within(rows.outputs + [-1, 1] * reach, limits_of(card)) + card.target_offset


def with_bounds(card: Card, outputs: Array, x: Array) -> tuple[Array, Array | None]:
    """Return an unadapted predictor's outputs within their limits, and their usual bounds.

    Both are in the predictor's own units, which lack the card's `target_offset`.
    """
    outputs = within(outputs, limits_of(card))
    unshifted = card.model_copy(update={"target_offset": 0.0})
    return outputs, bounds_of(unshifted, Prediction(outputs, [], [], x=x))


def rows_of(card: Card, prediction: Prediction, y: Array | None = None) -> Rows:
    """Return a prediction and any labels in the predictor's own units."""
    offset = card.target_offset
    return Rows.of(
        prediction.outputs - offset,
        None if y is None else y - offset,
        prediction.shortcut,
        inputs=_inputs(card, prediction),
    )


def allow_for_new_sites(card: Card, sites: Iterable[Any]) -> None:
    """Rest the intervals on the domains that were held out in turn, if the fitter held out none.

    Each of the `sites` is a `Predicted`. It holds no inputs, so the prediction alone sets a width.
    """
    reference = card.reference
    if not (reference and reference.errors) or reference.errors.at_new_sites:
        return
    offset = card.target_offset
    measured = [
        Rows.of(each.outputs - offset, each.y - offset, weights=len(each) * each.shares)
        for each in sites
    ]
    measured = [each.take(enough_rows(len(each), 1)) for each in measured]
    if sum(map(len, measured)) >= FEWEST_ROWS:
        reference.errors = Errors.of(measured, at_new_sites=True)
        reference.columns = []


def _inputs(card: Card, prediction: Prediction) -> Array | None:
    """Return the columns that set a row's width, with NaN where the predictor had to guess."""
    read = card.reference.columns if card.reference else []
    if not (read and card.table):
        return None
    if prediction.x is None:
        return np.full((len(prediction.outputs), len(read)), np.nan)
    inputs = prediction.x[:, read].astype(np.float64)
    if prediction.frame is None:
        return inputs
    names = np.array([column.name for column in card.table.columns])[read]
    for source in (source for source in card.table.fields if source.name in names):
        is_unknown = np.zeros(len(inputs), bool)
        if MISSING not in source.parts:  # Otherwise such rows were among those measured.
            is_unknown |= gaps(source.name, card, prediction.frame)
        if source.kind == "category":
            is_unknown |= [f"; {source.name}; " in f"; {each}; " for each in prediction.outside]
        inputs[np.ix_(is_unknown, names == source.name)] = np.nan
    return inputs


def _values(field: Field, parts: Array) -> pd.Series:
    """Return a table's column from its parts of x. A category is the one whose part is largest."""
    if not field.parts:
        return pd.Series(np.full(len(parts), np.nan))
    if field.kind == "category":
        names = pd.Series(np.array(field.parts, object)[parts.argmax(1)])
        return names.mask(names == MISSING)
    values = pd.Series(parts[:, 0] + field.offset)
    if MISSING in field.parts:
        values = values.mask(parts[:, -1] > 0.5)
    if field.kind == "date":
        return FIRST_DAY + pd.to_timedelta(values, unit="D").dt.round("s")
    return values
