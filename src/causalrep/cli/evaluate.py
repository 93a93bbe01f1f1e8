"""`causalrep evaluate`, and reading the targets, domains and groups of new rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalrep.cli.predict import file_options, predict_rows
from causalrep.cli.terminal import say, warn
from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.files import check_folder
from causalrep.core.names import find_name, first_few, match_names
from causalrep.data.embeddings import is_embeddings, read_column, read_inputs
from causalrep.data.follow_up import Horizon, outcomes, read_follow_up
from causalrep.data.images.files import list_folder, site_of
from causalrep.data.tables.columns import ColumnType
from causalrep.data.tables.labels import labels
from causalrep.data.tables.reading import FILE, Roles, read_table
from causalrep.data.targets import check_threshold, cluster_names, domain_names
from causalrep.data.task import Task
from causalrep.evaluate.held_out import HeldOut, Predicted, Standing
from causalrep.evaluate.metrics import RULES, adapted_selection, adapted_variant, with_variant
from causalrep.evaluate.performance import Performance
from causalrep.model.adapting import coded
from causalrep.model.card import Card
from causalrep.model.drift import are_training_rows, is_training_site
from causalrep.model.equation import as_equation
from causalrep.model.model import Model, Prediction, bounds_of
from causalrep.model.storage import read_model
from causalrep.report.overview import participants
from causalrep.report.sentences import opening
from causalrep.report.validation_page import render_validation, write_validation
from causalrep.workflow.progress import working
from causalrep.workflow.subgroups import subgroup_values

BY = "by "  # Stands before the name of a column of subgroups, among the truth's own columns.


class Columns(NamedTuple):
    """The columns that the user named.

    "" stands for the one of training, if there is one. A `target` of None is not read.
    """

    target: str | None
    domain: str = ""
    group: str = ""
    image: str = ""
    status: str = ""
    by: tuple[str, ...] = ()


def truth_in_table(model: Model, data: Path, columns: Columns, sets: list[str]) -> pd.DataFrame:
    """Return each row's `y`, its `domain` and any `group`, by its number or its image's path.

    `site` is what names its site, if anything does. That is the column of training where there is
    one, as the domains that the user asks for may be of another kind. Of a time to event, `y`
    is the time, and there is a `status`.
    """
    card = model.card
    targets = [] if columns.target is None else [columns.target or card.target]
    others = {
        "domain": columns.domain or card.domain_column,
        "group": columns.group or card.group_column,
    }
    text = list(filter(None, dict.fromkeys([*others.values(), card.domain_column, columns.image])))
    types = dict.fromkeys(targets, ColumnType("category" if card.classes else "number"))
    if targets and (horizon := horizon_of(card, columns)):
        targets.append(horizon.status)
        types = dict(zip(targets, [ColumnType("number"), ColumnType("category")], strict=True))
    roles = Roles(text=text, only_expected=True)
    options = file_options(model, sets)
    frame = read_table(
        data, options, [*targets, *text, *columns.by], roles, card.files, types
    ).frame
    truth = pd.DataFrame({"domain": frame.get(FILE, data.name)}, frame.index)
    for role, name in zip(("y", "status"), targets, strict=False):
        truth[role] = frame[find_name(name, frame, "column")]
    for role, name in others.items():
        # A new site's file often has no column that names it.
        if name and (getattr(columns, role) or match_names([name], frame)):
            truth[role] = frame[find_name(name, frame, "column")]
    for name in (find_name(each, frame, "column") for each in columns.by):
        if match_names([name], targets):
            raise ConfigError(f"'{name}' is the target, so it can be no subgroup.")
        truth[BY + name] = frame[name]
    if naming := match_names(filter(None, [card.domain_column, columns.domain]), frame):
        truth["site"] = frame[next(iter(naming.values()))]
    elif FILE in frame and not card.domain_column:  # Files named the training domains too.
        truth["site"] = frame[FILE]
    if columns.image:
        return truth.set_index(frame[find_name(columns.image, frame, "column")])
    return truth


def horizon_of(card: Card, columns: Columns) -> Horizon | None:
    """Return the horizon of a time to event, with the column that holds the status of new rows."""
    if not card.horizon:
        if columns.status:
            raise ConfigError("This model predicts no time to event, so it takes no --status.")
        return None
    if not (status := columns.status or card.horizon.status):
        raise ConfigError("This model predicts a time to event. Give --target and --status.")
    return card.horizon.model_copy(update={"status": status})


def follow_up_in(truth: pd.DataFrame, card: Card, columns: Columns) -> Array:
    """Return the follow-up in what `truth_in_table` read for a time to event."""
    horizon = horizon_of(card, columns)
    if not (horizon and "status" in truth):
        raise DataError("The times and the status of new rows are read from a table.")
    return read_follow_up(truth.y.rename(columns.target or card.target), truth.status, horizon)


def run_evaluate(
    folder: Path,
    data: Path,
    out: Path,
    columns: Columns,
    threshold: float | None,
    sets: list[str],
    by_equation: bool = False,
) -> None:
    """Score a stored model in each domain of `data`, and write the validation into `out`."""
    stored = read_model(folder)
    model = as_equation(stored) if by_equation else stored
    card = model.card
    check_threshold(card.classes, threshold)
    check_folder(out, "validation")
    if not data.exists():
        raise DataError(f"There is no file or folder {data}.")
    with working("reading"):
        truth = _read_truth(model, data, columns, sets)
    prediction, names = predict_rows(model, data, columns.image, sets)
    if not card.table and names is not None:  # An unreadable image may have been skipped.
        truth = truth[truth.index.isin(names)] if columns.image else truth.reindex(names)
    warnings = list(prediction.warnings)
    is_known = ((labels(truth.y) != "") & (labels(truth.domain) != "")).astype(bool)
    if not is_known.any():
        raise DataError(f"{data} has no row with both a target and a site.")
    if not is_known.all():
        warnings.append(f"{(~is_known).sum():,} rows lack a target or a site, and are left out.")
    # Of all the rows, as it refuses a file in which only the events have a time.
    follow_up = follow_up_in(truth, card, columns)[is_known] if card.horizon else None
    truth = truth[is_known]
    domain = domain_names(truth.domain)
    cohort = _cohort(card, prediction, is_known, truth, domain)
    weights = None
    if card.horizon and follow_up is not None:
        y, weights = outcomes(follow_up, card.horizon, domain)
        if not (is_followed := weights > 0).any():
            raise DataError(f"{data} has no row with both a time and a status.")
        if lost := (~is_followed).sum():
            warnings.append(f"{lost:,} rows lack a status or were censored before the horizon.")
        is_known[is_known] = is_followed
        censored = cohort.take(np.flatnonzero(~is_followed))
        cohort = replace(cohort.take(np.flatnonzero(is_followed)), censored=censored)
        truth, domain, y, weights = (each[is_followed] for each in (truth, domain, y, weights))
        classes: tuple[str, ...] = card.horizon.classes
    else:
        y, classes = coded(truth.y, card)
    if unknown := classes[len(card.classes) :]:
        warnings.append(f"The model never saw the class {first_few(unknown, 5)}.")
    outputs = prediction.outputs[is_known].astype(np.float64)
    bounds = bounds_of(card, prediction)
    bounds = None if bounds is None else bounds[is_known]
    by = subgroup_values(truth.filter(regex=f"^{BY}").rename(columns=lambda name: name[len(BY) :]))
    numbers = truth.index.to_numpy()
    rows = Predicted(outputs, y, weights, cohort.cluster, numbers, card.event, bounds, by)
    described = participants(replace(cohort, y=y, classes=classes), "These rows")
    name = card.method
    selection = RULES[""]
    if adaptation := card.adaptation:
        name = with_variant(name, adapted_variant(adaptation.labels))
        selection = adapted_selection(adaptation.labels)
    if adaptation or by_equation:  # Training rows are known by what the fitted model made of them.
        as_fitted = replace(stored, card=stored.card.model_copy(update={"adaptation": None}))
        outputs = predict_rows(as_fitted, data, columns.image, sets)[0].outputs[is_known]
    standings = _standings(stored.card, truth, domain, outputs)
    called = "the adapted model" if card.adaptation else "this model"
    held = HeldOut(
        {name: rows.parted(domain)},
        card.target,
        classes,
        standings=standings,
        adapted_on=_adapted_on(card),
        labels={name: "the equation" if by_equation else called},
        domain_column=columns.domain or card.domain_column,
        horizon=card.horizon.time if card.horizon else None,
    )
    performance = Performance(held)
    with working("writing"):
        page = render_validation(performance, warnings, threshold, described)
        write_validation(performance, page, out, selection)
    warn(warnings)
    private = f"{out} shows single rows, and any site with few events. Keep it private."
    say([*opening(performance), private, f"The report is {out / 'report.html'}"])


def _cohort(
    card: Card, prediction: Prediction, is_known: Array, truth: pd.DataFrame, domain: Array
) -> Task:
    """Return the known rows with their groups and any table's columns, and with no target yet."""
    inputs: Any = np.empty((len(truth), 0))
    if card.table:
        inputs = prediction.frame.drop(columns=FILE, errors="ignore")[is_known]
    cluster = cluster_names(truth.group) if "group" in truth else None
    return Task(inputs, np.zeros(len(truth), int), domain, target=card.target, cluster=cluster)


def _standings(
    card: Card, truth: pd.DataFrame, domain: Array, outputs: Array
) -> dict[str, Standing]:
    """Tell what part each domain had in the model, given that model's unadapted `outputs`."""
    members = pd.Series(domain).groupby(domain).indices
    if are_training_rows(card, outputs):
        return dict.fromkeys(members, Standing.TRAINED)
    known = {name for name, rows in members.items() if are_training_rows(card, outputs[rows])}
    site = labels(truth.site) if "site" in truth else np.full(len(truth), "", object)
    standings = {}
    for name, rows in members.items():
        sites = set(map(site_of, pd.unique(site[rows])))
        names = (sites - {""}) or {Path(name).stem}
        if name not in known and site_of(name) in known and not card.adaptation:
            standings[name] = Standing.SET_ASIDE
        elif name in known or any(is_training_site(card, each) for each in names):
            standings[name] = Standing.TRAINED
        elif card.adaptation:
            standings[name] = Standing.ADAPTED
        elif "" in sites or card.time_column or (len(card.domains) < 2 and not card.domain_column):
            standings[name] = Standing.UNKNOWN
    return standings


def _adapted_on(card: Card) -> str:
    if not (adaptation := card.adaptation):
        return ""
    sites = f" of {first_few(adaptation.sites, 5)}" if adaptation.sites else ""
    labelled = f"{adaptation.labels:,}" if adaptation.labels else "none"
    return f"{adaptation.rows:,} rows{sites}, {labelled} of them with a label"


def _read_truth(model: Model, data: Path, columns: Columns, sets: list[str]) -> pd.DataFrame:
    """Return each row's `y`, `domain`, and any `group` and `site`, by its number or name."""
    if columns.by and (is_embeddings(data) or not (model.card.table or columns.image)):
        raise ConfigError("--by names a column, so DATA must be a table, or list the images.")
    if is_embeddings(data):
        rows = len(read_inputs(data))
        arrays = {"y": "y", "domain": "domain"} | (
            {"group": columns.group} if columns.group else {}
        )
        table = pd.DataFrame({role: read_column(data, name, rows) for role, name in arrays.items()})
        return table.assign(site=table.domain)
    if model.card.table or columns.image:
        return truth_in_table(model, data, columns, sets)
    images = list_folder(data).images
    truth = [(image.label, image.domain, image.domain) for image in images]
    return pd.DataFrame(truth, [image.name for image in images], ["y", "domain", "site"])
