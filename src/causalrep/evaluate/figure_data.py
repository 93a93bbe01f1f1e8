"""The numbers behind the report's figures, as JSON values."""

from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from causalrep.core.causes import Causes
from causalrep.core.dataset import Array
from causalrep.evaluate.recovery import blocks, match
from causalrep.nn.predictor import Guarded, Invariant
from causalrep.nn.rows import apply, seeded

POINTS = 600  # In a scatter plot.
PICTURES = 8  # Along each side of a grid of swapped styles.
TRAVERSED = 4  # The most kept latents that are shown, and the most dropped ones.


def _rounded_list(values: Array) -> list[Any]:
    return np.round(values.astype(np.float64), 3).tolist()


def scatter(
    true: Array,
    true_content: int | None,
    estimated: Array,
    content: int,
    y: Array,
    domain: Array,
    sampled: Array | None = None,
) -> dict[str, Any]:
    """Return a sample of true and estimated latents, with matching latents in matching columns.

    `true_content` and `content` count the leading columns that are content, as in `recovery`.
    `sampled` holds a draw from each row's posterior, if `estimated` holds its mean.
    """
    if true_content is None:
        _, order = match(true, estimated)
        first_style_column = len(order)
    else:
        true_style = true[:, true_content:]
        content_columns, style_columns = blocks(true_style, estimated, content)
        _, style_order = match(true_style, estimated[:, style_columns])
        order = np.concatenate([content_columns, style_columns[style_order]])
        first_style_column = len(content_columns)
    rows = np.random.default_rng(0).permutation(len(true))[:POINTS]
    columns = {"true": true, "estimated": estimated[:, order], "y": y, "domain": domain}
    if sampled is not None:
        columns["sampled"] = sampled[:, order]
    sample = {name: _rounded_list(values[rows]) for name, values in columns.items()}
    return sample | {"blocks": [true_content, first_style_column]}


def posterior_sample(model: Any, x: Array, y: Array, domain: Array) -> Array | None:
    """Return one draw of each row's latents, if the identifier has a posterior to draw from."""
    if not hasattr(model, "sample_posterior"):
        return None
    with seeded(0):
        return apply(model.sample_posterior, x, y, domain)


def embedding(z: Array, content: int, y: Array, domain: Array) -> dict[str, Any]:
    """Return t-SNE coordinates of content and of style, for equally many rows of each domain."""
    rng = np.random.default_rng(0)
    domains = np.unique(domain)
    per_domain = POINTS // len(domains) + 1
    samples = [rng.permutation(np.flatnonzero(domain == code))[:per_domain] for code in domains]
    rows = rng.permutation(np.concatenate(samples))
    columns = {
        "content": _two_dimensions(z[rows, :content]),
        "style": _two_dimensions(z[rows, content:]),
        "y": y[rows],
        "domain": domain[rows],
    }
    return {name: _rounded_list(values) for name, values in columns.items()}


def _two_dimensions(block: Array) -> Array:
    if block.shape[1] <= 2 or not np.ptp(block):
        return block[:, [0, -1]]
    perplexity = min(30, (len(block) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(block)


def energy(model: Any, grid: Array) -> list[Any] | None:
    """Return the representation Φ over a square grid of true latents (ICRL, Appendix G.3).

    Only Φ's first chosen output is given. A model that has no Φ gives None.
    """
    if isinstance(model, Guarded):
        model = model.model
    if not isinstance(model, Invariant):
        return None
    side = round(len(grid) ** 0.5)
    values = apply(model.representation, grid)[:, model.columns[0]]
    return _rounded_list(values.reshape(side, side))


def style_swap(model: Any, x: Array, z: Array, kept: list[int]) -> dict[str, Any]:
    """Return the first few images, and the `kept` latents of each decoded with the rest of each."""
    z = z[:PICTURES]
    swapped = np.tile(z, (len(z), 1))
    swapped[:, kept] = np.repeat(z[:, kept], len(z), 0)
    images = {"originals": x[:PICTURES], "swapped": apply(model.decode, swapped)}
    return {name: _bytes(each, x) for name, each in images.items()}


def traversals(model: Any, x: Array, z: Array, causes: Causes) -> list[dict[str, Any]]:
    """Return the first image decoded with one latent at a time moved through its quantiles.

    Of the kept latents, those that follow y most are shown. Of the dropped, those that shift most.
    """
    levels = np.linspace(0.02, 0.98, PICTURES)
    lines = []
    for is_kept, test in ((True, "z,y"), (False, "z,domain|y")):
        tested = [each for each in causes.verdicts if each.tests and each.kept == is_kept]
        effects = {each.latent: each.tests[test].effect for each in tested}
        for latent in sorted(effects, key=effects.__getitem__, reverse=True)[:TRAVERSED]:
            path = np.tile(z[0], (PICTURES, 1))
            path[:, latent] = np.quantile(z[:, latent], levels, method="nearest")
            images = _bytes(apply(model.decode, path), x)
            lines.append({"latent": latent, "kept": is_kept, "images": images})
    return lines


def _bytes(images: Array, x: Array) -> list[Any]:
    """Return images on a scale on which x runs from 0 to 255."""
    darkest = float(x.min())
    span = float(x.max()) - darkest
    return (255 * (images - darkest) / span).round().astype(int).tolist()
