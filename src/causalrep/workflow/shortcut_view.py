"""What a reader needs in order to name a removed shortcut, as JSON values for a report to draw.

That is how it behaves in each domain and class, and the columns, words or images that show it.
"""

import base64
import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from string import ascii_uppercase

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import BaseModel

from causalrep.core.dataset import (
    DIMENSION,
    MISSING,
    UNKNOWN_STATE,
    WORD,
    Array,
    Column,
    Dataset,
    has_large_images,
)
from causalrep.core.errors import CausalrepError
from causalrep.core.linear import group_means, standardise
from causalrep.core.names import FEWEST_SHARING
from causalrep.core.sharing import once_a_group
from causalrep.core.shortcut import Shortcut, ShortcutKind
from causalrep.data.images.decoding import decode
from causalrep.data.images.files import ImageFile
from causalrep.data.images.store import ImageIndex, ImageTask
from causalrep.data.overview import confounding
from causalrep.data.tables.labels import levels
from causalrep.data.tables.text import shared_words, texts_of, z_scores
from causalrep.data.targets import shortcut_states
from causalrep.data.task import Task
from causalrep.evaluate.shortcut_check import read_shortcut, row_weights, within_domains
from causalrep.model.model import Model

Photos = Callable[[Array], list[Array] | None]
"""From rows of a backbone's features to the images that gave them, or None if those are gone."""

MOST_ROWS = 10_000
MOST_SIGNALS = {"states": 6, "directions": 3, "columns": 3}
MOST_CLASSES = 6
MOST_DOMAINS = 12
MOST_COLUMNS = 12
RANGES = 3  # A quantity is cut into so many, which then stand for classes.
THUMBNAIL_SIDE = 80
ACROSS = 12  # Images side by side, shared among the classes.
MOST_WORDS = 10
LEAST_Z = 3.0  # Of a word's link to the shortcut.
EXAMPLES = 4
LONGEST_EXAMPLE = 2000


class Signal(BaseModel):
    """One state, direction or dropped column.

    Attributes
    ----------
    is_share : bool
        Whether it is 0 or 1. If not, it is measured in standard deviations from its mean.
    means, spreads : list of list
        Its mean and its standard deviation in each domain and class that is shown, or None where
        those rest on too few rows.
    correlations : dict
        With the columns that go with it most, given the target.
    """

    name: str
    is_share: bool
    means: list[list[float | None]]
    spreads: list[list[float | None]]
    correlations: dict[str, float] = {}


class GalleryRow(BaseModel):
    """One state, or one end of a direction: `examples` of each class, as PNG files in base 64.

    For small images, `difference` is how they differ from the others, about a middle grey.
    """

    name: str
    examples: list[list[str]]
    difference: str = ""


class TextEnd(BaseModel):
    """One state, or one end of a direction, in one column of text.

    Five or more training rows, or groups, share each of its `words`. The `examples` are private.
    """

    name: str
    column: str
    words: list[str]
    examples: list[str]


class ShortcutView(BaseModel):
    """A shortcut, with no more signals, classes and domains than a page can show.

    `totals` counts all of them, by their plural noun. For a quantity, `classes` names its ranges.
    """

    kind: ShortcutKind
    target: str
    signals: list[Signal]
    classes: list[str]
    domains: list[str]
    gallery: list[GalleryRow] = []
    texts: list[TextEnd] = []
    totals: dict[str, int]

    @property
    def telling_signals(self) -> list[Signal]:
        """The signals, but for the first of two states: the other's share says all about it."""
        is_pair = self.kind == "states" and self.totals["states"] == 2
        return self.signals[1:] if is_pair else self.signals


def view_shortcut(
    shortcut: Shortcut,
    data: Dataset,
    photos: Photos | None = None,
    target: str = "the target",
    target_offset: float = 0.0,
    texts: Mapping[str, Array] | None = None,
) -> ShortcutView:
    """Describe a shortcut by the training rows.

    If x holds a backbone's features, `photos` gives their images. `target_offset` is what was taken
    from a quantity, and `texts` holds each row's free text, by column.
    """
    shuffled = np.random.default_rng(0).permutation(len(data))[:MOST_ROWS]
    if data.shortcut is not None:
        shuffled = shuffled[data.shortcut[shuffled] != UNKNOWN_STATE]
    data, values = read_shortcut(shortcut, data.take(shuffled))
    group, group_names = data.y, list(data.classes)
    if not data.classes:
        bands = levels(pd.Series(data.y.astype(np.float64) + target_offset), RANGES)
        group, group_names = bands.codes, list(bands.categories)

    # What differs most between the domains is shown, in the largest of them.
    cells = _cells(standardise(values), data, group, len(group_names))
    interest = np.ma.masked_invalid(cells).var(1).sum(0).filled(0)
    names, count = _choose_signals(shortcut, data, values, interest.sum(0))
    classes = np.sort(_highest(interest[:, list(names)].sum(1), MOST_CLASSES))
    domains = np.sort(_highest(np.bincount(data.domain, minlength=len(data.domains)), MOST_DOMAINS))

    values = values[:, list(names)]
    is_share = np.array(np.isin(values, (0, 1)).all(0))
    cells = _cells(np.where(is_share, values, standardise(values)), data, group, len(group_names))
    cells = cells[:, domains][:, :, classes].round(3)
    means, spreads = np.where(np.isnan(cells), np.array(None), cells).transpose(0, 3, 1, 2).tolist()
    view = ShortcutView(
        kind=shortcut.kind,
        target=target,
        signals=[
            Signal(name=name, is_share=bool(is_share[at]), means=means[at], spreads=spreads[at])
            for at, name in enumerate(names.values())
        ],
        classes=[group_names[index] for index in classes],
        domains=[data.domains[index] for index in domains],
        totals={shortcut.kind: count, "classes": len(group_names), "domains": len(data.domains)},
    )
    if shortcut.kind == "columns":  # Those have names already.
        return view

    sides = pd.DataFrame(values, columns=list(names.values()))
    if shortcut.kind == "directions":
        ends = {"low": -1, "high": 1}
        sides = pd.DataFrame({f"{n}, {e}": ends[e] * sides[n] for n in sides for e in ends})
    if data.is_image or photos:
        members = [np.flatnonzero(group == index) for index in classes]
        view.gallery = _gallery(data, sides, members, shortcut.kind == "states", photos)
    if not (data.is_image or data.features):  # A feature's number tells a reader nothing.
        _add_correlations(view.signals, data, values)
    for column, each in (texts or {}).items():
        view.texts += _text_ends(column, each[shuffled], data, sides)
    return view


def _highest(scores: Array, count: int) -> Array:
    return np.argsort(-scores, kind="stable")[:count]


def _cells(values: Array, data: Dataset, group: Array, groups: int) -> Array:
    """Return means and spreads as (2, domains, groups, signals), with NaN for a small count."""
    count = len(data.domains) * groups
    cell = data.domain * groups + group
    weights = row_weights(data)
    means = group_means(values, cell, weights, count)
    spreads = np.sqrt(group_means(np.square(values - means[cell]), cell, weights, count))
    rows = np.bincount(cell, minlength=count)[:, None]
    units = np.bincount(once_a_group(cell, data.cluster), minlength=count)[:, None]
    ones = np.column_stack([np.bincount(cell, each == 1, count) for each in values.T])
    rarer = np.minimum(ones, rows - ones)  # A share gives the count of its rows away.
    is_few = (units < FEWEST_SHARING) | ((rarer > 0) & (rarer < FEWEST_SHARING))
    return np.where(is_few, np.nan, [means, spreads]).reshape(2, len(data.domains), groups, -1)


def _choose_signals(
    shortcut: Shortcut, data: Dataset, values: Array, interest: Array
) -> tuple[dict[int, str], int]:
    """Return the names of the signals to show by their positions, and how many there are in all.

    They are the commonest states, or else those that differ most between domains. A column that has
    several parts is shown by one of them.
    """
    most = MOST_SIGNALS[shortcut.kind]
    ranked = _highest(values.sum(0) if shortcut.kind == "states" else interest, len(interest))
    if shortcut.kind == "columns":
        sources = _columns(data)
        read = [sources[index] for index in shortcut.columns_read() or range(len(ranked))]
        best = pd.Series([read[at].name for at in ranked], ranked).drop_duplicates().index
        return {at: _column_name(read[at]) for at in best[:most]}, len(best)
    chosen = sorted(ranked[:most])
    if shortcut.names:
        names = [shortcut.names[at] for at in chosen]
    elif shortcut.kind == "states":
        names = [f"state {letter}" for letter in ascii_uppercase[: len(chosen)]]
    else:
        names = [f"direction {at + 1}" if len(ranked) > 1 else "the shortcut" for at in chosen]
    return dict(zip(chosen, names, strict=True)), len(ranked)


def _columns(data: Dataset) -> tuple[Column, ...]:
    return data.columns or tuple(Column(name) for name in data.groups)


def _column_name(column: Column) -> str:
    if column.part == MISSING:
        return f"{column.name} is missing"
    return f"{column.name}: {column.part.removeprefix(WORD)}" if column.part else column.name


def _given_target(values: Array, data: Dataset) -> Array:
    """Return what the target leaves of some values. What only tells the target is no shortcut."""
    as_one_domain = replace(data, domain=np.zeros(len(data), int))
    return within_domains(values, as_one_domain, np.ones(len(data)))[0]


def _add_correlations(signals: list[Signal], data: Dataset, values: Array) -> None:
    """A reader's own weights would mislead, as they also serve to cancel what is no part of it."""
    own, columns = (standardise(_given_target(standardise(v), data)) for v in (values, data.x))
    sources = _columns(data)
    has_meaning = np.array([not each.part.startswith(DIMENSION) for each in sources])
    for signal, row in zip(signals, has_meaning * (own.T @ columns) / len(data), strict=True):
        closest = _highest(np.abs(row), MOST_COLUMNS)
        signal.correlations = {
            _column_name(sources[at]): round(float(row[at]), 3) for at in closest
        }


def _text_ends(column: str, texts: Array, data: Dataset, sides: pd.DataFrame) -> Iterator[TextEnd]:
    """Yield each side that some words go with, counting a group of rows once."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # Slow to import.

    is_first = ~pd.Index(range(len(data)) if data.cluster is None else data.cluster).duplicated()
    values = _given_target(sides.to_numpy(), data)[is_first]
    values -= values.mean(0)
    words, has_word = shared_words(texts[is_first].tolist())
    z = z_scores(has_word, values) * ~np.isin(words, list(ENGLISH_STOP_WORDS))[:, None]
    for name, scores, signal in zip(sides, z.T, values.T, strict=True):
        best = _highest(scores, min(MOST_WORDS, (scores >= LEAST_Z).sum()))
        if len(best):
            typical = _highest(signal * (has_word[:, best].sum(1) > 0), len(signal))
            distinct = list(filter(None, dict.fromkeys(texts[is_first][typical])))
            examples = [text[:LONGEST_EXAMPLE] for text in distinct[:EXAMPLES]]
            yield TextEnd(name=name, column=column, words=words[best].tolist(), examples=examples)


def _gallery(
    data: Dataset,
    sides: pd.DataFrame,
    classes: list[Array],
    are_states: bool,
    photos: Photos | None,
) -> list[GalleryRow]:
    """Return each side's images: the most extreme of each class, or any that are in a state."""
    count = ACROSS // len(classes) * (2 if sides.shape[1] == 2 else 1)
    is_float = data.is_image and data.x.dtype != np.uint8
    scale = (float(data.x.min()), float(data.x.max())) if is_float else (0.0, 255.0)
    gallery = []
    for name, signal in zip(sides, sides.to_numpy().T, strict=True):
        row = GalleryRow(name=name, examples=[])
        for members in classes:
            rows = members[_highest(signal[members], count)]
            x = data.x[rows[signal[rows] > 0] if are_states else rows]
            images = list(np.asarray(x)) if data.is_image or not photos else photos(x)
            if images is None:
                return []
            row.examples.append([_encode(image, *scale) for image in images])
        if data.is_image and not has_large_images(data):
            slope = np.einsum("n,n...", _given_target(signal[:, None], data)[:, 0], data.x)
            row.difference = _encode(slope, -np.abs(slope).max(), np.abs(slope).max())
        gallery.append(row)
    return gallery


def _encode(image: Array, black: float, white: float) -> str:
    """Return an image, (channels, height, width), as a PNG. Two channels are red and green."""
    channels = np.repeat(image, 3, axis=0) if len(image) == 1 else image[:3]
    channels = np.pad(channels.astype(np.float64), [(0, 3 - len(channels)), (0, 0), (0, 0)])
    shares = (channels.transpose(1, 2, 0) - black) / (white - black or 1.0)
    picture = Image.fromarray((255 * shares.clip(0, 1)).round().astype(np.uint8))
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    file = io.BytesIO()
    picture.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def decode_image(encoded: str) -> Array:
    """Return one of a `GalleryRow`'s images, as (height, width, 3)."""
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]))


def view_of_model(
    model: Model, task: Task, test: Collection[str], images: Sequence[ImageFile] = ()
) -> ShortcutView | None:
    """Describe the shortcut that a model of this task removed, by its training domains alone.

    `images` are the files that the task was read from, if any.
    """
    card = model.card
    if "shortcut" not in model.parts or confounding(card.warnings):
        return None
    trained = [name for name in task.domains if name not in test]
    training = np.flatnonzero(pd.Index(task.domain, object).isin(trained))
    rows = np.sort(np.random.default_rng(0).permutation(training)[:MOST_ROWS])
    seen = task.take(rows).as_seen_from(trained)
    present, y = np.unique(seen.y, return_inverse=True)
    data = Dataset(
        x=card.table.encode(seen.inputs) if card.table else np.asarray(seen.inputs),
        y=y if seen.classes else seen.y,
        domain=pd.Index(trained, object).get_indexer(seen.domain),
        validation=np.zeros(len(rows), bool),
        domains=tuple(card.domains),  # In the same order, and a small one has no name there.
        classes=tuple(seen.classes[index] for index in present) if seen.classes else (),
        columns=card.table.columns if card.table else (),
        features=seen.kind == "features",
        weights=seen.weights,
        cluster=None if seen.cluster is None else pd.factorize(seen.cluster)[0],
    )
    if task.shortcut is not None:
        states, names = shortcut_states(task.shortcut, training)
        data = replace(data, shortcut=states[rows], shortcut_states=names)
    photos = None
    if isinstance(task, ImageTask):
        stored = task.versions[task.index.version(trained)]
        photos = partial(photos_of, task.index, stored, images, trained)
    fields = card.table.fields if card.table else []
    texts = {each.name: texts_of(seen.inputs[each.name]) for each in fields if each.text}
    return view_shortcut(model.parts["shortcut"], data, photos, card.target, texts=texts)


def photos_of(
    index: ImageIndex,
    stored: Array,
    images: Sequence[ImageFile],
    trained: Collection[str],
    x: Array,
) -> list[Array] | None:
    """Find rows of features among the `stored` ones, and decode the images that gave them.

    They are found by value, so any source may shuffle and regroup a store's rows.
    """
    by_name = {image.name: image for image in images}
    scales = index.scaling(trained) if index.scalings else None
    if stored.shape[1:] != x.shape[1:]:
        return None
    first_feature = np.array(stored[:, 0], x.dtype)
    found = []
    for features in x:
        candidates = np.flatnonzero(first_feature == features[0])
        equal = candidates[(stored[candidates].astype(x.dtype) == features).all(1)]
        if not len(equal) or index.names[equal[0]] not in by_name:
            return None
        try:
            found.append(decode(by_name[index.names[equal[0]]], THUMBNAIL_SIDE, scales, index.page))
        except CausalrepError:
            return None
    return found
