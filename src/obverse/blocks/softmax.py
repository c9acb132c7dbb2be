"""Scores to probabilities, precise in both tails.

Scores are [rows, outputs]. A single output is the log odds of class 1 against class 0.
"""

import math

import numpy as np

from obverse.arrays import Floats
from obverse.kernel import kernel

_HUGE = np.finfo(np.float64).max


def probabilities(scores: Floats) -> Floats:
    """P(class), as [rows, classes]."""
    rows, outputs = scores.shape
    out = np.empty((rows, 2 if outputs == 1 else outputs))
    (_logistic if outputs == 1 else _softmax)(scores, out)
    return out


def log_probabilities(scores: Floats) -> Floats:
    """log P(class), as [rows, classes]."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    scores = scores.clip(-_HUGE / 2, _HUGE / 2)  # their differences stay finite
    best = np.arange(len(scores)), scores.argmax(axis=1)
    shifted = scores - scores[best][:, None]
    others = np.exp(shifted)
    others[best] = 0  # log1p keeps the digits that 1 + others would lose
    return shifted - np.log1p(others.sum(axis=1, keepdims=True))


@kernel
def _logistic(scores: Floats, out: Floats) -> None:
    for row in range(len(scores)):
        score = scores[row, 0]
        odds = math.exp(-abs(score))  # exp overflows above 709
        likelier = 1 / (1 + odds)
        out[row, 0] = odds * likelier if score > 0 else likelier
        out[row, 1] = likelier if score > 0 else odds * likelier


@kernel
def _softmax(scores: Floats, out: Floats) -> None:
    classes = scores.shape[1]
    for row in range(len(scores)):
        best = scores[row, 0]
        for c in range(classes):
            best = max(best, scores[row, c])
        total = 0.0
        for c in range(classes):
            out[row, c] = 1.0 if scores[row, c] == best else math.exp(scores[row, c] - best)
            total += out[row, c]
        for c in range(classes):
            out[row, c] /= total
