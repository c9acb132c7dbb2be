"""The user's positive class, costs and aim, as the Decision that the model keeps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from obverse.arrays import Floats
from obverse.errors import SettingError, listed, notice
from obverse.model.decision import Aim, Decision
from obverse.model.familiarity import has_evidence, number_features
from obverse.model.model import Model
from obverse.model.thresholds import Thresholds
from obverse.tables.frame import YES
from obverse.tables.labels import Classes, find_class, find_classes, is_whole, paired_classes
from obverse.tables.table import spelled
from obverse.training.data.dataset import Dataset, class_factors, present_weights
from obverse.training.profiling import (
    UNFAMILIAR,
    conformal_quantile,
    terms_left_out,
    with_profile,
)
from obverse.training.promises.aims import Trial, aim_of, promise
from obverse.training.promises.label_thresholds import with_thresholds
from obverse.training.records import with_notes, with_record
from obverse.training.settings import Settings
from obverse.training.tuning.out_of_fold import HeldOut
from obverse.training.tuning.saved_figures import with_held_out_figures


def check_decision(classes: Classes, settings: Settings) -> None:
    """Refuse a mistaken `positive` or `cost` before the fit, and not after it."""
    decision = _costed(classes, settings.positive, settings.cost)
    _cost_notes(decision, classes)
    aim_of(settings, classes, decision)
    if settings.positive is None and len(classes) == 2 and names_a_miss(settings.cost):
        other, taken = map(spelled, classes)
        if taken.lower() not in ("1", *YES):  # which would be no guess
            notice(
                f"cost takes {taken!r} as the positive class, so a miss is a row of {taken!r} that "
                f"is answered {other!r}. If you are looking for {other!r}, name it as positive."
            )


def names_a_miss(cost: Any) -> bool:
    if isinstance(cost, Mapping):
        return any(":" not in str(mistake) for mistake in cost)
    return cost is not None and np.ndim(cost) == 1


def decide(model: Model, data: Dataset, settings: Settings, held_out: HeldOut | None) -> Model:
    model = with_profile(model, data, settings)
    if data.link.is_multilabel:
        return with_thresholds(model, held_out, settings.precision)
    decision = _costed(model.classes_, settings.positive, settings.cost)
    model = with_notes(replace(model, decision=decision), *_cost_notes(decision, model.classes_))
    if held_out is None:
        return model
    if decision.cost is not None:
        model = with_notes(model, "Held-out accuracy is that of the likeliest class.")
    if aim := aim_of(settings, model.classes_, decision):
        decision, notes = _promised(model, data, aim, held_out)
        model = with_notes(replace(model, decision=decision), *notes)
    return with_held_out_figures(model, held_out)


def _promised(
    model: Model, data: Dataset, aim: Aim, held_out: HeldOut
) -> tuple[Decision, list[str]]:
    assert model.record.profile is not None
    rows = data.sample.take(held_out.rows)
    uses_evidence = has_evidence(model.encoder, len(data.classes))
    familiarity = replace(model.record.profile.familiarity, uses_evidence=uses_evidence)
    reviewer = replace(model.reviewer, familiarity=familiarity)
    scores = reviewer.scores(rows.table, held_out.probabilities, terms_left_out(model, data, rows))
    least = conformal_quantile(UNFAMILIAR, scores) if aim.measure == "precision" else 0.0
    weights = held_out.sample_weight
    weights = weights.round() if is_whole(weights) else weights / weights.mean()
    labels = rows.labels.astype(np.int64)
    trial = Trial(held_out.probabilities, labels, weights, scores, "held-out row")
    familiarity = replace(familiarity, threshold=least)
    return promise(model.decision, aim, familiarity, trial, model.class_names)


def carried_over(old: Model, new: Model) -> Model:
    """The new model with the old one's decisions, though its classes may be others."""
    places = paired_classes(new.classes_, old.classes_)
    # Nothing of a forgotten class may stay behind in the file.
    new = replace(new, schema=new.schema.with_classes(tuple(map(spelled, new.classes_))))
    new = with_record(new, profile=None, calibrated_prior=None)
    if isinstance(old.decision, Thresholds):
        return replace(new, decision=old.decision.among(places))
    positive = old.settings["positive"]
    if positive is None and old.decision.cost is not None and old.decision.positive is not None:
        positive = old.classes_[old.decision.positive]
    place = -1 if positive is None else int(find_classes([positive], new.classes_)[0])
    cost = old.decision.cost
    if cost is not None:
        both_old = np.outer(places >= 0, places >= 0)
        cost = np.where(both_old, cost[np.ix_(places, places)], 1 - np.eye(len(places)))
        if not both_old.all():
            notice("A mistake that involves a new class costs 1. Retrain to give it another cost.")
    elif old.settings["cost"] is not None and len(places) > 1:  # the first rows had too few classes
        cost = _costed(new.classes_, positive, old.settings["cost"]).cost
    review, boost, aim = old.decision.review, old.decision.boost, old.decision.aim
    if review is not None and review.by_class is not None:
        review = replace(review, by_class=np.append(review.by_class, review.threshold)[places])
    if review and review.familiarity and _number_columns(old) != _number_columns(new):
        review = replace(review, familiarity=replace(review.familiarity, limits=None))
    if boost is not None:
        boost = np.append(boost, 1)[places]
    if aim is not None and aim.positive not in (None, *new.class_names):
        aim = replace(aim, positive=None)
    decision = Decision(place if place >= 0 else None, cost, review, aim, boost)
    if old.record.calibrated_prior is not None:
        notice("The model was calibrated as it stood before. Calibrate it again on live rows.")
    weights = present_weights(old.settings["class_weight"], new.classes_)
    factors = class_factors(weights, new.classes_, new.record.class_rows) if weights else None
    return with_record(replace(new, decision=decision), class_factors=factors)


def _number_columns(model: Model) -> int:
    """Merging the models of sparse files can add some."""
    return sum(len(one.columns) for one in number_features(model.encoder))


def _costed(classes: Classes, positive: Any, cost: Any) -> Decision:
    hit = None if positive is None else find_class(positive, classes, "positive")
    if cost is None:
        return Decision(hit)
    if hit is None and len(classes) == 2:
        hit = 1
    try:
        if isinstance(cost, Mapping):
            matrix = _named_costs(cost, classes, hit)
        elif (matrix := np.array(cost, np.float64)).shape == (2,):
            matrix = _named_costs({"miss": matrix[0], "false_alarm": matrix[1]}, classes, hit)
    except SettingError:
        raise
    except (TypeError, ValueError):
        matrix = np.zeros(0)
    if matrix.shape != (len(classes),) * 2 or not np.isfinite(matrix).all():
        raise SettingError(
            f"cost is {cost!r}. Give {{'miss': 5, 'false_alarm': 1}}, or a matrix with a row for "
            f"each true class and a column for each answer, in the order {listed(classes)}."
        )
    return Decision(hit, matrix)


def _named_costs(cost: Mapping[Any, float], classes: Classes, hit: int | None) -> Floats:
    matrix = 1 - np.eye(len(classes))
    others = np.arange(len(classes)) != hit
    for mistake, price in cost.items():
        if (name := str(mistake).replace("-", "_")) not in ("miss", "false_alarm"):
            matrix[_pair(str(mistake), classes)] = price
        elif hit is None:
            raise SettingError("With over two classes, `positive` must say which one is missed.")
        else:
            matrix[(hit, others) if name == "miss" else (others, hit)] = price
    return matrix


def _pair(mistake: str, classes: Classes) -> tuple[int, int]:
    """TRUTH:ANSWER, where either class may itself hold a colon."""
    for colon in (place for place, character in enumerate(mistake) if character == ":"):
        truth, answer = find_classes([mistake[:colon], mistake[colon + 1 :]], classes)
        if truth >= 0 and answer >= 0:
            return truth, answer
    raise SettingError(
        f"cost names {mistake!r}. Name miss, false-alarm, or TRUTH:ANSWER from {listed(classes)}."
    )


def _cost_notes(decision: Decision, classes: Classes) -> list[str]:
    cost, hit = decision.cost, decision.positive
    if cost is None:
        return []
    if len(classes) > 2 or hit is None:
        return ["Answers with the class whose expected cost is least."]
    miss = cost[hit, 1 - hit] - cost[hit, hit]
    false_alarm = cost[1 - hit, hit] - cost[1 - hit, 1 - hit]
    if min(miss, false_alarm) <= 0:
        raise SettingError("Each mistake must cost more than the right answer does. Check `cost`.")
    least = false_alarm / (miss + false_alarm)
    return [
        f'Answers "{spelled(classes[hit])}" above probability {least:.3f}: missing one costs '
        f"{miss:g}, and a false alarm {false_alarm:g}."
    ]
