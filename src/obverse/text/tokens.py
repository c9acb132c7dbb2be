"""Cut documents into tokens. The text is ASCII, or has been rewritten by unicode.py."""

import string

import numpy as np

from obverse.arrays import Bytes, Indices
from obverse.kernel import kernel
from obverse.text.machine import signed

SPACE = ord(" ")
SEAM = 0xFF  # never in UTF-8; ends a token, in scripts that put no space there

_GAP, _LETTER, _SIGN, _APOSTROPHE, _SEAM = range(5)
_ROLES = np.full(256, _GAP, np.uint8)
_ROLES[list(string.punctuation.encode())] = _SIGN
_ROLES[list(f"{string.ascii_letters}{string.digits}_".encode())] = _LETTER
_ROLES[128:] = _LETTER
_ROLES[ord("'")] = _APOSTROPHE
_ROLES[SEAM] = _SEAM
_LOWER = np.array(list(bytes(range(256)).lower()), np.uint8)


@kernel
def tokenize(utf8: Bytes, starts: Indices) -> tuple[Bytes, Indices, Indices]:
    """Write the tokens out in one line, so that every run of them is a slice of it.

    "Don't go!" becomes " don't go ! ". Returns the line; the edges, between which each token lies
    with the space before it, if any; and each document's first token.

    Words end too unpredictably for a branch, so every byte is written, along with a space and an
    edge, and the positions move on only past what is to be kept.
    """
    line = np.empty(2 * len(utf8) + 2, np.uint8)
    edges = np.empty(len(utf8) + 2, np.int64)
    firsts = np.empty(len(starts), np.int64)
    line[0] = SPACE
    edges[0] = firsts[0] = tokens = 0
    size = 1
    for document in range(1, len(starts)):
        text = utf8[starts[document - 1] : starts[document]]
        previous = _GAP
        for at in range(len(text)):
            byte = text[at]
            role = signed(_ROLES[byte])
            if role == _APOSTROPHE:
                followed = at + 1 < len(text) and _ROLES[text[at + 1]] == _LETTER
                role = _LETTER if previous == _LETTER and followed else _SIGN
            elif role == _SEAM:
                edges[tokens + 1] = size
                tokens += previous != _GAP
                previous = _GAP
                continue
            ends = (previous != _GAP) & (previous & role != _LETTER)
            line[size] = SPACE
            edges[tokens + 1] = size
            tokens += ends
            size += ends
            line[size] = _LOWER[byte]
            size += role != _GAP
            previous = role
        if previous != _GAP:
            line[size] = SPACE
            edges[tokens + 1] = size
            tokens += 1
            size += 1
        firsts[document] = tokens
    return line, edges, firsts
