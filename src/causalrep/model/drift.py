"""Compare new rows with the training rows, of which a model stores only summaries.

A training site is recognised by its name or by its signature. Drift is noticed without labels:
in training a shortcut moves with the prediction from the stable columns, since both follow the
target. Where its relation to the target fades or turns, so does that.
"""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np

from causalrep.core.dataset import Array, Dataset
from causalrep.core.linear import standardise
from causalrep.core.names import FEWEST_SHARING, key
from causalrep.core.sharing import is_among, outer_range
from causalrep.core.stored import Stored
from causalrep.data.benchmark import Sample
from causalrep.model.card import Card, NormalRange

FEWEST_ROWS = 20
MARGIN = 0.15  # In Fisher z, beyond the training domains' range and beyond chance.
IMAGES_AT_ONCE = 256
ROUNDING = 1e-5  # An image this close to the training range, in proportion, is inside it.

# Of a term's spread and of its mean. Another machine, or batch size, rounds predictions otherwise.
TOLERANCE = 1e-4
MEAN_ROUNDING = 1e-6


def normal_range(name: str, data: Dataset, stable: Array) -> NormalRange:
    """Measure a column against `stable`, the stable prediction of each row, in every domain."""
    parts = data.x[:, data.groups[name]]
    domains = [data.domain == index for index in np.unique(data.domain)]
    by_domain = [
        _fisher(parts[rows], stable[rows]) for rows in domains if rows.sum() >= FEWEST_ROWS
    ]
    seen = np.nan_to_num([_fisher(parts, stable), *by_domain])
    return NormalRange(name=name, low=seen.min(0).tolist(), high=seen.max(0).tolist())


def drift_warnings(
    ranges: list[NormalRange], columns: Mapping[str, Array], stable: Array
) -> list[str]:
    """Return a warning for each column that has left the range of the training domains."""
    if len(stable) < FEWEST_ROWS:
        return []
    warnings = []
    for known in ranges:
        now = _fisher(columns[known.name], stable)
        low = np.array(known.low)
        high = np.array(known.high)
        beyond = np.nan_to_num(np.maximum(low - now, now - high))
        if stable.shape[1] == 2 and beyond[:, 1].any():  # Two classes mirror each other.
            beyond[:, 0] = 0
        worst = np.unravel_index(beyond.argmax(), beyond.shape)
        if beyond[worst] > MARGIN + 3 / np.sqrt(len(stable) - 3):
            warnings.append(
                f"'{known.name}' behaves differently in these rows: its correlation with the "
                f"stable prediction is {np.tanh(now[worst]):.2f}, and was "
                f"{np.tanh(low[worst]):.2f} to {np.tanh(high[worst]):.2f} in the training "
                "sites. Do not trust it here."
            )
    return warnings


def _fisher(parts: Array, stable: Array) -> Array:
    """Return the Fisher z of every pair's correlation, or NaN where one of them is constant."""
    correlations = standardise(parts).T @ standardise(stable) / len(parts)
    varying = np.outer(np.ptp(parts, axis=0) > 0, np.ptp(stable, axis=0) > 0)
    return np.where(varying, np.arctanh(correlations.clip(-0.999, 0.999)), np.nan)


def image_range(x: Array) -> dict[str, float]:
    """Return the range of the rows' means and spreads. Images have no columns to judge by."""
    return {
        f"{end}_{name}": float(bound)
        for name, values in _summaries(x).items()
        for end, bound in zip(("least", "most"), outer_range(values), strict=True)
    }


def unusual_images(x: Array, notes: Mapping[str, float | str]) -> Array:
    """Mark the rows whose mean or spread lies outside the `image_range` in a card's notes."""
    unusual = np.zeros(len(x), bool)
    for name, values in _summaries(x).items():
        least = float(notes[f"least_{name}"])
        most = float(notes[f"most_{name}"])
        slack = ROUNDING * max(abs(least), abs(most))
        unusual |= (values < least - slack) | (values > most + slack)
    return unusual


def _summaries(x: Array) -> dict[str, Array]:
    means = []
    spreads = []
    for start in range(0, len(x), IMAGES_AT_ONCE):
        chunk = np.asarray(x[start : start + IMAGES_AT_ONCE], np.float32)
        flat = chunk.reshape(len(chunk), -1)
        means.append(flat.mean(1))
        spreads.append(flat.std(1, ddof=int(flat.shape[1] > 1)))
    return {"mean": np.concatenate(means), "spread": np.concatenate(spreads)}


def signatures_of(predictor: Stored, train: Mapping[str, Sample]) -> dict[str, list[float]]:
    """Return a count and two moments of the predictions, for each domain of more than a few rows.

    No target goes into them: at a site with one event, that would single out its patient.
    """
    return {
        name: [len(rows.y), *_terms(predictor.predict(rows.x)).mean(0).tolist()]
        for name, rows in train.items()
        if len(rows.y) >= FEWEST_SHARING
    }


def is_training_site(card: Card, site: str) -> bool:
    """Tell whether this is the name of a training domain, however it is spelt."""
    return is_among(site, card.domains) or _bare(site) in map(_bare, card.domains)


def _bare(site: str) -> str:
    """Return a name without accents, leading zeros, or the punctuation between its words.

    Examples
    --------
    >>> _bare("St. Rémi's-03"), _bare("1.1"), _bare("-1")
    ('stremis3', '1.1', '-1')
    """
    letters = unicodedata.normalize("NFD", key(site))
    text = "".join(each for each in letters if not unicodedata.combining(each))
    text = re.sub(r"(?<![\d.])0+(?=\d)", "", text)
    return re.sub(r"(?<=[^\W\d])[\W_]+(?=\w)|(?<=\d)[\W_]+(?=[^\W\d])", "", text)


def are_training_rows(card: Card, outputs: Array) -> bool:
    """Tell whether these rows, with the unadapted model's outputs, are a training domain or all."""
    if not card.signatures:
        return False
    stored = np.array(list(card.signatures.values()))
    counts = np.append(stored[:, 0], stored[:, 0].sum())
    means = np.vstack([stored[:, 1:], np.average(stored[:, 1:], 0, stored[:, 0])])
    terms = _terms(outputs - card.target_offset)
    if not np.ptp(terms[:, 0]):  # A constant would match any rows.
        return False
    allowed = TOLERANCE * terms.std(0) + MEAN_ROUNDING * np.abs(terms.mean(0))
    return bool((np.abs(means[counts == len(outputs)] - terms.mean(0)) <= allowed).all(1).any())


def _terms(outputs: Array) -> Array:
    score = outputs[:, -1].astype(np.float64)
    if outputs.shape[1] > 1:  # Only the differences of logits mean anything.
        score -= outputs[:, 0]
    return np.column_stack([score, np.square(score)])
