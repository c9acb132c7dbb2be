"""Plain text with one document a line, to predict on."""

import pyarrow as pa

from obverse.files.contents import Contents, RawRows, Request


def read(request: Request) -> Contents:
    batches = (
        RawRows({"text": pa.array(lines, pa.large_string())}, len(lines))
        for lines in request.lines()
    )
    return Contents(batches, "none", kinds={"text": "string"})
