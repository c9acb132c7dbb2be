"""The statistics of every column at once. They are a value: week = monday + tuesday."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from obverse.arrays import Codes, Floats
from obverse.blocks.shards import Shards
from obverse.families.family import Family, Totals, class_columns
from obverse.features.encoder import Encoder
from obverse.tables.labels import Labelled

Families = tuple[Family[Any], ...]


@dataclass(frozen=True, eq=False)
class Statistics:
    class_rows: Floats  # the summed weights of each class's rows
    totals: tuple[Totals, ...]  # one for each family

    def __add__(self, other: "Statistics") -> "Statistics":
        pairs = zip(self.totals, other.totals, strict=True)
        return Statistics(self.class_rows + other.class_rows, tuple(a + b for a, b in pairs))

    def __sub__(self, other: "Statistics") -> "Statistics":
        pairs = zip(self.totals, other.totals, strict=True)
        return Statistics(self.class_rows - other.class_rows, tuple(a - b for a, b in pairs))

    def for_classes(self, classes: Codes) -> "Statistics":
        """The statistics of the given classes, in that order. -1 is a class with no rows."""
        totals = tuple(one.for_classes(classes) for one in self.totals)
        return Statistics(class_columns(self.class_rows, classes), totals)


def gather(families: Families, shards: Shards[Labelled], *, pooled: bool = False) -> Statistics:
    """One pass over the data. `pooled` ignores the classes, which is all that φ needs."""
    return shards.sum(partial(gather_piece, families, pooled=pooled))


def gather_piece(families: Families, rows: Labelled, *, pooled: bool = False) -> Statistics:
    rows = rows.pooled() if pooled else rows
    return Statistics(rows.class_rows(), tuple(family.gather(rows) for family in families))


def build_encoder(families: Families, statistics: Statistics) -> Encoder:
    rows = float(statistics.class_rows.sum())
    pairs = zip(families, statistics.totals, strict=True)
    return Encoder(tuple(family.feature(totals, rows) for family, totals in pairs))
