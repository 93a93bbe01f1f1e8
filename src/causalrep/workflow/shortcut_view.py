"""What a reader needs in order to name a removed shortcut, as JSON values for a report to draw.

That is how it behaves in each domain and class, and the columns or the images that show it.
"""

import base64
import io
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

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
from causalrep.core.shortcut import Shortcut, ShortcutKind
from causalrep.core.words import shared_words, z_scores
from causalrep.data.images.decoding import decode
from causalrep.data.images.files import ImageFile
from causalrep.data.images.store import ImageIndex, ImageTask
from causalrep.data.overview import confounding
from causalrep.data.tables.text import texts_of
from causalrep.data.targets import shortcut_states
from causalrep.data.task import Task
from causalrep.evaluate.shortcut_check import read_shortcut, row_weights, within_domains
from causalrep.model.model import Model

THUMBNAIL_SIDE = 80
ACROSS = 10  # Examples side by side, shared among the classes.
FEWEST_PER_CLASS = 2
END = 0.02  # The share of rows that lies beyond what is drawn as a direction's end.
BLOCK_ROWS = 256

Photos = Callable[[Array], list[Array] | None]
"""From rows of a backbone's features to the images that gave them, or None if those are gone."""

MOST_ROWS = 10_000
MOST_SIGNALS = {"states": 6, "directions": 3, "columns": 3}
MOST_CLASSES = 6
MOST_DOMAINS = 12
MOST_COLUMNS = 12
FEWEST_CELL_ROWS = 5  # With fewer rows of a class in a domain, no figure is shown.
RANGES = 3  # A quantity is cut into so many, which then stand for classes.

MOST_WORDS = 10
LEAST_Z = 3.0
EXAMPLES = 4
LONGEST_EXAMPLE = 2000


class GalleryRow(BaseModel):
    """One state, or one end of a direction. Each image is a PNG file in base 64.

    Attributes
    ----------
    examples : list of list of str
        For each class that is shown.
    mean, difference : str
        For small images: their mean, and how that differs from the others', about a middle grey.
    """

    name: str
    examples: list[list[str]]
    mean: str = ""
    difference: str = ""


class Side(NamedTuple):
    """What a row of the gallery stands for: the high (+1) or low (−1) values of one signal."""

    name: str
    signal: int
    sign: int


def lines_per_row(rows: int) -> int:
    """Return how many lines of images each row of a gallery takes. Two rows have room for more."""
    return 2 if rows <= 2 else 1


def gallery(
    data: Dataset,
    values: Array,
    residuals: Array,
    sides: list[Side],
    classes: list[Array],
    are_states: bool,
    photos: Photos | None,
) -> list[GalleryRow]:
    """Return a row of images for each side, or none if there are no images to show.

    `residuals` are the shortcut's `values` given the target, and `classes` lists each class's rows.
    """
    if not data.is_image and photos is None:
        return []
    count = lines_per_row(len(sides)) * max(FEWEST_PER_CLASS, ACROSS // len(classes))
    picked = [
        [
            _examples(side.sign * values[:, side.signal], rows, are_states)[:count]
            for rows in classes
        ]
        for side in sides
    ]
    wanted = np.concatenate([rows for cells in picked for rows in cells])
    is_small = data.is_image and not has_large_images(data)
    images = (
        list(np.asarray(data.x[wanted])) if data.is_image else photos and photos(data.x[wanted])
    )
    if not images:
        return []
    scale = _black_and_white(data.x) if data.is_image else (0.0, 255.0)
    encoded = {row: _encode(image, *scale) for row, image in zip(wanted, images, strict=True)}
    result = [
        GalleryRow(name=side.name, examples=[[encoded[row] for row in rows] for rows in cells])
        for side, cells in zip(sides, picked, strict=True)
    ]
    if is_small:
        centre, slopes = _mean_and_slopes(data.x, residuals)
        for row, side in zip(result, sides, strict=True):
            signal = side.sign * values[:, side.signal]
            end = 1.0 if are_states else np.quantile(signal, 1 - END)
            slope = side.sign * slopes[side.signal]
            row.mean = _encode(centre + slope * (end - signal.mean()), *scale)
            reach = np.abs(slope).max() or 1.0
            row.difference = _encode(slope, -reach, reach)
    return result


def _examples(signal: Array, rows: Array, is_state: bool) -> Array:
    """Return those of the rows that are in a state, as they come, or else the highest first."""
    return rows[signal[rows] > 0] if is_state else rows[np.argsort(-signal[rows], kind="stable")]


def _mean_and_slopes(images: Array, residuals: Array) -> tuple[Array, Array]:
    """Return the mean image, and how it changes with each signal among images of one class."""
    products = np.zeros((residuals.shape[1], *images.shape[1:]))
    for start in range(0, len(images), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        products += np.tensordot(residuals[block].T, np.asarray(images[block]), 1)
    squares = np.square(residuals).sum(0)
    slopes = products / np.where(squares > 0, squares, np.inf)[:, None, None, None]
    return np.asarray(images).mean(0), slopes


def _black_and_white(images: Array) -> tuple[float, float]:
    return (0.0, 255.0) if images.dtype == np.uint8 else (float(images.min()), float(images.max()))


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


def decode_image(encoded: str) -> Image.Image:
    """Return one of a `GalleryRow`'s images."""
    return Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"])


class TextEnd(BaseModel):
    """One state, or one end of a direction, in one column of text.

    Five or more training rows, or groups, share each of its `words`. The `examples` are private.
    """

    name: str
    column: str
    words: list[str]
    examples: list[str]


class Signal(BaseModel):
    """One state, direction or dropped column.

    Attributes
    ----------
    is_share : bool
        Whether it is 0 or 1. If not, it is measured in standard deviations from its mean.
    means, spreads : list of list
        Its mean and its standard deviation in each domain and class that is shown, or None where
        those have too few rows.
    correlations : list of float
        With each of the view's `columns`, given the target.
    """

    name: str
    is_share: bool
    means: list[list[float | None]]
    spreads: list[list[float | None]]
    correlations: list[float] = []


class ShortcutView(BaseModel):
    """A shortcut, with no more signals, classes, domains and columns than a page can show.

    `totals` counts all of them, by their plural noun. For a quantity, `classes` names its ranges.
    """

    kind: ShortcutKind
    of_classes: bool
    of_features: bool
    target: str
    signals: list[Signal]
    classes: list[str]
    domains: list[str]
    columns: list[str] = []
    gallery: list[GalleryRow] = []
    texts: list[TextEnd] = []
    totals: dict[str, int]

    @property
    def telling_signals(self) -> list[Signal]:
        """The signals, but for the first of two states: the other's share says all about it."""
        is_pair = self.kind == "states" and self.totals["states"] == 2
        return self.signals[1:] if is_pair else self.signals


class _Cells(NamedTuple):
    """Some signals in each domain and class. A cell with too few rows has no weight, and NaN."""

    means: Array  # (domains, classes, signals)
    spreads: Array
    weights: Array  # (domains, classes)

    @classmethod
    def of(cls, values: Array, data: Dataset, group: Array) -> "_Cells":
        shape = (len(data.domains), max(len(data.classes), group.max() + 1))
        count = shape[0] * shape[1]
        cell = np.ravel_multi_index((data.domain, group), shape)
        weights = row_weights(data)
        means = group_means(values, cell, weights, count)
        spreads = np.sqrt(group_means(np.square(values - means[cell]), cell, weights, count))
        is_full = np.bincount(cell, minlength=count) >= FEWEST_CELL_ROWS
        means[~is_full] = spreads[~is_full] = np.nan
        totals = np.bincount(cell, weights, count) * is_full
        return cls(means.reshape(*shape, -1), spreads.reshape(*shape, -1), totals.reshape(shape))

    def _centred(self, values: Array, axis: int) -> Array:
        """Return the cells' values less their mean over the domains (0) or the classes (1)."""
        weights = self.weights[..., None]
        values = np.nan_to_num(values)
        totals = weights.sum(axis, keepdims=True).clip(np.finfo(float).tiny)
        return (values - (weights * values).sum(axis, keepdims=True) / totals) * (weights > 0)

    @property
    def differences(self) -> Array:
        """How each cell's link and spread differ from other domains', as (2, *means.shape)."""
        links = self._centred(self.means, 1)
        return np.stack([self._centred(links, 0), self._centred(self.spreads, 0)])

    @property
    def interest(self) -> Array:
        """How much each class and signal differs between domains, and failing that, at all."""
        squares = np.square(self.differences).sum(0) + np.square(self._centred(self.means, 1)) / 10
        return np.einsum("dc,dck->ck", self.weights, squares)


def view_shortcut(
    shortcut: Shortcut,
    data: Dataset,
    photos: Photos | None = None,
    target: str = "the target",
    target_offset: float = 0.0,
    texts: Mapping[str, Array] | None = None,
) -> ShortcutView:
    """Describe a shortcut by the training rows.

    Parameters
    ----------
    shortcut : Shortcut
        What was removed.
    data : Dataset
        The training rows.
    photos : callable, optional
        If x holds a backbone's features, it gives the images of some of x's rows.
    target, target_offset
        The target's name, and what was taken from it if it is a quantity.
    texts : dict, optional
        Each row's free text, by column.

    Examples
    --------
    >>> from causalrep.core.shortcut import LinearMap
    >>> x = np.random.default_rng(0).normal(size=(200, 3))
    >>> rows = np.arange(200)
    >>> data = Dataset(x, x[:, 0], rows % 2, rows < 40, ("north", "south"))
    >>> view_shortcut(Shortcut("directions", LinearMap.of(np.eye(3)[:, 2:])), data).columns[0]
    'x2'
    """
    shuffled = np.random.default_rng(0).permutation(len(data))[:MOST_ROWS]
    if data.shortcut is not None:
        shuffled = shuffled[data.shortcut[shuffled] != UNKNOWN_STATE]
    data, values = read_shortcut(shortcut, data.take(shuffled))
    group, group_names = _classes_or_ranges(data, target_offset)
    interest = _Cells.of(standardise(values), data, group).interest
    names, chosen, count = _choose_signals(shortcut, data, values, interest.sum(0))
    classes = np.sort(np.argsort(-interest[:, chosen].sum(1), kind="stable")[:MOST_CLASSES])

    values = values[:, chosen]
    is_share = np.asarray(np.isin(values, (0, 1)).all(0))
    cells = _Cells.of(np.where(is_share, values, standardise(values)), data, group)
    domains = _choose_domains(cells)
    shown = np.ix_(domains, classes)
    view = ShortcutView(
        kind=shortcut.kind,
        of_classes=bool(data.classes),
        of_features=data.features,
        target=target,
        signals=[
            Signal(
                name=name,
                is_share=bool(is_share[index]),
                means=_listed(cells.means[shown][..., index]),
                spreads=_listed(cells.spreads[shown][..., index]),
            )
            for index, name in enumerate(names)
        ],
        classes=[group_names[index] for index in classes],
        domains=[data.domains[index] for index in domains],
        totals={shortcut.kind: count, "classes": len(group_names), "domains": len(data.domains)},
    )
    if shortcut.kind != "columns":  # Those have names already.
        residuals = _given_target(values, data)
        class_rows = [np.flatnonzero(group == index) for index in classes]
        are_states = shortcut.kind == "states"
        sides = _sides(names, are_states)
        view.gallery = gallery(data, values, residuals, sides, class_rows, are_states, photos)
        if not view.gallery and not data.is_image:
            _add_columns(view, data, residuals)
        if texts:
            ends = {side.name: side.sign * residuals[:, side.signal] for side in sides}
            shown_texts = {name: each[shuffled] for name, each in texts.items()}
            view.texts = text_ends(shown_texts, ends, data.cluster)
    return view


def _classes_or_ranges(data: Dataset, offset: float) -> tuple[Array, list[str]]:
    if data.classes:
        return data.y, list(data.classes)
    cuts = np.unique(np.quantile(data.y, np.linspace(0, 1, RANGES + 1)[1:-1], method="lower"))
    cuts = cuts[cuts < data.y.max()]
    if not len(cuts):  # Most rows have the greatest value.
        cuts = np.unique(data.y)[-2:][:1]
    texts = _distinct_texts(cuts.astype(np.float64) + offset)
    middle = [f"{low} to {high}" for low, high in pairwise(texts)]
    return np.searchsorted(cuts, data.y), [f"≤ {texts[0]}", *middle, f"> {texts[-1]}"]


def _distinct_texts(numbers: Array) -> list[str]:
    """Write numbers with the fewest digits, from three on, that tell them apart."""
    for digits in range(3, 18):
        texts = [np.format_float_positional(n, digits, fractional=False, trim="-") for n in numbers]
        if len(set(texts)) == len(texts):
            break
    return texts


def _choose_signals(
    shortcut: Shortcut, data: Dataset, values: Array, interest: Array
) -> tuple[list[str], list[int], int]:
    """Return the names and the positions of the signals to show, and how many there are in all.

    They are the commonest states, or else those that differ most between domains. A column that has
    several parts is shown by one of them.
    """
    most = MOST_SIGNALS[shortcut.kind]
    ranked = np.argsort(-(values.sum(0) if shortcut.kind == "states" else interest), kind="stable")
    if shortcut.kind == "columns":
        sources = _columns(data)
        read = [sources[index] for index in shortcut.columns_read() or range(len(ranked))]
        best: dict[str, int] = {}
        for position in ranked.tolist():
            best.setdefault(read[position].name, position)
        chosen = list(best.values())[:most]
        return [_column_name(read[position]) for position in chosen], chosen, len(best)
    chosen = sorted(ranked[:most].tolist())
    if shortcut.names:
        names = [shortcut.names[position] for position in chosen]
    elif shortcut.kind == "states":
        names = [f"state {letter}" for letter in ascii_uppercase[: len(chosen)]]
    elif len(ranked) == 1:
        names = ["the shortcut"]
    else:
        names = [f"direction {position + 1}" for position in chosen]
    return names, chosen, len(ranked)


def _choose_domains(cells: _Cells) -> Array:
    """Return all the domains, or some large ones, evenly along the main way that they differ."""
    sizes = cells.weights.sum(1)
    if len(sizes) <= MOST_DOMAINS:
        return np.arange(len(sizes))
    large = np.argsort(-sizes, kind="stable")[: max(MOST_DOMAINS, len(sizes) // 2)]
    profiles = cells.differences.swapaxes(0, 1)[large].reshape(len(large), -1)
    first_component = np.linalg.svd(profiles, full_matrices=False).U[:, 0]
    ranked = large[np.argsort(first_component, kind="stable")]
    return ranked[np.linspace(0, len(ranked) - 1, MOST_DOMAINS).round().astype(int)]


def _sides(names: list[str], are_states: bool) -> list[Side]:
    if are_states:
        return [Side(name, index, 1) for index, name in enumerate(names)]
    return [
        Side(f"{name}, {end}", index, sign)
        for index, name in enumerate(names)
        for end, sign in (("low", -1), ("high", 1))
    ]


def _given_target(values: Array, data: Dataset) -> Array:
    as_one_domain = replace(data, domain=np.zeros(len(data), int))
    return within_domains(values, as_one_domain, np.ones(len(data)))[0]


def _add_columns(view: ShortcutView, data: Dataset, residuals: Array) -> None:
    """Add the columns that go most with the shortcut, among rows with the same target.

    A reader's own weights would mislead, as they also serve to cancel what is no part of it.
    """
    columns = standardise(_given_target(standardise(data.x), data))
    correlations = standardise(residuals).T @ columns / len(data)
    sources = _columns(data)
    order = np.argsort(-np.abs(correlations).max(0), kind="stable")
    # A dimension of an embedding tells a reader nothing.
    closest = [each for each in order if not sources[each].part.startswith(DIMENSION)][
        :MOST_COLUMNS
    ]
    view.columns = [_column_name(sources[index]) for index in closest]
    view.totals["columns"] = len(sources)
    for signal, row in zip(view.signals, correlations[:, closest], strict=True):
        signal.correlations = row.round(3).tolist()


def _columns(data: Dataset) -> tuple[Column, ...]:
    return data.columns or tuple(Column(name) for name in data.groups)


def _column_name(column: Column) -> str:
    if column.part == MISSING:
        return f"{column.name} is missing"
    return f"{column.name}: {column.part.removeprefix(WORD)}" if column.part else column.name


def _listed(means: Array) -> list[list[float | None]]:
    return [[None if np.isnan(mean) else round(mean, 3) for mean in row] for row in means.tolist()]


def text_ends(
    texts: Mapping[str, Array], ends: Mapping[str, Array], groups: Array | None
) -> list[TextEnd]:
    """Describe each end in each column of `texts` in which any word goes with it.

    `ends` holds, by name, how far each row lies towards an end among the rows with its target. A
    word that only tells the target therefore goes with none.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # Slow to import.

    values = np.column_stack(list(ends.values()))
    rows = (
        np.arange(len(values)) if groups is None else np.flatnonzero(~pd.Index(groups).duplicated())
    )
    values = values[rows] - values[rows].mean(0)
    found = []
    for column, each in texts.items():
        words, has_word = shared_words(each[rows].tolist())
        z = z_scores(has_word, values) * ~np.isin(words, list(ENGLISH_STOP_WORDS))[:, None]
        for name, scores, signal in zip(ends, z.T, values.T, strict=True):
            best = np.argsort(-scores, kind="stable")[:MOST_WORDS]
            best = best[scores[best] >= LEAST_Z]
            if len(best):
                typical = signal * (has_word[:, best].sum(1) > 0)
                examples = _examples(each[rows][np.argsort(-typical, kind="stable")])
                found.append(
                    TextEnd(name=name, column=column, words=words[best].tolist(), examples=examples)
                )
    return found


def _examples(texts: Sequence[str] | Array) -> list[str]:
    distinct = list(filter(None, dict.fromkeys(texts)))[:EXAMPLES]
    return [text[:LONGEST_EXAMPLE] + "…" * (len(text) > LONGEST_EXAMPLE) for text in distinct]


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
