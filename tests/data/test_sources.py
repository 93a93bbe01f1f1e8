import numpy as np
import pytest

from causalrep.core.errors import ConfigError, DataError
from causalrep.data.downloads import fetch
from causalrep.data.sources import read_recipe
from causalrep.data.sources.coloured import (
    CleanColoredMNIST,
    ColoredDigits,
    ColoredFashion,
    ColoredMNIST,
    read_idx,
)


def test_the_structural_model_has_the_stated_noise_in_each_domain(structural):
    benchmark, _ = structural(sigma_2=1, rows=20_000, mixing="identity")
    for name, sample in (benchmark.train | benchmark.test).items():
        spreads = [
            sample.z[:, 0].std(),
            (sample.y - sample.z[:, 0]).std(),
            (sample.z[:, 1] - sample.y).std(),
        ]
        assert spreads == pytest.approx([1, 1, float(name.removeprefix("sigma_"))], rel=0.02)
        np.testing.assert_allclose(sample.x, sample.z, rtol=1e-6)


@pytest.mark.parametrize(("mixing", "linear"), [("linear", True), ("nonlinear", False)])
def test_only_the_linear_mixing_keeps_x_in_a_plane(structural, mixing, linear):
    _, data = structural(mixing=mixing)
    assert data.shape == [10]
    assert (np.linalg.matrix_rank(data.x - data.x.mean(0), rtol=1e-5) == 2) == linear


def test_the_binary_label_is_the_sign_of_the_real_one(structural):
    real, binary = (structural(sigma_2=1, binary=flag)[1] for flag in (False, True))
    np.testing.assert_array_equal(binary.y, real.y > 0)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"source": "sme"}, "Did you mean 'sem'"),
        (
            {"source": "sem", "mixing": "lineer"},
            r"data\.mixing: should be 'identity', 'linear' or 'nonlinear'",
        ),
        ({"source": "sem", "test_sigma_3": [2]}, "no value may repeat"),
        ({"source": "sem", "validation": 1}, r"data\.validation: should be less than 1"),
    ],
)
def test_a_bad_data_section_is_refused_by_name(values, message):
    with pytest.raises(ConfigError, match=message):
        read_recipe(values, "data")


def write_idx(path, values):
    path.write_bytes(
        bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes() + values.tobytes()
    )


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """IDX files whose images are filled with 20 × (class + 1), and 5 more in the test part."""
    folder = tmp_path_factory.mktemp("idx")
    for part, rows, extra in (("train", 20_000, 0), ("t10k", 10_000, 5)):
        labels = (np.arange(rows) % 10).astype(np.uint8)
        write_idx(folder / f"{part}-labels-idx1-ubyte", labels)
        write_idx(
            folder / f"{part}-images-idx3-ubyte",
            np.tile(20 * labels[:, None, None] + 20 + extra, (1, 2, 2)),
        )
    return folder


@pytest.mark.parametrize(
    ("source", "positive", "noise", "flips"),
    [
        (ColoredMNIST, [5, 6, 7, 8, 9], 0.25, [0.2, 0.1, 0.9]),
        (ColoredFashion, [5, 7, 9], 0.25, [0.2, 0.1, 0.9]),
        (CleanColoredMNIST, [5, 6, 7, 8, 9], 0, [0.05, 0.01, 0.9]),
    ],
)
def test_labels_and_colours_are_flipped_at_the_papers_rates(plain, source, positive, noise, flips):
    benchmark = source.build(source.Options(), 100, plain)
    for sample, flip in zip((benchmark.train | benchmark.test).values(), flips, strict=True):
        items, red = (
            sample.oracle[:, 0, 0, 0] // 20 - 1,
            sample.x[:, 0].sum((1, 2)) > sample.x[:, 1].sum((1, 2)),
        )
        assert (np.isin(items, positive) != sample.y).mean() == pytest.approx(noise, abs=0.015)
        assert (red != sample.y).mean() == pytest.approx(flip, abs=0.015)
        assert (8 in items) == (source is not ColoredFashion)


def test_the_clean_digits_have_noise_on_each_images_ink_and_none_on_its_pixels(plain):
    benchmark = CleanColoredMNIST.build(CleanColoredMNIST.Options(test_rows=2000), 100, plain)
    sample = benchmark.test["reversed"]
    assert len(sample.x) == len(sample.y) == len(sample.z) == 2000
    assert not np.ptp(sample.x, axis=(2, 3)).any()  # The grey images are flat.
    bright = sample.oracle[:, 0, 0, 0] > 150
    ink = (sample.x.max(1) / sample.oracle[:, 0])[bright, 0, 0]
    assert (ink.mean(), ink.std()) == pytest.approx((0.8, 0.02), abs=0.004)


@pytest.mark.parametrize("develop", [False, True])
def test_developing_never_touches_the_test_images(plain, develop):
    benchmark = ColoredMNIST.build(ColoredMNIST.Options(develop=develop), 100, plain)
    assert (benchmark.test["reversed"].oracle % 20 == 0).all() == develop
    assert all(
        (sample.oracle % 20 == 0).all()
        for sample in (*benchmark.train.values(), *benchmark.holdout.values())
    )


def test_each_digit_is_used_once():
    benchmark = ColoredDigits.build(ColoredDigits.Options(), 100)
    parts = [
        sample.oracle
        for part in (benchmark.train, benchmark.holdout, benchmark.test)
        for sample in part.values()
    ]
    assert len(np.unique(np.concatenate(parts), axis=0)) == sum(map(len, parts)) == 1797


@pytest.mark.parametrize("content", [b"", b"<html>", b"\x00\x00\x08\x01\x00\x00\x00\x09ab"])
def test_a_damaged_idx_file_is_named(tmp_path, content):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(DataError, match="labels"):
        read_idx(tmp_path / "labels")


def test_real_mnist_gives_two_domains_of_30000_and_one_of_10000(mnist_folder, tmp_path):
    fetch("mnist", tmp_path / "mnist")
    benchmark = ColoredMNIST.build(ColoredMNIST.Options(), 100, tmp_path / "mnist")
    assert [
        len(benchmark.train[name].y) + len(benchmark.holdout[name].y) for name in benchmark.train
    ] == [30_000] * 2
    assert benchmark.test["reversed"].x.shape == (10_000, 2, 28, 28)
