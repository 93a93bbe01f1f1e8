"""The stage scripts end to end, without DVC."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from causalrep.core.errors import ConfigError, DataError
from causalrep.core.files import read_arrays, read_json, write_arrays

TRAINING = ("identify", "discover", "fit", "baseline")


def trained_bytes():
    folders = [Path("data", kind) for kind in ("latents", "causes", "models", "baselines")]
    return {
        path: path.read_bytes()
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_metrics_follow_the_contract(tiny_params, run_stages):
    metrics = run_stages(
        tiny_params(a={"baselines": {"constant": {}, "erm": {}, "oracle@cause": {}}})
    )
    icrl = metrics["icrl"]
    assert list(metrics) == ["icrl", "constant", "erm", "oracle@cause"]
    assert (icrl["selection"], icrl["seeds"]) == ("training domains", 2)
    assert metrics["oracle@cause"]["selection"].startswith("oracle")
    assert list(icrl["mse"]) == ["train", "sigma_5", "sigma_20", "sigma_100", "test", "worst"]
    domains = np.array([icrl["mse"][f"sigma_{sigma}"]["values"] for sigma in (5, 20, 100)])
    assert icrl["mse"]["test"]["values"] == pytest.approx(domains.mean(0), rel=1e-4)
    assert icrl["mse"]["worst"]["values"] == pytest.approx(domains.max(0))
    gap = icrl["mse"]["test"]["mean"] - metrics["erm"]["mse"]["test"]["mean"]
    assert icrl["mse"]["test"]["minus_erm"]["mean"] == pytest.approx(gap, rel=1e-3)
    assert min(icrl[name]["test"]["mean"] for name in ("mcc", "mcc_spearman", "r2")) > 0.95


def test_nothing_that_trains_changes_when_all_that_is_unseen_is_scrambled_or_gone(
    tiny_params, run_stages, monkeypatch
):
    monkeypatch.setenv("CAUSALREP_RETRAIN", "1")  # Kept runs would be the same in any case.
    candidates = {
        "constant": {},
        "erm": {},
        "irm": {"candidates": [{"penalty": 0}, {"penalty": 1}]},
    }
    params = tiny_params(a={"methods": ["icrl", "icrl_paper"], "baselines": candidates})

    def choices():
        return read_json(Path("data/details/tiny/a.json"))["rows"]["irm"]["settings"]

    metrics, trained, chosen = run_stages(params), trained_bytes(), choices()
    for name in ("y", "x"):
        for path in Path("data/built/a").glob("*/test/*.npz"):
            arrays = read_arrays(path)
            write_arrays(path, arrays | {name: -3 * arrays[name][::-1]})
        assert run_stages(params, (*TRAINING, "evaluate")) != metrics
        assert (trained_bytes(), choices()) == (trained, chosen)
    for part in ("test", "holdout", "truth"):
        for folder in Path("data/built/a").glob(f"*/{part}"):
            shutil.rmtree(folder)
    run_stages(params, TRAINING)
    assert trained_bytes() == trained


def test_the_three_rules_choose_among_candidates_and_the_oracle_is_labelled(
    tiny_params, run_stages
):
    """A linear fit leans on the child, and wins in training. A near constant is safer far away."""
    fits = [{"l2": 1000}, {"l2": 0}]
    params = tiny_params(
        a={
            "runs": {"seeds": 2, "first_seed": 100, "leave_one_out": True},
            "data": {"source": "sem", "sigma_2": 1.0, "rows": 200, "train_sigma_3": [0.2, 0.5, 2]},
            "baselines": {"constant": {}, "erm": {}, "irm": {"penalty": 0, "candidates": fits}},
            "discover": {"candidates": {"icrl": [{"min_effect": 1.0}, {}]}},
            "predictor": {"network": {"hidden": []}, "train": {"epochs": 1, "min_steps": 200}},
        }
    )
    honest = run_stages(params)
    assert not any("oracle" in name for name in honest)
    assert honest["icrl@leave_one_out"]["selection"] == "leave one training domain out"
    params["studies"]["a"]["evaluate"] = {"oracle": True}
    metrics = run_stages(params, ["evaluate", "report"])
    assert {name: metrics[name] for name in honest} == honest
    assert metrics["irm@oracle"]["selection"] == "oracle (test domains)"
    assert "erm@oracle" not in metrics  # It has nothing to choose.
    rows = read_json(Path("data/details/tiny/a.json"))["rows"]
    assert rows["irm"]["settings"] == rows["irm@leave_one_out"]["settings"] == [[fits[1]]] * 2
    assert rows["irm@oracle"]["settings"] == [[fits[0]]] * 2
    assert rows["icrl"]["settings"] == [[]] * 2
    plotted = pd.read_csv("data/plots/a/domains.csv")
    assert plotted.row.str.contains("@oracle").equals(plotted.selection.str.startswith("oracle"))
    assert '<tr class="oracle"><td>irm@oracle' in Path("data/reports/tiny/report.html").read_text(
        "utf-8"
    )


def test_leaving_one_of_two_domains_out_is_refused_and_nothing_is_written(tiny_params, run_stages):
    with pytest.raises(DataError, match="three or more training domains"):
        run_stages(tiny_params(a={"runs": {"seeds": 1, "first_seed": 100, "leave_one_out": True}}))
    assert not Path("data/latents/a").exists()


def test_a_variant_has_settings_of_its_own_and_shares_the_runs_that_are_equal(
    tiny_params, run_stages
):
    study = {
        "runs": {"seeds": 1, "first_seed": 100},
        "methods": ["icrl", "icrl@non_cause", "icrl@strict", "icrl@narrow"],
        "discover": {"candidates": {"icrl@strict": [{"min_effect": 1.0}]}},
    }
    params = tiny_params(a=study)
    params["studies"]["a"]["identify"]["candidates"] = {"icrl@narrow": [{"flow": {"latents": 1}}]}
    metrics = run_stages(params, ["check", "data", *TRAINING, "evaluate"])
    assert len(list(Path("data/.kept").glob("*/*/latents.npz"))) == 2
    no_cause = {
        name: metrics[name]["no_cause"]["train"]["mean"] for name in ("icrl", "icrl@strict")
    }
    assert no_cause == {"icrl": 0, "icrl@strict": 1}
    assert metrics["icrl@narrow"]["r2"] != metrics["icrl"]["r2"]
    assert "r2" not in metrics["icrl@non_cause"]
    with pytest.raises(ConfigError, match="Did you mean 'icrl@non_cause'"):
        run_stages(tiny_params(a={"methods": ["icrl@noncause"]}), ["check"])


def test_a_sweep_gives_a_row_per_point(tiny_params, run_stages):
    sweep = {"quiet": {"data": {"sigma_2": 0.1}}, "loud": {"data": {"sigma_2": 3}}}
    params = tiny_params(a={"runs": {"seeds": 1, "first_seed": 100, "sweep": sweep}})
    metrics = run_stages(params)
    assert [
        metrics[f"constant@{point}"]["mse"]["test"]["mean"] for point in sweep
    ] == pytest.approx([1, 10], rel=0.2)
    run_stages(params, ["report"])
    assert "The sweep" in Path("data/reports/tiny/report.html").read_text("utf-8")


def test_a_study_scores_each_search_beside_its_encoder_and_notes_its_descent(
    tiny_params, run_stages
):
    brief = {"train": {"epochs": 1, "min_steps": 10}}
    no_steps = {"predictor": brief, "latent_search": {"steps": 0}}
    study = {
        "runs": {"seeds": 1, "first_seed": 100},
        "data": {"source": "two_level", "rows": 20, "holdout_rows": 100, "test_rows": 100},
        "methods": ["content_style_paper", "content_style_paper@from_encoder"],
        "baselines": {"constant": {}, "erm": {}, "lacim": no_steps},
        "identify": {"two_level_vae": brief},
        "fit": {"latent_search": {"steps": 2, "learning_rate": 0.0001}},
    }
    metrics = run_stages(tiny_params(a=study))
    assert [row for row in metrics if row.endswith("@encoder")] == ["lacim@encoder"]
    assert metrics["lacim@encoder"]["mcc"] != metrics["lacim"]["mcc"]
    rows = json.loads(Path("data/details/tiny/a.json").read_text("utf-8"))["rows"]
    assert rows["content_style_paper@from_encoder"]["notes"][0]["steps_lowering_cost"] > 0.95


def test_a_study_of_images_reports_traversals_and_a_style_swap(tiny_params, run_stages):
    brief = {"train": {"epochs": 1, "min_steps": 10}}
    study = {
        "runs": {"seeds": 1, "first_seed": 100},
        "data": {"source": "colored_digits", "develop": True},
        "methods": ["icrl_paper", "content_style_paper", "content_style_paper@optimised"],
        "identify": {"ivae": brief, "two_level_vae": brief},
        "fit": {"latent_search": {"steps": 2}},
    }
    metrics = run_stages(tiny_params(a=study))
    assert 0 <= metrics["content_style_paper@optimised"]["accuracy"]["reversed"]["mean"] <= 1
    run_stages(tiny_params(a=study), ["report"])
    page = Path("data/reports/tiny/report.html").read_text("utf-8")
    for figure in ("traversals of latents", "swapping style"):
        assert f"content_style_paper: {figure}" in page
    assert "icrl_paper: swapping style" in page
