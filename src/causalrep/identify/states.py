"""Propose states as shortcuts: a colour, a mark or a background, of which each row has one.

The model is a mixture, x = the target's mean + the state's move + Gaussian noise, which is fitted
by EM from many starts. States are soft, as a natural shortcut is a matter of degree. Each fit ends
with rounds that do not know the domains, so that it cannot learn their differences by heart. The
few whose link to the target differs most between domains are offered.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import xlogy
from sklearn.cluster import KMeans
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from causalrep.core.candidates import Candidate
from causalrep.core.comparing import ChiSquared, Compared, residuals, whitening
from causalrep.core.config import Count, Probability, Settings, Whole
from causalrep.core.dataset import Array, Dataset, has_large_images
from causalrep.core.latents import Latents
from causalrep.core.linear import Components, cells, interaction, softmax_rows
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import Identified
from causalrep.core.states import LinearStates, state_means, state_patterns, strata
from causalrep.core.training import PredictorSettings, TrainSettings

# These bound the work.
MOST_ROWS = 4000
MOST_DOMAINS = 24
LEADING = 16  # The components that are clustered, unmixed and cut.
ROUNDS = 15
OFFERED = 5
ROWS_PER_SLOPE = 20  # The test fits a slope for each state, domain and class.
SHRINKAGE = 0.01  # Of each component's variance, which is added to its noise.


class Options(Settings):
    """At most `max_states` are sought, among so many principal `components` of x."""

    max_states: Whole = Field(default=10, ge=2)
    components: Count = 64
    max_doubt: Probability | None = None  # Not read, but in every params.yaml that 0.3.0 wrote.


class ContrastSettings(Settings):
    """Settings of the search for style states.

    Parameters
    ----------
    max_states : int, default=6
        The most states that the networks may find. Any other value than the default bounds the
        linear search too, in place of `states.max_states`.
    restarts : int, default=4
        How many networks are trained, each from a start of its own.
    train : TrainSettings
        The budget of each network.

    Examples
    --------
    >>> ContrastSettings(max_states=3).restarts
    4
    """

    max_states: Whole = Field(default=6, ge=2)
    restarts: Count = 4
    train: TrainSettings = TrainSettings(epochs=2, min_steps=300, learning_rate=0.02)


class BothSearches(SharedOptions):
    """The keys of the section `identify` that this search and the one by networks read."""

    contrast: ContrastSettings = ContrastSettings()
    states: Options = Options()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Return the candidates. The latents are the states of the first."""
    return as_identified(list(propose(data, options, seed)), data)


def as_identified(candidates: list[Candidate], data: Dataset) -> Identified:
    """Return the first candidate's states as latents. With none, all rows are in one state."""
    states = candidates[0].states if candidates else np.zeros(len(data), np.int64)
    reader = candidates[0].reader if candidates else LinearStates(int(np.prod(data.shape)), 1)
    notes: dict[str, float | str] = {"states": int(states.max()) + 1}
    latents = Latents(states[:, None], categorical=True, notes=notes, candidates=candidates)
    return Identified(latents, reader)


def propose(
    data: Dataset, options: Options, seed: int, hints: Sequence[Candidate] = ()
) -> Iterator[Candidate]:
    """Fit the mixture from each start, and offer the most telling fits.

    It also starts from a cut across each of the `hints`, which are single directions.
    """
    if has_large_images(data):
        return
    rows = Compared.of(data, MOST_ROWS, seed, domains=MOST_DOMAINS)
    if not rows.can_compare or len(rows.measured) < 2:
        return
    components = rows.components(options.components, seed)
    scores = components.scores(rows.x)
    if not scores.shape[1]:
        return
    y = np.unique(strata(rows.data), return_inverse=True)[1]
    mixture = Mixture(scores, rows.targets)
    bearable = len(rows) // (ROWS_PER_SLOPE * len(rows.sizes) * rows.y.shape[1])
    most = min(options.max_states, bearable, scores.shape[1])  # More would leave nothing of x.
    starts = list(_starts(scores, y, rows, most, seed))
    starts += [_cut(each.values(rows)[:, 0]) for each in hints]
    fits = {}
    for start in starts:
        states = mixture.fit(mixture.fit(start, cells(rows.domain, y)), y).argmax(1)
        states = np.unique(states, return_inverse=True)[1]
        if states.any() and np.bincount(states).min() >= FEWEST_SHARING:
            fits[link_test(states, y, rows.domain).evidence] = states
    best: list[Array] = []
    for evidence in sorted(fits, reverse=True):
        if len(best) < OFFERED and all(_differ(fits[evidence], other) for other in best):
            best.append(fits[evidence])
            yield _candidate(best[-1], rows, components, data, len(starts))


class Mixture:
    """EM for x = B target + the state's move + noise, with one covariance for all states."""

    def __init__(self, scores: Array, targets: Array) -> None:
        given = np.column_stack([targets, np.ones(len(targets))])
        self.given = given @ whitening(given)
        left = residuals(scores, given)
        self.x = (left @ whitening(left)).astype(np.float32)

    def fit(self, chances: Array, group: Array) -> Array:
        """Improve each row's chances of each state. Each `group` has shares of its own."""
        rows, size = self.x.shape
        sizes = np.bincount(group)[:, None]
        members = sparse.csr_array((np.ones(rows), (group, np.arange(rows))))
        for _ in range(ROUNDS):
            on_given = self.given.T @ chances / rows
            totals = members @ chances
            second = np.diag(totals.sum(0) / rows) - on_given.T @ on_given
            moments = chances.T.astype(np.float32) @ self.x / rows
            moves = np.linalg.solve(second + 1e-6 * np.eye(len(second)), moments)
            noise = (1 + SHRINKAGE) * np.eye(size) - moves.T @ second @ moves
            filters = np.linalg.solve(noise, moves.T)
            overlaps = moves @ filters
            logits = self.x @ filters.astype(np.float32) + self.given @ (on_given @ overlaps)
            priors = np.log((totals + 1) / sizes) - overlaps.diagonal() / 2
            chances = softmax_rows(logits + priors.take(group, axis=0))
        return chances


def _starts(scores: Array, y: Array, rows: Compared, most: int, seed: int) -> Iterator[Array]:
    """Yield rough chances of the states: cuts along telling axes, and clusters."""
    leading = scores[:, :LEADING]
    within = residuals(leading, np.eye(y.max() + 1)[y])
    axes = [leading @ np.linalg.eigh(within.T @ within).eigenvectors[:, -3:]]
    # Where the classes' contrast differs between domains.
    for size in {min(size, scores.shape[1]) for size in (LEADING // 2, LEADING, 2 * LEADING)}:
        contrasts = interaction(scores[:, :size], y, rows.domain)[0]
        axes.append(scores[:, :size] @ np.linalg.svd(contrasts, full_matrices=False).Vh[:1].T)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        unmixing = FastICA(whiten=False, max_iter=30, random_state=seed)
        sources = unmixing.fit_transform(leading / leading.std(0))
        variation = rows.links_differ(rows.centred(sources), rows.y).statistics.sum(1)
        axes.append(sources[:, np.argsort(-variation)[:3]])
        yield from map(_cut, np.hstack(axes).T)
        for count in sorted({3, 4, 6, y.max() + 1, most} & set(range(3, most + 1))):
            clusters = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit_predict(leading)
            yield np.eye(count)[clusters]


def _cut(values: Array) -> Array:
    """Return soft chances of lying below their mean, and above it."""
    side = np.tanh(2 * (values - values.mean()) / (values.std() + 1e-12))
    return np.column_stack([1 - side, 1 + side]) / 2


def _differ(first: Array, second: Array) -> bool:
    """Whether two ways of giving states disagree on more than a twentieth of the rows."""
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return bool(min(counts.max(0).sum(), counts.max(1).sum()) < 0.95 * len(first))


def _candidate(
    states: Array, rows: Compared, components: Components, data: Dataset, tries: int
) -> Candidate:
    reader = linear_reader(states, rows, components)
    everywhere = reader.states(data.x)
    everywhere[rows.index] = states  # The mixture knew these rows' targets too.
    return Candidate("states", reader, state_patterns(states, rows), everywhere, tries=tries)


def is_telling(candidate: Candidate, data: Dataset) -> bool:
    """Whether its link to the target differs between domains beyond doubt, to end a search."""
    return link_test(candidate.states, strata(data), data.domain).p_value(candidate.tries) < 1e-6


def linear_reader(states: Array, rows: Compared, components: Components) -> LinearStates:
    """Fit linear discriminant analysis to states that are numbered from 0 without gaps.

    The target's part of x counts as noise, so a row's state is read without regard to its class.
    """
    scores = components.scores(rows.x)
    moves = state_means(scores, states, rows.targets, states.max() + 1)
    noise = scores - moves[states]
    covariance = noise.T @ noise / len(noise) + SHRINKAGE * np.diag(scores.var(0))
    filters = np.linalg.solve(covariance, moves.T)
    bias = np.log(np.bincount(states) / len(states)) - np.sum(moves * filters.T, axis=1) / 2
    weights = components.axes @ filters
    return LinearStates.of(weights, bias - components.centre @ weights)


def link_test(states: Array, y: Array, domain: Array) -> ChiSquared:
    """Test for equal odds ratios of state and class in all domains, to rank the fits.

    It is the deviance of the log-linear model with no three-way interaction.
    """
    counts = np.zeros((states.max() + 1, y.max() + 1, domain.max() + 1))
    np.add.at(counts, (states, y, domain), 1)
    expected = np.ones_like(counts)
    for axis in (0, 1, 2) * 30:  # Iterative proportional fitting.
        expected *= counts.sum(axis, keepdims=True) / (expected.sum(axis, keepdims=True) + 1e-12)
    deviance = 2 * xlogy(counts, counts / (expected + 1e-12)).sum()
    return ChiSquared(float(deviance), float(np.prod(np.array(counts.shape) - 1)))
