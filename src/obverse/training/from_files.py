"""Files as a Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from obverse.arrays import Indices
from obverse.errors import DataError, SettingError
from obverse.progress import track
from obverse.tables.files import Files
from obverse.tables.inputs import from_arrow
from obverse.tables.schema import Schema
from obverse.tables.table import Table
from obverse.training.dataset import Dataset, dataset_from


def dataset_from_files(
    files: Files,
    schema: Schema,
    *,
    weight: str | None = None,
    groups: str | None = None,
    order: str | None = None,
) -> Dataset:
    """`weight`, `groups` and `order` name columns of the schema that are then not learned from."""
    cells, labels, row_numbers = _whole(files, schema, labelled=True)
    roles = [None if name is None else cells[name] for name in (weight, groups, order)]
    learned = tuple(one for one in schema.columns if one.name not in (weight, groups, order))
    schema = replace(schema, columns=learned)
    table = from_arrow(cells.select(schema.names), row_numbers, files.name)
    return dataset_from(table, labels, roles[0], groups=roles[1], order=roles[2], schema=schema)


def table_from_files(files: Files, schema: Schema, *, labelled: bool = False) -> tuple[Table, Any]:
    """All of the rows in memory as X, and as y their labels if they are asked for."""
    cells, labels, row_numbers = _whole(files, schema, labelled)
    return from_arrow(cells, row_numbers, files.name), labels


def _whole(files: Files, schema: Schema, labelled: bool) -> tuple[pa.Table, Any, Indices]:
    if labelled and schema.target is None:
        raise SettingError(f"Say which column of {files.name} holds the labels, with --target.")
    if labelled and not schema.columns:
        raise DataError(f"{files.name} has no column to learn from beside {schema.target!r}.")
    chunks = list(track(files.chunks(schema, labelled=labelled), f"Reading {files.name}"))
    if not sum(len(chunk.rows) for chunk in chunks):
        raise DataError(f"{files.name} has no {'labelled ' * labelled}rows.")
    labels = pa.chunked_array([chunk.labels for chunk in chunks]) if labelled else None
    cells = pa.concat_tables(chunk.table for chunk in chunks)
    return cells, labels, np.concatenate([chunk.rows for chunk in chunks])
