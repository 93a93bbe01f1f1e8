"""Phase 3 for a table: a learner on the kept columns, and what each dropped one was worth."""

from dataclasses import replace

from causalrep.core.causes import Causes
from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.folds import is_throwaway
from causalrep.core.results import Fitted, Identified
from causalrep.core.structures import FLAGGED, SHORTCUT
from causalrep.core.suits import VECTORS
from causalrep.core.training import PredictorSettings
from causalrep.learners.blend import fit_blend
from causalrep.learners.trees import CHOOSING_ROWS, boost, fit_boosting, try_boosting

SUITS = VECTORS

# Notes that hold plain boosting's validation error: on the kept columns, and with a dropped one.
KEPT_COST = "error of the kept columns"
COST = "error with "
MOST_COSTED = 10


def blend(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Settings,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Fit a blend of learners. The note `learners` gives each one's weight."""
    fitted = fit_blend(data, kept_columns(causes, data, "blend"), seed)
    return with_comparisons(fitted, data, causes, seed)


def boosting(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Settings,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Fit gradient boosting. The note `trees` gives their shape."""
    fitted = fit_boosting(data, kept_columns(causes, data, "boosting"), seed)
    return with_comparisons(fitted, data, causes, seed)


def kept_columns(causes: Causes, data: Dataset, fitter: str) -> list[str]:
    """List the columns that discovery kept. A backbone's features get verdicts only if some go."""
    if not causes.verdicts:
        return list(data.groups)
    if causes.over != "columns":
        raise ConfigError(f"The fitter '{fitter}' needs a discoverer that judges columns.")
    return [verdict.name for verdict in causes.verdicts if verdict.kept]


def with_comparisons(fitted: Fitted, data: Dataset, causes: Causes, seed: int) -> Fitted:
    """Add what each dropped column is worth, and a predictor that does without the flagged ones."""
    if is_throwaway():
        return fitted
    kept = [verdict.name for verdict in causes.verdicts if verdict.kept]
    shape = str(fitted.notes.get("trees", "deep"))
    tried = {COST + name: [*kept, name] for name in causes.named(SHORTCUT)[:MOST_COSTED]}
    tried |= {KEPT_COST: kept} if tried else {}
    costs = {note: try_boosting(data, names, seed, [shape])[1] for note, names in tried.items()}
    stable = None
    if causes.named(FLAGGED):
        stable = boost(data.sample(CHOOSING_ROWS, seed), causes.unflagged, seed)
    return replace(fitted, notes={**fitted.notes, **costs}, stable=stable)
