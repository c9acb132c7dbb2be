"""Spreadsheets: xlsx, xls and ods."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from obverse.errors import counted, suggestion
from obverse.files.formats.layout import SAMPLE_ROWS, TITLE_ROWS, data_rows, filled, find_layout
from obverse.files.reader_protocol import Contents, RawChunk, Request
from obverse.files.values.cells import spell
from obverse.tables import limits
from obverse.tables.names import find_name

Grid = list[list[Any]]

_CELL = re.compile(rb'c r="([A-Z]{1,4})([0-9]{1,9})"[^>/]*>')
_FORMULA = re.compile(rb"(?:</f>|<f [^>]*/>)\s*(?:<v>([^<]*))?")
_TEXT_FORMULA = re.compile(rb't="str"[^>]*>\s*<f')  # whose stored result may well be empty


def read(request: Request) -> Contents:
    with request.source.seekable() as file:
        if zipfile.is_zipfile(file):
            _check_sheets(file, request)
        file.seek(0)
        try:
            grid = _chosen_sheet(CalamineWorkbook.from_filelike(file), request)
        except BaseException as error:  # a panic in calamine is not an Exception
            if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
                raise
            raise request.error(
                f"this is not a spreadsheet, or is damaged or has a password ({error})."
            ) from None
    rows = _spelled(grid[:SAMPLE_ROWS])
    if not any(map(filled, rows)):
        return Contents([])
    layout = find_layout(rows, request)
    chunks = data_rows(_chunks(grid[layout.start :], layout.names, request), layout, request)
    return Contents(chunks, "header" if layout.header else "none")


def _check_sheets(file: IO[bytes], request: Request) -> None:
    """A sheet is held whole, as the rectangle around its cells, so a small file can be huge."""
    archive = zipfile.ZipFile(file)
    advice = "Save the table as CSV, which is read a part at a time."
    if sum(member.file_size for member in archive.infolist()) > limits.LARGEST_UNPACKED:
        raise request.error(f"it unpacks to over {limits.LARGEST_UNPACKED >> 30} GB. {advice}")
    for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
        height, width, cells, results = 0, 0, 0, Counter[bytes]()
        with archive.open(name) as sheet:
            while block := sheet.read(request.source.chunk_bytes):
                places = _CELL.findall(block)
                height = max([height, *{int(row) for _, row in places}])
                width = max([width, *map(_column_number, {letters for letters, _ in places})])
                cells += len(places)
                if b"</f>" in block or b"<f " in block:
                    results.update(_FORMULA.findall(block))
                    results[b"text"] += len(_TEXT_FORMULA.findall(block))
        spans = f"a sheet spans {height:,} rows and {width:,} columns"
        if limits.is_mostly_gaps(height * width, cells):
            raise request.error(
                f"{spans}, but has only {counted(cells, 'filled cell')}. Delete the stray ones "
                "far from the table: in a spreadsheet, Ctrl+End goes to the last."
            )
        if height * width > limits.MOST_HELD_CELLS:
            raise request.error(
                f"{spans}, over the limit of {limits.MOST_HELD_CELLS:,} cells. {advice}"
            )
        # openpyxl stores no result for a formula, and XlsxWriter stores 0 for every one.
        if results[b""] > results[b"text"] or results[b"0"] == results.total() > 1:
            request.notices.add(
                "The workbook has formulas that seem never to have been calculated, and are read "
                "as blank or 0. Open it in a spreadsheet and save it again."
            )


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**place for place, code in enumerate(reversed(letters)))


def _chosen_sheet(book: CalamineWorkbook, request: Request) -> Grid:
    """The sheet that was asked for, or else the largest of those with the expected names."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if (wanted := request.options.sheet) is not None:
        if (name := find_name(str(wanted), names)) is None:
            raise request.error(f"there is no sheet {wanted!r}. {suggestion(wanted, names)}")
        return _grid(book, name, request)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    grids = {name: grid for name in visible or names if (grid := _grid(book, name, request))}
    if len(grids) < 2:
        return next(iter(grids.values()), [])

    def score(name: str) -> tuple[int, int]:
        known = max(map(request.recognises, _spelled(grids[name][:TITLE_ROWS])))
        return known, sum(len(row) - row.count("") for row in grids[name])

    name = max(grids, key=score)
    request.notices.add(f"Read the sheet {name!r}, one of {len(grids)}; --sheet picks another.")
    return grids[name]


def _grid(book: CalamineWorkbook, name: str, request: Request) -> Grid:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ods
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    grid, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    # A cell that is merged downwards is seen, and meant, in each of its rows.
    for (first, column), (last, _) in merged:
        if 0 <= first - top < len(grid) and 0 <= column - left < len(grid[0]):
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    return grid[max(0, (request.options.skip or 0) - top) :]


def _spelled(grid: Grid) -> list[list[str]]:
    return [[spell(cell) for cell in row] for row in grid]


def _chunks(grid: Grid, names: list[str], request: Request) -> Iterator[RawChunk]:
    step = max(1, request.source.chunk_bytes // (8 * len(names)))
    for start in range(0, len(grid) or 1, step):
        rows = grid[start : start + step]
        columns = list(zip(*rows, strict=True)) or [()] * len(names)
        yield RawChunk(dict(zip(names, map(_column, columns), strict=True)), len(rows))


def _column(cells: Sequence[Any]) -> pa.Array:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array([spell(cell) or None for cell in cells], pa.large_string())
