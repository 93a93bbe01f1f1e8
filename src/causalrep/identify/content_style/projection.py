"""Find a linear view of a bent surface in which the surface does not fold over itself.

The leading principal components often do fold, because a faint latent can matter less to x than
the bends of a strong one. So the view u is chosen by the likelihood of a simple model:

    u | group ~ N(μ[group], Σ[group]),   the rest of x | u ~ N(a smooth function of u, Σ).

A fold leaves the rest with two values at one u, which no function fits. Given the view, every
other parameter has a closed form.
"""

import math
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from causalrep.identify._flows.candidates import group_moments

MOST_ROWS = 3000
MOST_DEGREE = 3
MOST_TERMS = 200
ROWS_PER_TERM = 5  # With fewer, the polynomial would fit the noise in any view.
RIDGE = 0.1
LEAST_VARIANCE = 1e-4  # Keeps the likelihood finite where the rest is fitted exactly.
ITERATIONS = 40


def unfolded_view(white: Tensor, group: Tensor, size: int, restarts: int) -> Tensor:
    """Return the best orthonormal axes, (column, size), for whitened rows.

    The first start is the leading columns, and the others are random.
    """
    chosen = torch.randperm(len(white))[:MOST_ROWS]
    cost = _ViewCost(white[chosen], group[chosen], size)
    columns = white.shape[1]
    starts = [torch.eye(columns), *torch.randn(restarts - 1, columns, columns)]
    bases = [_descend(cost, start.double()) for start in starts]
    best = min(bases, key=lambda basis: float(cost(basis)))
    return best[:, :size].float()


class _ViewCost:
    """−log p(x | group) per row, up to a constant, for an orthonormal basis that starts with u."""

    def __init__(self, white: Tensor, group: Tensor, size: int) -> None:
        self.size = size
        self.columns = white.double().T.contiguous()
        counts, _, self.covariances = group_moments(white, group, int(group.max()) + 1)
        self.shares = counts / counts.sum()
        self.factors = _monomials(size, min(MOST_TERMS, len(white) // ROWS_PER_TERM))

    def __call__(self, basis: Tensor) -> Tensor:
        axes = basis[:, : self.size]
        view_cost = self.shares @ _log_volume(axes.T @ self.covariances @ axes)
        rotated = basis.T @ self.columns
        residuals = self._residuals(rotated[: self.size], rotated[self.size :])
        return view_cost + _log_volume(residuals @ residuals.T / residuals.shape[1])

    def _residuals(self, view: Tensor, rest: Tensor) -> Tensor:
        """Regress the rest on a damped polynomial of the view. Rows are on the last axis."""
        padded = torch.cat([view, torch.ones_like(view[:1])])
        terms = math.prod(padded[factor] for factor in self.factors)
        # Undamped, a few far rows would decide the fit.
        terms = terms / (1 + padded.square().sum(0) / self.size)
        with torch.no_grad():  # At their optimum the weights add nothing to the gradient.
            gram = terms @ terms.T + RIDGE * torch.eye(len(terms))
            weights = torch.linalg.solve(gram, terms @ rest.T)
        return rest - weights.T @ terms


def _monomials(size: int, most: int) -> Tensor:
    """List the factors, (degree, term), of the highest polynomial that has at most `most` terms.

    The index `size` stands for the factor 1. The degree is never below one.
    """
    degrees = range(2, MOST_DEGREE + 1)
    degree = max((each for each in degrees if math.comb(size + each, each) <= most), default=1)
    return torch.tensor(list(combinations_with_replacement(range(size + 1), degree))).T


def _log_volume(covariance: Tensor) -> Tensor:
    return torch.logdet(covariance + LEAST_VARIANCE * torch.eye(covariance.shape[-1])) / 2


def _descend(cost: _ViewCost, start: Tensor) -> Tensor:
    """Return the orthonormal basis that L-BFGS reaches from a square matrix."""
    matrix = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS(
        [matrix], max_iter=ITERATIONS, tolerance_change=1e-5, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = cost(torch.linalg.qr(matrix).Q)
        value.backward()
        return value.detach()

    optimiser.step(evaluate)
    return torch.linalg.qr(matrix.detach()).Q
