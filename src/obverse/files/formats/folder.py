"""A folder with one subfolder of documents for each class."""

import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from obverse.files.contents import Contents, RawRows, Request
from obverse.files.decoding import as_utf8, too_long, wide_encoding
from obverse.files.source import documents_in
from obverse.tables import limits


def read(request: Request) -> Contents:
    return Contents(_batches(request), "none", "label", {"text": "string", "file": "ignore"})


def _batches(request: Request) -> Iterator[RawRows]:
    rows, size = [], 0
    for path in documents_in(request.source.path):
        parts = [_printable(part) for part in path.relative_to(request.source.path).parts]
        if (text := _document(path, request)) is None:
            request.remarks.count("Left out {} for files that are not text, such as images.")
            continue
        rows.append((parts[0] if len(parts) > 1 else None, text, "/".join(parts)))
        if (size := size + len(text)) >= limits.CHUNK_BYTES:
            yield _batch(rows)
            rows, size = [], 0
    if rows:
        yield _batch(rows)


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _document(path: Path, request: Request) -> str | None:
    if path.stat().st_size > limits.LONGEST_RECORD:
        raise too_long(str(path))
    content, encoding = path.read_bytes(), request.options.encoding
    is_binary = content.startswith(b"%PDF") or content.count(0, 0, 1000) > 2
    if is_binary and not (encoding or wide_encoding(content)):
        return None

    def say(_: str) -> None:
        request.remarks.count("Guessed the encoding of {} not in UTF-8; --encoding names it.")

    return b"".join(as_utf8([content], encoding, str(path), say)).decode()


def _batch(rows: list[tuple[str | None, str, str]]) -> RawRows:
    columns = (pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True))
    return RawRows(dict(zip(("label", "text", "file"), columns, strict=True)), len(rows))
