"""Minimise the objective, with the solver that suits its shape."""

from dataclasses import replace
from functools import partial

import numpy as np

from obverse.arrays import Floats
from obverse.blocks.block import Batch
from obverse.blocks.shards import InMemory, Shards
from obverse.discriminative import preconditioner, separation
from obverse.discriminative.algebra import one_blas_thread
from obverse.discriminative.census import Census
from obverse.discriminative.dual import dual_descent
from obverse.discriminative.gradient_descent import gradient_descent
from obverse.discriminative.lasso import lasso
from obverse.discriminative.newton import newton
from obverse.discriminative.objective import Objective
from obverse.discriminative.prior import Prior
from obverse.discriminative.quasi_newton import quasi_newton
from obverse.discriminative.solution import SEPARATED, Solution
from obverse.discriminative.views import only_parts, thinned
from obverse.errors import SettingError

_FEW_WEIGHTS = 600  # a Hessian of this size is factored in milliseconds
_MOST_IN_MATRIX = 2000  # and one of this size takes 32 MB
_MANY_SPARSE = 300
_FLOAT32_GAP = 1e-6  # the least that dual coordinate descent can measure
_THINNING = 16


@one_blas_thread()
def solve(
    batches: Shards[Batch],
    classes: int,
    prior: Prior,
    *,
    start: Floats | None = None,
    solver: str = "auto",
    step: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> Solution:
    """The parameters that minimise Σ weight · −log P(y | x) plus the prior's penalty.

    `tol` is the gap to the optimum, as a share of the objective, at which to stop.
    """
    if solver not in ("auto", "gd"):
        raise SettingError(f"There is no solver {solver!r}. Choose 'auto' or 'gd'.")
    census = batches.sum(partial(Census.of, classes))
    parameters = prior.mode(1 if classes == 2 else classes)
    if not census.class_weights.any():
        return Solution(parameters)

    # A part with no entries, such as blank indicators that are never set, stays at its mean.
    filled = census.entries > 0
    terms = np.flatnonzero(np.repeat([*filled, True], [*census.widths, 1]))
    objective = Objective(only_parts(batches, filled), prior.take(terms), census)
    begin = _beginning(objective, parameters[terms], None if start is None else start[terms])
    if solver == "gd":
        found = gradient_descent(objective, begin, step, tol or 1e-10, max_iter or 20_000)
    else:
        found = _minimise(objective, begin, start is not None, tol, max_iter)
    parameters[terms] = objective.prior.centred(found.parameters)
    separating = tuple(terms[list(found.separating)].tolist())
    return replace(found, parameters=parameters, separating=separating)


def _beginning(objective: Objective, mode: Floats, start: Floats | None) -> Floats:
    """The given start, or else the prior's mode with a free bias that gives the classes' shares."""
    prior, census = objective.prior, objective.census
    if start is not None:
        return prior.centred(np.where(prior.movable, start, mode))
    if prior.mean is None and prior.free[-1].all():
        logs = np.log(np.maximum(census.class_weights, 1e-6 * census.lightest))
        mode[-1] = logs[1] - logs[0] if mode.shape[1] == 1 else logs - logs.mean()
    return mode


def _minimise(
    objective: Objective, start: Floats, warm: bool, tol: float | None, max_iter: int | None
) -> Solution:
    prior, census = objective.prior, objective.census
    hessian_width = census.entries_a_row * start.shape[1]
    cheap_hessian = hessian_width <= 40 or census.rows * hessian_width**2 <= 2e8
    if start.size <= _FEW_WEIGHTS and (cheap_hessian or prior.l1_ratio):
        return newton(objective, start, tol or 1e-14, max_iter or 200)

    near = tol or (1e-4 if census.sparse_terms > _FEW_WEIGHTS else 1e-6)
    if prior.free[:-1].any():
        return _unpenalised(objective, start, warm, near, max_iter)
    if _sparse_in_memory(objective) and prior.l1_ratio:
        return lasso(objective, start, near, max_iter or 200)
    if _sparse_in_memory(objective) and prior.variance.shape[1] == 1:
        found = dual_descent(objective, start, max(near, _FLOAT32_GAP), max_iter or 300)
        if (found.converged and near >= _FLOAT32_GAP) or (max_iter and not found.converged):
            return found
        start, warm = prior.centred(found.parameters), True
    return _descend(objective, start, warm, near, max_iter or 2000)


def _sparse_in_memory(objective: Objective) -> bool:
    census = objective.census
    wide = census.sparse_terms > max(_MANY_SPARSE, census.dense_terms)
    return (
        wide and census.dense_terms <= _MOST_IN_MATRIX and isinstance(objective.batches, InMemory)
    )


def _unpenalised(
    objective: Objective, start: Floats, warm: bool, tol: float, max_iter: int | None
) -> Solution:
    """Without a penalty a flat loss is no proof of an optimum: weights may be running away."""
    if start.size <= _FEW_WEIGHTS:
        near = _descend(objective, start, warm, 1e-6, min(max_iter or 20, 20))
        found = newton(objective, near.parameters, 1e-14, max_iter or 200)
        return replace(found, losses=near.losses + found.losses[1:])
    terms = separation.one_sided(objective, start.shape[1])
    found = _descend(objective, start, warm, tol, max_iter or (100 if terms else 2000))
    return replace(found, converged=False, reason=SEPARATED, separating=terms) if terms else found


def _descend(
    objective: Objective, start: Floats, warm: bool, tol: float, max_iter: int
) -> Solution:
    """Quasi-Newton steps. Where rows are plentiful, a sample gives the start and the Hessian."""
    if len(start) > _MOST_IN_MATRIX or objective.prior.l1_ratio:
        return quasi_newton(objective, start, tol, max_iter, preconditioner.diagonal)
    first = None
    if objective.census.rows >= 30 * _THINNING * len(start):
        sample = thinned(objective, _THINNING)
        if not warm:
            start = quasi_newton(sample, start, 1e-3, 10, preconditioner.full).parameters
        first = preconditioner.full(sample, start)
    return quasi_newton(objective, start, tol, max_iter, preconditioner.full, first)
