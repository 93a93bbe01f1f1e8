"""One file per data set, found by name.

A source declares `Options`, and `build(options, seed) -> Benchmark`. One that needs a download names it in
`DOWNLOAD`, and its `build` takes that download's folder as a third argument.
"""

import importlib
import pkgutil
from types import ModuleType

from causalrep.core.config import suggest
from causalrep.core.errors import ConfigError


def find(name: object, where: str = "source") -> ModuleType:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise ConfigError(f"{where}: unknown source {name!r}. {suggest(name, names)}")
    return importlib.import_module(f"{__name__}.{name}")
