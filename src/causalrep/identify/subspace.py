"""Propose directions in x as shortcuts: mixes of the inputs that may be effects of the target.

Suppose that x = rest + A s, where the target y is made from the rest, and s from y. Then two
regressions on the rest are the same in every domain, however the rest is distributed there:

    forward:  y on the rest
    reverse:  s on the rest, given y, whose own slope and noise may differ between domains

The search minimises, over the patterns A, how far the domains' covariances pull away from those
two. It offers its best answer for each number of directions, and judges none.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from causalrep.core.candidates import Candidate
from causalrep.core.comparing import Compared, whitening
from causalrep.core.config import Count, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.results import Identified
from causalrep.core.shortcut import LinearMap
from causalrep.core.suits import VECTORS
from causalrep.core.training import PredictorSettings

SUITS = VECTORS

# These bound the work.
MOST_ROWS = 20_000
MOST_COMPONENTS = 48
MOST_DOMAINS = 24
STEPS = 40

RARE = 0.05  # A class with this share of its usual rows in a domain counts half there.


class Options(Settings):
    """At most `directions` are sought, among at most `components` principal components."""

    directions: Count = 8
    components: Count = 128


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Return the candidates, and no latents."""
    z = np.empty((len(data), 0), np.float32)
    return Identified(Latents(z, linear=True, candidates=list(propose(data, options, seed))))


def propose(data: Dataset, options: Options, seed: int) -> Iterator[Candidate]:
    """Search among the leading principal components of the measurements, few and many."""
    rows = Compared.of(data, MOST_ROWS, seed, domains=MOST_DOMAINS)
    if not rows.can_compare or len(rows.measured) < 2:
        return
    components = rows.components(min(options.components, MOST_COMPONENTS), seed)
    scores = rows.centred(components.scores(rows.x))
    for size in _sizes(components.variances):
        to_white = whitening(scores[:, :size])
        white = scores[:, :size] @ to_white
        misfit = Misfit(rows, white, is_natural=True)
        found = [*misfit.search(options.directions), *misfit.moving(options.directions)]
        if not rows.data.classes:  # A number's own noise may differ between the domains.
            found += Misfit(rows, white, is_natural=False).search(options.directions)
        for directions in found:
            filters = components.axes[:, :size] @ to_white @ misfit.filters(directions)
            patterns = np.zeros_like(filters)
            patterns[rows.measured] = rows.x[:, rows.measured].T @ (white @ directions) / len(rows)
            reader = LinearMap.of(filters, -components.centre @ filters)
            yield Candidate("directions", reader, patterns, dimensions=directions.size)


def _sizes(variances: Array) -> list[int]:
    """Return how many components to search: all, and those before the widest gap in variance.

    Each component that holds only noise makes the answer less exact.
    """
    count = len(variances)
    if count <= 2:
        return [count] * (count == 2)
    fewest = max(count // 8, 2)
    before_gap = fewest + int(np.argmax(variances[fewest - 1 : -1] / variances[fewest:]))
    return sorted({before_gap, max(count // 3, before_gap), count})


class Misfit:
    """How far the domains are from sharing both regressions, as a function of the patterns.

    With x white within domains, P the projection away from the patterns, and p the domains' shares:

        forward = Σ p |P (b_e − H_e w)|² / (1 − |w|²)    where w = P b is the shared regression
        reverse = Σ p |P' W_e (I − P')|²

    H_e is a domain's covariance of x, b_e that of x and y, and W_e that of x given y. P' is P in
    the coordinates in which the mean of W_e is the identity. Times the rows, each is a chi-squared.

    That forward regression can keep its slopes while a shortcut's strength varies. Its natural
    parameters, the slopes over the noise's variance, cannot, and for classes they are the slopes of
    the log odds. So if `is_natural`, W_e takes the place of H_e, the slope of x on y that of b_e,
    and 1 + |w|² that of the divisor.
    """

    def __init__(self, rows: Compared, x: Array, is_natural: bool) -> None:
        sizes = rows.sizes[:, None, None]
        self.rows = len(rows)
        self.shares = sizes / len(rows)
        self.covariances = rows.products(x, x) / sizes
        self.moments = rows.products(x, rows.y) / sizes
        self.moment = (self.shares * self.moments).sum(0)
        of_y = rows.products(rows.y, rows.y) / sizes
        self.slopes_on_y = self.moments @ np.linalg.pinv(of_y, hermitian=True, rcond=1e-6)
        given_y = self.covariances - self.slopes_on_y @ self.moments.mT
        variances, axes = np.linalg.eigh((self.shares * given_y).sum(0))
        self.turn = axes / np.sqrt(variances.clip(1e-4)) @ axes.T
        self.given_y = self.turn @ given_y @ self.turn
        self.is_natural = is_natural
        # A domain that lacks a class says nothing of it, so it is given the others' slope.
        shared = (self.shares * self.slopes_on_y).sum(0)
        own = (self.moments - shared @ of_y) @ np.linalg.inv(of_y + RARE * np.eye(of_y.shape[1]))
        self.gaps = self.turn @ (shared + own)

    def search(self, most: int) -> Iterator[Array]:
        """Yield one direction, then two, and so on while each lowers the misfit beyond noise."""
        domains, size, outputs = self.moments.shape
        directions = np.zeros((size, 0))
        last = np.inf
        for count in range(1, min(most, size - 1) + 1):
            fits = (self._minimised(start) for start in self._starts(directions))
            misfit, directions = min(fits, key=lambda fit: fit[0])
            freedom = (domains - 1) * (size - count) * (outputs + count)
            excess = self.rows * misfit - freedom
            if last - excess > size:
                yield directions
                last = excess
            elif count > most // 2:  # Before that, a few together may do what none does alone.
                return
            if excess < 0:
                return

    def moving(self, most: int) -> Iterator[Array]:
        """Yield all the directions in which the slope of x on y differs beyond noise, if several.

        Where y is all but certain, fewer would do for the misfit (Wang et al., 2022, "ISR-Mean").
        """
        domains, size, outputs = self.moments.shape
        directions, lengths = self._moves()
        noise = math.sqrt(size) + math.sqrt(domains * outputs)
        count = np.count_nonzero(math.sqrt(self.rows) * lengths > 2 * noise)
        if 1 < count <= min(most, size - 1):
            yield directions[:, :count]

    def _moves(self) -> tuple[Array, Array]:
        """Return the directions in which the slope of x on y differs, and by how much."""
        off = self.slopes_on_y - (self.shares * self.slopes_on_y).sum(0)
        axes, lengths, _ = np.linalg.svd(self.turn @ np.hstack(list(np.sqrt(self.shares) * off)))
        return np.linalg.qr(np.linalg.solve(self.turn, axes)).Q, lengths

    def filters(self, directions: Array) -> Array:
        """Return the reading of s that owes least to the rest, given y."""
        filters = self.turn @ self.turn @ directions
        return filters @ np.linalg.inv(directions.T @ filters)

    def _starts(self, directions: Array) -> Iterator[Array]:
        """Add a direction in which the domains still differ most, or else start them all afresh."""
        away = np.eye(len(directions)) - directions @ directions.T
        pulls = self.moments - self.covariances @ away @ self.moment
        for by_domain in (pulls, self.slopes_on_y):
            off = np.sqrt(self.shares) * (by_domain - (self.shares * by_domain).sum(0))
            leading = np.linalg.svd(away @ np.hstack(list(off)), full_matrices=False).U
            for direction in leading.T[: 1 if directions.size else 2]:
                start = np.column_stack([directions, direction])
                yield np.linalg.qr(start).Q
        if directions.size:
            yield self._moves()[0][:, : directions.shape[1] + 1]

    def _minimised(self, start: Array) -> tuple[float, Array]:
        def value_and_gradient(flat: Array) -> tuple[float, Array]:
            patterns = flat.reshape(start.shape)
            forward, forward_gradient = self.forward(patterns)
            reverse, reverse_gradient = self.reverse(self.turn @ patterns)
            return forward + reverse, (forward_gradient + self.turn @ reverse_gradient).ravel()

        limits = {"maxiter": STEPS, "ftol": 1e-5}
        found = minimize(
            value_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=limits
        )
        return float(found.fun), np.linalg.qr(found.x.reshape(start.shape)).Q

    def forward(self, patterns: Array) -> tuple[float, Array]:
        """Return the forward misfit, and its gradient."""
        if not self.is_natural:
            return self._pull(patterns, self.covariances, self.moments, sign=-1)
        value, gradient = self._pull(self.turn @ patterns, self.given_y, self.gaps, sign=1)
        return value, self.turn @ gradient

    def _pull(
        self, patterns: Array, covariances: Array, moments: Array, sign: int
    ) -> tuple[float, Array]:
        """Return Σ p |P (moments − covariances w)|² / (1 ± |w|²), and its gradient."""
        dual = _dual(patterns)
        away = np.eye(len(patterns)) - patterns @ dual.T
        moment = (self.shares * moments).sum(0)
        slopes = away @ moment
        outputs = slopes.shape[1]
        variance = 1.001 + sign * np.vdot(slopes, slopes) / outputs
        pulls = moments - covariances @ slopes
        left = away @ pulls
        value = np.vdot(self.shares * left, left) / variance
        by_projection = (
            (self.shares * pulls @ pulls.mT).sum(0)
            - 2 * (covariances @ (self.shares * left)).sum(0) @ moment.T
            - sign * value * moment @ moment.T / outputs
        )
        return float(value), -away @ (by_projection + by_projection.T) @ dual / variance

    def reverse(self, patterns: Array) -> tuple[float, Array]:
        """Return the reverse misfit, and its gradient, for patterns in the turned coordinates."""
        dual = _dual(patterns)
        onto = patterns @ dual.T
        moved = self.given_y @ patterns
        moved_dual = self.given_y @ dual
        value = np.vdot(self.shares * (moved - onto @ moved), moved_dual)
        inner = (self.shares * self.given_y @ (moved_dual - 2 * onto @ moved_dual)).sum(0)
        return float(value), 2 * (inner - onto @ inner)


def _dual(patterns: Array) -> Array:
    """Return A (AᵀA)⁻¹."""
    return np.linalg.solve(patterns.T @ patterns, patterns.T).T
