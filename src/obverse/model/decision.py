"""From probabilities to actions: which class to answer, and when to ask a person."""

from dataclasses import dataclass

import numpy as np

from obverse.arrays import Flags, Floats, Indices


@dataclass(frozen=True, eq=False)
class Decision:
    positive: int | None = None  # which of two classes counts as a hit
    cost: Floats | None = None  # cost[truth, answer]
    threshold: float | None = None  # an answer less probable than this needs review

    def answers(self, probabilities: Floats) -> Indices:
        """The class with the least expected cost, which without costs is the likeliest."""
        if self.cost is None:
            return probabilities.argmax(axis=1)
        return (probabilities @ self.cost).argmin(axis=1)

    def needs_review(self, probabilities: Floats) -> Flags:
        chosen = probabilities[np.arange(len(probabilities)), self.answers(probabilities)]
        return chosen < (self.threshold or 0.0)
