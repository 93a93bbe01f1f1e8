"""The map over runs, on the local cores."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from threadpoolctl import threadpool_limits

from causalrep.core.errors import CausalrepError, ConfigError

Job = TypeVar("Job")
Result = TypeVar("Result")

LOG_EVERY = 30  # Seconds between lines of progress, where there is no terminal for a bar.


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    text = os.environ.get("CAUSALREP_WORKERS") or str(cores)
    if not text.isdecimal() or int(text) < 1:
        raise ConfigError(f"CAUSALREP_WORKERS should be a whole number of 1 or more, got '{text}'.")
    return int(text)


def map_runs(function: Callable[[Job], Result], jobs: Sequence[Job], title: str) -> list[Result]:
    """`function` of each job, in order. Every job has one thread, so the worker count changes no result."""
    results: dict[int, Result] = {}
    console, start = Console(stderr=True), time.monotonic()
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    # No refresh thread: workers are forked, and a fork must not copy a thread's held lock.
    with Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal) as progress:
        bar, logged = progress.add_task(title, total=len(jobs)), start
        progress.refresh()
        for finished in _completed(function, jobs):
            results |= finished
            progress.update(bar, completed=len(results), refresh=True)
            now = time.monotonic()
            if not console.is_terminal and (now - logged > LOG_EVERY or len(results) == len(jobs)):
                print(f"{title}: {len(results)}/{len(jobs)} after {now - start:.0f} s", file=sys.stderr)
                logged = now
    return [results[index] for index in range(len(jobs))]


def _completed(function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[dict[int, Result]]:
    """Results by job, as they finish. With several workers, also an empty batch each second, to show life."""
    workers = min(worker_count(), len(jobs))
    if workers <= 1:
        yield from ({index: _run(function, job)} for index, job in enumerate(jobs))
        return
    # A fork spares each worker the seconds that torch takes to import. It is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context) as pool:
        try:
            futures = {pool.submit(_run, function, job): index for index, job in enumerate(jobs)}
            while futures:
                done = wait(futures, 1, FIRST_COMPLETED).done
                yield {futures.pop(future): future.result() for future in done}
        except BrokenProcessPool:
            raise CausalrepError("A worker was killed, perhaps for memory. Lower CAUSALREP_WORKERS.") from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # Or the error would wait for every run that is under way.
            raise


def _run(function: Callable[[Job], Result], job: Job) -> Result:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            return function(job)
    except CausalrepError as error:
        raise type(error)(f"{job}: {error}") from None
