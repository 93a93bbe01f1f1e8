"""The stages of dvc.yaml. A stage's script calls `Stage`, and nothing else.

Each module here is a stage, with `run`. One whose work rests on plug-ins also lists their modules
in `plugin_code`, which `check` puts into the stage's fingerprint.
"""

# It lies where no fingerprint reaches, so that adding a stage makes no other stale.
from causalrep.execution.stage import STAGES, STUDY_STAGES, Stage

__all__ = ["STAGES", "STUDY_STAGES", "Stage"]
