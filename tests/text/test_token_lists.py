"""Documents as lists of tokens."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import TINY, assert_same_matrix, made_up_texts, reference
from tfidf_spark import UserError, build_index

tokens = st.sampled_from(["", "a", "A", "New York", "é", "한국어", "\0", "ÿ", "the"]) | st.text(max_size=20)
lists = st.lists(st.none() | st.lists(st.none() | tokens, max_size=6), min_size=1, max_size=10)
AS_GIVEN = {"tokenizer": list, "preprocessor": list, "token_pattern": None}


@settings(max_examples=40)
@given(lists, st.sampled_from([{}, {"ngram_range": (1, 2)}, {"stop_words": ["the", "a"]}, {"ngram_range": (1, 20)}]))
def test_equals_scikit_learn(tmp_path_factory, documents, options):
    documents = [*documents, ["Kept"]]
    plain = [[token for token in each or [] if token is not None] for each in documents]
    index = build_index(pa.table({"text": documents}), tmp_path_factory.mktemp("index"), cores=1, **options)
    fitted = reference(plain, **AS_GIVEN, **options)
    assert index.vocabulary == list(fitted.get_feature_names_out())
    assert_same_matrix(index.to_scipy(), fitted.transform(plain))
    assert_same_matrix(index.transform([None, *plain])[1:], fitted.transform(plain))
    assert index.info["null_texts"] == documents.count(None)


@pytest.mark.parametrize("kind", ["parquet", "pandas", "polars", "two columns"])
def test_every_typed_source(executor, tmp_path, kind):
    documents = [text.upper().split() for text in made_up_texts(300)]
    pq.write_table(pa.table({"text": documents}), tmp_path / "a.parquet", row_group_size=40)
    halves = {"text": [each[:2] for each in documents], "more": [each[2:] or None for each in documents]}
    source, columns = {
        "parquet": (tmp_path / "a.parquet", ["text"]),
        "pandas": (pd.DataFrame({"text": documents}), ["text"]),
        "polars": (pl.DataFrame({"text": documents}, {"text": pl.List(pl.Categorical)}), ["text"]),
        "two columns": (pa.table(halves), ["text", "more"]),
    }[kind]
    index = build_index(source, tmp_path / "index", text_column=columns, ngram_range=(1, 2), work_sizes=TINY)
    assert_same_matrix(index.to_scipy(), reference(documents, **AS_GIVEN, ngram_range=(1, 2)).transform(documents))


def test_a_token_that_is_split_is_a_change(tmp_path):
    build_index(pa.table({"id": [1, 2], "text": [["a b"], ["c"]]}), tmp_path)
    index = build_index(pa.table({"id": [1, 2], "text": [["a", "b"], ["c"]]}), tmp_path)
    assert pq.read_table(index.info["changes"]).to_pylist() == [{"id": 1, "change": "changed"}]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"text": [["a"]]}, {"analyzer": "char"}, "needs text"),
        ({"text": [[1]]}, {}, "not text"),
        ({"text": [[["a"]]]}, {}, "not text"),
        ({"text": [[b"a"], [], [b"\xff"]]}, {}, "record 3 is not valid UTF-8"),
        ({"text": [["a"]], "title": ["b"]}, {"text_column": ["text", "title"]}, "only some are lists"),
    ],
)
def test_refusals(tmp_path, columns, options, message):
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.raises(UserError, match=message):
        build_index(tmp_path / "a.parquet", tmp_path / "index", **options)
