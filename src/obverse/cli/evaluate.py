"""obverse evaluate"""

from typing import TYPE_CHECKING

from obverse.cli.columns import labelled_schema
from obverse.cli.options import Data, Json, ModelPath, Target, Threads, with_options
from obverse.cli.reading import reading_options
from obverse.cli.terminal import show

if TYPE_CHECKING:
    from obverse.tables.options import ReadOptions


@with_options(reading=reading_options)
def evaluate(
    model_path: ModelPath,
    data: Data,
    reading: "ReadOptions",
    target: Target = None,
    n_jobs: Threads = None,
    as_json: Json = False,
) -> None:
    """Measure a model on labelled rows that it was not trained on."""
    from functools import reduce
    from operator import add

    from obverse.analysis.evaluation import outcomes, summarise
    from obverse.blocks.threads import limit_threads
    from obverse.errors import DataError
    from obverse.model.model import load
    from obverse.progress import track
    from obverse.tables.files import Files
    from obverse.tables.inputs import from_arrow

    model, files = load(model_path), Files(data, reading)
    chunks = track(files.chunks(labelled_schema(model, files, target), labelled=True), "Evaluating")
    with limit_threads(n_jobs):
        each = (outcomes(model, from_arrow(c.table, c.rows, c.source), c.labels) for c in chunks)
        if (first := next(each, None)) is None:
            raise DataError(f"{files.name} has no labelled rows.")
        show(summarise(model, reduce(add, each, first)), as_json)
