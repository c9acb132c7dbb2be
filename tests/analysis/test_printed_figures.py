"""Every figure of an explanation can be recomputed from the model's predictions."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from obverse import Classifier, LogisticRegression, NaiveBayes, explain, load, sample
from obverse.analysis import pieces
from obverse.analysis.explanation.explanation import explain_model
from obverse.analysis.explanation.reasons import main_reasons
from obverse.analysis.explanation.small_maps import in_words, small_map
from obverse.metrics import Z_95
from obverse.pages.panels import panels

METHODS = [NaiveBayes, LogisticRegression, Classifier]
PAIRED = partial(Classifier, interactions=[("size", "wait"), ("wait", "plan"), ("size", "plan")])


def by_column(result):
    return {effect.column: effect for effect in result.columns}


def against_the_rest(model, X):
    """Each class's log odds against each other class, averaged by their shares."""
    logs, shares = model.predict_log_proba(X), model.record.class_shares
    return (logs - (logs @ shares)[:, None]) / (1 - shares)


def places(side, X):
    """Each row's place along a side of a pair, found as a reader of the JSON would."""
    cells = X[side.column]
    if side.kind == "category":
        return np.array([side.labels.index("blank" if pd.isna(v) else f"{v}") for v in cells])
    return np.where(cells.isna(), len(side.cuts) + 1, np.searchsorted(side.cuts, cells))


def added_by(pair, model, X):
    cells = tuple(places(side, X) for side in pair.sides)
    return np.transpose([np.array(pair.contributions[one])[cells] for one in model.class_names])


def alone(model, X, name, values, pairs=()):
    """The log odds of the first row with each of these values in one column, less the pairs'."""
    rows = X.iloc[[0] * len(values)].assign(**{name: list(values)})
    rows = rows.astype({"member": int} if "member" in X else {})
    return against_the_rest(model, rows) - sum(added_by(one, model, rows) for one in pairs)


def interacting(mixed, classes, seed):
    """Three pairs among three columns."""
    X, _ = mixed(900, classes, seed)
    large, long, pro = X["size"] > 103, X.wait > 1, X.plan == "pro"
    turns = 1 * (large & long) + (long & pro) + (large & pro)
    return X, np.array([f"class {one}" for one in (np.arange(900) % 6 // 5 + turns) % classes])


def drawn(random, log_odds):
    return np.where(random.logistic(size=len(log_odds)) < log_odds, "yes", "no")


@pytest.mark.parametrize(("classes", "seed"), [(2, 0), (2, 1), (4, 2)])
@pytest.mark.parametrize("method", [*METHODS, PAIRED])
def test_curves_importances_marks_and_baselines_follow_from_predictions(
    mixed, method, classes, seed
):
    X, y = interacting(mixed, classes, seed) if method is PAIRED else mixed(600, classes, seed)
    model = method().fit(X, y).model_
    result, shares = explain_model(model, model.table(X)), model.record.class_shares
    assert method is not PAIRED or len(result.pairs) == 3

    def unpaired(name, values):
        return alone(model, X, name, values, result.pairs)

    averages, curves, quarter = {}, {}, len(X) // 4
    for name, effect in by_column(result).items():
        own = unpaired(name, X[name])
        assert effect.importance == approx(np.sqrt(own.var(axis=0) @ shares))
        averages[name] = own.mean(axis=0)
        for one in filter(lambda one: one and one.values, (effect, effect.blank)):
            values = [None if value == "" else value for value in one.values]
            values = values if name == "plan" else np.array(values, float)
            curves[name, one.kind] = values, unpaired(name, values) - averages[name]
            assert_allclose(
                np.transpose(list(one.contributions.values())), curves[name, one.kind][1], atol=1e-6
            )
    assert ("size", "category") in curves

    for place, marks in enumerate(result.classes):
        assert marks.share == approx(np.mean(y == marks.label))
        for mark in marks.values:
            cells = X[mark.column]
            own = (unpaired(mark.column, cells) - averages[mark.column])[:, place]
            if mark.label.startswith(("low ", "high ")):
                rising = np.argsort(cells.to_numpy())[: cells.count()]
                rows = rising[:quarter] if mark.label.startswith("low") else rising[-quarter:]
                assert mark.weight == approx(own[rows].mean(), rel=0.05)
            else:
                level = mark.label.partition(" = ")[2]
                rows = (cells.astype(str) == level) if level else cells.isna()
                assert (mark.weight, mark.frequency) == approx((own[rows].mean(), rows.mean()))

    rest = sum(averages[name] - unpaired(name, X[name][:1])[0] for name in X.columns[:-1])
    logs = (unpaired("note", [""])[0] + rest) * (1 - shares)
    for row in explain(model, X[:5]).rows:
        answer, rival = map(model.class_names.index, (row.prediction, row.runner_up))
        assert row.baseline == approx(logs[answer] - logs[rival], abs=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_pairs_figures_follow_from_its_cells(mixed, classes):
    """The test above has shown that the cells are what the predictions have beyond the curves."""
    X, y = interacting(mixed, classes, 0)
    model = PAIRED().fit(X, y).model_
    result, shares, some = explain(model), model.record.class_shares, X[:200]
    measured = {one.column: one for one in explain_model(model, model.table(some)).pairs}
    assert sorted(measured) == ["size × plan", "size × wait", "wait × plan"]
    assert (np.diff([one.importance for one in result.pairs]) <= 0).all()
    rows = explain(model, X[:5]).rows
    for pair in result.pairs:
        added, (down, across) = added_by(pair, model, X), (places(one, X) for one in pair.sides)
        assert pair.importance == approx(np.sqrt(added.var(axis=0) @ shares))
        assert measured[pair.column].importance == approx(np.sqrt(added[:200].var(axis=0) @ shares))
        assert_allclose(pair.shares, pd.crosstab(down, across, normalize=True), atol=1e-12)
        for line in (down, across):  # so it holds next to nothing of either column's own effect
            own = pd.DataFrame(added).groupby(line).transform("mean").to_numpy()
            by_chance = len(set(line)) / len(X) * (added**2).mean()
            assert (own**2).mean() < 3 * by_chance
        for row, own in zip(rows, added * (1 - shares), strict=False):
            [reason] = [one for one in row.reasons if one.column == pair.column]
            answer, rival = map(model.class_names.index, (row.prediction, row.runner_up))
            assert reason.contribution == approx(own[answer] - own[rival], abs=1e-6)

        grid, (first, second) = small_map(pair, "class 1"), (X[one.column] for one in pair.sides)
        for name, *cells in grid.rows:
            for title, cell in zip(grid.header[1:], cells, strict=True):
                own = added[within(first, name) & within(second, title), 1]
                assert float(cell) == approx(own.mean(), abs=0.0051) if cell else not len(own)
        amount, name, title = re.fullmatch(
            r"(\S+) where \w+ (?:is )?(.+) and \w+ (?:is )?(.+)", in_words(pair, "class 1")
        ).groups()
        own = added[within(first, name) & within(second, title), 1]
        assert float(amount) == approx(own.mean(), abs=0.0051)
    assert result.pairs[0].column in str(result) and "background" in result._repr_html_()


def within(cells, label):
    if label == "blank" or label in set(cells):
        return cells.isna() if label == "blank" else cells == label
    low, high = label.replace("≤", "-inf to").replace("> ", "").partition(" to ")[::2]
    return (cells > float(low)) & (cells <= float(high or "inf"))


@pytest.mark.parametrize("method", [LogisticRegression, Classifier])
def test_a_band_holds_most_of_the_true_curve_and_narrows_with_more_rows(method):
    random, truth = np.random.default_rng(0), np.sin if method is Classifier else np.negative
    widths, held = [], []
    for rows in (500, 1000, 2000, 4000):
        x = random.uniform(-3, 3, rows)
        model = method().fit(x[:, None], drawn(random, 2 * truth(x))).model_
        [effect] = explain_model(model, model.table(x[:, None])).to_dict()["columns"]
        lower, curve, upper, errors = (
            np.array(effect[key]["yes"])
            for key in ("lower", "contributions", "upper", "standard_errors")
        )
        assert_allclose([curve - lower, upper - curve], [Z_95 * errors] * 2)
        true = 2 * (truth(np.array(effect["values"])) - truth(x).mean())
        held.append(np.mean((lower <= true) & (true <= upper)))
        widths.append(errors.mean())
    assert np.mean(held) > 0.7 and widths[-1] < 0.6 * widths[0]


@pytest.mark.parametrize("method", [NaiveBayes, LogisticRegression])
def test_a_words_mark_is_what_it_adds_to_an_empty_text(mixed, method):
    X, y = mixed(classes=3)
    model = method().fit(X[["note"]], y).model_
    for place, marks in enumerate(explain(model).classes):
        assert marks.words
        found = alone(model, X[["note"]], "note", ["", *(mark.label for mark in marks.words)])
        added = (found[1:] - found[0])[:, place]
        scale = model.encoder.texts[0]._usual_length()
        assert_allclose([mark.weight for mark in marks.words], added / scale)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_odds_ratio_is_that_of_two_predictions_a_step_apart(mixed, classes):
    X, y = mixed(600, classes)
    X = X.drop(columns="note").dropna()
    model = LogisticRegression(C=np.inf).fit(X, y[X.index]).model_
    for row in explain(model).coefficients.rows:
        if row.odds_ratio is not None:
            name, _, level = row.term.partition("=")
            pair = [row.comparison.removeprefix("vs "), level] if level else [0, row.step]
            chances = model.predict_proba(X.iloc[[0, 0]].assign(**{name: pair}))
            before, after = chances[:, model.class_names.index(row.outcome)] / chances[:, 0]
            assert row.odds_ratio == approx(after / before)


@pytest.mark.parametrize("method", METHODS)
def test_an_explanation_does_not_depend_on_the_size_of_a_piece(mixed, method, monkeypatch):
    X, y = mixed(classes=4)
    model = method().fit(X, y).model_
    whole = [str(explain_model(model, table)) for table in (None, model.table(X))]
    monkeypatch.setattr(pieces, "PIECE_NUMBERS", 1)
    assert str(explain_model(model)) == whole[0]
    monkeypatch.setattr(pieces, "PIECE_NUMBERS", 10_000)
    assert str(explain_model(model, model.table(X))) == whole[1]


def test_percentages_are_told_as_the_file_writes_them(cli, tmp_path):
    lines = ["10%,yes"] * 20 + ["10%,no"] * 80 + ["20%,yes", "20%,no"] * 50
    (tmp_path / "a.csv").write_text("\n".join(["discount,bought", *lines]))
    cli("train", "a.csv", "--target", "bought", "--method", "lr", "--C", "inf")
    printed = cli("explain", "model.obv").out
    assert re.search(r" 4\.00 .* per 10 percentage points", printed)
    assert "+1.39 per 10 percentage points" in printed
    assert "discount = 10%" in cli("explain", "model.obv", "a.csv", "--row", 1).out
    model = load("model.obv")
    [panel] = panels(explain_model(model, model.table({"discount": [0.1, 0.2]})).columns, "yes")
    assert (panel.chart.x.low, panel.chart.x.high, panel.axis) == (10, 20, "%")


def test_an_effect_within_its_noise_marks_nothing():
    random = np.random.default_rng(1)
    calls = random.normal(size=2000)
    X = pd.DataFrame({"calls": calls, "fee": calls + random.normal(0, 0.02, 2000)})
    X["age"] = random.normal(size=2000)
    result = explain(LogisticRegression(C=np.inf).fit(X, drawn(random, calls + X.age)))
    fee = next(row for row in result.coefficients.rows if row.term == "fee")
    assert fee.p_value > 0.05 and by_column(result)["fee"].importance > 0.5
    assert [mark.label for mark in result.classes[1].values] == ["high age"]
    assert "marked by, with the other columns held fixed" in str(result)
    assert "could be chance" in str(result)


@pytest.mark.parametrize("C", [1, np.inf])
def test_effects_agree_with_coefficients_where_terms_repeat(C):
    random = np.random.default_rng(0)
    lines = random.choice(["one", "two", "no phone"], 1000, p=[0.5, 0.3, 0.2])
    X = pd.DataFrame({"phone": np.where(lines == "no phone", "no", "yes"), "lines": lines})
    result = explain(LogisticRegression(C=C).fit(X, drawn(random, 1.0 * (lines == "no phone"))))
    coefficients = {row.term: row.coefficient for row in result.coefficients.rows}
    no, yes = by_column(result)["phone"].contributions["yes"]
    assert yes - no == approx(coefficients["phone"])


def test_rare_values_blanks_and_rare_levels_are_not_passed_over():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"late": np.zeros(9000), "income": random.normal(size=9000)})
    X.loc[:29, "late"] = 2.0
    X.loc[random.random(9000) < 0.1, "income"] = np.nan
    X["grade"] = random.choice([*map("g{}".format, range(30))], 9000)
    X.loc[random.random(9000) < 0.015, "grade"] = "worst"
    odds = X.late + 1.5 * X.income.isna() + 3 * (X.grade == "worst") - 1
    model = LogisticRegression().fit(X, drawn(random, odds)).model_
    result = explain_model(model, model.table(X))
    assert by_column(result)["late"].importance == approx(model.coef_[0, 0] * X.late.std(ddof=0))
    [blank] = by_column(result)["income"].blank.contributions["yes"]
    assert f"{blank:+.2f} for a blank" in str(result)
    assert "income is blank" in [mark.label for mark in result.classes[1].values]
    shown = {one.effect.column: one for one in panels(result.columns, "yes")}
    assert shown["late"].chart.x.high == 2
    assert [(one.name, one.amounts) for one in shown["income"].levels] == [("", [blank])]
    assert shown["grade"].levels[0].name == "worst"
    assert len(shown["grade"].levels) + len(shown["grade"].other_levels) == 31


@pytest.mark.parametrize("class_weight", ["balanced", {1: 30}])
@pytest.mark.parametrize("method", METHODS)
def test_class_weights_do_not_change_the_shares_in_training(method, class_weight):
    y = (np.arange(400) % 20 == 0).astype(int)
    model = method(class_weight=class_weight).fit(np.random.default_rng(0).normal(y)[:, None], y)
    result = explain(model)
    assert [one.share for one in result.classes] == approx([0.95, 0.05])
    if method is LogisticRegression:
        assert result.coefficients.fit.rows == approx(400)
    if method is NaiveBayes:
        assert sample(model, n=5000)["label"].to_numpy().mean() == approx(0.05, abs=0.015)


@pytest.mark.parametrize("method", METHODS)
def test_a_script_without_spaces_is_explained_by_phrases(method):
    texts = ["不好吃，很慢", "很慢，不好吃", "好吃，很快", "很快，好吃"] * 10
    model = method().fit(texts, ["bad", "bad", "good", "good"] * 10).model_
    asked = ["不好吃", "很慢 不好吃"]
    first, second = explain(model, asked).rows
    assert [one.value for one in first.reasons] == ["不好吃"]
    assert {one.value for one in second.reasons} == {"很慢", "不好吃"}
    for row, line in zip((first, second), main_reasons(model, model.table(asked)), strict=True):
        assert line == "; ".join(f"{one.label} {one.contribution:+.2f}" for one in row.reasons)
