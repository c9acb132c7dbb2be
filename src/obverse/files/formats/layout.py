"""Finding the table in a grid of cells: below titles, under a header or not, above totals."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from obverse.errors import counted
from obverse.files.reader_protocol import RawChunk, Request
from obverse.files.values.cells import as_text, is_blank, parse_cell
from obverse.files.values.dates import parse_date
from obverse.files.values.numbers import parse_number, read_numbers
from obverse.tables.names import distinct_names, placeholder

Row = Sequence[str]

SAMPLE_ROWS = 200
TITLE_ROWS = 50  # the most that are looked through for a header
_MORE_HEADERS = 3  # the most rows of units, questions or codes below the names
_VOTING_COLUMNS = 200
_LONGEST_NAME = 60  # of a column, when nothing else tells a header from data
_RULE = re.compile(r"[-:+ ]{4,}")  # under the header, in Markdown and from databases
_QUESTION = re.compile(r".+ .+\?|\{.*\}")  # or its code, in a survey's further header rows
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|totaal|итого|合计|合計|总计) ?:?"
)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|(average|mean|median|count|min|max):?")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: Row | None
    start: int  # the first row of data


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _span(row: Row) -> int:
    places = [place for place, cell in enumerate(row) if cell.strip()]
    return places[-1] - places[0] + 1


def find_layout(rows: Sequence[Row], request: Request) -> Layout:
    """From the first rows of a file, at least one of which is not empty."""
    top = _find_top(rows, request)
    request.check_width(len(rows[top]))
    body = [row for row in rows[top + 1 :] if filled(row)]
    if (header := request.options.header) is None:
        header = _is_header(rows[top], body, request)
    if request.in_place and not header and not request.options.skip:
        # A record with little or nothing in it is owed an answer too, unless a title is above it.
        top = 0 if all(_fits(row, rows[top:]) for row in rows[:top]) else top
    if titles := sum(1 for row in rows[:top] if filled(row)):
        request.notices.add(f"Skipped {counted(titles, 'line')} above the table; --skip sets that.")
    if not header and request.options.header is None:
        request.notices.add(
            "The first row looks like data, so columns go by position; --header says otherwise."
        )
    if not header:
        width = Counter(map(len, [rows[top], *body])).most_common(1)[0][0]
        return Layout([placeholder(n) for n in range(max(width, len(rows[top])))], None, top)
    below = [number for number in range(top + 1, len(rows)) if filled(rows[number])]
    if body and _RULE.fullmatch("".join(body[0])) and "--" in max(body[0], key=len):
        more = 1  # in a single column, it may have been someone's text
        request.notices.count("Left out {} of dashes below the header.", len(body[0]) == 1)
    elif more := 0 if request.options.skip == 0 else _more_headers(body):
        way_out = "" if top or request.options.skip else "; --skip 0 keeps every row"
        request.notices.add(
            f"Left out {counted(more, 'row')} of units or descriptions below the header, "
            f"fitting no column{way_out}."
        )
    start = (below[more - 1] if more else top) + 1
    return Layout(distinct_names(rows[top]), rows[top], start)


def _find_top(rows: Sequence[Row], request: Request) -> int:
    used = [number for number, row in enumerate(rows) if filled(row)]
    if request.options.skip is not None:
        return used[0]
    usual = sorted(filled(rows[number]) for number in used)[len(used) * 2 // 3]
    wide = [number for number in used[:TITLE_ROWS] if 2 * filled(rows[number]) > usual] or used
    # A header may have gaps, as under a question with several answers, but it spans the table.
    spanning = [number for number in used[:TITLE_ROWS] if 2 * _span(rows[number]) > usual] or used

    def likeness(number: int) -> tuple[int, bool]:
        known = request.recognises(rows[number])
        return known, known > 0 and number in wide and not any(map(_is_value, rows[number]))

    named = max(spanning, key=likeness)
    if request.options.header is not False and request.recognises(rows[named]):
        # In a header of two rows, a name that is merged over both is in the upper one too.
        upper, lower = rows[named], rows[min(named + 1, len(rows) - 1)]
        if (
            request.recognises(lower)
            and filled(lower) > filled(upper)
            and _names_numbers(lower, rows[named + 2 :])
        ):
            return named + 1
        return named
    width = Counter(len(rows[number]) for number in used).most_common(1)[0][0]
    for top, below in pairwise(wide):
        is_comment = rows[top][0].startswith("#") and len(rows[top]) != width
        # A row of group names has gaps, and the real header under it.
        is_groups = filled(rows[top]) < filled(rows[below]) and _names_numbers(
            rows[below], rows[below + 1 :]
        )
        if not (is_comment or is_groups):
            return top if top > used[0] + 1 or top == used[0] else _unless_data(rows, used[0], top)
    return wide[-1]


def _unless_data(rows: Sequence[Row], first: int, top: int) -> int:
    """A row with many blanks is no title if it is as long as the rest and they have no header."""
    has_header = _names_numbers(rows[top], rows[top + 1 :])
    return first if not has_header and _fits(rows[first], rows[top:]) else top


def _fits(row: Row, table: Sequence[Row]) -> bool:
    cells = zip(row, _columns(table), strict=False)
    is_usual = all(not cell or _is_value(cell) or cell in column for cell, column in cells)
    return is_usual and len(row) == len(table[0])


def _is_value(cell: str) -> bool:
    return bool(parse_cell(cell, parse_number) or parse_cell(cell, parse_date))


def _columns(rows: Sequence[Row]) -> list[list[str]]:
    """The cells that are not empty, of the first columns."""
    columns = zip_longest(*(row[:_VOTING_COLUMNS] for row in rows), fillvalue="")
    return [[cell.strip() for cell in column if cell.strip()] for column in columns]


def holds_values(column: Sequence[str]) -> bool:
    cells = [cell for cell in column[:12] if not is_blank(cell)]
    return 4 * sum(map(_is_value, cells)) >= 3 * len(cells) > 0


def _names_numbers(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row has words, more than numbers, above columns of numbers or dates."""
    pairs = zip(row, _columns(body[:12]), strict=False)
    above = [cell for cell, column in pairs if not is_blank(cell) and holds_values(column)]
    return 2 * sum(map(_is_value, above)) <= len(above) > 0


def _is_header(row: Row, body: Sequence[Row], request: Request) -> bool:
    """Names stand out from their columns, and data is like the cells below it."""
    if request.recognises(row):
        return True
    cells = [cell.strip() for cell in row]
    pairs = [(cell, column) for cell, column in zip(cells, _columns(body), strict=False) if cell]
    words = [(cell, column) for cell, column in pairs if not _is_value(cell)]
    repeated = 0 if list(row) in body else sum(cell in column for cell, column in words)
    new = sum(cell not in column and 4 * len(set(column)) <= len(column) for cell, column in words)
    has_values = any(map(_is_value, cells[:_VOTING_COLUMNS]))
    if repeated > new and has_values:
        return False
    if _names_numbers(row, body) or _counts_up(cells, body):
        return True
    if repeated != new:
        return new > repeated
    if has_values or max(map(len, cells)) > _LONGEST_NAME:
        return False
    if (schema := request.schema) is None:
        return not (request.target or "").isdigit()  # who gives a position may see no names
    is_data = any(cell in schema.classes or cell.count(" ") > 2 for cell in cells)
    return schema.header and not is_data


def _counts_up(cells: Row, body: Sequence[Row]) -> bool:
    """Columns may be named 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
    counts = len(numbers) > 2 and all(b == a + 1 for a, b in pairwise(numbers))
    return counts and bool(body) and not any(row[:2] == cells[:2] for row in body)


def _more_headers(body: Sequence[Row]) -> int:
    """How many of the first rows fit none of the columns below them."""
    for count in range(min(_MORE_HEADERS, len(body) - 2), 0, -1):
        columns = _columns(body[count:])
        if all(len(row) > 1 and _fits_no_column(row, columns) for row in body[:count]):
            return count
    return 0


def _fits_no_column(row: Row, columns: Sequence[Sequence[str]]) -> bool:
    above_values, above_levels, others, questions = 0, 0, 0, 0
    for cell, column in zip(map(str.strip, row), columns, strict=False):
        if cell and holds_values(column):
            if _is_value(cell) or (is_blank(cell) and cell != "-"):
                return False
            above_values += 1
        elif cell in column:
            return False
        elif cell:
            is_level = 0 < 3 * len(set(column)) <= len(column)
            questions += is_level and bool(_QUESTION.fullmatch(cell))
            if not re.fullmatch(r"-|[(\[{].*[)\]}]", cell):
                others += 1
                above_levels += is_level
    # One word among numbers may be a slip, and one or two new levels may be rare ones.
    is_units = above_values > 0 and not others
    return is_units or questions > 1 or 2 * above_values + above_levels > 2


def data_rows(chunks: Iterable[RawChunk], layout: Layout, request: Request) -> Iterator[RawChunk]:
    """Without empty rows, repeats of the header, and the totals and notes at the end."""
    held = None
    for chunk in _without_empty_rows(chunks, request):
        chunk = chunk if chunk.error else _without_headers(chunk, layout, request)
        if request.source.live:
            yield _without_footer(chunk, request) if chunk.size > 1 else chunk
        elif chunk.size or held is None:
            if held is not None and held.size:
                yield held
            held = chunk
    if held is not None:
        yield _without_footer(held, request)


def _without_empty_rows(chunks: Iterable[RawChunk], request: Request) -> Iterator[RawChunk]:
    """Where rows must stay in place, only those after the last record go."""
    gaps: list[RawChunk] = []
    for chunk in chunks:
        used = chunk.filled_rows()
        if len(chunk.columns) == 1:  # "" on a line of its own is an empty document
            used = next(iter(chunk.columns.values())).is_valid().to_numpy(zero_copy_only=False)
        if not request.in_place:
            yield chunk.filter(pa.array(used))
            continue
        end = len(used) - int(np.argmax(used[::-1])) if used.any() else 0
        if end < chunk.size and (request.options.keep_going or request.source.waits()):
            end = chunk.size
        if end:
            yield from gaps
            gaps = []
        yield chunk[:end]
        gaps += [chunk[end:]] * (end < chunk.size)


def _without_headers(chunk: RawChunk, layout: Layout, request: Request) -> RawChunk:
    """Files that were joined end to end repeat their header."""
    if layout.header is None or filled(layout.header) < 2 or chunk.pointed:
        return chunk
    same = pa.array(np.ones(chunk.size, dtype=bool))
    for name, cells in zip(layout.header, chunk.columns.values(), strict=False):
        if name and same.true_count:
            same = pc.and_(same, pc.equal(as_text(cells), name).fill_null(False))
    request.notices.count("Left out {} repeating the header.", same.true_count)
    return chunk.filter(pc.invert(same))


def _without_footer(chunk: RawChunk, request: Request) -> RawChunk:
    if len(chunk.columns) < 2 or not chunk.size:
        return chunk
    last = (as_text(cells[-8:]).fill_null("").to_pylist() for cells in chunk.columns.values())
    rows = list(zip(*last, strict=True))
    end = chunk.size
    for number, row in zip(range(chunk.size - 1, -1, -1), reversed(rows), strict=False):
        word = next((cell for cell in row if cell.strip() and not _is_value(cell)), "")
        is_summary = _SUMMARY.fullmatch(word.strip().lower()) and filled(row) > 1
        if not filled(row):
            end -= end == number + 1 < chunk.size  # an empty row above a total
            continue
        if not (is_summary or (word and filled(row) == 1)):
            break
        column = as_text(list(chunk.columns.values())[row.index(word)])
        if pc.equal(column, word).true_count > 1:
            break  # a value like any other
        # A lone cell may be all that is known of a row to predict.
        is_note = not is_summary and request.labelled and number > 1 and word is row[0]
        if is_note or _is_total(row, word, chunk, number):
            end = number
    request.notices.count("Left out {} of totals or notes below the table.", chunk.size - end)
    return chunk[:end]


def _is_total(row: Row, word: str, chunk: RawChunk, number: int) -> bool:
    others = [
        (cell.strip(), cells)
        for cell, cells in zip(row, chunk.columns.values(), strict=True)
        if cell.strip() and cell is not word
    ]
    if not _TOTAL.fullmatch(word.strip().lower()) or not all(_is_value(c) for c, _ in others):
        return False
    return bool(others) and (filled(row) < len(row) or any(_adds_up(c, number) for _, c in others))


def _adds_up(cells: pa.Array, number: int) -> bool:
    parsed = read_numbers(cells[: number + 1])
    with np.errstate(all="ignore"):
        return parsed is not None and any(
            math.isclose(np.nansum(values[:-1]), values[-1], rel_tol=1e-3)
            for values in parsed.values.values()
        )
