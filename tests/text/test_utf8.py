import itertools

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from tfidf_spark.text.utf8 import is_valid

EDGES = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"


def decodes(text):
    return text.decode(errors="ignore").encode() == text


def test_every_short_sequence_of_telling_bytes():
    texts = [bytes(each) for length in range(5) for each in itertools.product(EDGES[:: 1 + length // 4], repeat=length)]
    texts += [b"\xf0\x90\x80\x80", b"\xf0\x8f\xbf\xbf", b"\xf4\x8f\xbf\xbf", b"\xf4\x90\x80\x80"]
    for before in (b"", b"a" * 70):
        column = pa.array([before + text for text in texts], pa.large_binary())
        assert [is_valid(column.slice(row, 1)) for row in range(len(texts))] == list(map(decodes, texts))


@settings(max_examples=300)
@given(st.text(), st.lists(st.integers(0, 40), max_size=3))
def test_a_character_may_not_span_two_texts(text, cuts):
    texts = [text.encode()[start:stop] for start, stop in itertools.pairwise([0, *sorted(cuts), None])]
    assert is_valid(pa.array(texts, pa.large_binary())) == all(map(decodes, texts))
