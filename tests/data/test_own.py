"""How a user's own rows are split."""

import numpy as np

from causalrep.data.sources import read_recipe


def test_rows_held_out_for_evaluation_are_in_no_run_that_leaves_a_domain_out(clinics, tmp_path):
    frame = clinics(rows=50).assign(y=np.arange(200) + 0.5)  # So that y names the row.
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    values = {"source": "table", "target": "y", "domain": "site", "test": ["D"]}
    recipe = read_recipe(values, "data")

    def rows(*samples):
        return {value for sample in samples for value in sample.y}

    main = recipe.build(100, path)
    assert len(rows(*main.holdout.values())) == 15
    for domain in "ABC":
        others = recipe.build(100, path, left_out=domain)
        assert domain not in others.train
        assert rows(*others.train.values(), others.test[domain]) == rows(*main.train.values())
