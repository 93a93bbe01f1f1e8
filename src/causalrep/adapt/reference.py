"""Measure a predictor at its training sites, for adapting to rest on. No row is stored."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax

from causalrep.adapt.intervals import FULL_SITE, LEAST_NOISE, NO_LIMITS, Errors, Limits
from causalrep.adapt.labels import USUAL_SPREADS, Term, fit_site, measure_spreads
from causalrep.adapt.rows import Rows, Teacher, calibrate
from causalrep.adapt.shortcut import (
    ShortcutCheck,
    check_shortcut,
    leak_within_sites,
    measure_leak,
    measure_overlap,
)
from causalrep.core.dataset import Array
from causalrep.core.linear import cells, group_means
from causalrep.core.shortcut import ShortcutKind

Source = Literal["held-out sites", "validation rows", "assumption"]

FEWEST_ROWS = 10
FEWEST_SITE_ROWS = 5
FEWEST_CLASS_ROWS = 3
MOST_SITES = 200  # The largest ones are measured.
MOST_CLASSES = 100

LEAST_RATIO = 1.1  # Classes whose mean weights differ by less count as unweighted.
ROUNDS = 200


class Reference(BaseModel):
    """How the predictor fared at its training sites, on rows that it was not fitted on.

    Attributes
    ----------
    source : {"held-out sites", "validation rows", "assumption"}
        Whether each site was predicted by a fit that saw none of it, or nothing was measured.
    sites : int
        How many there were.
    noise : float
        For a quantity, the standard deviation of the errors within a site. For classes, 1.
    spreads : dict
        How far the sites' offsets, slopes and shortcuts lay from none, as standard deviations.
        Offsets and shortcuts are in units of `noise`, or of log odds.
    errors : Errors or None
        For a quantity, what its intervals rest on.
    columns : list of int
        The columns of x that those errors read.
    limits : pair of float or None
        A quantity's natural limits, which no prediction or bound crosses.
    tilt : list of float
        What a weighting of the classes has added to the logits, if there was one.
    teacher, shortcut, overlap
        What adapting without labels rests on.
    """

    source: Source
    sites: int = 0
    noise: float = 1.0
    spreads: dict[Term, float]
    errors: Errors | None = None
    columns: list[int] = []
    limits: Limits = NO_LIMITS
    tilt: list[float] = []
    teacher: Teacher | None = None
    shortcut: ShortcutCheck | None = None
    overlap: list[list[float]] = []

    @classmethod
    def assumed(cls, noise: float) -> Self:
        """Return what is usual, for a model that kept no record of its training sites."""
        return cls(source="assumption", noise=noise, spreads=USUAL_SPREADS)


def measure(
    rows: Rows,
    site: Array,
    fold: Array,
    is_new_site: Array,
    kind: ShortcutKind | None,
    is_tilted: bool = False,
) -> Reference | None:
    """Describe the training sites, or return None if there is too little to go by.

    Parameters
    ----------
    rows : Rows
        Labelled rows, with outputs from fits that lacked them.
    site, fold : array of shape (n,)
        Each row's site, and the number of its fit.
    is_new_site : array of shape (n,)
        Whether that fit lacked its whole site.
    kind : {"columns", "directions", "states"} or None
        What the shortcut's values are.
    is_tilted : bool
        Whether the fits weighted some class above another. The weights of `rows` do not.
    """
    if rows.outputs.shape[1] > MOST_CLASSES:
        return None
    is_fair = _has_learned_class(rows, fold)
    if is_fair.sum() < FEWEST_ROWS:
        return None
    rows = rows.take(is_fair)
    is_new_site = is_new_site[is_fair]
    site, fold = (np.unique(each[is_fair], return_inverse=True)[1] for each in (site, fold))
    overlap = measure_overlap(_by_site(rows, site)).tolist() if kind == "directions" else []
    rows = rows.without_overlap(overlap)
    tilt = measure_tilt(rows) if is_tilted else np.empty(0)
    rows = rows.with_outputs(rows.outputs - tilt) if is_tilted else rows
    # A site that holds most of the rows cannot be held out, and would make new sites look easy.
    at_new_sites = len(np.unique(site[is_new_site])) > 1
    judged = is_new_site if at_new_sites else np.ones(len(rows), bool)
    sites = _by_site(rows.take(judged), site[judged])
    noise = 1.0 if rows.has_classes else _noise(sites)
    reference = Reference(
        source="held-out sites" if at_new_sites else "validation rows",
        sites=len(sites),
        noise=noise,
        spreads=measure_spreads([fit_site(each, noise) for each in sites]),
        overlap=overlap,
        tilt=tilt.tolist(),
    )
    if rows.has_classes:
        rows = rows if is_tilted else _at_one_base_rate(rows, fold)
    else:
        reference.errors = Errors.of(sites, at_new_sites)
    if rows.shortcut.shape[1]:
        sites = _by_site(rows, site)
        leak = measure_leak(sites)
        if overlap:  # No leak is left on average, but the sites must agree on that.
            leak = leak._replace(size=leak_within_sites(sites))
        reference.teacher = calibrate(sites)
        reference.shortcut = check_shortcut(sites, reference.teacher, leak, noise)
    return reference


def _has_learned_class(rows: Rows, fold: Array) -> Array:
    """Mark the rows of whose class their fit had some. Any other would pass for a vast offset."""
    if not rows.has_classes or len(set(fold)) < 2:
        return np.ones(len(rows), bool)
    y = rows.y.astype(int)
    cell = cells(y, fold)
    return np.bincount(y)[y] - np.bincount(cell)[cell] >= FEWEST_CLASS_ROWS


def _by_site(rows: Rows, site: Array) -> list[Rows]:
    """Part the rows. Sites that are too small to measure count as one."""
    sizes = np.bincount(site)
    largest = np.argsort(-sizes, kind="stable")[:MOST_SITES]
    measured = largest[sizes[largest] >= FEWEST_SITE_ROWS]
    parts = [site == each for each in measured]
    is_small = sizes[site] < FEWEST_SITE_ROWS
    if is_small.sum() >= FEWEST_SITE_ROWS or not parts:
        parts.append(is_small)
    return [rows.take(part) for part in parts]


def _noise(sites: list[Rows]) -> float:
    """Return the standard deviation of a quantity's errors around their mean in each site."""
    errors = [site.y - site.outputs[:, 0] for site in sites]
    variances = [
        site.mean(np.square(each - site.mean(each))) * len(site) / (len(site) - 1)
        for site, each in zip(sites, errors, strict=True)
    ]
    weights = [min(site.count, FULL_SITE) for site in sites]
    return max(float(np.sqrt(np.average(variances, weights=weights))), LEAST_NOISE)


def _at_one_base_rate(rows: Rows, fold: Array) -> Rows:
    """Give every fold's fit the classes' shares of all the rows, as the final fit has them."""
    if not np.ptp(fold):
        return rows

    def log_shares(members: Array) -> Array:
        counts = rows.weights[members] @ rows.targets[members] + 0.5
        return np.log(counts / counts.sum())

    outputs = rows.outputs + log_shares(np.ones(len(rows), bool))
    for each in np.unique(fold):
        outputs[fold == each] -= log_shares(fold != each)
    return rows.with_outputs(outputs)


def favours_a_class(y: Array, weights: Array) -> bool:
    means = group_means(weights[:, None], np.unique(y, return_inverse=True)[1])
    return bool(means.max() > LEAST_RATIO * means.min())


def even_between_classes(y: Array, weights: Array) -> Array:
    """Scale the weights so that their mean is 1 in every class."""
    codes = np.unique(y, return_inverse=True)[1]
    return weights / group_means(weights[:, None], codes)[codes, 0]


def measure_tilt(rows: Rows) -> Array:
    """Return the offsets without which each class's mean risk is its share of the rows.

    A user who weights a rare class up wants it flagged more often than its risk would have it.
    Adapting works on the real risks, so it takes these offsets out and puts them back afterwards.
    They are measured, since a forest, for one, follows its weights only in part.
    """
    shares = (rows.weights @ rows.targets + 0.5) / rows.count
    tilt = np.zeros(len(shares))
    for _ in range(ROUNDS):
        step = np.log(rows.mean(softmax(rows.outputs - tilt, axis=1)) * shares.sum() / shares)
        tilt += step - step.mean()
        if np.ptp(step) < 1e-3:
            break
    return tilt
