"""The target column of a file: which labels are one class, and whether they are classes at all."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from obverse.errors import DataError, listed
from obverse.files.values.cells import (
    as_text,
    is_blank,
    is_text,
    parse_cell,
    trimmed,
    without_blanks,
)
from obverse.files.values.numbers import parse_number
from obverse.tables import limits
from obverse.tables.schema import Schema
from obverse.tables.spellings import label_key, tidy_label

_FEW_CLASSES = 20
_HARDLY_CLASSES = ("?", "na", "n/a", "#n/a", "nan", "null")
_JOINERS = (",", ";", "|", "+", "/", "&", " ")
_QUANTITIES = re.compile(r"(?i)(\b|_)(age|price|amount|salary|income|cost|years?|days|count)(\b|_)")


def label_cells(cells: pa.Array, name: str, place: str, rows_before: int) -> pa.DictionaryArray:
    """One label a row. A row with several is refused."""
    if pa.types.is_list(cells.type):
        for row in pc.indices_nonzero(pc.greater(pc.list_value_length(cells), 1)).to_pylist():
            if len(labels := dict.fromkeys(cells[row].as_py())) > 1:
                raise DataError(
                    f"{place}, row {rows_before + row + 1}: {name!r} has several labels "
                    f"({listed(labels)}), and the model gives one for each row. "
                    "Keep one label a row, or train a model on these rows."
                )
        cells = pc.list_slice(cells, 0, 1)
    return coded_labels(cells)


def coded_labels(cells: pa.Array) -> pa.DictionaryArray:
    """As the file spells them, and null where blank."""
    coded = (cells if is_text(cells) else as_text(cells)).dictionary_encode()
    if (filled := trimmed(coded.dictionary).is_valid()).false_count:
        return pc.if_else(filled, coded.dictionary, None).take(coded.indices).dictionary_encode()
    return coded


def _value(label: str) -> float | None:
    parsed = parse_cell(label, parse_number)
    return next(iter(parsed.values.values())) if parsed else None


def _is_number(label: str) -> bool:
    return _value(label) is not None


def in_order(labels: Iterable[str]) -> list[str]:
    """By size if all are numbers, so that +1 follows -1 and 10 follows 2. Otherwise by spelling."""
    spelled = sorted(labels)
    if all(map(_is_number, spelled)):
        return sorted(spelled, key=lambda label: _value(label) or 0)
    return spelled


def merge_labels(counts: Mapping[str, int], keep_labels: bool) -> tuple[list[str], list[str]]:
    """The classes, each in its commonest spelling, and notes on what is not obvious."""
    filled = [label for label in counts if not is_blank(label)]
    labels = filled if filled and all(map(_is_number, filled)) else list(counts)
    if keep_labels:
        return in_order(labels), []
    groups: dict[str, list[str]] = {}
    for label in sorted(labels, key=counts.__getitem__, reverse=True):
        groups.setdefault(label_key(label), []).append(label)
    names = [
        key
        if key in ("true", "false") or re.search(r"e[-+][0-9]{2}$", group[0])
        else tidy_label(group[0])
        for key, group in groups.items()
    ]
    merged = [listed(group, 4) for group in groups.values() if len(group) > 1]
    note = (
        f"Merged labels that are spellings of one class: {'; '.join(merged[:3])}"
        f"{'; and more' if merged[3:] else ''}. --keep-labels keeps them apart."
    )
    notes = [note] if merged else []
    if doubtful := [name for name in names if name.lower() in _HARDLY_CLASSES]:
        notes.append(
            f"Kept {listed(doubtful)} as a class. An empty cell marks a row as unlabelled."
        )
    return in_order(names), notes


def joined_labels(classes: list[str], joiners: Iterable[str] = _JOINERS) -> tuple[list[str], str]:
    """Those that are lists of others, such as 8,20 or ['a', 'b'], if most are; and their joiner."""
    for joiner in joiners:
        split = {name: [one.strip("[](){}'\" ") for one in name.split(joiner)] for name in classes}
        single = {parts[0] for parts in split.values() if len(parts) == 1}
        lists = [name for name, parts in split.items() if len(parts) > 1]
        joined = [name for name in lists if single.issuperset(split[name])]
        if 2 * len(joined) > len(lists):
            return joined, joiner
    return [], ""


def refuse_joined(new: list[str], known: list[str]) -> None:
    """Labels that a model of several lacks only because they are its own, joined in one cell."""
    joined, joiner = joined_labels([*known, *new], _JOINERS[:3])  # the rest are in real names too
    if joined := [name for name in joined if name not in known]:
        raise DataError(
            f"{joined[0]!r} is several of the model's labels joined. Part them with "
            f"--label-separator {joiner!r}, or in Python give a list for each row."
        )


def check_count(labels: int, target: str, place: str) -> None:
    if labels > limits.MOST_CLASSES:
        raise DataError(
            f"{place}: {target!r} has more different values than the limit of "
            f"{limits.MOST_CLASSES:,} classes. It looks like a quantity, an id or text: "
            "group its values into classes, or pick another --target."
        )


def check_classes(classes: list[str], rows: int, target: str, place: str) -> None:
    """Refuse a price or an age. Many classes numbered from 0 or 1 are classes all the same."""
    if len(classes) <= _FEW_CLASSES / 2:
        return
    many, mostly_alone = len(classes) > _FEW_CLASSES, len(classes) > 0.8 * rows
    values = [value for value in map(_value, classes) if value is not None]
    if len(values) < 0.9 * len(classes):
        looks_like = "an id or text" if many and mostly_alone else ""
    else:
        numbered = min(values) in (0, 1) and max(values) < 1.1 * len(values)
        is_quantity = (many or mostly_alone) and (not numbered or _QUANTITIES.search(target))
        looks_like = "a quantity" if is_quantity or not all(v.is_integer() for v in values) else ""
    if looks_like:
        raise DataError(
            f"{place}: {target!r} looks like {looks_like}, not a class: it has {len(classes):,} "
            f"different values, such as {listed(classes[:3])}. Group them into classes or pick "
            "another --target, or insist with --many-classes."
        )


class LabelReader:
    """Reads labels as a schema's classes. A new class takes the first spelling that is met."""

    def __init__(self, schema: Schema, keep_labels: bool) -> None:
        self._exact = set(schema.classes)
        self._keep = keep_labels or schema.keep_labels
        keys = Counter(map(label_key, schema.classes))
        self._classes = {key: name for name in schema.classes if keys[key := label_key(name)] == 1}
        self._numeric = bool(schema.classes) and all(map(_is_number, schema.classes))

    def are_filled(self, cells: pa.DictionaryArray) -> pa.Array:
        """Among classes that are numbers, NA is a blank."""
        if not self._numeric:
            return cells.is_valid()
        return without_blanks(cells.dictionary).take(cells.indices).is_valid()

    def __call__(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_list(cells.type):
            return pa.ListArray.from_arrays(cells.offsets, self(cells.values))
        names = [self._class_of(label) for label in cells.dictionary.to_pylist()]
        return pa.array(names, pa.large_string()).take(cells.indices)

    def _class_of(self, label: str) -> str:
        if self._keep or label in self._exact:
            return label
        return self._classes.setdefault(label_key(label), tidy_label(label))
