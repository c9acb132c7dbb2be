"""Records with objects and lists inside become flat columns with dotted names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from obverse.files.reader_protocol import RawChunk, Request, excerpt
from obverse.files.values.cells import spell
from obverse.tables import limits
from obverse.tables.names import distinct_names

_NUMBERS = {int, float}


def flatten(records: Sequence[Mapping[str, Any]], request: Request) -> RawChunk:
    names, columns = [], []
    for name, cells in _fields(records, "", 1, request):
        names.append(_valid(name))
        columns.append(_column(cells))
        request.check_width(len(names))
        if len(names) * len(records) > limits.MOST_HELD_CELLS:
            raise request.error(
                f"the records have over {len(names):,} different keys, such as {excerpt(name)}, "
                "and each would be a column. Join such keys into a text, or use LIBSVM's format."
            )
    return RawChunk(dict(zip(distinct_names(names), columns, strict=True)), len(records))


def _fields(
    objects: Sequence[Mapping[Any, Any]], prefix: str, depth: int, request: Request
) -> Iterator[tuple[str, list[Any]]]:
    """Each key that any of the objects has, with its value in all of them."""
    if depth > limits.DEEPEST_NESTING:
        raise request.error(
            f"objects are nested past the limit of {limits.DEEPEST_NESTING} levels."
        )
    for key in dict.fromkeys(chain.from_iterable(objects)):
        name, cells = f"{prefix}{key}", [one.get(key) for one in objects]
        if {dict, list}.isdisjoint(map(type, cells)) or _is_one_value(name, request):
            yield name, cells
        elif request.is_above_target(name) and any(map(_objects_in, cells)):
            # What else is noted beside a label, such as who gave it, is nothing to learn from.
            inner = [cell if isinstance(cell, dict) else _gathered(cell) for cell in cells]
            found = list(_fields(inner, f"{name}.", depth + 1, request))
            targets = [one for one in found if request.is_target(one[0])]
            yield from targets or found
        elif request.is_target(name):
            yield name, [_chosen(cell) if isinstance(cell, dict) else cell for cell in cells]
        else:
            inner = [_as_object(cell) for cell in cells]
            rest = [None if i or c in ({}, []) else c for i, c in zip(inner, cells, strict=True)]
            if not any(inner) or rest.count(None) < len(rest):
                yield name, rest
            yield from _fields(inner, f"{name}.", depth + 1, request)


def _is_one_value(name: str, request: Request) -> bool:
    """Whether the model has it as a column, where an object must not pass for a blank."""
    names = request.schema.names if request.schema else ()
    return name in names and not any(one.startswith(f"{name}.") for one in names)


def _as_object(cell: Any) -> Mapping[Any, Any]:
    """A list of numbers, such as an embedding, has a field for each of its places."""
    if isinstance(cell, list) and _NUMBERS.issuperset(map(type, cell)):
        return dict(enumerate(cell))
    return cell if isinstance(cell, dict) else {}


def _objects_in(cell: Any) -> list[dict[str, Any]]:
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []


def _gathered(cell: Any) -> Mapping[Any, Any]:
    """A list of objects as one object, whose fields are lists if there are several."""
    if len(objects := _objects_in(cell)) == 1:
        return objects[0]
    gathered: dict[str, list[Any]] = {}
    for key, value in chain.from_iterable(one.items() for one in objects):
        gathered.setdefault(key, []).extend(value if isinstance(value, list) else [value])
    return gathered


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
