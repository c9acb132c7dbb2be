import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from obverse import LogisticRegression, NaiveBayes, ObverseWarning

ROWS = 120
Y = np.arange(ROWS) % 2


def families(estimator, X):
    model = estimator.fit(X, Y).model_
    return {
        one.columns.title(index): one.name
        for one in model.families
        for index in range(len(one.columns))
    }


@pytest.mark.parametrize(
    ("values", "family"),
    [
        (np.arange(ROWS), "gaussian"),
        ([0, 1, 1] * 40, "bernoulli"),
        ([0, 1] * 59 + [1, 2], "gaussian"),
        ([True, False, None] * 40, "bernoulli"),
        (["Yes", "no", None] * 40, "bernoulli"),
        (["t", "n", "t"] * 40, "categorical"),
        (["New York", "Rome", "San José"] * 40, "categorical"),
        (["no checking account at this or any other bank", "overdrawn"] * 60, "categorical"),
        (pd.Categorical([1, 2, 3] * 40), "categorical"),
        ([f"order {number} is late" for number in range(ROWS)], "text"),
        ([f"这家店很好吃{chr(0x4E00 + number)}" for number in range(ROWS)], "text"),
    ],
)
def test_a_column_gets_the_family_that_its_values_suggest(values, family):
    X = pd.DataFrame({"column": values, "other": np.arange(ROWS) / 7})
    assert families(NaiveBayes(), X)["column"] == family


def test_an_id_is_left_out_with_a_notice_and_not_needed_later():
    X = pd.DataFrame({"id": [f"C-{row}" for row in range(ROWS)], "x": np.arange(ROWS) % 7})
    model = LogisticRegression()
    with pytest.warns(ObverseWarning, match="Left out 'id'"):
        assert families(model, X) == {"x": "gaussian-shared"}
    assert len(model.predict(X[["x"]])) == ROWS


def test_a_date_is_a_trend_and_the_rhythms_that_vary():
    X = pd.DataFrame({"sent": pd.date_range("2024-01-01", periods=ROWS, freq="D")})
    assert families(LogisticRegression(), X) == {
        "sent (days since 1970)": "gaussian-shared",
        "sent (month)": "categorical",
        "sent (weekday)": "categorical",
    }
    weekend = X["sent"].dt.day_of_week >= 5
    assert LogisticRegression().fit(X, weekend).score(X, weekend) == 1


def test_a_sparse_matrix_is_multinomial_unless_it_has_a_negative_value():
    X = np.arange(ROWS)[:, None] % 5
    assert families(NaiveBayes(), sparse.csr_array(X)) == {"x0": "multinomial"}
    assert families(NaiveBayes(), sparse.csr_array(-X)) == {"x0": "gaussian"}


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_columns_of_an_array_are_named_by_position(layout):
    X = np.arange(3 * ROWS).reshape(ROWS, 3) % 7
    chosen = NaiveBayes(family={0: "poisson", "x1": "ignore", 2: "categorical"})
    assert families(chosen, layout(X)) == {"x0": "poisson", "x2": "categorical"}
