"""Studies: their plans, the stages of dvc.yaml that carry them out, and their kept runs."""

import os
import pkgutil
import signal
import sys
from pathlib import Path

from causalrep.core.config import suggest
from causalrep.core.errors import CausalrepError, ConfigError
from causalrep.core.files import sha256

CHANGES_NO_RESULT = True  # See `dependencies`.

# Each stage's function. It is imported when it runs, so that a stage loads only what it needs.
STAGES = {
    "check": "causalrep.pipeline.check:run",
    "download": "causalrep.data.downloads:download_stage",
    "features": "causalrep.pipeline.features:run",
    "data": "causalrep.pipeline.data:run",
    "identify": "causalrep.pipeline.training:identify",
    "discover": "causalrep.pipeline.training:discover",
    "fit": "causalrep.pipeline.training:fit",
    "baseline": "causalrep.pipeline.training:baseline",
    "adapt": "causalrep.pipeline.adapt:run",
    "evaluate": "causalrep.pipeline.evaluate:run",
    "report": "causalrep.pipeline.report:run",
}
STUDY_STAGES = ("data", "identify", "discover", "fit", "baseline", "adapt", "evaluate")
PARAMS = Path("params.yaml")
CHECKED = Path("data/checked")  # Holds the hash of the params that the fingerprints are of.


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
        self.name = name

    @property
    def module(self) -> str:
        return STAGES[self.name].partition(":")[0]

    def __call__(self, *arguments: str) -> None:
        pkgutil.resolve_name(STAGES[self.name])(*arguments)

    def run_script(self) -> None:
        """Run with the script's arguments. Bad input ends in a message and status 2."""
        from causalrep.workflow import workers  # Here, as joblib is slow to load.

        workers.tune_memory()
        title = " ".join([self.name, *sys.argv[1:]])
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            if "DVC_STAGE" in os.environ:
                workers.end_with_parent()  # If DVC is killed, nothing else would stop the stage.
                # DVC must record the fingerprint of the params that the stage reads. They may have
                # been edited during the run, or `dvc repro --single-item` may have skipped check.
                if self.name != "check" and not _params_are_checked():
                    Stage("check")()
            self(*sys.argv[1:])
        except (CausalrepError, OSError) as error:
            print(f"Error in {title}: {error}", file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            advice = "Run it again to go on from the runs that finished."
            print(f"Interrupted in {title}. {advice}", file=sys.stderr)
            sys.exit(130)


def _params_are_checked() -> bool:
    return CHECKED.is_file() and CHECKED.read_text("utf-8") == sha256(PARAMS)
