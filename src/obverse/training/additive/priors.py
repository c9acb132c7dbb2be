"""The Gaussian priors of a column's effect and a pair's, as bases over their cells.

A number's effect is a random walk over its cuts, and a category's levels are independent. A pair's
covariance is the product of its two sides'. Each is measured from its mean over the rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from obverse.arrays import Floats, Indices
from obverse.discriminative.solvers.smooths import Smooth
from obverse.features.axes import Axis, CutAxis

_FIRST_VARIANCE = 0.3
_ROUGHER = 0.3  # each band starts with this share of the variance of the one before
# Eigenvectors run from smooth to rough, and each band of them learns a variance of its own.
_CURVE_BANDS, _PAIR_BANDS = (3, 12), (6, 30)
_BLANK_STD = 0.4  # on a side of a pair, beside a walk of variance 1
_MONOTONE_CUTS = 7
_MONOTONE_VARIANCE = 3  # to start from: most of such a pair's weights stay at their bound of 0


@dataclass(frozen=True, eq=False)
class Side:
    """A column as one side of a pair."""

    axis: Axis
    places: Indices  # of the column's finer places, along this axis
    shares: Floats
    basis: Floats  # [places, k]
    eigenvalues: Floats
    direction: int  # in which the effect must be monotone, or 0


def column_prior(axis: Axis, shares: Floats, direction: int, rank: int, outputs: int) -> Smooth:
    """A basis has at most `rank` vectors. With more levels than that, each is a term of its own."""
    if not isinstance(axis, CutAxis):
        basis = None if axis.size > rank else np.eye(axis.size) - shares
        return _smooth(basis, {"level": slice(None)}, outputs, axis.size)
    walk, blank = _walk(shares, np.ones(len(axis.cuts))), (np.eye(axis.size)[-1] - shares[-1])
    if direction:
        basis = direction * walk / np.sqrt(shares @ (walk**2).sum(axis=1) or 1)
        bands = {"monotone": slice(basis.shape[1])}
    else:
        basis = _spectrum(walk, shares)[0][:, :rank]
        bands = _bands("curve", basis.shape[1], _CURVE_BANDS)
    basis = np.column_stack([basis, blank * (shares[-1] > 0)])
    smooth = _smooth(basis, bands | {"blank": slice(-1, None)}, outputs)
    smooth.bounded[:-1] = bool(direction)
    return smooth


def side_of(axis: Axis, shares: Floats, effect: Floats, direction: int, most: int) -> Side:
    """A number keeps up to `most` cuts, half of them where its own effect moves."""
    if not isinstance(axis, CutAxis):
        most = axis.size if axis.column.date_part else most
        fewer = axis.with_levels(np.argsort(-shares[:-1], kind="stable")[:most])
        shares = np.bincount(places := axis.within(fewer), shares, fewer.size).astype(float)
        return Side(fewer, places, shares, *_spectrum(np.diag(1.0 * (shares > 0)), shares), 0)
    most = _MONOTONE_CUTS if direction else most
    jumps = np.linalg.norm(np.diff(effect[:-1], axis=0), axis=1)
    lengths = (1 / max(1, len(jumps)) + jumps / (jumps.sum() or 1)) / 2
    kept = cuts = np.arange(len(lengths))
    if len(cuts) > most:
        evenly = lengths.sum() * np.linspace(0, 1, most + 2)[1:-1]
        kept = np.unique(lengths.cumsum().searchsorted(evenly))
        lengths = np.bincount(np.abs(cuts[:, None] - kept).argmin(axis=1), lengths)
    coarse = replace(axis, cuts=axis.cuts[kept])
    shares = np.bincount(places := axis.within(coarse), shares, coarse.size).astype(float)
    blank = np.eye(coarse.size)[-1] * _BLANK_STD * (shares[-1] > 0)
    basis = np.column_stack([_walk(shares, np.sqrt(lengths)), blank])
    return Side(coarse, places, shares, *_spectrum(basis, shares), direction)


def pair_prior(first: Side, second: Side, variance: float, rank: int, outputs: int) -> Smooth:
    if first.direction or second.direction:
        basis = _monotone_products(first, second)
        basis -= np.outer(first.shares, second.shares).ravel() @ basis
        smooth = _smooth(basis / np.sqrt(basis.shape[1]), {"monotone pair": slice(None)}, outputs)
        smooth.variance[:], smooth.bounded[:] = _MONOTONE_VARIANCE, True
        return smooth
    largest = np.argsort(-np.outer(first.eigenvalues, second.eigenvalues).ravel(), kind="stable")
    ours, theirs = np.divmod(largest[:rank], len(second.eigenvalues))
    basis = (first.basis[:, None, ours] * second.basis[:, theirs]).reshape(-1, len(ours))
    smooth = _smooth(basis, _bands("pair", len(ours), _PAIR_BANDS), outputs)
    smooth.variance[:] = variance
    return smooth


def _monotone_products(first: Side, second: Side) -> Floats:
    """Each is monotone where it must be, and so is any sum of them with weights of 0 or more."""
    ours, theirs = _indicators(first), _indicators(second)
    if first.direction and second.direction:
        return np.hstack([np.kron(ours, theirs), -np.kron(1 - ours, 1 - theirs)])
    # Centred along the monotone side, a product has nothing of the other column's own effect.
    if first.direction:
        return np.kron(ours - first.shares @ ours, theirs).view(float)
    return np.kron(ours, theirs - second.shares @ theirs).view(float)


def _indicators(side: Side) -> Floats:
    """Functions from 0 to 1 along a side, which if it has a direction rise in that."""
    if not isinstance(side.axis, CutAxis):
        return np.hstack([np.eye(side.axis.size), 1 - np.eye(side.axis.size)])
    above = np.tri(side.axis.size, len(side.axis.cuts), -1)
    above[-1] = _mean_of_filled(above, side.shares)
    if side.direction and above.size:
        return above if side.direction > 0 else 1 - above
    return np.column_stack([above, 1 - above, np.ones(len(above))])


def _walk(shares: Floats, stds: Floats) -> Floats:
    """A step at each cut, centred. A blank sits at the mean."""
    steps = np.tri(len(shares), len(stds), -1) * stds
    steps -= _mean_of_filled(steps, shares)
    steps[-1] = 0
    return steps


def _mean_of_filled(values: Floats, shares: Floats) -> Floats:
    return shares[:-1] @ values[:-1] / (shares[:-1].sum() or 1)


def _spectrum(basis: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The same prior, centred and with a variance of 1, by falling eigenvalue."""
    basis = basis - shares @ basis
    weighted = basis * np.sqrt(shares + 0.1 / len(shares))[:, None]  # a rare cell counts too
    values, vectors = np.linalg.eigh(weighted.T @ weighted)
    if not (kept := np.flatnonzero(values > 1e-10)[::-1]).size:
        return np.zeros((len(shares), 1)), np.zeros(1)
    return basis @ vectors[:, kept] / np.sqrt(values.sum()), values[kept] / values.sum()


def _bands(kind: str, size: int, edges: tuple[int, ...]) -> dict[str, slice]:
    starts = [0, *(edge for edge in edges if edge < size)]
    return {f"{kind} {a}": slice(a, b) for a, b in zip(starts, [*starts[1:], size], strict=True)}


def _smooth(
    basis: Floats | None, components: dict[str, slice], outputs: int, size: int = 0
) -> Smooth:
    size = size if basis is None else basis.shape[1]
    variance, bounded = np.full(size, _FIRST_VARIANCE), np.zeros(size, bool)
    for band, (kind, span) in enumerate(components.items()):
        variance[span] *= _ROUGHER ** (band * (kind != "blank"))
    return Smooth(basis, components, variance, np.zeros((size, outputs)), bounded)
