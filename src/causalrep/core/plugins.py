"""How a name finds its plug-in: in the project, in this package, or as `package.module:name`."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from causalrep.core.config import Settings, parse, suggest
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.suits import Suits, Traits

PROJECT_FOLDER = "plugins"


@dataclass(frozen=True)
class Kind:
    """A kind of plug-in: what it is called, where ours are, and the function that each has."""

    noun: str
    package: str
    function: str

    @property
    def folder(self) -> str:
        """The name of its folder, in this package and among a project's plug-ins."""
        return self.package.rpartition(".")[2] or self.function


IDENTIFIER = Kind("identifier", "causalrep.identify", "identify")
DISCOVERER = Kind("discoverer", "causalrep.discover", "discover")
FITTER = Kind("fitter", "causalrep.fit", "fit")
BASELINE = Kind("baseline", "causalrep.baselines", "fit")
SOURCE = Kind("data source", "causalrep.data.sources", "build")
PROPOSER = Kind("proposer", "", "propose")  # Only a project has any: `auto` imports ours.
KINDS = (IDENTIFIER, DISCOVERER, FITTER, BASELINE, SOURCE, PROPOSER)


class SharedOptions(Settings):
    """Options whose fields are keys of the phase's own section, which plug-ins can then share.

    Any other plug-in's options lie one level down, under the plug-in's name.
    """


@dataclass(frozen=True)
class Plugin:
    """A plug-in that was found. `home` is the module or class that holds its declarations."""

    kind: Kind
    name: str
    run: Callable[..., Any]
    home: Any

    @property
    def module(self) -> str:
        """The name of the module that its code starts from."""
        return self.home.__name__ if isinstance(self.home, ModuleType) else self.home.__module__

    @property
    def options_type(self) -> type[Settings]:
        return getattr(self.home, "Options", Settings)

    @property
    def stacks(self) -> bool:
        """Whether its seeds may train as one model, on the terms that the training loop states."""
        return getattr(self.home, "STACKS", False)

    @property
    def is_oracle(self) -> bool:
        """Whether it is handed the view of x that is free of the shortcut."""
        return getattr(self.home, "ORACLE", False)

    @property
    def keys(self) -> list[str]:
        """The keys of its phase's section that it reads."""
        if issubclass(self.options_type, SharedOptions):
            return list(self.options_type.model_fields)
        return [self.name.rpartition(":")[2]] if self.options_type.model_fields else []

    def options(self, section: Mapping[str, Any], where: str) -> Settings:
        """Pick its options out of its phase's section, and validate them."""
        given = {key: section[key] for key in self.keys if key in section}
        if issubclass(self.options_type, SharedOptions) or not given:
            return parse(self.options_type, given, where)
        (key,) = given
        return parse(self.options_type, given[key], f"{where}.{key}")

    def check_suits(self, traits: Traits) -> None:
        """Refuse data that it cannot take."""
        if objection := getattr(self.home, "SUITS", Suits()).objection(traits):
            raise DataError(f"The {self.kind.noun} '{self.name}' {objection}.")


def find(kind: Kind, name: object, where: str = "") -> Plugin:
    """Return the plug-in of this name. `where` is the name's place in the settings, for errors.

    A project's own comes first, so that no later release can take its name.
    """
    text = str(name)
    if text in project_names(kind):
        found = import_object(f"{PROJECT_FOLDER}.{kind.folder}.{text}", where)
    elif text in _listed(kind):
        found = pkgutil.resolve_name(f"{kind.package}.{_listed(kind)[text]}")
    elif text in _package_names(kind):
        found = importlib.import_module(f"{kind.package}.{text}")
    elif ":" in text:
        found = import_object(text, where)
    else:
        found = None
    if inspect.isfunction(found):
        return Plugin(kind, text, found, inspect.getmodule(found))
    if callable(getattr(found, kind.function, None)):
        return Plugin(kind, text, getattr(found, kind.function), found)
    place = f"{where}: " if where else ""
    if found is not None and text not in _package_names(kind):
        raise ConfigError(f"{place}the {kind.noun} '{text}' has no function `{kind.function}`.")
    raise ConfigError(f"{place}unknown {kind.noun} {name!r}. {suggest(name, names(kind))}")


def names(kind: Kind) -> list[str]:
    """List the plug-ins of a kind. This imports them all."""
    built_in = [
        name
        for name in _package_names(kind)
        if callable(vars(importlib.import_module(f"{kind.package}.{name}")).get(kind.function))
    ]
    return list(dict.fromkeys([*_listed(kind), *built_in, *project_names(kind)]))


def exists(kind: Kind, name: str) -> bool:
    """Whether a file or a folder of this name lies among the plug-ins of a kind."""
    return name in (*_listed(kind), *_package_names(kind), *project_names(kind))


def project_names(kind: Kind) -> list[str]:
    """List the plug-ins of a kind in the project that is the working folder."""
    folder = Path(PROJECT_FOLDER, kind.folder)
    return _module_names([str(folder.resolve())]) if folder.is_dir() else []


def _listed(kind: Kind) -> dict[str, str]:
    """Our plug-ins that share a file are listed by their package, each as `module:name`."""
    return getattr(importlib.import_module(kind.package), "BY_NAME", {})


@cache
def _package_names(kind: Kind) -> list[str]:
    return _module_names(importlib.import_module(kind.package).__path__)


def _module_names(folders: Iterable[str]) -> list[str]:
    """Files that start with an underscore are shared code, not plug-ins."""
    return [each.name for each in pkgutil.iter_modules(folders) if not each.name.startswith("_")]


def import_object(path: str, where: str = "") -> Any:
    """Import `package.module:name`, or a module, from the environment or the working folder."""
    if (project := str(Path.cwd())) not in sys.path:
        sys.path.append(project)
    importlib.invalidate_caches()  # The file may be newer than this process.
    try:
        return pkgutil.resolve_name(path if ":" in path else f"{path}:")
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        place = f"{where}: " if where else ""
        raise ConfigError(f"{place}cannot import '{path}': {error}") from None


def check_section(
    kind: Kind, section: Mapping[str, Any], where: str, used: Iterable[Plugin] = ()
) -> None:
    """Refuse a key of a phase's section that no plug-in reads, and any bad value.

    The plug-ins that are `used` are asked first, as importing all the others takes seconds.
    """
    plugins = list(used)
    if set(section) - {key for plugin in plugins for key in plugin.keys}:
        plugins += [find(kind, name) for name in names(kind)]
    known = {key for plugin in plugins for key in plugin.keys}
    for key in section:
        if key not in known:
            raise ConfigError(f"{where}: unknown key '{key}'. {suggest(key, known)}")
    # Plug-ins that share their options need them checked only once.
    for plugin in {(each.options_type, *each.keys): each for each in plugins}.values():
        if set(section) & set(plugin.keys):
            plugin.options(section, where)
