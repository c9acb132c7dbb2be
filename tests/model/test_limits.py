"""Input that is extreme in one direction goes through the commands, and faults lose no file."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import obverse

METHODS = ["nb", "lr", "blend"]
SHORT = "".join(
    f"my card was charged {n} times,a\nthe app crashed {n} times,b\n" for n in range(15)
)


def long_document(size):
    words = np.random.default_rng(0).zipf(1.3, size // 4) % 50_000
    return f"text,label\n{SHORT}{' '.join(map('w{}'.format, words.tolist()))[:size]},c\n"


def long_word(size):
    letters = np.random.default_rng(0).integers(97, 123, size, np.uint8)
    return f"text,label\n{SHORT}{letters.tobytes().decode()},a\n"


def many_columns(size):
    values = np.random.default_rng(0).normal(np.arange(40)[:, None] % 2, 1, (40, size)).round(2)
    lines = [[*(f"c{n}" for n in range(size)), "label"]]
    lines += [[*map(str, row), "ab"[n % 2]] for n, row in enumerate(values.tolist())]
    return "".join(",".join(line) + "\n" for line in lines)


def many_classes(size):
    rows = (
        f"all about topic{n % size} and thing{n % 7},class {n % size}\n" for n in range(4 * size)
    )
    return "text,label\n" + "".join(rows)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("make", "size"),
    [(long_document, 300_000), (long_word, 100_000), (many_columns, 500), (many_classes, 100)],
)
def test_extreme_input_is_learned(make, size, method, cli):
    Path("data.csv").write_text(make(size))
    cli("train", "data.csv", "--target", "label", "--method", method)
    assert cli("evaluate", "model.obv", "data.csv", "--json").json["accuracy"] > 0.9


def test_a_full_disk_leaves_the_old_model(cli, tickets):
    resource = pytest.importorskip("resource")
    train = ("train", tickets, "--target", "team", "--method", "nb")
    cli(*train)
    old, usual = Path("model.obv").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, usual[1]))
    try:
        run = cli(*train, "--alpha", 2, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "model.obv" in run.err
    assert [(one.name, one.read_bytes()) for one in Path().iterdir()] == [("model.obv", old)]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_while_saving_leaves_the_old_model(name, cli, tickets):
    train = ["train", str(tickets), "--target", "team", "--method", "nb"]
    cli(*train)
    old = Path("model.obv").read_bytes()
    script = (
        "import os, signal; from obverse.cli.main import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"os.fsync = lambda _: signal.raise_signal(signal.{name}); main()"
    )
    run = subprocess.run([sys.executable, "-c", script, *train, "--alpha=2"], capture_output=True)
    assert abs(run.returncode) % 128 == getattr(signal, name)
    assert b"Traceback" not in run.stderr
    assert Path("model.obv").read_bytes() == old
    assert obverse.load("model.obv").settings["alpha"] == 1
    assert name == "SIGKILL" or [one.name for one in Path().iterdir()] == ["model.obv"]
