"""One model of a user's own data."""

import numpy as np

from causalrep.core.errors import DataError
from causalrep.core.suits import Traits
from causalrep.data.benchmark import Benchmark
from causalrep.data.own import split_domains
from causalrep.data.splits import training_rows
from causalrep.data.task import Task
from causalrep.discover.settings import MIN_ROWS
from causalrep.methods import AUTO
from causalrep.model.building import build_model
from causalrep.model.model import Model
from causalrep.workflow import auto
from causalrep.workflow.defaults import ModelSettings
from causalrep.workflow.run import run_any
from causalrep.workflow.suitability import check_suits

ERM = "erm"


def check_task(task: Task) -> None:
    """Refuse training rows that no method could learn from."""
    split_domains(task.domains, [])
    if len(task.y) < MIN_ROWS:
        raise DataError(
            f"There are only {len(task.y)} training rows, and at least {MIN_ROWS} are needed. "
            "Add more."
        )
    if not np.ptp(task.y):
        one = f"class, '{task.classes[task.y[0]]}'" if task.classes else f"value, {task.y[0]:g}"
        raise DataError(
            f"The training rows have only one {one}, so there is nothing to predict. Check the "
            "target."
        )


def fit_model(benchmark: Benchmark, method: str, settings: ModelSettings, seed: int) -> Model:
    """Run a method, a baseline or `auto` on the training domains, and give the result a card.

    On a table `erm` stands for the baseline `boosting`, the same learner as `stable_columns` has.
    """
    data = training_rows(benchmark, settings.validation, seed)
    name = "boosting" if method == ERM and data.kind == "table" else method
    check_suits(name, Traits.of(data))
    if name == AUTO:
        outcome = auto.run(data, settings.for_method, seed)
    else:
        outcome = run_any(name, data, settings.for_method, seed)
    reading = benchmark.reading | {"warnings": benchmark.warnings}
    recorded = {"validation": settings.validation, **settings.for_method.as_json()}
    model = build_model(outcome, data, reading, recorded, seed)
    if method == ERM:
        model.card.method = ERM
    return model
