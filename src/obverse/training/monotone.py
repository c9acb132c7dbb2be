"""Monotone effects: the user's directions, as signs that some weights must have."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from obverse.arrays import Flags, Floats
from obverse.discriminative.prior import Prior
from obverse.errors import SettingError, suggestion
from obverse.features.encoder import Encoder
from obverse.model.model import Model
from obverse.tables.labels import Classes, find_class
from obverse.tables.schema import Schema
from obverse.tables.table import column_name


def directions(
    monotone: Mapping[Any, int] | None, positive: Any, classes: Classes, schema: Schema
) -> dict[str, int]:
    """By column, whether the score rises or falls. It is the log odds of the second class."""
    if not monotone:
        return {}
    if len(classes) > 2:
        raise SettingError(
            f"monotone is for two classes, and there are {len(classes):,}. Leave it out, or train "
            "one class against the rest."
        )
    flip = -1 if positive is not None and find_class(positive, classes, "positive") == 0 else 1
    # A model's settings spell a position as a string.
    names = (
        int(one) if str(one).isdecimal() and one not in schema.names else one for one in monotone
    )
    pairs = zip(names, monotone.values(), strict=True)
    return {column_name(name, schema.names): flip * int(sign) for name, sign in pairs if sign}


def term_signs(encoder: Encoder, monotone: Mapping[str, int]) -> Floats:
    """A column of 1 or -1 for each weight that is bounded by zero, and otherwise 0."""
    signs, known = np.zeros((encoder.width + 1, 1)), set[str]()
    for feature, span in encoder.spans() if monotone else ():
        known.update(feature.columns)
        own = np.array([monotone.get(name, 0) for name in feature.columns])
        rising = None if feature.columns.date_part else feature.rising_terms()
        if rising is not None:
            signs[span, 0] = rising * own[feature.owners()]
        elif own.any() and not feature.is_derived:
            name = feature.columns.name(int(np.flatnonzero(own)[0]))
            raise SettingError(
                f"monotone names {name!r}, which is not one plain number. If it is one, try "
                f"--family {name}=gaussian-shared."
            )
    for name in monotone.keys() - known:
        raise SettingError(
            f"monotone names {name!r}, which is not learned from. {suggestion(name, sorted(known))}"
        )
    return signs


def bounded(prior: Prior, encoder: Encoder, monotone: Mapping[str, int]) -> Prior:
    """A pair is monotone only together with its columns' steps, so all of those are held still."""
    if not monotone:
        return prior
    signs, variance = term_signs(encoder, monotone), prior.variance.copy()
    held = paired_terms(encoder, monotone)
    signs[held], variance[held] = 0, 0
    lower, upper = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return replace(prior, variance=variance, lower=lower, upper=upper)


def paired_terms(encoder: Encoder, monotone: Mapping[str, int], least: int = 1) -> Flags:
    """The derived terms, of `least` columns or more, of the monotone columns that are in a pair."""
    derived = [(one, span) for one, span in encoder.spans() if one.is_derived]
    named = (zip(one.columns.positions.tolist(), one.columns, strict=True) for one, _ in derived)
    constrained = {at for own in named for at, name in own if name in monotone}
    paired = constrained & {
        at for one, _ in derived for own in one.effects() if len(own) > 1 for at in own
    }
    flags = np.zeros(encoder.width + 1, bool)
    for feature, span in derived:
        touched = [len(own) >= least and not paired.isdisjoint(own) for own in feature.effects()]
        flags[span] = np.array(touched)[feature.owners()]
    return flags


def held_terms(model: Model) -> list[int]:
    """Those whose weights sit at their bound."""
    signs = term_signs(model.encoder, directions_of(model))
    return np.flatnonzero((signs[:, 0] != 0) & (model.parameters[:, 0] == 0)).tolist()


def directions_of(model: Model) -> dict[str, int]:
    settings = model.settings
    return directions(settings.get("monotone"), settings["positive"], model.classes_, model.schema)
