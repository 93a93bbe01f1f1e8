"""Build a study's domains, once for each seed and each point of its sweep."""

from functools import partial
from pathlib import Path

from causalrep.core.files import atomic
from causalrep.data.build import read_recipe
from causalrep.data.storage import write_benchmark
from causalrep.workflow.parallel import map_runs
from causalrep.workflow.stage import run_stage
from causalrep.workflow.study import Draw, Study


def step(study: Study, folder: Path, draw: Draw) -> None:
    recipe = read_recipe(study.values("data", draw.point), f"studies.{study.name}.data")
    benchmark = recipe.build(draw.seed, Path("data/raw"))
    write_benchmark(benchmark, recipe.validation, draw.seed, folder / draw.name)


def main(name: str) -> None:
    study = Study.named(name)
    with atomic(study.folder("built")) as folder:
        map_runs(partial(step, study, folder), study.draws, f"{name} data")


if __name__ == "__main__":
    run_stage(main)
