"""Our content/style identifier for vectors: the paper's priors, and an encoder fit by likelihood.

Flexible priors can explain away a wrong encoder, so the latents are first found under Gaussian
priors. The paper's flows join last, starting from the identity.
"""

from functools import partial

import torch
from torch.nn import functional

from causalrep.core.dataset import Dataset
from causalrep.core.latents import Latents
from causalrep.core.results import History, Identified
from causalrep.identify._flows.budget import Budget, thinned
from causalrep.identify._flows.encoder import ExactEncoder
from causalrep.identify._flows.search import Sizes, map_x
from causalrep.identify._variability import check_blocks, variability_warnings
from causalrep.identify.content_style.encoders import ChartedEncoder
from causalrep.identify.content_style.model import ContentStyleModel
from causalrep.identify.content_style.settings import ContentStyleSettings
from causalrep.identify.content_style.starts import find_encoder
from causalrep.nn.layers import Scale
from causalrep.nn.rows import Batch, apply, batches, row_losses, seeded
from causalrep.train.loop import train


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
        history = _refine(model, fitting, thinned(validation), budget)
        notes["classifier"] = _fit_classifier(model, fitting, validation, budget)
    latents = Latents(
        apply(model.encode, data.x),
        content=settings.content,
        linear=isinstance(encoder, ExactEncoder) and encoder.flow.depth == 0,
        warnings=variability_warnings(data, settings.style),
        notes=notes,
    )
    return Identified(latents, model.eval(), history)


def _refine(model: ContentStyleModel, fitting: Batch, validation: Batch, budget: Budget) -> History:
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
