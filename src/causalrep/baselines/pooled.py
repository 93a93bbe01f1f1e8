"""Empirical risk minimisation (ERM; Vapnik, 1991): lower the mean loss of the training rows."""

from causalrep.core.config import Count, Settings
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.results import Fitted
from causalrep.core.training import PredictorSettings
from causalrep.nn.predictor import guard
from causalrep.train.supervised import fit_network


class ERM:
    """ERM on the pooled training domains."""

    STACKS = True

    @staticmethod
    def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
        return fit_network(data, predictor, seed)


class OracleERM(ERM):
    """ERM on a view that no method has: the true cause, the true content, or the image in grey."""

    ORACLE = True


class GuardedERM:
    """ERM behind the same support guard as `icrl`, to show how much of a gain is the guard's."""

    STACKS = True

    @staticmethod
    def fit(data: Dataset, options: Settings, predictor: PredictorSettings, seed: int) -> Fitted:
        return guard(fit_network(data, predictor, seed), data)


class SingleDomainERM:
    """ERM on one training domain alone."""

    class Options(Settings):
        domain: Count = 1  # The training domains count from 1.

    @staticmethod
    def fit(data: Dataset, options: Options, predictor: PredictorSettings, seed: int) -> Fitted:
        if options.domain > len(data.domains):
            raise ConfigError(
                f"domain is {options.domain}, but there are {len(data.domains)} training domains."
            )
        return fit_network(data.take(data.domain == options.domain - 1), predictor, seed)
