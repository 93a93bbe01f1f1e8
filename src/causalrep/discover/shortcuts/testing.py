"""The one test of a candidate s: what the domains say of it, beside the rest of x.

The rest is x without s, and F is what the rest predicts of the target y. The test asks:

**Does its link differ?** That is a test of equal slopes of y on s, given the rest (Chow, 1960).

**Is it an effect of y, or a cause?** A cause's slope may drift too. The two hypotheses hold
different things to be the same in every domain:

    y → s:  the slope of s on F given y, and the error of F
    s → y:  the slope of s on F given y − F, and the error of F and s together

**What is left, and at what price?** That is the Chow test of the rest, and its added error.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh, orth

from causalrep.core.balancing import BalanceSettings, balance
from causalrep.core.candidates import Candidate
from causalrep.core.comparing import (
    LEAST_ERROR,
    ChiSquared,
    Compared,
    clipped,
    residuals,
    whitening,
)
from causalrep.core.dataset import Array
from causalrep.core.linear import (
    logistic_regression,
    off_means,
    principal_components,
    softmax_rows,
    standardise,
)

# These bound the work.
MOST_INPUTS = 128
LEADING = 32  # The components of the rest in which the domains are compared.
RANDOM_BENDS = 64
ROWS_PER_BEND = 25
PENALTIES = 10.0 ** np.array([-7, -5, -4, -3, -2.5, -2, -1.5, -1, -0.5, 0, 1])
FAR = 6  # Inputs are drawn in to so many standard deviations.
NO_TEST = ChiSquared(0, 0)


@dataclass(frozen=True)
class Tested:
    """What the domains say of one candidate.

    Attributes
    ----------
    rows, width
        How many rows were compared, and how many dimensions the candidate has.
    links
        Its partial correlation with the target, in each domain.
    link, slope
        The tests that those correlations are equal, and that the target's slopes on it are.
    gap
        The test that its own slope on the target is equal: for classes, their distance along it.
    as_effect, as_cause
        The tests of the slope that each hypothesis holds to be equal.
    errors_without, errors_with
        The tests that the error is equally large in all domains, without it and with it.
    whole, left
        The tests that the slopes on all of x are equal, and that those on the rest are.
    strength
        Its partial correlation with the target, whatever the sign in each domain.
    price
        The log of how many times larger the error is without it.
    own_noise
        The test that its noise, given the target and the rest, is equal in all domains. Only a
        column that is a plain copy of the target has one.
    """

    rows: int
    width: int
    links: Array
    link: ChiSquared
    slope: ChiSquared
    gap: ChiSquared
    as_effect: ChiSquared
    as_cause: ChiSquared
    errors_without: ChiSquared
    errors_with: ChiSquared
    whole: ChiSquared
    left: ChiSquared
    strength: float
    price: float
    own_noise: ChiSquared = NO_TEST


class Rest(NamedTuple):
    """Some inputs, centred in each domain, with their prediction of the target and its error.

    `shared` is the same prediction before each domain's own level is allowed for.
    """

    inputs: Array
    predicted: Array
    error: float
    shared: Array


class Tester:
    """Tests candidates on some rows. x is read through a `basis` of at most 128 inputs."""

    def __init__(self, rows: Compared, seed: int) -> None:
        self.rows = rows
        self.seed = seed
        self.basis = _basis(rows, seed)
        self.x = rows.x - rows.x.mean(0)
        self.inputs = self.x @ self.basis
        self.leading = np.linalg.eigh(self.inputs.T @ self.inputs).eigenvectors[:, -LEADING:]
        self.everything = self._rest(self.inputs)
        self.whole = self._chow(self.everything)

    @property
    def missed(self) -> Array:
        """The errors of the prediction from everything."""
        return self.rows.y - self.everything.predicted

    def without_columns(self, columns: list[int]) -> Rest:
        return self._rest(self.inputs - self.x[:, columns] @ self.basis[columns])

    def beside(self, everything: Rest) -> "Tester":
        """Return a tester to which these inputs are all of x, as others are already gone."""
        tester = copy(self)
        tester.everything = everything
        tester.whole = self._chow(everything)
        return tester

    def without(self, candidate: Candidate) -> Rest:
        """Return the rest that no move of x along the candidate's patterns can change.

        A state may still show in it, as a colour does in a shape. So its prediction is fitted to
        rows that are balanced, in which the state says nothing of the target.
        """
        axes = orth(self.basis.T @ candidate.patterns, rcond=1e-6)
        weights = None
        if candidate.states.size:
            states = candidate.states[self.rows.index]
            weights = balance(
                replace(self.rows.data, weights=None), states, BalanceSettings()
            ).weights
        return self._rest(self.inputs - self.inputs @ axes @ axes.T, weights)

    def through(self, latents: Array) -> Rest:
        """Return the rest that is just these latents."""
        return self._rest(standardise(latents))

    def _rest(self, inputs: Array, weights: Array | None = None) -> Rest:
        inputs = inputs * (inputs.std(0) > 1e-5)
        return Rest(self.rows.centred(inputs), *_predict(self.rows, inputs, weights, self.seed))

    def test(self, values: Array, rest: Rest) -> Tested:
        """Test the candidate that has these values, (rows, any), and leaves this rest."""
        rows = self.rows
        predicted = rest.predicted
        missed = rows.y - predicted
        s = rows.centred(clipped(values))
        varies = rows.varies(s).sum(1) > 0  # A site that never records it says nothing of it.
        s = s @ whitening(s) if np.abs(s).max() > 1e-9 else np.zeros((len(s), 1))
        others = np.hstack([rest.inputs, 3 * predicted])
        s = residuals(s - others @ ridge(others, s)[0], predicted)
        s *= varies[rows.domain, None]
        # Taking out the rest also took out the part of the target that it predicts.
        effect = s + predicted @ np.linalg.lstsq(missed, s, rcond=1e-9)[0]
        left_without = rows.own_residuals(missed, predicted)
        left_with = rows.own_residuals(missed, np.hstack([s, predicted]))
        # Among many classes it can follow only as many contrasts as it has dimensions.
        moments = rows.products(s, missed) / np.sqrt(rows.sizes)[:, None, None]
        contrasts = np.linalg.svd(np.vstack(list(moments)), full_matrices=False).Vh[: s.shape[1]].T
        return Tested(
            rows=len(rows),
            width=s.shape[1],
            links=rows.leading_links(s, missed),
            link=rows.links_differ(s @ whitening(s), missed @ whitening(missed)).test,
            slope=rows.slopes_differ(self.missed @ contrasts, s),
            gap=rows.slopes_differ(effect, rows.y @ contrasts),
            as_effect=self._given(rows.y, effect, predicted),
            as_cause=self._given(missed, s, predicted),
            errors_without=rows.spreads_differ(left_without, varies),
            errors_with=rows.spreads_differ(left_with, varies),
            whole=self.whole,
            left=self._chow(rest),
            strength=_strength(left_with, left_without, len(rows.sizes) * s.shape[1]),
            price=math.log((rest.error + LEAST_ERROR) / (self.everything.error + LEAST_ERROR)),
        )

    def _chow(self, rest: Rest) -> ChiSquared:
        """Test for equal slopes of the target on these inputs, or on their leading components."""
        leading = rest.inputs @ self.leading if rest.inputs.shape[1] > LEADING else rest.inputs
        return self.rows.slopes_differ(self.rows.y - rest.predicted, leading)

    def _given(self, given: Array, s: Array, predicted: Array) -> ChiSquared:
        """Test for equal slopes of s on the prediction, given each domain's own use of `given`."""
        rows = self.rows
        return rows.slopes_differ(*(rows.own_residuals(each, given) for each in (s, predicted)))


def _strength(errors_with: Array, errors_without: Array, fitted: int) -> float:
    """Return the largest canonical correlation of the errors with so many `fitted` terms."""
    rows, outputs = errors_with.shape
    floor = LEAST_ERROR * np.eye(outputs)
    after = errors_with.T @ errors_with / max(rows - fitted, 1) + floor
    before = errors_without.T @ errors_without / rows + floor
    return math.sqrt(max(1 - eigvalsh(after, before).min(), 0))


def _basis(rows: Compared, seed: int) -> Array:
    """Return the standardised columns or, if they are too many, components and telling columns."""
    spread = rows.x.std(0, dtype=np.float64)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(rows.x, axis=0) > 0)
    if len(scale) <= MOST_INPUTS:
        return np.diag(scale)
    components = principal_components(rows.x, MOST_INPUTS - LEADING, seed, rows.data.is_image)
    basis = components.axes / np.sqrt(components.variances[:8].mean())
    if rows.data.is_image:
        return basis
    telling = np.argsort(-np.square(scale[:, None] * (rows.x.T @ rows.y)).sum(1))[:LEADING]
    columns = np.zeros((len(scale), LEADING))
    columns[telling, np.arange(LEADING)] = scale[telling]
    return np.hstack([basis, columns])


def _predict(
    rows: Compared, inputs: Array, weights: Array | None, seed: int
) -> tuple[Array, float, Array]:
    """Return a prediction of `rows.y`, its error, and the same without the domains' levels.

    It is ridge regression, on hinges of the inputs and of random mixes too if they help. For
    classes a logistic regression then turns it into probabilities.
    """
    rng = np.random.default_rng(seed)
    inputs = inputs.clip(-FAR, FAR)
    telling = inputs[:, np.argsort(-np.square(inputs.T @ rows.y).sum(1))[: LEADING // 2]]
    # More bends than the rows can bear would learn each domain's own slope.
    bends = min(RANDOM_BENDS, len(rows) // ROWS_PER_BEND)
    mixes = inputs @ rng.normal(size=(inputs.shape[1], bends))
    mixes = mixes / (mixes.std(0) + 1e-9) + rng.normal(0, 0.7, bends)
    bent = np.hstack([inputs, np.abs(np.hstack([mixes, telling - 0.7, telling + 0.7])) / 2])
    design = rows.centred(bent)
    targets = rows.y
    if weights is not None:
        roots = np.sqrt(weights)[:, None]
        design, targets = (
            roots * off_means(each, rows.domain, weights) for each in (design, targets)
        )
    gram = design.T @ design
    sizes = inputs.shape[1], len(gram)
    fits = (ridge(design[:, :size], targets, gram[:size, :size]) for size in sizes)
    slopes, error = min(fits, key=lambda fit: fit[1])
    optimism = error / (np.square(targets - design[:, : len(slopes)] @ slopes).mean() + 1e-12)
    shared = bent[:, : len(slopes)] @ slopes
    predicted = rows.centred(shared)
    if rows.data.classes:
        predicted = _as_probabilities(predicted, rows)
    return predicted, float(optimism * np.square(rows.y - predicted).mean()), shared


def _as_probabilities(predicted: Array, rows: Compared) -> Array:
    """Calibrate a linear prediction of the classes, with a level for each domain."""
    levels = np.diag(np.sqrt(len(rows) / rows.sizes))[rows.domain]
    design = np.hstack([predicted / (predicted.std() + 1e-9), levels])
    penalties = np.full(design.shape[1], 1e-4)
    slopes = logistic_regression(design, rows.targets, np.ones(len(rows)), penalties, steps=25)
    return rows.centred(softmax_rows(design @ slopes)) @ rows.target_scale


def ridge(design: Array, targets: Array, gram: Array | None = None) -> tuple[Array, float]:
    """Return the slopes and the error of ridge regression, by generalised cross-validation."""
    rows = len(design)
    variances, axes = np.linalg.eigh(design.T @ design if gram is None else gram)
    moments = axes.T @ (design.T @ targets)
    inverses = 1 / (variances.clip(0)[:, None] + rows * PENALTIES)
    shrunk = variances.clip(0)[:, None] * inverses
    explained = np.square(moments).sum(1) @ (inverses * (2 - shrunk))
    unexplained = (np.square(targets).sum() - explained).clip(1e-12) / targets.size
    errors = unexplained / (1 - shrunk.sum(0) / rows).clip(1e-3) ** 2
    best = errors.argmin()
    return axes @ (inverses[:, best, None] * moments), float(errors[best])
