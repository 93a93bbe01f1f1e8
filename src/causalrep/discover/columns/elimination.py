"""Drop a table's most heterogeneous column and test again, until the rest are stable enough."""

from dataclasses import dataclass, field

import numpy as np
from scipy.stats import rankdata

from causalrep.core.dataset import Dataset
from causalrep.core.scaling import standardise
from causalrep.discover.columns.additive import Additive
from causalrep.discover.columns.class_effects import shifting_effects
from causalrep.discover.columns.heterogeneity import Heterogeneity, heterogeneity
from causalrep.discover.settings import DiscoverSettings

# Columns with this rank correlation would hide each other, so neither is given in the other's test.
TWIN_CORRELATION = 0.95
# The most that the other columns may explain of a copy's noise.
MAX_SHARE_FROM_OTHERS = 0.02
# The least mean correlation of a copy with the target.
MIN_COPY_CORRELATION = 0.45


@dataclass
class Findings:
    """The columns that are kept, each tested column's last test, and why some were dropped.

    `copies` are noisy copies of y, and `class_effects` those of `shifting_effects`.
    """

    kept: list[str]
    tests: dict[str, Heterogeneity] = field(default_factory=dict)
    copies: set[str] = field(default_factory=set)
    class_effects: set[str] = field(default_factory=set)


def eliminate(model: Additive, data: Dataset, settings: DiscoverSettings) -> Findings:
    """Run the backward elimination, and leave `model` fitted on the kept columns, if any."""
    twins = _twins(data, list(model.blocks))
    tests = len(data.groups)
    varying = [name for name, block in model.blocks.items() if block.shape[1]]
    effects = shifting_effects(data, varying)
    effects = {name: test for name, test in effects.items() if test.p_value < settings.alpha}
    found = Findings([name for name in varying if name not in effects], effects, set(), {*effects})
    while found.kept:
        model.fit(found.kept)
        for name in found.kept:
            kept_twins = [twin for twin in twins[name] if twin in found.kept]
            if as_copy := _noisy_copy(model, name, kept_twins, tests, settings):
                found.tests[name] = as_copy
                found.copies.add(name)
            else:
                found.tests[name] = _given_others(model, name, kept_twins).corrected(tests)
        unstable = [
            name
            for name in found.kept
            if name in found.copies or exceeds(found.tests[name], settings.drop_effect, settings)
        ]
        if not unstable:
            break
        found.kept.remove(max(unstable, key=lambda name: found.tests[name].effect))
    return found


def exceeds(test: Heterogeneity, effect: float, settings: DiscoverSettings) -> bool:
    """Return whether a heterogeneity is significant, and at least as large as `effect`."""
    return test.p_value < settings.alpha and test.effect >= effect


def _given_others(model: Additive, name: str, twins: list[str]) -> Heterogeneity:
    terms, targets = model.partial_residuals(name, twins)
    usable = model.usable(name)
    return heterogeneity(terms, targets, model.domain, model.freedom, usable, model.straight(name))


def _noisy_copy(
    model: Additive, name: str, twins: list[str], tests: int, settings: DiscoverSettings
) -> Heterogeneity | None:
    """Return the column's test by itself, if it is an effect of y alone whose noise shifts.

    Given y, the other columns then say nothing of it. That is evidence of a second kind, so a
    smaller shift is enough.
    """
    chance = 3 * model.share_standard_error
    if model.share_from_others(name, twins) > MAX_SHARE_FROM_OTHERS + chance:
        return None
    terms, targets = model.marginal_residuals(name)
    test = heterogeneity(terms, targets, model.domain, 1.0, model.usable(name)).corrected(tests)
    if test.effect < settings.copy_effect:
        return None
    if np.nanmean(np.abs(test.correlations)) < MIN_COPY_CORRELATION:
        return None
    test = test.shown_by(terms @ model.straight(name), targets, model.domain)
    if test.p_value >= settings.alpha:
        # Equal slopes with unequal noise could be a cause's too, unless the rest also predict well.
        _, errors_without_it = model.partial_residuals(name, twins)
        if np.mean(errors_without_it[:, test.target] ** 2) < 1 - MIN_COPY_CORRELATION**2:
            test = test._replace(p_value=test.p_noise)
    return test if test.p_value < settings.alpha else None


def _twins(data: Dataset, names: list[str]) -> dict[str, list[str]]:
    """Return, for each column, the others whose ranks are nearly its own."""
    groups = data.groups
    ranks = rankdata(data.x[:, [groups[name][0] for name in names]], axis=0)
    ranks = standardise(ranks)
    close = np.abs(ranks.T @ ranks / len(ranks)) >= TWIN_CORRELATION
    return {
        name: [names[other] for other in np.flatnonzero(close[row]) if other != row]
        for row, name in enumerate(names)
    }
