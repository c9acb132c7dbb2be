"""What the three estimators share: scikit-learn's protocol around a Model."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d, validate_data

from obverse.arrays import Flags, Floats
from obverse.errors import DataError
from obverse.estimators.lazy import answers_and_labels, predict_lazily
from obverse.families.choice import FamilyChoice
from obverse.model.model import Model
from obverse.tables.foreign import check_order, index_of, narrowed, ranges_as_strings, unmasked
from obverse.tables.frame import Frame
from obverse.tables.inputs import as_table, is_dask, is_plain_array
from obverse.tables.label_sets import label_format
from obverse.tables.labels import Classes, flags_among, row_weights
from obverse.tables.metadata import RowMetadata
from obverse.tables.schema import Schema
from obverse.tables.table import Table
from obverse.training.data.from_dask import outline_of
from obverse.training.data.source import Learn
from obverse.training.fitting import fit, source_of
from obverse.training.offsets import with_offset_column
from obverse.training.settings import Settings, TextbookSettings
from obverse.training.train import train
from obverse.training.updating.updates import learn_more


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(ClassifierMixin, BaseEstimator):
    _settings: ClassVar[type[Settings]]
    # Routed groups are for the splitter, unless `set_fit_request(groups=True)` asks for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    family: FamilyChoice = Settings.family
    class_weight: str | dict[Any, float] | None = None
    positive: Any = None
    precision: float | None = None
    recall: float | None = None
    confidence: float | None = None
    per_class: bool = False
    cost: Any = None
    embed: str | None = None
    max_size: int | str | None = None
    memory: int | str | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | np.random.Generator = Settings.random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        order: Any = None,
        unlabelled: Any = None,
        offset: Any = None,
    ) -> Self:
        """Learn from X: a list of texts, an array, a sparse matrix, a table or a Dask collection.

        Held-out folds keep each of `groups` together, or follow `order` in time.
        `unlabelled` is more rows like X, for naive Bayes to learn from.
        `offset` is added to each row's log odds in logistic regression.
        """
        settings = self._given_settings()
        learn = partial(train, settings=settings, unlabelled=unlabelled)
        metadata = RowMetadata(sample_weight, groups, order, offset)
        self.model_ = self._learned(learn, settings, None, X, y, metadata)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """Learn from more rows, which may bring new words, categories and classes.

        Naive Bayes ends as if it had seen all rows at once. The other methods take the model so
        far as their prior, which is approximate.
        """
        settings = self._given_settings()
        model = vars(self).get("model_")
        learn = partial(learn_more, model, settings=settings, classes=classes)
        schema = model and model.schema
        metadata = RowMetadata(sample_weight, offset=offset)
        self.model_ = self._learned(learn, settings, schema, X, y, metadata)
        return self

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """The likeliest class of each row, or the cheapest; or several labels, as y gave them."""
        return self._predicted("predict", X, offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """P(class | x) as [rows, classes], in the order of `classes_`."""
        return self._predicted("predict_proba", X, offset)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        return self._predicted("predict_log_proba", X, offset)

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """w·φ(x) + b. For two classes it is one number a row, the log odds of `classes_[1]`."""
        return self._predicted("decision_function", X, offset)

    def needs_review(self, X: Any, *, offset: Any = None) -> Flags:
        """Which rows fall short of `precision`."""
        return self._predicted("needs_review", X, offset)

    def review_reasons(self, X: Any, *, offset: Any = None) -> Classes:
        """For each row "unsure" or "unfamiliar", or "" if it needs no review."""
        return self._predicted("review_reasons", X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of the rows that `predict` gets right: with several labels, all of them."""
        if self._fitted.link.is_multilabel:
            return self._exact_matches(X, y, sample_weight, offset)
        if is_dask(X):
            found = answers_and_labels(self._fitted, X, y, sample_weight, offset, self.n_jobs)
            answers, y, sample_weight = found
        else:
            check_order(index_of(X), y, "y")
            check_order(index_of(X), sample_weight, "sample_weight")
            answers = self.predict(X, offset=offset)
        y = ranges_as_strings(np.asarray(unmasked(narrowed(y))))
        return float(accuracy_score(y, answers, sample_weight=unmasked(sample_weight)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `obverse.load` and the commands read."""
        self._fitted.save(path)

    @property
    def classes_(self) -> Classes:
        return self._fitted.classes_

    @property
    def coef_(self) -> Floats:
        return self._fitted.coef_

    @property
    def intercept_(self) -> Floats:
        return self._fitted.intercept_

    @property
    def feature_importances_(self) -> Floats:
        """For each column of X, the length of its terms' weights, for selecting columns."""
        model, importances = self._fitted, np.zeros(self.n_features_in_)
        places = {name: at for at, name in enumerate(getattr(self, "feature_names_in_", ()))}
        for feature, span in model.encoder.spans():
            weights = model.link.to_classes(model.weights[span])
            squares = (weights**2).mean(1) if model.link.is_multilabel else weights.var(axis=1)
            squares *= feature.shown()
            effects, columns = feature.effects(), feature.columns
            # A frame's columns are numbered without those that were left out.
            named = dict(zip(columns.positions.tolist(), columns.names, strict=False))
            sums = np.bincount(feature.owners(), squares, len(effects))
            for positions, total in zip(effects, sums, strict=True):
                importances[[places[named[at]] if named else at for at in positions]] += total
        return np.sqrt(importances)

    @property
    def terms_(self) -> list[str]:
        return self._fitted.terms_

    @property
    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _exact_matches(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
        if is_dask(X):
            X, y, sample_weight = import_module("dask").compute(X, y, sample_weight)
        model, table = self._fitted, self._fitted.table(self._checked(X), offset)
        truths, unknown, _ = flags_among(y, model.classes_, table)
        given = model.decision.answers(model.predict_proba(table, n_jobs=self.n_jobs))
        right = (given == truths).all(axis=1) & ~unknown.any(axis=1)
        return float(np.average(right, weights=row_weights(sample_weight, table)))

    def _given_settings(self) -> Settings:
        given = self.get_params(deep=False)
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            # A model keeps its seed, and can keep no generator.
            given["random_state"] = int.from_bytes(self.random_state.bytes(3))
        return self._settings(**given)

    def _learned(
        self,
        learn: Learn,
        settings: Settings,
        schema: Schema | None,
        X: Any,
        y: Any,
        metadata: RowMetadata,
    ) -> Model:
        """`schema` is the model's so far, if there is one."""
        outline = self._checked(outline_of(X) if is_dask(X) else X, reset=schema is None)
        y, table = self._checked_labels(y, schema), as_table(outline, schema)
        model = fit(source_of(X if is_dask(X) else table, y, metadata, schema), settings, learn)
        if schema is None:
            self._note_columns(table)
            model = with_offset_column(model)
        return model

    def _predicted(self, method: str, X: Any, offset: Any) -> Any:
        if is_dask(X):
            return predict_lazily(self._fitted, method, X, offset, self.n_jobs)
        return getattr(self._fitted, method)(self._checked(X), offset=offset, n_jobs=self.n_jobs)

    def _checked(self, X: Any, reset: bool = False) -> Any:
        """Arrays are converted as scikit-learn does. Values are checked as they are read."""
        if not is_plain_array(X) or (not reset and "feature_names_in_" in vars(self)):
            return X
        try:
            X = unmasked(X)
            return validate_data(self, X, reset=reset, accept_sparse=True, ensure_all_finite=False)
        except ValueError as error:
            mixed = " Pass mixed data as a table." if "string" in str(error) else ""
            raise DataError(f"{error}{mixed}") from None

    def _checked_labels(self, y: Any, schema: Schema | None) -> Any:
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        if is_dask(y) or (schema and schema.label_format):
            return y
        with suppress(ValueError):  # a y of the wrong shape is refused where it is read
            shape = np.shape(y[:1]) if isinstance(y, list) else getattr(y, "shape", ())
            if shape[1:] == (1,) and not label_format(y):
                column_or_1d(y, warn=True)
        return y

    def _note_columns(self, table: Table) -> None:
        if isinstance(table, Frame):
            self.n_features_in_ = len(table.columns)
            self.feature_names_in_ = np.array(table.columns.names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class TextbookEstimator(Estimator):
    tokens: str = TextbookSettings.tokens
    ngrams: int = TextbookSettings.ngrams
    char_ngrams: int | None = None
    binary: bool = TextbookSettings.binary
    min_count: int = TextbookSettings.min_count
