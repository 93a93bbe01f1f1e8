"""The one rule: which tested candidates are shortcuts, and which of those is removed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from scipy.stats import chi2

from causalrep.core.causes import FindingKind
from causalrep.core.comparing import ChiSquared, Compared
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.shortcuts.testing import Tested

CLEARLY = 3  # Standard errors.
KINDS = 3  # Columns, directions and states share the chance of a false alarm.
# In ranking shortcuts: the cost of each dimension and of the price, and the worth of a plain kind.
PER_DIMENSION = 2
PER_PRICE = 3
FAVOUR = {"columns": 3, "latents": 2}
# What `least_found` allows for: the dimensions of a typical search, and finding four in five.
SEARCHED = 16
MARGIN = 1.4


@dataclass(frozen=True)
class Judged:
    """A tested candidate, with the search that proposed it and the thresholds that judge it.

    It is the `candidate` of this number, or else the columns or latents with these `names`. So
    many `dimensions` were fitted to make the domains differ, and it won among so many `tries`.
    """

    tested: Tested
    kind: FindingKind
    candidate: int | None
    names: tuple[Any, ...]
    dimensions: int
    tries: float
    has_classes: bool
    settings: DiscoverSettings

    @property
    def role(self) -> float:
        """By how many standard errors the domains agree more on y → s than on s → y."""
        return _gain(self.tested.as_cause, self.tested.as_effect)

    @property
    def noise(self) -> float:
        """By how many standard errors their errors are more alike without it than with it."""
        return _gain(self.tested.errors_with, self.tested.errors_without)

    @property
    def as_copy(self) -> float:
        """What it explains as a plain copy: how its own noise differs, if that is much, or 0."""
        excess = self.tested.own_noise.excess
        return excess if excess >= self.settings.drop_effect**2 * self.tested.rows else 0

    @property
    def is_noisy_copy(self) -> bool:
        """Whether it moves with the target alike in all domains, and only its noise differs.

        A cause whose slope drifts can move alike too, but then the errors agree better with it.
        """
        if self.as_copy:
            return True
        tested = self.tested
        differs = max(self.noise, _gain(tested.slope, tested.gap)) > CLEARLY
        return differs and self.noise > 0 and self._holds(tested.gap)

    @property
    def explained(self) -> float:
        """The differences between domains that go if it is an effect of y, as a chi-squared.

        The errors differ for a cause too, if its spread shifts. So they count no more than its
        slope, and for classes they count against it if that slope is the same everywhere. Where
        y → s is itself rejected, all of x may be drifting. Then the regression of s on y counts no
        more than that of y on s.
        """
        tested = self.tested
        slope = tested.slope.excess
        noise = max(self.noise, 0) ** 2
        forward = slope + (noise if self.is_noisy_copy else min(noise, slope))
        reverse = max(self.role, 0) ** 2
        if self.has_classes and self._holds(tested.slope):
            reverse = max(reverse - noise, 0)
        if not (self._holds(tested.errors_without) and self._holds(tested.as_effect)):
            reverse = min(reverse, forward)
        return max(forward + reverse, self.as_copy)

    @property
    def of_slopes(self) -> float:
        """The differences that its slopes show. Unlike errors, they gain little from a cause."""
        return self.tested.slope.excess + self.tested.as_cause.excess

    @property
    def effect(self) -> float:
        """What it explains for one row, which is on the scale of a correlation."""
        return math.sqrt(self.explained / self.tested.rows)

    @property
    def sure_effect(self) -> float:
        """The least that its effect can be. A finding that only just passes buys no large loss."""
        return max(self.effect - 2 / math.sqrt(self.tested.rows), 0)

    @property
    def p_value(self) -> float:
        """The chance of so much where nothing differs, allowing for the search."""
        freedom = 2 * self.tested.slope.freedom
        test = ChiSquared(self.explained + freedom, freedom)
        return test.after_search(self.dimensions).p_value(KINDS * self.tries)

    @property
    def left(self) -> float:
        """The differences between domains that it does not explain, as a chi-squared."""
        return self.tested.left.excess + self.tested.as_effect.excess

    @property
    def removed(self) -> float:
        """What it explains, or if that is more, by how much all slopes agree better without it."""
        return max(self.explained, self.tested.whole.excess - self.tested.left.excess)

    @property
    def follows_target(self) -> bool:
        """Whether it is an effect of y, and no cause. A wider candidate needs more evidence.

        Where the rest predicts little, only the errors can tell. But noisier classes in some
        domains make the errors differ too, and a direction or a set can gather all their causes. So
        those get no help from them. A number's own noise may differ, with s or without, and then
        they tell little. The slopes must then tell, and removing s must halve their differences.
        """
        if self.is_noisy_copy:
            return True
        tested = self.tested
        margin = math.sqrt(tested.width)
        if self.has_classes:
            can_gather = self.kind == "directions" or len(self.names) > 1
            by_errors = not can_gather and self.role + self.noise > CLEARLY * margin
            least = (CLEARLY - 1) * (-1 if by_errors else margin)
            return self.role > least
        errors = tested.errors_with
        if self._holds(errors) or errors.excess <= tested.slope.excess:
            return self.role + self.noise > CLEARLY * margin
        by_slopes = max(self.role, _gain(tested.slope, tested.gap))
        return by_slopes > CLEARLY * margin and 2 * self.left <= tested.whole.excess

    @property
    def is_shortcut(self) -> bool:
        """Whether it is an effect of y whose link differs, or anything whose link differs much."""
        tested = self.tested
        settings = self.settings
        least = settings.min_state_effect if self.kind == "states" else settings.copy_effect
        explains_most = self.removed >= self.left + tested.as_effect.excess
        is_effect = self.effect >= least and self.follows_target and explains_most
        drift = math.sqrt(min(tested.link.excess, tested.slope.excess) / tested.rows)
        return (
            (is_effect or drift >= settings.drop_effect)
            and self.p_value < settings.alpha
            and tested.strength >= settings.min_link
            and tested.price <= settings.max_price * self.sure_effect**2
        )

    @property
    def merit(self) -> float:
        """What ranks the shortcuts, in standard errors: much explained and little left, simply.

        Where both hypotheses miss, the lesser miss counts. What is left is known only to within its
        own noise, so less than that earns nothing more.
        """
        tested = self.tested
        reverse = min(tested.as_effect.excess, tested.as_cause.excess)
        errors = min(tested.errors_without.excess, tested.errors_with.excess)
        left = math.sqrt(tested.left.excess + reverse + math.sqrt(2 * tested.left.freedom))
        gained = math.sqrt(self.removed) - math.sqrt(errors)
        search = math.sqrt(self.dimensions) / 2
        spent = PER_DIMENSION * tested.width + PER_PRICE * tested.price + search
        return gained / 2 - left - spent + FAVOUR.get(self.kind, 0)

    def _holds(self, null: ChiSquared) -> bool:
        return null.p_value() > self.settings.alpha


def choose(judged: Iterable[Judged]) -> Judged | None:
    """Return the shortcut with the most merit, if there is any."""
    passed = (each for each in judged if each.is_shortcut)
    return max(passed, key=lambda each: each.merit, default=None)


def least_found(rows: Compared, settings: DiscoverSettings) -> float:
    """Return the spread of a shortcut's link from which these rows show it four times in five.

    It must pass `copy_effect`, and the test's noise after a search among the inputs.
    benchmarks/battery.py checks that share.
    """
    freedom = 2 * (len(rows.sizes) - 1) * rows.y.shape[1]
    searched = ChiSquared(0, freedom).after_search(min(rows.x.shape[1], SEARCHED)).freedom
    noise = (chi2.isf(settings.alpha, searched) - freedom) / rows.informative
    return MARGIN * math.sqrt(settings.copy_effect**2 + noise)


def _gain(worse: ChiSquared, better: ChiSquared) -> float:
    """Return by how many standard errors the second null fits better than the first."""
    return math.sqrt(worse.excess) - math.sqrt(better.excess)
