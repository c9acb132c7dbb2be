from xml.etree import ElementTree

import matplotlib as mpl
import pytest

from obverse import LogisticRegression, NaiveBayes, ObverseError, ObverseWarning, compare
from obverse.pages.figures import caption, drawing, save
from obverse.pages.plotting import plot


def texts(svg):
    return {"".join(one.itertext()) for one in ElementTree.fromstring(svg).findall(".//{*}text")}


def test_a_users_text_stays_text(tmp_path):
    awkward = r"$5 to $\bad{ <script>价格"
    with drawing(3, 2) as figure:
        figure.subplots().set_title(caption(awkward + "\x1b"))
        save(figure, tmp_path / "plot.svg")
    assert awkward + r"\x1b" in texts((tmp_path / "plot.svg").read_text("utf-8"))


def test_a_png_says_when_its_font_lacks_a_script(tmp_path):
    with drawing(3, 2) as figure, pytest.warns(ObverseWarning, match="svg"):
        figure.suptitle("价格")
        save(figure, tmp_path / "a.png")


def test_drawing_leaves_matplotlibs_settings_alone():
    with mpl.rc_context({"font.size": 31}):
        with drawing(3, 2):
            assert mpl.rcParams["font.size"] != 31
        assert mpl.rcParams["font.size"] == 31


def test_losses_are_drawn_the_same_each_time(mixed, tmp_path):
    model = LogisticRegression().fit(*mixed())
    for name in "ab":
        plot(model, tmp_path / f"{name}.svg")
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    assert "iteration" in texts((tmp_path / "a.svg").read_bytes())


def test_what_has_no_picture_is_refused(mixed, tmp_path):
    with pytest.raises(ObverseError, match="no losses"):
        plot(NaiveBayes().fit(*mixed()), tmp_path / "a.png")
    with pytest.raises(ObverseError, match="not this list"):
        plot([], tmp_path / "a.png")
    assert not list(tmp_path.iterdir())


def test_boundaries_name_their_columns_and_classes(mixed, tmp_path):
    with pytest.warns(ObverseWarning, match="with a blank"):
        found = compare(*mixed(classes=3), boundary=["wait", "size"])
    plot(found, tmp_path / "a.svg")
    assert {"wait", "size", "class 2"} <= texts((tmp_path / "a.svg").read_bytes())


@pytest.fixture
def table(mixed, tmp_path):
    X, y = mixed(rows=60)
    X.rename(columns={"wait": "wait, days"}).assign(kind=y).to_csv(tmp_path / "t.csv", index=False)
    return "t.csv", "--target", "kind"


@pytest.mark.parametrize(("flags", "key"), [((), "curves"), (("--simulate",), "simulated")])
def test_the_command_prints_json_and_draws(cli, table, tmp_path, flags, key):
    assert cli("compare", *table, *flags, "--repeats", 1, "--plot", "a.svg", "--json").json[key]
    assert "logistic regression" in texts((tmp_path / "a.svg").read_bytes())


def test_a_boundary_is_drawn_unasked_and_its_columns_may_hold_commas(cli, table, tmp_path):
    found = cli("compare", *table, "--boundary", "wait, days,visits", "--json").json
    assert found["columns"] == ["wait, days", "visits"]
    assert (tmp_path / "boundary.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("--plot", "a.gif"), ".png or .svg"), (("--boundary", "size"), "two columns")],
)
def test_the_command_refuses_bad_usage(cli, table, flags, message):
    assert message in cli("compare", *table, *flags, status=2).err
