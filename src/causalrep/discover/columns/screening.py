"""What can be told of a table's columns before any regression."""

import numpy as np

from causalrep.core.dataset import Array, Dataset

# A column, or the target, tells of a domain only if so many rows there depart from its usual value.
FEWEST_DEPARTURES = 5


def varies_in(values: Array, domain: Array) -> Array:
    """Mark, as (domains, columns), where a column has enough rows that are not its median."""
    by_domain = np.split(values[np.argsort(domain)], np.cumsum(np.bincount(domain))[:-1])
    departures = [
        (rows != np.quantile(rows, 0.5, axis=0, method="lower")).sum(0) for rows in by_domain
    ]
    return np.array(departures) >= FEWEST_DEPARTURES


def constant_in_each_domain(data: Dataset) -> list[str]:
    """List the columns that differ between domains and within none, such as a hospital's beds."""
    _, first, domain = np.unique(data.domain, return_index=True, return_inverse=True)
    is_constant = (data.x == data.x[first][domain]).all(0)
    differs = (data.x[first] != data.x[0]).any(0)
    return [
        name
        for name, parts in data.groups.items()
        if is_constant[parts].all() and differs[parts].any()
    ]


def most_telling(data: Dataset, names: list[str], targets: Array, most_terms: int) -> list[str]:
    """Return as many of the named columns as fit into a regression, in their own order.

    Those are picked that go most with the target within domains, whatever the sign in each. A
    shortcut that matters is among them.
    """
    groups = data.groups
    if sum(len(groups[name]) for name in names) <= most_terms:
        return names
    excess = np.zeros(data.shape[0])
    for domain in np.unique(data.domain):
        rows = data.domain == domain
        x = data.x[rows] - data.x[rows].mean(0)
        y = targets[rows] - targets[rows].mean(0)
        scale = np.outer(np.einsum("ij,ij->j", x, x, dtype=np.float64), y.var(0))
        statistics = np.square(x.T @ y.astype(x.dtype), dtype=np.float64) / (scale + 1e-30)
        excess += (statistics - (scale > 0)).sum(1)
    ranked = sorted(names, key=lambda name: -excess[groups[name]].sum() / len(groups[name]) ** 0.5)
    widths = np.cumsum([len(groups[name]) for name in ranked])
    picked = set(ranked[: max(int(np.sum(widths <= most_terms)), 1)])
    return [name for name in names if name in picked]
