import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from causalrep.core.dataset import Pixels
from causalrep.core.errors import ConfigError, DataError
from causalrep.core.stored import load_model, save_model
from causalrep.data.images.decoding import decode
from causalrep.data.images.files import find_images
from causalrep.data.images.store import FeatureSettings, read_index
from causalrep.data.sources.own import Images
from causalrep.nn import backbone as devices
from causalrep.nn.backbone import Backbone, embed
from causalrep.workflow import features
from causalrep.workflow.features import store_features


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("CAUSALREP_WORKERS", "1")
    monkeypatch.setenv("CAUSALREP_DEVICE", "cpu")


def test_every_unreadable_image_is_listed_by_path_and_skipping_is_explicit_and_counted(
    album, tmp_path
):
    folder = album(tmp_path / "album")
    (folder / "photo/cat/1.png").write_bytes((folder / "photo/cat/1.png").read_bytes()[:200])
    (folder / "sketch/dog/new.HEIC").write_bytes(b"....ftypheic")
    with pytest.raises(
        DataError, match=r"(?s)2 images cannot be read.*photo/cat/1\.png.*sketch/dog/new\.HEIC"
    ):
        store_features(
            find_images(folder), FeatureSettings(backbone=None, size=8), tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()
    store_features(
        find_images(folder),
        FeatureSettings(backbone=None, size=8, skip_unreadable=True),
        tmp_path / "out",
    )
    assert Images.build(Images.Options(test=["photo"]), 100, tmp_path / "out").warnings == [
        "2 unreadable images were skipped."
    ]


def test_a_copy_in_the_test_domain_is_not_scored_and_a_class_that_one_domain_lacks_moves_no_label(
    album, tmp_path
):
    folder = album(tmp_path / "album")
    shutil.copy(folder / "photo/cat/3.png", folder / "sketch/cat/copy.png")
    shutil.rmtree(folder / "sketch/dog")
    store_features(find_images(folder), FeatureSettings(backbone=None, size=8), tmp_path / "out")
    built = Images.build(Images.Options(test=["sketch"]), 100, tmp_path / "out")
    assert "sketch/cat/copy.png" in " ".join(built.warnings)
    sketch = built.test["sketch"]
    assert len(sketch.y) == 24
    assert (Pixels(built.pixels, sketch.x[:, 0]).load().mean((2, 3)).argmax(1) == sketch.y).all()


def test_an_interrupted_stage_computes_only_what_is_left(
    album, tmp_path, small_backbone, monkeypatch
):
    files, settings = (
        find_images(album(tmp_path / "album")),
        FeatureSettings(backbone=small_backbone, size=16),
    )
    seen = []

    def embed_then_fail(backbone, pixels):
        seen.append(len(pixels))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return embed(backbone, pixels)

    monkeypatch.setattr("causalrep.nn.backbone.embed", embed_then_fail)
    with pytest.raises(KeyboardInterrupt):
        store_features(files, settings, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    store_features(files, settings, tmp_path / "out")
    assert seen == [64, 44, 44]
    expected = embed(
        Backbone.pretrained(small_backbone), np.stack([decode(file, 16) for file in files])
    )
    assert np.array_equal(np.load(tmp_path / "out/x.npy"), expected)
    assert read_index(tmp_path / "out").names == [file.name for file in files]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["album", "out"]


def test_memory_holds_a_part_of_the_pixels_and_never_all(album, tmp_path, monkeypatch):
    monkeypatch.setattr(features, "PART", 4)
    files = find_images(album(tmp_path / "album"))
    tracemalloc.start()
    store_features(files, FeatureSettings(backbone=None, size=192), tmp_path / "out")
    Images.build(Images.Options(test=["photo"]), 100, tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "out/x.npy").stat().st_size / 4


@pytest.mark.parametrize("fault", ["a weight missing", "cut short", "no weights", "a text model"])
def test_weights_that_cannot_be_loaded_are_an_error(small_backbone, tmp_path, fault):
    folder = Path(shutil.copytree(small_backbone, tmp_path / "copy"))
    weights = folder / "model.safetensors"
    if fault == "a weight missing":
        save_file(dict(list(load_file(weights).items())[1:]), weights)
    elif fault == "cut short":
        weights.write_bytes(weights.read_bytes()[:500])
    elif fault == "no weights":
        weights.unlink()
    else:
        (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ConfigError, match="Cannot load the backbone"):
        Backbone.pretrained(str(folder))


def test_a_stored_backbone_gives_the_same_features_and_cannot_name_code(small_backbone, tmp_path):
    backbone, pixels = (
        Backbone.pretrained(small_backbone),
        np.random.default_rng(100).integers(0, 255, (2, 3, 16, 16), "u1"),
    )
    save_model(backbone, tmp_path / "model")
    stored = json.loads((tmp_path / "model/model.json").read_text())
    assert small_backbone not in stored["model"]["args"][0]
    stored["model"]["args"][0] = json.dumps(
        json.loads(stored["model"]["args"][0]) | {"attn_implementation": "nonsense"}
    )
    (tmp_path / "model/model.json").write_text(json.dumps(stored))
    assert np.array_equal(embed(load_model(tmp_path / "model"), pixels), embed(backbone, pixels))


@pytest.mark.parametrize("capable", [False, True])
def test_precision_is_mixed_only_where_the_hardware_has_bfloat16(
    small_backbone, monkeypatch, capable
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: capable)
    backbone, seen = Backbone.pretrained(small_backbone), []
    convolution = next(part for part in backbone.modules() if isinstance(part, torch.nn.Conv2d))
    convolution.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
    assert backbone(torch.rand(1, 3, 16, 16)).dtype == torch.float32
    assert seen == [torch.bfloat16 if capable else torch.float32]


def test_a_device_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setenv("CAUSALREP_DEVICE", "abacus")
    with pytest.raises(ConfigError, match="CAUSALREP_DEVICE is 'abacus'"):
        devices.device()
