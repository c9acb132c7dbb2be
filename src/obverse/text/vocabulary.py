"""The terms that a model knows, kept as the words themselves."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from obverse.arrays import Bytes, Codes, Indices
from obverse.machine import PADDING
from obverse.text.grams import FRAGMENT
from obverse.text.table import TermTable
from obverse.text.tokens import SPACE


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Distinct terms, numbered by first appearance."""

    utf8: Bytes  # the terms, end to end
    ends: Indices

    def __post_init__(self) -> None:
        utf8, ends = self.utf8, self.ends
        if (utf8.dtype, utf8.ndim, ends.dtype, ends.ndim) != (np.uint8, 1, np.int64, 1):
            raise ValueError("A vocabulary is a row of bytes and a row of 64-bit ends.")
        rising = (ends[:1] > 0).all() and (ends[1:] > ends[:-1]).all()
        if not rising or (ends[-1] if len(ends) else 0) != len(utf8):
            raise ValueError("A vocabulary's ends must rise from above 0 to its number of bytes.")

    @staticmethod
    def of(table: TermTable) -> "Vocabulary":
        """The table's terms. The caller gives the table up."""
        edges = table.edges[: table.count + 1]
        vocabulary = Vocabulary(table.utf8[: edges[-1]], edges[1:])
        vars(vocabulary)["_spare_table"] = table
        return vocabulary

    def __len__(self) -> int:
        return len(self.ends)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return np.array_equal(self.ends, other.ends) and np.array_equal(self.utf8, other.utf8)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.utf8, self.ends)

    @cached_property
    def table(self) -> TermTable:
        """For looking terms up. Nothing adds to it, so any number of threads may read it."""
        return self._own_table()

    def terms(self) -> list[str]:
        """'card', 'my card', and for character n-grams '…card…' or, at a word's start, '… car…'.

        No token holds an ellipsis, which is folded to three full stops.
        """
        utf8, edges = self.utf8.tobytes(), [0, *self.ends.tolist()]
        terms = (utf8[start:stop].decode(errors="replace") for start, stop in pairwise(edges))
        return [f"…{term[1:]}…" if term[0] == chr(FRAGMENT) else term for term in terms]

    def lengths(self) -> Codes:
        """The words in each term, as spaces divide it: 1 for 喜欢, and 0 for a character n-gram."""
        starts = self._starts()
        lengths = 1 + np.add.reduceat(self.utf8 == SPACE, starts, dtype=np.int32)
        lengths[self.utf8[starts] == FRAGMENT] = 0
        return lengths

    def take(self, indices: Codes | Indices) -> "Vocabulary":
        """The terms at these distinct positions, in that order."""
        starts = self._starts()[indices]
        sizes = self.ends[indices] - starts
        ends = np.cumsum(sizes)
        sources = np.repeat(starts - (ends - sizes), sizes)
        sources += np.arange(len(sources))
        return Vocabulary(self.utf8[sources], ends)

    def find(self, other: "Vocabulary") -> Codes:
        """The position here of each of the other's terms, or -1."""
        return self.table.find(*other._slices())

    def union(self, other: "Vocabulary") -> "Vocabulary":
        """These terms, and then the other's new ones."""
        return self.absorb(other)[0]

    def absorb(self, other: "Vocabulary") -> tuple["Vocabulary", Codes]:
        """The union, and the position in it of each of the other's terms."""
        table = self._own_table()
        positions = table.add(*other._slices())
        return Vocabulary.of(table), positions

    def _own_table(self) -> TermTable:
        """A table of these terms that nobody else holds.

        The one that made this vocabulary goes to the first to ask. So each union in a chain hands
        its table to the next, and costs only as much as the terms that it looks up.
        """
        if table := vars(self).pop("_spare_table", None):
            return table
        table = TermTable()
        table.reserve(len(self), len(self.utf8))
        table.add(*self._slices())
        if table.count != len(self):
            raise ValueError("A vocabulary holds the same term twice.")
        return table

    def _starts(self) -> Indices:
        return np.concatenate([[0], self.ends])[:-1]

    def _slices(self) -> tuple[Bytes, Indices, Indices]:
        edges = np.concatenate([[0], self.ends])
        return np.concatenate([self.utf8, np.zeros(PADDING, np.uint8)]), edges[:-1], edges[1:]
