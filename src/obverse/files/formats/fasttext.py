"""fastText's lines: a document, with `__label__NAME` anywhere among its words."""

import re
from collections.abc import Iterator

import pyarrow as pa

from obverse.files.contents import Contents, RawRows, Request

LABEL = re.compile(r"__label__(?<!\S__label__)(\S*[^\s,])(?:\s*,(?=\s))?")


def read(request: Request) -> Contents:
    return Contents(_batches(request), "none", "label", {"text": "string"})


def _batches(request: Request) -> Iterator[RawRows]:
    for lines in request.lines():
        parts = [LABEL.split(line) for line in lines if line.strip()]
        labels = pa.array([part[1::2] for part in parts], pa.list_(pa.string()))
        texts = pa.array(["".join(part[::2]).strip() for part in parts], pa.large_string())
        yield RawRows({"label": labels, "text": texts}, len(parts))
