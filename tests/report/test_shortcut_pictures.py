import base64
import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from causalrep.core.dataset import Column, Dataset
from causalrep.core.predictors import SelectedColumns
from causalrep.core.shortcut import LinearMap, Shortcut
from causalrep.report.parts import Site
from causalrep.report.shortcut import draw_shortcut
from causalrep.workflow.shortcut_view import decode_image, view_shortcut

ROWS = 3000
AGREEMENT = np.array([0.95, 0.7])
CORNER = np.eye(64)[:, :1]


def rows_of(x, y, site, classes=("cat", "dog"), **more):
    sites = tuple(f"site {number}" for number in range(site.max() + 1))
    return Dataset(x, y, site, np.arange(len(y)) % 5 == 0, sites, classes, **more)


def texts_in(picture):
    svg = ElementTree.fromstring(base64.b64decode(picture.source.partition(",")[2]))
    return [text.text for text in svg.iterfind(".//{*}text")]


def grey(encoded):
    return decode_image(encoded)[..., 0]


@pytest.fixture(scope="module")
def marked():
    """The class lights the middle of an image. A mark in its corner mostly agrees."""
    rng = np.random.default_rng(100)
    site = rng.integers(2, size=ROWS)
    y = rng.integers(2, size=ROWS)
    x = rng.integers(40, size=(ROWS, 1, 8, 8), dtype=np.uint8)
    x[:, 0, 4, 4] = 200 * y
    x[:, 0, 0, 0] = 255 * np.where(rng.random(ROWS) < AGREEMENT[site], y, 1 - y)
    return rows_of(x, y, site)


@pytest.mark.parametrize(
    "shortcut",
    [
        Shortcut("states", LinearMap.of(CORNER * [0, 1], np.array([128, 0]))),
        Shortcut("directions", LinearMap.of(CORNER)),
    ],
    ids=["states", "directions"],
)
def test_images_stand_under_their_class_and_side_and_differ_in_the_mark_alone(marked, shortcut):
    view = view_shortcut(shortcut, marked)
    for has_mark, row in enumerate(view.gallery):
        for label, examples in enumerate(row.examples):
            shown = [(grey(each)[0, 0], grey(each)[4, 4]) for each in examples]
            assert shown == [(255 * has_mark, 200 * label)] * 12
        difference = grey(row.difference).ravel()
        assert difference[0] == 255 * has_mark
        assert difference[1:] == pytest.approx(128, abs=3)  # Even the class's own pixel.
    assert len(view.gallery) == 2


def test_the_share_of_a_state_is_drawn_by_class_and_site_and_follows_the_weights(marked):
    shortcut = Shortcut("states", LinearMap.of(CORNER * [0, 1], [128, 0]), ["血圧\x1b", "$a$ <b>"])
    view = view_shortcut(shortcut, marked)
    shares = np.array(view.signals[1].means)
    assert shares == pytest.approx(np.column_stack([1 - AGREEMENT, AGREEMENT]), abs=0.03)
    drawn = draw_shortcut(view, Site())
    expected = {"the target: cat", "site 1", r"血圧\x1b", "$a$ <b>", "difference"}
    assert expected <= set(texts_in(drawn))
    assert Image.open(io.BytesIO(drawn.png())).width > 1000

    has_mark = marked.x[:, 0, 0, 0] > 0
    tripled = view_shortcut(shortcut, marked.weighted(1.0 + 2 * has_mark)).signals[1].means
    assert tripled == pytest.approx(3 * shares / (1 + 2 * shares), abs=0.005)


def test_a_rotated_direction_is_named_by_its_columns_and_not_by_the_cause_that_it_goes_with():
    rng = np.random.default_rng(100)
    site = rng.integers(3, size=ROWS)
    x = rng.normal(size=(ROWS, 20))
    y = x[:, 0] + 0.5 * rng.normal(size=ROWS)
    direction = np.zeros((20, 1))
    direction[[7, 13], 0] = [0.8, -0.6]
    x += (np.array([3, 2, 1])[site] * y + 2 * rng.normal(size=ROWS))[:, None] * direction.T
    view = view_shortcut(Shortcut("directions", LinearMap.of(direction)), rows_of(x, y, site, ()))
    (signal,) = view.signals
    assert signal.correlations["x7"] > 0.8 > -0.8 > signal.correlations["x13"]
    assert np.abs(list(signal.correlations.values())[2:]).max() < 0.07
    rises = [high - low for low, _, high in signal.means]
    assert np.array(rises) / rises[2] == pytest.approx([3, 2, 1], rel=0.15)


def test_a_dropped_category_is_shown_by_its_value_that_goes_most_with_the_class():
    rng = np.random.default_rng(100)
    y = rng.integers(2, size=600)
    scanner = np.where(rng.random(600) < 0.8 * y, 1, rng.choice([0, 2], 600))
    columns = tuple(Column("scanner", name) for name in ("ge", "philips", "siemens"))
    site = np.arange(600) % 2
    site[np.flatnonzero(y == 0)[:20]] = 2
    data = rows_of(np.eye(3)[scanner], y, site, columns=columns)
    view = view_shortcut(Shortcut("columns", SelectedColumns([0, 1, 2])), data)
    (signal,) = view.signals
    assert signal.name == "scanner: philips"
    share = np.mean(scanner[(site == 0) & (y == 1)] == 1)
    assert signal.means[0] == pytest.approx([0, share], abs=0.001)
    assert signal.means[2] == [0, None]
    assert "too few rows" in draw_shortcut(view, Site()).caption


def test_of_many_classes_those_that_tell_most_are_shown():
    rng = np.random.default_rng(100)
    site = rng.integers(40, size=10_000)
    y = rng.integers(20, size=10_000)
    follows = (rng.random(10_000) < np.linspace(1, 0, 40)[site]) & (y >= 14)
    state = np.where(follows, y - 14, rng.integers(9, size=10_000))
    data = rows_of(np.eye(9)[state], y, site, tuple(map(str, range(20))))
    view = view_shortcut(Shortcut("states", LinearMap.of(np.eye(9))), data)
    assert view.classes == list(map(str, range(14, 20)))
    assert (len(view.domains), len(view.signals)) == (12, 6)
    assert view.totals == {"states": 9, "classes": 20, "domains": 40}


def test_features_are_shown_by_their_photos_if_those_remain(marked):
    data = replace(marked, x=marked.x.reshape(ROWS, -1).astype(np.float32), features=True)
    shortcut = Shortcut("directions", LinearMap.of(CORNER))
    view = view_shortcut(shortcut, data, lambda x: list(x.reshape(-1, 1, 8, 8)))
    assert [grey(row.examples[0][0])[0, 0] for row in view.gallery] == [0, 255]
    assert view_shortcut(shortcut, data, lambda x: None).gallery == []
