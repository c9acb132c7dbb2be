"""What is believed about the weights before any row is seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obverse.arrays import Flags, Floats, Indices


@dataclass(frozen=True, eq=False)
class Prior:
    """The penalty Σ [(1 − l1_ratio) (w − mean)² / 2 + l1_ratio |w − mean|] / variance.

    Parameters are one matrix [terms + 1, outputs] whose last row is the bias. The variance is
    a single column: inf means no penalty, and 0 pins a weight at its mean. A
    `hessian` adds (w − mean)ᵀ hessian (w − mean) / 2 over `parameters.ravel()`. It is the curvature
    of earlier rows, and is for few parameters.
    """

    variance: Floats
    mean: Floats | None = None
    l1_ratio: float = 0.0
    hessian: Floats | None = None

    @classmethod
    def uniform(cls, terms: int, C: float, l1_ratio: float = 0.0) -> "Prior":
        """Variance C for every weight. The bias is not penalised."""
        return cls(np.append(np.full(terms, C), np.inf)[:, None], l1_ratio=l1_ratio)

    @cached_property
    def movable(self) -> Flags:
        return self.variance > 1e-300  # anything less has no finite inverse

    @cached_property
    def free(self) -> Flags:
        return self.variance == np.inf

    @cached_property
    def _precision(self) -> Floats:
        return np.divide(1, self.variance, out=np.zeros(self.variance.shape), where=self.movable)

    @cached_property
    def ridge(self) -> Floats:
        """The curvature of the penalty's smooth part."""
        return (1 - self.l1_ratio) * self._precision

    @cached_property
    def lasso(self) -> Floats:
        """The slope of the penalty's absolute part."""
        return self.l1_ratio * self._precision

    def mode(self, outputs: int) -> Floats:
        shape = len(self.variance), outputs
        return np.zeros(shape) if self.mean is None else self.mean.copy()

    def away(self, parameters: Floats) -> Floats:
        return parameters if self.mean is None else parameters - self.mean

    def shrink(self, parameters: Floats, steps: Floats | float) -> Floats:
        """Move each weight towards its mean by step × lasso, and stop there."""
        away = self.away(parameters)
        away = away - away.clip(-steps * self.lasso, steps * self.lasso)
        return away if self.mean is None else self.mean + away

    def centred(self, parameters: Floats) -> Floats:
        """Shift each term's weights together to where the L2 penalty is least.

        Softmax sees only differences between classes, so no probability changes.
        """
        if parameters.shape[1] == 1:
            return parameters
        return parameters - self.common_shift(self.away(parameters))

    def common_shift(self, changes: Floats) -> Floats:
        """Each term's mean change over classes, or 0 if the term must not shift."""
        shifts = self.free if self.l1_ratio else self.movable
        return shifts * changes.mean(axis=1, keepdims=True)

    def take(self, terms: Indices) -> "Prior":
        mean = None if self.mean is None else self.mean[terms]
        return Prior(self.variance[terms], mean, self.l1_ratio)
