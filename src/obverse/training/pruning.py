"""Smaller models: weights that matter least become zero, and words with no weight leave."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from obverse.arrays import Flags, Floats
from obverse.errors import SettingError, notice
from obverse.model.familiarity import number_features
from obverse.model.model import Model
from obverse.model.storage.file import file_size
from obverse.training.monotone import directions_of, paired_terms
from obverse.training.records import with_record
from obverse.training.settings import Settings
from obverse.training.sizes import parse_size, spelled_size

_PRECISION = 0.02  # how near the search comes to the most weights that would fit
_FULL = 0.9  # the share of the room that is not worth adding to
_NOTE_BYTES, _RANKING_BYTES, _SPARE_BYTES = 700, 500, 300


def pruning_for(model: Model, settings: Settings) -> Callable[[Model], Model] | None:
    """What brings the model within `max_size`, if it is not there already.

    Room is needed for the notes and decision that training has yet to add, and wanted for figures.
    """
    if settings.max_size is None:
        return None
    budget, classes = parse_size(settings.max_size, "max_size"), len(model.classes_)
    columns = sum(len(one.columns) for one in number_features(model.encoder))
    costs = 8 * classes * (1 if settings.cost is None else 1 + classes)
    review = (400 + 16 * columns + 8 * classes) * settings.has_aim
    profile = 600 + 140 * (columns + len(model.encoder.texts))
    needed = _NOTE_BYTES + costs + review
    wanted = _SPARE_BYTES + _RANKING_BYTES * (classes == 2) + profile * (profile <= budget // 20)
    if file_size(model) <= budget - needed - wanted:
        return None
    return partial(prune, budget=budget, needed=needed, wanted=wanted)


def prune(model: Model, budget: int, needed: int = 0, wanted: int = 0) -> Model:
    """The model in `budget` bytes, of which some are `needed` for later, and more are `wanted`.

    What only updates need goes first, and then weights.
    """
    model = with_record(replace(model, statistics=None), optimum=None, pruned=True)
    if file_size(model) <= budget - needed - wanted:
        return model
    if model.link.couples_outputs:  # only differences count, so most weights can be near zero
        medians = np.median(model.parameters, axis=1, keepdims=True)
        model = replace(model, parameters=model.parameters - medians)
    saliency = _saliency(model)
    best = _keeping(model, np.isinf(saliency))
    if (least := file_size(best) + needed) > budget:
        raise SettingError(
            f"max_size is too small: this model cannot be pruned below {spelled_size(least)}. "
            "Allow more, or leave columns out."
        )
    room = budget - needed - min(wanted, (budget - least) // 4)  # the weights come first
    return _filled(model, saliency, best, room)


def _filled(model: Model, saliency: Floats, best: Model, room: int) -> Model:
    """With the most salient weights that there is room for, beyond those of the `best` so far."""
    ranked = np.sort(saliency[np.isfinite(saliency) & (saliency > 0)])[::-1]
    fits, too_many = 0, len(ranked) + 1
    while too_many - fits > max(1, _PRECISION * fits):
        count = max(fits + 1, int(np.sqrt(fits * too_many)))
        smaller = _keeping(model, saliency >= ranked[count - 1])
        if file_size(smaller) <= room:
            fits, best = count, smaller
        else:
            too_many = count
    if too_many > len(ranked) or file_size(best) > _FULL * room:
        return best
    # A pair stays or goes as a whole, and one that is too large must not shut out all after it.
    rest = np.where(saliency == ranked[too_many - 1], 0, saliency)
    return max(best, _filled(model, rest, best, room), key=file_size)


def within_size(model: Model, settings: Settings) -> Model:
    """The profile, and then the held-out ranking, go if there is no room for them."""
    for figure in ("profile", "held_out_ranking") if settings.max_size else ():
        if file_size(model) > parse_size(settings.max_size, "max_size"):
            model = with_record(model, **{figure: None})
    return model


def warn_if_oversized(model: Model) -> None:
    """A model that has grown is not pruned, since it could then never be updated again."""
    most = model.settings.get("max_size")
    if most is not None and (size := file_size(model)) > (room := parse_size(most, "max_size")):
        notice(
            f"max_size has no effect on an update or a merge: the model now takes "
            f"{spelled_size(size)}, which is over {spelled_size(room)}. Train it again to prune it."
        )


def _saliency(model: Model) -> Floats:
    """About how much each weight moves the scores, in mean square. Numbers' are few, and stay."""
    saliency = np.full(model.weights.shape, np.inf)
    for feature, span in model.encoder.spans():
        if feature.is_prunable:
            saliency[span] = feature.saliency(model.weights[span])
    # Such a pair is monotone only with every one of its columns' steps, so it goes first.
    saliency[paired_terms(model.encoder, directions_of(model), least=2)[:-1]] = 0
    return saliency


def _keeping(model: Model, kept: Flags) -> Model:
    weights = model.encoder.restrict(model.weights, kept)
    bias = model.bias + model.encoder.average() @ (model.weights - weights)
    encoder, parameters = model.encoder.select(np.vstack([weights, bias]), model.encoder.features)
    to_single_precision(parameters)
    return replace(model, encoder=encoder, parameters=parameters)


def to_single_precision(parameters: Floats) -> None:
    """Round them so that the file stores them in half the space, unless any is out of range."""
    with np.errstate(over="ignore", under="ignore"):
        single = parameters.astype(np.float32)
    normal = np.count_nonzero(np.abs(single) > np.finfo(np.float32).tiny)
    if np.isfinite(single).all() and normal == np.count_nonzero(parameters):
        parameters[:] = single
