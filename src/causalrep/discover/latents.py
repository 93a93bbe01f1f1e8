"""Phase 2 for latents: a verdict on each, from six tests of independence with y and the domain.

- `paper` follows the ICRL paper's rules, on p-values alone.
- `effects` is ours. It takes the structure that best fits all six tests, with effect sizes, and
  then tests the kept latents together.
- `content` keeps the identifier's content block, and warns if that shifts between domains.
"""

from collections.abc import Callable
from functools import partial

from causalrep.core.causes import Causes, Evidence, Verdict
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.latents import Latents
from causalrep.core.structures import (
    CAUSE_OF_SHIFTING_TARGET,
    CONFOUNDED,
    CONFOUNDED_CAUSE,
    CONFOUNDED_EFFECT,
    EFFECT_OF_SHIFTING_TARGET,
    ONLY_LATENT_SHIFTS,
    ONLY_TARGET_SHIFTS,
    SHIFTING_CAUSE,
    SHIFTING_EFFECT,
    STABLE_CAUSE,
    STABLE_EFFECT,
    UNDECIDED,
    UNRELATED,
)
from causalrep.discover import wording
from causalrep.discover._structures import (
    PARENTS,
    SHIFT_TEST,
    STRUCTURES,
    Y_TO_Z,
    Z_TO_Y,
    Choice,
    Tests,
    best_structure,
    paper_structure,
)
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.stats import direction, features
from causalrep.discover.stats.features import is_category
from causalrep.discover.stats.independence import independence
from causalrep.discover.stats.sample import Sample, draw, weigh
from causalrep.discover.wording import figures

KEPT_STRUCTURES = (*PARENTS, UNDECIDED)
# The children of y that the domain does not move directly.
HARMLESS_EFFECTS = (STABLE_EFFECT, EFFECT_OF_SHIFTING_TARGET)
# The largest `rank_gap` at which a latent counts as y itself, measured with an error.
MAX_COPY_GAP = {STABLE_EFFECT: 0.06, SHIFTING_EFFECT: 0.02}

# The largest shift that can pass for a leak: as an effect size, and as a share of its source's.
MAX_LEAK_EFFECT = 0.2
MAX_LEAK_SHARE = 1 / 3

# The search costs a number of tests that is quadratic in its candidates.
MAX_CANDIDATES = 8
# Beside another shifting parent, a parent can pass for any of these.
IN_DOUBT = (EFFECT_OF_SHIFTING_TARGET, CONFOUNDED, CONFOUNDED_CAUSE, CONFOUNDED_EFFECT)


MEANING = {
    UNRELATED: "it is unrelated to the target and to the domain",
    STABLE_CAUSE: "it causes the target, and neither changes between domains",
    STABLE_EFFECT: "it is an effect of the target, though the same in every domain",
    ONLY_LATENT_SHIFTS: "it changes between domains and is unrelated to the target",
    SHIFTING_CAUSE: (
        "it causes the target: it changes between domains, but the target follows it the same way "
        "in each"
    ),
    SHIFTING_EFFECT: (
        "it is an effect of the target, and how it follows the target changes between domains"
    ),
    ONLY_TARGET_SHIFTS: (
        "it is unrelated to the target, which changes between domains for other reasons"
    ),
    CAUSE_OF_SHIFTING_TARGET: "it causes the target, which the domain also moves",
    EFFECT_OF_SHIFTING_TARGET: (
        "it is an effect of the target, and changes between domains only because the target does"
    ),
    CONFOUNDED: ("the domain moves both it and the target, and within a domain they are unrelated"),
    CONFOUNDED_CAUSE: (
        "the domain moves both it and the target, and the direction scores point from it to the "
        "target"
    ),
    CONFOUNDED_EFFECT: (
        "the domain moves both it and the target, and the direction scores point from the target "
        "to it"
    ),
    UNDECIDED: (
        "its link to the target is the same in every domain, and fits both directions equally well"
    ),
}
COPIES_TARGET = (
    "in every domain it is the target up to a small error, whose direction says nothing of causes"
)
STABLE_IN_DOUBT = (
    "it is stable, and the signs that it is an effect of the target are too weak to drop it on"
)
NEEDED_FOR_INVARIANCE = (
    "it is one of several causes that shift: given them all, the target is the same in every domain"
)
IN_STABLE_BLOCK = (
    "it is one of a block of latents that predict the target together, and given the target it is "
    "the same in every domain"
)
SHIFTS_BESIDE_BLOCK = (
    "the domain moves both it and the target, and how it follows the target changes between domains"
)
SPOILS_INVARIANCE = (
    "other latents make the target the same in every domain, and adding this one undoes that"
)


Options = DiscoverSettings


def paper(latents: Latents, data: Dataset, options: Options, seed: int) -> Causes:
    """Keep the parents of y, and any latent whose direction is undecided."""
    return _judge(_by_paper, latents, data, options, seed)


def effects(latents: Latents, data: Dataset, options: Options, seed: int) -> Causes:
    """Keep the parents of y, and the stable latents whose direction is in doubt."""
    return _judge(partial(_by_effects, block=latents.content), latents, data, options, seed)


def content(latents: Latents, data: Dataset, options: Options, seed: int) -> Causes:
    """Keep the first `latents.content` latents, and audit each block."""
    if not 0 < latents.content <= latents.z.shape[-1]:
        raise ConfigError(
            "Discovery by 'content' needs a content block, which this identifier does not give."
        )
    return _judge(partial(_by_block, width=latents.content), latents, data, options, seed)


def _judge(
    rule: Callable[[Sample, DiscoverSettings], Causes],
    latents: Latents,
    data: Dataset,
    settings: DiscoverSettings,
    seed: int,
) -> Causes:
    """Apply a rule to a sample of the rows, and drop the latents that cannot be tested."""
    if latents.categorical:
        raise ConfigError(
            "This discoverer needs continuous latents, which this identifier does not give."
        )
    sample = draw(latents, data, settings.max_rows, seed)
    causes = rule(sample, settings)
    untested = [wording.untested(latent, why) for latent, why in sample.unusable.items()]
    causes.verdicts = sorted(causes.verdicts + untested, key=lambda verdict: verdict.latent)
    return wording.warn_if_no_cause(causes)


def _by_paper(sample: Sample, settings: DiscoverSettings) -> Causes:
    """Judge each latent by the paper's rules, on p-values alone."""
    verdicts = [_paper_verdict(sample, latent, settings.alpha) for latent in sample.usable]
    return Causes(verdicts=verdicts, rows=len(sample.y))


def _paper_verdict(sample: Sample, latent: int, alpha: float) -> Verdict:
    tests = sample.six_tests(latent, alpha, min_effect=0.0)
    choice = paper_structure(sample, latent, tests, alpha)
    return _verdict(latent, choice, tests, kept=choice.structure in KEPT_STRUCTURES)


def _by_effects(sample: Sample, settings: DiscoverSettings, block: int) -> Causes:
    """Judge each latent by the best fit to all six tests, and then test the kept ones together."""
    verdicts = [_effects_verdict(sample, latent, settings) for latent in sample.usable]
    verdicts = keep_leaked_into(verdicts, sample, settings)
    verdicts = keep_invariant_set(verdicts, sample, settings)
    if block:
        verdicts = drop_shifting_rest(keep_stable_block(verdicts, block), block)
    causes = Causes(verdicts=verdicts, rows=len(sample.y))
    if causes.kept:
        joint = weigh(sample.invariance(causes.kept), settings.alpha, settings.min_effect)
        causes.joint["y,domain|z"] = joint
        if joint.dependent:
            causes.warnings.append(wording.not_invariant(joint, "latents"))
    return causes


def _effects_verdict(sample: Sample, latent: int, settings: DiscoverSettings) -> Verdict:
    tests = sample.six_tests(latent, settings.alpha, settings.min_effect)
    choice = best_structure(sample, latent, tests, settings.alpha)
    if not tests["z,domain"].dependent and _copies_target(sample, latent, choice.structure):
        return _verdict(latent, choice, tests, kept=True, why=COPIES_TARGET)
    stable = not (tests["z,domain"].dependent or tests[SHIFT_TEST].dependent)
    if choice.structure in HARMLESS_EFFECTS and stable and not choice.clear:
        return _verdict(latent, choice, tests, kept=True, why=STABLE_IN_DOUBT)
    return _verdict(latent, choice, tests, kept=choice.structure in KEPT_STRUCTURES)


def _copies_target(sample: Sample, latent: int, structure: str) -> bool:
    if structure not in MAX_COPY_GAP or is_category(sample.y):
        return False
    gap = direction.rank_gap(sample.z[:, latent], sample.y, sample.domain)
    return gap < MAX_COPY_GAP[structure]


def keep_leaked_into(
    verdicts: list[Verdict], sample: Sample, settings: DiscoverSettings
) -> list[Verdict]:
    """Keep each apparent child whose slight shift is all due to the most unstable latent.

    Identification never separates latents exactly, and a small share of a child that shifts a lot
    makes a cause look like a shifting child too. But its shift vanishes given the real child.
    """
    if not verdicts:
        return verdicts
    source = max(verdicts, key=lambda verdict: verdict.tests[SHIFT_TEST].effect)
    return [
        _kept_despite_leak(verdict, source)
        if _is_leak(verdict, source, sample, settings)
        else verdict
        for verdict in verdicts
    ]


def _is_leak(verdict: Verdict, source: Verdict, sample: Sample, settings: DiscoverSettings) -> bool:
    suspects = [SHIFTING_EFFECT]
    if not verdict.tests["y,domain"].dependent:
        # A faint leak can pass for this too, but the real structure needs y to shift.
        suspects.append(EFFECT_OF_SHIFTING_TARGET)
    if verdict.kept or verdict.structure not in suspects:
        return False
    limit = min(MAX_LEAK_EFFECT, MAX_LEAK_SHARE * source.tests[SHIFT_TEST].effect)
    if verdict.tests[SHIFT_TEST].effect >= limit:
        return False
    z = sample.z[:, verdict.latent]
    source_z = sample.z[:, source.latent]
    # Only what y does not explain of the source is taken out, so z keeps its own dependence on y.
    source_noise = features.noise(source_z, features.basis(sample.y))
    cleaned = features.residual(z, features.whiten(source_noise[:, None]))
    thresholds = (settings.alpha, settings.min_effect)
    shift = weigh(independence(cleaned, sample.domain, sample.y), *thresholds)
    relevance = weigh(independence(z, sample.y, source_z), *thresholds)
    return relevance.dependent and not shift.dependent


def _kept_despite_leak(verdict: Verdict, source: Verdict) -> Verdict:
    why = (
        f"its slight change between domains ({figures(verdict.tests[SHIFT_TEST])}) is a trace of "
        f"latent {source.latent}, and without that it is stable"
    )
    return _revised(verdict, verdict.structure, kept=True, why=why)


def keep_invariant_set(
    verdicts: list[Verdict], sample: Sample, settings: DiscoverSettings
) -> list[Verdict]:
    """If some set of the latents in doubt makes y invariant, keep it and drop what spoils it.

    Given one of several parents that shift, y still moves with the others, so each looks confounded
    by the domain. Given all of them y is invariant, which is better evidence than any direction.
    """
    doubtful = [verdict for verdict in verdicts if verdict.structure in IN_DOUBT]
    doubtful.sort(key=lambda verdict: -verdict.tests["z,y|domain"].effect)
    candidates = [verdict.latent for verdict in doubtful[:MAX_CANDIDATES]]
    settled = [each.latent for each in verdicts if each.kept and each.structure not in IN_DOUBT]
    if not candidates or len(verdicts) < 2:
        return verdicts

    def invariant(latents: list[int]) -> bool:
        result = sample.invariance(settled + latents)
        return not weigh(result, settings.alpha, settings.min_effect).dependent

    # Backward elimination: each step removes the latent without which y is nearest to invariant.
    found = list(candidates)
    while not invariant(found):
        if not found:
            return verdicts
        subsets = [_without(found, latent) for latent in found]
        found = min(subsets, key=lambda subset: sample.invariance(settled + subset).contingency)
    removed = [latent for latent in candidates if latent not in found]
    spoilers = [latent for latent in removed if not invariant([*found, latent])]
    needed = [latent for latent in found if not invariant(_without(found, latent))]
    return [_reconsidered(verdict, needed, spoilers) for verdict in verdicts]


def _without(latents: list[int], latent: int) -> list[int]:
    return [other for other in latents if other != latent]


def _reconsidered(verdict: Verdict, needed: list[int], spoilers: list[int]) -> Verdict:
    if verdict.latent in needed:
        why = NEEDED_FOR_INVARIANCE
        return _revised(verdict, CONFOUNDED_CAUSE, kept=True, why=why)
    if verdict.latent in spoilers and verdict.kept:
        why = SPOILS_INVARIANCE
        return _revised(verdict, CONFOUNDED_EFFECT, kept=False, why=why)
    return verdict


def keep_stable_block(verdicts: list[Verdict], block: int) -> list[Verdict]:
    """If any of the first `block` latents follows y, keep all of them that do not shift given y.

    A block is identified only as a whole, so its axes are arbitrary. One of them can be unrelated
    to y on its own, and still be needed to read the others.
    """
    members = [verdict for verdict in verdicts if verdict.latent < block]
    stable = [verdict for verdict in members if not verdict.tests[SHIFT_TEST].dependent]
    if not any(verdict.tests["z,y|domain"].dependent for verdict in stable):
        return verdicts
    return [
        _revised(verdict, verdict.structure, kept=True, why=IN_STABLE_BLOCK)
        if verdict in stable and not verdict.kept
        else verdict
        for verdict in verdicts
    ]


def drop_shifting_rest(verdicts: list[Verdict], block: int) -> list[Verdict]:
    """Drop each latent beside the block that shifts given y, unless y is invariant given it.

    Where the classes' shares differ between domains, a shortcut can pass for a cause of a shifting
    target. The identifier set it apart because its link to y shifts, which is the better evidence.
    """
    doubtful = (CAUSE_OF_SHIFTING_TARGET, CONFOUNDED_CAUSE)
    return [
        _revised(verdict, CONFOUNDED_EFFECT, kept=False, why=SHIFTS_BESIDE_BLOCK)
        if verdict.latent >= block
        and verdict.structure in doubtful
        and verdict.tests[SHIFT_TEST].dependent
        else verdict
        for verdict in verdicts
    ]


def _by_block(sample: Sample, settings: DiscoverSettings, width: int) -> Causes:
    """Keep the first `width` latents and drop the rest. Warn if the kept shift, given the label."""
    verdicts = [
        _block_verdict(sample, latent, latent < width, settings) for latent in sample.usable
    ]
    causes = Causes(verdicts=verdicts, rows=len(sample.y))
    if causes.kept:
        result = independence(sample.z[:, causes.kept], sample.domain, sample.y)
        joint = weigh(result, settings.alpha, settings.min_effect)
        causes.joint[SHIFT_TEST] = joint
        kept = [verdict for verdict in verdicts if verdict.kept]
        shifting = [verdict.latent for verdict in kept if verdict.tests[SHIFT_TEST].dependent]
        if joint.dependent or shifting:
            causes.warnings.append(_unstable_content(joint, shifting))
    return causes


def _block_verdict(
    sample: Sample, latent: int, is_content: bool, settings: DiscoverSettings
) -> Verdict:
    tests = sample.six_tests(latent, settings.alpha, settings.min_effect)
    shift = tests[SHIFT_TEST]
    block = "content" if is_content else "style"
    conjunction = "but" if is_content == shift.dependent else "and"
    finding = "changes between domains" if shift.dependent else "shows no change between domains"
    why = (
        f"it is in the {block} block, {conjunction} given the label it {finding} ({figures(shift)})"
    )
    choice = best_structure(sample, latent, tests, settings.alpha)
    return _verdict(latent, choice, tests, kept=is_content, why=why)


def _unstable_content(joint: Evidence, shifting: list[int]) -> str:
    """Return the warning that the content block, or some of its latents, shift."""
    if not joint.dependent:
        return (
            f"Content latents {shifting} change between domains given the label, so they may hold "
            "style."
        )
    which = f", as do latents {shifting} on their own" if shifting else ""
    return (
        f"The content block changes between domains given the label ({figures(joint)}){which}. "
        "It may hold style, so predictions may not carry over to a new domain."
    )


def _verdict(latent: int, choice: Choice, tests: Tests, kept: bool, why: str = "") -> Verdict:
    """Return a verdict whose reason is `why`, or else what its structure means."""
    structure = STRUCTURES.get(choice.structure)
    if not why:
        why = MEANING[choice.structure]
        if structure and not choice.clear:
            why += "; the evidence for this direction is weak"
    return Verdict(
        latent=latent,
        structure=choice.structure,
        rule=structure.rule if structure else None,
        edges=list(structure.edges) if structure else [Z_TO_Y, Y_TO_Z],
        tests=dict(tests),
        direction=choice.scores,
        kept=kept,
        reason=f"{'Kept' if kept else 'Dropped'}: {why}.",
    )


def _revised(old: Verdict, structure: str, kept: bool, why: str) -> Verdict:
    """Return a new verdict on the same latent, with the same tests and direction scores."""
    return _verdict(old.latent, Choice(structure, old.direction), old.tests, kept, why)
