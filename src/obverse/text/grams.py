"""The terms of a document: tokens, runs of tokens, and runs of characters."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from obverse.arrays import Bytes, Indices
from obverse.errors import SettingError
from obverse.kernel import kernel
from obverse.text.machine import PADDING
from obverse.text.tokens import SPACE

FRAGMENT = 1  # the byte that opens a character n-gram; no token holds it
_LONGEST = 32


@dataclass(frozen=True)
class Grams:
    """Which terms are taken from a document, and how they are counted."""

    ngrams: int = 1  # the longest run of tokens; all shorter runs are terms too
    char_ngrams: int | None = None  # the length of the runs of characters, in space-padded words
    binary: bool = False  # count a term once in a document, however often it is there
    tokenizer: int = 1  # the version of the rules

    def __post_init__(self) -> None:
        object.__setattr__(self, "ngrams", _length("ngrams", self.ngrams))
        if self.char_ngrams is not None:
            object.__setattr__(self, "char_ngrams", _length("char_ngrams", self.char_ngrams))
        object.__setattr__(self, "binary", bool(self.binary))
        if self.tokenizer != 1:
            raise SettingError(
                f"This release does not know version {self.tokenizer!r} of the tokenizer. "
                "Upgrade obverse, or train the model again."
            )


def _length(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) <= _LONGEST:
        raise SettingError(f"{name} is {value!r}. Give one whole number from 1 to {_LONGEST}.")
    return int(value)


@kernel
def list_terms(
    line: Bytes, edges: Indices, firsts: Indices, ngrams: int, char_ngrams: int
) -> tuple[Bytes, Indices, Indices]:
    """Every term of the documents that `tokenize` split, in order. `char_ngrams` is 0 for none.

    Returns the line with the character n-grams written after it, and where each term starts and
    stops in that. `firsts` is changed from each document's first token to its first term.
    """
    size = edges[firsts[-1]] + 1
    most = (ngrams + 1) * firsts[-1] + (2 * size if char_ngrams else 0)
    starts, stops = np.empty(most, np.int64), np.empty(most, np.int64)
    text = np.empty(size * (char_ngrams + 4 if char_ngrams else 1) + PADDING, np.uint8)
    for at in range(size):
        text[at] = line[at]
    terms = first = 0
    for document in range(1, len(firsts)):
        own = edges[first : firsts[document] + 1]
        terms = _add_runs(text, own, ngrams, starts, stops, terms)
        if char_ngrams:
            terms, size = _add_fragments(text, own, char_ngrams, starts, stops, terms, size)
        first, firsts[document] = firsts[document], terms
    return text, starts[:terms], stops[:terms]


@kernel
def _add_runs(
    text: Bytes, edges: Indices, ngrams: int, starts: Indices, stops: Indices, terms: int
) -> int:
    """Each token, and the runs that end with it."""
    unspaced = 0  # how many tokens before this one are joined to it by no space
    for token in range(len(edges) - 1):
        unspaced = 0 if text[edges[token]] == SPACE else unspaced + 1
        # One character says less than a word does, so runs without a space go one further.
        longest = min(ngrams + (unspaced >= ngrams), token + 1)
        for back in range(longest):
            edge = edges[token - back]
            starts[terms] = edge + (text[edge] == SPACE)
            stops[terms] = edges[token + 1]
            terms += 1
    return terms


@kernel
def _add_fragments(
    text: Bytes, edges: Indices, length: int, starts: Indices, stops: Indices, terms: int, size: int
) -> tuple[int, int]:
    """Copy each run of `length` characters, with no space inside it, to the end of the text."""
    last = edges[-1]  # the space after the document
    for start in range(edges[0], last):
        if text[start] & 0xC0 == 0x80 or (length == 1 and text[start] == SPACE):
            continue
        text[size] = FRAGMENT
        at, characters = start, 0
        while characters < length:
            text[size + 1 + at - start] = text[at]
            at += 1
            if at > start + 1 and text[at - 1] == SPACE:
                characters += 1
                break
            characters += text[at] & 0xC0 != 0x80
        if characters == length:
            starts[terms] = size
            size += 1 + at - start
            stops[terms] = size
            terms += 1
    return terms, size
