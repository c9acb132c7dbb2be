"""The other libraries, each at its best settings. Optional ones are imported only when run."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from benchmarks.speed.cache import cache_path
from benchmarks.speed.data import Data
from benchmarks.speed.entries import accuracy, minimising, single_documents
from benchmarks.speed.measure import Entry, Score
from benchmarks.speed.objective import Objective

ITERATIONS = 100_000  # so that the stopping rule or the time limit ends a fit


def hashing_naive_bayes(ngrams: int) -> Any:
    counts = HashingVectorizer(ngram_range=(1, ngrams), alternate_sign=False, norm=None)
    return make_pipeline(counts, MultinomialNB())


def counting_naive_bayes(ngrams: int) -> Any:
    return make_pipeline(CountVectorizer(ngram_range=(1, ngrams)), MultinomialNB())


def scikit_learn(solver: str, objective: Objective, rows: Data, **settings: Any) -> Entry:
    make = partial(LogisticRegression, solver=solver, max_iter=ITERATIONS, random_state=0)
    return minimising(make, objective._replace(liblinear=solver == "liblinear"), rows, **settings)


def intelex(objective: Objective, rows: Data, **rule: Any) -> Entry:
    from sklearnex.linear_model import LogisticRegression

    return minimising(LogisticRegression, objective, rows, **rule)


def glum(objective: Objective, rows: Data, max_iter: int, tol: float) -> Entry:
    from glum import GeneralizedLinearRegressor

    alpha = 1 / (objective.C * len(rows.y))  # glum averages the loss
    model = partial(GeneralizedLinearRegressor, family="binomial", alpha=alpha, gradient_tol=tol)
    return Entry(
        lambda: model(l1_ratio=objective.l1_ratio, max_iter=max_iter).fit(rows.X, rows.y),
        lambda fit: objective.score(rows, (fit.coef_[None], np.array([fit.intercept_]))),
    )


def liblinear(solver: int, objective: Objective, rows: Data, tol: float) -> Entry:
    from liblinear.liblinearutil import problem, train

    def judge(model: Any) -> Score:
        labels = model.get_labels()
        vectors = len(labels) if len(labels) > 2 else 1
        weights = np.ctypeslib.as_array(model.w, (model.nr_feature + 1, vectors)).T
        # Classes are kept in order of first appearance, and a single vector favours the first.
        weights = weights[np.argsort(labels)] if vectors > 1 else weights * (2 * labels[0] - 1)
        return objective._replace(liblinear=True).score(rows, (weights[:, :-1], weights[:, -1]))

    problem(rows.y[:2], rows.X[:2])  # its conversion compiles on first use, which is not timed
    options = f"-s {solver} -c {objective.C} -e {tol} -B 1 -q"
    return Entry(lambda: train(rows.y, rows.X, options), judge)


def vowpal_wabbit(ngrams: int, rows: Data) -> Entry:
    """One pass over a file of two classes."""
    from vowpalwabbit import Workspace

    file = _training_file(rows, lambda label: f"{2 * label - 1} |")
    options = ["--data", str(file), "--loss_function", "logistic", "-b", "22", "--quiet"]
    options += ["--ngram", str(ngrams)] if ngrams > 1 else []

    def judge(model: Any) -> Score:
        scores = np.array([model.predict(f"| {_words(text)}") for text in rows.X_test])
        return accuracy(scores > 0, rows.y_test)

    return Entry(lambda: Workspace(arg_list=options), judge)


def fasttext(ngrams: int, rows: Data) -> Entry:
    """One pass over a file."""
    texts = [_words(text) for text in rows.X_test]
    return Entry(
        _fasttext_trainer(rows, wordNgrams=ngrams, epoch=1),
        lambda model: _fasttext_accuracy(model.predict(texts)[0], rows.y_test),
    )


def fasttext_singly(rows: Data) -> Entry:
    """Only the best class, which is quicker for it than all the probabilities."""
    model = _fasttext_trainer(rows, epoch=25)()
    texts, labels = single_documents(rows)
    texts = [_words(text) for text in texts]
    return Entry(
        lambda: [model.predict([text]) for text in texts],
        lambda answers: _fasttext_accuracy([best[0] for best, _ in answers], labels),
    )


def _fasttext_trainer(rows: Data, **settings: Any) -> Callable[[], Any]:
    from fasttext import train_supervised

    file = _training_file(rows, "__label__{}".format)
    # With fewer threads it leaves part of its matrix uninitialised, and may stop on a NaN.
    settings |= {"dim": 32, "lr": 0.5, "thread": 12, "verbose": 0}
    return lambda: train_supervised(str(file), **settings)


def _fasttext_accuracy(answers: list[list[str]], labels: np.ndarray) -> Score:
    return accuracy([int(answer[0].removeprefix("__label__")) for answer in answers], labels)


def _training_file(rows: Data, prefix: Callable[[int], str]) -> Path:
    """These two libraries read only files, and leave case and punctuation to the user."""
    path = cache_path("training.txt")
    lines = (f"{prefix(label)} {_words(text)}\n" for text, label in zip(*rows[:2], strict=True))
    path.write_text("".join(lines), encoding="utf-8")
    return path


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))
