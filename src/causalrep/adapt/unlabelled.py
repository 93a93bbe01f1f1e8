"""The two changes that need no labels, each made only on clear evidence."""

from collections.abc import Sequence

import numpy as np

from causalrep.adapt.adjustment import Adjustment, Finding
from causalrep.adapt.prevalence import ALPHA, MISFIT_ALPHA
from causalrep.adapt.reference import Reference
from causalrep.adapt.rows import Rows
from causalrep.adapt.shortcut import MOST_LEAK, learn_shortcut

PREVALENCE_KEPT = "The prevalence is left as it was"
SHORTCUT_UNUSED = "The shortcut stays unused"


def prevalence(reference: Reference, rows: Rows, classes: Sequence[str]) -> Finding:
    """Correct the classes' shares, if they have changed and the classes themselves have not."""
    profile = reference.profile
    if profile is None:
        why = "some class had too few rows in training, or the model cannot tell it from another"
        return Finding(None, f"{PREVALENCE_KEPT}: {why}.")
    mixture = profile.mixture_in(rows)
    if mixture.p_change >= ALPHA:
        why = "the predictions have moved no more than chance and the training sites allow"
        return Finding(None, f"{PREVALENCE_KEPT}: {why} (p = {mixture.p_change:.2g}).")
    if mixture.p_fit < MISFIT_ALPHA:
        why = "the predictions have moved, but not as a change in the classes' shares moves them"
        return Finding(None, f"{PREVALENCE_KEPT}: {why} (p = {mixture.p_fit:.1g}).")
    before = np.array(profile.shares)
    bias = np.log(mixture.shares / before)
    most = int(np.abs(bias).argmax())
    account = (
        f"The prevalence is corrected: '{classes[most]}' seems to be {mixture.shares[most]:.1%} of "
        f"this site, against {before[most]:.1%} in training (p = {mixture.p_change:.1g}). This "
        "assumes that each class looks here as it did there, which these rows do not contradict."
    )
    return Finding(Adjustment(bias=bias.tolist()), account)


def shortcut(reference: Reference, rows: Rows, start: Adjustment | None) -> Finding:
    """Learn the shortcut anew, on top of any change of prevalence in `start`."""
    check = reference.shortcut
    assert check
    if not (rows.shortcut.size and np.ptp(rows.shortcut, axis=0).any()):
        return Finding(None, f"{SHORTCUT_UNUSED}: these rows lack it, or have one value of it.")
    if check.leak > MOST_LEAK:
        why = (
            f"in training it went with the stable prediction even given the target (by "
            f"{check.leak:.2f}), so that prediction cannot stand in for labels"
        )
        return Finding(None, f"{SHORTCUT_UNUSED}: {why}.")
    if check.sites and not check.helped:
        why = "learning it without labels made the predictions worse at the training sites"
        return Finding(None, f"{SHORTCUT_UNUSED}: {why}.")
    start = start or Adjustment.none(rows.outputs.shape[1])
    teacher = start.model_copy(update={"teacher": reference.teacher})
    relation = learn_shortcut(rows, teacher, reference.noise, check.rows)
    if not relation.is_possible:
        why = "it follows the stable prediction more closely than the target could explain"
        return Finding(None, f"{SHORTCUT_UNUSED}: {why}.")
    if not relation.is_clear:
        why = f"these rows show no clear link of it to the target (p = {relation.p_value:.2g})"
        return Finding(None, f"{SHORTCUT_UNUSED}: {why}.")
    account = (
        "The shortcut is used again: here it goes with the stable prediction, and so with the "
        f"target (p = {relation.p_value:.1g}). This assumes that, given the target, the shortcut "
        "and the stable inputs are independent."
    )
    return Finding(relation.adjustment, account)
