import os
import signal
import subprocess
import sys
import tempfile
import weakref
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import obverse
from obverse import Classifier, LogisticRegression, NaiveBayes
from obverse.errors import DataError, ObverseWarning, SettingError
from obverse.families.choice import choose_families
from obverse.files.reading import Files
from obverse.parallel.stream import NoPieces, Spilled, Stream, itself
from obverse.parallel.threads import limit_threads
from obverse.tables.metadata import RowMetadata
from obverse.training.data.budget import Budget
from obverse.training.data.dataset import dataset_from
from obverse.training.data.from_files import FileSource
from obverse.training.data.memory import available_memory
from obverse.training.fitting import fit, source_of
from obverse.training.settings import LogisticSettings, NaiveBayesSettings


def streamed(frame, folder, seed=0, **roles):
    frame.to_csv(path := folder / "rows.csv", index=False)
    files, settings = Files([path]), NaiveBayesSettings(memory=1000, random_state=seed)
    data = FileSource(files, files.decide("label"), RowMetadata(**roles)).dataset(
        Budget.of(settings)
    )
    assert not data.in_memory
    return data


def both_ways(cli, frame, *options):
    """The models of one file, in memory and streamed."""
    frame.to_csv("rows.csv", index=False)
    for name, memory in (("held.obv", "1TB"), ("streamed.obv", "1kB")):
        cli("train", "rows.csv", "--target", "label", "--memory", memory, "-o", name, *options)
    return obverse.load("held.obv"), obverse.load("streamed.obv")


def test_spilled_pieces_come_back_as_they_were():
    frozen = np.arange(5.0)
    frozen.setflags(write=False)
    pieces = [(np.arange(7, dtype=np.int32), np.empty(0)), (frozen, np.eye(3)), ("words", None)]
    spilled = Stream(lambda: pieces).map(itself)
    for _ in range(2):
        back = list(spilled.each(itself))
        np.testing.assert_equal(back, pieces)
    assert [array.flags.writeable for array in back[1]] == [False, True]
    assert back[1][1].ctypes.data % 64 == 0


def test_an_empty_stream_has_no_sum():
    with pytest.raises(NoPieces):
        Stream(list).sum(itself)


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, DataError])
def test_a_spill_that_is_cut_short_frees_its_file_at_once(trouble, monkeypatch):
    opened, real = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **kw: opened.append(real(**kw)) or opened[0]
    )

    def pieces():
        yield np.zeros(10)
        raise trouble

    with pytest.raises(trouble):
        Spilled(pieces())
    assert opened[0].closed


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_folder_and_the_way_out(cli, sorted_frame, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("wb", 0))  # noqa: SIM115
    sorted_frame.to_csv("rows.csv", index=False)
    run = cli("train", "rows.csv", "--target", "label", "--memory", "1kB", status=1)
    assert tempfile.gettempdir() in run.err and "TMPDIR" in run.err


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_even_a_killed_process_leaves_no_spill_behind(tmp_path):
    script = (
        "from obverse.parallel.stream import Spilled\n"
        "kept = Spilled([bytes(100_000)]); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as process:
        assert process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    assert not list(tmp_path.iterdir())


def test_streamed_naive_bayes_is_the_same_model(cli, cramped, sorted_frame):
    frame = sorted_frame.assign(w=np.arange(len(sorted_frame)) % 3)
    options = "--method", "nb", "--sample-weight", "w", "--class-weight", "balanced"
    held, stream = both_ways(cli, frame, *options)
    assert held.terms_ == stream.terms_ and not stream.record.pruned
    assert_allclose(stream.parameters, held.parameters, atol=1e-9)


def test_naive_bayes_streams_without_any_disk(cli, cramped, sorted_frame, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "no such folder")
    held, stream = both_ways(cli, sorted_frame, "--method", "nb")
    assert_array_equal(stream.record.class_rows, held.record.class_rows)


def test_streamed_logistic_regression_reaches_the_same_objective(cli, cramped, sorted_frame):
    held, stream = both_ways(cli, sorted_frame, "--method", "lr")
    assert stream.record.optimum.losses[-1] == pytest.approx(held.record.optimum.losses[-1], 1e-6)


def test_a_streamed_blend_of_a_sorted_file_is_as_good(cli, sorted_frame, mixed, monkeypatch):
    monkeypatch.setattr("obverse.training.data.budget._MOST_TUNED_ON", 800)
    frame = sorted_frame.assign(day=np.arange(len(sorted_frame)) % 50)
    models = both_ways(cli, frame, "--groups", "day")
    held, stream = (obverse.evaluate(one, *mixed(3000, 3, seed=1)).log_loss for one in models)
    assert stream < 1.05 * held


def test_a_libsvm_file_streams(cli, cramped, tmp_path):
    random = np.random.default_rng(0)
    lines = [f"{row % 2} {1 + row % 2}:1 {random.integers(3, 50)}:2" for row in range(3000)]
    (tmp_path / "rows.svm").write_text("\n".join([*lines, "1 7:-1"]))
    for memory in ("1TB", "1kB"):
        cli("train", "rows.svm", "--method", "nb", "--memory", memory, "-o", memory)
    assert_allclose(obverse.load("1kB").parameters, obverse.load("1TB").parameters, rtol=1e-9)


def test_the_sample_is_bounded_seeded_and_from_the_whole_file(cramped, sorted_frame, tmp_path):
    first, again, other = (streamed(sorted_frame, tmp_path, seed).sample for seed in (0, 0, 1))
    assert 100 < len(first.labels) < 600
    assert_array_equal(first.table.row_numbers, again.table.row_numbers)
    assert set(first.table.row_numbers) != set(other.table.row_numbers)
    assert_allclose(first.class_rows() / len(first.labels), 1 / 3, atol=0.1)


def test_the_sample_has_every_class_and_gives_the_whole_files_families(cramped, tmp_path):
    rows = np.arange(20_000)
    frame = pd.DataFrame(
        {
            "nearly binary": np.where(rows == 19_990, 2, rows % 2),
            "rarely one": (rows == 7).astype(int),
            "nearly yes or no": np.where(rows == 12_345, "maybe", np.where(rows % 2, "yes", "no")),
            "rarely yes": np.where(rows == 5000, " Yes", "no"),
            "label": np.where(rows == 9999, "rare", np.where(rows % 3, "a", "b")),
        }
    )
    data = streamed(frame, tmp_path)
    assert data.sample.table.rows < 2000 and data.sample.class_rows().all()
    assert_array_equal(data.class_rows, [13_333, 6666, 1])
    families = choose_families(data.sample.table, "auto", NaiveBayesSettings().defaults())
    chosen = {name: family.name for family in families for name in family.columns}
    assert [chosen[name] for name in frame.columns[:4]] == [
        *("gaussian", "bernoulli", "categorical", "bernoulli")
    ]


def test_a_class_whose_rows_all_weigh_nothing_is_no_class(cramped, sorted_frame, tmp_path):
    frame = sorted_frame.assign(w=(sorted_frame.label != "class 0").astype(int))
    assert list(streamed(frame, tmp_path, sample_weight="w").classes) == ["class 1", "class 2"]
    with pytest.raises(DataError, match="weigh 0"):
        streamed(frame.assign(w=0), tmp_path, sample_weight="w")


def test_only_a_few_pieces_are_in_memory_at_once():
    alive = weakref.WeakValueDictionary()

    def counted(piece):
        alive[id(piece)] = piece
        return len(alive)

    stream = Stream(lambda: (np.zeros(1000) for _ in range(200)))
    with limit_threads(2):
        assert max(stream.each(counted)) < 10
        assert max(stream.map(itself).each(counted)) < 10


def zipf_texts(rows=3000):
    """Sorted by label, with words of each class's own."""
    random = np.random.default_rng(0)
    y = np.repeat(["a", "b"], rows // 2)
    ranks = (100_000 ** random.random((rows, 10))).astype(int)
    return [" ".join(f"{c}{rank}" for rank in row) for c, row in zip(y, ranks, strict=True)], y


def test_a_vocabulary_too_large_keeps_exact_counts_of_its_commonest_terms(cli, cramped):
    texts, y = zipf_texts()
    pd.DataFrame({"text": texts, "label": y}).to_csv("rows.csv", index=False)
    run = cli("train", "rows.csv", "--target", "label", "--method", "nb", "--memory", "1kB")
    model, truth = obverse.load("model.obv"), Counter(" ".join(texts).split())
    terms = model.statistics.totals[0].terms
    kept = dict(zip(terms.vocabulary.terms(), terms.counts.sum(axis=1), strict=True))
    assert "commonest terms" in run.err and model.record.pruned
    assert len(kept) < len(truth) / 5
    assert all(truth[term] == count for term, count in kept.items())
    assert all(term in kept for term, count in truth.items() if count >= 15)


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
def test_an_estimator_prunes_too(kind, cramped):
    texts, y = zipf_texts(1000)
    with pytest.warns(ObverseWarning, match="commonest terms"):
        model = kind(memory="1kB").fit(texts, y)
    assert model.model_.record.pruned and model.score(texts, y) > 0.99


def test_an_estimator_spills_what_it_makes_and_ends_the_same(cramped, mixed):
    X, y = mixed(2000)
    held, stream = (LogisticRegression(memory=memory).fit(X, y) for memory in (None, "1kB"))
    assert_allclose(stream.predict_proba(X), held.predict_proba(X), atol=1e-6)
    assert list(stream.feature_names_in_) == list(X.columns)


def test_a_model_that_plainly_cannot_fit_is_refused_at_once():
    X, y = sparse.eye_array(1000, 50_000_000, format="csr"), np.arange(1000)
    with pytest.raises(DataError, match=r"50,000,000 columns and 1,000 classes .* 1,201.4 GB"):
        NaiveBayes(memory="8GB").fit(X, y)


def test_a_category_with_too_many_levels_is_refused_by_name(cramped):
    X = pd.DataFrame({"shop": np.arange(5000), "day": np.arange(5000) % 7})
    with pytest.raises(DataError, match=r"'shop' has 5,000 levels"):
        NaiveBayes(family="categorical", memory="1kB").fit(X, np.arange(5000) % 2)


def test_a_budget_that_is_no_size_is_refused():
    with pytest.raises(SettingError, match="memory is 'lots'"):
        NaiveBayes(memory="lots").fit(["a", "b"], [0, 1])


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/", {}, 8192),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000"}, 5000),
        (
            "0::/",
            {"memory.max": "5000", "memory.current": "3000", "memory.stat": "inactive_file 500"},
            2500,
        ),
        ("4:memory:/docker/1", {"memory/memory.limit_in_bytes": "4000"}, 4000),
    ],
)
def test_available_memory_respects_control_groups(tmp_path, group, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {
        "proc/meminfo": "MemAvailable: 8 kB",
        "proc/self/cgroup": group,
        **files,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == expected


def test_a_system_other_than_linux_is_asked_for_its_memory(tmp_path):
    free = psutil.virtual_memory().available
    assert available_memory(tmp_path) == pytest.approx(free, rel=0.5)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Classifier(), "Tuning on 25,000 rows in 5,000 classes"),
        (LogisticRegression(C="auto"), "Tuning on"),
        (NaiveBayes(calibrate=True), "Tuning on"),
        (LogisticRegression(), "too few to tell 5,000 classes apart"),
        (NaiveBayes(), "too few to tell 5,000 classes apart"),
    ],
)
def test_many_classes_are_refused_before_they_outgrow_the_budget(estimator, message):
    rows = np.arange(25_000)
    texts = [f"word{row % 5000} and{row % 7}" for row in rows]
    with pytest.raises(DataError, match=message):
        estimator.set_params(memory="1GB").fit(texts, rows % 5000)


def test_the_scores_of_many_classes_are_made_a_few_rows_at_a_time():
    X, y = np.ones((25_000, 1)), np.arange(25_000) % 5000
    data = fit(source_of(X, y), LogisticSettings(memory="1GB"), learn=itself)
    assert max(data.shards.each(lambda piece: piece.table.rows)) * 5000 * 8 < 20e6


@pytest.mark.parametrize("kind", [LogisticRegression, Classifier])
def test_a_model_whose_vocabulary_was_cut_can_be_updated(kind, cramped):
    texts, y = zipf_texts(400)
    with pytest.warns(ObverseWarning, match="commonest terms"):
        model = kind(memory="1kB").fit(texts, y)
    after = obverse.update(model, add=(["new", "novel"] * 9, ["a", "b"] * 9))
    assert after.record.pruned and after.predict(["new", "novel"]).tolist() == ["a", "b"]


def test_a_budget_below_what_python_takes_gets_a_notice():
    with pytest.warns(ObverseWarning, match="100 MB, which cannot be held"):
        NaiveBayes(memory="100MB").fit(["a", "b"], [0, 1])


@pytest.mark.parametrize("kind", [LogisticRegression, Classifier])
def test_a_solvers_memory_for_each_column_is_counted(kind):
    with pytest.raises(DataError, match="16,777,216 columns"):
        kind(memory="1GB").fit(sparse.eye_array(4, 1 << 24, format="csr"), [0, 1, 0, 1])


@pytest.mark.parametrize("as_array", [False, True])
def test_the_budget_counts_the_terms_of_a_named_pair(as_array):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.integers(20, size=2000), "b": random.integers(15, size=2000)})
    X, pair = (X.to_numpy(), (0, 1)) if as_array else (X.astype({"a": str}), ("a", "b"))
    given = {"family": {pair[0]: "categorical", pair[1]: "categorical"}, "interactions": [pair]}
    y = random.integers(2, size=2000)
    products = LogisticRegression(**given).fit(X, y).model_.encoder.features[-1]
    made = Budget.of(LogisticSettings(**given)).made_from(dataset_from(X, y).sample.table)
    assert 1 <= made / (8 * len(X) * products.width) <= 3
