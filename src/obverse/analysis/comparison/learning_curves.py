"""Learning curves: held-out error and log loss against the number of training rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from obverse.analysis.comparison.pair import Pair
from obverse.analysis.comparison.splits import splits
from obverse.analysis.formatting import METHOD_NAMES
from obverse.analysis.result import Grid, Result, Section
from obverse.arrays import Floats, Indices, Singles
from obverse.errors import counted, percent
from obverse.metrics import row_losses
from obverse.progress import track
from obverse.tables.labels import Labelled
from obverse.tables.table import Table

# From training rows and a held-out table to each of some methods' probabilities.
Learner = Callable[[Labelled, Table], Sequence[Floats]]


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float  # half the width of a 95% interval

    @property
    def is_clear(self) -> bool:
        """Whether it is further from 0 than chance would take it."""
        return abs(self.mean) > self.margin


@dataclass(frozen=True)
class Curve:
    method: str
    repeats: int
    sizes: tuple[int, ...]
    error: tuple[Estimate, ...]  # at each size
    log_loss: tuple[Estimate, ...]
    last_gain: Estimate | None  # the fall in error from the last size but one to the last


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    sizes: tuple[int, ...]
    curves: tuple[Curve, ...]  # naive Bayes, logistic regression, and perhaps the blend
    lead: tuple[Estimate, ...]  # logistic regression's error less naive Bayes's, on the same rows
    crossing: tuple[int, int] | None  # the sizes between which the lead changes hands
    verdict: str
    more_data: str
    baseline: dict[str, float]  # the "error" and "log_loss" of knowing only the classes' shares
    # If the blend had fewer splits than the others: all three methods, on just those.
    with_blend: "Comparison | None" = None

    @property
    def alike(self) -> list[Curve]:
        """The curves that were measured on the same splits."""
        return [curve for curve in self.curves if curve.repeats == self.curves[0].repeats]

    def sections(self) -> list[Section]:
        error, loss = percent(self.baseline["error"]), self.baseline["log_loss"]
        baseline = (
            f"Always answering the commonest class has an error of {error}, "
            f"and the classes' shares alone a log loss of {loss:.3f}."
        )
        sections = [self.verdict, self.more_data, baseline, *self._means()]
        if self.with_blend:
            sections.append("The blend costs more, so all three are compared on fewer splits:")
            sections += self.with_blend._means()
        return sections

    def _means(self) -> list[Section]:
        runs = counted(self.curves[0].repeats, "shuffled split")
        return [
            self._grid("error", lambda one: f"{percent(one.mean)} ± {100 * one.margin:4.1f}"),
            self._grid("log_loss", lambda one: f"{one.mean:.3f} ± {one.margin:.3f}"),
            f"Means over {runs}, with 95% intervals. Every method had the same splits.",
        ]

    def _grid(self, measure: str, spell: Callable[[Estimate], str]) -> Grid:
        header = [f"{measure.replace('_', ' ')} at", *(METHOD_NAMES[c.method] for c in self.alike)]
        columns = [
            dict(zip(c.sizes, map(spell, getattr(c, measure)), strict=True)) for c in self.alike
        ]
        rows = [
            [counted(size, "row"), *(one.get(size, "") for one in columns)] for size in self.sizes
        ]
        return Grid(header, rows, ">" * len(header))


@dataclass(frozen=True, eq=False)
class Trials:
    """How some methods did on every held-out row, at every size, in every split."""

    methods: tuple[str, ...]
    sizes: tuple[int, ...]
    rows: Indices  # [splits, held out]
    errors: Singles  # [methods, sizes, splits, held out]
    losses: Singles

    def estimate(self, outcomes: Singles) -> Estimate:
        """Chance enters twice: in the splits that were drawn, and in the rows that the data has.

        More repeats shrink only the first, so an interval from them alone would close to nothing.
        """
        times = np.bincount(self.rows.ravel())
        by_row = np.bincount(self.rows.ravel(), outcomes.ravel())[times > 0] / times[times > 0]
        by_split = outcomes.mean(axis=1, dtype=np.float64)
        return Estimate(float(by_split.mean()), math.hypot(_margin(by_row), _margin(by_split)))

    def curves(self) -> list[Curve]:
        return [
            Curve(
                method,
                repeats=len(self.rows),
                sizes=self.sizes,
                error=tuple(map(self.estimate, errors)),
                log_loss=tuple(map(self.estimate, losses)),
                last_gain=self.estimate(errors[-2] - errors[-1]) if len(errors) > 1 else None,
            )
            for method, errors, losses in zip(self.methods, self.errors, self.losses, strict=True)
        ]


def _margin(values: Floats) -> float:
    """Half of Student's 95% interval for the mean. One value shows no spread."""
    from scipy.special import stdtrit

    count = len(values)
    return stdtrit(count - 1, 0.975) * values.std(ddof=1) / math.sqrt(count) if count > 1 else 0.0


def run_trials(
    methods: tuple[str, ...],
    learner: Learner,
    rows: Labelled,
    sizes: Sequence[int],
    repeats: int,
    random_state: int,
) -> Trials:
    held_out, outcomes = [], []
    doing = "Fitting " + " and ".join(METHOD_NAMES[method] for method in methods)
    for split in track(splits(rows.labels, repeats, random_state), doing, repeats):
        test = rows.take(split.held_out)
        each = (learner(rows.take(split.training[:size]), test.table) for size in sizes)
        scored = [
            [(p.argmax(axis=1) != test.labels, row_losses(p, test.labels)) for p in by_method]
            for by_method in each
        ]
        held_out.append(split.held_out)
        outcomes.append(np.array(scored, np.float32))
    errors, losses = np.einsum("rsmkh->kmsrh", np.array(outcomes))
    return Trials(methods, tuple(sizes), np.array(held_out), errors, losses)


def learning_curves(
    pair: Pair, rows: Labelled, sizes: Sequence[int], repeats: int, random_state: int
) -> Comparison:
    trials = run_trials(("nb", "lr"), pair.probabilities, rows, sizes, repeats, random_state)
    lead = tuple(map(trials.estimate, trials.errors[1] - trials.errors[0]))
    curves = trials.curves()
    gains = {curve.method: curve.last_gain for curve in curves if curve.last_gain}
    shares, tested = np.bincount(rows.labels) / len(rows.labels), rows.labels[trials.rows]
    error, loss = np.mean(tested != shares.argmax()), -np.log(shares[tested]).mean()
    return Comparison(
        sizes=tuple(sizes),
        curves=tuple(curves),
        lead=lead,
        crossing=crossing(sizes, lead),
        verdict=who_leads(sizes, lead),
        more_data=more_data(sizes, gains),
        baseline={"error": float(error), "log_loss": float(loss)},  # on the methods' rows
    )


def crossing(sizes: Sequence[int], lead: Sequence[Estimate]) -> tuple[int, int] | None:
    """Where the method that ends ahead takes over, if the other was clearly ahead before."""
    behind = [step for step, one in enumerate(lead) if one.mean * lead[-1].mean < 0]
    if not any(lead[step].is_clear for step in behind):
        return None
    return sizes[behind[-1]], sizes[behind[-1] + 1]


def who_leads(sizes: Sequence[int], lead: Sequence[Estimate]) -> str:
    last = lead[-1]
    ending = f"At {sizes[-1]:,} rows " + (
        f"{_leader(last)} is ahead by {100 * abs(last.mean):.1f} ± {100 * last.margin:.1f} points"
        f"{'' if last.is_clear else ', which could be chance'}."
        if last.mean
        else "they are level."
    )
    clear = [step for step, one in enumerate(lead) if one.is_clear]
    if not clear:
        return f"Neither method clearly makes fewer errors at any size. {ending}"
    if crossed := crossing(sizes, lead):
        early = _leader(Estimate(-last.mean, 0))
        return (
            f"The curves cross between {crossed[0]:,} and {crossed[1]:,} training rows: {early} "
            f"makes fewer errors before, and {_leader(last)} after. {ending}"
        )
    leader = _leader(lead[clear[-1]])
    where = "every size" if len(clear) == len(sizes) else _sizes([sizes[step] for step in clear])
    return f"There is no clear crossing: {leader} makes fewer errors at {where}. {ending}"


def more_data(sizes: Sequence[int], gains: Mapping[str, Estimate]) -> str:
    """Judged by the last step of each curve. `gains` holds the fall in error over it."""
    if not gains:
        return "There are too few rows to say whether more would help."
    helped = [METHOD_NAMES[name] for name, one in gains.items() if one.is_clear and one.mean > 0]
    changes = " and ".join(
        f"{-100 * one.mean + 0:+.1f} ± {100 * one.margin:.1f} for {METHOD_NAMES[name]}"
        for name, one in gains.items()
    )
    answer = (
        f"More data should still help {'both' if len(helped) > 1 else helped[0]}"
        if helped
        else "More data shows no clear gain"
    )
    step = f"from {sizes[-2]:,} to {sizes[-1]:,} rows"
    return f"{answer}: {step}, the error changed in points by {changes}."


def _leader(lead: Estimate) -> str:
    return METHOD_NAMES["nb" if lead.mean > 0 else "lr"]


def _sizes(sizes: Sequence[int]) -> str:
    *others, last = (f"{size:,}" for size in sizes)
    return f"{', '.join(others)} and {last} rows" if others else f"{last} rows"
