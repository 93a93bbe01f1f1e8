"""The data sets that a study can name.

A source is a file or a class with `Options` and `build(options, seed) -> Benchmark`. One that needs
a download names it in `DOWNLOAD`, and its `build` takes that download's folder as a third argument.
One that reads the study's `input` takes it there, and lists its `domains(options, input)`; while
its option `test` is empty, each of those is the test domain in turn. With
`overview(options, input)`, the report says what it read.

A file is found by its own name, and the classes are listed here.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from causalrep.core import plugins
from causalrep.core.config import Fraction, Settings, parse
from causalrep.core.plugins import Plugin
from causalrep.core.suits import Traits
from causalrep.data.benchmark import Benchmark
from causalrep.data.splits import training_rows

BY_NAME = {
    "colored_mnist": "coloured:ColoredMNIST",
    "colored_fashion": "coloured:ColoredFashion",
    "colored_mnist_clean": "coloured:CleanColoredMNIST",
    "marked_digits": "coloured:MarkedDigits",
    "colored_digits": "coloured:ColoredDigits",
    "table": "own:Table",
    "embeddings": "own:Embeddings",
    "images": "own:Images",
}


# From a study's `data` section to a benchmark

if TYPE_CHECKING:  # A simulation need not wait for the reader of tables to load.
    from causalrep.data.overview import Overview

NO_DOWNLOAD = "none"


class SplitSettings(Settings):
    validation: Fraction = 0.2


class Recipe(NamedTuple):
    """A source with its options, and the share of training rows that validate."""

    source: Plugin
    options: Settings
    validation: float

    @property
    def takes_input(self) -> bool:
        """Whether the source reads the study's `input`."""
        return len(inspect.signature(self.source.run).parameters) > 2

    @property
    def download(self) -> str | None:
        """The download that the source reads, or None if it reads whatever the study names."""
        return getattr(self.source.home, "DOWNLOAD", None if self.takes_input else NO_DOWNLOAD)

    @property
    def has_own_domains(self) -> bool:
        """Whether any of the source's domains can be made a test domain."""
        return hasattr(self.source.home, "domains")

    def folds(self, path: Path) -> list[str]:
        """List the domains that take turns as the test domain, or [""] if those are fixed."""
        in_turn = self.has_own_domains and not self._test
        return self.source.home.domains(self.options, path) if in_turn else [""]

    def build(self, seed: int, path: Path, fold: str = "", left_out: str = "") -> Benchmark:
        """Build the benchmark that tests on `fold`. A domain that is `left_out` is tested last."""
        test = [*([fold] if fold else self._test), *([left_out] if left_out else [])]
        changes = {"test": test, "left_out": left_out}
        options = self.options.model_copy(update=changes) if test else self.options
        return self.source.run(options, seed, *([path] if self.takes_input else []))

    def overview(self, path: Path) -> "Overview | None":
        """Describe what was read, if the source reads a user's files and says so."""
        describe = getattr(self.source.home, "overview", None)
        return describe(self.options, path) if describe else None

    def traits(self, path: Path) -> Traits | None:
        """Tell what the data is like. Of a download, only the source's `TRAITS` can tell."""
        if self.download not in (None, NO_DOWNLOAD):
            return getattr(self.source.home, "TRAITS", None)
        benchmark = self.build(0, path, self.folds(path)[0])
        traits = Traits.of(training_rows(benchmark, self.validation, 0))
        if benchmark.pixels:
            traits = replace(traits, inputs="pixels", values=0)
        views = [sample.oracle is not None for sample in benchmark.train.values()]
        return replace(traits, oracle_view=all(views))

    @property
    def _test(self) -> Sequence[str]:
        return getattr(self.options, "test", []) if self.has_own_domains else []


def read_recipe(values: Mapping[str, Any], where: str) -> Recipe:
    """Parse the section. `source` and `validation` are common to all; the rest are the source's."""
    options = dict(values)
    source = plugins.find(plugins.SOURCE, options.pop("source", None), f"{where}.source")
    common = {key: options.pop(key) for key in SplitSettings.model_fields if key in options}
    split = parse(SplitSettings, common, where)
    return Recipe(source, parse(source.options_type, options, where), split.validation)
