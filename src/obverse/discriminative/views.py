"""Smaller problems made from a larger one: fewer parts, or fewer rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obverse.arrays import Flags
from obverse.blocks.block import Batch, Block
from obverse.blocks.shards import InMemory, Result, Shards
from obverse.blocks.sparse import Sparse
from obverse.discriminative.objective import Objective


def only_parts(batches: Shards[Batch], kept: Flags) -> Shards[Batch]:
    keep = partial(_keep_parts, kept)
    if isinstance(batches, InMemory):
        return InMemory([keep(batch) for batch in batches.pieces])
    return _Viewed(batches, keep)


def thinned(objective: Objective, factor: int) -> Objective:
    """A seeded sample of one row in `factor` from every batch, weighted to stand for them all."""
    batches = objective.batches
    if not isinstance(batches, InMemory):
        return replace(objective, batches=batches.map(partial(_thin, factor, 0)))
    numbered = list(enumerate(batches.pieces))
    size = min(factor // 2, -(-len(numbered) // 2))  # a thread's turn is worth a few thousand rows
    groups = InMemory([numbered[first : first + size] for first in range(0, len(numbered), size)])
    sample = groups.map(lambda group: Batch.stack([_thin(factor, *each) for each in group]))
    return replace(objective, batches=sample)


def _keep_parts(kept: Flags, batch: Batch) -> Batch:
    parts = tuple(part for part, keep in zip(batch.features.parts, kept, strict=True) if keep)
    return Batch(Block(parts or (Sparse.empty(len(batch.labels), 0),)), batch.labels, batch.weights)


def _thin(factor: int, seed: int, batch: Batch) -> Batch:
    firsts = np.arange(0, len(batch.labels), factor)
    rows = firsts + np.random.default_rng(seed).integers(factor, size=len(firsts))
    sample = batch.take(rows[rows < len(batch.labels)])
    return replace(sample, weights=sample.weights * factor)


@dataclass(frozen=True)
class _Viewed(Shards[Batch]):
    """Batches changed as they are read, which spares a stream from being written again."""

    batches: Shards[Batch]
    view: Callable[[Batch], Batch]

    def each(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        return self.batches.each(partial(_through, self.view, function))

    def map(self, function: Callable[[Batch], Result]) -> Shards[Result]:
        return self.batches.map(partial(_through, self.view, function))

    def sum(self, function: Callable[[Batch], Result]) -> Result:
        return self.batches.sum(partial(_through, self.view, function))


def _through(
    view: Callable[[Batch], Batch], function: Callable[[Batch], Result], batch: Batch
) -> Result:
    return function(view(batch))
