"""What a study's report shows of its adapted rows. They stand apart, as they read test domains."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from causalrep.evaluate.prediction import RESERVED
from causalrep.evaluate.selection import ADAPTED
from causalrep.report.canvas import GREY, Picture, panels, picture
from causalrep.report.tables import Metrics, Table, by_target, main_metric, prediction_table

FEWEST_DOMAINS = 3  # For a figure.
MOST_DOMAINS = 20
MOST_PANELS = 4


def apart(metrics: Metrics) -> tuple[Metrics, Metrics]:
    """Return the rows that never read a test domain's inputs, and the adapted ones."""
    adapted = {name: row for name, row in metrics.items() if row["selection"].startswith(ADAPTED)}
    return {name: row for name, row in metrics.items() if name not in adapted}, adapted


def adapted_tables(adapted: Metrics) -> Iterator[Table]:
    """Yield the adapted rows' scores."""
    for part in by_target(adapted):
        table = prediction_table(part)
        table.title = f"Adapted to each test domain: {table.title[0].lower()}{table.title[1:]}"
        table.note = (
            "Each of these models has read the inputs of the domain that scores it, so they are no "
            "rivals of those above. Rows whose labels it read are left out of its score."
        )
        yield table


def accounts_table(details: dict[str, Any]) -> Table:
    """Return what each adaptation of the first seed changed, and why."""
    table = Table("What adapting changed, and why (first seed)", ["Method", "Domain", "Account"])
    for name, row in details.items():
        table.rows += [("", [name, *pair]) for pair in row.get("accounts", {}).items()]
    return table


def adapted_lines(metrics: Metrics, details: dict[str, Any]) -> Iterator[Picture]:
    """Yield the score in each test domain of `erm`, and of each method before and after."""
    adapted = [name for name in apart(metrics)[1] if name in details]
    points = list(dict.fromkeys(details[name]["point"] for name in adapted))[:MOST_PANELS]
    if not points:
        return
    metric = main_metric({adapted[0]: metrics[adapted[0]]})
    domains = [split for split in metrics[adapted[0]][metric] if split not in RESERVED]
    if not FEWEST_DOMAINS <= len(domains) <= MOST_DOMAINS:
        return
    unadapted = {details[name]["unadapted"] for name in adapted}
    figure, [axes] = panels(1, len(points), 5.2, 3.8)
    for axis, point in zip(axes, points, strict=True):
        for name, row in details.items():
            is_shown = name in adapted or row["method"] in ("erm", *unadapted)
            scores = metrics[name].get(metric, {})
            if is_shown and row["point"] == point and not row["rule"] and {*domains} <= {*scores}:
                _draw(axis, row["method"], domains, scores, 100 if metric == "accuracy" else 1)
        axis.set_title(point, fontsize=10)
        axis.set_ylabel("accuracy (%)" if metric == "accuracy" else "mean squared error")
        axis.tick_params(axis="x", labelrotation=45)
        axis.legend(frameon=False, fontsize=8)
    caption = "A band is ± one standard deviation over the seeds."
    yield picture(figure, "Each test domain, before and after adapting", caption)


def _draw(axis: Any, method: str, domains: list[str], scores: dict[str, Any], unit: int) -> None:
    means, stds = (unit * np.array([scores[at][key] for at in domains]) for key in ("mean", "std"))
    style = {"color": GREY, "linestyle": "--"} if method == "erm" else {}
    [line] = axis.plot(domains, means, marker="o", markersize=4, label=method, **style)
    axis.fill_between(domains, means - stds, means + stds, alpha=0.15, color=line.get_color())
