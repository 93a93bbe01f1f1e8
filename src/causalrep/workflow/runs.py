"""A run is a method, a candidate setting, a draw of the data and a choice of held-out domain."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from causalrep.core.dataset import Dataset
from causalrep.core.files import atomic, read_json, write_json
from causalrep.data.storage import domain_names, load_training
from causalrep.workflow.parallel import map_runs
from causalrep.workflow.study import Draw, Study, base_name


@dataclass(frozen=True)
class Run:
    """`candidate` holds the index of the override taken in each phase so far, and `settings` those overrides.

    `left_out` names a training domain that the run does not see, so that it can be validated there.
    """

    method: str
    point: str
    seed: int
    left_out: str = ""
    candidate: list[int] = field(default_factory=list)
    settings: list[dict[str, Any]] = field(default_factory=list)

    @property
    def draw(self) -> Draw:
        return Draw(self.point, self.seed)

    @property
    def path(self) -> Path:
        fold = f".without_{self.left_out}" if self.left_out else ""
        return Path(self.draw.name, self.method, "candidate_" + "_".join(map(str, self.candidate)) + fold)

    def __str__(self) -> str:
        details = [
            self.method,
            self.point,
            f"seed {self.seed}",
            *(str(item) for item in self.settings if item),
        ]
        return ", ".join(filter(None, [*details, self.left_out and f"without {self.left_out}"]))

    def branches(self, overrides: Iterable[dict[str, Any]]) -> list["Run"]:
        """This run carried into its next phase, once for each candidate there."""
        return [
            replace(self, candidate=[*self.candidate, index], settings=[*self.settings, override])
            for index, override in enumerate(overrides)
        ]

    def after(self, phases: int) -> "Run":
        """The run that this one grew from, as it stood after its first `phases` phases."""
        return replace(self, method=base_name(self.method), candidate=self.candidate[:phases])

    def data(self, study: Study, oracle: bool = False) -> Dataset:
        return load_training(study.folder("built") / self.draw.name, without=self.left_out, oracle=oracle)


def first_runs(study: Study, methods: Iterable[str]) -> list[Run]:
    """A run per method and draw, and one more per training domain if the study leaves each out in turn."""
    return [
        Run(method, draw.point, draw.seed, left_out)
        for method in methods
        for draw in study.draws
        for left_out in [
            "",
            *(domain_names(study.folder("built") / draw.name) if study.runs.leave_one_out else []),
        ]
    ]


def map_phase(step: Callable[[Study, Path, Run], list[str]], study: Study, kind: str, runs: Sequence[Run]) -> None:
    """Fill the study's folder of this `kind`. `step` writes one run below it and returns its warnings."""
    with atomic(study.folder(kind)) as folder:
        warnings = map_runs(partial(step, study, folder), runs, f"{study.name} {kind}")
        write_json(folder / "runs.json", [asdict(run) for run in runs])
    counts = Counter((run.method, text) for run, texts in zip(runs, warnings, strict=True) for text in texts)
    for (method, text), count in counts.items():
        print(f"WARNING {study.name}, {method} ({count}×): {text}", file=sys.stderr)


def read_runs(folder: Path) -> list[Run]:
    return [Run(**run) for run in read_json(folder / "runs.json")]
