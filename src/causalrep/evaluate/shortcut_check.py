"""The outcome check: how far a removed shortcut still moves the prediction on held-out rows.

The fitting rows tell what the shortcut alone says of the target: its "hint". On the validation
rows, the prediction is regressed on that hint among rows of one domain and one class, or one value
of the target. A predictor that is blind to the shortcut has a slope of 0 there, however well the
two agree overall.

A cause that the prediction rightly uses may also move the shortcut, and so give a slope. But a
predictor that truly uses the shortcut has the same slope between domains, where the shortcut's link
to the target changes. One that only shares a cause with it has not. States get no such
excuse, since a predictor that is balanced against them can still see them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax

from causalrep.core.dataset import UNKNOWN_STATE, Array, Dataset
from causalrep.core.linear import cells, off_means, standardise
from causalrep.core.shortcut import Shortcut

# The notes of a run that removed a shortcut.
EFFECT = "shortcut_effect"
SENTENCE = "shortcut_check"

LARGE_PROBABILITY = 0.1
LARGE_SHARE_OF_SPREAD = 0.25  # Of the target's standard deviation.
COVERAGE = 0.95
NOISE_LEVEL = 0.01  # A warning needs a smaller p-value.
FEWEST_CONTRASTS = 4  # The effective number of rows whose shortcut differs from that of their like.
FOLLOWED_SHARE = 0.5  # Of the slope within domains, which that between them must reach.
MOST_ROWS = 20_000
ROUNDING = 1e-10  # A smaller share of the hint's variance is no variation.

NOT_CHECKED = (
    "Whether the shortcut is gone could not be checked: too few validation rows differ in it from "
    "the others with their target and site."
)

NOT_GONE = (
    "The shortcut is not gone: among rows with the same target, the prediction still depends on "
    "it. The model may do worse where the two go together differently. More rows in which they "
    "disagree would help most."
)
TAIL = 0.005  # The share of values, at each end, that has no say in what counts as an outlier.
MOST_KNOTS = 8
ROWS_PER_KNOT = 40
RANK_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Remainder:
    """How much the prediction differs between rows that differ in the shortcut, but not in y.

    Attributes
    ----------
    effect, low, high : float
        The difference and its 95% interval, as a probability or in the target's units. It is
        positive if the prediction follows the shortcut, and negative if it goes against it.
    p_value : float
        Of the null hypothesis that there is none.
    large : float
        The size from which it matters.
    shares_a_cause : bool
        Whether the prediction clearly fails to follow the shortcut from one domain to another.
    rows : int
        How many validation rows it was measured on.
    of_classes : bool
        Whether the target is a class.
    """

    effect: float
    low: float
    high: float
    p_value: float
    large: float
    shares_a_cause: bool
    rows: int
    of_classes: bool

    @property
    def is_large(self) -> bool:
        """Whether it is large, more than noise, and not explained by a shared cause."""
        is_real = self.p_value < NOISE_LEVEL and not self.shares_a_cause
        return is_real and abs(self.effect) >= self.large

    @property
    def verdict(self) -> str:
        if self.is_large:
            return "That is large."
        if max(-self.low, self.high) < self.large:
            return "That is small."
        if self.shares_a_cause:
            return (
                "But the prediction does not follow the shortcut from one site to another, or "
                "goes against it, so the two seem only to share a cause."
            )
        return "These rows cannot rule out a large effect."

    def __str__(self) -> str:
        figures = (self.effect, self.low, self.high)
        if self.of_classes:
            effect, low, high = (f"{100 * value:z.1f}" for value in figures)
            moves = f"Within a class, the shortcut still moves the probability by {effect} points"
        else:
            effect, low, high = (f"{value:z.3g}" for value in figures)
            moves = f"Given the target, the shortcut still moves the prediction by {effect}"
        interval = f"{COVERAGE:.0%} interval {low} to {high}, on {self.rows:,} validation rows"
        if not self.of_classes:
            spread = self.large / LARGE_SHARE_OF_SPREAD
            interval += f"; the target's standard deviation is {spread:.3g}"
        return f"{moves} ({interval}). {self.verdict}"


def check_removal(
    model: Any, shortcut: Shortcut, data: Dataset, seed: int
) -> tuple[dict[str, float | str], list[str]]:
    """Return a run's notes on what remains of a shortcut, and a warning if that is large."""
    left = measure_remainder(model, shortcut, data, seed)
    if left is None:
        return {SENTENCE: NOT_CHECKED}, []
    figures = {EFFECT: left.effect, f"{EFFECT}_low": left.low, f"{EFFECT}_high": left.high}
    return {**figures, SENTENCE: str(left)}, [NOT_GONE] * left.is_large


def measure_remainder(
    model: Any, shortcut: Shortcut, data: Dataset, seed: int = 0
) -> Remainder | None:
    """Measure how far a shortcut moves any predictor on the validation rows.

    It is None if the shortcut hardly varies among the rows of one target and domain.
    """
    rng = np.random.default_rng(seed)
    sides = [np.flatnonzero(data.validation == side) for side in (False, True)]
    sample = np.sort(np.concatenate([rng.permutation(rows)[:MOST_ROWS] for rows in sides]))
    known, values = read_shortcut(shortcut, data.take(sample))
    if known.validation.all() or not known.validation.any():
        return None
    hints = _hints(values, known)[known.validation]
    held = known.take(known.validation)

    outputs = model.predict(held.x).astype(np.float64)
    # States are compared as they stand. Along a direction, rows of one class may lie so close
    # together that their probabilities are all 1, and only their logits show the slope.
    in_logits = bool(data.classes) and shortcut.kind != "states"
    if in_logits:
        outputs -= outputs.mean(1, keepdims=True)
    elif data.classes:
        outputs = softmax(outputs, axis=1)
    weights = _classes_alike(held)
    slopes = _slopes(outputs, hints, held, weights)
    if slopes is None:
        return None
    slope, between = slopes

    others = rng.permutation(len(held))
    changes = hints[others] - hints
    # A pair counts by how much it differs, so two states are compared whole, however rare one is.
    pair_weights = weights * weights[others] * np.abs(changes).sum(1)

    large = LARGE_PROBABILITY if data.classes else LARGE_SHARE_OF_SPREAD * _spread(known)

    def effect(steepness: float) -> float:
        """Return how far a row's prediction moves when it is given another row's shortcut."""
        moves = steepness * changes
        if in_logits:
            moves = softmax(outputs + moves, axis=1) - softmax(outputs, axis=1)
        # Probability that leaves one class arrives at another, and would count twice.
        distances = np.abs(moves).sum(1) / (2 if data.classes else 1)
        size = np.average(distances, weights=pair_weights)
        return float(np.sign(steepness) * size) if size > ROUNDING * large else 0.0

    return Remainder(
        effect=effect(slope.estimate),
        low=effect(slope.estimate - slope.margin),
        high=effect(slope.estimate + slope.margin),
        p_value=slope.p_value,
        large=large,
        shares_a_cause=shortcut.kind != "states" and _shares_a_cause(slope, between),
        rows=len(held),
        of_classes=bool(data.classes),
    )


def _hints(values: Array, data: Dataset) -> Array:
    """Predict each class's share, or the target, from the shortcut alone, by least squares."""
    targets = np.eye(len(data.classes))[data.y] if data.classes else data.y[:, None]
    design = np.column_stack([np.ones(len(data)), standardise(values)])
    roots = np.sqrt(row_weights(data) * ~data.validation)[:, None]
    coefficients, *_ = np.linalg.lstsq(roots * design, roots * targets, rcond=RANK_TOLERANCE)
    return design[:, 1:] @ coefficients[1:]


def _classes_alike(data: Dataset) -> Array:
    """Weight rows so that every class counts alike.

    A state that only makes images harder to read then cancels out, as it pulls each class towards
    the others.
    """
    weights = row_weights(data)
    return weights / np.bincount(data.y, weights)[data.y] if data.classes else weights


def _spread(data: Dataset) -> float:
    return float(np.sqrt(np.cov(data.y, aweights=data.weights, bias=True)))


class _Slope(NamedTuple):
    estimate: float
    margin: float
    p_value: float


def _slopes(
    outputs: Array, hints: Array, data: Dataset, weights: Array
) -> tuple[_Slope, _Slope | None] | None:
    """Regress outputs on hints given the target: within the domains, and between them."""
    both = np.hstack([outputs, hints])
    residuals, spent = within_domains(both, data, weights)
    output_residuals, hint_residuals = np.hsplit(residuals, 2)
    least = ROUNDING * weights @ np.square(hints).sum(1)
    if spent >= len(data) or weights @ np.square(hint_residuals).sum(1) <= least:
        return None
    inflation = len(data) / (len(data) - spent)
    within = _regress(output_residuals, hint_residuals, data, weights, inflation)
    if within is None:
        return None
    output_links, hint_links = np.hsplit(off_main_effects(both, data, weights), 2)
    hint_links = hint_links - hint_residuals
    if weights @ np.square(hint_links).sum(1) <= least:
        return within, None
    return within, _regress(output_links, hint_links, data, weights, inflation)


def _regress(
    outputs: Array, hints: Array, data: Dataset, weights: Array, inflation: float
) -> _Slope | None:
    """Fit one slope through the origin for all the columns, with a jackknife over clusters."""
    cluster = np.arange(len(data)) if data.cluster is None else data.cluster
    _, cluster = np.unique(cluster, return_inverse=True)
    products = np.bincount(cluster, weights * (hints * outputs).sum(1))
    squares = np.bincount(cluster, weights * np.square(hints).sum(1))
    # The slope may rest on a few rows, such as those whose state disagrees with their class.
    contrasts = squares.sum() ** 2 / np.square(squares).sum()
    if contrasts < FEWEST_CONTRASTS:
        return None
    estimate = products.sum() / squares.sum()
    without_each = (products.sum() - products) / (squares.sum() - squares)
    # Those few may agree by chance, so their errors count as no smaller than those of all rows.
    errors = outputs - estimate * hints
    influence = weights[:, None] * hints / squares.sum()
    pooled = (influence @ (errors.T @ errors / len(errors)) * influence).sum()
    variance = max(np.square(without_each - estimate).sum(), pooled) * inflation
    error = np.sqrt(variance) + np.finfo(float).tiny
    student = stats.t(contrasts - 1)
    with np.errstate(over="ignore"):
        p_value = 2 * student.sf(abs(estimate) / error)
    return _Slope(estimate, student.ppf((1 + COVERAGE) / 2) * error, float(p_value))


def _shares_a_cause(within: _Slope, between: _Slope | None) -> bool:
    """Whether there is a slope within domains, and between them no sign of it and no room for it.

    A slope between domains that is merely smaller excuses nothing, as a cause that shifts can hide
    a part of it. A predictor that cannot see the shortcut goes against it only by a shared cause.
    """
    if within.p_value >= NOISE_LEVEL:
        return False
    if within.estimate < 0:
        return True
    if between is None:
        return False
    followed = between.estimate
    has_no_room = followed + between.margin < FOLLOWED_SHARE * within.estimate
    return bool(followed <= between.margin and has_no_room)


def read_shortcut(shortcut: Shortcut, data: Dataset) -> tuple[Dataset, Array]:
    """Return the rows whose shortcut is known, and its values there, (n, k).

    States come as a column of 0 and 1 each. Those that the user gave are taken as given: a reader
    that cannot see a state guesses it from the class, and would then seem to move any predictor.
    """
    if shortcut.kind != "states":
        return data, _without_outliers(shortcut.transform(data.x).astype(np.float64))
    if data.shortcut is not None and shortcut.names == list(data.shortcut_states):
        is_known = data.shortcut != UNKNOWN_STATE
        return data.take(is_known), np.eye(len(shortcut.names))[data.shortcut[is_known]]
    logits = shortcut.transform(data.x)
    return data, np.eye(logits.shape[1])[logits.argmax(1)]


def _without_outliers(values: Array) -> Array:
    low, high = np.quantile(values, [TAIL, 1 - TAIL], axis=0)
    reach = (high - low) / 2
    return values.clip(low - reach, high + reach)


def row_weights(data: Dataset) -> Array:
    """Return how much each row counts."""
    return np.ones(len(data)) if data.weights is None else data.weights.astype(np.float64)


def within_domains(values: Array, data: Dataset, weights: Array) -> tuple[Array, int]:
    """Return `values` less their mean given the target and the domain, and the parameters spent.

    For a quantity, that mean is a piecewise linear curve in each domain. A straight line would
    leave a bend in both the prediction and the shortcut, and the two would seem to go together.
    """
    if data.classes:
        cell = cells(data.domain, data.y)
        return off_means(values, cell, weights), int(cell.max()) + 1
    # Domains that are too small for a curve of their own share this one.
    residuals, spent = _off_basis(values, _curves(data.y), weights)
    for domain in np.unique(data.domain):
        rows = data.domain == domain
        residuals[rows], rank = _off_basis(residuals[rows], _curves(data.y[rows]), weights[rows])
        spent += rank
    return residuals, spent


def off_main_effects(values: Array, data: Dataset, weights: Array) -> Array:
    """Return `values` less a part that is due to the target and a part that is due to the domain.

    Unlike `within_domains`, this leaves in how their link to the target differs between domains.
    """
    basis = np.eye(len(data.classes))[data.y] if data.classes else _curves(data.y)
    centred = [off_means(each, data.domain, weights) for each in (values, basis)]
    return _off_basis(centred[0], centred[1], weights)[0]


def _curves(y: Array) -> Array:
    y = standardise(y)
    count = min(MOST_KNOTS, len(y) // ROWS_PER_KNOT)
    knots = np.quantile(y, np.linspace(0, 1, count + 2)[1:-1])
    return np.column_stack([np.ones(len(y)), y, np.maximum(y[:, None] - knots, 0)])


def _off_basis(values: Array, basis: Array, weights: Array) -> tuple[Array, int]:
    roots = np.sqrt(weights)[:, None]
    coefficients, _, rank, _ = np.linalg.lstsq(roots * basis, roots * values, rcond=RANK_TOLERANCE)
    return values - basis @ coefficients, int(rank)
