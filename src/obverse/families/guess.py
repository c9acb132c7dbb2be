"""Which family a column has when the user does not say."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from obverse.arrays import Flags
from obverse.tables.frame import NO, YES
from obverse.tables.spellings import same_levels, tidy
from obverse.tables.table import Columns, Table

IGNORE = "ignore"

_JUDGED_ROWS = 20_000
_FEWEST_FOR_AN_ID = 20
_DECIMAL = re.compile(r"\s*[-+]?\d*\.\d+\s*")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_TEXT_NAME = re.compile(
    r"(?<![a-z])(text|message|body|review|comment|description|sentence|tweet|document)s?$"
)


def guess_strings(strings: pa.ChunkedArray, name: str, alone: bool) -> str:
    """Yes or no, a category, a text, or an id to leave out. `alone` is the table's only column."""
    if alone and name == "text":
        return "text"
    is_filled = pc.not_equal(strings, "").fill_null(False)
    filled = strings.filter(is_filled) if pc.any(pc.invert(is_filled)).as_py() else strings
    if not len(filled):
        return "categorical"
    if _is_yes_or_no(filled):
        return "bernoulli"
    if len(filled) > _JUDGED_ROWS:
        judged = np.zeros(len(filled), bool)  # Arrow would join the chunks to `take` from them
        judged[np.linspace(0, len(filled) - 1, _JUDGED_ROWS).astype(np.int64)] = True
        filled = filled.filter(judged)
    rows, distinct = len(filled), pc.count_distinct(filled).as_py()
    openings = pc.utf8_slice_codeunits(filled, 0, 100)
    words = 1 + pc.count_substring_regex(openings, r"\S\s+\S").to_numpy()
    words = words + pc.count_substring_regex(openings, _UNSPACED).to_numpy() // 2
    named_text = bool(_TEXT_NAME.search(name.casefold()))
    if np.mean(words > 1) >= 0.3:
        varied = distinct > rows / 2 or (distinct > 100 and words.mean() >= 2.5)
        long = words.mean() >= (4 if alone else 6 if distinct > 20 else 15)
        return "text" if varied or long or named_text else "categorical"
    if distinct > rows / 2 and (named_text or (alone and rows >= 20)):
        return "text"
    return IGNORE if rows >= _FEWEST_FOR_AN_ID and distinct >= 0.95 * rows else "categorical"


def _is_yes_or_no(strings: pa.Array) -> bool:
    for values in (strings[:100], strings):  # the first few settle it for most columns
        spellings = {value.strip().lower() for value in values.unique()[:20].to_pylist()}
        if not spellings <= {*YES, *NO}:
            return False
    # One of each, since t beside y, or t and n, are more likely codes for something else.
    return any(spellings == {yes, no} for yes, no in zip(YES, NO, strict=True))


def spells_amounts(table: Table, column: Columns) -> bool:
    """Whether the first rows are varied numbers, mostly with decimals, as codes seldom are."""
    _, (levels,) = table.take(slice(0, 1000)).categories(column)
    decimals = sum(bool(_DECIMAL.fullmatch(level)) for level in levels)
    return decimals >= max(_FEWEST_FOR_AN_ID, 0.8 * len(levels))


def spellings_of_one_level(table: Table, column: Columns) -> list[list[str]]:
    """Those that differ in more than their spaces, in the first rows."""
    _, (levels,) = table.take(slice(0, _JUDGED_ROWS)).categories(column)
    return [group for group in same_levels(dict.fromkeys(map(tidy, levels))) if len(group) > 1]


def row_numbers(table: Table, columns: Columns) -> Columns:
    """The columns that count the rows, with gaps if in order, and else with only a few."""
    if table.rows < _FEWEST_FOR_AN_ID:
        return columns.take(np.arange(0))
    ends = table.row_numbers[0], table.row_numbers[-1]
    most = 1.5 * max(table.rows, abs(ends[1] - ends[0]))  # a sample stands for the rows between
    for rows in (64, _JUDGED_ROWS):  # the first few rows rule out most columns
        given = np.asarray(table.take(slice(0, rows)).numbers(columns))
        values = np.sort(given, axis=0)
        is_near = values[-1] < values[0] + most * np.where((values == given).all(axis=0), 10, 1)
        counts = (values == values.round()).all(axis=0) & (values[1:] > values[:-1]).all(axis=0)
        columns = columns.take(np.flatnonzero(counts & is_near))
    return columns


def zero_or_one(table: Table, columns: Columns) -> Flags:
    """Which columns hold both 0 and 1, and nothing else but blanks."""
    found = np.zeros(len(columns), bool)
    candidates = np.arange(len(columns))
    has_zero, has_one = np.zeros((2, len(columns)), bool)
    for rows in (slice(0, 64), *table.cuts()):  # the first few rows rule out most columns
        values = np.asarray(table.take(rows).numbers(columns.take(candidates)))
        zeros, ones = values == 0, values == 1
        has_zero[candidates] |= zeros.any(axis=0)
        has_one[candidates] |= ones.any(axis=0)
        candidates = candidates[(zeros | ones | np.isnan(values)).all(axis=0)]
        if not len(candidates):
            break
    found[candidates] = True
    return found & has_zero & has_one
