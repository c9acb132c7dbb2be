"""Fitted tables as the terms that a model keeps: steps for numbers, levels, and pairs."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from obverse.arrays import Floats
from obverse.features.axes import Axis, CutAxis
from obverse.features.cells import Cells, joined
from obverse.features.encoder import Encoder
from obverse.features.feature import Feature
from obverse.features.steps import Steps

_SWEEPS = 200
_EMPTY = 1e-12  # the share of a cell without rows


def assembled(
    straight: Encoder,
    parameters: Floats,
    cells: Cells,
    weights: Floats,
    errors: list[Floats] | None,
    monotone: Mapping[str, int],
    rows: int,
) -> tuple[Encoder, Floats]:
    """One model that gives the scores of both.

    `errors` are those of each column's table, and `rows` gave the cells their shares.
    """
    parameters = parameters.copy()
    values, shares = cells.by_table(weights.copy()), cells.by_table(cells.shares)
    count = sum(len(own) == 1 for own in cells.tables)
    columns: list[Any] = list(cells.axes[:count])
    place_of = {axis.column.title(0): at for at, axis in enumerate(columns)}
    for table, pair, joint in list(zip(cells.tables, values, shares, strict=True))[count:]:
        sides = [cells.axes[axis] for axis in table]
        # Only if the sides count as independent do their margins stay monotone.
        is_monotone = any(axis.column.name(0) in monotone for axis in sides)
        joint = _shrunk(joint + _EMPTY, 0 if is_monotone else rows)
        for side, moved in zip(sides, _purify(pair, joint), strict=True):
            at = place_of[side.column.title(0)]
            values[at] += moved[columns[at].within(side)]

    curves = defaultdict(list)  # by the part of a date, since one feature has one
    terms = _own_terms(straight)
    for axis, own, share, error in zip(
        columns, values, shares, errors or repeat(None), strict=False
    ):
        # A level that training never saw sets no term, and nor does a number below every cut.
        origin = own[0] if isinstance(axis, CutAxis) else share @ own
        parameters[-1] += origin
        if isinstance(axis, CutAxis):
            parameters[terms[axis.column.title(0)][-1]] += own[-1] - origin
            if len(axis.cuts):
                curves[axis.column.date_part].append((axis, own[:-1], share[:-1], error))
        else:
            parameters[terms[axis.column.title(0)]] += own[:-1] - origin

    derived = [
        _steps(sorted(own, key=lambda one: one[0].column.positions[0])) for own in curves.values()
    ]
    if pairs := cells.tables[count:]:
        first = cells.offsets[count]
        flat = [pair.reshape(-1, weights.shape[1]) for pair in values[count:]]
        derived.append((Cells.of(cells.axes, pairs, cells.shares[first:]), np.vstack(flat)))
    encoder = Encoder((*straight.features, *(feature for feature, _ in derived)))
    return encoder, np.vstack([parameters[:-1], *(own for _, own in derived), parameters[-1]])


def _shrunk(joint: Floats, rows: int) -> Floats:
    """Towards independence, by as much of χ² as chance explains (James and Stein).

    A cell has few rows, and the noise in their number would put saw teeth into both sides' curves.
    """
    margins = joint.sum(axis=1), joint.sum(axis=0)
    independent = np.outer(*margins)
    freedom = np.prod([np.count_nonzero(one * rows > 0.01) - 1 for one in margins])
    chi_square = rows * ((joint - independent) ** 2 / independent).sum()
    kept = 1 - freedom / chi_square if chi_square > freedom else 0
    return independent + kept * (joint - independent)


def _purify(pair: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Take each side's own effect out of a pair, in place, until every row and column of it has a
    mean of zero under these shares (Lengerich and others 2020). Returns what was taken.
    """
    weights = shares[..., None]
    moved = np.zeros_like(pair[:, :1]), np.zeros_like(pair[:1])
    for _ in range(_SWEEPS):
        for axis, own in zip((1, 0), moved, strict=True):
            mean = (weights * pair).sum(axis, keepdims=True) / weights.sum(axis, keepdims=True)
            pair -= mean
            own += mean
        if np.abs(mean).max() < 1e-7:
            break
    return moved[0][:, 0], moved[1][0]


def _own_terms(straight: Encoder) -> dict[str, Any]:
    """Each column's terms by its title. A number's last is its blank."""
    return {
        feature.columns.title(at): span.start + np.flatnonzero(owners == at)
        for feature, span in straight.spans()
        if feature.has_curves
        for owners in [feature.owners()]
        for at in range(len(feature.columns))
    }


def _steps(curves: list[tuple[Axis, Floats, Floats, Any]]) -> tuple[Feature, Floats]:
    axes: Any
    axes, heights, shares, errors = zip(*curves, strict=True)
    columns = joined([axis.column for axis in axes]).take(
        range(len(axes)), axes[0].column.date_part
    )
    above = np.concatenate([own[::-1].cumsum()[-2::-1] for own in shares])
    between = None if errors[0] is None else np.concatenate([own[:-1] for own in errors])
    steps = Steps(columns, tuple(axis.cuts for axis in axes), above, between)
    return steps, np.vstack([np.diff(own, axis=0) for own in heights])
