"""Which format a file is in. Its content tells; a name is often wrong or missing."""

import importlib
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from obverse.errors import DataError
from obverse.tables.contents import Batch, Contents, Request
from obverse.tables.decoding import wide_encoding
from obverse.tables.dialect import ONE_COLUMN, sniff
from obverse.tables.formats import READERS
from obverse.tables.formats.fasttext import LABEL
from obverse.tables.formats.json_records import BETWEEN
from obverse.tables.formats.libsvm import PAIR
from obverse.tables.layout import TITLE_ROWS

_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_JSON = re.compile(r'\{\s*(?:"(?:[^"\\]|\\.)*"\s*:|\}|\Z)|\[\s*(?:[{\]"]|\[[^\[\]]*\]\s*[,\]]|\Z)')
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def open_contents(request: Request) -> Contents:
    with _reporting_damage(request):
        head = b"" if request.source.path.is_dir() else request.source.head()
        reader = READERS[request.options.format or detect_format(head, request)]
        contents = importlib.import_module(f"obverse.tables.formats.{reader}").read(request)

    def batches() -> Iterator[Batch]:
        with _reporting_damage(request):
            yield from contents.batches

    return replace(contents, batches=batches())


@contextmanager
def _reporting_damage(request: Request) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, pa.ArrowException, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError):
            raise
        if isinstance(error, OSError) and error.strerror:
            place = error.filename or request.source.name
            raise DataError(f"{place} cannot be read: {error.strerror}.") from None
        raise request.error(f"the file is damaged or cut short ({error}).") from None


def detect_format(head: bytes, request: Request) -> str:
    if request.source.path.is_dir():
        return "folder"
    if head[:4] in _SIGNATURES and b"\0" in head:
        return _SIGNATURES[head[:4]]
    encoding = request.options.encoding or wide_encoding(head) or "utf-8"
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    controls = len(re.findall("[\x00-\x08\x0e-\x19]", text[:4000]))
    if controls > 4 + len(text[:4000]) / 20 or re.match(
        r"%PDF-|\s*<(!doctype|html|\?xml)", text, re.I
    ):
        raise request.error(
            "this is not a table or text. Save it as CSV, xlsx, Parquet or JSON, "
            "or give --format and --encoding."
        )
    lines = re.split(r"\r\n|\r|\n", text)[request.options.skip or 0 :]
    if request.options.delimiter:
        return "csv"
    return _marked_format(lines, request.source.suffix) or _table_or_lines(lines, request)


def _marked_format(lines: list[str], suffix: str) -> str | None:
    text = "\n".join(lines)
    used = [
        line for line in lines[:TITLE_ROWS] if line.strip() and not line.startswith(("#", "```"))
    ]
    start = BETWEEN.match(text)
    if suffix in ("json", "jsonl", "ndjson") or (start and _JSON.match(text, start.end())):
        return "json"
    if suffix == "arff" or re.match(r"(?:\s++|%.*+)*+@relation\s", text, re.IGNORECASE):
        return "arff"
    if used and LABEL.search(used[0]) and not re.match(r"__label__[^\s,;]+[,;]\S", used[0]):
        return "fasttext"
    # The last word may be cut, and the first is the label.
    words = [word for line in used for word in line.partition("#")[0].split()[1:]]
    pairs = [word for word in words[:-1] or words if not word.startswith("qid:")][:1000]
    is_labelled = bool(used) and re.match(
        r"\s*(?:[-+0-9.,e]+|\w+|[0-9]+:\S+)\s+(qid:|[0-9]+:)",
        used[0] if " " in used[0].strip() else "0 0:",
    )
    if is_labelled and 2 * sum(1 for word in pairs if PAIR.fullmatch(word)) > len(pairs):
        return "libsvm"
    return None


def _table_or_lines(lines: list[str], request: Request) -> str:
    """Text is a table unless it is for a model of one text column, and shows no sign of one."""
    schema = request.schema
    kinds = [column.kind for column in schema.columns] if schema else []
    if kinds == ["sparse"] and request.source.suffix not in ("csv", "tsv"):
        return "libsvm"
    if not schema or kinds != ["string"] or request.labelled or request.options.header:
        return "csv"
    text = "\n".join(lines)
    dialect = sniff(text, request)
    rows = [cells for cells, _ in dialect.sample(text) if cells]
    if not rows:
        return "lines"
    is_named_table = request.source.suffix in ("csv", "tsv")
    if any(map(request.recognises, rows[: TITLE_ROWS if is_named_table else 1])):
        return "csv" if dialect.delimiter != " " else "lines"
    if dialect.delimiter not in (ONE_COLUMN, " ") and len(set(map(len, rows[:-1] or rows))) == 1:
        is_labelled = any(cell.strip() in schema.classes for cell in rows[0])
        has_names = len(rows) > 2 and all(re.fullmatch(r"[\w.-]+", cell) for cell in rows[0])
        if (
            (is_named_table and len(rows) > 2)
            or has_names
            or (is_labelled and len(rows[0]) == len(schema.layout))
        ):
            return "csv"
    return "csv" if is_named_table and (len(rows[0]) == 1 or " " not in lines[0]) else "lines"
