import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrep
from causalrep.core.errors import CausalrepWarning
from causalrep.data.overview import DECIDES_CLASS, describe
from causalrep.data.task import Task
from causalrep.report.overview import brief, column_table
from causalrep.report.parts import Site

TABLE = ("--target", "y", "--domain", "site", "--seed", "100")
FIT = ("fit", "t.csv", "--out", "model", *TABLE, "--set", "in_turn=false")
CONSTANT = ("--method", "constant")
CLAIMS = re.compile(r"no (large )?change|alike in every|look alike|do not differ|>stable<")


def report_rows(path="model/report.html"):
    rows = re.findall(r"<tr class.*?</tr>", Path(path).read_text("utf-8"), re.DOTALL)
    return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in rows]


def stored_card():
    card = causalrep.load("model").model_.card
    del card.notes["headline"]  # The test domain's result.
    return card.model_dump()


@pytest.fixture
def gappy(command):
    """Write t.csv: three sites of 40 rows with both classes, and three rows that cannot be used."""
    frame = pd.DataFrame({"site": np.repeat(list("ABC"), 40), "y": ["no", "yes"] * 60})
    frame["age"] = np.random.default_rng(100).normal(size=120)
    frame["ward"] = ["east", "east", "west"] * 40
    frame["note"] = "seen"
    frame.loc[40:49, "age"] = np.nan
    unusable = pd.DataFrame({"site": ["A", "C", None], "y": [None, None, "no"], "age": 1.5})
    frame = pd.concat([frame, unusable], ignore_index=True)
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def confounded(command):
    """Write t.csv, in which each of four sites has one class."""
    frame = pd.DataFrame({"site": np.repeat(list("ABCD"), 60)})
    frame["y"] = np.where(frame.site < "C", "ill", "well")
    frame["scanner"] = np.random.default_rng(100).normal(np.repeat([0, 1, 3, 4], 60))
    frame["age"] = np.random.default_rng(101).normal(size=240)
    frame.to_csv("t.csv", index=False)
    return frame


def test_the_report_counts_a_test_domain_and_the_model_does_not(command, gappy):
    arguments = (*FIT, *CONSTANT, "--drop", "note", "--test-domain", "C")
    status, out, _ = command(*arguments)
    assert status == 0
    assert "C (test): 40 (20 'no', 20 'yes')" in out
    assert "1 (no domain), 2 (no target)" in out
    assert ["age", "number", "8%", "25% in B"] in report_rows()
    assert ["note", "left out: dropped", "", ""] in report_rows()
    card = stored_card()
    gappy.loc[80:99, "age"] = np.nan
    gappy.loc[100:101, "y"] = [None, "yess"]
    gappy.to_csv("t.csv", index=False)
    assert command(*arguments)[0] == 0
    assert ["C (test)", "39", "19", "19", "1"] in report_rows("model.private/report.html")
    assert "4 rows lack" in Path("model.private/report.html").read_text("utf-8")
    assert stored_card() == card


def test_a_site_that_decides_the_class_is_said_first_and_nothing_is_called_stable(
    command, confounded
):
    status, out, err = command(*FIT)
    page = Path("model/report.html").read_text("utf-8")
    assert status == 0
    assert err.startswith(f"Warning: {DECIDES_CLASS}")
    assert f'</h1>\n<p class="warnings first">{DECIDES_CLASS}' in page
    assert causalrep.load("model").model_.card.warnings[0] == DECIDES_CLASS
    assert not CLAIMS.search(out + err + page + Path("model/causes.json").read_text("utf-8"))


def test_the_estimators_warn_first_that_the_site_decides_the_class(confounded):
    confounded.loc[0, "y"] = "illl"
    model = causalrep.InvariantClassifier("constant", random_state=100)
    with pytest.warns(CausalrepWarning) as caught:
        model.fit(confounded[["age"]].to_numpy(), confounded.y, sample_domain=confounded.site)
    decided, rare = (str(warning.message) for warning in caught)
    assert decided == DECIDES_CLASS
    assert "'illl' (1 of 240)" in rare


def test_a_studys_report_says_what_was_read_and_gives_no_void_verdict(
    confounded, tiny_params, run_stages
):
    params = tiny_params(a={"input": "t.csv", "methods": ["stable_columns"], "runs": {"seeds": 1}})
    study = params["studies"]["a"]
    study["data"] = {"source": "table", "target": "y", "domain": "site", "test": ["D"]}
    run_stages(params)
    run_stages(params, ["report"])
    page = Path("data/reports/tiny/report.html").read_text("utf-8")
    assert page.index(DECIDES_CLASS) < page.index("Read 240 rows of 4 sites")
    assert ["D (test)", "60", "0", "60"] in report_rows("data/reports/tiny/report.html")
    assert not CLAIMS.search(page)


def test_names_with_markup_and_control_characters_stay_text(command, gappy):
    name = "<b>[red]$x^$\x1b[2J\u202e"
    gappy.replace({"A": name, "yes": name}).rename(columns={"age": name}).to_csv(
        "t.csv", index=False
    )
    status, out, err = command(*FIT)
    page = Path("model/report.html").read_text("utf-8")
    assert status == 0
    assert r"<b>[red]$x^$\x1b[2J\u202e" in out
    assert r"&lt;b&gt;[red]$x^$\x1b[2J\u202e" in page
    assert not re.search("[\x1b\u202e]", out + err + page)


def test_139_sites_and_many_columns_and_classes_give_few_lines_and_narrow_tables():
    rng = np.random.default_rng(100)
    domain = np.repeat([f"site {number}" for number in range(139)], 10).astype(object)
    frame = pd.DataFrame(rng.normal(size=(1390, 30))).add_prefix("x")
    frame.loc[::10, "x7"] = np.nan
    overview = describe(
        Task(frame, rng.integers(20, size=1390), domain, tuple("abcdefghijklmnopqrst"))
    )
    assert len(brief(overview, Site())) <= 15
    assert len(column_table(overview, Site()).header) == 4
    assert column_table(overview, Site()).rows[7][:3] == ["x7", "number", "10%"]
