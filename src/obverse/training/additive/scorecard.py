"""What a blend with `bins` needs beside its cuts: its limits, and the rows in each bin."""

from dataclasses import replace

import numpy as np

from obverse.arrays import Floats
from obverse.errors import SettingError, listed
from obverse.families.family import class_columns
from obverse.features.axes import CutAxis
from obverse.features.cells import Cells
from obverse.features.encoder import Encoder
from obverse.model.bins import BinCounts, key_of, lookup_tables
from obverse.model.model import Model
from obverse.tables.labels import paired_classes
from obverse.training.additive.fitting import MOST_COLUMNS, class_counts, tabulated_features
from obverse.training.data.dataset import Dataset
from obverse.training.records import with_record


def require_binnable(data: Dataset, encoder: Encoder) -> None:
    if data.unlabelled is not None:
        raise SettingError("Bins are chosen and weighed by their labels. Leave out unlabelled.")
    if sum(len(one.columns) for one in encoder.features) > MOST_COLUMNS:
        raise SettingError(f"bins is for up to {MOST_COLUMNS} columns. Leave some out.")
    tabulated = tabulated_features(encoder)
    for feature in encoder.features:
        if feature not in tabulated or not feature.is_straight:
            raise SettingError(
                f"bins is for plain numbers, categories and dates, unlike {listed(feature.columns)}"
                f". Use --ignore {feature.columns.name(0)}, or the family gaussian-shared or "
                "categorical."
            )


def with_bins(model: Model, data: Dataset, earlier: Model | None = None) -> Model:
    """With these rows and any earlier ones counted by bin, and no slope for updates to move."""
    if not model.settings.get("bins"):
        return model
    tables = [table.axes for table in lookup_tables(model.encoder, model.parameters)]
    axes = [axis for own in tables for axis in own]
    places = [tuple(map(axes.index, own)) for own in tables]
    width = sum(np.prod([axis.size for axis in own]) for own in tables)
    cells = Cells.of(axes, places, np.zeros(width))
    batches = data.shards.map(Encoder((cells,)).batch)
    counts = cells.by_table(batches.sum(class_counts))
    if earlier is not None:
        classes = paired_classes(model.classes_, earlier.classes_)
        before = {key_of(one.axes): one for one in earlier.record.bins}
        for own, rows in zip(tables, counts, strict=True):
            rows += class_columns(before[key_of(own)].along(own), classes)
    optimum, notes = model.record.optimum, model.record.notes
    assert optimum is not None
    optimum = replace(optimum, variance=optimum.variance * _movable(model.encoder))
    uncut = [one for one, *pair in tables if not pair and isinstance(one, CutAxis) and one.size < 3]
    if uncut and earlier is None:
        names = listed(axis.column.title(0) for axis in uncut)
        notes += (f"Left as one bin, since no cut both helps and leaves enough rows: {names}.",)
    bins = tuple(map(BinCounts, tables, counts))
    return with_record(model, optimum=optimum, notes=notes, bins=bins)


def _movable(encoder: Encoder) -> Floats:
    movable = np.ones((encoder.width + 1, 1))
    for feature, span in encoder.family_spans():
        if (slopes := feature.rising_terms()) is not None:
            movable[span, 0] = ~slopes
    return movable
