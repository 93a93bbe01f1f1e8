"""The photo studies of params.yaml, on a few images and a small backbone."""

import json
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
import yaml

from causalrep.core.config import merge
from causalrep.core.stored import load_model
from causalrep.core.training import TrainSettings
from causalrep.data.images.files import find_images
from causalrep.data.images.store import FeatureSettings
from causalrep.data.task import Task
from causalrep.nn.backbone import Backbone
from causalrep.pipeline.study import expand_grids
from causalrep.train.loop import Descent
from causalrep.workflow import workers
from causalrep.workflow.assessment import fit_and_assess
from causalrep.workflow.features import store_features

BRIEF = {"train": {"epochs": 1, "min_steps": 15, "batch_size": 16}}


@pytest.fixture
def study(root, album, tmp_path, tiny_params, run_stages):
    """Build the params of one of the real studies, pointed at an album."""
    real = yaml.safe_load((root / "params.yaml").read_text("utf-8"))

    def build(name, backbone, changes):
        store_features(
            find_images(album(tmp_path / "album")),
            FeatureSettings(backbone=backbone, size=16),
            Path("rows"),
        )
        own = {"suite": "tiny", "input": "rows", "runs": {"seeds": 1, "first_seed": 100}}
        entry = (real["studies"] | real["optional"])[name] | own
        return tiny_params(a=merge(json.loads(json.dumps(entry)), changes))

    return build


def test_each_domain_is_held_out_in_turn_and_the_report_shows_the_blocks(
    study, run_stages, small_backbone
):
    identify = {
        "flow": BRIEF | {"latents": 2},
        "contrast": BRIEF,
        "two_level_vae": BRIEF | {"content": 3},
    }
    params = study("pacs", small_backbone, {"predictor": BRIEF, "identify": identify})
    metrics = run_stages(
        params, ["check", "data", "identify", "discover", "fit", "baseline", "evaluate", "report"]
    )
    accuracy = {
        split: figure["mean"] for split, figure in metrics["content_style"]["accuracy"].items()
    }
    assert list(accuracy) == ["train", "cartoon", "photo", "sketch", "test", "worst"]
    assert accuracy["worst"] > 0.9
    erm = {split: figure["mean"] for split, figure in metrics["erm"]["accuracy"].items()}
    assert erm["test"] == pytest.approx(
        np.mean([erm[name] for name in ("cartoon", "photo", "sketch")]), abs=1e-5
    )
    assert json.loads(Path("data/built/a/seed_100.test_photo/meta.json").read_text())["train"] == [
        "cartoon",
        "sketch",
    ]
    page = Path("data/reports/tiny/report.html").read_text("utf-8")
    assert "content_style: content and style" in page


def test_fine_tuning_moves_the_backbone_and_learns_the_classes(study, run_stages, small_backbone):
    train = {"train": {"epochs": 1, "min_steps": 40, "batch_size": 16, "learning_rate": 0.1}}
    changes = {
        "data": {"test": ["photo"]},
        "predictor": {"network": {"backbone": small_backbone, "augment": False}, **train},
        "identify": {"two_level_vae": {"content": 4, **train}},
        "baselines": {"erm": {"candidates": [{}]}},
    }
    params = study("pacs_fine_tuned_grid", None, changes)
    grid = params["studies"]["a"]["identify"]["candidates"]["content_style_paper"]
    assert len(expand_grids(grid, "")) == 48
    params["studies"]["a"]["identify"]["candidates"] = {}
    metrics = run_stages(params)
    assert (
        min(metrics[name]["accuracy"]["photo"]["mean"] for name in ("erm", "content_style_paper"))
        > 0.9
    )
    tuned = load_model(
        Path("data/models/a/seed_100/content_style_paper/candidate_0_0_0/model")
    ).backbone
    pairs = zip(tuned.parameters(), Backbone.pretrained(small_backbone).parameters(), strict=True)
    assert not any(torch.equal(*pair) for pair in pairs)


@pytest.fixture
def asked(monkeypatch):
    """Feign eight cores and a GPU, and list the numbers of workers that are asked for."""
    asked = []
    parallel = joblib.Parallel

    def in_this_process(count, **options):
        asked.append(count)
        return parallel(1, **options)

    monkeypatch.setattr(joblib, "Parallel", in_this_process)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(workers, "_has_gpu", lambda: True)
    return asked


@pytest.mark.parametrize(("variable", "expected"), [("", 1), ("2", 2)])
def test_runs_that_hold_a_backbone_take_turns_on_a_gpu_unless_workers_are_set(
    study, run_stages, small_backbone, monkeypatch, asked, variable, expected
):
    train = {"train": {"epochs": 1, "min_steps": 0}}
    changes = {
        "predictor": {"network": {"backbone": small_backbone}, **train},
        "identify": {"two_level_vae": {"content": 4, **train}},
    }
    params = study("pacs_fine_tuned", None, changes)
    run_stages(params, ["data"])

    monkeypatch.setenv("CAUSALREP_WORKERS", variable)
    for stage in ("identify", "discover", "fit", "baseline", "evaluate"):
        asked.clear()
        run_stages(params, [stage])
        is_brief = stage in ("discover", "evaluate")  # Those begin in this process.
        assert max(asked) in ((1, expected) if is_brief else (expected,)), stage


def test_the_folds_of_a_fit_that_fine_tunes_take_turns_on_a_gpu(small_backbone, monkeypatch, asked):
    rows = np.arange(120)
    pixels = np.random.default_rng(100).integers(0, 256, (120, 3, 16, 16), np.uint8)
    task = Task(pixels, rows % 2, np.array(["a", "b", "c"])[rows % 3], ("cat", "dog"))
    predictor = {"network": {"trunk": "features", "backbone": small_backbone}, **BRIEF}
    monkeypatch.delenv("CAUSALREP_WORKERS", raising=False)
    fit_and_assess(task, [], "erm", {"predictor": predictor}, seed=100)
    assert asked == [1]


def test_the_backbone_learns_at_its_share_of_the_rate(small_backbone):
    model = torch.nn.Sequential(
        Backbone.pretrained(small_backbone, rate=0.1), torch.nn.Linear(24, 1)
    )
    weights = [next(part.parameters()) for part in model]
    before = [weight.detach().clone() for weight in weights]
    Descent(model, TrainSettings(optimiser="sgd"), {}).step(
        0.01 * sum(weight.sum() for weight in weights), 1.0
    )
    backbone, head = ((old - new).mean().item() for old, new in zip(before, weights, strict=True))
    assert backbone == pytest.approx(head / 10, rel=1e-3)


def test_only_training_images_are_augmented(small_backbone):
    backbone, x = Backbone.pretrained(small_backbone, augment=True), torch.rand(2, 3, 16, 16)
    plain = backbone(x)
    assert not torch.equal(backbone.train()(x), plain)
    assert torch.equal(backbone.eval()(x), plain)
