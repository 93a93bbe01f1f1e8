"""A user's images as a task: small ones as they are, and photos as a backbone's features."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from causalrep.core.dataset import SMALL_SIDE
from causalrep.core.errors import DataError
from causalrep.data.images.decoding import longer_side
from causalrep.data.images.files import Listing
from causalrep.data.images.store import (
    FeatureSettings,
    image_task,
    numbered_task,
    read_index,
    rows_name,
)
from causalrep.data.tables.options import check_limit
from causalrep.data.task import Task
from causalrep.workflow.features import store_features
from causalrep.workflow.progress import working

MEASURED = 50  # About so many images tell whether a set's are small.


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
