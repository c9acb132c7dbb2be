"""`predict` gives one answer for each record, in order, from any file and through the filter."""

import csv
import io
import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from obverse import NaiveBayes
from obverse.errors import DataError
from obverse.files import source
from obverse.files.options import ReadOptions
from obverse.files.reading import Files
from obverse.tables.schema import Column, Schema

WORDS = ["charged", "refund", "parcel", "late", "it's", "a,b", '6"', "x\ry"]


def delimited(rows, delimiter=","):
    """As a spreadsheet saves it: an empty row has its delimiters, and no quotes."""

    def cell(text):
        quoted = '"' + (text or "").replace('"', '""') + '"'
        return quoted if {'"', delimiter} & set(text or "") else text or ""

    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows).encode()


def sheet(rows):
    with xlsxwriter.Workbook(packed := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return packed.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def parquet(rows):
    pyarrow.parquet.write_table(pa.Table.from_pylist(records(rows)), packed := io.BytesIO())
    return packed.getvalue()


def with_empty_rows(write):
    return lambda rows: write(rows + [[None] * len(rows[0])] * 2)


def arff(rows):
    header = "".join(f"@attribute {name} string\n" for name in rows[0])
    lines = (",".join(json.dumps(cell) if cell else "?" for cell in row) for row in rows[1:])
    return f"@relation r\n{header}@data\n" + "\n".join(lines)


WRITERS = {
    "csv": with_empty_rows(delimited),
    "tsv": with_empty_rows(lambda rows: delimited(rows, "\t")),
    "xlsx": with_empty_rows(sheet),
    "parquet": parquet,
    "json": lambda rows: json.dumps(records(rows), indent=1).encode(),
    "jsonl": lambda rows: "".join(json.dumps(one) + "\n" for one in records(rows)).encode() + b"\n",
    "arff": lambda rows: arff(rows).encode(),
    "lines": lambda rows: "".join((row[0] or "") + "\n" for row in rows[1:]).encode(),
}


@pytest.fixture
def model(cli):
    texts = ["charged refund a,b", "parcel late x y", "refund it's", "late 6 parcel"]
    fitted = NaiveBayes(family="text").fit({"message": texts}, ["billing", "post"] * 2)
    fitted.save("t.obv")
    return fitted


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("format", WRITERS)
def test_each_record_has_one_answer_in_its_place(cli, model, format, piped):
    draw = random.Random(format)
    for width in (1, 2, 3):
        texts = [" ".join(draw.choices(WORDS, k=draw.randrange(3))) or None for _ in range(14)]
        texts += ["parcel"]
        rows = [["message", "id", "note"], *([t, t and str(n), None] for n, t in enumerate(texts))]
        content = WRITERS[format]([row[:width] for row in rows])
        Path("new").write_bytes(content)
        data = ["-" if piped else "new", "--format", format]
        run = cli("predict", "t.obv", *data, "--probabilities", stdin=content)
        answers = [float(row["p_post"]) for row in csv.DictReader(io.StringIO(run.out))]
        assert answers == pytest.approx(model.predict_proba({"message": texts})[:, 1])


BAD_LINES = [
    ("jsonl", "", '{"message": "late"}', '{"message": "x', "line"),
    ("jsonl", "", '{"message": "late"}', '{"message": "x"', "line"),
    ("jsonl", "", '{"message": "late"}', "late", "line"),
    ("jsonl", "", '{"message": "late"}', "3", "row"),
    ("csv", "message,n\n", "late,1", '"my screen,3', "row"),
    ("csv", "message,n\n", '"late",1', '"my screen,3', "row"),
    ("csv", "n,message,m\n", "1,late,1", "1,so,late,3,4", "row"),
]


@pytest.mark.parametrize(("format", "header", "good", "bad", "place"), BAD_LINES)
def test_keep_going_gives_a_line_out_for_each_line_in(cli, model, format, header, good, bad, place):
    lines = header + "\n".join([good, bad, good, "", good]) + "\n"
    command = ["predict", "t.obv", "-", "--format", format, "--json", "--keep", "message"]
    assert f"{place} 2:" in cli(*command, stdin=lines, status=1).err
    answers = list(map(json.loads, cli(*command, "--keep-going", stdin=lines).out.splitlines()))
    assert [one["message"] for one in answers] == ["late", None, "late", None, "late"]
    assert [one["prediction"] for one in answers[:3]] == ["post", None, "post"]
    assert [(one["error"] or "").partition(":")[0] for one in answers[:3]] == ["", f"{place} 2", ""]


@pytest.fixture
def conversation(monkeypatch):
    """Sends text down a pipe that stays open, and returns the first chunk that answers it."""
    monkeypatch.setattr(source, "_PATIENCE", 0.01)
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb") as pipe,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(writing, "wb", buffering=0) as sink,
    ):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))

        def start(**options):
            schema = Schema((Column("message", "string"),))
            chunks = Files(["-"], ReadOptions(**options)).chunks(schema, labelled=False)

            def send(text):
                sink.write(text.encode())
                return pool.submit(next, chunks).result(timeout=60)

            return send

        yield start


@pytest.mark.filterwarnings("ignore::obverse.errors.ObverseWarning")
@pytest.mark.parametrize("keep_going", [False, True])
@pytest.mark.parametrize(("format", "header", "good", "bad", "place"), BAD_LINES)
def test_a_writer_that_waits_gets_a_reply_to_any_line(
    conversation, keep_going, format, header, good, bad, place
):
    send = conversation(format=format, keep_going=keep_going)
    assert send(f"{header}{good}\n").rows.tolist() == [1]
    assert send("\n").rows.tolist() == [2]
    if keep_going:
        assert send(f"{bad}\n").errors[0].startswith(f"{place} 3:")
        assert send(f"{good}\n").table.to_pydict() == {"message": ["late"]}
    else:
        with pytest.raises(DataError, match=rf"{place} 3: .*--keep-going"):
            send(f"{bad}\n")


@pytest.mark.parametrize(
    ("content", "options", "kept"),
    [
        (",\n1,charged\n2,parcel\n", ["--no-header", "--delimiter", ","], ["", "1", "2"]),
        ("May,\n,\n1,charged\n2,parcel\n", ["--no-header", "--delimiter", ","], ["1", "2"]),
        ('{"id": 1, "message": "a", "replies": [{"message": "b"}, {"message": "c"}]}', [], ["1"]),
        ("id,message\nA,[photo]\n2,late\n3,fee\n4,card\n", ["--skip", 0], ["A", "2", "3", "4"]),
        ('{"message": "OK", "data": [{"id": 1, "message": "a"}, {"id": 2}]}', [], ["1", "2"]),
        ('{"tags": [{"a": 1}, {"a": 2}], "data": [{"id": 7, "message": "a"}]}', [], ["7"]),
    ],
)
def test_rows_at_the_edges_of_a_file_are_answered(cli, content, options, kept):
    Path("known.csv").write_text("id,message,y\n" + "1,charged twice,a\n2,parcel late,b\n" * 9)
    cli("train", "known.csv", "--target", "y", "--method", "nb", "--ignore", "id")
    Path("new").write_text(content)
    keep = "1" if "--no-header" in options else "id"
    answers = cli("predict", "model.obv", "new", "--keep", keep, *options).out
    assert [row[0] for row in csv.reader(io.StringIO(answers))][1:] == kept


def test_a_rule_below_the_header_goes_with_a_notice(cli):
    NaiveBayes().fit({"message": ["charged twice", "parcel late"]}, [0, 1]).model_.save("model.obv")
    Path("new.csv").write_text("message\n----\ncharged\n")
    assert "1 row of dashes" in cli("predict", "model.obv", "new.csv").err


def test_json_lines_that_are_not_one_record_get_one_answer_each(cli):
    NaiveBayes().fit({"x": [0.5, 1, 3, 4]}, [0, 0, 1, 1]).model_.save("model.obv")
    lines = ['{"x": 1}', "[]", '{"x": 1}{"x": 2}', '[{"x": 1}, {"x": 2}]', '{"x": {"is": 4}}']
    Path("new.jsonl").write_text("\n".join([*lines, '{"x": [4]}', '{"x": 4}']))
    run = cli("predict", "model.obv", "new.jsonl", "--format", "jsonl", "--keep-going")
    answers = list(csv.DictReader(io.StringIO(run.out)))
    assert [bool(one["error"]) for one in answers] == [False, True, True, True, False, False, False]
    assert "unreadable" in run.err and answers[-1]["prediction"] == "1"
