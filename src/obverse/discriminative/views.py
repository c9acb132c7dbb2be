"""Smaller problems made from a larger one: fewer parts, or fewer rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from obverse.arrays import Flags, Floats
from obverse.blocks.block import Batch, Block
from obverse.blocks.shards import InMemory, Shards
from obverse.blocks.sparse import Sparse
from obverse.blocks.viewed import Viewed
from obverse.discriminative.objective import Objective


def only_parts(batches: Shards[Batch], kept: Flags) -> Shards[Batch]:
    keep = partial(_keep_parts, kept)
    if isinstance(batches, InMemory):
        return InMemory([keep(batch) for batch in batches.pieces])
    return Viewed(batches, keep)


def thinned(objective: Objective, factor: int) -> Objective:
    """A seeded sample of about one row in `factor`, weighted to stand for them all.

    Each class gets the same room in it, since the rows of a rare class say the most.
    """
    batches, counts = objective.batches, objective.census.class_rows
    thin = partial(_thin, np.minimum(1, counts.mean() / factor / np.maximum(counts, 1)))
    if not isinstance(batches, InMemory):
        return replace(objective, batches=batches.map(thin))
    pieces = batches.pieces
    size = min(factor // 2, -(-len(pieces) // 2))  # a thread's turn is worth a few thousand rows
    groups = InMemory([pieces[first : first + size] for first in range(0, len(pieces), size)])
    return replace(objective, batches=groups.map(lambda group: Batch.stack([*map(thin, group)])))


def _keep_parts(kept: Flags, batch: Batch) -> Batch:
    parts = tuple(part for part, keep in zip(batch.features.parts, kept, strict=True) if keep)
    return Batch(Block(parts or (Sparse.empty(len(batch.labels), 0),)), batch.labels, batch.weights)


def _thin(chances: Floats, batch: Batch) -> Batch:
    draws = np.random.default_rng(0).random(len(batch.labels))
    sample = batch.take(np.flatnonzero(draws < chances[batch.labels]))
    return replace(sample, weights=sample.weights / chances[sample.labels])
