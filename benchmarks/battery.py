"""`auto` on random tasks with a known oracle, and on controls that have no shortcut.

    python benchmarks/battery.py [--seed FIRST] [--tasks 100] [--controls 50] [--weak 100]

The plain model and the oracle are both the blend. The oracle's rows have the shortcut shuffled.
Each task is also judged with every threshold halved and doubled. The `weak` tasks have their sites
drawn closer together, to check what `auto` says that it could have missed.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from battery_tasks import Task, draw_control, draw_task

from causalrep.core.dataset import Dataset
from causalrep.core.folds import throwaway
from causalrep.core.predictors import row_briers
from causalrep.core.stored import Stored
from causalrep.core.training import PredictorSettings
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.shortcuts import examine
from causalrep.discover.shortcuts.rule import choose, least_found
from causalrep.discover.shortcuts.verdicts import causes_of
from causalrep.learners.blend import fit_blend
from causalrep.workflow import phases
from causalrep.workflow.workers import map_runs

THRESHOLDS = ("alpha", "copy_effect", "min_state_effect", "drop_effect", "min_link", "max_price")
DEFAULTS = DiscoverSettings()
SETTINGS = {"defaults": DEFAULTS} | {
    f"`{name}` {word}": DEFAULTS.model_copy(update={name: factor * getattr(DEFAULTS, name)})
    for name in THRESHOLDS
    for word, factor in (("halved", 0.5), ("doubled", 2))
}
SOLVED = 0.7  # Of the way from the plain model to the oracle.
HARMED = 1.08  # Times the plain model's error.


def error(model: Stored, test: Dataset) -> float:
    return float(row_briers(model.predict(test.x), test.y).mean())


def blend_error(train: Dataset, test: Dataset, seed: int) -> float:
    return error(fit_blend(train, list(train.groups), seed).model, test)


def errors_by_setting(task: Task, seed: int) -> dict[str, float]:
    """Return `auto`'s test error under each setting, or NaN where it removes nothing."""
    data = task.train
    identified = phases.identify("auto", data, {}, PredictorSettings(), seed)
    examined = examine(identified.latents, data, DEFAULTS, seed)
    known = {}
    errors = {}
    for label, settings in SETTINGS.items():
        found = choose([replace(each, settings=settings) for each in examined.judged])
        key = found and (found.candidate, found.names)
        if found and key not in known:
            causes = causes_of(found, examined, data, settings, seed)
            fitted = phases.fit("auto", data, identified, causes, {}, PredictorSettings(), seed)
            known[key] = error(fitted.model, task.test)
        errors[label] = known.get(key, np.nan)
    return errors


@throwaway()
def run_task(seed: int) -> dict:
    task = draw_task(seed)
    plain = blend_error(task.train, task.test, seed)
    oracle = blend_error(task.oracle, task.oracle_test, seed)
    errors = pd.Series(errors_by_setting(task, seed)).fillna(plain)
    ways = (plain - errors) / (plain - oracle)
    print(f"Task {seed} ({task}): {ways['defaults']:.0%} of the way", flush=True)
    return {"kind": task.kind, "view": task.view, "identifiable": task.identifiable, **ways}


@throwaway()
def run_control(seed: int) -> dict:
    """Return the error beside the plain model's, or NaN where `auto` is the plain model."""
    task = draw_control(seed)
    errors = pd.Series(errors_by_setting(task, seed))
    if errors.notna().any():
        errors /= blend_error(task.train, task.test, seed)
        print(f"Control {seed} ({task}): {errors['defaults']:.3f} times the error", flush=True)
    return dict(errors)


def run_weak(seed: int) -> dict:
    task = draw_task(seed, strength=np.random.default_rng(seed).uniform(0.3, 0.9))
    identified = phases.identify("auto", task.train, {}, PredictorSettings(), seed)
    examined = examine(identified.latents, task.train, DEFAULTS, seed)
    bound = least_found(examined.tester.rows, DEFAULTS)
    return {"times": task.effect / bound, "found": choose(examined.judged) is not None}


def print_results(tasks: pd.DataFrame, controls: pd.DataFrame) -> None:
    print("| Settings | Tasks solved | Controls: reports | harmed | mean error | worst |")
    for label in SETTINGS:
        ratios = controls[label].fillna(1)
        print(
            f"| {label} | {(tasks[label] >= SOLVED).sum()} | {controls[label].notna().sum()} | "
            f"{(ratios >= HARMED).sum()} | {ratios.mean():.3f} | {ratios.max():.2f} |"
        )
    is_solved = tasks["defaults"] >= SOLVED
    for column in ("kind", "view", "identifiable"):
        counts = is_solved.groupby(tasks[column]).agg(["sum", "size"]).itertuples()
        print(f"By {column}:", "; ".join(f"{name} {won} of {all_}" for name, won, all_ in counts))


def print_bound(weak: pd.DataFrame) -> None:
    for low, high in ((0, 1), (1, 1.5), (1, np.inf)):
        found = weak["found"][weak["times"].between(low, high)]
        print(f"From {low} to {high} times the stated bound: {found.sum()} of {len(found)} found")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--controls", type=int, default=50)
    parser.add_argument("--weak", type=int, default=100)
    options = parser.parse_args(arguments)
    seeds = partial(range, options.seed)
    if options.tasks and options.controls:
        controls = map_runs(run_control, seeds(options.seed + options.controls), "controls")
        tasks = map_runs(run_task, seeds(options.seed + options.tasks), "tasks")
        print_results(pd.DataFrame(tasks), pd.DataFrame(controls))
    if options.weak:
        print_bound(pd.DataFrame(map_runs(run_weak, seeds(options.seed + options.weak), "weak")))


if __name__ == "__main__":
    main()
