"""How well estimated latents match the true ones, on rows that no model trained on."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score

from causalrep.core.dataset import Array
from causalrep.core.linear import standardise

MOST_ROWS = 2000  # Kernel ridge is cubic in rows.
# The (width, ridge penalty) pairs that `r2` chooses among.
KERNELS = [(gamma, alpha) for gamma in (0.03, 0.3) for alpha in (1e-3, 1.0)]


def correlations(true: Array, estimated: Array) -> Array:
    """Return the absolute Pearson correlation of each true column with each estimated one.

    A constant column scores 0.
    """
    return np.abs(standardise(true).T @ standardise(estimated)) / len(true)


def match(true: Array, estimated: Array) -> tuple[Array, Array]:
    """Return the true and estimated columns that pair up with the largest total correlation."""
    return linear_sum_assignment(correlations(true, estimated), maximize=True)


def mcc(true: Array, estimated: Array, spearman: bool = False) -> float:
    """Return the mean correlation coefficient (MCC) of matched true and estimated latents.

    Latents are matched on half of the rows, and scored on the other half. A true latent that is
    left without a partner counts as 0.

    Parameters
    ----------
    true, estimated : arrays of shape (rows, latents)
        They may differ in their number of latents.
    spearman : bool
        Whether to correlate ranks, which forgives a monotone map of each latent.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=(100, 2))
    >>> round(mcc(z, -3 * z[:, ::-1]), 3)
    1.0
    """
    if spearman:
        true = rankdata(true, axis=0)
        estimated = rankdata(estimated, axis=0)
    pairs = match(true[::2], estimated[::2])
    return float(correlations(true[1::2], estimated[1::2])[pairs].sum() / true.shape[1])


def mccs(true: Array, estimated: Array) -> dict[str, float]:
    """Return the MCC by Pearson's correlation and by Spearman's, under their metrics' names."""
    return {"mcc": mcc(true, estimated), "mcc_spearman": mcc(true, estimated, spearman=True)}


def r2(true: Array, estimated: Array) -> float:
    """Return the R² of Gaussian kernel ridge regression from `estimated` to `true`.

    The regression is tuned and fitted on half of the rows, and scored on the other half.

    Parameters
    ----------
    true, estimated : arrays of shape (rows, latents)
        With no estimated latents, the result is 0.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=(400, 1))
    >>> r2(z, np.arcsinh(z)) > 0.99
    True
    """
    if not estimated.shape[1]:
        return 0.0
    rows = np.random.default_rng(0).permutation(len(true))[:MOST_ROWS]
    fitting_rows, scoring_rows = np.array_split(rows, 2)
    inputs = standardise(estimated)
    targets = standardise(true)

    def score(kernel: tuple[float, float], fit_on: Array, score_on: Array) -> float:
        gamma, alpha = kernel
        model = KernelRidge(kernel="rbf", gamma=gamma / inputs.shape[1], alpha=alpha)
        model.fit(inputs[fit_on], targets[fit_on])
        return float(r2_score(targets[score_on], model.predict(inputs[score_on])))

    inner_rows, tuning_rows = np.split(fitting_rows, [2 * len(fitting_rows) // 3])
    best = max(KERNELS, key=lambda kernel: score(kernel, inner_rows, tuning_rows))
    return score(best, fitting_rows, scoring_rows)


def blocks(true_style: Array, estimated: Array, content: int) -> tuple[Array, Array]:
    """Return the indices of the estimated content columns, and of the style columns.

    The first `content` columns are content. Where that is 0 the model has no blocks, and gets the
    most favourable split: its style is the columns that best match the true style.
    """
    columns = np.arange(estimated.shape[1])
    if content:
        return columns[:content], columns[content:]
    _, style = match(true_style[::2], estimated[::2])
    return np.setdiff1d(columns, style), style


def recovery(
    true: Array, true_content: int | None, estimated: Array, content: int, kept: list[int]
) -> dict[str, float]:
    """Return the recovery metrics that the known truth allows.

    Parameters
    ----------
    true, estimated : arrays of shape (rows, latents)
    true_content : int or None
        How many leading true latents are content; the others are style. MCC is then of style, R²
        of content, and `style_leak` is the R² of true style from estimated content. With None the
        truth has no blocks, and MCC and R² are of all latents.
    content : int
        How many leading estimated latents are content, or 0 for a model without blocks.
    kept : list of int
        The estimated latents that predict. Where `true_content` is 0, so that only style is known,
        the leak is measured from these.
    """
    if true_content is None:
        return mccs(true, estimated) | {"r2": r2(true, estimated)}
    true_style = true[:, true_content:]
    content_columns, style_columns = blocks(true_style, estimated, content)
    scores = mccs(true_style, estimated[:, style_columns])
    if not true_content:
        return scores | {"style_leak": r2(true_style, estimated[:, kept])}
    estimated_content = estimated[:, content_columns]
    scores["r2"] = r2(true[:, :true_content], estimated_content)
    scores["style_leak"] = r2(true_style, estimated_content)
    return scores


def within_classes(values: Array, y: Array) -> Array:
    """Return the values less the mean of their class.

    A shortcut mostly agrees with y, so without this the label alone would seem to carry it.
    """
    labels, codes = np.unique(y, return_inverse=True)
    class_means = np.stack([values[y == label].mean(0) for label in labels])
    return values - class_means[codes]


def state_means(true: Array, states: Array) -> Array:
    """Return, for each row, the mean true latents of its discrete state.

    The means are taken over the rows on which `mcc` matches, and not those on which it scores.
    """
    one_hot = np.eye(states.max() + 1)[states]
    totals = one_hot[::2].T @ true[::2]
    counts = np.maximum(one_hot[::2].sum(0), 1)
    return one_hot @ (totals / counts[:, None])
