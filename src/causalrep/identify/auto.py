"""Gather every proposer's candidates for a shortcut. It judges none.

A project's own proposers are the files in `plugins/propose/`, each with `propose(data, seed)`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from causalrep.core import plugins
from causalrep.core.candidates import Candidate
from causalrep.core.comparing import Compared
from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.latents import Latents
from causalrep.core.results import Identified
from causalrep.core.training import PredictorSettings
from causalrep.identify import named, states, subspace
from causalrep.identify._surfaces import FlowSettings, count_latents
from causalrep.identify.subspace import Options as SubspaceOptions

# These bound the work of unmixing.
MOST_LATENTS = 3
MOST_ROWS = 5000
MOST_COLUMNS = 64
CLEAR = 1e-3  # The p-value from which the domains are worth unmixing.


class Options(states.BothSearches):
    """The keys of the section `identify` that the proposers read."""

    subspace: SubspaceOptions = SubspaceOptions()
    flow: FlowSettings = FlowSettings()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Return the candidates, or the states of a shortcut that the user has named."""
    if data.shortcut is not None:
        return named.identify(data, Settings(), predictor, seed)
    candidates = list(_ours(data, options, seed))
    for name in plugins.project_names(plugins.PROPOSER):
        candidates += plugins.find(plugins.PROPOSER, name).run(data, seed)
    return Identified(replace(_latents(data, options.flow, seed), candidates=candidates))


def _ours(data: Dataset, options: Options, seed: int) -> Iterator[Candidate]:
    if data.is_image and data.classes:
        from causalrep.identify import contrast  # Here, as tables need no torch.

        yield from contrast.propose(data, options, seed)
        return
    directions = [] if data.is_image else list(subspace.propose(data, options.subspace, seed))
    single = [each for each in directions if each.patterns.shape[1] == 1]
    yield from states.propose(data, options.states, seed, hints=single)
    yield from directions


def _latents(data: Dataset, settings: FlowSettings, seed: int) -> Latents:
    """Unmix the measurements as `icrl` does, if they lie on a surface of a few dimensions.

    Each set of those latents is then a candidate. Unlike a direction, a latent may be curved.
    """
    none = Latents(np.empty((len(data), 0), np.float32))
    if data.is_image or not 2 < len(data.measurements) == data.shape[0] <= MOST_COLUMNS:
        return none
    rows = Compared.of(data, MOST_ROWS, seed)
    if not rows.can_compare or not rows.data.validation.any():
        return none
    if rows.slopes_differ(rows.y, rows.centred(rows.x.astype(np.float64))).p_value() > CLEAR:
        return none
    count = count_latents(rows.data, MOST_LATENTS)
    if not 2 <= count <= min(MOST_LATENTS, data.shape[0] - 1):
        return none
    from causalrep.identify.unmixing import fit_unmixing  # Here, as most tables need no torch.
    from causalrep.nn.rows import apply

    sample = data.sample(MOST_ROWS, seed)
    found = fit_unmixing(sample, settings.model_copy(update={"latents": count}), seed)
    z = apply(found.model.encode, data.x, np.zeros(len(data)), data.domain)
    return replace(found.latents, z=z, warnings=[])
