"""A study's figures: of its metrics, and of what the first seed's models learned."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Patch

from causalrep.core.dataset import Array
from causalrep.evaluate.metrics import ADAPTED, RESERVED
from causalrep.report.parts import BLUE, GREY, ORANGE, Picture, drawing, panels, picture, tiled

Rows = dict[str, dict[str, Any]]
"""A study's metrics, or its details, by the name of each row."""

RECOVERY = {"mcc": "MCC", "mcc_spearman": "MCC (Spearman)", "r2": "R²", "style_leak": "Style leak"}
# The names under which the content/style paper's figures know these methods.
ALIASES = {"icrl_paper": "iVAE", "icrl_vae": "plain VAE", "untrained": "untrained (floor)"}
MOST_DOMAINS = 20
MOST_PANELS = 4
MOST_NODES = 8
BANDS = "A band is ± one standard deviation over the seeds."


def main_metric(row: dict[str, Any]) -> str:
    """Return "mse" for a row that predicts a number, "accuracy" for classes, or else "mcc"."""
    return next(metric for metric in ("mse", "accuracy", "mcc") if metric in row)


def plain_name(row: str) -> str:
    """Spell out the part of a row's name that says how it was adapted.

    Examples
    --------
    >>> plain_name("auto@adapted_50"), plain_name("auto@adapted")
    ('auto, adapted with 50 labels', 'auto, adapted with no labels')
    """
    variant = rf"[@,]{ADAPTED}(?:_(\d+))?$"
    return re.sub(variant, lambda found: f", adapted with {found[1] or 'no'} labels", row)


@drawing()
def study_figures(metrics: Rows, details: Rows, sweep: dict[str, Any]) -> list[Picture]:
    """Return every figure whose rows a study has."""
    # Rows that another selection rule added would repeat their method's figures.
    rows = {name: row for name, row in details.items() if not row["rule"]}
    pictures = list(_by_domain(metrics, rows))
    rows = {name: row for name, row in rows.items() if "unadapted" not in row}
    if sweep:
        return [*pictures, *_sweeps(metrics, rows, sweep)]
    for key, draw in {
        "embedding": _embeddings,
        "scatter": _true_against_recovered,
        "causes": _graphs,
        "energy": _energies,
        "traversals": _traversals,
        "swap": _style_swaps,
    }.items():
        if found := {name: row[key] for name, row in rows.items() if row.get(key)}:
            pictures += draw(found)
    return [*pictures, *_recovery_bars(metrics)]


def _line(axis: Any, x: list[str], figures: list[dict[str, Any]], **style: Any) -> Any:
    means, stds = (np.array([each[key] for each in figures]) for key in ("mean", "std"))
    [line] = axis.plot(x, means, marker="o", markersize=4, **style)
    axis.fill_between(x, means - stds, means + stds, alpha=0.12, color=line.get_color())
    return line


def _by_domain(metrics: Rows, rows: Rows) -> Iterator[Picture]:
    """Yield each domain's score of the methods that were adapted, or that have a control."""
    shown = {row["method"] for row in rows.values() if "unadapted" in row}
    shown |= {row["unadapted"] for row in rows.values() if "unadapted" in row}
    title, caption = "Each test domain, before and after adapting", BANDS
    if {"icrl", "icrl@non_cause"} <= set(rows):
        shown |= {"icrl", "icrl@non_cause", "constant"}
        title = "Cause against non-cause predictors"
        caption = f"The same fit on the kept latents (icrl), and on the dropped ones. {BANDS}"
    points = list(dict.fromkeys(row["point"] for row in rows.values() if row["method"] in shown))
    splits = {split for row in metrics.values() for split in row[main_metric(row)]}
    if not points or len(splits - set(RESERVED)) < 2:
        return
    figure, [axes] = panels(1, len(points[:MOST_PANELS]), 5.6, 3.6)
    for axis, point in zip(axes, points, strict=False):
        for name, row in rows.items():
            if row["point"] == point and row["method"] in {*shown, "erm"}:
                metric = main_metric(metrics[name])
                scores = metrics[name][metric]
                domains = [split for split in scores if split not in RESERVED][:MOST_DOMAINS]
                style = {"color": GREY, "linestyle": "--"} if row["method"] == "erm" else {}
                _line(
                    axis,
                    domains,
                    [scores[d] for d in domains],
                    label=plain_name(row["method"]),
                    **style,
                )
        if metric == "mse":
            axis.set_yscale("symlog", linthresh=0.1)
            axis.set_ylim(bottom=0)
            axis.yaxis.set_major_formatter("{x:g}")
        axis.set(title=point, ylabel=metric)
        axis.tick_params(axis="x", labelrotation=45)
        axis.legend(fontsize=8)
    yield picture(figure, title, caption)


def _sweeps(metrics: Rows, rows: Rows, sweep: dict[str, Any]) -> Iterator[Picture]:
    """Yield a figure for each family of a sweep's points, which are named `family_value`."""
    families: dict[tuple[str, str], Rows] = defaultdict(lambda: defaultdict(dict))
    for name in sorted(rows, key=lambda name: list(sweep).index(rows[name]["point"])):
        family, _, value = rows[name]["point"].rpartition("_")
        if rows[name]["method"] != "constant":  # Classes and quantities part ways.
            families[family, main_metric(metrics[name])][rows[name]["method"]][value] = metrics[
                name
            ]
    for (family, main), by_method in families.items():
        known = {metric for each in by_method.values() for row in each.values() for metric in row}
        shown = [metric for metric in dict.fromkeys(["r2", "mcc", main]) if metric in known]
        swept = family.replace("_", " ")
        figure, [axes] = panels(1, len(shown), 3.8, 3.4)
        lines = {}
        for axis, metric in zip(axes, shown, strict=True):
            for index, (method, by_value) in enumerate(by_method.items()):
                if scores := {
                    at: row[metric]["test"] for at, row in by_value.items() if metric in row
                }:
                    line = _line(axis, list(scores), list(scores.values()), color=f"C{index}")
                    lines[ALIASES.get(method, method)] = line
            axis.set(title=RECOVERY.get(metric, f"test {metric}"), xlabel=swept)
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(shown) + 1)
        after = "After the content/style paper's Figures 5 to 7. " * ("content_style" in by_method)
        yield picture(figure, f"The sweep over {swept or 'its points'}", after + BANDS)


def _recovery_bars(metrics: Rows) -> Iterator[Picture]:
    rows = {name: row for name, row in metrics.items() if "r2" in row and "style_leak" in row}
    if not rows:
        return
    names = [ALIASES.get(name, name) for name in rows]
    figure, [axes] = panels(1, 2, 4.4, 0.9 + 0.32 * len(rows), sharey=True)
    for axis, metric, label in zip(
        axes, ("r2", "mcc"), ("R² of content", "MCC of style"), strict=True
    ):
        scores = [row[metric]["test"] for row in rows.values()]
        axis.barh(names, [score["mean"] for score in scores], color=BLUE)
        axis.plot([score["values"] for score in scores], range(len(names)), ".", color=ORANGE)
        axis.set(xlabel=label, xlim=(0, 1.02), ylim=(len(names) - 0.4, -0.6))
    caption = "After the content/style paper's Figure 4. A dot is a seed."
    yield picture(figure, "Recovery by method", caption)


def _scatter(axis: Any, points: Array, codes: Any, names: Any = ()) -> None:
    """Plot the first two columns, or the only one against itself, in a colour for each code."""
    palette = colormaps["tab10" if max(codes) < 10 else "tab20"]
    if points.size:
        colours = palette(np.array(codes, int) % palette.N)
        axis.scatter(points[:, 0], points[:, :2][:, -1], s=4, c=colours)
    if 0 < len(names) <= palette.N:
        patches = [Patch(color=palette(index)) for index in range(len(names))]
        axis.legend(patches, names, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)


def _true_against_recovered(samples: Rows) -> Iterator[Picture]:
    first = next(iter(samples.values()))
    draw = _paired_scatters if first["blocks"][0] is None else _block_scatters
    figure, caption = draw(samples, first)
    yield picture(figure, "True against recovered latents", caption)


def _paired_scatters(samples: Rows, first: dict[str, Any]) -> tuple[Any, str]:
    views = {}
    for name, sample in samples.items():
        views[name] = sample["estimated"]
        views |= {f"{name}, sampled": sample["sampled"]} if "sampled" in sample else {}
    figure, axes = panels(len(first["true"][0]), len(views), 2.6, 2.4)
    for column, (title, z) in zip(axes.T, views.items(), strict=True):
        column[0].set_title(title)
        pairs = zip(column, np.transpose(first["true"]), np.transpose(z), strict=False)
        for index, (axis, *pair) in enumerate(pairs, 1):
            _scatter(axis, np.column_stack(pair), first["domain"])
            axis.set(xlabel=f"true latent {index}", ylabel="recovered")
    return figure, (
        "Held-out rows, coloured by domain. A thin curve means recovery up to a pointwise map. "
        "A VAE is shown twice, as in the ICRL paper's Figure 3: by the mean of each row's "
        "posterior, and by one sample from it."
    )


def _block_scatters(samples: Rows, first: dict[str, Any]) -> tuple[Any, str]:
    columns = {"truth": (first["true"], first["blocks"][0])}
    for name, sample in samples.items():
        columns[ALIASES.get(name, name)] = (sample["estimated"], sample["blocks"][1])
    _, cell = np.unique(np.column_stack([first["domain"], first["y"]]), axis=0, return_inverse=True)
    figure, axes = panels(2, len(columns), 2.1, 2.1)
    for (top, bottom), (name, (z, first_style)) in zip(axes.T, columns.items(), strict=True):
        content, style = np.hsplit(np.array(z), [first_style])
        top.set_title(name)
        _scatter(top, content, first["y"])
        _scatter(bottom, style, cell)
    axes[0, 0].set_ylabel("content, by class")
    axes[1, 0].set_ylabel("style, by class and domain")
    return figure, "After the content/style paper's Figure 3."


def _embeddings(embeddings: Rows) -> Iterator[Picture]:
    caption = (
        "t-SNE of held-out rows and of an unseen domain. Content should part the classes and mix "
        "the domains."
    )
    for name, each in embeddings.items():
        figure, axes = panels(2, 2, 4.6, 3.2, subplot_kw={"xticks": [], "yticks": []})
        colourings = {"class": ("y", "classes"), "domain": ("domain", "domains")}
        for (left, right), (by, (codes, names)) in zip(axes, colourings.items(), strict=True):
            _scatter(left, np.array(each["content"]), each[codes])
            _scatter(right, np.array(each["style"]), each[codes], each[names])
            left.set_title(f"content, by {by}")
            right.set_title(f"style, by {by}")
        yield picture(figure, f"{name}: content and style", caption)


def _graphs(causes: Rows) -> Iterator[Picture]:
    of_latents = {name: each for name, each in causes.items() if each.get("over") != "columns"}
    if not (
        graphs := {name: each["verdicts"] for name, each in of_latents.items() if each["verdicts"]}
    ):
        return
    figure, [axes] = panels(1, len(graphs), 2.7, 2.7)
    for axis, (name, verdicts) in zip(axes, graphs.items(), strict=True):
        not_drawn = len(verdicts[MOST_NODES:])
        axis.set_title(name + (f"\n({not_drawn} more latents)" if not_drawn else ""))
        _draw_graph(axis, sorted(verdicts, key=lambda verdict: not verdict["kept"])[:MOST_NODES])
    caption = "Blue latents are kept. A line with two heads has no decided direction."
    yield picture(figure, "The discovered graph", caption)


def _draw_graph(axis: Any, verdicts: list[dict[str, Any]]) -> None:
    def node(name: str, x: float, y: float, colour: str) -> Any:
        box = {"boxstyle": "round,pad=0.4", "fc": colour, "ec": GREY}
        size = 9 if len(verdicts) <= 4 else 6
        return axis.text(x, y, name, ha="center", va="center", size=size, bbox=box)

    nodes = {"domain": node("domain", 0.15, 1, "#eeeeee"), "y": node("y", 0.85, 1, "#eeeeee")}
    for index, verdict in enumerate(verdicts):
        colour = "#bcdcf5" if verdict["kept"] else "white"
        nodes["z"] = node(f"z{verdict['latent']}", (index + 0.5) / len(verdicts), 0, colour)
        for start, end in ([nodes[name] for name in edge] for edge in verdict["edges"]):
            ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
            arrow = {"arrowstyle": "-|>", "color": "#444444", **ends}
            axis.annotate("", end.get_position(), start.get_position(), arrowprops=arrow, zorder=4)
    axis.set(xlim=(-0.08, 1.08), ylim=(-0.2, 1.2))
    axis.axis("off")


def _energies(energies: Rows) -> Iterator[Picture]:
    if not (grids := {name: grid for name, grid in energies.items() if name.startswith("icrl")}):
        return
    figure, [axes] = panels(1, len(grids), 2.9, 2.6)
    for axis, (name, grid) in zip(axes, grids.items(), strict=True):
        span = np.linspace(-3, 3, len(grid))
        figure.colorbar(axis.contourf(span, span, grid, 14, cmap="viridis"), format="%.1f")
        axis.set(title=name, xlabel="true cause", ylabel="true child")
    caption = (
        "Φ(g(z)) as the true latents vary (ICRL, Appendix G.3). Upright bands mean that Φ ignores "
        "the child."
    )
    yield picture(figure, "Energy plots", caption)


def _style_swaps(swaps: Rows) -> Iterator[Picture]:
    caption = (
        "Each cell is decoded from the kept latents (the content) of the picture at its left, and "
        "the dropped ones (the style) of the picture above."
    )
    for name, swap in swaps.items():
        originals = swap["originals"]
        lines = np.split(np.array(swap["swapped"]), len(originals))
        grid = [[np.zeros_like(originals[0]), *originals]]
        grid += [[original, *line] for original, line in zip(originals, lines, strict=True)]
        yield picture(_image_grid(grid), f"{name}: swapping style", caption)


def _traversals(traversals: dict[str, Any]) -> Iterator[Picture]:
    caption = (
        "Along each line, one latent of a held-out image moves from its low values to its high "
        "ones. A dropped latent should change the shortcut and nothing else."
    )
    for name, lines in traversals.items():
        labels = [
            f"latent {each['latent']}, {'kept' if each['kept'] else 'dropped'}" for each in lines
        ]
        figure = _image_grid([line["images"] for line in lines], labels)
        yield picture(figure, f"{name}: traversals of latents", caption)


def _image_grid(lines: list[Any], labels: Any = ()) -> Any:
    """Draw lines of images. One channel is shown as grey, and a missing third channel as black."""
    pixels = np.concatenate(lines).transpose(0, 2, 3, 1).clip(0, 255)
    pixels = np.repeat(pixels, 3, axis=3) if pixels.shape[3] == 1 else pixels
    grid = tiled(np.pad(pixels, [(0, 0)] * 3 + [(0, 1)])[..., :3], len(lines[0]))
    figure, [[axis]] = panels(1, 1, 5.6, 0.3 + 0.52 * len(lines))
    axis.imshow(grid, interpolation="nearest")
    axis.set_yticks((np.arange(len(labels)) + 0.5) * len(grid) / len(lines), labels)
    axis.set(xticks=[], frame_on=False)
    return figure
