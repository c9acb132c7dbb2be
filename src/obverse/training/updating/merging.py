"""Naive Bayes models trained apart, joined by adding their statistics."""

from collections.abc import Iterable
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from obverse.errors import DataError, SettingError, listed, notice
from obverse.families.family import class_columns
from obverse.families.statistics import Statistics
from obverse.model.model import Model, as_model
from obverse.tables.date_parts import MIXED_ZONES
from obverse.tables.labels import Classes, paired_classes
from obverse.training.data.dataset import all_classes
from obverse.training.decisions import carried_over
from obverse.training.methods.naive_bayes import model_from_statistics
from obverse.training.pruning import warn_if_oversized
from obverse.training.records import with_record
from obverse.training.settings import NaiveBayesSettings, settings_for
from obverse.training.updating.forgetting import require_exact
from obverse.training.updating.widening import over_the_same_indices

_MAY_DIFFER = ("family", "random_state")  # the families are compared as they came out


def merge(models: Iterable[Any]) -> Model:
    """The naive Bayes model of all the models' rows. Their words and classes may differ."""
    if not isinstance(models, Iterable):
        raise SettingError("Give the models to merge as a list.")
    parts = [as_model(model) for model in models]
    if not parts:
        raise SettingError("Give at least one model to merge.")
    for number, model in enumerate(parts, 1):
        require_exact(model, "be merged", f"Model {number}")
    parts = over_the_same_indices(parts)
    for number, model in enumerate(parts, 1):
        if difference := _difference(parts[0], model):
            raise DataError(f"Models 1 and {number} differ in {difference}. Train them alike.")
    classes = reduce(partial(all_classes, schema=parts[0].schema), (one.classes_ for one in parts))
    strictest = max(
        parts, key=lambda model: model.decision.review.threshold if model.decision.review else 0
    )
    if strictest.decision.review is not None:
        notice(
            "The strictest of the models' thresholds for review is kept. Check it with evaluate."
        )
    zones = {(one.columns.name(0), one.columns.zoned) for part in parts for one in part.families}
    for name in sorted(name for name, zoned in zones if zoned and (name, False) in zones):
        notice(MIXED_ZONES.format(repr(name)))
    statistics = reduce(add, (regrouped(model, classes) for model in parts))
    warn_if_oversized(merged := rebuilt(strictest, statistics, classes))
    return merged


def regrouped(model: Model, classes: Classes) -> Statistics:
    """The model's statistics, with room for classes that it lacks."""
    if model.statistics is None:
        raise DataError("The model was pruned, and its counts are gone. Train it again instead.")
    places = paired_classes(classes, model.classes_)
    if (places >= 0).sum() < len(model.classes_):
        raise DataError(
            f"Of the classes {listed(model.class_names)}, two are spellings of one class of "
            "another model. Train the models alike."
        )
    whole = np.array([len(model.classes_)] * model.link.is_multilabel, np.int32)
    return model.statistics.for_classes(np.append(places, whole))


def rebuilt(model: Model, statistics: Statistics, classes: Classes) -> Model:
    """A naive Bayes model like this one, from other statistics."""
    settings, old = settings_for("nb", model.settings), model.record
    assert isinstance(settings, NaiveBayesSettings)

    def fitted(statistics: Statistics, classes: Classes) -> Model:
        rest = model.schema, settings, old.inverse_temperature
        return model_from_statistics(statistics, model.families, classes, *rest)

    new = fitted(statistics, classes)
    keeps_shift = old.calibrated_prior is not None and np.array_equal(classes, model.classes_)
    if keeps_shift and model.statistics is not None:
        # The classes' shares stay those that `calibrate` found, whatever the new rows' are.
        plain, baseline = fitted(model.statistics, classes), new.link.baseline
        moved = baseline(new.class_prior) - baseline(plain.class_prior)
        new.parameters[-1] += model.bias - plain.bias - moved
    class_rows = new.record.class_rows
    if old.unlabelled_weight and model.statistics is not None:  # the record counts labelled rows
        unlabelled = model.statistics.class_rows - old.class_rows
        class_rows = class_rows - class_columns(unlabelled, paired_classes(classes, model.classes_))
    kept = {"pruned": old.pruned, "unlabelled_weight": old.unlabelled_weight}
    new = carried_over(model, with_record(new, class_rows=class_rows, **kept))
    return with_record(new, calibrated_prior=old.calibrated_prior) if keeps_shift else new


def _difference(ours: Model, theirs: Model) -> str | None:
    if ours.link.is_multilabel != theirs.link.is_multilabel:
        return "whether a row may have several labels"
    # With the defaults of any settings that are newer than a model.
    settings, others = (settings_for("nb", one.settings).stored() for one in (ours, theirs))
    for name, value in settings.items():
        if name not in _MAY_DIFFER and (other := others[name]) != value:
            return f"{name}: {value!r} and {other!r}"
    first, second = _families_by_column(ours), _families_by_column(theirs)
    for column in first | second:
        if first.get(column) != second.get(column):
            one, other = (families.get(column, "absent") for families in (first, second))
            return f"the column {column!r}: {one} and {other}"
    return None if list(first) == list(second) else "the order of their columns"


def _families_by_column(model: Model) -> dict[str, str]:
    return {
        family.columns.title(index): family.name + " and sparse" * getattr(family, "sparse", False)
        for family in model.families
        for index in range(len(family.columns))
    }
