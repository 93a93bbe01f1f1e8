"""An additive regression of the target on a table's columns and the domain."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from causalrep.core.dataset import Array
from causalrep.core.groups import off_means
from causalrep.core.scaling import standardise
from causalrep.discover.columns.screening import varies_in
from causalrep.discover.stats import features

RIDGE = 1e-4
MAX_CLASSES = 12  # The commonest, each against the rest.
ORDER = -1  # In place of a class, for the target that gives each class a number.
MAX_TERMS = 1200
MIN_ROWS_PER_TERM = 25
MAX_TERMS_PER_QUANTITY = 12


class Additive:
    """A regression within domains, from which any column can be left out without a new fit.

    Each column is a block of whitened terms: splines of a quantity, or a category's indicators.
    """

    def __init__(self, columns: Mapping[str, Array], y: Array, domain: Array) -> None:
        self.columns = columns
        terms_each = min(len(y) // MIN_ROWS_PER_TERM, MAX_TERMS) // len(columns)
        self.blocks = {name: _terms(values, terms_each) for name, values in columns.items()}
        self.targets, self.classes = target_columns(y)
        self.domain = features.codes(domain)
        # Where each column's terms stand in the design matrix.
        ends = np.cumsum([block.shape[1] for block in self.blocks.values()])
        self.positions = {
            name: np.arange(end - block.shape[1], end)
            for (name, block), end in zip(self.blocks.items(), ends, strict=True)
        }
        self.design = np.hstack([self._centre_by_domain(block) for block in self.blocks.values()])
        self.gram = _gram(self.design)
        self.target_varies = varies_in(self.targets, self.domain)
        self.varies: dict[str, Any] = {
            name: varies_in(values, self.domain).any(1) for name, values in columns.items()
        }
        if len(self.classes) > 2:
            self._add_order()
        self.centred_targets = self._centre_by_domain(self.targets)
        # For the other direction: each column, given the target and the rest.
        y_terms = self.targets if features.is_category(y) else _terms(features.columns(y), 5)
        y_terms = self._centre_by_domain(y_terms)
        self.gram_given_y = _gram(self.design - y_terms @ np.linalg.lstsq(y_terms, self.design)[0])
        self.fit(columns)

    def _add_order(self) -> None:
        """Add a target that gives each class a number, such that the columns predict it best.

        A column that follows ordered classes goes only weakly with any one of them.
        """
        indicators = features.whiten(self._centre_by_domain(self.targets), floor=1e-6)
        moments = self.design.T @ indicators
        if not moments.size:
            return
        _, mixes = np.linalg.eigh(moments.T @ np.linalg.solve(self.gram, moments))
        order = indicators @ mixes[:, -1]
        centred = self._centre_by_domain(self.targets)
        order = self.targets @ np.linalg.lstsq(centred, order, rcond=1e-6)[0]
        self.targets = np.column_stack([standardise(order), self.targets])
        self.target_varies = np.column_stack([self.target_varies.any(1), self.target_varies])
        self.classes = [ORDER, *self.classes]

    def usable(self, name: str) -> Array:
        """Mark, as (domains, targets), where both a column and the target vary."""
        return self.varies[name][:, None] & self.target_varies

    def straight(self, name: str) -> Array | None:
        """Return the mix of a column's terms that is the column itself, unless it is a category."""
        values = self.columns[name].astype(np.float64)
        if values.shape[1] > 2:
            return None
        block = self.blocks[name]
        return block.T @ standardise(values[:, 0]) / len(block)

    def _centre_by_domain(self, values: Array) -> Array:
        return off_means(values, self.domain)

    def fit(self, names: Collection[str]) -> None:
        """Fit on these columns alone."""
        self.used = np.concatenate([np.arange(0), *(self.positions[name] for name in names)])
        self.inputs = self.design[:, self.used]
        self.precision = np.linalg.inv(self.gram[np.ix_(self.used, self.used)])
        self.precision_given_y = np.linalg.inv(self.gram_given_y[np.ix_(self.used, self.used)])
        self.slopes = self.precision @ (self.inputs.T @ self.centred_targets) / len(self.inputs)
        self.errors = self.centred_targets - self.inputs @ self.slopes

    @property
    def freedom(self) -> float:
        """The share of the rows' degrees of freedom that the fit leaves."""
        return max(0.05, 1 - (len(self.used) + self.domain.max()) / len(self.errors))

    @property
    def unexplained(self) -> float:
        """The share of the target's variance that is left, by generalised cross-validation."""
        return float(np.mean(self.errors**2)) / self.freedom**2

    @property
    def prediction(self) -> Array:
        """The fitted targets from the columns alone, without the domains' intercepts."""
        return np.hstack(list(self.blocks.values()))[:, self.used] @ self.slopes

    def partial_residuals(self, name: str, twins: Collection[str] = ()) -> tuple[Array, Array]:
        """Return what the other columns and the domain leave of a column's terms, and of y.

        The column's `twins` are not among the others. Both residuals come from the one inverse.
        """
        left_out = self._positions_in_fit(name, *twins)
        covariance = np.linalg.inv(self.precision[np.ix_(left_out, left_out)])
        terms = self.inputs @ (self.precision[:, left_out] @ covariance)
        targets = self.errors + terms @ self.slopes[left_out]
        return terms[:, : len(self.positions[name])], targets

    def marginal_residuals(self, name: str) -> tuple[Array, Array]:
        """Return what the domain alone leaves of a column's terms, and of y."""
        return self.design[:, self.positions[name]], self.centred_targets

    def share_from_others(self, name: str, twins: Collection[str] = ()) -> float:
        """Return the share of a column's variance given y that the others explain: a partial R²."""
        positions = self.positions[name]
        width = len(positions)
        left_out = self._positions_in_fit(name, *twins)
        # The column as one score: the mix of its terms that covaries most with the targets.
        with_targets = self.design[:, positions].T @ self.centred_targets
        mix = np.linalg.svd(with_targets, full_matrices=False)[0][:, 0]
        covariance = np.linalg.inv(self.precision_given_y[np.ix_(left_out, left_out)])
        variance_given_all = mix @ covariance[:width, :width] @ mix
        variance_given_y = mix @ self.gram_given_y[np.ix_(positions, positions)] @ mix
        return float(1 - variance_given_all / variance_given_y / self.freedom)

    @property
    def share_standard_error(self) -> float:
        """The standard deviation of `share_from_others`, where the true share is 0."""
        return float(np.sqrt(2 * len(self.used)) / len(self.errors) / self.freedom)

    def _positions_in_fit(self, *names: str) -> Array:
        """Return where these columns' terms stand among the terms in use."""
        wanted = np.concatenate([self.positions[name] for name in names])
        return np.nonzero(wanted[:, None] == self.used)[1]


def _gram(design: Array) -> Array:
    return design.T @ design / len(design) + RIDGE * np.eye(design.shape[1])


def _terms(values: Array, max_terms: int) -> Array:
    """Return whitened splines of each column, or the column itself if it has few values."""
    parts = []
    for column in values.T.astype(np.float64):
        low, high = np.quantile(column, [0.002, 0.998])
        column = column.clip(low, high) if high > low else column
        column = standardise(column)
        distinct = len(np.unique(column))
        pieces = min(max_terms, distinct - 1, MAX_TERMS_PER_QUANTITY) - 2
        parts.append(features.splines(column, pieces) if pieces >= 1 else column[:, None])
    return features.whiten(np.hstack(parts), floor=1e-6)


def target_columns(y: Array) -> tuple[Array, list[int]]:
    """Return y as standardised columns, and the class that each marks, if any.

    Of two classes, the second is marked.
    """
    if not features.is_category(y):
        return standardise(features.columns(y)), []
    classes, counts = np.unique(y, return_counts=True)
    commonest_first = classes[np.argsort(-counts, kind="stable")]
    marked = classes[1:] if len(classes) == 2 else commonest_first[:MAX_CLASSES]
    return standardise(y.reshape(-1, 1) == marked), marked.tolist()
