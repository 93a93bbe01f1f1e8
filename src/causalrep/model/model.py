"""A fitted model, from a user's inputs to its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from causalrep.adapt.intervals import USUAL_COVERAGE, check_coverage
from causalrep.adapt.rows import Rows, shortcut_values
from causalrep.adapt.site import NO_RECORD
from causalrep.core.causes import Causes
from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import match_names
from causalrep.model.card import Card
from causalrep.model.drift import drift_warnings, unusual_images

AT_KNOWN_SITES = (
    "These intervals rest on errors at the training sites, and do not allow for a site being new. "
    "Adapt the model with a few labels, or fit it by `causalrep fit` on three or more domains."
)


class Prediction(NamedTuple):
    """`outputs` are logits, or (n, 1) values.

    `outside` names, for each row, the columns that left the training support. An adapted model
    also gives the `shortcut` that it read.
    """

    outputs: Array
    outside: list[str]
    warnings: list[str]
    shortcut: Array | None = None


@dataclass
class Model:
    """A card, the verdicts of discovery, and the stored `parts`.

    The part "model" is the predictor. There may also be a "backbone" in front of it, a
    predictor from the "stable" columns alone, against which the flagged ones are checked, and the
    "shortcut" that was removed. With `gives_shortcut`, predictions carry that even if the model has
    no use for it.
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
        """The table's column behind each value of the shortcut, if it reads one of columns."""
        if not (self.reads_shortcut and self.card.table and self.card.shortcut == "columns"):
            return []
        columns = self.card.table.columns
        return [columns[index].name for index in self.parts["shortcut"].columns_read()]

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

    def predict(self, inputs: Any) -> Prediction:
        """Predict, and tell which rows and columns are unlike those of training."""
        if not self.card.table:
            x = self.encode(inputs)
            outside = np.where(unusual_images(x, self.card.notes), "image", "").tolist()
            return self.predict_encoded(x)._replace(outside=outside)
        rows = self.card.table.read(inputs, self.card.needed, self.card.files)
        outputs = self.parts["model"].predict(rows.x)
        prediction = self.finished(outputs, self._shortcut(rows.x, outputs, inputs))
        warnings = [*rows.warnings, *self._drift(rows.x, outputs), *prediction.warnings]
        return prediction._replace(outside=rows.outside, warnings=warnings)

    def predict_encoded(self, x: Array) -> Prediction:
        """Predict from x as `encode` gives it, without comparing it with the training rows."""
        outputs = self.parts["model"].predict(x)
        return self.finished(outputs, self._shortcut(x, outputs))

    def finished(self, outputs: Array, shortcut: Array | None) -> Prediction:
        """Turn the predictor's own outputs into a prediction, by any adaptation and offset."""
        warnings = []
        if adaptation := self.card.adaptation:
            rows = Rows.of(outputs, shortcut=shortcut)
            outputs = adaptation.apply(rows)
            warnings = adaptation.warnings(rows)
        if offset := self.card.target_offset:
            outputs = outputs.astype(np.float64) + offset
        return Prediction(outputs, [], warnings, shortcut)

    def rows_of(self, prediction: Prediction, y: Array | None = None) -> Rows:
        """Return a prediction and any labels as adaptation reads them."""
        offset = self.card.target_offset
        y = None if y is None else y - offset
        return Rows.of(prediction.outputs - offset, y, prediction.shortcut)

    def margins(self, prediction: Prediction, coverage: float = USUAL_COVERAGE) -> Array | None:
        """Return how far each row's interval reaches to either side, or None if there are none.

        At a site that the model is adapted to, its errors are taken to keep their shape, at the
        size that they have there.
        """
        errors = self.card.errors
        if not errors:
            return None
        margins = np.full(len(prediction.outputs), errors.margin(coverage))
        if self.card.adaptation and errors.size:
            rows = self.rows_of(prediction)
            margins *= self.card.adaptation.expected_errors(rows, errors.size) / errors.size
        return margins

    def check_intervals(self, coverage: float) -> list[str]:
        """Refuse to give intervals that the model does not have, and else return any warning."""
        card = self.card
        check_coverage(coverage)
        if card.classes:
            raise DataError("Intervals are for a quantity, and this model predicts classes.")
        if not card.errors:
            raise DataError(f"{NO_RECORD} So it has no intervals.")
        has_labels = card.adaptation and card.adaptation.labels
        return [] if card.errors.at_new_sites or has_labels else [AT_KNOWN_SITES]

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
        """Read the removed shortcut, if adaptation has a use for it. A `frame`'s gaps are NaN."""
        if not self.reads_shortcut:
            return None
        values = shortcut_values(self.parts["shortcut"], x)
        if reference := self.card.reference:
            values = Rows.of(outputs, shortcut=values).without_overlap(reference.overlap).shortcut
        if frame is not None:
            names = np.array(self.shortcut_columns)
            for name in set(names):
                values[np.ix_(self._gaps(name, frame), names == name)] = np.nan
        return values

    def _gaps(self, name: str, frame: Any) -> Array:
        """Mark the rows that lack a dropped column, which x has filled in."""
        assert self.card.table
        field = next(field for field in self.card.table.fields if field.name == name)
        given = {str(label): values for label, values in frame.items()}
        if not (matched := match_names([name], given)):
            return np.ones(len(frame), bool)
        return field.encode(given[matched[name]], self.card.files).is_missing

    def _drift(self, x: Array, outputs: Array) -> list[str]:
        assert self.card.table
        names = np.array([column.name for column in self.card.table.columns])
        watches = self.card.watches
        if self.card.adaptation or self.gives_shortcut:  # Adapting has judged the dropped ones.
            watches = [each for each in watches if each.name in self.card.needed]
        columns = {each.name: x[:, names == each.name] for each in watches}
        stable = self.parts["stable"].predict(x) if "stable" in self.parts else outputs
        return drift_warnings(watches, columns, stable)
