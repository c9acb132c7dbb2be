"""Each row must meet its own label and weight, and no cell may count that its owner has hidden."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GroupKFold, cross_validate

import obverse
from obverse import Classifier, LogisticRegression, NaiveBayes, ObverseWarning
from obverse.errors import DataError

pytestmark = pytest.mark.filterwarnings(
    "error::obverse.errors.ObverseWarning", "ignore:groups has no effect"
)


def rows(count=200):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])
    return X, (1.6 * X.a + random.logistic(size=count) > 0).astype(int)


@pytest.fixture(params=["no client", "client"])
def merged(request):
    """One merge, by pandas and by Dask."""
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    X, y = rows(1000)
    left = X.assign(k=range(1000))
    right = pd.DataFrame({"k": left.k, "y": y, "w": 1 + 3 * (y * X.a > 1), "g": left.k % 7})
    right = right.sample(frac=1, random_state=0)
    lazy = [dd.from_pandas(one.reset_index(drop=True), npartitions=4) for one in (left, right)]
    both = left.merge(right, on="k"), lazy[0].merge(lazy[1], on="k")
    if request.param == "no client":
        yield both
        return
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    local["protocol"] = "tcp://"
    with distributed.Client(n_workers=1, threads_per_worker=2, **local):
        yield both


@pytest.mark.xdist_group("cluster")
def test_a_merged_dask_frame_gives_what_pandas_gives(merged):
    here, there = (
        LogisticRegression().fit(one[["a"]], one["y"], one["w"], groups=one["g"]) for one in merged
    )
    assert_allclose(there.coef_, here.coef_, rtol=1e-4)
    assert_allclose(*(here.score(one[["a"]], one["y"], one["w"]) for one in merged))
    frame, lazy = merged
    with pytest.warns(ObverseWarning, match="persist the frame first"):
        here.predict(lazy[["a"]])
    for X, y in (lazy[["a"]], frame["y"]), (lazy[["a"]].values, lazy["y"].values):
        with pytest.warns(ObverseWarning, match="do not come from one merge"):
            NaiveBayes().fit(X, y)
    kept = lazy.persist()
    assert_array_equal(here.predict(kept[["a"]]).compute(), here.predict(kept.compute()))


@pytest.mark.parametrize(
    "meet",
    [
        lambda model, X, y: model.fit(X, y),
        lambda model, X, y: model.fit(X, y.astype(str)),
        lambda model, X, y: model.fit(X, y[X.index], sample_weight=y + 1),
        lambda model, X, y: model.fit(X, y[X.index], groups=y),
        lambda model, X, y: model.partial_fit(X, y),
        lambda model, X, y: model.score(X, y),
        lambda model, X, y: obverse.update(model, add=(X, y)),
        lambda model, X, y: obverse.evaluate(model, X, y),
    ],
)
def test_the_same_index_in_another_order_gets_a_notice(meet):
    X, y = rows()
    meet(NaiveBayes().fit(X, y), X, y)
    with pytest.warns(ObverseWarning, match="same index in different orders"):
        meet(NaiveBayes().fit(X, y), X.sort_values("a"), y)


@pytest.mark.parametrize("layout", [np.ma.array, list, lambda X: {"x0": X[:, 0], "x1": X[:, 1]}])
def test_a_masked_cell_is_a_blank(layout):
    X, y = rows()
    X = (10 * X).astype(int).to_numpy(copy=True)
    X[::9, 0] = -9999
    masked, blank = layout(np.ma.masked_equal(X, -9999)), np.where(X == -9999, np.nan, X)
    model, expected = (LogisticRegression().fit(one, y) for one in (masked, blank))
    for one in (model, model.model_):
        assert_allclose(one.predict_proba(masked), expected.predict_proba(blank))


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_a_masked_label_or_weight_is_refused_by_its_row(name):
    X, y = rows()
    given = {"y": y, name: np.ma.array(y.to_numpy() + 1, mask=np.arange(200) == 7)}
    with pytest.raises(DataError, match="Row 7"):
        NaiveBayes().fit(X, **given)


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression])
@pytest.mark.parametrize("layout", [pd.DataFrame, np.asarray])
def test_a_column_that_numbers_the_rows_is_named(kind, layout):
    X, y = rows(90)
    with pytest.warns(ObverseWarning, match="'x0' seems to number the rows"):
        kind().fit(layout(pd.concat([pd.Series(X.index + 1, name="x0"), X], axis=1)), sorted(y))


@pytest.mark.parametrize(("trained", "asked"), [(None, "Asia/Tokyo"), ("Asia/Tokyo", None)])
def test_a_time_zone_on_one_side_only_gets_a_notice(trained, asked):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=40, freq="12h", tz=trained)})
    model = NaiveBayes().fit(X, ["night", "day"] * 20)
    assert model.score(X, ["night", "day"] * 20) == 1
    later = pd.DataFrame({"at": X["at"].dt.tz_convert("UTC") if trained else X["at"]})
    later["at"] = later["at"].dt.tz_localize(asked and "UTC")
    with pytest.warns(ObverseWarning, match="time zone.*40 in 'at'"):
        model.predict(later)
    with pytest.warns(ObverseWarning, match="times in 'at' had .* time zone"):
        model.partial_fit(later, ["night", "day"] * 20)


@pytest.mark.parametrize(
    "held",
    [
        pa.array,
        lambda y: pa.chunked_array([y[:3], y[3:]]),
        lambda y: pa.chunked_array([pa.array(one).dictionary_encode() for one in (y[:1], y[1:])]),
        lambda y: pd.Series(pd.Categorical(y, ["unused", "yes", "no"])),
        lambda y: pd.Series(y, dtype="string[pyarrow]"),
    ],
)
def test_labels_in_arrow_are_those_of_a_list(held):
    X, y = rows()
    y = [["no", "yes"][label] for label in y]
    model, expected = NaiveBayes().fit(X, held(y)), NaiveBayes().fit(X, y)
    assert model.classes_.tolist() == ["no", "yes"]
    assert_array_equal(model.coef_, expected.coef_)
    with pytest.raises(DataError, match="Row 199: the label is blank"):
        NaiveBayes().fit(X, held([*y[:-1], None]))


def test_integers_of_128_bits_are_numbers():
    X, y = rows()
    X, y = pl.from_pandas((10 * X).astype(int)), pl.Series(y)
    wide = NaiveBayes().fit(X.cast(pl.Int128), y.cast(pl.Int128), (y + 1).cast(pl.Int128))
    assert_array_equal(wide.coef_, NaiveBayes().fit(X, y, y + 1).coef_)


@pytest.mark.parametrize("y", [[0, [0, 1], 1], [[0, [1]], [0], [1]]])
def test_a_ragged_y_is_refused(y):
    with pytest.raises(DataError, match=r"unequal lengths|mixes types"):
        NaiveBayes().fit([[0], [1], [2]], y)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_a_seed(generator):
    with warnings.catch_warnings(action="ignore"):
        models = [Classifier(random_state=generator(seed)).fit(*rows(40)) for seed in (1, 1, 2)]
    first, again, other = (one.model_.settings["random_state"] for one in models)
    assert first == again != other


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
@pytest.mark.parametrize("selector", [RFE, SelectFromModel])
def test_columns_are_selected_by_one_importance_each(selector, kind):
    X, y = rows()
    X.loc[::20, "a"] = np.nan
    selected = selector(kind(), importance_getter="feature_importances_").fit(X[["b", "a"]], y)
    assert selected.get_support().tolist() == [False, True]


def test_routed_groups_go_to_the_splitter():
    with sklearn.config_context(enable_metadata_routing=True):
        routed = {"params": {"groups": np.arange(200) % 5}, "cv": GroupKFold(2)}
        assert cross_validate(NaiveBayes(), *rows(), **routed)["test_score"].min() > 0.6


@pytest.mark.parametrize("blank", [np.ma.masked, ""])
def test_blanks_in_a_list_leave_its_numbers_numbers(blank):
    X, y = rows()
    cells = [blank if row % 5 == 0 else value for row, value in enumerate(X.a)]
    expected = LogisticRegression().fit(X[["a"]].mask(X.index.to_series() % 5 == 0, axis=0), y)
    assert_allclose(LogisticRegression().fit({"a": cells}, y).coef_, expected.coef_)


def test_a_dict_of_columns_in_another_order_gets_a_notice():
    X, y = rows()
    with pytest.warns(ObverseWarning, match="X and y have the same index"):
        NaiveBayes().fit({"a": X.a.sort_values()}, y)
    with pytest.warns(ObverseWarning, match=r"X\['b'\] have the same index"):
        NaiveBayes().fit({"a": X.a, "b": X.b.sort_values()}, y)


def test_labels_that_look_joined_get_a_notice():
    with pytest.warns(ObverseWarning, match="'8,20' look like several"):
        NaiveBayes().fit(["a", "b", "a b"], ["8", "20", "8,20"])


def test_row_numbers_with_wide_gaps_get_a_notice():
    X, y = rows()
    with pytest.warns(ObverseWarning, match="'at' seems to number the rows"):
        NaiveBayes().fit(X.assign(at=X.index * 10), y)
