"""Infer the schema, with each column's kind, from the profiles of all the training files."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from itertools import chain, groupby
from typing import Any

from obverse.errors import DataError, SettingError, listed, suggestion
from obverse.files.reader_protocol import Contents, Request
from obverse.files.schema.alignment import aligned, missing_columns
from obverse.files.schema.profile import ColumnProfile, Profile, profile_chunks
from obverse.files.values.cells import ParseCounts
from obverse.files.values.label_lists import given_format
from obverse.files.values.labels import check_classes, check_count, joined_labels, merge_labels
from obverse.files.values.locale import Locale
from obverse.progress import track
from obverse.tables.date_parts import MIXED_ZONES
from obverse.tables.limits import is_mostly_gaps
from obverse.tables.names import find_name, is_placeholder, resolve_name
from obverse.tables.schema import KINDS, SPELLINGS, Column, LabelFormat, Schema

_UNREADABLE_SHARE = 0.1  # the most that a column of numbers or dates may have
_LONGEST_LEGEND = 20  # rows
_LONG_COUNT = 1000  # rows after which 1, 2, 3... is a row number, whatever it is called
_ID = re.compile(
    r"(^| )(id|uid|uuid|guid|zip|zipcode|postcode|postal|plz|phone|isbn|sku)( (no|number))?$"
    r"|^id | code$"
)
_GLUED_ID = re.compile(r"(customer|user|client|order|product|item|row|patient|passenger)id")
_COUNTER = re.compile(
    r"^(#|no|nr|n|index|idx|key|row|record|serial|case)$|(^| )(no|nr|number|num)$"
)
_REASONS = {
    "code": "Not read as numbers, since they look like ids or codes: {}.",
    "mixed": "Read as categories or text, since over a tenth of their cells are not numbers: {}.",
    "spilled": "Left out, having no name and next to no values: {}.",
    "beside": "Left out, as notes beside the table: {}.",
    "date": "Read as dates: {}.",
    "zones": MIXED_ZONES,
    "%": "Read percentages as fractions, so that 12% is 0.12: {}.",
    ":": "Read times as a number of hours: {}.",
    "unit": "Read as numbers, without the unit beside them: {}.",
    "units": "Read as numbers, though their cells have different currencies or units: {}.",
}


@dataclass(frozen=True)
class _Profiled:
    request: Request
    contents: Contents
    profile: Profile


def infer_schema(
    requests: Sequence[Request],
    given: Mapping[str, str],
    place: str,
    open_contents: Callable[[Request], Contents],
    each: Callable[..., Iterable[Any]] = map,
) -> Schema:
    """`given` are the user's kinds, by the names that they typed. `each` maps over files."""
    for kind in given.values():
        if kind not in (*KINDS, "ignore"):
            raise SettingError(f"{kind!r} is not a kind of column. {suggestion(kind, KINDS)}")
    first, target, known, several = _profile_first(requests[0], open_contents(requests[0]), given)
    header = first.contents.naming != "none" or bool(first.contents.kinds)
    files, profile = [first], Profile()
    profile.add(first.profile)
    # Each file of records may bring new keys, which the next is then read by.
    by_keys = first.contents.naming == "keys"
    for group in ([request] for request in requests[1:]) if by_keys else [requests[1:]]:
        so_far = replace(_provisional(profile, target, known, header), label_format=several)
        for file in each(partial(_profile_next, open_contents, so_far, known), group):
            files.append(file)
            profile.add(file.profile)
    for request, file in zip(requests, files, strict=True):
        made = file.request.notices  # on a cluster, these are a copy's
        request.notices.messages, request.notices.row_counts = made.messages, made.row_counts
    if not profile.rows:
        problem = f"{place} has no rows{f' with a label in {target!r}' if target else ''}."
        raise DataError(" ".join([problem, *_file_notes(files)]))
    first.request.check_width(len(profile.columns))
    known |= _resolved(given, list(profile.columns), place, first.contents)
    several = several or (LabelFormat() if profile.multilabel else None)
    classes, label_notes = _classes(profile, target, several, first.request, place)
    kinds, notes = _kinds(profile, known | ({target: "ignore"} if target else {}), header)
    for file in files:
        _check_columns(file, kinds, first)
    return Schema(
        _columns(files, profile, kinds),
        target,
        tuple(classes),
        first.request.options.keep_labels,
        header,
        _layout(profile),
        (*_file_notes(files), *label_notes, *notes),
        several,
    )


def _provisional(
    profile: Profile, target: str | None, known: Mapping[str, str], header: bool
) -> Schema:
    """Enough of a schema to find the first file's columns in the next."""
    kinds = {
        name: known.get(name, "number" if _fits(column.numbers) else "string")
        for name, column in profile.columns.items()
        if name != target
    }
    columns = tuple(Column(name, kind) for name, kind in kinds.items() if kind != "ignore")
    return Schema(columns, target, header=header, layout=_layout(profile))


def _layout(profile: Profile) -> tuple[str, ...]:
    """Without the empty columns that a delimiter at the end of each row makes."""
    names = list(profile.columns)
    while names and is_placeholder(names[-1]) and not profile.columns[names[-1]].filled:
        names.pop()
    return tuple(names)


def _file_notes(files: list[_Profiled]) -> Iterator[str]:
    """Each message once, with the files that it is about unless that is all of them."""
    places: dict[str, list[str]] = {}
    for file in files:
        for message in file.request.notices:
            places.setdefault(message, []).append(file.request.source.name)
    for message, names in places.items():
        is_general = len(files) == 1 or (len(names) == len(files) and not re.search(r"\d", message))
        yield message if is_general else f"In {listed(names, 3)}: {message}"


def _profile_first(
    request: Request, contents: Contents, given: Mapping[str, str]
) -> tuple[_Profiled, str | None, dict[str, str], LabelFormat | None]:
    place, chunks = request.source.name, iter(contents.chunks)
    if (first := next(chunks, None)) is None:
        raise DataError(f"{place} is empty.")
    names, targets = list(first.columns), [*filter(None, [contents.label]), *contents.more_labels]
    found = {name: kind for typed, kind in given.items() if (name := find_name(typed, names))}
    if request.target is not None:
        typed = request.target, *request.more_targets
        targets = [name for one in typed for name in _find_targets(one, names, contents, place)]
    if len(targets) > 1:
        targets = [name for name in targets if found.get(name) != "ignore"]
    target = targets[0] if targets else None
    several = given_format(list(dict.fromkeys(targets)), request.options.label_separator)
    known = {**contents.kinds, **found, **dict.fromkeys(targets if several else (), "ignore")}
    if target and contents.label and contents.naming == "none" and target != contents.label:
        raise DataError(f"{place} has its labels in {contents.label!r}. Leave out --target.")
    tracked = track(chain([first], chunks), f"Reading {place}")
    profile = profile_chunks(tracked, target, known, place, several)
    return _Profiled(request, contents, profile), target, known, several


def _find_targets(typed: str, names: list[str], contents: Contents, place: str) -> list[str]:
    """One column, or all that a pattern such as 'tag_*' matches."""
    matches = [name for name in names if fnmatch(name.casefold(), typed.casefold())]
    if matches and find_name(typed, names) is None:
        return matches
    if contents.naming == "none" and not contents.kinds and find_name(typed, names) is None:
        raise DataError(
            f"{place} has no column {typed!r}, and seems to have no header. Give the target's "
            f"position, from --target 1 to --target {len(names)}, or say --header."
        )
    return [resolve_name(typed, names, place)]


def _profile_next(
    open_contents: Callable[[Request], Contents],
    so_far: Schema,
    known: Mapping[str, str],
    request: Request,
) -> _Profiled:
    request = replace(request, target=so_far.target, schema=so_far)
    place, contents = request.source.name, open_contents(request)
    chunks = track(aligned(contents, so_far, request), f"Reading {place}")
    profile = profile_chunks(chunks, so_far.target, known, place, so_far.label_format)
    if not profile.columns:
        request.notices.add("The file is empty.")
    elif so_far.target and so_far.target not in profile.columns:
        raise missing_columns([so_far.target], list(profile.columns), place)
    return _Profiled(request, replace(contents, chunks=()), profile)


def _resolved(
    given: Mapping[str, str], names: list[str], place: str, contents: Contents
) -> dict[str, str]:
    resolved = {resolve_name(typed, names, place): kind for typed, kind in given.items()}
    for name, kind in resolved.items():
        if kind != "ignore" and (kind == "sparse") != (contents.kinds.get(name) == "sparse"):
            raise SettingError(f"{name!r} in {place} cannot be read as a {kind} column.")
    return resolved


def _kinds(
    profile: Profile, known: Mapping[str, str], header: bool
) -> tuple[dict[str, str], list[str]]:
    """Each column's kind, or "ignore", and notes on those that a user would not expect."""
    kinds, reasons = {}, dict[str, list[str]]()
    is_alone = sum(known.get(name) != "ignore" for name in profile.columns) == 1
    beside = _beside_the_table(profile, known)
    for name, column in profile.columns.items():
        if name in known:
            kind, reason = known[name], ""
        elif name in beside:
            kind, reason = "ignore", "beside"
        elif is_placeholder(name) and column.filled <= header * profile.rows / 50:
            kind, reason = "ignore", "spilled" if column.filled else ""
        else:
            kind, reason = _kind(name, column, header, is_alone)
        kinds[name] = kind
        for why in (reason, _unit_reason(column.numbers) if kind == "number" else ""):
            reasons.setdefault(why, []).append(name)
    return kinds, [
        note.format(listed(reasons[why])) for why, note in _REASONS.items() if why in reasons
    ]


def _beside_the_table(profile: Profile, known: Mapping[str, str]) -> set[str]:
    """Columns that an empty one parts from the table, and that have only a legend's few cells."""
    filled = {name: column.filled for name, column in profile.columns.items()}
    few = max(2, min(profile.rows / 2, _LONGEST_LEGEND))
    runs = groupby(filled, lambda name: is_placeholder(name) and not filled[name])
    blocks = [list(names) for is_gap, names in runs if not is_gap]
    notes = [names for names in blocks if all(filled[n] <= few and n not in known for n in names)]
    return (
        set(chain.from_iterable(notes)) if len(notes) < len(blocks) and profile.rows > 2 else set()
    )


def _kind(name: str, column: ColumnProfile, header: bool, is_alone: bool) -> tuple[str, str]:
    numbers = column.numbers
    if _fits(column.dates) or (_fits(numbers) and _is_counted_date(name, column)):
        return "date", "zones" if column.dates.has_some_units else "date"
    if _fits(numbers) and sum(unit.islower() for unit in numbers.units) < 2:
        is_code = _is_code(name, column, header, is_alone)
        return ("string", "code") if is_code else ("number", "")
    if not column.filled:
        return "number", ""  # nothing but blanks
    return "string", "mixed" if numbers.read > numbers.unreadable else ""


def _fits(counts: ParseCounts) -> bool:
    cells = counts.read + counts.unreadable
    return counts.read > 0 and counts.unreadable <= _UNREADABLE_SHARE * cells


def _words(name: str) -> str:
    """'CustomerID' and 'customer_id' are 'customer id'."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _is_counted_date(name: str, column: ColumnProfile) -> bool:
    """A column that is called a date, of numbers like a spreadsheet's 45322 or like 20240131."""
    spans = ((10_000, 70_000), (1900_01_01, 2100_12_31))
    is_within = any(first <= column.low <= column.high <= last for first, last in spans)
    return is_within and not column.numbers.units and _words(name).endswith("date")


def _is_code(name: str, column: ColumnProfile, header: bool, is_alone: bool) -> bool:
    if not column.integers or column.numbers.units or column.high == float("inf"):
        return False
    words = _words(name)
    # "Has phone" is a yes or no, and from 2^53 on a float cannot tell two ids apart.
    is_named = (_ID.search(words) or _GLUED_ID.fullmatch(words)) and column.high > 1
    if column.leading_zeros or is_named or 2**53 < column.low <= column.high < 2**64:
        return True
    if not column.increasing or is_alone or column.filled < 3:
        return False
    counts_rows = column.high - column.low + 1 == column.filled >= _LONG_COUNT
    return counts_rows or (header and is_placeholder(name)) or bool(_COUNTER.search(words))


def _unit_reason(numbers: ParseCounts) -> str:
    if len(numbers.units) > 1:
        return "units"
    return "unit" if numbers.unit.islower() else numbers.unit


def _classes(
    profile: Profile, target: str | None, several: LabelFormat | None, request: Request, place: str
) -> tuple[list[str], list[str]]:
    if target is None:
        return [], []
    if several and several.columns:
        return list(several.columns), []
    classes, notes = merge_labels(profile.labels, request.options.keep_labels)
    check_count(len(classes), target, place)
    if several:
        return classes, notes
    joined, joiner = joined_labels(classes)
    if joined:
        notes.append(
            f"Cells of {target!r} such as {listed(joined[:3])} look like several labels joined, "
            f"and each list is taken as one class. --label-separator {joiner!r} parts them."
        )
    elif not request.options.many_classes:
        check_classes(classes, profile.rows, target, place)
    return classes, notes


def _check_columns(file: _Profiled, kinds: dict[str, str], first: _Profiled) -> None:
    """Files must have the first one's columns. Those that only later files have are left out."""
    present = file.profile.columns
    if file.contents.naming == "keys" or not present:
        return
    extra = [n for n in present if n not in first.profile.columns and kinds[n] != "ignore"]
    if extra:
        file.request.notices.add(f"Left out {listed(extra)}, which the first file lacks.")
        kinds |= dict.fromkeys(extra, "ignore")
    needed = [name for name in first.profile.columns if kinds[name] != "ignore"]
    if missing := [name for name in needed if name not in present]:
        raise missing_columns(missing, list(present), file.request.source.name)


def _columns(files: list[_Profiled], profile: Profile, kinds: dict[str, str]) -> tuple[Column, ...]:
    columns = {}
    for name, column in profile.columns.items():
        if (kind := kinds[name]) == "sparse":
            base, top = (int(column.low), int(column.high)) if column.filled else (1, 1)
            if is_mostly_gaps(top, column.numbers.read):
                raise files[0].request.error(
                    f"the highest index is {top:,} among only {column.numbers.read:,} values, and "
                    "a model has weights for every index up to it. Number the features from 1."
                )
            columns[name] = Column(name, kind, width=top + 1 - base, first_index=base)
        elif kind != "ignore":
            filled = column.counts(kind).read if kind in SPELLINGS else column.filled
            unit = column.numbers.unit if kind == "number" else ""
            columns[name] = Column(name, kind, unit=unit, has_blanks=filled < profile.rows)
    for file in files:
        locale = Locale(file.request.options, file.contents.delimiter)
        profiles = file.profile.columns
        parsed = {n: profiles[n].counts(kinds[n]) for n in profiles if kinds[n] in SPELLINGS}
        for name, counts in parsed.items():
            locale.add(name, counts)
        for name, counts in parsed.items():
            choice = locale.choose(columns[name])
            if choice.message:
                file.request.notices.add(choice.message)
            elif choice.spelling == "," and (counts.ambiguous or counts.failures):
                file.request.notices.add("Numbers have decimal commas; --decimal sets that.")
            if columns[name].spelling is None and (choice.proven or counts.ambiguous):
                columns[name] = replace(columns[name], spelling=choice.spelling)
    return tuple(columns.values())
