"""The map over jobs, on a Dask cluster. Each takes its files along and brings its work back."""

import os
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causalrep.core.errors import CausalrepError, ConfigError
from causalrep.core.files import atomic, files_below
from causalrep.core.plugins import import_object
from causalrep.pipeline.dependencies import fingerprint
from causalrep.workflow.progress import collect
from causalrep.workflow.workers import run_alone

if TYPE_CHECKING:
    from causalrep.pipeline.kept import Job

CHANGES_NO_RESULT = True  # See `dependencies`.

Files = dict[str, bytes]

CONNECT_SECONDS = 5
_ONE_AT_A_TIME = threading.Lock()  # A worker's threads would compete for one core.


def scheduler_address() -> str:
    """Return the address that the environment gives, or "" to use the local cores."""
    return os.environ.get("CAUSALREP_SCHEDULER") or os.environ.get("DASK_SCHEDULER_ADDRESS") or ""


def map_on_cluster(jobs: Sequence["Job"], title: str) -> None:
    """Run each job on a copy of its inputs, and bring its work back into its folder."""
    with _connect(scheduler_address()) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not client.scheduler_info()["workers"]:
            print(f"{title}: waiting for a worker to join {scheduler_address()}", flush=True)
        # Files are tasks, not scattered data, so that the scheduler can make them again when their
        # worker is lost.
        paths = {path for job in jobs for path in files_below(*job.inputs)}
        sent = {path: client.submit(bytes, path.read_bytes()) for path in paths}
        futures = {}
        for number, job in enumerate(jobs):
            inputs = {path.as_posix(): sent[path] for path in files_below(*job.inputs)}
            task = partial(_run_remotely, job, fingerprint(job.code))
            futures[client.submit(task, inputs, key=f"run-{client.id}-{number}")] = job
        collect(_stored(futures, client), len(jobs), title)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError(
            "A scheduler's address is set, but Dask is missing. Install the extra `cluster`."
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ConfigError(
            f"No Dask scheduler answers at {address}. Start one, or unset CAUSALREP_SCHEDULER and "
            "DASK_SCHEDULER_ADDRESS to use the local cores."
        ) from None


def _stored(futures: Mapping[Any, "Job"], client: Any) -> Iterator[dict[int, None]]:
    from distributed import KilledWorker, as_completed

    for number, future in enumerate(as_completed(futures, loop=client.loop)):
        job = futures[future]
        try:
            files = future.result()
        except KilledWorker:
            raise CausalrepError(
                f"{job}: every worker that took this run died, perhaps for memory."
            ) from None
        except CancelledError:
            raise CausalrepError(
                "The Dask scheduler was lost. The runs that finished are kept."
            ) from None
        with atomic(job.folder) as scratch:
            _unpack(files, scratch)
        future.release()
        yield {number: None}


def _run_remotely(job: "Job", code: str, inputs: Files) -> Files:
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        for module in job.code:
            import_object(module, "On a Dask worker")
        if code != fingerprint(job.code):
            raise ConfigError(
                "A Dask worker has other code than this project. Give it this causalrep, these "
                "plug-ins and the same versions of the libraries, and restart it."
            )
        root = Path(scratch, "project")
        folder = Path(scratch, "work")
        _unpack(inputs, root)
        run_alone(lambda job: job.work(root, folder), job)
        return {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in files_below(folder)
        }


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
