"""Which fit a table of coefficients belongs to, and so what its intervals mean."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from obverse.analysis.formatting import figure
from obverse.errors import counted
from obverse.model.model import Model
from obverse.training.inference.covariance import inference_of, why_withheld

_MANY_GROUPS = 30


@dataclass(frozen=True)
class Fit:
    kind: str  # "maximum likelihood", "Firth" or "penalised"
    rows: float
    C: float | None  # of a penalised fit
    intervals: str | None  # "Wald", "profile", "Laplace posterior", or None if they would not hold
    caveat: str  # why there are none, or what they assume
    deviance: float | None
    null_deviance: float | None  # with any offset, and then unknown after an update
    degrees_of_freedom: float | None  # of the deviance
    aic: float | None
    errors: str = "model"  # or "robust", or "clustered"
    groups: int | None = None  # that they are clustered by

    def lines(self) -> list[str]:
        name = {
            "maximum likelihood": "Maximum likelihood",
            "Firth": "Firth's penalised likelihood",
            "penalised": "Penalised fit" + (f" (C = {figure(self.C)})" if self.C else ""),
        }[self.kind]
        errors = {
            "model": "",
            "robust": " from robust errors",
            "clustered": f" from errors clustered by {counted(self.groups or 0, 'group')}",
        }[self.errors]
        intervals = {
            "Wald": f"with Wald intervals and p-values{errors}.",
            "profile": "with profile likelihood intervals and likelihood ratio p-values.",
            "Laplace posterior": "with Laplace posterior intervals. For p-values, use --C inf.",
            None: "without intervals:",
        }[self.intervals]
        lines = [f"{name} on {counted(self.rows, 'row')}, {intervals} {self.caveat}".rstrip()]
        if self.deviance is not None and self.null_deviance is not None:
            freedom = self.degrees_of_freedom
            lines.append(
                f"Deviance {self.deviance:,.2f}"
                + ("" if freedom is None else f" on {freedom:,.0f} degrees of freedom")
                + f"; null deviance {self.null_deviance:,.2f}"
                + ("." if self.aic is None else f"; AIC {self.aic:,.2f}.")
            )
        return lines


def describe_fit(model: Model, free: int | None) -> Fit:
    """`free` counts the parameters that the data determine, if there is a Hessian to tell."""
    optimum, class_rows = model.record.optimum, model.record.class_rows
    variances = np.zeros(0) if optimum is None else optimum.variance
    finite = variances[(variances > 0) & np.isfinite(variances)]
    unpenalised = model.settings["C"] == np.inf and not len(finite)
    kind = "maximum likelihood" if unpenalised else "penalised"
    kind = "Firth" if model.settings["firth"] else kind
    withheld = why_withheld(model)
    is_calibrated = model.record.calibrated_prior is not None
    deviance = None if optimum is None or model.record.pruned or is_calibrated else optimum.deviance
    rows = float(model.record.given_rows.sum())
    exact = kind == "maximum likelihood" and not withheld
    inference = inference_of(model)
    intervals = "Wald" if inference.profile is None else "profile"
    intervals = "Laplace posterior" if kind == "penalised" else intervals
    null_deviance = float(-2 * class_rows @ np.log(model.record.class_shares))
    has_C = kind == "penalised" and len(finite) and not is_calibrated
    return Fit(
        kind=kind,
        rows=rows,
        C=float(finite.max()) if has_C else None,
        intervals=None if withheld else intervals,
        caveat=withheld or " ".join(_cautions(model)),
        deviance=deviance,
        null_deviance=inference.null_deviance if model.encoder.offset else null_deviance,
        degrees_of_freedom=rows * (len(class_rows) - 1) - free if exact and free else None,
        aic=deviance + 2 * free if exact and free and deviance is not None else None,
        errors="model" if inference.meat is None else "clustered" if inference.groups else "robust",
        groups=inference.groups or None,
    )


def _cautions(model: Model) -> Iterator[str]:
    rows, inference = model.record.class_rows, inference_of(model)
    if model.record.calibrated_prior is not None:
        yield "Calibration has since rescaled it: read odds ratios from the model as trained."
    if model.settings["firth"] and inference.profile is None:
        yield (
            "Wald's may mislead where a term nearly separates the classes. "
            "Train with --intervals profile."
        )
    if 0 < inference.groups < _MANY_GROUPS:
        yield "With so few groups the intervals tend to be too narrow."
    if not inference.groups and not np.allclose(rows, rows.round(), rtol=0, atol=1e-9):
        yield "They take a row of weight w for w rows, which is wrong for survey weights."
