"""The verdict on unlabelled rows: which columns have changed, and what that does to the answers."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obverse.analysis.class_shares import estimated_shares
from obverse.analysis.drift.columns import compared_columns
from obverse.analysis.formatting import chance, signed
from obverse.analysis.pieces import each_piece, piece_cuts
from obverse.analysis.result import Grid, Result, Section
from obverse.arrays import Floats
from obverse.errors import DataError, ObverseWarning, counted, listed, notice, percent
from obverse.metrics import Z_95, wilson_interval
from obverse.model.familiarity import LEAST, Familiarity
from obverse.model.model import Model, as_model
from obverse.tables.table import CellNotices, Table

_LEAST_PSI = 0.1  # the customary bound of a population that is stable
_RISK = 0.005  # that chance alone puts some column over it
_SOME_UNFAMILIAR, _MANY_UNFAMILIAR = 0.1, 0.5  # shares that are never remarkable, and always
_FEW_ROWS = 50
_SHOWN = 12
_GUESSES = "Both are estimates. Only labels can tell whether either assumption is right."


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    drifted: bool
    psi: float | None  # the population stability index
    shift: float | None  # what its change adds to the mean log odds of the class `towards`
    towards: str | None
    change: str  # the plainest difference, in words
    new: tuple[str, ...]  # the commonest words or levels that the model lacks


@dataclass(frozen=True)
class ClassShare:
    label: str
    share: float  # estimated, as if nothing but the shares had changed
    training_share: float
    margin: float  # about how far apart chance alone puts the two, 19 times in 20
    expected_share: float  # the mean probability, as if like rows still had like labels


@dataclass(frozen=True, repr=False)
class Drift(Result):
    rows: int
    drifted: bool
    verdict: str
    unfamiliar: float  # the share of the rows
    columns: tuple[ColumnDrift, ...]  # those that drifted first, and the most changed first
    classes: tuple[ClassShare, ...]  # the most changed first

    def sections(self) -> list[Section]:
        shown = self.columns[: max(_SHOWN, sum(one.drifted for one in self.columns))]
        columns = [
            (
                one.column,
                "drifted" * one.drifted,
                "-" if one.psi is None else f"{one.psi:.2f}",
                "-" if one.shift is None else f"{signed(one.shift)} {one.towards}",
                one.change,
            )
            for one in shown
        ]
        title = _title("column", len(shown), len(self.columns), "columns")
        classes = [
            (
                one.label,
                percent(one.training_share),
                chance(one.expected_share),
                f"{chance(one.share)} ±{one.margin:.1%}",
            )
            for one in self.classes[: _SHOWN // 2]
        ]
        of_classes = _title("class", len(classes), len(self.classes), "classes")
        header = of_classes, "in training", "if the model holds", "if only the shares changed"
        return [
            self.verdict,
            *[Grid((title, "", "PSI", "log odds", "change"), columns, "<<><<")] * bool(columns),
            *(f"New in {one.column}: {listed(one.new, 10)}" for one in shown if one.new),
            *((Grid(header, classes, "<>>>"), _GUESSES) if classes else ()),
        ]


def _title(one: str, shown: int, total: int, many: str) -> str:
    return one if shown == total else f"{shown} of {total:,} {many}"


def drift(model: Any, X: Any, *, offset: Any = None) -> Drift:
    """Whether rows without labels are still like those that the model was trained on.

    A column has drifted if its population stability index is over 0.1, by more than chance.
    The rows have if any column has, or if too many are unfamiliar.
    """
    model = as_model(model)
    table = model.table(X, offset)
    if not table.rows:
        raise DataError(f"{table.source or 'X'} has no rows to compare.")
    shifts = _score_shifts(model, table)  # first, as it refuses what cannot be read
    compared, columns = list(compared_columns(model, table)), []
    for name, distance, change, new in compared:
        psi, place = None if distance is None else distance.psi, shifts[name].argmax()
        clear = distance is not None and distance.p_value < _RISK / len(compared)
        moved = (float(shifts[name][place]), model.class_names[place])
        # Weighted classes have distorted the averages that a shift is measured from.
        shift, towards = moved if model.record.class_factors is None else (None, None)
        drifted = clear and (psi or 0) > _LEAST_PSI
        columns.append(ColumnDrift(name, drifted, psi, shift, towards, change, new))
    columns.sort(key=lambda one: (not one.drifted, -(one.psi or 0)))
    unfamiliar = _unfamiliar_rows(model, table)
    too_many = wilson_interval(unfamiliar, table.rows)[0] > _most_unfamiliar(model)
    changed = [one.column for one in columns if one.drifted]
    _warn_of_limits(model, table, columns)
    return Drift(
        rows=table.rows,
        drifted=bool(changed or too_many),
        verdict=_verdict(changed, too_many, unfamiliar, table.rows),
        unfamiliar=unfamiliar / table.rows,
        columns=tuple(columns),
        classes=() if model.link.is_multilabel else _class_shares(model, table),
    )


def _verdict(changed: list[str], too_many: bool, unfamiliar: int, rows: int) -> str:
    strange = [f"{percent(unfamiliar / rows)} of them are unfamiliar"] * bool(unfamiliar)
    if not changed and not too_many:
        return ". ".join([f"No drift was found in {counted(rows, 'row')}", *strange]) + "."
    where = [f"{listed(changed)} {'has' if len(changed) == 1 else 'have'} changed"] * bool(changed)
    return (
        f"These {counted(rows, 'row')} have drifted from the training rows: "
        f"{', and '.join(where + strange)}. Check their source, and label some to evaluate."
    )


def _most_unfamiliar(model: Model) -> float:
    """Twice the usual odds. Only a model with a precision has measured those."""
    familiarity = model.decision.familiarity
    if familiarity is None or not familiarity.threshold:
        return _MANY_UNFAMILIAR
    return max(_SOME_UNFAMILIAR, 2 * familiarity.usual / (1 + familiarity.usual))


def _unfamiliar_rows(model: Model, table: Table) -> int:
    """Those that `predict` calls so. A model without a precision has its profile's word for it."""
    familiarity, profile = model.decision.familiarity, model.record.profile
    if familiarity is None or not familiarity.threshold:
        familiarity = profile.familiarity if profile else Familiarity(LEAST)
    reviewer = replace(model.reviewer, familiarity=familiarity)

    def count(rows: slice, probabilities: Floats) -> int:
        scores = reviewer.scores(table.take(rows), probabilities)
        return int(np.count_nonzero(scores < reviewer.least))

    return sum(each_piece(model, table, count, CellNotices()))


def _score_shifts(model: Model, table: Table) -> dict[str, Floats]:
    """By column, w·(mean φ − its training average) for each class. A pair's goes half to each."""
    notices, gaps = CellNotices(), -model.encoder.average()[:, None]
    for rows in piece_cuts(model, table):
        block = model.encoder.encode(table.take(rows), notices)
        gaps += block.transposed(np.full((block.rows, 1), 1 / table.rows))
    notices.give_notice()
    shifts: dict[str, Floats] = defaultdict(lambda: np.zeros(len(model.classes_)))
    for feature, span in model.encoder.spans():
        if feature.is_bag and feature.holds != "text":
            continue
        effects = feature.effects()
        scores = np.zeros((len(effects), model.link.outputs))
        np.add.at(scores, feature.owners(), gaps[span] * model.weights[span])
        names = dict(zip(feature.columns.positions.tolist(), feature.columns, strict=True))
        for positions, own in zip(effects, model.against_the_rest(scores), strict=True):
            for position in positions:
                shifts[names[position]] += own / len(positions)
    if offset := model.encoder.offset:
        gap = offset.scores(table, CellNotices()).mean() - offset.sign * offset.mean
        shifts[offset.column] += model.against_the_rest(np.full((1, 1), gap))[0]
    return shifts


def _class_shares(model: Model, table: Table) -> tuple[ClassShare, ...]:
    # The cells have had their notices.
    with warnings.catch_warnings(action="ignore", category=ObverseWarning):
        now = estimated_shares(model, table)
    was = model.record.given_rows / model.record.rows
    if model.record.class_factors is not None and model.record.calibrated_prior is None:
        model = model.with_class_prior(was)  # its own probabilities are not those of real rows
    # A share comes from the mean probability, which it moves little if probabilities vary little.
    powers = each_piece(model, table, lambda _, p: np.array([p, p**2]).sum(axis=1), CellNotices())
    mean, square = sum(powers, np.zeros((2, len(was)))) / table.rows
    error = np.sqrt(1 / table.rows + 1 / model.record.rows)
    std = np.sqrt(np.maximum(square - mean**2, LEAST))
    margins = np.minimum(1, Z_95 * error * mean * (1 - mean) / std)
    shares = map(ClassShare, model.class_names, *np.array([now, was, margins, mean]).tolist())
    return tuple(sorted(shares, key=lambda one: -round(abs(one.share - one.training_share), 9)))


def _warn_of_limits(model: Model, table: Table, columns: list[ColumnDrift]) -> None:
    if table.rows < _FEW_ROWS:
        notice(f"Only a large change can show in {counted(table.rows, 'row')}.")
    judged = {one.column for one in columns if one.psi is not None}
    if others := {name for one in model.families for name in one.columns} - judged:
        notice(f"The model keeps too little of {listed(sorted(others), 3)} to tell of drift there.")
    profile = model.record.profile
    if profile is None:
        notice(
            "The model has no histograms, as it is old, merged, pruned or has forgotten rows. So "
            "its columns are compared by their means. Train it again for more."
        )
    has_own = profile is not None and (profile.level_shares is not None or not model.encoder.levels)
    if model.record.class_factors is not None and not has_own:
        notice("The model remembers its rows as class_weight weighed them, so drift is overstated.")
