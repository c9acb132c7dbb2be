"""One HTML file that says how well a model does, and why. It has no scripts and fetches nothing."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from obverse.analysis.class_shares import too_few_others
from obverse.analysis.evaluation.class_evaluation import Evaluation
from obverse.analysis.evaluation.class_outcomes import ClassSums, Predictions
from obverse.analysis.evaluation.evaluation import known_rows, outcomes_of, summarise
from obverse.analysis.evaluation.outcomes import KnownRows, Outcomes
from obverse.analysis.explanation.effects import column_effects, flags_of
from obverse.analysis.explanation.pairs import pair_effects
from obverse.analysis.explanation.top_features import class_marks
from obverse.analysis.formatting import (
    METHOD_NAMES,
    chance,
    count,
    decimals,
    figure,
    signed,
    spelled_interval,
)
from obverse.analysis.inference.coefficients import coefficient_table
from obverse.analysis.result import inert
from obverse.atomic import replacing
from obverse.errors import counted, percent
from obverse.model.model import Model, as_model
from obverse.pages.forests import MOST_CLASSES, odds_ratio_forests, subgroup_forests
from obverse.pages.heat_maps import heat_maps
from obverse.pages.labels import label_parts
from obverse.pages.mistakes import worst_mistakes
from obverse.pages.panels import panels
from obverse.pages.probability_charts import (
    coverage_chart,
    gain_chart,
    reliability_chart,
    roc_chart,
)
from obverse.tables.date_parts import TREND


def report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    sample_weight: Any = None,
    *,
    by: Any = None,
    offset: Any = None,
) -> None:
    """Write a self-contained HTML page on how a model does on these labelled rows.

    The page quotes the rows that the model got most wrong, so share it as you would the data.
    A row of `sample_weight` w counts as w rows. `by` adds the figures of each group, as in
    `evaluate`.
    """
    model = as_model(model)
    rows = known_rows(model, X, y, sample_weight, by, offset)
    seen = outcomes_of(model, not model.link.is_multilabel, rows)
    scores = summarise(model, seen, lambda function: function(rows))
    if isinstance(scores, Evaluation):
        template, contents = "one_label.html", _of_classes(model, rows, scores, seen)
    else:
        template, contents = "labels.html", label_parts(model, rows, scores)
    contents |= _of_any_model(model, rows)
    page = _environment().get_template(template).render(contents, scores=scores)
    with replacing(path) as stream:
        stream.write(page.encode())


def _of_any_model(model: Model, rows: KnownRows) -> dict[str, Any]:
    effects = column_effects(model, rows.table, rows.sample_weight)
    positive = None if model.positive is None else rows.names[model.positive]
    pairs = pair_effects(model, rows.table, rows.sample_weight, flags_of(effects))
    several = model.schema.label_format
    marks = [one for one in class_marks(model, effects) if one.words]
    return {
        "target": None if several and several.columns else model.schema.target,
        "source": Path(rows.table.source).name,
        "method": METHOD_NAMES[model.method],
        "training_rows": model.record.rows,
        "looks_like_training": _looks_like_training(model, rows),
        "answers": model.class_names,
        "positive": positive,
        "effects": effects,
        "panels": panels(effects, positive),
        "pair_effects": pairs,
        "has_products": any(model.encoder.products()),
        "heat_maps": heat_maps(pairs, positive),
        "marks": sorted(marks, key=lambda one: -one.share) if several else marks,
    }


def _of_classes(
    model: Model, rows: KnownRows, scores: Evaluation, seen: Outcomes[ClassSums, Predictions]
) -> dict[str, Any]:
    [predictions], table = seen.row_by_row, rows.table
    known = predictions.take(predictions.known)
    confidence = predictions.of_answer.copy()
    if scores.review:
        confidence[model.review_reasons(table) == "unfamiliar"] = -1  # they are never answered
    has_odds = model.method == "lr" and len(model.classes_) <= MOST_CLASSES
    coefficients = coefficient_table(model) if has_odds else None
    return {
        "too_few": too_few_others({one.label: one.rows for one in scores.classes}),
        "matrix": seen.sums.confusions,
        "reliability": reliability_chart(known, model.positive),
        "coverage": coverage_chart(predictions, confidence, scores.review),
        "roc": roc_chart(known, model.positive),
        "gain": gain_chart(scores),
        "subgroups": list(subgroup_forests(scores)),
        "coefficients": coefficients,
        "odds_ratios": list(odds_ratio_forests(coefficients)) if coefficients else [],
        "mistakes": worst_mistakes(model, table, predictions),
    }


def _looks_like_training(model: Model, rows: KnownRows) -> bool:
    """A model keeps no rows, but it knows how many each class had."""
    trained, weights = np.atleast_2d(model.record.given_rows)[-1], rows.sample_weight
    if model.link.is_multilabel:
        return np.array_equal(np.einsum("rc,r->c", rows.truths, weights).round(), trained.round())
    return np.array_equal(np.bincount(rows.truths, weights).round(), trained.round())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("obverse.pages"),
        autoescape=True,
        finalize=_displayed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "chance": chance,
        "counted": counted,
        "decimals": decimals,
        "figure": figure,
        "interval": spelled_interval,
        "percent": percent,
        "plain_title": lambda column: column.removesuffix(f" ({TREND})"),
        "signed": signed,
        "whole": count,
    }
    return environment


def _displayed(value: Any) -> Any:
    """Escaping stops markup. This stops control codes, and marks that would reorder a line."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value
