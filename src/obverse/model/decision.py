"""From probabilities to actions: which class to answer, and when to ask a person."""

import string
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc

from obverse.arrays import Flags, Floats, Indices
from obverse.features.encoder import Encoder
from obverse.features.words import Words
from obverse.tables.table import Table


@dataclass(frozen=True)
class Review:
    """An answer less probable than `threshold` is left to a person."""

    precision: float  # the share of the other answers that should be right
    threshold: float


@dataclass(frozen=True, eq=False)
class Decision:
    positive: int | None = None  # the class that counts as a hit
    cost: Floats | None = None  # cost[truth, answer]
    review: Review | None = None

    def check(self, classes: int) -> None:
        if self.positive is not None and not 0 <= self.positive < classes:
            raise ValueError("the positive class is not a class")
        if self.cost is not None and self.cost.shape != (classes, classes):
            raise ValueError("there must be a cost for each pair of classes")

    def answers(self, probabilities: Floats) -> Indices:
        """The class with the least expected cost, which without costs is the likeliest."""
        if self.cost is None:
            return probabilities.argmax(axis=1)
        return (probabilities @ self.cost).argmin(axis=1)

    def confidence(self, probabilities: Floats) -> Floats:
        """The probability of each row's answer."""
        return probabilities[np.arange(len(probabilities)), self.answers(probabilities)]


def unreadable(encoder: Encoder, table: Table) -> Flags:
    """Rows whose text has no known word. Such an answer is only the classes' shares.

    Where other columns have something to say, a row with no text at all is not one of these.
    """
    texts = [feature for feature in encoder.features if isinstance(feature, Words)]
    names = {name for feature in encoder.features for name in feature.columns.names}
    has_text = np.full(table.rows, bool(texts) and len(names) == len(texts))
    knows_a_word = np.zeros(table.rows, bool)
    for feature in texts:
        column = table.texts(feature.columns)
        has_text |= pc.binary_length(column).fill_null(0).to_numpy() > 0
        bag = feature.bag(column)
        known_so_far = np.concatenate([[0], np.cumsum(_are_words(feature)[bag.indices])])
        knows_a_word |= np.diff(known_so_far[bag.starts]) > 0
    return has_text & ~knows_a_word


@lru_cache(maxsize=4)
def _are_words(feature: Words) -> Flags:
    """Which terms are whole words or emoji, rather than punctuation, pairs or fragments."""
    words = feature.vocabulary.lengths() == 1
    terms = feature.vocabulary.take(np.flatnonzero(words)).terms()
    words[words] = [not all(map(_is_punctuation, term)) for term in terms]
    return words


def _is_punctuation(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")


def estimate_shares(probabilities: Floats, assumed: Floats) -> Floats:
    """The class shares under which these rows are likeliest.

    This is the EM of Saerens, Latinne and Decaestecker (2002): reweigh each row's probabilities by
    the new shares over the old, and take their mean as the next shares.
    """
    likelihoods, shares = probabilities / assumed, assumed
    for _ in range(1000 if len(probabilities) else 0):
        before = shares
        shares = shares * ((1 / (likelihoods @ shares)) @ likelihoods) / len(likelihoods)
        if np.abs(shares - before).max() < 1e-7:
            break
    return shares
