"""The speed table as a picture."""

import re
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.common.docs import Row

MET, MISSED, INK = "#2b6cb0", "#dd8a2e", "#222222"


def draw_ratios(races: Sequence[Row], path: Path) -> None:
    """One bar for each race that has a target, from level (1×) to its ratio."""
    races = [row for row in races if row["target"] and row["ratio"]]
    ratios, targets = ([_number(row[cell]) for row in races] for cell in ("ratio", "target"))
    figure = Figure(figsize=(9, 1.1 + 0.33 * len(races)), layout="constrained")
    axes = figure.subplots()
    places = range(len(races))
    colours = [MET if row["result"] == "met" else MISSED for row in races]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.6, color=colours)
    axes.plot(targets, places, "|", color=INK, markersize=15, markeredgewidth=2)
    for place, row, ratio, target in zip(places, races, ratios, targets, strict=True):
        axes.text(1.08 * max(ratio, target), place, row["ratio"], va="center", fontsize=9)
    axes.set_yticks(places, [f"{row['workload']}  vs  {row['peer']}" for row in races], fontsize=9)
    axes.set_xscale("log")
    axes.set_xlim(0.8 * min([1, *ratios]), 1.8 * max([1, *ratios, *targets]))
    axes.set_ylim(len(races) - 0.4, -0.6)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("peer's time ÷ obverse's. A tick is the target; orange falls short of it.")
    axes.axvline(1, color="#888888", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    path.parent.mkdir(exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "obverse"}):
        figure.savefig(path, metadata={"Date": None})


def _number(cell: str) -> float:
    return float(re.sub(r"[^\d.]", "", cell))
