"""Read embeddings that were computed elsewhere: an .npz file of `x`, `y` and `domain`."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from causalrep.core.config import Settings
from causalrep.core.dataset import Array
from causalrep.core.errors import DataError
from causalrep.core.names import match_names
from causalrep.data.tables.labels import labels
from causalrep.data.tables.options import check_limit
from causalrep.data.targets import cluster_names, domain_names, domain_warnings, read_target
from causalrep.data.task import Task

MOST_COLUMNS = 8192  # The methods on features hold several square matrices of this side.
# What reading a damaged or encrypted archive raises. A false header may ask for any memory.
DAMAGED = (OSError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error)
HOW_TO_SAVE = "Save it with numpy.savez(path, x=x, y=y, domain=domain)."


class EmbeddingOptions(Settings):
    """`task` says whether y holds classes or numbers. By default that is told from its values.

    `shortcut` and `group` name further arrays: of a suspected shortcut, and of whose each row is.
    `trust` lists y or domain, if it is right though it would be refused.
    """

    task: Literal["classification", "regression"] | None = None
    shortcut: str = ""
    group: str = ""
    trust: list[str] = Field(default=[])


def is_embeddings(path: Path) -> bool:
    """Whether a path is to be read as embeddings."""
    return path.suffix.lower() == ".npz" and not path.is_dir()


def read_embeddings(path: Path, options: EmbeddingOptions, test: Sequence[str] = ()) -> Task:
    """Read labelled embeddings, for fitting.

    `x` is (rows, features), and `y` and `domain` hold a number or a text per row. The `test`
    domains have no say in whether y holds classes or numbers.

    Examples
    --------
    >>> np.savez("rows.npz", x=np.eye(4), y=[0, 1, 0, 1], domain=["A", "A", "B", "B"])
    >>> read_embeddings(Path("rows.npz"), EmbeddingOptions()).domains
    ['A', 'B']
    """
    x = read_inputs(path)
    y = read_column(path, "y", len(x))
    sites = read_column(path, "domain", len(x))
    known = (labels(y) != "") & (labels(sites) != "")
    if not known.any():
        raise DataError(f"{path} has no row with both 'y' and 'domain'.")
    warnings = []
    left_out = {}
    if not known.all():
        left_out["no target or no domain"] = int((~known).sum())
        warnings.append(f"{(~known).sum():,} rows lack 'y' or 'domain', and are left out.")
        x = x[known]
    domain = domain_names(sites[known])
    is_test = np.isin(domain, list(match_names(test, pd.unique(domain)).values()))
    target = read_target(y[known], None, ~is_test, options.task)
    warnings += domain_warnings("domain", domain) + target.warnings
    shortcut = None
    if options.shortcut:
        shortcut = labels(read_column(path, options.shortcut, len(known)))[known]
    cluster = None
    if options.group:
        cluster = cluster_names(read_column(path, options.group, len(known))[known])
    return Task(
        x,
        target.y,
        domain,
        target.classes,
        "y",
        warnings,
        rows_left_out=left_out,
        shortcut=shortcut,
        cluster=cluster,
        typed=True,
        trust=options.trust,
    )


def read_inputs(path: Path, width: int = 0) -> Array:
    """Return the `x` of an .npz file, as finite float32 of shape (rows, any or `width`)."""
    x = _read_array(path, "x")
    if x.ndim != 2 or not x.size or x.dtype.kind not in "biuf":
        raise DataError(
            f"{path}: x should hold numbers, as (rows, features), but it is {x.dtype} of shape "
            f"{x.shape}."
        )
    check_limit(path, "rows", len(x))
    if width and x.shape[1] != width:
        raise DataError(f"{path}: x has {x.shape[1]:,} features, and the model takes {width:,}.")
    if x.shape[1] > MOST_COLUMNS:
        raise DataError(
            f"{path}: x has {x.shape[1]:,} features, and the limit is {MOST_COLUMNS:,}. "
            "Reduce them, as by PCA."
        )
    with np.errstate(over="ignore"):
        x = np.ascontiguousarray(x, np.float32)
    if (broken := ~np.isfinite(x).all(axis=1)).any():
        raise DataError(
            f"{path}: {broken.sum():,} rows of x hold NaN, infinity or a number too large for "
            f"float32, such as x[{broken.argmax()}]."
        )
    return x


def read_column(path: Path, name: str, rows: int) -> pd.Series:
    """Return an array of an .npz file that holds a number or a text for each row."""
    values = _read_array(path, name)
    if values.shape not in ((rows,), (rows, 1)) or values.dtype.kind not in "biufUS":
        raise DataError(
            f"{path}: {name} should hold one number or text for each of the {rows:,} rows of x, "
            f"but it is {values.dtype} of shape {values.shape}."
        )
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    if values.dtype.kind in "iuf":  # pandas takes neither half precision nor big-endian numbers.
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    column = pd.Series(values.ravel(), name=name)
    # astype(str) turns a missing value into one of these.
    return column.mask(column.isin(["nan", "<NA>"])) if values.dtype.kind == "U" else column


def _read_array(path: Path, name: str) -> Array:
    """Read one array. Its size is checked first, and nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            found = match_names([name], members)
            if not found:
                held = ", ".join(list(members)[:10]) or "nothing"
                raise DataError(f"{path} has no array '{name}', only {held}. {HOW_TO_SAVE}")
            member = members[found[name]]
            check_limit(path, "bytes when unpacked", member.file_size)
            with archive.open(member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
    except DataError:
        raise
    except (*DAMAGED, ValueError) as error:
        if "allow_pickle" in str(error):
            raise DataError(
                f"{path}: {name} holds Python objects, which are not safe to load. Save it as "
                f"numbers, or as text with np.asarray({name}, dtype=str)."
            ) from None
        raise DataError(f"Cannot read {path}: {error}. {HOW_TO_SAVE}") from None
