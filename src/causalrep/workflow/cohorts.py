"""A cohort is the unit of work: one run, or the seeds of a run whose small networks train as one model."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

from causalrep.workflow.runs import Run
from causalrep.workflow.study import Study

# Past these, a step is more arithmetic than overhead, and seeds do better on separate cores.
MOST_COLUMNS, MOST_ROWS = 32, 100_000


@dataclass(frozen=True)
class Cohort:
    runs: list[Run]

    def __str__(self) -> str:
        first, last = self.runs[0], self.runs[-1]
        return str(first) if first is last else first.describe(f"seeds {first.seed} to {last.seed}")


def form_cohorts(study: Study, runs: Sequence[Run], stacking: Collection[str]) -> list[Cohort]:
    """They depend on the study alone, and not on the workers or on what has finished, so neither does a result."""

    @cache
    def is_small(point: str) -> bool:
        data = next(run for run in runs if run.point == point).data(study)
        return not data.is_image and data.shape[0] <= MOST_COLUMNS and len(data) <= MOST_ROWS

    settings, groups = study.runs, defaultdict(list)
    for run in runs:
        size = settings.stack if run.method in stacking and is_small(run.point) else 1
        groups[replace(run, seed=(run.seed - settings.first_seed) // size).path].append(run)
    return [Cohort(group) for group in groups.values()]
