"""A model's Profile, from a few of its training rows so that it costs next to nothing."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from obverse.arrays import Floats
from obverse.checks import LARGEST
from obverse.features.words import Words
from obverse.links.link import total_rows
from obverse.model.familiarity import (
    LEAST,
    Familiarity,
    Terms,
    known_shares,
    number_features,
)
from obverse.model.model import Model
from obverse.model.profile import BINS, Profile, histograms, number_values
from obverse.tables.inputs import as_table
from obverse.tables.labels import Labelled, is_whole
from obverse.training.data.dataset import Dataset, sampled
from obverse.training.records import with_record
from obverse.training.settings import Settings

UNFAMILIAR = 0.05  # the share of rows like the training rows that may be taken for unfamiliar
# The rows to look at. A fit of one pass would notice more, and limits for review deserve many.
_ONE_PASS, _WITH_FOLDS, _WITH_AIM = 400, 4000, 50_000
_LEAST_ROWS = 200
_USUAL_CELLS = 25  # of wider rows fewer are taken. A text has a cell for each word
_OFTEN = 20  # no one row is taken to hold a term more often than this


def with_profile(model: Model, data: Dataset, settings: Settings) -> Model:
    most = _WITH_AIM if settings.has_aim else _WITH_FOLDS if settings.holds_out else _ONE_PASS
    rows = _some_rows(model, data.sample, most)
    values, known, weights = _measured(model, data, rows)
    ranked = np.sort(values)  # blanks last
    limits = _limits(ranked[: len(ranked) - len(model.encoder.texts)])
    cuts = _deciles(ranked)
    shares = _compact(histograms(values, cuts, weights))
    familiarity = Familiarity(conformal_quantile(UNFAMILIAR, np.nan_to_num(known, nan=1.0)), limits)
    levels: Floats | None = None
    if model.record.class_factors is not None and model.encoder.levels:
        axes = (axis for axis, _ in model.encoder.levels)
        levels = np.concatenate(
            [np.bincount(axis.places(rows.table), weights, axis.size)[:-1] for axis in axes],
            dtype=np.float64,
        )
    profile = Profile(float(1 / (weights @ weights)), cuts, shares, familiarity, levels)
    return with_record(model, profile=profile)


def with_more_rows(old: Model, new: Model, data: Dataset) -> Model:
    """`new` has learned `data` since it was `old`. The cuts stay, and the limits can only widen."""
    if (profile := old.record.profile) is None:
        return new
    values, _, weights = _measured(new, data, _some_rows(new, data.sample, _ONE_PASS))
    share = max(0.0, 1 - old.record.rows / new.record.rows)
    shares = (1 - share) * profile.shares + share * histograms(values, profile.cuts, weights)
    rows = 1 / ((1 - share) ** 2 / profile.rows + share**2 * (weights @ weights))
    limits = profile.familiarity.limits
    assert limits is not None
    seen = np.sort(values[: len(limits)])
    beyond = ((seen <= limits[:, :1]) | (seen > limits[:, 1:])).any(axis=1, keepdims=True)
    wider = np.sort(np.hstack([limits, _limits(seen)]))
    limits = np.where(beyond, wider[:, [0, -1]], limits)
    familiarity = replace(profile.familiarity, limits=limits)
    before, after = ([axis.levels for axis, _ in one.encoder.levels] for one in (old, new))
    levels = profile.level_shares if before == after else None
    profile = Profile(float(rows), profile.cuts, _compact(shares), familiarity, levels)
    if (review := new.decision.review) and review.familiarity:
        review = replace(review, familiarity=replace(review.familiarity, limits=limits))
    decision = replace(new.decision, review=review)
    return with_record(replace(new, decision=decision), profile=profile)


def conformal_quantile(share: float, scores: Floats) -> float:
    """The familiarity that a fresh, readable row is below with a chance of at most `share`."""
    scores = scores[scores >= 0]
    rank = int(share * (len(scores) + 1))
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank else LEAST


def terms_left_out(model: Model, data: Dataset, rows: Labelled) -> list[Terms]:
    """What the model would have known of each training row, had it been trained without it."""
    total = total_rows((model.statistics or model.record).class_rows)
    if model.statistics is None and data.unlabelled is not None:
        total += model.record.unlabelled_weight * as_table(data.unlabelled, data.schema).rows
    given = given_weights(model, rows)
    own = rows.sample_weight / given if is_whole(given) else rows.sample_weight
    least = model.settings.get("min_count", 1)
    least = least - 1e-6 if least > 1 else 1e-6 * own.max()
    return [_left_out(words, rows, own, total, least) for words in model.encoder.texts]


def _left_out(words: Words, rows: Labelled, own: Floats, total: float, least: float) -> Terms:
    places, codes = Terms.of(words, rows.table)
    counts = words.frequencies[codes] * total if words.width else np.zeros(len(codes))
    rare = np.flatnonzero(counts < least + own.max() * (1 if words.grams.binary else _OFTEN))
    taken = own[places[rare]]
    if not words.grams.binary:
        keys = places[rare] * (words.width + 1) + codes[rare]
        _, slots, repeats = np.unique(keys, return_inverse=True, return_counts=True)
        taken *= repeats[slots]
    codes[rare[counts[rare] - taken < least]] = -1
    return Terms(places, codes)


def given_weights(model: Model, rows: Labelled) -> Floats:
    """The rows' weights before any class was made to weigh more."""
    factors = model.record.class_factors
    return rows.sample_weight if factors is None else rows.sample_weight / factors[rows.labels]


def _some_rows(model: Model, rows: Labelled, most: int) -> Labelled:
    cells: float = sum(len(one.columns) for one in number_features(model.encoder))
    for words in model.encoder.texts:
        first = rows.table.take(slice(0, _LEAST_ROWS)).texts(words.columns)
        cells += (pc.mean(pc.binary_length(first)).as_py() or 0) / 4
    return sampled(rows, max(_LEAST_ROWS, int(most * _USUAL_CELLS / max(_USUAL_CELLS, cells))))


def _measured(model: Model, data: Dataset, rows: Labelled) -> tuple[Floats, Floats, Floats]:
    """The values for the histograms, and each row's share of known terms and of the weight."""
    terms, size = terms_left_out(model, data, rows), rows.table.rows
    texts = [known_shares([one], size) for one in terms]
    weights = given_weights(model, rows)
    values = np.vstack([number_values(model.encoder, rows.table), *texts])
    return values, known_shares(terms, size), weights / weights.sum()


def _at_ranks(ranked: Floats, ranks: Floats) -> Floats:
    """The quantiles of each column's filled cells, or 0 if it has none."""
    filled = np.count_nonzero(ranked == ranked, axis=1, keepdims=True)
    places = np.maximum(np.ceil(ranks * filled).astype(np.int64) - 1, 0)
    return np.nan_to_num(np.take_along_axis(ranked, places, 1))


def _deciles(ranked: Floats) -> Floats:
    """A value that takes up several cuts gets a bin to itself, or nothing below it would show."""
    cuts = _at_ranks(ranked, np.arange(1, BINS - 1) / (BINS - 1))
    lower = cuts[:, :-1]
    np.copyto(lower, np.nextafter(lower, -np.inf), where=lower == cuts[:, 1:])
    return cuts


def _limits(ranked: Floats) -> Floats:
    """Each column's range, and as much again on either side. A constant column has no limits.

    With many columns and few rows the margin grows, or long tails would make most rows strange.
    """
    ends = _at_ranks(ranked, np.array([0.0, 1.0]))
    span = np.diff(ends) * max(1, len(ranked) / ranked.shape[1] / UNFAMILIAR)
    return (ends + np.where(span > 0, span, np.inf) * [-1, 1]).clip(-LARGEST, LARGEST)


def _compact(shares: Floats) -> Floats:
    """The file stores single precision in half the space."""
    return shares.astype(np.float32).astype(np.float64)
