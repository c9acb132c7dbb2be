"""obverse train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from obverse.cli.columns import ColumnOptions
from obverse.cli.options import Data, Json, check_output, with_options
from obverse.cli.reading import reading_options
from obverse.cli.settings import setting_options
from obverse.cli.terminal import show

if TYPE_CHECKING:
    from obverse.tables.options import ReadOptions


@with_options(columns=ColumnOptions, given=setting_options, reading=reading_options)
def train(
    data: Data,
    columns: ColumnOptions,
    given: dict[str, Any],
    reading: "ReadOptions",
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")] = Path(
        "model.obv"
    ),
    method: Annotated[
        str, Option(metavar="blend|nb|lr", help="The blend, naive Bayes or logistic regression.")
    ] = "lr",
    unlabelled: Annotated[
        list[str] | None, Option(metavar="DATA", help="Rows without labels to learn from too.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="lr: draw the loss at each iteration, PNG or SVG.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Learn a classifier from labelled rows."""
    from dataclasses import replace

    from obverse.analysis.summary import summary_of
    from obverse.tables.files import Files
    from obverse.training import train as training
    from obverse.training.from_files import dataset_from_files, table_from_files
    from obverse.training.settings import settings_for

    settings = settings_for(method, given)
    files = Files(data, reading)
    more = Files(unlabelled, reading) if unlabelled else None
    for path in (output, plot):
        check_output(path, [*files.paths, *(more.paths if more else ())])
    schema, family, roles = columns.decide(files)
    settings = replace(settings, family=family)
    if "reference" in given:
        levels = {schema.resolve(name): level for name, level in given["reference"].items()}
        settings = replace(settings, reference=levels)  # type: ignore[call-arg]
    dataset = dataset_from_files(files, schema, **roles)
    if more:
        dataset = replace(dataset, unlabelled=table_from_files(more, dataset.schema)[0])
    model = training.train(dataset, settings)
    model.save(output)
    if plot:
        from obverse.pages.losses import plot_losses

        plot_losses(model, plot)
    show(summary_of(model, str(output)), as_json)
