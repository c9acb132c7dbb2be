"""Frozen dataclasses to JSON values and back.

Reading follows the type hints, so a file can only ever build the classes that a model is made of,
and each constructor checks its own arrays.
"""

import dataclasses
import inspect
import math
from collections.abc import Callable, Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

GetArray = Callable[[int], NDArray[Any]]


class UnknownPartError(Exception):
    """A file names a class that no model of this release is made of, such as a later family."""


def to_plain(value: Any, add_array: Callable[[NDArray[Any]], int]) -> Any:
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        fields = {name: to_plain(getattr(value, name), add_array) for name in names}
        return {"$type": type(value).__name__, **fields}
    if isinstance(value, np.ndarray) and value.dtype.kind in "UO":
        return {"$labels": to_plain(value.tolist(), add_array), "dtype": value.dtype.kind}
    if isinstance(value, np.ndarray):
        return {"$array": add_array(value)}
    if isinstance(value, dict):
        return {"$items": [[key, to_plain(item, add_array)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        return [to_plain(item, add_array) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(float(value))}
    return value.item() if isinstance(value, np.generic) else value


def from_plain(hint: Any, plain: Any, get_array: GetArray) -> Any:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return _first_that_fits(arguments, plain, get_array)
    if hint is Any:
        return _first_that_fits(_SETTING, plain, get_array)
    if dataclasses.is_dataclass(origin):
        return _instance(origin, plain, get_array)
    if origin is tuple and isinstance(plain, list):
        hints = [arguments[0]] * len(plain) if arguments[-1] is ... else arguments
        return tuple(from_plain(*pair, get_array) for pair in zip(hints, plain, strict=True))
    if origin is dict and isinstance(plain, dict) and "$items" in plain:
        return {
            str(key): from_plain(arguments[1], item, get_array) for key, item in plain["$items"]
        }
    if hint is float and isinstance(plain, dict) and "$float" in plain:
        return float(plain["$float"])
    if hint is float and type(plain) is int:
        return float(plain)
    if type(plain) is hint:
        return plain
    if arguments and origin not in (tuple, dict) and isinstance(plain, dict):
        return _array(arguments[-1], plain, get_array)
    raise TypeError(f"{str(plain)[:40]} is not a {getattr(origin, '__name__', origin)}")


_SETTING = (NoneType, bool, int, float, str, tuple[Any, ...], dict[str, Any])


def _first_that_fits(hints: tuple[Any, ...], plain: Any, get_array: GetArray) -> Any:
    for hint in hints[:-1]:
        try:
            return from_plain(hint, plain, get_array)
        except TypeError:
            continue
    return from_plain(hints[-1], plain, get_array)


def _instance(base: Any, plain: Any, get_array: GetArray) -> Any:
    name = plain.get("$type") if isinstance(plain, dict) else None
    kind = next((one for one in _descendants(base) if one.__name__ == name), None)
    if kind is None:
        if isinstance(name, str) and inspect.isabstract(base):
            raise UnknownPartError(f"the {base.__name__.lower()} {name[:40]!r}")
        raise TypeError(f"{str(name)[:40]} is not a {base.__name__}")
    hints = _hints(kind)
    fields = {key: item for key, item in plain.items() if key != "$type"}
    if odd := fields.keys() ^ hints.keys():  # a default in place of a lost field would go unseen
        raise ValueError(f"{name}.{min(odd)} is {'unknown' if min(odd) in fields else 'missing'}")
    return kind(**{key: from_plain(hints[key], item, get_array) for key, item in fields.items()})


def _descendants(base: Any) -> Iterator[Any]:
    yield base
    for child in base.__subclasses__():
        yield from _descendants(child)


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _array(element: Any, plain: dict[str, Any], get_array: GetArray) -> NDArray[Any]:
    element = (get_args(element) or (element,))[0]
    if "$labels" in plain:
        labels = from_plain(tuple[str | bool | int | float, ...], plain["$labels"], get_array)
        array: NDArray[Any] = np.array(labels, {"U": str, "O": object}[plain["dtype"]])
    else:
        array = get_array(plain["$array"])
    if element is not Any and array.dtype != element:
        raise TypeError(f"an array holds {array.dtype}, not {np.dtype(element)}")
    return array
