"""A validation's figures as text."""

from causalrep.evaluate.measures import MEASURES
from causalrep.evaluate.performance import Figure, Interval
from causalrep.report.tables import NO_FIGURE

SHARES = ("accuracy", "balanced_accuracy", "coverage")
IN_THE_TARGETS_UNITS = ("rmse", "mae", "bias")


def label(measure: str) -> str:
    """Return a measure's name as it starts a line."""
    name = MEASURES[measure].label
    return name[0].upper() + name[1:]


def value(number: float, measure: str) -> str:
    """Round a figure as a paper would."""
    if measure in SHARES:
        return f"{number:z.1%}"
    if measure in IN_THE_TARGETS_UNITS:
        return f"{number:z,.0f}" if 100 <= abs(number) < 1e12 else f"{number:z#.3g}"
    if abs(number) >= 1e4:
        return f"{number:.1e}"
    return f"{number:z.3f}" if measure in ("auroc", "brier") else f"{number:z.2f}"


def span(interval: Interval | None, measure: str) -> str:
    """Return an interval as "low to high"."""
    return " to ".join(value(end, measure) for end in interval) if interval else NO_FIGURE


def with_interval(figure: Figure | None, measure: str, prefix: str = "") -> str:
    """Return a figure, with its interval in brackets if it has one."""
    if figure is None:
        return NO_FIGURE
    brackets = f" ({prefix}{span(figure.interval, measure)})" if figure.interval else ""
    return value(figure.value, measure) + brackets
