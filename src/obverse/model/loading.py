"""Opening a model file, and checking that its parts fit one another.

Each part checks itself, and training only ever joins parts that fit. A file can
join any, so these checks run on loading, and only then.
"""

import os
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from obverse.arrays import Floats
from obverse.checks import require, require_amounts
from obverse.families.family import Family, Totals
from obverse.families.statistics import Statistics, build_encoder
from obverse.model.bins import check_bins
from obverse.model.model import Model
from obverse.model.record import Optimum
from obverse.model.storage.file import read_model
from obverse.tables.date_parts import RHYTHMS, TREND
from obverse.tables.label_sets import FORMS
from obverse.tables.labels import given_shares
from obverse.tables.limits import MOST_COLUMNS
from obverse.tables.schema import Schema
from obverse.tables.table import Columns, spelled

# For each method, the settings that are read straight from a model.
_COMMON = ("class_weight", "cost", "embed", "positive")
_SETTINGS = {
    "nb": (*_COMMON, "alpha", "prior_rows"),
    "lr": (*_COMMON, "C", "l1_ratio", "firth"),
    "blend": _COMMON,
}
_MOST_LEFT_OUT = 10 * MOST_COLUMNS


def load(path: str | os.PathLike[str]) -> Model:
    """The model in a file that `save` or `obverse train` wrote. Loading runs no code from it."""
    with Path(path).open("rb") as stream:
        return read_model(Model, stream, os.fspath(path), check_model)


def check_model(model: Model) -> None:
    """Raise a ValueError that says what does not fit."""
    require(model.method in _SETTINGS, "its method is unknown")
    parts = model.families, model.encoder, model.statistics, model.decision, model.classes_
    for array in _arrays((*parts, model.parameters)):
        ends = array.min(initial=0), array.max(initial=0)
        require(np.isfinite(ends).all(), "it holds a number that is not finite")
    _check_classes(model)
    _check_features(model)
    _check_settings(model)
    if model.settings.get("bins"):
        check_bins(model.record.bins, model.encoder, model.parameters, len(model.classes_))
    for summary in (model.record.profile, model.decision.familiarity):
        if summary is not None:
            summary.check(model.encoder)
    if model.statistics is not None:
        _check_statistics(model, model.statistics)
    else:
        require(model.method != "nb" or model.record.pruned, "its statistics are missing")
    if model.record.optimum is not None:
        _check_optimum(model, model.record.optimum)


def _arrays(part: Any) -> Iterator[Floats]:
    """Every array of floats in a part."""
    if isinstance(part, np.ndarray) and part.dtype.kind == "f":
        yield part
    elif is_dataclass(part):
        yield from _arrays(tuple(getattr(part, field.name) for field in fields(part)))
    elif isinstance(part, tuple):
        for item in part:
            yield from _arrays(item) if not isinstance(item, str) else ()


def _check_classes(model: Model) -> None:
    labels, rows = model.classes_.tolist(), model.record.class_rows
    names = {spelled(label) for label in labels}
    require(len(names) == len(labels) and "" not in names, "its classes are not distinct")
    require(len({type(label) for label in labels}) == 1, "its classes are not of one type")
    require(rows.min() >= 0 and 0 < rows.sum() < np.inf, "its classes have no rows")
    if several := model.schema.label_format:
        require(several.form in FORMS, "its labels have an unknown form")
        require(not model.record.unlabelled_weight, "it has several labels and unlabelled rows")
    require(0 <= model.record.inverse_temperature < np.inf, "its calibration is out of range")
    if (review := model.decision.review) is not None:
        require(0 < review.precision <= 1 and review.threshold >= 0, "its review is out of range")
    if (prior := model.record.calibrated_prior) is not None:
        shares = prior.shape == rows.shape and 0 < prior.min() <= prior.max() <= 1
        require(shares, "its calibration is out of range")


def _check_features(model: Model) -> None:
    require(not model.encoder.offset or model.link.outputs == 1, "an offset needs two classes")
    spans = model.encoder.family_spans()
    require(0 < len(model.families) == len(spans), "each family must have its terms")
    for family, (feature, _) in zip(model.families, spans, strict=True):
        fits = _same(family.columns, feature.columns) and family.makes(feature)
        require(fits, f"the terms do not fit the {family.name} family")
    for feature in model.encoder.features:
        require(_lie_within(feature.columns, model.schema), "a column is not in its schema")
        feature.check()
    for product, _, _ in model.encoder.products():
        alike = product.over(model.encoder.features).terms() == product.terms()
        require(alike, "a product's levels are not its columns'")


def _same(ours: Columns, theirs: Columns) -> bool:
    alike = (ours.names, ours.date_part) == (theirs.names, theirs.date_part)
    return alike and np.array_equal(ours.positions, theirs.positions)


def _lie_within(columns: Columns, schema: Schema) -> bool:
    if columns.names:  # their positions are in the training table, which may have had more columns
        names = {one.name for one in schema.columns if one.kind == "date" or not columns.date_part}
        known = names.issuperset(columns.names) and columns.date_part in ("", TREND, *RHYTHMS)
        return known and columns.positions[-1] < len(schema.columns) + _MOST_LEFT_OUT
    is_sparse = len(schema.columns) == 1 and schema.columns[0].kind == "sparse"
    width = schema.columns[0].width if is_sparse else len(schema.columns)
    return len(columns) > 0 and columns.positions[-1] < width and not columns.date_part


def _check_settings(model: Model) -> None:
    """An update checks the rest, as training did."""
    settings = model.settings
    for name in _SETTINGS[model.method]:
        require(name in settings, f"the setting {name} is missing")
    for name in ("alpha", "prior_rows", "l1_ratio"):
        require(0 <= settings.get(name, 0) < np.inf, f"the setting {name} is out of range")
    require(0 <= (settings.get("precision") or 0) <= 1, "the setting precision is out of range")
    signs = settings.get("monotone") or {}
    by_column = isinstance(signs, dict) and all(sign in (-1, 0, 1) for sign in signs.values())
    require(by_column, "the setting monotone is out of range")
    if settings.get("class_prior") is not None:
        given_shares(settings["class_prior"], model.classes_, "class_prior")


def _check_statistics(model: Model, statistics: Statistics) -> None:
    rows, classes = statistics.class_rows, len(model.classes_) + model.link.is_multilabel
    require_amounts(class_rows=rows)
    require(model.method == "nb", "only naive Bayes keeps statistics")
    require(rows.shape == (classes,) and rows.sum() > 0, "its classes have no rows")
    has_all = not model.link.is_multilabel or rows.max() <= rows[-1] * (1 + 1e-6)
    require(has_all, "a label has more rows than there are")
    require(len(statistics.totals) == len(model.families), "each family must have its statistics")
    require(len(model.encoder.features) == len(model.families), "a term has no family")
    for family, totals in zip(model.families, statistics.totals, strict=True):
        misfit = f"the statistics do not fit the {family.name} family and the classes"
        require(_are_for(totals, family, len(rows)), misfit)
        totals.check(rows)
    fitted = statistics.against_the_rest(0) if model.link.is_multilabel else statistics
    made = build_encoder(model.families, fitted).features
    for family, feature, own in zip(model.families, model.encoder.features, made, strict=True):
        require(feature.has_terms_of(own), f"the statistics do not fit the {family.name} family")


def _are_for(totals: Totals, family: Family[Any], classes: int) -> bool:
    by_class = all(array.shape[1:] == (classes,) for array in _arrays(totals))
    return by_class and isinstance(totals, get_type_hints(family.gather)["return"])


def _check_optimum(model: Model, optimum: Optimum) -> None:
    shape, size = model.parameters.shape, model.parameters.size
    variance, hessian, diagonal = optimum.variance, optimum.hessian, optimum.diagonal
    require(variance.shape == (shape[0], 1) and variance.min() >= 0, "its prior does not fit")
    if hessian is not None:
        fits = hessian.shape == (size, size) and np.isfinite(hessian).all()
        require(fits and hessian.diagonal().min() >= 0, "its curvature does not fit")
    else:
        fits = diagonal is not None and diagonal.shape == variance.shape and diagonal.min() >= 0
        require(fits, "its curvature does not fit")
    if optimum.inference is not None:
        optimum.inference.check(model.parameters, len(model.classes_))
    terms = (*optimum.references, *optimum.separating)
    require(all(0 <= term < shape[0] - 1 for term in terms), "it names a term that it lacks")
