"""Unfamiliar rows, the aims, and calibration on live rows."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import binomtest
from shared_data import shared
from tiny_encoder import write_encoder

import obverse
from obverse import Classifier, LogisticRegression, NaiveBayes, ObverseError, ObverseWarning
from obverse.model.decision import Aim
from obverse.training.promises.thresholds import PrecisionRecallCurve

pytestmark = pytest.mark.filterwarnings("ignore::obverse.ObverseWarning")


def topics(rows, seed=0, subjects=range(8)):
    """Texts of shared words and their subject's own, some of which are rare."""
    random = np.random.default_rng(seed)
    y = random.choice(subjects, rows)
    texts = [
        " ".join(
            f"own{label}x{number}" if random.random() < 0.5 else f"any{number}"
            for number in random.zipf(1.7, 6)
        )
        for label in y
    ]
    return texts, y


def risks(rows, seed=0, bias=-2.0, slope=2.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    return X, np.where(random.random(rows) < expit(bias + slope * X[:, 0]), "bad", "good")


def given(model, X, y):
    """The answers that need no review, and the truth of those rows."""
    answered = ~model.needs_review(X)
    return model.predict(X)[answered], y[answered]


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
def test_one_fresh_text_in_twenty_is_unfamiliar_and_most_on_other_subjects(kind):
    model = kind(precision=0.9).fit(*topics(2000)).model_
    fresh, others = topics(1500, seed=1)[0], topics(300, seed=2, subjects=[8, 9])[0]
    assert 0.02 < np.mean(model.review_reasons(fresh) == "unfamiliar") < 0.07
    assert np.mean(model.review_reasons(others) == "unfamiliar") > 0.85
    texts = [*fresh[:200], *others[:50], "", "?", "名"]
    assert_array_equal([model.needs_review([one])[0] for one in texts], model.needs_review(texts))
    shifted = model.with_class_prior({0: 0.65} | dict.fromkeys(range(1, 8), 0.05))
    assert_array_equal(*(one.review_reasons(fresh) == "unfamiliar" for one in (model, shifted)))


def test_a_far_number_or_a_new_level_is_unfamiliar_and_a_blank_is_not(mixed, cli):
    X, y = mixed(1000)
    X = X.drop(columns="note").assign(town=[f"town {row % 600}" for row in range(1000)])
    model = LogisticRegression(precision=0.8, family={"town": "categorical"}).fit(X, y)
    model.save("model.obv")
    changes = [{"size": 1e4}, {"plan": "gold"}, {"town": "new"}, {"visits": None}, {}]
    pd.concat(X[:1].assign(**change) for change in changes).to_csv("new.csv", index=False)
    rows = pd.read_csv(io.StringIO(cli("predict", "model.obv", "new.csv").out))
    assert (rows["review_reason"] == "unfamiliar").tolist() == [True, True, False, False, False]
    assert_array_equal(rows["review"], rows["review_reason"].notna())


def test_what_an_update_has_learned_is_familiar(mixed):
    X, y = mixed(600)
    model, later = NaiveBayes(precision=0.8).fit(X, y), X.assign(size=X["size"] + 1e3, plan="gold")
    assert (model.model_.review_reasons(later) == "unfamiliar").all()
    assert "unfamiliar" not in obverse.update(model, add=(later, y)).review_reasons(later)


def test_with_embeddings_an_unknown_word_alone_forces_no_review(tmp_path):
    pytest.importorskip("onnxruntime")
    texts, y = topics(300, subjects=[0, 1])
    embed = str(write_encoder(tmp_path / "encoder"))
    reasons = [
        LogisticRegression(precision=0.6, embed=one).fit(texts, y).model_.review_reasons(["zq", ""])
        for one in (None, embed)
    ]
    assert [(one == "unfamiliar").tolist() for one in reasons] == [[True, True], [False, True]]


def test_a_threshold_never_splits_equal_probabilities():
    ranking = PrecisionRecallCurve.of(np.repeat([0.9, 0.6], 50), np.arange(100) < 75, np.ones(100))
    assert ranking.scores[ranking.cut(Aim("precision", 0.9))] == 0.9


@pytest.mark.parametrize("right", range(88, 101))
def test_a_guarantee_is_scipys_exact_binomial_test(right):
    ranking = PrecisionRecallCurve.of(
        np.ones(100), np.arange(100) < right, np.ones(100), sought=100
    )
    p_value = binomtest(right, 100, 0.9, alternative="greater").pvalue
    assert (ranking.cut(Aim("recall", 0.9, 0.9)) is not None) == (p_value <= 0.1)
    assert (ranking.cut(Aim("precision", 0.9, 0.9)) is not None) == (p_value <= 0.1)


def test_a_guarantee_survives_one_mistake_at_the_very_top():
    ranking = PrecisionRecallCurve.of(
        -np.arange(140), (np.arange(140) > 0) & (np.arange(140) < 40), np.ones(140)
    )
    assert ranking.answered[ranking.cut(Aim("precision", 0.9, 0.9))] == 40


@pytest.mark.parametrize("rows", [100, 1000])  # one start, and two
def test_a_guarantee_is_seldom_given_where_no_threshold_is_precise_enough(rows):
    rights = np.random.default_rng(0).random((1000, rows)) < 0.799
    rankings = (PrecisionRecallCurve.of(np.arange(rows), right, np.ones(rows)) for right in rights)
    assert (
        0.04 < np.mean([one.cut(Aim("precision", 0.8, 0.9)) is not None for one in rankings]) < 0.11
    )


def test_a_guaranteed_precision_is_missed_no_more_often_than_allowed():
    # A row is right with the probability of its score, so precision above t is (1 + t) / 2.
    random, cuts = np.random.default_rng(0), []
    for scores in random.random((400, 1000)):
        ranking = PrecisionRecallCurve.of(scores, random.random(1000) < scores, np.ones(1000))
        cut = ranking.cut(Aim("precision", 0.8, 0.9))
        cuts.append(1 if cut is None else ranking.scores[cut])
    assert 0.01 < np.mean(np.array(cuts) < 0.6) <= 0.1
    assert np.median(cuts) < 0.7


@pytest.mark.parametrize("seed", range(8))
def test_rows_that_tie_at_a_threshold_are_answered_whatever_the_rounding(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"plan": random.choice(["free", "pro"], 1000)})
    y = random.random(1000) < np.where(X["plan"] == "pro", 0.99, 0.5)
    new = obverse.calibrate(NaiveBayes().fit(X, y), X, y, precision=0.9, confidence=0.9)
    assert_array_equal(new.needs_review(X), X["plan"] == "free")


def test_too_few_rows_for_a_guarantee_are_told_how_many_more():
    model = NaiveBayes().fit(["card fee", "app crash"] * 5, ["pay", "bug"] * 5)

    def calibrated(rows):
        texts, y = (["card fee", "app crash"] * rows)[:rows], (["pay", "bug"] * rows)[:rows]
        return obverse.calibrate(model, texts, y, precision=0.9, confidence=0.9)

    # 0.9²² < 0.1, and a quarter of the rows are set aside.
    with pytest.warns(ObverseWarning, match="at least 10 more rows"):
        assert calibrated(20).needs_review(["card fee"]).all()
    assert calibrated(1).needs_review(["card fee"]).all()
    assert not calibrated(30).needs_review(["card fee"]).any()


def test_a_few_lucky_answers_promise_nothing_of_the_positive_class_and_get_a_notice_per_class():
    model, X = LogisticRegression().fit(*risks(500)), np.repeat([[3, 0], [-1, 0]], [10, 90], axis=0)
    y = np.where(X[:, 0] > 0, "bad", "good")
    with pytest.warns(ObverseWarning, match="precise for 'bad' .* more rows"):
        new = obverse.calibrate(model, X, y, precision=0.7, positive="bad")
    assert set(given(new, X, y)[0]) == {"good"}
    with pytest.warns(ObverseWarning, match="For 'bad' the threshold rests on under 20"):
        obverse.calibrate(model, X, y, precision=0.7, per_class=True)


def aimed(way, train, live, **aim):
    if way == "train":
        return LogisticRegression(**aim).fit(*live).model_
    return obverse.calibrate(LogisticRegression().fit(*train), *live, **aim)


WAYS = pytest.mark.parametrize("way", ["train", "calibrate"])


@WAYS
@pytest.mark.parametrize("scope", [{"positive": "bad"}, {"per_class": True}])
def test_a_rare_class_gets_the_precision_that_is_asked_of_it(way, scope):
    model = aimed(way, risks(500, bias=0), risks(8000, 1), precision=0.85, **scope)
    answers, truth = given(model, *risks(30_000, 2))
    assert np.mean(truth[answers == "bad"] == "bad") == pytest.approx(0.85, abs=0.03)
    assert np.mean(truth[answers == "good"] == "good") > 0.84


@WAYS
@pytest.mark.parametrize("scope", [{}, {"positive": "class 2"}, {"per_class": True}])
def test_a_recall_is_kept_on_fresh_rows(way, scope, mixed):
    model = aimed(way, mixed(300, 3), mixed(3000, 3, seed=1), recall=0.6, **scope)
    X, y = mixed(6000, 3, seed=2)
    found = ~model.needs_review(X) & (model.predict(X) == y)
    sets = (
        [y == one for one in set(y)] if "per_class" in scope else [y >= scope.get("positive", "")]
    )
    assert_allclose([found[rows].mean() for rows in sets], 0.6, atol=0.04)
    if "positive" not in scope:
        assert obverse.evaluate(model, X, y).review.recall == pytest.approx(found.mean())


def test_calibration_finds_the_live_probabilities_and_shares():
    model = LogisticRegression().fit(*risks(5000, bias=0, slope=4))
    X, y = risks(20_000, 1, bias=-2, slope=1)
    new = obverse.calibrate(model, X, y)
    assert_allclose(new.predict_proba(X)[:, 0], expit(-2 + X[:, 0]), atol=0.03)
    assert new.estimate_class_prior(X)["bad"] == pytest.approx(np.mean(y == "bad"), abs=0.01)
    assert new.decision.review is None


def test_calibration_keeps_a_precision_that_off_topic_rows_had_broken():
    model = Classifier(precision=0.97).fit(*topics(1500))

    def live_rows(seed):
        texts, y = topics(2500, seed, subjects=range(16))
        return [text + " own0x1" * int(label > 7) for text, label in zip(texts, y, strict=True)], y

    live, (X, y) = live_rows(1), live_rows(2)
    before, after = (
        np.equal(*given(one, X, y)) for one in (model, obverse.calibrate(model, *live))
    )
    assert before.mean() < 0.95
    assert after.mean() == pytest.approx(0.97, abs=0.015) and len(after) > 0.35 * len(y)


def test_the_command_calibrates_as_python_does_and_the_model_can_be_updated(cli, tickets):
    week = tickets.with_name("tickets-next-week.csv")
    cli("train", tickets, "--target", "team", "--method", "nb")
    table = obverse.read(week, target="team")
    aim = {"precision": 0.8, "per_class": True}
    expected = obverse.calibrate(obverse.load("model.obv"), table, table["team"], **aim)
    run = cli("calibrate", "model.obv", week, "--precision", 0.8, "--per-class", "--json")
    assert (run.json["rows"], run.json["off_topic_rows"]) == (79, 14) and "'privacy'" in run.err
    saved = obverse.load("model.obv")
    assert_allclose(saved.predict_proba(table), expected.predict_proba(table))
    assert_array_equal(saved.review_reasons(table), expected.review_reasons(table))
    assert "Calibrate it again" in cli("update", "model.obv", "--add", week).err
    assert len(obverse.load("model.obv").decision.review.by_class) == 6


def test_calibration_changes_no_z_value_and_leaves_an_offset_whole():
    X, y = risks(1000)
    model = LogisticRegression(C=np.inf, errors="robust").fit(X, y)
    new = obverse.calibrate(model, *risks(1000, 1, slope=1))
    before, after = (obverse.explain(one).to_dict()["coefficients"] for one in (model, new))
    assert_allclose(*([one["z"] for one in own["rows"][1:]] for own in (before, after)), rtol=1e-6)
    frame = pd.DataFrame({"x": X[:, 0], "offset": X[:, 1]})
    model = LogisticRegression().fit(frame[["x"]], y, offset=X[:, 1])
    assert_array_equal(obverse.calibrate(model, frame, y).coef_, model.coef_)
    passed = obverse.calibrate(model, frame[["x"]], y, offset=X[:, 1])
    assert_array_equal(passed.parameters, obverse.calibrate(model, frame, y).parameters)


def test_a_pruned_model_stays_within_its_size(tmp_path):
    model = Classifier(precision=0.9, max_size=30_000).fit(*topics(600)).model_
    for one in (model, obverse.calibrate(model, *topics(300, 1), per_class=True)):
        one.save(tmp_path / "model.obv")
        assert (tmp_path / "model.obv").stat().st_size <= 30_000 and one.record.pruned


@pytest.mark.parametrize(
    ("aim", "message"),
    [
        ({"precision": 0.9, "recall": 0.9}, "not both"),
        ({"recall": 90}, "a share such as"),
        ({"precision": 0.9, "confidence": 1}, "a share such as"),
        ({"confidence": 0.9}, "a precision or recall too"),
        ({"per_class": True}, "a precision or recall too"),
        ({"recall": 0.9, "positive": "worse"}, "positive names 'worse'"),
        ({"recall": 0.9, "positive": "bad"}, "and a cost"),
    ],
)
def test_an_aim_that_makes_no_sense_is_refused(aim, message):
    X, y = risks(50)
    with pytest.raises(ObverseError, match=message):
        NaiveBayes(cost=(2, 1), **aim).fit(X, y)
    with pytest.raises(ObverseError, match=message):
        obverse.calibrate(NaiveBayes(cost=(2, 1)).fit(X, y), X, y, **aim)


def test_calibration_refuses_foreign_labels_and_several_labels():
    X, y = risks(50)
    with pytest.raises(ObverseError, match="None of the labels"):
        obverse.calibrate(NaiveBayes().fit(X, y), X, np.char.upper(y) + "!")
    with pytest.raises(ObverseError, match="one label a row"):
        obverse.calibrate(NaiveBayes().fit(X, [[one, "any"] for one in y]), X, y)


def test_a_cost_says_which_class_it_took_for_positive():
    X, y = risks(50)
    with pytest.warns(ObverseWarning, match="takes 'good' as the positive class"):
        NaiveBayes(cost={"miss": 5}).fit(X, y)
    with warnings.catch_warnings(action="error"):
        NaiveBayes(cost={"miss": 5}, positive="bad").fit(X, y)
        NaiveBayes(cost={"miss": 5}).fit(X, y == "bad")


def test_clinc150s_off_topic_rows_are_left_for_review():
    train, test, off_topic = (
        pd.read_csv(shared(f"text/clinc150-{part}.csv")) for part in ("train", "test", "oos-test")
    )
    model = Classifier(precision=0.95).fit(train["text"], train["label"])
    right = np.equal(*given(model, test["text"], test["label"].to_numpy()))
    assert len(right) >= 0.9 * len(test) and right.mean() >= 0.95
    assert model.needs_review(off_topic["text"]).mean() >= 0.8
    assert obverse.drift(model, pd.concat([test, off_topic])["text"]).drifted


@pytest.mark.parametrize("kind", [NaiveBayes, LogisticRegression, Classifier])
def test_a_calibration_outlives_updates(kind):
    (X, y), live = risks(3000), risks(2000, 1, bias=0, slope=0.7)
    updated = calibrated = obverse.calibrate(kind().fit(X, y), *live)
    for row in range(2):
        updated = obverse.update(updated, add=(X[[row]], y[[row]]))
    assert_allclose(updated.predict_proba(X), calibrated.predict_proba(X), atol=0.01)


def test_a_calibrated_model_is_no_sum_of_rows():
    plain = NaiveBayes().fit(*risks(300))
    calibrated = obverse.calibrate(plain, *risks(300, 1), recall=0.9, positive="bad")
    with pytest.raises(ObverseError, match="Model 2 cannot be merged exactly: it was calibrated"):
        obverse.merge([plain, calibrated])


def test_live_rows_of_one_class_are_refused():
    X, y = risks(300)
    with pytest.raises(ObverseError, match="these rows have only 'bad'"):
        obverse.calibrate(NaiveBayes().fit(X, y), X[y == "bad"], y[y == "bad"])


def test_a_calibrated_fit_is_not_shown_as_the_optimum():
    model = LogisticRegression(C=np.inf).fit(*risks(300))
    before, after = (
        str(obverse.explain(one)) for one in (model, obverse.calibrate(model, *risks(300, 1)))
    )
    assert "Deviance" in before and "rescaled" not in before
    assert "Deviance" not in after and "rescaled" in after


def test_live_rows_added_to_a_calibrated_model_do_not_move_its_shares_twice():
    def rows(count, share):
        random = np.random.default_rng(count)
        y = np.where(random.random(count) < share, "bad", "good")
        return random.normal(size=(count, 1)) + (y == "bad")[:, None], y

    calibrated = obverse.calibrate(NaiveBayes().fit(*rows(1000, 0.5)), *rows(2000, 0.1))
    X, y = rows(20_000, 0.1)
    expected = obverse.update(calibrated, add=(X, y)).predict_proba(X)[:, 0].mean()
    assert expected == pytest.approx(np.mean(y == "bad"), abs=0.02)
