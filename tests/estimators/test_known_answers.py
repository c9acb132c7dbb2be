"""Small inputs, each standing for a kind of fault, with answers worked out exactly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from obverse import LogisticRegression, NaiveBayes, ObverseError, ObverseWarning

X, Y = np.array([1.0, 2, 3, 3, 4, 5]), [0, 0, 0, 1, 1, 1]
AT_TWO = 1 / (1 + np.exp(3))
SPLIT_X, SPLIT_Y = np.repeat([0.0, 1.0], 4), [0, 0, 0, 1, 0, 1, 1, 1]
TEXTBOOK = pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression])


def chance(model, *rows):
    return model.predict_proba(list(rows))[:, 1].squeeze()


def test_no_variance_leaves_the_prior():
    assert chance(NaiveBayes().fit([[5]] * 4, [0, 0, 0, 1]), [5]) == approx(1 / 4)


def test_a_constant_column_weighs_nothing():
    assert chance(NaiveBayes().fit(np.c_[X, [7] * 6], Y), [2, 1e5]) == approx(AT_TWO)


def test_a_blank_drops_its_column_out():
    model = NaiveBayes().fit(np.c_[X, [10, np.nan, 14, 12, 16, np.nan]], Y)
    assert chance(model, [2, np.nan], [2, 12]) == approx([AT_TWO, 0.02931223075])


def test_a_class_with_only_blanks_borrows_from_the_others():
    model = NaiveBayes().fit(np.c_[X, [10, 12, 14, np.nan, np.nan, np.nan]], Y)
    assert chance(model, [2, 11]) == approx(AT_TWO)


@TEXTBOOK
def test_moving_the_origin_changes_nothing(kind):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 9, (60, 2)).astype(float), random.integers(0, 2, 60)
    x[::5, 0] = np.nan
    expected = kind().fit(x, y).predict_proba(x)
    assert_allclose(kind().fit(x + 1.7e9, y).predict_proba(x + 1.7e9), expected, atol=1e-7)
    assert chance(NaiveBayes().fit(X[:, None] + 1.7e9, Y), [2 + 1.7e9]) == approx(AT_TWO)


def test_an_unseen_category_is_skipped_with_a_notice():
    rows = [[0, 0], [0, 0], [1, 1], [1, 1], [1, 0]]
    model = NaiveBayes(family="categorical").fit(rows, [0, 0, 1, 1, 1])
    with pytest.warns(ObverseWarning, match="never saw.*1 in 'x0'"):
        assert chance(model, [2, 0]) == approx(4 / 9)


def test_a_long_document_does_not_underflow():
    model = NaiveBayes(family="multinomial").fit([[1, 0], [0, 1]], [0, 1])
    assert chance(model, [5001, 5000]) == approx(1 / 3)


def test_naive_bayes_has_weights():
    model = NaiveBayes(family="multinomial").fit([[3, 1], [1, 3]], [0, 1])
    assert_allclose(model.coef_, [[-np.log(2), np.log(2)]])
    assert model.intercept_ == approx([0])


def test_a_timestamp_is_no_obstacle():
    x = 1.7e9 + 86400 * np.arange(8.0)[:, None]
    model = LogisticRegression().fit(x, [0, 0, 1, 0, 1, 0, 1, 1])
    assert chance(model, x[0], x[-1]) == approx([0.11112556, 0.88887444], abs=1e-7)


def test_there_is_no_hidden_penalty():
    model = LogisticRegression(C=np.inf).fit(SPLIT_X[:, None], SPLIT_Y)
    assert model.coef_.item() == approx(np.log(9))


def test_the_bias_is_free():
    assert chance(LogisticRegression(C=0.01).fit([[0]] * 10, [0] + [1] * 9), [0]) == approx(0.9)


def test_separation_is_named():
    x, y = pd.DataFrame({"dose": [1, 2, 3, 4]}), [0, 0, 1, 1]
    assert LogisticRegression().fit(x, y).coef_.item() == approx(0.95828595)
    with pytest.warns(ObverseWarning, match="separated by 'dose'"):
        LogisticRegression(C=np.inf).fit(x, y)


@pytest.mark.filterwarnings("ignore::obverse.errors.ObverseWarning")
def test_redundant_columns_are_no_obstacle():
    model = LogisticRegression(C=np.inf).fit(np.c_[SPLIT_X, 1 - SPLIT_X], SPLIT_Y)
    assert chance(model, [0, 1], [1, 0]) == approx([1 / 4, 3 / 4])


def test_weights_are_repeated_rows():
    model = LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1], [3, 1, 2, 1])
    assert model.coef_.item() == approx(0.62130942)


def test_stopping_short_is_reported(mixed):
    with pytest.warns(ObverseWarning, match="did not converge"):
        LogisticRegression(max_iter=1).fit(*mixed())


@TEXTBOOK
def test_columns_are_matched_by_name(kind, mixed):
    x, y = mixed()
    model = kind().fit(x, y)
    shuffled = x[x.columns[::-1]].assign(extra=1)
    assert_allclose(model.predict_proba(shuffled), model.predict_proba(x))
    with pytest.raises(ObverseError, match="lacks 'wait'"):
        model.predict(x.drop(columns="wait"))


def test_marks_stay_in_their_words():
    model = NaiveBayes().fit(["किताब अच्छी है", "r\u00e9sum\u00e9 re\u0301sume\u0301"], [0, 1])
    assert model.terms_ == ["किताब", "अच्छी", "है", "r\u00e9sum\u00e9"]


@TEXTBOOK
@pytest.mark.parametrize(
    ("no", "yes", "query"),
    [("我讨厌这本书", "我喜欢这本书", "他喜欢电影"), ("a b", "c d", "d"), ("👎", "👍", "👍")],
)
def test_any_script_can_be_learned(kind, no, yes, query):
    assert chance(kind().fit([no, yes], [0, 1]), query) > 0.5


def test_a_missing_text_is_scored_by_the_prior():
    model = NaiveBayes().fit(["good", None, "bad", np.nan, "bad"], [1, 1, 0, 0, 0])
    assert chance(model, None, np.nan, "") == approx([0.4] * 3)


@TEXTBOOK
def test_a_frame_of_one_text_column_has_a_prediction_for_each_row(kind):
    frame = pd.DataFrame({"review": ["very good film", "very bad film", "good good"]})
    model = kind().fit(frame, [1, 0, 1])
    assert_allclose(model.predict_proba(frame), model.predict_proba(list(frame["review"])))
    assert len(model.predict(frame)) == 3
