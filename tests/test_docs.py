import re

import numpy as np
import yaml

from causalrep.workflow.check import check_params


def blocks(root, page, language):
    return re.findall(rf"```{language}\n(.*?)```", (root / page).read_text("utf-8"), re.DOTALL)


def test_the_library_example_predicts_as_well_as_the_true_cause(root):
    names = {}
    exec(blocks(root, "docs/pipeline.md", "python")[0], names)
    assert np.square(names["predictions"][:, 0] - names["benchmark"].test["sigma_5"].y).mean() < 1.1


def test_the_example_study_and_its_variations_pass_the_check(root, tiny_params):
    study, sweep = map(yaml.safe_load, blocks(root, "docs/params.md", "yaml"))
    (candidates,) = map(yaml.safe_load, blocks(root, "docs/baselines.md", "yaml"))
    candidates["baselines"] |= {"constant": {}, "erm": {}}
    studies = {str(index): study["my_study"] | change for index, change in enumerate([{}, sweep, candidates])}
    check_params(tiny_params() | {"suites": ["synthetic"], "studies": studies})
