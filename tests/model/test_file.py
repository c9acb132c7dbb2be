"""A saved model comes back whole, and any other file is refused."""

import multiprocessing
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from model.damage import damaged, loads_and_is_used, opened, packed, places, signed
from model.stored import stored_names
from numpy.testing import assert_array_equal
from released.specimens import recipes, trained

from obverse import Classifier, LogisticRegression, NaiveBayes, load
from obverse.errors import ModelFileError
from obverse.model.storage.arrays import ArrayReader, ArrayWriter
from obverse.model.storage.file import VERSION, file_size

pytestmark = pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")

specimen = cache(trained)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.obv"


def reloaded(model, path):
    model.save(path)
    return load(path)


def assert_refused(contents, path, message):
    path.write_bytes(contents)
    with pytest.raises(ModelFileError, match=f"model.obv .*{message}"):
        load(path)


@pytest.mark.parametrize("name", recipes())
def test_a_loaded_model_predicts_the_same_bits_and_saves_the_same_bytes(name, path):
    model, X, _ = specimen(name)
    loaded, first = reloaded(model, path), path.read_bytes()
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    loaded.save(path)
    assert path.read_bytes() == first
    assert len(first) == file_size(model)


@pytest.mark.parametrize(
    "labels",
    [
        *(np.array([np.iinfo(kind).min, np.iinfo(kind).max], kind) for kind in "bBhHiIqQ"),
        *(np.array([-1, 2048], kind) for kind in ("f4", "f8")),
        *(np.array(pair, object) for pair in (["b", "é\n"], [1, 2**62], [False, True], [1.0, 2.0])),
        np.array([False, True]),
        np.array(["1", "true"]),
    ],
    ids=repr,
)
def test_labels_keep_their_values_and_type(labels, path):
    model = reloaded(NaiveBayes().fit([[0], [1], [8], [9]], labels.repeat(2)), path)
    answers = model.predict([[0], [9]])
    assert (answers.dtype, repr(answers.tolist())) == (labels.dtype, repr(labels.tolist()))


@pytest.mark.parametrize(
    "array",
    [
        np.array([0.1, 5e-324, np.inf, np.nan]),
        np.array([[0, 0, 0], [0, 0, -0.5]]).T,
        np.array([2**53 + 1, -1]),
        np.array([0.0, 255.0, 256.0, 2.0**31]),
        np.zeros((0, 3), np.float32),
    ],
)
def test_an_array_comes_back_exactly(array):
    writer = ArrayWriter()
    number = writer.add(array)
    reader = ArrayReader(writer.index, memoryview(b"".join(writer.sections)))
    assert_array_equal(reader.get(number), array, strict=True)


def test_the_zeros_of_an_l1_model_take_one_bit_each():
    X = np.random.default_rng(0).normal(size=(200, 600))
    model = LogisticRegression(C=0.05, l1_ratio=1).fit(X, X[:, 0] + X[:, 1] > 0).model_
    writer, kept = ArrayWriter(), np.count_nonzero(model.parameters)
    writer.add(model.parameters)
    assert 2 <= kept < 30
    assert sum(map(len, writer.sections)) == 8 * kept + -(-model.parameters.size // 8)


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
@pytest.mark.parametrize("scale", [1e-100, 1e30, 1e100])
def test_a_model_of_extreme_numbers_is_not_taken_for_damaged(kind, scale, path):
    X = np.random.default_rng(0).normal(size=(30, 2)) * [scale, 1]
    model = kind().fit(X, X[:, 1] + X[:, 0] / scale > 0)
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X))


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
def test_a_model_that_has_seen_one_class_so_far_is_saved(kind, path):
    model = kind().partial_fit(["my card", "a fee"], ["billing", "billing"])
    assert reloaded(model, path).classes_.tolist() == ["billing"]


def test_a_file_that_is_cut_short_or_altered_anywhere_is_refused(path):
    specimen("nb-sparse")[0].save(path)
    whole = path.read_bytes()
    for at in [*range(1, 60), *range(60, len(whole), 37), len(whole) - 1]:
        assert_refused(whole[:at], path, "cut short")
        altered = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        assert_refused(altered, path, "damaged|not an obverse model")
    assert_refused(whole + b"\n", path, "altered")


@pytest.mark.parametrize("contents", [b"", b"a,b\n1,2\n", b"PK\3\4", pickle.dumps({"a": 1})])
def test_a_foreign_file_is_refused(contents, path):
    assert_refused(contents, path, "is not an obverse model")


def test_a_newer_file_asks_for_an_upgrade(path):
    assert_refused(signed(b"{}", version=VERSION + 1), path, "newer obverse. .* upgrade")
    plain = opened(specimen("nb-sparse")[0])
    plain["families"][0]["$type"] = "Weibull"
    assert_refused(packed(plain), path, "the family 'Weibull'.* upgrade")


def test_an_unknown_field_is_from_a_newer_release_or_is_damage(path):
    plain = opened(specimen("nb-sparse")[0])
    plain["record"]["offset"] = 1.5
    assert_refused(packed(plain), path, "'offset' of Record.* newer release, or is damaged")


@pytest.mark.parametrize("text", [b"", b"[]", b"{}", b"\xff", b"[" * 100_000], ids=range(5))
def test_a_signed_file_that_holds_no_model_is_refused(text, path):
    assert_refused(signed(text), path, "damaged")


@pytest.mark.parametrize("shape", [[10**6, 10**6], [10**9], [-1], [1.5], ["3"], [10**400, 0]])
def test_an_impossible_shape_is_refused_before_any_room_is_made(shape, path):
    plain = opened(specimen("nb-sparse")[0])
    assert_refused(packed(plain, lambda index: index[0].update(shape=shape)), path, "damaged")


@pytest.mark.parametrize("name", ["nb-texts", "lr-array"])
def test_no_required_field_may_be_missing(name, path):
    plain = opened(specimen(name)[0])
    optional = {kind: fields["optional"] for kind, fields in stored_names().items()}
    for holder, key in list(places(plain)):
        if isinstance(holder, dict) and key not in optional.get(holder.get("$type"), ()):
            value = holder.pop(key)
            assert_refused(packed(plain), path, "damaged")
            holder[key] = value


@pytest.mark.parametrize(
    ("name", "route", "spoil", "message"),
    [
        ("nb-sparse", "method", lambda _: "svm", "method"),
        ("nb-sparse", "parameters.$array", lambda array: array * np.nan, "not finite"),
        ("nb-sparse", "parameters.$array", lambda array: array[1:], "do not fit"),
        ("nb-sparse", "parameters.$array", lambda array: array.astype("f4"), "float32"),
        ("nb-sparse", "classes_.$array", np.ones_like, "distinct"),
        ("nb-sparse", "schema.columns.0.width", lambda width: width - 1, "not in its schema"),
        ("nb-sparse", "statistics.totals.0.counts.$array", lambda a: a[:, :1], "statistics"),
        ("nb-sparse", "statistics.totals.0.counts.$array", lambda a: a[1:], "4 finite"),
        ("nb-sparse", "statistics.totals.0.counts.$array", np.negative, "below zero"),
        ("nb-texts", "statistics.class_rows.$array", lambda rows: rows / 1e20, "more words"),
        ("nb-texts", "record.class_factors", lambda _: {"$array": np.zeros(2)}, "above 0"),
        ("nb-labels", "statistics.class_rows.$array", lambda a: a * (a < a.max()), "more rows"),
        ("nb-labels", "settings.$items", lambda items: [*items, ["precision", 2]], "precision"),
        ("blend-pairs", "encoder.features.-1.shares.$array", np.zeros_like, "pair has no rows"),
        ("nb-labels", "record.unlabelled_weight", lambda _: 0.5, "unlabelled"),
        ("nb-sparse", "statistics", lambda _: None, "statistics are missing"),
        ("nb-table", "statistics.totals", lambda totals: totals[::-1], "statistics"),
        ("nb-table", "families", lambda families: families[::-1], "family"),
        ("nb-table", "schema.columns", lambda columns: columns[1:], "not in its schema"),
        ("blend-texts", "encoder.features.0.vocabulary.utf8.$array", np.ones_like, "twice"),
        ("lr-pairs", "encoder.features.2.levels.0.3", lambda _: "other", "product's levels"),
        ("lr-array", "schema.columns", lambda columns: columns[1:], "not in its schema"),
        ("lr-array", "record.optimum.hessian.$array", lambda array: array[1:], "curvature"),
        ("lr-array", "settings.$items", lambda items: [*items, ["monotone", 0.5]], "monotone"),
        ("lr-array", "record.optimum.references", lambda _: [99], "term"),
    ],
)
def test_parts_that_do_not_fit_are_refused(name, route, spoil, message, path):
    holder = plain = opened(specimen(name)[0])
    *steps, last = (
        int(step) if step.lstrip("-").isdecimal() else step for step in route.split(".")
    )
    for step in steps:
        holder = holder[step]
    holder[last] = spoil(holder[last])
    assert_refused(packed(plain), path, message)


def test_a_tagger_with_terms_that_no_row_has_is_refused(path):
    model = specimen("nb-labels")[0]
    (words,) = model.statistics.totals
    never = replace(words, terms=replace(words.terms, counts=0 * words.terms.counts))
    spoiled = replace(model, statistics=replace(model.statistics, totals=(never,)))
    assert_refused(packed(opened(spoiled)), path, "statistics do not fit")


@pytest.mark.parametrize("name", recipes())
def test_random_damage_is_refused_or_raises_only_our_errors(name, tmp_path):
    model, X, y = specimen(name)
    files = (damaged(model, random.Random(seed))[0] for seed in range(25))
    assert not all([loads_and_is_used(contents, X, y, tmp_path) for contents in files])  # noqa: C419


@pytest.mark.parametrize("name", ["nb-table", "blend-texts"])
def test_one_freshly_loaded_model_predicts_from_many_threads(name, path):
    model, X, _ = specimen(name)
    loaded, batches = reloaded(model, path), [X[: 1 + size % 40] for size in range(80)]
    with ThreadPoolExecutor(8) as pool:
        for batch, found in zip(batches, pool.map(loaded.predict_proba, batches), strict=True):
            assert_array_equal(found, model.predict_proba(batch))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_predicts_on_threads_of_its_own():
    model, X, _ = specimen("lr-array")
    X = np.tile(X, (3000, 1))
    expected = model.predict(X, n_jobs=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(model.predict(X, n_jobs=2), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
