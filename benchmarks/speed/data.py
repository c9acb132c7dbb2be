"""The data of every workload, seeded and cached. `size` is the share of the full number of rows.

To profile on it:

    from benchmarks.speed import data
    X, y, X_test, y_test = data.dense_correlated()
"""

import csv
import gzip
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.common.public_data import public_file
from benchmarks.speed.cache import cached

PASSAGE_WORDS = 40
PASSAGE_SOURCES = {
    "20news": ["20news-train.csv.gz", "20news-test.csv.gz"],
    "rt-2k": ["rt-2k.csv.gz"],
    "rt-s": ["rt-s.csv"],
    "subj": ["subj.csv"],
    "cr": ["cr.csv"],
    "mpqa": ["mpqa.csv"],
    "sms-spam": ["sms-spam.csv"],
    "trec": ["trec-train.csv", "trec-test.csv"],
    "banking77": ["banking77-train.csv", "banking77-test.csv"],
    "clinc150": ["clinc150-train.csv", "clinc150-val.csv", "clinc150-test.csv"],
    "waimai": ["waimai-zh.csv"],
}
HELD_OUT_PASSAGES = 2_000
HELD_OUT_ROWS = 20_000


class Data(NamedTuple):
    X: Any  # a list of strings, a C-ordered array or a CSR matrix
    y: np.ndarray  # classes numbered from 0
    X_test: Any
    y_test: np.ndarray


@cached
def passages(size: float = 1.0, classes: int = 2) -> Data:
    """About 48 MB of real text with nothing repeated to fill it, cut into passages of 40 words.

    The texts of one set with one label make a topic. A passage's class is its topic's number,
    modulo `classes`.
    """
    topics: dict[tuple[str, str], list[str]] = defaultdict(list)
    for source, files in PASSAGE_SOURCES.items():
        for file in files:
            for label, text in _labelled_texts(file):
                topics[source, label] += text.split()
    rows = [
        (number % classes, " ".join(words[start : start + PASSAGE_WORDS]))
        for number, words in enumerate(topics.values())
        for start in range(0, len(words), PASSAGE_WORDS)
    ]
    rows = _shuffled(rows, 1.0)
    return _texts(_shuffled(rows[HELD_OUT_PASSAGES:], size), rows[:HELD_OUT_PASSAGES])


@cached
def banking77(size: float = 1.0) -> Data:
    return _published_split("banking77-{}.csv", size)


@cached
def passages_tfidf(size: float = 1.0) -> Data:
    return _tfidf(passages(size), ngrams=2)


@cached
def banking77_tfidf(size: float = 1.0) -> Data:
    return _tfidf(banking77(size), ngrams=2)


@cached
def newsgroups_tfidf(size: float = 1.0) -> Data:
    return _tfidf(_published_split("20news-{}.csv.gz", size), ngrams=1)


@cached
def newsgroups_two_classes(size: float = 1.0) -> Data:
    """The first ten newsgroups against the last ten."""
    X, y, X_test, y_test = newsgroups_tfidf(size)
    return Data(X, y // 10, X_test, y_test // 10)


@cached
def trec_tfidf(size: float = 1.0) -> Data:
    return _tfidf(_published_split("trec-{}.csv", size), ngrams=1)


@cached
def dense_independent(size: float = 1.0) -> Data:
    """500,000 × 100 standard normal columns."""
    random, shape = _dense_start(size)
    X = random.standard_normal(shape)
    return _logistic_labels(X, X @ random.normal(0, 0.2, 100), random)


@cached
def dense_correlated(size: float = 1.0) -> Data:
    """500,000 × 100 AR(0.95) columns, on scales from 1e-2 to 1e3, with offsets."""
    random, shape = _dense_start(size)
    lags = np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    X = random.standard_normal(shape) @ np.linalg.cholesky(0.95**lags).T
    log_odds = X @ random.normal(0, 0.2, 100)
    X += random.normal(0, 3, 100)
    X *= random.permutation(np.logspace(-2, 3, 100))
    return _logistic_labels(X, log_odds, random)


@cached
def dense_skewed(size: float = 1.0) -> Data:
    """500,000 × 100: half log-normal, half dummies set in 0.01% to 3% of rows; 3% positives."""
    random, (rows, _) = _dense_start(size)
    amounts = random.lognormal(0, 1.5, (rows, 50)) * np.logspace(0, 2, 50)
    dummies = random.random((rows, 50)) < np.logspace(-4, -1.5, 50)
    evidence = amounts / amounts.std(axis=0) @ random.normal(0, 0.2, 50)
    evidence += dummies @ random.normal(0, 1.5, 50)
    biases = np.linspace(-8, 0, 81)
    bias = min(biases, key=lambda bias: abs(expit(evidence + bias).mean() - 0.03))
    return _logistic_labels(np.hstack([amounts, dummies]), evidence + bias, random)


@cached
def gaussian(size: float = 1.0) -> Data:
    """1,000,000 × 50 normal columns whose mean and spread depend on one of two classes."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=round(1_000_000 * size) + HELD_OUT_ROWS)
    means, spreads = random.normal(0, 0.2, (2, 50)), random.uniform(0.9, 1.1, (2, 50))
    return _hold_out(random.normal(means[y], spreads[y]), y)


@cached
def categorical(size: float = 1.0) -> Data:
    """1,000,000 × 50 int64 codes of ten levels, whose shares depend on one of two classes."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=round(1_000_000 * size) + HELD_OUT_ROWS)
    chances = random.uniform(0.45, 0.55, (2, 50))
    return _hold_out(random.binomial(9, chances[y]), y)


def _labelled_texts(file: str) -> list[tuple[str, str]]:
    csv.field_size_limit(2**30)  # the longest newsgroup posts pass the default
    opener = gzip.open if file.endswith(".gz") else open
    with opener(public_file(f"text/{file}"), "rt", encoding="utf-8", newline="") as lines:
        return [(row["label"], row["text"]) for row in csv.DictReader(lines)]


def _shuffled(rows: list, size: float) -> list:
    order = np.random.default_rng(0).permutation(len(rows))
    return [rows[index] for index in order[: round(len(rows) * size)]]


def _published_split(pattern: str, size: float) -> Data:
    train, test = (_labelled_texts(pattern.format(part)) for part in ("train", "test"))
    return _texts(_shuffled(train, size), test)


def _texts(train: list, test: list) -> Data:
    labels = sorted({label for label, _ in train})
    numbers = {label: number for number, label in enumerate(labels)}
    y, y_test = (np.array([numbers.get(label, -1) for label, _ in rows]) for rows in (train, test))
    return Data([text for _, text in train], y, [text for _, text in test], y_test)


def _tfidf(texts: Data, ngrams: int) -> Data:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(ngram_range=(1, ngrams))
    X = vectorizer.fit_transform(texts.X).sorted_indices()
    return Data(X, texts.y, vectorizer.transform(texts.X_test), texts.y_test)


def _dense_start(size: float) -> tuple[np.random.Generator, tuple[int, int]]:
    return np.random.default_rng(0), (round(500_000 * size) + HELD_OUT_ROWS, 100)


def _logistic_labels(X: np.ndarray, log_odds: np.ndarray, random: np.random.Generator) -> Data:
    return _hold_out(X, random.binomial(1, expit(log_odds)))


def _hold_out(X: np.ndarray, y: np.ndarray) -> Data:
    return Data(X[HELD_OUT_ROWS:], y[HELD_OUT_ROWS:], X[:HELD_OUT_ROWS], y[:HELD_OUT_ROWS])
