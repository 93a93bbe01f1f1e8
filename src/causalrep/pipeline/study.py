"""A study as params.yaml gives it: its settings, its draws of the data, and its runs."""

import functools
import io
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from causalrep.core.config import Count, Natural, S, Settings, merge, nested, parse, suggest
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.files import file_name, read_json
from causalrep.core.training import PredictorSettings
from causalrep.data.storage import has_pixels, load_training
from causalrep.methods import METHODS, PHASES, find_method
from causalrep.pipeline import PARAMS
from causalrep.workflow.workers import worker_count


def read_params(path: Path = PARAMS) -> dict[str, Any]:
    """Return the content of params.yaml."""
    try:
        params = from_yaml(path.read_bytes())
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


def as_yaml(values: Any) -> str:
    """Return values in the style in which `dvc exp run -S` would write them again."""
    writer = YAML()
    writer.representer.ignore_aliases = lambda value: True
    stream = io.StringIO()
    writer.dump(values, stream)
    return stream.getvalue()


def base_name(row: str) -> str:
    """A method's or a baseline's name, without its `@variant`."""
    return row.partition("@")[0]


def expand_grids(candidates: Any, where: str) -> list[dict[str, Any]]:
    """Replace each `grid`, a list of values for each dotted key, by all their combinations."""
    if not isinstance(candidates, list) or not all(
        isinstance(each, Mapping) for each in candidates
    ):
        raise ConfigError(f"{where}: should be a list of mappings, got {candidates!r}")
    expanded = []
    for candidate in map(dict, candidates):
        grid = candidate.pop("grid", {})
        if not isinstance(grid, Mapping) or not all(
            isinstance(values, list) and values for values in grid.values()
        ):
            raise ConfigError(
                f"{where}: a grid should map each key to a list of values, got {grid!r}"
            )
        for values in itertools.product(*grid.values()):
            expanded.append(functools.reduce(merge, map(nested, map(str, grid), values), candidate))
    return expanded


class RunSettings(Settings):
    """`sweep` maps the name of each point to the sections that it overrides.

    Up to `stack` seeds of a small network train as one model.
    """

    seeds: Count = 3
    first_seed: Natural = 0
    stack: Count = 10
    sweep: dict[str, dict[str, dict[str, Any]]] = Field(default={})
    leave_one_out: bool = False

    @property
    def points(self) -> list[str]:
        return list(self.sweep) or [""]

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


class AdaptSettings(Settings):
    """Which of a study's `methods` are adapted, if not all, and with how many `labels` in turn."""

    methods: list[str] = Field(default=[])
    labels: list[Natural] = Field(default=[0], min_length=1)


class Draw(NamedTuple):
    """One draw of a study's data: any point of its sweep, a seed, and any domain that tests."""

    point: str
    seed: int
    fold: str = ""

    def __str__(self) -> str:
        return ", ".join(
            filter(None, [self.point, f"seed {self.seed}", self.fold and f"testing on {self.fold}"])
        )

    @property
    def name(self) -> str:
        return ".".join(
            filter(
                None,
                [self.point, f"seed_{self.seed}", self.fold and f"test_{file_name(self.fold)}"],
            )
        )


@dataclass(frozen=True)
class Study:
    """A study's `entry` in params.yaml, with the `defaults`."""

    name: str
    entry: Mapping[str, Any]
    defaults: Mapping[str, Any]

    @classmethod
    def named(cls, name: str) -> "Study":
        params = read_params()
        if name not in params["studies"]:
            raise ConfigError(f"Unknown study '{name}'. {suggest(name, params['studies'])}")
        return cls(name, params["studies"][name], params["defaults"])

    @functools.cached_property
    def runs(self) -> RunSettings:
        return parse(RunSettings, self.entry["runs"], f"studies.{self.name}.runs")

    @property
    def adapt(self) -> AdaptSettings | None:
        """None unless the study has that key."""
        if "adapt" not in self.entry:
            return None
        return parse(AdaptSettings, self.entry["adapt"], f"studies.{self.name}.adapt")

    @functools.cached_property
    def draws(self) -> list[Draw]:
        """Those that the data stage built."""
        return [Draw(*draw) for draw in read_json(self.folder("built") / "draws.json")]

    def values(self, section: str, point: str = "") -> dict[str, Any]:
        """Return a section's defaults, under the study's values, under those of a point."""
        swept = self.runs.sweep[point].get(section, {}) if point else {}
        return merge(merge(self.defaults.get(section, {}), self.entry[section]), swept)

    def section(
        self, section: str, point: str = "", candidate: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Return a section as one run reads it: its `values` under that run's candidate."""
        values = merge(self.values(section, point), candidate or {})
        values.pop("candidates", None)
        return values

    def settings(
        self,
        section: str,
        kind: type[S],
        point: str = "",
        candidate: Mapping[str, Any] | None = None,
    ) -> S:
        """Return the same, validated by a class of settings."""
        return parse(
            kind, self.section(section, point, candidate), f"studies.{self.name}.{section}"
        )

    def predictor(
        self, point: str, values: Mapping[str, Any], where: str = ""
    ) -> tuple[PredictorSettings, dict[str, Any]]:
        """Return the study's predictor under any such key of `values`, and their other keys."""
        rest = dict(values)
        shared = self.settings("predictor", PredictorSettings, point)
        return parse(
            PredictorSettings, rest.pop("predictor", {}), f"{where}.predictor", shared
        ), rest

    def candidates(self, section: str, method: str) -> list[dict[str, Any]]:
        """List the overrides that a method tries in a phase. With none listed, there is {}.

        A variant that lists none for its latents or its causes has those of its method.
        """
        listed = self.entry[section].get("candidates", {})
        if method not in listed and section != "fit":
            method = base_name(method)
        where = f"studies.{self.name}.{section}.candidates.{method}"
        return expand_grids(listed.get(method, [{}]), where)

    def method(self, row: str) -> str:
        """Return the method that a row runs. `name@label` with its own candidates runs `name`."""
        sections = (self.entry[phase].get("candidates", {}) for phase in PHASES)
        is_labelled = row not in METHODS and any(row in listed for listed in sections)
        return base_name(row) if is_labelled else row

    def repeats_phases(self, row: str) -> bool:
        """Whether a variant has the very latents and causes of its method's own row."""
        name = base_name(row)
        if name == row or name not in self.entry["methods"]:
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

    def data(self, study: Study, oracle: bool = False) -> Dataset:
        """Read its training rows."""
        return load_training(study.built(self.draw), self.left_out, oracle)


def read_runs(folder: Path) -> list[Run]:
    """List the runs in a stage's folder."""
    return [Run(**run) for run in read_json(folder / "runs.json")]
