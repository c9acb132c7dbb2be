"""Public data sets, in the folder OBVERSE_DATA names. Tests that need one skip without it."""

import os
from pathlib import Path

import pytest

_BESIDE = Path(__file__).resolve().parents[2] / "shared" / "data"
FOLDER = Path(os.environ.get("OBVERSE_DATA", _BESIDE))


def shared(name):
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"{name} is not in {FOLDER}")
    return path
