"""Whole commands, from starting Python to leaving it."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import obverse
from benchmarks.common.public_data import REPOSITORY
from benchmarks.speed.measure import Failed
from benchmarks.speed.report import Finding, duration, times, verdict

OBVERSE = Path(sys.executable).with_name("obverse")
SCRIPT = Path(__file__).with_name("scikit_learn_script.py")
TICKETS = REPOSITORY / "examples" / "tickets.csv"
HELP_SECONDS = 0.3
FIRST_TRAIN_SECONDS = 20.0
SCRIPT_RATIO = 2.0


def start_up(size: float) -> Iterator[Finding]:
    """The file is small already, so `size` only decides how often commands are repeated."""
    compileall.compile_dir(Path(obverse.__file__).parent, quiet=1)  # as installing a wheel does
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or both sides would parse every import
        model = Path(folder) / "model"
        train = [OBVERSE, "train", TICKETS, "--target", "team", "-o", model]

        def best(command: list, runs: int = 4 if size == 1 else 2) -> float:
            return min(_seconds(command, environment) for _ in range(runs))

        yield _within("`obverse --help`", best([OBVERSE, "--help"]), HELP_SECONDS)
        yield _within("the very first `train`, compiling", best(train, 1), FIRST_TRAIN_SECONDS)
        yield _finding("`train` again", best(train))
        script = best([sys.executable, SCRIPT, TICKETS, model])
        yield _finding("a scikit-learn script that fits logistic regression", script)
        ours = best([*train, "--method", "lr"])
        result = f"{verdict(script / ours >= SCRIPT_RATIO)}: {times(script / ours)}"
        yield _finding("`train --method lr`", ours, f"{SCRIPT_RATIO:g}× against the script", result)


def _seconds(command: list, environment: dict[str, str]) -> float:
    start = time.perf_counter()
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    if finished.returncode:
        print(finished.stderr, file=sys.stderr)
        raise Failed(f"exit status {finished.returncode}")
    return time.perf_counter() - start


def _within(command: str, seconds: float, limit: float) -> Finding:
    return _finding(command, seconds, f"at most {limit:g} s", verdict(seconds <= limit))


def _finding(command: str, seconds: float, target: str = "", result: str = "") -> Finding:
    row = {"command": command, "time": duration(seconds), "target": target, "result": result}
    return Finding("start-up", row)
