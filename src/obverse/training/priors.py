"""The priors of the blend's logistic members: a variance for every term.

Each kind of term is scaled so that rows have a mean squared length of 1. A member's figure for
that kind is then the prior variance of what those terms together add to a score, in any units.
"""

from dataclasses import dataclass

import numpy as np

from obverse.arrays import Floats
from obverse.features.counts import Counts
from obverse.features.encoder import Encoder
from obverse.features.feature import Feature
from obverse.features.numbers import Numbers
from obverse.features.steps import Steps
from obverse.features.words import Words


@dataclass(frozen=True)
class Member:
    bags: float  # the variance for each bag of words or counts
    columns: float  # for all numbers and categories together
    steps: float  # for all steps together
    follows_naive_bayes: bool = (
        False  # in a bag, free the terms that it finds telling, not the rare
    )


_FOR_ALL = (
    Member(bags=30, columns=1, steps=0),
    Member(bags=30, columns=10, steps=1, follows_naive_bayes=True),
)
_FOR_COLUMNS = (Member(bags=30, columns=30, steps=30),)


def members_for(encoder: Encoder) -> tuple[Member, ...]:
    return _FOR_ALL if all(map(_is_bag, encoder.features)) else _FOR_ALL + _FOR_COLUMNS


def prior_variance(
    member: Member, encoder: Encoder, squares: Floats, naive: Floats, rows: float
) -> Floats:
    """A column with the bias last. `squares` is each term's mean square, `naive` its NB weights."""
    columns = sum(len(one.columns) for one in encoder.features if _is_straight_column(one))
    stepped = sum(len(steps.columns) for steps in encoder.steps)
    variance = np.full(encoder.width + 1, np.inf)
    for feature, span in encoder.spans():
        if _is_bag(feature):
            follows = member.follows_naive_bayes
            scales = _telling(naive[span]) if follows else _idf(feature, squares[span], rows) ** 2
            variance[span] = member.bags * scales * _inverse(scales @ squares[span])
        elif isinstance(feature, Steps):  # a random walk, as far in few steps as in many
            variance[span] = member.steps / stepped / np.diff(feature.offsets)[feature.owners()]
        else:
            variance[span] = member.columns / columns * _standardising(feature, squares[span])
    return variance[:, None]


def _is_bag(feature: Feature) -> bool:
    return isinstance(feature, Words | Counts)


def _is_straight_column(feature: Feature) -> bool:
    return not _is_bag(feature) and not isinstance(feature, Steps)


def _telling(naive: Floats) -> Floats:
    """How much each term's naive Bayes weights, which are centred, differ between classes."""
    return np.einsum("tc,tc->t", naive, naive)


def _idf(feature: Feature, squares: Floats, rows: float) -> Floats:
    """Inverse document frequency. For counts, mean² / mean square stands for the share."""
    if isinstance(feature, Words):
        shares = feature.frequencies
    else:
        shares = feature.average() ** 2 * _inverse(squares)
    return 1 + np.log((1 + rows) / (1 + rows * np.minimum(shares, 1)))


def _standardising(feature: Feature, squares: Floats) -> Floats:
    """Numbers count per standard deviation. Levels and blanks count as they are."""
    scales = np.ones(feature.width)
    if isinstance(feature, Numbers):
        measured = slice(-len(feature.columns))
        scales[measured] = _inverse(squares[measured])
    return scales


def _inverse(values: Floats) -> Floats:
    return 1 / np.where(values > 1e-290, values, np.inf)
