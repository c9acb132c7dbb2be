import pandas as pd
import pytest
from numpy.testing import assert_allclose

import obverse
from obverse import NaiveBayes
from obverse.errors import DataError, SettingError


def test_a_list_of_dicts_is_a_table(mixed):
    X, y = mixed()
    model, rows = NaiveBayes().fit(X, y), X[:5].to_dict("records")
    del rows[0]["size"]
    assert_allclose(model.predict_proba(rows), model.predict_proba(pd.DataFrame(rows)))
    with pytest.raises(DataError, match=r"Pass one row as \[row\]"):
        model.predict(rows[1])


def test_a_lone_surrogate_reads_alike_in_a_short_list_and_a_long_one():
    model = NaiveBayes().fit(["a ?", "b \ufffd"], [0, 1])
    assert_allclose(model.predict_proba(["\ud800"] * 100)[0], model.predict_proba(["\ud800"])[0])


def test_read_names_an_option_that_it_lacks(tickets):
    with pytest.raises(SettingError, match="read takes no 'sep'"):
        obverse.read(tickets, sep=";")


def test_a_text_given_as_a_file_points_to_the_option(cli, tickets):
    cli("train", tickets, "--target", "team", "--method", "nb")
    assert "--text" in cli("predict", "model.obv", "I was charged twice", status=1).err
