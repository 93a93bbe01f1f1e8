"""One study's part of params.yaml, and where its files go."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from causalrep.core.config import Count, Natural, S, Settings, merge, nested, parse, suggest
from causalrep.core.errors import ConfigError
from causalrep.core.files import file_name, read_json
from causalrep.core.training import PredictorSettings
from causalrep.workflow.params import read_params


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
    """A study's `entry` in params.yaml, with the `defaults`. `root` is the project's folder."""

    name: str
    entry: Mapping[str, Any]
    defaults: Mapping[str, Any]
    root: Path = Path()

    @classmethod
    def named(cls, name: str) -> "Study":
        params = read_params()
        if name not in params["studies"]:
            raise ConfigError(f"Unknown study '{name}'. {suggest(name, params['studies'])}")
        return cls(name, params["studies"][name], params["defaults"])

    @property
    def runs(self) -> RunSettings:
        return parse(RunSettings, self.entry["runs"], f"studies.{self.name}.runs")

    @property
    def adapt(self) -> AdaptSettings | None:
        """None unless the study has that key."""
        if "adapt" not in self.entry:
            return None
        return parse(AdaptSettings, self.entry["adapt"], f"studies.{self.name}.adapt")

    @property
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
        """List the overrides that a method tries in a phase. With none listed, there is {}."""
        listed = self.entry[section].get("candidates", {}).get(method, [{}])
        return expand_grids(listed, f"studies.{self.name}.{section}.candidates.{method}")

    def folder(self, kind: str) -> Path:
        return self.root / "data" / kind / self.name
