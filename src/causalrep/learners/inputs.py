"""What the blend's learners read of a table.

`Inputs` gives the columns, with each wide category target-encoded. Trees read those as they are,
or `WithComponents`. A linear model reads them `Standardised`, and a kernel model reads their
`RBFFeatures`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.stats import skew

from causalrep.core.dataset import DIMENSION, FEWEST_MEASURED_VALUES, Array, Column, Dataset
from causalrep.core.folds import random_parts, site_folds
from causalrep.core.linear import centre_and_spread, principal_components
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.predictors import ArrayModel, Chain
from causalrep.core.results import Fitted
from causalrep.core.sharing import middle, once_a_group, outer_range, shared_quantile
from causalrep.core.shortcut import LinearMap
from causalrep.core.stored import Stored
from causalrep.learners.linear import Whitened, affordable, choose_penalty, whitened
from causalrep.learners.trees import inputs_of, with_missing

MOST_INDICATORS = 10  # A category that fills more columns of x is read as its effect on y.
MOST_CONTRASTS = 6  # Of many classes, a level's effects on the commonest are kept.
CROSS_FITS = 5
PRIOR_ROWS = (2.0, 200.0)  # Bounds on the rows with no effect that are added to every level.
OTHER_LEVEL = 0  # The code of a value that has no indicator. The indicators count from 1.

MOST_COMPONENTS = 24
LEAST_SKEW = 1.0
# A skewed column turns logarithmic from this share of the way between its least and its median.
KNEE = 0.2

REACH = 1.0  # A value is cut this many training ranges beyond the training range.
CENTRES = 400
SOFT_LIMIT = 3.0  # In standard deviations. A kernel reads a value past this as its logarithm.
PENALTY_SCALE = 10.0  # Brings the best penalty into the range of a linear model's.
WIDTH = 0.15  # Two rows of average distance have a similarity of about exp(-2 WIDTH).


class ArrayFields(ArrayModel):
    """A part whose constructor makes the arrays named in `fields`, which loading then fills."""

    fields: ClassVar[tuple[str, ...]] = ()

    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.fields}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        for name, values in self.arrays().items():
            values[:] = arrays[name].reshape(values.shape)


@dataclass(frozen=True)
class Table:
    """Training rows in compact form.

    Attributes
    ----------
    values : array of shape (n, columns)
        Numbers and indicators, with NaN for their gaps.
    codes : array of shape (n, categories)
        The level of each wide category.
    data : Dataset
        Everything else about the rows. Its x has no columns.
    """

    values: Array
    codes: Array
    data: Dataset

    def take(self, rows: Array) -> "Table":
        return Table(self.values[rows], self.codes[rows], self.data.take(rows))


class Inputs(ArrayFields, name="blend_inputs"):
    """Reads `columns` of x as they are, and each of the `categories` as `contrasts` effects.

    `flags` are as in `Trees`. A category is the list of its indicators in x. Columns are centred
    on their middles, so that a gap which training never saw may be read as 0.
    """

    fields = ("centre", "effects")

    def __init__(
        self, columns: list[int], flags: list[int], categories: list[list[int]], contrasts: int
    ) -> None:
        self.columns = columns
        self.flags = flags
        self.categories = categories
        self.contrasts = contrasts
        levels = 1 + max(map(len, categories), default=0)
        self.centre = np.zeros(len(columns), np.float32)
        self.effects = np.zeros((len(categories), levels, contrasts), np.float32)

    @classmethod
    def of(cls, data: Dataset, names: Sequence[str]) -> Self:
        """Lay out the named columns. Nothing is learned yet."""
        groups = data.groups
        narrow = [name for name in names if len(groups[name]) <= MOST_INDICATORS]
        wide = [groups[name] for name in names if len(groups[name]) > MOST_INDICATORS]
        contrasts = min(data.outputs, MOST_CONTRASTS) if data.outputs > 2 else 1
        return cls(*inputs_of(data, narrow), wide, contrasts)

    def table(self, data: Dataset) -> Table:
        """Return training rows in compact form."""
        return Table(*self._compact(data.x), data.without_x())

    def _compact(self, x: Array) -> tuple[Array, Array]:
        codes = np.empty((len(x), len(self.categories)), np.int16)
        for position, indicators in enumerate(self.categories):
            block = x.take(indicators, axis=1)
            codes[:, position] = np.where(block.any(1), block.argmax(1) + 1, OTHER_LEVEL)
        return with_missing(x, self.columns, self.flags), codes

    def transform(self, x: Array) -> Array:
        return self.read(*self._compact(x))

    def read(self, values: Array, codes: Array) -> Array:
        """Return the learners' inputs for rows that did not train."""
        effects = self.effects[np.arange(len(self.categories)), codes]
        return np.hstack([values - self.centre, effects.reshape(len(values), -1)])

    def learn(self, table: Table, seed: int) -> tuple["Inputs", Array]:
        """Return a copy that has learned from these rows, and the learners' inputs for them.

        A row's own effects come from other rows and clusters, or they would give its y away.
        """
        learned = Inputs(self.columns, self.flags, self.categories, self.contrasts)
        data = table.data
        for position, column in enumerate(table.values.T):
            present = ~np.isnan(column)
            groups = None if data.cluster is None else data.cluster[present]
            learned.centre[position] = middle(column[present], groups)
        targets = _targets(data, self.contrasts)
        weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
        parts = random_parts(len(data), data.cluster, CROSS_FITS, seed)
        own = np.zeros((len(data), len(self.categories), self.contrasts), np.float32)
        for position, codes in enumerate(table.codes.T):
            levels = self.effects.shape[1]
            effects, without_part = _effects(codes, targets, weights, parts, levels)
            # The effect of a level with few people would give their y away to the model's reader.
            people = np.bincount(once_a_group(codes, data.cluster), minlength=levels)
            is_shared = people[:, None] >= FEWEST_SHARING
            learned.effects[position] = effects * is_shared
            own[:, position] = (without_part * is_shared)[parts, codes]
        return learned, np.hstack([table.values - learned.centre, own.reshape(len(data), -1)])


def _targets(data: Dataset, contrasts: int) -> Array:
    """Return y, or the indicators of the commonest classes, with mean 0 and variance 1."""
    targets = data.y[:, None].astype(np.float64)
    if data.classes:
        commonest = np.argsort(-np.bincount(data.y, minlength=data.outputs), kind="stable")
        targets = (targets == commonest[:contrasts]).astype(np.float64)
    targets -= np.average(targets, axis=0, weights=data.weights)
    spread = np.sqrt(np.average(targets**2, axis=0, weights=data.weights))
    return targets / np.where(spread > 0, spread, 1)


def _effects(
    codes: Array, targets: Array, weights: Array, parts: Array, levels: int
) -> tuple[Array, Array]:
    """Return each level's shrunken mean of the targets: of all rows, and without each part.

    The shrinkage is empirical Bayes: the less the levels differ beyond chance, the stronger.
    """
    cells = parts * levels + codes
    size = CROSS_FITS * levels
    counts = np.bincount(cells, weights, size).reshape(CROSS_FITS, levels, 1)
    sums = np.stack([np.bincount(cells, weights * target, size) for target in targets.T], axis=1)
    sums = sums.reshape(CROSS_FITS, levels, -1)
    count = counts.sum(0)
    total = sums.sum(0)
    seen = count[:, 0] > 0
    explained = (total[seen] ** 2 / count[seen]).sum(0).mean()
    between = np.clip((explained - seen.sum() + 1) / len(codes), 1e-9, 1)
    prior = np.clip((1 - between) / between, *PRIOR_ROWS)
    return total / (count + prior), (total - sums) / (count - counts + prior)


class WithComponents(ArrayFields, name="blend_rotated"):
    """Gives the inputs, followed by the principal components of the `measured` ones.

    The `skewed` among those are taken as logarithms, so that a component can be a ratio.
    """

    fields = ("least", "knee", "centre", "axes")

    def __init__(self, measured: list[int], skewed: list[int], components: int) -> None:
        self.measured = measured
        self.skewed = skewed
        self.least = np.zeros(len(skewed))
        self.knee = np.ones(len(skewed))
        self.centre = np.zeros(len(measured))
        self.axes = np.zeros((len(measured), components))

    @classmethod
    def of(cls, x: Array, seed: int) -> Self | None:
        """Fit to columns that are centred on their medians. It takes two measured ones."""
        x = np.nan_to_num(x)
        distinct = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(0)
        measured = np.flatnonzero(distinct >= FEWEST_MEASURED_VALUES).tolist()
        if len(measured) < 2:
            return None
        values = x[:, measured].astype(np.float64)
        least = shared_quantile(values, 0)
        skewed = np.flatnonzero((skew(values) > LEAST_SKEW) & (least < 0)).tolist()
        logarithms = cls(measured, skewed, 0)
        logarithms.least[:] = least[skewed]
        logarithms.knee[:] = -KNEE * least[skewed]
        components = principal_components(logarithms._unskewed(x), MOST_COMPONENTS, seed)
        fitted = cls(measured, skewed, len(components.variances))
        fitted.load_arrays(logarithms.arrays() | components._asdict())
        return fitted

    def _unskewed(self, x: Array) -> Array:
        values = np.nan_to_num(x[:, self.measured]).astype(np.float64)
        values[:, self.skewed] = np.arcsinh((values[:, self.skewed] - self.least) / self.knee)
        return values

    def transform(self, x: Array) -> Array:
        return np.hstack([x, ((self._unskewed(x) - self.centre) @ self.axes).astype(x.dtype)])


class Standardised(ArrayFields, name="blend_filled"):
    """Standardises columns, bounds them, and fills their gaps. Columns with `gaps` get a flag."""

    fields = ("centre", "scale", "low", "high")

    def __init__(self, columns: int, gaps: list[int]) -> None:
        self.gaps = gaps
        self.centre = np.zeros(columns)
        self.scale = np.zeros(columns)
        self.low = np.zeros(columns)
        self.high = np.zeros(columns)

    @classmethod
    def of(cls, values: Array) -> Self:
        """Measure columns that are centred on their medians, so that 0 fills a gap."""
        filled = cls(values.shape[1], np.flatnonzero(np.isnan(values).any(0)).tolist())
        values = np.nan_to_num(values)
        filled.centre[:], spread = centre_and_spread(values)
        filled.scale[:] = 1 / spread
        low, high = outer_range(values)
        filled.low[:] = low - REACH * (high - low)
        filled.high[:] = high + REACH * (high - low)
        return filled

    def transform(self, x: Array) -> Array:
        standard = (np.nan_to_num(x).clip(self.low, self.high) - self.centre) * self.scale
        return np.hstack([standard, np.isnan(x[:, self.gaps])]).astype(np.float32)


class RBFFeatures(ArrayFields, name="blend_bumps"):
    """Gives exp(−‖x − c‖²) for some centres c. A linear model of that is a kernel model."""

    fields = ("stretch", "centres")

    def __init__(self, filled: Standardised, centres: int, columns: int) -> None:
        self.filled = filled
        self.stretch = np.zeros(columns, np.float32)
        self.centres = np.zeros((centres, columns), np.float32)

    @classmethod
    def of(cls, filled: Standardised, x: Array, importance: Array, seed: int) -> Self:
        """Draw centres among rows that `filled` gave. A column counts by its `importance`."""
        features = cls(filled, min(len(x), CENTRES), x.shape[1])
        features.stretch[:] = np.sqrt(WIDTH * importance / importance.sum())
        features.centres[:] = _drawn_like(features._placed(x), len(features.centres), seed)
        return features

    def _placed(self, x: Array) -> Array:
        return SOFT_LIMIT * np.arcsinh(x / SOFT_LIMIT) * self.stretch

    def _kernel(self, placed: Array) -> Array:
        squares = np.square(placed).sum(1)[:, None] + np.square(self.centres).sum(1)
        return np.exp(2 * placed @ self.centres.T - squares)

    def transform(self, x: Array) -> Array:
        # In float32 a product's rounding, and so a row's prediction, depends on the batch.
        placed = self._placed(self.filled.transform(x)).astype(np.float64)
        return self._kernel(placed).astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        return self.filled.arrays() | super().arrays()

    def space(self, similarity: Array) -> Whitened:
        """Whiten some rows' similarity, so that a ridge penalty is the kernel's own (Nyström)."""
        lengths, axes = np.linalg.eigh(self._kernel(self.centres.astype(np.float64)))
        is_firm = lengths > 1e-5 * lengths.max()
        axes = axes[:, is_firm] / np.sqrt(lengths[is_firm])
        centre = similarity.mean(0, dtype=np.float64)
        features = (similarity - centre) @ axes
        variances, turn = np.linalg.eigh(features.T @ features / len(features))
        is_firm = variances > 1e-7
        variances = variances[is_firm]
        return Whitened(
            centre, axes @ turn[:, is_firm] / np.sqrt(variances), PENALTY_SCALE * variances
        )


def _drawn_like(x: Array, count: int, seed: int) -> Array:
    """Draw points from a normal distribution with the rows' mean and principal components.

    The Nyström method takes rows for its centres, and so would store them. These draws depend on
    the rows only through means and covariances, and a wide kernel does as well with them. In a
    wide table all the components would span just the rows, so the lesser ones become plain noise.
    """
    centre, axes, _ = principal_components(x, len(x) // FEWEST_SHARING, seed, one_unit=True)
    axes = axes / np.linalg.norm(axes, axis=0)
    scores = (x - centre) @ axes
    rest = x - centre - scores @ axes.T
    rng = np.random.default_rng(seed)
    along = rng.normal(0, scores.std(0), (count, axes.shape[1]))
    return centre + along @ axes.T + rng.normal(0, rest.std(0), (count, len(centre)))


# Free text is read as one linear score in place of the hundreds of columns of an embedding. Trees
# cannot add up so many weak columns, and a ridge penalty that suits those would flatten the table's
# own. So a linear model of the text alone comes first (stacking: Wolpert, 1992). A training row's
# score is from a model that did not see its site.


class WithTextScores(Chain, name="with_text_scores"):
    """`head` reads x followed by its `scores`. `transform` returns the columns that are `shown`."""

    def __init__(self, scores: Stored, head: Stored, shown: list[int]) -> None:
        super().__init__(scores, head)
        self.shown = shown

    def predict(self, x: Array) -> Array:
        return self.parts["head"].predict(np.hstack([x, self.parts["reader"].transform(x)]))

    def transform(self, x: Array) -> Array:
        return x[:, self.shown]

    def columns_read(self) -> list[int]:
        return self.shown


def fit_with_scores(
    fit: Callable[[Dataset, Sequence[str], int], Fitted],
    data: Dataset,
    names: Sequence[str],
    seed: int,
) -> Fitted:
    """Call `fit` on the named columns, with the texts' scores in place of their embeddings."""
    groups = data.groups
    shown = [index for name in names for index in groups[name]]
    texts = [index for index in shown if data.columns[index].is_of_text]
    scores, before_validation, own = _scores(data, texts, seed)
    # Each part of a text becomes a column of its own, so that none is taken for a category.
    columns = [
        Column(f"{each.name}: {each.part}") if each.is_of_text else each for each in data.columns
    ]
    added = [Column(f"(Text score {number})") for number in range(own.shape[1])]
    read = [columns[index] for index in shown if not data.columns[index].part.startswith(DIMENSION)]
    scored = replace(data, x=np.hstack([data.x, own]), columns=(*columns, *added))
    fitted = fit(scored, list(dict.fromkeys(each.name for each in [*read, *added])), seed)
    before = fitted.before_validation
    return replace(
        fitted,
        model=WithTextScores(scores, fitted.model, shown),
        before_validation=before and WithTextScores(before_validation, before, shown),
    )


def _scores(data: Dataset, columns: list[int], seed: int) -> tuple[LinearMap, LinearMap, Array]:
    """Return a model of these columns, one without the validation rows, and the rows' scores."""
    rows = affordable(len(data), len(columns), seed)
    sample = replace(data, x=data.x[:, columns], columns=()).take(rows)
    space = whitened(sample.x, seed)
    choice = choose_penalty(sample, site_folds(sample, seed).folds, space)
    # Only the differences between the classes' logits mean anything.
    outputs = np.eye(data.outputs)
    contrasts = (outputs - outputs.mean(0))[:, 1:] if data.classes else outputs

    def fitted(part: Dataset) -> LinearMap:
        linear = space.fit(part.x, part, choice.penalty, choice.start)
        weights = np.zeros((data.shape[0], contrasts.shape[1]))
        weights[columns] = linear.weights @ contrasts
        return LinearMap.of(weights, linear.bias @ contrasts)

    scores = fitted(sample)
    own = scores.transform(data.x)
    own[rows] = choice.held_out @ contrasts
    return scores, fitted(sample.take(~sample.validation)), own
