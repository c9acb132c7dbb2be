"""Rewrite text of any script so that the rules for ASCII split it rightly.

Characters are folded, and then brought to normal form as in Unicode Standard Annex 15: decomposed,
their marks sorted, and composed again. Last, a space or a seam is put wherever a token must end,
after which every byte above 127 can be taken for a letter.
"""

import numpy as np

from obverse.arrays import Bytes, Codes, Indices
from obverse.kernel import kernel
from obverse.text.characters import FLAG, JOINER, MARK, PLAIN, SIGN, TAG, UNSPACED, characters
from obverse.text.machine import signed
from obverse.text.tokens import SEAM, SPACE

_REPLACEMENT = 0xFFFD
_LAST_POINT = 0x10FFFF
_MOST_POINTS_PER_BYTE = 6  # the three bytes of ﷺ fold to eighteen characters
_MOST_MARKS = 30  # the annex's own limit for text in any language; it keeps the sort linear


def normalise(utf8: Bytes, starts: Indices) -> tuple[Bytes, Indices]:
    """The rewritten documents, and where each one starts."""
    known = characters()
    points = np.empty(_MOST_POINTS_PER_BYTE * len(utf8), np.int32)
    starts = starts.copy()  # each step moves them
    _fold(utf8, starts, known.foldings, known.folding_ends, known.folded, points)
    _sort_marks(points, starts, known.ranks)
    _compose(points, starts, known.ranks, known.composes, known.pairs, known.composites)
    rewritten = np.empty(5 * starts[-1], np.uint8)
    _separate(points, starts, known.kinds, rewritten)
    return rewritten[: starts[-1]], starts


@kernel
def _fold(
    utf8: Bytes, starts: Indices, foldings: Codes, folding_ends: Codes, folded: Codes, points: Codes
) -> None:
    """Decode into `points`, replacing each character by its folding."""
    at = size = 0
    for document in range(1, len(starts)):
        stop = min(starts[document], len(utf8))
        while at < stop:
            point = signed(utf8[at])
            at += 1
            if point >= 0x80:
                following = (point >= 0xC0) + (point >= 0xE0) + (point >= 0xF0)
                point = point & (0x3F >> following) if following else _REPLACEMENT
                while following and at < stop and utf8[at] & 0xC0 == 0x80:
                    point = point << 6 | utf8[at] & 0x3F
                    at += 1
                    following -= 1
                if following or point > _LAST_POINT:
                    point = _REPLACEMENT
            folding = foldings[point]
            if folding:
                for part in range(folding_ends[folding - 1], folding_ends[folding]):
                    points[size] = folded[part]
                    size += 1
            else:
                points[size] = point
                size += 1
        starts[document] = size


@kernel
def _sort_marks(points: Codes, starts: Indices, ranks: Bytes) -> None:
    """Accents above and below a letter may be typed in either order."""
    for document in range(len(starts) - 1):
        for at in range(starts[document], starts[document + 1]):
            point = points[at]
            rank = ranks[point]
            if rank:
                place, first = at, max(starts[document], at - _MOST_MARKS)
                while place > first and ranks[points[place - 1]] > rank:
                    points[place] = points[place - 1]
                    place -= 1
                points[place] = point


@kernel
def _compose(
    points: Codes, starts: Indices, ranks: Bytes, composes: Bytes, pairs: Indices, composites: Codes
) -> None:
    """Join each mark to its base where one character stands for both."""
    start = size = 0
    for document in range(1, len(starts)):
        base = -1
        for at in range(start, starts[document]):
            point = points[at]
            # A mark of the same rank that lies between them blocks the way.
            reaches = composes[point] and base >= 0
            if reaches and (base == size - 1 or ranks[points[size - 1]] < ranks[point]):
                found = _position(pairs, points[base] << 21 | point)
                if found >= 0:
                    points[base] = composites[found]
                    continue
            if ranks[point] == 0:
                base = size
            points[size] = point
            size += 1
        start, starts[document] = starts[document], size


@kernel
def _position(pairs: Indices, pair: int) -> int:
    """Binary search, or -1. NumPy's takes several times as long to compile."""
    first, size = 0, len(pairs)
    while size > 1:
        half = size >> 1
        first += half * (pairs[first + half] <= pair)
        size -= half
    return first if pairs[first] == pair else -1


@kernel
def _separate(points: Codes, starts: Indices, kinds: Bytes, utf8: Bytes) -> None:
    """Encode into `utf8`, with spaces around signs and seams between unspaced characters."""
    start = size = 0
    for document in range(1, len(starts)):
        previous, stop = PLAIN, starts[document]
        for at in range(start, stop):
            point = signed(points[at])
            kind = signed(kinds[point])
            if kind == JOINER:  # it makes one emoji of two, and is only styling elsewhere
                if previous != SIGN or at + 1 == stop or kinds[points[at + 1]] != SIGN:
                    continue
            elif kind == TAG:  # these spell out a region's flag
                if previous != SIGN:
                    continue
                kind = SIGN
            elif kind == MARK:
                kind = previous
            elif kind == FLAG and previous == FLAG:  # a country's flag is two letters
                kind = SIGN
            elif previous != JOINER and (kind != PLAIN or previous != PLAIN):
                utf8[size] = SEAM if kind == previous == UNSPACED else SPACE
                size += 1
            previous = kind
            following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
            utf8[size] = (0xF0E0C000 >> 8 * following) | (point >> 6 * following)
            for place in range(1, following + 1):
                utf8[size + place] = 0x80 | (point >> 6 * (following - place)) & 0x3F
            size += following + 1
        start, starts[document] = stop, size
