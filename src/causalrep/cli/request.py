"""What `fit` and `init` were asked for, checked before any data is read; and reading that data."""

import csv
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import ConfigDict
from ruamel.yaml import YAMLError

from causalrep.cli import OPTIONS, flag_of, say, warn
from causalrep.core.config import Fraction, Settings, merge, nested, parse, suggest
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name
from causalrep.data.embeddings import EmbeddingOptions, is_embeddings, read_embeddings
from causalrep.data.follow_up import Horizon, with_status
from causalrep.data.images.files import Listing, list_folder
from causalrep.data.images.listed import list_table, path_column_warnings
from causalrep.data.images.store import FeatureSettings
from causalrep.data.overview import Overview, describe
from causalrep.data.own import split_domains
from causalrep.data.tables.files import table_files
from causalrep.data.tables.options import FileOptions, TableOptions
from causalrep.data.tables.reading import read_task
from causalrep.data.task import Task
from causalrep.fit.estimator import check_storable
from causalrep.pipeline.study import from_yaml
from causalrep.report.overview import brief
from causalrep.report.parts import Site
from causalrep.workflow.cross_validation import domain_word
from causalrep.workflow.fitting import (
    ModelSettings,
    check_request,
    check_takes_shortcut,
    check_task,
    fewest_domains,
)
from causalrep.workflow.progress import working
from causalrep.workflow.subgroups import subgroup_values

TEXT_KEYS = ("sheet", "delimiter", "encoding")  # Their values are not read as YAML.
TABLE_KEYS = (*FileOptions.model_fields, "task", "text")
IMAGE_KEYS = ("backbone", "size", "skip_unreadable", "page", "intensity")

TABLE = "a table of inputs"
LISTED = "a table of images' paths"
EMBEDDINGS = "x, y and domain"
FOLDER = "domain/class/image"
# The forms of DATA that take each option. Only a table has columns to name.
TAKEN_BY = {
    **dict.fromkeys(["target", "domain", "drop", "image", "by"], (TABLE, LISTED)),
    **dict.fromkeys(["group", "shortcut"], (TABLE, LISTED, EMBEDDINGS)),
    **dict.fromkeys(["inputs", "time", "status", "horizon"], (TABLE,)),
}


def read_sets(pairs: Sequence[str], known: Iterable[str]) -> dict[str, Any]:
    """Return KEY=VALUE pairs as nested settings.

    A value is YAML, except that `missing` is text, and may be repeated.
    """
    values: dict[str, Any] = {}
    given = set()
    for pair in pairs:
        path, equals, text = pair.partition("=")
        first, _, rest = path.strip().partition(".")
        if not equals:
            raise ConfigError(f"--set takes KEY=VALUE, got '{pair}'.")
        if first not in known:
            raise ConfigError(f"--set: unknown key '{first}'. {suggest(first, known)}")
        if first == "missing" and not text.startswith(("[", "{")):
            values["missing"] = _with_mark(values.get("missing", {}), rest or "*", text)
            continue
        if path.strip() in given:
            raise ConfigError(f"--set {path} was given twice, last as '{text}'. Give it once.")
        given.add(path.strip())
        if first == "types" and rest:  # A column's name may hold dots.
            values = merge(values, {first: {rest: text.strip()}})
            continue
        try:
            value = text if first in TEXT_KEYS else from_yaml(text)
        except YAMLError:
            raise ConfigError(f"--set {path}: cannot read the value '{text}'.") from None
        values = merge(values, nested(path.strip(), value))
    return values


def _with_mark(marks: Any, column: str, mark: str) -> dict[str, list[str]]:
    by_column = parse(FileOptions, {"missing": marks}, "--set").missing
    by_column = {"*": by_column} if isinstance(by_column, list) else by_column
    return by_column | {column: [*by_column.get(column, []), mark]}


def taken(values: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Remove these keys from the settings, and return those that were there."""
    return {key: values.pop(key) for key in keys if key in values}


class ReportSettings(Settings):
    """What the report covers.

    Attributes
    ----------
    in_turn : bool
        Whether each training domain is held out in turn, which costs a fit apiece.
    event : str, optional
        Of two classes, the one whose risk is reported.
    threshold : float, optional
        The risk from which a row counts as positive.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    in_turn: bool = True
    event: str | bool | None = None
    threshold: Fraction | None = None


class Request:
    """The arguments of `fit` or `init`.

    Attributes
    ----------
    reading, decoding, settings : dict
        The values that say how to read a table or embeddings, how images become rows, and how to
        fit.
    table : TableOptions or None
        None for a folder of images, and for embeddings.
    horizon : Horizon or None
        Given if the target is a time to event.
    """

    def __init__(self, args: Namespace) -> None:
        self.args = args
        form = _form_of(args)
        self.has_images = form in (LISTED, FOLDER)
        keys = {FOLDER: (), EMBEDDINGS: ("task",)}.get(form, TABLE_KEYS)
        known = [*keys, *ModelSettings.model_fields, *ReportSettings.model_fields]
        self.settings = read_sets(args.set, [*known, *(IMAGE_KEYS if self.has_images else ())])
        self.reading = taken(self.settings, keys)
        self.decoding = taken(self.settings, IMAGE_KEYS)
        parse(FeatureSettings, self.decoding, "--set")
        self.report = parse(
            ReportSettings, taken(self.settings, ReportSettings.model_fields), "--set"
        )
        check_request(args.method, self.settings)
        if (estimator := parse(ModelSettings, self.settings).for_method.estimator) is not None:
            check_storable(estimator)
        if args.shortcut:
            check_takes_shortcut(args.method)
        self.fewest_domains = fewest_domains(args.method, bool(args.shortcut))

        self.horizon = None
        if args.status:
            self.horizon = Horizon.of(args.horizon, args.status, self.report.event)
            self.report = self.report.model_copy(update={"event": None})
            self.reading["task"] = "regression"
        columns = {
            key: getattr(args, key) for key in ("target", "domain", "drop", "group", "shortcut")
        }
        columns["trust"] = [*args.trust, *self.settings.pop("trust", [])]
        columns["inputs"] = args.inputs and [
            *_split_names(args.inputs),
            *filter(None, [args.status]),
        ]
        self.reading = {key: value for key, value in columns.items() if value} | self.reading
        self.table = parse(TableOptions, self.reading, "--set") if form in (TABLE, LISTED) else None

    def domains(self, task: Task) -> tuple[list[str], list[str]]:
        """Return the training domains, which must have enough to fit on, and the test domains."""
        trained, test = split_domains(task.domains, self.args.test_domain, self.fewest_domains)
        check_task(task.within(trained), self.fewest_domains)
        return trained, test

    def read_rows(self) -> Task:
        """Read a table, or embeddings."""
        args = self.args
        with working("reading"):
            if not self.table:
                options = parse(EmbeddingOptions, self.reading, "--set")
                return read_embeddings(args.data, options, args.test_domain)
            task = read_task(args.data, self.table, args.test_domain, time=args.time)
            if args.by:
                task = replace(task, subgroups=subgroup_values(self.read_subgroups()))
        if self.horizon:
            task = with_status(task, self.horizon, args.test_domain)
        # At once, since a fit without the images may be refused, or be a long wait for nothing.
        warn(path_column_warnings(task.inputs))
        return task

    def show(self, task: Task) -> Overview:
        """Print what was read, and its warnings. Refuse it here, before any work is started."""
        _, test = self.domains(task)
        with working("checking"):
            overview = describe(task, test, "images" if self.has_images else "rows", refuse=True)
        warn(text for text in overview.warnings if text == overview.confounding)
        say(brief(overview, Site.called(domain_word(task.reading))))
        warn(text for text in overview.warnings if text != overview.confounding)
        return overview

    def read_subgroups(self) -> pd.DataFrame:
        """Read the columns of `--by` for the task's rows, by their numbers or images' paths."""
        assert self.table
        args = self.args
        others = {"inputs": args.by, "drop": [], "group": "", "shortcut": ""}
        options = self.table.model_copy(update=others)
        paths = [args.image] if args.image else []
        frame = read_task(args.data, options, args.test_domain, paths, args.time).inputs
        if args.image:
            frame = frame.set_index(find_name(args.image, frame, "column"))
        return frame[list(dict.fromkeys(find_name(name, frame, "column") for name in args.by))]

    def list_images(self) -> Listing:
        """List the images of a folder, or of a table of paths."""
        args = self.args
        with working("listing images"):
            if self.table:
                return list_table(args.data, args.image, self.table, args.test_domain)
            return list_folder(args.data)


def _form_of(args: Namespace) -> str:
    """Tell what DATA is, and refuse an option that does not go with that."""
    if not args.data.exists():
        raise DataError(f"There is no file or folder {args.data}.")
    if is_embeddings(args.data):
        form = EMBEDDINGS
    elif table_files(args.data):
        form = LISTED if args.image else TABLE
    else:
        form = FOLDER
    for option, forms in TAKEN_BY.items():
        if form not in forms and getattr(args, option) != OPTIONS[option].default:
            raise ConfigError(
                f"{args.data} is read as {form}, so it takes no {flag_of(option)}. That goes with "
                f"{' or '.join(forms[:2])}."
            )
    if bool(args.status) != (args.horizon is not None):
        raise ConfigError("A time to event takes the time as --target, --status and --horizon.")
    if args.time and args.domain:
        raise ConfigError("--time stands in place of --domain. Give one of them.")
    return form


def _split_names(lists: Sequence[str]) -> list[str]:
    """Split at the commas. As in a CSV file, a name that holds one stands in double quotes."""
    rows = csv.reader((" ".join(each.split()) for each in lists), skipinitialspace=True)
    if not (names := [name for row in rows for name in row if name]):
        raise ConfigError("--inputs names no column.")
    return names
