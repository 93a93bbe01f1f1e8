"""Check every image, and then turn each into a row: a backbone's features, or resized pixels.

A study stores those rows. `causalrep fit` reads them straight into a task.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from causalrep.core.dataset import SMALL_SIDE, Array
from causalrep.core.errors import DataError
from causalrep.core.files import atomic, remove
from causalrep.data.images.decoding import ImageFacts, Scales, decode, inspect_image, longer_side
from causalrep.data.images.files import ImageFile, Listing
from causalrep.data.images.store import (
    FeatureSettings,
    ImageIndex,
    image_task,
    join_rows,
    numbered_task,
    read_index,
    rows_name,
    write_index,
)
from causalrep.data.tables.options import check_limit
from causalrep.data.task import Task
from causalrep.workflow.progress import working
from causalrep.workflow.workers import map_runs, worker_count

# Images that are stored together, and so the most that an interruption loses on each core.
PART = 64

MEASURED = 50  # About so many images tell whether a set's are small.


class Part(NamedTuple):
    """Consecutive images that are worked on together."""

    number: int
    images: Sequence[ImageFile]

    def __str__(self) -> str:
        return f"images from {self.images[0].name}"


def parts_of(images: Sequence[ImageFile]) -> list[Part]:
    starts = range(0, len(images), PART)
    return [Part(number, images[start : start + PART]) for number, start in enumerate(starts)]


def check_images(
    images: Sequence[ImageFile], settings: FeatureSettings
) -> tuple[list[ImageFile], ImageIndex]:
    """Return the images that can be read, and their index.

    Any others are an error that lists them all, unless the settings let them be skipped.
    """
    by_part = map_runs(partial(_inspect_part, settings), parts_of(images), "checking images")
    results = [result for part in by_part for result in part]
    problems = [str(result) for result in results if isinstance(result, DataError)]
    facts = [result for result in results if isinstance(result, ImageFacts)]
    kept = [
        image
        for image, result in zip(images, results, strict=True)
        if isinstance(result, ImageFacts)
    ]
    if problems and not (settings.skip_unreadable and kept):
        advice = "Mend or remove them, or set skip_unreadable to true:"
        heading = f"{len(problems)} images cannot be read. {advice}"
        raise DataError("\n  ".join([heading, *problems]))
    for problem in problems:
        print(f"WARNING Skipped {problem}", file=sys.stderr)
    return kept, ImageIndex(
        names=[image.name for image in kept],
        domains=[image.domain for image in kept],
        labels=[image.label for image in kept],
        digests=[each.digest for each in facts],
        groups=[image.group for image in kept],
        shortcuts=[image.shortcut for image in kept],
        left_out={"unreadable": len(problems)} if problems else {},
        ranges={row: each.range for row, each in enumerate(facts) if each.range},
        skipped=problems,
        warnings=[] if settings.page else _page_warnings(kept, facts),
        page=settings.page,
        intensity=settings.intensity,
    )


def _inspect_part(settings: FeatureSettings, part: Part) -> list[ImageFacts | DataError]:
    results: list[ImageFacts | DataError] = []
    for image in part.images:
        try:
            results.append(inspect_image(image, settings.size, settings.page))
        except DataError as error:
            results.append(DataError(str(error)))  # A fresh one holds no frames, so no pixels.
    return results


def _page_warnings(images: Sequence[ImageFile], facts: Sequence[ImageFacts]) -> list[str]:
    paged = [image.name for image, each in zip(images, facts, strict=True) if each.has_pages]
    if not paged:
        return []
    return [
        f"{len(paged):,} images have two or more pages or frames, such as {paged[0]}, and only the "
        "first is read. Set `page` to the one that should be, counting from 1."
    ]


def store_features(
    images: Listing | Sequence[ImageFile],
    settings: FeatureSettings,
    target: Path,
    splits: Sequence[Collection[str]] | None = None,
    code: str = "",
) -> None:
    """Store a row per image. After an interruption, only the unfinished parts are computed.

    Parameters
    ----------
    images
        The images, with their domains and labels.
    settings
        How they become rows.
    target
        The folder to fill.
    splits
        Each set of domains that a model will be trained on, and that so needs an intensity scale
        of its own. By default, all the domains but one, for each in turn.
    code
        A fingerprint of the code and the backbone. Parts made under another are not used.
    """
    listing = images if isinstance(images, Listing) else Listing(list(images))
    readable, index = check_images(listing.images, settings)
    index.warnings[:0] = listing.warnings
    index.backbone = settings.backbone
    index.size = settings.size
    index.meaning = listing.meaning
    index.left_out |= listing.left_out
    domains = set(index.domains)
    for trained in splits or [domains - {name} for name in sorted(domains)]:
        if (scales := index.scaling(trained)) not in index.scalings:
            index.scalings.append(scales)

    identity = repr([code, settings.backbone, settings.size, index.scalings, index.digests])
    with _resumable(target, hashlib.sha256(identity.encode()).hexdigest()[:20]) as folder:
        try:
            for version, scales in enumerate(index.scalings):
                _store_rows(readable, settings, scales, folder / rows_name(version))
        finally:
            _embedder.cache_clear()
        for path in folder.glob("*.part.npy"):
            remove(path)
        write_index(index, folder)


@contextmanager
def _resumable(target: Path, key: str) -> Iterator[Path]:
    """Yield a folder that becomes `target` if the block succeeds, and else is yielded next time.

    DVC deletes a stage's outputs before it runs, so the folder lies beside them.
    """
    home = target.with_name(f".{target.name}.partial")
    folder = home / key
    folder.mkdir(parents=True, exist_ok=True)
    for stale in [*(set(home.iterdir()) - {folder}), *folder.rglob("*.partial")]:
        remove(stale)
    yield folder
    remove(target)
    folder.replace(target)
    remove(home)


def _store_rows(
    images: Sequence[ImageFile], settings: FeatureSettings, scales: Scales, target: Path
) -> None:
    parts = parts_of(images)
    waiting = [part for part in parts if not _part_file(target, part).exists()]
    if finished := len(parts) - len(waiting):
        print(f"features: keeping {finished} parts that had finished", file=sys.stderr)
    workers = worker_count(uses_backbone=bool(settings.backbone))
    map_runs(partial(_store_part, settings, scales, target), waiting, "features", workers)
    with working("joining rows"):
        join_rows([_part_file(target, part) for part in parts], len(images), target)


def _part_file(target: Path, part: Part) -> Path:
    return target.with_suffix(f".{part.number}.part.npy")


@cache
def _embedder(name: str, size: int) -> Callable[[Array], Array]:
    from causalrep.nn.backbone import Backbone, embed  # Here, as only photos need torch.

    backbone = Backbone.pretrained(name)
    backbone.size([3, size, size])
    return partial(embed, backbone)


def _store_part(settings: FeatureSettings, scales: Scales, target: Path, part: Part) -> None:
    rows = np.stack([decode(image, settings.size, scales, settings.page) for image in part.images])
    if settings.backbone:
        rows = _embedder(settings.backbone, settings.size)(rows)
    with atomic(_part_file(target, part)) as scratch, scratch.open("wb") as file:
        np.save(file, rows)


def listed_task(listing: Listing, name: object) -> Task:
    """Return the images' labels and domains, with no pixel read. `name` is for messages."""
    domains = [image.domain for image in listing.images]
    labels = [image.label for image in listing.images]
    groups = [image.group for image in listing.images]
    task = numbered_task(domains, labels, groups, listing.meaning)
    check_limit(name, "classes", len(task.classes), "Merge the rare ones.")
    check_limit(name, "domains", len(task.domains))
    return replace(task, rows_left_out=listing.left_out)


def feature_settings(
    listing: Listing, trained: Collection[str], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Complete the `given` settings: small images get no backbone, and keep their size.

    Only the images of the `trained` domains are measured.
    """
    images = [image for image in listing.images if image.domain in trained]
    sides = []
    for image in images[:: len(images) // MEASURED + 1]:
        with suppress(DataError):  # The check of every image reports it.
            sides.append(longer_side(image))
    if "backbone" in given or not sides or max(sides) > SMALL_SIDE:
        return dict(given)
    return {"backbone": None, "size": max(8, int(np.median(sides))), **given}


def read_images(
    listing: Listing,
    settings: FeatureSettings,
    trained: Collection[str],
    held_out: Sequence[Collection[str]] = (),
) -> Task:
    """Decode the images for a model of the `trained` domains.

    The task also serves models that are trained without one of the groups in `held_out`.
    """
    splits = [trained, *(set(trained) - set(group) for group in held_out)]
    if not settings.backbone:
        pixel_bytes = 3 * settings.size**2 * len(listing.images)
        check_limit(
            "The set of images", "bytes when unpacked", pixel_bytes, "Set a smaller `size`."
        )
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "rows")
        store_features(listing, settings, store, splits)
        with working("loading"):
            index = read_index(store)
            versions = [np.load(store / rows_name(each)) for each in range(len(index.scalings))]
            return image_task(index, versions, trained)
