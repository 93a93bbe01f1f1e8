import numpy as np
import pytest
import torch
from scipy import stats

from causalrep.core.dataset import Dataset
from causalrep.core.errors import ConfigError
from causalrep.core.stored import load_model, save_model
from causalrep.core.training import (
    LatentSearchSettings,
    NetworkSettings,
    PredictorSettings,
    TrainSettings,
)
from causalrep.data.sources import two_level
from causalrep.data.splits import training_rows
from causalrep.evaluate.recovery import recovery
from causalrep.identify.two_level_vae import (
    Options,
    TwoLevelVAESettings,
    build_vae,
    elbo,
    fit_vae,
    untrained,
)
from causalrep.nn.content_vae import ContentVAE, Posterior
from causalrep.nn.latent_search import LatentOptimised
from causalrep.nn.rows import apply, batches, seeded, tensor

NETWORK = NetworkSettings(hidden=[8], channels=[4, 8], augment=True)
CASES = [
    ((5,), "small", "spline"),
    ((2, 28, 28), "content_style_paper", "spline"),
    ((3, 9, 35), "small", "sigmoidal"),
]


def bright_if_positive(shape, rows=24):
    """Rows that are brighter in class 1."""
    index = np.arange(rows)
    x = np.random.default_rng(100).integers(0, 128, (rows, *shape))
    x[index % 2 == 1] += 127
    x = x.astype(np.uint8 if len(shape) == 3 else np.float32)
    return Dataset(x, index % 2, index % 3, index % 5 == 0, ("a", "b", "c"), ("dark", "bright"))


def searched(model, steps, start="standard_normal", **settings):
    settings = LatentSearchSettings(steps=steps, **settings)
    return LatentOptimised(model, **settings.model_dump(), start=start).eval()


@pytest.fixture(scope="module", params=CASES, ids=str)
def trained(request):
    shape, trunk, style_flow = request.param
    data = bright_if_positive(shape)
    settings = TwoLevelVAESettings(style_flow=style_flow, train=TrainSettings(epochs=3))
    return data, fit_vae(data, settings, NETWORK.model_copy(update={"trunk": trunk}), 100).model


def test_decoding_gives_the_shape_and_scale_of_raw_x(trained):
    data, model = trained
    decoded = apply(lambda x: model.decode(model.encode(x)), data.x)
    assert decoded.shape == data.x.shape
    assert 60 < decoded.mean() < 200


@pytest.mark.parametrize("start", [None, "standard_normal", "encoder"])
def test_a_reloaded_model_predicts_a_row_alone_as_it_did_in_a_batch(trained, start, tmp_path):
    data, model = trained
    model = searched(model, 5, start) if start else model
    save_model(model, tmp_path / "model")
    alone = apply(load_model(tmp_path / "model"), data.x[3:4])
    np.testing.assert_allclose(alone, apply(model, data.x)[3:4], atol=1e-4)


def test_latent_search_lowers_its_cost_and_leaves_the_weights_without_gradients(trained):
    data, model = trained
    model.zero_grad()
    start, end = (searched(model, n) for n in (0, 10))
    x = tensor(data.x)
    before, after = (
        search.cost(search.encode(x), model.scale(x)).mean() for search in (start, end)
    )
    assert after < before
    assert all(parameter.grad is None for parameter in model.parameters())


def test_training_on_separable_classes_learns_them_and_beats_the_untrained_elbo():
    data = bright_if_positive((5,), rows=200)
    settings = TwoLevelVAESettings(train=TrainSettings(epochs=20, batch_size=32))
    result = fit_vae(data, settings, NETWORK, 100)
    options = Options(two_level_vae=settings)
    floor = untrained(data, options, PredictorSettings(network=NETWORK), 100)
    assert (apply(result.model, data.x).argmax(1) == data.y).mean() > 0.95
    assert result.latents.content == floor.latents.content == 2
    _, validation = batches(data)
    assert elbo(result.model, validation) > elbo(floor.model, validation) + 1


@pytest.mark.parametrize("shape", [[5], [3, 8, 8]])
def test_the_search_follows_the_gradient_of_its_own_cost(shape):
    with seeded(100):
        vae = ContentVAE(shape, 2, 2, 2, hidden=[8], channels=[4], trunk="small", augment=False)
        z = torch.randn(6, 4, requires_grad=True)
        scaled = torch.randn(6, *shape)
    search = LatentOptimised(
        vae, 1, 1, 0.1, content_penalty=0.3, style_penalty=0.7, weight_decay=0.2
    )
    torch.testing.assert_close(
        search.gradient(z, scaled), torch.autograd.grad(search.cost(z, scaled).sum(), z)[0]
    )


@pytest.fixture(scope="module")
def vectors():
    """Rows of five columns, and a VAE that has learned them."""
    data = bright_if_positive((5,), rows=200)
    settings = TwoLevelVAESettings(train=TrainSettings(epochs=20, batch_size=32))
    return data, fit_vae(data, settings, NETWORK, 100).model


def test_a_start_from_the_encoder_costs_less_than_one_from_a_standard_normal(vectors):
    data, model = vectors
    from_encoder = searched(model, 0, "encoder").notes(data)
    from_normal = searched(model, 0, "standard_normal").notes(data)
    assert from_encoder["first_cost"] < from_normal["first_cost"] / 2


def test_the_elbo_of_a_vae_that_ignores_its_latents_is_the_gaussian_log_likelihood():
    data = bright_if_positive((5,), rows=200)
    with seeded(100):
        model = build_vae(data, TwoLevelVAESettings(), NETWORK).eval()
    # The posterior is then the prior, N(0, I), and the decoder gives 0.
    model.encoder[-1].weight.data.zero_()
    model.decoder[-1].weight.data.zero_()
    _, rows = batches(data)
    x = model.scale(rows["x"]).numpy()
    expected = stats.norm(0, np.sqrt(np.square(x).mean())).logpdf(x).sum(1).mean()
    assert elbo(model, rows) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("variances", [(0.5, 1000.0), (1000.0, 0.5)])
def test_a_decoder_variance_that_drowns_the_data_loses_wherever_it_is_listed(variances):
    data = bright_if_positive((5,), rows=200)
    settings = TwoLevelVAESettings(
        beta=1.0,
        decoder_variance=variances[0],
        alternatives=[{"decoder_variance": variances[1]}],
        train=TrainSettings(epochs=20, batch_size=32),
    )
    result = fit_vae(data, settings, NETWORK, 100)
    notes = result.latents.notes
    assert (
        notes["chosen"]
        == "alpha 1.0, decoder_variance 0.5, classify_from sample, style_flow spline"
    )
    assert elbo(result.model, batches(data)[1]) == notes[f"elbo with {notes['chosen']}"]


def test_a_posterior_with_axes_has_the_density_of_its_full_covariance():
    with seeded(100):
        moments, axes, noise = torch.randn(1, 6), torch.randn(3, 3), torch.randn(1, 3)
    posterior = Posterior.of(moments, axes)
    covariance = axes.T @ moments[0, 3:].exp().diag() @ axes
    expected = stats.multivariate_normal(posterior.mean[0], covariance).logpdf(
        posterior.draw(noise)
    )
    assert posterior.log_density(noise).item() == pytest.approx(expected, abs=1e-3)


def test_the_repaired_vae_recovers_both_blocks_and_decodes_them_once_reloaded(tmp_path):
    benchmark = two_level.build(two_level.Options(rows=400), 101)
    settings = TwoLevelVAESettings(
        alpha=10,
        beta=1,
        decoder_variance=0.01,
        flows=False,
        layers=1,
        whiten=True,
        full_covariance=True,
        train=TrainSettings(min_steps=2500, batch_size=128, learning_rate=0.03),
    )
    fitted = fit_vae(training_rows(benchmark, 0.2, 101), settings, NETWORK, 101)
    save_model(fitted.model, tmp_path / "model")
    model = load_model(tmp_path / "model")
    x = np.concatenate([rows.x for rows in benchmark.holdout.values()])
    true = np.concatenate([rows.z for rows in benchmark.holdout.values()])
    z = apply(model.encode, x)
    scores = recovery(true, 2, z, 2, [0, 1])
    assert min(scores["r2"], scores["mcc"]) > 0.85
    assert np.square(apply(model.decode, z) - x).mean() < 0.01 * x.var()


def test_alternatives_are_refused_where_a_backbone_is_fine_tuned():
    settings = TwoLevelVAESettings(alternatives=[{"alpha": 10}])
    with pytest.raises(ConfigError, match="fine-tuned"):
        fit_vae(bright_if_positive((3, 8, 8)), settings, NetworkSettings(trunk="features"), 100)
