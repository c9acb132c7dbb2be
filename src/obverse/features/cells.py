"""φ for lookup tables over one column or two: a term for each cell.

A model keeps those of two columns, its pairs. One column's effect becomes steps or levels.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from typing import Any, Self

import numpy as np

from obverse.arrays import Codes, Flags, Floats, Indices
from obverse.blocks.block import Part
from obverse.blocks.coded import Coded
from obverse.checks import require, require_length
from obverse.features.axes import Axis, places_along
from obverse.features.feature import Indicators
from obverse.features.forms import Form, Lookup
from obverse.tables.table import CellNotices, Columns, Table

Tables = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Cells(Indicators):
    """The terms run table by table, and in each with the last axis changing fastest."""

    axes: tuple[Axis, ...]
    tables: Tables  # each one's places among the axes
    shares: Floats

    is_derived = True
    is_prunable = True

    def __post_init__(self) -> None:
        usable = all(own and 0 <= min(own) <= max(own) < len(self.axes) for own in self.tables)
        require(usable, "a table names an axis that it lacks")
        require_length(self.width, shares=self.shares)

    @classmethod
    def of(cls, axes: Sequence[Axis], tables: Sequence[tuple[int, ...]], shares: Floats) -> Self:
        """With only the axes that the tables use."""
        used = sorted({axis for own in tables for axis in own})
        own = tuple(tuple(map(used.index, table)) for table in tables)
        return cls(
            joined([axes[at].column for at in used]), tuple(axes[at] for at in used), own, shares
        )

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(self.axes[axis].size for axis in own) for own in self.tables]

    def sizes(self) -> Iterable[int]:
        return map(math.prod, self.shapes)

    def encode(self, table: Table, notices: CellNotices) -> tuple[Part, ...]:
        return (cell_codes(self.axes, self.tables, places_along(self.axes, table)),)

    def terms(self) -> list[str]:
        named = [[f"{axis.column.title(0)} {name}" for name in axis.names()] for axis in self.axes]
        cells = (product(*(named[axis] for axis in own)) for own in self.tables)
        return [" and ".join(cell) for own in cells for cell in own]

    def effects(self) -> list[tuple[int, ...]]:
        positions = [int(axis.column.positions[0]) for axis in self.axes]
        return [tuple(sorted({positions[axis] for axis in own})) for own in self.tables]

    def term_positions(self) -> Indices:
        return np.array([effect[-1] for effect in self.effects()])[self.owners()]

    def by_table(self, by_cell: Any) -> list[Any]:
        """Each table's rows of an array, in that table's shape."""
        pairs = zip(self.split(by_cell), self.shapes, strict=True)
        return [own.reshape(*shape, *by_cell.shape[1:]) for own, shape in pairs]

    def overlap(self) -> Floats:
        """A cell was fitted with its neighbours' rows too."""
        return np.sqrt(np.diff(self.offsets))[self.owners()] / 2

    def saliency(self, weights: Floats) -> Floats:
        """A table stays or goes as a whole."""
        sums = np.add.reduceat(super().saliency(weights).mean(axis=1), self.offsets[:-1])
        return np.broadcast_to((sums / np.diff(self.offsets))[self.owners(), None], weights.shape)

    def select(self, used: Flags) -> tuple[Self, Flags, float]:
        stays = np.logical_or.reduceat(used, self.offsets[:-1])
        kept = stays[self.owners()]
        return self.of(self.axes, list(compress(self.tables, stays)), self.shares[kept]), kept, 1.0

    def describe(self, weights: Floats) -> list[Form]:
        axes = (tuple(self.axes[axis] for axis in own) for own in self.tables)
        return list(map(Lookup, axes, self.by_table(weights)))

    def check(self) -> None:
        sums = np.add.reduceat(self.shares, self.offsets[:-1])
        require((np.abs(sums - 1) < 0.5).all(), "a pair has no rows, or too many")
        super().check()
        ours = set(zip(self.columns.positions.tolist(), self.columns, strict=True))
        for column in (axis.column for axis in self.axes):
            fits = len(column) == 1 and (column.positions[0], column.name(0)) in ours
            require(fits, "an axis is not among its table's columns")


def cell_codes(
    axes: Sequence[Axis], tables: Sequence[tuple[int, ...]], places: list[Codes]
) -> Coded:
    codes, sizes = np.empty((len(tables), len(places[0])), np.int32), [0]
    for index, (first, *others) in enumerate(tables):
        codes[index], size = places[first], axes[first].size
        for axis in others:
            codes[index] *= axes[axis].size
            codes[index] += places[axis]
            size *= axes[axis].size
        sizes.append(size)
    return Coded(np.ascontiguousarray(codes.T), np.cumsum(sizes, dtype=np.int64))


def joined(columns: Sequence[Columns]) -> Columns:
    """Single columns as one set, with each date as a whole."""
    names = {int(one.positions[0]): one.names for one in columns}
    positions = sorted(names)
    return Columns(np.array(positions, np.int64), sum((names[at] for at in positions), ()))
