"""Adapt a study's models to each test domain, if the study has the key `adapt`.

It is the only training stage that reads a test domain.
"""

from functools import partial

from causalrep.core.files import atomic, write_json
from causalrep.core.plugins import import_object
from causalrep.execution.workers import map_runs
from causalrep.workflow.study import Study

# Imported by name, so that a study without the key neither waits for it nor depends on it.
ADAPTING = "causalrep.workflow.adapting"


def run(name: str) -> None:
    study = Study.named(name)
    with atomic(study.folder("adapted")) as folder:
        draws = []
        if study.adapt:
            adapt_draw = partial(import_object(ADAPTING).adapt_draw, study, folder)
            workers = import_object("causalrep.workflow.stage_runs").workers_for(study)
            draws = map_runs(adapt_draw, study.draws, f"{name} adaptation", workers)
        write_json(folder / "runs.json", [run for draw in draws for run in draw])


def plugin_code(study: Study) -> list[str]:
    """Adapting runs the stored models, whose code is that of the plug-ins that fitted them."""
    if not study.adapt:
        return []
    return [ADAPTING, *import_object("causalrep.pipeline.fit").plugin_code(study)]
