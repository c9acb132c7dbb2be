"""Whatever was passed as X, as a Table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from obverse.arrays import Indices
from obverse.blocks.sparse import Sparse
from obverse.errors import DataError, counted, listed, notice
from obverse.tables.date_parts import in_hours
from obverse.tables.foreign import check_order, index_of, is_missing, narrowed, unmasked
from obverse.tables.frame import Frame, kind_of
from obverse.tables.matrices import Array, SparseArray, densified, reindexed
from obverse.tables.schema import Column, Schema
from obverse.tables.table import PIECE_BYTES, Table, spelled

TEXT = "text"  # the name that a bare list of texts goes by


def as_table(X: Any, schema: Schema | None = None) -> Table:
    """X as a table. With a model's schema, X that has no names is given the model's."""
    table = X if isinstance(X, Table) else _table(X, schema)
    table = table if schema is None else _matched(table, schema)
    return table if (index := index_of(X)) is None else replace(table, index=index)


def is_plain_array(X: Any) -> bool:
    """Whether X is neither a frame nor texts, and so has only numbers and no names."""
    return not (isinstance(X, Table) or is_dask(X) or _is_frame(X) or _is_texts(X))


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of each table after those of the one before. They are all of one kind."""
    first, numbers = tables[0], np.concatenate([table.row_numbers for table in tables])
    every = [table.cells for table in tables]
    if isinstance(first, Frame):
        cells = pa.concat_tables(every, promote_options="permissive")
    else:
        cells = Sparse.stack(every) if isinstance(first, SparseArray) else np.concatenate(every)
    return replace(first, row_numbers=numbers, cells=cells)


def from_arrow(cells: pa.Table, row_numbers: range | Indices, source: str = "") -> Table:
    if cells.num_columns == 1 and pa.types.is_map(cells.schema.types[0]):
        first = (cells.schema.field(0).metadata or {}).get(b"first_index")
        return SparseArray(row_numbers, _sparse_column(cells), first and int(first), source=source)
    if repeated := [name for name, count in Counter(cells.column_names).items() if count > 1]:
        raise DataError(f"Several columns are named {listed(repeated)}. Rename them.")
    for index, field in enumerate(cells.schema):
        if (plain := _plain(cells[index])).type != field.type:
            cells = cells.set_column(index, field.name, plain)
    return Frame(row_numbers, cells, source=source)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that a Frame can read."""
    kind, types = column.type, pa.types
    if types.is_string_view(kind):  # from polars; few of Arrow's functions take it
        return column.cast(pa.large_string())
    if types.is_dictionary(kind) and types.is_string_view(kind.value_type):
        return column.cast(pa.dictionary(kind.index_type, pa.large_string()))
    return in_hours(column) if types.is_duration(kind) else column


def schema_of(table: Table) -> Schema:
    """What a file must hold for a model that was trained in Python."""
    if isinstance(table, SparseArray):
        column = Column("features", "sparse", width=table.cells.width)
        if table.first_index is None:
            return Schema((column,), target=None)
        return Schema((replace(column, first_index=table.first_index),), layout=(column.name,))
    if isinstance(table, Frame):
        columns = [Column(field.name, kind_of(field.type)) for field in table.cells.schema]
        return Schema(tuple(columns), target=None)
    return Schema(tuple(Column(name, "number") for name in table.columns), target=None)


def _is_frame(X: Any) -> bool:
    by_column = isinstance(X, Mapping) and not hasattr(X, "tocsr")
    return by_column or hasattr(X, "columns") or _is_records(X)


def _is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and isinstance(X[0], Mapping)


def _is_texts(X: Any) -> bool:
    if isinstance(X, pa.Array | pa.ChunkedArray):
        return kind_of(X.type) == "string"
    if isinstance(X, list | tuple) or (len(getattr(X, "shape", ())) == 1 and not hasattr(X, "nnz")):
        values = (value for value in X if not is_missing(value))
        return isinstance(next(values, ""), str)
    return False


def _table(X: Any, schema: Schema | None) -> Table:
    if isinstance(X, str):
        raise DataError("X is one string. Pass a list of texts, or obverse.read(path) for a file.")
    if is_dask(X):
        raise DataError(
            "X is a Dask collection, which only an estimator's fit and predictions take. "
            "Pass X.compute(), or a sample of it."
        )
    if hasattr(X, "tocsr"):
        return _sparse(X)
    if _is_frame(X):
        cells = _arrow_table(X)
    elif _is_texts(X):
        name = _text_name(X, schema)
        cells = pa.table({name: _arrow_array(X, name)})
    else:
        return _dense(X)
    if schema and [one.kind for one in schema.columns] == ["sparse"]:  # its label may be beside it
        cells = cells.select(schema.names) if schema.names[0] in cells.column_names else cells
    return from_arrow(cells, range(cells.num_rows))


def _text_name(X: Any, schema: Schema | None) -> str:
    if schema is None:
        return name if isinstance(name := getattr(X, "name", None), str) and name else TEXT
    names = schema.names
    if len(names) > 1:
        raise DataError(f"The model needs a table with {listed(names)}, not a list of texts.")
    return names[0] if names else TEXT


def _arrow_table(X: Any) -> pa.Table:
    if _is_records(X):
        if not all(isinstance(row, Mapping) for row in X):
            raise DataError("X mixes dicts with other rows. Make every row a dict.")
        X = {name: [row.get(name) for row in X] for name in dict.fromkeys(chain.from_iterable(X))}
    if hasattr(type(X), "get_columns"):  # polars
        X = {column.name: column for column in X.get_columns()}
    if hasattr(X, "items"):  # pandas, or a dict: column by column leaves the index behind
        for name, values in X.items():
            if isinstance(values, str | bytes) or not isinstance(values, Iterable):
                raise DataError(f"{name!r} is one value, not a column. Pass one row as [row].")
            check_order(index_of(X), values, f"X[{name!r}]")
        named = [(str(name), _arrow_array(values, str(name))) for name, values in X.items()]
        if len({len(values) for _, values in named}) > 1:
            raise DataError("The columns of X differ in length.")
        return pa.table([values for _, values in named], [name for name, _ in named])
    if hasattr(X, "collect"):
        raise DataError("X is a lazy frame. Pass X.collect().")
    try:
        cells = pa.table(X)
    except pa.ArrowException as error:
        raise DataError(f"X has a column of an unknown type ({error}). Convert it.") from None
    index = (cells.schema.pandas_metadata or {}).get("index_columns", [])
    return cells.drop_columns([name for name in cells.column_names if name in index])


def _arrow_array(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    dtype = getattr(values, "dtype", None)
    if hasattr(values, "to_arrow"):  # which would give the addresses of polars's objects
        is_objects = str(dtype) == "Object"
        return _arrow_array(values.to_list(), name) if is_objects else narrowed(values).to_arrow()
    held = type(getattr(getattr(dtype, "categories", None), "dtype", dtype)).__name__
    if held in ("IntervalDtype", "PeriodDtype"):  # pandas's own, which Arrow cannot compute with
        values = values.astype("category").cat.rename_categories(str)
    elif held == "SparseDtype":
        values = np.asarray(values)
    elif getattr(dtype, "kind", "") == "c":
        raise DataError(f"{name!r} holds complex numbers. Give its real and imaginary parts.")
    elif getattr(dtype, "char", "") == "g":  # long doubles, which Arrow lacks
        values = values.astype(np.float64)
    try:
        array = pa.array(values, from_pandas=True)
        if array.nbytes > 4 * PIECE_BYTES:  # the pool would keep the buffers that it outgrew
            pa.default_memory_pool().release_unused()
        return array
    except (pa.ArrowException, UnicodeError, OverflowError):  # mixed types, or broken Unicode
        return _from_objects([None if is_missing(value) else value for value in values], name)


def _from_objects(cells: list[Any], name: str) -> pa.Array:
    filled = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells]
    kinds = Counter(isinstance(cell, Real) for cell in filled if cell is not None)
    if not kinds[False]:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(filled)
    if kinds[True] > kinds[False] > 0:
        notice(
            f"{name!r} has words among its numbers, so all are taken as words. "
            "To keep the numbers, make those cells blank."
        )
    texts = (None if cell is None else _mended(spelled(cell)) for cell in cells)
    return pa.array(texts, pa.large_string())


def _mended(text: str) -> str:
    """A lone surrogate becomes the replacement character, as it does for a single text."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _dense(X: Any) -> Array:
    try:
        cells = np.asarray(unmasked(X))
        if cells.dtype.kind == "c":
            raise ValueError("it holds complex numbers")
        if cells.dtype.kind not in "iuf" or cells.dtype.char in "eg" or not cells.dtype.isnative:
            cells = cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"X is no array of numbers ({error}). Pass mixed data as a table."
        ) from None
    if cells.ndim != 2 or not cells.shape[1]:
        raise DataError(f"X has shape {cells.shape}. Reshape it into rows and columns.")
    return Array(range(len(cells)), cells)


def _sparse(X: Any) -> SparseArray:
    from scipy import sparse

    try:
        # A new object over the same arrays, so that nothing stale is believed about them.
        given = X.tocsr()
        matrix = sparse.csr_array((given.data, given.indices, given.indptr), given.shape)
        matrix.check_format(full_check=True)  # kernels check no bounds
    except ValueError as error:
        raise DataError(f"X is not a valid sparse matrix: {error}.") from None
    if not matrix.has_canonical_format:
        matrix = matrix.astype(np.float64)  # a copy
        matrix.sum_duplicates()
    return SparseArray(range(matrix.shape[0]), Sparse.from_scipy(matrix))


def _sparse_column(cells: pa.Table) -> Sparse:
    column = cells.column(0).combine_chunks()
    starts = column.offsets.to_numpy().astype(np.int64)
    entries = slice(starts[0], starts[-1])
    indices = column.keys.to_numpy()[entries].astype(np.int32)
    values = column.items.to_numpy(zero_copy_only=False)[entries].astype(np.float64)
    width = int((cells.schema.field(0).metadata or {}).get(b"width", indices.max(initial=0) + 1))
    if len(indices) and not 0 <= indices.min() <= indices.max() < width:
        raise DataError(f"{cells.column_names[0]!r} has an index outside its {width} columns.")
    return Sparse(starts - starts[0], indices, values, width)


def _renumbered(table: SparseArray, column: Column) -> SparseArray:
    """Each file's own indices say where its columns start and end. These become the model's."""
    cells, shift = table.cells, (table.first_index or 0) - column.first_index
    if not shift and cells.width == column.width:
        return table
    known = reindexed(cells, cells.indices + shift, column.width)
    if unknown := cells.entries - known.entries:
        notice(f"Left out {counted(unknown, 'value')} whose index the model lacks.")
    return replace(table, cells=known, first_index=column.first_index)


def _matched(table: Table, schema: Schema) -> Table:
    """Where either side has no names, columns are matched by position and must be as many."""
    kinds = [column.kind for column in schema.columns]
    width = schema.columns[0].width if kinds == ["sparse"] else len(kinds)
    unnamed = kinds == ["sparse"] or schema.names == tuple(f"x{place}" for place in range(width))
    if isinstance(table, Frame):
        if not unnamed or table.cells.num_columns != width or "x0" in table.cells.column_names:
            return table
        cells = table.cells.rename_columns([f"x{place}" for place in range(width)])
        return Frame(table.row_numbers, cells, source=table.source)
    is_from_file = isinstance(table, SparseArray) and table.first_index is not None
    if is_from_file and kinds == ["sparse"] and schema.layout:  # only a file gives a layout
        return _renumbered(table, schema.columns[0])  # type: ignore[arg-type]
    if len(table.columns) != width:
        needed = counted(width, "column") + ("" if unnamed else f": {listed(schema.names)}")
        raise DataError(
            f"X has {counted(len(table.columns), 'column')} of numbers, but the model needs "
            f"{needed}. Pass the same kind of data as in training."
        )
    if unnamed:
        return table
    cells = pa.table(list(densified(table.numbers(table.columns)).T), list(schema.names))
    return Frame(table.row_numbers, cells, source=table.source)
