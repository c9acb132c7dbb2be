"""Naive Bayes in logistic form: w and b beside the per-class parameters that they come from."""

from dataclasses import dataclass

import numpy as np

from obverse.analysis.log_odds import (
    against_the_rest,
    class_names,
    class_shares,
    figure,
    is_bag,
    positive_class,
)
from obverse.analysis.result import Grid, Section
from obverse.arrays import Floats, Indices
from obverse.errors import counted, listed
from obverse.families.family import Smoothing, log_shares
from obverse.features.feature import Feature
from obverse.features.words import Words
from obverse.model.model import Model
from obverse.tables.labels import class_shares as given_shares

_MOST_TERMS = 500  # of one family
_MOST_WORDS = 10
_SHOWN_LINES = 60
_FEW_CLASSES = 4


@dataclass(frozen=True)
class TermParameters:
    term: str  # the last is "(bias)"
    family: str
    weights: dict[str, float]  # w, or b: for the positive one of two classes, or else for each
    parameters: dict[str, dict[str, float]]  # by class, then by name


@dataclass(frozen=True)
class ParameterTable:
    terms: tuple[TermParameters, ...]
    omitted: int  # terms that are not listed
    notes: tuple[str, ...]

    def sections(self) -> list[Section]:
        labels = list(self.terms[-1].parameters)
        lines = _SHOWN_LINES // (len(labels) if 2 < len(labels) <= _FEW_CLASSES else 1)
        shown = [*self.terms[:-1][:lines], self.terms[-1]]
        if len(labels) == 2:
            [positive] = self.terms[-1].weights
            form = f"P({positive} | x) = σ(w·φ(x) + b)"
            rows = [
                (one.term, figure(one.weights[positive]), *(_cell(one, label) for label in labels))
                for one in shown
            ]
            grid = Grid(("term", "w", *(f"in {label}" for label in labels)), rows, "<><<")
        else:
            form = "P(class | x) = softmax(w·φ(x) + b)"
            rows = [line for one in shown for line in _lines(one)]
            grid = Grid(("term", "class", "w", "in that class"), rows, "<<><")
        hidden = self.omitted + len(self.terms) - len(shown)
        rest = [f"`coef_` has {counted(hidden, 'more term')}."] if hidden else []
        return [
            f"As a logistic model, {form}:",
            grid,
            *filter(None, [" ".join([*rest, *self.notes])]),
        ]


def parameter_table(model: Model) -> ParameterTable | None:
    """None if the model gave up its statistics to be small."""
    if model.statistics is None:
        return None
    smoothing = Smoothing(float(model.settings["alpha"]), float(model.settings["prior_rows"]))
    names, positive = class_names(model), positive_class(model)
    owners = names if positive is None else [names[positive]]
    plain = model.encoder.uncentre(model.parameters) * (-1 if positive == 0 else 1)

    def line(term: str, family: str, weights: Floats, usual: dict[str, Floats]) -> TermParameters:
        known = {name: values for name, values in usual.items() if np.isfinite(values).all()}
        by_class = {
            label: {name: float(values[place]) for name, values in known.items()}
            for place, label in enumerate(names)
        }
        return TermParameters(
            term, family, dict(zip(owners, weights.tolist(), strict=True)), by_class
        )

    lines, total = [], 0
    parts = zip(model.families, model.statistics.totals, model.encoder.spans(), strict=True)
    for family, totals, (feature, span) in parts:
        if not family.is_exponential:
            continue
        usual, chosen = family.parameters(totals, smoothing), _chosen(model, feature, plain[span])
        total += int(feature.shown().sum())
        for term, name in zip(chosen, _names(feature, chosen), strict=True):
            own = {key: values[term] for key, values in usual.items() if term < len(values)}
            place = feature.columns.positions[
                0 if isinstance(feature, Words) else feature.owners()[term]
            ]
            lines.append((place, line(name, family.name, plain[span][term], own)))
    terms = [one for _, one in sorted(lines, key=lambda pair: pair[0])]
    bias = line("(bias)", "", plain[-1], {"prior": _prior(model, smoothing)})
    return ParameterTable((*terms, bias), total - len(terms), _notes(model))


def _prior(model: Model, smoothing: Smoothing) -> Floats:
    if (given := model.settings["class_prior"]) is not None:
        return given_shares(given, model.classes_, "class_prior")
    return np.exp(log_shares(model.record.class_rows[:, None], smoothing.prior_rows))[:, 0]


def _chosen(model: Model, feature: Feature, weights: Floats) -> Indices:
    """A table's terms in order, or of a bag the few that tell the classes apart best."""
    if not is_bag(feature):
        shown = np.flatnonzero(feature.shown())
        return shown[np.argsort(feature.owners()[shown], kind="stable")][:_MOST_TERMS]
    common = np.argsort(-np.abs(feature.average()), kind="stable")[:2000]
    shares = class_shares(model)
    spread = against_the_rest(weights[common], shares) ** 2 @ shares
    merit = spread * np.sqrt(np.abs(feature.average()[common]))
    return common[np.argsort(-merit, kind="stable")[:_MOST_WORDS]]


def _names(feature: Feature, terms: Indices) -> list[str]:
    if isinstance(feature, Words):
        return [f"“{word}”" for word in feature.vocabulary.take(terms).terms()]
    names = feature.terms()
    return [names[term] for term in terms]


def _notes(model: Model) -> tuple[str, ...]:
    notes = []
    if free := [name for one in model.families if not one.is_exponential for name in one.columns]:
        notes.append(f"The log density of {listed(free)} is added to this, and has no weights.")
    if (trust := model.record.trust) != 1:
        notes.append(f"Calibration has multiplied what the parameters give by {figure(trust, 3)}.")
    return tuple(notes)


def _lines(term: TermParameters) -> list[tuple[str, ...]]:
    """A line for each of a few classes, or else for the one with the largest weight."""
    labels = list(term.weights)
    if len(labels) > _FEW_CLASSES:
        labels = [max(labels, key=term.weights.__getitem__)]
    return [
        ("" if place else term.term, label, figure(term.weights[label]), _cell(term, label))
        for place, label in enumerate(labels)
    ]


def _cell(term: TermParameters, label: str) -> str:
    return ", ".join(f"{name} {figure(value)}" for name, value in term.parameters[label].items())
