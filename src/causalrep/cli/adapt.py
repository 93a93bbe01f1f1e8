"""`causalrep adapt`."""

from pathlib import Path, PurePosixPath

import pandas as pd

from causalrep.cli.evaluate import Columns, follow_up_in, truth_in_table
from causalrep.cli.predict import predict_rows
from causalrep.cli.terminal import say, warn
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.files import check_folder, output_folder
from causalrep.core.names import first_few, match_names
from causalrep.data.embeddings import is_embeddings, read_column
from causalrep.data.tables.labels import labels
from causalrep.data.targets import cluster_names
from causalrep.fit.estimator import sharing_warnings
from causalrep.model.adapting import (
    adapted,
    before_and_after,
    partly_coded,
    partly_followed,
    ready_to_adapt,
)
from causalrep.model.model import Model
from causalrep.model.storage import read_model, write_model
from causalrep.report.parts import REPORT, Page
from causalrep.report.sentences import gain
from causalrep.report.validation_page import render_adaptation
from causalrep.workflow.progress import working

FOLDER = "folder"  # As --target, it says that an image's class is the name of its folder.


def run_adapt(
    folder: Path, data: Path, out: Path, target: str, image: str, sets: list[str], status: str = ""
) -> None:
    """Write into `out` a model for the site that `data` is of."""
    model = read_model(folder)
    if out.resolve().is_relative_to(folder.resolve()):
        raise DataError(f"--out would write over the model in {folder}. Give a new folder.")
    check_folder(out, "adapted")
    if not data.exists():
        raise DataError(f"There is no file or folder {data}.")
    is_table = bool(model.card.table or image) and not is_embeddings(data)
    if target not in ("", FOLDER) and not (is_table or is_embeddings(data)):
        raise ConfigError(
            f"A folder of images has no columns. Give --target {FOLDER} if the images lie in "
            "folders that are named after their classes."
        )
    if model.card.table and match_names(
        [target], [field.name for field in model.card.table.fields]
    ):
        raise ConfigError(f"'{target}' is one of the model's inputs, so it cannot be the target.")
    columns = Columns(target or None, image=image, status=status)
    if status and not target:
        raise ConfigError("--status goes with --target, the column of the times.")
    truth = pd.DataFrame()
    if is_table:
        with working("reading"):
            truth = truth_in_table(model, data, columns, sets)
    prediction, names = predict_rows(ready_to_adapt(model), data, image, sets)
    domain = list(labels(truth.domain)) if "domain" in truth else []
    warnings = [*prediction.warnings, *_of_several_sites(domain)]
    y = weights = None
    if target and (horizon := model.card.horizon):
        y, weights = partly_followed(follow_up_in(truth, model.card, columns), horizon)
    elif target:
        if is_table:  # An unreadable image may have been skipped.
            values = truth.y[truth.index.isin(names)] if image else truth.y
        elif is_embeddings(data):
            values = read_column(data, target, len(prediction.outputs))
        else:
            values = pd.Series([PurePosixPath(name).parent.name for name in names])
        y, of_labels = partly_coded(values, model.card)
        warnings += of_labels
    local, adaptation = adapted(model, prediction, y, domain, weights)
    cluster = None
    if "group" in truth:
        cluster = cluster_names(truth.group[truth.index.isin(names)] if image else truth.group)
    held = before_and_after(model, prediction, y, weights, cluster) if adaptation.changes else None
    _write(local, render_adaptation(model.card.target, adaptation, held), out)
    warn([*warnings, *sharing_warnings(model.card.notes)])
    measured = [gain(held)] if held else []
    say(
        [*adaptation.account, *measured, f"The model is in {out}, and its report is {out / REPORT}"]
    )


def _of_several_sites(domain: list[str]) -> list[str]:
    sites = sorted(set(domain) - {""})
    if len(sites) < 2:
        return []
    return [
        f"These rows are of {len(sites):,} sites ({first_few(sites, 5)}), and count as one. "
        "Adapt to each by itself if they differ."
    ]


def _write(model: Model, page: Page, out: Path) -> None:
    if model.card.backbone:
        model.load_backbone()  # The folder holds its weights, so that it predicts with no network.
    with working("writing"), output_folder(out, "adapted") as folder:
        write_model(model, folder)
        page.write(folder)
