"""`causalrep evaluate` and `adapt`, which read the targets, sites and groups of new rows."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalrep.cli import say, warn
from causalrep.cli.predict import NewData
from causalrep.core.dataset import Array
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.files import check_folder, output_folder
from causalrep.core.names import first_few, match_names
from causalrep.data.follow_up import outcomes, read_follow_up
from causalrep.data.images.files import site_of
from causalrep.data.tables.labels import labels
from causalrep.data.tables.reading import FILE
from causalrep.data.targets import check_threshold, cluster_names, domain_names
from causalrep.data.task import Task
from causalrep.evaluate.held_out import HeldOut, Predicted, Standing
from causalrep.evaluate.metrics import RULES, adapted_selection, adapted_variant, with_variant
from causalrep.evaluate.performance import Performance
from causalrep.fit.estimator import sharing_warnings
from causalrep.model.adapting import (
    adapted,
    before_and_after,
    coded,
    partly_coded,
    partly_followed,
    ready_to_adapt,
)
from causalrep.model.card import Card
from causalrep.model.drift import are_training_rows, is_training_site
from causalrep.model.equation import as_equation
from causalrep.model.model import Prediction, bounds_of
from causalrep.model.storage import read_model, write_model
from causalrep.report.overview import participants
from causalrep.report.parts import REPORT
from causalrep.report.sentences import gain, opening
from causalrep.report.validation_page import render_adaptation, render_validation, write_validation
from causalrep.workflow.progress import working
from causalrep.workflow.subgroups import subgroup_values


def _named(card: Card, args: Namespace) -> list[str]:
    """List the columns, besides the inputs, that DATA may have."""
    usual = [args.target or card.target, card.domain_column, card.group_column]
    return [*usual, args.domain, args.group, args.status, *args.by]


def _truth(data: NewData, args: Namespace, target: str) -> pd.DataFrame:
    """Return each row's `y` if there is a `target`, and its `domain`, `group` and `site` if known.

    `site` is by the column of training where there is one, as the domains that the user asks for
    may be of another kind. Of a time to event, `y` is the time, and there is a `status`.
    """
    card, table = data.card, data.table
    truth = pd.DataFrame(index=data.rows)
    if target:
        truth["y"] = data.column(
            target, "number" if card.horizon or not card.classes else "category"
        )
    if args.status and not (target and card.horizon):
        raise ConfigError("--status goes with a model of a time to event, and with its --target.")
    if target and card.horizon:
        if not (table and (status := args.status or card.horizon.status)):
            raise ConfigError("This model predicts a time to event. Give a table, and --status.")
        truth["status"] = data.column(status, "category")

    def usual(name: str) -> str:
        """A new site's file often lacks the columns of training that name it and its groups."""
        return name if table and match_names([name], table.names) else ""

    site = usual(card.domain_column)
    # Files name the sites only if they did so in training.
    by_file = FILE if table and table.path.is_dir() else ""
    columns = {
        "domain": args.domain or site or (FILE if table else ""),
        "group": args.group or usual(card.group_column),
        "site": site or args.domain or ("" if card.domain_column else by_file),
    }
    return truth.assign(**{role: data.column(name) for role, name in columns.items() if name})


def _follow_up(truth: pd.DataFrame, card: Card, args: Namespace) -> Array:
    assert card.horizon
    horizon = card.horizon.model_copy(update={"status": args.status or card.horizon.status})
    return read_follow_up(truth.y.rename(args.target or card.target), truth.status, horizon)


def _subgroups(data: NewData, args: Namespace, target: str) -> pd.DataFrame:
    if not args.by:
        return pd.DataFrame(index=data.rows)
    if not data.table:
        raise ConfigError("--by names a column, so DATA must be a table, or list the images.")
    status = args.status or (data.card.horizon.status if data.card.horizon else "")
    if clash := match_names(args.by, [target, status]):
        raise ConfigError(f"'{min(clash)}' is the target, so it can be no subgroup.")
    return pd.DataFrame({data.table.find(name): data.column(name, None) for name in args.by})


def run_evaluate(args: Namespace) -> None:
    """Score a stored model in each domain of DATA, and write the validation."""
    stored = read_model(args.model)
    model = as_equation(stored) if args.equation else stored
    card = model.card
    check_threshold(card.classes, args.threshold)
    check_folder(args.out, "validation")
    data = NewData(card, args, _named(card, args), by_folders=True)
    target = args.target or (card.target if data.table else "y")
    truth = _truth(data, args, target)
    if "domain" not in truth:
        truth["domain"] = truth["site"] = data.column("domain")
    subgroups = _subgroups(data, args, target)[data.is_read]
    truth = truth[data.is_read]
    prediction = data.predict(model)
    warnings = list(prediction.warnings)
    is_known = ((labels(truth.y) != "") & (labels(truth.domain) != "")).astype(bool)
    if not is_known.any():
        raise DataError(f"{args.data} has no row with both a target and a site.")
    if not is_known.all():
        warnings.append(f"{(~is_known).sum():,} rows lack a target or a site, and are left out.")
    # Of all the rows, as it refuses a file in which only the events have a time.
    follow_up = _follow_up(truth, card, args)[is_known] if card.horizon else None
    truth = truth[is_known]
    domain = domain_names(truth.domain)
    cohort = _cohort(card, prediction, is_known, truth, domain)
    weights = None
    if card.horizon and follow_up is not None:
        y, weights = outcomes(follow_up, card.horizon, domain)
        if not (is_followed := weights > 0).any():
            raise DataError(f"{args.data} has no row with both a time and a status.")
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
    by = subgroup_values(subgroups[is_known])
    numbers = truth.index.to_numpy()
    rows = Predicted(outputs, y, weights, cohort.cluster, numbers, card.event, bounds, by)
    described = participants(replace(cohort, y=y, classes=classes), "These rows")
    name = card.method
    selection = RULES[""]
    if adaptation := card.adaptation:
        name = with_variant(name, adapted_variant(adaptation.labels))
        selection = adapted_selection(adaptation.labels)
    if (
        adaptation or args.equation
    ):  # Training rows are known by what the fitted model made of them.
        as_fitted = replace(stored, card=stored.card.model_copy(update={"adaptation": None}))
        outputs = data.predict(as_fitted).outputs[is_known]
    standings = _standings(stored.card, truth, domain, outputs)
    called = "the adapted model" if card.adaptation else "this model"
    held = HeldOut(
        {name: rows.parted(domain)},
        card.target,
        classes,
        standings=standings,
        adapted_on=_adapted_on(card),
        labels={name: "the equation" if args.equation else called},
        domain_column=args.domain or card.domain_column,
        horizon=card.horizon.time if card.horizon else None,
    )
    performance = Performance(held)
    with working("writing"):
        page = render_validation(performance, warnings, args.threshold, described)
        write_validation(performance, page, args.out, selection)
    warn(warnings)
    private = f"{args.out} shows single rows, and any site with few events. Keep it private."
    say([*opening(performance), private, f"The report is {args.out / REPORT}"])


def _cohort(
    card: Card, prediction: Prediction, is_known: Array, truth: pd.DataFrame, domain: Array
) -> Task:
    """Return the known rows with their groups and any table's columns, and with no target yet."""
    inputs: Any = np.empty((len(truth), 0))
    if card.table:
        inputs = prediction.frame[is_known]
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


def run_adapt(args: Namespace) -> None:
    """Write a model for the site that DATA is of."""
    model = read_model(args.model)
    card = model.card
    if args.out.resolve().is_relative_to(args.model.resolve()):
        raise DataError(f"--out would write over the model in {args.model}. Give a new folder.")
    check_folder(args.out, "adapted")
    if card.table and match_names([args.target], [field.name for field in card.table.fields]):
        raise ConfigError(f"'{args.target}' is one of the model's inputs, and so not the target.")
    data = NewData(card, args, _named(card, args))
    truth = _truth(data, args, args.target)[data.is_read]
    prediction = data.predict(ready_to_adapt(model))
    warnings = list(prediction.warnings)
    domain = list(labels(truth.domain)) if "domain" in truth else []
    if len(sites := sorted(set(domain) - {""})) > 1:
        warnings.append(
            f"These rows are of {len(sites):,} sites ({first_few(sites, 5)}), and count as one. "
            "Adapt to each by itself if they differ."
        )
    y = weights = None
    if args.target and card.horizon:
        y, weights = partly_followed(_follow_up(truth, card, args), card.horizon)
    elif args.target:
        y, of_labels = partly_coded(truth.y, card)
        warnings += of_labels
    local, adaptation = adapted(model, prediction, y, domain, weights)
    cluster = cluster_names(truth.group) if "group" in truth else None
    held = before_and_after(model, prediction, y, weights, cluster) if adaptation.changes else None
    if card.backbone:
        local.load_backbone()  # The folder holds its weights, so that it predicts with no network.
    with working("writing"), output_folder(args.out, "adapted") as folder:
        write_model(local, folder)
        render_adaptation(card.target, adaptation, held).write(folder)
    warn([*warnings, *sharing_warnings(card.notes)])
    say([*adaptation.account, *([gain(held)] if held else [])])
    say([f"The model is in {args.out}, and its report is {args.out / REPORT}"])
