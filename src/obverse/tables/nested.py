"""Records with objects and lists inside become flat columns with dotted names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from obverse.tables import limits
from obverse.tables.cells import spell
from obverse.tables.contents import Batch, Request
from obverse.tables.names import distinct_names

_NUMBERS = {int, float}


def flatten(records: Sequence[Mapping[str, Any]], request: Request) -> Batch:
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        for name, value in _leaves(record, "", 1, request):
            if name not in columns:
                request.check_width(len(columns) + 1)
                columns[name] = [None] * len(records)
            columns[name][row] = value
    # An object that is null in some records is not a column beside its own fields.
    parents = {name.rpartition(".")[0] for name in columns}
    kept = {n: c for n, c in columns.items() if n not in parents or c.count(None) < len(c)}
    names = distinct_names(map(_valid, kept))
    return Batch(dict(zip(names, map(_column, kept.values()), strict=True)), len(records))


def _leaves(
    record: Mapping[str, Any], prefix: str, depth: int, request: Request
) -> Iterator[tuple[str, Any]]:
    if depth > limits.DEEPEST_NESTING:
        raise request.error(
            f"objects are nested past the limit of {limits.DEEPEST_NESTING} levels."
        )
    for key, value in record.items():
        name = f"{prefix}{key}"
        if not isinstance(value, dict | list):
            yield name, value
        elif request.is_target(name):
            yield name, _chosen(value) if isinstance(value, dict) else value
        elif isinstance(value, dict):
            yield from _leaves(value, f"{name}.", depth + 1, request)
        elif value and set(map(type, value)) <= _NUMBERS:  # a vector, such as an embedding
            yield from ((f"{name}.{place}", number) for place, number in enumerate(value))
        else:
            yield name, value or None


def _chosen(scores: Mapping[str, Any]) -> list[str]:
    """The labels of a one-hot object, such as spaCy's `cats`."""
    chosen = [
        key for key, score in scores.items() if isinstance(score, int | float) and score > 0.5
    ]
    return [f"not {key}" for key in scores] if len(scores) == 1 and not chosen else chosen


def _column(cells: list[Any]) -> pa.Array:
    types = set(map(type, cells)) - {type(None)}
    try:
        if types <= _NUMBERS or types in ({str}, {bool}):
            return pa.array(cells)
    except (OverflowError, ValueError):  # a huge number, or half of an emoji
        pass
    if list in types:
        lists = (cell if isinstance(cell, list | None) else [cell] for cell in cells)
        items = [cell and [_text(item) for item in cell if item is not None] for cell in lists]
        return pa.array(items, pa.list_(pa.string()))
    return pa.array([None if cell is None else _text(cell) for cell in cells], pa.large_string())


def _text(value: Any) -> str:
    nested = isinstance(value, dict | list)
    return _valid(json.dumps(value, ensure_ascii=False, default=str) if nested else spell(value))


def _valid(text: str) -> str:
    return text.encode("utf-8", "replace").decode()
