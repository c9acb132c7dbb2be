"""Long work says how far it has come. Nothing is shown unless someone is watching."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Watcher = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def track(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    """The same items, reported one by one to the watcher if there is one."""
    watcher = _watcher.get()
    return items if watcher is None else watcher(items, doing, total)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
