"""How sharply the likelihood bends around some parameters. No prior is included."""

from functools import partial

import numpy as np

from obverse.arrays import Floats
from obverse.blocks.block import Batch
from obverse.blocks.shards import InMemory, Shards
from obverse.discriminative.algebra import one_blas_thread
from obverse.discriminative.likelihood import curvatures, derivatives

_WIDE = 100_000  # parameters


@one_blas_thread()
def hessian(batches: Shards[Batch], parameters: Floats) -> Floats:
    """Every second derivative, in the order of `parameters.ravel()`. For few terms."""
    return batches.sum(partial(derivatives, parameters, True)).hessian


def diagonal(batches: Shards[Batch], parameters: Floats) -> Floats:
    """The Hessian's diagonal, in the shape of the parameters."""
    if isinstance(batches, InMemory) and parameters.size > _WIDE:
        # An array for each batch would take longer to clear and add than to fill.
        halves = [half for half in (batches.pieces[::2], batches.pieces[1::2]) if half]
        return InMemory(halves).sum(lambda half: _diagonal(parameters, *half))
    return batches.sum(partial(_diagonal, parameters))


def _diagonal(parameters: Floats, *batches: Batch) -> Floats:
    out = np.zeros(parameters.shape)
    for batch in batches:
        weights = curvatures(parameters, batch)
        batch.features.squares().add_transposed(weights, out[:-1])
        out[-1] += weights.sum(axis=0)
    return out
