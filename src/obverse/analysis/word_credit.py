"""Terms credited to the words that they came from.

A term's amount is split evenly over its occurrences, and each of those over the words that it
spans. So the words of a text add up to its terms.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from obverse.analysis.contributions import Entries
from obverse.arrays import Bytes, Floats, Indices
from obverse.features.words import Words
from obverse.kernel import kernel
from obverse.text.documents import in_pieces
from obverse.text.grams import FRAGMENT, list_terms
from obverse.text.spans import locate_terms
from obverse.text.table import Table
from obverse.text.tokens import tokenize
from obverse.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class CreditedText:
    """Every word of a text, in order. A word is text[start:end]."""

    column: str
    text: str
    words: tuple[Word, ...]


def credit_text(feature: Words, text: str, entries: Entries) -> CreditedText:
    """One text as it was written, given its entries."""
    spans = locate_terms(text, feature.grams, feature.vocabulary)
    amounts = _by_occurrence(spans.terms.astype(np.int64), entries.terms, entries.amounts)
    credit = _by_word(amounts, spans.first_words, spans.end_words, len(spans.word_starts))
    words = map(Word, spans.word_starts.tolist(), spans.word_ends.tolist(), credit.tolist())
    return CreditedText(feature.columns.name(0), text, tuple(words))


def credit_tokens(
    feature: Words, texts: pa.Array, entries: Entries
) -> Iterator[tuple[Entries, Vocabulary]]:
    """Each distinct token of many texts, a piece at a time, with the tokens that a piece numbers.

    Tokens are not traced back to how they were written, which is what takes the time.
    """
    done, grams = 0, feature.grams
    for utf8, documents in in_pieces(texts):
        line, token_starts, token_stops, firsts = tokenize(utf8, documents)
        rows = np.arange(done, done := done + len(firsts) - 1)
        numbered = Table()
        tokens = numbered.add(line, token_starts, token_stops).astype(np.int64)
        line, starts, stops, term_firsts = list_terms(
            line, token_starts, token_stops, firsts, grams.ngrams, grams.char_ngrams or 0
        )
        terms = feature.vocabulary.table.find(line, starts, stops)
        if grams.char_ngrams:
            _trace_fragments(line, starts, stops)
        known, own = terms >= 0, entries.of_rows(done - len(rows), done)
        occurrences = (np.repeat(rows, np.diff(term_firsts)) * feature.width + terms)[known]
        credit = _by_word(
            _by_occurrence(occurrences, own.rows * feature.width + own.terms, own.amounts),
            token_stops.searchsorted(starts[known], side="right"),
            token_starts.searchsorted(stops[known]),
            len(tokens),
        )
        each = Entries(np.repeat(rows, np.diff(firsts)), tokens, np.ones(len(tokens)), credit)
        yield each.merged(), Vocabulary.of(numbered)


def _by_occurrence(occurrences: Indices, terms: Indices, amounts: Floats) -> Floats:
    _, slots, repeats = np.unique(occurrences, return_inverse=True, return_counts=True)
    return (amounts[terms.argsort()] / repeats)[slots]


def _by_word(amounts: Floats, firsts: Indices, ends: Indices, words: int) -> Floats:
    credit, lengths = np.zeros(words), ends - firsts
    for further in range(lengths.max(initial=0)):
        reaches = lengths > further
        np.add.at(credit, firsts[reaches] + further, (amounts / lengths)[reaches])
    return credit


@kernel
def _trace_fragments(line: Bytes, starts: Indices, stops: Indices) -> None:
    """Point each character n-gram at the place that it was copied from, which was in order."""
    place = -1
    for term in range(len(starts)):
        if line[starts[term]] == FRAGMENT:
            copy, length = starts[term] + 1, stops[term] - starts[term] - 1
            place, same = place + 1, 0
            while same < length:
                if line[place + same] == line[copy + same]:
                    same += 1
                else:
                    place, same = place + 1, 0
            starts[term], stops[term] = place, place + length
