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
    assert after.decision.review.threshold == before.model_.decision.review.threshold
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


def test_numbers_that_are_classes_stay_in_the_order_that_retraining_gives(cli, tmp_path):
    for name, rows in {"old": "fee,2\napp,5", "new": "late,10\napp,5"}.items():
        (tmp_path / f"{name}.csv").write_text(f"text,label\n{rows}\n")
        cli("train", f"{name}.csv", "--target", "label", "--method", "nb", "-o", f"{name}.obv")
    cli("merge", "new.obv", "old.obv", "-o", "merged.obv")
    cli("train", "old.csv", "--target", "label", "--method", "lr", "-o", "lr.obv")
    for name in ("old.obv", "lr.obv"):
        cli("update", name, "--add", "new.csv")
    for name in ("merged.obv", "old.obv", "lr.obv"):
        assert "p_2,p_5,p_10\n" in cli("predict", name, "new.csv", "--probabilities").out


@pytest.mark.parametrize("family", ["multinomial", "poisson", "gaussian"])
@pytest.mark.parametrize("other", ["up 1:5\ndown 4:1", "up 1:5\ndown 2:1", "up 0:1\ndown 7:2"])
def test_merged_libsvm_files_agree_on_what_an_index_means(cli, tmp_path, family, other):
    (tmp_path / "a.svm").write_text("up 1:6\ndown 0:6 2:1 3:1\n")
    (tmp_path / "b.svm").write_text(other)
    for name, files in {"a": ["a.svm"], "b": ["b.svm"], "all": ["a.svm", "b.svm"]}.items():
        cli("train", *files, "--method", "nb", "--family", family, "-o", name)
    for order in permutations("ab"):
        cli("merge", *order, "-o", "merged")
        assert load("merged").schema.columns == load("all").schema.columns
        assert_allclose(load("merged").coef_, load("all").coef_, atol=1e-9)


def test_an_update_reads_indices_as_the_model_did_and_tells_of_new_ones(cli, tmp_path):
    files = {"a.svm": "up 1:6\ndown 0:6 2:1 3:1", "b.svm": "up 1:5\ndown 3:1"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        cli("train", name, "--method", "nb", "-o", name[0])
    cli("train", *files, "--method", "nb", "-o", "all")
    cli("update", "a", "--add", "b.svm")
    assert_allclose(load("a").coef_, load("all").coef_)
    assert "Note:" in cli("update", "b", "--add", "a.svm").err


def test_smoothing_may_change_between_parts_and_other_changes_get_a_notice(weeks):
    X, y = together(weeks[:2])
    stepwise = bayes().partial_fit(*weeks[0]).set_params(alpha=5, prior_rows=2)
    assert_same(stepwise.partial_fit(*weeks[1]), bayes(alpha=5, prior_rows=2).fit(X, y), X)
    with pytest.warns(ObverseWarning, match="ngrams has no effect"):
        stepwise.set_params(ngrams=1).partial_fit(*weeks[1])


def test_a_model_that_outgrows_its_max_size_says_so():
    small = [["fee", "app"], ["a", "b"]]
    large = [[f"word{row}" for row in range(400)], ["a", "b"] * 200]
    for grow in (
        lambda model: update(model, add=tuple(large)),
        lambda model: model.partial_fit(*large),
    ):
        with pytest.warns(ObverseWarning, match="max_size has no effect.* over 5 kB"):
            grow(NaiveBayes(max_size="5kB").fit(*small))


def test_an_update_stops_where_max_iter_says(weeks):
    with pytest.warns(ObverseWarning, match="did not converge"):
        first = LogisticRegression(max_iter=1).fit(*weeks[0])
    with pytest.warns(ObverseWarning, match="did not converge"):
        update(first, add=weeks[1])


@pytest.mark.parametrize(
    ("estimator", "problem"),
    [
        (LogisticRegression(family="kde"), "no exponential family"),
        (Classifier(family="kde"), "no exponential family"),
        (LogisticRegression(positive="z"), "positive names 'z'"),
        (LogisticRegression(errors="sturdy"), "errors is 'sturdy'"),
        (NaiveBayes(cost={"miss": -1}), "must cost more"),
    ],
)
def test_first_rows_that_lack_a_class_are_refused_where_a_fit_would_be(estimator, problem):
    X = [[0.1], [1.3], [2.2], [3.7]]
    with pytest.raises(ObverseError, match=problem):
        estimator.fit(X, ["a", "b"] * 2)
    with pytest.raises(ObverseError, match=problem):
        estimator.partial_fit(X, ["a"] * 4, classes=["a", "b"])


def test_later_rows_cannot_take_a_model_past_the_limit_on_classes(monkeypatch):
    monkeypatch.setattr("obverse.training.data.dataset.MOST_CLASSES", 3)
    model = NaiveBayes().fit(["fee", "app"], ["a", "b"])
    with pytest.raises(ObverseError, match="4 classes, and the limit is 3"):
        update(model, add=(["late", "lost"], ["c", "d"]))
    with pytest.raises(ObverseError, match="4 classes, and the limit is 3"):
        NaiveBayes().partial_fit(["fee"], ["a"], classes=["a", "b", "c", "d"])


@pytest.mark.parametrize("length", [1, 5])
def test_rows_in_a_tuple_of_the_wrong_length_are_refused(length):
    rows = ["fee", "app"], ["a", "b"], None, None, [1, 2]
    with pytest.raises(ObverseError, match="as a pair"):
        update(NaiveBayes().fit(*rows[:2]), add=rows[:length])


def test_a_class_is_found_in_another_spelling(mixed):
    X, y = mixed(120)
    ours, theirs = (np.where(y == y[0], name, "high") for name in ("very_low", "Very Low"))
    first, expected = bayes().fit(X[:60], ours[:60]), bayes().fit(X, ours)
    assert_same(merge([first, bayes().fit(X[60:], theirs[60:])]), expected, X)
    assert_same(update(first, add=(X[60:], theirs[60:])), expected, X)
    assert len(update(first, add=(X, np.append(ours[:60], theirs[60:]))).classes_) == 3
    shouted = np.append(ours[:60], np.char.upper(ours[60:]))
    both = update(LogisticRegression().fit(X, ours), add=(X, shouted))
    assert both.record.class_rows.tolist() == [120, 120]


def test_spellings_that_one_model_keeps_apart_are_not_counted_twice():
    apart = NaiveBayes().fit(["a", "b", "c"], ["Spam", "spam", "ham"])
    joined = NaiveBayes().fit(["a", "c"], ["spam", "ham"])
    assert merge([apart, joined]).record.class_rows.tolist() == [1, 2, 2]
    with pytest.raises(ObverseError, match="spellings of one class"):
        merge([joined, apart])


def test_merging_times_with_and_without_a_zone_gets_a_notice():
    times = pd.Series(pd.date_range("2024-01-01", periods=40, freq="31h"))
    models = [
        NaiveBayes().fit({"at": t}, [0, 1] * 20) for t in (times, times.dt.tz_localize("UTC"))
    ]
    with pytest.warns(ObverseWarning, match="Only some times in 'at'"):
        merge(models)
