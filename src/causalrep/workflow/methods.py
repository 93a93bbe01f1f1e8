"""A method is three choices: how to identify latents, how to discover causes, and how to fit."""

from typing import NamedTuple


class Method(NamedTuple):
    identify: str
    discover: str
    fit: str


# `name@variant` shares the latents and the causes of `name`, and differs only in its fit.
METHODS = {
    "icrl_paper": Method("ivae", "paper", "paper"),
    "icrl_vae": Method("vae", "paper", "paper"),
    "icrl": Method("flow", "effects", "guarded"),
    "icrl@non_cause": Method("flow", "effects", "non_cause"),
    "balanced": Method("contrast", "style", "balanced"),
    "content_style_paper": Method("two_level_vae", "content", "adopt"),
    "content_style_paper@optimised": Method("two_level_vae", "content", "optimised"),
    "content_style": Method("content_style", "content", "adopt"),
    "untrained": Method("untrained", "content", "adopt"),
    "stable_columns": Method("columns", "columns", "boosting"),
    "auto": Method("auto", "auto", "auto"),
}

# The methods whose seeds can identify and fit as one model, on the terms that `nn.train.train` states.
STACKING = ("icrl_paper", "icrl_vae", "icrl", "icrl@non_cause")
