"""Ng and Jordan (2001), "On Discriminative vs. Generative Classifiers", on its fifteen tables.

    python -m benchmarks.ng_jordan

Naive Bayes, with a shared variance or with categories, against unpenalised logistic regression.
It rewrites the grid of curves and the table in docs/teaching.md.
"""

import math
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

import obverse
from benchmarks.common.docs import DOCS, Row, markdown_table, replace_part
from benchmarks.common.public_data import public_file
from obverse.analysis.comparison import pair_for
from obverse.analysis.curves import Comparison, learning_curves
from obverse.analysis.pair import training_sizes
from obverse.analysis.verdicts import Estimate
from obverse.pages.curves import draw_curves
from obverse.pages.figures import drawing, save
from obverse.tables.frame import kind_of
from obverse.training.dataset import dataset_from
from obverse.training.settings import LogisticSettings, NaiveBayesSettings

REPEATS = 100
SIZES = (4, 10, 20, 30, 50, 100, 200, 500, 1000)
MOST_ROWS = 2000


@dataclass(frozen=True)
class Panel:
    name: str
    file: str  # its last column holds the labels
    inputs: str  # only the "numbers", only the "categories", or "all as categories"
    classes: tuple[str, ...] = ()  # the two to keep, if there are more


PANELS = (
    Panel("pima", "pima", "numbers"),
    Panel("adult", "adult-train", "numbers"),
    Panel("boston", "boston", "numbers"),
    Panel("optdigits 0/1", "optdigits-01", "numbers"),
    Panel("optdigits 2/3", "optdigits-23", "numbers"),
    Panel("ionosphere", "ionosphere", "numbers"),
    Panel("liver disorders", "liver-disorders", "numbers"),
    Panel("sonar", "sonar", "numbers"),
    Panel("adult", "adult-train", "categories"),
    Panel("promoters", "promoters", "categories"),
    Panel("lymphography", "lymphography", "all as categories", ("metastases", "malign_lymph")),
    Panel("breast cancer", "breast-cancer", "all as categories"),
    Panel("lenses", "lenses", "categories", ("hard", "soft")),
    Panel("sick", "sick", "categories"),
    Panel("voting records", "voting-records", "categories"),
)


def curves_for(panel: Panel) -> Comparison:
    table = obverse.read(public_file(f"tables/{panel.file}.csv"))
    *names, target = table.column_names
    if panel.classes:
        table = table.filter(pc.is_in(table[target], pa.array(panel.classes)))
    numeric = panel.inputs == "numbers"
    if panel.inputs != "all as categories":
        names = [name for name in names if (kind_of(table[name].type) == "number") == numeric]
    data = dataset_from(table.select(names), table[target])
    family = "gaussian-shared" if numeric else "categorical"
    pair = pair_for(data, NaiveBayesSettings(family=family), LogisticSettings(C=math.inf))
    most = min(training_sizes(len(table), 2)[-1], MOST_ROWS)
    sizes = [size for size in SIZES if size < most and (size >= 10 or most < 10)] + [most]
    return learning_curves(pair, data.sample, sizes, REPEATS, random_state=0)


def finding(comparison: Comparison) -> str:
    lead = comparison.lead
    if comparison.crossing:
        first = "ahead, then overtaken" if lead[-1].mean < 0 else "behind, then ahead"
        sure = "" if lead[-1].is_clear else ", within chance"
        return "{} at {:,} to {:,} rows{}".format(first, *comparison.crossing, sure)
    clear = [one.mean > 0 for one in lead if one.is_clear]
    if not clear:
        return "level"
    return f"{'ahead' if clear[-1] else 'behind'} at {len(clear)} of {len(lead)} sizes"


def table_row(panel: Panel, comparison: Comparison) -> Row:
    def errors(step: int) -> str:
        nb, lr = (curve.error[step] for curve in comparison.curves)
        return f"{comparison.sizes[step]:,}: {_short(nb)} / {_short(lr)}"

    return {
        "table": f"{panel.name} ({panel.inputs.split()[-1]})",
        "few rows: NB / LR error": errors(
            comparison.sizes.index(20) if 20 in comparison.sizes else 0
        ),
        "most rows: NB / LR error": errors(-1),
        "naive Bayes is": finding(comparison),
    }


def _short(error: Estimate) -> str:
    return f"{error.mean:.3f}".removeprefix("0")


def draw_grid(results: dict[Panel, Comparison]) -> None:
    with drawing(10, 9) as figure:
        *grid, spare = figure.subplots(4, 4).flat
        for axes, (panel, comparison) in zip(grid, results.items(), strict=True):
            draw_curves(axes, comparison, "error")
            axes.set(title=f"{panel.name} ({panel.inputs.split()[-1]})", xlabel="")
            axes.tick_params(labelsize=7)
        spare.axis("off")
        spare.legend(*grid[0].get_legend_handles_labels(), loc="center")
        figure.supxlabel("training rows", fontsize=10)
        figure.supylabel("held-out error", fontsize=10)
        save(figure, DOCS / "images" / "ng-jordan.svg")


def main() -> None:
    results = {}
    for panel in PANELS:
        results[panel] = curves_for(panel)
        print(f"{panel.name} ({panel.inputs}): {results[panel].verdict}", flush=True)
    rows = [table_row(panel, comparison) for panel, comparison in results.items()]
    replace_part(DOCS / "teaching.md", "ng-jordan", markdown_table(rows))
    draw_grid(results)


if __name__ == "__main__":
    main()
