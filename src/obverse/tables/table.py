"""Rows in memory, behind one interface for frames, arrays and sparse matrices."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from obverse.arrays import Codes, Floats, Indices
from obverse.blocks.sparse import Sparse
from obverse.errors import DataError, counted, notice

Matrix = NDArray[Any] | Sparse
Levels = tuple[tuple[str, ...], ...]  # for each column, the names of its levels
BLANK = ""  # the level of an empty cell

# Large enough to be worth a call from Python, and small enough to copy on every thread at once.
PIECE_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class Columns:
    """Some columns of a table, in its order. Those of an array have positions but no names."""

    positions: Indices
    names: tuple[str, ...] = ()
    date_part: str = ""  # which part of a date is meant, if the columns hold dates
    zoned: bool | None = None  # whether those had a time zone in training, if that is known

    def __post_init__(self) -> None:
        if self.positions.ndim != 1 or len(self.names) not in (0, len(self.positions)):
            raise ValueError("there must be one position for each column")
        if np.any(self.positions[:1] < 0) or np.any(self.positions[1:] <= self.positions[:-1]):
            raise ValueError("the positions of columns must rise from zero")

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[str]:
        return map(self.name, range(len(self)))

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"x{self.positions[index]}"

    def title(self, index: int) -> str:
        """The name, and for a date the part of it that is meant."""
        return f"{self.name(index)} ({self.date_part})" if self.date_part else self.name(index)

    def take(self, indices: Sequence[int] | Indices, date_part: str = "") -> "Columns":
        names = tuple(self.names[index] for index in indices) if self.names else ()
        return Columns(self.positions[indices], names, date_part or self.date_part, self.zoned)


def column_name(column: Any, known: Container[str]) -> str:
    """A number is a frame's name for a column, or else a position in an array."""
    return str(column) if isinstance(column, str) or str(column) in known else f"x{column}"


class CellNotices(Counter[tuple[str, str]]):
    """Cells that a model could not use as they were, counted by what happened and by column."""

    def give_notice(self) -> None:
        for what in dict.fromkeys(what for what, _ in +self):
            cells = [(name, count) for (kind, name), count in self.most_common() if kind == what]
            where = ", ".join(f"{count:,} in {name!r}" for name, count in cells[:6] if count)
            total = counted(sum(count for _, count in cells), "cell")
            notice(f"{total} {what}: {where}{', ...' if len(cells) > 6 else ''}.")


@dataclass(frozen=True, eq=False)
class Table(ABC):
    row_numbers: range | Indices  # as the user counts them: from 1 in a file, from 0 in Python
    cells: Any  # each kind of table holds them in its own way
    source: str = field(default="", kw_only=True)
    index: Any = field(default=None, kw_only=True)  # pandas's, to check the order of y against
    offset: Floats | None = field(default=None, kw_only=True)  # if one was passed beside the rows

    @property
    def rows(self) -> int:
        return len(self.row_numbers)

    @property
    @abstractmethod
    def columns(self) -> Columns: ...

    @abstractmethod
    def numbers(self, columns: Columns, notices: CellNotices | None = None) -> Matrix:
        """Contiguous floats, with NaN for a blank.

        A cell that is no number is an error, unless `notices` is there to count it as a blank.
        """

    @abstractmethod
    def categories(self, columns: Columns) -> tuple[Codes, Levels]:
        """A code for each cell, and for each column the names that its codes stand for."""

    def texts(self, columns: Columns) -> pa.Array:
        """The one column as Arrow's large strings."""
        raise DataError(f"{columns.name(0)!r} should hold text, but the data has only numbers.")

    def text_chunks(self, columns: Columns) -> pa.ChunkedArray:
        """The same as they lie in memory, since joining a file's chunks copies all of its text."""
        return pa.chunked_array([self.texts(columns)])

    @abstractmethod
    def _cells_of(self, rows: slice | Indices) -> Any: ...

    @abstractmethod
    def _rows_per_piece(self) -> int: ...

    def take(self, rows: slice | Indices) -> Self:
        numbers: Any = self.row_numbers
        if isinstance(numbers, range) and not isinstance(rows, slice):
            numbers = np.arange(numbers.start, numbers.stop)
        cells, offset = self._cells_of(rows), None if self.offset is None else self.offset[rows]
        return replace(self, row_numbers=numbers[rows], cells=cells, index=None, offset=offset)

    def cuts(self, most_rows: int | None = None) -> list[slice]:
        """Where to cut the rows into pieces of equal length. The data alone decides."""
        size = max(1, min(self._rows_per_piece(), most_rows or self.rows))
        pieces = max(1, -(-self.rows // size))
        pieces += pieces > 1 and pieces % 2  # so that a second thread is never left idle
        ends = [self.rows * piece // pieces for piece in range(pieces + 1)]
        return [slice(start, end) for start, end in pairwise(ends)]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        number = self.row_numbers[row]
        return f"{self.source}, row {number}" if self.source else f"Row {number}"

    def refuse(self, columns: Columns, values: Matrix, bad: NDArray[Any], why: str) -> None:
        """Raise for the first bad cell, if there is one. `bad` is shaped like the stored values."""
        if not bad.any():
            return
        first = int(np.argmax(bad))
        if isinstance(values, Sparse):
            row = int(np.searchsorted(values.starts, first, side="right")) - 1
            column, value = int(values.indices[first]), values.values[first]
        else:
            (row, column), value = divmod(first, values.shape[1]), values.flat[first]
        name = columns.name(column)
        raise DataError(f"{self.place(row)}: {name!r} is {value:g}, {why.replace('{name}', name)}")


def stored(values: Matrix) -> NDArray[Any]:
    """The numbers that a matrix holds, without the zeros that a sparse one leaves out."""
    return values.values if isinstance(values, Sparse) else values


def spelled(value: object) -> str:
    """The one spelling of a level or a label, so that 1, 1.0 and "1" are the same."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value != value:
        return BLANK
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
