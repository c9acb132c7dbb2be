"""A request's rows as a table. They go the way of a file's, so "48,08 €" is read alike in both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from obverse.errors import DataError, notice
from obverse.files.formats import libsvm
from obverse.files.formats.nested import flatten
from obverse.files.options import ReadOptions
from obverse.files.reader_protocol import Contents, Request
from obverse.files.schema.alignment import missing_columns
from obverse.files.schema.conversion import Conversion
from obverse.files.source import Source
from obverse.files.values.labels import LabelReader
from obverse.tables.schema import Schema
from obverse.tables.table import Table

Records = Sequence[dict[str, Any]]

MOST_SPARE_KEYS = 1_000  # each becomes a column with a cell for every row


def records_table(records: Records, schema: Schema, options: ReadOptions) -> Table:
    def contents(request: Request) -> Contents:
        if schema.columns[0].kind == "sparse":
            return libsvm.read(request)
        return Contents([flatten(records, request)], "keys")

    source, options = _Posted(records, schema.names[0]), replace(options, encoding="utf-8")
    request = _NarrowRequest(source, options, schema=schema, labelled=False, in_place=True)
    if not any(records):
        raise missing_columns(list(schema.names), [], source.name)
    [chunk] = Conversion(request, schema, LabelReader(schema, False), contents)
    if len(keys := set().union(*records)) > min(map(len, records)):  # perhaps by a misspelling
        for key in sorted(key for key in keys if request.recognises([key])):
            lacking = sum(key not in record for record in records)
            request.notices.count(f"Found {{}} without {key!r}, and took it as blank.", lacking)
    for message in request.notices:
        notice(message)
    return chunk.as_table()


class _Posted(Source):
    """Rows that are in memory already. Only a sparse column is read as text."""

    def __init__(self, records: Records, column: str) -> None:
        self.name, self.live = "rows", False
        self._records, self._column = records, column

    def blocks(self) -> Iterator[bytes]:
        lines = []
        for row, record in enumerate(self._records, 1):
            if not isinstance(pairs := record.get(self._column, ...), str | None):
                raise DataError(
                    f'rows, row {row}: {self._column!r} takes index:value pairs, as "3:1 17:0.5".'
                )
            lines.append(" ".join(["0", *(pairs or "").split()]) + "\n")  # the 0 is a label
        yield "".join(lines).encode()

    def waits(self, after: bytes = b"") -> bool:
        return False


class _NarrowRequest(Request):
    def check_width(self, columns: int) -> None:
        assert self.schema
        if columns > len(self.schema.layout or self.schema.columns) + MOST_SPARE_KEYS:
            raise self.error(f"over {MOST_SPARE_KEYS:,} keys are not the model's. Leave them out.")
