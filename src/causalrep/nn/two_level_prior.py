"""The prior of the content/style paper: p(z | y, domain) = p(content | y) p(style | y, domain).

Each factor is a normalising flow with separate parameters for each group of rows. A flow is an
nflows transform whose context is the rows' group indices, so all groups go through one call. Its
`forward` maps a middle-level latent to its high-level one, and gives log |det J| per row.
"""

import math

import torch
from nflows.transforms import (
    CompositeTransform,
    MaskedAffineAutoregressiveTransform,
    ReversePermutation,
    Transform,
)
from nflows.transforms.made import MaskedLinear
from nflows.transforms.splines import unconstrained_rational_quadratic_spline
from torch import Tensor, nn
from torch.nn import functional

# The parameter that gives a slope of 1, as nflows makes a slope by softplus(parameter) + 0.001.
UNIT_SLOPE = math.log(math.expm1(1 - 1e-3))
BINS = 8
BOUND = 5.0
SIGMOIDS = 8


class GroupAffine(Transform):
    """(z − μ[group]) / σ[group], which brings each group inside the next flow's curved range."""

    def __init__(self, groups: int, size: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(groups, size))
        self.log_scale = nn.Parameter(torch.zeros(groups, size))

    def forward(self, z: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        log_scale = self.log_scale[group]
        return (z - self.mean[group]) * (-log_scale).exp(), -log_scale.sum(1)


class GroupSpline(Transform):
    """A monotone rational-quadratic spline per group and component (Durkan et al., 2019).

    It starts as the identity, and stays the identity beyond ±5.
    """

    def __init__(self, groups: int, size: int) -> None:
        super().__init__()
        self.knots = nn.Parameter(torch.zeros(groups, size, 3 * BINS - 1))

    def forward(self, z: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        widths, heights, slopes = self.knots.index_select(0, group).split(BINS, dim=2)
        values, log_slopes = unconstrained_rational_quadratic_spline(
            z, widths, heights, slopes + UNIT_SLOPE, tail_bound=BOUND
        )
        # nflows takes NaN for a value in the tails, whose slope is 1. Training must see it as NaN.
        return values, log_slopes.masked_fill(values.isnan(), torch.nan).sum(1)


class GroupSigmoidal(Transform):
    """A deep sigmoidal flow per group and component (Huang et al., 2018).

    It maps z to logit Σₖ wₖ sigmoid(aₖ z + bₖ). Each a is positive, and the weights w sum to 1.
    The sums are taken in log space, as a sigmoid rounds to 1 a few standard deviations out.
    """

    def __init__(self, groups: int, size: int) -> None:
        super().__init__()
        self.units = nn.Parameter(torch.zeros(groups, size, 3, SIGMOIDS))
        # Equal units would get equal gradients for ever, so they start a little apart.
        self.units.data[:, :, 1] = torch.linspace(-0.1, 0.1, SIGMOIDS)

    def forward(self, z: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        log_a, b, logits = self.units.index_select(0, group).unbind(2)
        log_w = logits.log_softmax(2)
        inner = log_a.exp() * z[..., None] + b
        log_sigmoid = functional.logsigmoid(inner)
        log_complement = functional.logsigmoid(-inner)
        log_sum = (log_w + log_sigmoid).logsumexp(2)
        log_one_minus_sum = (log_w + log_complement).logsumexp(2)
        log_sum_slope = (log_w + log_a + log_sigmoid + log_complement).logsumexp(2)
        log_slope = log_sum_slope - log_sum - log_one_minus_sum
        return log_sum - log_one_minus_sum, log_slope.sum(1)


class GroupAutoregressive(MaskedAffineAutoregressiveTransform):
    """A masked autoregressive layer per group (Papamakarios et al., 2017), at first the identity.

    It maps zᵢ to sᵢ(z₍<ᵢ₎) zᵢ + tᵢ(z₍<ᵢ₎).
    """

    def __init__(self, groups: int, size: int) -> None:
        super().__init__(size, hidden_features=1, num_blocks=0)
        # nflows' own network would share its weights among groups, and hide the group from the
        # first output.
        self.autoregressive_net = _GroupMade(groups, size)


class _GroupMade(nn.Module):
    """One masked network per group, side by side. A row switches on its group's hidden units."""

    def __init__(self, groups: int, size: int) -> None:
        super().__init__()
        hidden = groups * max(16, size)
        self.inner = MaskedLinear(
            torch.arange(1, size + 1), hidden, size, random_mask=False, is_output=False
        )
        self.outer = MaskedLinear(
            self.inner.degrees, 2 * size, size, random_mask=False, is_output=True, bias=False
        )
        nn.init.zeros_(self.outer.weight)
        self.bias = nn.Parameter(torch.tensor([UNIT_SLOPE, 0.0]).repeat(groups, size))

    def forward(self, z: Tensor, group: Tensor) -> Tensor:
        groups = len(self.bias)
        # tanh is bounded, so that far rows stay finite.
        hidden = self.inner(z).tanh().unflatten(1, (groups, -1))
        in_group = functional.one_hot(group, groups)[..., None]
        return self.outer((hidden * in_group).flatten(1)) + self.bias[group]


STYLE_FLOWS = {"spline": GroupSpline, "sigmoidal": GroupSigmoidal}


def standard_normal(values: Tensor, dim: int = -1) -> Tensor:
    """Return log N(values; 0, I), over one dimension."""
    return -0.5 * (values.square().sum(dim) + values.shape[dim] * math.log(2 * math.pi))


class FlowPrior(nn.Module):
    """A normalising flow for each group: log p(z | group) = log N(f(z); 0, I) + log |det J_f|.

    f standardises the group, and then applies the `nonlinear` transforms.
    """

    def __init__(self, groups: int, size: int, nonlinear: list[Transform]) -> None:
        super().__init__()
        self.flow = CompositeTransform([GroupAffine(groups, size), *nonlinear])

    @property
    def affine(self) -> GroupAffine:
        return self.flow._transforms[0]

    def forward(self, z: Tensor, group: Tensor) -> Tensor:
        high, log_det = self.flow(z, group)
        return standard_normal(high) + log_det

    def gaussian(self, z: Tensor, group: Tensor) -> Tensor:
        """Return the log density of the affine part alone: a diagonal Gaussian per group."""
        high, log_det = self.affine(z, group)
        return standard_normal(high) + log_det

    @torch.no_grad()
    def start(self, z: Tensor, group: Tensor) -> None:
        """Set each group's mean and scale from its rows. The pooled variance counts as one more."""
        members = nn.functional.one_hot(group, len(self.affine.mean)).T.to(z.dtype)
        count = members.sum(1, keepdim=True)
        mean = members @ z / count.clamp(min=1)
        squares = (z - mean[group]).square()
        variance = (members @ squares + squares.mean(0)) / (count + 1)
        self.affine.mean.copy_(mean)
        self.affine.log_scale.copy_((variance + 1e-8).log() / 2)


class TwoLevelPrior(nn.Module):
    """An autoregressive flow per label, and a component-wise monotone one per (label, domain)."""

    def __init__(
        self, content: int, style: int, classes: int, domains: int, style_flow: str
    ) -> None:
        super().__init__()
        self.sizes = [content, style]
        self.domains = domains
        content_layers = [
            GroupAutoregressive(classes, content),
            ReversePermutation(content),
            GroupAutoregressive(classes, content),
        ]
        self.content = FlowPrior(classes, content, content_layers)
        groups = classes * domains
        self.style = FlowPrior(groups, style, [STYLE_FLOWS[style_flow](groups, style)])

    def forward(self, z: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        """Return log p(z | y, domain), per row."""
        content, style = z.split(self.sizes, dim=1)
        return self.content(content, y) + self.style(style, self._style_group(y, domain))

    def gaussian(self, z: Tensor, y: Tensor, domain: Tensor) -> Tensor:
        """Return the same while the flows are still the identity, at a fraction of the cost."""
        content, style = z.split(self.sizes, dim=1)
        group = self._style_group(y, domain)
        return self.content.gaussian(content, y) + self.style.gaussian(style, group)

    def start(self, z: Tensor, y: Tensor, domain: Tensor) -> None:
        """Match each group's mean and scale to these latents."""
        content, style = z.split(self.sizes, dim=1)
        self.content.start(content, y)
        self.style.start(style, self._style_group(y, domain))

    def _style_group(self, y: Tensor, domain: Tensor) -> Tensor:
        return y * self.domains + domain
