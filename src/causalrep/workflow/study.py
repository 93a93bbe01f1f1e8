"""One study's part of params.yaml, and where its files go."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import Field

from causalrep.core.config import Count, Natural, PredictorSettings, S, Settings, merge, parse, suggest
from causalrep.core.errors import ConfigError

PARAMS = Path("params.yaml")


def base_name(row: str) -> str:
    """A method's or a baseline's name, without its `@variant`."""
    return row.partition("@")[0]


class RunSettings(Settings):
    """`sweep` maps the name of each point to the sections that it overrides."""

    seeds: Count = 3
    first_seed: Natural = 0
    sweep: dict[str, dict[str, dict[str, Any]]] = Field(default={})
    leave_one_out: bool = False


class Draw(NamedTuple):
    """One drawing of a study's data: a point of its sweep (or ""), and a seed."""

    point: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.point}.seed_{self.seed}".lstrip(".")


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would keep the last of two equal keys without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise ConfigError(f"{PARAMS}, line {key.start_mark.line + 1}: the key '{key.value}' is given twice.")
        return super().construct_mapping(node, deep)


def read_params(path: Path = PARAMS) -> dict[str, Any]:
    try:
        params = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(params, dict):
        raise ConfigError(f"{path} should hold a mapping of keys to values.")
    return params


@dataclass(frozen=True)
class Study:
    name: str
    entry: Mapping[str, Any]
    defaults: Mapping[str, Any]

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
    def draws(self) -> list[Draw]:
        runs = self.runs
        seeds = range(runs.first_seed, runs.first_seed + runs.seeds)
        return [Draw(point, seed) for point in runs.sweep or [""] for seed in seeds]

    def values(self, section: str, point: str = "") -> dict[str, Any]:
        """A section's defaults, under the study's own values, under those of a point of its sweep."""
        swept = self.runs.sweep[point].get(section, {}) if point else {}
        return merge(merge(self.defaults.get(section, {}), self.entry[section]), swept)

    def settings(self, section: str, kind: type[S], point: str = "", candidate: Mapping[str, Any] | None = None) -> S:
        values = merge(self.values(section, point), candidate or {})
        values.pop("candidates", None)
        return parse(kind, values, f"studies.{self.name}.{section}")

    def predictor(
        self, point: str, values: Mapping[str, Any], where: str = ""
    ) -> tuple[PredictorSettings, dict[str, Any]]:
        """The study's predictor under any `predictor` key of `values`, and the rest of `values`."""
        rest, shared = dict(values), self.settings("predictor", PredictorSettings, point)
        return parse(PredictorSettings, rest.pop("predictor", {}), f"{where}.predictor", shared), rest

    def candidates(self, section: str, method: str) -> list[dict[str, Any]]:
        """The overrides that a method tries in a phase. With none listed it has one: no override."""
        return self.entry[section].get("candidates", {}).get(method, [{}])

    def folder(self, kind: str) -> Path:
        return Path("data", kind, self.name)
