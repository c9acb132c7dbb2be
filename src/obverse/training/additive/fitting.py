"""The columns' effects, then the pairs', fitted on a sample and finished on all rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from obverse.arrays import Codes, Floats
from obverse.blocks.batch import Batch
from obverse.blocks.block import Block
from obverse.discriminative.empirical_bayes import AdditiveFit
from obverse.discriminative.likelihood import curvatures
from obverse.errors import SettingError, suggestion
from obverse.features.axes import Axis, CutAxis
from obverse.features.categories import Categories
from obverse.features.cells import Cells, cell_codes
from obverse.features.encoder import Encoder
from obverse.features.numbers import Numbers
from obverse.parallel.shards import InMemory
from obverse.parallel.threads import in_parallel
from obverse.tables.labels import Labelled
from obverse.tables.matrices import densified
from obverse.tables.table import column_name
from obverse.training.additive.binning import binned
from obverse.training.additive.pair_search import ranked_pairs
from obverse.training.additive.priors import Side, column_prior, pair_prior, side_of
from obverse.training.data.dataset import Dataset, sample_places, sampled
from obverse.training.settings import Pairs

MOST_COLUMNS = 256
_SAMPLE_ROWS, _CUT_ROWS, _SEARCH_ROWS = 60_000, 20_000, 30_000
_ERROR_ROWS, _JOINT_TERMS = 4000, 600
_MOST_CUTS, _MOST_SIDE_CUTS = 64, 20
_CURVE_RANK, _PAIR_RANK = 40, 100
_COVARIANCE_CELLS = 2e7  # for all tables and outputs, which bounds the ranks
_MOST_PAIR_WEIGHTS = 1_500_000
_SEARCHED_COLUMNS = 60  # those with the largest effects
_PAIRS_A_ROUND = 48, 24  # and half as many again for many classes
_PIECE_CELLS = 400_000
_PRIOR_ROWS = 10  # average rows that naive Bayes adds to each cell
_STEPS = 7  # of L-BFGS in a round


def tabulated_features(encoder: Encoder) -> list[Numbers | Categories]:
    """The features whose columns get an effect of any shape."""
    features = [one for one in encoder.features if isinstance(one, Numbers | Categories)]
    return features if sum(len(one.columns) for one in features) <= MOST_COLUMNS else []


def named_pairs(pairs: Pairs, encoder: Encoder) -> list[tuple[str, str]]:
    known = [name for feature in tabulated_features(encoder) for name in feature.columns]
    named = [(column_name(first, known), column_name(second, known)) for first, second in pairs]
    if unknown := [name for pair in named for name in pair if name not in known]:
        limit = f"Pairs are for tables of up to {MOST_COLUMNS} of those."
        raise SettingError(
            f"interactions names {unknown[0]!r}, which is no number, category or date that can be "
            f"paired. {suggestion(unknown[0], dict.fromkeys(known)) if known else limit}"
        )
    return named


@dataclass(eq=False)
class Additive:
    """A table for each column and then for each pair, with their fit to a sample of the rows."""

    rows: Labelled
    axes: list[Axis]  # one for each column, and once there are pairs a coarser one for each
    places: list[Codes]  # of the rows, along each axis
    tables: list[tuple[int, ...]]
    directions: list[int]
    fit: AdditiveFit
    sides: Sequence[Side] = ()

    @classmethod
    def of_columns(
        cls, data: Dataset, encoder: Encoder, monotone: Mapping[str, int], bins: int | None = None
    ) -> "Additive":
        rows, link = sampled(data.sample, _SAMPLE_ROWS), data.link
        axes, places = map(list, zip(*_axes(encoder, rows, monotone, bins), strict=True))
        directions = [monotone.get(axis.column.name(0), 0) for axis in axes]
        rank = _rank(_CURVE_RANK, len(axes), link.outputs)
        smooths = [
            column_prior(axis, _shares(own, axis.size, rows), direction, rank, link.outputs)
            for axis, own, direction in zip(axes, places, directions, strict=True)
        ]
        fit = AdditiveFit(link, smooths, link.centred(link.baseline(rows.class_rows())))
        additive = cls(rows, axes, places, [(at,) for at in range(len(axes))], directions, fit)
        fit.improve(additive._batches(), rounds=4, steps=_STEPS)
        return additive

    @property
    def columns(self) -> int:
        return len(self.directions)

    def copy(self) -> "Additive":
        return replace(self, fit=replace(self.fit, smooths=list(map(copy, self.fit.smooths))))

    def add_named_pairs(self, names: Sequence[tuple[str, str]]) -> None:
        """A date stands for each of its parts."""
        wanted, own = set(map(frozenset, names)), self.axes[: self.columns]
        columns = combinations(enumerate(axis.column.name(0) for axis in own), 2)
        self._add_pairs([(a, b, 0.1) for (a, x), (b, y) in columns if frozenset((x, y)) in wanted])

    def add_best_pairs(self, most: float) -> None:
        count, outputs = self.columns, self.fit.link.outputs
        sizes = [np.std(one.cells()[own]) for one, own in self._columns()]
        searched = np.sort(np.argsort(sizes, kind="stable")[-_SEARCHED_COLUMNS:]).tolist()
        some = slice(None, None, -(-len(self.rows.labels) // _SEARCH_ROWS))
        most = min(most, _MOST_PAIR_WEIGHTS // (outputs * (_MOST_SIDE_CUTS + 2) ** 2))
        for room in _PAIRS_A_ROUND:
            sides, batch = self._sides(), self._batch(some)
            places = [self.places[count + at][some] for at in searched]
            found = ranked_pairs(
                [sides[at] for at in searched], places, batch, self.fit.parameters()
            )
            pairs = ((searched[a], searched[b], variance) for a, b, variance in found)
            new = [one for one in pairs if (count + one[0], count + one[1]) not in self.tables]
            room = int(min(room * (1.5 if outputs > 1 else 1), most - len(self.tables) + count))
            if not new[:room]:
                return
            self._add_pairs(new[:room])

    def finish_on(self, data: Dataset) -> None:
        if len(self.rows.labels) < data.sample.table.rows or not data.in_memory:
            self.fit.improve(data.shards.map(Encoder((self.cells(),)).batch), rounds=1, steps=4)

    def cells(self) -> Cells:
        batch = self._batch(slice(None))
        counts = batch.features.transposed(batch.sample_weight[:, None])[:, 0]
        return Cells.of(self.axes, self.tables, counts / batch.sample_weight.sum())

    def naive_bayes(self) -> Floats:
        """Its parameters for the same cells: each one's weight of evidence, and none for a pair."""
        link, rows = self.fit.link, self.rows.class_rows()
        counts = class_counts(self._batch(slice(None))) / self.rows.sample_weight.mean()
        shares = rows.clip(1e-9) / rows.sum()
        logs = np.log(counts / shares + _PRIOR_ROWS)
        weights = link.centred(link.to_outputs(logs))
        ends = np.cumsum([axis.size for axis in self.axes[: self.columns]])
        *columns, pairs = np.split(weights, ends)
        pairs[:] = 0
        for own, way in zip(columns, self.directions, strict=True):
            if way:  # the prior rows pull a small bin further, which may break the order
                own[:-1] = way * np.maximum.accumulate(way * own[:-1])
        return np.vstack([weights, link.centred(link.baseline(rows))])

    def errors(self, total_weight: float) -> list[Floats]:
        """The standard error of each cell of each column's table, for rows of this weight.

        Columns that say the same thing share their smoothest components, whose covariance is
        therefore found for all columns at once.
        """
        some = slice(None, None, -(-len(self.rows.labels) // _ERROR_ROWS))
        batch, k = self._batch(some), max(1, _JOINT_TERMS // self.columns)
        columns = [(one, own) for one, own in self._columns() if one.basis is not None]
        leading = np.hstack(
            [one.basis[own[some], :k] for one, own in columns] or [np.ones((len(batch.labels), 0))]
        )
        curvature = curvatures(self.fit.parameters(), batch).mean(axis=1, keepdims=True)
        leading *= np.sqrt(curvature * total_weight / batch.sample_weight.sum())
        precision = np.concatenate([[], *(1 / one.variance[:k] for one, _ in columns)])
        joint, first, errors = np.linalg.inv(leading.T @ leading + np.diag(precision)), 0, []
        for smooth, _ in self._columns():
            if smooth.basis is None:
                errors.append(np.sqrt(smooth.covariance.mean(axis=1)))
                continue
            own, size = smooth.covariance.mean(axis=0), min(k, len(smooth.variance))
            if size < len(own):
                own[:size], own[:, :size] = 0, 0
            own[:size, :size] = joint[first : first + size, first : first + size]
            first += size
            errors.append(np.sqrt(((smooth.basis @ own) * smooth.basis).sum(axis=1).clip(0)))
        return errors

    def _columns(self) -> Iterator[tuple[Any, Codes]]:
        return zip(self.fit.smooths, self.places[: self.columns], strict=False)

    def _sides(self) -> Sequence[Side]:
        if not self.sides:
            most = min(_MOST_SIDE_CUTS, round(1.5 * len(self.rows.labels) ** (1 / 3)))
            self.sides = [
                side_of(axis, _shares(own, axis.size, self.rows), one.cells(), way, most)
                for axis, way, (one, own) in zip(
                    self.axes, self.directions, self._columns(), strict=True
                )
            ]
            coarse = zip(self.sides, self.places, strict=True)
            self.places = self.places + [side.places.astype(np.int32)[own] for side, own in coarse]
            self.axes = self.axes + [side.axis for side in self.sides]
        return self.sides

    def _add_pairs(self, pairs: list[tuple[int, int, float]]) -> None:
        sides, outputs = self._sides(), self.fit.link.outputs
        rank = _rank(_PAIR_RANK if outputs == 1 else 24, len(pairs), outputs)
        self.tables = self.tables + [(len(sides) + a, len(sides) + b) for a, b, _ in pairs]
        self.fit.smooths += [pair_prior(sides[a], sides[b], v, rank, outputs) for a, b, v in pairs]
        self.fit.improve(self._batches(), rounds=3, steps=_STEPS)

    def _batch(self, rows: slice) -> Batch:
        coded = cell_codes(self.axes, self.tables, [own[rows] for own in self.places])
        labels, weights = self.rows.labels[rows].copy(), self.rows.sample_weight[rows].copy()
        return Batch(Block((coded,)), labels, weights, self.fit.link)

    def _batches(self) -> InMemory[Batch]:
        count = len(self.rows.labels)
        halves = count * len(self.tables) * self.fit.link.outputs > _PIECE_CELLS
        pieces = [slice(count // 2), slice(count // 2, None)] if halves else [slice(None)]
        return InMemory(list(in_parallel(self._batch, pieces)))


def _axes(
    encoder: Encoder, rows: Labelled, monotone: Mapping[str, int], bins: int | None
) -> Iterator[tuple[Axis, Codes]]:
    """Each with the rows' places along it."""
    some = sample_places(rows.table.rows, _CUT_ROWS)
    weights = rows.sample_weight[some]
    most = min(_MOST_CUTS, 2 * math.isqrt(len(weights)))
    for feature in tabulated_features(encoder):
        if isinstance(feature, Categories):
            yield from ((axis, axis.places(rows.table)) for axis in feature.axes)
            continue
        for column in (feature.columns.take([at]) for at in range(len(feature.columns))):
            x = densified(rows.table.numbers(column))[:, 0]
            if bins:
                axis = binned(column, x, rows, bins, monotone.get(column.name(0), 0))
            else:
                axis = CutAxis.at_quantiles(column, x[some], weights, most)
            yield axis, axis.places(x)


def class_counts(batch: Batch) -> Floats:
    """[terms, classes]"""
    by_class = np.zeros((len(batch.labels), batch.link.classes))
    by_class[np.arange(len(by_class)), batch.labels] = batch.sample_weight
    return batch.features.transposed(by_class)


def _shares(places: Codes, size: int, rows: Labelled) -> Floats:
    return np.bincount(places, rows.sample_weight, size) / rows.sample_weight.sum()


def _rank(most: int, tables: int, outputs: int) -> int:
    return max(2, min(most, math.isqrt(int(_COVARIANCE_CELLS / max(1, tables * outputs)))))
