"""IRMv1 (Arjovsky et al., 2019): no domain's risk may fall if the outputs are scaled by a constant."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from causalrep.baselines._annealed import AnnealedOptions, AnnealedRisk
from causalrep.baselines._penalties import by_domain
from causalrep.core.dataset import Dataset
from causalrep.core.training import PredictorSettings
from causalrep.nn.results import Fitted
from causalrep.nn.supervised import fit_network
from causalrep.nn.train import Batch


class Options(AnnealedOptions):
    """A mean slope's square is biased in a small batch. `unbiased` multiplies the means of two halves instead."""

    unbiased: bool = True


def scale_slopes(outputs: Tensor, y: Tensor) -> Tensor:
    """∂ loss(s · output, y) / ∂s at s = 1, for each row."""
    if y.dtype == torch.int64:
        return ((outputs.softmax(1) - functional.one_hot(y, outputs.shape[1])) * outputs).sum(1)
    return 2 * ((outputs - y) * outputs).mean(1)


class InvariantRisk(AnnealedRisk):
    options: Options

    def penalty(self, outputs: Tensor, risks: Tensor, batch: Batch) -> Tensor:
        domains = by_domain(scale_slopes(outputs, batch["y"]), batch["domain"])
        return torch.stack([self._square(slopes) for slopes in domains]).mean()

    def _square(self, slopes: Tensor) -> Tensor:
        if self.options.unbiased and len(slopes) > 1:
            return slopes[::2].mean() * slopes[1::2].mean()
        return slopes.mean().square()


def fit(data: Dataset, options: Options, predictor: PredictorSettings, seed: int) -> Fitted:
    return fit_network(data, predictor, seed, partial(InvariantRisk, options=options))
