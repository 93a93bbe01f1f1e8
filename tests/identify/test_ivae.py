"""The readings of the ICRL paper's iVAE that its text leaves open."""

import numpy as np
import pytest

from causalrep.core.config import parse
from causalrep.core.stored import load_model, save_model
from causalrep.core.training import PredictorSettings
from causalrep.identify.ivae import IVAESettings, fit_ivae
from causalrep.nn.rows import apply
from causalrep.workflow import phases


def fit(data, **values):
    return fit_ivae(
        data, parse(IVAESettings, {"train": {"min_steps": 0, "epochs": 3}, **values}), 100
    )


def test_the_repaired_recipe_finds_the_cause_and_predicts_where_the_child_is_widest(structural):
    benchmark, data = structural()
    linear = PredictorSettings(network={"hidden": []})
    settings = {"ivae": {"hidden": [], "restarts": 1}}
    identified = phases.identify("repaired_ivae", data, settings, linear, 100)
    causes = phases.discover("effects", identified.latents, data, {}, 100)
    model = phases.fit("guarded", data, identified, causes, {}, linear, 100).model
    test = benchmark.test["sigma_100"]
    assert len(causes.kept) == 1
    assert np.square(model.predict(test.x)[:, 0] - test.y).mean() < 0.05


def test_further_starts_can_only_lower_the_validation_loss(structural):
    _, data = structural()
    settings = IVAESettings(train={"epochs": 3})
    one, three = (fit_ivae(data, settings, 100, starts=starts).history.best for starts in (1, 3))
    assert three <= one


def test_sampled_latents_scatter_around_the_means_as_the_posterior_says(structural):
    _, data = structural()
    means = fit(data).latents.z
    sampled = fit(data, estimate="sample")
    variances = apply(sampled.model.posterior_variance, data.x, data.y, data.domain)
    scores = (sampled.latents.z - means) / np.sqrt(variances)
    assert scores.mean(0) == pytest.approx([0, 0], abs=0.1)
    assert np.cov(scores.T) == pytest.approx(np.eye(2), abs=0.1)
    assert np.array_equal(fit(data, estimate="sample").latents.z, sampled.latents.z)


@pytest.mark.parametrize("standardise", [True, False])
def test_the_latents_ignore_the_units_of_x_only_if_it_is_standardised(
    structural, table, standardise
):
    _, data = structural()
    original, rescaled = (
        fit(table(x, data.y, data.domain), standardise=standardise).latents.z
        for x in (data.x, 8 * data.x)
    )
    assert np.allclose(original, rescaled, atol=1e-4) == standardise


@pytest.mark.parametrize(
    ("hidden", "prior_hidden", "linear"), [([6], [], True), ([], [6], False), ([6], None, False)]
)
def test_a_stored_prior_is_linear_in_y_only_with_no_hidden_layer_of_its_own(
    structural, tmp_path, hidden, prior_hidden, linear
):
    _, data = structural()
    save_model(fit(data, hidden=hidden, prior_hidden=prior_hidden).model, tmp_path / "model")
    model = load_model(tmp_path / "model")
    variances = apply(
        lambda y, domain: model.prior(model.context(y, domain)).variance,
        np.array([-3.0, 0, 3]),
        np.zeros(3, int),
    )
    assert np.allclose(np.diff(np.log(variances), 2, axis=0), 0, atol=1e-4) == linear
