"""Our content/style identifier: z = [content, style], and a classifier on content.

It has the paper's prior, p(content | y) p(style | y, domain), and a form for each kind of x.

- Vectors: an encoder that is fitted by likelihood. Flexible priors can explain away a wrong
  encoder, so the latents are first found under Gaussian priors, and the paper's flows join last.
- A backbone's features: a linear model in closed form, as classes are nearly linear there.
- Images: the paper's VAE, anchored by the style states that `contrast` finds. Two domains are far
  too few for the theorem, so likelihood alone leaves style in the content block. The style block
  must name its state, a picture decoded with another's style must show that other's state, and
  balancing leaves the classifier no use for it.
"""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrep.core.balancing import BalanceSettings, balance
from causalrep.core.config import Count, NonNegative, Positive, Probability, Settings
from causalrep.core.dataset import Array, Dataset
from causalrep.core.latents import Latents
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import History, Identified
from causalrep.core.suits import CLASSES
from causalrep.core.training import PredictorSettings
from causalrep.identify._autoencoder import ChartedEncoder, NoisyEncoder, find_encoder
from causalrep.identify._conditions import check_blocks, variability_warnings
from causalrep.identify.contrast import DomainContrast, find_states
from causalrep.identify.deep_flow import Budget, ExactEncoder, SearchSettings, Sizes, map_x, thinned
from causalrep.identify.states import ContrastSettings
from causalrep.identify.two_level_vae import TwoLevelVAESettings, build_vae, identified, train_vae
from causalrep.nn.layers import Scale, mlp
from causalrep.nn.linear_blocks import LinearBlocks
from causalrep.nn.rows import Batch, apply, batch_loss, batches, prediction_loss, row_losses, seeded
from causalrep.nn.storable import Storable
from causalrep.nn.two_level_prior import TwoLevelPrior
from causalrep.train.loop import train

SUITS = CLASSES

SWAPS = 16  # Pictures of each batch that are decoded with another's style.


class ContentStyleSettings(SearchSettings):
    """Settings of our content/style model on vectors.

    Parameters
    ----------
    content, style : int, default=2
        The sizes of the two blocks.
    style_flow : {"spline", "sigmoidal"}, default="spline"
        The flow in the prior of style.
    autoencoder_restarts : int, default=8
        How many linear views are tried as the autoencoder's start, where x spans more dimensions
        than z.
    depths, restarts, steps, learning_rate
        The search for an invertible encoder, as in `SearchSettings`.
    """

    content: Count = 2
    style: Count = 2
    style_flow: Literal["spline", "sigmoidal"] = "spline"
    autoencoder_restarts: Count = 8


class LinearBlockSettings(Settings):
    """Settings of our content/style model on a backbone's features.

    Content has one dimension fewer than there are classes.

    Parameters
    ----------
    style : int, default=4
        The size of the style block.
    shrinkage : float, default=0.5
        How far the covariance within a class is pulled towards a sphere.
    shift : float, default=0.5
        How much a new domain is expected to move a class, in units of how much the training
        domains do.
    """

    style: Count = 4
    shrinkage: Probability = 0.5
    shift: NonNegative = 0.5


class AnchoredSettings(Settings):
    """Settings of our content/style model on images. `two_level_vae` sets its blocks and flows.

    Parameters
    ----------
    alpha : float, default=0.0003
        The weight of the VAE's loss beside the classifier's.
    beta : float, default=1.0
        The weight of the KL divergence within the VAE's loss.
    swap : float, default=30.0
        The weight, also within the VAE's loss, on a picture showing the style that it is given.
    balance : BalanceSettings
        How the classifier is balanced against the style state.
    """

    alpha: Positive = 0.0003
    beta: NonNegative = 1.0
    swap: NonNegative = 30.0
    balance: BalanceSettings = BalanceSettings()


class Options(SharedOptions):
    """The keys of the section `identify` that this identifier reads."""

    content_style: ContentStyleSettings = ContentStyleSettings()
    linear_blocks: LinearBlockSettings = LinearBlockSettings()
    anchored: AnchoredSettings = AnchoredSettings()
    contrast: ContrastSettings = ContrastSettings()
    two_level_vae: TwoLevelVAESettings = TwoLevelVAESettings()


class ContentStyleModel(Storable, name="content_style"):
    """Encodes x as z = [content, style], and classifies from content alone.

    It classifies by Bayes' rule if `by_bayes` is set, and otherwise by a small network.
    """

    log_shares: Tensor
    by_bayes: Tensor

    def __init__(
        self,
        scale: Scale,
        encoder: ExactEncoder | ChartedEncoder | NoisyEncoder,
        content: int,
        style: int,
        classes: int,
        domains: int,
        style_flow: str = "spline",
    ) -> None:
        super().__init__()
        self.scale = scale
        self.encoder = encoder
        self.content_size = content
        self.latents = content + style
        self.prior = TwoLevelPrior(content, style, classes, domains, style_flow)
        self.classifier = mlp([content, max(32, 2 * content), classes])
        self.register_buffer("log_shares", torch.zeros(classes))
        self.register_buffer("by_bayes", torch.tensor(True))

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return z, which depends on x alone."""
        return self.encoder(self.scale(x))

    def decode(self, z: Tensor) -> Tensor:
        return self.scale.inverse(self.encoder.decode(z))

    def content(self, x: Tensor) -> Tensor:
        """Return the content block of z."""
        return self.encode(x)[:, : self.content_size]

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits of the classes."""
        classify = self.bayes if self.by_bayes else self.classifier
        return classify(self.content(x))

    def bayes(self, content: Tensor) -> Tensor:
        """Return log p(y | content), where p(y | content) ∝ p(content | y) p(y)."""
        classes = len(self.log_shares)
        labels = torch.arange(classes, device=content.device).repeat(len(content))
        log_density = self.prior.content(content.repeat_interleave(classes, dim=0), labels)
        return (log_density.view(-1, classes) + self.log_shares).log_softmax(1)

    def terms(self, batch: Batch, gaussian: bool = False) -> dict[str, Tensor]:
        """Return −log p(x | y, domain), or a bound on it, as named terms.

        `gaussian` leaves out the prior's flows, which are slow.
        """
        prior = self.prior.gaussian if gaussian else self.prior
        return self.encoder.terms(
            self.scale(batch["x"]), lambda z: prior(z, batch["y"], batch["domain"])
        )


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Recover a content block and a style block, and fit a classifier on content."""
    if predictor.network.trunk == "features":
        return fit_features(data, options.linear_blocks)
    if data.is_image:
        return fit_anchored(data, options, predictor, seed)
    return fit_vectors(data, options.content_style, seed)


def balanced_vae(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Train the paper's VAE as it is, on rows that are balanced against the style states."""
    found = find_states(data, options.contrast, seed).latents
    balanced = balance(data, found.z[:, 0], options.anchored.balance)
    trained = train_vae(data, options.two_level_vae, predictor.network, seed, **balanced.columns)
    return replace(identified(data, *trained), weights=balanced.weights)


def fit_features(data: Dataset, settings: LinearBlockSettings) -> Identified:
    """Find content and style as linear functions of the features."""
    model = LinearBlocks.fit(data, settings.style, settings.shrinkage, settings.shift)
    warnings = variability_warnings(data, settings.style)
    latents = Latents(
        apply(model.encode, data.x), content=model.content_size, linear=True, warnings=warnings
    )
    return Identified(latents, model, History())


def fit_vectors(data: Dataset, settings: ContentStyleSettings, seed: int) -> Identified:
    """Find z = [content, style], fit the two-level prior to it, and classify from content."""
    check_blocks(data, settings.content, settings.style)
    fitting, validation = batches(data)
    budget = Budget(settings, len(fitting["y"]))
    scale = Scale(data.shape).fit(data.x[~data.validation])
    scaled = (map_x(scale, fitting), map_x(scale, validation))
    sizes = Sizes(settings.content, settings.style, len(data.classes), len(data.domains))
    with seeded(seed):
        encoder, notes = find_encoder(sizes, *scaled, budget, settings.autoencoder_restarts)
        model = ContentStyleModel(scale, encoder, *sizes, settings.style_flow)
        history = _train_jointly(model, fitting, thinned(validation), budget)
        notes["classifier"] = _fit_classifier(model, fitting, validation, budget)
    latents = Latents(
        apply(model.encode, data.x),
        content=settings.content,
        linear=isinstance(encoder, ExactEncoder) and encoder.flow.depth == 0,
        warnings=variability_warnings(data, settings.style),
        notes=notes,
    )
    return Identified(latents, model.eval(), history)


def _train_jointly(
    model: ContentStyleModel, fitting: Batch, validation: Batch, budget: Budget
) -> History:
    """Train the encoder and the prior together, at the end with the prior's flows."""
    with torch.no_grad():
        model.prior.start(model.encode(fitting["x"]), fitting["y"], fitting["domain"])
    if isinstance(model.encoder, ChartedEncoder):
        stage = budget.stage(steps=3, batch_size=256, rate=0.16, weight_decay=0.02)
        train(model, partial(model.terms, gaussian=True), fitting, validation, stage)
    stage = budget.stage(steps=0.5, batch_size=512, rate=0.04)
    return train(model, model.terms, fitting, validation, stage)


def _fit_classifier(
    model: ContentStyleModel, fitting: Batch, validation: Batch, budget: Budget
) -> str:
    """Train the network on content, and use it only if it beats Bayes' rule on validation rows.

    Returns which of the two the model now uses: "network" or "bayes".
    """
    counts = fitting["y"].bincount(minlength=len(model.log_shares)) + 0.5
    model.log_shares.copy_((counts / counts.sum()).log())
    with torch.no_grad():
        fitting = {"content": model.content(fitting["x"]), "y": fitting["y"]}
        validation = {"content": model.content(validation["x"]), "y": validation["y"]}

    def network_loss(batch: Batch) -> Batch:
        logits = model.classifier(batch["content"])
        return {"y": functional.cross_entropy(logits, batch["y"], reduction="none")}

    def bayes_loss(batch: Batch) -> Batch:
        log_probabilities = model.bayes(batch["content"])
        return {"y": functional.nll_loss(log_probabilities, batch["y"], reduction="none")}

    stage = budget.stage(steps=0.7, batch_size=256, rate=0.4)
    history = train(model.classifier, network_loss, fitting, validation, stage)
    model.by_bayes.fill_(bool(row_losses(bayes_loss, validation).mean() <= history.best))
    return "bayes" if model.by_bayes else "network"


class StateClassifier:
    """Gives the logits of a picture's style state, in a form that passes gradients to the picture.

    They are its squared distances to each state's mean, negated, among the frozen contrast
    network's logits. Unlike that network's probabilities, those do not saturate.
    """

    def __init__(self, model: DomainContrast, x: Array, states: Array) -> None:
        self.model = model.requires_grad_(False)
        logits = apply(model.logits, x)
        means = [
            logits[states == state].mean(0) if state in states else logits.mean(0)
            for state in range(states.max() + 1)
        ]
        self.means = torch.from_numpy(np.stack(means))
        self.variance = float(logits.var(0).sum()) + 1e-12

    def __call__(self, x: Tensor) -> Tensor:
        return -(self.model.logits(x)[:, None] - self.means).square().sum(2) / self.variance


def fit_anchored(
    data: Dataset, settings: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Find the style states, and train the VAE and its classifier around them."""
    anchored = settings.anchored
    found = find_states(data, settings.contrast, seed)
    states = found.latents.z[:, 0]
    balanced = balance(data, states, anchored.balance)
    classify_state = StateClassifier(found.model.contrast, data.x, states)
    with seeded(seed):
        model = build_vae(data, settings.two_level_vae, predictor.network)
        anchor = nn.Linear(model.sizes[1], int(states.max()) + 1)

        def loss(batch: Batch) -> Batch:
            terms, z = model.loss(batch, anchored.alpha, anchored.beta)
            content, style = z.split(model.sizes, 1)
            swapped = model.decode(torch.cat([content, style.roll(1, 0)], 1)[:SWAPS].detach())
            swapped_states = batch["state"].roll(1)[:SWAPS]
            anchor_loss = prediction_loss(anchor(style), batch["state"])
            swap_loss = prediction_loss(classify_state(swapped), swapped_states).mean()
            swap_weight = anchored.alpha * anchored.swap
            return terms | {"anchor": anchor_loss, "swap": swap_weight * swap_loss}

        def criterion(batch: Batch) -> Batch:
            return {"classification": batch_loss(model(batch["x"]), batch)}

        rows = batches(data, state=states, **balanced.columns)
        history = train(nn.ModuleList([model, anchor]), loss, *rows, predictor.train, criterion)
    result = identified(data, model, history)
    notes = found.latents.notes | {"effective_rows": balanced.effective_rows}
    return replace(result, latents=replace(result.latents, notes=notes), weights=balanced.weights)
