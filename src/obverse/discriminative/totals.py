"""Sums of φᵀ @ amounts over batches, with a last row for the bias."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from obverse.arrays import Floats
from obverse.blocks.block import Block

_WIDE = 100_000  # totals


@dataclass(frozen=True, eq=False)
class Sums:
    """A sum that puts off its products while the batches are small beside the vocabulary.

    An array for each such batch would take longer to clear and add than to fill.
    """

    done: Floats | None
    waiting: tuple[tuple[Block, Floats], ...] = ()

    @classmethod
    def of(cls, features: Block, amounts: Floats) -> "Sums":
        totals = cls(None, ((features, amounts),))
        return (
            cls(totals.array()) if features.width * amounts.shape[1] < _WIDE else totals._bounded()
        )

    def __add__(self, other: "Sums") -> "Sums":
        if self.done is None or other.done is None:
            done = other.done if self.done is None else self.done
        else:
            done = self.done + other.done
        return Sums(done, self.waiting + other.waiting)._bounded()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sums, (self.array(),)  # rows never travel between machines

    def array(self) -> Floats:
        if not self.waiting and self.done is not None:
            return self.done
        features, amounts = self.waiting[0]
        shape = features.width + 1, amounts.shape[1]
        out = np.zeros(shape) if self.done is None else self.done.copy()
        for features, amounts in self.waiting:
            features.add_transposed(amounts, out[:-1])
            out[-1] += amounts.sum(axis=0)
        return out

    def _bounded(self) -> "Sums":
        entries = sum(features.entries + features.rows for features, _ in self.waiting)
        enough = self.waiting and entries > 2 * self.waiting[0][0].width
        return Sums(self.array()) if enough else self
