"""Rows with their labels and weights."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.arrays import Codes, Flags, Floats, Indices
from obverse.errors import DataError, SettingError, counted, listed, notice, suggestion
from obverse.kernel import kernel
from obverse.links.choice import link_for
from obverse.links.link import Link
from obverse.tables.foreign import check_order, narrowed, ranges_as_strings, unmasked
from obverse.tables.frame import distinct_values
from obverse.tables.label_sets import label_format, listed_labels, matrix_flags
from obverse.tables.metadata import RowMetadata
from obverse.tables.schema import LabelFormat
from obverse.tables.spellings import label_key
from obverse.tables.table import Table, spelled

Classes = NDArray[Any]  # in the labels' own type; sorted, and a file's numbers by size


@dataclass(frozen=True, eq=False)
class Labelled:
    table: Table
    labels: Any  # Codes; or, where a row may have several, Flags [rows, classes]
    classes: int
    metadata: RowMetadata  # arrays, of which the weights are always there

    @property
    def sample_weight(self) -> Floats:
        return self.metadata.sample_weight

    @property
    def link(self) -> Link:
        return link_for(self.classes, self.labels.ndim == 2)

    def take(self, rows: slice | Indices) -> "Labelled":
        metadata = self.metadata.map(lambda values: values[rows])
        return Labelled(self.table.take(rows), self.labels[rows], self.classes, metadata)

    def with_metadata(self, **changes: Any) -> "Labelled":
        return replace(self, metadata=self.metadata._replace(**changes))

    def ranked(self) -> "Labelled":
        """The same rows, with ranks in place of the user's own values for groups and order."""
        return self.with_metadata(
            groups=_ranks(self.metadata.groups, "groups", self.table),
            order=_ranks(self.metadata.order, "order", self.table),
        )

    def pieces(self) -> list["Labelled"]:
        return [self.take(rows) for rows in self.table.cuts()]

    def pooled(self) -> "Labelled":
        """The same rows, all in one class."""
        return replace(self, labels=np.zeros(len(self.labels), np.int32), classes=1)

    def relabelled(self, places: Codes, classes: int) -> "Labelled":
        """Among these many classes, where its own have these places."""
        if self.labels.ndim == 1:
            return replace(self, labels=places[self.labels], classes=classes)
        flags = np.zeros((len(self.labels), classes), bool)
        flags[:, places] = self.labels
        return replace(self, labels=flags, classes=classes)

    def memberships(self) -> tuple[Indices, Codes]:
        """Each row with each class that it has."""
        if self.labels.ndim == 1:
            return np.arange(len(self.labels)), self.labels
        rows, labels = np.divmod(np.flatnonzero(self.labels), self.classes)
        return rows, labels.astype(np.int32)

    def one_class_each(self) -> "Labelled":
        """A row of several labels is repeated for each, and for one more class that all are in."""
        if self.labels.ndim == 1:
            return self
        (rows, labels), whole = self.memberships(), self.pooled()
        repeated = whole.take(np.append(rows, np.arange(len(self.labels))))
        labels = np.append(labels, whole.labels + self.classes)
        return replace(repeated, labels=labels, classes=self.classes + 1)

    def strata(self) -> Codes:
        """Each row's class, or the rank of its rarest label."""
        if self.labels.ndim == 1:
            return self.labels
        (rows, labels), strata = self.memberships(), np.full(len(self.labels), self.classes)
        ranks = np.bincount(labels).argsort(kind="stable").argsort()
        np.minimum.at(strata, rows, ranks[labels])
        return strata.astype(np.int32)

    def class_rows(self) -> Floats:
        if self.labels.ndim == 2:
            return np.stack([_sums(one, self.sample_weight) for one in (~self.labels, self.labels)])
        rows = np.zeros(self.classes)
        _add_weights(self.labels, self.sample_weight, rows)
        return rows


def _sums(flags: Flags, weights: Floats) -> Floats:
    return np.einsum("rc,r->c", flags, weights)  # which makes no copy of them as numbers


@kernel
def _add_weights(labels: Codes, weights: Floats, rows: Floats) -> None:
    """np.bincount, in half the time and without holding the GIL."""
    for row in range(len(labels)):
        rows[np.uint64(labels[row])] += weights[row]


def label_rows(table: Table, y: Any, metadata: RowMetadata) -> tuple[Labelled, Classes]:
    """The user's rows, checked. One of weight 0 is dropped here, so that it affects nothing."""
    found = label_format(y)
    classes, labels = flag_labels(y, found, table) if found else code_labels(y, table)
    given = metadata._replace(sample_weight=row_weights(metadata.sample_weight, table))
    arrays = (one_per_row(values, name, table) for name, values in given._asdict().items())
    rows = Labelled(table, labels, len(classes), RowMetadata(*arrays))
    rows.ranked()  # only to refuse a bad value where it is
    if metadata.sample_weight is None or rows.sample_weight.all():
        return rows, classes
    rows = rows.take(np.flatnonzero(rows.sample_weight))
    if found:  # a matrix keeps its columns
        used = rows.labels.any(axis=0) | found.is_matrix
        return replace(rows, labels=rows.labels[:, used], classes=int(used.sum())), classes[used]
    present, places = np.unique(rows.labels, return_inverse=True)
    return replace(rows, labels=places.astype(np.int32), classes=len(present)), classes[present]


def flag_labels(y: Any, found: LabelFormat, table: Table) -> tuple[Classes, Flags]:
    """The labels, and which of them each row has."""
    check_order(table.index, y, "y")
    if (count := y.shape[0] if hasattr(y, "shape") else len(y)) != table.rows:
        raise DataError(f"X has {counted(table.rows, 'row')}, but y has {count:,}. Give as many.")
    if found.is_matrix:
        return matrix_flags(y, found, table)
    labels, rows = listed_labels(y, table)
    classes, codes = np.zeros(0, object), np.zeros(0, np.int32)
    if len(rows):
        classes, codes = code_labels(labels, replace(table.take(rows), index=None))
    flags = np.zeros((table.rows, len(classes)), bool)
    flags[rows, codes] = True
    return classes, flags


def flags_among(y: Any, classes: Classes, table: Table) -> tuple[Flags, Flags, Classes]:
    """Which of a model's several labels each row has; which others; and those others' names."""
    if found := label_format(y):
        labels, flags = flag_labels(y, found, table)
    else:
        labels, codes = code_labels(y, table)
        flags = codes[:, None] == np.arange(len(labels))
    places = find_classes(named_after(classes, labels, found), classes)
    known = np.zeros((table.rows, len(classes)), bool)
    rows, own = np.nonzero(flags & (places >= 0))  # two spellings may find one label
    known[rows, places[own]] = True
    return known, flags[:, places < 0], labels[places < 0]


def named_after(classes: Classes, labels: Classes, found: LabelFormat | None) -> Classes:
    """The labels of new rows. Columns without names are a model's labels, in its order."""
    if not found or not found.is_matrix or found.columns:
        return labels
    if len(labels) != len(classes):
        raise DataError(
            f"y has {len(labels):,} columns, and the model {len(classes):,} labels. Give a column "
            "for each of `classes_`, or a set of labels for each row."
        )
    return classes


def warn_of_absent_labels(classes: Classes, found: LabelFormat | None) -> None:
    """Where each label is a column, one that was forgotten would pass for a label of no row."""
    if found and found.columns and len(absent := classes[find_classes(classes, found.columns) < 0]):
        notice(f"No row counts as having {listed(map(spelled, absent))}, for want of a column.")


def code_labels(y: Any, table: Table) -> tuple[Classes, Codes]:
    """The classes, and each row's place among them."""
    if (strings := _arrow_strings(y)) is not None and len(strings) == table.rows:
        check_order(table.index, y, "y")
        return _sorted_classes(*distinct_values(strings), np.dtype(object), table)
    labels = ranges_as_strings(one_per_row(y, "y", table))
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 1 << 16:
        small = labels.astype(np.intp, copy=False)  # counting is many times faster than sorting
        present = np.bincount(small) > 0
        codes = labels if present.all() else (np.cumsum(present) - 1)[small]
        return np.flatnonzero(present).astype(labels.dtype), codes.astype(np.int32)
    if labels.dtype.kind not in "biufUO":
        raise DataError(f"Unknown label type {labels.dtype}. Labels are strings or whole numbers.")
    try:
        codes, found = distinct_values(pa.array(labels, from_pandas=True))
    except (pa.ArrowException, UnicodeError, OverflowError):
        raise DataError("Unknown label type: y mixes types. Make each label one string.") from None
    return _sorted_classes(codes, found, labels.dtype, table)


def _arrow_strings(y: Any) -> pa.Array | None:
    """Strings that Arrow holds already, as pandas's do, need no Python string for each row."""
    dtype = getattr(y, "dtype", None)
    dtype = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    if getattr(dtype, "storage", "") == "pyarrow":
        y = pa.array(y)
    if not isinstance(y, pa.Array | pa.ChunkedArray):
        return None
    held = y.type.value_type if pa.types.is_dictionary(y.type) else y.type
    if held not in (pa.string(), pa.large_string()):
        return None
    return y.combine_chunks() if isinstance(y, pa.ChunkedArray) else y


def _sorted_classes(
    codes: Codes, found: list[Any], dtype: Any, table: Table
) -> tuple[Classes, Codes]:
    for code, label in enumerate(found):
        if problem := _problem(label):
            raise DataError(f"{table.place(int(np.argmax(codes == code)))}: {problem}")
    classes, places = np.unique(np.array(found, dtype), return_inverse=True)
    return classes, places.astype(np.int32)[codes]


def _problem(label: object) -> str | None:
    if not spelled(label).strip():
        return "the label is blank (or NaN). Give the row a label, or leave it out."
    if isinstance(label, float) and not label.is_integer():
        return (
            f"the label is {label:g}. Unknown label type: y looks like a continuous quantity, "
            "not classes. Cut it into ranges, or pass strings to insist."
        )
    if not isinstance(label, str | int | float):
        return f"Unknown label type {type(label).__name__}. Labels are strings or whole numbers."
    return None


def row_weights(sample_weight: Any, table: Table) -> Floats:
    if sample_weight is None:
        return np.ones(table.rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(table.rows, sample_weight)
    given = one_per_row(sample_weight, "sample_weight", table)
    try:
        weights = given.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"sample_weight must hold a number for every row: {error}.") from None
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(np.argmax(bad))
        raise DataError(f"{table.place(row)}: the weight is {weights[row]:g}. Give 0 or more.")
    if table.rows and not weights.any():
        raise DataError("Every sample_weight is zero, so there is nothing to learn from.")
    return weights


def is_whole(weights: Floats) -> bool:
    """Whole numbers count repeated rows. Other weights only say which rows matter more."""
    return bool((np.abs(weights - weights.round()) <= 1e-9 * weights).all())


def _ranks(values: Any, name: str, table: Table) -> Codes | None:
    if values is None:
        return None
    try:
        array = pa.array(values, from_pandas=True)
    except pa.ArrowException:
        raise DataError(
            f"{name} mixes types. Give all strings, all numbers or all dates."
        ) from None
    if array.null_count:
        row = pc.index(array.is_null(), True).as_py()
        raise DataError(f"{table.place(row)}: {name} is blank. Give every row a value.")
    return pc.rank(array, tiebreaker="dense").to_numpy().astype(np.int32) - 1


def one_per_row(values: Any, name: str, table: Table) -> Any:
    if values is None:
        return None
    if isinstance(values, str):
        raise DataError(
            f"{name} is the name {values!r}. Pass the values themselves, X[{values!r}], "
            "and leave that column out of X."
        )
    check_order(table.index, values, name)
    try:
        array = np.asarray(unmasked(narrowed(values), blank=None))
    except ValueError:
        raise DataError(
            f"{name} has rows of unequal lengths. Give one value for each row."
        ) from None
    if array.dtype.kind == "U" and isinstance(values, list) and set(map(type, values)) != {str}:
        array = np.array(values, object)  # NumPy would have spelled a missing label "nan"
    if array.shape == (table.rows, 1):
        array = array[:, 0]
    if array.shape != (table.rows,):
        raise DataError(
            f"X has {counted(table.rows, 'row')}, but {name} has shape {array.shape}. "
            "Give one value for each row."
        )
    return array


def find_classes(labels: Iterable[Any], classes: Iterable[Any]) -> Codes:
    """Each label's place among the classes, or -1. A file's "1" finds the class 1."""
    names = [spelled(label) for label in classes]
    loose = {name.strip().casefold(): place for place, name in enumerate(names)}
    for flags, digits in permutations([("false", "true"), ("0", "1")]):
        if loose.keys() == set(flags):
            loose |= {digit: loose[flag] for flag, digit in zip(flags, digits, strict=True)}
    exact = {name: place for place, name in enumerate(names)}
    wanted = [spelled(label) for label in labels]
    places = [exact.get(name, loose.get(name.strip().casefold(), -1)) for name in wanted]
    if -1 in places:  # then as a file would, unless these labels themselves tell the two apart
        keys = [label_key(name) for name in names]
        counts, taken = Counter(keys), set(places)
        free = {key: at for at, key in enumerate(keys) if counts[key] == 1 and at not in taken}
        found = zip(places, wanted, strict=True)
        places = [free.get(label_key(name), -1) if at < 0 else at for at, name in found]
    return np.array(places, np.int32)


def paired_classes(ours: Classes, theirs: Classes) -> Codes:
    """Likewise, but one to one: where we keep two spellings apart, only one is their class."""
    places, back = find_classes(ours, theirs), np.append(find_classes(theirs, ours), -1)
    return np.where(back[places] == np.arange(len(ours)), places, -1).astype(np.int32)


def find_class(label: Any, classes: Classes, setting: str) -> int:
    """The place of a class that the user named in a setting."""
    [place] = find_classes([label], classes)
    if place < 0:
        hint = suggestion(label, map(spelled, classes))
        raise SettingError(f"{setting} names {spelled(label)!r}, which is not a class. {hint}")
    return int(place)


def given_shares(given: Any, classes: Classes, setting: str) -> Floats:
    """The user's shares: a list in the order of the classes, or a dict, which may leave one out."""
    in_order = given
    if isinstance(given, Mapping):
        by_place = {find_class(label, classes, setting): given[label] for label in given}
        in_order = [by_place.get(place, np.nan) for place in range(len(classes))]
    try:
        shares = np.array(in_order, np.float64)
        if np.isnan(shares).sum() == 1:
            shares[np.isnan(shares)] = 1 - np.nansum(shares)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.shape != classes.shape or not (shares.min() >= 0 and abs(shares.sum() - 1) < 0.011):
        raise SettingError(
            f"{setting} is {given!r}. Give shares that add up to 1, one for each of "
            f"{listed(map(spelled, classes))}."
        )
    return shares / shares.sum()


def joined_classes(ours: Classes, theirs: Classes) -> Classes:
    """The classes of both, in our type if the new ones can have it, and otherwise as strings."""
    if not len(new := theirs[find_classes(theirs, ours) < 0]):
        return ours
    names = [spelled(label) for label in (*ours, *new)]
    if not isinstance(ours.tolist()[0], str):
        with suppress(ValueError, OverflowError):
            joined = np.array([*ours.tolist(), *map(int, names[len(ours) :])])
            if [spelled(label) for label in joined] == names:
                return joined
    return np.array(names, object if ours.dtype == object else str)
