"""A removed shortcut in a picture and in words: what it is, and how it differs between sites."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from causalrep.core.names import first_few, quoted
from causalrep.report.parts import Picture, Site, drawing, panels, picture, short, tiled
from causalrep.workflow.shortcut_view import ShortcutView, Signal, decode_image

WIDTH = 11.5  # Inches.
PANEL_WIDTH = 3.8
MOST_NAMED = 5  # Of the columns that go with one state or direction.
LEAST_CORRELATION = 0.2
SHARE_OF_STRONGEST = 0.5  # What a correlation or a difference must reach to be named.


@drawing()
def draw_shortcut(view: ShortcutView, site: Site, title: str = "What is the shortcut?") -> Picture:
    """Draw any images of a shortcut, and below them how it behaves in each domain."""
    signals = view.telling_signals
    heights = [0.9 + 0.1 * len(view.domains) * (len(view.classes) + 1.5)]
    width = min(WIDTH, 1.5 + PANEL_WIDTH * len(signals))
    if view.gallery:
        heights.insert(0, 0.3 + len(view.gallery) * (1.7 if len(view.gallery) == 2 else 0.9))
        width = WIDTH
    figure, _ = panels(1, 1, width, sum(heights))
    figure.clear()
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    if view.gallery:
        _draw_gallery(parts[0], view)
    [axes] = parts[-1].subplots(1, len(signals), squeeze=False, sharey=True)
    for axis, signal in zip(axes, signals, strict=True):
        _draw_signal(axis, view, signal)
    names = [short(site.named(name)) for name in view.domains]
    axes[0].set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    axes[-1].legend(title=short(view.target), loc="upper left", bbox_to_anchor=(1, 1))
    caption = [*describe_shortcut(view, site), *_caption(view, site)]
    return picture(figure, title, " ".join(caption), "shortcut")


def _draw_gallery(part: Any, view: ShortcutView) -> None:
    """Give each side of the shortcut a row, with a block of images for each class."""
    lines = 2 if len(view.gallery) == 2 else 1
    blocks = {
        f"{short(view.target)}: {short(name)}": [row.examples[index] for row in view.gallery]
        for index, name in enumerate(view.classes)
    }
    if view.gallery[0].difference:
        blocks["difference"] = [[row.difference] for row in view.gallery]
    across = [-(-max(1, *map(len, cells)) // lines) for cells in blocks.values()]
    layout = {"width_ratios": across, "wspace": 0.08}
    axes = part.subplots(len(view.gallery), len(blocks), squeeze=False, gridspec_kw=layout)
    for column, (heading, cells), count in zip(axes.T, blocks.items(), across, strict=True):
        column[0].set_title(heading)
        for axis, images in zip(column, cells, strict=True):
            axis.set(xticks=[], yticks=[], frame_on=False)
            if images:
                axis.imshow(tiled(list(map(decode_image, images)), count), interpolation="none")
    for axis, row in zip(axes[:, 0], view.gallery, strict=True):
        axis.set_ylabel(short(row.name), rotation=0, ha="right", va="center")


def _draw_signal(axis: Any, view: ShortcutView, signal: Signal) -> None:
    """Draw a share, or a mean with one standard deviation each way, for each domain and class."""
    means, spreads = (np.array(each, float).T for each in (signal.means, signal.spreads))
    offsets = np.linspace(-0.5, 0.5, len(view.classes) + 2)[1:-1]
    for name, mean, spread, offset in zip(view.classes, means, spreads, offsets, strict=True):
        lines = np.arange(len(mean)) + offset
        label = f" {short(name)}"  # A legend would leave out one that starts with an underscore.
        if signal.is_share:
            axis.barh(lines, 100 * mean, 0.9 / (len(offsets) + 1), label=label)
        else:
            axis.errorbar(mean, lines, xerr=spread, fmt="o", elinewidth=2, label=label)
    unit = "share of rows (%)" if signal.is_share else "mean ± SD (standardised)"
    axis.set(title=short(signal.name), xlabel=unit)


def _caption(view: ShortcutView, site: Site) -> Iterator[str]:
    yield f"What differs between these {site.many} cannot be relied on in a new one."
    if view.gallery:
        yield "The images are from training, and what sets their rows apart is the shortcut."
    if view.gallery and view.gallery[0].difference:
        yield "The difference of a row from the others allows for the target. Middle grey is none."
    if any(None in line for signal in view.signals for line in signal.means):
        yield "Where there are too few rows, no figure is shown."
    shown: dict[str, Any] = {
        "classes": view.classes,
        "domains": view.domains,
        view.kind: view.signals,
    }
    for noun, total in view.totals.items():
        if len(shown[noun]) < total:
            name = site.many if noun == "domains" else noun
            yield f"Shown are {len(shown[noun])} of {total:,} {name}."


def describe_shortcut(view: ShortcutView, site: Site) -> Iterator[str]:
    """Name the words and the columns that go with a shortcut, and say where it differs most."""
    for end in view.texts:
        words = quoted(end.words, len(end.words))
        yield f"In '{end.column}', the words that go with {end.name} are {words}."
    for signal in view.telling_signals:
        name = f"'{signal.name}'" if view.kind == "columns" else signal.name
        sizes = np.abs(list(signal.correlations.values()))
        least = max(LEAST_CORRELATION, SHARE_OF_STRONGEST * sizes.max(initial=0))
        close = [
            f"'{each}' ({r:+.2f})" for each, r in signal.correlations.items() if abs(r) >= least
        ]
        if close:
            columns = first_few(close, MOST_NAMED)
            yield f"Among rows with the same target, {name} goes most with {columns}."
        yield from _differences(signal, name, view, site)


def _differences(signal: Signal, name: str, view: ShortcutView, site: Site) -> Iterator[str]:
    """Say how a signal differs between domains: in its mean, in its spread, or in both."""
    tables = {"share of rows with": signal.means}
    if not signal.is_share:
        tables = {"standardised mean of": signal.means, "standard deviation of": signal.spreads}
    cells = {each: np.ma.masked_invalid(np.array(table, float)) for each, table in tables.items()}
    ranges = {each: values.ptp(0).filled(0) for each, values in cells.items()}
    widest = max(each.max() for each in ranges.values())
    form = ".0%" if signal.is_share else "z.1f"
    for measure, values in cells.items():
        if ranges[measure].max() > SHARE_OF_STRONGEST * widest:
            group = int(ranges[measure].argmax())
            low, high = (
                f"{values[at, group]:{form}} in {site.named(view.domains[at])}"
                for at in (values[:, group].argmin(), values[:, group].argmax())
            )
            rows = f"Where {view.target} is {view.classes[group]}"
            yield f"{rows}, the {measure} {name} runs from {low} to {high}."
