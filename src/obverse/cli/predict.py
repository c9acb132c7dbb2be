"""obverse predict"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from obverse.cli.options import ModelPath, Raw, Threads, check_output, with_options
from obverse.cli.reading import reading_options
from obverse.errors import SettingError

if TYPE_CHECKING:
    from obverse.tables.options import ReadOptions


@with_options(reading=reading_options)
def predict(
    model_path: ModelPath,
    reading: "ReadOptions",
    data: Annotated[
        list[str] | None,
        Argument(metavar="[DATA]...", help="Files, or - to answer standard input line by line."),
    ] = None,
    text: Annotated[list[str] | None, Option(help="A text to classify, in place of DATA.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write .csv, .jsonl, .parquet or .xlsx here.")
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column p_<class> for each class.")
    ] = False,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy it through.")] = None,
    why: Annotated[bool, Option("--why", help="Add a column with the main reasons.")] = False,
    class_prior: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE|estimate", help="The classes' shares, if they have changed."),
    ] = None,
    raw: Raw = False,
    n_jobs: Threads = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines rather than CSV.")] = False,
) -> None:
    """Write a class and its probability for each row, in order."""
    import pyarrow as pa

    from obverse.analysis.answers import answer_rows, text_table
    from obverse.blocks.threads import limit_threads
    from obverse.model.model import load
    from obverse.progress import track
    from obverse.tables.files import Files
    from obverse.tables.inputs import from_arrow
    from obverse.tables.table import Surprises
    from obverse.tables.writing import write_rows

    if bool(data) == bool(text) or (text and keep):
        raise SettingError("Give either DATA or --text. --keep copies a column of DATA.")
    files = Files(data, reading) if data else None
    check_output(output, [model_path, *(files.paths if files else ())])
    model, surprises = load(model_path), Surprises()
    if class_prior:
        from obverse.cli.shares import with_shares

        model = with_shares(model, class_prior, files)

    def answers() -> Iterator[pa.Table]:
        if files is None:
            yield answer_rows(model, text_table(model, text or []), surprises, probabilities, why)
            return
        for chunk in track(
            files.chunks(model.schema, labelled=False, keep=keep or ()), "Predicting"
        ):
            table = from_arrow(chunk.table, chunk.rows, chunk.source)
            yield answer_rows(model, table, surprises, probabilities, why, chunk.kept)

    with limit_threads(n_jobs):
        write_rows(answers(), output, format="jsonl" if as_json else None, raw=raw)
    surprises.give_notice()
