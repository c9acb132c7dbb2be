"""Labelled rows to train on, wherever they live."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from obverse.arrays import Codes, Floats, Indices
from obverse.errors import DataError, SettingError, counted, listed, notice
from obverse.families.family import class_columns
from obverse.families.statistics import Families, Statistics, TermLimit, build_encoder, gather
from obverse.features.encoder import Encoder
from obverse.files.values.labels import in_order, joined_labels
from obverse.links.link import Link, total_rows
from obverse.model.model import Model
from obverse.model.record import Record
from obverse.model.thresholds import default_decision
from obverse.parallel.shards import InMemory, Shards
from obverse.parallel.viewed import Viewed
from obverse.tables.inputs import as_table, schema_of
from obverse.tables.labels import (
    Classes,
    Labelled,
    find_class,
    find_classes,
    joined_classes,
    label_rows,
    paired_classes,
)
from obverse.tables.limits import MOST_CLASSES
from obverse.tables.metadata import NO_METADATA, RowMetadata
from obverse.tables.schema import LabelFormat, Schema
from obverse.tables.table import spelled
from obverse.training.data.budget import Budget
from obverse.training.settings import Settings


@dataclass(frozen=True, eq=False)
class Dataset:
    shards: Shards[Labelled]
    # Rows in memory, on which families and settings are chosen: all of them, if they fit.
    sample: Labelled
    classes: Classes
    class_rows: Floats
    schema: Schema
    unlabelled: Any = None  # more rows like X, for naive Bayes to learn from
    term_limit: TermLimit | None = None
    budget: Budget | None = None
    piece_rows: int | None = None  # the most in a piece, where memory is tight

    @classmethod
    def of(cls, rows: Labelled, classes: Classes, schema: Schema) -> "Dataset":
        """Rows that are all in memory."""
        return cls(InMemory(rows.pieces()), rows, classes, rows.class_rows(), schema)

    @property
    def link(self) -> Link:
        return self.sample.link

    @property
    def in_memory(self) -> bool:
        return isinstance(self.shards, InMemory)

    def of_rows(self, rows: Labelled) -> "Dataset":
        """Other rows of the same classes and columns, such as a fold's."""
        shards = InMemory([rows.take(cut) for cut in rows.table.cuts(self.piece_rows)])
        return replace(self, shards=shards, sample=rows, class_rows=rows.class_rows())

    def statistics(self, families: Families) -> Statistics:
        return gather(families, self.shards, self.term_limit)

    def encoder(self, families: Families) -> Encoder:
        return build_encoder(families, gather(families, self.shards, self.term_limit, pooled=True))

    def model(
        self,
        settings: Settings,
        families: Families,
        encoder: Encoder,
        parameters: Floats,
        record: Record,
    ) -> Model:
        given = settings.method, settings.stored(), self.classes, self.schema
        decision = default_decision(self.link)
        return Model(*given, families, encoder, parameters, record, decision=decision)

    def require_classes(self) -> None:
        where, labels = self._where_labels_are()
        if not len(self.classes):
            raise DataError(f"{where}no row has a label in {labels}, so there is nothing to learn.")
        if len(self.classes) < 2 and self.link.is_multilabel:
            raise DataError(
                f"{where}{labels} has only one label, {spelled(self.classes[0])!r}. "
                "Make it two classes, with a label such as 'other' for the rows that lack it."
            )
        if len(self.classes) < 2:
            raise DataError(
                f"{where}{labels} has only one class, {spelled(self.classes[0])!r}. "
                "A classifier needs rows of two classes or more."
            )
        self.require_few_classes()

    def require_few_classes(self) -> None:
        where, labels = self._where_labels_are()
        if len(self.classes) > MOST_CLASSES:
            raise DataError(
                f"{where}{labels} has {counted(len(self.classes), 'class', 'classes')}, and the "
                f"limit is {MOST_CLASSES:,}. Check that it holds the labels, or join rare ones."
            )

    def _where_labels_are(self) -> tuple[str, str]:
        source, target = self.sample.table.source, self.schema.target
        return f"{source}: " if source else "", repr(target) if target else "y"

    def mention_joined_labels(self) -> None:
        if self.schema.target is not None or self.link.is_multilabel:
            return  # a file's reader has done so
        if joined := joined_labels(list(map(spelled, self.classes)))[0]:
            notice(
                f"Labels such as {listed(joined[:3])} look like several joined, and each is taken "
                "as one class. To part them, give a list of labels for each row."
            )

    def over(self, classes: Classes) -> "Dataset":
        """The same rows, with their labels numbered among these classes, which may be more."""
        if np.array_equal(classes, self.classes):
            return replace(self, classes=classes)
        places = find_classes(self.classes, classes)
        relabel = partial(Labelled.relabelled, places=places, classes=len(classes))
        if 0 < len(self.classes) == len(set(places)):
            class_rows = rows_among(self.class_rows, paired_classes(classes, self.classes))
        else:  # no row has a label, or two spellings have become one class
            class_rows = Viewed(self.shards, relabel).sum(Labelled.class_rows)
        return replace(self._changed(relabel, class_rows), classes=classes)

    def as_multilabel(self) -> "Dataset":
        """Rows of one label each, for a model that takes several."""
        return self._changed(_flagged, without_and_with(self.class_rows, self.class_rows.sum()))

    def given_as(self, found: LabelFormat | None) -> "Dataset":
        """With the form of Python's several labels, for answers to take too."""
        if not self.link.is_multilabel:
            return self
        return replace(self, schema=replace(self.schema, label_format=found or LabelFormat()))

    def weighted(self, class_weight: str | Mapping[Any, float] | None) -> "Dataset":
        if class_weight is None:
            return self
        factors = class_factors(class_weight, self.classes, self.class_rows)
        return self._changed(partial(_reweighed, factors), self.class_rows * factors)

    def _changed(self, change: Callable[[Labelled], Labelled], class_rows: Floats) -> "Dataset":
        shards = self.shards.map(change) if self.in_memory else Viewed(self.shards, change)
        return replace(self, shards=shards, sample=change(self.sample), class_rows=class_rows)


def dataset_from(
    X: Any, y: Any, metadata: RowMetadata = NO_METADATA, schema: Schema | None = None
) -> Dataset:
    table = as_table(X, schema)
    if not table.rows:
        raise DataError(f"{table.source or 'X'} has no rows to learn from.")
    rows, classes = label_rows(table, y, metadata)
    return Dataset.of(rows.ranked(), classes, schema or schema_of(table))


def sampled(rows: Labelled, most: int) -> Labelled:
    return rows if rows.table.rows <= most else rows.take(sample_places(rows.table.rows, most))


def sample_places(count: int, most: int) -> Indices:
    """Seeded, since rows may come in any order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def ordered_classes(classes: Classes, schema: Schema) -> Classes:
    """As they sort, as scikit-learn expects. A file's are all strings, so its numbers by size."""
    columns = schema.label_format.columns if schema.label_format else ()
    if set(columns) == set(classes):
        return np.array(columns, classes.dtype)
    if schema.target is None or not isinstance(classes[0], str):
        return np.sort(classes)
    return np.array(in_order(classes), classes.dtype)


def all_classes(ours: Classes, theirs: Classes, schema: Schema) -> Classes:
    """A model's classes, with any new ones in the order that retraining would give."""
    joined = joined_classes(ours, theirs)
    return ours if len(joined) == len(ours) else ordered_classes(joined, schema)


def class_factors(
    class_weight: str | Mapping[Any, float], classes: Classes, rows: Floats
) -> Floats:
    if isinstance(class_weight, str):
        return rows.sum() / (len(classes) * rows)  # "balanced": every class weighs the same
    factors = np.ones(len(classes))
    for label, factor in class_weight.items():
        if not isinstance(factor, int | float | np.number) or not 0 < factor < np.inf:
            raise SettingError(f"class_weight gives {label!r} {factor!r}. Give a number above 0.")
        factors[find_class(label, classes, "class_weight")] = factor
    return factors


def _flagged(rows: Labelled) -> Labelled:
    return replace(rows, labels=rows.labels[:, None] == np.arange(rows.classes))


def without_and_with(having: Floats, total: float) -> Floats:
    """The `class_rows` of several labels, from the rows that have each."""
    return np.stack([(total - having).clip(0), having])


def rows_among(class_rows: Floats, places: Codes) -> Floats:
    """Those of the classes at these places. -1 is one that no row has."""
    among = class_columns(class_rows, places)
    if class_rows.ndim == 2:
        among[0, places < 0] = total_rows(class_rows)
    return among


def present_weights(class_weight: Any, classes: Classes) -> dict[Any, float] | None:
    """The user's class weights, without those of classes that have yet to come or have gone."""
    weights = dict(class_weight or {})
    return {one: weights[one] for one in weights if find_classes([one], classes)[0] >= 0} or None


def _reweighed(factors: Floats, rows: Labelled) -> Labelled:
    return rows.with_metadata(sample_weight=rows.sample_weight * factors[rows.labels])
