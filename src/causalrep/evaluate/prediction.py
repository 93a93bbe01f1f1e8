"""MSE or accuracy in each domain."""

from collections.abc import Mapping

import numpy as np

from causalrep.core.dataset import Array

RESERVED = ("train", "test", "worst")


def split_name(domain: str) -> str:
    """A test domain's name in the metrics. The prefix is repeated as needed, so two domains never share one."""
    bare = domain
    while bare.startswith("domain_"):
        bare = bare.removeprefix("domain_")
    return f"domain_{domain}" if bare in RESERVED else domain


def prediction_scores(train: Array, test: Mapping[str, Array], categorical: bool) -> dict[str, dict[str, float]]:
    """Metric → split → figure, from the row errors of held-out training rows and of each test domain."""
    errors = {split_name(domain): float(rows.mean()) for domain, rows in test.items()}
    summary = {"test": float(np.mean(list(errors.values()))), "worst": max(errors.values())}
    splits = {"train": float(train.mean()), **errors, **summary}
    return {"accuracy": {name: 1 - error for name, error in splits.items()}} if categorical else {"mse": splits}
