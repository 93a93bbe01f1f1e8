"""A study that has been run, opened for a researcher: each seed's rows, latents and scores."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from causalrep.core.causes import Causes
from causalrep.core.config import suggest
from causalrep.core.dataset import NO_TARGET, Array
from causalrep.core.errors import ConfigError
from causalrep.core.files import read_json
from causalrep.core.stored import load_model
from causalrep.data.benchmark import Sample
from causalrep.data.storage import load_training, load_training_latents, load_unseen
from causalrep.nn.predictor import reads_x_alone
from causalrep.nn.rows import apply
from causalrep.pipeline.scoring import chosen_runs, import_classes
from causalrep.pipeline.steps import read_causes, read_identified
from causalrep.pipeline.study import Draw, Run, Study


def load_study(name: str, point: str = "", test_domain: str = "") -> dict[int, "Seed"]:
    """Open a study that `dvc repro` has run, from its project's folder.

    Parameters
    ----------
    name : str
        The study's key in params.yaml.
    point : str, optional
        Which point of its sweep, if it has one.
    test_domain : str, optional
        Which domain was held out, if each was in turn.

    Returns
    -------
    dict of int to Seed
        Each is read from disk when it is first used.

    Examples
    --------
    >>> seed = load_study("quick_sem")[0]  # doctest: +SKIP
    >>> cause = seed.z["icrl"][:, seed.graph["icrl"].kept]  # doctest: +SKIP
    """
    study = Study.named(name)
    if not (study.folder("built").exists() and study.metrics_file.exists()):
        raise ConfigError(f"'{name}' has not been run here. Run `dvc repro evaluate@{name}`.")
    draws = study.draws
    for argument, part, given in (("point", "point", point), ("test_domain", "fold", test_domain)):
        known = list(dict.fromkeys(getattr(draw, part) for draw in draws))
        if given not in known:
            hint = suggest(given, known) if any(known) else "It has none."
            raise ConfigError(f"'{name}' has no {argument} '{given}'. {hint}")
        draws = [draw for draw in draws if getattr(draw, part) == given]
    return {draw.seed: Seed(study, draw, position) for position, draw in enumerate(draws)}


@dataclass(frozen=True)
class _Rows:
    """The training rows, the held-out rows and each test domain, with the names of each row."""

    samples: list[Sample]
    domain: list[Array]
    split: list[Array]
    domains: tuple[str, ...]
    has_target: bool


class Seed:
    """One seed of a study. All its arrays have the same rows, in the same order.

    Attributes
    ----------
    x, y : array
        The inputs as the methods saw them, and the target or the index of its class.
    domain : array of str
        The name of each row's domain.
    split : array of str
        "train", "validation", "holdout" (further rows of the training domains) or "test".
    true_z : array or None
        The true latents, if the data is simulated.
    z : dict of array
        Each method's latents. An encoder that also reads y and the domain, as the iVAE's does,
        knows no test domain. Those rows have the model's `encode`, or NaN if it has none.
    graph : dict of Causes
        Each method's verdicts. A verdict has its latent's `edges`, and `kept` lists the causes.
    scores : data frame
        A line for each row of the metrics, and a column for each (metric, split).
    folders : dict of Path
        Each method's model, for `causalrep.load`. It is the candidate that validation chose.

    Examples
    --------
    >>> seed = load_study("quick_sem")[0]  # doctest: +SKIP
    >>> seed.scores["mse", "test"]  # doctest: +SKIP
    """

    def __init__(self, study: Study, draw: Draw, position: int) -> None:
        self._study = study
        self._draw = draw
        self._position = position

    @cached_property
    def x(self) -> Array:
        return np.concatenate([sample.x for sample in self._rows.samples])

    @cached_property
    def y(self) -> Array:
        return np.concatenate([sample.y for sample in self._rows.samples])

    @cached_property
    def domain(self) -> Array:
        return np.array(self._rows.domains)[np.concatenate(self._rows.domain)]

    @cached_property
    def split(self) -> Array:
        return np.concatenate(self._rows.split)

    @cached_property
    def true_z(self) -> Array | None:
        known = [sample.z for sample in self._rows.samples if sample.z is not None]
        return np.concatenate(known) if known else None

    @cached_property
    def z(self) -> dict[str, Array]:
        found = {method: self._latents(run) for method, run in self._runs.items()}
        return {method: z for method, z in found.items() if z is not None}

    @cached_property
    def graph(self) -> dict[str, Causes]:
        return {method: read_causes(folder) for method, folder in self.folders.items()}

    @cached_property
    def folders(self) -> dict[str, Path]:
        runs = self._runs if self._rows.has_target else {}
        return {method: self._study.folder("models") / run.path for method, run in runs.items()}

    @cached_property
    def scores(self) -> pd.DataFrame:
        point = self._draw.point
        lines = {
            name: {
                (metric, split): figure["values"][self._position]
                for metric, splits in row.items()
                if isinstance(splits, dict)
                for split, figure in splits.items()
            }
            for name, row in read_json(self._study.metrics_file).items()
            if not point or point in name.partition("@")[2].split(",")
        }
        return pd.DataFrame(lines).T

    @cached_property
    def _rows(self) -> _Rows:
        folder = self._study.built(self._draw)
        data = load_training(folder)
        unseen = load_unseen(folder)
        tests = list(unseen.test.values())
        counts = [len(sample.y) for sample in tests]
        numbers = len(data.domains) + np.repeat(np.arange(len(tests)), counts)
        return _Rows(
            samples=[Sample(data.x, data.y, load_training_latents(folder)), unseen.holdout, *tests],
            domain=[data.domain, unseen.domain, numbers],
            split=[
                np.where(data.validation, "validation", "train"),
                np.full(len(unseen.domain), "holdout"),
                np.full(len(numbers), "test"),
            ],
            domains=(*data.domains, *unseen.test),
            has_target=data.classes != NO_TARGET,
        )

    @cached_property
    def _runs(self) -> dict[str, Run]:
        kind = "models" if self._rows.has_target else "latents"
        folder = self._study.folder(kind)
        return {
            method: chosen_runs(folder, runs)[""] if self._rows.has_target else runs[0]
            for method, runs in self._study.finished_runs(kind, self._draw).items()
        }

    def _latents(self, run: Run) -> Array | None:
        """Return the latents that discovery tested, and then those of the other rows."""
        folder = self._study.folder("latents") / run.after(1).path
        if not (folder / "model").exists():
            return None
        import_classes(run.method)
        identified = read_identified(folder)
        _, held, *tests = self._rows.samples
        z = [identified.latents.z]
        z.append(apply(identified.model.encode, held.x, held.y, self._rows.domain[1]))
        stored = self._study.folder("models") / run.path / "autoencoder"
        encoder = load_model(stored) if stored.exists() else identified.model
        for sample in tests:
            unknown = np.full((len(sample.y), z[0].shape[1]), np.nan)
            z.append(apply(encoder.encode, sample.x) if reads_x_alone(encoder) else unknown)
        return np.concatenate(z)
