"""Baselines that ask one network to do alike in every domain, in its risks or its gradients.

R_e is the risk of domain e: the mean loss of its rows in the batch. A batch is drawn from the
pooled rows, so a small domain has few in it.

EQRM, Fishr and AND-mask default to DomainBed's values, but for shorter warm-ups. Where DomainBed
resets Adam after a warm-up, or lowers the rate, we keep the one loop with its clipping and decay.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import torch
from pydantic import Field
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from torch import Tensor
from torch.nn import functional

from causalrep.core.config import Fraction, Natural, NonNegative, Probability, Settings
from causalrep.core.dataset import Dataset
from causalrep.core.results import Fitted
from causalrep.core.training import PredictorSettings
from causalrep.nn.predictor import Network
from causalrep.nn.rows import Batch, batch_loss, prediction_loss
from causalrep.train.supervised import PenalisedRisk, fit_network


class Objective(PenalisedRisk):
    """A baseline that is an objective for the shared network. A subclass gives `forward`."""

    def __init__(self, network: Network, options: Any, domains: int) -> None:
        super().__init__(network)
        self.options = options
        self.domains = domains

    @classmethod
    def fit(cls, data: Dataset, options: Any, predictor: PredictorSettings, seed: int) -> Fitted:
        objective = partial(cls, options=options, domains=len(data.domains))
        return fit_network(data, predictor, seed, objective)

    def domain_risks(self, batch: Batch) -> Tensor:
        """Return the risk of each domain that is present in the batch."""
        risks = by_domain(self.plain(batch)["risk"], batch["domain"])
        return torch.stack([rows.mean() for rows in risks])


def by_domain(values: Tensor, domain: Tensor) -> list[Tensor]:
    """Return the rows of each domain that is present in the batch."""
    return [values[domain == index] for index in domain.unique()]


class MinMax(Objective):
    """Robust min-max, as in the ICRL paper's Tables 2 and 3: minimise max_e R_e."""

    def forward(self, batch: Batch) -> Batch:
        return {"worst": self.domain_risks(batch).max()}


class GroupDRO(Objective):
    """Group DRO (Sagawa et al., 2020): minimise Σ q_e R_e, with q_e ∝ q_e exp(step_size · R_e)."""

    class Options(Settings):
        step_size: NonNegative = 0.01

    def __init__(self, network: Network, options: Options, domains: int) -> None:
        super().__init__(network, options, domains)
        self.log_weights = torch.zeros(domains)

    def forward(self, batch: Batch) -> Batch:
        present = batch["domain"].unique()
        risks = self.domain_risks(batch)
        self.log_weights[present] += self.options.step_size * risks.detach()
        return {"weighted": self.log_weights[present].softmax(0) @ risks}


class EQRM(Objective):
    """EQRM (Eastwood et al., 2022): minimise a high quantile of the risk over domains.

    The training domains' risks are taken as draws from a distribution, which is estimated with
    Gaussian kernels. Its quantile is a risk that a new domain will probably stay below.
    """

    class Options(Settings):
        quantile: Fraction = 0.75  # The paper's α.
        warmup: Natural = 100  # So many first steps minimise the mean risk.

    steps = 0

    def forward(self, batch: Batch) -> Batch:
        risks = self.domain_risks(batch)
        self.steps += 1
        # A risk that is not finite goes on to the training loop, which reports it.
        if self.steps <= self.options.warmup or not torch.isfinite(risks).all():
            return {"risk": risks.mean()}
        return {"risk": risk_quantile(risks, self.options.quantile)}


def risk_quantile(risks: Tensor, level: float) -> Tensor:
    """Return a quantile of the kernel density estimate of some risks, with its gradient.

    The bandwidth is the normal reference rule's: 1.06 standard deviations times n^(−1/5).
    """
    if risks.max() == risks.min():
        return risks.mean()
    bandwidth = 1.06 * risks.double().std() * len(risks) ** -0.2
    # In bandwidths from the mean, the search for the quantile is the same at any scale.
    centres = ((risks.double() - risks.double().mean()) / bandwidth).detach()
    points = centres.numpy()
    lowest = points.min() + ndtri(level) - 1
    highest = points.max() + ndtri(level) + 1
    quantile = brentq(lambda value: ndtr(value - points).mean() - level, lowest, highest)
    # Each risk plus its distance to the quantile is the quantile. By the implicit function
    # theorem, weighting these by each kernel's density there also gives the right gradient.
    distances = quantile - centres
    weights = (-distances.square() / 2).softmax(0)
    return (weights @ (risks + bandwidth * distances)).to(risks.dtype)


class Annealed(Objective):
    """The loss (mean R_e + l2 ‖θ‖² + λ penalty) / max(λ, 1), in which λ ≤ 1 during a warm-up.

    The division keeps the gradients in range.
    """

    STACKS = True

    class Options(Settings):
        penalty: NonNegative = 100.0  # λ.
        warmup: Natural = 190  # In steps.
        l2: NonNegative = 0.0

    steps: Tensor

    def __init__(self, network: Network, options: Options, domains: int) -> None:
        super().__init__(network, options, domains)
        self.register_buffer("steps", torch.tensor(0))

    def penalty(self, outputs: Tensor, risks: Tensor, membership: Tensor, batch: Batch) -> Tensor:
        """Return one value per domain, given the rows' outputs and the domains' risks."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Batch:
        warmed_up = self.steps >= self.options.warmup
        weight = torch.where(warmed_up, self.options.penalty, min(self.options.penalty, 1.0))
        self.steps.add_(1)
        outputs = self.network.head(self.network.features(batch["x"]))
        membership = (torch.arange(self.domains)[:, None] == batch["domain"]).float()
        risks = domain_means(prediction_loss(outputs, batch["y"]), membership)
        penalties = self.penalty(outputs, risks, membership, batch)
        terms = {
            "risk": mean_over_domains(risks, membership),
            "penalty": weight * mean_over_domains(penalties, membership),
        }
        if self.options.l2:
            squares = [parameter.square().sum() for parameter in self.parameters()]
            terms["l2"] = self.options.l2 * torch.stack(squares).sum()
        return {name: term / weight.clamp(min=1) for name, term in terms.items()}


def domain_means(values: Tensor, membership: Tensor) -> Tensor:
    """Return each domain's mean over its rows, or 0 if the batch has none.

    `membership` is (domain, row): 1 where the row is of the domain, and else 0. With it no shape
    depends on the batch's values, so seeds can train as one model.
    """
    return (membership * values).sum(1) / membership.sum(1).clamp(min=1)


def mean_over_domains(values: Tensor, membership: Tensor) -> Tensor:
    """Return the mean of one value per domain, over the domains that are in the batch."""
    present = membership.amax(1)
    return (values * present).sum() / present.sum()


class VREx(Annealed):
    """V-REx (Krueger et al., 2021): the penalty is the variance of R_e over the domains."""

    def penalty(self, outputs: Tensor, risks: Tensor, membership: Tensor, batch: Batch) -> Tensor:
        return (risks - mean_over_domains(risks, membership)).square()


class IRM(Annealed):
    """IRMv1 (Arjovsky et al., 2019): the penalty is (∂ R_e(s · outputs) / ∂s)² at s = 1."""

    class Options(Annealed.Options):
        # Multiply the mean slopes of two halves of the rows. A square is biased in a small batch.
        unbiased: bool = True

    def penalty(self, outputs: Tensor, risks: Tensor, membership: Tensor, batch: Batch) -> Tensor:
        slopes = scale_slopes(outputs, batch["y"])
        if not self.options.unbiased:
            return domain_means(slopes, membership).square()
        odd_rows = membership * (membership.cumsum(1) % 2)
        even_rows = membership - odd_rows
        return domain_means(slopes, odd_rows) * domain_means(slopes, even_rows)


def scale_slopes(outputs: Tensor, y: Tensor) -> Tensor:
    """Return ∂ loss(s · output, y) / ∂s at s = 1, for each row."""
    if y.dtype == torch.int64:
        return ((outputs.softmax(1) - functional.one_hot(y, outputs.shape[1])) * outputs).sum(1)
    return 2 * ((outputs - y) * outputs).mean(1)


class ANDMask(Objective):
    """AND-mask (Parascandolo et al., 2021): move a weight only if all ∇R_e agree in its sign.

    What one domain alone can teach is then never learned.
    """

    class Options(Settings):
        # The paper's τ: the least size of the gradients' mean sign. At 0 nothing is masked.
        agreement: Probability = 1.0

    def forward(self, batch: Batch) -> Batch:
        risks = self.domain_risks(batch)
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        of_domains = [
            torch.autograd.grad(risk, parameters, retain_graph=True, materialize_grads=True)
            for risk in risks
        ]
        loss = risks.mean().detach()
        for parameter, *gradients in zip(parameters, *of_domains, strict=True):
            # A term whose value is 0, and whose gradient in this parameter is the masked one.
            masked = masked_mean(gradients, self.options.agreement)
            term = (parameter - parameter.detach()) * masked
            loss = loss + term.sum().to(loss.device)
        return {"risk": loss}


def masked_mean(gradients: Sequence[Tensor], agreement: float) -> Tensor:
    """Return the mean of the domains' gradients where they agree, and 0 elsewhere.

    As in the paper, it is divided by the share of entries that pass, so that a wide layer of which
    most is masked still learns.
    """
    stacked = torch.stack(list(gradients))
    passes = stacked.sign().mean(0).abs() >= agreement
    return stacked.mean(0) * passes * passes.numel() / passes.sum().clamp(min=1)


class Fishr(Objective):
    """Fishr (Ramé et al., 2022): match the variances of the rows' gradients across domains.

    The penalty is the mean squared distance of the domains' variances from their mean. As in the
    paper's DomainBed experiments, the gradients are those of the last layer alone.
    """

    class Options(Settings):
        penalty: NonNegative = 1000.0
        warmup: Natural = 100  # The steps before the penalty starts.
        decay: Annotated[NonNegative, Field(lt=1)] = 0.95  # Of the variances' moving average.

    def __init__(self, network: Network, options: Options, domains: int) -> None:
        super().__init__(network, options, domains)
        self.steps = 0
        self.averages: dict[int, Tensor] = {}

    def forward(self, batch: Batch) -> Batch:
        features = self.network.features(batch["x"])
        outputs = self.network.head(features)
        risks = batch_loss(outputs, batch)
        (slopes,) = torch.autograd.grad(risks.sum(), outputs, create_graph=True)
        for domain in batch["domain"].unique().tolist():
            rows = batch["domain"] == domain
            if rows.sum() > 1:
                self._update_average(domain, gradient_variances(features[rows], slopes[rows]))
        self.steps += 1
        terms = {"risk": risks}
        if self.steps > self.options.warmup and self.averages:
            # The paper divides by 1 − decay, so that the gradient does not depend on the decay.
            variances = torch.stack(list(self.averages.values())) / (1 - self.options.decay)
            terms["penalty"] = self.options.penalty * variances.var(0, correction=0).mean()
        self.averages = {domain: values.detach() for domain, values in self.averages.items()}
        return terms

    def _update_average(self, domain: int, variances: Tensor) -> None:
        decay = self.options.decay
        self.averages[domain] = decay * self.averages.get(domain, 0.0) + (1 - decay) * variances


def gradient_variances(features: Tensor, slopes: Tensor) -> Tensor:
    """Return the variance over rows of the gradient in each weight and bias of a linear layer.

    `features` are its inputs, and `slopes` the gradient of each row's loss in its outputs. A row's
    gradient is their outer product, so its moments need no array per row. The result is
    (outputs, features + 1), with the biases last.
    """
    inputs = functional.pad(features, (0, 1), value=1.0)
    mean = slopes.T @ inputs / len(inputs)
    mean_square = slopes.square().T @ inputs.square() / len(inputs)
    return mean_square - mean.square()
