"""The options that override how a file is read."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from obverse.tables.options import ReadOptions


def reading_options(
    format: Annotated[
        str | None, Option(help="The data's format, such as csv, jsonl, libsvm or lines.")
    ] = None,
    encoding: Annotated[str | None, Option(help="The data's encoding, such as cp1252.")] = None,
    delimiter: Annotated[str | None, Option(help="One character, 'tab' or 'space'.")] = None,
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None,
    skip: Annotated[int | None, Option(help="Lines above the table.")] = None,
    sheet: Annotated[str | None, Option(help="A spreadsheet's sheet, by name or number.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    dates: Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="The order of dates.")] = None,
    keep_labels: Annotated[
        bool, Option("--keep-labels", help="Keep apart labels that differ in case or spaces.")
    ] = False,
    many_classes: Annotated[
        bool, Option("--many-classes", help="Insist on a target that looks like a quantity.")
    ] = False,
) -> "ReadOptions":
    given = dict(locals())
    from obverse.tables.options import ReadOptions

    return ReadOptions(**given)
