"""What one run of a study does in each stage that trains, and the files that it passes on.

A step reads nothing but its own fields and the files that they name. That is why it can be kept
under a key made of them, and why it can run on another machine.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from causalrep.core import plugins
from causalrep.core.candidates import Candidate
from causalrep.core.causes import Causes
from causalrep.core.dataset import Dataset
from causalrep.core.errors import CausalrepError
from causalrep.core.files import read_arrays, read_json, write_arrays, write_json
from causalrep.core.latents import Latents
from causalrep.core.predictors import row_errors
from causalrep.core.results import Fitted, HeldOutputs, History, Identified, Outcome
from causalrep.core.stored import load_model, save_model
from causalrep.data.storage import load_left_out, load_training
from causalrep.methods import identifier_of
from causalrep.workflow import phases
from causalrep.workflow.run import MethodSettings, finish_method, run_baseline

# Fields of `Fitted` that are stored beside its model.
OPTIONAL_PARTS = ("stable", "shortcut", "autoencoder")
HELD_OUT = "held_out.npz"


@dataclass(frozen=True)
class Step:
    """One run in one stage. Each action fills a `folder`, and returns the run's warnings.

    `name` is the identifier's, the discoverer's, the method's or the baseline's. The paths are
    relative to the project's `root`.
    """

    name: str
    settings: MethodSettings
    seed: int
    draw: Path
    left_out: str = ""
    oracle: bool = False
    latents: Path = Path()
    causes: Path = Path()

    def identify(self, root: Path, folder: Path) -> list[str]:
        section = self.settings.identify
        predictor = self.settings.predictor
        identified = phases.identify(self.name, self._data(root), section, predictor, self.seed)
        write_identified(identified, folder)
        return identified.latents.warnings

    def discover(self, root: Path, folder: Path) -> list[str]:
        latents = read_latents(root / self.latents)
        section = self.settings.discover
        causes = phases.discover(self.name, latents, self._data(root), section, self.seed)
        write_causes(causes, folder)
        return causes.warnings

    def fit(self, root: Path, folder: Path) -> list[str]:
        data = self._data(root)
        # Importing the identifier declares its stored classes, which a new worker does not know.
        plugins.find(plugins.IDENTIFIER, identifier_of(self.name))
        identified = read_identified(root / self.latents)
        causes = read_causes(root / self.causes)
        outcome = finish_method(self.name, data, identified, causes, self.settings, self.seed)
        self._write(outcome, root, folder)
        return outcome.fitted.warnings

    def baseline(self, root: Path, folder: Path) -> list[str]:
        outcome = run_baseline(self.name, self._data(root), self.settings, self.seed)
        self._write(outcome, root, folder)
        return outcome.warnings

    def _data(self, root: Path) -> Dataset:
        return load_training(root / self.draw, self.left_out, self.oracle)

    def _write(self, outcome: Outcome, root: Path, folder: Path) -> None:
        error = float(outcome.notes["validation_error"])
        if self.left_out:
            rows = load_left_out(root / self.draw, self.left_out, self.oracle)
            error = float(row_errors(outcome.fitted.model.predict(rows.x), rows.y).mean())
        write_outcome(outcome, error, self.oracle, folder)


def run_together(action: str, steps: Sequence[Step], root: Path, folder: Path) -> None:
    """Fill a numbered folder for each step. Several are seeds that train as one model."""

    def finish(number: int) -> None:
        place = folder / str(number)
        write_json(place / "warnings.json", getattr(steps[number], action)(root, place))

    def finish_among_others(number: int) -> None:
        try:
            finish(number)
        except CausalrepError as error:
            raise type(error)(f"in seed {steps[number].seed}: {error}") from None

    if len(steps) == 1:
        finish(0)
    else:
        from causalrep.train.lockstep import in_lockstep  # Here, as it needs torch.

        in_lockstep([partial(finish_among_others, number) for number in range(len(steps))])


def write_latents(latents: Latents, folder: Path) -> None:
    fields = asdict(replace(latents, candidates=[]))
    fields["candidates"] = len(latents.candidates)
    for number, candidate in enumerate(latents.candidates):
        candidate.save(folder / "candidates" / str(number))
    write_arrays(folder / "latents.npz", {"z": fields.pop("z")})
    write_json(folder / "latents.json", fields)


def read_latents(folder: Path) -> Latents:
    fields = read_json(folder / "latents.json")
    numbers = range(fields.pop("candidates", 0))
    fields["candidates"] = [Candidate.load(folder / "candidates" / str(each)) for each in numbers]
    return Latents(read_arrays(folder / "latents.npz")["z"], **fields)


def write_identified(identified: Identified, folder: Path) -> None:
    write_latents(identified.latents, folder)
    if identified.model is not None:
        save_model(identified.model, folder / "model")
    write_json(folder / "history.json", {"curve": identified.history.curve})
    weights = {} if identified.weights is None else {"rows": identified.weights}
    write_arrays(folder / "weights.npz", weights)


def read_identified(folder: Path) -> Identified:
    return Identified(
        latents=read_latents(folder),
        model=load_model(folder / "model") if (folder / "model").exists() else None,
        history=History(**read_json(folder / "history.json")),
        weights=read_arrays(folder / "weights.npz").get("rows"),
    )


def write_causes(causes: Causes, folder: Path) -> None:
    write_json(folder / "causes.json", causes.model_dump())


def read_causes(folder: Path) -> Causes:
    return Causes(**read_json(folder / "causes.json"))


def write_outcome(outcome: Outcome, error: float, oracle: bool, folder: Path) -> None:
    """Store a predictor and what its run found, with the `error` that selection goes by."""
    fitted = outcome.fitted
    save_model(fitted.model, folder / "model")
    for name in OPTIONAL_PARTS:
        if (part := getattr(fitted, name)) is not None:
            save_model(part, folder / name)
    if fitted.held_out:
        write_arrays(folder / HELD_OUT, fitted.held_out._asdict())
    record = {
        "validation_error": float(error),
        "oracle": oracle,
        "content": fitted.content,
        "warnings": fitted.warnings,
        "notes": fitted.notes,
        "curve": fitted.history.curve,
    }
    write_json(folder / "fit.json", record)
    write_causes(outcome.causes, folder)
    fields = ("method", "choice", "warnings", "notes")
    write_json(folder / "outcome.json", {name: getattr(outcome, name) for name in fields})


def read_outcome(folder: Path) -> Outcome:
    parts = {name: load_model(folder / name) for name in OPTIONAL_PARTS if (folder / name).exists()}
    if (folder / HELD_OUT).exists():
        parts["held_out"] = HeldOutputs(**read_arrays(folder / HELD_OUT))
    fitted = Fitted(load_model(folder / "model"), **parts)
    summary: dict[str, Any] = read_json(folder / "outcome.json")
    return Outcome(fitted=fitted, causes=read_causes(folder), **summary)
