"""Column names: making a header's cells usable, and finding a column as a user typed it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from obverse.errors import DataError, suggestion


def folded(name: str) -> str:
    """What is left of a name without its case, spaces, underscores and hyphens."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\ufeff]+|(?<=\w)-(?=[^\W\d])", "", plain) or plain


def placeholder(position: int) -> str:
    """The name of a column that has none, by its position from 0."""
    return f"column{position + 1}"


def is_placeholder(name: str) -> bool:
    return re.fullmatch(r"column\d+|Unnamed: \d+", name) is not None


def distinct_names(cells: Iterable[str]) -> list[str]:
    """Tidy, distinct names: a blank one is named by its position, and a second 'a' is 'a_2'."""
    tidy = [
        " ".join(unicodedata.normalize("NFC", cell).replace("\ufeff", "").split())
        or placeholder(position)
        for position, cell in enumerate(cells)
    ]
    taken, uses, names = set(tidy), Counter[str](), []
    for cell in tidy:
        uses[cell] += 1
        name = cell
        if uses[cell] > 1:
            while (name := f"{cell}_{uses[cell]}") in taken:
                uses[cell] += 1
            taken.add(name)
        names.append(name)
    return names


def match_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """For each wanted name that is there, its spelling among `names`. An exact match wins."""
    asked, present = set(wanted), set(names)
    found = {name: name for name in asked & present}
    if len(found) < len(asked):
        others: dict[str, list[str]] = {}
        for name in present - asked:
            others.setdefault(folded(name), []).append(name)
        claims = Counter(folded(name) for name in asked - present)
        for name in asked - present:
            if claims[folded(name)] == 1 and len(others.get(folded(name), ())) == 1:
                found[name] = others[folded(name)][0]
    return found


def find_name(typed: str, names: Sequence[str]) -> str | None:
    """The column that a user means: by its name in any case, or by its position from 1."""
    if found := match_names([typed], names):
        return found[typed]
    if re.fullmatch(r"[0-9]{1,6}", typed) and 1 <= int(typed) <= len(names):
        return names[int(typed) - 1]
    return None


def resolve_name(typed: str, names: Sequence[str], place: str) -> str:
    if (name := find_name(typed, names)) is None:
        raise DataError(f"{place} has no column {typed!r}. {suggestion(typed, names)}")
    return name
