"""Fit on rows weighted so that an unstable style no longer predicts the label."""

from dataclasses import replace

from causalrep.core.config import PredictorSettings
from causalrep.core.dataset import Dataset
from causalrep.core.latents import Latents
from causalrep.core.weights import balancing_weights, effective_rows
from causalrep.fit.settings import FitSettings
from causalrep.nn.results import Fitted
from causalrep.nn.supervised import fit_network

# With fewer effective rows than this, a network can memorise its way past the weights.
FEW_ROWS = 1000


def fit_balanced(
    data: Dataset,
    latents: Latents,
    stable: list[int],
    settings: FitSettings,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """If discovery found the style stable there is no shortcut to remove, and this is plain ERM."""
    if stable:
        return fit_network(data, predictor, seed)
    weights = balancing_weights(data, latents.z, settings.max_weight)
    rows = effective_rows(weights[~data.validation])
    warning = (
        f"Balancing leaves the worth of only {rows:.0f} training rows, so some of the shortcut may remain."
    )
    return replace(
        fit_network(data, predictor, seed, weights),
        warnings=[warning] if rows < FEW_ROWS else [],
        notes={"effective_rows": rows, "largest_weight": float(weights.max())},
    )
