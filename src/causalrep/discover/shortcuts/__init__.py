"""Judge candidates for a shortcut by one test and one rule, and say which is removed.

`auto` judges a table's columns and whatever was proposed. `columns` and `proposed` judge one each.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from causalrep.core.candidates import Candidate
from causalrep.core.causes import Causes, Finding, Verdict
from causalrep.core.comparing import Compared
from causalrep.core.config import Settings
from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.latents import Latents
from causalrep.core.structures import SHORTCUT, STABLE
from causalrep.discover.settings import DiscoverSettings
from causalrep.discover.shortcuts import verdicts
from causalrep.discover.shortcuts.columns import Columns
from causalrep.discover.shortcuts.rule import Judged, choose
from causalrep.discover.shortcuts.testing import Tester
from causalrep.discover.shortcuts.verdicts import STATE
from causalrep.discover.stats.sample import check_rows

Options = DiscoverSettings

MOST_ROWS = 10_000
MOST_LATENTS = 6  # Every set of them is tested.


def auto(latents: Latents, data: Dataset, options: Options, seed: int) -> Causes:
    """Judge the columns of `data`, if it has any, and the candidates in `latents`."""
    if data.shortcut is not None:
        return named(latents, data, options, seed)
    return _judge(latents, data, options, seed, with_columns=not data.is_image)


def by_columns(latents: Latents, data: Dataset, options: Options, seed: int) -> Causes:
    """Judge the columns alone. `latents` is not read."""
    if data.is_image:
        raise DataError("The discoverer 'columns' takes a table or features, not images.")
    return _judge(Latents(data.x[:, :0]), data, options, seed, with_columns=True)


def proposed(latents: Latents, data: Dataset, options: Options, seed: int) -> Causes:
    """Judge the candidates and the latents alone. One column of states counts as a candidate."""
    if data.shortcut is not None and latents.categorical:
        return named(latents, data, options, seed)
    if latents.categorical and latents.z.shape[1:] != (1,):
        raise DataError(f"States must be one column, not an array of shape {latents.z.shape}.")
    if latents.categorical and not latents.candidates and np.ptp(latents.z):
        latents = replace(latents, candidates=[Candidate.of_states(latents.z[:, 0], data)])
    if not latents.categorical and latents.z.shape[1] > MOST_LATENTS:
        raise ConfigError(f"This discoverer judges states, or at most {MOST_LATENTS} latents.")
    causes = _judge(latents, data, options, seed, with_columns=False)
    if latents.categorical and not causes.finding:
        reason = "Kept: its link to the target shows no shortcut."
        causes.verdicts = [
            Verdict(latent=0, name=STATE, structure=STABLE, kept=True, reason=reason)
        ]
    return causes


def named(latents: Latents, data: Dataset, options: Settings, seed: int) -> Causes:
    """Drop a shortcut that the user has named, whether or not it differs between domains."""
    reason = "Dropped untested: it was named as a shortcut."
    verdict = Verdict(latent=0, name=STATE, structure=SHORTCUT, kept=False, reason=reason)
    choice = "A shortcut was named, so it is removed untested."
    return Causes(verdicts=[verdict], rows=0, finding=Finding(kind="states"), choice=choice)


def _judge(
    latents: Latents, data: Dataset, settings: Options, seed: int, with_columns: bool
) -> Causes:
    if len(np.unique(data.domain)) > 1:
        check_rows(data)
    if not Compared.of(data.without_x(), MOST_ROWS, seed).can_compare:
        return verdicts.nothing_compared(data, with_columns)
    examined = examine(latents, data, settings, seed, with_columns)
    return verdicts.causes_of(choose(examined.judged), examined, data, settings, seed)


def examine(
    latents: Latents,
    data: Dataset,
    settings: Options,
    seed: int,
    with_columns: bool = True,
) -> verdicts.Examined:
    """Test each candidate, each set of latents, and the sets of columns that are worth it."""
    tester = Tester(Compared.of(data, MOST_ROWS, seed), seed)
    if data.is_image:  # The price is a regression's on the pixels, and says little of a network's.
        settings = settings.model_copy(update={"max_price": math.inf})
    judge = partial(Judged, has_classes=bool(data.classes), settings=settings)
    judged: list[Judged] = []
    for number, each in enumerate(latents.candidates):
        own = tester
        if each.is_overfitted:  # A network may know the other rows' domains by heart.
            unseen = Compared.of(data, MOST_ROWS, seed, among=data.validation)
            if not unseen.can_compare:
                continue
            own = Tester(unseen, seed)
        tested = own.test(each.values(own.rows), own.without(each))
        judged.append(judge(tested, each.kind, number, (), each.dimensions, each.tries))
    z = latents.z[tester.rows.index, : 0 if latents.categorical else None]
    for size in range(1, z.shape[1]):
        for some in combinations(range(z.shape[1]), size):
            tested = tester.test(z[:, some], tester.through(np.delete(z, some, axis=1)))
            judged.append(judge(tested, "latents", None, some, 0, 2 ** z.shape[1]))
    columns = Columns(tester) if with_columns else None
    if columns:
        judged += columns.sets(judge, settings.alpha)
    return verdicts.Examined(tester, columns, judged, z.shape[1])
