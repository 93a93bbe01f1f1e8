"""Style by domain contrast: given y, whatever in x tells the domains apart is style.

States that the user has named come first, and then those that a linear classifier can read. Only
if there are neither are networks trained, which also find a texture, or a mark that moves about.
"""

from dataclasses import replace

from causalrep.core import states as keys
from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.plugins import SharedOptions
from causalrep.core.results import Identified
from causalrep.core.suits import CLASSES
from causalrep.core.training import PredictorSettings
from causalrep.identify import named
from causalrep.identify import states as linear_search
from causalrep.identify.contrast.settings import ContrastSettings
from causalrep.identify.contrast.states import find_states
from causalrep.identify.states.links import link_test

SUITS = CLASSES


class Options(SharedOptions):
    """The keys of the section `identify` that this identifier reads."""

    contrast: ContrastSettings = ContrastSettings()
    states: linear_search.Options = linear_search.Options()


def identify(
    data: Dataset, options: Options, predictor: PredictorSettings, seed: int
) -> Identified:
    """Give each row a style state."""
    if data.shortcut is not None:
        return named.identify(data, Settings(), predictor, seed)
    search = options.states
    # Whoever changes the bound of `contrast` means all of its states, however they are found.
    if options.contrast.max_states != ContrastSettings().max_states:
        search = search.model_copy(update={"max_states": options.contrast.max_states})
    linear = linear_search.identify(data, search, predictor, seed)
    if keys.LINK_EFFECT in linear.latents.notes:
        return linear
    found = find_states(data, options.contrast, seed)
    # The networks were fitted to the domains, so only the validation rows can test them.
    held = data.validation
    link = link_test(found.latents.z[held, 0], data.y[held], data.domain[held])
    tries = options.contrast.restarts * (options.contrast.max_states - 1)
    notes = linear.latents.notes | found.latents.notes
    notes |= {keys.LINK_EFFECT: link.effect, keys.LINK_P_VALUE: link.p_value(tries)}
    return replace(found, latents=replace(found.latents, notes=notes))
