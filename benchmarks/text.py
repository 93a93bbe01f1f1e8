"""What `causalrep fit` makes of free text in a CSV file, beside logistic regressions.

    CAUSALREP_DATA=FOLDER python benchmarks/text.py [topic] [sources] [word] [--seeds 0 1 2]

FOLDER/text holds sentences.csv.gz (Kotzias et al., 2015) and amazon.csv.gz (Blitzer et al., 2007),
each with the columns `text`, its sentiment `y` and its `site`. The first run embeds them all.

topic    Rows are chosen so that the topic agrees with the class in 95, 85 and 70% of three training
         domains, and in 10% of the test. The oracle trains on as many rows at 50%.
         The model that is told the topic trains on the tied rows, with weights that undo the tie.
sources  Each real source is held out in turn.
word     The outcome is drawn from two numbers, and from whether a review has one word, which
         at least 8% have in every source.
"""

import argparse
import contextlib
import io
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score

from causalrep.cli import run
from causalrep.data.tables.options import TextOptions
from causalrep.data.tables.text import Encoder, texts_of

RATES = (0.95, 0.85, 0.7)
REVERSED = 0.1
# The file, the sources of each topic, and the rows of each training domain and of the test.
TOPICS = {
    "Restaurants, phones": ("sentences", ["yelp"], ["amazon_cells"], 300, 400),
    "Books and films, goods": ("amazon", ["books", "dvd"], ["electronics", "kitchen"], 600, 2000),
    "Books, films": ("amazon", ["books"], ["dvd"], 300, 1000),
}


def read(name: str) -> pd.DataFrame:
    frame = pd.read_csv(Path(os.environ["CAUSALREP_DATA"], "text", f"{name}.csv.gz"))
    return frame[texts_of(frame.text) != ""].drop_duplicates("text")


def ours(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> tuple[np.ndarray, list[str]]:
    """Fit and predict by the command line. Return the risks, and the report's words."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        train.to_csv("train.csv", index=False)
        test.drop(columns="y").to_csv("test.csv", index=False)
        fit = (
            f"fit train.csv --target y --domain site --seed {seed} --set in_turn=false --out model"
        )
        for command in (fit, "predict model test.csv --out risks.csv"):
            with contextlib.redirect_stdout(io.StringIO()):
                run(command.split())
        page = Path("model/report.html").read_text("utf-8").replace("&#39;", "")
        words = re.findall(r"the words that go with .+? are (.+?)\.", page)
        return pd.read_csv("risks.csv").probability_1.to_numpy(), list(dict.fromkeys(words))


def regression(
    x: np.ndarray, y: pd.Series, weights: pd.Series | None = None
) -> LogisticRegressionCV:
    search = LogisticRegressionCV(
        Cs=[0.3, 1, 3, 10, 30],
        cv=3,
        l1_ratios=[0],
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    )
    return search.set_params(max_iter=1000).fit(x, y, sample_weight=weights)


def on_embeddings(
    train: pd.DataFrame, test: pd.DataFrame, weights: pd.Series | None = None
) -> float:
    encoder = Encoder.find(TextOptions().encoder, TextOptions().tokens)
    known, new = (encoder.embed(texts_of(each.text), "embedding") for each in (train, test))
    return np.mean(regression(known, train.y, weights).predict(new) == test.y)


def on_tf_idf(train: pd.DataFrame, test: pd.DataFrame) -> float:
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    model = regression(words.fit_transform(train.text), train.y)
    return np.mean(model.predict(words.transform(test.text)) == test.y)


def draw(pool: pd.DataFrame, rows: int, rate: float) -> pd.DataFrame:
    """Take the first rows of each class, of which a share `rate` have the topic of that class."""
    agreeing = round(rate * rows / 2)
    wanted = np.where(pool.topic == pool.y, agreeing, rows // 2 - agreeing)
    drawn = pool[pool.groupby(["topic", "y"]).cumcount() < wanted]
    assert len(drawn) == rows, "There are too few texts."
    return drawn


def topic_task(title: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the training rows, the test rows, and the oracle's rows, each with their `topic`."""
    name, first, second, rows, test_rows = TOPICS[title]
    frame = read(name)
    frame = frame[frame.site.isin(first + second)]
    pool = frame.assign(topic=frame.site.isin(second).astype(int)).sample(frac=1, random_state=seed)
    test = draw(pool, test_rows, REVERSED)
    pool = pool.drop(test.index)
    untied = draw(pool, rows * len(RATES), 0.5)
    domains = []
    for rate in RATES:
        domains.append(draw(pool, rows, rate).assign(site=f"tied at {rate:.0%}"))
        pool = pool.drop(domains[-1].index)
    return pd.concat(domains), test, untied


def topic(seeds: list[int]) -> Iterator[str]:
    yield "| Topics | Seed | Regression | causalrep | Told the topic | Oracle | Words named |"
    for title in TOPICS:
        for seed in seeds:
            train, test, untied = topic_task(title, seed)
            weights = len(train) / 4 / train.groupby(["topic", "y"]).y.transform("size")
            risk, words = ours(train.drop(columns="topic"), test[["text", "y"]], seed)
            scores = (
                on_embeddings(train, test),
                np.mean((risk > 0.5) == test.y),
                on_embeddings(train, test, weights),
                on_embeddings(untied, test),
            )
            yield f"| {title} | {seed} | {percents(scores)} | {' / '.join(words)} |"


def sources(seeds: list[int]) -> Iterator[str]:
    yield "| Texts | Held out | On embeddings | On TF-IDF | causalrep |"
    for name in ("sentences", "amazon"):
        frame = read(name)
        scores = {}
        for site, test in frame.groupby("site"):
            train = frame[frame.site != site]
            accuracy = np.mean((ours(train, test, seeds[0])[0] > 0.5) == test.y)
            scores[site] = on_embeddings(train, test), on_tf_idf(train, test), accuracy
            yield f"| {name} | {site} | {percents(scores[site])} |"
        yield f"| {name} | mean | {percents(np.mean(list(scores.values()), axis=0))} |"


def word(seeds: list[int]) -> Iterator[str]:
    yield "| Word | AUROC of the numbers alone | causalrep | Told the word |"
    reviews = read("amazon")
    counter = CountVectorizer(binary=True, min_df=0.08, max_df=0.3, stop_words="english")
    has_word = counter.fit_transform(reviews.text).toarray()
    shares = pd.DataFrame(has_word).groupby(reviews.site.to_numpy()).mean()
    everywhere = np.flatnonzero(shares.min() >= 0.08)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        chosen = rng.choice(everywhere)
        a, b = rng.normal(size=(2, len(reviews)))
        y = rng.random(len(reviews)) < expit(2.5 * has_word[:, chosen] + 0.8 * a - 0.6 * b - 1)
        frame = reviews.assign(a=a, b=b, y=y.astype(int), told=has_word[:, chosen])
        test = frame[frame.site == "kitchen"]
        train = frame[frame.site != "kitchen"].sample(1500, random_state=seed)
        alone, told = (
            LogisticRegression().fit(train[names], train.y).decision_function(test[names])
            for names in (["a", "b"], ["a", "b", "told"])
        )
        risk, _ = ours(train.drop(columns="told"), test.drop(columns="told"), seed)
        areas = " | ".join(f"{roc_auc_score(test.y, each):.3f}" for each in (alone, risk, told))
        yield f"| {counter.get_feature_names_out()[chosen]} | {areas} |"


def percents(shares: tuple[float, ...]) -> str:
    return " | ".join(f"{100 * share:.1f}" for share in shares)


def main() -> None:
    parts = {each.__name__: each for each in (topic, sources, word)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    for name in given.parts:
        for line in parts[name](given.seeds):
            print(line, flush=True)


if __name__ == "__main__":
    main()
