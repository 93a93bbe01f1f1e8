"""Tell without labels whether the classes are commoner or rarer at a new site (label shift).

If only their shares have changed, the site's predictions are a mixture of each class's predictions
in training. The shares are those of the nearest such mixture, and what it leaves unexplained tests
the account. A change of case mix can pass for a change of shares, so the evidence is read against
how far the training sites seemed to differ beyond their true shares.
"""

from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy import stats
from scipy.optimize import least_squares
from scipy.special import softmax

from causalrep.adapt.rows import Rows, log_odds_basis, whitening
from causalrep.core.dataset import Array
from causalrep.core.groups import cells, group_means, off_means

ALPHA = 0.05
MISFIT_ALPHA = 0.001
EDGES = (0.2, 0.4, 0.6, 0.8)  # Quantiles at which the largest probability is cut into bins.
MOST_CLASSES = 50
FEWEST_CLASS_ROWS = 10
# A new site differs by no less than this, as a variance, however alike the training sites were.
LEAST_DRIFT = 0.02**2
LEAST_MISFIT = 0.05**2
USUAL_CHANGE = 0.75  # The standard deviation of the prior, in log odds.
SITES_PER_FOLD = 3


class Mixture(NamedTuple):
    """The classes' `shares` at a site, shrunk towards those of training, and two p-values.

    `p_change` is of the null that the shares are as in training, and `p_fit` of the null that the
    classes look as they did.
    """

    shares: Array
    p_change: float
    p_fit: float


class ClassProfile(BaseModel):
    """How each class looked to the model in training.

    A row is described by its probabilities, and by the bin that the largest of them falls into.

    Attributes
    ----------
    shares : list of float
        Each class's prevalence.
    edges : list of float
        Where the bins part.
    centre, whiten
        What makes a description uncorrelated, of mean 0 and of variance 1.
    means : list of list of float
        Each class's mean description, after that.
    rows : float
        How many rows all this was measured on.
    drift, misfit : float
        The variance between sites that chance and their true shares do not explain: where a change
        of shares would move the mean description, and elsewhere.
    freedom : int
        The degrees of freedom of those two. A few sites may agree by luck.
    """

    shares: list[float]
    edges: list[float]
    centre: list[float]
    whiten: list[list[float]]
    means: list[list[float]]
    rows: float
    drift: float = LEAST_DRIFT
    misfit: float = LEAST_MISFIT
    freedom: int = 1

    @classmethod
    def of(cls, rows: Rows, site: Array, fold: Array, is_unusual: Array) -> Self | None:
        """Describe labelled rows, unless a class is too rare or too like another for that.

        `is_unusual` marks any rows whose shortcut is unusual for their class. A new site may hold
        nothing else, so it may differ from training as much as they do.
        """
        counts = rows.weights @ rows.targets
        if len(counts) > MOST_CLASSES or counts.min() < FEWEST_CLASS_ROWS:
            return None
        edges = np.unique(np.quantile(rows.expected.max(1), EDGES))
        described = _described(rows, edges)
        centre = rows.mean(described)
        whiten = whitening(rows, described)
        means = rows.targets.T * rows.weights @ (described - centre) @ whiten / counts[:, None]
        if np.linalg.matrix_rank(means, tol=1e-6) < len(counts) - 1:
            return None
        profile = cls(
            shares=(counts / counts.sum()).tolist(),
            edges=edges.tolist(),
            centre=centre.tolist(),
            whiten=whiten.tolist(),
            means=means.tolist(),
            rows=rows.count,
        )
        unexplained = (described - centre) @ whiten - rows.targets @ means
        if site.max() + 1 < SITES_PER_FOLD * (fold.max() + 1):
            fold = np.zeros_like(fold)  # Too few sites to tell a fold's own bias from theirs.
        profile.freedom = max(int(cells(site, fold).max() - fold.max()), 1)
        spread = profile._between_sites(unexplained, rows.weights, site, fold)
        if is_unusual.any():
            unusual = rows.take(is_unusual)
            move = unusual.mean(unexplained[is_unusual])
            spread += np.add(profile._squares(move), 1 / unusual.count)
        profile.drift, profile.misfit = np.maximum(spread, [LEAST_DRIFT, LEAST_MISFIT]).tolist()
        return profile

    def mixture_in(self, rows: Rows) -> Mixture:
        """Estimate the classes' shares among unlabelled rows."""
        means = np.array(self.means)
        mean = self._mean(rows)
        by_chance = 1 / rows.count + 1 / self.rows
        variance = by_chance + self.drift
        free = len(means) - 1
        basis = log_odds_basis(len(means))

        def shares_after(change: Array) -> Array:
            return softmax(np.log(self.shares) + basis @ change)

        def surprises(change: Array) -> Array:
            missed = (mean - shares_after(change) @ means) / np.sqrt(variance)
            return np.append(missed, change / USUAL_CHANGE)

        shares = shares_after(least_squares(surprises, np.zeros(free)).x)
        moved, _ = self._squares(mean)
        # A move that only shares below 0 could explain counts against the account too.
        too_far, elsewhere = self._squares(mean - shares @ means)
        others = means.shape[1] - free
        misfit = free * too_far / variance + others * elsewhere / (by_chance + self.misfit)
        return Mixture(
            shares,
            float(stats.f.sf(moved / variance, free, free * self.freedom)),
            float(stats.chi2.sf(misfit, others + free)),
        )

    def _between_sites(self, values: Array, weights: Array, site: Array, fold: Array) -> Array:
        """Return the variance of the sites' means beyond chance, in both parts of `_squares`.

        Each fold's fit has a bias of its own, which is taken out.
        """
        cell = cells(site, fold)
        means = group_means(off_means(values, fold, weights), cell, weights)
        sizes = np.bincount(cell, weights)
        squares = len(sizes) / self.freedom * np.array([self._squares(mean) for mean in means])
        reliability = sizes / (sizes + np.median(sizes))
        return np.maximum(np.average(squares - 1 / sizes[:, None], 0, reliability), 0)

    def _mean(self, rows: Rows) -> Array:
        return (rows.mean(_described(rows, np.array(self.edges))) - self.centre) @ self.whiten

    def _squares(self, move: Array) -> tuple[float, float]:
        """Return a move's mean square in the directions of a change of shares, and in the rest."""
        free = len(self.shares) - 1
        axes = np.linalg.svd(self.means, full_matrices=False).Vh[:free]
        along = float(np.square(axes @ move).sum())
        return along / free, max(float(move @ move) - along, 0.0) / max(len(move) - free, 1)


def _described(rows: Rows, edges: Array) -> Array:
    chances = rows.expected
    return np.hstack([chances, chances.max(1)[:, None] > edges])
