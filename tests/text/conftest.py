"""The tokenizer's rules again, in plain Python, and awkward text to try them on."""

import random
import re
import unicodedata

import pytest

from obverse.text.characters import FLAG, JOINER, MARK, PLAIN, SIGN, TAG, UNSPACED, characters

_LETTERS = {PLAIN: "w", MARK: "m", SIGN: "s", UNSPACED: "u", FLAG: "f", JOINER: "j", TAG: "t"}
_TOKEN = re.compile(r"[wm]+(?:'[wm]+)*|um*|(?:s|fm*f)(?:[mt]|js)*|fm*|[!']")
_LOWER_MARKS = [
    chr(point) for point in range(0x20000) if 0 < unicodedata.combining(chr(point)) < 230
]
_DOTTED_I = re.compile(f"i([{''.join(_LOWER_MARKS)}]*)\u0307+")

ALPHABETS = [
    "aaaaaaaaaaaaB'' ",
    "abcAB  ,.'_1\n\t\x00\x01\x7f",
    "aeE '’éÉßẞİıſΣςﬁ™½…ＡÅ≠=\u00a0\u00ad\u200b\u0301\u0323\u0308\u0338\ufeff",
    "我喜欢本 aがか\u3099ｶﾞー、。น้ำ๑ລາວမြန်ខ្មែរ\u200b",
    "👍🏽👨👩❤\ufe0f\u200d\u200d🇫🇷🇩🏴\U000e0067\U000e007f#1\u20e3 a",
    "किताब ़्\u200d\u200c한국각\u1100\u1161\u11a8ﷺمـرَّ\ufffd",
]


def _symbol(character):
    if character.isascii() and not character.isalnum() and character != "_":
        return character if character in " '" else "!"
    return _LETTERS[characters().kinds[ord(character)]]


def _stray_marks_removed(text):
    """Joiners and tags mean something only in an emoji."""
    kept, symbols = [], "".join(map(_symbol, text))
    emoji, lone_flag = False, False
    for at, symbol in enumerate(symbols):
        if (symbol == "j" and not (emoji and symbols[at + 1 : at + 2] == "s")) or (
            symbol == "t" and not emoji
        ):
            continue
        kept.append(text[at])
        if symbol != "m":
            emoji = symbol in "sjt" or (symbol == "f" and lone_flag)
            lone_flag = symbol == "f" and not lone_flag
    return "".join(kept)


class Reference:
    @staticmethod
    def line(text):
        """The tokens, each with the space before it if it has one."""
        text = unicodedata.normalize("NFC", "".join(map(characters().fold, text)))
        text = _stray_marks_removed(unicodedata.normalize("NFC", _DOTTED_I.sub(r"i\1", text)))
        symbols, tokens, unspaced_end = "".join(map(_symbol, text)), [], None
        for match in _TOKEN.finditer(symbols):
            joined = match[0][0] == "u" and match.start() == unspaced_end
            tokens.append(" " * (not joined) + text[match.start() : match.end()])
            unspaced_end = match.end() if match[0][0] == "u" else None
        return tokens

    @classmethod
    def terms(cls, text, grams):
        tokens, terms = cls.line(text or ""), []
        for length in range(1, grams.ngrams + 2):
            for end in range(length, len(tokens) + 1):
                run = "".join(tokens[end - length : end]).lstrip(" ")
                if length <= grams.ngrams or " " not in run:
                    terms.append(run)
        for word in "".join(tokens).split() if grams.char_ngrams else []:
            padded, length = f" {word} ", grams.char_ngrams
            pieces = [padded[at : at + length] for at in range(len(padded) - length + 1)]
            terms += [f"…{piece}…" for piece in pieces if piece != " "]
        return terms

    @staticmethod
    def documents(seed, count=60):
        chance = random.Random(seed)
        alphabets = [*ALPHABETS, "".join(ALPHABETS)]
        return [
            "".join(
                chance.choices(
                    chance.choice(alphabets), k=chance.randrange(chance.choice([10, 30, 140]))
                )
            )
            for _ in range(count)
        ]


@pytest.fixture
def reference():
    return Reference
