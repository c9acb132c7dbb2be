"""The blend: naive Bayes and a few logistic regressions, added up as held-out rows advise.

Each is linear in one φ, so their weighted sum is again one such model. docs/blend.md has more.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obverse.arrays import Floats
from obverse.discriminative.likelihood import diagonal, hessian
from obverse.errors import notice
from obverse.families.statistics import Families
from obverse.features.cells import Cells
from obverse.features.encoder import Encoder
from obverse.model.model import Model
from obverse.model.record import Optimum, Record
from obverse.parallel.blas import one_blas_thread
from obverse.progress import track
from obverse.tables.table import CellNotices, Table
from obverse.training.additive.assembly import assembled
from obverse.training.additive.fitting import Additive, named_pairs, tabulated_features
from obverse.training.additive.scorecard import require_binnable, with_bins
from obverse.training.data.dataset import Dataset, sampled
from obverse.training.methods.logistic import require_weights
from obverse.training.methods.straight import NAIVE, PLAIN, Straight
from obverse.training.methods.straight_labels import StraightLabels
from obverse.training.monotone import directions
from obverse.training.pruning import to_single_precision
from obverse.training.settings import BlendSettings
from obverse.training.tuning.folds import Fold
from obverse.training.tuning.out_of_fold import OutOfFold, Tuning, split_shift
from obverse.training.tuning.stacking import stacking_weights

_LARGE = 100_000  # weights, from which single precision is worth its halving of the file
_FEW_PARAMETERS = 150  # whose whole Hessian takes 180 kB
_CURVATURE_ROWS = 30_000
_ADDITIVE, _PAIRED = 3, 4  # after the straight members


@dataclass(eq=False)
class Members:
    """The members, for one set of training rows. Each is fitted when it is asked for."""

    data: Dataset
    settings: BlendSettings
    monotone: dict[str, int]
    straight: Straight

    @classmethod
    def of(cls, data: Dataset, families: Families, settings: BlendSettings) -> "Members":
        monotone = directions(settings.monotone, settings.positive, data.classes, data.schema)
        kind = StraightLabels if data.link.is_multilabel else Straight
        straight = kind.of(data, families, monotone)
        named_pairs(settings.named_pairs, straight.encoder)  # only to refuse a bad name
        if settings.bins:
            require_binnable(data, straight.encoder)
        return cls(data, settings, monotone, straight)

    @property
    def encoder(self) -> Encoder:
        return self.straight.encoder

    @property
    def count(self) -> int:
        """Only numbers and categories bend, and the search for pairs takes two of them."""
        if self.settings.bins:  # naive Bayes and logistic regression, both over the bins
            return 2
        columns = sum(len(one.columns) for one in tabulated_features(self.encoder))
        searches = columns > 1 and self.settings.most_pairs > 0
        return 3 + (columns > 0) + searches

    def fit(
        self, members: Sequence[int]
    ) -> tuple[Cells | None, Iterable[tuple[slice, list[Floats]]]]:
        """For some outputs at a time, each one's parameters.

        They are those of the families' terms, then of any cells, and then the bias.
        """
        least = NAIVE if self.settings.bins else _ADDITIVE
        tables = {member: self._tables(member) for member in members if member >= least}
        cells, width = tables[max(tables)].cells() if tables else None, self.encoder.width
        fitted = {
            member: one.naive_bayes() if member == NAIVE else one.fit.parameters()
            for member, one in tables.items()
        }
        both, rest = self.with_cells(cells), None
        if cells and max(tables) == self.count - 1 and self._has_other_features:
            rest = self.data.shards.map(both.batch)

        def fit_some(some: Straight) -> tuple[slice, list[Floats]]:
            found = []
            for member in track(members, "Fitting"):
                whole = np.zeros((both.width + 1, some.link.outputs))
                own = fitted[member][:, some.outputs] if member in tables else some.fit(member)
                first = width if member in tables else 0
                whole[first : first + len(own) - 1], whole[-1] = own[:-1], own[-1]
                found.append(whole)
            if rest is not None:
                found[-1] = some.beside_tables(both, rest, found[-1])
            return some.outputs, found

        return cells, self.straight.each(fit_some)

    def scores(self, table: Table) -> Floats:
        """[members, rows, outputs]"""
        cells, fits = self.fit(range(self.count))
        block = self.with_cells(cells).encode(table, CellNotices())
        return np.dstack([[block.times(one) for one in found] for _, found in fits])

    def with_cells(self, cells: Cells | None) -> Encoder:
        return Encoder((*self.encoder.features, cells)) if cells else self.encoder

    @cached_property
    def additive(self) -> Additive:
        additive = Additive.of_columns(self.data, self.encoder, self.monotone, self.settings.bins)
        if pairs := self.settings.named_pairs:
            additive.add_named_pairs(named_pairs(pairs, self.encoder))
        return additive

    @property
    def _has_other_features(self) -> bool:
        return len(tabulated_features(self.encoder)) < len(self.encoder.features)

    def _tables(self, member: int) -> Additive:
        tables = self.additive.copy()
        if member == _PAIRED:
            tables.add_best_pairs(self.settings.most_pairs)
        if member != NAIVE:
            tables.finish_on(self.data)
        return tables


@one_blas_thread()
def tune_blend(
    data: Dataset, families: Families, settings: BlendSettings, folds: list[Fold]
) -> Tuning:
    require_weights(families)
    scores = [
        Members.of(fold.training(data), families, settings).scores(fold.held(data))
        for fold in track(folds, "Holding out")
    ]
    out_of_fold = OutOfFold.of(data, folds, scores)
    blend = out_of_fold.shifted().held_out(_amounts)
    parents = {
        "nb": out_of_fold.only([NAIVE]).shifted().held_out(stacking_weights),
        "lr": out_of_fold.only([PLAIN]).shifted().held_out(stacking_weights),
    }
    figures = out_of_fold.scores({**parents, "blend": blend})
    return Tuning(_amounts(out_of_fold.shifted()), blend, figures)


def _amounts(out_of_fold: OutOfFold) -> Floats:
    """Naive Bayes comes free, but each logistic member that stays must be fitted again."""
    last = len(out_of_fold.evidence) - 1 - out_of_fold.is_shifted
    return stacking_weights(out_of_fold, costly=range(last, 0, -1))


@one_blas_thread()
def fit_blend(data: Dataset, families: Families, settings: BlendSettings, tuning: Tuning) -> Model:
    members = Members.of(data, families, settings)
    amounts, shift = split_shift(tuning.amounts, members.count)
    taken = np.flatnonzero(amounts)
    cells, fits = members.fit(taken.tolist())
    parameters = np.empty((members.with_cells(cells).width + 1, data.link.outputs))
    for outputs, found in fits:
        parameters[:, outputs] = members.straight.kept(np.tensordot(amounts[taken], found, 1))
    parameters[-1] += (1 + shift - amounts.sum()) * data.link.baseline(data.class_rows)
    encoder = members.encoder
    if cells:
        own, errors = slice(encoder.width, -1), None
        if not data.link.is_multilabel:  # whose errors differ as much as the labels' shares do
            errors = members.additive.errors(data.class_rows.sum())
        straight, weights = np.delete(parameters, own, axis=0), parameters[own]
        rows = len(members.additive.rows.labels)
        encoder, parameters = assembled(
            encoder, straight, cells, weights, errors, members.monotone, rows
        )
    elif settings.named_pairs:
        notice("The named pairs did not help on held-out rows, so the model has none.")
    if parameters.size > _LARGE and not members.monotone:
        to_single_precision(parameters)
    record = Record(data.class_rows, tuning.scores, _optimum(members, amounts, encoder, parameters))
    return with_bins(data.model(settings, families, encoder, parameters, record), data)


def _optimum(members: Members, amounts: Floats, encoder: Encoder, parameters: Floats) -> Optimum:
    """A prior to stand for the members together, and the curvature, for an update to start from."""
    straight = members.straight
    if encoder is straight.encoder:
        batches, scale = straight.batches, 1.0
    else:  # a sample will do, and spares encoding every row again
        some = members.data.of_rows(sampled(members.data.sample, _CURVATURE_ROWS))
        scale = members.data.class_rows.sum() / some.class_rows.sum()
        straight, batches = replace(straight, data=some), some.shards.map(encoder.batch)
    variance = np.full((encoder.width + 1, 1), np.inf)
    variance[: straight.encoder.width] = straight.variance(np.append(amounts, 0))[:-1]
    for feature, span in encoder.spans():
        if feature.is_derived:  # its weights may move by about as much again
            owners = feature.owners()
            squares = np.bincount(owners, (parameters[span] ** 2).mean(axis=1))
            variance[span, 0] = (squares / np.bincount(owners))[owners].astype(np.float32)
    if parameters.size <= _FEW_PARAMETERS:
        return Optimum(variance, hessian=scale * hessian(batches, parameters))
    return Optimum(variance, diagonal=(scale * diagonal(batches, parameters)).astype(np.float32))
