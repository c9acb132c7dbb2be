"""Rows taken out of naive Bayes's statistics: exactly, or not at all."""

from typing import Any, NoReturn

import numpy as np

from obverse.arrays import Flags, Floats
from obverse.errors import DataError
from obverse.families.categorical import LevelCounts
from obverse.families.family import Family, Totals
from obverse.families.moments import Moments
from obverse.families.number import NumberFamily
from obverse.families.statistics import Statistics
from obverse.families.tally import Tally
from obverse.families.text import WordCounts
from obverse.model.model import Model

_ROUNDING = 1e-12  # of a sum: a smaller remainder is what adding it up left behind
_NOISE = 1e-15  # of a sum of squares, the part that is lost in any subtraction
_TOLERANCE = 1e-9


def require_exact(model: Model, action: str, subject: str = "The model") -> None:
    """Refuse a model that is more than the sum of its rows."""
    binned = [family.name for family in model.families if not family.is_exponential]
    balanced = model.settings["class_weight"] == "balanced"
    obstacles = {
        "only naive Bayes is a sum over its rows": model.method != "nb",
        "it learned from unlabelled rows": model.record.unlabelled_weight,
        "its embeddings differ in their last digits between machines": model.settings["embed"],
        "it was pruned": model.record.pruned,
        "its calibration was fitted to its rows": model.settings.get("calibrate"),
        "it was calibrated on other rows": model.record.calibrated_prior is not None,
        "its balanced class weights depend on its rows": balanced,
        f"its {''.join(binned[:1])} grid was fitted to its rows": binned,
    }
    for reason, holds in obstacles.items():
        if holds:
            raise DataError(f"{subject} cannot {action} exactly: {reason}. Retrain it instead.")


def without(model: Model, removed: Statistics) -> Statistics:
    assert model.statistics is not None
    class_rows = _less(model.statistics.class_rows, removed.class_rows)
    if (class_rows < 0).any():
        _refuse(f"the rows of class {[*model.class_names, 'any'][class_rows.argmin()]!r}")
    if model.link.is_multilabel and (_less(class_rows[-1:], class_rows) < 0).any():
        _refuse("the rows without a label")
    parts = zip(model.families, model.statistics.totals, removed.totals, strict=True)
    return Statistics(class_rows, tuple(_rest(*part, gone=class_rows == 0) for part in parts))


def _rest(family: Family[Any], before: Any, removed: Any, gone: Flags) -> Totals:
    """What is left of one family's totals. `gone` marks the classes that have no rows left."""
    name = family.columns.title
    rest: Any
    if isinstance(family, NumberFamily):
        rest = _fewer_numbers(family, before, removed)
        counts, owners = rest.count, np.arange(len(rest.count)) % len(family.columns)
    elif isinstance(before, Tally):
        counts = _less(before.counts, removed.counts)
        rest, owners = Tally(counts), np.arange(len(counts))
    elif isinstance(rest := before - removed, LevelCounts):
        counts, owners = rest.counts, np.repeat(range(len(rest.levels)), [*map(len, rest.levels)])
    else:
        assert isinstance(rest, WordCounts)
        counts, owners = rest.terms.counts, np.zeros(len(rest.terms.counts), int)
    if (wrong := (counts < 0).any(axis=1) | counts[:, gone].any(axis=1)).any():
        _refuse(f"a count in {name(owners[wrong.argmax()])!r}")
    return rest


def _fewer_numbers(family: NumberFamily, before: Moments, removed: Moments) -> Moments:
    count = _less(before.count, removed.count)
    rest = before - removed
    left = count > 0
    mean, residue, squares = (
        np.where(left, one, 0.0) for one in (rest.mean, rest.residue, rest.squares)
    )
    noise = _NOISE * before.squares * before.count / np.where(left, count, np.inf)

    # A class that is left with one value must have exactly that value and no variance.
    level = np.abs(squares) <= 10 * noise
    whole = level & (noise < _TOLERANCE) & (np.abs(mean - mean.round()) < _TOLERANCE)
    mean, residue = np.where(whole, mean.round(), mean), np.where(whole, 0.0, residue)
    rest = Moments(count, mean, residue, np.where(level, 0.0, squares))

    x = slice(len(family.columns))
    impossible = (
        (rest.squares < 0)[x] | (left & (mean < family.bounds[0]))[x] | (mean > family.bounds[1])[x]
    )
    if (rows := np.flatnonzero(impossible.any(axis=1))).size:
        _refuse(f"a count or a variance in {family.columns.title(rows[0])!r}")
    scale = np.where(level, rest.pooled().variance * count, squares)
    if (rows := np.flatnonzero((~whole & (noise > _TOLERANCE * scale)).any(axis=1))).size:
        raise DataError(
            f"{family.columns.title(rows[0] % len(family.columns))!r} has a value so far from the "
            "rest that taking it out would lose their precision. Retrain the model instead."
        )
    return rest


def _less(before: Floats, removed: Floats) -> Floats:
    rest = before - removed
    return np.where(np.abs(rest) <= _ROUNDING * before, 0.0, rest)


def _refuse(what: str) -> NoReturn:
    raise DataError(
        f"These rows do not match what the model learned: {what} would go negative or be left "
        "over. Forget only rows that it learned, with the same labels and weights."
    )
