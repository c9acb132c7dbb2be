import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from shared_data import shared

from obverse import audit


def with_wrong_labels(y, share):
    random = np.random.default_rng(0)
    classes, codes = np.unique(y, return_inverse=True)
    wrong = random.choice(len(y), round(share * len(y)), replace=False)
    codes[wrong] = (codes[wrong] + random.integers(1, len(classes), len(wrong))) % len(classes)
    return classes[codes], set(wrong.tolist())


def share_found(X, y, share):
    changed, wrong = with_wrong_labels(np.asarray(y), share)
    top = audit(X, changed).suspects[: len(wrong)]
    return np.mean([one.row in wrong for one in top])


def test_wrong_labels_rise_to_the_top(mixed):
    assert share_found(*mixed(1000, classes=3), 0.03) > 0.5  # against 0.03 by chance


def test_most_of_banking77s_wrong_labels_are_found():
    rows = pd.read_csv(shared("text/banking77-train.csv"))
    assert share_found(rows["text"], rows["label"], 0.03) >= 0.85


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_identical_rows_with_different_labels_are_listed(layout):
    X = np.c_[np.arange(20), np.arange(20) % 3]
    X[[7, 15]], X[3] = X[2], X[4]
    [conflict] = audit(layout(X), np.arange(20) >= 10).conflicts
    assert (conflict.rows, conflict.labels) == ((2, 7, 15), ("false", "false", "true"))


def test_the_command_names_rows_as_the_file_has_them(cli, tickets):
    rows = pd.read_csv(tickets)
    found = cli("audit", tickets, "--target", "team", "--json", "-o", "suspects.csv").json
    written = pd.read_csv("suspects.csv")
    assert written["row"].tolist() == [one["row"] for one in found["suspects"]]
    assert written["label"].tolist() == rows["team"][written["row"] - 1].tolist()
    assert (written["label"] != written["likelier"]).all()
