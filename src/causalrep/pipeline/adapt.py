"""Adapt a study's models to each test domain, if the study has the key `adapt`.

It is the only training stage that reads a test domain.
"""

from causalrep.core.files import atomic, write_json
from causalrep.core.plugins import import_object
from causalrep.workflow.study import Study

# Imported by name, so that a study without the key neither waits for it nor depends on it.
ADAPTING = "causalrep.workflow.adapting"


def run(name: str) -> None:
    study = Study.named(name)
    with atomic(study.folder("adapted")) as folder:
        runs = import_object(ADAPTING).adapt_study(study, folder) if study.adapt else []
        write_json(folder / "runs.json", runs)


def plugin_code(study: Study) -> list[str]:
    """Adapting runs the stored models, whose code is that of the plug-ins that fitted them."""
    if not study.adapt:
        return []
    return [ADAPTING, *import_object("causalrep.pipeline.fit").plugin_code(study)]
