"""Write a file or a folder whole or not at all, and never over somebody's work."""

import errno
import glob
import hashlib
import json
import os
import re
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock

from causalrep.core.dataset import Array
from causalrep.core.errors import DataError, DivergedError

# The entries of a write's hidden workspace. The system frees LOCK when a process dies, which tells
# an abandoned workspace from a live one. OLD is renamed REPLACED once it holds every old entry.
LOCK, NEW, OLD, REPLACED = "lock", "new", "old", "replaced"


@contextmanager
def atomic(path: Path, into_empty: bool = False) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which becomes `path` if the block succeeds.

    A file or a new folder takes its place in one rename. An existing folder may be a mount point,
    so it stays: its entries move out, unless `into_empty`, and the new ones move in. `recover`
    undoes or finishes that move after a kill. Whatever is replaced keeps its mode and group.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    recover(path)
    token = secrets.token_hex(6)
    try:
        workspace = _workspace(path, token)
        with _locked(workspace, path):
            (workspace / OLD).mkdir()
            yield workspace / NEW
            _copy_permissions(path, workspace / NEW)
            if path.is_symlink() or not (path.is_dir() and (workspace / NEW).is_dir()):
                (workspace / NEW).replace(path)
            else:
                _move([] if into_empty else contents(path), workspace / OLD)
                (workspace / OLD).rename(workspace / REPLACED)
    except OSError as error:
        # The user knows no scratch path, and the error of a full disk names no file.
        names_no_file = type(error) is OSError and error.filename is None
        if names_no_file or token in str(error):
            reason = error.strerror or str(error)
            raise OSError(error.errno or errno.EIO, reason, str(path)) from error
        raise


def recover(path: Path) -> None:
    """Clear what killed writes left behind, so that `path` holds the old work or the new."""
    for workspace in _workspaces(path.parent, path.name) + _workspaces(path, ""):
        with suppress(OSError):  # A live writer holds its lock, or the folder is not ours.
            if (workspace / OLD).exists() or (workspace / REPLACED).exists():
                with _locked(workspace, path):
                    pass


def contents(folder: Path) -> list[Path]:
    """Return a folder's entries, but for workspaces and the `lost+found` of a formatted disk."""
    return sorted(set(folder.iterdir()) - {folder / "lost+found", *_workspaces(folder, "")})


def destination(path: Path) -> Path:
    """Return where a path within the scratch folder of `atomic` will lie once the block ends."""
    scratch = rf"(^|/)\.([^/]*)\.\w+\.partial/{NEW}(?=/|$)"
    return Path(re.sub(scratch, lambda found: found[1] + (found[2] or "."), path.as_posix()))


def _workspace(path: Path, token: str) -> Path:
    """Make a private folder beside `path`, or inside it if nothing can be renamed out of it."""
    beside = path.parent / f".{path.name}.{token}.partial"
    workspace = path / f"..{token}.partial" if path.is_dir() else beside
    workspace.mkdir(mode=0o700)
    with suppress(OSError):
        return workspace.rename(beside)
    return workspace


def _workspaces(folder: Path, name: str) -> list[Path]:
    pattern = f".{glob.escape(name)}.{'[0-9a-f]' * 12}.partial"
    return list(folder.glob(pattern)) if os.access(folder, os.R_OK | os.X_OK) else []


@contextmanager
def _locked(workspace: Path, path: Path) -> Iterator[None]:
    """Hold a workspace's lock. On leaving, finish or undo its move, and remove it."""
    with FileLock(workspace / LOCK, timeout=0):
        try:
            yield
        finally:
            source = workspace / (NEW if (workspace / REPLACED).exists() else OLD)
            if source.is_dir() and path.is_dir():
                _move(sorted(source.iterdir()), path)
            shutil.rmtree(workspace, ignore_errors=True)
    with suppress(OSError):  # Windows and NFS keep an open lock file, and so its folder.
        workspace.rmdir()


def _move(entries: list[Path], folder: Path) -> None:
    for entry in entries:
        entry.replace(folder / entry.name)


def _copy_permissions(old: Path, new: Path) -> None:
    if old.is_dir() and new.is_dir():
        for entry in new.iterdir():
            _copy_permissions(old / entry.name, entry)
    if old.exists() and old.is_dir() == new.is_dir():
        with suppress(PermissionError):  # The group is not ours, or the disk has no modes.
            new.chmod(old.stat().st_mode & ~0o070)  # The old group's rights are for no other.
            if old.stat().st_gid != new.stat().st_gid:
                os.chown(new, -1, old.stat().st_gid)
            shutil.copymode(old, new)


def remove(path: Path) -> None:
    """Delete a file or a folder, if there is one."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def file_name(text: str) -> str:
    """Return the text if every file system takes it as a name, or else a short hash of it."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,40}", text):
        return text
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def files_below(*paths: Path) -> list[Path]:
    """Return each path that is a file, and the files in each that is a folder, in a fixed order."""
    return [
        file
        for path in paths
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file()
    ]


def sha256(path: Path) -> str:
    """Return the SHA-256 digest of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    """Write text as UTF-8, with Unix line ends on every platform."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    """Write a value as JSON. Raise DivergedError if it holds a number that is not finite."""
    try:
        text = json.dumps(value, indent=1, allow_nan=False, ensure_ascii=False)
    except ValueError:
        raise DivergedError(f"A figure bound for {path.name} is not finite.") from None
    write_text(path, text + "\n")


def read_json(path: Path) -> Any:
    """Return the value in a JSON file. Raise DataError if it is missing or damaged."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write named arrays as an .npz archive, with nothing pickled."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        # Bytes are pixels, which pack well. Packing real numbers takes long and saves a tenth.
        pixels = any(values.dtype == np.uint8 for values in arrays.values())
        save = np.savez_compressed if pixels else np.savez
        save(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, Array]:
    """Return the arrays in an .npz archive. Raise DataError if it is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def sheet_bytes(csv: str) -> bytes:
    """Encode the text of a CSV file so that a spreadsheet shows its letters rightly."""
    return csv.encode("ascii" if csv.isascii() else "utf-8-sig")


# A user's output replaces only what causalrep wrote and nobody has changed since. Each has a hidden
# record of SHA-256 checksums: inside a folder, or beside a file.

RECORD = ".causalrep.json"
FINDER_FILE = ".DS_Store"  # macOS leaves one in any folder that is looked at.

OutputKind = Literal["model", "fit", "adapted", "private", "validation"]
# A fit is a model with its report. A bare model in its place would lose the report.
REPLACES = {"fit": ("fit", "model"), "adapted": ("adapted", "model")}


def check_folder(folder: Path, kind: OutputKind) -> None:
    """Refuse a folder that cannot be written, or that holds anything but such an earlier output."""
    recover(folder.resolve())
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. Give a new or empty folder.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise DataError(
            f"{folder} is the folder that you are in, and writing would replace it. Give a new one."
        )
    if not is_writable(folder):
        raise PermissionError(f"Cannot write in {folder}. Give another folder.")
    record = _read_record(folder / RECORD)
    is_replaceable = record.get("kind") in REPLACES.get(kind, (kind,))
    written = record.get("files", {}) if is_replaceable else {}
    for name, path in _entries(folder).items():
        if name not in written:
            raise DataError(
                f"{folder} holds other work, such as {name}, or output with no record that it is "
                "unchanged. Move or remove that, or give a new or empty folder."
            )
        if written[name] != _checksum(path):
            raise DataError(
                f"{path} has been changed since causalrep wrote it. Move or remove it, or give a "
                "new or empty folder."
            )


def is_writable(folder: Path) -> bool:
    """Tell whether a folder can be filled, or else made. A mount point may have no such parent."""
    folder = folder.resolve()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


@contextmanager
def output_folder(folder: Path, kind: OutputKind) -> Iterator[Path]:
    """Yield an empty folder, which is recorded and becomes `folder` if the block succeeds."""
    check_folder(folder, kind)
    with atomic(folder.resolve()) as scratch:
        scratch.mkdir(0o700 if kind == "private" else 0o777)
        yield scratch
        files = {name: _checksum(path) for name, path in _entries(scratch).items()}
        write_json(scratch / RECORD, {"kind": kind, "files": files})


def check_file(path: Path) -> None:
    """Refuse a path that holds anything but an earlier output of `write_file`, as it was left."""
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "not a plain file"
        raise DataError(f"{path} is {what}. Give a new file.")
    if not path.exists() or not path.stat().st_size:
        return
    written = _read_record(_record_of(path)).get("files", {})
    if sha256(path) not in written.values():
        unrecorded = "holds other work, or output with no record that it is unchanged"
        why = "has been changed since causalrep wrote it" if written else unrecorded
        raise DataError(f"{path} {why}. Move or remove it, or give a new file.")


def write_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, and record it."""
    check_file(path)
    earlier = {"earlier": sha256(path)} if path.exists() else {}
    with atomic(path.resolve()) as scratch:
        scratch.write_bytes(content)
        # The record comes first and names both, so it is true wherever the process is killed.
        write_json(_record_of(path), {"files": earlier | {"latest": sha256(scratch)}})


def _record_of(file: Path) -> Path:
    file = file.resolve()
    return file.with_name(f".{file.name}{RECORD}")


def _read_record(path: Path) -> dict[str, Any]:
    """Return a record, or an empty one if it is missing or damaged: it then vouches for nothing."""
    try:
        record = read_json(path)
    except DataError:
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("files"), dict) else {}


def _entries(folder: Path) -> dict[str, Path]:
    """Return the files and folders at any depth, by their relative paths."""
    tops = contents(folder) if folder.exists() else []
    paths = (path for top in tops for path in (top, *sorted(top.rglob("*"))))
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    return {
        name: path for name, path in named.items() if name != RECORD and path.name != FINDER_FILE
    }


def _checksum(path: Path) -> str:
    if path.is_symlink():
        return "link"
    return sha256(path) if path.is_file() else "folder"
