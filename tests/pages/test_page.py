import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import obverse
from obverse.analysis.explanation.effects import ColumnEffect
from obverse.analysis.explanation.token_attribution import CreditedText, Word
from obverse.pages.charts import Scale, rounded_out
from obverse.pages.mistakes import passage
from obverse.pages.panels import panels

METHODS = [obverse.NaiveBayes, obverse.LogisticRegression, obverse.Classifier]
HOSTILE = '"></title></svg><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = (
            Path(path).read_text("utf-8"),
            [],
            [],
            "",
        )
        self.feed(self.source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data * (self.tags[-1:] != ["style"])


@pytest.fixture
def page(tmp_path):
    def make(model, X, y):
        obverse.report(model, X, y, tmp_path / "page.html")
        made = Page(tmp_path / "page.html")
        assert not re.search(r"(?<!--C )\b(nan|inf|None)\b", made.source)
        return made

    return make


@pytest.fixture
def hostile(mixed):
    """Markup, control codes and unbreakable length in every place where a user's text can be."""

    def make(classes):
        X, y = mixed(max(300, 10 * classes), classes)
        X["plan"] = HOSTILE + X["plan"]
        X["note"] = X["note"] + f" {HOSTILE} \u202e\x1b " + "w" * 300
        X.columns = [name + HOSTILE for name in X.columns]
        y = np.array([f"{label}\u202e{HOSTILE}{'W' * 60}" for label in y])
        return obverse.NaiveBayes(precision=0.8).fit(X, y), X, np.roll(y, 1)

    return make


def paired(classes):
    """Rows whose class takes two columns to tell, with markup in every name."""
    random = np.random.default_rng(0)
    x, level = random.integers(6, size=600), random.integers(3, size=600)
    x[level == 0] %= 5  # which leaves one cell empty
    names = np.array([f"{HOSTILE}{'W' * 60}\u202e{one}" for one in range(3)])
    X = pd.DataFrame({"x" + HOSTILE: x, "plan" + HOSTILE: names[level]})
    y = names[(x // 3 + level) % classes]
    return obverse.Classifier().fit(X, y), X, np.where(np.arange(600) < 20, np.roll(y, 1), y)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_pair_is_a_heat_map_of_its_cells_and_one_reason(classes, page):
    model, X, y = paired(classes)
    made, result = page(model, X, y), obverse.explain(model)
    [pair] = result.pairs
    maps = re.findall(r'<div class="cells".*?</div>', made.source, re.S)
    labels = model.classes_[1:] if classes == 2 else list(pair.contributions)[:2]
    for drawn, label in zip(maps, labels, strict=True):
        cells = zip(np.ravel(pair.contributions[label]), np.ravel(pair.shares), strict=True)
        shown = re.findall(r'<s>|title="(.*?)"', drawn)
        assert shown == [f"{amount:+z.2f}" if share else "" for amount, share in cells]
        assert shown.count("") == 1
    assert made.source.count("× plan") > made.tags.count("article") > 0
    assert not {"script", "img"} & set(made.tags) and "\u202e" not in made.source
    assert not re.search("<img|<script|\u202e", result._repr_html_())


def test_a_pair_is_told_in_the_units_of_the_data(cli, tmp_path):
    random = np.random.default_rng(0)
    days, discount = random.integers(1000, size=800), random.integers(4, size=800)
    rows = {
        "day": np.datetime64("2021-01-01") + days,
        "discount": np.array(["10%", "20%", "30%", ""])[discount],
        "bought": (days > 500) ^ (discount > 1),
    }
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    assert "pairs: day × discount" in cli("train", "a.csv", "--target", "bought").out
    sides = cli("explain", "model.obv", "--json").json["pairs"][0]["sides"]
    dates, discounts = (one["labels"] for one in sorted(sides, key=lambda one: one["kind"]))
    assert discounts == ["≤ 15%", "15% to 25%", "> 25%", "blank"]
    assert re.fullmatch(r"≤ 2021-\d\d-\d\d", dates[0])
    cli("report", "model.obv", "a.csv", "-o", "page.html")
    ticks = " ".join(re.findall(r'(?:left|bottom):[\d.]+%">(.*?)<', Page("page.html").source))
    assert re.search(r"202\d-\d\d-\d\d", ticks) and "15%" in ticks and "blank" in ticks


def test_steps_on_a_slope_are_not_drawn_as_a_saw():
    x, cuts = np.arange(40.0), np.arange(4.5, 39, 5)
    curve = {"yes": tuple(np.searchsorted(cuts, x) - x / 10)}
    effect = ColumnEffect("x", "number", 1, "", tuple(x), (0.025,) * 40, curve, cuts=tuple(cuts))
    line = panels([effect], "yes")[0].chart.lines[-1]
    assert (np.diff(line.y[1:-1]) > 0).all()
    assert list(line.y) == [curve["yes"][int(at)] for at in line.x]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_the_page_has_every_part_and_the_figures_of_evaluate(method, classes, mixed, page):
    model, later = method().fit(*mixed(classes=classes)), mixed(240, classes, seed=1)
    made, scores = page(model, *later), obverse.evaluate(model, *later)
    assert f"{scores.accuracy:.1%} of rows get the right answer" in made.text
    assert f"Log loss is {scores.log_loss:.3f}" in made.text
    assert ("ROC" in made.text) == (classes == 2)
    assert "words that mark each class" in made.text
    assert ("polygon" in made.tags) == ("95% band" in made.text) == (method is not METHODS[0])
    charts = 2 + 3 * (classes == 2) + (classes - 1) * (method is obverse.LogisticRegression)
    assert made.tags.count("figure") == charts + 5 + len(obverse.explain(model).pairs)
    assert made.tags.count("article") == made.tags.count("blockquote") == 10
    assert "training rows, the figures flatter" not in made.text


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["text", "array", "sparse", "wide"])
def test_every_kind_of_input_has_a_page(method, kind, mixed, page):
    frame, y = mixed()
    counts = np.random.default_rng(0).poisson(0.2, (300, 250))
    X = {
        "text": list(frame["note"]),
        "array": frame[["size", "wait"]].to_numpy() + 1.7e9,
        "sparse": sparse.csr_array(counts[:, :5]),
        "wide": sparse.csr_array(counts),
    }[kind]
    made = page(method().fit(X, y), X, y)
    assert "taken for" in made.text
    assert "training rows, the figures flatter" in made.text


def test_one_row_without_a_mistake_has_a_page(page):
    model = obverse.NaiveBayes().fit(["good", "bad"], ["up", "down"])
    made = page(model, ["good"], ["up"])
    assert "100.0% of rows" in made.text
    assert "article" not in made.tags


def test_the_surest_mistake_comes_first_with_its_misleading_word_shaded(page):
    model = obverse.NaiveBayes().fit(["good", "good fine", "bad"], ["up", "up", "down"])
    made = page(model, ["fine", "bad", "good good, good bad"], ["down"] * 3)
    assert re.findall(r"Row (\d)", made.text) == ["2", "0"]
    first = re.search("<blockquote.*?</blockquote>", made.source)[0]
    shaded = re.findall(r'class="(\w+)"[^>]*>(\w+)<', first)
    assert shaded == [("against", "good")] * 3 + [("for", "bad")]


def test_one_confusion_does_not_crowd_out_another(page):
    model = obverse.NaiveBayes().fit(["good", "bad"], ["up", "down"])
    made = page(model, ["good " * n for n in range(21, 1, -1)] + ["bad"], ["down"] * 20 + ["up"])
    assert re.findall(r"Row (\d+)", made.text)[:3] == ["0", "20", "1"]


def test_a_long_text_is_cut_to_the_part_that_weighs_most():
    text = "filler " * 1000 + "crucial " + "filler " * 1000
    words = [Word(*one.span(), float(one[0] == "crucial")) for one in re.finditer(r"\w+", text)]
    pieces = passage(CreditedText("note", text, tuple(words))).pieces
    shown = "".join(piece for piece, _ in pieces)
    assert ("crucial", 1) in pieces
    assert shown[0] == shown[-1] == "…" and shown[1:-1] in text and len(shown) < 510


@pytest.mark.parametrize("reach", [1e-9, 0.3, 7, 4e4, 1e30])
def test_an_axis_holds_its_values_and_has_a_few_different_ticks(reach):
    values = np.array([-0.4, 1]) * reach
    scale = rounded_out(values, reach / 10)
    assert scale.low <= values[0] and values[1] <= scale.high
    for axis in (scale, Scale(1000 * reach, 1001 * reach)):
        assert 2 <= len({label for _, label in axis.ticks()}) == len(axis.ticks()) <= 8


@pytest.mark.parametrize("classes", [2, 9])
def test_users_text_stays_text_and_nothing_is_fetched(classes, hostile, page):
    made = page(*hostile(classes))
    assert HOSTILE in made.text
    assert not {"script", "img", "link", "iframe"} & set(made.tags)
    assert not {"src", "href", "onerror"} & {name for name, _ in made.attributes}
    assert not re.search("[\u202e\x1b]|url\\(|@import|http:|https:", made.source)


def test_the_command_writes_the_page_and_spares_its_inputs(cli, tickets):
    later = tickets.with_name("tickets-next-week.csv")
    cli("train", tickets, "--target", "team", "--method", "nb", "--precision", "0.9")
    run = cli("report", "model.obv", later, "-o", "page.html")
    review = cli("evaluate", "model.obv", later, "--json").json["review"]
    text = Page("page.html").text
    assert f"{review['coverage']:.1%} are answered without review" in text
    assert "never saw privacy" in text and "never saw" in run.err
    assert later.name in text and str(later.parent) not in text
    assert "is an input" in cli("report", "model.obv", later, "-o", "model.obv", status=2).err


def test_dates_are_drawn_on_a_calendar_and_costs_are_shown(cli, tickets):
    churn = tickets.with_name("churn.csv")
    cli("train", churn, "--target", "churned", "--method", "lr", "--cost", "miss=4")
    cli("report", "model.obv", churn, "-o", "page.html")
    made = Page("page.html")
    assert ">2024</text>" in made.source and "1970" not in made.text
    assert "is the mean cost of a row" in made.text


# Headless Chromium has no window as narrow as a phone, so each page goes into a frame.
FRAMES = """<script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => {
    const page = frame.document;
    page.querySelectorAll('details').forEach(one => one.open = true);
    const boxes = query => [...page.querySelectorAll(query)].map(e => e.getBoundingClientRect());
    return {
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        foreign: page.querySelectorAll('script, img').length,
        text: page.body.innerText,
        curves: boxes('polyline.c0').filter(box => box.width > 100).length,
        smallest: Math.min(...boxes('svg text').map(box => box.height)),
    };
}));
</script>"""
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_phone_shows_it_all_without_scrolling_sideways(hostile, tmp_path):
    frames = FRAMES
    _, X, y = hostile(2)
    logistic = obverse.LogisticRegression().fit(X, y), X, y
    for place, given in enumerate([logistic, *map(hostile, (8, 77)), paired(3)]):
        by = [HOSTILE * 3 + str(row % 3) for row in range(len(given[2]))]
        obverse.report(*given, tmp_path / f"{place}.html", by=by)
        frames += f'<iframe width="390" height="800" src="{place}.html"></iframe>'
    (tmp_path / "frames.html").write_text(frames)
    flags = FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()
    done = subprocess.run(["chromium", *flags, *places], capture_output=True, timeout=120)
    pages = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.S)[1]))
    assert [(seen["overflow"], seen["foreign"]) for seen in pages] == [(0, 0)] * 4
    for seen, curves in zip(pages, (3, 3, 3, 2), strict=True):
        assert HOSTILE in seen["text"]
        assert seen["curves"] >= curves
        assert seen["smallest"] >= 11  # pixels: a chart's labels do not shrink with it
