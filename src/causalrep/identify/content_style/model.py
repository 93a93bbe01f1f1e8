"""Our content/style model of vectors: an encoder, the two-level prior, and a classifier."""

import torch
from torch import Tensor

from causalrep.identify._flows.encoder import ExactEncoder
from causalrep.identify.content_style.encoders import ChartedEncoder, NoisyEncoder
from causalrep.nn.layers import Scale, mlp
from causalrep.nn.rows import Batch
from causalrep.nn.storable import Storable
from causalrep.nn.two_level_prior import TwoLevelPrior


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
        self.prior = TwoLevelPrior(content, style, classes, domains, style_flow)
        self.classifier = mlp([content, max(32, 2 * content), classes])
        self.register_buffer("log_shares", torch.zeros(classes))
        self.register_buffer("by_bayes", torch.tensor(True))

    def encode(self, x: Tensor, y: Tensor | None = None, domain: Tensor | None = None) -> Tensor:
        """Return z, which depends on x alone."""
        return self.encoder(self.scale(x))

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
