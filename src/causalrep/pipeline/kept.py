"""Finish jobs, and keep their work under a key made of what they are and what they read."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from causalrep.core.errors import ConfigError
from causalrep.core.files import atomic, files_below, remove
from causalrep.pipeline.cluster import map_on_cluster, scheduler_address
from causalrep.pipeline.dependencies import content_digest, digest
from causalrep.workflow.workers import map_runs

CHANGES_NO_RESULT = True  # See `dependencies`.

DEFAULT_FOLDER = "data/.kept"
DEFAULT_GB = 2.0


@dataclass(frozen=True)
class Job:
    """Some `runs` whose work can be kept, in the `folder` that `finished` gives them.

    `work(root, folder)` fills a new folder. Its result is fixed by its `identity`, which holds the
    fingerprint of its `code`, and by its `inputs`, which are paths below `root`.
    """

    title: str
    work: Callable[[Path, Path], None]
    code: Sequence[str]
    identity: Any
    inputs: Sequence[Path]
    runs: int = 1
    folder: Path = Path()

    def __str__(self) -> str:
        return self.title


@contextmanager
def finished(
    jobs: Sequence[Job], title: str, workers: int = 0, is_brief: bool = False
) -> Iterator[list[Path]]:
    """Run the jobs whose work is not kept, and yield every job's folder. Copy it within the block.

    Jobs with one key run once. Where an input lies makes no difference, so studies share runs too.
    """
    home = Path(os.environ.get("CAUSALREP_KEPT") or DEFAULT_FOLDER)
    limit = _size_limit()
    retrain = os.environ.get("CAUSALREP_RETRAIN", "") not in ("", "0")
    of_input = cache(content_digest)
    folders = [home / digest([job.identity, [*map(of_input, job.inputs)]]) for job in jobs]
    waiting: dict[Path, Job] = {}
    kept = 0
    for job, folder in zip(jobs, folders, strict=True):
        if folder.is_dir() and not retrain:
            kept += job.runs
        else:
            waiting.setdefault(folder, replace(job, folder=folder))
    if kept:
        hint = "CAUSALREP_RETRAIN=1 would train them again"
        total = sum(job.runs for job in jobs)
        print(f"{title}: keeping {kept} runs of {total} ({hint})", file=sys.stderr)
    if waiting and scheduler_address():
        map_on_cluster(list(waiting.values()), title)
    elif waiting:
        map_runs(_run_here, list(waiting.values()), title, workers, is_brief)
    yield folders
    for folder in folders:
        os.utime(folder)
    _trim(home, limit)


def _run_here(job: Job) -> None:
    with atomic(job.folder) as scratch:
        scratch.mkdir()
        job.work(Path(), scratch)


def _size_limit() -> float:
    """Return the most bytes that kept work may take."""
    text = os.environ.get("CAUSALREP_KEPT_GB") or str(DEFAULT_GB)
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise ConfigError(f"CAUSALREP_KEPT_GB should be a number of 0 or more, got '{text}'.")
    return gigabytes * 1e9


def _trim(folder: Path, limit: float) -> None:
    """Remove the work that was used longest ago, until the rest fits in `limit` bytes."""
    # Only names that look like keys, in case the folder holds something of the user's too.
    entries = folder.glob("[0-9a-f]" * len(digest("")))
    size = 0
    for entry in sorted(entries, key=lambda path: path.stat().st_mtime, reverse=True):
        size += sum(file.stat().st_size for file in files_below(entry))
        if size > limit:
            remove(entry)
