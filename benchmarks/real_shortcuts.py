"""`auto` on shortcuts in real data, and on the regression unit test at other sizes.

    python benchmarks/real_shortcuts.py FOLDER [--only NAME ...] [--seed FIRST]

FOLDER holds features/waterbirds.npz, tables/light-tunnel/data.csv.gz and text/. The first run
embeds the texts. docs/results.md describes the data.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ortho_group
from sklearn.linear_model import LinearRegression

from causalrep.core.dataset import Array, Column, Dataset
from causalrep.core.results import Outcome
from causalrep.data.tables.options import TextOptions
from causalrep.data.tables.text import Encoder, texts_of
from causalrep.workflow.run import MethodSettings, run_any

SEEDS = 5
WATERBIRD_RATES = ((0.95, 0.85, 0.7), (0.95, 0.8, 0.5), (0.85, 0.85, 0.85))
TOPIC_RATES = (0.95, 0.85, 0.7)
# The set of texts, its two topics, and the training rows of each class in each domain.
TOPICS = (
    ("sentences", ["yelp"], ["amazon_cells"], 153),
    ("amazon", ["books", "dvd"], ["electronics", "kitchen"], 309),
    ("amazon", ["books"], ["dvd"], 78),
)
SENSORS = ("ir_1", "vis_1", "ir_2", "vis_2", "ir_3", "vis_3")


def dataset(x: Array, y: Array, domain: Array) -> Dataset:
    names, domain = np.unique(domain, return_inverse=True)
    classes = ("0", "1") if y.dtype.kind in "iu" else ()
    y = y.astype(np.int64 if classes else np.float32)
    validation = np.arange(len(y)) % 5 == 0
    return Dataset(x.astype(np.float32), y, domain, validation, tuple(map(str, names)), classes)


def fitted(data: Dataset, seed: int, method: str = "auto") -> Outcome:
    return run_any(method, data, MethodSettings(), seed)


def told(data: Dataset, states: Array) -> Dataset:
    return replace(data, shortcut=states.astype(np.int64), shortcut_states=("0", "1"))


def tied(y: Array, state: Array, rates: tuple, rows: int, unused: Array, seed: int) -> tuple:
    """Draw domains in which the state equals the class at these rates. Mark the rows as used."""
    rng = np.random.default_rng(seed)
    drawn = []
    for domain, rate in enumerate(rates):
        for label in (0, 1):
            agreeing = round(rows * rate)
            for value, count in ((label, agreeing), (1 - label, rows - agreeing)):
                picked = rng.permutation(np.flatnonzero(unused & (y == label) & (state == value)))
                unused[picked[:count]] = False
                drawn += [(row, domain) for row in picked[:count]]
    return tuple(rng.permutation(drawn).T)


def waterbirds_rows(folder: Path, rates: tuple, seed: int) -> tuple[Dataset, Dataset, Array]:
    """Return the training rows, the test rows with their group as the domain, and the places."""
    with np.load(folder / "features/waterbirds.npz") as file:
        x, y, place, is_test = (file[name] for name in ("x", "y", "place", "test"))
    is_test = is_test.astype(bool)
    rows, domain = tied(y, place, rates, 230, ~is_test, seed)
    test = dataset(x[is_test], y[is_test], (2 * y + place)[is_test])
    return dataset(x[rows], y[rows], domain), test, place[rows]


def text_rows(folder: Path, pair: int, seed: int) -> tuple[Dataset, Dataset, Array]:
    """Return the training rows, rows in which the topic goes the other way, and the topics."""
    name, first, second, count = TOPICS[pair]
    frame = pd.read_csv(folder / f"text/{name}.csv.gz")
    y = frame["y"].to_numpy()
    topic = frame["site"].isin(second).to_numpy().astype(int)
    unused = frame["site"].isin(first + second).to_numpy().copy()
    rows, domain = tied(y, topic, TOPIC_RATES, count, unused, seed)
    test, _ = tied(y, topic, (0.1,), 400, unused, seed)
    encoder = Encoder.find(TextOptions().encoder, TextOptions().tokens)
    known, new = (encoder.embed(texts_of(frame["text"][at]), "embedding") for at in (rows, test))
    return dataset(known, y[rows], domain), dataset(new, y[test], 0 * test), topic[rows]


def tunnel_rows(folder: Path, sensor: str, seed: int) -> tuple[Dataset, Dataset]:
    """Train where the other sensors are disturbed weakly, and test where they are strongly."""
    frame = pd.read_csv(folder / "tables/light-tunnel/data.csv.gz")
    others = [name for name in SENSORS if name != sensor]
    weak = frame[frame["site"].isin(["reference", *(f"t_{name}_weak" for name in others)])]
    strong = frame[frame["site"].isin([f"t_{name}_strong" for name in others])]

    def of(rows: pd.DataFrame) -> Dataset:
        x = rows.drop(columns=["site", sensor])
        data = dataset(x.to_numpy(), rows[sensor].to_numpy(float), rows["site"].to_numpy(str))
        return replace(data, columns=tuple(map(Column, x.columns)))

    return of(weak.groupby("site").sample(700, random_state=seed)), of(strong)


def other_sizes(seed: int, rows: int = 3000) -> tuple[Dataset, Dataset, Dataset]:
    """Draw Aubin et al.'s example 1s at random sizes: for training, a test, and the oracle."""
    rng = np.random.default_rng(seed)
    causes, effects, domains = rng.integers([4, 2, 4], [9, 6, 7])
    domain = np.repeat(np.arange(domains), rows)
    sigma = np.array([0.1, 1.5, 2.0, *10 ** rng.uniform(-2, 1, domains)])[domain, None]
    to_parts = rng.normal(size=(causes, causes)) / causes
    to_effects = rng.normal(size=(causes, effects)) / causes
    rotation = ortho_group.rvs(causes + effects, random_state=rng)

    def draw(shortcut: bool) -> Dataset:
        stable, noise = sigma * rng.normal(size=(2, len(domain), causes))
        parts = stable @ to_parts + noise
        spurious = parts @ to_effects + rng.normal(size=(len(domain), effects))
        if not shortcut:
            spurious = np.vstack([rng.permutation(part) for part in np.split(spurious, domains)])
        return dataset(np.hstack([stable, spurious]) @ rotation, parts.sum(1), domain)

    return draw(True), draw(False), draw(False)


def accuracies(outcome: Outcome, test: Dataset) -> Array:
    """Return the accuracy (%) in each domain of the test rows."""
    is_right = outcome.fitted.model.predict(test.x).argmax(1) == test.y
    return 100 * np.bincount(test.domain, is_right) / np.bincount(test.domain)


def beside_oracle(label: str, draws: list[tuple], seeds: range) -> str:
    """Return the worst group's accuracy, plain, by `auto`, and when `auto` is told the state."""
    scores = []
    found = 0
    for seed, (train, test, states) in zip(seeds, draws, strict=True):
        outcomes = (
            fitted(train, seed, "linear"),
            fitted(train, seed),
            fitted(told(train, states), seed),
        )
        scores.append([accuracies(outcome, test).min() for outcome in outcomes])
        found += outcomes[1].fitted.shortcut is not None
    plain, ours, oracle = np.mean(scores, axis=0)
    return f"| {label} | {plain:.1f} | {ours:.1f} | {oracle:.1f} | {found} of {len(seeds)} |"


def waterbirds(options: argparse.Namespace, seeds: range) -> Iterator[str]:
    yield "| Rates | Logistic regression | `auto` | Oracle | Found in |"
    for rates in WATERBIRD_RATES:
        draws = [waterbirds_rows(options.folder, rates, seed) for seed in seeds]
        yield beside_oracle(", ".join(f"{100 * rate:.0f}" for rate in rates), draws, seeds)


def text(options: argparse.Namespace, seeds: range) -> Iterator[str]:
    yield "| Topics | Logistic regression | `auto` | Oracle | Found in |"
    for pair, (_, first, second, _) in enumerate(TOPICS):
        draws = [text_rows(options.folder, pair, seed) for seed in seeds]
        yield beside_oracle(f"{' and '.join(first)}; {' and '.join(second)}", draws, seeds)


def squared_error(predicted: Array, test: Dataset) -> float:
    return float(np.square(predicted.ravel() - test.y).mean())


def least_squares(train: Dataset, test: Dataset) -> float:
    model = LinearRegression().fit(train.x.astype(np.float64), train.y)
    return squared_error(model.predict(test.x), test)


def tunnel(options: argparse.Namespace, seeds: range) -> Iterator[str]:
    yield "| Sensor | Error beside least squares: mean | worst | Removed, and in how many seeds |"
    for sensor in SENSORS:
        ratios = []
        removed: Counter[str] = Counter()
        for seed in seeds:
            train, test = tunnel_rows(options.folder, sensor, seed)
            outcome = fitted(train, seed)
            ours = squared_error(outcome.fitted.model.predict(test.x), test)
            ratios.append(ours / least_squares(train, test))
            removed.update(outcome.causes.named("shortcut"))
        names = ", ".join(f"{name} ({count})" for name, count in removed.most_common())
        yield f"| `{sensor}` | {np.mean(ratios):.2f} | {max(ratios):.2f} | {names or 'nothing'} |"


def unit_test(options: argparse.Namespace, seeds: range) -> Iterator[str]:
    ways = []
    for seed in range(seeds.start, seeds.start + 4 * len(seeds)):
        train, test, oracle = other_sizes(seed)
        plain = least_squares(train, test)
        ours = squared_error(fitted(train, seed).fitted.model.predict(test.x), test)
        way = (plain - ours) / (plain - least_squares(oracle, test))
        ways.append(min(way, 1))  # One task with a tiny gap would else outweigh the others.
    yield f"Unit test 1s at {len(ways)} random sizes: {np.mean(ways):.0%} of the way to the oracle."
    yield " ".join(f"{way:.0%}" for way in ways)


def main() -> None:
    parts = {each.__name__: each for each in (waterbirds, text, tunnel, unit_test)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=0, help="the first of five seeds")
    options = parser.parse_args()
    for name in options.only:
        for line in parts[name](options, range(options.seed, options.seed + SEEDS)):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
