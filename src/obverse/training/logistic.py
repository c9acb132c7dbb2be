"""Logistic regression: the same φ, with the weights that maximise P(class | x)."""

from functools import partial
from typing import Any

import numpy as np

from obverse.arrays import Floats
from obverse.blocks.block import Batch
from obverse.blocks.shards import Shards
from obverse.blocks.softmax import log_probabilities
from obverse.discriminative.curvature import diagonal, hessian
from obverse.discriminative.firth import firth
from obverse.discriminative.prior import Prior
from obverse.discriminative.solution import Solution
from obverse.discriminative.solve import solve
from obverse.errors import SettingError, listed, notice, suggestion
from obverse.families.statistics import Families, build_encoder, gather
from obverse.features.categories import Categories
from obverse.features.encoder import Encoder
from obverse.model.model import Model
from obverse.model.record import Optimum, Record
from obverse.tables.frame import Frame
from obverse.tables.table import spelled
from obverse.training.dataset import Dataset
from obverse.training.settings import LogisticSettings

_FEW_PARAMETERS = 1000  # up to here a full Hessian takes at most 8 MB
_CHEAP_HESSIAN = 2e9  # multiplications


def fit_logistic(data: Dataset, families: Families, settings: LogisticSettings) -> Model:
    encoder = build_encoder(families, gather(families, data.shards, pooled=True))
    batches = data.shards.map(encoder.batch)
    references = _reference_terms(encoder, settings)
    C = np.inf if settings.firth else float(settings.C)
    variance = np.full((encoder.width + 1, 1), C)
    variance[-1] = np.inf  # the bias is not penalised
    if np.isinf(C):
        variance[references] = 0  # or the levels would add up to the bias's constant column
    solution = _solve(
        batches, len(data.classes), Prior(variance, None, settings.l1_ratio), settings
    )
    report_trouble(solution, encoder)
    optimum = Optimum(
        variance,
        solution.converged,
        solution.losses,
        tuple(references),
        solution.separating,
        **curvature_at(solution.parameters, batches, data),
    )
    return Model(
        method=settings.method,
        settings=settings.stored(),
        classes_=data.classes,
        schema=data.schema,
        families=families,
        encoder=encoder,
        parameters=solution.parameters,
        record=Record(data.class_rows, optimum=optimum),
    )


def _solve(
    batches: Shards[Batch], classes: int, prior: Prior, settings: LogisticSettings
) -> Solution:
    if settings.firth:
        if classes > 2 or len(prior.variance) > _FEW_PARAMETERS:
            raise SettingError(
                f"firth is for two classes and up to {_FEW_PARAMETERS:,} terms. A finite C also "
                "keeps the weights finite."
            )
        return firth(batches, prior)
    limits = {"step": settings.step, "tol": settings.tol, "max_iter": settings.max_iter}
    return solve(batches, classes, prior, solver=settings.solver, **limits)  # type: ignore[arg-type]


def report_trouble(solution: Solution, encoder: Encoder) -> None:
    if solution.separating:
        terms = encoder.terms()
        notice(
            f"The classes are separated by {listed(terms[term] for term in solution.separating)}, "
            "so the likelihood has no maximum and those weights mean only 'very large'. "
            "Use a finite C, or firth for two classes."
        )
    elif not solution.converged:
        notice(f"Logistic regression did not converge: {solution.reason}")


def curvature_at(parameters: Floats, batches: Shards[Batch], data: Dataset) -> dict[str, Any]:
    """The fields of an Optimum that standard errors and updates need."""
    work = data.sample.table.rows * parameters.size**2
    # An analyst's table comes with names. A large array should not wait for what few will read.
    wanted = isinstance(data.sample.table, Frame) or work <= _CHEAP_HESSIAN
    if parameters.size <= _FEW_PARAMETERS and wanted:
        deviance = 2 * batches.sum(partial(_log_loss, parameters))
        return {"hessian": hessian(batches, parameters), "deviance": deviance}
    return {"diagonal": diagonal(batches, parameters).astype(np.float32)}


def _log_loss(parameters: Floats, batch: Batch) -> float:
    logs = log_probabilities(batch.features.scores(parameters[:-1], parameters[-1]))
    return -float(batch.weights @ logs[np.arange(len(logs)), batch.labels])


def _reference_terms(encoder: Encoder, settings: LogisticSettings) -> list[int]:
    """The level that each category is measured against: the user's, or else the commonest."""
    wanted = {str(column): spelled(level) for column, level in (settings.reference or {}).items()}
    terms = []
    for feature, span in encoder.spans():
        if not isinstance(feature, Categories):
            continue
        for index, levels in enumerate(feature.levels):
            first, title = int(feature.offsets[index]), feature.columns.title(index)
            commonest = levels[int(feature.shares[first : first + len(levels)].argmax())]
            if (level := wanted.pop(title, commonest)) not in levels:
                raise SettingError(f"{title!r} has no level {level!r}. {suggestion(level, levels)}")
            terms.append(span.start + first + levels.index(level))
    for column in wanted:
        raise SettingError(
            f"reference names {column!r}, which is not a category. "
            f"Make it one with --family {column}=categorical."
        )
    return terms
