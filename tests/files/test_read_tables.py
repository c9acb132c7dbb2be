"""What `obverse.read` gives means to a model what the file means to the command."""

import warnings

import pytest
from read_back import save

import obverse
from obverse import NaiveBayes


def test_each_sparse_file_is_numbered_as_the_models_was(tmp_path):
    table = obverse.read(save(tmp_path, "up 1:6\ndown 0:6 2:1 3:1\n", "train"))
    model = NaiveBayes().fit(table.drop_columns("label"), table["label"])
    new = obverse.read(save(tmp_path, "up 1:5\ndown 4:1\n", "new")).drop_columns("label")
    with pytest.warns(obverse.ObverseWarning, match="1 value whose index"):
        assert model.predict(new)[0] == "up"


@pytest.mark.parametrize("trained", ["", "Z"])
@pytest.mark.parametrize("asked", ["", "+09:00", " JST"])
def test_a_zone_in_only_one_of_two_files_is_noticed(tmp_path, trained, asked):
    rows = (f"2024-01-0{n}T0{9 * (n % 2)}:00:00{trained},{n % 2}\n" for n in range(1, 9))
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = obverse.read(save(tmp_path, "at,label\n" + "".join(rows)), "label")
        model = NaiveBayes().fit(table.drop_columns("label"), table["label"])
        model.predict(obverse.read(save(tmp_path, f"at\n2024-01-03T09:00:00{asked}\n", "new")))
    assert any("time zone" in str(one.message) for one in caught) == (bool(trained) != bool(asked))


def test_a_file_of_labels_alone_is_read(tmp_path):
    table = obverse.read(save(tmp_path, "y\na\nb\na\n"), "y")
    assert table.to_pydict() == {"y": ["a", "b", "a"]}


def test_a_sparse_table_may_have_its_label_beside_it(tmp_path):
    table = obverse.read(save(tmp_path, "up 1:5\ndown 2:1 3:1\n" * 3, "rows.svm"))
    model = NaiveBayes().fit(table.drop_columns("label"), table["label"]).model_
    assert model.predict(table).tolist() == table["label"].to_pylist()
