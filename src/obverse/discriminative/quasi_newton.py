"""Limited-memory BFGS, for many rows or terms (Nocedal and Wright, Numerical Optimization, 7.2).

Each iteration is one pass over the rows. A preconditioner stands in for the inverse Hessian, the
latest steps correct it, and it is measured afresh when they have not sufficed.

An L1 penalty is smooth while no weight changes sign, so steps stop at zero, and a weight leaves
zero only if the likelihood pulls harder than the penalty holds (Andrew and Gao 2007).
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from obverse.arrays import Flags, Floats
from obverse.discriminative import separation
from obverse.discriminative.likelihood import Derivatives
from obverse.discriminative.objective import Objective, backtrack
from obverse.discriminative.preconditioner import Preconditioner
from obverse.discriminative.prior import Prior
from obverse.discriminative.solution import SEPARATED, STALLED, Solution, unfinished
from obverse.progress import track

Measure = Callable[[Objective, Floats], Preconditioner]
Pair = tuple[Floats, Floats]  # a step, and the change that it made in the gradient


def quasi_newton(
    objective: Objective,
    start: Floats,
    tol: float,
    max_iter: int,
    measure: Measure,
    first: Preconditioner | None = None,
) -> Solution:
    prior, parameters = objective.prior, start
    here = objective(parameters)
    losses = [here.loss]
    precondition = first or measure(objective, parameters)
    pairs: deque[Pair] = deque(maxlen=int(np.clip(2e7 // start.size, 4, 20)))
    exact = measure.__name__ == "full" and start.shape[1] == 1
    patience = 3 + len(start) // 100 if exact else 5
    age = 0 if first is None else 1
    for _ in track(range(max_iter), "fitting"):
        if separation.is_complete(objective, here.loss):
            terms = separation.leading_terms(objective, parameters, share=0.25)
            return Solution(parameters, False, SEPARATED, tuple(losses), terms)
        slopes = _slopes(prior, parameters, here.gradient)
        step = _direction(prior, parameters, slopes, pairs, precondition)
        gap = -np.vdot(slopes, step) / 2
        recent = losses[max(-len(losses), -6)] - here.loss
        gap = 4 * gap if exact else min(1e4 * gap, max(3 * recent, 100 * gap))
        if objective.is_within(gap, here.loss, tol):
            return Solution(parameters, losses=tuple(losses))
        found = _search(objective, parameters, here.loss, step, slopes)
        if found:
            moved, there = found
            pair = moved - parameters, there.gradient - here.gradient
            if np.vdot(*pair) > 0:
                pairs.append(pair)
            parameters, here, age = moved, there, age + 1
            losses.append(here.loss)
        elif age == 0:
            return Solution(parameters, False, STALLED, tuple(losses))
        if not found or age > patience:
            precondition, age = measure(objective, parameters), 0
            patience *= 1 if exact else 2
            if exact or not found:
                pairs.clear()
    return Solution(parameters, False, unfinished(max_iter), tuple(losses))


def _slopes(prior: Prior, parameters: Floats, gradient: Floats) -> Floats:
    """The gradient with the L1 penalty's slope on the downhill side."""
    if not prior.l1_ratio:
        return gradient
    away = prior.away(parameters)
    held = -gradient.clip(-prior.lasso, prior.lasso)
    return gradient + np.where(away == 0, held, prior.lasso * np.sign(away))


def _direction(
    prior: Prior, parameters: Floats, slopes: Floats, pairs: deque[Pair], divide: Preconditioner
) -> Floats:
    """−H⁻¹ slopes by the two-loop recursion, over the weights that are free to move."""
    loose: Flags | bool = True
    if prior.l1_ratio:
        loose = (slopes != 0) | (prior.away(parameters) != 0) | prior.free
    usable = [(s * loose, y * loose) for s, y in pairs] if prior.l1_ratio else pairs
    curved = [(s, y, sy) for s, y in usable if (sy := np.vdot(s, y)) > 0]
    step, amounts = -slopes, []
    for s, y, sy in reversed(curved):
        amounts.append(np.vdot(s, step) / sy)
        step -= amounts[-1] * y
    step = divide(step) * loose
    if curved:
        _, y, sy = curved[-1]
        step *= sy / np.vdot(y, divide(y))
    for (s, y, sy), amount in zip(curved, reversed(amounts), strict=True):
        step += (amount - np.vdot(y, step) / sy) * s
    return step - prior.common_shift(step) if step.shape[1] > 1 else step


def _search(
    objective: Objective, parameters: Floats, loss: float, step: Floats, slopes: Floats
) -> tuple[Floats, Derivatives] | None:
    prior, length, slope = objective.prior, 1.0, float(np.vdot(slopes, step))
    for _ in range(20):
        trial = parameters + length * step
        if prior.l1_ratio:
            away = prior.away(parameters)
            side = np.where(away == 0, -slopes, away)
            crossed = (prior.away(trial) * side <= 0) & (prior.lasso > 0)
            trial = np.where(crossed, prior.mode(step.shape[1]), trial)
        there = objective(trial)
        if there.loss - loss < 1e-4 * min(float(np.vdot(slopes, trial - parameters)), 0):
            return trial, there
        length = backtrack(length, slope, there.loss - loss)
    return None
