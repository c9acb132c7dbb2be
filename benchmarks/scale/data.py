"""Made-up CSV files of any size. Every row is drawn afresh, and its label follows a logistic model.

Cells are picked from lists that are spelled once, so writing is much faster than reading.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from obverse.atomic import replacing

NUMBERS, CATEGORIES, LEVELS = 30, 4, 20
WORDS_A_ROW, VOCABULARY = 40, 2_000_000
_BLOCK_ROWS = 20_000
_GRID = 1 << 14  # different values of a number

Random = np.random.Generator


def table_rows(random: Random) -> pa.Table:
    """Correlated numbers, one of which acts along a curve, and categories."""
    model = np.random.default_rng(0)
    x = random.standard_normal((NUMBERS, _BLOCK_ROWS), np.float32)
    x[1:] += 0.5 * x[:-1]
    levels = random.integers(LEVELS, size=(CATEGORIES, _BLOCK_ROWS))
    log_odds = model.normal(0, 0.3, NUMBERS) @ x + np.abs(x[0]) - 0.8
    log_odds += model.normal(0, 0.3, LEVELS)[levels].sum(axis=0)
    places = np.clip(1000 * x + _GRID / 2, 0, _GRID - 1).astype(np.int32)
    numbers, names = _spelled_cells()
    columns = {f"number{j}": numbers.take(row) for j, row in enumerate(places)}
    columns |= {f"category{j}": names.take(row) for j, row in enumerate(levels)}
    return pa.table(columns | {"label": _labels(log_odds, random)})


def text_rows(random: Random) -> pa.Table:
    """Words by Zipf's law, each with an effect of its own."""
    words, effects = _vocabulary()
    ranks = (VOCABULARY ** random.random((_BLOCK_ROWS, WORDS_A_ROW))).astype(np.int32) - 1
    starts = np.arange(0, ranks.size + 1, WORDS_A_ROW, dtype=np.int32)
    texts = pc.binary_join(pa.ListArray.from_arrays(starts, words.take(ranks.ravel())), " ")
    return pa.table({"text": texts, "label": _labels(effects[ranks].sum(axis=1), random)})


KINDS: dict[str, Callable[[Random], pa.Table]] = {"table": table_rows, "text": text_rows}


def made_file(folder: Path, kind: str, size: int, seed: int = 1) -> Path:
    """A file of at least `size` bytes, which is written unless the folder has it."""
    path, random = folder / f"{kind}-{size}-{seed}.csv", np.random.default_rng(seed)
    if not path.exists():
        with replacing(path) as file:
            while file.tell() < size:
                options = csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
                csv.write_csv(KINDS[kind](random), file, options)
    return path


def _labels(log_odds: np.ndarray, random: Random) -> pa.Array:
    is_second = log_odds > random.logistic(size=len(log_odds))
    return pa.array(["first", "second"]).take(is_second.astype(np.int8))


@cache
def _spelled_cells() -> tuple[pa.Array, pa.Array]:
    numbers = [f"{(place - _GRID / 2) / 1000:.3f}" for place in range(_GRID)]
    return pa.array(numbers), pa.array([f"level {level}" for level in range(LEVELS)])


@cache
def _vocabulary() -> tuple[pa.Array, np.ndarray]:
    """Random letters. A rarer word is longer, and tells more."""
    random, rarity = np.random.default_rng(0), np.log10(1 + np.arange(VOCABULARY))
    lengths = (2 + rarity + random.random(VOCABULARY)).astype(np.int32)
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    letters = random.integers(ord("a"), ord("z") + 1, starts[-1], np.uint8)
    words = pa.StringArray.from_buffers(VOCABULARY, pa.py_buffer(starts), pa.py_buffer(letters))
    return words, random.normal(0, 0.15, VOCABULARY) * np.minimum(rarity, 4)
