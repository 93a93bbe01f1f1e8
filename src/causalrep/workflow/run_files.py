"""The files in which a study's stages pass a run on."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from causalrep.core.causes import Causes
from causalrep.core.files import read_arrays, read_json, write_arrays, write_json
from causalrep.core.latents import Latents
from causalrep.core.results import Fitted, HeldOutputs, History, Identified, Outcome
from causalrep.core.stored import load_model, save_model

# Format 1 marked with this key the latents that only stood beside a table's columns.
BESIDE_COLUMNS = "beside_columns"
OPTIONAL_PARTS = ("stable", "shortcut")  # Fields of `Fitted` that are stored beside its model.
HELD_OUT = "held_out.npz"


def write_latents(latents: Latents, folder: Path) -> None:
    fields = asdict(latents)
    write_arrays(folder / "latents.npz", {"z": fields.pop("z")})
    write_json(folder / "latents.json", fields)


def read_latents(folder: Path) -> Latents:
    fields = read_json(folder / "latents.json")
    fields.pop(BESIDE_COLUMNS, None)
    return Latents(read_arrays(folder / "latents.npz")["z"], **fields)


def write_identified(identified: Identified, folder: Path) -> None:
    write_latents(identified.latents, folder)
    if identified.model is not None:
        save_model(identified.model, folder / "model")
    write_json(folder / "history.json", {"curve": identified.history.curve})
    weights = {} if identified.weights is None else {"rows": identified.weights}
    write_arrays(folder / "weights.npz", weights)


def read_identified(folder: Path) -> Identified:
    is_stand_in = read_json(folder / "latents.json").get(BESIDE_COLUMNS, False)
    has_model = (folder / "model").exists() and not is_stand_in
    return Identified(
        latents=read_latents(folder),
        model=load_model(folder / "model") if has_model else None,
        history=History(**read_json(folder / "history.json")),
        weights=read_arrays(folder / "weights.npz").get("rows"),
    )


def write_causes(causes: Causes, folder: Path) -> None:
    write_json(folder / "causes.json", causes.model_dump())


def read_causes(folder: Path) -> Causes:
    return Causes(**read_json(folder / "causes.json"))


def write_fit(fitted: Fitted, error: float, oracle: bool, folder: Path) -> None:
    """Store a predictor, with the `error` that selection among candidates goes by."""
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


def write_outcome(outcome: Outcome, error: float, oracle: bool, folder: Path) -> None:
    """Store a predictor as `write_fit` does, and what all the phases of its run found."""
    write_fit(outcome.fitted, error, oracle, folder)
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
