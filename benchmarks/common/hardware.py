"""The line that says what a figure was measured on."""

import os
import platform
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path


def hardware_line(packages: Iterable[str] = ("numpy", "numba", "scikit-learn")) -> str:
    """The processor, the system, and the versions of those `packages` that are installed."""
    versions = [f"Python {platform.python_version()}", *filter(None, map(_version, packages))]
    return f"{_processor()}, {os.cpu_count()} cores, {platform.system()}; {', '.join(versions)}."


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    description = cpuinfo.read_text() if cpuinfo.exists() else ""
    name = re.search(r"model name\s*: (.+)", description)
    vectors = next((flag for flag in ("avx512f", "avx2") if flag in description), None)
    return (name[1] if name else platform.machine()) + (f" ({vectors.upper()})" if vectors else "")


def _version(package: str) -> str | None:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return None
