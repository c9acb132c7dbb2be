"""Two models on the same rows. Paired row by row, what both find hard cancels out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from obverse.analysis.evaluation.class_outcomes import Predictions
from obverse.analysis.evaluation.label_outcomes import CrossProducts, LabelCounts
from obverse.analysis.evaluation.outcomes import as_count
from obverse.analysis.formatting import chance, count, spelled_interval
from obverse.analysis.result import Grid, Section
from obverse.arrays import Codes, Flags, Floats
from obverse.errors import DataError, counted, listed, notice, percent
from obverse.model.model import Model
from obverse.model.ranking import Interval, delong, mean_and_variance, normal_interval, placements
from obverse.tables.labels import paired_classes

_MOST_LISTED, _SHOWN = 10_000, 8
_LOSSES = {"mean_cost": "mean cost", "log_loss": "log loss"}
_SHARES = {"accuracy": "accuracy", "precision_at_1": "precision at 1"}
_TITLES = _LOSSES | _SHARES | {"auc": "AUC", "micro_f1": "micro-F1"}


@dataclass(frozen=True)
class Difference:
    measure: str  # "mean_cost", "auc", "log_loss", "accuracy", "micro_f1" or "precision_at_1"
    this: float
    other: float
    difference: float  # this − other
    interval: Interval | None
    better: str | None  # "this" or "other", unless the interval holds 0

    def cells(self) -> tuple[str, ...]:
        is_share = self.measure in _SHARES
        is_slight = self.measure == "log_loss" and self.this < 0.1  # as a mean over many labels is
        form = ".1%" if is_share else ".4f" if is_slight else ",.3f"
        spell = f"{{:+{form}}}".format
        return (
            _TITLES[self.measure],
            *(percent(one) if is_share else format(one, form) for one in (self.this, self.other)),
            spell(self.difference),
            spelled_interval(self.interval, spell),
            self.better or "",
        )


@dataclass(frozen=True)
class ChangedRow:
    source: str  # its file
    row: int
    truth: str
    prediction: str
    probability: float
    other_prediction: str
    other_probability: float


@dataclass(frozen=True)
class Against:
    differences: tuple[Difference, ...]

    def sections(self) -> list[Section]:
        verdicts = [
            f"{who} is better in {', '.join(titles)}."
            for side, who in (("this", "This model"), ("other", "The other model"))
            if (titles := [_TITLES[one.measure] for one in self.differences if one.better == side])
        ]
        header = "", "this", "other", "difference", "95% interval", "better"
        return [
            " ".join(verdicts) or "On these rows neither model is clearly better.",
            Grid(header, [one.cells() for one in self.differences], "<>>>><"),
        ]


@dataclass(frozen=True)
class AgainstWithChanges(Against):
    """Where a row has one answer, the rows on which the models disagree can be listed."""

    changed: float  # rows that get another answer
    only_this_right: float
    only_other_right: float
    changed_rows: tuple[ChangedRow, ...]  # those of which both models are surest first

    def sections(self) -> list[Section]:
        sections = super().sections()
        if not self.changed:
            return [*sections, "They give every row the same answer."]
        several = len({one.source for one in self.changed_rows}) > 1
        lines = [
            (
                f"{one.source}, " * several + str(one.row),
                one.truth,
                f"{one.prediction} ({chance(one.probability)})",
                f"{one.other_prediction} ({chance(one.other_probability)})",
            )
            for one in self.changed_rows[:_SHOWN]
        ]
        return [
            *sections,
            f"They answer {counted(self.changed, 'row')} differently. This model is right on "
            f"{count(self.only_this_right)}, and the other on {count(self.only_other_right)}."
            + f" The JSON lists {len(self.changed_rows):,}."
            * (len(self.changed_rows) > _SHOWN),
            Grid(("row", "true class", "this", "other"), lines, "<<<<"),
        ]


def compare_labels(model: Model, ours: LabelCounts, other: Model, theirs: LabelCounts) -> Against:
    measures = ["micro_f1", "precision_at_1"]
    places = paired_classes(other.classes_, model.classes_)
    if (places < 0).all():
        raise DataError(
            f"The models have no label in common. The other has {listed(other.class_names)}. "
            "Compare models of one target."
        )
    if len(model.classes_) == len(places) == (places >= 0).sum():
        measures.append("log_loss")
    else:
        notice("The two models' labels differ, so their log losses are not compared.")
    own, rival, both = (
        CrossProducts.of(counts, ours.sample_weight)
        for counts in (ours.counts, theirs.counts, np.hstack([ours.counts, theirs.counts]))
    )
    differences = []
    for measure in measures:
        this, that = own.value(measure), rival.value(measure)
        if this is not None and that is not None:
            influence = np.append(own.influence(measure), -rival.influence(measure))
            interval = both.around(this - that, influence)
            differences.append(_difference(measure, this, that, interval=interval))
    return Against(tuple(differences))


def compare_classes(model: Model, ours: Predictions, other: Model, theirs: Predictions) -> Against:
    places = paired_classes(other.classes_, model.classes_)  # of the other's classes among ours
    known = ours.known & theirs.known
    if not known.any():
        raise DataError(
            f"No row has a class of both models. The other has {listed(other.class_names)}. "
            "Compare models of one target."
        )
    if not len(model.classes_) == len(places) == (places >= 0).sum():
        notice("The two models' classes differ. Log loss is compared on rows of those in both.")
    weights, changed = ours.sample_weight, ours.answers != places[theirs.answers]
    right, other_right = ours.right, theirs.right
    differences = _on_known(model, ours.take(known), other, theirs.take(known), places)
    return AgainstWithChanges(
        differences=(*differences, _accuracy(right, other_right, weights)),
        changed=as_count(float(weights @ changed)),
        only_this_right=as_count(float(weights @ (right & ~other_right))),
        only_other_right=as_count(float(weights @ (other_right & ~right))),
        changed_rows=tuple(_changed_rows(model, ours.take(changed), other, theirs.take(changed))),
    )


def _on_known(
    model: Model, ours: Predictions, other: Model, theirs: Predictions, places: Codes
) -> Iterator[Difference]:
    """Both models' mistakes are priced at this one's costs."""
    weights, hits = ours.sample_weight, ours.truths == model.positive
    if (cost := model.decision.cost) is not None and (places >= 0).all():
        costs = cost[ours.truths, ours.answers], cost[ours.truths, places[theirs.answers]]
        yield _means("mean_cost", *costs, weights)
    if other.positive is not None and hits.any() and not hits.all():
        same_way = 1 if places[other.positive] == model.positive else -1
        scores = ours.of_positive, same_way * theirs.of_positive
        own, rival = (placements(one, hits, weights) for one in scores)
        aucs = (delong(one, hits, weights)[0] for one in (own, rival))
        yield _difference("auc", *aucs, interval=delong(own - rival, hits, weights)[1])
    yield _means("log_loss", ours.losses, theirs.losses, weights)


def _means(measure: str, ours: Floats, theirs: Floats, weights: Floats) -> Difference:
    means = (float(np.average(one, weights=weights)) for one in (ours, theirs))
    interval = normal_interval(*mean_and_variance(ours - theirs, weights))
    return _difference(measure, *means, interval=interval)


def _accuracy(ours: Flags, theirs: Flags, weights: Floats) -> Difference:
    """Half a row more in each of the four cells makes the interval hold where few rows differ
    (Agresti and Min 2005).
    """
    won, lost = (float(weights @ one) + 0.5 for one in (ours & ~theirs, theirs & ~ours))
    rows = float(weights.sum()) + 2
    interval = normal_interval(
        (won - lost) / rows, (won + lost - (won - lost) ** 2 / rows) / rows**2
    )
    shares = (float(np.average(one, weights=weights)) for one in (ours, theirs))
    return _difference("accuracy", *shares, interval=interval)


def _difference(measure: str, *both: float, interval: Interval | None) -> Difference:
    (this, other), better = both, None
    if interval and not interval[0] <= 0 <= interval[1]:
        better = "this" if (this > other) == (measure not in _LOSSES) else "other"
    return Difference(measure, this, other, this - other, interval, better)


def _changed_rows(
    model: Model, ours: Predictions, other: Model, theirs: Predictions
) -> Iterator[ChangedRow]:
    for at in np.argsort(-ours.of_answer * theirs.of_answer, kind="stable")[:_MOST_LISTED]:
        yield ChangedRow(
            source=ours.sources[at],
            row=int(ours.row_numbers[at]),
            truth=ours.labels[at],
            prediction=model.class_names[ours.answers[at]],
            probability=float(ours.of_answer[at]),
            other_prediction=other.class_names[theirs.answers[at]],
            other_probability=float(theirs.of_answer[at]),
        )
