"""How sharply the likelihood bends around some parameters. No prior is included."""

from functools import partial

from obverse.arrays import Floats
from obverse.blocks.blas import one_blas_thread
from obverse.blocks.block import Batch
from obverse.blocks.shards import InMemory, Shards
from obverse.discriminative.census import take_census
from obverse.discriminative.likelihood import curvatures, derivatives
from obverse.discriminative.totals import Totals
from obverse.discriminative.views import thinned

_MANY = 100_000


@one_blas_thread()
def hessian(batches: Shards[Batch], parameters: Floats) -> Floats:
    """Every second derivative, in the order of `parameters.ravel()`. For few terms."""
    return batches.sum(partial(derivatives, parameters, True)).hessian


def diagonal(batches: Shards[Batch], parameters: Floats) -> Floats:
    """The Hessian's diagonal, in the shape of the parameters.

    From 100,000 rows in memory with hundreds of rows a term, it is estimated on a sample.
    """
    if isinstance(batches, InMemory) and sum(len(one.labels) for one in batches.pieces) >= _MANY:
        census = take_census(batches, max(2, parameters.shape[1]))
        batches = thinned(batches, census, len(parameters))
    return batches.sum(partial(_diagonal, parameters)).array()


def _diagonal(parameters: Floats, batch: Batch) -> Totals:
    return Totals.of(batch.features.squares(), curvatures(parameters, batch))
