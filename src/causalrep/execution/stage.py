"""Find a stage of the pipeline by its name, and run it."""

import importlib

from causalrep.core.config import suggest
from causalrep.core.errors import ConfigError
from causalrep.execution.script import run_stage

STUDY_STAGES = ("data", "identify", "discover", "fit", "baseline", "adapt", "evaluate")
STAGES = ("check", "download", "features", *STUDY_STAGES, "report")


class Stage:
    """One stage of the pipeline, in the project that is the working folder.

    Calling it runs the stage. It takes the name of a study, a suite, a download or a set of
    features, as dvc.yaml does; `check` takes none.

    Parameters
    ----------
    name : str
        check, download, features, data, identify, discover, fit, baseline, adapt, evaluate or
        report.

    Examples
    --------
    >>> Stage("evaluate")("quick_sem")  # doctest: +SKIP
    """

    def __init__(self, name: str) -> None:
        if name not in STAGES:
            raise ConfigError(f"Unknown stage '{name}'. {suggest(name, STAGES)}")
        self.module = f"causalrep.pipeline.{name}"

    def __call__(self, *arguments: str) -> None:
        importlib.import_module(self.module).run(*arguments)

    def run_script(self) -> None:
        """Run with the script's arguments. Bad input ends in a message and status 2."""
        run_stage(self)
