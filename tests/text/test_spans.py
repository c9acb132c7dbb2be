import numpy as np
import pytest
from numpy.testing import assert_array_equal

from obverse.text.bags import bag_of_terms
from obverse.text.counts import count_terms
from obverse.text.grams import Grams
from obverse.text.spans import locate_terms


def vocabulary_of(texts, grams):
    labels = np.zeros(len(texts), np.int32)
    return count_terms(texts, grams, labels, np.ones(len(texts)), 1).vocabulary


def words_of(text, spans):
    return [text[start:end] for start, end in zip(spans.word_starts, spans.word_ends, strict=True)]


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["Don’t", "STOP", "!"],
        ["Straße", "RE\u0301SUME\u0301", "İyi", "ﬁn", "in\u00advisible", "한국"],
        ["👍🏽", "👩🏽\u200d💻", "❤\ufe0f", "🇫🇷", "…", "½", "\ud800", "ｶﾞ"],
    ],
)
def test_words_are_located_in_the_original_text(words):
    text = "\ufeff " + "\u00a0\n".join(words)
    assert words_of(text, locate_terms(text, Grams(), vocabulary_of([], Grams()))) == words


def test_each_term_is_credited_to_the_words_that_it_came_from():
    text, grams = "My CARD, my card 我喜欢", Grams(2, 4)
    vocabulary = vocabulary_of(["my card", "喜欢"], grams)
    spans = locate_terms(text, grams, vocabulary)
    terms, words = vocabulary.terms(), words_of(text, spans)
    found = zip(spans.terms, spans.first_words, spans.end_words, strict=True)
    credits = [(terms[term], *words[first:end]) for term, first, end in found]
    assert credits[:2] == [("my", "My"), ("card", "CARD")]
    assert ("my card", "My", "CARD") in credits
    assert ("喜欢", "喜", "欢") in credits
    assert [credit[1:] for credit in credits if credit[0] == "…ard …"] == [("CARD",), ("card",)]


@pytest.mark.parametrize("grams", [Grams(), Grams(2, 4), Grams(1, 1), Grams(1, 2)])
def test_occurrences_add_up_to_the_bag_and_words_do_not_overlap(reference, grams):
    texts = reference.documents(seed=3, count=400)
    vocabulary = vocabulary_of(texts[::2], grams)
    for text in texts:
        spans = locate_terms(text, grams, vocabulary)
        [row] = bag_of_terms([text], grams, vocabulary).to_dense()
        assert_array_equal(np.bincount(spans.terms, minlength=len(row)), row)
        assert (spans.word_starts < spans.word_ends).all()
        assert (spans.word_ends[:-1] <= spans.word_starts[1:]).all()
        assert (spans.first_words < spans.end_words).all()
        assert (spans.end_words <= len(spans.word_starts)).all()
        words = [reference.line(word) for word in words_of(text, spans)]
        assert [token.strip() for word in words for token in word] == [
            token.strip() for token in reference.line(text)
        ], ascii(text)
