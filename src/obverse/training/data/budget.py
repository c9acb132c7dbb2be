"""How a fit shares out its memory: rows take their part, and the model has the rest."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from obverse.errors import DataError, counted
from obverse.families.choice import terms_in_a_pair
from obverse.links.choice import link_for
from obverse.links.link import Link
from obverse.links.sigmoids import LABELS_AT_ONCE
from obverse.parallel.threads import limit_threads, thread_count
from obverse.tables.frame import Frame, kind_of
from obverse.tables.matrices import Array, SparseArray
from obverse.tables.table import Table
from obverse.text.counts import count_terms
from obverse.text.grams import Grams
from obverse.training.data.memory import available_memory
from obverse.training.settings import LogisticSettings, Settings
from obverse.training.sizes import parse_size, spelled_size

_MB = 1_000_000

_SHARE_OF_AVAILABLE = 0.8
OVERHEAD = 400 * _MB  # Python, the libraries and the file reader
_LEAST_ROOM = 200 * _MB  # a smaller budget still sends rows to disk, but shrinks nothing else
_LEAST_REFUSED = 200 * _MB
_THREAD_ROOM = 250 * _MB  # each thread keeps several chunks of a file in hand
_MOST_TUNED_ON, _MOST_JUDGED = 100_000, 20_000  # rows, for settings and for families alone

_WORD_BYTES = 5  # of text, for each word in it
_SHORTEST_TEXT = 24  # mean bytes a cell; shorter strings are counted as categories
_LONG_TEXT, _PROBED_ROWS = 500, 200  # mean bytes from which a text repeats many of its terms
_PAIR_BYTES = 300  # for the cells of a row's pairs
_MOST_PAIR_TERMS = 2000  # a wider pair is refused before its terms are made
_COLUMN_BYTES = 20  # a matrix column's position and mean
_TERM_BYTES = 150  # a term's spelling, and its place in the tables that look it up
# Bytes for each weight, by how many vectors of them are held: counts, or a solver's state.
_WEIGHT_BYTES, _STREAMED_WEIGHT_BYTES, _LEAST_WEIGHT_BYTES = 64, 264, 24
_HISTORY_BYTES = 320 * _MB  # L-BFGS keeps twice as much again for each weight, up to this
# How many copies of φ a method holds at once when it works in memory.
_COPIES = {"nb": 0, "lr": 2, "blend": 3}
# Bytes for each row and class: in a solver, and among the held-out rows of each method.
_SCORE_BYTES, _HELD_OUT_BYTES = 40, {"nb": 100, "lr": 500, "blend": 250}


@dataclass(frozen=True)
class Budget:
    total: int  # bytes
    settings: Settings
    classes: int = 2  # as far as they are known
    multilabel: bool = False

    @classmethod
    def of(cls, settings: Settings, available: int | None = None) -> "Budget":
        if settings.memory is None:
            return cls(int(_SHARE_OF_AVAILABLE * (available or available_memory())), settings)
        return cls(parse_size(settings.memory, "memory"), settings)

    def with_link(self, link: Link) -> "Budget":
        return replace(self, classes=max(self.classes, link.classes), multilabel=link.is_multilabel)

    @property
    def for_rows(self) -> int:
        """A solver in memory needs far less for each weight, so its rows may take more."""
        return self._usable // 2 if self.settings.method == "nb" else self._usable * 7 // 8

    @property
    def _usable(self) -> int:
        return max(self.total - OVERHEAD, self.total // 4)

    def limit_threads(self) -> AbstractContextManager[None]:
        affordable = max(1, self._room // _THREAD_ROOM)
        return limit_threads(self.settings.n_jobs or min(thread_count(), affordable))

    @property
    def _room(self) -> int:
        return max(self._usable, _LEAST_ROOM)

    def made_from(self, table: Table) -> int:
        """The bytes that a fit in memory makes from these rows."""
        read_in_place = self.settings.method == "lr" and isinstance(table, Array)
        copies = 0 if read_in_place and not self._products(table) else _COPIES[self.settings.method]
        encoded = copies and copies * self._encoded(table, probe=True)
        return encoded + self._cells(table) + self._scores(table)

    def is_tight(self, made: int) -> bool:
        """Whether rows that make this much leave no room for copies of large pieces."""
        return made > self._room // 3

    def piece_rows(self, table: Table) -> int:
        """How many such rows to work on at a time."""
        size = self._encoded(table) + self._scores(table) // 4
        return _rows_in(min(self._room // 40, 64 * _MB), size, table)

    def sample_rows(self, table: Table) -> int:
        """How many such rows any method can be tuned on."""
        size = held_bytes(table) + max(_COPIES.values()) * self._encoded(table) + self._cells(table)
        if not self.settings.holds_out:
            return min(_rows_in(self._room // 3, size, table), _MOST_JUDGED)
        size += self._scores(table) + self._held_out(table.rows) // 2
        return min(_rows_in(self._room // 3, size, table), _MOST_TUNED_ON)

    def most_terms(self, taken: int | None) -> int:
        """How many words and levels there is room for. Rows in memory have `taken` some bytes."""
        # Naive Bayes is at its largest while the reader's threads still hold their chunks.
        room = self._room // (3 if self.settings.method == "nb" else 2)
        if taken is not None:
            room = self._spare - min(taken, self.for_rows)
        if taken is not None or self.settings.method == "nb":
            return room // (_TERM_BYTES + _WEIGHT_BYTES * self._outputs)
        plain = _TERM_BYTES + _STREAMED_WEIGHT_BYTES * self._outputs
        with_history = plain + _STREAMED_WEIGHT_BYTES * self._outputs
        return max(room // with_history, (room - _HISTORY_BYTES) // plain)

    def require_columns(self, columns: int, in_memory: bool) -> None:
        weight = _WEIGHT_BYTES if in_memory else _STREAMED_WEIGHT_BYTES
        weight = _LEAST_WEIGHT_BYTES if self.settings.method == "nb" else weight
        self._require(
            columns * (_COLUMN_BYTES + weight * self._outputs),
            f"A model of {counted(columns, 'column')} and {self.classes:,} classes",
            "Use fewer columns or classes",
        )

    def require_folds(self, sample: Table, held_rows: int) -> None:
        self._require(
            max(self._scores(sample), self._held_out(held_rows)),
            f"Tuning on {counted(sample.rows, 'row')} in {self.classes:,} classes",
            "Use fewer classes, a method that holds out no rows, such as plain --method nb",
        )

    def _require(self, size: int, what: str, way_out: str) -> None:
        if size > max(self._spare, _LEAST_REFUSED):
            raise DataError(
                f"{what} takes about {spelled_size(size + OVERHEAD)}, and there is "
                f"{spelled_size(self.total)} of memory for it. {way_out}, or a higher --memory."
            )

    @property
    def _spare(self) -> int:
        """The room once the files are read, when a quarter of the overhead is free again."""
        return self._room + (self.total - self._usable) // 4

    @property
    def _outputs(self) -> int:
        if self.multilabel and self.settings.method != "nb":
            return min(self.classes, LABELS_AT_ONCE + self.classes // 8)  # the rest are only kept
        return link_for(self.classes).outputs if self.settings.method == "lr" else self.classes

    def _scores(self, table: Table) -> int:
        return 0 if self.settings.method == "nb" else table.rows * self._outputs * _SCORE_BYTES

    def _held_out(self, rows: int) -> int:
        method = self.settings.method if self.settings.is_tuned else "nb"  # one fit, as nb has
        return rows * self.classes * _HELD_OUT_BYTES[method] // (1 + 2 * self.multilabel)

    def _cells(self, table: Table) -> int:
        """The bytes of the blend's lookup tables, beyond a copy of φ."""
        is_table = not isinstance(table, SparseArray) and len(table.columns) > 1
        return table.rows * _PAIR_BYTES * (is_table and self.settings.method == "blend")

    def _encoded(self, table: Table, probe: bool = False) -> int:
        """Roughly the bytes of φ: 8 for a cell, and 12 for each term of a text.

        `probe` counts the terms of some long texts, where their length would say far too many.
        """
        if isinstance(table, SparseArray):
            return held_bytes(table) + self._products(table)
        grams, terms = self.settings.defaults().bag_of_words.grams, 0.0
        for texts in _texts(table) if isinstance(table, Frame) else ():
            if probe and texts.nbytes > max(_LONG_TEXT * table.rows, _MB):
                terms += texts.nbytes * _terms_a_byte(texts, grams)
            else:
                terms += texts.nbytes * (grams.ngrams / _WORD_BYTES + bool(grams.char_ngrams))
        return 8 * table.rows * len(table.columns) + int(12 * terms) + self._products(table)

    def _products(self, table: Table) -> int:
        """The bytes of logistic regression's named pairs, whose terms are dense."""
        if not isinstance(self.settings, LogisticSettings):
            return 0
        width = partial(terms_in_a_pair, table, self.settings.family)
        pairs = (width(a) * width(b) for a, b in self.settings.named_pairs)
        return 8 * table.rows * sum(min(terms, _MOST_PAIR_TERMS) for terms in pairs)


def held_bytes(table: Table) -> int:
    if isinstance(table, SparseArray):
        return 12 * table.cells.entries + 8 * table.rows
    return int(table.cells.nbytes)  # type: ignore[attr-defined]


def _texts(table: Frame) -> list[pa.ChunkedArray]:
    strings = (one for one in table.cells.columns if kind_of(one.type) == "string")
    return [one for one in strings if one.nbytes >= _SHORTEST_TEXT * table.rows]


def _terms_a_byte(texts: pa.ChunkedArray, grams: Grams) -> float:
    """A row of φ has each term of its text once."""
    some = texts.take(np.arange(0, len(texts), 1 + len(texts) // _PROBED_ROWS))
    some = some.cast(pa.large_string()).fill_null("").combine_chunks()
    labels, weights = np.zeros(len(some), np.int32), np.ones(len(some))
    counts = count_terms(some, replace(grams, binary=True), labels, weights, 1).counts
    return float(counts.sum()) / some.nbytes


def _rows_in(room: int, size: int, table: Table) -> int:
    return max(1, room * table.rows // max(1, size))
