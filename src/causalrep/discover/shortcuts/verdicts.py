"""From the rule's choice to a verdict on each column, or on the states or directions that go."""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from causalrep.core.causes import Causes, Evidence, Finding, Verdict
from causalrep.core.comparing import Compared
from causalrep.core.dataset import Array, Dataset
from causalrep.core.folds import is_throwaway
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.structures import (
    CONSTANT_IN_DOMAIN,
    FLAGGED,
    SHIFTING_EFFECT,
    SHORTCUT,
    STABLE,
    UNDECIDED,
    UNTESTABLE,
)
from causalrep.discover import wording
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.shortcuts.columns import Columns, Link
from causalrep.discover.shortcuts.rule import Judged, least_found
from causalrep.discover.shortcuts.testing import Tester
from causalrep.discover.stats.independence import independence
from causalrep.discover.stats.sample import weigh
from causalrep.learners.trees import site_error

TEST = "z,y by domain"
STATE = "the state"
# Columns that describe the domain are used if they take this share off the error at new ones.
LEAST_GAIN = 0.02
FEWEST_DOMAINS = 5  # With fewer, any such gain is luck.
ALIKE = (
    "These domains do not differ measurably, in their columns or their target. Nothing can then "
    "show which columns are shortcuts, and 'stable' means only that no change was seen."
)
NOT_COMPARED = "A shortcut shows only by comparing two domains in which the target varies."


class Examined(NamedTuple):
    """The candidates that were tested, the columns' own links if any, and how many latents."""

    tester: Tester
    columns: Columns | None
    judged: list[Judged]
    latents: int


def nothing_compared(data: Dataset, with_columns: bool) -> Causes:
    """Keep everything, where no two domains can be compared."""
    names = list(data.groups) if with_columns and data.kind == "table" else []
    verdicts = _numbered([_untestable(name, "no two domains can be compared") for name in names])
    choice = "No shortcut could be sought, so none is removed."
    return Causes(
        verdicts=verdicts,
        rows=0,
        over="columns" if names else "latents",
        choice=choice,
        could_miss=NOT_COMPARED,
    )


def causes_of(
    found: Judged | None, examined: Examined, data: Dataset, settings: DiscoverSettings, seed: int
) -> Causes:
    """Return the verdicts, with what was `found` if anything was."""
    rows = examined.tester.rows
    columns = examined.columns
    causes = Causes(verdicts=[], rows=len(rows), choice=_choice(found))
    if found:
        causes.finding = _finding(found)
    else:
        causes.could_miss = wording.could_miss(least_found(rows, settings))
    if found and found.kind == "latents":
        causes.verdicts = _numbered(
            [_of_latent(each, found, rows) for each in range(examined.latents)]
        )
    elif found and found.kind != "columns":
        causes.verdicts = [_removed(found, rows)]
    elif columns and (found or data.kind == "table" or not data.is_embedding):
        causes.over = "columns"
        causes.verdicts = _column_verdicts(columns, found, data, settings, seed)
        if not is_throwaway():
            _test_as_a_whole(causes, columns, found, settings)
        wording.warn_if_no_cause(causes)
    return causes


def _finding(found: Judged) -> Finding:
    return Finding(
        kind=found.kind,
        candidate=found.candidate,
        effect=found.effect,
        p_value=found.p_value,
        left=math.sqrt(found.left / found.tested.rows),
        price=math.exp(found.tested.price),
    )


def _choice(found: Judged | None) -> str:
    if not found:
        return "No shortcut was found, so none is removed."
    count = len(found.names)
    what = {
        "columns": "one column" if count == 1 else f"{count} columns",
        "directions": "a mix of the inputs",
        "latents": "a factor behind the inputs",
        "states": "the state that the inputs fall into",
    }[found.kind]
    return f"The target's link to {what} differs between sites, so the model is blind to that."


def _removed(found: Judged, rows: Compared) -> Verdict:
    evidence = Evidence(p_value=found.p_value, effect=found.effect, dependent=True)
    links = _by_domain(found.tested.links, rows)
    return Verdict(
        latent=0,
        name=STATE if found.kind == "states" else "a mix of the inputs",
        structure=SHORTCUT,
        tests={TEST: evidence},
        links=links,
        kept=False,
        reason=f"Dropped as a shortcut: {_runs(links, evidence)}.",
    )


def _of_latent(latent: int, found: Judged, rows: Compared) -> Verdict:
    if latent in found.names:
        return _removed(found, rows).model_copy(update={"name": "", "structure": SHIFTING_EFFECT})
    reason = "Kept: it is no part of the shortcut."
    return Verdict(latent=latent, structure=UNDECIDED, kept=True, reason=reason)


def _column_verdicts(
    columns: Columns, found: Judged | None, data: Dataset, settings: DiscoverSettings, seed: int
) -> list[Verdict]:
    _, first, domain = np.unique(data.domain, return_index=True, return_inverse=True)
    is_constant_within = (data.x == data.x[first][domain]).all(0)
    differs = (data.x[first] != data.x[0]).any(0)
    verdicts = {}
    of_domains = []
    for name, parts in data.groups.items():
        if not is_constant_within[parts].all():
            verdicts[name] = _column_verdict(name, columns, found, settings)
        elif differs[parts].any():
            of_domains.append(name)
        else:
            verdicts[name] = wording.untested(0, "it is constant", name)
    kept = [name for name, verdict in verdicts.items() if verdict.kept]
    verdicts |= _domain_verdicts(data, of_domains, kept, seed)
    return _numbered([verdicts[name] for name in data.groups])


def _column_verdict(
    name: str, columns: Columns, found: Judged | None, settings: DiscoverSettings
) -> Verdict:
    rows = columns.tester.rows
    if name not in columns.links:
        return _untestable(
            name, "it varies in no domain, or too many others tell more of the target"
        )
    link: Link = columns.links[name]
    links = _by_domain(link.links, rows)
    p_value = link.slope.p_value(len(columns.links))
    is_flagged = p_value < settings.alpha and link.effect >= settings.flag_effect
    evidence = Evidence(p_value=p_value, effect=link.effect, dependent=is_flagged)
    if found and name in found.names:
        structure = SHORTCUT
        links = _by_domain(found.tested.links, rows) if len(links) < 2 else links
        evidence = Evidence(p_value=found.p_value, effect=found.effect, dependent=True)
        together = f", together with {len(found.names) - 1} more" if len(found.names) > 1 else ""
        copies = (
            f"it is the target plus a noise that differs by domain ({wording.figures(evidence)})"
        )
        why = copies if found.as_copy else _runs(links, evidence)
        reason = f"Dropped as a shortcut{together}: {why}."
    elif is_flagged:
        structure = FLAGGED
        reason = f"Kept, but flagged: {_runs(links, evidence)}."
    elif len(links) < 2:
        return _untestable(name, "it varies in under two domains, or the other columns fix it")
    elif (most := link.slope.most_effect(rows.informative)) >= settings.drop_effect:
        return _untestable(name, f"these rows cannot rule out an effect of {most:.2f}", links)
    else:
        structure = STABLE
        figures = wording.figures(evidence)
        reason = f"Kept: its link to the target shows no large change between domains ({figures})."
    return Verdict(
        latent=0,
        name=name,
        structure=structure,
        tests={TEST: evidence},
        links=links,
        kept=structure != SHORTCUT,
        reason=reason,
    )


def _by_domain(links: Array, rows: Compared) -> dict[str, float]:
    """Name the links that are known. One that rests on a few events would describe those rows."""
    names = [rows.data.domains[index] for index in np.unique(rows.data.domain)]
    if rows.data.classes:
        events = rows.sizes - rows.sums(rows.targets).max(1)
        links = np.where(events < FEWEST_SHARING, np.nan, links)
    pairs = zip(names, links.tolist(), strict=True)
    return {name: link for name, link in pairs if math.isfinite(link)}


def _runs(links: dict[str, float], evidence: Evidence) -> str:
    if not links:
        return f"its link to the target differs between domains ({wording.figures(evidence)})"
    lowest = min(links, key=links.__getitem__)
    highest = max(links, key=links.__getitem__)
    return (
        f"its link to the target runs from {links[lowest]:.2f} in {lowest} to "
        f"{links[highest]:.2f} in {highest} ({wording.figures(evidence)})"
    )


def _untestable(name: str, why: str, links: dict[str, float] | None = None) -> Verdict:
    reason = f"Kept untested: {why}."
    return Verdict(
        latent=0, name=name, structure=UNTESTABLE, links=links or {}, kept=True, reason=reason
    )


def _numbered(verdicts: list[Verdict]) -> list[Verdict]:
    return [each.model_copy(update={"latent": index}) for index, each in enumerate(verdicts)]


def _domain_verdicts(
    data: Dataset, names: list[str], others: list[str], seed: int
) -> dict[str, Verdict]:
    """Judge together the columns that are constant in each domain, beside the kept `others`."""
    if not names:
        return {}
    start = "it is constant within each domain"
    kept = False
    if len(np.unique(data.domain)) < FEWEST_DOMAINS:
        reason = f"Left out: {start}, and the domains are too few to learn its effect from."
    elif kept := _helps(data, names, others, seed):
        reason = f"Kept: {start}, and such columns lower the error at held-out domains."
    else:
        reason = f"Left out: {start}, and such columns do not lower the error at held-out domains."
    return {
        name: Verdict(latent=0, name=name, structure=CONSTANT_IN_DOMAIN, kept=kept, reason=reason)
        for name in names
    }


def _helps(data: Dataset, names: list[str], others: list[str], seed: int) -> bool:
    without = site_error(data, others, seed)
    return site_error(data, [*others, *names], seed) < (1 - LEAST_GAIN) * without


def _test_as_a_whole(
    causes: Causes, columns: Columns, found: Judged | None, settings: DiscoverSettings
) -> None:
    """Record whether y is invariant given the kept columns, and whether the domains differ at all.

    The two questions share the chance of a false alarm.
    """
    tester = columns.tester
    rows = tester.rows
    rest = columns.without(found.names) if found else tester.everything
    y = rows.data.y if rows.data.classes else rows.targets[:, 0]
    if causes.kept and np.ptp(rest.shared):
        result = independence(y, rows.domain, rest.shared[:, :3])
        joint = weigh(result, settings.alpha, settings.min_effect, count=2)
        causes.joint["y,domain|z"] = joint
        if joint.dependent:
            causes.warnings.append(wording.not_invariant(joint, "columns"))
    is_seen = bool(found or causes.named(FLAGGED) or causes.warnings)
    causes.domains_differ = is_seen or _any_shift(
        np.hstack([rows.targets, tester.inputs]), rows, settings.alpha / 2
    )
    if not causes.domains_differ:
        causes.warnings.append(ALIKE)


def _any_shift(values: Array, rows: Compared, alpha: float) -> bool:
    """Whether the mean or the spread of any column differs between domains."""
    values = np.hstack([values, np.abs(values - values.mean(0))])
    values = values[:, values.std(0) > 1e-6]
    between = np.square(values - values.mean(0) - rows.centred(values)).sum(0) / values.var(0)
    return bool(chi2.sf(between.max(initial=0), len(rows.sizes) - 1) * len(between) < alpha)
