from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import chi2_contingency

import obverse
from obverse import Classifier, LogisticRegression, NaiveBayes, ObverseError, ObverseWarning, drift
from obverse.analysis.drift.stability import between_bins

pytestmark = pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")

MAKERS = {
    "nb": lambda X, y: NaiveBayes().fit(X, y),
    "blend": lambda X, y: Classifier(precision=0.8).fit(X, y),
    "weighted": lambda X, y: LogisticRegression(class_weight={"class 0": 20}).fit(X, y),
    "updated": lambda X, y: obverse.update(NaiveBayes().fit(X[:300], y[:300]), add=(X, y)),
    "merged": lambda X, y: obverse.merge(NaiveBayes().fit(X[n::3], y[n::3]) for n in range(3)),
    "several labels": lambda X, y: NaiveBayes().fit(X, [[one, "any"] for one in y]),
}


def drifted(model, X):
    return [one.column for one in drift(model, X).columns if one.drifted]


def column(result, name):
    return next(one for one in result.columns if one.column == name)


@pytest.mark.parametrize("kind", MAKERS)
def test_the_column_that_changed_is_found_and_no_other(kind, mixed):
    training = mixed(1000)
    model, (X, _) = MAKERS[kind](*training), mixed(500, seed=1)
    assert not drift(model, X).drifted and not drift(model, training[0]).drifted
    for name, values in [
        ("size", 100 * X["size"]),
        ("size", X["size"] + 5),
        ("wait", np.nan),
        ("member", 1),
        ("plan", None),
        ("plan", X["plan"].replace("pro", "gold")),
        ("note", X["note"] + " zebra crossing"),
        ("note", ""),
    ]:
        assert drifted(model, X.assign(**{name: values})) == [name]


def test_fresh_rows_seldom_raise_an_alarm():
    def rows(count):
        numbers = {f"x{at}": random.pareto(1 + at / 5, count) for at in range(8)}
        texts = [" ".join(f"w{word}" for word in row) for row in random.zipf(1.4, (count, 8))]
        towns = random.zipf(1.5, count).astype(str)
        return pd.DataFrame(numbers | {"rare": random.random(count) < 0.01, "a": texts, "b": towns})

    random, alarms = np.random.default_rng(0), 0
    for _ in range(25):
        model = NaiveBayes(family={"a": "text", "b": "categorical"}).fit(rows(600), [0, 1] * 300)
        alarms += sum(drift(model, rows(count)).drifted for count in (20, 60, 200, 1000))
    assert alarms <= 5


def test_the_index_is_the_textbooks_and_the_test_is_scipys():
    counts, shares = np.array([30.0, 50, 20]), np.array([0.5, 0.3, 0.2])
    found = between_bins(counts, shares, 400)
    assert found.psi == pytest.approx(-0.2 * np.log(0.3 / 0.5) + 0.2 * np.log(0.5 / 0.3))
    expected = chi2_contingency([counts, 400 * shares], lambda_="log-likelihood")
    assert found.p_value == pytest.approx(expected.pvalue)


def test_a_numbers_index_is_over_its_training_deciles():
    random = np.random.default_rng(0)
    old, new = random.normal(size=400), random.normal(0.5, 1, 3000)
    bins = np.searchsorted(np.quantile(old, np.arange(1, 10) / 10, method="inverted_cdf"), new)
    shares = np.bincount(bins) / 3000
    [found] = drift(NaiveBayes().fit(old[:, None], [0, 1] * 200), new[:, None]).columns
    assert found.psi == pytest.approx((shares - 0.1) @ np.log(shares / 0.1), rel=1e-5)


def test_the_shifts_add_up_to_the_change_in_mean_log_odds(mixed):
    X, y = mixed(600)
    model = LogisticRegression(interactions=[("size", "plan")]).fit(X, y)
    later = X.assign(size=X["size"] + 7, plan="team", note=X["note"] + " fee")
    shifts = [
        one.shift * (1 if one.towards == "class 1" else -1) for one in drift(model, later).columns
    ]
    moved = model.decision_function(later).mean() - model.decision_function(X).mean()
    assert sum(shifts) == pytest.approx(moved)


def test_an_offset_that_has_moved_is_drift():
    random = np.random.default_rng(0)
    X, offset = random.normal(size=(1000, 1)), random.normal(size=1000)
    model = LogisticRegression().fit(X, random.logistic(size=1000) < offset, offset=offset)
    assert not drift(model, X, offset=offset).drifted
    found = column(drift(model, X, offset=offset - 1), "offset")
    assert found.drifted and (found.shift, found.towards) == (pytest.approx(1), "false")


def test_levels_that_were_pruned_away_are_not_new():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"town": random.integers(300, size=6000).astype(str)})
    y = random.random(6000) < np.where(X["town"].str.len() < 3, 0.8, 0.3)
    model = LogisticRegression(family="categorical", max_size=3500).fit(X[:3000], y[:3000])
    found = drift(model, X[3000:])
    assert model.model_.record.pruned and not found.drifted and not found.columns[0].new
    assert drift(model, X.assign(town="elsewhere")).drifted


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_where_a_column_moves_and_not_the_classes_the_expected_share_is_the_true_one(class_weight):
    random = np.random.default_rng(0)
    X = random.normal(size=(2, 20_000, 1)) + np.array([0, 0.5])[:, None, None]
    y = random.logistic(size=(2, 20_000)) < X[:, :, 0] / 2 - 1.5
    found = drift(LogisticRegression(class_weight=class_weight).fit(X[0], y[0]), X[1])
    assert min(one.expected_share for one in found.classes) == pytest.approx(y[1].mean(), abs=0.01)
    assert "if only the shares changed" in str(found)


def test_new_words_and_levels_are_named_and_class_shares_estimated(mixed):
    model, (X, y) = LogisticRegression().fit(*mixed(3000)), mixed(3000, seed=1)
    few = X[(y == "class 1") | (np.arange(3000) < 750)]
    shares = {one.label: one.share for one in drift(model, few).classes}
    assert_allclose([shares["class 0"], shares["class 1"]], [0.2, 0.8], atol=0.03)
    X.loc[:99, ["plan", "note"]] = "gold", "zebra fee"
    X.loc[:9, ["plan", "note"]] = "tin", "yak"
    found = drift(model, X)
    assert (column(found, "plan").new, column(found, "note").new) == (
        ("gold", "tin"),
        ("zebra", "yak"),
    )
    assert found.unfamiliar == pytest.approx(100 / 3000, abs=0.002)


def test_later_dates_are_no_drift_but_missing_ones_are(mixed):
    X, y = mixed(600)
    model = NaiveBayes().fit(X.assign(day=pd.date_range("2020-01-01", periods=600)), y)
    assert not drift(model, X.assign(day=pd.Timestamp("2031-05-05"))).drifted
    assert drifted(model, X.assign(day=pd.NaT)) == ["day"]


def test_forgetting_drops_the_histograms_and_drift_says_so(mixed):
    X, y = mixed()
    model = obverse.update(NaiveBayes().fit(X, y), forget=(X[:5], y[:5]))
    with pytest.warns(ObverseWarning, match="no histograms"):
        assert model.record.profile is None and not drift(model, X).drifted


def test_columns_that_cannot_be_compared_get_a_notice():
    X = sparse.random_array((100, 300), density=0.1, rng=0)
    with pytest.warns(ObverseWarning, match="too little of 'x0'"):
        assert drift(LogisticRegression().fit(X, [0, 1] * 50), X).columns == ()


def test_a_profile_that_does_not_fit_is_damage(mixed, tmp_path):
    model = NaiveBayes().fit(*mixed()).model_
    profile = replace(model.record.profile, cuts=model.record.profile.cuts[1:])
    replace(model, record=replace(model.record, profile=profile)).save(tmp_path / "model.obv")
    with pytest.raises(ObverseError, match="damaged: its profile"):
        obverse.load(tmp_path / "model.obv")


def test_the_command_agrees_with_python_and_sets_its_status(mixed, cli, monkeypatch):
    X, y = mixed()
    (model := NaiveBayes().fit(X, y)).save("model.obv")
    X.to_csv("same.csv", index=False)
    X.assign(size=100 * X["size"]).to_csv("other.csv", index=False)
    X[:0].to_csv("none.csv", index=False)
    assert "No drift" in cli("drift", "model.obv", "same.csv", "--fail-on-drift").out
    assert "'size' has changed" in cli("drift", "model.obv", "other.csv").out
    run = cli("drift", "model.obv", "other.csv", "--fail-on-drift", "--json", status=3)
    assert run.json == drift(model, obverse.read("other.csv")).to_dict()
    assert "no rows" in cli("drift", "model.obv", "none.csv", status=1).err
    monkeypatch.setattr("obverse.analysis.drift.reservoir._MOST_ROWS", 100)
    run = cli("drift", "model.obv", "same.csv", "other.csv", "--json")
    assert (
        run.json["rows"] == 100 and 0.3 < run.json["unfamiliar"] < 0.7 and "of the 600" in run.err
    )


def test_rows_that_are_mostly_unfamiliar_have_drifted_for_any_model():
    part = NaiveBayes(min_count=2).fit(["charged twice", "parcel late"] * 20, [0, 1] * 20)
    merged = obverse.merge([part, part])
    assert drift(merged, ["zzz qqq"] * 100).drifted
    assert not drift(merged, ["charged twice", "parcel late"] * 50).drifted
