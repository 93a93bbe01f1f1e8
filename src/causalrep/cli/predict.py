"""`causalrep predict`, for a table, for images or for their embeddings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from causalrep.cli.request import read_sets
from causalrep.cli.terminal import say, warn
from causalrep.core.config import parse
from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.files import check_file, sheet_bytes, write_file
from causalrep.core.names import find_name, match_names, spreadsheet_text
from causalrep.data.embeddings import is_embeddings, read_inputs
from causalrep.data.images.decoding import Scales, complete_scales, decode, scale_warnings
from causalrep.data.images.files import ImageFile, find_files
from causalrep.data.images.listed import files_in_table
from causalrep.data.images.store import FeatureSettings, ImageIndex
from causalrep.data.tables.labels import labels
from causalrep.data.tables.options import FileOptions
from causalrep.data.tables.reading import FILE, Roles, lined_up, read_new_rows, read_table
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


def run_predict(
    folder: Path,
    data: Path,
    out: Path,
    sets: list[str],
    image: str = "",
    keep: Sequence[str] = (),
    threshold: float | None = None,
    coverage: float | None = None,
    reasons: int = 0,
    by_equation: bool = False,
) -> None:
    """Write a row of `out` for each row of `data`, with so many `reasons`."""
    model = as_equation(read_model(folder)) if by_equation else read_model(folder)
    if reasons:
        check_explainable(model.card)
    check_threshold(model.card.classes, threshold)
    warnings = [] if coverage is None else check_intervals(model.card, coverage)
    if out.resolve() == data.resolve():
        raise DataError(f"{out} is the input. Give a new file as --out.")
    check_file(out)
    if not data.exists():
        raise DataError(f"There is no file or folder {data}.")
    lists_images = bool(image) and not model.card.table
    kept = _read_kept(model, data, image, keep, sets) if keep or lists_images else pd.DataFrame()
    prediction, names, is_data = _predict(model, data, image, sets)
    rows = _rows(model, prediction, names, threshold, coverage)
    if reasons:
        rows = rows.join(_reasons(model, prediction, reasons))
    if lists_images:  # An image that was skipped keeps its row, with no prediction.
        rows = rows.set_axis(np.flatnonzero(kept.index.isin(names))).reindex(range(len(kept)))
        rows["file"] = [spreadsheet_text(name) for name in kept.index]
    rows = _beside(rows, kept)
    if is_data is not None:
        rows = lined_up(rows, is_data)
    with working("writing"):
        write_file(out, sheet_bytes(rows.to_csv(index=False, lineterminator="\n")))
    warnings += prediction.warnings
    if outside := sum(map(bool, prediction.outside)):
        warnings.append(
            f"{outside:,} rows lie outside the training support: see the column outside_support."
        )
    warn(warnings)
    if threshold is not None:
        event = model.card.classes[model.card.event]
        say([f"The prediction is '{event}' where its probability is at least {threshold:g}."])
    print(f"Wrote {len(prediction.outputs):,} predictions to {out}")


def predict_rows(model: Model, data: Path, image: str, sets: list[str]) -> tuple[Prediction, Any]:
    """Return the predictions for `data`, and each row's file if it is a folder or lists images."""
    return _predict(model, data, image, sets)[:2]


def _predict(
    model: Model, data: Path, image: str, sets: list[str]
) -> tuple[Prediction, Any, Array | None]:
    """Also mark which of a table's rows are data, and so have a prediction."""
    if not model.card.table:
        return *predict_images(model, data, image, sets), None
    if image or is_embeddings(data):
        raise DataError("This model reads a table's columns, and takes no images or embeddings.")
    return _predict_table(model, data, sets)


def _predict_table(model: Model, data: Path, sets: list[str]) -> tuple[Prediction, Any, Array]:
    card = model.card
    assert card.table
    read_sets(sets, FileOptions.model_fields.keys() - {"types"})  # The model settles the types.
    options = file_options(model, sets)
    with working("predicting"):
        read = [*card.needed, *model.shortcut_columns]
        frame, is_data, warnings = read_new_rows(data, options, card.table, read, card.files)
        prediction = model.predict(frame)
    prediction = replace(prediction, warnings=warnings + prediction.warnings)
    return prediction, frame.get(FILE), is_data


def file_options(model: Model, sets: list[str]) -> FileOptions:
    """Return how a new table is read: as `sets` say, and with training's missing marks."""
    given = read_sets(sets, [*FileOptions.model_fields, *DECODING_KEYS])
    for_table = {key: value for key, value in given.items() if key not in DECODING_KEYS}
    return parse(FileOptions, for_table, "--set", FileOptions(missing=model.card.files.missing))


def _read_kept(
    model: Model, data: Path, image: str, keep: Sequence[str], sets: list[str]
) -> pd.DataFrame:
    """Return the columns to keep, as trimmed text. A table of images is indexed by its paths."""
    if not (model.card.table or image):
        raise DataError("--keep copies a table's column, but DATA is not read as a table.")
    text = [*keep, *filter(None, [image])]
    inputs = [field.name for field in model.card.table.fields] if model.card.table else []
    others = set(inputs) - set(match_names(text, inputs).values())
    roles = Roles(text=text, skip=others, only_expected=True)
    options = file_options(model, sets).model_copy(update={"missing": []})
    frame = read_table(data, options, [*inputs, *text], roles).frame
    kept = frame[list(dict.fromkeys(find_name(name, frame, "column") for name in keep))]
    return kept.set_index(frame[find_name(image, frame, "column")]) if image else kept


def _beside(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    """Add the kept columns. One with the name of an output column gets `input_` in front."""
    for name, column in kept.items():
        heading = spreadsheet_text(name)
        while heading in rows:
            heading = f"input_{heading}"
        rows[heading] = [spreadsheet_text(text) for text in labels(column)]
    return rows


def _rows(
    model: Model,
    prediction: Prediction,
    files: Any,
    threshold: float | None,
    coverage: float | None,
) -> pd.DataFrame:
    outputs = prediction.outputs
    classes = [str(name) for name in model.card.classes]
    columns: dict[str, Any] = {"prediction": outputs[:, 0]}
    if coverage and (bounds := bounds_of(model.card, prediction, coverage)) is not None:
        columns |= {"low": bounds[:, 0], "high": bounds[:, 1]}
    if model.card.horizon:
        columns = {"risk": softmax(outputs, 1)[:, 1]}
        if threshold is not None:
            columns["prediction"] = np.where(columns["risk"] >= threshold, classes[1], classes[0])
    elif classes:
        written = np.array([spreadsheet_text(name) for name in classes], object)
        columns["prediction"] = written[decide(softmax(outputs, 1), model.card.event, threshold)]
        for name, probabilities in zip(classes, softmax(outputs, 1).T, strict=True):
            columns[f"probability_{name}"] = probabilities
    columns["outside_support"] = [bool(names) for names in prediction.outside]
    if model.card.table:
        columns["outside_in"] = [spreadsheet_text(names) for names in prediction.outside]
    if files is not None:
        columns["file"] = [spreadsheet_text(name) for name in files]
    return pd.DataFrame(columns)


def _reasons(model: Model, prediction: Prediction, count: int) -> pd.DataFrame:
    starts = range(0, len(prediction.outputs), EXPLAINED_AT_ONCE)
    parts = (
        {
            number: main_reasons(
                explain(model, prediction, slice(start, start + EXPLAINED_AT_ONCE)), count
            )
        }
        for number, start in enumerate(starts)
    )
    table = pd.concat(collect(parts, len(starts), "explaining"), ignore_index=True)
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].map(spreadsheet_text)
    return table


def predict_images(
    model: Model, data: Path, column: str, sets: list[str]
) -> tuple[Prediction, list[str] | None]:
    """Return the predictions, and the images' names.

    `data` is a folder of images, a table with their paths in `column`, or embeddings.
    """
    card = model.card
    if len(card.shape) == 1:
        read_sets(sets, [])
        return _predict_embeddings(model, data), None
    side = card.shape[-1]
    if card.shape != [3, side, side] or not (data.is_dir() or column):
        raise DataError(
            f"This model takes images of shape {card.shape}. DATA should be a folder of such "
            "images, or a table of their paths, with --image."
        )
    given = read_sets(sets, [*DECODING_KEYS, *(FileOptions.model_fields if column else ())])
    values = {key: given.pop(key) for key in DECODING_KEYS if key in given}
    settings = parse(FeatureSettings, {"size": side, "page": card.page} | values, "--set")
    with working("listing images"):
        if column:
            files, warnings = files_in_table(data, column, parse(FileOptions, given, "--set"))
        else:
            files, warnings = find_files(data), []
    images, index = check_images(files, settings)
    scales, of_scales = _scales(card, index)
    prediction = _predict_files(model, images, settings, scales)
    warnings += [*index.warnings, *of_scales, *prediction.warnings]
    return replace(prediction, warnings=warnings), index.names


def _scales(card: Card, index: ImageIndex) -> tuple[Scales | None, list[str]]:
    """Return the scales on which the model reads these images, and warnings of them."""
    ranges = index.named_ranges()
    if card.intensity is None and not index.intensity:
        warning = (
            f"This model stores no intensity scale, so each of {len(ranges):,} images of more than "
            "8 bits is scaled on its own. Fit it again, or set `intensity`, to give them one scale."
        )
        return None, [warning] if ranges else []
    known = (card.intensity or {}) | index.intensity
    return complete_scales(known, ranges.values()), scale_warnings(known, ranges)


def _predict_files(
    model: Model, images: Sequence[ImageFile], settings: FeatureSettings, scales: Scales | None
) -> Prediction:
    # The parts are joined before they are adapted, whose warnings are of all the rows together.
    as_fitted = ready_to_adapt(model)

    def predict(files: Sequence[ImageFile]) -> Prediction:
        pixels = [decode(each, settings.size, scales, settings.page) for each in files]
        return as_fitted.predict(np.stack(pixels))

    parts = parts_of(images)
    finishing = ({part.number: predict(part.images)} for part in parts)
    found = collect(finishing, len(parts), "predicting")
    outside = [name for each in found for name in each.outside]
    outputs = np.concatenate([each.outputs for each in found])
    shortcuts = [each.shortcut for each in found if each.shortcut is not None]
    shortcut = np.concatenate(shortcuts) if shortcuts else None
    return replace(model.finished(outputs - model.card.target_offset, shortcut), outside=outside)


def _predict_embeddings(model: Model, data: Path) -> Prediction:
    (width,) = model.card.shape
    if not is_embeddings(data):
        raise DataError(
            f"This model takes embeddings of {width:,} features. DATA should be an .npz file that "
            "holds them as x."
        )
    with working("predicting"):
        x = read_inputs(data)
        if x.shape[1] != width:
            raise DataError(
                f"{data}: x has {x.shape[1]:,} features, and the model takes {width:,}."
            )
        return model.predict(x)
