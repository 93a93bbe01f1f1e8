"""V-REx (Krueger et al., 2021): penalise the variance of the domains' risks."""

from functools import partial

from torch import Tensor

from causalrep.baselines._annealed import AnnealedOptions, AnnealedRisk
from causalrep.core.dataset import Dataset
from causalrep.core.training import PredictorSettings
from causalrep.nn.results import Fitted
from causalrep.nn.supervised import fit_network
from causalrep.nn.train import Batch

Options = AnnealedOptions


class RiskVariance(AnnealedRisk):
    def penalty(self, outputs: Tensor, risks: Tensor, batch: Batch) -> Tensor:
        return risks.var(correction=0)


def fit(data: Dataset, options: Options, predictor: PredictorSettings, seed: int) -> Fitted:
    return fit_network(data, predictor, seed, partial(RiskVariance, options=options))
