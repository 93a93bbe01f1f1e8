"""A removed shortcut in a picture and in words: what it is, and how it differs between sites."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from causalrep.core.names import printable, quoted
from causalrep.data.overview import confounding
from causalrep.evaluate.shortcut_check import SENTENCE
from causalrep.model.model import Model
from causalrep.report.parts import BLUE, GREY, ORANGE, Picture, Site, picture
from causalrep.workflow.shortcut_view import (
    THUMBNAIL_SIDE,
    ShortcutView,
    Signal,
    decode_image,
    lines_per_row,
)

WIDTH = 11.5  # Inches.
PANELS_ACROSS = 3
LINE_HEIGHT = 0.26  # Inches, of a column's bar or a domain's row.
BAND_HEIGHT = 0.11
FRAME = 2  # Pixels, around an image.
FRAME_COLOUR = "#8593a8"
GAP = 2 * FRAME + 2  # Between two images.
BLOCK_GAP = 28  # Between two classes.
LONGEST_NAME = 24
LETTERS_ACROSS = 30  # That fit under a panel.

MOST_NAMED = 5  # Of the columns that go with one state or direction.
LEAST_CORRELATION = 0.2
SHARE_OF_STRONGEST = 0.5  # What a correlation or a difference must reach to be named.


class ShortcutPicture(NamedTuple):
    """A shortcut's figure, the same in a few sentences, and whether the shortcut is gone."""

    picture: Picture
    has_images: bool
    description: list[str]
    outcome: str


def draw_shortcut(
    view: ShortcutView, title: str = "The shortcut", outcome: str = "", domain_column: str = ""
) -> ShortcutPicture:
    """Draw a shortcut's images or columns, and how it behaves in each domain."""
    site = Site.called(domain_column)
    # A dollar sign in a name is text.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "axes.titlesize": 9}):
        drawn = picture(_figure(view, site), title, _caption(view, site), "shortcut")
    return ShortcutPicture(drawn, bool(view.gallery), describe_shortcut(view), outcome)


def _figure(view: ShortcutView, site: Site) -> Figure:
    signals = view.telling_signals
    lines = math.ceil(len(signals) / PANELS_ACROSS)
    row_height = LINE_HEIGHT
    panel_width = min(WIDTH / PANELS_ACROSS, 2.0 + 0.45 * len(view.classes))
    if not all(signal.is_share for signal in signals):
        row_height = max(LINE_HEIGHT, BAND_HEIGHT * (len(view.classes) + 1))
        panel_width = WIDTH / 2
    links_height = 0.3 + lines * (1.1 + row_height * len(view.domains))
    if not view.gallery and not view.columns:
        width = min(WIDTH, len(signals) * max(panel_width, 3.6))
        figure = Figure((width, links_height), layout="constrained")
        _draw_links(figure, view, signals, site)
        return figure

    is_beside = len(signals) == 1
    width = WIDTH - panel_width if is_beside else WIDTH
    mosaic = _mosaic(view) if view.gallery else None
    if mosaic:
        height = 0.7 + (width - 1.0) * mosaic.image.height / mosaic.image.width
    else:
        height = 0.3 + lines * (0.8 + 0.7 * LINE_HEIGHT * len(view.columns))
    if is_beside:
        figure = Figure((WIDTH, max(height, links_height)), layout="constrained")
        parts: Any = figure.subfigures(1, 2, width_ratios=[width, panel_width], wspace=0.03)
    else:
        figure = Figure((WIDTH, height + links_height), layout="constrained")
        parts = figure.subfigures(2, 1, height_ratios=[height, links_height], hspace=0.03)
    looks, links = parts
    if mosaic:
        _draw_gallery(looks, mosaic)
    else:
        _draw_columns(looks, view, signals)
    _draw_links(links, view, signals, site)
    return figure


class _Mosaic(NamedTuple):
    """`columns` and `rows` hold the headings, by the middle of their block in pixels."""

    image: Image.Image
    columns: dict[float, str]
    rows: dict[float, str]


def _mosaic(view: ShortcutView) -> _Mosaic:
    """Set the gallery's images in a grid, with a block for each class and for any means."""
    rows = view.gallery
    named = "class " if view.of_classes else ""
    blocks = [
        (named + _short(name), [row.examples[index] for row in rows])
        for index, name in enumerate(view.classes)
    ]
    if rows[0].mean:
        blocks.append(("mean", [[row.mean] for row in rows]))
        blocks.append(("difference", [[row.difference] for row in rows]))
    lines = lines_per_row(len(rows))
    step = THUMBNAIL_SIDE + GAP
    across = [math.ceil(max(1, *map(len, cells)) / lines) for _, cells in blocks]
    lefts = np.cumsum([0, *(count * step + BLOCK_GAP for count in across)]).tolist()
    tops = [index * (lines * step + BLOCK_GAP // 2) for index in range(len(rows))]
    image = Image.new("RGB", (lefts[-1] - BLOCK_GAP, tops[-1] + lines * step), "white")
    columns = {}
    for (heading, cells), left, count in zip(blocks, lefts, across, strict=False):
        columns[left + count * step / 2] = heading
        for top, images in zip(tops, cells, strict=True):
            spare_lines = lines - math.ceil(len(images) / count)
            for index, encoded in enumerate(images):
                line, place = divmod(index, count)
                down = top + line * step + spare_lines * step // 2
                _paste(image, encoded, left + place * step, down)
    names = {top + lines * step / 2: _short(row.name) for top, row in zip(tops, rows, strict=True)}
    return _Mosaic(image, columns, names)


def _paste(mosaic: Image.Image, encoded: str, left: int, top: int) -> None:
    """Paste an image at the size of a thumbnail, in a frame that shows where a white edge ends."""
    image = decode_image(encoded)
    width, height = (max(1, THUMBNAIL_SIDE * side // max(image.size)) for side in image.size)
    mosaic.paste(FRAME_COLOUR, (left, top, left + width + 2 * FRAME, top + height + 2 * FRAME))
    enlarged = image.resize((width, height), Image.Resampling.NEAREST)
    mosaic.paste(enlarged, (left + FRAME, top + FRAME))


def _draw_gallery(part: Any, mosaic: _Mosaic) -> None:
    _head(part, "What it looks like")
    axis = part.subplots()
    axis.imshow(np.asarray(mosaic.image), interpolation="none")
    axis.set_yticks(list(mosaic.rows), list(mosaic.rows.values()))
    axis.set_xticks(list(mosaic.columns), list(mosaic.columns.values()))
    axis.xaxis.tick_top()
    axis.set_anchor("NW")
    _bare(axis)


def _draw_columns(part: Any, view: ShortcutView, signals: list[Signal]) -> None:
    _head(part, "The columns that go with it")
    for axis, signal in zip(_panels(part, len(signals)), signals, strict=True):
        colours = [BLUE if value > 0 else ORANGE for value in signal.correlations]
        axis.barh(range(len(view.columns)), signal.correlations, color=colours)
        axis.set_yticks(range(len(view.columns)), [_short(name) for name in view.columns])
        axis.axvline(0, color=GREY, linewidth=0.5)
        axis.set(xlim=(-1, 1), ylim=(len(view.columns) - 0.4, -0.6), xticks=[-1, -0.5, 0, 0.5, 1])
        axis.set(title=_short(signal.name), xlabel="correlation, given the target")
        axis.spines[["top", "right", "left"]].set_visible(False)
        axis.tick_params(axis="y", length=0)


def _draw_links(part: Any, view: ShortcutView, signals: list[Signal], site: Site) -> None:
    _head(part, f"How it differs by {site.one}")
    axes = _panels(part, len(signals))
    for axis, signal in zip(axes, signals, strict=True):
        (_draw_shares if signal.is_share else _draw_bands)(axis, view, signal)
        axis.set_yticks(range(len(view.domains)), [_short(name) for name in view.domains])
        axis.set_ylim(len(view.domains) - 0.5, -0.5)
    if banded := [axis for axis, signal in zip(axes, signals, strict=True) if not signal.is_share]:
        names = [_short(name) for name in view.classes]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        banded[-1].legend(banded[-1].containers, names, title=_short(view.target), **place)


def _draw_bands(axis: Any, view: ShortcutView, signal: Signal) -> None:
    """Draw a mean and a band of one standard deviation for each domain and class."""
    means, spreads = (np.array(each, float).T for each in (signal.means, signal.spreads))
    offsets = np.linspace(-0.5, 0.5, len(view.classes) + 2)[1:-1]
    for mean, spread, offset in zip(means, spreads, offsets, strict=True):
        lines = np.arange(len(mean)) + offset
        axis.errorbar(mean, lines, xerr=spread, fmt="o", markersize=4, elinewidth=2.5)
    axis.set_yticks(np.arange(len(view.domains) - 1) + 0.5, minor=True)
    axis.grid(axis="y", which="minor", color="#e2e5ea")
    axis.set(title=_short(signal.name), xlabel="mean ± SD (standardised)")
    axis.spines[["top", "right", "left"]].set_visible(False)
    axis.tick_params(axis="y", which="both", length=0)


def _draw_shares(axis: Any, view: ShortcutView, signal: Signal) -> None:
    """Draw the share of rows with a state, for each domain and class."""
    shares = np.array(signal.means, float)
    axis.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for (line, place), share in np.ndenumerate(shares):
        text = "·" if np.isnan(share) else f"{share:.0%}"
        colour = "white" if share > 0.6 else "black"
        axis.text(place, line, text, ha="center", va="center", color=colour)
    classes = [_short(name) for name in view.classes]
    if not view.of_classes:
        classes = [name.replace(" to ", " to\n") for name in view.classes]
    is_crowded = view.of_classes and max(map(len, classes)) * len(classes) > LETTERS_ACROSS
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    axis.set_xticks(range(len(classes)), classes, **(slant if is_crowded else {}))
    axis.set_title(f"share of rows with {_short(signal.name)}")
    axis.set_xlabel("class" if view.of_classes else _short(view.target))
    _bare(axis)


def _panels(part: Any, count: int) -> list[Any]:
    """Return `count` axes in lines, of which each has its names on the left only."""
    across = min(count, PANELS_ACROSS)
    axes = part.subplots(math.ceil(count / across), across, squeeze=False, sharey=True).ravel()
    for spare in axes[count:]:
        spare.remove()
    return list(axes[:count])


def _head(part: Any, text: str) -> None:
    part.suptitle(text, x=0.01, ha="left", fontsize=10, fontweight="bold")


def _bare(axis: Any) -> None:
    axis.spines[:].set_visible(False)
    axis.tick_params(length=0)


def _short(name: str) -> str:
    name = printable(name)
    if len(name) <= LONGEST_NAME:
        return name
    half = LONGEST_NAME // 2
    return f"{name[: half - 1]}…{name[-half:]}"  # Names often differ only in their ends.


def _caption(view: ShortcutView, site: Site) -> str:
    group = "class" if view.of_classes else "range of the target"
    sentences = []
    if view.gallery and view.kind == "states":
        sentences.append(f"Each row holds training images of one state, at random, by {group}.")
    elif view.gallery:
        sentences.append(f"The training images at both ends of each direction, by {group}.")
    if view.gallery:
        sentences.append("What sets the rows apart is the shortcut.")
    if view.gallery and view.gallery[0].mean:
        sentences.append(
            "The mean and its difference from the other rows allow for the target; middle grey is "
            "no difference."
        )
    if view.columns:
        sentences.append(
            "The bars show which columns move with the shortcut among rows with the same target."
        )
    if view.columns and view.of_features:
        sentences.append("No image files were at hand for these features.")
    if not all(signal.is_share for signal in view.signals):
        sentences.append("A dot is a mean, and its band reaches one standard deviation each way.")
    sentences.append(f"What differs between these {site.many} cannot be relied on in a new one.")
    if any(None in line for signal in view.signals for line in signal.means):
        sentences.append("Where there are too few rows, no figure is shown.")
    shown = {"classes": view.classes, "domains": view.domains, "columns": view.columns}
    counts = {noun: len(names) for noun, names in shown.items()} | {view.kind: len(view.signals)}
    cut = [
        f"{counts[noun]} of {total:,} {site.many if noun == 'domains' else noun}"
        for noun, total in view.totals.items()
        if counts[noun] < total
    ]
    return " ".join([*sentences, *([f"Shown are {', '.join(cut)}."] if cut else [])])


def shortcut_sentences(model: Model) -> Iterator[str]:
    """Yield the outcome of a model's removal, or else how strong a shortcut could be hiding."""
    if confounding(model.card.warnings):
        return
    if SENTENCE in model.card.notes:
        yield str(model.card.notes[SENTENCE])
    elif len(model.card.domains) > 1 and (could_miss := model.causes.could_miss):
        # `auto` has said already that it found none.
        yield could_miss if model.card.choice else f"No shortcut was found. {could_miss}"


def describe_shortcut(view: ShortcutView | None) -> list[str]:
    """Say in words what the picture shows: each signal's columns, and where its link differs."""
    if view is None:
        return []
    sentences = [
        f"In '{end.column}', the words that go with {end.name} are "
        f"{quoted(end.words, len(end.words))}."
        for end in view.texts
    ]
    for signal in view.telling_signals:
        sentences += [_columns_of(signal, view), *_differences(signal, view)]
    return [sentence for sentence in sentences if sentence]


def _columns_of(signal: Signal, view: ShortcutView) -> str:
    if not signal.correlations or view.of_features:  # A feature's number tells a reader nothing.
        return ""
    sizes = np.abs(signal.correlations)
    least = max(LEAST_CORRELATION, SHARE_OF_STRONGEST * sizes.max())
    closest = [index for index in np.argsort(-sizes, kind="stable") if sizes[index] >= least]
    if not closest:
        return "" if view.texts else f"No single column goes much with {_name(signal, view)}."
    named = ", ".join(
        f"'{view.columns[index]}' ({signal.correlations[index]:+.2f})"
        for index in closest[:MOST_NAMED]
    )
    more = ", and others" if len(closest) > MOST_NAMED else ""
    return f"Among rows with the same target, {_name(signal, view)} goes most with {named}{more}."


def _differences(signal: Signal, view: ShortcutView) -> list[str]:
    """Say how a signal differs between domains: in its mean, in its spread, or in both."""
    tables = {"share of rows with": signal.means}
    if not signal.is_share:
        tables = {"standardised mean of": signal.means, "standard deviation of": signal.spreads}
    cells = {name: np.ma.masked_invalid(np.array(table, float)) for name, table in tables.items()}
    ranges = {name: values.ptp(0).filled(0) for name, values in cells.items()}
    widest = max(each.max() for each in ranges.values())
    sentences = []
    for measure, values in cells.items():
        if ranges[measure].max() <= SHARE_OF_STRONGEST * widest:
            continue
        group = int(ranges[measure].argmax())
        low, high = (
            f"{values[at, group]:{'.0%' if signal.is_share else 'z.1f'}} in {view.domains[at]}"
            for at in (values[:, group].argmin(), values[:, group].argmax())
        )
        name = view.classes[group]
        rows = f"In class '{name}'" if view.of_classes else f"Where {view.target} is {name}"
        sentences.append(f"{rows}, the {measure} {_name(signal, view)} runs from {low} to {high}.")
    return sentences


def _name(signal: Signal, view: ShortcutView) -> str:
    return f"'{signal.name}'" if view.kind == "columns" else signal.name
