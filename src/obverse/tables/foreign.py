"""What NumPy, pandas and polars hold that a plain conversion would lose or fail on."""

from typing import Any

import numpy as np

from obverse.errors import notice


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float) and value != value
    blanks = ("NAType", "NaTType", "MaskedConstant")
    return value is None or is_nan or type(value).__name__ in blanks


def unmasked(values: Any, blank: Any = np.nan) -> Any:
    """With a blank in each masked cell, where np.asarray would show what the mask hides."""
    if isinstance(values, list | tuple) and values and np.ma.isMaskedArray(values[0]):
        values = np.ma.array(values)
    if not (np.ma.isMaskedArray(values) and np.ma.is_masked(values)):
        return values
    is_number = values.dtype.kind in "biuf" and blank is not None
    wider = np.result_type(values.dtype, np.float32) if is_number else object
    return np.where(values.mask, blank, values.data.astype(wider))


def narrowed(values: Any) -> Any:
    """polars has integers of 128 bits, which neither Arrow nor NumPy has."""
    if not hasattr(values, "to_arrow") or not str(getattr(values, "dtype", "")).endswith("Int128"):
        return values
    whole = values.cast(int, strict=False)
    return whole if whole.null_count() == values.null_count() else values.cast(float)


def ranges_as_strings(labels: Any) -> Any:
    """pandas.cut gives intervals, which nothing else can compare."""
    if len(labels) and type(labels[0]).__name__ in ("Interval", "Period"):
        return np.array([None if is_missing(one) else str(one) for one in labels], object)
    return labels


def index_of(values: Any) -> Any:
    """pandas's labels for the rows, or None. A dict of columns has those of its first."""
    if isinstance(values, dict):
        values = next(iter(values.values()), None)
    return values.index if hasattr(type(values), "iloc") else None


def check_order(index: Any, values: Any, name: str) -> None:
    """Values go with the rows of X by position, whatever an index says."""
    own = index_of(values)
    if index is None or own is None or len(own) != len(index) or own.nlevels != index.nlevels:
        return
    if not own.equals(index) and own.isin(index).all() and index.isin(own).all():
        notice(
            f"X and {name} have the same index in different orders, and were paired by position. "
            f"If one was sorted or shuffled without the other, pass {name}.loc[X.index]."
        )
