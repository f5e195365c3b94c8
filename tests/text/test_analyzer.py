import random
import re
import sys
import unicodedata

import pyarrow as pa
import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.support import corpora, terms
from tfidf_spark.kernels.spans import from_arrow, from_strings
from tfidf_spark.settings import Settings
from tfidf_spark.text.analyzer import lasting_analyzer
from tfidf_spark.text.folding import Folding, fold
from tfidf_spark.text.scripts import sample_scripts, tokenizer_advice


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lowercase": False},
        {"strip_accents": "unicode"},
        {"strip_accents": "ascii"},
        {"analyzer": "char_wb", "ngram_range": (9, 9)},
    ],
)
def test_every_code_point_is_read_as_scikit_learn_reads_it(options):
    texts = [" ".join(f"A{chr(code)}b" for code in range(start, start + 16)) for start in range(0, sys.maxunicode, 16)]
    assert terms(texts, **options) == list(map(TfidfVectorizer(**options).build_analyzer(), texts))


@settings(max_examples=300)
@given(
    corpora | st.lists(st.text(st.sampled_from("aAe \u0301\u0323\u1100\u1161\u11a8ㅠ가ｶﾞßǰ\u200d\u0b47\u0b3e\u0345")))
)
def test_unicode_tokenizer_equals_its_definition(texts):
    def expected(text):
        folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
        in_word = [c.isalnum() or c in "_\u200c\u200d" or unicodedata.category(c)[0] == "M" for c in folded]
        return re.findall("[^ ]{2,}", "".join(c if inside else " " for c, inside in zip(folded, in_word, strict=True)))

    assert terms(texts, tokenizer="unicode") == list(map(expected, texts))


@pytest.mark.parametrize(
    ("tokenizer", "text", "expected"),
    [
        ("unicode", "हिन्दी Cafe\u0301 ＡＢＣ Straße", ["हिन्दी", "café", "abc", "strasse"]),
        ("ko", "영화를 보았다. 영화는 GOOD!", ["영화", "보", "영화", "good"]),
        ("ko", unicodedata.normalize("NFD", "영화를"), ["영화"]),
        ("zh", "我爱北京。", ["我", "爱", "北京"]),
        ("ja", "寿司を食べた。", ["寿司", "を", "食べる", "た"]),
    ],
)
def test_languages(tokenizer, text, expected):
    assert terms([text, ""], tokenizer=tokenizer) == [expected, []]


def test_a_long_japanese_document_loses_nothing():
    assert terms(["寿司を食べた。" * 5000], tokenizer="ja") == [["寿司", "を", "食べる", "た"] * 5000]


def test_stop_words_go_before_stemming_and_ngrams_come_last():
    run, dog = Stemmer.Stemmer("english").stemWords(["running", "dogs"])
    options = {"stemmer": "english", "stop_words": ["the", "run"], "ngram_range": (1, 2)}
    assert terms(["Running the dogs run"], **options) == [[run, dog, f"{run} {dog}"]]


def test_slices_and_nulls_of_arrow_arrays_are_honoured():
    validity, offsets = pa.py_buffer(bytes([0b101])), pa.array([0, 2, 8, 10], pa.int32()).buffers()[1]
    hidden_under_null = pa.Array.from_buffers(pa.string(), 3, [validity, offsets, pa.py_buffer(b"aahiddencc")])
    assert from_arrow(hidden_under_null.slice(1)).to_strings() == ["", "cc"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("영화를 보았다", "ko"),
        ("我爱北京", "zh"),
        ("寿司を食べた", "ja"),
        ("हिन्दी भाषा", "unicode"),
        ("plain 영", None),
    ],
)
def test_advice_names_the_tokenizer(text, advice):
    given = tokenizer_advice(sample_scripts(pa.array([text, None])), Settings())
    assert given is None if advice is None else f" {advice}" in given.partition("--tokenizer")[2]


def test_a_worker_keeps_its_analyzer_only_while_the_analysis_is_the_same():
    english = lasting_analyzer(Settings(stemmer="english"), {})
    assert english(from_strings(["Katzen"])).spans.to_strings() == ["katzen"]
    assert lasting_analyzer(Settings(stemmer="english", min_df=2), {}) is english
    assert lasting_analyzer(Settings(stemmer="german"), {})(from_strings(["Katzen"])).spans.to_strings() == ["katz"]


@pytest.mark.parametrize("options", [{}, {"lowercase": True}, {"lowercase": True, "strip_accents": "unicode"}])
def test_every_mark_is_folded_as_python_folds_it_whatever_precedes_it(options):
    marks = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c)[0] == "M"]
    rng, folding = random.Random(0), Folding(nfkc=True, marks_in_words=True, **options)
    decomposable = [c for c in map(chr, range(0x30000)) if unicodedata.decomposition(c) or c.casefold() != c]
    texts = [f"{first}{mark}" for first in "aİé\u0958\u0e38\u0e48\u094d\u1fb7\u09c7" for mark in marks]
    texts += [f"{first}{second}" for first in decomposable for second in ("\u0334", "\u094d", rng.choice(marks))]
    texts += [unicodedata.normalize("NFD", each) for each in decomposable]
    texts += ["".join(rng.choices(marks, k=3)) for _ in range(5000)]
    assert fold(from_strings(texts), folding).documents.to_strings() == list(map(folding, texts))
