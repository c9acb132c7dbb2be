"""A table of named columns, held in Arrow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.arrays import Codes, Floats, Indices
from obverse.errors import DataError, listed, notice
from obverse.tables.date_parts import date_part, has_zone
from obverse.tables.spellings import NO, YES
from obverse.tables.table import PIECE_BYTES, CellNotices, Columns, Levels, Table, spelled

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_CACHED_ROWS = 2048
_ZONE_ON_ONE_SIDE = {
    False: "had a time zone and were moved to UTC, though training's times had none",
    True: "had no time zone and were taken as UTC, though training's times had one",
}


def kind_of(arrow_type: pa.DataType) -> str:
    """Whether a column of this type is a "number", a "date" or a "string"."""
    types = pa.types
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        return "date"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    return "number" if any(test(arrow_type) for test in numeric) else "string"


@dataclass(frozen=True, eq=False)
class Frame(Table):
    cells: pa.Table

    @cached_property
    def columns(self) -> Columns:
        return Columns(np.arange(self.cells.num_columns), tuple(self.cells.column_names))

    def arrays(self, columns: Columns) -> list[pa.Array]:
        """The columns, matched by name."""
        places = [self.cells.schema.get_field_index(name) for name in columns]
        if missing := [name for name, place in zip(columns, places, strict=True) if place < 0]:
            raise DataError(
                f"{self.source or 'The data'} lacks {listed(missing)}, which the model needs. "
                f"Its columns are {listed(self.cells.column_names)}."
            )
        arrays = [_whole(self.cells.column(place)) for place in places]
        for array, name in zip(arrays, columns, strict=True):
            if pa.types.is_interval(array.type):
                raise DataError(f"{name!r} holds months and days. Make it a number, or ignore it.")
            if pa.types.is_nested(array.type):
                raise DataError(
                    f"{name!r} holds lists or records. Spread it over columns, or ignore it."
                )
        if columns.date_part:
            named = zip(arrays, columns, strict=True)
            return [date_part(array, columns.date_part, name) for array, name in named]
        return arrays

    def numbers(self, columns: Columns, notices: CellNotices | None = None) -> Floats:
        each = []
        for index, array in enumerate(self.arrays(columns)):
            if kind_of(array.type) != "number":
                array = self._parsed(array, columns.name(index), notices)
            if array.null_count or not pa.types.is_integer(array.type):
                array = array.cast(pa.float64(), safe=False)
            each.append(array.to_numpy(zero_copy_only=False))
        self._check_zones(columns, notices)
        return _side_by_side(each, np.empty((self.rows, len(each))))

    def _check_zones(self, columns: Columns, notices: CellNotices | None) -> None:
        for name in columns if columns.zoned is not None else ():
            times = self.cells[name]
            if has_zone(self.cells.field(name)) in (None, columns.zoned):
                continue
            what = _ZONE_ON_ONE_SIDE[bool(columns.zoned)]
            if notices is None:
                notice(f"The times in {name!r} {what}.")
            else:
                notices[what, name] += len(times) - times.null_count

    def _parsed(self, array: pa.Array, name: str, notices: CellNotices | None) -> pa.Array:
        """Strings as numbers, with yes as 1 and no as 0."""
        words = pc.utf8_lower(pc.utf8_trim_whitespace(array.cast(pa.large_string())))
        numbers = pc.if_else(pc.match_substring_regex(words, _NUMBER), words, None).cast("float64")
        for spellings, number in ((YES, 1.0), (NO, 0.0)):
            numbers = pc.if_else(pc.is_in(words, pa.array(spellings)), number, numbers)
        unreadable = pc.and_(numbers.is_null(), pc.not_equal(words, "").fill_null(False))
        if notices is not None:
            notices["could not be read as numbers and were taken as blank", name] += (
                unreadable.true_count
            )
        elif (row := pc.index(unreadable, True).as_py()) >= 0:
            raise DataError(
                f"{self.place(row)}: {name!r} is {str(array[row].as_py())[:60]!r}, which is not "
                f"a number, a yes or a no. Try --family {name}=categorical."
            )
        return numbers

    def categories(self, columns: Columns) -> tuple[Codes, Levels]:
        coded = [code_levels(array) for array in self.arrays(columns)]
        codes = np.empty((self.rows, len(coded)), np.int32)
        return _side_by_side([own for own, _ in coded], codes), tuple(names for _, names in coded)

    def texts(self, columns: Columns) -> pa.Array:
        [array] = self.arrays(columns)
        if pa.types.is_floating(array.type):  # pandas holds a column of missing texts as NaN
            array = pc.if_else(pc.is_nan(array), None, array)
        return array.cast(pa.large_string())

    def text_chunks(self, columns: Columns) -> pa.ChunkedArray:
        name = columns.name(0)
        is_ready = name in self.columns.names and self.cells[name].type == pa.large_string()
        return self.cells[name] if is_ready else super().text_chunks(columns)

    def _cells_of(self, rows: slice | Indices) -> pa.Table:
        return self.cells[rows] if isinstance(rows, slice) else _taken(self.cells, rows)

    def _rows_per_piece(self) -> int:
        # Arrow is asked column by column, so a piece has enough rows to be worth the asking.
        by_size = 3 * PIECE_BYTES * self.rows // max(1, self.cells.nbytes)
        return max(by_size, min(self.cells.num_columns, 4096))


def distinct_values(array: pa.Array) -> tuple[Codes, list[Any]]:
    """Number the values that occur by first appearance. Only those become Python's objects."""
    if pa.types.is_dictionary(array.type):
        coded = array.indices.dictionary_encode(null_encoding="encode")
        return coded.indices.to_numpy(), array.dictionary.take(coded.dictionary).to_pylist()
    if pa.types.is_null(array.type):
        array = array.cast(pa.large_string())
    coded = array.dictionary_encode(null_encoding="encode")
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def code_levels(array: pa.Array) -> tuple[Codes, tuple[str, ...]]:
    """Number the distinct values by first appearance, and spell each."""
    codes, values = distinct_values(array)
    names = [spelled(value) for value in values]
    if len(distinct := dict.fromkeys(names)) < len(names):  # a null, a NaN and "" are all blank
        places = {name: place for place, name in enumerate(distinct)}
        codes = np.array([places[name] for name in names], np.int32)[codes]
    return codes, tuple(distinct)


def _side_by_side(columns: list[NDArray[Any]], matrix: NDArray[Any]) -> NDArray[Any]:
    """Filled a few rows at a time, which stay in the processor's cache from column to column."""
    for start in range(0, len(matrix), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        for target, column in zip(matrix[rows].T, columns, strict=True):
            target[:] = column[rows]
    return matrix


def _taken(cells: pa.Table, rows: Indices) -> pa.Table:
    """Arrow would join all of a column's chunks first, however few rows are wanted."""
    rows = np.asarray(rows)
    if not 0 < 4 * len(rows) < len(cells) or rows.dtype.kind != "i" or (np.diff(rows) < 0).any():
        return cells.take(rows)
    batches = cells.to_batches()
    firsts = np.cumsum([0, *map(len, batches)])
    each = zip(batches, firsts, np.split(rows, rows.searchsorted(firsts[1:-1])), strict=False)
    taken = [batch.take(own - first) for batch, first, own in each]
    return pa.Table.from_batches(taken, cells.schema).combine_chunks()


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
