"""The loss at each iteration of a fit."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from obverse.errors import SettingError, counted
from obverse.model.model import as_model
from obverse.pages.figures import PicturePath, drawing, plain_log_ticks, save

_MANY = 40  # iterations


def plot_losses(model: Any, path: PicturePath) -> None:
    """The loss itself, and beside it what is left to fall, on which a steady rate is straight."""
    optimum = as_model(model).record.optimum
    if optimum is None or not optimum.losses:
        raise SettingError(
            "This model has no losses to plot: only logistic regression is fitted by one descent. "
            "Use --method lr, with --solver gd to see plain gradient descent."
        )
    losses = np.array(optimum.losses)
    to_come = np.where(losses > losses[-1], losses - losses[-1], np.nan)
    marker = "o" if len(losses) <= _MANY else None
    with drawing(8.5, 3.2) as figure:
        left, right = figure.subplots(1, 2)
        left.plot(losses, marker=marker, markersize=4)
        left.set_title(f"Loss: {losses[-1]:,.6g} after {counted(len(losses) - 1, 'iteration')}")
        right.plot(to_come, marker=marker, markersize=4)
        right.set_title("How far above the last loss")
        if not np.isnan(to_come).all():
            right.set_yscale("log")
            plain_log_ticks(right.yaxis)
        for axes in (left, right):
            axes.set_xlabel("iteration")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if len(losses) > _MANY:  # or the first steps, where most of the fall is, would be unseen
            left.set_xscale("symlog", linthresh=1, linscale=0.4)
            left.set_xlim(left=0)
            left.xaxis.set_major_formatter("{x:,g}")
        save(figure, path)
