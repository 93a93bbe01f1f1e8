"""The table of methods, and how a method's name finds its plug-ins."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from causalrep.core import plugins
from causalrep.core.config import suggest
from causalrep.core.errors import ConfigError
from causalrep.core.plugins import Plugin

# A run depends on the plug-ins that its method names, so a new row here retrains nothing.
CHANGES_NO_RESULT = True


class Method(NamedTuple):
    """Three choices: how to identify latents, how to discover causes, and how to fit.

    Parameters
    ----------
    identify, discover, fit : str
        The name of a plug-in of that phase, or `package.module:name`.

    Examples
    --------
    >>> str(Method("unmixing", "paper", "guarded"))  # Its name in params.yaml, and for --method.
    'unmixing+paper+guarded'
    """

    identify: str
    discover: str
    fit: str

    def __str__(self) -> str:
        return "+".join(self)


AUTO = "auto"
METHODS = {
    AUTO: Method("auto", "auto", "auto"),
    "icrl_paper": Method("ivae", "paper", "paper"),
    "icrl_paper@restarts": Method("repaired_ivae", "paper", "paper"),
    "icrl_paper@effects": Method("repaired_ivae", "effects", "paper"),
    "icrl_paper@guarded": Method("repaired_ivae", "effects", "guarded"),
    "icrl_vae": Method("vae", "paper", "paper"),
    "icrl_vae@guarded": Method("repaired_vae", "effects", "guarded"),
    "icrl": Method("icrl", "effects", "guarded"),
    "icrl@non_cause": Method("icrl", "effects", "non_cause"),
    "balanced": Method("contrast", "style", "balanced"),
    "content_style_paper": Method("two_level_vae", "content", "adopt"),
    "content_style_paper@optimised": Method("two_level_vae", "content", "optimised"),
    "content_style_paper@from_encoder": Method("two_level_vae", "content", "from_encoder"),
    "content_style_paper@balanced": Method("balanced_vae", "content", "adopt"),
    "content_style": Method("content_style", "content", "adopt"),
    "untrained": Method("untrained", "content", "adopt"),
    "subspace": Method("subspace", "subspace", "blind"),
    "stable_columns": Method("none", "columns", "blend"),
}

PHASES = {"identify": plugins.IDENTIFIER, "discover": plugins.DISCOVERER, "fit": plugins.FITTER}


def find_method(name: object, where: str = "") -> Method:
    """Return the method of this name: one of ours, `a+b+c`, or `package.module:name`."""
    if found := _method(str(name), where):
        return found
    place = f"{where}: " if where else ""
    raise ConfigError(
        f"{place}unknown method {name!r}. {suggest(name, list(METHODS))} Your own is written "
        "identifier+discoverer+fitter."
    )


def _method(name: str, where: str = "") -> Method | None:
    if name in METHODS:
        return METHODS[name]
    if name.count("+") == len(PHASES) - 1:
        return Method(*name.split("+"))
    found = plugins.import_object(name, where) if ":" in name else None
    return found if isinstance(found, Method) else None


def is_identifier(name: str) -> bool:
    """Whether a name in a study's `methods` stands for an identifier alone, with no later phase."""
    return name not in METHODS and plugins.exists(plugins.IDENTIFIER, name)


def identifier_of(name: str) -> str:
    """Return the identifier of a method, or the name itself if it stands for one."""
    return name if is_identifier(name) else find_method(name).identify


def is_baseline(name: str) -> bool:
    """Whether a name that is given as a method stands for a baseline."""
    if _method(name):
        return False
    return ":" in name or plugins.exists(plugins.BASELINE, name)


def phase_plugins(method: Method, where: str = "") -> dict[str, Plugin]:
    """Return a method's plug-in for each phase."""
    return {
        phase: plugins.find(kind, getattr(method, phase), where) for phase, kind in PHASES.items()
    }


def find_baseline(
    name: str, options: Mapping[str, Any], where: str = ""
) -> tuple[Plugin, dict[str, Any]]:
    """Return a baseline and its options. The name may be that of a scikit-learn estimator."""
    if ":" in name and hasattr(plugins.import_object(name, where), "get_params"):
        return plugins.find(plugins.BASELINE, "estimator"), {"name": name, "parameters": options}
    return plugins.find(plugins.BASELINE, name, where), dict(options)
