"""The blend in use: thresholds for review, wrong labels and updates."""

import numpy as np
import pandas as pd

from benchmarks.common.docs import Row
from benchmarks.common.public_data import public_file
from benchmarks.quality.data import split
from obverse import Classifier, LogisticRegression, audit


def review() -> list[Row]:
    off_topic = pd.read_csv(public_file("text/clinc150-oos-test.csv"))["text"]
    rows = []
    for name, precision in (("banking77", 0.95), ("clinc150", 0.95), ("clinc150", 0.99)):
        train, test = split(name)
        model = Classifier(precision=precision).fit(train.X, train.y)
        answered = ~model.needs_review(test.X)
        rows.append(
            {
                "set": name,
                "precision asked": f"{precision:.0%}",
                "test rows answered": f"{answered.mean():.1%}",
                "of those, right": f"{np.mean((model.predict(test.X) == test.y)[answered]):.1%}",
                "off-topic rows answered": f"{np.mean(~model.needs_review(off_topic)):.1%}",
            }
        )
    return rows


def wrong_labels() -> list[Row]:
    train, _ = split("banking77")
    classes, rows = train.y.max() + 1, []
    for seed in range(3):
        random, y = np.random.default_rng(seed), train.y.copy()
        wrong = random.choice(len(y), round(0.03 * len(y)), replace=False)
        y[wrong] = (y[wrong] + random.integers(1, classes, len(wrong))) % classes
        top = [one.row for one in audit(train.X, y).suspects[: len(wrong)]]
        found = f"{np.isin(wrong, top).mean():.1%}"
        rows.append(
            {"seed": str(seed), "labels changed": str(len(wrong)), "among as many top rows": found}
        )
    return rows


def updates() -> list[Row]:
    train, test = split("banking77")
    parts = np.array_split(np.random.default_rng(0).permutation(len(train.y)), 10)
    rows = []
    for kind in (LogisticRegression, Classifier):
        stepwise = kind()
        for part in map(train.take, parts):
            stepwise.partial_fit(part.X, part.y)
        rows.append(
            {
                "method": f"`{kind.__name__}()`",
                "at once": f"{kind().fit(train.X, train.y).score(test.X, test.y):.1%}",
                "in ten parts": f"{stepwise.score(test.X, test.y):.1%}",
            }
        )
    return rows
