"""Named pairs and monotone slopes in logistic regression, against statsmodels and SciPy."""

import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, softmax

import obverse
from obverse import LogisticRegression, ObverseError, explain
from obverse.files.reading import Files
from obverse.model.storage.file import file_size
from obverse.tables import limits
from obverse.tables.metadata import RowMetadata
from obverse.training.data import budget
from obverse.training.data.from_files import FileSource
from obverse.training.settings import LogisticSettings
from obverse.training.train import train

PAIRS = [("age", "dose"), ("plan", "age"), ("plan", "site")]
REFERENCE = {"plan": "free", "site": "east"}  # the first by name, which formulas take


def made_up(rows=1500, classes=2, seed=0, blanks=False):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.normal(50, 10, rows),
            "plan": random.choice(["free", "pro", "team"], rows, p=[0.25, 0.45, 0.3]),
            "dose": random.gamma(4, 1, rows),
            "site": random.choice(["east", "west"], rows, p=[0.4, 0.6]),
        }
    )
    age, dose, pro = (X["age"] - 50) / 10, (X["dose"] - 4) / 2, X["plan"] == "pro"
    score = 0.5 * age - 0.4 * dose + 0.4 * age * dose + pro * (0.6 * age + (X["site"] == "west"))
    shares = softmax(np.outer(score, np.linspace(0, 1, classes)), axis=1)
    y = (shares.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    for name in ["age", "plan", "dose"] if blanks else []:
        X.loc[random.random(rows) < 0.2, name] = None
    return X, y


def exact(**settings):
    return LogisticRegression(**{"C": np.inf, "interactions": PAIRS} | settings)


def as_ours(formula_term):
    """The sides of a term, whose order a formula chooses for itself."""
    name = formula_term.replace("[T.", "=").replace("]", "").replace("Intercept", "(intercept)")
    return frozenset(name.split(":"))


def written_out(X, terms, fill):
    """Each term's values, from its name alone."""

    def side(name):
        if name.endswith(" is blank"):
            return X[name.removesuffix(" is blank")].isna()
        column, _, level = name.partition("=")
        return X[column] == level if level else X[column].fillna(fill(X[column]))

    return np.transpose([np.prod([side(one) for one in term.split(" × ")], 0) for term in terms])


def printed(table):
    return " ".join(map(str, table.sections()))


@pytest.mark.parametrize(("classes", "peer"), [(2, smf.logit), (3, smf.mnlogit)])
@pytest.mark.parametrize("pairs", [*([pair] for pair in PAIRS), PAIRS], ids=str)
def test_a_named_pair_is_a_formulas_product(classes, peer, pairs):
    X, y = made_up(classes=classes)
    formula = " + ".join([*X, *map("*".join, pairs)])
    theirs = peer(f"y ~ {formula}", X.assign(y=y)).fit(disp=False, tol=1e-12)
    model = exact(interactions=pairs, reference=REFERENCE).fit(X, y)
    table, names = explain(model).coefficients, list(map(as_ours, theirs.model.exog_names))
    assert len(table.rows) == theirs.params.size
    for row in table.rows:
        at = names.index(frozenset(row.term.split(" × "))), int(row.outcome) - 1
        expected = (theirs.params, theirs.bse, theirs.pvalues)
        expected = [np.reshape(np.array(one), (len(names), -1))[at] for one in expected]
        assert_allclose([row.coefficient, row.standard_error, row.p_value], expected, 1e-6, 1e-9)
    assert_allclose([table.fit.deviance, table.fit.aic], [-2 * theirs.llf, theirs.aic])

    ours = np.column_stack([model.intercept_, model.coef_])
    ours = ours if classes == 2 else ours[1:] - ours[0]
    by_name = dict(zip(names, np.reshape(np.array(theirs.params), (len(names), -1)), strict=True))
    for term, weights in zip(["(intercept)", *model.terms_], ours.T, strict=True):
        assert_allclose(weights, by_name.get(frozenset(term.split(" × ")), 0), 1e-6, 1e-9)


def test_the_table_says_where_a_main_effect_holds():
    table = explain(exact().fit(*made_up())).coefficients
    assert table.conditions["age"] == ["dose is 0", "plan=pro"]  # the commonest level
    assert "odds ratios of age alone hold only where dose is 0 and plan=pro" in printed(table)
    row = next(one for one in table.rows if one.term == "plan=team × age")
    assert row.comparison == "vs pro × per 10"
    assert row.odds_ratio == pytest.approx(np.exp(10 * row.coefficient))


def test_blanks_are_terms_of_their_own_in_a_pair():
    X, y = made_up(blanks=True)
    rows = explain(exact().fit(X, y)).coefficients.rows
    terms = [row.term for row in rows[1:]]
    assert {"age is blank × dose", "plan is blank × age is blank"} <= set(terms)
    design = sm.add_constant(written_out(X, terms, pd.Series.mean).astype(float))
    theirs = sm.Logit(y, design).fit(disp=False, tol=1e-12)
    assert_allclose([row.coefficient for row in rows], theirs.params, rtol=1e-6)
    assert_allclose([row.standard_error for row in rows], theirs.bse, rtol=1e-6)


@pytest.mark.parametrize(
    "settings", [{}, {"C": "auto"}, {"C": 0.05, "l1_ratio": 1}, {"firth": True}], ids=str
)
def test_the_coefficients_give_the_scores_and_no_reference_changes_them(settings):
    X, y = made_up(600, blanks=True)
    model = LogisticRegression(interactions=PAIRS, **settings).fit(X, y)
    scores = written_out(X, model.terms_, lambda _: 0) @ model.coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), scores, atol=1e-9)
    other = LogisticRegression(interactions=PAIRS, reference=REFERENCE, **settings).fit(X, y)
    assert_allclose(other.decision_function(X), scores, atol=1e-6)


def test_a_timestamp_makes_as_good_a_side_as_a_small_number():
    X, y = made_up()
    far = X.assign(age=X["age"] + 1.7e9)
    assert_allclose(
        exact().fit(far, y).predict_proba(far), exact().fit(X, y).predict_proba(X), 1e-5
    )


def test_a_cell_without_rows_is_redundant():
    X, y = made_up()
    kept = (X["plan"] != "team") | (X["site"] != "west")
    table = explain(exact(reference=REFERENCE).fit(X[kept], y[kept])).coefficients
    assert list(table.redundant) == ["plan=team × site=west"]
    design = written_out(X[kept], [row.term for row in table.rows[1:-1]], pd.Series.mean)
    theirs = sm.Logit(y[kept], sm.add_constant(design.astype(float))).fit(disp=False, tol=1e-12)
    assert_allclose([row.standard_error for row in table.rows[:-1]], theirs.bse, rtol=1e-6)


@pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")
@pytest.mark.parametrize(
    ("sites", "separating"),
    [(["west"], ["plan=team × site=west"]), (["east"], ["plan=team", "plan=team × site=west"])],
)
def test_a_cell_of_one_class_separates_only_the_coefficients_that_it_must(sites, separating):
    X, y = made_up()
    y[(X["plan"] == "team") & X["site"].isin(sites)] = 0
    table = explain(exact(reference=REFERENCE).fit(X, y)).coefficients
    assert [row.term for row in table.rows if row.status == "separating"] == separating


def test_a_pair_is_one_reason_that_holds_neither_columns_own_effect():
    X, y = made_up(300)
    model = exact(interactions=[("plan", "age")]).fit(X, y).model_
    for row in explain(model, X[:5]).rows:
        assert sum(one.label.startswith("age × plan") for one in row.reasons) == 1
        total = row.baseline + sum(one.contribution for one in row.reasons)
        assert total == pytest.approx(np.log(row.probability / row.runner_up_probability))
    alone = model.parameters.copy()
    [(_, span, _)] = model.encoder.products()
    alone[: span.start] = alone[-1] = 0
    for fixed in {"age": 71.0}, {"plan": "team"}:
        scores = replace(model, parameters=alone).decision_function(X.assign(**fixed))
        assert abs(scores.mean()) < 1e-9 < scores.std()


def test_positions_name_an_arrays_columns_and_a_pair_counts_once():
    X, y = made_up(300)
    model = exact(interactions=[(0, 1), (1, 0)]).fit(X[["age", "dose"]].to_numpy(), y)
    assert model.terms_ == ["x0", "x1", "x0 × x1"]


def test_a_date_stands_for_its_parts_and_reaches_sql(tmp_path):
    X, y = made_up(600)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) * 3, "D")
    model = LogisticRegression(interactions=[("day", "dose")]).fit(X, y)
    assert "day (weekday)=Mon × dose" in model.terms_
    obverse.export(model, tmp_path / "model.sql", to="sql", probabilities=True)
    X.to_sql("data", database := sqlite3.connect(":memory:"))
    found = [row[2:] for row in database.execute((tmp_path / "model.sql").read_text())]
    assert_allclose(found, model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_an_update_learns_a_new_levels_products(C, tmp_path):
    X, y = made_up(6000)
    first = (X.index < 3000) & (X["plan"] != "pro")
    exact(C=C, reference=REFERENCE).fit(X[first], y[first]).save(tmp_path / "model.obv")
    model = obverse.update(obverse.load(tmp_path / "model.obv"), add=(X[~first], y[~first]))
    model.save(tmp_path / "model.obv")
    model, whole = obverse.load(tmp_path / "model.obv"), exact(C=C, reference=REFERENCE).fit(X, y)
    assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=0.02)
    scores = written_out(X, model.terms_, lambda _: 0) @ model.coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), scores, atol=1e-9)
    ours, theirs = (explain(one).coefficients for one in (model, whole))
    assert {row.term for row in ours.rows} == {row.term for row in theirs.rows}
    assert not ours.redundant


@pytest.mark.filterwarnings("error:interactions has no effect")
@pytest.mark.filterwarnings("ignore:Rows of one class")
def test_partial_fit_has_the_pairs_though_its_first_rows_lack_a_class():
    X, y = made_up(300)
    model = LogisticRegression(interactions=PAIRS).partial_fit(X[y == 0], y[y == 0], classes=[0, 1])
    assert "age × dose" in model.partial_fit(X, y).terms_


def test_pruning_drops_whole_pairs_and_keeps_the_levels_of_the_rest(tmp_path):
    X, y = made_up(600)
    whole = exact().fit(X, y).model_
    size = file_size(replace(whole, record=replace(whole.record, optimum=None, profile=None)))
    exact(max_size=size + 900).fit(X, y).save(tmp_path / "model.obv")
    small = obverse.load(tmp_path / "model.obv")
    assert 0 < len(list(small.encoder.products())) < len(PAIRS)
    scores = written_out(X, small.terms_, lambda _: 0) @ small.coef_[0] + small.intercept_
    assert_allclose(small.decision_function(X), scores, atol=1e-9)
    assert explain(small).coefficients.conditions


def test_the_command_gives_what_python_does(cli):
    X, y = made_up(600)
    X.assign(y=y).to_csv("rows.csv", index=False)
    shape = "--interaction", "Plan,age", "--monotone", "dose=1"
    cli("train", "rows.csv", "--target", "y", "--method", "lr", "--C", "inf", *shape, "-o", "m.obv")
    ours = exact(interactions=[("plan", "age")], monotone={"dose": 1}).fit(X, y)
    assert_allclose(obverse.load("m.obv").predict_proba(X), ours.predict_proba(X), atol=1e-9)
    shown = cli("explain", "m.obv").out
    assert "plan=team × age" in shown and "held at 0" in shown


def test_a_stream_gives_what_memory_does(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(budget, "_LEAST_ROOM", 600_000)
    X, y = made_up(6000, blanks=True)
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    shape = {"C": np.inf, "interactions": PAIRS[1:], "monotone": {"dose": 1}}
    files, settings = Files([tmp_path / "rows.csv"]), LogisticSettings(memory=1000, **shape)
    data = FileSource(files, files.decide("y"), RowMetadata()).dataset(budget.Budget.of(settings))
    assert not data.in_memory
    streamed = train(data, settings).predict_proba(X)
    assert_allclose(streamed, LogisticRegression(**shape).fit(X, y).predict_proba(X), atol=1e-6)


def test_dask_gives_what_memory_does():
    frames = pytest.importorskip("dask.dataframe")
    X, y = made_up(600, blanks=True)
    parts = frames.from_pandas(X.assign(y=y), npartitions=3)
    settings = {"interactions": PAIRS[1:], "monotone": {"dose": 1}}
    ours, theirs = exact(**settings).fit(parts[list(X)], parts["y"]), exact(**settings).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    averages = (
        dict(zip(one.terms(), one.average(), strict=True))
        for one in (ours.model_.encoder, theirs.model_.encoder)
    )
    assert next(averages) == pytest.approx(next(averages))


@pytest.mark.parametrize("C", [0.01, np.inf])
@pytest.mark.parametrize("positive", [0, 1])
def test_monotone_weights_are_the_bounded_optimum(C, positive):
    X, y = made_up()
    X = X[["age", "dose"]].assign(near=X["dose"] + np.random.default_rng(1).normal(size=len(y)))
    sign = 1 if positive else -1
    model = LogisticRegression(C=C, positive=positive, monotone={"age": sign, "dose": sign}).fit(
        X, y
    )
    centred = (X - X.mean()).to_numpy()

    def objective(parameters):
        w, scores = parameters[:-1], centred @ parameters[:-1] + parameters[-1]
        residuals = expit(scores) - y
        loss = (np.logaddexp(0, scores) - y * scores).sum() + w @ w / (2 * C)
        return loss, np.append(centred.T @ residuals + w / C, residuals.sum())

    bounds = [(0, None), (0, None), (None, None), (None, None)]
    theirs = minimize(objective, np.zeros(4), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-15)
    assert theirs.x[0] > 0 == theirs.x[1]
    assert_allclose(model.coef_[0], theirs.x[:-1], atol=1e-6)


def test_a_weight_at_its_bound_is_held_and_the_rest_are_as_without_it():
    X, y = made_up()
    table = explain(exact(interactions=0, monotone={"age": 1, "dose": 1}).fit(X, y)).coefficients
    without = explain(exact(interactions=0).fit(X.drop(columns="dose"), y)).coefficients
    [held] = (row for row in table.rows if row.status == "held")
    assert (held.term, held.coefficient) == ("dose", 0)
    assert held.standard_error is held.p_value is held.interval is None
    assert "Held at 0 by monotone: dose" in printed(table)
    errors = [row.standard_error for row in table.rows if row is not held]
    assert_allclose(errors, [row.standard_error for row in without.rows], rtol=1e-5)


def test_the_folds_are_bounded_too():
    X, y = made_up(600)
    free, held = (
        LogisticRegression(C="auto", monotone=one).fit(X[["age"]], y).model_.record.held_out
        for one in (None, {"age": -1})
    )
    assert held[-1].log_loss == pytest.approx(held[0].log_loss, abs=0.005)  # the baseline's
    assert free[-1].log_loss < held[-1].log_loss - 0.02


@pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")
@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 0.5}, {"solver": "gd"}], ids=str)
def test_a_monotone_effect_holds_for_every_row_through_updates_and_pruning(settings):
    X, y = made_up(600, blanks=True)
    settings = settings | {"monotone": {"age": -1, "dose": -1}, "interactions": [("plan", "site")]}
    models = [LogisticRegression(**settings).fit(X, y).model_]
    models.append(LogisticRegression(**settings, max_size=file_size(models[0])).fit(X, y).model_)
    assert models[1].record.pruned
    if "l1_ratio" not in settings:
        models.append(obverse.update(models[0], add=made_up(600, seed=1)))
    for model in models:
        for name in "age", "dose":
            scores = [model.decision_function(X.assign(**{name: x})) for x in (-1e6, 4, 50, 1e6)]
            assert (np.diff(scores, axis=0) <= 0).all()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"interactions": "auto"}, "Only the blend searches"),
        ({"interactions": 3}, "Only the blend searches"),
        ({"interactions": [("age", "dosse")]}, "not learned from.*dose"),
        ({"interactions": PAIRS, "family": {"age": "gaussian"}}, "no plain number"),
        ({"interactions": [("age", "plan")], "family": {"age": "categorical"}}, "limit for a pair"),
        ({"interactions": PAIRS, "monotone": {"dose": 1}}, "slope then changes with 'age'"),
        ({"monotone": {"dose": 1}, "firth": True}, "takes no bounds"),
        ({"monotone": {"plan": 1}}, "not one plain number"),
        ({"monotone": {"dose": 2}}, "1 or -1"),
    ],
)
@pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")
def test_what_cannot_be_paired_or_bounded_is_refused(settings, reason):
    with pytest.raises(ObverseError, match=reason):
        LogisticRegression(**settings).fit(*made_up(400))


def test_a_product_that_would_overflow_is_refused_by_its_row():
    X, y = made_up(400)
    with pytest.raises(ObverseError, match=r"Row 0.*too large"):
        exact().fit(X, y).predict(X.assign(age=1e100, dose=1e100))


def test_effects_that_leave_out_a_pair_say_so(mixed, tmp_path):
    X, y = mixed()
    for pairs in ([], [("size", "plan")]):
        model = LogisticRegression(interactions=pairs).fit(X.drop(columns="note"), y)
        obverse.report(model, X, y, tmp_path / "page.html")
        for said in (str(obverse.explain(model)), (tmp_path / "page.html").read_text("utf-8")):
            assert ("are averages" in said) == bool(pairs)
