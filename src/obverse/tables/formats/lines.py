"""Plain text with one document a line, to predict on."""

import pyarrow as pa

from obverse.tables.contents import Batch, Contents, Request


def read(request: Request) -> Contents:
    batches = (
        Batch({"text": pa.array(lines, pa.large_string())}, len(lines)) for lines in request.lines()
    )
    return Contents(batches, "none", kinds={"text": "string"})
