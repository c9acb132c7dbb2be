"""The server answers as `predict` does, refuses what is wrong, and keeps going."""

import csv
import hashlib
import json
import re
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from released import specimens
from tiny_encoder import write_encoder

import obverse

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RELEASED = Path(__file__).resolve().parents[1] / "released" / obverse.__version__
EVERYTHING = {"why": True, "probabilities": True, "top": 2}
FLAGS = ("--why", "--probabilities", "--top", 2, "--json")
TICKET = {"message": "I was charged twice", "days_as_customer": 3, "plan": "free"}


def lines_of(run):
    return [json.loads(line) for line in run.out.splitlines()]


def specimen_rows(form):
    """As a request has them, and as the text of a file."""
    columns, _ = specimens.rows(20, 3, seed=1)
    if form == "texts":
        rows = [{"text": text} for text in columns["note"]]
    elif form == "table":
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    else:
        counts = specimens.shaped(columns, "array").tolist()
        rows = [{f"x{place}": count for place, count in enumerate(row)} for row in counts]
    if form != "sparse":
        return rows, "".join(json.dumps(row) + "\n" for row in rows)
    pairs = [" ".join(f"{place}:{n}" for place, n in enumerate(row, 1) if n) for row in counts]
    return [{"features": one} for one in pairs], "".join(f"0 {one}\n" for one in pairs)


@pytest.mark.parametrize("name", specimens.recipes())
def test_every_kind_of_model_answers_as_predict_does(name, changing_server, cli):
    rows, text = specimen_rows(specimens.recipes()[name][1])
    Path("rows").write_text(text)
    assert "Now serving" in changing_server.replace(RELEASED / f"{name}.obv")
    expected = lines_of(cli("predict", changing_server.path, "rows", *FLAGS))
    assert changing_server.predict(rows=rows, **EVERYTHING)["predictions"] == expected


@pytest.mark.parametrize(
    ("options", "interval"),
    [(["--method", "lr", "--offset", "depth"], True), (["--bins", 4], False)],
)
def test_an_offset_intervals_and_bins_are_as_in_predict(options, interval, changing_server, cli):
    columns, y = specimens.rows(200, 2)
    cells = {name: columns[name] for name in ("size", "depth", "plan")} | {"y": y.tolist()}
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    Path("rows.json").write_text(json.dumps(rows))
    cli("train", "rows.json", "--target", "y", *options)
    changing_server.replace(Path("model.obv"))
    expected = lines_of(
        cli("predict", "model.obv", "rows.json", *FLAGS, *["--interval"] * interval)
    )
    reply = changing_server.predict(rows=rows, interval=interval, **EVERYTHING)
    assert reply["predictions"] == expected


def test_several_labels_are_lists_as_in_predict(changing_server, models, cli):
    changing_server.replace(models["tags"])
    texts = ["red round", "plain"]
    expected = lines_of(cli("predict", models["tags"], *(f"--text={one}" for one in texts), *FLAGS))
    assert changing_server.predict(texts=texts, **EVERYTHING)["predictions"] == expected
    assert sorted(expected[0]["prediction"]) == ["colour", "shape"]


def test_a_model_with_an_encoder_answers_as_predict_does(changing_server, cli, tmp_path):
    texts, encoder = ["good film", "bad book", "fine book", "poor film"], write_encoder(tmp_path)
    obverse.LogisticRegression(embed=str(encoder)).fit(texts, [1, 0, 1, 0]).model_.save("m.obv")
    changing_server.replace(Path("m.obv"))
    expected = lines_of(cli("predict", "m.obv", "--text", "great", "--text", "awful", *FLAGS))
    assert (
        changing_server.predict(texts=["great", "awful"], **EVERYTHING)["predictions"] == expected
    )


def test_cells_are_read_as_in_the_spreadsheet_alone_or_together(changing_server, models, cli):
    changing_server.replace(models["churn"])
    lines = (EXAMPLES / "churn.csv").read_text("utf-8").splitlines()
    rows = list(csv.DictReader(lines[1:41], delimiter=";"))
    expected = lines_of(cli("predict", models["churn"], EXAMPLES / "churn.csv", "--json"))[:39]
    together = changing_server.predict(rows=rows)["predictions"]
    alone = [changing_server.predict(rows=[row])["predictions"][0] for row in rows]
    assert together == alone == list(map(pytest.approx, expected))


def test_texts_are_answered_with_predicts_notices(server, models, cli):
    texts = ["I was charged twice", "zzz qqq", "", "=1+1 <b>é</b>"]
    run = cli(
        "predict",
        models["tickets"],
        *(f"--text={text}" for text in texts),
        *FLAGS,
        "--towards=sales",
    )
    reply = server.predict(texts=texts, towards="sales", **EVERYTHING)
    assert reply["predictions"] == lines_of(run)
    assert [f"Note: {one}" for one in reply["notices"]] == run.err.splitlines() != []


def test_each_request_hears_its_own_notices_and_no_others(server):
    def notices(number):
        odd = {"days_as_customer": f"lots{number}", "plan": "gold"} if number % 2 else {}
        return server.predict(rows=[TICKET | odd] * (1 + number % 3 * 20)).get("notices")

    with ThreadPoolExecutor(6) as pool:
        heard = list(pool.map(notices, range(36)))
    assert heard[::2] == [None] * 18
    for number in range(1, 36, 2):
        unreadable, unseen = heard[number]
        assert f"'lots{number}'" in unreadable and "never saw" in unseen


def test_the_guides_request_gets_the_reply_that_it_shows(server):
    guide = (EXAMPLES.parent / "docs" / "production.md").read_text("utf-8")
    [got] = server.predict(**json.loads(re.search("--json '(.*)'", guide)[1]))["predictions"]
    [shown] = json.loads(re.search("```json\n(.*)", guide)[1])["predictions"]
    assert shown.keys() <= got.keys() and shown["prediction"] == got["prediction"]


def test_no_rows_get_no_answers(server):
    assert server.predict(rows=[]) == server.predict(texts=[]) == {"predictions": []}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, "body"),
        (b'{"texts": ["a"', 422, "body"),
        (b'{"texts": ["\xff"]}', 422, "body"),
        (b'{"rows": [{"a":' + b"[" * 5000, 422, "body"),
        (["a"], 422, "body"),
        ({}, 422, '"texts"'),
        ({"texts": ["a"], "rows": [TICKET]}, 422, "either"),
        ({"text": "a"}, 422, "Did you mean 'texts'"),
        ({"texts": "a"}, 422, "texts:"),
        ({"texts": ["a", 2]}, 422, "texts, row 2"),
        ({"rows": [TICKET, [1]]}, 422, "rows, row 2"),
        ({"rows": [{}]}, 422, "'message'"),
        ({"rows": [{"message": "a", "plans": "b", "days_as_customer": 1}]}, 422, "column 'plan'"),
        ({"rows": [TICKET, TICKET | {"days_as_customer": "inf"}]}, 422, "2: 'days_as_customer'"),
        ({"rows": [TICKET | {"more": [0] * 2000}]}, 422, "1,000 keys"),
        ({"texts": ["a"], "top": 0}, 422, "top:"),
        ({"texts": ["a"], "towards": "biling"}, 422, "towards"),
        ({"texts": ["a"], "interval": True}, 422, "interval"),
        ({"texts": ["a"], "why": "yes"}, 422, "why:"),
        ({"texts": [""] * 10_001}, 413, "texts: 10,001"),
        (b" " * 10_000_001, 413, "10,000,000 bytes"),
        (iter([b" " * 1_000_001] * 10), 413, "10,000,000 bytes"),  # with no length given
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str | int) else "",
)
def test_a_bad_request_is_told_its_field_and_the_server_goes_on(server, body, status, words):
    got, reply = server.send("/predict", body)
    assert (got, words in reply["detail"]) == (status, True), reply
    assert server.predict(rows=[TICKET])["predictions"][0]["prediction"] == "billing"


def test_a_reply_is_limited_too_and_texts_need_a_text_column(changing_server, tmp_path):
    model = obverse.NaiveBayes(family="gaussian").fit([[n] for n in range(400)], [*range(200)] * 2)
    model.model_.save(tmp_path / "m.obv")
    changing_server.replace(tmp_path / "m.obv")
    status, reply = changing_server.send("/predict", {"rows": [{"x0": 1}] * 5001, **EVERYTHING})
    assert status == 413 and "5,000 rows" in reply["detail"]
    status, reply = changing_server.send("/predict", {"texts": ["a"]})
    assert status == 422 and "'x0'" in reply["detail"]


def test_all_that_tells_of_the_model_needs_the_token(server):
    for wrong in ("", "sesame", "Bearer", "Bearer sesam", "Bearer sésame", "Basic sesame"):
        for path, body in (("/predict", {"texts": ["a"]}), ("/predict", b"{"), ("/model", None)):
            assert server.send(path, body, {"Authorization": wrong})[0] == 401
    assert server.send("/health", headers={})[0] == 200
    columns = server.send("/model")[1]["columns"]
    assert [one["kind"] for one in columns] == ["text", "number", "category"]
    assert "free" in columns[2]["levels"] and "sesame" not in server.greeting


def test_the_description_is_whole_and_tells_of_the_token(server, changing_server):
    from fastapi.openapi.models import OpenAPI

    for one, has_token in ((server, True), (changing_server, False)):
        description = one.send("/openapi.json", headers={})[1]
        OpenAPI.model_validate(description)
        post = description["paths"]["/predict"]["post"]
        fields = post["requestBody"]["content"]["application/json"]["schema"]["properties"]
        assert set(fields) == {"texts", "rows", "towards", "interval", *EVERYTHING}
        assert ("security" in post) == ("securitySchemes" in description["components"]) == has_token
        assert one.send("/docs")[0] == 404  # it would load scripts from the network


def test_a_new_model_is_taken_up_and_a_damaged_one_is_not(changing_server, tmp_path):
    server, answers, done = changing_server, [], threading.Event()
    for name in "ab":
        obverse.NaiveBayes().fit(["x", "y"], [name, "z"]).model_.save(tmp_path / name)
    (tmp_path / "cut").write_bytes((tmp_path / "b").read_bytes()[:-9])

    def keep_asking():
        while not done.is_set():
            answers.append(server.predict(texts=["x"])["predictions"][0]["prediction"])

    def health(name, stale):
        sha256 = hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
        return 200, {"status": "ok", "sha256": sha256, "stale": stale}

    server.replace(tmp_path / "a")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            assert "damaged" in server.replace(tmp_path / "cut")
            assert server.send("/health") == health("a", stale=True)
            server.path.unlink()
            assert "No such file" in server.wait_for("still serving")
            assert set(answers) == {"a"}
            server.replace(tmp_path / "b")
            assert server.send("/health") == health("b", stale=False)
        finally:
            done.set()
        asking.result()
    assert answers == sorted(answers)
    assert server.predict(texts=["x"])["predictions"][0]["prediction"] == "b"


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_a_request_in_hand_is_answered_before_it_stops(start_server, models):
    body = json.dumps({"rows": [TICKET]}).encode()
    head = f"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n"
    with start_server(models["tickets"]) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as gives_up:
            gives_up.sendall(f"{head}\r\n".encode())
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in client.recv(100)
            server.process.send_signal(signal.SIGTERM)
            client.sendall(body)
            assert b'"billing"' in client.makefile("rb").read()
        assert (server.process.wait(60), server.process.stderr.read()) == (143, "")


def test_what_prevents_serving_is_said_at_the_start(server, models, cli, monkeypatch):
    taken = ("--port", server.port)
    assert "another --host or --port" in cli("serve", models["churn"], *taken, status=1).err
    assert "not an obverse model" in cli("serve", EXAMPLES / "churn.csv", *taken, status=1).err
    assert "--host is empty" in cli("serve", models["churn"], "--host=", *taken, status=2).err
    monkeypatch.setenv("OBVERSE_TOKEN", "")
    assert "OBVERSE_TOKEN" in cli("serve", models["churn"], *taken, status=2).err
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert "[serve]" in cli("serve", models["churn"], *taken, status=2).err


def test_a_field_that_only_some_rows_have_gets_a_notice(server):
    misspelt = {name.replace("plan", "plna"): value for name, value in TICKET.items()}
    [notice] = server.predict(rows=[TICKET, misspelt])["notices"]
    assert "1 row without 'plan'" in notice
