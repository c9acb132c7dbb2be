"""A delimited file as people save it reads like its clean twin, or the message names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile

import pyarrow as pa
import pytest
from read_back import for_model, for_training, save
from shared_data import shared

from obverse.errors import DataError, SettingError
from obverse.files.options import ReadOptions
from obverse.tables import limits

ROWS = [
    ["label", "text", "price", "plan"],
    ["spam", "win £20 now, café", "1.5", "basic"],
    ["ham", 'she said "no"\nand left', "20", "pro"],
    ["spam", "free; for all of you", "300.25", "basic"],
    ["ham", "see you at noon", "4", "pro"],
]


def spelled(rows=ROWS, end="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator=end, **dialect).writerows(rows)
    return text.getvalue()


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("data.csv", content)
    return packed.getvalue()


CLEAN = spelled()
HEADER, BODY = CLEAN.split("\n", 1)
IDS = spelled([[json.dumps({"ImportId": name}) for name in ROWS[0]]])
LEGEND = ["", "Key", "pro = paid for", "", ""]
TWINS = {
    "semicolons": spelled(delimiter=";"),
    "tabs": spelled(delimiter="\t"),
    "bars": spelled(delimiter="|"),
    "all quoted": spelled(quoting=csv.QUOTE_ALL),
    "single quotes": spelled(quoting=csv.QUOTE_ALL, quotechar="'"),
    "backslashes": CLEAN.replace('""no""', '\\"no\\"'),
    "spaces after commas": spelled(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "CRLF": spelled(end="\r\n"),
    "CR": spelled(end="\r\n").replace("\r\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + spelled(delimiter=";"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "title": "Report\n\n" + CLEAN,
    "padded title": "Report,,,\n,,,\n" + CLEAN,
    "comments": "# Exported today, by hand\n# Source: us\n" + CLEAN,
    "group names": "About,,Money,\n" + CLEAN,
    "units": f"{HEADER}\n,,EUR,\n{BODY}",
    "more header rows": f"{HEADER}\n,[words],How much?,\n{IDS}{BODY}",
    "legend": spelled([[*row, "", note] for row, note in zip(ROWS, LEGEND, strict=True)]),
    "named legend": spelled([[*r, "", n] for r, n in zip(ROWS, [*LEGEND[1:], ""], strict=True)]),
    "joined files": (spelled(ROWS[:3]) + "\ufeff" + spelled(ROWS[3:], quoting=csv.QUOTE_ALL)),
    "doubled CR": spelled(end="\r\r\n"),
    "total": CLEAN + "Total,,325.75,\n",
    "total and note": CLEAN + "\nTotal,,325.75,\nSource: the ledger\n",
    "empty rows": f"{HEADER}\n\n   \n{BODY},,,\n,,,\n",
    "comma after each row": spelled([[*row, ""] for row in ROWS]),
    "comma after each data row": spelled([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "comma before each row": spelled([["", *row] for row in ROWS]),
    "padded header": " label , text,price ,plan\n" + BODY,
    "header again": spelled([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "code fence": f"```csv\n{CLEAN}```\n",
    "rule under the header": f"{HEADER}\n---,---,--:,---\n{BODY}",
    "rows quoted whole": spelled([[spelled([row]).rstrip()] for row in ROWS]),
    "NUL padding": CLEAN.replace("basic", "basic\0"),
    "text as formulas": CLEAN.replace("basic", '="basic"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_messy_file_reads_like_its_clean_twin(tmp_path, name):
    clean = for_training(save(tmp_path, CLEAN, "clean.csv"))
    assert clean.columns["text"] == [row[1] for row in ROWS[1:]]
    messy = for_training(path := save(tmp_path, TWINS[name]))
    assert (messy.columns, messy.labels) == (clean.columns, clean.labels)
    if name != "total and note":  # to predict, a row with one cell is still a row
        assert for_model(path, clean.schema).columns == clean.columns


@pytest.mark.parametrize("name", ["title", "padded title", "comments", "group names"])
def test_the_table_is_found_without_a_target_to_look_for(tmp_path, name):
    result = for_training(save(tmp_path, TWINS[name]), None)
    assert list(result.columns) == ROWS[0]
    assert "--skip" in result.said


@pytest.mark.parametrize("size", [50, 64, 97])
def test_where_blocks_are_cut_changes_nothing(tmp_path, size):
    path = save(tmp_path, spelled(ROWS + ROWS[1:] * 20, "\r\n"))
    whole = for_training(path)
    assert for_training(path, chunk_bytes=size).columns == whole.columns


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("£20", "cp1252"),
        ("it’s “good” – €5", "cp1252"),
        ("São João, Zürich e Köln", "cp1252"),
        ("Zażółć gęślą jaźń, Łódź i Gdańsk są piękne", "cp1250"),
        ("Привет, это очень хорошая книга", "cp1251"),
        ("我喜欢这本书，但是不喜欢那个电影", "gbk"),
        ("これは本です。とても面白いです", "cp932"),
    ],
)
def test_legacy_encodings_are_detected(tmp_path, words, encoding):
    path = save(tmp_path, f'label,text\na,"{words}"\nb,plain\n'.encode(encoding))
    result = for_training(path)
    assert result.columns["text"][0] == words
    assert "--encoding" in result.said


FIRST_BLOCK = {"chunk_bytes": 1000}  # from which the encoding is guessed


@pytest.mark.parametrize(
    ("rows", "encoding", "options", "last", "said"),
    [
        (30_000, "cp1252", {}, "£20 off", r"Read the text as cp125\d;.*"),
        (1000, "utf-8", FIRST_BLOCK, "£20 off", ""),
        (1000, "cp1252", FIRST_BLOCK | {"encoding": "cp1252"}, "£20 off", ""),
        (1000, "cp1252", FIRST_BLOCK, "\ufffd20 off", "\ufffd stands for bytes that were not.*"),
    ],
)
def test_an_accent_far_into_a_file_is_read_or_gets_a_notice(
    tmp_path, rows, encoding, options, last, said
):
    path = save(tmp_path, ("label,text\n" + "a,plain\n" * rows + "b,£20 off\n").encode(encoding))
    result = for_training(path, **options)
    assert result.columns["text"][-1] == last
    assert re.fullmatch(said, result.said)


def test_a_replacement_character_that_the_file_holds_is_kept_with_a_notice(tmp_path):
    result = for_training(save(tmp_path, "label,text\na,caf\ufffd\nb,plain\n"))
    assert result.columns["text"] == ["caf\ufffd", "plain"]
    assert "\ufffd stands for" in result.said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("size", [64, 65, 67, 10_000])
def test_unicode_is_read_wherever_it_is_cut(tmp_path, encoding, size):
    texts = ["plain words"] * 30 + ["é€ 本 🙂"] * 30
    content = spelled([["label", "text"], *zip("ab" * 30, texts, strict=True)]).encode(encoding)
    result = for_training(save(tmp_path, content), chunk_bytes=size)
    assert result.columns == {"text": texts}
    assert bool(result.said) == encoding.endswith("e")  # without a mark, UTF-16 is only a guess


@pytest.mark.parametrize("options", [{"encoding": "utf-8"}, {"chunk_bytes": 64}])
@pytest.mark.parametrize("end", [b"\n", b""])
def test_bytes_that_the_codec_replaces_get_a_notice(tmp_path, options, end):
    content = ("label,text\n" + "a,café\n" * 20).encode() + b"b,caf\xe9" + end
    result = for_training(save(tmp_path, content), **options)
    assert result.columns["text"] == ["café"] * 20 + ["caf\ufffd"]
    assert "not utf-8" in result.said and "--encoding" in result.said


def test_an_encoding_that_cannot_start_is_refused(tmp_path):
    with pytest.raises(DataError, match="--encoding"):
        for_training(save(tmp_path, CLEAN.encode("utf-16-le")), encoding="utf-16")


def test_stray_quotes_between_tabs_are_text(tmp_path):
    texts = ['"Hi there', "so it goes", 'until 6"', '"a" or "b"', '"never closed', "the end"]
    path = save(tmp_path, "".join(f"{'ab'[n % 2]}\t{text}\n" for n, text in enumerate(texts)))
    assert for_training(path, "1").columns == {"column2": texts}


@pytest.mark.parametrize("rest", ["a,three\nb,four\n", 'a,"three"\n', ""])
def test_an_unclosed_quote_names_its_row(tmp_path, rest):
    with pytest.raises(DataError, match=r"row 2: the quote before 'two' is never closed"):
        for_training(save(tmp_path, f'label,text\na,one\nb,"two\n{rest}'))


def test_short_rows_are_filled_and_counted(tmp_path):
    result = for_training(save(tmp_path, "label,x,y\na,1,2\nb,3\na,5,6\n"))
    assert result.columns == {"x": [1, 3, 5], "y": [2, None, 6]}
    assert "1 row that ended early" in result.said


def test_extra_cells_rejoin_the_only_text(tmp_path):
    result = for_training(save(tmp_path, "text,label\nso it goes,a\nwell, so it does,b\n"))
    assert result.columns["text"] == ["so it goes", "well, so it does"]
    assert "unquoted" in result.said


def test_extra_cells_among_numbers_name_their_row(tmp_path):
    with pytest.raises(DataError, match="row 2: there are 4 cells for 3 columns"):
        for_training(save(tmp_path, "label,x,y\na,1,2\nb,1,200,3\na,5,6\n"))


def test_rs_row_names_shift_nothing(tmp_path):
    result = for_training(save(tmp_path, '"x" "label"\n"1" 2.5 "a"\n"2" 3.5 "b"\n"3" 1.5 "a"\n'))
    assert (result.columns["x"], result.labels) == ([2.5, 3.5, 1.5], ["a", "b", "a"])


def test_a_surveys_rows_of_questions_and_codes_are_no_data(tmp_path):
    text = (
        "Start,Q1,Q2\nStart Date,How many visits?,Would you come back?\n"
        + spelled([[json.dumps({"ImportId": name}) for name in "abc"]])
        + "2024-05-01,3,Yes\n2024-05-02,1,No\n"
    )
    result = for_training(path := save(tmp_path, text), "Q2")
    assert (result.columns["Q1"], result.labels) == ([3, 1], ["Yes", "No"])
    assert "Left out 2 rows" in result.said
    assert for_model(path, result.schema).columns == result.columns


def test_a_first_row_with_a_slip_is_data(tmp_path):
    path = save(tmp_path, "x,note\nlots,one\n" + "".join(f"{n},n{n}\n" for n in range(20)))
    assert for_training(path, None).columns["note"][0] == "one"


@pytest.mark.parametrize("labels", [["yes", "no"], ["Member", "Guest"]])
def test_a_header_may_have_gaps(tmp_path, labels):
    rows = [[n, *"abcdef", labels[n % 2]] for n in range(6)]
    text = spelled([["Survey"], ["Id", "Which fruit?", *[""] * 5, "Member"], *rows])
    result = for_training(save(tmp_path, text), "Member")
    assert (result.labels, result.columns["Which fruit?"]) == (labels * 3, ["a"] * 6)


@pytest.mark.parametrize(("row", "target"), [("{},0.{},0.0\n", "1"), ("0.{1},0.0,{0}\n", "3")])
def test_a_header_may_lack_the_name_of_the_one_column_of_words(tmp_path, row, target):
    labels = ["SAND", "SAND", "CLAY", "CLAY"]
    text = "WIDTH,HUE\n" + "".join(row.format(label, n) for n, label in enumerate(labels))
    result = for_training(save(tmp_path, text), target)
    assert (result.labels, result.columns["WIDTH"]) == (labels, [0, 0.1, 0.2, 0.3])


def test_unquoted_decimal_commas_are_not_taken_for_a_short_header(tmp_path):
    with pytest.raises(DataError, match="3 cells for 2 columns"):
        for_training(save(tmp_path, "label,x\na,1,5\nb,2,5\na,3,25\n"))


def test_columns_lined_up_with_spaces_are_read(tmp_path):
    result = for_training(save(tmp_path, " 1.5   20  a\n12.5    3  b\n 7.0  100  a\n"), "3")
    assert result.columns == {"column1": [1.5, 12.5, 7], "column2": [20, 3, 100]}


def test_repeated_and_blank_names_are_made_distinct(tmp_path):
    result = for_training(save(tmp_path, "x,x,,x_2,label\n1,2,p,4,a\n5,6,q,8,b\n"))
    assert result.schema.names == ("x", "x_3", "column3", "x_2")


def test_a_total_is_known_by_its_sums_when_no_cell_is_blank(tmp_path):
    assert for_training(save(tmp_path, "x,label\n1,a\n2,b\n3,Total\n")).labels == ["a", "b"]


def test_a_class_called_total_is_kept(tmp_path):
    path = save(tmp_path, "label,x,y\npartial,1,2\ntotal,3,4\npartial,2,2\ntotal,6,\n")
    assert for_training(path).labels == ["partial", "total", "partial", "total"]


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("a,1.5\nb,2\na,3\n", False),
        ("a,about 4,7\nb,2,8\na,3,9\n", False),
        ("x,s,p\nx,y,e\nb,s,p\n", False),
        ("kind,size\na,2\nb,3\n", True),
        ("0,1,2\n5,7,1\n4,2,0\n", True),
        ("name,town\nAnn,Oslo\nBo,Rome\n", True),
    ],
)
def test_a_header_is_told_from_data(tmp_path, text, header):
    path = save(tmp_path, text)
    assert for_training(path, None).schema.header == header
    assert for_training(path, None, header=not header).schema.header != header


def test_each_detection_can_be_overridden(tmp_path):
    path = save(tmp_path, "a,b\nc,d\nlabel:x\np:1,234\nq:2\n")
    result = for_training(path, skip=2, delimiter=":", decimal=",")
    assert result.columns == {"x": [1.234, 2]}


@pytest.mark.parametrize(
    "options",
    [{"format": "cvs"}, {"decimal": ";"}, {"skip": -1}, {"delimiter": "::"}, {"encoding": "hex"}],
)
def test_a_bad_option_is_refused_by_its_flag(options):
    with pytest.raises(SettingError, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


def test_huge_cells_and_many_columns_are_read(tmp_path):
    document, word = "some words,\n" * 900_000, "x" * 10_000_000
    path = save(tmp_path, spelled([["label", "text"], ["a", document], ["b", word], ["a", "end"]]))
    assert for_training(path).columns["text"] == [document.strip(), word, "end"]
    wide = [["label", *(f"c{n}" for n in range(2000))], ["a", *range(2000)], ["b", *range(2000)]]
    assert len(for_training(save(tmp_path, spelled(wide))).columns) == 2000


@pytest.mark.parametrize("row", ["a," + "x" * 5000, 'a,"' + "x\n" * 2500 + '"'])
def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch, row):
    monkeypatch.setattr(limits, "LONGEST_RECORD", 1000)
    with pytest.raises(DataError, match="limit"):
        for_training(save(tmp_path, f"label,text\n{row}\n"), chunk_bytes=500)


def test_columns_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_COLUMNS", 3)
    with pytest.raises(DataError, match="over the limit of 3"):
        for_training(save(tmp_path, CLEAN))


def test_csv_spectrum_gives_its_expected_json():
    paths = sorted(shared("formats/csv-spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        columns = for_training(path, None, dict.fromkeys(expected[0], "string")).columns
        assert columns == {name: [row[name] or None for row in expected] for name in expected[0]}


@pytest.mark.parametrize("first", ["(direct),(none),maybe", "where is it?,,maybe"])
def test_a_first_row_of_rare_levels_is_a_row(tmp_path, first):
    text = f"source,medium,label\n{first}\n" + "google,cpc,no\nbing,organic,yes\n" * 8
    assert len(for_training(save(tmp_path, text)).labels) == 17


@pytest.mark.parametrize("codes", ["", "{Q1},{Q2},{Q3}\n"])
def test_a_surveys_questions_are_no_row_though_no_column_has_numbers(tmp_path, codes):
    rows = "".join(f"{'ab'[n % 2]},hello {n},{'yn'[n % 3 > 0]}\n" for n in range(30))
    text = f"Q1,Q2,label\nWhich plan?,Tell us more,Would you come back?\n{codes}{rows}"
    result = for_training(save(tmp_path, text))
    assert len(result.labels) == 30 and "units or descriptions" in result.said


def test_a_folder_of_parts_is_one_table(tmp_path):
    for plan in ("free", "pro"):
        save(tmp_path, "x,label\n1.5,a\n2.5,b\n", f"rows/plan={plan}/data_0.csv")
    assert for_training(tmp_path / "rows").columns["plan"] == ["free", "free", "pro", "pro"]
    for name in ("a/1.txt", "b/2.txt", "data_0.csv"):
        save(tmp_path, "some words", f"documents/{name}")
    assert for_training(tmp_path / "documents").labels == ["a", "b"]


def test_times_with_and_without_a_zone_get_a_notice(tmp_path):
    plain, zoned = (f"2024-01-05 09:00{zone},a\n" * 3 for zone in ("", "+09:00"))
    paths = [save(tmp_path, "at,label\n" + one, f"{len(one)}.csv") for one in (plain, zoned)]
    assert "Only some times" in for_training(paths).said
    assert "Only some times" not in (alone := for_training(paths[1])).said
    mixed = save(tmp_path, "at,label\n" + plain + zoned)
    assert "Only some times" in for_model(mixed, alone.schema).said
