"""`icrl` on images, whose class is a shape of bars and whose shortcut is planted."""

import numpy as np
import pytest

import causalrep
from causalrep import InvariantClassifier, InvariantRegressor
from causalrep.core.latents import Latents
from causalrep.workflow.phases import discover

pytestmark = pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")

SIDE = 8
SETTINGS = {
    "identify": {
        "conditional_vae": {"latents": 6, "channels": [8], "train": {"min_steps": 400}},
        "contrast": {"restarts": 1, "train": {"min_steps": 20}},
    },
    "predictor": {"train": {"epochs": 1, "min_steps": 200}},
}


def bars(shape, rng):
    """Draw a thick bar away from the edge: across for shape 0, upright for 1, and both for 2."""
    start = rng.integers(1, SIDE - 2, (len(shape), 1))
    lines = (start <= np.arange(SIDE)) & (np.arange(SIDE) < start + 2)
    across = lines[:, :, None] & (shape != 1)[:, None, None]
    upright = lines[:, None] & (shape != 0)[:, None, None]
    return ((across | upright) * rng.integers(160, 256, (len(shape), 1, 1))).astype(np.uint8)


def tinted(images, state):
    return images[:, None] * np.eye(3, dtype=np.uint8)[state][:, :, None, None]


def marked(images, state):
    images = images.copy()
    images[state == 1, 0, 0] = 255
    return images[:, None]


def tinted_bars(shape, state, rng):
    return tinted(bars(shape, rng), state)


def marked_bars(shape, state, rng):
    return marked(bars(shape, rng), state)


def sites(draw, shares, agreements=(0.95, 0.6)):
    """Return x, y and the site, for two sites that have these `shares` of each shape.

    A fifth of the labels are random. The state copies the label by the site's chance of agreement.
    """
    rng = np.random.default_rng(100)
    site = np.repeat([0, 1], 1200)
    shape = np.concatenate([rng.choice(len(each), 1200, p=each) for each in shares])

    def copy_of(values, chance):
        return np.where(rng.random(2400) < chance, values, rng.integers(len(shares[0]), size=2400))

    y = copy_of(shape, 0.8)
    state = copy_of(y, np.take(agreements, site))
    return draw(shape, state, rng), y, site


def fitted(x, y, site, kind=InvariantClassifier):
    return kind("icrl", 100, SETTINGS).fit(x, y, sample_domain=site)


def new_bars(shapes):
    shape = np.arange(200) % shapes
    return bars(shape, np.random.default_rng(101)), shape


@pytest.fixture(scope="module")
def three_tints():
    return fitted(*sites(tinted_bars, np.full((2, 3), 1 / 3)))


@pytest.mark.parametrize("state", range(3))
def test_the_shape_decides_in_each_of_three_tints(three_tints, state):
    images, shape = new_bars(3)
    accuracy = three_tints.score(tinted(images, np.full(len(images), state)), shape)
    assert accuracy > 0.95


def test_another_state_changes_the_tint_and_leaves_the_bar(three_tints):
    images, _ = new_bars(3)
    red = tinted(images, np.zeros(len(images), int))
    blue = tinted(images, np.full(len(images), 2))
    z = three_tints.encode(red)
    z[:, -1] = three_tints.encode(blue)[:, -1]
    decoded = three_tints.decode(z)
    assert np.square(decoded - blue).mean() < 0.1 * blue.var()


def test_a_stored_model_predicts_and_decodes_the_same(three_tints, tmp_path):
    x = tinted(new_bars(3)[0], np.arange(200) % 3)
    three_tints.save(tmp_path / "model")
    loaded = causalrep.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(x), three_tints.predict_proba(x))
    assert np.array_equal(
        loaded.decode(loaded.encode(x)), three_tints.decode(three_tints.encode(x))
    )


def test_a_mark_is_dropped_though_the_classes_shares_differ_by_site():
    model = fitted(*sites(marked_bars, [[0.7, 0.3], [0.3, 0.7]]))
    images, upright = new_bars(2)
    assert model.score(marked(images, 1 - upright), upright) > 0.95


def test_with_no_shortcut_there_is_one_state_and_a_number_can_be_the_target():
    x, y, site = sites(marked_bars, np.full((2, 2), 1 / 2), agreements=(0, 0))
    model = fitted(
        x, y + np.random.default_rng(100).normal(0, 0.1, len(y)), site, InvariantRegressor
    )
    images, upright = new_bars(2)
    assert not model.encode(x)[:, -1].any()
    assert model.predict(images[:, None]) == pytest.approx(0.1 + 0.8 * upright, abs=0.2)


def test_a_colour_that_causes_the_label_is_kept_while_a_mark_is_dropped():
    def painted(shape, state, rng):
        """The shape only picks the tint, and the bars are drawn at random."""
        images = tinted(bars(rng.integers(2, size=len(shape)), rng), shape)
        images[state == 1, :, 0, 0] = 255
        return images

    model = fitted(*sites(painted, np.full((2, 2), 1 / 2)))
    tint = np.arange(200) % 2
    assert model.score(painted(tint, 1 - tint, np.random.default_rng(101)), tint) > 0.95


@pytest.mark.parametrize(("block", "kept"), [(0, [0]), (3, [0, 1])])
def test_a_block_keeps_a_latent_that_only_helps_another_and_loses_one_that_shifts(
    table, block, kept
):
    rng = np.random.default_rng(100)
    site = np.arange(3000) % 2
    cause, blur, noise, error = rng.normal(size=(4, 3000))
    y = (cause + 0.5 * noise > 0).astype(int)
    z = np.column_stack([cause + blur, blur, y * (1 + 2 * site) + error])
    assert discover("effects", Latents(z, content=block), table(z, y, site), {}, 100).kept == kept
