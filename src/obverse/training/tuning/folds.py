"""Which rows to hold out, and which to learn from meanwhile."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from obverse.arrays import Codes, Indices
from obverse.errors import DataError
from obverse.families.statistics import Families
from obverse.tables.frame import Frame
from obverse.tables.labels import Labelled, is_whole
from obverse.tables.matrices import SparseArray, densified
from obverse.tables.offset import with_offset
from obverse.tables.table import Table
from obverse.training.data.dataset import Dataset

FOLDS = 5
_MOST_COPIES, _MOST_COPIED_BYTES = 100_000, 32e6
_MOST_CELLS = 100
_MOST_COMPARED, _MANY_VALUES = 200_000, 20
_PLENTY = 50_000  # a fold with more rows to learn from than this may leave some out


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions in a Dataset's sample."""

    training_rows: Indices
    held_rows: Indices
    units: Indices  # for each held row, a number shared by the rows that it must stay with

    def training(self, data: Dataset) -> Dataset:
        return data.of_rows(data.sample.take(self.training_rows))

    def held(self, data: Dataset) -> Table:
        rows = data.sample.take(self.held_rows)
        return with_offset(rows.table, rows.metadata.offset)


def repeated_by_weight(rows: Labelled, row_bytes: float) -> Labelled:
    """Whole-number weights as that many rows, which can then fall into different folds.

    Where the copies would be too many, each stands for several.
    """
    weights = rows.sample_weight
    more = (weights.round() - 1).clip(0)
    if not more.any() or not (is_whole(weights) or _are_cells(rows)):
        return rows
    room = min(_MOST_COPIES, _MOST_COPIED_BYTES / max(1, row_bytes))
    copies = 1 + np.floor(more * min(1, room / more.sum())).astype(np.int64)
    shared = rows.with_metadata(sample_weight=weights / copies)
    return shared.take(np.repeat(np.arange(len(weights)), copies))


def _are_cells(rows: Labelled) -> bool:
    """Whether a few rows recur, once for each class. No such cell can stand in for another."""
    table = rows.table
    if table.rows > _MOST_CELLS or isinstance(table, SparseArray):
        return False
    records = table.cells.to_pylist() if isinstance(table, Frame) else table.cells.tolist()
    cells = set(map(repr, zip(records, rows.labels.tolist(), strict=True)))
    return len(cells) == table.rows and len(set(map(repr, records))) <= 0.75 * table.rows


def make_folds(rows: Labelled, families: Families, seed: int | None) -> list[Fold]:
    """Stratified folds that keep groups together, or else folds that follow the order in time."""
    if rows.metadata.order is not None:
        return _forward_in_time(rows, rows.metadata.order)
    units: Any = rows.metadata.groups
    if units is None:
        has_text = any(family.holds == "text" for family in families)
        units = (_same_text if has_text else _same_measurements)(rows, families)
    if units is None:
        firsts = units = np.arange(len(rows.labels))
        sizes = np.ones_like(units)
    else:
        _, firsts, units, sizes = np.unique(units, True, True, True)
    if len(sizes) < 2:
        raise DataError("All rows are in one group, so none can be held out. Give more groups.")
    # Units are dealt out like cards, class by class and the largest first.
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    deck = shuffled[np.lexsort((-sizes[shuffled], rows.strata()[firsts[shuffled]]))]
    hands = np.empty(len(deck), np.int8)
    hands[deck] = np.arange(len(deck)) % FOLDS
    held = (hands[units] == hand for hand in range(min(FOLDS, len(deck))))
    return [Fold(np.flatnonzero(~one), np.flatnonzero(one), units[one]) for one in held]


def first_folds(folds: list[Fold], held_rows: int, seed: int | None) -> list[Fold]:
    """The first folds that hold out this many rows. Large ones are thinned, to bound the cost."""
    random = np.random.default_rng(seed)

    def at_most(count: int, rows: Indices) -> Indices:
        return np.sort(random.permutation(len(rows))[:count])

    chosen: list[Fold] = []
    for fold in folds:
        if sum(len(one.held_rows) for one in chosen) >= held_rows:
            break
        training = at_most(max(_PLENTY, len(fold.training_rows) // 8), fold.training_rows)
        held = at_most(max(held_rows, _PLENTY // 5), fold.held_rows)
        chosen.append(Fold(fold.training_rows[training], fold.held_rows[held], fold.units[held]))
    return chosen


def _same_text(rows: Labelled, families: Families) -> Indices | None:
    """A number for each row, shared by rows whose texts are all the same and not all empty."""
    alone = np.arange(len(rows.labels))
    units, filled = np.zeros_like(alone), np.zeros(len(alone), bool)
    for family in families:
        if family.holds == "text":
            texts = pc.utf8_trim_whitespace(rows.table.texts(family.columns)).fill_null("")
            codes = texts.dictionary_encode().indices.to_numpy()
            units = np.unique(units * len(alone) + codes, return_inverse=True)[1]
            filled |= pc.binary_length(texts).to_numpy() > 0
    units = np.where(filled, units, len(alone) + alone)
    return units if len(np.unique(units)) >= FOLDS else None


def _same_measurements(rows: Labelled, families: Families) -> Indices | None:
    """Likewise for copies of one row, which a flexible model would be scored for remembering.

    Rows are alike by chance, and so are no copies, if their numbers take few values, if they
    differ in their labels, or if they are a large part of the data.
    """
    table, count = rows.table, len(rows.labels)
    if count > _MOST_COMPARED or isinstance(table, SparseArray):
        return None
    random = np.random.default_rng(0)
    keys = {"number": np.zeros(count), "category": np.zeros(count)}
    for family in families:  # a random sum of a row's values stands for them all
        if family.holds == "number":
            values = densified(table.numbers(family.columns))
        else:
            values = table.categories(family.columns)[0]
        values = np.nan_to_num(values - np.nan_to_num(values[:1]), nan=np.pi, posinf=0, neginf=0)
        scales = random.uniform(1, 2, values.shape[1]) / np.abs(values).max(axis=0).clip(1e-30)
        keys[family.holds] += (values * scales).sum(axis=1)
    _, firsts, units, sizes = np.unique(sum(keys.values()), True, True, True)
    if len(sizes) == count or len(np.unique(keys["number"])) < _MANY_VALUES:
        return None
    differs = (rows.labels != rows.labels[firsts[units]]).reshape(count, -1).any(axis=1)
    mixed = np.bincount(units, differs) > 0
    by_chance = mixed | (sizes > 2 * count / _MANY_VALUES)
    return np.where(by_chance[units], np.arange(count), firsts[units])


def _forward_in_time(rows: Labelled, order: Codes) -> list[Fold]:
    """Each period is predicted from those before it, the latest first.

    A text that comes again later stays in, since the model will meet such repeats in use.
    """
    periods = np.searchsorted(np.sort(order), order, "right") * (FOLDS + 1) - 1
    periods //= len(order)
    groups = rows.metadata.groups
    units = np.arange(len(order)) if groups is None else groups.astype(np.int64)
    folds = []
    for period in np.unique(periods)[:0:-1]:
        earlier = periods < period
        held = np.flatnonzero((periods == period) & ~np.isin(units, units[earlier]))
        if len(held):
            folds.append(Fold(np.flatnonzero(earlier), held, units[held]))
    if not folds:
        later = "later row" if groups is None else "group that starts later"
        raise DataError(f"There is no {later} to hold out. Check the order, or leave it out.")
    return folds
