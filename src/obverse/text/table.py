"""An exact hash table that numbers terms by first appearance.

Terms lie end to end in one buffer. A slot holds 32 bits of a term's hash above its number plus
one, and 0 when empty. Equal hashes prove nothing: the bytes are always compared. No hash is ever
saved, so the function can change without harm to saved models.
"""

import numpy as np
from numpy.typing import NDArray

from obverse.arrays import Bytes, Codes, Indices
from obverse.kernel import kernel
from obverse.text.machine import PADDING, prefetch, read_eight, signed, unsigned, write_eight

_AHEAD = 16  # terms between asking memory for a slot and needing it
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_HALF = np.uint64(32)
# Row n keeps the first n of sixteen bytes.
_MASKS = (0xFF * np.tri(17, 16, -1, np.uint8)).view(np.uint64)


class Table:
    """It only ever appends, so a view of the terms that it holds stays true as it grows."""

    def __init__(self, terms: int, size: int) -> None:
        """An empty table with room for so many terms and bytes."""
        self.count = 0
        self.slots = np.zeros(1 << (2 * terms + 1).bit_length(), np.int64)  # half stay empty
        self.utf8 = np.empty(size + PADDING, np.uint8)
        self.edges = np.zeros(len(self.slots) // 2, np.int64)  # term n lies from edge n to n + 1

    def find(self, text: Bytes, starts: Indices, stops: Indices) -> Codes:
        """The number of each text[start:stop], or -1. The text is padded."""
        codes = np.empty(len(starts), np.int32)
        number_terms(self.slots, self.utf8, self.edges, -1, text, starts, stops, codes)
        return codes

    def add(self, text: Bytes, starts: Indices, stops: Indices) -> Codes:
        """Like `find`, but a new term is given the next number."""
        codes = np.empty(len(starts), np.int32)
        done = 0
        while True:
            rest = starts[done:], stops[done:], codes[done:]
            more, self.count = number_terms(
                self.slots, self.utf8, self.edges, self.count, text, *rest
            )
            done += more
            if done == len(codes):
                return codes
            self._make_room(stops[done] - starts[done])

    def _make_room(self, size: int) -> None:
        """For one more term, of `size` bytes."""
        used = self.edges[self.count]
        if used + size + PADDING > len(self.utf8):
            self.utf8 = _enlarged(self.utf8[:used], 2 * (used + size) + PADDING)
        if self.count + 1 == len(self.edges):
            self.edges = _enlarged(self.edges, 2 * len(self.edges))
            self.slots, old = np.zeros(2 * len(self.slots), np.int64), self.slots
            _move_slots(old, self.slots)


def _enlarged(array: NDArray, size: int) -> NDArray:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _move_slots(old: Indices, slots: Indices) -> None:
    count = 0
    for at in range(len(old)):  # gather the full slots first: a branch on each would be a guess
        old[unsigned(count)] = old[at]
        count += old[at] != 0
    mask = len(slots) - 1
    for at in range(count):
        place = old[at] >> 32 & mask
        while slots[unsigned(place)]:
            place = (place + 1) & mask
        slots[unsigned(place)] = old[at]


@kernel
def number_terms(
    slots: Indices,
    utf8: Bytes,
    edges: Indices,
    count: int,
    text: Bytes,
    starts: Indices,
    stops: Indices,
    codes: Codes,
) -> tuple[int, int]:
    """Look each term up, and append the new ones to the table's `count` terms unless that is -1.

    Stops early if the table is full. Returns how many terms were done, and the new count.
    """
    mask = len(slots) - 1
    for term in range(len(codes)):
        start, size = starts[term], stops[term] - starts[term]
        state = _mix(np.uint64(0), _sixteen(text, start, size))
        while size > 16:
            start, size = start + 16, size - 16
            state = _mix(state, _sixteen(text, start, size))
        codes[term] = state >> _HALF
    for term in range(len(codes)):
        prefetch(slots, codes[unsigned(min(term + _AHEAD, len(codes) - 1))] & mask)
        hashed, start, size = signed(codes[term]), starts[term], stops[term] - starts[term]
        place = hashed & mask
        while True:
            slot = slots[unsigned(place)]
            code = (slot & 0xFFFFFFFF) - 1
            if slot == 0:
                break
            if slot >> 32 == hashed and edges[unsigned(code + 1)] - edges[unsigned(code)] == size:
                at, edge = 0, edges[unsigned(code)]
                while _same(text, start + at, utf8, edge + at, size - at):
                    at += 16
                    if at >= size:
                        break
                if at >= size:
                    break
            place = (place + 1) & mask
        if code < 0 and count >= 0:
            at, edge = 0, edges[unsigned(count)]
            if count + 1 == len(edges) or edge + size + PADDING > len(utf8):
                return term, count
            while at < size:
                write_eight(utf8, edge + at, read_eight(text, start + at))
                write_eight(utf8, edge + at + 8, read_eight(text, start + at + 8))
                at += 16
            code, count = count, count + 1
            edges[unsigned(count)] = edge + size
            slots[unsigned(place)] = hashed << 32 | count
        codes[term] = code
    return len(codes), count


@kernel
def _sixteen(text: Bytes, start: int, size: int) -> tuple[np.uint64, np.uint64]:
    """Sixteen bytes, with zeros after the first `size`. Nearly every term fits, so no loop runs."""
    row = unsigned(min(size, 16))
    return read_eight(text, start) & _MASKS[row, 0], read_eight(text, start + 8) & _MASKS[row, 1]


@kernel
def _same(text: Bytes, start: int, other: Bytes, other_start: int, size: int) -> bool:
    these, those = _sixteen(text, start, size), _sixteen(other, other_start, size)
    return not (these[0] ^ those[0]) | (these[1] ^ those[1])


@kernel
def _mix(state: np.uint64, halves: tuple[np.uint64, np.uint64]) -> np.uint64:
    state = (state ^ state >> _HALF ^ halves[0]) * _MULTIPLIER
    return (state ^ state >> _HALF ^ halves[1]) * _MULTIPLIER
