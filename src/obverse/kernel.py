"""The one way that inner loops are compiled.

Kernels check no bounds, so their callers validate indices first. Each combination of argument
types compiles apart, so callers also normalise dtypes and layouts. The cache notices changes only
in a kernel's own file: a kernel calls none from another file, unless its cache is keyed on both.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums. Full fastmath would make isnan always false.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile on first call to native code that releases the GIL and is cached on disk."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return cast(Function, numba.njit(**options)(function))
