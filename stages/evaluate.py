"""Select, score and summarise a study."""

from functools import partial

from causalrep.workflow.parallel import map_runs
from causalrep.workflow.results import write_results
from causalrep.workflow.scoring import score_draw
from causalrep.workflow.stage import run_stage
from causalrep.workflow.study import Study


def main(name: str) -> None:
    study = Study.named(name)
    draws = map_runs(partial(score_draw, study), study.draws, f"{name} evaluation")
    write_results(study, [scored for draw in draws for scored in draw])


if __name__ == "__main__":
    run_stage(main)
