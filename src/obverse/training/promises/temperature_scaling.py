"""Temperature scaling with a bias for each class, which for two classes is Platt's scaling.

P(class | x) = softmax(slope · (log P_old(class | x) − log prior) + log prior + shift)
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from obverse.arrays import Flags, Floats, Indices
from obverse.links.softmax import log_softmax, softmax
from obverse.model.model import Model
from obverse.model.record import Optimum
from obverse.training.pruning import to_single_precision
from obverse.training.records import with_record

_SLOPE_VARIANCE, _SHIFT_VARIANCE = 1.0, 0.25  # of the priors on log slope and on each shift


@dataclass(frozen=True, eq=False)
class TemperatureScaling:
    slope: float
    bias: Floats
    prior: Floats  # the classes' shares in the live rows, as the corrected model sees them

    @classmethod
    def fitted(cls, model: Model, logs: Floats, labels: Indices, rows: Flags) -> Self:
        """The MAP fit to those of the `rows` whose class the model has."""
        from scipy.optimize import minimize

        rows, log_prior = rows & (labels >= 0), np.log(model.class_prior)
        evidence, truths = logs[rows] - log_prior, (np.arange(rows.sum()), labels[rows])
        variances = np.append(_SLOPE_VARIANCE, np.full(len(log_prior), _SHIFT_VARIANCE))

        def objective(point: Floats) -> tuple[float, Floats]:
            slope = np.exp(point[0])
            corrected = log_softmax(slope * evidence + log_prior + point[1:])
            residuals = np.exp(corrected)
            residuals[truths] -= 1
            gradient = np.append(slope * (residuals * evidence).sum(), residuals.sum(axis=0))
            penalty = point @ (point / variances) / 2
            return penalty - corrected[truths].sum(), gradient + point / variances

        # An offset has no weight to scale, so with one the slope stays 1.
        bounds = [(0, 0) if model.encoder.offset else (-20, 20), *[(-20, 20)] * len(log_prior)]
        point = minimize(objective, 0 * variances, jac=True, method="L-BFGS-B", bounds=bounds).x
        slope = float(np.exp(point[0]))
        bias = (1 - slope) * log_prior + point[1:]
        expected = softmax(slope * logs[rows] + bias).sum(axis=0) + np.exp(log_prior)
        return cls(slope, bias, np.maximum(expected / expected.sum(), 1e-30))

    def log_probabilities(self, logs: Floats) -> Floats:
        return log_softmax(self.slope * logs + self.bias)

    def folded_into(self, model: Model) -> Model:
        """The result is one linear model still, so explanations and exports need nothing new."""
        parameters = self.slope * model.parameters
        parameters[-1] += model.link.to_outputs(self.bias)
        if np.array_equal(model.parameters, model.parameters.astype(np.float32)):
            to_single_precision(parameters)  # or the file would double in size
        optimum = model.record.optimum and _scaled(model.record.optimum, self.slope)
        model = replace(model, parameters=parameters)
        if model.method == "nb":  # whose updates start again from the counts
            factor = self.slope * model.record.inverse_temperature
            model = with_record(model, inverse_temperature=factor)
        return with_record(model, optimum=optimum, calibrated_prior=self.prior)


def _scaled(optimum: Optimum, slope: float) -> Optimum:
    """So that each weight is as many standard errors from 0 as it was."""

    def flatter(curvature: Any) -> Any:
        return None if curvature is None else curvature / slope**2

    if (inference := optimum.inference) is not None:
        limits = None if inference.profile is None else inference.profile * [slope, slope, 1]
        inference = replace(inference, meat=flatter(inference.meat), profile=limits, margins=None)
    return replace(
        optimum,
        variance=optimum.variance * slope**2,
        hessian=flatter(optimum.hessian),
        diagonal=flatter(optimum.diagonal),
        inference=inference,
    )
