import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit, softmax
from shared_data import shared

from obverse import LogisticRegression, NaiveBayes, ObverseError, compare, read
from obverse.analysis.comparison.comparison import pair_for
from obverse.analysis.comparison.learning_curves import (
    Estimate,
    crossing,
    learning_curves,
    more_data,
    who_leads,
)
from obverse.analysis.comparison.splits import splits, training_sizes
from obverse.metrics import log_loss
from obverse.training.data.dataset import dataset_from
from obverse.training.settings import LogisticSettings, NaiveBayesSettings


def pair_curves(X, y, sizes, repeats, C=np.inf):
    data = dataset_from(X, y)
    pair = pair_for(data, NaiveBayesSettings(), LogisticSettings(C=C))
    return learning_curves(pair, data.sample, sizes, repeats, 0)


def independent(rows, seed=0):
    """Naive Bayes's assumptions hold, and the weights are 1/4, log 3.5 and log 1.5."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    X = {
        "height": random.normal(50 + y, 2),
        "member": (random.random(rows) < 0.3 + 0.3 * y).astype(int),
        "visits": random.poisson(2 + y),
    }
    return pd.DataFrame(X), y


def test_naive_bayes_has_the_logistic_form():
    X, y = independent(200)
    model = NaiveBayes(family={"height": "gaussian-shared", "visits": "poisson"}, alpha=0).fit(X, y)
    means = X.groupby(y).mean()
    variance = ((X.height - means.height[y].to_numpy()) ** 2).mean()
    joint = [
        np.log(np.mean(y == c))
        + stats.norm.logpdf(X.height, means.height[c], variance**0.5)
        + stats.bernoulli.logpmf(X.member, means.member[c])
        + stats.poisson.logpmf(X.visits, means.visits[c])
        for c in (0, 1)
    ]
    logistic = expit(X.to_numpy() @ model.coef_[0] + model.intercept_[0])
    assert_allclose(logistic, softmax(joint, axis=0)[1], rtol=0, atol=1e-12)
    assert model.coef_[0, 0] == pytest.approx((means.height[1] - means.height[0]) / variance)


@pytest.mark.filterwarnings("ignore::obverse.errors.ObverseWarning")
def test_a_point_of_a_curve_is_what_the_estimator_gives_on_that_split(mixed):
    X, y = mixed(classes=3)
    codes = np.unique(y, return_inverse=True)[1]
    [split] = splits(codes, 1, 0)
    curves = pair_curves(X, y, [40], 1, C=1.0).curves
    shared_variance = dict.fromkeys(["size", "visits", "wait"], "gaussian-shared")
    training = split.training[:40]
    for curve, kind in zip(curves, (NaiveBayes, LogisticRegression), strict=True):
        model = kind(family=shared_variance).fit(X.iloc[training], y[training])
        expected = log_loss(model.predict_proba(X.iloc[split.held_out]), codes[split.held_out])
        assert curve.log_loss[0].mean == pytest.approx(expected, rel=1e-5)


def test_five_splits_hold_out_every_row_once_and_train_on_the_others():
    labels = np.arange(100) % 2
    found = list(splits(labels, 5, 0))
    assert sorted(np.concatenate([one.held_out for one in found])) == list(range(100))
    assert all(sorted([*one.training, *one.held_out]) == list(range(100)) for one in found)


def test_the_smallest_training_set_has_every_class():
    labels = np.array([0] * 97 + [1, 2, 3])
    assert training_sizes(100, 4) == (10, 20, 50, 80)
    assert all(len(set(labels[one.training[:10]])) == 4 for one in splits(labels, 20, 0))


def test_naive_bayes_wins_on_few_rows_and_logistic_regression_on_many():
    random = np.random.default_rng(0)
    y = np.arange(4000) % 2
    X = random.normal(0.5 * y[:, None], 1, (4000, 20))
    X[:, 15:] = X[:, [14]] + random.normal(0, 0.3, (4000, 5))  # naive Bayes counts it six times
    found = pair_curves(X, y, [20, 50, 200, 1000, 3000], 20)
    assert found.lead[1].mean > found.lead[1].margin
    assert found.lead[-1].mean < -found.lead[-1].margin
    assert found.verdict.startswith("The curves cross between")


def test_pima_gives_the_errors_of_an_independent_run():
    table = read(shared("tables/pima.csv"))
    found = pair_curves(table.drop_columns("class"), table["class"], [20, 500], 100)
    errors = [[point.mean for point in curve.error] for curve in found.curves]
    assert_allclose(errors, [[0.289, 0.256], [0.335, 0.234]], atol=0.015)


def test_intervals_cover_the_true_error_of_fresh_data_sets():
    covered = 0
    for seed in range(40):
        y = np.arange(200) % 2
        X = np.random.default_rng(seed).normal(y, 1)[:, None]
        [error] = pair_curves(X, y, [160], 10).curves[0].error
        covered += abs(error.mean - stats.norm.cdf(-0.5)) < error.margin
    assert covered >= 36


@pytest.mark.parametrize(
    ("lead", "crossed", "words"),
    [
        ([5, 3, -0.5, -4], (20, 50), "naive Bayes makes fewer errors before"),
        ([-5, 0.5, 2, 0.5], (10, 20), "which could be chance"),
        ([5, 3, 2, 2], None, "naive Bayes makes fewer errors at every size"),
        ([0.5, -0.5, -2, -3], None, "logistic regression makes fewer errors at 50 and 100 rows"),
        ([0.5, -0.5, 0.5, 0], None, "Neither method"),
    ],
)
def test_a_crossing_is_told_only_where_a_clear_lead_is_lost(lead, crossed, words):
    sizes, lead = (10, 20, 50, 100), [Estimate(mean / 100, 0.01) for mean in lead]
    assert crossing(sizes, lead) == crossed
    assert words in who_leads(sizes, lead)


def test_more_data_is_advised_only_while_a_curve_clearly_falls():
    falling, flat = Estimate(0.03, 0.01), Estimate(0.005, 0.01)
    assert "help logistic regression:" in more_data((10, 20), {"nb": flat, "lr": falling})
    assert "no clear gain" in more_data((10, 20), {"nb": flat, "lr": flat})
    assert "too few rows" in more_data((8,), {})


def test_where_the_assumptions_hold_both_reach_the_same_weights_naive_bayes_sooner():
    X, y = independent(20_000)
    found = compare(X, y, family={"visits": "poisson"}, C=np.inf, simulate=True, repeats=10)
    truths = {"height": 0.25, "member": np.log(3.5), "visits": np.log(1.5)}
    for weight in found.weights:
        assert weight.simulated_lr == pytest.approx(weight.simulated_nb, rel=0.05)
        # The height's weight, the least certain, has a standard error of 3% in each fit.
        assert weight.truth == pytest.approx(truths[weight.term], rel=0.1)
        assert weight.simulated_lr == pytest.approx(weight.truth, rel=0.1)
    assert all(one.nb_to_truth < one.lr_to_truth for one in found.simulated[:3])
    assert max(found.simulated_weight_gap, found.real_weight_gap) < 0.05


def test_the_two_part_when_columns_are_correlated():
    X, y = independent(5000)
    X["height again"] = X.height + np.random.default_rng(1).normal(0, 0.5, 5000)
    found = compare(X, y, family={"visits": "poisson"}, simulate=True, repeats=1)
    assert found.simulated_weight_gap < 0.05 < 0.25 < found.real_weight_gap
    assert found.real[-1].nb_to_lr > 5 * found.simulated[-1].nb_to_lr


def test_categories_and_words_reach_the_same_probabilities(mixed):
    X, y = mixed(classes=3)
    X["note"] = X.note.where(y != "class 0", X.note + " " + X.note)  # a longer text in one class
    found = compare(X[["plan", "note"]], y, simulate=True, repeats=1)
    assert found.simulated[-1].nb_to_lr < 0.01
    assert found.weights == ()


def test_each_boundary_has_its_shape_and_only_the_free_one_fits_stripes():
    random = np.random.default_rng(0)
    X = random.uniform(0, 6, (1500, 3))
    found = compare(X, X[:, 2].astype(int) % 2, boundary=(2, 0))
    shapes = [one.shape for one in found.boundaries]
    assert shapes == ["straight", "straight", "quadratic", "free-form"]
    assert [one.accuracy > 0.9 for one in found.boundaries] == [False, False, False, True]


@pytest.mark.parametrize("repeats", [2, 6])
def test_methods_are_shown_side_by_side_only_on_the_same_splits(repeats):
    y = np.arange(40) % 4 == 0
    found = compare(np.random.default_rng(0).normal(y)[:, None], y, repeats=repeats)
    beside = found.with_blend or found
    assert [curve.repeats for curve in beside.alike] == [min(repeats, 5)] * 3
    assert {curve.repeats for curve in found.alike} == {repeats}
    tested = np.concatenate([one.held_out for one in splits(y.astype(np.int32), repeats, 0)])
    assert f"commonest class has an error of {y[tested].mean():.1%}" in str(found)


def test_the_same_seed_gives_the_same_curves_with_the_blend_among_them():
    X, y = independent(60)
    first, again, other = (compare(X, y, repeats=2, random_state=seed) for seed in (0, 0, 1))
    assert [curve.method for curve in first.curves] == ["nb", "lr", "blend"]
    assert json.loads(json.dumps(first.to_dict())) == again.to_dict() != other.to_dict()
    assert "Means over 2 shuffled splits" in repr(first)


def test_texts_and_sparse_matrices_are_compared():
    y = np.arange(40) % 2
    texts = [f"{'good' if label else 'bad'} thing {row}" for row, label in enumerate(y)]
    for X in (texts, sparse.csr_array(3 * np.eye(2)[y])):
        assert [curve.error[-1].mean for curve in compare(X, y, repeats=1).curves] == [0, 0, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repeats": 0}, "repeats is 0"),
        ({"C": "auto"}, "holds C fixed"),
        ({"alpha": -1}, "alpha is -1"),
        ({"family": "kde"}, "--boundary"),
        ({"boundary": ["size"]}, "two different columns"),
        ({"boundary": ["size", "plan"]}, "'plan', which is no column of numbers"),
        ({"boundary": ["size", "wait"], "simulate": True}, "only C and alpha"),
    ],
)
def test_bad_settings_are_refused(mixed, settings, message):
    with pytest.raises(ObverseError, match=message):
        compare(*mixed(), **settings)


def test_too_few_rows_are_refused():
    with pytest.raises(ObverseError, match="at least 10"):
        compare(*independent(9))
