"""One run of a method or a baseline on training rows. Studies and single fits both come here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from causalrep.core import plugins
from causalrep.core.causes import Causes
from causalrep.core.config import parse
from causalrep.core.dataset import Array, Dataset
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.folds import is_throwaway
from causalrep.core.linear import standardise
from causalrep.core.plugins import Plugin
from causalrep.core.predictors import SelectedColumns
from causalrep.core.results import Fitted, Identified, Outcome, validated
from causalrep.core.shortcut import Shortcut
from causalrep.core.structures import COLLAPSED, CONSTANT_IN_DOMAIN
from causalrep.core.suits import Traits
from causalrep.core.training import PredictorSettings
from causalrep.evaluate.shortcut_check import check_removal
from causalrep.fit.estimator import EstimatorSettings, fit_estimator
from causalrep.methods import find_baseline, find_method, is_baseline, phase_plugins
from causalrep.workflow import phases

ESTIMATOR = "estimator"  # The key of the section `fit` that replaces the final predictor.
PLAIN_BASELINES = ("erm", "boosting", "linear")  # These have no more to them than their predictor.
NAMING_ROWS = 50_000  # The most from which latents are named after columns.


@dataclass(frozen=True)
class MethodSettings:
    """The sections that a run reads. Each plug-in picks its own options out of its phase's."""

    predictor: PredictorSettings = field(default_factory=PredictorSettings)
    identify: Mapping[str, Any] = field(default_factory=dict)
    discover: Mapping[str, Any] = field(default_factory=dict)
    fit: Mapping[str, Any] = field(default_factory=dict)
    baseline: Mapping[str, Any] = field(default_factory=dict)

    @property
    def estimator(self) -> Any:
        """The scikit-learn estimator that is to be the final predictor, or None."""
        given = self.fit.get(ESTIMATOR)
        if isinstance(given, Mapping | str):
            return parse(EstimatorSettings, given, f"fit.{ESTIMATOR}").build()
        return given

    def as_json(self) -> dict[str, Any]:
        """Return the sections that hold anything, for a card or a key."""
        sections = vars(self) | {"predictor": self.predictor.model_dump()}
        return {name: _as_json(section) for name, section in sections.items() if section}


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    is_plain = value is None or isinstance(value, bool | int | str)
    return value if is_plain or (isinstance(value, float) and np.isfinite(value)) else repr(value)


def run_any(name: str, data: Dataset, settings: MethodSettings, seed: int) -> Outcome:
    """Run the method or the baseline that has this name."""
    return (run_baseline if is_baseline(name) else run_method)(name, data, settings, seed)


def run_method(name: str, data: Dataset, settings: MethodSettings, seed: int) -> Outcome:
    """Take a method through its three phases."""
    method = find_method(name)
    identified = phases.identify(method.identify, data, settings.identify, settings.predictor, seed)
    causes = phases.discover(method.discover, identified.latents, data, settings.discover, seed)
    return finish_method(name, data, identified, causes, settings, seed)


def finish_method(
    name: str,
    data: Dataset,
    identified: Identified,
    causes: Causes,
    settings: MethodSettings,
    seed: int,
) -> Outcome:
    """Run a method's last phase, and gather what all three found."""
    fitter = find_method(name).fit
    if settings.estimator is not None and fitter == "blend":
        fitter = "boosting"  # It keeps the same columns, and far less work is then replaced.
    fitted = phases.fit(fitter, data, identified, causes, settings.fit, settings.predictor, seed)
    amounts_to = fitted.method
    if fitted.shortcut is None:
        fitted = replace(fitted, shortcut=_dropped_columns(causes, data))
    latents = identified.latents
    if (
        causes.over == "latents"
        and data.columns
        and not latents.categorical
        and len(causes.verdicts) == latents.z.shape[1] > 0
    ):
        causes = _named_after_columns(causes, data, latents.z)
    outcome = _outcome(amounts_to or name, fitted, causes, data, settings, seed)
    return replace(
        outcome,
        warnings=[*latents.warnings, *causes.warnings, *outcome.warnings],
        notes={**latents.notes, **outcome.notes},
        choice=f"{amounts_to}. {causes.choice}" if amounts_to else "",
    )


def run_baseline(name: str, data: Dataset, settings: MethodSettings, seed: int) -> Outcome:
    """Fit a baseline. It has no phases, so its outcome has no verdicts."""
    plugin, values = find_baseline(name, settings.baseline)
    plugin.check_suits(Traits.of(data))
    check_takes_estimator(name, settings)
    options = parse(plugin.options_type, values, "baseline")
    fitted = plugin.run(data, options, settings.predictor, seed)
    return _outcome(name, fitted, Causes(verdicts=[], rows=0), data, settings, seed)


def check_takes_estimator(baseline: str, settings: MethodSettings) -> None:
    """Refuse an estimator that would replace the very training that a baseline stands for."""
    if settings.fit.get(ESTIMATOR) is not None and baseline not in PLAIN_BASELINES:
        raise ConfigError(
            f"The baseline '{baseline}' trains its own predictor, so it takes no estimator. Give "
            "the estimator to a method, or to 'erm'."
        )


def check_fit_section(
    section: Mapping[str, Any], where: str, used: list[plugins.Plugin] | None = None
) -> Any:
    """Refuse a bad section `fit`, and return its estimator if it has one."""
    others = {key: value for key, value in section.items() if key != ESTIMATOR}
    plugins.check_section(plugins.FITTER, others, where, used or [])
    return MethodSettings(fit=section).estimator


def _outcome(
    name: str, fitted: Fitted, causes: Causes, data: Dataset, settings: MethodSettings, seed: int
) -> Outcome:
    """Fit any estimator of the user's, check that any shortcut is gone, and validate."""
    if (estimator := settings.estimator) is not None:
        fitted = _with_estimator(estimator, fitted, causes, data, seed)
    if fitted.shortcut is not None and not is_throwaway():
        model = fitted.before_validation or fitted.model
        notes, warnings = check_removal(model, fitted.shortcut, data, seed)
        fitted = replace(fitted, notes=fitted.notes | notes, warnings=[*fitted.warnings, *warnings])
    fitted = validated(fitted, data)
    assert fitted.validation_error is not None
    notes = fitted.notes | {"validation_error": fitted.validation_error}
    return Outcome(name, fitted, causes, fitted.warnings, notes)


def _with_estimator(
    estimator: Any, fitted: Fitted, causes: Causes, data: Dataset, seed: int
) -> Fitted:
    """Replace the final predictor. If nothing was kept to predict from, the constant stays."""
    reader = fitted.model
    if not reader.transform(data.x[:1]).shape[1]:
        return fitted
    if data.kind == "table" and (causes.over == "columns" or not causes.verdicts):
        dropped = {verdict.name for verdict in causes.verdicts if not verdict.kept}
        kept = [columns for name, columns in data.groups.items() if name not in dropped]
        reader = SelectedColumns([column for columns in kept for column in columns])
    final = fit_estimator(estimator, reader, data.weighted(fitted.weights), seed)
    return replace(
        final,
        warnings=fitted.warnings,
        stable=fitted.stable,
        shortcut=fitted.shortcut,
        autoencoder=fitted.model if hasattr(fitted.model, "decode") else fitted.autoencoder,
    )


def _dropped_columns(causes: Causes, data: Dataset) -> Shortcut | None:
    """Return the columns that discovery dropped, but for those that hold nothing of a row."""
    if causes.over != "columns":
        return None
    dropped = {
        verdict.name
        for verdict in causes.verdicts
        if not verdict.kept and verdict.structure not in (COLLAPSED, CONSTANT_IN_DOMAIN)
    }
    columns = [index for name, parts in data.groups.items() if name in dropped for index in parts]
    return Shortcut("columns", SelectedColumns(columns)) if columns else None


def _named_after_columns(causes: Causes, data: Dataset, z: Array) -> Causes:
    """Say of each latent which columns follow it most, as a number means nothing to a reader."""
    latents = standardise(z[:NAMING_ROWS])
    columns = standardise(data.x[:NAMING_ROWS])
    closeness = np.abs(latents.T @ columns)
    verdicts = []
    for verdict in causes.verdicts:
        order = np.argsort(-closeness[verdict.latent])
        closest = dict.fromkeys(data.columns[index].name for index in order[:3])
        name = f"latent {verdict.latent} (closest to {', '.join(closest)})"
        verdicts.append(verdict.model_copy(update={"name": name}))
    return causes.model_copy(update={"verdicts": verdicts})


def plugins_of(name: str, where: str = "") -> list[Plugin]:
    """List the plug-ins of a method or a baseline."""
    if is_baseline(name):
        return [find_baseline(name, {}, where)[0]]
    return list(phase_plugins(find_method(name, where), where).values())


def check_suits(name: str, traits: Traits, where: str = "") -> None:
    """Refuse a method or a baseline that cannot take such data, before anything trains."""
    try:
        for plugin in plugins_of(name, where):
            plugin.check_suits(traits)
            if plugin.is_oracle and not traits.oracle_view:
                raise DataError("An oracle needs a view that is free of the shortcut.")
    except DataError as error:
        place = f"{where}: " if where else ""
        raise DataError(f"{place}{name} does not suit this data. {error}") from None
