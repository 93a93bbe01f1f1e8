import re
from pathlib import Path

import pytest
from PIL import Image

from causalrep.core.files import write_json
from causalrep.report.page import write_report


def test_the_page_holds_its_pictures_and_needs_no_other_file(tiny_params, run_stages):
    params = tiny_params(a={"methods": ["icrl", "icrl@non_cause"]})
    run_stages(params)
    run_stages(params, ["report"])
    page = Path("data/reports/tiny/report.html").read_text("utf-8")
    pictures = re.findall(r'<img src="data:image/svg\+xml;base64,[^"]{1000,}" alt="([^"]+)"', page)
    assert pictures == [
        "The shortcut that icrl removed in a (seed 100)",
        "Cause against non-cause predictors",
        "True against recovered latents",
        "The discovered graph",
        "Energy plots",
    ]
    assert re.findall(r'(?:src|href)="(?!data:|#)', page) == []
    assert Image.open("data/reports/tiny/a.shortcut.png").format == "PNG"


def test_a_name_stays_text_and_a_published_figure_is_labelled(tmp_path):
    figure = {"mean": 0.5, "std": 0.0}
    row = {
        "selection": "training domains",
        "seeds": 1,
        "accuracy": {"<script>": figure, "test": figure},
    }
    write_json(tmp_path / "colored_mnist.json", {"auto": row})
    page = write_report("colored", tmp_path, tmp_path / "none", tmp_path).read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    published_row = r'class="published"><td>ICRL \(published\).*66\.21 ± 1\.42.*'
    our_row = r".*<td>auto.*<td>50\.0<"
    assert re.search(f"{published_row}\n{our_row}", page)


def test_a_papers_repairs_stand_in_one_table_with_the_training_domains_accuracy(tmp_path):
    def row(train, test):
        scores = {"train": {"mean": train, "std": 0.01}, "test": {"mean": test, "std": 0.01}}
        return {"selection": "training domains", "seeds": 3, "accuracy": scores}

    rows = {"content_style_paper": row(0.33, 0.75), "content_style_paper@balanced": row(0.98, 0.97)}
    write_json(tmp_path / "colored_mnist_clean.json", rows)
    page = write_report("colored", tmp_path, tmp_path / "none", tmp_path).read_text("utf-8")
    repairs = page.partition("<section")[0]
    cells = re.findall(r"<td[^>]*>([\d.]+)</td>", repairs)
    assert cells == ["97.2", "33.0", "75.0", "98.0", "97.0"]


@pytest.mark.parametrize("suite", ["quick", "colored"])
def test_the_committed_metrics_make_a_report_with_no_details(root, tmp_path, suite):
    html = write_report(suite, root / "metrics" / suite, tmp_path, tmp_path).read_text("utf-8")
    assert all(f'id="{path.stem}"' in html for path in (root / "metrics" / suite).glob("*.json"))


def test_a_sweep_may_hold_both_classes_and_a_quantity(tiny_params, run_stages):
    sweep = {
        "target_number": {"data": {"binary": False}},
        "target_class": {"data": {"binary": True}},
    }
    study = {"methods": [], "runs": {"seeds": 1, "first_seed": 100, "sweep": sweep}}
    stages = ("data", "identify", "discover", "fit", "baseline", "evaluate", "report")
    run_stages(tiny_params(a=study), stages)
    page = Path("data/reports/tiny/report.html").read_text("utf-8")
    assert "Mean squared error" in page
    assert "Accuracy (%)" in page
