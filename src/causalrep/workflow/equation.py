"""Give a table's model its equation. A time to event's model also takes in survival regressions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from causalrep.core.dataset import Array, Dataset
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.predictors import SelectedColumns, fit_constant
from causalrep.core.results import Fitted, Outcome
from causalrep.core.sharing import once_a_group
from causalrep.core.shortcut import LinearMap
from causalrep.core.stored import Stored
from causalrep.data.benchmark import Benchmark
from causalrep.data.tables.schema import Schema
from causalrep.learners.blend import SUM_TO_ONE, Blend, as_outputs, expected
from causalrep.learners.linear import Equation, affordable, approximate, fit_regression
from causalrep.learners.survival import fit_proportional_odds, fit_spline_hazards
from causalrep.model.model import EQUATION

# How an equation was fitted, as the note `EQUATION` has it.
REGRESSION = "regression"
PROPORTIONAL_ODDS = "proportional odds"
APPROXIMATION = "approximation"

# The notes that hold the weights, in a model of a time to event, of its two survival regressions.
EQUATION_SHARE = "equation_share"
COX_SHARE = "cox_share"
# A priori, of the classifier and of those two. In a small study they are better than it is.
USUAL_SHARES = (0.2, 0.4, 0.4)
SHARE_SPREAD = 0.25


def with_equation(
    outcome: Outcome, data: Dataset, benchmark: Benchmark, seed: int, may_join: bool
) -> tuple[Outcome, Equation]:
    """Fit the equation to the columns that a run kept, and note how.

    What the run removed may be no column, but a mix of several. A regression of y would bring that
    back, so there the equation approximates the run's predictor.
    """
    fitted = outcome.fitted
    dropped = [verdict.name for verdict in outcome.causes.verdicts if not verdict.kept]
    is_mixed = bool(fitted.shortcut and fitted.shortcut.kind != "columns")
    is_mixed |= bool(dropped) and outcome.causes.over != "columns"
    is_survival = data.follow_up is not None and not is_mixed
    cohort = _with_censored(data, benchmark, seed) if is_survival else data
    rows = affordable(len(cohort), cohort.shape[0], seed)
    sample = cohort.take(rows)
    columns = _terms(sample, Schema(**benchmark.reading["table"]), dropped)
    kept = replace(sample, x=sample.x[:, columns], columns=())

    how = REGRESSION
    risk = np.full(len(cohort), np.nan)
    if not columns or not np.ptp(sample.y):
        columns = []
        linear = LinearMap.of(np.zeros((0, data.outputs)), np.array(fit_constant(data).value))
    elif is_mixed:
        how = APPROXIMATION
        linear = approximate(kept, fitted.model.predict(sample.x), seed)
    elif is_survival:
        how = PROPORTIONAL_ODDS
        linear, risk[rows] = fit_proportional_odds(kept, seed)
    else:
        linear = fit_regression(kept, seed)
    equation = Equation.of(columns, linear)
    notes = outcome.notes | {EQUATION: how}
    if may_join and how == PROPORTIONAL_ODDS and fitted.held_out is not None:
        cox_risk = risk.copy()
        cox, cox_risk[rows] = fit_spline_hazards(sample, columns, seed)
        others: dict[str, Any] = {EQUATION: (equation, risk), "cox": (cox, cox_risk)}
        fitted, shares = _joined(fitted, others, data, columns)
        notes |= {EQUATION_SHARE: float(shares[1]), COX_SHARE: float(shares[2])}
    return replace(outcome, fitted=fitted, notes=notes), equation


def _terms(data: Dataset, table: Schema, dropped: list[str]) -> list[int]:
    """List the columns of x that the equation reads. A category's commonest value is its base.

    A coefficient that only a few rows bear on would give their outcomes away, so there is none.
    Nor is there one for free text.
    """
    fields = {field.name: field for field in table.fields if field.name not in dropped}
    columns = []
    for index, (name, part) in enumerate(data.columns):
        if name not in fields or fields[name].text or [part] == fields[name].seen[:1]:
            continue
        values = data.x[:, index]
        unusual = values != np.median(values)
        groups = None if data.cluster is None else data.cluster[unusual]
        if len(once_a_group(unusual[unusual], groups)) >= FEWEST_SHARING:
            columns.append(index)
    return columns


def _with_censored(data: Dataset, benchmark: Benchmark, seed: int) -> Dataset:
    """Return the rows, followed by those of their domains that were censored before the horizon."""
    if not benchmark.censored:
        return data
    censored = benchmark.censored.values()
    sites = [data.domains.index(name) for name in benchmark.censored]
    more = {name: [getattr(each, name) for each in censored] for name in ("x", "y", "follow_up")}
    more["domain"] = [np.repeat(sites, [len(each.y) for each in censored])]
    count = len(more["domain"][0])
    more |= {"weights": [np.zeros(count)], "validation": [np.zeros(count, bool)]}
    if data.cluster is not None:
        more["cluster"] = [data.cluster.max() + 1 + each.cluster for each in censored]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(data, name), *parts]) for name, parts in more.items()
    }
    return replace(data, shortcut=None, **arrays)


def _joined(
    fitted: Fitted, others: dict[str, tuple[Stored, Array]], data: Dataset, shown: list[int]
) -> tuple[Fitted, Array]:
    """Average a predictor's risk with that of `others`, each given with its held-out risks.

    The predictor can learn any shape, but it has seen only the two classes. The shares, which are
    returned too, have the least squared error at held-out sites, shrunk towards the usual ones.
    """
    held = fitted.held_out
    assert held is not None and data.weights is not None
    own = expected(held.outputs)[:, 1]
    risks = np.column_stack([own, *(risk[held.rows] for _, risk in others.values())])
    risks = np.where(np.isnan(risks), own[:, None], risks)
    roots = np.sqrt(data.weights[held.rows] / data.weights.mean())
    misses = roots[:, None] * (risks - data.y[held.rows, None])
    misses /= np.sqrt(np.mean(misses**2)) + 1e-12
    total = SUM_TO_ONE * np.sqrt(len(misses))
    system = np.vstack([misses, np.eye(3) / SHARE_SPREAD, np.full(3, total)])
    wanted = np.concatenate([np.zeros(len(misses)), np.divide(USUAL_SHARES, SHARE_SPREAD), [total]])
    shares = nnls(system, wanted)[0]
    shares /= shares.sum()
    whole: Any = SelectedColumns(None)
    learners = {"classifier": fitted.model} | {name: model for name, (model, _) in others.items()}
    model = Blend(whole, learners, shares.tolist(), fitted.model.columns_read() or shown)
    mixed = risks @ shares
    held = held._replace(outputs=as_outputs(np.column_stack([1 - mixed, mixed])))
    return replace(fitted, model=model, held_out=held), shares
