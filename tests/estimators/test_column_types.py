"""A column means the same in every type that holds it, in Python and in a file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from obverse import LogisticRegression, NaiveBayes, ObverseError, ObverseWarning, evaluate, load
from obverse.tables.inputs import as_table

Z = np.random.default_rng(0).normal(size=200)
Y = np.where(Z > 0.3, "yes", "no")
HOURS = pd.Series(pd.to_timedelta(np.where(Z > 0.3, 3, 15) + 24 * np.arange(200), "h"))
COLUMNS = {
    "booleans": Z > 0.3,
    "times with a zone": (pd.Timestamp("2024-01-01") + HOURS).dt.tz_localize("Asia/Tokyo"),
    "durations": pd.to_timedelta((100 + 10 * Z).round(), "h"),
    "ranges": pd.cut(Z, [-9, -1, 0.3, 9]),
    "periods": pd.PeriodIndex(np.where(Z > 0.3, "2024-01", "2024-02"), freq="M"),
    "sparse": pd.arrays.SparseArray(np.where(Z > 0.3, Z, 0)),
    "padded words": np.where(Z > 0.3, " high", "low "),
    "float levels": pd.Categorical(np.where(Z > 0.3, 1.0, 2.0)),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_of_any_pandas_type_is_learned_from(kind):
    X = pd.DataFrame({"x": COLUMNS[kind]})
    assert LogisticRegression(C=100).fit(X, Y).score(X, Y) > 0.95


@pytest.mark.parametrize("kind", sorted(COLUMNS.keys() - {"durations"}))
def test_a_model_from_python_reads_the_same_rows_from_csv(kind, cli):
    X = pd.DataFrame({"x": COLUMNS[kind], "noise": np.arange(200) % 7})
    LogisticRegression().fit(X, Y).save("m.obv")
    X.assign(y=Y).to_csv("rows.csv", index=False)
    found = cli("evaluate", "m.obv", "rows.csv", "--target", "y", "--json").json
    assert_allclose(found["log_loss"], evaluate(load("m.obv"), X, Y).log_loss)


def test_a_polars_category_is_a_category():
    X = pl.DataFrame({"x": pl.Series(np.where(Z > 0.3, "a", "b"), dtype=pl.Categorical)})
    assert NaiveBayes().fit(X, Y).terms_ == ["x=a", "x=b"]


def test_ranges_can_be_labels():
    assert len(NaiveBayes().fit(Z[:, None], pd.cut(Z, 3)).classes_) == 3


def test_a_word_among_numbers_is_pointed_out():
    with pytest.warns(ObverseWarning, match="'x' has words among its numbers"):
        NaiveBayes().fit(pd.DataFrame({"x": [*Z.round()[1:], "n/a"]}), Y)


@pytest.mark.parametrize("X", [{"x": [[1, 2]] * 200}, pl.LazyFrame({"x": Z})])
def test_what_is_no_column_is_refused(X):
    with pytest.raises(ObverseError, match=r"lists or records|collect"):
        NaiveBayes().fit(X, Y)


def test_true_and_false_are_the_classes_one_and_zero():
    model = NaiveBayes().fit(Z[:, None], 1 * (Z > 0)).partial_fit(Z[:, None], Z > 0)
    assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize("class_weight", ["balanced", {"yes": 10}])
def test_class_weights_do_not_change_the_baseline(class_weight):
    scores = evaluate(NaiveBayes(class_weight=class_weight).fit(Z[:, None], Y), Z[:, None], Y)
    assert (scores.baseline_label, scores.baseline_accuracy) == ("no", np.mean(Y == "no"))


def test_an_array_fits_a_model_that_left_a_column_out():
    X = pd.DataFrame({"id": 0, "x0": Z, "x1": Z**2})
    model = NaiveBayes(family={"id": "ignore"}).fit(X, Y).model_
    assert_allclose(model.predict_proba(np.c_[Z, Z**2]), model.predict_proba(X))


def test_a_few_rows_of_a_table_in_chunks_are_those_of_the_whole():
    whole = pa.table({"n": np.arange(100), "s": [f"level {n % 7}" for n in range(100)]})
    chunked = as_table(pa.concat_tables([whole[:30], whole[30:30], whole[30:31], whole[31:]]))
    for rows in [0, 29, 30, 30, 31, 99], [50], [99, 3]:
        assert chunked.take(np.array(rows)).cells.to_pydict() == whole.take(rows).to_pydict()


def test_amounts_that_pandas_left_as_strings_get_a_notice_and_codes_do_not(recwarn):
    X = pd.DataFrame({"z": Z, "zip": [f"{10_000 + n % 50}" for n in range(200)]})
    NaiveBayes().fit(X, Y)
    assert not recwarn
    with pytest.warns(ObverseWarning, match="'total' holds numbers as strings"):
        NaiveBayes().fit(X.assign(total=[" ", *(f"{z:.1f}" for z in Z[1:])]), Y)


@pytest.mark.parametrize("y", [pd.Series(pd.cut(Z, 2)), pl.Series((Z > 0) * 1).cast(pl.Int128)])
def test_labels_that_fit_takes_can_be_scored(y):
    assert LogisticRegression().fit(Z[:, None], y).score(Z[:, None], y) > 0.9


def test_numbers_that_arrow_lacks_are_not_taken_for_words():
    assert NaiveBayes().fit({"z": Z.astype(np.longdouble)}, Y).score({"z": Z}, Y) > 0.9
    for column in (Z * 1j, pa.array([(1, 2, 0)] * 200, pa.month_day_nano_interval())):
        with pytest.raises(ObverseError, match="'z' holds"):
            NaiveBayes().fit({"z": column}, Y)
