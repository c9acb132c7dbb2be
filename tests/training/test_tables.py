"""The blend on tables: curves, pairs, monotone effects and weights that are counts."""

import sqlite3
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import obverse
from obverse import Classifier, LogisticRegression, NaiveBayes, ObverseError
from obverse.features.cells import Cells
from obverse.metrics import log_loss
from obverse.model.storage.file import file_size
from obverse.training.pruning import prune

pytestmark = pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")


def made_up(score, rows=3000, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "noise"])
    X["plan"] = random.choice(["free", "pro", "team"], rows)
    X["day"] = [date(2024, 1, 1) + timedelta(int(one)) for one in random.integers(364, size=rows)]
    X.loc[random.random(rows) < 0.03, "noise"] = np.nan
    scores = np.asarray(score(X), float)
    truth = softmax(np.c_[np.zeros(rows), scores], axis=1)
    return X, (truth.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1), truth


def weekend(X):
    return pd.to_datetime(X["day"]).dt.day_of_week > 4


TRUTHS = {
    "a b": lambda X: 2 * X["a"] * X["b"],
    "a plan": lambda X: np.where(X["plan"] == "pro", 2, -1) * X["a"],
    "day plan": lambda X: np.where(weekend(X) == (X["plan"] == "pro"), 1.5, -1.5),
    "a b, in three classes": lambda X: np.c_[2 * X["a"] * X["b"], X["a"]],
}


def pairs_of(model):
    cells = [one for one in model.encoder.features if isinstance(one, Cells)]
    return [
        " ".join(sorted(one.axes[axis].column.name(0) for axis in table))
        for one in cells
        for table in one.tables
    ]


@pytest.fixture(scope="module", params=TRUTHS)
def paired(request):
    X, y, _ = made_up(TRUTHS[request.param])
    return request.param, Classifier().fit(X, y).model_, X, y


def test_a_pair_is_found_and_brings_the_loss_near_the_truths(paired):
    name, model, *_ = paired
    X, y, truth = made_up(TRUTHS[name], 8000, seed=1)
    assert pairs_of(model)[0] == name.split(",")[0]
    assert log_loss(model.predict_proba(X), y) < 1.06 * log_loss(truth, y)
    held_out = model.record.held_out[-1].log_loss
    assert held_out == pytest.approx(log_loss(model.predict_proba(X), y), rel=0.08)


def test_a_pair_holds_nothing_of_either_columns_own_effect(paired):
    _, model, X, _ = paired
    cells, span = list(model.encoder.spans())[-1]
    codes = model.encoder.encode(model.table(X)).parts[-1].codes[:, 0]
    effect = pd.DataFrame(model.weights[span][codes])
    for places in np.unravel_index(codes, cells.shapes[0]):
        by_chance = len(set(places)) / len(X) * (effect**2).mean(axis=None)
        assert (effect.groupby(places).transform("mean") ** 2).mean(axis=None) < 3 * by_chance


def test_a_pair_is_one_reason_and_reasons_add_up(paired):
    name, model, X, _ = paired
    for row in obverse.explain(model, X[:20]).rows:
        total = row.baseline + sum(one.contribution for one in row.reasons)
        assert total == pytest.approx(np.log(row.probability / row.runner_up_probability))
        named = [sorted(one.column.split(" × ")) for one in row.reasons if one.kind == "pair"]
        assert named.count(name.split(",")[0].split()) == 1


def test_pairs_survive_the_file_an_update_and_sql(paired, tmp_path):
    name, model, X, _ = paired
    model.save(tmp_path / "m.obv")
    more, (X_test, y_test, _) = made_up(TRUTHS[name], 500, 2), made_up(TRUTHS[name], 4000, 1)
    updated = obverse.update(obverse.load(tmp_path / "m.obv"), add=more[:2])
    before, after = (log_loss(one.predict_proba(X_test), y_test) for one in (model, updated))
    assert after < 1.01 * before
    obverse.export(updated, tmp_path / "m.sql", to="sql", probabilities=True)
    X.to_sql("data", database := sqlite3.connect(":memory:"))
    found = [row[2:] for row in database.execute((tmp_path / "m.sql").read_text())]
    assert_allclose(found, updated.predict_proba(X), atol=1e-9)


def test_pairs_are_exported_to_onnx(tmp_path):
    X, y, _ = made_up(lambda X: TRUTHS["a plan"](X) + TRUTHS["a b"](X), 1000)
    model = Classifier().fit(X := X.drop(columns="day"), y).model_
    obverse.export(model, tmp_path / "m.onnx", to="onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "m.onnx")
    [found] = session.run(["probabilities"], {name: X[name].to_numpy() for name in X})
    assert len(pairs_of(model)) > 1
    assert_allclose(found, model.predict_proba(X), atol=1e-9)


def test_the_search_costs_nothing_where_there_is_no_pair():
    (X, y, _), (X_test, y_test, _) = (
        made_up(lambda X: X["a"].abs() - X["b"], seed=s) for s in (0, 1)
    )
    searched, additive = (Classifier(interactions=one).fit(X, y) for one in ("auto", 0))
    losses = [log_loss(one.predict_proba(X_test), y_test) for one in (searched, additive)]
    assert losses[0] < 1.003 * losses[1]


@pytest.mark.parametrize(
    ("wanted", "found"), [(0, []), (1, ["a b"]), ([("plan", "a")], ["a plan"])], ids=str
)
def test_pairs_can_be_counted_or_named(wanted, found):
    X, y, _ = made_up(lambda X: TRUTHS["a plan"](X) / 2 + TRUTHS["a b"](X) + X["a"].abs(), 1500)
    assert pairs_of(Classifier(interactions=wanted).fit(X, y).model_) == found


def test_a_text_beside_a_table_adds_to_its_pairs():
    def rows(seed):
        X, y, _ = made_up(TRUTHS["a b"], 2000, seed)
        hints = np.where(np.random.default_rng(seed).random(len(y)) < 0.25, 1 - y, y)
        return X.assign(note=np.array(["it all went well", "it went badly"])[hints]), y

    (X, y), (X_test, y_test), families = rows(0), rows(1), {"note": "text"}
    both = Classifier(family=families).fit(X, y)
    others = Classifier(family=families, interactions=0), Classifier(family={"note": "ignore"})
    least = min(log_loss(one.fit(X, y).predict_proba(X_test), y_test) for one in others)
    assert log_loss(both.predict_proba(X_test), y_test) < 0.9 * least


def rising(X):
    return np.tanh(X["a"]) * (1 + 2 * (X["b"] > 0) + (X["plan"] == "pro")) - X["b"].clip(0, None)


def assert_monotone(model, X, column, sign):
    grid = np.r_[-1e6, np.linspace(-4, 4, 161), 1e6]
    probe = X[:40].loc[X[:40].index.repeat(len(grid))].assign(**{column: np.tile(grid, 40)})
    steps = sign * np.diff(model.decision_function(probe).reshape(40, -1))
    assert steps.min() > -1e-9 and steps.max() > 0


@pytest.mark.parametrize("positive", [None, 0])
def test_a_monotone_effect_holds_in_pairs_and_through_updates_and_pruning(positive):
    (X, y, _), (X_test, y_test, _) = made_up(rising), made_up(rising, 8000, 1)
    settings = {"monotone": {"a": -1 if positive == 0 else 1}, "positive": positive}
    model = Classifier(**settings).fit(X, y).model_
    assert "a b" in pairs_of(model)
    free = Classifier().fit(X, y).predict_proba(X_test)
    assert log_loss(model.predict_proba(X_test), y_test) < 1.01 * log_loss(free, y_test)
    against = obverse.update(model, add=(X_test[:3000], 1 - y_test[:3000]))
    small = Classifier(max_size="6kB", **settings).fit(X[:1500], y[:1500]).model_
    assert file_size(small) <= 6000
    for one in (model, against, small):
        assert_monotone(one, X, "a", 1)


def test_two_monotone_columns_can_share_a_pair():
    X, y, _ = made_up(lambda X: 5 * (X["a"] > 0) * (X["b"] < 0) - 2)
    model = Classifier(monotone={"a": 1, "b": -1}).fit(X, y).model_
    assert "a b" in pairs_of(model)
    assert_monotone(model, X, "a", 1)
    assert_monotone(model, X, "b", -1)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"monotone": {"plan": 1}}, "not one plain number"),
        ({"monotone": {"day": 1}}, "not one plain number"),
        ({"monotone": {"a": 1}, "family": {"a": "gaussian"}}, "not one plain number"),
        ({"monotone": {"noize": 1}}, "Did you mean 'noise'"),
        ({"monotone": {"a": 2}}, "1 or -1"),
        ({"interactions": [("a", "noize")]}, "Did you mean 'noise'"),
        ({"interactions": [("a", "a")]}, "a list of pairs"),
    ],
)
def test_what_cannot_be_constrained_or_paired_is_refused(settings, reason):
    with pytest.raises(ObverseError, match=reason):
        Classifier(**settings).fit(*made_up(rising, 100)[:2])


def test_the_command_takes_pairs_and_directions_and_naive_bayes_refuses(cli):
    X, y, _ = made_up(rising, 1500)
    X.assign(y=y).to_csv("rows.csv", index=False)
    train = "train", "rows.csv", "--target", "y"
    cli(*train, "--interaction", "A,b", "--monotone", "A=1")
    model = obverse.load("model.obv")
    assert pairs_of(model) == ["a b"]
    assert_monotone(model, X, "a", 1)
    assert "independent" in cli(*train, "--method", "nb", "--interaction", "a,b", status=2).err


@pytest.mark.parametrize(
    "model", [Classifier(), LogisticRegression(C="auto"), NaiveBayes(calibrate=True)], ids=repr
)
@pytest.mark.parametrize("scale", [1, 100_000])
def test_counts_are_spread_over_the_folds(model, scale):
    X, weights = pd.DataFrame({"cell": list("aabb")}), scale * np.array([90, 10, 10, 90])
    p = model.fit(X, ["yes", "no", "yes", "no"], weights).predict_proba(X)
    assert_allclose(p[:, 1], [0.9, 0.9, 0.1, 0.1], atol=0.03)


@pytest.mark.parametrize(
    "model", [Classifier(), LogisticRegression(C="auto"), NaiveBayes(calibrate=True)], ids=repr
)
@pytest.mark.parametrize("seed", range(2))
def test_whole_weights_give_what_repeated_rows_give(model, seed, mixed):
    X, y = mixed(80, seed=seed)
    weights = np.random.default_rng(seed).integers(4, size=80)
    X = X if seed else X.drop(columns="note")
    weighted = model.fit(X, y, weights).predict_proba(X)
    repeated = model.fit(X.loc[X.index.repeat(weights)], y.repeat(weights)).predict_proba(X)
    assert np.abs(weighted - repeated).mean() < 0.005


def test_a_small_model_is_small(mixed):
    assert file_size(Classifier().fit(*mixed(150, classes=3)).model_) < 200_000


def test_a_curve_is_smooth_where_the_truth_is():
    X, y, _ = made_up(lambda X: np.sin(X["a"]), 5000)
    grid = X[:1].loc[[0] * 200].assign(a=np.linspace(-1.4, 1.4, 200))
    curve = Classifier().fit(X, y).decision_function(grid)
    assert np.abs(np.diff(curve)).sum() < 1.1 * np.ptp(curve)


@pytest.mark.parametrize("seed", range(6))
def test_with_thirty_weak_texts_both_classes_are_still_answered(seed):
    random = np.random.default_rng(seed)
    y = np.arange(430) % 2
    words = random.zipf(1.3, (430, 12)) % 500 + 500 * y[:, None] * (random.random((430, 12)) < 0.03)
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    assert 0.15 < Classifier().fit(texts[:30], y[:30]).predict(texts[30:]).mean() < 0.85


@pytest.mark.parametrize("weighted", [False, True])
def test_copies_of_a_measured_row_are_not_held_out_from_one_another(weighted):
    random = np.random.default_rng(0)
    X, y, counts = random.random((150, 4)), random.integers(2, size=150), random.integers(2, 5, 150)
    rows = (X, y, counts) if weighted else (X.repeat(counts, axis=0), y.repeat(counts))
    model = Classifier().fit(*rows).model_
    assert model.record.held_out[-1].accuracy < 0.65
    assert np.abs(model.predict_proba(random.random((500, 4))) - 0.5).mean() < 0.1


def test_pruning_a_curve_away_leaves_a_blank_where_it_was():
    random = np.random.default_rng(0)
    x = np.where(random.random(3000) < 0.2, np.nan, random.random(3000))[:, None]
    chance = np.select([x < 0.3, x < 0.6], [0.02, 0.9], 0.5)[:, 0]
    model = Classifier().fit(x, random.random(3000) < chance).model_
    bare = prune(model, file_size(model) - 1)
    while bare.encoder.width > 2:
        bare = prune(bare, file_size(bare) - 1)
        assert_allclose(bare.predict_proba([[np.nan]]), model.predict_proba([[np.nan]]), atol=1e-3)


def test_every_hour_of_the_day_can_be_in_a_pair():
    random = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(9000, size=600), "h")
    X = pd.DataFrame({"at": times, "a": random.random(600)})
    y = (times.hour > 11) ^ (X["a"] > 0.5)
    assert Classifier().fit(X, y).score(X, y) > 0.96


def test_a_pair_puts_no_saw_teeth_into_its_columns_curves():
    X, y, _ = made_up(lambda X: 2 * np.sign(X["a"]) * X["b"])
    model = Classifier().fit(X[["a", "b"]], y)
    for column in obverse.explain(model).columns:
        assert np.abs(np.diff(column.contributions["1"])).max() < 0.2


def test_a_pair_too_large_for_the_budget_does_not_shut_out_the_steps():
    X, y, _ = made_up(lambda X: 3 * X["a"] * X["b"] + np.sin(2 * X["noise"].fillna(0)) / 2)
    model = Classifier(interactions=[("a", "b")]).fit(X[["a", "b", "noise"]], y).model_
    small = prune(model, 5500)
    assert not pairs_of(small)
    assert np.ptp(small.predict_proba(X.assign(a=0, b=0)[X["noise"].abs() < 2])[:, 1]) > 0.1


@pytest.mark.parametrize("weights", [[90.5, 10, 10, 90], np.array([0.57, 0.07, 0.07, 0.57]) * 100])
def test_a_table_of_counts_need_not_be_whole(weights):
    model = Classifier().fit({"plan": list("aabb")}, [1, 0, 1, 0], weights)
    assert_allclose(model.predict_proba({"plan": list("ab")})[:, 1], [0.9, 0.1], atol=0.04)


def test_a_surveys_weights_do_not_make_noise_look_like_signal():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.choice(list("abc"), (90, 4)))
    model = Classifier().fit(X, random.integers(2, size=90), random.uniform(20, 300, 90)).model_
    assert model.record.held_out[-1].auc < 0.7
