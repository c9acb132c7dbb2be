import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from shared_data import shared

import obverse
from obverse import LogisticRegression, ObverseWarning, explain

X8, Y8 = np.array([[0.0]] * 4 + [[1.0]] * 4), [0, 0, 0, 1, 0, 1, 1, 1]


def table(X, y, sample_weight=None, **settings):
    model = LogisticRegression(**{"C": np.inf} | settings).fit(X, y, sample_weight=sample_weight)
    return explain(model).coefficients


def column(found, name):
    return [getattr(row, name) for row in found.rows]


def printed(found):
    return " ".join(str(section) for section in found.sections())


@pytest.fixture
def design(mixed):
    """A table, and the same written out for statsmodels, with blanks at the mean."""

    def make(classes):
        X, y = mixed(rows=600, classes=classes)
        X = X.drop(columns="note").fillna({"plan": "pro"})
        plain = X.assign(size=X["size"].fillna(X["size"].mean()))
        plain.insert(1, "blank", X["size"].isna())
        plain = pd.get_dummies(plain, columns=["plan"], drop_first=True).astype(float)
        return X, sm.add_constant(plain), y

    return make


def test_no_hidden_penalty_gives_the_exact_slope_error_and_p_value():
    slope = table(X8, Y8).rows[1]
    found = [slope.coefficient, slope.standard_error, slope.p_value, slope.odds_ratio]
    assert_allclose(found, [np.log(9), np.sqrt(8 / 3), 0.17845744, 9], atol=1e-7)


@pytest.mark.parametrize(("classes", "peer"), [(2, sm.Logit), (4, sm.MNLogit)])
def test_the_table_equals_statsmodels(design, classes, peer):
    X, plain, y = design(classes)
    theirs = peer(pd.factorize(y, sort=True)[0], plain).fit(disp=False, tol=1e-12)
    ours = table(X, y, reference={"plan": "free"})
    assert_allclose(column(ours, "coefficient"), np.ravel(theirs.params.T), rtol=1e-6)
    assert_allclose(column(ours, "standard_error"), np.ravel(theirs.bse.T), rtol=1e-6)
    assert_allclose(column(ours, "p_value"), np.ravel(theirs.pvalues.T), rtol=1e-4)
    fit = ours.fit
    expected = [-2 * theirs.llf, -2 * theirs.llnull, theirs.aic]
    assert_allclose([fit.deviance, fit.null_deviance, fit.aic], expected, rtol=1e-6)
    size = ours.rows[1]
    assert (size.comparison, size.step) == ("per 10", 10)
    assert_allclose(size.interval, np.exp(10 * np.asarray(theirs.conf_int())[1]), rtol=1e-6)


def test_the_positive_class_turns_every_sign(design):
    X, _, y = design(2)
    usual, turned = table(X, y), table(X, y, positive="class 0")
    assert (turned.rows[0].outcome, turned.base) == ("class 0", "class 1")
    assert_allclose(column(turned, "coefficient"), -np.array(column(usual, "coefficient")))
    assert_allclose(column(turned, "standard_error"), column(usual, "standard_error"))


def test_a_penalised_fit_has_laplace_intervals_and_no_p_values(design):
    X, _, y = design(2)
    model = LogisticRegression(C=0.1, reference={"plan": "free"}).fit(X[["wait", "plan"]], y)
    terms = np.column_stack([np.ones(len(X)), X.wait, pd.get_dummies(X.plan)])
    p = model.predict_proba(X)[:, 1]
    precision = terms.T * (p * (1 - p)) @ terms + np.diag([0, 10, 10, 10, 10])
    contrasts = np.array([[1, 0, 1, 0, 0], [0, 1, 0, 0, 0], [0, 0, -1, 1, 0], [0, 0, -1, 0, 1]])
    deviations = np.sqrt(np.diag(contrasts @ np.linalg.inv(precision) @ contrasts.T))
    found = explain(model).coefficients
    assert_allclose(column(found, "coefficient"), contrasts @ [*model.intercept_, *model.coef_[0]])
    assert_allclose(column(found, "standard_error"), deviations)
    assert (set(column(found, "p_value")), found.fit.aic) == ({None}, None)
    assert "Laplace posterior" in printed(found)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_weak_penalty_gives_the_unpenalised_errors(design, classes):
    X, _, y = design(classes)
    errors = [column(table(X, y, C=C), "standard_error") for C in (1e6, np.inf)]
    assert_allclose(*errors, rtol=1e-4)


def test_a_redundant_column_is_named_and_the_rest_are_as_without_it():
    X = pd.DataFrame({"x": X8[:, 0], "opposite": 1 - X8[:, 0], "same": 3.0})
    model = LogisticRegression(C=np.inf).fit(X, Y8)
    found = explain(model).coefficients
    assert_allclose(model.predict_proba(X)[[0, -1], 1], [1 / 4, 3 / 4])
    assert found.redundant == {"opposite": ["x"], "same": []}
    assert_allclose(column(found, "coefficient")[:2], [-np.log(3), np.log(9)])
    assert found.rows[1].standard_error == pytest.approx(np.sqrt(8 / 3))
    assert found.fit.degrees_of_freedom == 6
    assert "opposite follows from x" in printed(found)


def test_a_separating_column_is_named_and_gets_no_figures():
    X = pd.DataFrame({"x": [*X8[:, 0], 0, 1], "rare": [0] * 8 + [1, 1]})
    with pytest.warns(ObverseWarning, match="rare"):
        found = table(X, [*Y8, 1, 1])
    _, x, rare = found.rows
    assert (found.separating, rare.status, rare.coefficient) == (("rare",), "separating", None)
    assert_allclose([x.coefficient, x.standard_error], [np.log(9), np.sqrt(8 / 3)], rtol=1e-6)


def test_complete_separation_leaves_no_intervals():
    with pytest.warns(ObverseWarning):
        found = table([[1], [2], [3], [4]], [0, 0, 1, 1])
    assert "completely separated" in found.fit.caveat


def test_firths_slope_is_finite_under_separation():
    found = table([[0]] * 4 + [[1]] * 3, [0, 0, 1, 1, 1, 1, 1], firth=True)
    assert found.rows[1].coefficient == pytest.approx(np.log(7))
    assert (found.fit.kind, found.fit.aic) == ("Firth", None)


@pytest.mark.parametrize(
    ("settings", "why"),
    [({"C": 1, "l1_ratio": 1}, "L1 penalty"), ({"class_weight": {1: 3}}, "class weights")],
)
def test_intervals_that_would_not_hold_are_withheld_with_the_reason(settings, why):
    found = table(X8, Y8, **settings)
    assert why in printed(found)
    assert set(column(found, "standard_error")) == {None}


def test_an_updated_model_has_weights_without_intervals():
    model = obverse.update(LogisticRegression().fit(X8, Y8), add=(X8, Y8))
    found = explain(model).coefficients
    assert "updated" in found.fit.caveat
    assert found.rows[1].coefficient == pytest.approx(model.coef_[0, 0])


def test_a_wide_array_lists_its_strongest_terms_without_intervals():
    X = np.random.default_rng(0).normal(size=(100, 1200))
    result = explain(LogisticRegression().fit(X, X[:, 0] > 0))
    assert "Hessian" in result.coefficients.fit.caveat
    assert result.coefficients.omitted == 200
    assert len(str(result).splitlines()) < 100


def test_weights_count_as_rows_and_fractions_are_remarked_on():
    twice = table(X8, Y8, np.full(8, 2))
    assert twice.rows[1].standard_error == pytest.approx(np.sqrt(4 / 3))
    assert "survey weights" in table(X8, Y8, np.full(8, 0.3)).fit.caveat


def test_the_table_equals_rs_on_admissions(cli):
    """glm(admit ~ gre + gpa + factor(rank), family = binomial)"""
    options = "--method lr --C inf --family rank=categorical --reference rank=1 -o m.obv"
    cli("train", shared("tables/ucla-admissions-binary.csv"), "--target", "admit", *options.split())
    found = cli("explain", "m.obv", "--json").json["coefficients"]
    ours = [[row["coefficient"], row["standard_error"], row["p_value"]] for row in found["rows"]]
    theirs = [
        [-3.989979, 1.139951, 0.000465],
        [0.002264, 0.001094, 0.038465],
        [0.804038, 0.331819, 0.015388],
        [-0.675443, 0.316490, 0.032829],
        [-1.340204, 0.345306, 0.000104],
        [-1.551464, 0.417832, 0.000205],
    ]
    assert_allclose(ours, theirs, atol=2e-6)
    fit = [
        found["fit"][name] for name in ("null_deviance", "deviance", "degrees_of_freedom", "aic")
    ]
    assert_allclose(fit, [499.98, 458.52, 394, 470.52], atol=0.005)


def test_firth_equals_logistf_on_sex2():
    """The errors are those from the inverse of the Fisher information, as firthlogist prints."""
    X = pd.read_csv(shared("tables/sex2.csv"))
    found = table(X, X.pop("case"), firth=True)
    published = [
        0.12025405,
        -1.10598131,
        -0.06881673,
        2.26887464,
        -2.11140817,
        -0.78831694,
        3.09601166,
    ]
    errors = [0.485542, 0.42366, 0.443793, 0.548416, 0.543082, 0.417368, 1.67501]
    assert_allclose(column(found, "coefficient"), published, atol=1e-6)
    assert_allclose(column(found, "standard_error"), errors, atol=1e-5)


def test_endometrial_equals_logistf_and_without_firth_detectseparation():
    X = pd.read_csv(shared("tables/endometrial.csv"))
    y = X.pop("HG")
    published = [3.77455951, 2.92927330, -0.03475175, -2.60416387]
    assert_allclose(column(table(X, y, firth=True), "coefficient"), published, atol=1e-6)
    with pytest.warns(ObverseWarning, match="NV"):
        intercept, infinite, *rest = column(table(X, y), "coefficient")
    assert infinite is None
    assert_allclose([intercept, *rest], [4.3045178, -0.0421834, -2.9026056], atol=1e-6)


def test_telco_has_seven_redundant_levels(cli):
    data = shared("tables/Telco-Customer-Churn.csv")
    cli("train", data, "--target", "Churn", "--method", "lr", "-o", "m.obv")
    redundant = cli("explain", "m.obv", "--json").json["coefficients"]["redundant"]
    assert sorted(redundant.values()) == [["InternetService=No"]] * 6 + [["PhoneService"]]


def test_a_narrow_terminal_breaks_no_name_or_figure(cli, tickets, monkeypatch):
    churn = tickets.with_name("churn.csv")
    cli("train", churn, "--target", "churned", "--method", "lr", "--C", "inf")
    printed = {}
    for columns in (80, 200):
        monkeypatch.setenv("COLUMNS", str(columns))
        printed[columns] = cli("explain", "model.obv").out
    assert printed[80] != printed[200]
    assert sorted(printed[80].split()) == sorted(printed[200].split())
