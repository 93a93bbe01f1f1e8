"""One model of a user's own data, and the settings that `fit` uses and `init` writes down."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from causalrep.core import plugins
from causalrep.core.config import Fraction, Settings, merge, parse
from causalrep.core.dataset import InputKind
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.names import find_name
from causalrep.core.suits import Traits
from causalrep.core.training import PredictorSettings
from causalrep.data.benchmark import Benchmark
from causalrep.data.own import split_domains
from causalrep.data.splits import training_rows
from causalrep.data.tables.options import FileOptions, TextOptions
from causalrep.data.task import Task
from causalrep.discover.settings import MIN_ROWS
from causalrep.evaluate.held_out import BOOSTING, CONSTANT, LINEAR
from causalrep.methods import AUTO, find_baseline, find_method, is_baseline, phase_plugins
from causalrep.model.building import build_model
from causalrep.model.model import EQUATION, Model
from causalrep.workflow.equation import with_equation
from causalrep.workflow.run import (
    MethodSettings,
    check_fit_section,
    check_suits,
    check_takes_estimator,
    run_any,
)

TAKE_NAMED = ("auto", "contrast", "named")  # The identifiers that read a named shortcut.

# By the kind of input, laid over the plug-ins' own defaults.
DEFAULTS: dict[InputKind, dict[str, Any]] = {
    "table": {"identify": {"flow": {"latents": None}}, "predictor": {"train": {"epochs": 10}}},
    "pixels": {
        "identify": {
            "two_level_vae": {
                "content": 16,
                "alpha": 0.01,
                "train": {"epochs": 8, "batch_size": 128},
            }
        },
        "predictor": {
            "network": {"hidden": [128], "channels": [16, 32, 64], "augment": True},
            "train": {"epochs": 5, "min_steps": 400, "batch_size": 128, "learning_rate": 0.002},
        },
    },
    "features": {
        "identify": {
            "flow": {"latents": 12},
            "two_level_vae": {
                "content": 16,
                "style": 4,
                "alpha": 0.001,
                "train": {"epochs": 10, "min_steps": 300},
            },
        },
        "discover": {"max_rows": 2000},
        "predictor": {
            "network": {"hidden": [128], "trunk": "features"},
            "train": {"epochs": 10, "min_steps": 300, "batch_size": 128, "learning_rate": 0.001},
        },
    },
}

# For a user's own data, `erm` is the usual learner for that input, with nothing removed. On a table
# that is gradient boosting. A study's baseline `erm` is always the papers' neural network.
ERM = "erm"
ERM_LEARNERS: dict[InputKind, str] = {"table": "boosting", "pixels": "erm", "features": "erm"}


class ModelSettings(Settings):
    """What `--set` and an estimator's `settings` may hold. `baseline` is a baseline's own."""

    trust: list[str] = Field(default=[])
    types: dict[str, Literal["text"]] = Field(default={})
    text: TextOptions = TextOptions()
    validation: Fraction = 0.2
    predictor: PredictorSettings = PredictorSettings()
    identify: dict[str, Any] = Field(default={})
    discover: dict[str, Any] = Field(default={})
    fit: dict[str, Any] = Field(default={})
    baseline: dict[str, Any] = Field(default={})

    @property
    def for_method(self) -> MethodSettings:
        return MethodSettings(self.predictor, self.identify, self.discover, self.fit, self.baseline)


def model_settings(kind: InputKind, values: Mapping[str, Any]) -> ModelSettings:
    """Lay the user's values over the defaults for this kind of input."""
    return parse(ModelSettings, merge(DEFAULTS[kind], values), "settings")


def trusted_columns(values: Mapping[str, Any] | None) -> list[str]:
    """Return the columns that an estimator's `settings` vouch for."""
    return parse(ModelSettings, {"trust": (values or {}).get("trust", [])}, "settings").trust


def with_settings(task: Task, values: Mapping[str, Any]) -> Task:
    """Return a data frame's task with what an estimator's `settings` say of its columns."""
    given = {key: value for key, value in values.items() if key in ("trust", "types", "text")}
    settings = parse(ModelSettings, given, "settings")
    for name in settings.types:
        find_name(name, map(str, task.inputs.columns) if task.kind == "table" else [], "column")
    conventions = FileOptions(types=dict(settings.types))
    return replace(task, trust=settings.trust, text=settings.text, conventions=conventions)


def check_request(method: str, values: Mapping[str, Any]) -> None:
    """Refuse an unknown method or a bad setting, before any data is read."""
    settings = parse(ModelSettings, values, "settings")
    used: dict[str, list[plugins.Plugin]] = {}
    if is_baseline(method):
        plugin, options = find_baseline(method, settings.baseline)
        parse(plugin.options_type, options, "settings.baseline")
        check_takes_estimator(method, settings.for_method)
    else:
        parse(Settings, settings.baseline, "settings.baseline")
        used = {phase: [each] for phase, each in phase_plugins(find_method(method)).items()}
    for phase, kind in (("identify", plugins.IDENTIFIER), ("discover", plugins.DISCOVERER)):
        section = getattr(settings, phase)
        plugins.check_section(kind, section, f"settings.{phase}", used.get(phase, []))
    check_fit_section(settings.fit, "settings.fit", used.get("fit"))


def check_takes_shortcut(method: str) -> None:
    """Refuse a named shortcut for a method that would pass it over."""
    if is_baseline(method) or find_method(method).identify not in TAKE_NAMED:
        raise ConfigError(f"'{method}' cannot remove a named shortcut. Use auto or balanced.")


def fewest_domains(method: str, has_shortcut: bool) -> int:
    """Return how many training domains a method takes. One is enough if it need compare none."""
    return 1 if has_shortcut or method in (AUTO, ERM, BOOSTING, LINEAR, CONSTANT) else 2


def check_task(task: Task, fewest: int = 2) -> None:
    """Refuse training rows that no method could learn from."""
    split_domains(task.domains, [], fewest)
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


def fit_model(
    benchmark: Benchmark,
    method: str,
    settings: ModelSettings,
    seed: int,
    is_comparator: bool = False,
) -> Model:
    """Run a method, a baseline or `auto` on the training domains, and give the result a card.

    A table's model also gets its equation, unless it only serves as a comparator.
    """
    data = training_rows(benchmark, settings.validation, seed)
    name = ERM_LEARNERS[data.kind] if method == ERM else method
    check_suits(name, Traits.of(data))
    outcome = run_any(name, data, settings.for_method, seed)
    parts = {}
    if data.kind == "table" and not is_comparator:
        may_join = name == AUTO and settings.for_method.estimator is None
        outcome, parts[EQUATION] = with_equation(outcome, data, benchmark, seed, may_join)
    reading = benchmark.reading | {"warnings": benchmark.warnings}
    recorded = {"validation": settings.validation, **settings.for_method.as_json()}
    model = build_model(outcome, data, reading, recorded, seed)
    model.parts |= parts
    if method == ERM:
        model.card.method = ERM
    return model
