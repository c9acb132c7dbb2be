"""How much of each member to take. This is what calibrates.

The amounts a ≥ 0 minimise, over held-out rows,

    Σ −log softmax(baseline + Σ_m a_m · evidence_m)_y  +  PULL · ‖a − usual‖²

which is convex. The usual amounts are equal, with the baseline counted as a member too.
The pull matters only where there are too few rows to overrule it.
"""

from dataclasses import replace

import numpy as np

from obverse.arrays import Floats
from obverse.blocks.softmax import probabilities
from obverse.training.held_out import Trial

PULL = 5.0
_CLOSE = 1e-2  # in summed log loss, where a difference of 1 would hardly be evidence
_MOST_STEPS = 50


def mixing_weights(trial: Trial) -> Floats:
    """By Newton's method."""
    members = len(trial.evidence)
    usual = np.full(members, 1 / (members + 1))
    if not trial.learnable.any():
        return usual
    # However rows are weighted, they tell only as much as that many rows can.
    trial = replace(trial, weights=trial.weights / trial.weights.mean())

    def objective(amounts: Floats) -> float:
        return trial.loss(amounts) + PULL * float(np.sum((amounts - usual) ** 2))

    value, amounts = min(((objective(a), a) for a in (usual, 0 * usual)), key=lambda x: x[0])
    for _ in range(_MOST_STEPS):
        gradient, hessian = _derivatives(trial, amounts)
        gradient += 2 * PULL * (amounts - usual)
        step = _newton_step(amounts, gradient, hessian + 2 * PULL * np.eye(members))
        if not -gradient @ step > _CLOSE:
            return amounts + step
        while (lower := objective(amounts + step)) > value:
            step /= 2
        value, amounts = lower, amounts + step
    return amounts


def _derivatives(trial: Trial, amounts: Floats) -> tuple[Floats, Floats]:
    """The log loss's gradient and Hessian: the mean and covariance of the evidence under p."""
    weights, evidence = trial.weights * trial.learnable, trial.evidence
    p = probabilities(trial.mixed(amounts))
    centred = evidence - np.einsum("mrc,rc->mr", evidence, p)[..., None]
    gradient = -centred[:, np.arange(len(p)), trial.labels] @ weights
    centred *= np.sqrt(p * weights[:, None])
    return gradient, np.einsum("mrc,nrc->mn", centred, centred)


def _newton_step(amounts: Floats, gradient: Floats, hessian: Floats) -> Floats:
    """The least of the quadratic model where no amount is negative, one amount at a time."""
    step = np.zeros(len(amounts))
    for _ in range(200):
        before = step.copy()
        for m in range(len(step)):
            step[m] = max(step[m] - (gradient[m] + hessian[m] @ step) / hessian[m, m], -amounts[m])
        if (step - before) @ hessian @ (step - before) < _CLOSE**2:
            break
    return step
