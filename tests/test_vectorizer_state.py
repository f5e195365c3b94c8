"""Whatever is done to a fitted vectorizer, it gives the right vectors or a clear error."""

import copy
import pickle
import pickletools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rjieba
import skops.io
from sklearn.feature_extraction import text as sklearn_text

from tests.support import EXAMPLE, assert_same_matrix, write_parquet
from tfidf_spark import TfidfVectorizer, UserError, build_index

OPTIONS = [{}, {"weighting": "bm25"}, {"hash_features": 8}, {"stemmer": "english", "ngram_range": (1, 2)}]
OPTIONS += [{"vocabulary": ["my", "home"], "stop_words": ["go"]}, {"dtype": np.float32}, {"use_idf": False}]


@pytest.mark.parametrize("options", OPTIONS)
def test_skops_pickle_and_deepcopy_keep_the_vectors(options):
    ours = TfidfVectorizer(**options)
    expected = ours.fit_transform(EXAMPLE)
    stored = skops.io.dumps(ours)
    trusted = ["tfidf_spark.vectorizer.TfidfVectorizer"]
    for loaded in (skops.io.loads(stored, trusted), pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours), ours):
        assert_same_matrix(loaded.transform(EXAMPLE), expected)


def test_a_pickle_names_one_class_of_ours():
    ours = TfidfVectorizer().fit(EXAMPLE)
    assert ours.vocabulary_
    named = {argument for _, argument, _ in pickletools.genops(pickle.dumps(ours)) if isinstance(argument, str)}
    assert [name for name in named if name.startswith(("tfidf_spark", "pyarrow"))] == ["tfidf_spark.vectorizer"]


@pytest.mark.parametrize(
    ("before", "after"),
    [({"hash_features": 8}, {"hash_features": 2**24}), ({}, {"hash_features": 2**24}), ({}, {"weighting": "bm25"})],
)
def test_parameters_that_need_another_fit_say_so(before, after):
    ours = TfidfVectorizer(**before).fit(EXAMPLE).set_params(**after)
    with pytest.raises(UserError, match="Fit again"):
        ours.transform(EXAMPLE)
    assert_same_matrix(ours.fit(EXAMPLE).transform(EXAMPLE), TfidfVectorizer(**after).fit_transform(EXAMPLE))


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("idf", lambda idf: idf[:2]),
        ("term_offsets", lambda ends: ends * 10**6),
        ("settings", lambda _: {"hash_features": 99}),
    ],
)
def test_a_damaged_state_is_refused(key, damage):
    state = TfidfVectorizer().fit(EXAMPLE).__getstate__()
    state["model_"][key] = damage(state["model_"][key])
    with pytest.raises(UserError, match=r"damaged|columns"):
        TfidfVectorizer().__setstate__(state)


@pytest.mark.parametrize("vocabulary", [{"my": 0}, {str(column): 2 * column for column in range(15)}, {}])
def test_a_vocabulary_that_does_not_fit_the_idf_is_refused(vocabulary):
    ours = TfidfVectorizer().fit(EXAMPLE)
    ours.vocabulary_ = vocabulary
    with pytest.raises(UserError, match="vocabulary"):
        ours.transform(EXAMPLE)


def test_bm25_is_rebuilt_only_with_its_mean_length():
    fitted = TfidfVectorizer(weighting="bm25").fit(EXAMPLE)
    rebuilt = TfidfVectorizer(weighting="bm25", vocabulary=fitted.vocabulary_)
    rebuilt.idf_ = fitted.idf_
    with pytest.raises(UserError, match="average_length_"):
        rebuilt.transform(EXAMPLE)
    rebuilt.average_length_ = fitted.average_length_
    assert_same_matrix(pickle.loads(pickle.dumps(rebuilt)).transform(EXAMPLE), fitted.transform(EXAMPLE))
    expected = TfidfVectorizer(weighting="bm25", k1=2, b=0.1).fit_transform(EXAMPLE)
    assert_same_matrix(fitted.set_params(k1=2, b=0.1).transform(EXAMPLE), expected)


def after_a_second_fit(vectorizer):
    vectorizer.fit(EXAMPLE).transform(EXAMPLE)
    vectorizer.set_params(lowercase=False).fit(EXAMPLE).set_params(lowercase=True)


def with_edits_in_place(vectorizer):
    vectorizer.set_params(stop_words=["very"]).fit(EXAMPLE).transform(EXAMPLE)
    vectorizer.vocabulary_["lime"] = vectorizer.vocabulary_.pop("lemon")
    vectorizer.idf_[3] = 7
    vectorizer.stop_words.append("my")


def with_a_method_replaced(vectorizer):
    vectorizer.set_params(ngram_range=(1, 2)).fit(EXAMPLE).transform(EXAMPLE)
    vectorizer.build_tokenizer = lambda: str.split


@pytest.mark.parametrize("change", [after_a_second_fit, with_edits_in_place, with_a_method_replaced])
def test_changes_act_as_in_scikit_learn(change):
    ours, theirs, texts = TfidfVectorizer(), sklearn_text.TfidfVectorizer(), ["HOME, my lime go"]
    change(ours), change(theirs)
    assert_same_matrix(ours.transform(texts), theirs.transform(texts))


GAPPED = [
    pd.Series(["my home", None]),
    pd.Series(["my home", None], dtype="string"),
    pd.Series(["my home", None], dtype="category"),
    np.array(["my home", np.nan], object),
    pl.Series(["my home", None]),
    pa.chunked_array([["my home", None]]),
]


@pytest.mark.parametrize("texts", GAPPED)
@pytest.mark.parametrize("options", [{}, {"analyzer": str.split}])
def test_a_gap_in_a_column_is_an_empty_document(texts, options):
    expected = sklearn_text.TfidfVectorizer().fit_transform(["my home", ""])
    assert_same_matrix(TfidfVectorizer(**options).fit_transform(texts), expected)


def test_a_table_is_not_a_column_of_texts():
    with pytest.raises(UserError, match="not a table"):
        TfidfVectorizer().fit(pd.DataFrame({"text": EXAMPLE}))


def test_an_index_takes_gaps_and_pickles_after_a_search(tmp_path):
    index = build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index")
    for texts in GAPPED:
        assert_same_matrix(index.transform(texts), index.transform(["my home", ""]))
    hits = index.search("lemon")
    assert pickle.loads(pickle.dumps(index)).search("lemon") == copy.deepcopy(index).search("lemon") == hits


def test_none_is_a_pattern_as_in_scikit_learn():
    assert TfidfVectorizer(token_pattern="none").fit(["none at all"]).vocabulary_ == {"none": 0}


def test_edits_to_an_assigned_vocabulary_are_followed():
    vectorizer, vocabulary = TfidfVectorizer().fit(["aa bb"]), {"aa": 0, "bb": 1}
    vectorizer.vocabulary_ = vocabulary
    assert vectorizer.transform(["aa"]).indices.tolist() == [0]
    vocabulary.update(aa=1, bb=0)
    assert vectorizer.transform(["aa"]).indices.tolist() == [1]
    assert vectorizer.fit(["cc"]).vocabulary_ == {"cc": 0}


@pytest.mark.skipif(not hasattr(rjieba.Jieba, "add_word"), reason="this rjieba takes no words")
def test_a_pickle_keeps_the_words_of_its_file(tmp_path):
    words, texts = tmp_path / "words.txt", ["云计算平台很好", "平台很好"]
    words.write_text("云计算平台\n", "utf-8")
    fitted = TfidfVectorizer(tokenizer="zh", user_words=words).fit(texts)
    expected, saved = fitted.transform(texts), pickle.dumps(fitted)
    assert "云计算平台" in fitted.vocabulary_
    words.unlink()
    loaded = pickle.loads(saved)
    assert_same_matrix(loaded.transform(texts), expected)
    assert_same_matrix(loaded.to_sklearn().transform(texts), expected)


def test_a_hashed_export_decodes_and_rounds_alike():
    texts = ["café au lait".encode("latin-1")]
    fitted = TfidfVectorizer(hash_features=64, encoding="latin-1", dtype=np.float32).fit(texts)
    ours, theirs = fitted.transform(texts), fitted.to_sklearn().transform(texts)
    assert theirs.dtype == np.float32
    np.testing.assert_allclose(theirs.toarray(), ours.toarray(), rtol=1e-6)
