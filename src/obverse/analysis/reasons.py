"""Why this answer? The contributions of a row's words and columns, the largest first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from obverse.analysis.contributions import Contest, contests
from obverse.analysis.log_odds import class_names, figure, signed, text_positions
from obverse.analysis.result import Grid, Section
from obverse.arrays import Floats, Indices
from obverse.errors import counted
from obverse.features.words import Words
from obverse.model.model import Model
from obverse.tables.table import Surprises, Table
from obverse.text.spans import locate_terms

_MOST_COLUMNS = 100  # listed for one row; the rest are summed
_MAIN = 3
_SHOWN = 12


@dataclass(frozen=True)
class Reason:
    kind: str  # "word", "column", "meaning" (of a text as a whole) or "rest"
    column: str
    value: str  # the word, or the cell; empty for a blank
    contribution: float  # to the log odds of the answer against the runner-up

    @property
    def label(self) -> str:
        return _label(self.kind, self.column, self.value)


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class CreditedText:
    """Every word of a text, in order. A word is text[start:end]."""

    column: str
    text: str
    words: tuple[Word, ...]


@dataclass(frozen=True)
class ExplainedRow:
    """baseline + Σ contributions of the reasons = log_odds"""

    row: int
    answer: str
    probability: float
    runner_up: str
    runner_up_probability: float
    log_odds: float
    baseline: float
    reasons: tuple[Reason, ...]  # the largest first, for the answer or against it
    texts: tuple[CreditedText, ...]

    def sections(self, prefix: str = "") -> list[Section]:
        telling = [one for one in self.reasons if one.kind != "rest" and one.contribution]
        shown = sorted(telling[:_SHOWN], key=lambda one: -one.contribution)
        several = len(self.texts) > 1
        lines = [
            (one.label + f" in {one.column}" * (several and one.kind == "word"), one.contribution)
            for one in shown
        ]
        if rest := [one for one in self.reasons if one.contribution and one not in shown]:
            lines.append(("everything else", sum(one.contribution for one in rest)))
        lines.append(("baseline", self.baseline))
        longest = max(abs(amount) for _, amount in lines) or 1.0
        cells = [(label, signed(amount), _bar(amount / longest)) for label, amount in lines]
        return [
            f"{prefix}{self.answer} ({_percent(self.probability)}) rather than "
            f"{self.runner_up} ({_percent(self.runner_up_probability)})",
            Grid(("reason", "log odds", ""), [*cells, ("total", signed(self.log_odds), "")], "<><"),
        ]


def explain_rows(model: Model, table: Table) -> tuple[ExplainedRow, ...]:
    surprises = Surprises()
    rows = tuple(row for piece in contests(model, table, surprises) for row in _explained(piece))
    surprises.give_notice()
    return rows


def main_reasons(model: Model, table: Table) -> list[str]:
    """For each row, the few things that speak most for its answer."""
    lines = []
    for row in (row for piece in contests(model, table, Surprises()) for row in _explained(piece)):
        main = [one for one in row.reasons if one.contribution > 0 and one.kind != "rest"][:_MAIN]
        lines.append("; ".join(f"{one.label} {signed(one.contribution)}" for one in main))
    return lines


def _explained(contest: Contest) -> Iterator[ExplainedRow]:
    names, table = class_names(contest.model), contest.table
    reasons = _column_reasons(contest)
    texts: list[list[CreditedText]] = [[] for _ in range(table.rows)]
    for feature, entries in contest.by_term():
        edges = entries.rows.searchsorted(np.arange(table.rows + 1))
        if isinstance(feature, Words):
            documents = table.texts(feature.columns).to_pylist()
            for row, (first, end) in enumerate(pairwise(edges)):
                terms, amounts = entries.terms[first:end], entries.amounts[first:end]
                texts[row].append(_credited(feature, documents[row] or "", terms, amounts))
                reasons[row] += _word_reasons(texts[row][-1])
        else:
            owners = feature.owners()[entries.terms]
            for row, own in enumerate(map(slice, edges, edges[1:])):
                columns, firsts, slots = np.unique(owners[own], True, True)
                amounts = np.bincount(slots, entries.amounts[own])
                values = entries.values[own][firsts]
                top = _largest(amounts)
                reasons[row] += [
                    Reason(
                        "column", feature.columns.name(columns[at]), figure(values[at]), amounts[at]
                    )
                    for at in top
                ] + _rest(amounts, top)
    figures = zip(contest.answers, contest.rivals, contest.log_odds, contest.baselines, strict=True)
    for row, (answer, rival, log_odds, baseline) in enumerate(figures):
        yield ExplainedRow(
            row=int(table.row_numbers[row]),
            answer=names[answer],
            probability=float(contest.probabilities[row, answer]),
            runner_up=names[rival],
            runner_up_probability=float(contest.probabilities[row, rival]),
            log_odds=float(log_odds),
            baseline=float(baseline),
            reasons=tuple(sorted(reasons[row], key=lambda one: -abs(one.contribution))),
            texts=tuple(texts[row]),
        )


def _column_reasons(contest: Contest) -> list[list[Reason]]:
    amounts, columns, texts = contest.by_column(), contest.columns, text_positions(contest.model)
    top = _largest(amounts)
    cells = iter(contest.cells(np.repeat(np.arange(len(top)), top.shape[1]), top.ravel()))
    kinds = ["meaning" if position in texts else "column" for position in columns.positions]
    return [
        [Reason(kinds[at], columns.name(at), next(cells), float(own[at])) for at in chosen]
        + _rest(own, chosen)
        for own, chosen in zip(amounts, top, strict=True)
    ]


def _largest(amounts: Floats) -> Indices:
    return np.argsort(-np.abs(amounts), kind="stable")[..., :_MOST_COLUMNS]


def _rest(amounts: Floats, listed: Indices) -> list[Reason]:
    if len(amounts) == len(listed):
        return []
    others = counted(len(amounts) - len(listed), "other column")
    return [Reason("rest", others, "", float(np.delete(amounts, listed).sum()))]


def _credited(feature: Words, text: str, terms: Indices, amounts: Floats) -> CreditedText:
    """A term's amount is split evenly over its occurrences, and each over the words it spans."""
    spans = locate_terms(text, feature.grams, feature.vocabulary)
    _, slots, repeats = np.unique(spans.terms, return_inverse=True, return_counts=True)
    lengths = spans.end_words - spans.first_words
    each = (amounts[terms.argsort()] / repeats)[slots] / lengths
    credit = np.zeros(len(spans.word_starts))
    for further in range(lengths.max(initial=0)):
        reaches = lengths > further
        np.add.at(credit, spans.first_words[reaches] + further, each[reaches])
    words = map(Word, spans.word_starts.tolist(), spans.word_ends.tolist(), credit.tolist())
    return CreditedText(feature.columns.name(0), text, tuple(words))


def _word_reasons(text: CreditedText) -> list[Reason]:
    """One for each distinct word."""
    totals: dict[str, float] = defaultdict(float)
    for word in text.words:
        totals[text.text[word.start : word.end].lower()] += word.contribution
    return [Reason("word", text.column, word, total) for word, total in totals.items()]


def _label(kind: str, column: str, value: str) -> str:
    value = value if len(value) <= 40 else value[:39] + "…"
    if kind == "column":
        return f"{column} = {value}" if value else f"{column} is blank"
    return {"word": f"“{value}”", "meaning": f"the meaning of {column}", "rest": column}[kind]


def _bar(share: float, longest: int = 20) -> str:
    return ("+" if share > 0 else "-") * round(longest * abs(share))


def _percent(probability: float) -> str:
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.1%}"
