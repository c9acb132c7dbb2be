"""JSON Lines and JSON arrays, read a record at a time."""

import json
import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

from obverse.files.decoding import too_long
from obverse.files.formats.nested import flatten
from obverse.files.reader_protocol import Contents, RawChunk, Request, excerpt
from obverse.tables import limits

# What may stand between records: spaces, commas, comment lines and a pasted code fence.
BETWEEN = re.compile(r"(?:[\s,\ufeff\x1e]++|(?://|#|```)[^\r\n]*+(?:[\r\n]|\Z))*+")
_MORE = re.compile(r"[ \t,]*[^\s,]")
_DECODER = json.JSONDecoder(strict=False)
_ENVELOPES = ("data", "items", "records", "results", "rows")  # what a list of records is called
_LONGEST_TOKEN = 12  # an error this near the end of a block may be a cut through -Infinity


def read(request: Request) -> Contents:
    return Contents(_chunks(request), "keys")


def _chunks(request: Request) -> Iterator[RawChunk]:
    rows, names = 0, request.schema.names if request.schema else ()
    key = names[0] if len(names) == 1 else "text"  # for a record that is only a string
    for values in _values(request):
        if rows == 0 and len(values) == 1:
            values = _unwrapped(values[0], request)
        records = ({key: value} if isinstance(value, str | None) else value for value in values)
        for are_objects, run in groupby(records, lambda record: isinstance(record, dict)):
            for chunk in [flatten(list(run), request)] if are_objects else run:
                if not isinstance(chunk, RawChunk):
                    problem = f'{excerpt(str(chunk))} is not an object such as {{"text": "..."}}.'
                    chunk = request.bad_row(problem, f"row {rows + 1}")
                rows += chunk.size
                yield chunk


def _values(request: Request) -> Iterator[list[Any]]:
    """The values that each block completes, whether or not brackets enclose them."""
    text, lines, in_array = "", request.options.skip or 0, False
    is_within_line = False  # whether `text` starts after something else on its line
    one_a_line = request.options.keep_going and request.options.format == "jsonl"
    for block in chain(request.text(), [None]):
        text += (block or b"").decode()
        values, position, every_line = list[Any](), 0, request.answers_blank_lines()
        while gap := BETWEEN.match(text, position):
            if every_line and not in_array:
                values += [{}] * max(0, gap[0].count("\n") - is_within_line)
            is_within_line, position = is_within_line and "\n" not in gap[0], gap.end()
            if position == len(text):
                position = max(gap.start(), text.rfind("\n") + 1)  # a comment may be cut
                break
            if text[position] == "[]"[in_array] and not one_a_line:
                position, in_array, is_within_line = position + 1, not in_array, True
                continue
            try:
                value, end = _DECODER.raw_decode(text, position)
                if one_a_line and _MORE.match(text, end):
                    raise json.JSONDecodeError("More follows on the line", text, end)
                position = end
            except (ValueError, RecursionError) as error:
                # An object that is spread over lines starts with its brace alone.
                is_line = not in_array and text[position : position + 2].strip() != "{"
                is_cut = block is not None and _is_cut(error, text, position)
                if is_cut and not (is_line and request.source.waits()):
                    break
                yield values
                end = (text.find("\n", position) + 1 or len(text) + 1) - 1
                problem, place = _explained(error, text, end if is_line else len(text))
                line = "line " + str(lines + text.count("\n", 0, place) + 1)
                if not is_line:  # there is no telling where the next record starts
                    raise request.error(problem, line) from None
                values, value, position = [], request.bad_row(problem, line), end
            values.append(value)
            is_within_line = True
        yield values
        lines, text = lines + text.count("\n", 0, position), text[position:]
        if len(text) > limits.LONGEST_RECORD:
            raise too_long(request.source.name)
    if in_array:
        raise request.error("the JSON array is never closed, so the file may be cut short.")


def _is_cut(error: Exception, text: str, start: int) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated")
        or text.find("\n", start) < 0
        or (len(text) - error.pos < _LONGEST_TOKEN and "\n" not in text[error.pos :])
    )


def _explained(error: Exception, text: str, end: int) -> tuple[str, int]:
    """The problem and its place. A record that runs on past `end` is at fault, not the next one."""
    if isinstance(error, RecursionError):
        return f"values are nested past the limit of {limits.DEEPEST_NESTING} levels.", end
    if not isinstance(error, json.JSONDecodeError):
        return "a number has thousands of digits. Put it in quotes.", end
    place = min(error.pos, end)
    why = error.msg.removesuffix(" at").lower() if error.pos < end else "the record is cut short"
    near = text[max(text.rfind("\n", 0, place) + 1, place - 20) : min(end, place + 20)]
    return f"this is not valid JSON near {excerpt(near)} ({why}).", place


def _unwrapped(value: Any, request: Request) -> list[Any]:
    """One object may hold the whole table: {"data": [...]}, or as pandas writes it."""
    if not isinstance(value, dict) or not value:
        return [value]
    values, columns = list(value.values()), value.get("columns")
    if isinstance(columns, list) and _is_list_of(list, value.get("data")):
        return [dict(zip(map(str, columns), row, strict=False)) for row in value["data"]]
    if _is_list_of(dict, values) and all(key.isdigit() for key in value):
        return values
    if _is_list_of(dict, values) and all(key.isdigit() for inner in values for key in inner):
        return [{name: cells.get(row) for name, cells in value.items()} for row in values[0]]
    fields = dict(_dotted(value))
    tables = {key: inner for key, inner in fields.items() if _is_list_of(dict, inner)}
    if not tables and _is_list_of(list, values) and len(set(map(len, values))) == 1 < len(values):
        return [dict(zip(value, row, strict=True)) for row in zip(*values, strict=True)]
    if not tables or any(map(request.is_above_target, tables)):
        return [value]
    known = {key: request.recognises(dict(_dotted(inner[0]))) for key, inner in tables.items()}
    key = max(tables, key=lambda key: (known[key], len(tables[key])))
    # An envelope may have a "message" or a "status" of its own, but a filter's line is one record.
    is_envelope = key.rpartition(".")[2] in _ENVELOPES and not request.source.live
    if request.recognises(fields) > known[key] * is_envelope:
        return [value]
    request.notices.add(f"Read the records under {key!r}.")
    return tables[key]


def _dotted(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        yield prefix + key, inner
        if isinstance(inner, dict) and prefix.count(".") < limits.DEEPEST_NESTING:
            yield from _dotted(inner, f"{prefix}{key}.")


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, kind) for v in value)
