"""Bytes in any encoding become UTF-8, in blocks of whole characters or of whole lines."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from obverse.errors import DataError
from obverse.tables import limits

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "koi8-r", "cp850", "cp866", "mac-roman"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)
# In cp1252: signs of money and measure away from letters, a word processor's punctuation, and
# those accented letters that are not also common letters of Central Europe or Turkey.
_WESTERN = re.compile(
    (
        r"(?<![\x80-\xff])(?:(?<![A-Za-z])[€¢£¥§±½](?![A-Za-z])|[…‘’“”•–—\xa0°]"
        r"|[àáâãäåçéêíîïñóôõöúüßÀÄÅÇÉÖÜ]{1,2})(?![\x80-\xff])"
    ).encode("cp1252")
)
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]")


def _as_latin(error: UnicodeError) -> tuple[str, int]:
    """Windows itself reads cp1252's five unused bytes as Latin-1."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(error.object[error.start]), error.start + 1


codecs.register_error("obverse-latin", _as_latin)


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, by a byte order mark or by the zero half of each Latin letter."""
    if marked := next((name for mark, name in _MARKS if start.startswith(mark)), None):
        return marked
    even, odd = start[:2000:2].count(0), start[1:2000:2].count(0)
    if max(even, odd) > max(len(start[:2000]) / 8, 10 * min(even, odd), 2):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def legacy_encoding(text: bytes) -> str:
    """The likeliest encoding of text that is not UTF-8."""
    lines = islice((line for line in text.splitlines() if not line.isascii()), 200)
    # Cut before a space, which is half of no character in any of these encodings.
    around = (re.search(rb"[ -~]{0,60}[\x80-\xff].{0,300}[^ ]{0,999}", line) for line in lines)
    sample = b"\n".join(match[0] for match in around if match)
    if _WESTERN.sub(b"", sample).isascii():
        return "cp1252"
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_LEGACY)
    odds = {codecs.lookup(g["encoding"]).name: g["confidence"] for g in guesses if g["encoding"]}
    # A few accents tell little, and most files that are not UTF-8 come from Western Windows.
    odds["cp1252"] = 1.15 * odds.get("cp1252", 0) + 1e-9
    return max(odds, key=odds.__getitem__)


def as_utf8(
    blocks: Iterable[bytes], encoding: str | None, name: str, say: Callable[[str], None]
) -> Iterator[bytes]:
    rest = iter(blocks)
    first = next(rest, b"")
    encoding = encoding or wide_encoding(first)
    whole = chain([first], rest)
    decoded = _transcode(whole, encoding, name) if encoding else _detect(whole, name, say)
    yield next(decoded, b"").removeprefix(codecs.BOM_UTF8)
    yield from decoded


def _transcode(blocks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    errors = "obverse-latin" if codecs.lookup(encoding).name == "cp1252" else "strict"
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    try:
        for block in blocks:
            yield decoder.decode(block).encode()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise DataError(
            f"{name} is not {encoding} text ({getattr(error, 'reason', error)}). "
            "Name its encoding with --encoding, or save it as UTF-8."
        ) from None


def _detect(blocks: Iterator[bytes], name: str, say: Callable[[str], None]) -> Iterator[bytes]:
    """UTF-8 until a byte proves otherwise, which may be far into the file."""
    proven, carried = False, b""
    for block in blocks:
        block, carried = carried + block, b""
        if not block.isascii():
            try:
                used = codecs.utf_8_decode(block, "strict", False)[1]
                proven = proven or not block[:used].isascii()
                block, carried = block[:used], block[used:]
            except UnicodeDecodeError:
                text, used = codecs.utf_8_decode(block, "surrogateescape", False)
                if not (proven := proven or _is_mostly_utf8(text)):
                    encoding = legacy_encoding(block)
                    say(f"Read the text as {encoding}; --encoding names another.")
                    yield from _transcode(chain([block], blocks), encoding, name)
                    return
                say("The text is UTF-8 but for some bytes, which were read as cp1252.")
                block, carried = _ESCAPED_BYTES.sub(_as_western, text).encode(), block[used:]
        yield block
    if carried:
        say("The last character is not UTF-8, and was read as cp1252.")
        yield carried.decode("cp1252", "obverse-latin").encode()


def _is_mostly_utf8(text: str) -> bool:
    """Other encodings form UTF-8 by chance, but in fewer than half of their characters."""
    valid = len(text.encode("utf-8", "ignore").decode())
    return valid - len(text.encode("ascii", "ignore")) >= len(text) - valid


def _as_western(match: re.Match[str]) -> str:
    return bytes([ord(match[0]) - 0xDC00]).decode("cp1252", "obverse-latin")


def whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The same text in blocks that each end with a line end."""
    carried: list[bytes] = []
    for block in blocks:
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join([*carried, memoryview(block)[:end]])
            carried = []
        carried.append(block[end:])
        if sum(map(len, carried)) > limits.LONGEST_RECORD:
            raise too_long(name)
    if last := b"".join(carried):
        yield last + b"\n"


def too_long(name: str) -> DataError:
    return DataError(f"{name} has a row over the limit of {limits.LONGEST_RECORD >> 20} MB.")
