"""The accounts of a shortcut that `auto` tries on any input, and the evidence that each needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from causalrep.core import directions, states
from causalrep.core.causes import Causes
from causalrep.core.dataset import Dataset
from causalrep.core.results import Identified, Outcome
from causalrep.core.structures import SHORTCUT
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.subspace import MEANS_MOVE, SLOPES_DIFFER, TEST
from causalrep.discover.wording import could_miss
from causalrep.methods import METHODS
from causalrep.workflow.run import MethodSettings, finish_method, start_method

BALANCED = "balanced"
SUBSPACE = "subspace"
# `balanced` with no networks in its search, and with the states that the user gave.
LINEAR_STATES = "states+style+balanced"
NAMED = "named+named+balanced"
# ICRL as it is tried on a table: on the measurements, with as many latents as they need.
ICRL_ON_A_TABLE = METHODS["icrl"]._replace(identify="measurements")

# Real domains differ a little in every way. This bound is on the scale of a correlation.
LEAST_STATE_EFFECT = 0.05
SHARE_OF_DROP_EFFECT = 0.6  # A direction needs less than a column, as it has further checks.
CLEAR = 2  # Times the instability that noise seldom reaches.
CERTAIN = 1e-6
# In standard deviations within a class. Photos' classes move by 1 or 2 between real domains.
LARGE_MOVE = 3.0
WEAK_DIRECTION = (
    "The target's link to a mix of the inputs differs between domains, but too little or too "
    "uncertainly to be worth removing. The method 'subspace' would remove it."
)


def chosen(outcome: Outcome, method: str, why: str) -> Outcome:
    """Return the outcome as `auto`'s choice."""
    choice = f"{method}. {why}"
    causes = outcome.causes.model_copy(update={"choice": choice})
    return replace(outcome, method=method, choice=choice, causes=causes)


@dataclass(frozen=True)
class Search:
    """One run of `auto`. It remembers what each method's first two phases found."""

    data: Dataset
    settings: MethodSettings
    seed: int
    found: dict[str, tuple[Identified, Causes]] = field(default_factory=dict)

    @cached_property
    def thresholds(self) -> DiscoverSettings:
        known = DiscoverSettings.model_fields
        return DiscoverSettings(**{k: v for k, v in self.settings.discover.items() if k in known})

    def examine(self, name: str) -> tuple[Identified, Causes]:
        """Run a method's first two phases."""
        if name not in self.found:
            self.found[name] = start_method(name, self.data, self.settings, self.seed)
        return self.found[name]

    def finish(self, name: str) -> Outcome:
        """Run its last phase."""
        return finish_method(name, self.data, *self.examine(name), self.settings, self.seed)

    def note(self, name: str, key: str, default: float = 0.0) -> float:
        """Return one of the notes of a method's identifier."""
        return float(self.examine(name)[0].latents.notes.get(key, default))

    def has_states(self, name: str) -> bool:
        """Whether this method finds states whose link to the class differs between domains."""
        is_real = self.note(name, states.LINK_P_VALUE, 1.0) < self.thresholds.alpha
        is_large = self.note(name, states.LINK_EFFECT) >= LEAST_STATE_EFFECT
        return is_real and is_large and not self.examine(name)[1].kept

    def by_states(self, name: str) -> Outcome:
        """Fit `balanced` to the states that this method found."""
        effect = self.note(name, states.LINK_EFFECT)
        why = (
            f"The inputs fall into {self.note(name, states.COUNT):.0f} states whose link to the "
            f"class differs between domains (by ±{effect:.2f}), so the model is made blind to them."
        )
        return chosen(self.finish(name), BALANCED, why)

    @property
    def dropped_directions(self) -> int:
        return len(self.examine(SUBSPACE)[1].named(SHORTCUT))

    @property
    def slopes_differ(self) -> bool:
        """Whether the validation rows confirm that some direction's slope differs by domain."""
        return any(each.rule == SLOPES_DIFFER for each in self.examine(SUBSPACE)[1].verdicts)

    @property
    def is_unstable(self) -> bool:
        """Whether some direction differs much between domains, and far beyond sampling noise."""
        strength = self.note(SUBSPACE, directions.STRENGTH)
        verdicts = self.examine(SUBSPACE)[1].verdicts
        if strength >= LARGE_MOVE and any(each.rule == MEANS_MOVE for each in verdicts):
            return True
        tests = [each.tests[TEST] for each in verdicts if each.rule == SLOPES_DIFFER]
        if not tests or strength < self._strong:
            return False
        is_confirmed = any(
            test.p_value < CERTAIN and test.effect >= self.thresholds.drop_effect for test in tests
        )
        return is_confirmed or strength >= CLEAR * self.note(SUBSPACE, directions.DETECTABLE)

    @property
    def has_strong_directions(self) -> bool:
        """Whether, besides, the dropped directions leave no instability over."""
        return self.is_unstable and not self.note(SUBSPACE, directions.LEFT_OVER)

    @property
    def is_very_unstable(self) -> bool:
        """Whether it is as unstable as a column that would be dropped.

        Cutting a quantity into classes weakens its correlations, so there unstable is enough.
        """
        least = 0 if self.data.classes else self.thresholds.drop_effect
        return self.is_unstable and self.note(SUBSPACE, directions.STRENGTH) >= least

    @property
    def _strong(self) -> float:
        return SHARE_OF_DROP_EFFECT * self.thresholds.drop_effect

    def by_directions(self) -> Outcome:
        """Fit `subspace`."""
        count = self.dropped_directions
        mixes = "one mix of the inputs" if count == 1 else f"{count} mixes of the inputs"
        why = (
            f"The target's link to {mixes} differs between domains, so the model is blind to that."
        )
        return chosen(self.finish(SUBSPACE), SUBSPACE, why)

    def as_plain(self, outcome: Outcome, why: str) -> Outcome:
        """Choose a model that removes nothing, and say how strong a shortcut could be hiding."""
        bounds = [
            self.note(name, states.DETECTABLE, 1.0)
            for name in (BALANCED, LINEAR_STATES)
            if name in self.found
        ]
        warnings = outcome.warnings
        if SUBSPACE in self.found:
            bounds.append(max(self.note(SUBSPACE, directions.DETECTABLE, 1.0), self._strong))
            if self.slopes_differ:
                warnings = [*warnings, WEAK_DIRECTION]
        sentence = outcome.causes.could_miss or could_miss(max(bounds))
        causes = outcome.causes.model_copy(update={"could_miss": sentence})
        return chosen(replace(outcome, causes=causes, warnings=warnings), outcome.method, why)
