"""Logistic regression and the blend, continued on new rows with the old model as the prior.

The old rows are gone, so their likelihood is stood in for by a Gaussian around the old weights
with the old curvature: Laplace's approximation.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from obverse.arrays import Codes, Flags, Floats, Indices
from obverse.discriminative.curvature import diagonal, hessian
from obverse.discriminative.prior import Prior
from obverse.discriminative.solve import solve
from obverse.errors import DataError
from obverse.families.family import class_columns
from obverse.families.statistics import Families, build_encoder, gather
from obverse.features.encoder import Encoder
from obverse.features.growth import grown
from obverse.model.model import Model
from obverse.model.record import Optimum, Record
from obverse.tables.labels import find_classes
from obverse.training.dataset import Dataset
from obverse.training.decisions import carried_over
from obverse.training.logistic import report_trouble
from obverse.training.settings import Settings

_NO_ROWS_YET = 30.0  # how far below the others the bias of a class without rows is held
_MOST_IN_HESSIAN = 1000
_NOTE = "The earlier model was the prior for the new rows. That is close to retraining, not equal."


def continued(model: Model, data: Dataset) -> Model:
    """`data` is over the model's classes and any new ones."""
    old = model.record.optimum
    if old is None or model.record.pruned or model.settings.get("firth"):
        raise DataError("A pruned or Firth model cannot be a prior for new rows. Retrain it.")
    places = find_classes(data.classes, model.classes_)
    old_rows = class_columns(model.record.class_rows, places)
    class_rows = old_rows + data.class_rows
    new = build_encoder(model.families, gather(model.families, data.shards, pooled=True))
    encoder, terms = grown(model.encoder, new, data.class_rows.sum() / class_rows.sum())
    terms = np.append(terms, encoder.width)  # the bias

    variance = _wider_variance(old.variance, terms, encoder, model.settings)
    mean, curvature = np.zeros((2, len(variance), len(places) if len(places) > 2 else 1))
    mean[terms], curvature[terms] = _over_classes(model, old, places, old_rows > 0, class_rows > 0)
    batches = data.shards.map(encoder.batch)
    if old.hessian is not None and old_rows.all() and mean.size <= _MOST_IN_HESSIAN:
        cells = np.arange(mean.size).reshape(mean.shape)[terms].ravel()
        full = np.zeros((mean.size, mean.size))
        full[np.ix_(cells, cells)] = old.hessian
        solution = solve(batches, len(places), Prior(variance, mean, hessian=full))
        bends: dict[str, Any] = {"hessian": full + hessian(batches, solution.parameters)}
    else:
        prior = _diagonal_prior(variance, mean, curvature, class_rows > 0)
        solution = solve(batches, max(2, len(places)), prior)
        bends = {"diagonal": (curvature + diagonal(batches, solution.parameters)).astype("f4")}
    report_trouble(solution, encoder)
    references = tuple(terms[list(old.references)].tolist())
    optimum = Optimum(variance, solution.converged, solution.losses, references, **bends)
    record = Record(class_rows, optimum=optimum, notes=(_NOTE,))
    fitted = {"encoder": encoder, "parameters": solution.parameters, "record": record}
    return carried_over(model, replace(model, classes_=data.classes, **fitted))


def untrained(data: Dataset, families: Families, settings: Settings) -> Model:
    """The model before any row, for a first `partial_fit` that lacks some of the classes."""
    encoder = build_encoder(families, gather(families, data.shards, pooled=True))
    zeros = np.zeros((encoder.width + 1, len(data.classes) if len(data.classes) > 2 else 1))
    variance = np.full((len(zeros), 1), _plain_variance(settings.stored()))
    variance[-1] = np.inf
    optimum = Optimum(variance, diagonal=zeros.astype("f4"))
    record = Record(np.zeros(len(data.classes)), optimum=optimum)
    stored = settings.method, settings.stored(), data.classes, data.schema
    return Model(*stored, families, encoder, zeros, record)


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


def _over_classes(
    model: Model, optimum: Optimum, places: Codes, had_rows: Flags, has_rows: Flags
) -> tuple[Floats, Floats]:
    """The old weights and their curvature, with an output for each class that there now is."""
    mean = model.parameters
    curvature = optimum.diagonal if optimum.hessian is None else np.diag(optimum.hessian)
    curvature = np.reshape(np.asarray(curvature, float), mean.shape)
    if mean.shape[1] == 1:  # the log odds, shared out between two classes
        mean, curvature = np.hstack([-mean, mean]) / 2, np.hstack([curvature, curvature])
    mean, curvature = mean[:, places], curvature[:, places]
    # The old rows were not of a new class, so they hold its weights as they hold an average one's.
    for array in (mean, curvature):
        array[:, ~had_rows] = (
            array[:, had_rows].mean(axis=1, keepdims=True) if had_rows.any() else 0
        )
    mean[-1, ~has_rows] -= _NO_ROWS_YET
    if len(places) > 2:
        return mean, curvature
    return mean[:, -1:] - mean[:, :1], curvature[:, :1]


def _diagonal_prior(variance: Floats, mean: Floats, curvature: Floats, has_rows: Flags) -> Prior:
    with np.errstate(divide="ignore"):
        combined = 1 / (1 / variance + curvature)
    # A free bias would run off for a class that the new rows lack.
    combined[-1] = np.minimum(combined[-1], 1.0)
    combined[-1, ~has_rows if len(has_rows) > 2 else has_rows.sum() < 2] = 0
    return Prior(combined, mean)
