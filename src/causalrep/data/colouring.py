"""Give grey images a colour that agrees with their label more in some domains than in others."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from causalrep.core.config import Fraction, Probability, Settings
from causalrep.core.dataset import Array
from causalrep.data.benchmark import Benchmark, Sample

Labelled = tuple[Array, Array]
"""Grey images (n, height, width) as bytes, and their labels, 0 or 1."""
Paint = Callable[[Array, Array, np.random.Generator], Array]
"""From grey images, whether each is to be red, and a random stream, to coloured images."""


class ColourOptions(Settings):
    """How labels and colours are drawn.

    Attributes
    ----------
    label_noise
        The chance that a label is flipped before the colour is drawn.
    train_flips, test_flip
        The chance that the colour disagrees with the label, in each training domain and in the
        test domain.
    test_agreements
        If any are given, the test images are coloured once for each, to agree with the label by
        that chance. These test domains replace the one of `test_flip`.
    holdout
        The share of each training domain that is kept for evaluation.
    develop
        Recolour a sixth of the training images as the test domain, so that a method can be worked
        on without a look at the real test images.
    """

    label_noise: Probability = 0.25
    train_flips: list[Probability] = Field(default=[0.2, 0.1], min_length=2)
    test_flip: Probability = 0.9
    test_agreements: list[Probability] = Field(default=[])
    holdout: Fraction = 0.1
    develop: bool = False


def agreement_name(chance: float) -> str:
    """Name a test domain by how often, in percent, its shortcut agrees with the label."""
    return f"agreement_{100 * chance:g}"


def red_or_green(images: Array, red: Array, rng: np.random.Generator) -> Array:
    """Return the images with two channels, red and green, one of them blank."""
    channel_is_lit = np.stack([red, ~red], axis=1)
    return images[:, None] * channel_is_lit[:, :, None, None]


def colour(
    train: Labelled,
    test: Labelled,
    classes: tuple[str, str],
    options: ColourOptions,
    seed: int,
    paint: Paint = red_or_green,
) -> Benchmark:
    """Split the training images evenly among the training domains, and colour every domain."""
    rng = np.random.default_rng(seed)

    def draw(source: Labelled, rows: Array, flip: float) -> Sample:
        images, labels = source
        grey = images[rows]
        y = labels[rows].astype(bool) ^ (rng.random(len(rows)) < options.label_noise)
        red = y ^ (rng.random(len(rows)) < flip)
        return Sample(
            x=paint(grey, red, rng),
            y=y.astype(np.int64),
            z=red[:, None].astype(np.float64),
            oracle=grey[:, None],
        )

    train_rows = rng.permutation(len(train[0]))
    test_rows = np.arange(len(test[0]))
    if options.develop:
        test = train
        test_rows, train_rows = np.split(train_rows, [len(train_rows) // 6])

    training = {}
    holdout = {}
    shares = np.array_split(train_rows, len(options.train_flips))
    for number, (rows, flip) in enumerate(zip(shares, options.train_flips, strict=True), 1):
        held_out = max(1, round(options.holdout * len(rows)))
        training[f"domain_{number}"] = draw(train, rows[held_out:], flip)
        holdout[f"domain_{number}"] = draw(train, rows[:held_out], flip)
    flips = {agreement_name(chance): 1 - chance for chance in options.test_agreements}
    unseen = {
        name: draw(test, test_rows, flip)
        for name, flip in (flips or {"reversed": options.test_flip}).items()
    }
    # Of the true latents only the colour is known, and that is style.
    return Benchmark(training, holdout, unseen, classes, content=0)
