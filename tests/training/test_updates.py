from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared

from obverse import (
    Classifier,
    LogisticRegression,
    NaiveBayes,
    ObverseError,
    ObverseWarning,
    load,
    merge,
    update,
)

FAMILIES = {"visits": "poisson", "wait": "exponential", "note": "text", "plan": "categorical"}
FITTED = pytest.mark.parametrize("kind", [LogisticRegression, Classifier])
pytestmark = pytest.mark.filterwarnings("ignore:.*never saw")


def bayes(**settings):
    return NaiveBayes(family=FAMILIES, ngrams=2, **settings)


@pytest.fixture
def weeks(mixed):
    """Three weeks of rows. The last brings a new word, a new category and a new class."""
    X, y = mixed(240)
    last = X[200:].assign(note=X["note"][200:] + " zebra", plan="platinum")
    return [
        (X[:90], y[:90]),
        (X[90:200], y[90:200]),
        (last, np.where(y[200:] < "class 1", "a", y[200:])),
    ]


def together(parts):
    return pd.concat(X for X, _ in parts), np.concatenate([y for _, y in parts])


def assert_same(model, expected, X):
    assert list(model.classes_) == list(expected.classes_)
    assert sorted(model.terms_) == sorted(expected.terms_)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-11)


@pytest.mark.parametrize(
    "settings", [{}, {"min_count": 30}, {"alpha": 0.1, "prior_rows": 3, "binary": True}]
)
def test_naive_bayes_in_parts_equals_naive_bayes_at_once(weeks, settings):
    X, y = together(weeks)
    expected, stepwise = bayes(**settings).fit(X, y), bayes(**settings)
    for week in weeks:
        stepwise.partial_fit(*week)
    assert_same(stepwise, expected, X)
    for order in permutations(weeks):
        assert_same(merge(bayes(**settings).fit(*week) for week in order), expected, X)


def test_a_class_can_come_later():
    model = NaiveBayes(family="multinomial").partial_fit([[2, 0]], ["a"])
    with pytest.raises(ObverseError, match="one class so far"):
        model.predict([[1, 0]])
    model.partial_fit([[0, 2]], ["b"]).partial_fit([[1, 1]], ["c"])
    assert_allclose(model.predict_proba([[1, 0]]), [[1 / 2, 1 / 6, 1 / 3]])


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
@pytest.mark.parametrize("declared", [None, [0, 1, 2]])
def test_classes_may_arrive_one_at_a_time(kind, declared):
    model = kind()
    for label, text in enumerate(["card fee", "app crash", "late parcel"]):
        model.partial_fit([text] * 5, [label] * 5, classes=declared)
        assert len(model.classes_) == (3 if declared else label + 1)
    for _ in range(3):
        model.partial_fit(["card fee", "app crash", "late parcel"] * 3, [0, 1, 2] * 3)
    assert model.predict(["fee", "crash", "parcel"]).tolist() == [0, 1, 2]


def test_forgetting_equals_never_having_learned_and_leaves_no_trace(weeks, tmp_path):
    X, y = together(weeks)
    weights = np.random.default_rng(0).uniform(0.1, 2, len(y))
    forgot = update(bayes().fit(X, y, weights), forget=(*weeks[2], weights[200:]))
    assert_same(forgot, bayes().fit(*together(weeks[:2]), weights[:200]), X)
    forgot.save(tmp_path / "model.obv")
    assert b"zebra" not in (saved := (tmp_path / "model.obv").read_bytes())
    assert b"platinum" not in saved


def test_forgetting_can_leave_a_class_with_one_value():
    X, y = np.array([[0, 0, 3, 1, 2, 5], [0, 0, 1, 1, 0, 1]]).T, np.array([0, 0, 0, 1, 1, 1])
    for family in ("gaussian", "poisson", {0: "exponential", 1: "bernoulli"}):
        forgot = update(NaiveBayes(family=family, alpha=0).fit(X, y), forget=(X[2:3], y[2:3]))
        expected = NaiveBayes(family=family, alpha=0).fit(np.delete(X, 2, 0), np.delete(y, 2))
        assert_allclose(forgot.coef_, expected.coef_, rtol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"note": "unheard of"}, "never counted"),
        ({"plan": "gold"}, "'plan' would go negative"),
        ({"visits": 10_000}, "'visits' would go negative"),
        ({"size": 1e6}, "'size' would go negative"),
    ],
)
def test_rows_that_were_never_learned_cannot_be_forgotten(weeks, change, message):
    X, y = weeks[0]
    with pytest.raises(ObverseError, match=message):
        update(bayes().fit(X, y), forget=(X[:1].assign(**change), y[:1]))


def test_a_huge_value_is_not_forgotten_inexactly(weeks):
    X, y = weeks[0]
    X = X.assign(size=np.r_[1e13, X["size"][1:]])
    with pytest.raises(ObverseError, match="lose their precision"):
        update(bayes().fit(X, y), forget=(X[:1], y[:1]))


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        Classifier(),
        NaiveBayes(calibrate=True),
        NaiveBayes(family={"size": "kde"}),
        NaiveBayes(class_weight="balanced"),
    ],
)
def test_what_cannot_be_exact_is_refused(estimator, weeks):
    estimator.fit(*weeks[0])
    with pytest.raises(ObverseError, match="Retrain"):
        update(estimator, forget=weeks[0])
    with pytest.raises(ObverseError, match="Retrain"):
        merge([estimator, estimator])


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (bayes(alpha=2), "alpha: 1.0 and 2"),
        (
            NaiveBayes(family=FAMILIES | {"visits": "gaussian"}, ngrams=2),
            "'visits': poisson and gaussian",
        ),
        (NaiveBayes(family=FAMILIES | {"size": "ignore"}, ngrams=2), "'size': gaussian and absent"),
    ],
)
def test_models_that_differ_are_not_merged(weeks, other, difference):
    with pytest.raises(ObverseError, match=difference):
        merge([bayes().fit(*weeks[0]), other.fit(*weeks[1])])


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression_in_parts_is_close_to_all_at_once(mixed, classes):
    X, y = mixed(2000, classes)
    stepwise = LogisticRegression()
    for start in range(0, 2000, 500):
        stepwise.partial_fit(X[start : start + 500], y[start : start + 500])
    gaps = stepwise.predict_proba(X) - LogisticRegression().fit(X, y).predict_proba(X)
    assert np.abs(gaps).mean() < 0.005


@FITTED
def test_new_words_categories_and_classes_are_learned_and_old_classes_kept(kind, weeks):
    first, (X, y) = together(weeks[:2]), weeks[2]
    before = kind(family=FAMILIES).fit(*first)
    after = update(before, add=(X[y == "a"], y[y == "a"]))
    assert {"note: zebra", "plan=platinum"} <= set(after.terms_)
    assert np.mean(after.predict(X[y == "a"]) == "a") > 0.8
    assert np.mean(after.predict(first[0]) == first[1]) > before.score(*first) - 0.1


def test_costs_and_the_threshold_outlive_an_update(weeks):
    before = bayes(precision=0.8, cost={"miss": 4}).fit(*weeks[0])
    with pytest.warns(ObverseWarning) as heard:
        after = update(before, add=weeks[2])
    assert "chosen on the older rows" in str(heard[0].message)
    assert after.decision.review == before.model_.decision.review
    assert after.decision.cost.tolist() == [[0, 1, 1], [1, 0, 1], [1, 4, 0]]


def test_the_commands_add_forget_and_merge(cli, tickets, tmp_path):
    week = tickets.with_name("tickets-next-week.csv")
    for name, files in {"old": [tickets], "week": [week], "all": [tickets, week]}.items():
        cli("train", *files, "--target", "team", "--method", "nb", "-o", f"{name}.obv")
    X = pd.read_csv(week)
    cli("merge", "week.obv", "old.obv", "-o", "merged.obv")
    assert_same(load("merged.obv"), load("all.obv"), X)
    cli("update", "old.obv", "--add", week, "-o", "added.obv")
    assert_same(load("added.obv"), load("all.obv"), X)
    cli("update", "added.obv", "--forget", week)
    assert_same(load("added.obv"), load("old.obv"), X)
    kept = (tmp_path / "added.obv").read_bytes()
    assert "forget" in cli("update", "added.obv", "--forget", week, status=1).err
    assert (tmp_path / "added.obv").read_bytes() == kept


@FITTED
def test_banking77_in_ten_parts_is_nearly_as_good_as_at_once(kind):
    train, test = (pd.read_csv(shared(f"text/banking77-{part}.csv")) for part in ("train", "test"))
    stepwise = kind()
    for rows in np.array_split(np.random.default_rng(0).permutation(len(train)), 10):
        stepwise.partial_fit(train["text"][rows], train["label"][rows])
    at_once = kind().fit(train["text"], train["label"]).score(test["text"], test["label"])
    assert stepwise.score(test["text"], test["label"]) > at_once - 0.015
