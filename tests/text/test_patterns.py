import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import corpora, terms
from tfidf_spark.text.patterns import as_runs

RUNS = [
    r"\w+", r"(?u)\b\w+\b", r"\b\w\w\w+\b", r"\w{3,}", r"[a-z]+", r"\b[a-zA-Z]{2,}\b", r"\b[^\d\W]+\b",
    r"\S+", r"\S\S*", r"[\w']+", r"[가-힣]{2,}", r"[^,]+", r"\b\d+", r"[ab]+\b", r"[\]a\\]+", r"\w\w{0,}", r"\W{4,}",
]  # fmt: skip
OTHERS = [r"\S*", r"\w{0,}", r"\b\S+\b", r"\b[\w-]+", r"\w+?", r"(?i)[a-z]+", r"(\w+)", r"[]a]+", r"[^]a]+", r"\w+|,"]
dense = st.lists(st.text("aAb1_ é,-']\\한𝒳\n", max_size=30), min_size=1)


@pytest.mark.parametrize("pattern", RUNS + OTHERS)
@settings(max_examples=30)
@given(texts=corpora | dense, lowercase=st.booleans())
def test_tokens_are_what_re_finds(pattern, texts, lowercase):
    assert (as_runs(pattern) is not None) == (pattern in RUNS)
    expected = [re.findall(pattern, text.lower() if lowercase else text) for text in texts]
    assert terms(texts, token_pattern=pattern, lowercase=lowercase) == expected


def test_every_code_point_bounds_a_word_as_in_re():
    texts = [" ".join(f"a{chr(code)}b" for code in range(start, start + 16)) for start in range(0, sys.maxunicode, 16)]
    pattern = r"\b[a-z]+\b"
    assert terms(texts, token_pattern=pattern) == [re.findall(pattern, text.lower()) for text in texts]
