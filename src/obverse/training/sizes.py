"""Sizes in bytes, as people write them."""

import re
from numbers import Integral

from obverse.errors import SettingError

_SIZE = re.compile(r"(\d{1,18}\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)
_PREFIXES = " kmgt"


def parse_size(value: object, setting: str) -> int:
    """Bytes from a whole number or from "25MB". A kB is 1,000 bytes and a KiB is 1,024."""
    size = 0
    if isinstance(value, Integral) and not isinstance(value, bool):
        size = int(value)
    elif isinstance(value, str) and (match := _SIZE.fullmatch(value.strip())):
        number, prefix, binary = match.groups(" ")
        size = round(
            float(number) * (1024 if binary.strip() else 1000) ** _PREFIXES.index(prefix.lower())
        )
    if size < 1:
        raise SettingError(f"{setting} is {value!r}. Give a size such as '25MB' or '1GB'.")
    return size


def spelled_size(size: float) -> str:
    """'812 bytes', '24.6 MB'."""
    for unit in ("bytes", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} GB"
