"""Which spellings are one level or one class: `monthly` and `MONTHLY`, or `07` and `7`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

YES = ("yes", "y", "true", "t")
NO = ("no", "n", "false", "f")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
_NUMBER = re.compile(r"(?:\+|(-))?0*([0-9]+)(?:(\.[0-9]*[1-9])0*|\.0*)?")
_FLAGS = {"false": "0", "true": "1"}
_SHORTEST_WORD = 3  # case is all that tells some codes apart, such as AA, Aa and aa


def tidy(level: str) -> str:
    """Without what a reader cannot see."""
    if not level.isascii():
        level = unicodedata.normalize("NFKC", level).translate(_INVISIBLE)
    return " ".join(level.split())


def _word(level: str) -> str:
    level = tidy(level)
    return level.casefold() if len(level) >= _SHORTEST_WORD else level


def plainest(level: str) -> str:
    """In lower case, and as a number is written when nothing pads it."""
    level = tidy(level).casefold()
    number = _NUMBER.fullmatch(level)
    return "".join(number.groups("")) if number else _FLAGS.get(level, level)


def tidy_label(label: str) -> str:
    tidy = " ".join(unicodedata.normalize("NFC", label).translate(_INVISIBLE).split())
    return whole[1] if (whole := re.fullmatch(r"([-+]?[0-9]+)[.,]0{1,2}", tidy)) else tidy


def label_key(label: str) -> str:
    """What spellings of one class have in common."""
    key = tidy_label(unicodedata.normalize("NFKC", label)).casefold()
    if re.fullmatch(r"[-+]?[0-9](\.[0-9]+)?e[-+][0-9]{2}", key) and float(key).is_integer():
        return str(int(float(key)))  # as NumPy saves labels
    key = re.sub(r"(?<=[^\W_])(?:_+|-)(?=[^\W_])", " ", key)  # very_low is "very low"
    return re.sub(r"^\+(?=[0-9]+$)|(?<=\w)\.$", "", key)  # +1 is 1, and "spam." is "spam"


def _grouped(levels: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for level in levels:
        groups[key(level)].append(level)
    return dict(groups)


def same_levels(levels: Iterable[str]) -> list[list[str]]:
    """The spellings of each level. 7 joins 07, unless 007 is there and just as near."""
    words = _grouped(levels, _word)
    for plain, near in _grouped(words, plainest).items():
        if len(near) == 2 and plain in near and plain.isdecimal():
            words[near[0]] += words.pop(near[1])
    return list(words.values())


class LevelFinder:
    """Finds the level that a spelling stands for: its own, or the nearest if none is as near."""

    def __init__(self, levels: Sequence[str], others: Iterable[tuple[str, str]] = ()) -> None:
        """`others` are more spellings, each with its level."""
        own = {level: code for code, level in enumerate(levels)}
        self.exact = {other: own[level] for other, level in others if level in own} | own
        self._from_files = {_as_in_a_file(level): code for level, code in own.items()}

    def __call__(self, level: str) -> int:
        """Its place among the levels, or -1."""
        if level in self.exact:
            return self.exact[level]
        if (code := self._from_files.get(_as_in_a_file(level))) is not None:
            return code
        for key, known in self._by_nearness:
            if codes := known.get(key(level)):
                return min(codes) if len(codes) == 1 else -1
        return -1

    def is_alone(self, level: str) -> bool:
        """Whether no spelling of it could be taken for another level."""
        return len(self._by_nearness[-1][1][plainest(level)]) == 1

    @cached_property
    def _by_nearness(self) -> list[tuple[Callable[[str], str], dict[str, set[int]]]]:
        def codes(key: Callable[[str], str]) -> dict[str, set[int]]:
            groups = _grouped(self.exact, key)
            return {name: {self.exact[one] for one in group} for name, group in groups.items()}

        return [(key, codes(key)) for key in (tidy, _word, plainest)]


def _as_in_a_file(level: str) -> str:
    """A file trims a cell, lowers True and False, and may write 1 as 1.0."""
    level = level.strip()
    return level.lower() if level.lower() in _FLAGS else level.removesuffix(".0")
