"""From a study's `data` section to a benchmark."""

from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from causalrep.core.config import Fraction, Settings, parse
from causalrep.data import sources
from causalrep.data.benchmark import Benchmark


class SplitSettings(Settings):
    validation: Fraction = 0.2


class Recipe(NamedTuple):
    source: ModuleType
    options: Settings
    validation: float

    @property
    def download(self) -> str:
        return getattr(self.source, "DOWNLOAD", "none")

    def build(self, seed: int, raw: Path) -> Benchmark:
        folder = [] if self.download == "none" else [raw / self.download]
        return self.source.build(self.options, seed, *folder)


def read_recipe(values: Mapping[str, Any], where: str) -> Recipe:
    """`source` and `validation` are common to all. The other keys are that source's options."""
    options = dict(values)
    source = sources.find(options.pop("source", None), f"{where}.source")
    split = parse(SplitSettings, {key: options.pop(key) for key in ("validation",) if key in options}, where)
    return Recipe(source, parse(source.Options, options, where), split.validation)
