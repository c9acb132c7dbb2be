"""A column's cells as text, and the parsing that numbers and dates share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from obverse.arrays import Floats

# Among numbers or dates these are blanks. In a category they are values: NA is Namibia.
BLANKS = frozenset(
    (
        *("", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
        *("<na>", "\\n", "?", ".", "..", "-", "--", "---", "–", "—", "missing", "unknown"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "(blank)"),
        *("0000-00-00", "0000-00-00 00:00:00"),
    )
)
_BOOLEANS = ("true", "True", "TRUE", "false", "False", "FALSE")
_LONGEST_VALUE = 64  # characters in a number, a date or a typical category
_SAMPLE = 48
_REPEATS = 512  # rows in which a category is expected to repeat itself


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in BLANKS


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def spell(cell: object) -> str:
    """A Python value as a text file would spell it."""
    match cell:
        case bool():
            return str(cell).lower()
        case float() if cell.is_integer() and abs(cell) < 2**63:
            return str(int(cell))
        case float():  # a fourth decimal keeps 1.234 from being taken for 1234
            return re.sub(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", r"\g<1>0", repr(cell))
        case timedelta():
            return spell(cell.total_seconds() / 3600)
    return str(cell)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as a text file would spell them."""
    if pa.types.is_list(cells.type):
        cells = pc.binary_join(cells, " ")
    elif pa.types.is_timestamp(cells.type):
        text = cells.cast(pa.large_string())
        cells = pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    elif pa.types.is_floating(cells.type):  # 12345678901.0 is an id, not 1.2345678901e+10
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = pc.if_else(whole, cells, None).cast(pa.int64(), safe=False).cast(pa.string())
        cells = pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    return cells.cast(pa.large_string())


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without its outer spaces, and null where nothing is left."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    lengths = pc.binary_length(text)
    return pc.if_else(pc.equal(lengths, 0), None, text) if pc.min(lengths).as_py() == 0 else text


def as_strings(cells: pa.Array) -> pa.Array:
    """A string column, with one spelling for each accented letter and for true and false."""
    if is_text(cells) and 2 * len(cells[:_REPEATS].unique()) < _REPEATS < len(cells):
        levels = cells.unique().drop_null()  # which as a rule need no change
        if _normalised(levels).equals(as_text(levels)):
            return as_text(cells)
    return _normalised(cells)


def _normalised(cells: pa.Array) -> pa.Array:
    text = trimmed(cells)
    if text.nbytes > _LONGEST_VALUE * (len(text) - text.null_count) + 9 * len(text):
        return text  # documents, which the tokenizer normalises
    if pc.string_is_ascii(text).false_count:
        marked = pc.match_substring_regex(text, r"[\pM\x{1100}-\x{11ff}]").fill_null(False)
        composed = [unicodedata.normalize("NFC", cell) for cell in text.filter(marked).to_pylist()]
        text = pc.replace_with_mask(text, marked, pa.array(composed, pa.large_string()))
    if pc.is_in(text, pa.array(_BOOLEANS, pa.large_string())).true_count:
        lower = pc.ascii_lower(text)
        return pc.if_else(pc.is_in(lower, pa.array(_BOOLEANS, pa.large_string())), lower, text)
    return text


def without_blanks(cells: pa.Array) -> pa.Array:
    text = trimmed(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS, text.type)), None, text)


def cast_or_none(cells: pa.Array, to: pa.DataType) -> pa.Array | None:
    try:
        cells[:_SAMPLE].cast(to)  # Arrow goes on past a bad cell, slowly
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None


class ParsedCell(NamedTuple):
    """A cell's value under each spelling that can read it."""

    values: Mapping[str, float]
    unit: str = ""


@dataclass(frozen=True)
class ParseCounts:
    """How many of a column's cells were parsed. Counts add over the chunks of a file."""

    read: int = 0
    unreadable: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # cells that a spelling cannot read
    units: Counter[str] = field(default_factory=Counter)
    ambiguous: str = ""  # a cell whose value depends on the spelling
    bound: bool = False  # whether any was open-ended, as 3+ is

    def __add__(self, other: "ParseCounts") -> "ParseCounts":
        return ParseCounts(
            self.read + other.read,
            self.unreadable + other.unreadable,
            self.failures + other.failures,
            self.units + other.units,
            self.ambiguous or other.ambiguous,
        )

    @property
    def has_some_units(self) -> bool:
        return 0 < self.units.total() < self.read

    @property
    def unit(self) -> str:
        return max(self.units, key=self.units.__getitem__, default="")


@dataclass(frozen=True)
class ParsedColumn:
    """A column under each spelling, with NaN for blanks. Dates are seconds since 1970."""

    values: Mapping[str, Floats]
    counts: ParseCounts
    first_unreadable: int = -1

    @classmethod
    def certain(cls, values: pa.Array, spellings: Sequence[str]) -> "ParsedColumn":
        floats = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        read = len(floats) - int(np.count_nonzero(np.isnan(floats)))
        return cls(dict.fromkeys(spellings, floats), ParseCounts(read))


Parser = Callable[[str], ParsedCell | None]


def mostly_unreadable(cells: pa.Array, parse: Parser) -> bool:
    """Whether a sample shows that reading every cell would be a waste."""
    filled = cells.drop_null()
    # Multiples of the golden ratio are spread evenly, and fall into step with no pattern of rows.
    places = (np.arange(_SAMPLE) * 0.6180339887 % 1 * len(filled)).astype(np.int64)
    sample = Counter(filled.take(np.unique(places)[: len(filled)]).to_pylist())
    words = sum(
        n for cell, n in sample.items() if not is_blank(cell) and not parse_cell(cell, parse)
    )
    return words > 0.75 * _SAMPLE


def parse_cell(cell: str, parse: Parser) -> ParsedCell | None:
    """Parse a cell without its outer spaces, and with wide digits and odd spaces made plain."""
    cell = cell.strip()
    if len(cell) > _LONGEST_VALUE:
        return None
    return parse(cell if cell.isascii() else unicodedata.normalize("NFKC", cell))


def read_each(cells: pa.Array, parse: Parser, spellings: Sequence[str]) -> ParsedColumn:
    """Parse each distinct cell once. One that fits a single spelling has that value under all."""
    coded = without_blanks(cells).dictionary_encode()
    distinct = coded.dictionary.to_pylist()
    codes = coded.indices.fill_null(len(distinct)).to_numpy()
    counts = np.bincount(codes, minlength=len(distinct)).tolist()
    results = _with_usual_unit([parse_cell(cell, parse) for cell in distinct], counts)
    failures, units, ambiguous = Counter[str](), Counter[str](), ""
    rows = [[np.nan] * len(spellings)] * (len(distinct) + 1)
    for code, parsed in enumerate(results):
        if parsed:
            usual = next(iter(parsed.values.values()))
            rows[code] = row = [parsed.values.get(spelling, usual) for spelling in spellings]
            units[parsed.unit] += counts[code]
            for spelling in spellings:
                failures[spelling] += counts[code] * (spelling not in parsed.values)
            if not ambiguous and min(row) < max(row):
                ambiguous = distinct[code]
    del units[""]
    failed = np.flatnonzero(np.array([not parsed for parsed in results] + [False])[codes])
    read = len(codes) - coded.null_count - len(failed)
    return ParsedColumn(
        dict(zip(spellings, np.array(rows).T[:, codes].copy(), strict=True)),
        ParseCounts(read, len(failed), +failures, units, ambiguous),
        int(failed[0]) if len(failed) else -1,
    )


def _with_usual_unit(cells: list[ParsedCell | None], counts: list[int]) -> list[ParsedCell | None]:
    """A word after a number is a unit only if most cells have it: 5k among 4000s is not 5."""
    uses = Counter[str]()
    for parsed, count in zip(cells, counts, strict=False):
        if parsed:
            uses[parsed.unit] += count
    odd = {unit for unit, n in uses.items() if unit.islower() and 2 * n <= uses.total()}
    return [None if parsed and parsed.unit in odd else parsed for parsed in cells]
