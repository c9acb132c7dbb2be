"""What is slow to make and the same on every run: data, optima and stopping rules, never times."""

import getpass
import inspect
import os
import pickle
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

FOLDER = Path(tempfile.gettempdir()) / f"obverse-benchmarks-{getpass.getuser()}"

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def cache_path(name: str) -> Path:
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    FOLDER.chmod(0o700)  # fails on another user's folder, whose pickles must not be loaded
    return FOLDER / name


def recall(name: str) -> Any:
    path = cache_path(name)
    return pickle.loads(path.read_bytes()) if path.exists() else None


def remember(name: str, value: object) -> None:
    unfinished = cache_path(f"{name}.{os.getpid()}")
    unfinished.write_bytes(pickle.dumps(value, protocol=5))
    unfinished.replace(cache_path(name))


def cached(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Keep results by function name and arguments. Delete FOLDER after changing the function."""

    @wraps(function)
    def recalling(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        call = inspect.signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        name = "-".join([function.__name__, *map(str, call.arguments.values())])
        if not cache_path(name).exists():
            remember(name, function(*args, **kwargs))
        return recall(name)

    return recalling
