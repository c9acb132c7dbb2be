"""How a command speaks: results to standard output; notices, progress and errors to the other."""

import json
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import typer

from obverse.analysis.result import Result, inert
from obverse.errors import ObverseError, ObverseWarning, SettingError
from obverse.progress import watching

_PATIENCE = 1.0  # seconds of work before a bar is worth showing


def show(result: Result, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), indent=2) if as_json else result, flush=True)


def say(message: object) -> None:
    print(inert(str(message)), file=sys.stderr, flush=True)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def command(**arguments: Any) -> None:
        _prepare_process()
        bar = _bar if sys.stderr.isatty() else None
        with _errors_as_messages(), _notices_as_lines(), _compiling_explained(), watching(bar):
            function(**arguments)

    return command


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _prepare_process() -> None:
    if "pandas" not in sys.modules:
        # Arrow looks for pandas once, and would spend a third of a second importing it.
        import pyarrow as pa

        sys.meta_path.insert(0, _NoPandas)
        pa.array([])
        sys.meta_path.remove(_NoPandas)
    if threading.current_thread() is threading.main_thread():
        # Unwinding removes half-written and temporary files.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a terminal may lack a label's script


@contextmanager
def _errors_as_messages() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would complain
        raise typer.Exit(0) from None
    except ObverseError as error:
        say(f"Error: {error}")
        raise typer.Exit(2 if isinstance(error, SettingError) else 1) from None
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        raise typer.Exit(1) from None
    except MemoryError:
        say("Error: there is not enough memory. Try a lower --memory, or a higher --min-count.")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None


@contextmanager
def _notices_as_lines() -> Iterator[None]:
    said = set()

    def say_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"Note: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", ObverseWarning)
        warnings.showwarning = say_once
        yield


@contextmanager
def _compiling_explained() -> Iterator[None]:
    from numba.core import event

    class Explainer(event.Listener):
        explained = False

        def on_start(self, _: event.Event) -> None:
            if not self.explained:
                self.explained = True
                say("Compiling for this processor. It happens once, and later runs start at once.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Explainer()):
        yield


def _bar(items: Iterable[Any], doing: str, total: int | None) -> Iterator[Any]:
    rest, done, started = iter(items), 0, time.monotonic()
    for done, item in enumerate(rest, 1):  # noqa: B007
        yield item
        if time.monotonic() - started > _PATIENCE:
            break
    else:
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with progress, watching(None):  # work within this gets no bar of its own
        task = progress.add_task(escape(inert(doing)), total=total, completed=done)
        for item in rest:
            yield item
            progress.advance(task)
