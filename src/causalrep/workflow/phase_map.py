"""Map one phase over a study's runs: on the local cores or a cluster, going on from any that finished."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from causalrep.core.files import atomic, read_json, write_json
from causalrep.data.storage import has_pixels, training_files
from causalrep.workflow.cluster import map_on_cluster, scheduler_address
from causalrep.workflow.parallel import map_runs, uses_gpu
from causalrep.workflow.resume import resumable
from causalrep.workflow.runs import Run
from causalrep.workflow.study import Study

Step = Callable[[Study, Path, Run], list[str]]
"""Fills one run's folder, and returns its warnings."""

# The earlier phases whose results each kind of run reads.
EARLIER = {"latents": [], "causes": ["latents"], "models": ["latents", "causes"], "baselines": []}


def map_phase(step: Step, study: Study, kind: str, runs: Sequence[Run], oracles: Sequence[str] = ()) -> None:
    """Fill the study's folder of this `kind`. Only the runs of `oracles` are handed the truth."""
    work, title = partial(_work, step, study), f"{study.name} {kind}"
    inputs = [study.folder(earlier) for earlier in ("built", *EARLIER[kind])]
    with resumable(study.folder(kind), [study.entry, study.defaults], inputs) as folder:
        waiting = [run for run in runs if not (folder / run.path).exists()]
        if len(waiting) < len(runs):
            print(f"{title}: keeping {len(runs) - len(waiting)} runs that had finished", file=sys.stderr)
        if waiting and scheduler_address():
            jobs = [(run, _inputs(study, kind, run, run.method in oracles), folder / run.path) for run in waiting]
            map_on_cluster(work, jobs, title)
        else:
            map_runs(partial(_work_here, work, study.root, folder), waiting, title, _workers(study))
        write_json(folder / "runs.json", [asdict(run) for run in runs])
        counts = Counter((run.method, text) for run in runs for text in read_json(folder / run.path / "warnings.json"))
    for (method, text), count in counts.items():
        print(f"WARNING {study.name}, {method} ({count}×): {text}", file=sys.stderr)


def _workers(study: Study) -> int:
    """Runs that fine-tune take turns on a GPU. 0 means one per core."""
    fine_tuned = has_pixels(study.folder("built") / study.draws[0].name)
    return int(fine_tuned and uses_gpu())


def _inputs(study: Study, kind: str, run: Run, oracle: bool) -> list[Path]:
    earlier = [study.folder(name) / run.after(phases).path for phases, name in enumerate(EARLIER[kind], 1)]
    return [*training_files(study.folder("built") / run.draw.name, oracle), *earlier]


def _work(step: Step, study: Study, root: Path, folder: Path, run: Run) -> None:
    write_json(folder / "warnings.json", step(replace(study, root=root), folder, run))


def _work_here(work: Callable[[Path, Path, Run], None], root: Path, folder: Path, run: Run) -> None:
    with atomic(folder / run.path) as scratch:
        work(root, scratch, run)
