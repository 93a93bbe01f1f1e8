"""What a validation found, in plain sentences."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from causalrep.core.names import first_few
from causalrep.evaluate.held_out import BOOSTING, CONSTANT, LINEAR, HeldOut, Standing
from causalrep.evaluate.measures import FEWEST_ROWS, MEASURES
from causalrep.evaluate.performance import Figure, Interval, Performance
from causalrep.model.adapting import AFTER, BEFORE
from causalrep.report.parts import NO_FIGURE, Site, capitalised

SHARES = ("accuracy", "balanced_accuracy", "coverage")
IN_THE_TARGETS_UNITS = ("rmse", "mae", "bias")
DECIMALS = {"auroc": 3, "brier": 4}  # With a rare event, Brier scores differ only in the fourth.
FEW = 6  # Domains, with which a range is wide mostly for want of more.
# Calibration is poor from these on, if the interval also excludes what is ideal.
POOR_RATIO = 1.25
POOR_BIAS = 0.25  # Of the target's standard deviation.
POOR_SLOPES = (0.75, 1.4)
MOST_NAMED = 5

# By the domains' standing: what they are called, why their figures are no external validation, and
# how a paper would name the design.
CALLED = {
    Standing.EXTERNAL: "held-out {many}",
    Standing.UNKNOWN: "these rows",
    Standing.ADAPTED: "these rows",
    Standing.SET_ASIDE: "the images that were set aside",
    Standing.CROSS_VALIDATED: "cross-validation",
    Standing.TRAINED: "training {many}",
}
LIMITS = {
    Standing.EXTERNAL: "",
    Standing.UNKNOWN: (
        "They, or the training rows, name no {one}, so it is not known whether their {one} had a "
        "part in the model."
    ),
    Standing.ADAPTED: "The figures flatter it if any of those rows, or their groups, are here.",
    Standing.SET_ASIDE: (
        "They were not trained on, but their {many} were, so a new {one} may differ."
    ),
    Standing.CROSS_VALIDATED: "All these rows are of one {one}, so another may differ.",
    Standing.TRAINED: (
        "These {many} trained the model, so the figures say nothing of a new {one}, and flatter it "
        "if these are the training rows."
    ),
}


def label(measure: str) -> str:
    """Return a measure's name as it starts a line."""
    return capitalised(MEASURES[measure].label)


def value(number: float, measure: str) -> str:
    """Round a figure as a paper would."""
    if measure in SHARES:
        return f"{number:z.1%}"
    if measure in IN_THE_TARGETS_UNITS:
        return f"{number:z,.0f}" if 100 <= abs(number) < 1e12 else f"{number:z#.3g}"
    if abs(number) >= 1e4:
        return f"{number:.1e}"
    return f"{number:z.{DECIMALS.get(measure, 2)}f}"


def span(interval: Interval | None, measure: str) -> str:
    """Return an interval as "low to high"."""
    return " to ".join(value(end, measure) for end in interval) if interval else NO_FIGURE


def with_interval(figure: Figure | None, measure: str, prefix: str = "") -> str:
    """Return a figure, with its interval in brackets if it has one."""
    if figure is None:
        return NO_FIGURE
    brackets = f" ({prefix}{span(figure.interval, measure)})" if figure.interval else ""
    return value(figure.value, measure) + brackets


def site_of(held: HeldOut) -> Site:
    """Return what the reader calls one of these domains."""
    return Site.called(held.domain_column)


def called(held: HeldOut) -> str:
    """Name the rows that were scored, by what part they had in the model."""
    site = site_of(held)
    if held.standing == Standing.EXTERNAL and held.domains == 1:
        return f"the held-out {site.one}"
    return CALLED[held.standing].format_map(site._asdict())


def in_turn(held: HeldOut) -> str:
    """Say what the folds held out."""
    site = site_of(held)
    if held.scheme == "rows":
        return f"{held.folds}-fold cross-validation in the training {site.one}"
    if held.scheme == "periods":
        return f"{site.counted(held.domains)} predicted from earlier ones only"
    if held.folds < held.domains:
        return f"the training {site.many} held out in {held.folds} groups"
    return f"each training {site.one} held out in turn"


def title(held: HeldOut) -> str:
    """Return the heading of a validation."""
    if held.folds or held.standing != Standing.EXTERNAL:
        return capitalised(in_turn(held) if held.folds else called(held))
    return f"The test {site_of(held).many if held.domains > 1 else site_of(held).one}"


def model_name(held: HeldOut, name: str) -> str:
    """Return what a reader calls one of the models."""
    regression = "linear regression" if held.together.is_quantity else "logistic regression"
    usual = {BOOSTING: "gradient boosting", LINEAR: regression, CONSTANT: "a constant"}
    return (usual | held.labels).get(name, name)


def headline(performance: Performance) -> str:
    """Return the first measure that is defined in some domain."""
    return next(name for name in performance.measures if performance.by_domain(name))


def loss(performance: Performance) -> str:
    """Return the measure by which models are ranked."""
    if performance.held.together.is_quantity:
        return "rmse"
    return "brier" if performance.held.has_probabilities else headline(performance)


def lead(performances: Sequence[Performance]) -> str:
    """Give the result in any test domains, and only then that of the domains held out in turn."""
    first, *others = performances
    parts = [expectation(first), left_aside(first.held)]
    parts += [f"With {in_turn(each.held)}, {_main_result(each)}." for each in others]
    return _joined(parts)


def opening(performance: Performance) -> list[str]:
    """Return what to expect, how the comparators did, and anything to beware of."""
    lines = [line(performance) for line in (expectation, scores, caution)]
    return list(filter(None, [*lines, left_aside(performance.held)]))


def expectation(performance: Performance) -> str:
    """Give the main result, and what to expect in a new domain if that can be told."""
    performance = performance.leading
    held = performance.held
    site = site_of(held)
    result = _main_result(performance)
    if held.standing != Standing.EXTERNAL:
        return _joined([f"In {called(held)}, {result}.", *_limits(held)])
    where = called(held)
    if not held.folds:
        where = f"the{title(held).removeprefix('The')} {_named(list(held.ours))}"
    name = headline(performance)
    pooled = performance.pooled(name)
    if not (pooled and pooled.new):
        too_few = f"It takes three large {site.many} to tell how far another may differ."
        return f"In {where}, {result}. {too_few}"
    parts = [
        "" if held.folds else f"In {where}, {result}.",
        f"In a new {site.one}, expect the {MEASURES[name].label} to be about "
        f"{value(pooled.typical.value, name)} (95% prediction interval {span(pooled.new, name)}).",
    ]
    if pooled.domains < FEW:
        parts.append(f"With only {site.counted(pooled.domains)}, that interval is wide.")
    return _joined(parts)


def _main_result(performance: Performance) -> str:
    name = headline(performance)
    figure = with_interval(performance.typical(name), name, "95% CI ")
    return f"the {MEASURES[name].label} was {figure}"


def _limits(held: HeldOut) -> list[str]:
    """Say what the model was adapted on, and why these figures are not external, if so."""
    adapted = f"The model was adapted on {held.adapted_on}." if held.adapted_on else ""
    return [adapted, LIMITS[held.standing].format_map(site_of(held)._asdict())]


def left_aside(held: HeldOut) -> str:
    """Name the domains that count in no pooled figure, or return ""."""
    if not held.aside:
        return ""
    many = site_of(held).many
    return f"The {many} of {_named(held.aside)} trained the model, and count in no pooled figure."


def _named(domains: list[str]) -> str:
    return first_few(domains, MOST_NAMED)


def _joined(parts: list[str]) -> str:
    return " ".join(filter(None, parts))


def scores(performance: Performance) -> str:
    """Give the mean over the domains and the worst of them, and each comparator's mean."""
    performance = performance.leading
    name = headline(performance)
    held = performance.held
    if len(held.ours) == len(held.models) == 1:  # It would repeat the main result.
        return ""
    means = [
        f"{model_name(held, model)} {value(performance.mean(model, name), name)}"
        for model in held.models
        if is_telling(held, model, name)
    ]
    if len(held.ours) == 1:
        return f"{label(name)} in {called(held)}: {', '.join(means)}."
    means[0] += f" (worst: {worst(performance, name)})"
    return f"Mean {MEASURES[name].label} in {called(held)}: {', '.join(means)}."


def worst(performance: Performance, measure: str) -> str:
    """Give the worst figure among the domains that are large enough, and whose it is."""
    values = performance.values(performance.held.name, measure)
    if not values:
        return NO_FIGURE
    domain = max(values, key=lambda name: MEASURES[measure].badness(values[name]))
    return f"{value(values[domain], measure)} in {site_of(performance.held).named(domain)}"


def is_telling(held: HeldOut, model: str, measure: str) -> bool:
    """A constant ranks nothing. Its AUROC leaves 0.5 only where several folds are joined."""
    return model == held.name or (model, measure) != (CONSTANT, "auroc")


def caution(performance: Performance) -> str:
    """Name the gravest fault that the validation shows, or return ""."""
    performance = performance.leading
    held = performance.held
    name = loss(performance)
    measure = MEASURES[name]
    differences = {each: performance.difference(each, name) for each in held.comparators}
    if (gap := differences.get(CONSTANT)) and measure.badness(gap.value) >= 0:
        return f"Beware that in {called(held)} its {measure.label} was no better than a constant's."
    if miscalibration := _miscalibration(performance):
        return miscalibration
    for comparator, gap in differences.items():
        if gap and gap.interval and min(map(measure.badness, gap.interval)) > 0:
            better = model_name(held, comparator)
            return f"Beware that {better} had a clearly better {measure.label} in {called(held)}."
    return ""


def _miscalibration(performance: Performance) -> str:
    held = performance.held
    site = site_of(held)
    if "observed_over_expected" in performance.measures:
        if domain := _furthest(performance, "observed_over_expected", 1 / POOR_RATIO, POOR_RATIO):
            rows = held.ours[domain]
            return (
                f"Beware that the risk can be off: in {site.named(domain)} the model predicted "
                f"{rows.mean(rows.expected):.1%} with '{held.event}', and it was "
                f"{rows.mean(rows.observed):.1%}."
            )
    elif "bias" in performance.measures:
        limit = POOR_BIAS * float(held.together.y.std())
        if domain := _furthest(performance, "bias", -limit, limit):
            bias = performance.by_domain("bias")[domain].value
            way = "high" if bias > 0 else "low"
            return (
                f"Beware that a whole {site.one} can be off: in {site.named(domain)} the "
                f"predictions were too {way} by {value(abs(bias), 'bias')} on average."
            )
    slope = performance.typical("calibration_slope") if held.has_probabilities else None
    if not (slope and slope.interval) or slope.interval[0] <= 1 <= slope.interval[1]:
        return ""
    if POOR_SLOPES[0] < slope.value < POOR_SLOPES[1]:
        return ""
    way = "extreme" if slope.value < 1 else "moderate"
    figure = value(slope.value, "calibration_slope")
    return f"Beware that the predictions are too {way}: the calibration slope is {figure}."


def _furthest(performance: Performance, name: str, low: float, high: float) -> str:
    """Return the domain that is most surely beyond these bounds, if any is beyond chance too."""
    measure = MEASURES[name]
    figures = performance.by_domain(name)
    ideal = np.log(measure.ideal) if measure.scale == "log" else measure.ideal
    sureness = {
        domain: abs(figure.scaled[0] - ideal) / figure.scaled[1] ** 0.5
        for domain, figure in figures.items()
        if figure.scaled and not low < figure.value < high
    }
    by_chance = stats.norm.isf(0.025 / max(len(figures), 1))
    domain = max(sureness, key=sureness.__getitem__, default="")
    return domain if domain and sureness[domain] > by_chance else ""


def paragraph(performance: Performance) -> str:
    """Return the methods and the results, as a paper would put them."""
    aside = left_aside(performance.held)
    performance = performance.leading
    held = performance.held
    site = site_of(held)
    rows = held.together
    counted = f"{len(rows):,} rows"
    if rows.is_binary:
        counted += f", {int(rows.observed.sum()):,} of them with the outcome '{held.event}'"
    parts = [f"The model was {_design(held, site)} ({counted}).", *_limits(held), aside]
    if held.horizon:
        parts.append(
            f"Rows that were censored before time {held.horizon:g} are not among these. The others "
            "were weighted by the inverse probability of remaining uncensored, from a Kaplan-Meier "
            f"curve for each {site.one}."
        )
    if held.unscored:
        parts.append(
            f"A further {held.unscored:,} rows were not scored, as the model had seen a copy of "
            "them or another row of their group."
        )
    if held.joined:
        parts.append(
            f"So that no count is under five, {site.counted(held.joined)} were analysed as one."
        )
    if any(map(performance.pooled, performance.measures)):
        parts.append(
            "The estimates were pooled by random-effects meta-analysis (Paule-Mandel, with "
            "Hartung-Knapp confidence intervals and 95% prediction intervals for a new "
            f"{site.one})."
        )
    parts += [_result(performance, name) for name in performance.measures]
    name = headline(performance)
    for comparator in held.comparators:
        if comparator != CONSTANT and (difference := performance.difference(comparator, name)):
            parts.append(
                f"On the same rows, its {MEASURES[name].label} minus that of "
                f"{model_name(held, comparator)} was {with_interval(difference, name, '95% CI ')}."
            )
    return _joined(parts)


def _design(held: HeldOut, site: Site) -> str:
    sites = site.counted(held.domains)
    if held.scheme == "rows":
        return (
            f"validated internally by {held.folds}-fold cross-validation, with all modelling "
            "repeated in each fold"
        )
    if held.scheme == "periods":
        return (
            f"validated temporally in {sites}, with all modelling repeated on the rows before each"
            if held.folds
            else f"validated temporally, in {sites} after those of training"
        )
    if held.folds:
        how = "one at a time" if held.folds >= held.domains else f"in {held.folds} groups"
        return (
            f"validated by internal-external cross-validation, in which {sites} were held out "
            f"{how}, and all modelling was repeated without them"
        )
    designs = {
        Standing.EXTERNAL: f"validated externally in {sites}",
        Standing.SET_ASIDE: f"validated internally, on images that its {site.many} had set aside",
        Standing.TRAINED: f"evaluated on rows of its own training {site.many}",
    }
    return designs.get(held.standing, f"evaluated in {_named(list(held.ours))}")


def _result(performance: Performance, name: str) -> str:
    figure = performance.typical(name)
    if figure is None:
        return ""
    pooled = performance.pooled(name)
    text = with_interval(figure, name, "95% CI ")
    if pooled and pooled.new:
        text = f"{text[:-1]}; prediction interval {span(pooled.new, name)})"
    return f"The {'pooled ' if pooled else ''}{MEASURES[name].label} was {text}."


def gain(held: HeldOut | None) -> str:
    """Say how the error changed on labels that an adaptation did not fit."""
    if held is None:
        return (
            f"What adapting gains was not measured: that takes labels of {FEWEST_ROWS} rows or "
            "groups, and five with each of two outcomes. Once you have those, run `causalrep "
            "evaluate` on this model and on the first."
        )
    performance = Performance(held)
    name = loss(performance)
    before, after = (performance.mean(each, name) for each in (BEFORE, AFTER))
    change = with_interval(performance.difference(BEFORE, name), name, "95% CI ")
    return (
        f"On {len(held.together):,} labels that it did not fit, adapting took the "
        f"{MEASURES[name].label} from {value(before, name)} to {value(after, name)}, a change of "
        f"{change}. Lower is better."
    )
