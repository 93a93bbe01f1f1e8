"""What a piece of work depends on. DVC's staleness and the kept runs both go by its fingerprint.

Work starts from a few modules: the pipeline's own, and those of the plug-ins that it names. It
depends on its settings, on those modules, and on all that they import, at any depth:

- A source file counts by its code, without comments and docstrings, and with the data files
  that lie beside it.
- An installed library counts by its version.
- A plug-in that finds others by name, as `plugins.find(IDENTIFIER, name)` does, depends on all the
  plug-ins of that kind.
- A module that sets `CHANGES_NO_RESULT`, such as the one that shows progress, does not count.
"""

import ast
import hashlib
import importlib.util
import json
import pkgutil
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from causalrep.core import plugins
from causalrep.core.files import files_below, sha256
from causalrep.version import VERSION

CHANGES_NO_RESULT = True

INSTALLED = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}


class Source(NamedTuple):
    """What a file's code comes to. `kinds` are the kinds of plug-in that it names."""

    digest: str
    imports: list[str]
    kinds: list[plugins.Kind]
    counts: bool


def fingerprint(modules: Iterable[str], settings: Any = None) -> str:
    """Return a hash that changes with anything that this work depends on, but its input files."""
    code = _code_digest(frozenset(modules), tuple(sys.path))
    weights = [content_digest(folder) for folder in dict.fromkeys(_backbone_folders(settings))]
    return digest([code, settings, weights])


@cache
def _code_digest(modules: frozenset[str], search_path: tuple[str, ...]) -> str:
    files, libraries = imported(modules)
    versions = {name: library_version(name) for name in libraries}
    # We cannot follow the imports of a plug-in that is installed, and it may call us.
    ours = VERSION if any(name.partition(".")[0] in libraries for name in modules) else None
    return digest([source_digest(files), versions, ours])


def digest(value: Any) -> str:
    """Return a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:20]


def content_digest(path: Path) -> str:
    """Return a hash of a file or a folder, wherever it lies."""
    return digest({file.relative_to(path).as_posix(): sha256(file) for file in files_below(path)})


def source_digest(files: Mapping[str, Path]) -> str:
    """Return a hash of these modules' code, and of the data files in their packages' folders."""
    code = {name: _read(path, _package(name, path)).digest for name, path in files.items()}
    folders = {_package(name, path): path.parent for name, path in files.items()}
    data = {package: _data_digests(folder) for package, folder in folders.items() if package}
    return digest([code, data])


def imported(modules: Iterable[str]) -> tuple[dict[str, Path], list[str]]:
    """Follow these modules' imports. Return the files by module name, and the libraries."""
    files = {}
    libraries = set()
    search_path = tuple(sys.path)
    # The pipeline finds plug-ins by name too, but only those that the work lists.
    waiting = [(name, not name.startswith("causalrep.pipeline")) for name in modules]
    seen = set()
    while waiting:
        name, is_plugin = entry = waiting.pop()
        if entry in seen:
            continue
        seen.add(entry)
        top = name.partition(".")[0]
        if top == "__main__" or top in sys.stdlib_module_names:
            continue
        if not _roots(top, search_path):
            libraries.add(top)
            continue
        reached = [name.rpartition(".")[0]] if name != top else []
        if path := _source_file(name, search_path):
            source = _read(path, _package(name, path))
            if source.counts:
                files[name] = path
                reached += source.imports
            if is_plugin and name != plugins.__name__:
                reached += [module for kind in source.kinds for module in modules_of(kind)]
        waiting += [(module, is_plugin) for module in reached]
    return dict(sorted(files.items())), sorted(libraries)


def modules_of(kind: plugins.Kind) -> list[str]:
    """List the modules of all the plug-ins of a kind: ours, and the project's."""
    folders = importlib.import_module(kind.package).__path__ if kind.package else []
    ours = [f"{kind.package}.{module.name}" for module in pkgutil.iter_modules(folders)]
    return ours + [plugins.find(kind, name).module for name in plugins.project_names(kind)]


@cache
def library_version(name: str) -> list[str]:
    """Return the version of each installed package that has this import name."""
    # A build's label, as in torch 2.6+cpu, is left out, so that two machines can share results.
    return sorted({each.version.partition("+")[0] for each in _distributions()[name]})


@cache
def _distributions() -> dict[str, list[metadata.Distribution]]:
    """As `metadata.packages_distributions`, which takes seconds to make a path of each file."""
    found = defaultdict(list)
    for distribution in metadata.distributions():
        listing = distribution.read_text("top_level.txt") or distribution.read_text("RECORD")
        for name in set(re.findall(r"^\w+", listing or "", re.MULTILINE)):
            found[name].append(distribution)
    return found


def _package(module: str, path: Path) -> str:
    """Return the name of the package whose folder holds this module's file."""
    return module if path.name == "__init__.py" else module.rpartition(".")[0]


@cache
def _source_file(name: str, search_path: tuple[str, ...]) -> Path | None:
    top, *below = name.split(".")
    stems = [root.joinpath(*below) for root in _roots(top, search_path)]
    paths = (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")))
    return next((path for path in paths if path.is_file()), None)


@cache
def _roots(top: str, search_path: tuple[str, ...]) -> list[Path]:
    """Return where a top-level package or module lies, unless it is another installed package."""
    spec = importlib.util.find_spec(top)
    if spec is None:
        return []
    roots = [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""]]
    return [
        root for root in roots if top == "causalrep" or not any(map(root.is_relative_to, INSTALLED))
    ]


@cache  # So a long-lived worker reports the code that it runs, and not a later edit.
def _read(path: Path, package: str) -> Source:
    return _parse(path.read_bytes(), package)


@cache
def _parse(text: bytes, package: str) -> Source:
    tree = ast.parse(text)
    imports = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            # A name after `import` may be a module too.
            imports += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # A docstring.
    code = "\n".join(line for line in ast.unparse(tree).split("\n") if line.strip(' "'))
    words = set(re.findall(r"\b[A-Z_]{3,}\b", code))
    named = [value for name, value in vars(plugins).items() if name in words]
    kinds = [value for value in named if isinstance(value, plugins.Kind)]
    counts = "CHANGES_NO_RESULT = True" not in code.split("\n")
    return Source(digest(code), imports, kinds, counts)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree's statements, passing over what only a type checker reads."""
    yield node
    for child in ast.iter_child_nodes(node):
        for_checker = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
        if not (for_checker or isinstance(child, ast.expr)):
            yield from _statements(child)


@cache
def _data_digests(folder: Path) -> dict[str, str]:
    others = (path for path in sorted(folder.glob("[!.]*")) if path.suffix not in (".py", ".md"))
    return {path.name: sha256(path) for path in others if path.is_file()}


def _backbone_folders(settings: Any) -> Iterator[Path]:
    """Find the backbones that settings name by a folder, whose weights may change."""
    if isinstance(settings, Mapping):
        backbone = settings.get("backbone")
        if backbone and isinstance(backbone, str) and Path(backbone).is_dir():
            yield Path(backbone)
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        for part in settings:
            yield from _backbone_folders(part)
