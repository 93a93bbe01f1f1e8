import doctest
import inspect
import json
import pkgutil
import re
import runpy

import numpy as np
import pytest
import yaml

from causalrep.pipeline.check import check_params


def blocks(root, page, language):
    return re.findall(rf"```{language}\n(.*?)```", (root / page).read_text("utf-8"), re.DOTALL)


def test_the_library_example_predicts_as_well_as_the_true_cause(root):
    names = {}
    exec(blocks(root, "docs/extending.md", "python")[-1], names)
    assert np.square(names["predictions"][:, 0] - names["benchmark"].test["sigma_5"].y).mean() < 1.1


def test_the_example_study_and_its_variations_pass_the_check(root, tiny_params):
    study, variant, sweep = map(yaml.safe_load, blocks(root, "docs/pipeline.md", "yaml"))
    (candidates,) = map(yaml.safe_load, blocks(root, "docs/methods.md", "yaml"))
    candidates["baselines"] |= {"constant": {}, "erm": {}}
    studies = {
        str(index): study["my_study"] | change
        for index, change in enumerate([{}, variant, sweep, candidates])
    }
    check_params(tiny_params() | {"suites": ["synthetic"], "studies": studies})


def quoted_figures(text):
    """The cells of each table that follows `<!-- figures: SOURCE | SOURCE … -->`.

    Each column but the first has a source, or `-`. A source is `study row metric split`, where
    {0} and {1} stand for the names in a line's first cell.
    """
    for sources, table in re.findall(r"<!-- figures: (.*) -->\n(?:\|.*\n){2}((?:\|.*\n)+)", text):
        for line in table.splitlines():
            first, *cells = (cell.strip(" *") for cell in line.strip("|").split("|"))
            for source, cell in zip(sources.split(" | "), cells, strict=True):
                if source != "-" and cell != "–":
                    yield source.format(*re.findall("`(.+?)`", first)).split(), cell


@pytest.mark.parametrize(("page", "least"), [("README.md", 10), ("docs/results.md", 150)])
def test_the_figures_in_the_docs_are_those_in_metrics(root, page, least):
    metrics = {
        path.stem: json.loads(path.read_text("utf-8")) for path in root.glob("metrics/*/*.json")
    }
    quoted = list(quoted_figures((root / page).read_text("utf-8")))
    assert len(quoted) >= least
    for (study, row, metric, split), cell in quoted:
        figure, scale = metrics[study][row][metric][split], 100 if metric == "accuracy" else 1
        for printed, name in zip(cell.split(" ± "), ("mean", "std"), strict=False):
            digits = len(printed.partition(".")[2])
            assert printed == f"{scale * figure[name]:,.{digits}f}", (study, row, metric, split)


def test_every_link_in_the_docs_leads_to_a_file_and_a_heading(root):
    for page in [root / "README.md", root / "data/README.md", *root.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                ], anchor


def test_the_api_page_is_what_the_docstrings_say(root):
    page = runpy.run_path(str(root / "docs/make_api.py"))["page"]()
    assert (root / "docs/api.md").read_text("utf-8") == page


@pytest.mark.filterwarnings("ignore::causalrep.core.errors.CausalrepWarning")
def test_every_public_name_has_an_example_that_gives_what_it_shows(root):
    public = runpy.run_path(str(root / "docs/make_api.py"))["PUBLIC"]
    for path in (path for paths in public.values() for path in paths):
        item = pkgutil.resolve_name(path)
        names = dict(vars(inspect.getmodule(item)))
        examples = doctest.DocTestParser().get_doctest(item.__doc__, names, path, None, None)
        assert examples.examples, path
        assert not doctest.DocTestRunner().run(examples).failed, path
