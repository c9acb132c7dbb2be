"""Logistic regression and the blend, continued on new rows with the old model as the prior.

The old rows are gone, so their likelihood is stood in for by a Gaussian around the old weights
with the old curvature: Laplace's approximation.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from obverse.arrays import Codes, Floats, Indices
from obverse.blocks.batch import Batch
from obverse.discriminative.likelihood import diagonal, hessian
from obverse.discriminative.prior import Prior
from obverse.discriminative.solution import Solution
from obverse.discriminative.solve import solve
from obverse.errors import DataError
from obverse.families.statistics import Families
from obverse.features.encoder import Encoder
from obverse.links.link import Link
from obverse.model.model import Model
from obverse.model.record import Optimum, Record
from obverse.model.thresholds import default_decision
from obverse.parallel.shards import Shards
from obverse.tables.labels import paired_classes
from obverse.training.additive.scorecard import with_bins
from obverse.training.applicability import warn_of_no_effect
from obverse.training.data.dataset import Dataset, rows_among
from obverse.training.decisions import carried_over
from obverse.training.inference.inferring import asked_for
from obverse.training.methods.logistic import FEW_PARAMETERS, logistic_encoder, report_trouble
from obverse.training.monotone import bounded, directions
from obverse.training.offsets import mean_offset
from obverse.training.settings import LogisticSettings, Settings

_NO_ROWS_YET = 30.0  # how far below the others the bias of a class without rows is held
# Weights learned from few rows are too small, and later rows cannot revisit those rows. Held-out
# rows favoured a prior this many times wider than the first fit's.
_LOOSENING = 4.0
_NOTE = "The earlier model was the prior for the new rows. Training on all rows does better."


def laplace_update(model: Model, data: Dataset) -> Model:
    """`data` is over the model's classes and any new ones."""
    old = _checked_optimum(model, data)
    places = paired_classes(data.classes, model.classes_)
    old_rows = rows_among(model.record.class_rows, places)
    class_rows = old_rows + data.class_rows
    new = data.encoder(model.families)
    encoder, terms = model.encoder.union(new, data.class_rows.sum() / class_rows.sum())
    terms = np.append(terms, encoder.width)  # the bias

    variance = _wider_variance(old.variance, terms, encoder, model.settings)
    references = encoder.with_products(terms[list(old.references)].tolist())
    if np.isinf(_plain_variance(model.settings)):
        variance[references] = 0  # a new level's products with a reference level too
    mean = np.zeros((len(variance), data.link.outputs))
    mean[terms] = _old_parameters(model, data.link, places, old_rows, class_rows)

    batches = data.shards.map(encoder.batch)
    optimum = Optimum(variance, references=tuple(references))
    if old.hessian is not None and old_rows.all() and mean.size <= FEW_PARAMETERS:
        cells = np.arange(mean.size).reshape(mean.shape)[terms].ravel()
        full = np.zeros((mean.size, mean.size))
        full[np.ix_(cells, cells)] = old.hessian
        found = _solved(model, data, encoder, batches, Prior(variance, mean, hessian=full))
        optimum = replace(optimum, hessian=full + hessian(batches, found.parameters))
    else:
        curvature = np.zeros_like(variance)
        curvature[terms] = _diagonal(old)
        prior = _diagonal_prior(variance, mean, _inflation(encoder, data, old_rows) * curvature)
        if not data.link.is_multilabel and not class_rows.all():
            prior.variance[-1] = 0  # the new rows say nothing of the bias of a class that has none
        found = _solved(model, data, encoder, batches, prior)
        curvature += diagonal(batches, found.parameters)
        optimum = replace(optimum, diagonal=curvature.astype(np.float32))
    optimum = replace(optimum, converged=found.converged, losses=found.losses)
    fitted = replace(
        model,
        classes_=data.classes,
        encoder=encoder,
        parameters=found.parameters,
        record=Record(class_rows, optimum=optimum, notes=(_NOTE,), pruned=model.record.pruned),
        decision=default_decision(data.link),
    )
    return carried_over(model, with_bins(fitted, data, earlier=model))


def untrained(data: Dataset, families: Families, settings: Settings) -> Model:
    """The model before any row, for a first `partial_fit` that lacks some of the classes."""
    if isinstance(settings, LogisticSettings):
        encoder = logistic_encoder(data, families, settings)
    else:
        encoder = data.encoder(families)
    zeros = np.zeros((encoder.width + 1, data.link.outputs))
    variance = Prior.uniform(encoder.width, _plain_variance(settings.stored())).variance
    optimum = Optimum(variance, diagonal=np.zeros(variance.shape, "f4"))
    record = Record(np.zeros(len(data.classes)), optimum=optimum)
    return data.model(settings, families, encoder, zeros, record)


def _checked_optimum(model: Model, data: Dataset) -> Optimum:
    if model.record.optimum is None or any(map(model.settings.get, ("l1_ratio", "firth"))):
        raise DataError("A pruned, L1 or Firth model cannot be a prior for new rows. Retrain it.")
    if model.encoder.offset:
        mean_offset(model.encoder.offset, data)  # only to check the rows; the old mean stays
    elif data.sample.metadata.offset is not None:
        raise DataError("The model was trained without an offset, so new rows take none.")
    warn_of_no_effect(asked_for(model.settings), "an update does not have all of the rows")
    return model.record.optimum


def _solved(
    model: Model, data: Dataset, encoder: Encoder, batches: Shards[Batch], prior: Prior
) -> Solution:
    settings = model.settings
    monotone = directions(
        settings.get("monotone"), settings["positive"], data.classes, model.schema
    )
    limits: dict[str, Any] = {name: settings.get(name) for name in ("tol", "max_iter")}
    if settings.get("solver") == "gd":
        warn_of_no_effect(["solver"], "an update does not use gradient descent")
        limits = {}  # they were chosen for its many short steps
    solution = solve(batches, data.link, bounded(prior, encoder, monotone), **limits)
    report_trouble(solution, encoder)
    return solution


def _plain_variance(settings: dict[str, Any]) -> float:
    return float(C) if isinstance(C := settings.get("C"), int | float) else 1.0


def _wider_variance(
    variance: Floats, terms: Indices, encoder: Encoder, settings: dict[str, Any]
) -> Floats:
    """A new word or level is rare, and gets the prior of the least constrained old ones."""
    wider = np.full((encoder.width + 1, 1), np.nan)
    wider[terms] = variance
    for _, span in encoder.spans():
        own = wider[span]
        known = own[own > 0]
        usual = np.quantile(known, 0.75, method="lower") if known.size else None
        own[np.isnan(own)] = usual or _plain_variance(settings)
    return wider


def _old_parameters(
    model: Model, link: Link, places: Codes, old_rows: Floats, all_rows: Floats
) -> Floats:
    """With a column for each output that there now is."""
    if link.is_multilabel:
        mean = np.where(places >= 0, model.parameters[:, places], 0)
        mean[-1, places < 0] = link.baseline(all_rows)[places < 0]
        return mean
    by_class, had_rows = model.link.to_classes(model.parameters), old_rows > 0
    mean = (by_class - by_class.mean(axis=1, keepdims=True))[:, places]
    mean[:, ~had_rows] = mean[:, had_rows].mean(axis=1, keepdims=True) if had_rows.any() else 0
    mean[-1, all_rows == 0] -= _NO_ROWS_YET
    return link.to_outputs(mean)


def _diagonal(optimum: Optimum) -> Floats:
    if optimum.hessian is None:
        return np.asarray(optimum.diagonal, np.float64)
    return np.diag(optimum.hessian).reshape(len(optimum.variance), -1).mean(axis=1, keepdims=True)


def _inflation(encoder: Encoder, data: Dataset, old_rows: Floats) -> Floats:
    """How many times harder than its own curvature says each old weight must hold."""
    overlap = np.concatenate([*(one.overlap() for one in encoder.features), [1]])[:, None]
    if data.link.is_multilabel:  # the curvature is kept only as the labels' mean
        variances = old_rows.prod(axis=0)
        return overlap * (variances / (variances.mean() or 1))
    # Rows of a few classes all pull the same way. This is how many times their overall share the
    # new rows' classes have among them: 1 for a fair mix.
    shares, overall = (rows / rows.sum() for rows in (data.class_rows, old_rows + data.class_rows))
    return overlap * float(shares @ (shares / np.maximum(overall, 1e-300)))


def _diagonal_prior(variance: Floats, mean: Floats, curvature: Floats) -> Prior:
    with np.errstate(divide="ignore"):
        combined = 1 / (1 / (_LOOSENING * variance) + curvature)
    combined[-1] = combined[-1].clip(max=1.0)  # a free bias runs off for a class without new rows
    return Prior(combined, mean)
