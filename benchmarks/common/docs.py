"""Generated parts of a page in docs/, between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common.public_data import REPOSITORY

DOCS = REPOSITORY / "docs"

Row = dict[str, str]  # cells by column heading


def markdown_table(rows: Sequence[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[row.get(heading, "") for heading in headings] for row in rows]
    lines = [headings, ["---"] * len(headings), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def replace_part(page: Path, name: str, text: str) -> None:
    """Put `text` between the page's marks for `name`, and leave the rest as it is."""
    part = _find(page, name)
    before, after = part.string[: part.start(1)], part.string[part.end(1) :]
    page.write_text(f"{before}\n{text}\n{after}", encoding="utf-8")


def read_table(page: Path, name: str) -> list[Row]:
    """The rows of a table that `replace_part` wrote, so that a short run can keep the others."""
    lines = [line for line in _find(page, name)[1].splitlines() if line.startswith("|")]
    cells = [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]
    return [dict(zip(cells[0], row, strict=True)) for row in cells[2:]]


def _find(page: Path, name: str) -> re.Match[str]:
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    pattern = f"{re.escape(opening)}(.*?){re.escape(closing)}"
    part = re.search(pattern, page.read_text(encoding="utf-8"), re.DOTALL)
    if part is None:
        raise LookupError(f"{page} needs the lines {opening} and {closing}.")
    return part
