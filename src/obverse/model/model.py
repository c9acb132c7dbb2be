"""A trained classifier. However it was fitted, P(class | x) = softmax(w·φ(x) + b)."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from obverse.arrays import Flags, Floats
from obverse.blocks.block import Block
from obverse.blocks.softmax import log_probabilities, probabilities
from obverse.blocks.threads import in_parallel, limit_threads
from obverse.errors import NoWeightsError, SettingError, listed
from obverse.families.registry import FAMILIES
from obverse.families.statistics import Families, Statistics
from obverse.features.encoder import Encoder
from obverse.features.numbers import Numbers
from obverse.features.words import Words
from obverse.model.decision import Decision
from obverse.model.file import read_file, write_file
from obverse.model.record import Record
from obverse.tables.inputs import as_table
from obverse.tables.labels import Classes
from obverse.tables.schema import Schema
from obverse.tables.table import Surprises, Table

_FEW_TEXTS = 64
_PIECE_NUMBERS = 1 << 22  # bounds a piece's scores, and its values if sparse ones are filled in


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """It never changes, so many threads can predict with one at once."""

    method: str  # "nb", "lr" or "blend"
    settings: dict[str, Any]
    classes_: Classes
    schema: Schema
    families: Families
    encoder: Encoder
    parameters: Floats  # [terms + 1, outputs]: w, then b. Two classes have one output
    record: Record
    statistics: Statistics | None = None  # naive Bayes keeps what its weights come from
    decision: Decision = field(default_factory=Decision)

    def __post_init__(self) -> None:
        classes = len(self.classes_)
        if self.parameters.shape != (self.encoder.width + 1, 1 if classes == 2 else classes):
            raise ValueError("the weights do not fit the terms and classes")
        if self.classes_.ndim != 1 or self.record.class_rows.shape != (classes,):
            raise ValueError("each class must have its count of rows")
        if not all(family.name in FAMILIES for family in self.families):
            raise ValueError("a family is unknown")

    def __repr__(self) -> str:
        return f"<Model {self.method}: {len(self.classes_)} classes, {self.encoder.width:,} terms>"

    def predict(self, X: Any, *, n_jobs: int | None = None) -> Classes:
        """The likeliest class of each row, or the cheapest if the model has costs."""
        return self.classes_[self.decision.answers(self.predict_proba(X, n_jobs=n_jobs))]

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """P(class | x) as [rows, classes], in the order of `classes_`."""
        return self._predict(X, probabilities, n_jobs)

    def predict_log_proba(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        return self._predict(X, log_probabilities, n_jobs)

    def decision_function(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """w·φ(x) + b. For two classes it is one number a row, the log odds of `classes_[1]`."""
        scores = self._predict(X, np.asarray, n_jobs)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def needs_review(self, X: Any, *, n_jobs: int | None = None) -> Flags:
        """Which rows fall short of the `precision` that the model was trained for."""
        return self.decision.needs_review(self.predict_proba(X, n_jobs=n_jobs))

    def _predict(self, X: Any, finish: Callable[[Floats], Floats], n_jobs: int | None) -> Floats:
        if self._words and _is_few_texts(X):  # building a table would take longer than scoring
            return finish(self.scores(Block((self._words.bag(X),))))
        surprises = Surprises()
        with limit_threads(n_jobs):
            results = self.apply(self.table(X), lambda block: finish(self.scores(block)), surprises)
        surprises.give_notice()
        return results

    def table(self, X: Any) -> Table:
        return as_table(X, self.schema)

    def scores(self, block: Block) -> Floats:
        return block.scores(self.weights, self.bias)

    def probabilities(self, block: Block) -> Floats:
        return probabilities(self.scores(block))

    def apply(self, table: Table, function: Callable[[Block], Any], surprises: Surprises) -> Any:
        """An array with a row of `function(φ)` for each row of the table, made piece by piece."""

        def run(rows: slice) -> tuple[Any, Surprises]:
            found = Surprises()
            return function(self.encoder.encode(table.take(rows), found)), found

        cuts = table.cuts(self._most_rows)
        for rows, (piece, found) in zip(cuts, in_parallel(run, cuts), strict=True):
            if not rows.start:
                results = np.empty((table.rows, *piece.shape[1:]), piece.dtype)
            results[rows] = piece
            surprises.update(found)
        return results

    @cached_property
    def weights(self) -> Floats:
        return self.parameters[:-1]

    @cached_property
    def bias(self) -> Floats:
        return self.parameters[-1]

    @cached_property
    def _words(self) -> Words | None:
        """The model's only feature, if that is a bag of words."""
        first, *others = self.encoder.features
        return first if isinstance(first, Words) and not others else None

    @cached_property
    def _most_rows(self) -> int:
        dense = [len(one.columns) for one in self.encoder.features if isinstance(one, Numbers)]
        return max(1, _PIECE_NUMBERS // (len(self.classes_) + sum(dense)))

    @property
    def boundary(self) -> str:
        """Whether the log odds are "linear in x", "linear in φ(x)", or "neither"."""
        if not all(family.is_exponential for family in self.families):
            return "neither"
        straight = all(feature.is_straight for feature in self.encoder.features)
        return "linear in x" if straight else "linear in φ(x)"

    @property
    def terms_(self) -> list[str]:
        """The name of each column of `coef_`."""
        terms = self.encoder.terms()
        return [terms[term] for term in self.encoder.reading_order()]

    @property
    def coef_(self) -> Floats:
        """The weights in the data's own units: one row for two classes, or else one for each."""
        return self._uncentred()[self.encoder.reading_order()].T

    @property
    def intercept_(self) -> Floats:
        return self._uncentred()[-1]

    def _uncentred(self) -> Floats:
        for family in self.families:
            if not family.is_exponential:
                raise NoWeightsError(
                    f"The model has no weights: {listed(family.columns)} is {family.name}, which is "
                    "no exponential family, so the log odds are not linear in any fixed φ(x). "
                    "obverse.explain shows each column's effect."
                )
        return self.encoder.uncentre(self.parameters)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(self, path)


def load(path: str | os.PathLike[str]) -> Model:
    """The model in a file that `save` or `obverse train` wrote. Loading runs no code from it."""
    return read_file(Model, path)


def as_model(model: Any) -> Model:
    """A Model itself, or the one inside a fitted estimator."""
    if isinstance(found := getattr(model, "model_", model), Model):
        return found
    raise SettingError(
        f"Expected a fitted estimator or a model from obverse.load, not {str(model)[:80]}."
    )


def _is_few_texts(X: Any) -> bool:
    if type(X) is not list or not 0 < len(X) <= _FEW_TEXTS:
        return False
    for text in X:  # noqa: SIM110 (a generator would cost a tenth of the whole prediction)
        if type(text) is not str:
            return False
    return True
