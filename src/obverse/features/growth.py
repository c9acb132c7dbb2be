"""φ widened by the words and levels that new rows bring. Centres and cuts stay where they were."""

from dataclasses import replace

import numpy as np

from obverse.arrays import Floats, Indices
from obverse.features.categories import Categories, level_offsets
from obverse.features.encoder import Encoder
from obverse.features.feature import Feature
from obverse.features.numbers import Numbers
from obverse.features.words import Words


def grown(old: Encoder, new: Encoder, new_share: float) -> tuple[Encoder, Indices]:
    """The wider encoder, and where the old one's terms lie in it.

    `new` has the first features of `old`, made from rows that are `new_share` of all so far.
    """
    features, places, start = [], [], 0
    for index, feature in enumerate(old.features):
        other = new.features[index] if index < len(new.features) else None
        wider, own = _grown(feature, other, new_share)
        features.append(wider)
        places.append(start + own)
        start += wider.width
    return Encoder(tuple(features)), np.concatenate(places)


def _grown(old: Feature, new: Feature | None, share: float) -> tuple[Feature, Indices]:
    same = np.arange(old.width)

    def mixed(ours: Floats, at: Indices, theirs: Floats, to: Indices, width: int) -> Floats:
        both = np.zeros(width)
        both[at] += (1 - share) * ours
        both[to] += share * theirs
        return both

    if isinstance(old, Words) and isinstance(new, Words):
        vocabulary = old.vocabulary.union(new.vocabulary)
        found = vocabulary.find(new.vocabulary).astype(np.int64)
        frequencies = mixed(old.frequencies, same, new.frequencies, found, len(vocabulary))
        return replace(old, vocabulary=vocabulary, frequencies=frequencies), same
    if isinstance(old, Categories) and isinstance(new, Categories):
        pairs = zip(old.levels, new.levels, strict=True)
        levels = tuple(tuple(dict.fromkeys(ours + theirs)) for ours, theirs in pairs)
        starts = level_offsets(levels)
        places = [
            {name: place for place, name in enumerate(*one)}
            for one in zip(levels, starts, strict=False)
        ]
        ours, theirs = (
            np.array(
                [
                    known[name]
                    for known, names in zip(places, one.levels, strict=True)
                    for name in names
                ]
            )
            for one in (old, new)
        )
        shares = mixed(old.shares, ours, new.shares, theirs, starts[-1])
        return replace(old, levels=levels, shares=shares), ours
    if isinstance(old, Numbers) and isinstance(new, Numbers):
        return replace(
            old, blank_share=(1 - share) * old.blank_share + share * new.blank_share
        ), same
    return old, same
