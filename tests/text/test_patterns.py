import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import corpora, made_up_texts, terms
from tfidf_spark.kernels.spans import from_strings
from tfidf_spark.settings import Settings
from tfidf_spark.text import memo
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.text.patterns import as_runs, stays_within_words

RUNS = [
    r"\w+", r"(?u)\b\w+\b", r"\b\w\w\w+\b", r"\w{3,}", r"[a-z]+", r"\b[a-zA-Z]{2,}\b", r"\b[^\d\W]+\b",
    r"\S+", r"\S\S*", r"[\w']+", r"[가-힣]{2,}", r"[^,]+", r"\b\d+", r"[ab]+\b", r"[\]a\\]+", r"\w\w{0,}", r"\W{4,}",
]  # fmt: skip
WITHIN_WORDS = [
    r"\b\S+\b", r"\b[\w-]+", r"\w+?", r"(?iu)[A-Z]+", r"(\w+)", r"\w+|,", r"\w+(?:['-]\w+)*", r"(?<!\w)a(?=b)|\\\]",
    r"\w{1,2}(?!\S)", r"(a)|b", r"\b", r"[\uac00-\ud7a3]|\u00e9", r"a{|}b", r"(?i)\u24b6,?",
]  # fmt: skip
OTHERS = [
    r"\S*", r"\w{0,}", r"[]a]+", r"[^]a]+", r"^\w+", r"\w+$", r"a.b", r"\w+ \w+", r"\w\s?\w", r"\w+(?=\W)", r"\w\B",
    r"a\u0020b", r"a\x20b", r"(\w)\1", r"(?x) a \ b", r"\b[^,]+\b", r"(?<!\S)(?!\S)", r"a\nb", "a\x1cb",
]  # fmt: skip
dense = st.lists(st.text("aAb1_ é{}ⓐ,-']\\한𝒳\n", max_size=30), min_size=1)


@pytest.mark.parametrize("pattern", RUNS + WITHIN_WORDS + OTHERS)
@settings(max_examples=30)
@given(texts=corpora | dense, lowercase=st.booleans())
def test_tokens_are_what_re_finds(pattern, texts, lowercase):
    assert (as_runs(pattern) is not None) == (pattern in RUNS)
    assert pattern in RUNS or stays_within_words(pattern) == (pattern in WITHIN_WORDS)
    expected = [re.findall(pattern, text.lower() if lowercase else text) for text in texts]
    assert terms(texts, token_pattern=pattern, lowercase=lowercase) == expected


def test_remembered_words_stay_right_from_batch_to_batch(monkeypatch):
    monkeypatch.setattr(memo, "_MOST_WORDS", 400)
    pattern = r"[^\W\d]+|\d"
    analyzer = Analyzer(Settings(token_pattern=pattern), {})
    for seed in range(8):
        texts = made_up_texts(50, seed)
        assert analyzer(from_strings(texts)).spans.to_strings() == re.findall(pattern, " ".join(texts))


def test_every_code_point_bounds_a_word_as_in_re():
    texts = [" ".join(f"a{chr(code)}b" for code in range(start, start + 16)) for start in range(0, sys.maxunicode, 16)]
    pattern = r"\b[a-z]+\b"
    assert terms(texts, token_pattern=pattern) == [re.findall(pattern, text.lower()) for text in texts]
