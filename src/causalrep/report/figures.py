"""A validation's figures: the forest plot, calibration, the decision curve and the importances."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from causalrep.core.dataset import Array
from causalrep.evaluate.held_out import CONSTANT, HeldOut, Predicted, joined
from causalrep.evaluate.importance import MOST_COLUMNS
from causalrep.evaluate.measures import MEASURES, variance
from causalrep.evaluate.performance import Performance
from causalrep.report.parts import (
    BLUE,
    GREY,
    ORANGE,
    Picture,
    capitalised,
    drawing,
    panels,
    picture,
    short,
)
from causalrep.report.sentences import called, headline, label, model_name, site_of

MOST_IN_FOREST = 40  # With more domains, a forest plot has no room for their names.
MOST_BINS = 10
ROWS_PER_BIN = 25
THRESHOLDS = 51
HIGHEST_THRESHOLD = 0.9
DRAWN_SHARE = 0.98  # The thresholds reach the risk of this share of the rows.


@drawing()
def forest_figure(performance: Performance) -> Picture:
    """Draw each domain's figures with their intervals, and below them the pooled ones."""
    held = performance.held
    site = site_of(held)
    first = headline(performance)
    others = ("calibration_slope", "observed_over_expected", "bias")
    measures = [first, *(name for name in others if name in performance.measures)]
    domains = list(held.ours)
    if held.scheme != "periods":
        ranked = performance.by_domain(first)
        domains.sort(key=lambda name: ranked[name].value if name in ranked else np.inf)
    step = min(1, MOST_IN_FOREST / len(domains))
    rows = {name: row * step for row, name in enumerate(domains)}
    below = len(domains) * step + 0.6
    figure, [axes] = panels(1, len(measures), 3.2, 1.1 + 0.2 * below, sharey=True)
    for axis, name in zip(axes, measures, strict=True):
        _forest_panel(axis, performance, name, rows, below)
    names = {row: short(site.named(name)) for name, row in rows.items() if step == 1}
    if performance.pooled(first):
        names |= {below: "Pooled", below + 1: f"A new {site.one}"}
    axes[0].set(yticks=list(names), yticklabels=list(names.values()), ylim=(below + 1.8, -0.8))
    caption = (
        "Lines are 95% intervals, and a dot without one has too few rows or events. The diamond is "
        f"the pooled estimate, and the orange bar the range to expect in a new {site.one}. A "
        "dashed line marks the ideal."
    )
    return picture(figure, f"Each held-out {site.one}", caption, "forest")


def _forest_panel(
    axis: Any, performance: Performance, name: str, rows: Mapping[str, float], below: float
) -> None:
    figures = performance.by_domain(name)
    values = [each.value for each in figures.values()]
    ends = np.reshape([each.interval or [each.value] * 2 for each in figures.values()], (-1, 2))
    lines = [rows[domain] for domain in figures]
    axis.plot(values, lines, "o", color=BLUE, markersize=4)
    axis.hlines(lines, *ends.T, color=BLUE, linewidth=1)
    axis.set_title(label(name))
    if np.isfinite(ideal := MEASURES[name].ideal):
        axis.axvline(ideal, color=GREY, linewidth=0.8, linestyle="--")
    left, right = axis.get_xlim()
    if (pooled := performance.pooled(name)) and pooled.typical.interval:
        low, high = pooled.typical.interval
        middle = pooled.typical.value
        axis.fill([low, middle, high, middle], below + np.array([0, -0.4, 0, 0.4]), color="black")
        if pooled.new:
            axis.hlines(below + 1, *pooled.new, color=ORANGE, linewidth=4)
    # One wild interval must not squeeze all the others into a line.
    left, right = np.quantile(ends, [0.05, 0.95]) if ends.size > 20 else (left, right)
    if reach := right - left:
        axis.set_xlim(np.clip(axis.get_xlim(), left - reach, right + reach))


@drawing()
def calibration_figure(held: HeldOut, models: list[str]) -> Picture:
    """Draw what was observed against what these models predicted. Each domain has a faint line."""
    figure, [[axis]] = panels(1, 1, 4.4, 4.2)
    for name, colour in zip(models, (BLUE, ORANGE), strict=False):
        x, y, error = _binned(joined(list(held.models[name].values())))
        style = {"fmt": "o-", "color": colour, "markersize": 4, "zorder": 3}
        axis.errorbar(x, y, 1.96 * error, label=capitalised(model_name(held, name)), **style)
    if len(held.ours) > 1:
        for rows in list(held.ours.values())[:MOST_IN_FOREST]:
            [line] = axis.plot(*_binned(rows)[:2], ".-", color=GREY, linewidth=0.6, alpha=0.5)
        line.set_label(f"In each {site_of(held).one}")
    low, high = np.sort([*axis.get_xlim(), *axis.get_ylim()])[[0, -1]]
    limits = (low, high) if held.together.is_quantity else (max(low, 0), min(high, 1))
    axis.plot(limits, limits, "--", color="black", linewidth=0.8, label="Ideal")
    what = "value" if held.together.is_quantity else "probability of the likeliest class"
    what = f"risk of '{short(held.event)}'" if held.event else what
    axis.set(xlim=limits, ylim=limits, xlabel=f"predicted {what}", ylabel="observed")
    axis.legend(loc="upper left")
    caption = (
        f"Rows are put into up to {MOST_BINS} groups by their prediction, and groups are joined "
        "where a count would be under five. Bars are 95% intervals."
    )
    return picture(figure, "Calibration", caption, "calibration")


def _binned(rows: Predicted) -> Array:
    """Return each group's mean prediction, its mean outcome, and that mean's standard error."""
    bins = int(np.clip(len(rows) // ROWS_PER_BIN, 1, MOST_BINS))
    cuts = _well_spaced(rows, np.quantile(rows.expected, np.arange(1, bins) / bins))
    number = np.searchsorted(cuts, rows.expected, "right")
    groups = [rows.take(number == each) for each in np.unique(number)]
    return np.transpose([(g.mean(g.expected), g.mean(g.observed), _error(g)) for g in groups])


def _error(rows: Predicted) -> float:
    """That of the mean outcome. A share gets at least Agresti and Coull's, which is never 0."""
    mean = rows.mean(rows.observed)
    share = (len(rows) * mean + 2) / (len(rows) + 4)
    least = 0.0 if rows.is_quantity else share * (1 - share) / (len(rows) + 4)
    return max(variance(rows.shares * (rows.observed - mean), rows), least) ** 0.5


def _well_spaced(rows: Predicted, cuts: Array) -> list[float]:
    """Keep those cuts of the prediction between which no count of rows or events is small."""
    kept = [-np.inf]
    for cut in cuts:
        is_above = rows.expected >= cut
        if not (rows.has_few(is_above) or rows.has_few((rows.expected >= kept[-1]) & ~is_above)):
            kept.append(cut)
    return kept[1:]


@drawing()
def decision_figure(held: HeldOut) -> Picture:
    """Draw each model's net benefit (Vickers and Elkin 2006).

    Acting on those whose risk is at least t has the net benefit TP / n − FP / n × t / (1 − t),
    where TP and FP count the true and the false positives among n rows.
    """
    ours = held.together
    highest = float(f"{np.quantile(ours.expected, DRAWN_SHARE):.1g}")
    thresholds = np.linspace(0, min(highest or 1, HIGHEST_THRESHOLD), THRESHOLDS)
    figure, [[axis]] = panels(1, 1, 6, 3.4)
    for number, name in enumerate(name for name in held.models if name != CONSTANT):
        rows = joined(list(held.models[name].values()))
        drawn = _well_spaced(rows, thresholds)
        benefits = [rows.mean((rows.expected >= t) * (rows.observed - t)) / (1 - t) for t in drawn]
        style = {"linewidth": 1} if number else {"linewidth": 2, "zorder": 3}
        axis.plot(drawn, benefits, label=capitalised(model_name(held, name)), **style)
    rate = ours.mean(ours.observed)
    everyone = (rate - thresholds) / (1 - thresholds)
    axis.plot(thresholds, everyone, "--", color=GREY, label="Act on everyone")
    axis.axhline(0, color="black", linestyle=":", linewidth=1, label="Act on no one")
    axis.set(xlim=thresholds[[0, -1]], ylim=np.multiply([-0.1, 1.05], rate or 1))
    axis.set(xlabel="threshold of risk", ylabel="net benefit")
    axis.legend()
    caption = (
        f"The net benefit of acting on those whose risk of '{held.event}' reaches a threshold: the "
        "true positives per row, less the false positives weighted by the odds of that threshold. "
        "A model is of use where its line lies above the dashed and the dotted one."
    )
    return picture(figure, "Decision curve", caption, "decision_curve")


@drawing()
def importance_figure(held: HeldOut) -> Picture | None:
    """Draw by how much shuffling each column raises the error in held-out domains."""
    if not held.importances:
        return None
    folds = 100 * pd.DataFrame(held.importances).fillna(0.0)
    means = folds.mean().nlargest(MOST_COLUMNS)
    figure, [[axis]] = panels(1, 1, 7, 0.8 + 0.24 * len(means))
    rows = np.arange(len(means))
    axis.barh(rows, means, color=BLUE, alpha=0.4, tick_label=list(map(short, means.index)))
    axis.plot(folds[means.index].to_numpy().T, rows, ".", color=BLUE, markersize=3)
    axis.set(xlabel="rise in error when the column is shuffled (%)", ylim=(len(rows) - 0.4, -0.6))
    error = "mean squared error" if held.together.is_quantity else "Brier score"
    caption = (
        f"Permutation importance in {called(held)}, by the {error}. A dot is one fold of the "
        "validation. Columns that tell the same thing share their importance, and none need be a "
        "cause."
    )
    return picture(figure, "The columns that it relies on most", caption, "importance")
