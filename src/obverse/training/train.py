"""From a Dataset to a Model: choose the families, tune, fit, prune and decide."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from obverse.arrays import Floats
from obverse.errors import counted, percent
from obverse.families.choice import Defaults, choose_families
from obverse.families.statistics import Families
from obverse.links.link import total_rows
from obverse.model.model import Model
from obverse.model.storage.file import file_size
from obverse.parallel.threads import limit_threads
from obverse.progress import track
from obverse.tables.frame import Frame
from obverse.tables.table import CellNotices, Columns
from obverse.training.applicability import (
    refuse_for_labels,
    warn_of_idle_settings,
    warn_of_no_effect,
)
from obverse.training.data.budget import held_bytes
from obverse.training.data.dataset import Dataset
from obverse.training.decisions import check_decision, decide
from obverse.training.inference.inferring import asked_for, check_inference, with_inference
from obverse.training.leakage import warn_of_leaks
from obverse.training.methods.blend import fit_blend, tune_blend
from obverse.training.methods.logistic import fit_logistic, tune_logistic
from obverse.training.methods.naive_bayes import fit_naive_bayes, tune_naive_bayes
from obverse.training.methods.semi_supervised import (
    fit_with_unlabelled,
    tune_with_unlabelled,
    unlabelled_table,
)
from obverse.training.pruning import pruning_for, within_size
from obverse.training.records import with_notes, with_record
from obverse.training.settings import BlendSettings, Settings
from obverse.training.sizes import parse_size, spelled_size
from obverse.training.tuning.folds import Fold, first_folds, make_folds, repeated_by_weight
from obverse.training.tuning.out_of_fold import HeldOut, Tuning

_TUNING_ROWS = 2000  # held-out rows, or labels of theirs, that settle a few weights
_THRESHOLD_ROWS = 10_000  # a threshold rests on the few rows that are wrong, so it needs more
_MANY_PAIRS = 500_000  # of a row and a label
_NO_AIM: dict[str, Any] = dict.fromkeys(("precision", "recall", "confidence", "per_class"))


class _Method(NamedTuple):
    tune: Callable[[Dataset, Families, Any, list[Fold]], Tuning]
    fit: Callable[[Dataset, Families, Any, Any], Model]


_METHODS = {
    "nb": _Method(tune_naive_bayes, fit_naive_bayes),
    "lr": _Method(tune_logistic, fit_logistic),
    "blend": _Method(tune_blend, fit_blend),
}


def train(data: Dataset, settings: Settings, unlabelled: Any = None) -> Model:
    data = replace(data, unlabelled=unlabelled)
    data.require_classes()
    data.mention_joined_labels()
    refuse_for_labels(data, settings)
    check_decision(data.classes, settings)
    check_inference(data, settings)
    given_rows = data.class_rows
    if settings.holds_out:
        row_bytes = held_bytes(data.sample.table) / data.sample.table.rows
        data = replace(data, sample=repeated_by_weight(data.sample, row_bytes))
    with limit_threads(settings.n_jobs):
        data, families = prepare(data, settings)
        if isinstance(settings, BlendSettings):
            warn_of_leaks(data.sample, families)
        model, held_out = _fit(data, families, settings)
        model = with_inference(model, data)
        if pruned := pruning_for(model, settings):
            model, held_out = _prune(model, data, settings, pruned)
            warn_of_no_effect(asked_for(model.settings), "the model was pruned")
        warn_of_idle_settings(data, families, settings, held_out=held_out is not None)
        if settings.class_weight is not None:
            factors = data.class_rows / given_rows
            model = with_record(model, class_factors=factors)
            if held_out is not None:  # precision, ranking and cost are of the rows as given
                given = held_out.sample_weight / factors[held_out.labels]
                held_out = replace(held_out, sample_weight=given)
        return within_size(decide(model, data, settings, held_out), settings)


def prepare(data: Dataset, settings: Settings) -> tuple[Dataset, Families]:
    """Choose the families, narrow the schema to their columns, and weigh the classes."""
    more = None if data.unlabelled is None else partial(_unlabelled_values, data, settings)
    families = choose_families(data.sample.table, settings.family, _defaults(data, settings), more)
    used = (name for family in families for name in family.columns)
    data = _narrowed(data, used).weighted(settings.class_weight)
    if settings.embed:
        from obverse.training.embedding import with_embeddings

        families = with_embeddings(data, families, settings)
    return data, families


def held_out_predictions(data: Dataset, settings: Settings) -> HeldOut:
    """Probabilities for every row of the sample, in order. The earliest too, so time is ignored."""
    data.require_classes()
    given = data.sample.sample_weight
    with limit_threads(settings.n_jobs):
        data, families = prepare(data, settings)
        folds = make_folds(data.sample.with_metadata(order=None), families, settings.random_state)
        tuning = _method(data, settings).tune(data, families, settings, folds)
    return replace(tuning.held_out, sample_weight=given)


def _defaults(data: Dataset, settings: Settings) -> Defaults:
    """Terms of one row alone are most of a vocabulary, and each has a weight for every label."""
    defaults, pairs = settings.defaults(), data.link.is_multilabel * data.sample.labels.size
    if settings.method != "blend" or pairs < _MANY_PAIRS:
        return defaults
    return replace(defaults, bag_of_words=replace(defaults.bag_of_words, min_count=2))


def _narrowed(data: Dataset, names: Iterable[str]) -> Dataset:
    """A column that was left out need not be there at prediction."""
    if not isinstance(data.sample.table, Frame):
        return data
    used = set(names)
    columns = tuple(one for one in data.schema.columns if one.name in used)
    return replace(data, schema=replace(data.schema, columns=columns))


def _unlabelled_values(data: Dataset, settings: Settings, columns: Columns) -> Floats:
    return np.asarray(unlabelled_table(_narrowed(data, columns), settings).numbers(columns))


def _method(data: Dataset, settings: Settings) -> _Method:
    tune, fit = method = _METHODS[settings.method]
    if data.unlabelled is None:
        return method
    return _Method(partial(tune_with_unlabelled, tune), partial(fit_with_unlabelled, fit))


def _folds(data: Dataset, families: Families, settings: Settings) -> list[Fold]:
    folds = make_folds(data.sample, families, settings.random_state)
    labels_a_row = np.atleast_2d(data.class_rows)[-1].sum() / total_rows(data.class_rows)
    rows = _THRESHOLD_ROWS if settings.has_aim else round(_TUNING_ROWS / max(1, labels_a_row))
    if settings.has_aim and (settings.per_class or settings.positive is not None):
        rows *= 5  # a class has only some of them
    folds = first_folds(folds, rows, settings.random_state)
    if data.budget:
        data.budget.require_folds(data.sample.table, sum(len(one.held_rows) for one in folds))
    return folds


def _fit(data: Dataset, families: Families, settings: Settings) -> tuple[Model, HeldOut | None]:
    method = _method(data, settings)
    if not settings.is_tuned and not settings.has_aim and data.unlabelled is None:
        return method.fit(data, families, settings, None), None
    tuning = method.tune(data, families, settings, _folds(data, families, settings))
    return method.fit(data, families, settings, tuning), tuning.held_out


def _fit_within(data: Dataset, families: Families, settings: Settings) -> Model:
    """On a fold's training rows, which may be left with one group or one moment."""
    rows = data.sample
    groups, order = (
        x if x is not None and np.ptp(x) else None
        for x in (rows.metadata.groups, rows.metadata.order)
    )
    data = replace(data, sample=rows.with_metadata(groups=groups, order=order))
    return _fit(data, families, replace(settings, **_NO_AIM))[0]


def _prune(
    model: Model, data: Dataset, settings: Settings, pruned: Callable[[Model], Model]
) -> tuple[Model, HeldOut]:
    """The pruned model, with a note of what the same pruning cost on held-out rows."""
    small = pruned(model)
    folds = _folds(data, model.families, settings)
    predictions = []
    for fold in track(folds, "Measuring what pruning costs"):
        whole = _fit_within(fold.training(data), model.families, settings)
        pair = whole, pruned(whole)
        predictions.append([m.apply(fold.held(data), m.probabilities, CellNotices()) for m in pair])
    rows = np.concatenate([fold.held_rows for fold in folds])
    truth = rows, data.sample.labels[rows], data.sample.sample_weight[rows]
    before, after = (HeldOut(*truth, np.vstack(one)) for one in zip(*predictions, strict=True))
    was, now = before.score(model.method), after.score(model.method)
    most = parse_size(settings.max_size, "max_size")
    measure = "precision at 1" if data.link.is_multilabel else "accuracy"
    note = (
        f"Pruned from {spelled_size(file_size(model))} to fit in {spelled_size(most)}. "
        f"On {counted(now.rows, 'held-out row')} that took {measure} from "
        f"{percent(was.accuracy)} to {percent(now.accuracy)}, "
        f"and log loss from {was.log_loss:.3f} to {now.log_loss:.3f}."
    )
    return with_notes(small, note), after
