import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from obverse import LogisticRegression, NaiveBayes, ObverseError, ObverseWarning, sample
from obverse.features.knots import between_knots


def kde():
    return NaiveBayes(family="kde")


def two_humps(rows, seed=0):
    """Both classes have mean 0 and variance 4.25, so no Gaussian tells them apart."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    humps = random.choice([-2, 2], rows) + random.normal(0, 0.5, rows)
    return np.where(y, humps, random.normal(0, 4.25**0.5, rows))[:, None], y


def test_weights_on_knots_interpolate_as_numpy_does():
    random = np.random.default_rng(0)
    knots, weights = np.sort(random.normal(size=(2, 9))), random.normal(size=(2, 9))
    values = random.normal(0, 2, (50, 2))
    values[::7, 1] = np.nan
    expected = np.nansum([np.interp(*one) for one in zip(values.T, knots, weights, strict=True)], 0)
    assert_allclose(between_knots(values, knots).to_dense() @ weights.ravel(), expected)


def test_it_approaches_bayes_rule_where_a_gaussian_cannot():
    X, y = two_humps(40_000)
    x = np.linspace(-3.5, 3.5, 50)
    humps = (stats.norm.pdf(x, -2, 0.5) + stats.norm.pdf(x, 2, 0.5)) / 2
    truth = humps / (humps + stats.norm.pdf(x, 0, 4.25**0.5))
    assert np.abs(kde().fit(X, y).predict_proba(x[:, None])[:, 1] - truth).mean() < 0.05
    assert np.abs(NaiveBayes().fit(X, y).predict_proba(x[:, None])[:, 1] - truth).mean() > 0.15


def test_it_agrees_with_scipys_unbinned_estimate():
    y = np.arange(1000) % 2
    X, x = np.random.default_rng(0).normal(y, 1)[:, None], np.linspace(-1, 2, 30)
    no, yes = (stats.gaussian_kde(X[y == c, 0], 0.9 / 500**0.2)(x) for c in (0, 1))
    assert_allclose(kde().fit(X, y).predict_proba(x[:, None])[:, 1], yes / (no + yes), atol=0.02)


def test_the_model_does_not_grow_with_the_rows():
    few, many = (kde().fit(*two_humps(rows)).model_ for rows in (100, 50_000))
    assert few.parameters.shape == many.parameters.shape
    assert few.statistics.totals[0].counts.shape == many.statistics.totals[0].counts.shape


@pytest.mark.parametrize(
    ("family", "boundary"),
    [("gaussian-shared", "linear in x"), ("gaussian", "linear in φ(x)"), ("kde", "neither")],
)
def test_a_model_says_what_its_boundary_is_linear_in(family, boundary):
    assert NaiveBayes(family=family).fit(*two_humps(100)).model_.boundary == boundary


def test_asking_for_weights_says_why_there_are_none():
    with pytest.raises(ObverseError, match="kde, which is no exponential family"):
        _ = kde().fit(*two_humps(100)).coef_


def test_units_and_origin_change_nothing():
    X, y = two_humps(300)
    moved = 1.7e9 + 1000 * X
    expected = kde().fit(X, y).predict_proba(X)
    assert_allclose(kde().fit(moved, y).predict_proba(moved), expected, atol=1e-6)


def test_one_wild_value_does_not_blur_the_rest():
    X, y = two_humps(4000)
    wild = np.vstack([X, [[1e100]]])
    assert kde().fit(wild, [*y, 0]).score(X, y) > kde().fit(X, y).score(X, y) - 0.02


def test_heavy_tails_are_learned():
    y = np.arange(4000) % 2
    X = np.random.default_rng(0).lognormal(3 * y, 1.5)[:, None]
    assert kde().fit(X, y).score(X, y) > stats.norm.cdf(1) - 0.02


@pytest.mark.parametrize("filler", [7.0, np.nan])
def test_a_constant_or_empty_column_says_nothing(filler):
    X, y = two_humps(101)
    wider = np.column_stack([X, np.full(101, filler)])
    model = kde().fit(wider, y)
    assert_allclose(model.predict_proba(wider), kde().fit(X, y).predict_proba(X))
    assert_allclose(sample(model, 0, 3)["x1"].to_numpy(zero_copy_only=False), filler)


def test_a_class_of_one_row_or_only_blanks_has_finite_scores():
    X = np.array([[1, 5], [2, 6], [3, 7], [4, np.nan]])
    assert np.isfinite(kde().fit(X, [0, 0, 0, 1]).decision_function(X)).all()


def test_a_value_beyond_the_grid_is_taken_as_its_end_with_a_notice():
    model = kde().fit(*two_humps(100))
    with pytest.warns(ObverseWarning, match="2 cells lay far outside"):
        near, far = model.predict_proba([[1e3], [1e9]])
    assert_allclose(near, far)


def test_later_rows_that_outgrow_the_grid_are_noticed():
    X, y = two_humps(100)
    with pytest.warns(ObverseWarning, match="beyond the kde family's grid"):
        kde().partial_fit(X, y).partial_fit(X + 1000, y)


def test_what_it_cannot_hold_is_refused():
    X, y = two_humps(10)
    with pytest.raises(ObverseError, match="dense array"):
        kde().fit(sparse.csr_array(X), y)
    with pytest.raises(ObverseError, match="too large"):
        kde().fit({"x": [1.0, np.inf]}, [0, 1])
    with pytest.raises(ObverseError, match="kde"):
        LogisticRegression(family="kde").fit(X, y)
