"""Convert one file's raw chunks to the schema's kinds."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from obverse.arrays import Flags, Indices
from obverse.errors import DataError, counted, listed
from obverse.files.reader_protocol import Contents, Notices, RawChunk, Request, excerpt
from obverse.files.schema.alignment import aligned, missing_columns
from obverse.files.schema.profile import Profile, profile_chunks, with_rows_before
from obverse.files.values.cells import ParsedColumn, as_strings, as_text
from obverse.files.values.dates import read_dates
from obverse.files.values.label_lists import label_lists
from obverse.files.values.labels import LabelReader, label_cells
from obverse.files.values.locale import Locale
from obverse.files.values.numbers import read_amounts
from obverse.tables.date_parts import MIXED_ZONES
from obverse.tables.names import find_name, resolve_name
from obverse.tables.schema import SPELLINGS, Column, Schema

if TYPE_CHECKING:
    from obverse.tables.table import Table


@dataclass(frozen=True)
class Chunk:
    table: pa.Table  # the schema's columns
    labels: pa.Array | None
    kept: pa.Table  # columns that were asked for, as the file spelled them
    source: str
    rows: Indices  # data rows from 1, for messages
    errors: dict[int, str]  # with --keep-going, by the places in this chunk of rows that are bad

    def as_table(self) -> "Table":
        from obverse.tables.inputs import from_arrow  # which loads Numba, as `read` need not

        return from_arrow(self.table, self.rows, self.source)


@dataclass(frozen=True)
class _Pending:
    """What a thread can make of a raw chunk without knowing the rest of the file."""

    raw: RawChunk
    rows: Indices
    labels: pa.Array | None
    columns: dict[str, ParsedColumn | pa.Array]
    unlabelled: int  # rows that were left out


class Conversion:
    """One pass over one file. `reopen` starts another, should it take the whole file to decide."""

    def __init__(
        self,
        request: Request,
        schema: Schema,
        labels: LabelReader,
        reopen: Callable[[Request], Contents],
    ) -> None:
        self._request, self._schema, self._labels = request, schema, labels
        self._reopen, self._place = reopen, request.source.name
        self._contents = reopen(request)
        self._locale = Locale(request.options, self._contents.delimiter)
        self._looked_ahead = request.source.live
        self._seen: dict[str, None] = {}
        self._unreadable = Counter[str]()
        self._example = ""
        self._beyond = 0
        self._kept_as: dict[str, str] = {}  # so that all chunks have the same names
        self._errors: dict[int, str] = {}  # of the chunk that is being finished

    def __iter__(self) -> Iterator[Chunk]:
        chunks = map(self._checked, aligned(self._contents, self._schema, self._request))
        for pending in self._request.source.map(self._parse, with_rows_before(chunks)):
            yield self._finish(pending)
        notices = self._request.notices
        if self._unreadable:
            counts = [f"{n:,} in {name!r}" for name, n in self._unreadable.most_common(8)]
            notices.add(
                f"Read {counted(self._unreadable.total(), 'unreadable cell')} as blank "
                f"({', '.join(counts)}), such as {self._example}."
            )
        if self._beyond:
            notices.add(f"Left out {counted(self._beyond, 'value')} whose index the model lacks.")

    @cached_property
    def _profile(self) -> Profile:
        request = replace(self._request, notices=Notices())
        kinds = dict.fromkeys(self._schema.layout, "ignore")
        kinds |= {column.name: column.kind for column in self._schema.columns}
        chunks = aligned(self._reopen(request), self._schema, request)
        return profile_chunks(chunks, None, kinds, self._place)

    def _checked(self, raw: RawChunk) -> RawChunk:
        """A key may be missing from a record, but a column may not be missing from the file."""
        if not raw.columns and self._request.in_place:
            return raw  # blank or bad lines
        target = [self._schema.target] if self._request.labelled and self._schema.target else []
        self._seen |= dict.fromkeys(raw.columns)
        missing = [name for name in (*self._schema.names, *target) if name not in self._seen]
        by_keys = self._contents.naming == "keys"
        if missing and by_keys:
            self._seen |= dict.fromkeys(sorted(self._keys_elsewhere(missing)))
        if missing := [name for name in missing if name not in self._seen]:
            if by_keys and self._request.options.keep_going and self._request.source.live:
                return replace(raw, error=f"the record has no {listed(missing)}.")
            raise missing_columns(missing, list(raw.columns), self._place)
        return raw

    def _keys_elsewhere(self, missing: list[str]) -> set[str]:
        """Keys that later records have, or that training showed to be optional."""
        source = self._request.source
        later = set() if source.live else set(self._profile.columns)
        optional = {column.name for column in self._schema.columns if column.has_blanks} - later
        absent = [name for name in missing if name in optional]
        # A stream cannot be looked through, and one of several training files may lack a key.
        if len(absent) == len(self._schema.columns) or not (source.live or self._request.labelled):
            return later
        if absent:
            self._request.notices.add(f"Read {listed(absent)} as blank where records lack them.")
        return later.union(absent)

    def _parse(self, item: tuple[RawChunk, int]) -> _Pending:
        raw, before = item
        rows, labels = np.arange(before + 1, before + raw.size + 1), None
        target, several = self._schema.target, self._schema.label_format
        if self._request.labelled and target is not None and several:
            given = {name: _cells(raw, name) for name in (*list(self._seen), target)}
            labels = label_lists(given, target, several, self._place, before)
        elif self._request.labelled and target is not None:
            labels = label_cells(_cells(raw, target), target, self._place, before)
            wanted = self._labels.are_filled(labels)
            if wanted.false_count:
                raw, labels = raw.filter(wanted), labels.filter(wanted)
                rows = rows[wanted.to_numpy(zero_copy_only=False)]
        columns = {column.name: self._read(raw, column) for column in self._schema.columns}
        return _Pending(raw, rows, labels, columns, item[0].size - raw.size)

    def _read(self, raw: RawChunk, column: Column) -> ParsedColumn | pa.Array:
        cells = _cells(raw, column.name)
        if raw.error and column.kind == "sparse":
            return pa.array([[]] * raw.size, pa.map_(pa.int32(), pa.float64()))
        if pa.types.is_map(cells.type) != (column.kind == "sparse"):
            format = "LIBSVM's index:value pairs" if column.kind == "sparse" else "a table"
            raise DataError(f"{self._place}: the model needs {column.name!r} from {format}.")
        if column.kind == "number":
            return raw.with_points(column.name, read_amounts(cells))
        if column.kind == "date":
            return read_dates(cells)
        return as_strings(cells) if column.kind == "string" else cells

    def _finish(self, pending: _Pending) -> Chunk:
        self._request.notices.count("Left out {} with a blank label.", pending.unlabelled)
        error = pending.raw.error
        self._errors = dict.fromkeys(range(pending.raw.size), error) if error else {}
        if self._request.in_place:
            self._notice_empty(pending.rows[~pending.raw.filled_rows()])
        for name, result in pending.columns.items():
            if isinstance(result, ParsedColumn):
                self._locale.add(name, result.counts)
        arrays, fields = [], []
        for column in self._schema.columns:
            cells, metadata = pending.columns[column.name], None
            if column.kind == "sparse":
                cells, width = self._sparse(cells, column, pending)
                metadata = {b"width": str(width), b"first_index": str(column.first_index)}
            elif isinstance(cells, ParsedColumn):
                if column.kind == "date" and cells.counts.units:
                    metadata = {b"zone": cells.counts.unit}  # which the times were moved to
                    if cells.counts.has_some_units and self._request.schema:
                        self._request.notices.add(MIXED_ZONES.format(repr(column.name)))
                cells = self._typed(cells, column, pending)
            arrays.append(cells)
            fields.append(pa.field(column.name, cells.type, metadata=metadata))
        return Chunk(
            pa.Table.from_arrays(arrays, schema=pa.schema(fields)),
            None if pending.labels is None else self._labels(pending.labels),
            pa.table(dict(self._kept(pending.raw, typed) for typed in self._request.as_spelled)),
            self._place,
            pending.rows,
            self._errors,
        )

    def _notice_empty(self, rows: Indices) -> None:
        if not self._request.source.live:
            self._request.notices.count("Answered {} in which every cell is empty.", len(rows))
        elif len(rows):
            self._request.notices.add(f"Answered row {rows[0]}, which is blank.")

    def _kept(self, raw: RawChunk, typed: str) -> tuple[str, pa.Array]:
        names = list(raw.columns)
        if not names or (self._contents.naming == "keys" and find_name(typed, names) is None):
            names = list(self._seen if self._request.source.live else self._profile.columns)
        if (raw.error or not raw.columns) and find_name(typed, names) is None:
            names = [find_name(typed, self._schema.layout) or typed]  # the file has yet to tell
        cells = _cells(raw, name := resolve_name(typed, names, self._place))
        if pa.types.is_map(cells.type):
            raise DataError(f"{self._place}: the sparse column {name!r} cannot be kept.")
        return self._kept_as.setdefault(typed, name), as_text(cells)

    def _typed(self, result: ParsedColumn, column: Column, pending: _Pending) -> pa.Array:
        counts, notify = result.counts, self._request.notices.add
        choice = self._locale.choose(column)
        if counts.ambiguous and not choice.proven and not self._looked_ahead:
            self._looked_ahead, profiles = True, self._profile.columns
            for other in self._schema.columns:
                if other.kind in SPELLINGS and other.name in profiles:
                    self._locale.add(other.name, profiles[other.name].counts(other.kind))
            choice = self._locale.choose(column)
        if counts.ambiguous and choice.message:
            notify(choice.message)
        if counts.bound:
            notify(f"Read open-ended cells of {column.name!r} as the first number in their range.")
        unit = counts.unit if column.kind == "number" else ""
        if counts.read and unit != column.unit and (unit or column.unit in ("%", ":")):
            here, there = (f"in {u!r}" if u else "plain numbers" for u in (unit, column.unit))
            notify(f"The cells of {column.name!r} are {here}, but in training they were {there}.")
        if counts.unreadable:
            self._unreadable[column.name] += counts.unreadable
            row = result.first_unreadable
            cell = as_text(_cells(pending.raw, column.name)[row : row + 1])[0].as_py()
            self._example = self._example or f"{excerpt(cell)} in row {pending.rows[row]}"
        values = result.values[choice.spelling]
        self._refuse_infinity(np.isinf(values), pending.rows, column, pending)
        blank = ~np.isfinite(values) if counts.read < len(values) or self._errors else None
        if column.kind == "number":
            return pa.array(values, mask=blank)
        return pa.array(np.nan_to_num(values).astype(np.int64), pa.timestamp("s"), mask=blank)

    def _sparse(self, cells: pa.Array, column: Column, pending: _Pending) -> tuple[pa.Array, int]:
        offsets = cells.offsets.to_numpy()
        indices, values = cells.keys.to_numpy() - column.first_index, cells.items.to_numpy()
        if not (finite := np.isfinite(values)).all():
            rows = np.repeat(pending.rows, np.diff(offsets))
            self._refuse_infinity(np.isinf(values), rows, column, pending)
            self._unreadable[column.name] += int((~finite).sum())
            self._example = self._example or f"'nan' in row {rows[np.argmin(finite)]}"
        width = column.width or int(indices.max(initial=0)) + 1
        known = (indices >= 0) & (indices < width)
        self._beyond += int((~known).sum())
        if not (wanted := known & finite).all():
            offsets = np.concatenate([[0], np.cumsum(wanted)])[offsets]
            indices, values = indices[wanted], values[wanted]
        arrays = pa.array(offsets, pa.int32()), pa.array(indices, pa.int32()), pa.array(values)
        return pa.MapArray.from_arrays(*arrays), width

    def _refuse_infinity(
        self, infinite: Flags, rows: Indices, column: Column, pending: _Pending
    ) -> None:
        problem = f"{column.name!r} is infinite. Put a number there, or leave the cell empty."
        for row in rows[infinite]:
            bad = self._request.bad_row(problem, f"row {row}")
            self._errors[int(np.searchsorted(pending.rows, row))] = bad.error


def _cells(raw: RawChunk, name: str) -> pa.Array:
    return raw.columns[name] if name in raw.columns else pa.nulls(raw.size)
