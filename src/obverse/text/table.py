"""An exact hash table that numbers terms by first appearance.

Terms lie end to end in one buffer. A slot holds 32 bits of a term's hash above its number plus
one, and 0 when empty. Equal hashes prove nothing: the bytes are always compared. No hash is ever
saved, so the function can change without harm to saved models.
"""

import numpy as np
from numpy.typing import NDArray

from obverse.arrays import Bytes, Codes, Indices
from obverse.kernel import kernel
from obverse.text.machine import PADDING, prefetch, read_eight, write_eight

_AHEAD = 16  # terms between asking memory for a slot and needing it
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_HALF = np.uint64(32)
# _FIRST_BYTES[n] keeps the first n of eight bytes.
_FIRST_BYTES = np.frombuffer(b"".join((b"\xff" * n).ljust(8, b"\0") for n in range(9)), np.uint64)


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
    mask = len(slots) - 1
    for slot in old:
        if slot:
            place = slot >> 32 & mask
            while slots[place]:
                place = (place + 1) & mask
            slots[place] = slot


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
        codes[term] = _hash(text, starts[term], stops[term] - starts[term])
    for term in range(len(codes)):
        prefetch(slots, codes[min(term + _AHEAD, len(codes) - 1)] & mask)
        hashed, start, size = np.int64(codes[term]), starts[term], stops[term] - starts[term]
        place = hashed & mask
        while slots[place]:
            code = (slots[place] & 0xFFFFFFFF) - 1
            alike = slots[place] >> 32 == hashed and edges[code + 1] - edges[code] == size
            if alike and _equal(text, start, utf8, edges[code], size):
                break
            place = (place + 1) & mask
        if slots[place] == 0 and count >= 0:
            used = edges[count]
            if count + 1 == len(edges) or used + size + PADDING > len(utf8):
                return term, count
            for at in range(0, size, 8):
                write_eight(utf8, used + at, read_eight(text, start + at))
            count += 1
            edges[count] = used + size
            slots[place] = hashed << 32 | count
        codes[term] = (slots[place] & 0xFFFFFFFF) - 1
    return len(codes), count


@kernel
def _keep(size: int) -> np.uint64:
    return _FIRST_BYTES[min(max(size, 0), 8)]


@kernel
def _hash(text: Bytes, start: int, size: int) -> np.int32:
    """Sixteen bytes a turn, so that nearly every term takes one and the loop is predictable."""
    state, at = np.uint64(0), 0
    while at < size:
        state = (state ^ read_eight(text, start + at) & _keep(size - at)) * _MULTIPLIER
        state ^= state >> _HALF
        state = (state ^ read_eight(text, start + at + 8) & _keep(size - at - 8)) * _MULTIPLIER
        state ^= state >> _HALF
        at += 16
    return np.int32(state)


@kernel
def _equal(text: Bytes, start: int, other: Bytes, other_start: int, size: int) -> bool:
    difference, at = np.uint64(0), 0
    while at < size:
        low = read_eight(text, start + at) ^ read_eight(other, other_start + at)
        high = read_eight(text, start + at + 8) ^ read_eight(other, other_start + at + 8)
        difference |= low & _keep(size - at) | high & _keep(size - at - 8)
        at += 16
    return not difference
