"""A table's columns as candidates: each one's link to the target, and the sets worth a test.

A column's link is its partial correlation with the target in one domain, given the other columns.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from causalrep.core.comparing import ChiSquared, Compared, clipped, residuals
from causalrep.core.dataset import Array
from causalrep.discover.shortcuts.copies import as_copy, could_be_copy
from causalrep.discover.shortcuts.rule import CLEARLY, Judged, choose
from causalrep.discover.shortcuts.testing import Rest, Tester

# These bound the work.
MOST_COLUMNS = 200
ROWS_PER_COLUMN = 5
SHORTLIST = 6
LEAST_OWN_SHARE = 0.002  # A column with less of its variance to itself is fixed by the others.


class Link(NamedTuple):
    """A column's link in each domain, and the tests of equal slopes: given the others, and alone.

    `effect` is the standard deviation over domains of the links' Fisher z, less sampling noise.
    """

    links: Array
    effect: float
    slope: ChiSquared
    alone: ChiSquared


class Columns:
    """As many columns as the rows can bear, each as one score. Those that tell most come first."""

    def __init__(self, tester: Tester) -> None:
        rows = tester.rows
        self.tester = tester
        self.groups = rows.data.groups
        scores = np.column_stack([_score(rows, rows.x[:, parts]) for parts in self.groups.values()])
        telling = np.square(rows.products(scores, rows.y)).sum(2).T @ (1 / rows.sizes)
        most = min(MOST_COLUMNS, len(rows) // ROWS_PER_COLUMN, np.count_nonzero(scores.any(0)))
        order = np.argsort(-telling - scores.any(0), kind="stable")[:most]
        names = list(self.groups)
        self.scores = {names[index]: scores[:, index] for index in order}
        self.links = dict(zip(self.scores, _links(tester, scores[:, order]), strict=True))

    def sets(self, judge: Callable[..., Judged], alpha: float) -> list[Judged]:
        """Test sets of the columns that differ most. If one passes, try its neighbours too."""
        judged: dict[frozenset[str], Judged] = {}

        def best_of(sets: list[frozenset[str]]) -> frozenset[str]:
            for names in sets:
                if names and names not in judged:
                    judged[names] = self._judged(names, judge)
            found = choose(judged[names] for names in _without_idle(judged))
            return frozenset(found.names if found else ())

        shortlists = [self._differing(test, alpha)[:SHORTLIST] for test in ("slope", "alone")]
        firsts = [frozenset(names[:size]) for names in shortlists for size in range(SHORTLIST + 1)]
        singles = [frozenset([name]) for names in shortlists for name in names[:3]]
        judged |= self._copies(judge, alpha)
        best = best_of([*firsts, *singles])
        last: frozenset[str] = frozenset()
        while best != last:
            last = best
            best = best_of([best ^ {name} for names in shortlists for name in names])
        offered = _without_idle(judged)
        whole = self._completed(best, shortlists, judge) if best else best
        if whole != best and (together := self._judged(whole, judge)).is_shortcut:
            return [together, *(judged[names] for names in offered if not names <= whole)]
        return [judged[names] for names in offered]

    def _completed(
        self, found: frozenset[str], shortlists: list[list[str]], judge: Callable[..., Judged]
    ) -> frozenset[str]:
        """Add each column that is a shortcut once those found, which masked it, are gone."""
        tester = self.tester.beside(self.without(found))
        others = dict.fromkeys(name for names in shortlists for name in names if name not in found)
        tests = (
            tester.test(self.scores[name][:, None], self.without({*found, name})) for name in others
        )
        further = choose(
            judge(tested, "columns", None, (name,), 0, len(self.scores))
            for name, tested in zip(others, tests, strict=True)
        )
        return self._completed(found | {*further.names}, shortlists, judge) if further else found

    def without(self, names: Iterable[str]) -> Rest:
        return self.tester.without_columns([part for name in names for part in self.groups[name]])

    def _copies(self, judge: Callable[..., Judged], alpha: float) -> dict[frozenset[str], Judged]:
        """Judge the columns that prove to be copies of the target, with a noise that differs."""
        rows = self.tester.rows
        scores = {name: self.scores[name][:, None] for name in self._differing("alone", alpha)}
        names = [name for name, score in scores.items() if could_be_copy(rows, score, alpha)]
        copies = {}
        for name in names[:SHORTLIST]:
            rest = self.without([name])
            tested = as_copy(self.tester.test(scores[name], rest), rows, scores[name], rest, alpha)
            copy = judge(tested, "columns", None, (name,), 0, len(self.scores))
            if copy.as_copy:
                copies[frozenset([name])] = copy
        return copies

    def _differing(self, test: str, alpha: float) -> list[str]:
        """List the columns whose slopes differ by this test, the clearest first."""
        tests = {name: getattr(link, test) for name, link in self.links.items()}
        # Free text is searched for states and directions, and is never dropped whole.
        texts = {each.name for each in self.tester.rows.data.columns if each.is_of_text}
        names = [name for name in tests if tests[name].p_value() < alpha and name not in texts]
        return sorted(names, key=lambda name: -tests[name].evidence)

    def _judged(self, names: frozenset[str], judge: Callable[..., Judged]) -> Judged:
        ordered = tuple(name for name in self.scores if name in names)
        values = np.column_stack([self.scores[name] for name in ordered])
        tested = self.tester.test(values, self.without(ordered))
        return judge(tested, "columns", None, ordered, 0, math.comb(len(self.scores), len(names)))


def _without_idle(judged: dict[frozenset[str], Judged]) -> list[frozenset[str]]:
    """List the sets that explain clearly more than every smaller set within them.

    A noisy copy would carry any drifting cause through the test, so others must pass without it.
    """

    def adds_to(more: Judged, fewer: Judged) -> bool:
        adds_little = more.of_slopes - fewer.of_slopes < CLEARLY * math.sqrt(more.of_slopes)
        if fewer.is_shortcut and (adds_little or fewer.is_noisy_copy):
            return False
        return more.explained - fewer.explained > 2 * math.sqrt(more.explained)

    return [
        names
        for names, each in judged.items()
        if all(adds_to(each, judged[fewer]) for fewer in judged if fewer < names)
    ]


def _score(rows: Compared, parts: Array) -> Array:
    """Return a column as one standardised number a row, or as 0 if it varies in no domain.

    A category, or a number with its gaps, becomes the mix of its parts that goes with the target.
    Each half of the rows gets the mix that the other half gives, so that none is fitted to itself.
    """
    varies = rows.varies(parts).sum(1)[rows.domain, None] > 0
    parts = rows.centred(clipped(parts)) * varies
    score = parts[:, 0]
    if parts.shape[1] > 1:
        scaled = parts / (parts.var(0) + 10 / len(rows))
        target = rows.y @ np.linalg.svd(scaled.T @ rows.y, full_matrices=False).Vh[0]
        is_odd = np.arange(len(rows)) % 2 == 1
        odd, even = (parts @ (scaled[half].T @ target[half]) for half in (~is_odd, is_odd))
        score = rows.centred(np.where(is_odd, odd, even))
    return score / score.std() if np.abs(parts).max() > 1e-9 and score.any() else 0 * score


def _links(tester: Tester, scores: Array) -> Iterator[Link]:
    """Yield each score's link. One inverse gives what the others leave of every score."""
    rows = tester.rows
    precision = np.linalg.inv(scores.T @ scores / len(rows) + 1e-4 * np.eye(scores.shape[1]))
    slopes = precision @ scores.T @ rows.y / len(rows)
    missed = residuals(tester.missed, scores) if scores.size else tester.missed
    owns = scores @ precision / precision.diagonal()
    for score, own, slope in zip(scores.T, owns.T, slopes, strict=True):
        is_recorded = rows.sums(score**2)[rows.domain] > 0
        own = (own * is_recorded * (own.var() > LEAST_OWN_SHARE))[:, None]
        target = missed + own * slope
        yield Link(
            rows.leading_links(own, target),
            rows.links_differ(own, target).effect,
            rows.slopes_differ(target, own),
            rows.slopes_differ(rows.y, score[:, None]),
        )
