"""Build a study's domains, for each seed, each point of its sweep, and each domain that tests."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from causalrep.core.errors import DataError
from causalrep.core.files import atomic, write_json
from causalrep.core.names import printable
from causalrep.data.sources import Recipe, read_recipe
from causalrep.data.storage import folder_without, write_benchmark
from causalrep.pipeline.study import Draw, Study
from causalrep.workflow.workers import map_runs


def run(name: str) -> None:
    study = Study.named(name)
    settings = study.runs
    seeds = range(settings.first_seed, settings.first_seed + settings.seeds)
    draws = []
    for point in settings.points:
        folds = _recipe(study, point).folds(Path(study.entry.input))
        draws += [Draw(point, seed, fold) for seed in seeds for fold in folds]
    with atomic(study.folder("built")) as folder:
        warnings = map_runs(partial(_build, study, folder), draws, f"{name} data", is_brief=True)
        write_json(folder / "draws.json", draws)
        if overview := _recipe(study, draws[0].point).overview(Path(study.entry.input)):
            write_json(folder / "overview.json", overview.model_dump())
    for text in dict.fromkeys(text for texts in warnings for text in texts):
        print(f"WARNING {name}: {printable(text)}", file=sys.stderr)


def _recipe(study: Study, point: str) -> Recipe:
    return read_recipe(study.section("data", point), f"studies.{study.name}.data")


def _build(study: Study, folder: Path, draw: Draw) -> list[str]:
    recipe = _recipe(study, draw.point)
    source = Path(study.entry.input)
    benchmark = recipe.build(draw.seed, source, draw.fold)
    write_benchmark(benchmark, recipe.validation, draw.seed, folder / draw.name)
    # A user's rows are encoded by what the training domains hold, such as their medians. A domain
    # that is left out must have no part in that.
    if study.runs.leave_one_out and recipe.has_own_domains:
        if len(benchmark.train) < 3:
            raise DataError("leave_one_out needs three or more training domains.")
        for domain in benchmark.train:
            others = recipe.build(draw.seed, source, draw.fold, left_out=domain)
            others = replace(others, test={domain: others.test[domain]})
            place = folder_without(folder / draw.name, domain)
            write_benchmark(others, recipe.validation, draw.seed, place)
    return benchmark.warnings
