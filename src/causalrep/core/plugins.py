"""Packages in which adding a file adds a choice."""

import importlib
import pkgutil
from types import ModuleType

from causalrep.core.config import suggest
from causalrep.core.errors import ConfigError


def find_module(package: str, name: object, where: str) -> ModuleType:
    """The module of that name. Files that start with an underscore are shared code, not choices."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = [module.name for module in modules if not module.name.startswith("_")]
    if name not in names:
        raise ConfigError(f"{where}: unknown name {name!r}. {suggest(name, names)}")
    return importlib.import_module(f"{package}.{name}")
