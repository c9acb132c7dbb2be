"""Bytes in any encoding become UTF-8, in blocks of whole characters or of whole lines."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from obverse.errors import DataError
from obverse.tables import limits

_ASCII = bytes(range(128))
_CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # the last three have a byte order mark
_LONG_BLOCK = 1 << 20  # bytes without an LF, after which an earlier one was only within a cell


def detect_encoding(block: bytes) -> str | None:
    """chardet's guess, or None for bytes that it takes to be no text."""
    import chardet  # which is slow to load, and not needed where the encoding is given

    # It weighs only the start of what it is given, and ASCII tells no encodings apart.
    plain = 0 if block.isascii() else len(block) - len(block.lstrip(_ASCII))
    return chardet.detect(
        block[max(0, plain // 4 * 4 - 200) :],
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=("euc_kr", "shift_jis_2004", "tis-620"),  # Windows has a superset of each
        compat_names=False,
    )["encoding"]


def as_utf8(
    blocks: Iterable[bytes], encoding: str | None, notify: Callable[[str], None]
) -> Iterator[bytes]:
    first = next(rest := iter(blocks), b"")
    codec = encoding or detect_encoding(first)
    if codec is None or codec == "ascii":  # chardet names nothing for ASCII with control codes
        codec = encoding or "utf-8"
    if not encoding and codec not in _CERTAIN:
        notify(f"Read the text as {codec}; --encoding names another.")
    for text in codecs.iterdecode(chain([first], rest), codec, errors="replace"):
        if "\ufffd" in text:
            notify(f"\ufffd stands for bytes that were not {codec}; --encoding names another.")
        yield text.replace("\ufeff", "").encode()  # files that were joined each bring a mark


def whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The same text in blocks that each end with a line end: LF, or CR in a file that has none."""
    carried: list[bytes] = []
    has_line_feeds = False
    for block in blocks:
        has_line_feeds |= bool(end := block.rfind(b"\n") + 1)
        if not end and (not has_line_feeds or len(block) > _LONG_BLOCK):
            end = block.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join([*carried, memoryview(block)[:end]])
            carried = []
        carried.append(block[end:])
        if sum(map(len, carried)) > limits.LONGEST_RECORD:
            raise too_long(name)
    if last := b"".join(carried):
        yield last + b"\n"


def split_lines(block: bytes) -> list[bytes]:
    """Whole lines without their ends. Where lines end with LF, a lone CR is part of its line."""
    if not block.endswith(b"\n"):
        return block.splitlines()
    return [line.rstrip(b"\r") for line in block.split(b"\n")[:-1]]


def too_long(name: str) -> DataError:
    return DataError(f"{name} has a row over the limit of {limits.LONGEST_RECORD >> 20} MB.")
