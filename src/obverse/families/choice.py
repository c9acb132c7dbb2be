"""Gives every column its family: the user's choice, or else a guess."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obverse.arrays import Floats
from obverse.errors import DataError, SettingError, listed, notice, suggestion
from obverse.families.family import BagOfWordsOptions, Family
from obverse.families.guess import (
    IGNORE,
    guess_strings,
    row_numbers,
    spellings_of_one_level,
    spells_amounts,
    zero_or_one,
)
from obverse.families.registry import FAMILIES
from obverse.tables.date_parts import RHYTHMS, TREND, has_zone
from obverse.tables.frame import Frame, kind_of
from obverse.tables.matrices import SparseArray
from obverse.tables.table import Columns, Table, column_name

AUTO = "auto"
_DATE_TERMS = 2 + 12 + 7 + 24  # a trend, and each month, weekday and hour
FamilyChoice = str | Mapping[Any, str]
MoreValues = Callable[[Columns], Floats]  # of rows beyond the table, which a guess must also suit


@dataclass(frozen=True)
class Defaults:
    """What a method takes for columns that the user says nothing of."""

    numbers: str
    bag_of_words: BagOfWordsOptions
    # Where only φ matters, 0/1 columns need no family apart, and an array can stay in one piece.
    splits_arrays: bool = False


def choose_families(
    table: Table, choice: FamilyChoice, defaults: Defaults, more: MoreValues | None = None
) -> tuple[Family[Any], ...]:
    if isinstance(choice, str) and not isinstance(table, Frame):
        # Millions of sparse columns are never looked at one by one.
        name = _known(choice) if choice != AUTO else _for_whole_matrix(table, defaults)
        if choice == AUTO and name and not isinstance(table, SparseArray):
            _mention_row_numbers(table, table.columns)
        if name and name != IGNORE:
            return tuple(FAMILIES[name].over(table.columns, table, defaults.bag_of_words))
    columns = table.columns
    kinds = _kinds(table)
    names = _chosen(choice, columns, kinds)
    _guess_the_rest(names, kinds, table, defaults, more)
    if isinstance(table, Frame):  # read by name, so what is left out need not be counted
        kept = [place for place, name in enumerate(names) if name != IGNORE]
        columns = Columns(np.arange(len(kept)), columns.take(kept).names)
        names, kinds = ([one[place] for place in kept] for one in (names, kinds))
    for place, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if (name, kind) == ("categorical", "string"):
            _mention_spellings(table, columns.take([place]))
    groups = []
    is_date = np.array([kind == "date" for kind in kinds])
    for name in dict.fromkeys(names):
        if name == IGNORE:
            continue
        has_it = np.array([one == name for one in names])
        groups.append((name, columns.take(np.flatnonzero(has_it & ~is_date))))
        for date in np.flatnonzero(has_it & is_date).tolist():
            groups += _date_groups(name, columns.take([date]), table)
    families = [
        family
        for name, group in groups
        if len(group)
        for family in FAMILIES[name].over(group, table, defaults.bag_of_words)
    ]
    if not families:
        raise DataError("No column is left to learn from. Name one with --family COLUMN=NAME.")
    return tuple(families)


def _known(name: object) -> str:
    if name not in (choices := (*FAMILIES, AUTO, IGNORE)):
        raise SettingError(f"There is no family {name!r}. {suggestion(name, choices)}")
    return str(name)


def holds(name: str) -> str:
    """Whether a family holds a "number", a "category" or a "text". "auto" and "ignore" stay."""
    return FAMILIES[name].holds if _known(name) in FAMILIES else name


def for_all_columns(name: str, kinds: list[str]) -> list[str]:
    """A family of numbers, named for all columns, leaves texts and categories as they are."""
    spared = holds(name) == "number" and "number" in kinds
    return [AUTO if spared and kind != "number" else name for kind in kinds]


def terms_in_a_pair(table: Table, choice: FamilyChoice, column: Any) -> int:
    """Roughly how many a column brings to a product, before its family has been chosen."""
    names, kinds = list(table.columns), _kinds(table)
    name = column_name(column, names)
    if name not in names or kinds[place := names.index(name)] == "date":
        return _DATE_TERMS  # a part of a date has a name of its own
    if kinds[place] == "string" or _chosen(choice, table.columns, kinds)[place] == "categorical":
        return len(table.categories(table.columns.take([place]))[1][0])
    return 2  # the number, and whether it is blank


def _kinds(table: Table) -> list[str]:
    if isinstance(table, Frame):
        return [kind_of(arrow_type) for arrow_type in table.cells.schema.types]
    return ["number"] * len(table.columns)


def _for_whole_matrix(table: Table, defaults: Defaults) -> str | None:
    if isinstance(table, SparseArray):
        return defaults.numbers if table.cells.values.min(initial=0) < 0 else "multinomial"
    return None if defaults.splits_arrays else defaults.numbers


def _chosen(choice: FamilyChoice, columns: Columns, kinds: list[str]) -> list[str]:
    if isinstance(choice, str):
        return for_all_columns(choice, kinds)
    names = [AUTO] * len(columns)
    places = {name: place for place, name in enumerate(columns)}
    for column, name in choice.items():
        key = str(column) if columns.names or isinstance(column, str) else f"x{column}"
        if key not in places:
            hint = suggestion(key, places)
            raise SettingError(f"family names {column!r}, which is not a column. {hint}")
        names[places[key]] = _known(name)
    return names


def _guess_the_rest(
    names: list[str], kinds: list[str], table: Table, defaults: Defaults, more: MoreValues | None
) -> None:
    columns = table.columns
    undecided = [place for place, name in enumerate(names) if name == AUTO]
    alone = len(names) - names.count(IGNORE) == 1
    whole = None if isinstance(table, Frame) else _for_whole_matrix(table, defaults)
    for place in undecided:
        if kinds[place] != "string":
            names[place] = whole or defaults.numbers
        elif _is_declared_category(table, place):
            names[place] = "categorical"
        else:
            names[place] = guess_strings(
                table.text_chunks(columns.take([place])), columns.name(place), alone
            )
            if names[place] != "text":
                _mention_amounts(table, columns.take([place]))
    if not whole and (numbers := [place for place in undecided if kinds[place] == "number"]):
        flags = np.array(numbers)[zero_or_one(table, columns.take(numbers))]
        if more and len(flags):
            flags = flags[np.isin(np.nan_to_num(more(columns.take(flags))), (0, 1)).all(axis=0)]
        for place in flags:
            names[place] = "bernoulli"
        if not alone:
            _mention_row_numbers(table, columns.take(numbers))
    if ids := [columns.name(place) for place in undecided if names[place] == IGNORE]:
        notice(
            f"Left out {listed(ids)}: different in almost every row, like an id. "
            f"To keep it, use --family {shlex.quote(ids[0])}=categorical or =text."
        )


def _mention_row_numbers(table: Table, columns: Columns) -> None:
    """They are kept, since a year or a rank looks the same."""
    if len(table.columns) > 1 and (names := list(row_numbers(table, columns))):
        notice(
            f"{listed(names)} seems to number the rows, and was learned like any other number. "
            "If the rows were sorted by class, it gives the answer away and held-out figures are "
            f"too good. To leave it out, use --ignore {shlex.quote(names[0])}."
        )


def _mention_amounts(table: Table, column: Columns) -> None:
    if spells_amounts(table, column):
        notice(
            f"{column.name(0)!r} holds numbers as strings, so it is not learned as an amount. "
            "If it is one, convert it, or read its file with obverse.read."
        )


def _mention_spellings(table: Table, column: Columns) -> None:
    if groups := spellings_of_one_level(table, column):
        notice(
            f"Joined spellings of one level in {column.name(0)!r}, such as {listed(groups[0], 4)}. "
            "To keep them apart, rename one."
        )


def _is_declared_category(table: Table, place: int) -> bool:
    return isinstance(table, Frame) and hasattr(table.cells.schema.types[place], "index_type")


def _date_groups(name: str, date: Columns, table: Table) -> list[tuple[str, Columns]]:
    """A date is a trend, and a category for each rhythm that varies."""
    rhythms = [date.take([0], part) for part in RHYTHMS]
    varying = [one for one in rhythms if len(set(table.categories(one)[1][0]) - {""}) > 1]
    if isinstance(table, Frame):
        date = replace(date, zoned=has_zone(table.cells.field(date.name(0))))
    trend = [(name, date.take([0], TREND))] if holds(name) == "number" else []
    return trend + [("categorical", rhythm) for rhythm in varying]
