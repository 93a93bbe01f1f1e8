"""The map over jobs, on the local cores."""

import atexit
import ctypes
import gc
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import ThreadpoolController

from causalrep.core.errors import CausalrepError, ConfigError
from causalrep.workflow.progress import collect

Job = TypeVar("Job")
Result = TypeVar("Result")

CHANGES_NO_RESULT = True  # See `pipeline.dependencies`.

START_SECONDS = 5  # About what workers take to start, and to import torch.
PR_SET_PDEATHSIG = 1
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def worker_count(uses_backbone: bool = False) -> int:
    """Return CAUSALREP_WORKERS, or else one per core. Jobs that would share a GPU take turns."""
    text = os.environ.get("CAUSALREP_WORKERS")
    if not text:
        return 1 if uses_backbone and _has_gpu() else joblib.cpu_count()
    if not text.isdecimal() or int(text) < 1:
        raise ConfigError(f"CAUSALREP_WORKERS should be a whole number of 1 or more, got '{text}'.")
    return int(text)


def _has_gpu() -> bool:
    from causalrep.nn.backbone import device  # Here, as most stages need no torch.

    return device().type != "cpu"


def map_runs(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    title: str,
    workers: int = 0,
    is_brief: bool = False,
) -> list[Result]:
    """Return `function` of each job, in order.

    Every job has one thread, so the number of workers changes no result. Work that `is_brief` as a
    rule begins in this process, and gets workers only if it lasts.
    """
    patience = START_SECONDS if is_brief else 0
    finishing = _finishing(function, jobs, workers or worker_count(), patience)
    try:
        return collect(finishing, len(jobs), title)
    except TerminatedWorkerError:
        raise CausalrepError(
            "A worker was killed, perhaps for memory. Lower CAUSALREP_WORKERS."
        ) from None


def _finishing(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int, patience: float
) -> Iterator[dict[int, Result]]:
    waiting = list(enumerate(jobs))
    deadline = time.monotonic() + patience
    while waiting and time.monotonic() < deadline:
        yield _numbered(function, *waiting.pop(0))
    # Workers are started afresh and never forked, which CUDA would not survive.
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(Path.cwd(),)
    ):
        parallel = joblib.Parallel(
            max(1, min(workers, len(waiting))),
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
        )
    # loky replaces a worker whose memory has grown, between two jobs. Nothing is lost by that.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    yield from parallel(joblib.delayed(_numbered)(function, *pair) for pair in waiting)


def run_alone(function: Callable[[Job], Result], job: Job) -> Result:
    """Run one job on one thread, and name the job in any error that a user can act on."""
    before = os.environ.get("OMP_NUM_THREADS")
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            return function(job)
    except CausalrepError as error:
        raise type(error)(f"{job}: {error}") from None
    finally:  # The variable was for a library that the job is the first to import.
        os.environ.pop("OMP_NUM_THREADS")
        os.environ.update({"OMP_NUM_THREADS": before} if before else {})


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Find the libraries' pools. That takes as long as a small job, and only imports add any."""
    return ThreadpoolController()


def _numbered(function: Callable[[Job], Result], number: int, job: Job) -> dict[int, Result]:
    return {number: run_alone(function, job)}


def end_with_parent() -> None:
    """Ask Linux to end this process when the one that started it ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def tune_memory() -> None:
    """Make a process of our own quicker to import libraries, and to train."""
    # By default, a quarter of the time that torch and SciPy take to load goes to the collector.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc would hand each large tensor back to the kernel, and fault its pages in again at
        # the next step.
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)


def _start_worker(folder: Path) -> None:
    tune_memory()
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and ends them all.
    end_with_parent()
