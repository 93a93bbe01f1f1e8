"""Tell the images that are read pixel by pixel from those that need a backbone."""

from causalrep.core.dataset import Dataset
from causalrep.core.pixels import SMALL_SIDE


def has_large_images(data: Dataset) -> bool:
    """Whether x is images in which a pixel means too little for a linear model to read it."""
    return data.is_image and max(data.shape[1:]) > SMALL_SIDE
