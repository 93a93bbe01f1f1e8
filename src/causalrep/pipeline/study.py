"""A study as params.yaml gives it: its settings, its draws of the data, and its runs."""

import copy
import functools
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from causalrep.core.config import Count, Natural, Settings, merge, nested, parse, suggest
from causalrep.core.errors import ConfigError
from causalrep.core.files import file_name, read_json
from causalrep.core.training import PredictorSettings
from causalrep.data.storage import has_pixels
from causalrep.methods import METHODS, PHASES, find_method
from causalrep.pipeline import PARAMS
from causalrep.workflow.workers import worker_count


def read_params(path: Path = PARAMS) -> dict[str, Any]:
    """Return the content of params.yaml."""
    try:
        params = copy.deepcopy(_parsed(path.read_bytes()))
    except DuplicateKeyError as error:
        line = error.problem_mark.line + 1
        key = error.problem.split('"')[1]
        raise ConfigError(f"{path}, line {line}: the key '{key}' is given twice.") from None
    except (OSError, YAMLError) as error:
        raise ConfigError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(params, dict):
        raise ConfigError(f"{path} should hold a mapping of keys to values.")
    return params


def from_yaml(text: str | bytes) -> Any:
    """Read YAML as DVC does. That is YAML 1.2, in which `NO` and `12:30` are text."""
    return YAML(typ="safe", pure=True).load(text)


_parsed = functools.lru_cache(maxsize=1)(from_yaml)  # A stage reads params.yaml more than once.


def as_yaml(values: Any) -> str:
    """Return values in the style in which `dvc exp run -S` would write them again."""
    writer = YAML()
    writer.representer.ignore_aliases = lambda value: True
    stream = io.StringIO()
    writer.dump(values, stream)
    return stream.getvalue()


def _mapping(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise ValueError("should be a mapping of keys to values ({} for none)")
    return value


def _distinct(items: list[Any]) -> list[Any]:
    for index, item in enumerate(items):
        if item in items[:index]:
            raise ValueError(f"{item!r} is listed twice")
    return items


def _plain(name: str) -> str:
    """Names become folders, and parts of DVC's commands and keys."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise ValueError("a name may hold only letters, digits, '_' and '-'")
    return name


def _plain_label(row: str) -> str:
    if "@" in row:
        _plain(row.partition("@")[2])
    return row


Distinct = AfterValidator(_distinct)
Name = Annotated[str, AfterValidator(_plain)]
Row = Annotated[str, AfterValidator(_plain_label)]  # A method or a baseline, and any `@label`.
Section = Annotated[dict[str, Any], BeforeValidator(_mapping)]


def base_name(row: str) -> str:
    """Return a method's or a baseline's name, without its `@label`."""
    return row.partition("@")[0]


class _Candidates(Settings):
    candidates: Annotated[list[Section], Field(min_length=1), Distinct]


class _Grid(Settings):
    grid: dict[str, Annotated[list[Any], Field(min_length=1), Distinct]]


def expand_grids(candidates: Any, where: str) -> list[dict[str, Any]]:
    """Replace each `grid`, a list of values for each dotted key, by all their combinations."""
    expanded = []
    for candidate in parse(_Candidates, {"candidates": candidates}, where).candidates:
        grid = parse(_Grid, {"grid": candidate.pop("grid", {})}, where).grid
        for values in itertools.product(*grid.values()):
            expanded.append(functools.reduce(merge, map(nested, grid, values), candidate))
    return expanded


class Point(Settings):
    """The sections that a point of a sweep may change."""

    data: Section = Field(default={})
    predictor: Section = Field(default={})
    identify: Section = Field(default={})
    discover: Section = Field(default={})
    fit: Section = Field(default={})


class Sections(Point):
    """The sections that `defaults` and a study share. Their plug-ins validate what they hold."""

    evaluate: Section = Field(default={})


class RunSettings(Settings):
    """A study's `runs`. Up to `stack` seeds of a small network train as one model."""

    seeds: Count = 3
    first_seed: Natural = 0
    stack: Count = 10
    sweep: dict[Name, Point] = Field(default={})
    leave_one_out: bool = False

    @property
    def points(self) -> list[str]:
        return list(self.sweep) or [""]

    @property
    def changes(self) -> dict[str, dict[str, Any]]:
        """What each point of the sweep changes, as params.yaml gives it."""
        return {name: point.model_dump(exclude_unset=True) for name, point in self.sweep.items()}


class AdaptSettings(Settings):
    """Which of a study's `methods` are adapted, if not all, and with how many `labels` in turn."""

    methods: Annotated[list[str], Distinct] = Field(default=[])
    labels: Annotated[list[Natural], Distinct] = Field(default=[0], min_length=1)


class Entry(Sections):
    """One study in params.yaml."""

    suite: str
    input: str = Field(min_length=1)
    runs: RunSettings = RunSettings()
    methods: Annotated[list[Row], Distinct] = Field(default=[])
    baselines: dict[Row, Section] = Field(default={})
    adapt: Annotated[AdaptSettings | None, BeforeValidator(_mapping)] = None


class Params(Settings):
    """The whole of params.yaml."""

    suites: Annotated[list[Name], Distinct]
    downloads: Annotated[list[str], Distinct]
    adaptations: Annotated[list[str], Distinct] = Field(default=[])
    features: dict[Name, Section]
    defaults: Sections
    studies: dict[Name, Entry]
    optional: dict[Name, Entry] = Field(default={})


class Draw(NamedTuple):
    """One draw of a study's data: any point of its sweep, a seed, and any domain that tests."""

    point: str
    seed: int
    fold: str = ""

    def __str__(self) -> str:
        fold = self.fold and f"testing on {self.fold}"
        return ", ".join(filter(None, [self.point, f"seed {self.seed}", fold]))

    @property
    def name(self) -> str:
        fold = self.fold and f"test_{file_name(self.fold)}"
        return ".".join(filter(None, [self.point, f"seed_{self.seed}", fold]))


@dataclass(frozen=True)
class Study:
    """A study's `entry` in params.yaml, with the `defaults`."""

    name: str
    entry: Entry
    defaults: Sections

    @classmethod
    def named(cls, name: str) -> "Study":
        params = parse(Params, read_params())
        if name not in params.studies:
            raise ConfigError(f"Unknown study '{name}'. {suggest(name, params.studies)}")
        return cls(name, params.studies[name], params.defaults)

    @property
    def runs(self) -> RunSettings:
        return self.entry.runs

    @functools.cached_property
    def draws(self) -> list[Draw]:
        """Those that the data stage built."""
        return [Draw(*draw) for draw in read_json(self.folder("built") / "draws.json")]

    def section(
        self, section: str, point: str = "", candidate: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Return a section's defaults under the values of the study, a point and a candidate."""
        places = [self.defaults, self.entry, *([self.runs.sweep[point]] if point else [])]
        layers = [*(getattr(place, section) for place in places), candidate or {}]
        values: dict[str, Any] = functools.reduce(merge, layers, {})
        if section in PHASES:
            values.pop("candidates", None)
        return values

    def predictor(
        self, point: str, values: Mapping[str, Any], where: str = ""
    ) -> tuple[PredictorSettings, dict[str, Any]]:
        """Return the study's predictor under any such key of `values`, and their other keys."""
        rest = dict(values)
        place = f"studies.{self.name}.predictor"
        predictor = parse(PredictorSettings, self.section("predictor", point), place)
        if "predictor" in rest:
            own = rest.pop("predictor")
            predictor = parse(PredictorSettings, own, f"{where}.predictor", predictor)
        return predictor, rest

    def listed(self, phase: str) -> Mapping[str, Any]:
        """Return the candidates that a phase's section lists, by row."""
        listed = getattr(self.entry, phase).get("candidates", {})
        if not isinstance(listed, Mapping):
            place = f"studies.{self.name}.{phase}.candidates"
            raise ConfigError(f"{place}: should map each method to a list, got {listed!r}")
        return listed

    def candidates(self, phase: str, row: str) -> list[dict[str, Any]]:
        """List the overrides that a row tries in a phase. With none listed, there is {}.

        A variant that lists none for its latents or its causes has those of its method, unless
        it runs another plug-in there.
        """
        listed = self.listed(phase)
        name = base_name(row)
        other = row in METHODS and getattr(METHODS[row], phase) != getattr(METHODS[name], phase)
        if row not in listed and phase != "fit" and not other:
            row = name
        if row not in listed:
            return [{}]
        return expand_grids(listed[row], f"studies.{self.name}.{phase}, for {row}")

    def method(self, row: str) -> str:
        """Return the method that a row runs. `name@label` with its own candidates runs `name`."""
        is_labelled = row not in METHODS and any(row in self.listed(phase) for phase in PHASES)
        return base_name(row) if is_labelled else row

    def repeats_phases(self, row: str) -> bool:
        """Whether a variant has the very latents and causes of its method's own row."""
        name = base_name(row)
        if name == row or name not in self.entry.methods:
            return False
        own, its = find_method(self.method(row)), find_method(name)
        return all(
            getattr(own, phase) == getattr(its, phase)
            and self.candidates(phase, row) == self.candidates(phase, name)
            for phase in ("identify", "discover")
        )

    def folder(self, kind: str) -> Path:
        return Path("data", kind, self.name)

    def built(self, draw: Draw) -> Path:
        return self.folder("built") / draw.name

    @property
    def metrics_file(self) -> Path:
        return Path("metrics", self.entry.suite, f"{self.name}.json")

    def finished_runs(self, kind: str, draw: Draw) -> dict[str, list["Run"]]:
        """Return one draw's runs in a stage's folder, by row."""
        by_row = defaultdict(list)
        for fields in read_json(self.folder(kind) / "runs.json"):
            if (run := Run(**fields)).draw == draw:
                by_row[run.method].append(run)
        return by_row

    def workers(self) -> int:
        """Return how many of its runs may go at once. Those on pixels may hold a backbone."""
        return worker_count(uses_backbone=has_pixels(self.built(self.draws[0])))


@dataclass(frozen=True)
class Run:
    """A method at one setting on one draw of the data, as far as it has come.

    `point`, `seed` and `fold` are those of its draw. `left_out` names a training domain that it
    does not see, to be validated there. `candidate` holds the index of the override that it took
    in each phase so far, and `settings` those overrides.
    """

    method: str
    point: str
    seed: int = 0
    fold: str = ""
    left_out: str = ""
    candidate: list[int] = field(default_factory=list)
    settings: list[dict[str, Any]] = field(default_factory=list)

    @property
    def draw(self) -> Draw:
        return Draw(self.point, self.seed, self.fold)

    @property
    def path(self) -> Path:
        """Its folder, within a stage's."""
        method = self.method.replace(":", ".")  # Windows allows no colon in a name.
        candidate = "_".join(map(str, self.candidate))
        without = f".without_{file_name(self.left_out)}" if self.left_out else ""
        return Path(self.draw.name, method, f"candidate_{candidate}{without}")

    def __str__(self) -> str:
        return self.describe(f"seed {self.seed}")

    def describe(self, seeds: str) -> str:
        """Return its name for a message, with these words for its seed."""
        details = [
            self.method,
            self.point,
            seeds,
            self.fold and f"testing on {self.fold}",
            *(str(override) for override in self.settings if override),
            self.left_out and f"without {self.left_out}",
        ]
        return ", ".join(filter(None, details))

    def branches(self, overrides: Iterable[dict[str, Any]]) -> list["Run"]:
        """Carry this run into its next phase, once for each candidate there."""
        return [
            replace(self, candidate=[*self.candidate, index], settings=[*self.settings, override])
            for index, override in enumerate(overrides)
        ]

    def after(self, phases: int) -> "Run":
        """Return the run that this one grew from, as it stood after its first `phases` phases."""
        return replace(self, candidate=self.candidate[:phases])
