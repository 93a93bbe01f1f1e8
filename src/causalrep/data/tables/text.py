"""Free text as columns of x: an embedding of each text, and a flag for each telling word.

A pretrained sentence encoder (Reimers and Gurevych, 2019) gives the embedding. That holds what a
text means, but blurs any single word in it. So the words that go with the target beyond chance,
within the training domains, get a column of their own.

Embeddings are kept in a database in the user's cache folder, under a hash of the encoder and the
text. An embedding tells much of its text, so only its owner can open that folder.
"""

import hashlib
import os
import re
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import platformdirs
import pyarrow.compute as pc
import scipy
from pydantic import BaseModel
from scipy import sparse

from causalrep.core.dataset import DIMENSION, WORD, Array
from causalrep.core.errors import ConfigError
from causalrep.core.files import sha256
from causalrep.core.names import FEWEST_SHARING
from causalrep.data.tables.cells import MISSING_MARKS, Text

INSTALL = "Install causalrep with its extra `text`."
# What an encoder is made of. Code and pickles are never fetched.
FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
PART = 256  # Texts that are stored together, and so the most that an interruption loses.


class Encoder(NamedTuple):
    """A folder or a name on the model hub, which reads the first `tokens` of a text.

    `version` is the commit on the hub, or a checksum of the folder's files.
    """

    name: str
    version: str
    tokens: int
    is_folder: bool

    @classmethod
    def find(cls, name: str, tokens: int) -> Self:
        """Settle which weights a folder, a name or a `name@revision` stands for now."""
        if Path(name).is_dir():
            return cls(name, _checksum(Path(name).resolve()), tokens, True)
        repository, _, revision = name.partition("@")
        if not re.fullmatch("[0-9a-f]{40}", revision):  # A commit is settled without the network.
            revision = _download(repository, revision or None).name
        return cls(repository, revision, tokens, False)

    def embed(self, texts: Sequence[str], title: str) -> Array:
        """Return a row of float32 for each of one or more texts. `title` heads the progress bar."""
        start = f"{self.version} {self.tokens} "
        keys = [hashlib.sha256((start + text).encode(errors="replace")).digest() for text in texts]
        with closing(_database()) as database:
            query = "SELECT vector FROM embeddings WHERE key = ?"
            rows = {key: database.execute(query, [key]).fetchone() for key in keys}
            known = {key: row[0] for key, row in rows.items() if row}
            new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
            if new:
                known |= self._embed_and_store(new, database, title)
        return np.stack([np.frombuffer(known[key], "<f4") for key in keys])

    def _embed_and_store(
        self, texts: dict[bytes, str], database: sqlite3.Connection, title: str
    ) -> dict[bytes, bytes]:
        model = _load(self)
        from tqdm import tqdm  # It comes with the extra.

        # By length, so that batches need little padding.
        keys = sorted(texts, key=lambda each: len(texts[each]))
        vectors: dict[bytes, bytes] = {}
        pause = 0.2 if sys.stderr.isatty() else 30
        with tqdm(total=len(keys), desc=title, unit=" texts", delay=2, mininterval=pause) as bar:
            for first in range(0, len(keys), PART):
                part = keys[first : first + PART]
                rows = model.encode([texts[key] for key in part], show_progress_bar=False)
                made = {
                    key: row.astype("<f4").tobytes() for key, row in zip(part, rows, strict=True)
                }
                with database:
                    database.executemany("REPLACE INTO embeddings VALUES (?, ?)", made.items())
                vectors |= made
                bar.update(len(part))
        return vectors


def is_installed() -> bool:
    """Whether the extra `text` is."""
    return find_spec("sentence_transformers") is not None


def _database() -> sqlite3.Connection:
    root = os.environ.get("CAUSALREP_CACHE") or platformdirs.user_cache_dir("causalrep")
    folder = Path(root).expanduser() / "texts"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(folder / "embeddings.sqlite", timeout=600)
        database.execute(
            "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"
        )
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(
            f"Cannot keep the texts' embeddings in {folder} ({error}). Remove that folder, or set "
            "CAUSALREP_CACHE to another."
        ) from None
    return database


@cache
def _checksum(folder: Path) -> str:
    files = sorted(file for pattern in FILES for file in folder.rglob(pattern))
    return hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()[:40]


@cache
def _download(repository: str, revision: str | None) -> Path:
    """Return the folder, named after its commit, in which the hub's client keeps a model."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=FILES))
    except Exception as error:  # Those of the hub's HTTP library have no base in common.
        raise ConfigError(
            f"The sentence encoder '{repository}' is no folder, and cannot be fetched from the "
            f"model hub: {str(error).splitlines()[0]} Set `text.encoder` to a folder that holds "
            "one, or leave the text out with --drop."
        ) from None


@cache
def _load(encoder: Encoder) -> Any:
    if not is_installed():
        raise ConfigError(f"This model reads free text. {INSTALL}")
    if not encoder.is_folder:
        folder = _download(encoder.name, encoder.version)
    elif (
        not (folder := Path(encoder.name).resolve()).is_dir()
        or _checksum(folder) != encoder.version
    ):
        raise ConfigError(
            f"This model reads text with the encoder in the folder {encoder.name}, which is gone "
            "or has changed. Put it back, or fit again."
        )
    from sentence_transformers import SentenceTransformer

    from causalrep.nn.backbone import device

    try:
        model = SentenceTransformer(
            str(folder),
            device=str(device()),
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"use_safetensors": True},
        )
    except Exception as error:  # Each of the libraries that read its files has its own.
        raise ConfigError(f"Cannot load the sentence encoder '{encoder.name}': {error}") from None
    model.max_seq_length = min(encoder.tokens, model.max_seq_length or encoder.tokens)
    return model


FEWEST_TEXTS = 20
LEAST_RARE_SHARE = 0.1  # With fewer rows of rare values, a category loses next to nothing.
LOOKED_AT = 1000
LOWER_CASE_WORD = r"\s\p{Ll}"
# Scripts that put no space between words have about one in two characters.
ANY_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|\s\pL"
PERSONAL = re.compile(r"(?i)name$|address|street")

FALSE_DISCOVERIES = 0.05  # The expected share of the chosen words that tell nothing.
MOST_WORDS = 500
MOST_ROWS = 20_000  # In which words are tested.


def holds_sentences(text: Text) -> bool:
    """Tell whether a column is free text: many of its values are rare, and those read as prose.

    After its first word, prose has three in lower case, or seven in any. Names, paths and codes
    seldom have either. A column that is called a name or an address is never free text.
    """
    is_rare = text.counts < FEWEST_SHARING
    rare_share = text.counts[is_rare].sum() / text.counts.sum()
    if is_rare.sum() < FEWEST_TEXTS or rare_share < LEAST_RARE_SHARE or PERSONAL.search(text.name):
        return False
    cells = text.distinct.filter(is_rare)[:LOOKED_AT]
    words, lower_case = (
        np.median(pc.count_substring_regex(cells, pattern))
        for pattern in (ANY_WORD, LOWER_CASE_WORD)
    )
    return bool(lower_case >= 3 or words >= 7)


def texts_of(values: pd.Series) -> Array:
    """Return each row's text with single spaces between its words, or "" if it has none."""
    text = Text.of_series(values).without(MISSING_MARKS)
    distinct = [" ".join(cell.split()) for cell in text.distinct.to_pylist()]
    return text.by_row(np.array(distinct, object), "")


class TextReader(BaseModel):
    """How one column's texts become numbers. With no `encoder`, it reads the `words` alone."""

    words: list[str]
    encoder: Encoder | None = None

    def read(self, texts: Array, column: str) -> Array:
        """Return the embedding and then the words' flags, for one or more texts."""
        flags = presence(texts.tolist(), self.words).astype(np.float32)
        if self.encoder is None:
            return flags
        return np.hstack([self.encoder.embed(texts.tolist(), f"embedding {column!r}"), flags])

    def parts(self, width: int) -> list[str]:
        """Name each of the `width` columns that `read` gives."""
        dimensions = [f"{DIMENSION}{number}" for number in range(width - len(self.words))]
        return dimensions + [f"{WORD}{word}" for word in self.words]


def telling_words(texts: Array, y: Array, domain: Array, has_classes: bool) -> list[str]:
    """Return the words that go with y within domains, strongest first. Give one row of each group.

    The false discovery rate is bounded (Benjamini and Hochberg, 1995). So long reviews get hundreds
    of words, notes in which one word matters get about one, and notes that tell nothing get none.
    The validation rows take part in the choice, which that bound keeps from flattering them much.
    """
    rows = np.random.default_rng(0).permutation(len(texts))[:MOST_ROWS]
    words, has_word = shared_words(texts[rows].tolist())
    if not len(words):
        return []
    target = pd.Series(y[rows])
    values = pd.get_dummies(target, dtype=float) if has_classes else target.rank().to_frame()
    values = values.iloc[:, 1:] if values.shape[1] == 2 else values
    centred = values - values.groupby(domain[rows]).transform("mean")
    z = np.abs(z_scores(has_word, centred.to_numpy()))
    p_values = scipy.stats.false_discovery_control(2 * scipy.stats.norm.sf(z), axis=None)
    is_telling = (p_values.reshape(z.shape) < FALSE_DISCOVERIES).any(1)
    order = np.argsort(-z.max(1), kind="stable")[:MOST_WORDS]
    return words[order[is_telling[order]]].tolist()


# The words of free text, and how strongly each goes with a number

# Letters only, so that no date or record number is a word. "no fever" is one, and is not "fever".
TOKEN = r"\b(?:(?:no|not|never|without|denies) )?[^\W\d_]{2,}\b"


def presence(texts: Sequence[str], words: Sequence[str]) -> Array:
    """Mark which of the words each text has, as (texts, words).

    Examples
    --------
    >>> presence(["Fever, no cough", "a cough"], ["fever", "cough"]).tolist()
    [[True, False], [False, True]]
    """
    from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

    if not words:
        return np.zeros((len(texts), 0), bool)
    counter = CountVectorizer(token_pattern=TOKEN, vocabulary=words, binary=True, dtype=bool)
    return counter.transform(texts).toarray()


def shared_words(texts: Sequence[str]) -> tuple[Array, sparse.csr_array]:
    """Return the words that enough texts share to be stored, and which text has which."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(token_pattern=TOKEN, min_df=FEWEST_SHARING, binary=True)
    try:
        has_word = sparse.csr_array(counter.fit_transform(texts))
    except ValueError:  # There is no such word.
        return np.zeros(0, object), sparse.csr_array((len(texts), 0))
    return counter.get_feature_names_out(), has_word


def z_scores(has_word: sparse.csr_array, values: Array) -> Array:
    """Test each word against each column of centred `values`, and return z, as (words, columns).

    The variance is the larger of the pooled one and the word's own (White, 1980). With the pooled
    one alone, a rare word would look telling whenever it met a rare outcome twice.
    """
    rows = has_word.sum(0)[:, None]
    share = rows / has_word.shape[0]
    squares = np.square(values)
    own = (1 - 2 * share) * (has_word.T @ squares) + share**2 * squares.sum(0)
    pooled = rows * (1 - share) * squares.mean(0)
    return has_word.T @ values / np.sqrt(np.maximum(own, pooled) + 1e-12)
