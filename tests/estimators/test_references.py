"""The textbook methods against scikit-learn, SciPy and R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import softmax
from shared_data import shared
from sklearn import linear_model, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss

from obverse import LogisticRegression, NaiveBayes

CLASSES = pytest.mark.parametrize("classes", [2, 4])


def counts(classes, rows=400, columns=6):
    random = np.random.default_rng(classes)
    y = random.integers(0, classes, rows)
    rates = random.uniform(0.3, 2, (classes, columns))
    return random.poisson(rates[y]).clip(max=3), y, random.uniform(0.5, 2, rows)


@CLASSES
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("family", "peer"),
    [
        ("gaussian", naive_bayes.GaussianNB(var_smoothing=0)),
        ("multinomial", naive_bayes.MultinomialNB(alpha=0.5)),
        ("bernoulli", naive_bayes.BernoulliNB(alpha=0.5)),
        ("categorical", naive_bayes.CategoricalNB(alpha=0.5)),
    ],
)
def test_naive_bayes_equals_scikit_learns(family, peer, layout, classes):
    X, y, weights = counts(classes)
    X = X.clip(max=1) if family == "bernoulli" else X
    ours = NaiveBayes(family=family, alpha=0.5).fit(layout(X), y, weights)
    expected = peer.fit(X, y, weights).predict_proba(X)
    assert_allclose(ours.predict_proba(layout(X)), expected, atol=1e-12)
    assert_allclose(ours.predict_proba(X), expected, atol=1e-12)


@pytest.mark.parametrize(("ngrams", "binary", "min_count"), [(1, False, 1), (2, True, 8)])
def test_text_equals_a_count_vectorizer_and_multinomial(mixed, ngrams, binary, min_count):
    X, y = mixed(classes=3)
    bags = CountVectorizer(ngram_range=(1, ngrams), binary=binary, min_df=min_count)
    matrix = bags.fit_transform(X["note"])
    ours = NaiveBayes(ngrams=ngrams, binary=binary, min_count=min_count).fit(X["note"], y)
    assert sorted(ours.terms_) == list(bags.get_feature_names_out())
    expected = naive_bayes.MultinomialNB().fit(matrix, y).predict_proba(matrix)
    assert_allclose(ours.predict_proba(X["note"]), expected, atol=1e-12)


def log_densities(family, x, y):
    """log p(x | c) as [rows, classes], by maximum likelihood, with 0 for a blank."""
    groups = [x[y == label].dropna() for label in np.unique(y)]
    if family == "categorical":
        logs = [np.log(x.map(group.value_counts(normalize=True))) for group in groups]
        return np.nan_to_num(np.column_stack(logs).astype(float))
    within = np.sqrt(np.concatenate([(group - group.mean()) ** 2 for group in groups]).mean())
    density = {
        "gaussian": lambda group: stats.norm(*stats.norm.fit(group)).logpdf(x),
        "gaussian-shared": lambda group: stats.norm(group.mean(), within).logpdf(x),
        "bernoulli": lambda group: stats.bernoulli(group.mean()).logpmf(x),
        "poisson": lambda group: stats.poisson(group.mean()).logpmf(x),
        "exponential": lambda group: stats.expon(scale=group.mean()).logpdf(x),
        "gamma": lambda group: stats.gamma(*stats.gamma.fit(group, floc=0)).logpdf(x),
    }[family]
    return np.nan_to_num(np.column_stack([density(group) for group in groups]))


FAMILIES = {
    "size": "gaussian",
    "again": "gaussian-shared",
    "visits": "poisson",
    "wait": "exponential",
    "amount": "gamma",
    "member": "bernoulli",
    "plan": "categorical",
}


@CLASSES
@pytest.mark.parametrize("columns", [*([name] for name in FAMILIES), list(FAMILIES)], ids=str)
def test_the_logistic_form_equals_bayes_rule_over_scipys_densities(mixed, columns, classes):
    X, y = mixed(800, classes)
    X = X.assign(again=X["size"], amount=X["wait"] + X["visits"])[columns]
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    prior = np.arange(1, classes + 1) / np.arange(1, classes + 1).sum()
    families = {name: FAMILIES[name] for name in columns}
    model = NaiveBayes(family=families, alpha=0, class_prior=prior).fit(X, y)
    joint = np.log(prior) + sum(log_densities(FAMILIES[name], X[name], y) for name in columns)
    assert_allclose(model.predict_proba(X), softmax(joint, axis=1), atol=1e-12, rtol=0)


@pytest.mark.parametrize("family", ["gaussian", "gaussian-shared", "poisson", "exponential"])
def test_prior_rows_are_copies_of_the_whole_table_added_to_each_class(family):
    X, y, _ = counts(3, rows=50)
    copies, labels = np.tile(X, (4, 1)), np.r_[y, np.repeat([0, 1, 2], 50)]
    weights = np.r_[np.ones(50), np.full(150, 5 / 50)]
    expected = NaiveBayes(family=family).fit(copies, labels, weights).predict_proba(X)
    assert_allclose(NaiveBayes(family=family, prior_rows=5).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize(
    "family", ["gaussian", "bernoulli", "poisson", "exponential", "multinomial"]
)
def test_maximum_likelihood_stays_finite_where_a_class_has_only_zeros(family):
    model = NaiveBayes(family=family, alpha=0).fit([[0, 1], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1])
    assert np.isfinite(model.coef_).all()
    assert model.predict([[0, 1], [1, 0]]).tolist() == [0, 1]


@CLASSES
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3.0}])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_logistic_regression_minimises_scikit_learns_objective(layout, class_weight, classes):
    X, y, weights = counts(classes)
    peer = linear_model.LogisticRegression(
        C=0.3, class_weight=class_weight, solver="newton-cholesky", tol=1e-12
    ).fit(X, y, weights)
    ours = LogisticRegression(C=0.3, class_weight=class_weight).fit(layout(X), y, weights)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-7)
    assert_allclose(ours.predict_proba(layout(X)), peer.predict_proba(X), atol=1e-7)


@CLASSES
def test_wide_sparse_data_reaches_scikit_learns_objective(classes):
    random = np.random.default_rng(0)
    X = sparse.random_array((1500, 4000), density=0.005, random_state=random, format="csr")
    y = (X @ random.normal(size=(4000, classes))).argmax(axis=1)

    def objective(model):
        return log_loss(y, model.predict_proba(X), normalize=False) + (model.coef_**2).sum() / 20

    best = objective(linear_model.LogisticRegression(C=10, tol=1e-10, max_iter=5000).fit(X, y))
    assert objective(LogisticRegression(C=10).fit(X, y)) <= best * (1 + 1e-4)


def test_the_coefficients_equal_those_of_r():
    table = pd.read_csv(shared("tables/ucla-admissions-binary.csv"))
    model = LogisticRegression(C=np.inf, family={"rank": "categorical"}, reference={"rank": 1})
    model.fit(table.drop(columns="admit"), table["admit"])
    assert model.terms_ == ["gre", "gpa", "rank=1", "rank=2", "rank=3", "rank=4"]
    expected = [0.002264, 0.804038, 0, -0.675443, -1.340204, -1.551464]
    assert_allclose(model.coef_[0], expected, atol=1e-6)
    assert_allclose(model.intercept_, -3.989979, atol=1e-6)


def test_the_commonest_level_is_the_reference_when_there_is_no_penalty(mixed):
    X, y = mixed()
    model = LogisticRegression(C=np.inf).fit(X[["plan", "size"]], y)
    assert model.coef_[0, model.terms_.index(f"plan={X['plan'].mode()[0]}")] == 0
