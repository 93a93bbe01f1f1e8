"""Images that a table lists by their paths."""

import os
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name, key
from causalrep.data.images.files import (
    SUFFIXES,
    ImageFile,
    Labels,
    Listing,
    domain_of,
    is_held_out,
    is_split,
    list_folder,
    site_of,
)
from causalrep.data.images.store import FeatureSettings
from causalrep.data.tables.files import table_files
from causalrep.data.tables.options import TableOptions
from causalrep.data.tables.reading import read_task


def list_entry(settings: FeatureSettings) -> Listing:
    """List the images of an entry under `features`."""
    folder = Path(settings.images)
    if settings.table is None:
        return list_folder(folder)
    table = folder / settings.table.file
    listing = list_table(table, settings.table.image, settings.table)
    if settings.table.task is None:
        # Any domain may be a study's test domain, and must not make the target a class or a number.
        for domain in sorted({site_of(image.domain) for image in listing.images}):
            read_task(table, settings.table, [domain], text=[settings.table.image])
    for path in (table, *(image.path for image in listing.images)):
        if not _absolute(path).is_relative_to(_absolute(folder)):
            raise DataError(
                f"{path} lies outside {folder}, so DVC would not see it change. Give as `images` "
                "a folder that holds the table and all its images."
            )
    return listing


def files_to_copy(table: Path, listing: Listing) -> dict[Path, Path]:
    """Return where in a new folder a table and its images must lie for its paths to hold."""
    for image in listing.images:
        if Path(image.name).is_absolute():
            raise DataError(
                f"A project gets a copy of the images, which the absolute path {image.name} would "
                "miss. Make the table's paths relative to it."
            )
    files = [*table_files(table), *(image.path for image in listing.images)]
    root = os.path.commonpath([_absolute(file).parent for file in files])
    return {file: _absolute(file).relative_to(root) for file in files if file.is_file()}


def _absolute(path: Path) -> Path:
    """Return a path from the root. Links are not followed, as DVC's lead into its cache."""
    return Path(os.path.normpath(path.absolute()))


def list_table(path: Path, column: str, options: TableOptions, test: Sequence[str] = ()) -> Listing:
    """List the images that a table names, with their domains and labels.

    `column` holds their paths, relative to the table. The `test` domains have no say in whether the
    target is a class or a number.
    """
    if key(column) in map(key, [options.target, options.domain, options.shortcut, *options.drop]):
        raise ConfigError(f"'{column}' cannot hold the images and be target, domain or dropped.")
    task = read_task(path, options, test, text=[column])
    column = find_name(column, task.inputs, "column")
    warnings = list(task.warnings)
    split = next((name for name in task.inputs if _is_split_column(task.inputs[name])), None)
    if unused := [f"'{name}'" for name in task.inputs if name not in (column, split)]:
        warnings.append(f"Only the images are used, and not the columns {', '.join(unused)}.")
    blank = task.inputs[column].isna().to_numpy()
    left_out = dict(task.rows_left_out)
    if blank.any():
        left_out["no path"] = int(blank.sum())
        warnings.append(f"{blank.sum():,} rows lack '{column}', and are left out.")
        task = task.take(np.flatnonzero(~blank))
    labels = [task.classes[y] for y in task.y] if task.classes else map(repr, task.y.tolist())
    files = files_in_column(task.inputs[column], path)
    groups = [""] * len(files) if task.cluster is None else map(str, task.cluster)
    shortcuts = [""] * len(files) if task.shortcut is None else task.shortcut
    parts = _parts_in_paths(files) if split is None else map(str, task.inputs[split])
    rows = zip(files, map(domain_of, task.domain, parts), labels, groups, shortcuts, strict=True)
    images = [
        replace(file, domain=domain, label=label, group=group, shortcut=shortcut)
        for file, domain, label, group, shortcut in rows
    ]
    return Listing(
        images,
        warnings,
        Labels(task.target, not task.classes, from_table=True, trust=tuple(task.trust)),
        left_out,
    )


def _is_split_column(column: pd.Series) -> bool:
    """Whether a column holds only the parts of a split, with training and held-out ones."""
    names = set(map(str, column.dropna().unique()))
    return all(map(is_split, names)) and len(set(map(is_held_out, names))) == 2


def _parts_in_paths(files: Sequence[ImageFile]) -> list[str]:
    """Return the held-out folder that each image lies in, or ""."""
    folders = [file.path.parent.parts for file in files]
    # A folder that holds them all, as /dev/ or a project called `test` may, parts nothing.
    shared = set.intersection(*map(set, folders))
    return [
        next((name for name in each if name not in shared and is_held_out(name)), "")
        for each in folders
    ]


def files_in_column(paths: pd.Series, table: Path) -> list[ImageFile]:
    """Return the image of each row. Refuse a column with a gap, or with no path to a file."""
    if (blank := paths.isna()).any():
        raise DataError(
            f"{table}: {blank.sum():,} rows have no path in '{paths.name}', from row "
            f"{blank.idxmax()}. Give them one, or remove them."
        )
    folder = table if table.is_dir() else table.parent
    files = [ImageFile(name, "", "", _locate(name, folder)) for name in map(str, paths)]
    if not any(map(os.path.isfile, (file.path for file in files))):
        example = f", such as {files[0].path}" if files else ""
        raise DataError(
            f"No path in the column '{paths.name}' leads to a file{example}. Paths are read "
            "relative to the table, and need their ending, such as .png."
        )
    return files


def _locate(name: str, folder: Path) -> Path:
    """Find a file whose path may have been written on another system.

    Windows parts folders with a backslash, and macOS stores accents apart from their letters.
    """
    slashed = name.replace("\\", "/")
    spellings = [name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = [folder / spelling for spelling in spellings]
    return next(filter(os.path.isfile, paths), paths[1])


def path_column_warnings(frame: pd.DataFrame) -> list[str]:
    """Warn of each column that holds images' paths, for a table that is read without --image."""
    warnings = []
    for name, column in frame.items():
        first = column.dropna().head(100)
        if len(first) and all(str(value).lower().endswith(tuple(SUFFIXES)) for value in first):
            warnings.append(
                f"'{name}' holds the paths of images, which are not opened. To learn from the "
                f"images, give --image {shlex.quote(str(name))}."
            )
    return warnings
