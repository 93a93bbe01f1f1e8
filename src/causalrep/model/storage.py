"""A model's folder: its card, its verdicts, and a folder for each stored part."""

from pathlib import Path

from pydantic import ValidationError

from causalrep.core.causes import Causes
from causalrep.core.errors import DataError
from causalrep.core.files import output_folder, read_json, recover, write_json
from causalrep.core.stored import CARD, CAUSES, load_model, save_model
from causalrep.model.card import FORMAT_VERSION, Card
from causalrep.model.equation import write_equation
from causalrep.model.model import Model

PARTS = ("model", "stable", "backbone", "shortcut", "equation", "autoencoder")


def write_card(model: Model, folder: Path) -> None:
    """Write the card alone, beside parts that are there already."""
    about = {"format": FORMAT_VERSION, "parts": list(model.parts)}
    write_json(folder / CARD, model.card.model_dump(mode="json") | about)


def write_model(model: Model, folder: Path) -> None:
    """Write a model into a new folder. The caller makes that appear atomically."""
    for name, part in model.parts.items():
        save_model(part, folder / name)
    write_json(folder / CAUSES, model.causes.model_dump())
    write_equation(model, folder)
    write_card(model, folder)


def store_model(model: Model, folder: Path) -> None:
    """Write a model for a user, whole or not at all. Only an unchanged earlier one is replaced."""
    with output_folder(folder, "model") as scratch:
        write_model(model, scratch)


def read_model(folder: Path) -> Model:
    """Read what `causalrep fit`, an estimator's `save` or a study wrote."""
    recover(folder.resolve())
    if not (folder / CARD).is_file():
        raise DataError(f"{folder} holds no causalrep model: it has no {CARD}. {_advice(folder)}")
    try:
        stored = read_json(folder / CARD)
        if stored["format"] > FORMAT_VERSION:
            raise DataError(
                f"{folder} is in format {stored['format']}, which needs a newer causalrep. "
                "Upgrade it."
            )
        card = Card(**stored)
        causes = Causes(**read_json(folder / CAUSES))
        if card.table and [len(card.table.fields)] != card.shape:
            raise LookupError(f"{CARD} lacks a column")
        names = [name for name in PARTS if name == "model" or name in stored["parts"]]
        parts = {name: load_model(folder / name) for name in names}
    except (ValidationError, LookupError, TypeError) as error:
        problem = " ".join(str(error).split())[:120]
        raise DataError(
            f"The model in {folder} is damaged ({problem}). Restore it, or fit it again."
        ) from None
    return Model(card, causes, parts)


def _advice(folder: Path) -> str:
    if (folder / "fit.json").is_file():
        return "Only a run on all the training domains, by today's stages, gets one."
    for depth in ("*", "*/*", "*/*/*"):
        if below := sorted(folder.glob(f"{depth}/{CARD}")):
            return f"Give one of the {len(below)} below it, such as {below[0].parent}."
    return "Give the folder that fit wrote, or that of a study's run."
