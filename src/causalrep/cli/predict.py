"""`causalrep predict`, and how every command reads and predicts the rows for a stored model."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from causalrep.cli import say, warn
from causalrep.cli.request import read_sets, taken
from causalrep.core.config import parse
from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.files import check_file, sheet_bytes, write_file
from causalrep.core.names import spreadsheet_text
from causalrep.data.embeddings import is_embeddings, read_column, read_inputs
from causalrep.data.images.decoding import complete_scales, decode, scale_warnings
from causalrep.data.images.files import ImageFile, find_files, list_folder
from causalrep.data.images.listed import files_in_column
from causalrep.data.images.store import FeatureSettings, ImageIndex
from causalrep.data.tables.columns import Kind
from causalrep.data.tables.options import FileOptions
from causalrep.data.tables.reading import FILE, Table
from causalrep.data.targets import check_threshold, decide
from causalrep.model.adapting import ready_to_adapt
from causalrep.model.card import Card
from causalrep.model.equation import as_equation
from causalrep.model.model import Model, Prediction, bounds_of, check_intervals
from causalrep.model.reasons import check_explainable, explain, main_reasons
from causalrep.model.storage import read_model
from causalrep.workflow.features import check_images, parts_of
from causalrep.workflow.progress import collect, working

DECODING_KEYS = ("skip_unreadable", "page", "intensity")
EXPLAINED_AT_ONCE = 1000


class NewData:
    """DATA as a model reads it: a table, embeddings, or images in a folder or listed by a table.

    `named` lists the further columns that will be asked for. With `by_folders`, a folder of images
    is `domain/class/image`.
    """

    def __init__(
        self, card: Card, args: Namespace, named: Sequence[str], by_folders: bool = False
    ) -> None:
        self.card = card
        self.path = path = args.data
        self.table: Table | None = None
        self.images: list[ImageFile] = []
        _check_form(card, args)
        has_images = len(card.shape) > 1
        has_table = bool(card.table or args.image)
        file_keys = FileOptions.model_fields.keys() - {"types"}  # The model settles the types.
        known = [*(file_keys if has_table else ()), *(DECODING_KEYS if has_images else ())]
        given = read_sets(args.set, known)
        self.decoding = taken(given, DECODING_KEYS)
        with working("reading"):
            if has_table:
                usual = FileOptions(missing=card.files.missing, types=card.files.types)
                inputs = [field.name for field in card.table.fields] if card.table else [args.image]
                self.table = Table(
                    path, parse(FileOptions, given, "--set", usual), [*inputs, *named]
                )
                if not len(self.table.rows):
                    raise DataError(f"{path} has no rows below its header.")
                if has_images:
                    self.images = files_in_column(self.table.column(args.image), path)
            elif has_images:
                self.images = list_folder(path).images if by_folders else find_files(path)
            else:
                self.x = read_inputs(path, card.shape[0])

    @property
    def rows(self) -> pd.Index:
        """What each row is called: its image's name, or its number."""
        if self.images:
            return pd.Index([image.name for image in self.images])
        return pd.Index(self.table.rows) if self.table else pd.RangeIndex(len(self.x))

    def column(self, name: str, kind: Kind | None = "text") -> pd.Series:
        """Return a table's column, an array of embeddings, or what an image's folders tell."""
        if self.table:
            return self.table.column(name, kind, self.card.files).set_axis(self.rows)
        if not self.images:
            return read_column(self.path, name, len(self.x))
        told = {
            "y": [image.label for image in self.images],
            "domain": [image.domain for image in self.images],
            "folder": [PurePosixPath(image.name).parent.name for image in self.images],
        }
        if not any(told.get(name, [])):
            raise ConfigError(
                f"A folder of images has no column '{name}'. List the images in a table, or give "
                "adapt --target folder if they lie in folders that are named after their classes."
            )
        return pd.Series(told[name], self.rows, name=name)

    @property
    def is_read(self) -> Array:
        """Marks the rows that get a prediction. An unreadable image may be skipped."""
        if self.images:
            return self.rows.isin(self._checked[1].names)
        return np.ones(len(self.rows), bool)

    def predict(self, model: Model) -> Prediction:
        """Predict the rows that are read. The warnings include those of reading them."""
        warnings = list(self.table.warnings) if self.table else []
        if self.images:
            prediction = self._predict_images(model)
        else:
            with working("predicting"):
                inputs: Any = None if self.table else self.x
                if self.table and model.card.table:
                    needed = [*model.card.needed, *model.shortcut_columns]
                    inputs, of_cells = self.table.inputs(model.card.table, needed, self.card.files)
                    warnings += of_cells
                prediction = model.predict(inputs)
        return replace(prediction, warnings=warnings + prediction.warnings)

    @cached_property
    def _checked(self) -> tuple[list[ImageFile], ImageIndex]:
        usual = FeatureSettings(size=self.card.shape[-1], page=self.card.page)
        return check_images(self.images, parse(FeatureSettings, self.decoding, "--set", usual))

    def _predict_images(self, model: Model) -> Prediction:
        images, index = self._checked
        ranges = index.named_ranges()
        known = (self.card.intensity or {}) | index.intensity
        scales: Any = complete_scales(known, ranges.values())
        warnings = scale_warnings(known, ranges)
        if self.card.intensity is None and not known and ranges:
            scales = None
            warnings = [
                f"This model stores no intensity scale, so each of {len(ranges):,} images of more "
                "than 8 bits is scaled on its own. Fit it again, or set `intensity`."
            ]
        # The parts are joined before they are adapted, whose warnings are of all the rows together.
        as_fitted = ready_to_adapt(model)

        def predict(files: Sequence[ImageFile]) -> Prediction:
            side = self.card.shape[-1]
            return as_fitted.predict(
                np.stack([decode(each, side, scales, index.page) for each in files])
            )

        parts = parts_of(images)
        finishing = ({part.number: predict(part.images)} for part in parts)
        found = collect(finishing, len(parts), "predicting")
        outputs = np.concatenate([each.outputs for each in found])
        shortcuts = [each.shortcut for each in found if each.shortcut is not None]
        shortcut = np.concatenate(shortcuts) if shortcuts else None
        whole = model.finished(outputs - model.card.target_offset, shortcut)
        outside = [name for each in found for name in each.outside]
        return replace(whole, outside=outside, warnings=index.warnings + warnings + whole.warnings)


def _check_form(card: Card, args: Namespace) -> None:
    """Refuse DATA that is not of the form that the model was trained on."""
    if not args.data.exists():
        raise DataError(f"There is no file or folder {args.data}.")
    side = card.shape[-1]
    if card.table:
        fits = not (args.image or is_embeddings(args.data))
        wanted = "a table's columns, and no images or embeddings"
    elif len(card.shape) == 1:
        fits = is_embeddings(args.data) and not args.image
        wanted = f"embeddings of {side:,} features, as the x of an .npz file"
    else:
        fits = card.shape == [3, side, side] and (args.data.is_dir() or args.image)
        wanted = f"images of shape {card.shape}, in a folder or listed by a table with --image"
    if not fits:
        raise DataError(f"This model takes {wanted}.")


def run_predict(args: Namespace) -> None:
    """Write a row for each row of DATA. That of a skipped row is empty."""
    model = as_equation(read_model(args.model)) if args.equation else read_model(args.model)
    card = model.card
    if args.explain:
        check_explainable(card)
    check_threshold(card.classes, args.threshold)
    warnings = [] if args.coverage is None else check_intervals(card, args.coverage)
    if args.out.resolve() == args.data.resolve():
        raise DataError(f"{args.out} is the input. Give a new file as --out.")
    check_file(args.out)
    data = NewData(card, args, args.keep)
    table = data.table
    if args.keep and not table:
        raise DataError("--keep copies a table's column, but DATA is not read as a table.")
    kept = {table.find(name): table.written(name) for name in args.keep} if table else {}

    prediction = data.predict(model)
    rows = _results(card, prediction, args.threshold, args.coverage)
    if args.explain:
        rows = rows.join(_reasons(model, prediction, args.explain))
    if table:
        rows = _spread(rows, data.is_read)
    if data.images:
        rows["file"] = (data.rows if table else data.rows[data.is_read]).to_numpy()
    elif table and table.path.is_dir():
        rows["file"] = table.column(FILE).to_numpy()
    for name, column in kept.items():
        while name in rows:
            name = f"input_{name}"
        rows[name] = column
    for name in rows.select_dtypes(exclude=["number", "bool"]):
        rows[name] = rows[name].astype("str").map(spreadsheet_text, na_action="ignore")
    rows = (_spread(rows, table.is_data) if table else rows).rename(columns=spreadsheet_text)
    with working("writing"):
        write_file(args.out, sheet_bytes(rows.to_csv(index=False, lineterminator="\n")))

    warnings += prediction.warnings
    if outside := sum(map(bool, prediction.outside)):
        warnings.append(
            f"{outside:,} rows lie outside the training support: see the column outside_support."
        )
    warn(warnings)
    if args.threshold is not None:
        event = card.classes[card.event]
        say([f"The prediction is '{event}' where its probability is at least {args.threshold:g}."])
    say([f"Wrote {len(prediction.outputs):,} predictions to {args.out}"])


def _spread(rows: pd.DataFrame, is_filled: Array) -> pd.DataFrame:
    """Put the rows in the marked places, with empty ones between."""
    return rows.set_axis(np.flatnonzero(is_filled)).reindex(range(len(is_filled)))


def _results(
    card: Card, prediction: Prediction, threshold: float | None, coverage: float | None
) -> pd.DataFrame:
    outputs = prediction.outputs
    classes = np.array(card.classes, str)
    columns: dict[str, Any] = {"prediction": outputs[:, 0]}
    if coverage and (bounds := bounds_of(card, prediction, coverage)) is not None:
        columns |= {"low": bounds[:, 0], "high": bounds[:, 1]}
    if card.classes:
        chances = softmax(outputs, 1)
        columns = {"risk": chances[:, 1]} if card.horizon else {}
        if threshold is not None or not card.horizon:
            columns["prediction"] = classes[decide(chances, card.event, threshold)]
        if not card.horizon:
            columns |= {f"probability_{name}": chances[:, k] for k, name in enumerate(classes)}
    columns["outside_support"] = [bool(names) for names in prediction.outside]
    if card.table:
        columns["outside_in"] = prediction.outside
    return pd.DataFrame(columns)


def _reasons(model: Model, prediction: Prediction, count: int) -> pd.DataFrame:
    def of_part(start: int) -> pd.DataFrame:
        rows = slice(start, start + EXPLAINED_AT_ONCE)
        return main_reasons(explain(model, prediction, rows), count)

    starts = range(0, len(prediction.outputs), EXPLAINED_AT_ONCE)
    parts = ({number: of_part(start)} for number, start in enumerate(starts))
    return pd.concat(collect(parts, len(starts), "explaining"), ignore_index=True)
