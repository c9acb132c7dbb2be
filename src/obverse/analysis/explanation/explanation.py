"""What a model has learned, and why it gives a row its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from obverse.analysis.explanation.contributions import LEAST_AMOUNT
from obverse.analysis.explanation.effects import ColumnEffect, column_effects, flags_of, moved_most
from obverse.analysis.explanation.explained_rows import ExplainedLabels, ExplainedRow, explain_rows
from obverse.analysis.explanation.nb_parameters import ParameterTable, parameter_table
from obverse.analysis.explanation.pairs import PairEffect, pair_effects
from obverse.analysis.explanation.small_maps import in_words, small_map
from obverse.analysis.explanation.top_features import ClassMarks, Mark, class_marks
from obverse.analysis.formatting import METHOD_NAMES, per, signed, with_unit
from obverse.analysis.inference.coefficients import CoefficientTable, coefficient_table
from obverse.analysis.result import Grid, Result, Section
from obverse.arrays import Flags, Floats
from obverse.errors import DataError, SettingError, counted, listed
from obverse.features.typical import round_step
from obverse.metrics import Z_95
from obverse.model.model import Model, as_model
from obverse.model.thresholds import Thresholds
from obverse.tables.date_parts import TREND
from obverse.tables.labels import find_class
from obverse.tables.table import Table

_BOUNDARIES = {
    "linear in x": "The log odds are linear in x, so the boundary between two classes is straight.",
    "linear in φ(x)": "The log odds are linear in φ(x) but not in x, so the boundary bends.",
    "neither": "The log odds are linear neither in x nor in φ(x), so the boundary is free-form.",
}
_HOW_TO_READ = "A plus favours {}. The baseline is for average columns and no words."
_ONE_IN_FULL = "Each has its own log odds, and --towards LABEL explains one in full."
_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 25
_SHOWN_PAIRS, _DRAWN_PAIRS = 10, 3
_SHOWN_CLASSES, _SHOWN_LABELS = 200, 40


@dataclass(frozen=True, repr=False)
class RowExplanation(Result):
    boundary: str
    rows: tuple[ExplainedRow | ExplainedLabels, ...]
    towards: str | None = None  # the class that was named

    def sections(self) -> list[Section]:
        sections: list[Section] = []
        for row in self.rows[:_SHOWN_ROWS]:
            sections += row.sections(f"Row {row.row}: " if len(self.rows) > 1 else "")
        if len(self.rows) > _SHOWN_ROWS:
            sections.append(f"`rows` holds all {len(self.rows):,}.")
        usual = "the answer" if isinstance(self.rows[0], ExplainedRow) else "the label"
        return [*sections, _HOW_TO_READ.format(self.towards or usual)]


@dataclass(frozen=True, repr=False)
class ModelExplanation(Result):
    method: str
    boundary: str
    positive: str | None  # which of two classes the weights speak for
    classes: tuple[ClassMarks, ...]
    columns: tuple[ColumnEffect, ...]  # the most important first
    coefficients: CoefficientTable | None  # for logistic regression with numbers or categories
    parameters: ParameterTable | None  # for naive Bayes
    pairs: tuple[PairEffect, ...] = ()  # the most important first
    thresholds: dict[str, float] | None = None  # where a row may have several labels

    def sections(self) -> list[Section]:
        method = METHOD_NAMES[self.method]
        summary = f"{counted(len(self.classes), 'class', 'classes')}. {_BOUNDARIES[self.boundary]}"
        if self.thresholds:
            summary = f"{counted(len(self.classes), 'label')}. {_ONE_IN_FULL}"
        sections: list[Section] = [f"{method[0].upper()}{method[1:]}, {summary}", *self._marks()]
        if len(self.columns) > 1 or self.columns[0].values:
            sections += self._columns()
        if self.pairs:
            sections += self._pairs()
        table = self.coefficients or self.parameters
        return sections + (table.sections() if table else [])

    def _marks(self) -> list[Section]:
        sections: list[Section] = []
        shown, kind = self.classes[:_SHOWN_CLASSES], "class"
        if self.thresholds:
            shown = tuple(sorted(self.classes, key=lambda one: -one.share))[:_SHOWN_LABELS]
            kind = "label, the commonest first"
        if any(one.words for one in shown):
            main = next((one.column for one in self.columns if one.kind == "text"), "")
            most = 10 if len(shown) <= 10 else 6
            rows = [(one.label, _listed(one.words[:most], main)) for one in shown]
            sections.append(Grid((kind, "marked by"), rows, "<<"))
        if rows := [(one.label, listed) for one in shown if (listed := _main_values(one))]:
            title = "also by" if sections else "marked by"
            title += ", with the other columns held fixed" * (self.method != "nb")
            sections.append(Grid((kind, title), rows, "<<"))
        hidden = len(shown) < len(self.classes)
        return sections + [f"The JSON has all {len(self.classes):,}."] * hidden

    def _columns(self) -> list[Section]:
        shown = self.columns[:_SHOWN_COLUMNS]
        rows = [(one.column, f"{one.importance:.2f}", _trend(one, self.positive)) for one in shown]
        of = f"the {'label' if self.thresholds else 'class'} that it moves most"
        of = f"the log odds of {self.positive}" if self.positive else of
        grid = Grid(("column", "importance", f"effect on {of}"), rows, "<><")
        meaning = "Importance estimates the standard deviation of a column's effect"
        meaning += "." if self.method == "nb" else ", with the others held fixed."
        if (table := self.coefficients) and table.redundant and table.fit.kind != "penalised":
            meaning += " A redundant term's effect goes to those that it follows from."
        if table and table.conditions:
            meaning += (
                f" The effects of {listed(table.conditions)} are averages, which leave out their "
                "pairs: see the terms with × below."
            )
        hidden = len(self.columns) > len(shown)
        return [grid, meaning + f" These are the top {len(shown)}." * hidden]

    def _pairs(self) -> list[Section]:
        shown = self.pairs[:_SHOWN_PAIRS]
        labelled = [(one, self.positive or next(iter(one.contributions))) for one in shown]
        rows = [
            (
                one.column,
                f"{one.importance:.2f}",
                f"{label}: " * (self.positive is None) + in_words(one, label),
            )
            for one, label in labelled
        ]
        meaning = "A pair adds to its two columns' own effects. The main ones are drawn below."
        meaning += f" The JSON has all {len(self.pairs)}." * (len(shown) < len(self.pairs))
        sections: list[Section] = [Grid(("pair", "importance", "adds most"), rows, "<><"), meaning]
        for one, label in labelled[:_DRAWN_PAIRS]:
            sections += [f"{one.column}, in log odds of {label}:", small_map(one, label)]
        return sections


def explain(
    model: Any, X: Any = None, *, towards: Any = None, offset: Any = None
) -> ModelExplanation | RowExplanation:
    """What marks each class and how much each column matters, or with X the reasons for each row.

    A row's baseline and contributions add up to the log odds of its answer against the runner-up.
    With `towards` they are that class's log odds in every row, whatever the answer.
    Of several labels, each has its own log odds, and `towards` without X explains one in full.
    """
    model = as_model(model)
    if X is not None:
        return explain_table(model, model.table(X, offset), towards)
    if towards is not None and model.link.is_multilabel:
        model, towards = model.for_label(towards), None
    for name, value in {"towards": towards, "offset": offset}.items():
        if value is not None:
            raise SettingError(f"{name} is for the reasons of rows. Give X too, or leave it out.")
    return explain_model(model)


def explain_model(model: Model, table: Table | None = None) -> ModelExplanation:
    """With a table, effects and importances are taken over its rows."""
    effects, positive, thresholds = column_effects(model, table), model.positive, None
    if isinstance(model.decision, Thresholds):
        thresholds = dict(zip(model.class_names, model.decision.thresholds.tolist(), strict=True))
    return ModelExplanation(
        method=model.method,
        boundary=model.boundary,
        positive=None if positive is None else model.class_names[positive],
        classes=class_marks(model, effects),
        columns=effects,
        coefficients=coefficient_table(model) if model.method == "lr" and not thresholds else None,
        parameters=parameter_table(model) if model.method == "nb" and not thresholds else None,
        pairs=pair_effects(model, table, flags=flags_of(effects)),
        thresholds=thresholds,
    )


def explain_table(model: Model, table: Table, towards: Any = None) -> RowExplanation:
    if not table.rows:
        raise DataError("There are no rows to explain.")
    rows = explain_rows(model, table, towards)
    if towards is not None:
        towards = model.class_names[find_class(towards, model.classes_, "towards")]
    return RowExplanation(model.boundary, rows, towards)


def _listed(words: Sequence[Mark], main: str) -> str:
    """Words from any text but the main one say where they are from."""
    return ", ".join(one.label + f" (in {one.column})" * (one.column != main) for one in words)


def _main_values(marks: ClassMarks, most: int = 4) -> str:
    """Beside words, a value must be worth mentioning."""
    least = marks.words[0].weight / 5 if marks.words else 0
    return ", ".join([one.label for one in marks.values if one.weight > least][:most])


def _trend(effect: ColumnEffect, positive: str | None) -> str:
    """An effect curve in a few words."""
    if not effect.contributions or len(effect.values) < 2 or effect.importance < LEAST_AMOUNT:
        return ""
    label = positive or moved_most(effect)[0]
    shares, curve = np.array(effect.shares), np.array(effect.contributions[label])
    if effect.kind == "category":
        trend = _extreme_levels(effect, shares, curve)
    else:
        trend = _shape(effect, shares, curve)
    errors = effect.standard_errors
    if errors and (np.abs(curve) < Z_95 * np.array(errors[label])).all():
        trend += ", which could be chance"
    if (blank := effect.blank) and blank.contributions:
        [amount] = blank.contributions[label]
        if abs(amount) >= LEAST_AMOUNT and _matter(
            effect, np.array(blank.shares), np.array(amount)
        ):
            trend += f"; {signed(amount)} for a blank"
    return trend if positive else f"{label}: {trend}"


def _matter(effect: ColumnEffect, shares: Floats, amounts: Floats) -> Flags:
    """A value that hardly occurs may have any weight. It counts if it is much of the variance."""
    return (shares >= 0.01) | (shares * amounts**2 >= effect.importance**2 / 10)


def _extreme_levels(effect: ColumnEffect, shares: Floats, curve: Floats) -> str:
    common = np.flatnonzero(_matter(effect, shares, curve))
    if len(common) < 2:
        common = np.argsort(-shares, kind="stable")[:20]
    ends = common[curve[common].argmax()], common[curve[common].argmin()]
    return ", ".join(f"{signed(curve[at])} for {effect.values[at] or 'a blank'}" for at in ends)


def _shape(effect: ColumnEffect, shares: Floats, curve: Floats) -> str:
    values = np.array(effect.values)
    slopes = np.diff(curve) / np.diff(values)
    if np.allclose(slopes, slopes[0], rtol=1e-3, atol=0):
        mean = np.average(values, weights=shares)
        step = round_step(np.sqrt(np.average((values - mean) ** 2, weights=shares)))
        return f"{signed(slopes[0] * step)} {per(step, effect.unit)}"
    hump, dip = curve.max() - curve[[0, -1]].max(), curve[[0, -1]].min() - curve.min()
    at = int(curve.argmax() if hump > dip else curve.argmin())
    if max(hump, dip) < np.ptp(curve) / 4 or min(shares[:at].sum(), shares[at + 1 :].sum()) < 0.05:
        way = np.sign(np.cov(values, curve, aweights=shares, ddof=0)[0, 1])
        steady = (way * np.diff(curve) > -np.ptp(curve) / 10).all() and not max(hump, dip)
        return "mostly " * (not steady) + ("rises" if way > 0 else "falls")
    turn = values[at]
    place = with_unit(turn, effect.unit, 3)
    if effect.column.endswith(f"({TREND})"):
        place = str(np.datetime64(round(turn), "D"))
    return f"rises until {place}, then falls" if hump > dip else f"falls until {place}, then rises"
