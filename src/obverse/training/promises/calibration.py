"""A trained model's probabilities and thresholds, set again from labelled live rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from obverse.arrays import Indices
from obverse.errors import DataError, SettingError, counted, listed, notice
from obverse.model.decision import Aim
from obverse.model.familiarity import LEAST, Familiarity, has_evidence
from obverse.model.model import Model, as_model
from obverse.tables.labels import code_labels, find_classes
from obverse.tables.table import CellNotices, Table, spelled
from obverse.training.profiling import conformal_quantile
from obverse.training.promises.aims import Answers, Trial, aim_of, promise
from obverse.training.promises.temperature_scaling import TemperatureScaling
from obverse.training.pruning import warn_if_oversized
from obverse.training.records import with_record
from obverse.training.settings import Settings

_FOLDS = 4
_BY_CHANCE = 1e-6  # less likely than this, rows of one class are no random sample
_UNFAMILIAR = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)  # the shares of rows that are tried


def calibrate(
    model: Any,
    X: Any,
    y: Any,
    *,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float | None = None,
    positive: Any = None,
    per_class: bool = False,
    offset: Any = None,
) -> Model:
    """A new model whose probabilities, and `precision` or `recall`, hold for rows like these.

    The aim is for all answers, for those of the `positive` class, or `per_class`. Without one, the
    model's own is taken. With `confidence` it is a lower bound. A row whose label the model lacks
    is off-topic, and any answer to it is wrong.
    """
    model = as_model(model)
    model.require_one_label("calibrate")
    asked = {"confidence": confidence, "positive": positive, "per_class": per_class}
    aim = _aim(model, precision, recall, asked)
    table = model.table(X, offset)
    labels, notices = _labels(model, table, y), CellNotices()
    logs = model.link.log_probabilities(model.apply(table, model.scores, notices))
    notices.give_notice()
    folds = np.random.default_rng(0).permutation(table.rows) % _FOLDS
    # A test is exact only on rows that chose nothing else. An estimate can use every row twice.
    is_exact = aim is not None and aim.confidence is not None
    choosing, testing = (folds == 0, folds > 0) if is_exact else (folds >= 0, folds >= 0)
    correct = partial(TemperatureScaling.fitted, model, logs, labels)
    correction = correct(choosing)
    corrected = correction.log_probabilities(logs)
    for fold in () if is_exact else range(_FOLDS):
        corrected[folds == fold] = correct(folds != fold).log_probabilities(logs[folds == fold])
    model, probabilities = correction.folded_into(model), np.exp(corrected)
    known = labels >= 0
    was, now = (-one[known, labels[known]].mean() for one in (logs, corrected))
    notes = [
        f"{counted(table.rows, 'live row')}, {np.count_nonzero(~known):,} of them off-topic.",
        f"On rows held out of it, the correction took log loss from {was:.3f} to {now:.3f}.",
    ]
    if aim is not None:
        familiarity = _unset_familiarity(model)
        scores = replace(model.reviewer, familiarity=familiarity).scores(table, probabilities)
        trial = Trial(probabilities, labels, np.ones(table.rows), scores, "live row")
        least = _least_familiarity(model, aim, trial.take(choosing))
        familiarity, names = replace(familiarity, threshold=least), model.class_names
        decision, more = promise(model.decision, aim, familiarity, trial.take(testing), names)
        model, notes = replace(model, decision=decision), notes + more
    model = with_record(model, notes=tuple(notes))
    warn_if_oversized(model)
    return model


def _aim(model: Model, precision: Any, recall: Any, asked: dict[str, Any]) -> Aim | None:
    if asked["positive"] is not None and asked["per_class"]:
        raise SettingError("Give positive for one class, or per_class for each, but not both.")
    review = model.decision.review
    own = model.decision.aim or (Aim("precision", review.precision) if review else None)
    shares = {"precision": precision, "recall": recall}
    if precision is None and recall is None and own is not None:
        shares[own.measure] = own.share
        if asked["confidence"] is None:
            asked["confidence"] = own.confidence
        if asked["positive"] is None and not asked["per_class"]:
            asked |= {"positive": own.positive, "per_class": own.per_class}
    aim = aim_of(Settings(**shares, **asked), model.classes_, model.decision)
    if aim is None and asked["positive"] is not None:
        notice("positive has no effect: it says which class a precision or a recall is for.")
    return aim


def _labels(model: Model, table: Table, y: Any) -> Indices:
    if not table.rows:
        raise DataError("There are no labelled rows to calibrate on.")
    found, codes = code_labels(y, table)
    places = find_classes(found, model.classes_).astype(np.int64)
    strangers = listed(map(spelled, found[places < 0]))
    if (places < 0).all():
        raise DataError(
            f"None of the labels ({strangers}) is a class of the model "
            f"({listed(model.class_names)}). Check the column of labels."
        )
    first, *others = np.unique(places[places >= 0])
    if not others and model.class_prior[first] ** np.sum(places[codes] >= 0) < _BY_CHANCE:
        raise DataError(
            f"Of the model's classes these rows have only {model.class_names[first]!r}, so "
            "it would learn to answer that. Give a random sample of the live rows."
        )
    if strangers:
        notice(f"The model has no class {strangers}, so any answer to such a row counts as wrong.")
    return places[codes]


def _unset_familiarity(model: Model) -> Familiarity:
    """With whatever limits the model has kept."""
    profile = model.record.profile
    old = model.decision.familiarity or (profile.familiarity if profile else None)
    uses_evidence = has_evidence(model.encoder, len(model.classes_))
    return Familiarity(LEAST, old.limits if old else None, uses_evidence)


def _least_familiarity(model: Model, aim: Aim, trial: Trial) -> float:
    """The threshold that leaves the most rows answered at a precision. A recall has none."""
    if aim.measure == "recall":
        return 0.0

    def answered(least: float) -> float:
        answers = Answers.of(replace(model.decision, boost=None), trial, least)
        thresholds, _ = answers.thresholds(replace(aim, confidence=None), model.class_names)
        return float(answers.given(thresholds).sum())

    return max(
        (conformal_quantile(share, trial.familiarity) for share in _UNFAMILIAR), key=answered
    )
