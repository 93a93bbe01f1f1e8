import copy

import pytest

from causalrep.core import plugins
from causalrep.core.config import parse
from causalrep.core.errors import ConfigError
from causalrep.methods import PHASES
from causalrep.pipeline.check import PLAIN_SECTIONS, check_params, check_study
from causalrep.pipeline.study import Study, read_params


def test_the_committed_params_are_valid_and_state_the_librarys_defaults(root):
    params = read_params(root / "params.yaml")
    checked = check_params(params)
    for name, entry in checked.optional.items():
        check_study(Study(name, entry, checked.defaults), features=None)
    for section, kind in PHASES.items():
        stated = params["defaults"][section]
        found = [plugins.find(kind, name) for name in plugins.names(kind)]
        assert set(stated) == {key for plugin in found for key in plugin.keys} - {"estimator"}
        for plugin in found:
            assert plugin.options(stated, section) == plugin.options_type()
    for section, kind in PLAIN_SECTIONS.items():
        assert parse(kind, params["defaults"][section]) == kind()
        assert set(params["defaults"][section]) == set(kind.model_fields)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (
            "defaults/discover/alpah",
            0.1,
            r"defaults\.discover: unknown key 'alpah'\. Did you mean 'alpha'",
        ),
        (
            "studies/a/fit/min_recovery",
            2,
            r"studies\.a\.fit\.min_recovery: should be less than or equal to 1",
        ),
        ("studies/a/runs/seeds", "ten", r"studies\.a\.runs\.seeds: should be a valid integer"),
        ("studies/a/methods", ["icrll"], r"unknown method 'icrll'\. Did you mean 'icrl'"),
        ("studies/a/methods", "icrl", r"methods: should be a valid list"),
        ("studies/a/methods", ["icrl", "icrl"], "listed twice"),
        ("studies/a/baselines/imr", {}, r"Did you mean 'irm'"),
        (
            "studies/a/baselines/irm",
            {"candidates": [{"penalty": -1}]},
            r"baselines\.irm\.penalty: should be greater",
        ),
        ("studies/a/baselines/irm", {"candidates": []}, "at least 1 item"),
        (
            "studies/a/baselines/erm",
            {"predictor": {"train": {"epoch": 1}}},
            r"erm\.predictor\.train: unknown key",
        ),
        ("studies/a/baselines/erm", None, r"baselines\.erm: should be a mapping"),
        ("studies/a/baselines/erm@a b", {}, "may hold only letters"),
        ("studies/a/baselines", {"erm": {}}, "needs 'constant'"),
        (
            "studies/a/discover/candidates",
            {"balanced": [{}]},
            r"candidates: unknown name 'balanced'",
        ),
        (
            "studies/a/discover/candidates",
            {"icrl": [{"alpha": 5}]},
            r"discover\.alpha: should be less than 1",
        ),
        ("studies/a/runs/sweep", {"few": {"data": {"rows": 1}}}, r"data\.rows: should be greater"),
        (
            "studies/a/runs/sweep",
            {"few": {"dta": {}}},
            r"sweep\.few: unknown key 'dta'\. Did you mean 'data'",
        ),
        ("studies/a/data", {"source": "colored_mnist"}, "this source needs 'data/raw/mnist'"),
        (
            "studies/a/runs/sweep",
            {"few": {"fit": {"candidates": {}}}},
            "belong in the study's own sections",
        ),
        (
            "studies/a/data",
            {"source": "two_level", "domains": 1},
            r"domains: should be greater than or equal to 2",
        ),
        ("defaults/discover/max_rows", 5, "max_rows: should be greater than or equal to 30"),
        (
            "defaults/identify/contrast/max_states",
            1,
            "max_states: should be greater than or equal to 2",
        ),
        ("studies/a/suite", "tny", "Did you mean 'tiny'"),
        ("studies/a/seeds", 3, r"studies\.a: unknown key 'seeds'"),
        ("studies/a", {"suite": "tiny"}, r"studies\.a\.input: is missing"),
        ("suites", ["tiny", "spare"], "no study belongs to 'spare'"),
    ],
)
def test_a_mistake_anywhere_is_refused_by_name(tiny_params, path, value, message):
    params = tiny_params(a={})
    check_params(copy.deepcopy(params))
    *parents, key = path.split("/")
    place = params
    for parent in parents:
        place = place[parent]
    place[key] = value
    with pytest.raises(ConfigError, match=message):
        check_params(params)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3\n", "line 3: the key 'a' is given twice"),
        ("a: [", "Cannot read"),
        ("", "mapping"),
    ],
)
def test_a_file_that_is_not_one_clear_mapping_is_refused(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_params(tmp_path / "params.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_params_saved_on_windows_read_the_same(root, tmp_path, encoding):
    text = (root / "params.yaml").read_text(encoding="utf-8")
    (tmp_path / "params.yaml").write_text(text, encoding=encoding, newline="\r\n")
    assert read_params(tmp_path / "params.yaml") == read_params(root / "params.yaml")
