"""Our Phase 3 for ICRL: a representation Φ and a head w, as in the paper's Eqs. 9 and 10.

Φ gives the causes from x, and w learns y from Φ's outputs. Each is linear where that is enough.
Outside the training range a nonlinear Φ is guarded, and a linear one is shrunk by its estimation
error: an estimated cause holds a trace of each dropped latent, which a new domain may spread
without limit.

On images Φ is the conditional VAE's own encoder, which reads x alone and so solves Eq. 9 exactly.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from causalrep.core.causes import Causes
from causalrep.core.config import Probability
from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.plugins import SharedOptions
from causalrep.core.predictors import fit_constant
from causalrep.core.results import Fitted, Identified
from causalrep.core.sharing import outer_range
from causalrep.core.shortcut import LinearMap, Shortcut
from causalrep.core.stored import Stored
from causalrep.core.structures import CONFOUNDED_EFFECT, SHIFTING_EFFECT
from causalrep.core.training import NetworkSettings, PredictorSettings
from causalrep.nn.conditional_vae import ConditionalVAE
from causalrep.nn.predictor import Affine, Autoencoder, Invariant, Outputs, guard, reads_x_alone
from causalrep.nn.rows import clearly_lower, prediction_loss, tensor
from causalrep.nn.storable import Storable
from causalrep.train.supervised import fit_affine, fit_network

STACKS = True

NO_LATENT = "No latent is left to predict from, so the model predicts a constant."

# A cause that lies more than this many standard deviations out has spread wider itself.
PLAUSIBLE_DEVIATIONS = 2.5


class Options(SharedOptions):
    """`min_recovery` is the R² on validation rows with which x alone must give a cause back."""

    min_recovery: Probability = 0.5


def fit(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Predict y through the latents that discovery kept."""
    fitted = fit_guarded(data, identified, causes.kept, options, predictor, seed)
    shortcut = _shifting_effects(data, identified, causes, predictor, seed)
    autoencoder = autoencoder_of(data, identified, predictor, seed)
    return replace(fitted, shortcut=shortcut, autoencoder=autoencoder)


def non_cause(
    data: Dataset,
    identified: Identified,
    causes: Causes,
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """The control of the paper's Appendix G.2: predict y through the dropped latents."""
    latents = identified.latents
    dropped = sorted(set(range(latents.z.shape[1])) - {*causes.kept, *latents.collapsed})
    fitted = fit_guarded(data, identified, dropped, options, predictor, seed)
    return replace(fitted, autoencoder=autoencoder_of(data, identified, predictor, seed))


def autoencoder_of(
    data: Dataset, identified: Identified, predictor: PredictorSettings, seed: int
) -> Storable | None:
    """Return the identifier's model if it can decode, with an encoder that reads x alone.

    Where its own also reads y and the domain, that is Φ for every latent (Appendix G.3).
    """
    model = identified.model
    if not hasattr(model, "decode"):
        return None
    if reads_x_alone(model):
        return model
    z = identified.latents.z
    phi = fit_network(data, predictor, seed, targets=z).model
    return Autoencoder(phi, model, z.shape[1], data.shape).eval()


def _shifting_effects(
    data: Dataset, identified: Identified, causes: Causes, predictor: PredictorSettings, seed: int
) -> Shortcut | None:
    """Return the dropped latents that y and the domain both move, as a function of x alone."""
    dropped = [
        verdict.latent
        for verdict in causes.verdicts
        if not verdict.kept and verdict.structure in (SHIFTING_EFFECT, CONFOUNDED_EFFECT)
    ]
    if not dropped:
        return None
    latents = identified.latents
    model = identified.model
    if isinstance(model, ConditionalVAE) and model.latents - 1 in dropped:
        return Shortcut("states", model.reader)
    names = [f"latent {index}" for index in dropped]
    z = latents.z[:, dropped]
    if not latents.linear:
        network = fit_network(data, predictor, seed, targets=z).model
        return Shortcut("directions", Outputs(network).eval(), names)
    affine = fit_affine(data.x, z)
    weights = affine.matrix.double().numpy()
    bias = affine.offset.numpy() - affine.centre.numpy() @ weights
    return Shortcut("directions", LinearMap.of(weights, bias), names)


def fit_guarded(
    data: Dataset,
    identified: Identified,
    chosen: list[int],
    options: Options,
    predictor: PredictorSettings,
    seed: int,
) -> Fitted:
    """Predict y through the `chosen` latents."""
    if not chosen:
        return Fitted(fit_constant(data), warnings=[NO_LATENT])
    latents = identified.latents
    z = latents.z[:, chosen]
    if isinstance(identified.model, ConditionalVAE):
        head = _simplest_head(replace(data, x=z), predictor, seed)
        return Fitted(Invariant(identified.model, head.model, chosen), head.history)
    if latents.linear:
        representation = Fitted(shrunk(fit_affine(data.x, z), data.x, latents, chosen))
    else:
        representation = fit_network(data, predictor, seed, targets=z)
    columns, warnings = recovered(representation.model, data, latents, chosen, options.min_recovery)
    if not columns:
        return Fitted(fit_constant(data), representation.history, [*warnings, NO_LATENT])
    features = representation.model.predict(data.x)[:, columns]
    head = _simplest_head(replace(data, x=features), predictor, seed)
    history = representation.history if representation.history.curve else head.history
    fitted = Fitted(Invariant(representation.model, head.model, columns), history, warnings)
    return fitted if latents.linear else guard(fitted, data)


def _simplest_head(data: Dataset, predictor: PredictorSettings, seed: int) -> Fitted:
    """Fit a linear head, unless the predictor's layers do clearly better on validation rows."""
    if data.classes:
        linear = fit_network(data, with_network(predictor, NetworkSettings(hidden=[])), seed)
    else:
        fitting = data.take(~data.validation)
        linear = Fitted(fit_affine(fitting.x, fitting.y[:, None], fitting.weights))
    if not predictor.network.hidden:
        return linear
    curved = fit_network(data, predictor, seed)
    validation = data.take(data.validation)
    y = tensor(validation.y)
    curved_losses = prediction_loss(tensor(curved.model.predict(validation.x)), y)
    linear_losses = prediction_loss(tensor(linear.model.predict(validation.x)), y)
    return curved if clearly_lower(curved_losses, linear_losses) else linear


def with_network(predictor: PredictorSettings, network: NetworkSettings) -> PredictorSettings:
    """Return the same training budget, for another network."""
    return predictor.model_copy(update={"network": network})


def recovered(
    phi: Stored, data: Dataset, latents: Latents, chosen: list[int], least: float
) -> tuple[list[int], list[str]]:
    """Return the outputs of Φ that match their latent on validation rows, and warn of the others.

    An encoder that sees y can write the label into a latent, which x alone then cannot give back.
    """
    wanted = latents.z[data.validation][:, chosen]
    errors = np.square(phi.predict(data.x[data.validation]) - wanted).mean(0)
    good = errors < (1 - least) * wanted.var(0)
    lost = ", ".join(str(latent) for latent, found in zip(chosen, good, strict=True) if not found)
    warning = (
        f"From x alone, these latents are recovered with a held-out R² below {least:g}: {lost}."
    )
    return np.flatnonzero(good).tolist(), [warning] if lost else []


class Shrunk(Storable, name="shrunk"):
    """Estimates of the causes, each moved the share e / (s + e) of the way to its training mean.

    That is the cause's posterior mean, if its variance is s and its estimate's error variance is e.
    e is Σ leak variance · r², over the dropped latents' `residuals` r given the causes. Only the
    part of r² beyond its largest training value counts, so nothing moves in the training range.
    s is the training variance, plus whatever of the squared estimate is too large for s + e. The
    identifier gives each leak's sampling variance, by the Cramér–Rao bound.
    """

    mean: Tensor
    variance: Tensor
    leak_variances: Tensor
    largest_squares: Tensor

    def __init__(self, causes: Affine, residuals: Affine) -> None:
        super().__init__()
        self.causes = causes
        self.residuals = residuals
        kept = len(causes.offset)
        dropped = len(residuals.offset)
        self.register_buffer("mean", torch.zeros(kept))
        self.register_buffer("variance", torch.ones(kept))
        self.register_buffer("leak_variances", torch.zeros(dropped, kept))
        self.register_buffer("largest_squares", torch.zeros(dropped))

    def forward(self, x: Tensor) -> Tensor:
        causes = self.causes(x)
        # In float64, the square of any float32 is finite.
        beyond = (self.residuals(x).double().square() - self.largest_squares).clamp(min=0)
        error = beyond @ self.leak_variances.double()
        deviation = (causes - self.mean).double()
        plausible = PLAUSIBLE_DEVIATIONS**2 * (self.variance + error)
        signal = self.variance + (deviation.square() - plausible).clamp(min=0)
        return causes - (deviation * error / (signal + error)).float()


def shrunk(causes: Affine, x: Array, latents: Latents, chosen: list[int]) -> Affine | Shrunk:
    """Wrap the map from x to the `chosen` latents, if the identifier gave its uncertainty."""
    dropped = [latent for latent in range(latents.z.shape[1]) if latent not in chosen]
    if not dropped or not latents.leak_variances:
        return causes
    kept_z = latents.z[:, chosen]
    dropped_z = latents.z[:, dropped]
    # A child follows its cause. That part grows with the cause, and so never swamps it.
    residuals = fit_affine(x, dropped_z - fit_affine(kept_z, dropped_z).predict(kept_z))
    leak_variances = np.array(latents.leak_variances)[np.ix_(chosen, dropped)]
    model = Shrunk(causes, residuals)
    model.mean.copy_(torch.tensor(kept_z.mean(0)))
    model.variance.copy_(torch.tensor(kept_z.var(0)))
    model.leak_variances.copy_(torch.tensor(leak_variances.T))
    # Rounded outwards, as the largest is one training row's own.
    _, largest_squares = outer_range(np.square(residuals.predict(x)))
    model.largest_squares.copy_(torch.tensor(largest_squares))
    return model
