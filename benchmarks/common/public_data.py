"""Where the public data sets are. They are not part of the repository."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("OBVERSE_DATA") or REPOSITORY.parent / "shared" / "data")


class MissingData(FileNotFoundError):
    """A public data set is not on this machine."""


def public_file(name: str) -> Path:
    """The path of a data set such as "text/banking77-train.csv"."""
    path = FOLDER / name
    if not path.exists():
        raise MissingData(f"{name} is not in {FOLDER}. Set OBVERSE_DATA to the data's folder.")
    return path
