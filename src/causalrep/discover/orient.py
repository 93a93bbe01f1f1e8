"""Choose between structures that the six tests leave tied, by the direction of the edge between z and y."""

from typing import NamedTuple

from causalrep.core.dataset import Array
from causalrep.discover import direction
from causalrep.discover.features import is_category
from causalrep.discover.independence import Result

# A direction is refuted only far beyond the usual level, because estimated latents fit no model exactly.
REFUTED = 1e-4


class Choice(NamedTuple):
    """A structure, the scores that chose it, and whether the opposite direction is ruled out."""

    structure: str
    scores: dict[str, float]
    clear: bool = True


def stable_pair(z: Array, y: Array, alpha: float) -> Choice:
    """Rules 2.1 and 2.2: the direction in which the noise is additive."""
    if is_category(y):
        return _stable_label(z, y, alpha)
    forward, backward = direction.additive_noise(z, y), direction.additive_noise(y, z)
    scores = _noise_scores(forward, backward) | {"linear_gaussian_p": direction.linear_gaussian(z, y)}
    if scores["linear_gaussian_p"] >= alpha:
        return Choice("undecided", scores, clear=False)
    if forward.contingency <= backward.contingency:
        return Choice("2c", scores, _beats(forward, backward))
    return Choice("2d", scores, _beats(backward, forward))


def _stable_label(z: Array, y: Array, alpha: float) -> Choice:
    """A label has no additive noise, so only y → z can be tested: are the classes shifted copies?

    If they are, and z as a whole is one Gaussian, a threshold on z plus noise explains them as well.
    """
    backward, normal = direction.additive_noise(y, z), direction.gaussian(z)
    scores = {"anm_p_y_to_z": backward.p_value, "anm_effect_y_to_z": backward.effect, "gaussian_p": normal}
    if backward.p_value < alpha:
        return Choice("2c", scores)
    if normal < alpha:
        return Choice("2d", scores, clear=normal < REFUTED**2)
    return Choice("undecided", scores, clear=False)


def by_delta(z: Array, y: Array, domain: Array) -> Choice:
    """Rules 3.1 and 3.2: the direction with the smaller Δ."""
    forward, backward = direction.delta(z, y, domain), direction.delta(y, z, domain)
    return Choice("2l" if forward < backward else "2m", {"delta_z_to_y": forward, "delta_y_to_z": backward})


def within_domains(z: Array, y: Array, domain: Array, parent: str, child: str, otherwise: Choice) -> Choice:
    """The direction in which the noise is additive inside each domain, if one fits clearly better.

    Δ treats each domain as one observation of how things shift, so with a few it is little better than a
    guess. This check has every row to go on.
    """
    if is_category(y):
        return otherwise
    forward, backward = direction.additive_noise(z, y, domain), direction.additive_noise(y, z, domain)
    scores = otherwise.scores | _noise_scores(forward, backward)
    for structure, better, worse in ((parent, forward, backward), (child, backward, forward)):
        if (
            worse.p_value < 0.05
            and worse.contingency > 1.5 * better.contingency
            and worse.p_value <= better.p_value
        ):
            return Choice(structure, scores)
    return otherwise._replace(scores=scores)


def _beats(better: Result, worse: Result) -> bool:
    fits = better.p_value > 0.01 or worse.effect > 3 * better.effect
    return fits and worse.p_value < REFUTED


def _noise_scores(forward: Result, backward: Result) -> dict[str, float]:
    return {
        "anm_p_z_to_y": forward.p_value,
        "anm_p_y_to_z": backward.p_value,
        "anm_effect_z_to_y": forward.effect,
        "anm_effect_y_to_z": backward.effect,
    }
