"""How sharply the likelihood bends around some parameters. No prior is included."""

from functools import partial

from obverse.arrays import Floats
from obverse.blocks.block import Batch
from obverse.blocks.shards import Shards
from obverse.discriminative.likelihood import curvatures, derivatives, totals


def hessian(batches: Shards[Batch], parameters: Floats) -> Floats:
    """Every second derivative, in the order of `parameters.ravel()`. For few terms."""
    return batches.sum(partial(derivatives, parameters, True)).hessian


def diagonal(batches: Shards[Batch], parameters: Floats) -> Floats:
    """The Hessian's diagonal, in the shape of the parameters."""
    return batches.sum(partial(_diagonal, parameters))


def _diagonal(parameters: Floats, batch: Batch) -> Floats:
    return totals(batch.features.squares(), curvatures(parameters, batch))
