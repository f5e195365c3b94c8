import pickle
import re
import subprocess
import sys

import bm25s
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from sklearn.base import clone
from sklearn.feature_extraction import text as sklearn_text
from sklearn.pipeline import make_pipeline

from tests.support import EXAMPLE, ROOT, assert_same_matrix, corpora, made_up_texts, option_sets, reference
from tfidf_spark import TfidfVectorizer, UserError

pytestmark = pytest.mark.filterwarnings("ignore:Your stop_words")


@settings(max_examples=1000)
@given(corpora, corpora, option_sets())
@example(["aa bb", "aa cc"], ["aa"], {"max_df": 1})
@example(["aa aa aa bb", "bb cc"], ["aa"], {"binary": True, "max_features": 1})
@example(["ACME™ acmetm"], ["ACME™"], {"strip_accents": "unicode"})
@example(["zz yy xx", "ww"], ["xx"], {"max_features": 2})
@example(["a\ud800b cd"], ["\ud800"], {"analyzer": "char"})
def test_equals_scikit_learn(texts, others, options):
    expected, ours = reference(texts, **options), TfidfVectorizer(**options)
    if expected is None:
        with pytest.raises(ValueError, match=r"(?i)no terms"):
            ours.fit(texts)
        return
    assert_same_matrix(ours.fit_transform(texts), expected.transform(texts))
    assert_same_matrix(ours.transform(others), expected.transform(others))
    assert ours.vocabulary_ == expected.vocabulary_


@pytest.mark.parametrize("options", [{}, {"min_df": 3, "ngram_range": (1, 2)}, {"analyzer": str.split}])
def test_many_chunks_on_threads_with_long_rows(options):
    texts = [*made_up_texts(30_000, words=70_000), " ".join(made_up_texts(3000, 1, 70_000))]
    ours, expected = TfidfVectorizer(**options), reference(texts, **options)
    assert_same_matrix(ours.fit_transform(text for text in texts), expected.transform(texts))
    assert_same_matrix(ours.transform(pd.Series(texts)), expected.transform(texts))


def test_scikit_learns_own_tests_pass_with_our_classes():
    command = ["-p", "tests.substitute_vectorizer", "-p", "no:cacheprovider", "-q", "-c", "/dev/null"]
    command += ["-k", "not test_hashingvectorizer_nan_in_docs"]  # to us, NaN is an empty document
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *command, "--pyargs", "sklearn.feature_extraction.tests.test_text"],
        cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert run.returncode == 0, run.stdout[-4000:]
    assert re.search(r"substituted:( tfidf_spark\.\S+){4}", run.stdout)


def test_bm25_weights_equal_bm25s():
    texts = made_up_texts(300)
    retriever = bm25s.BM25(k1=0.9, b=0.4, method="lucene")
    retriever.index([text.split() for text in texts], show_progress=False)
    ours = TfidfVectorizer(weighting="bm25", k1=0.9, b=0.4)
    weights = ours.fit_transform(texts).toarray()
    for term, column in ours.vocabulary_.items():
        np.testing.assert_allclose(weights[:, column], retriever.get_scores([term]), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"binary": True, "ngram_range": (1, 2)}, {"analyzer": "char"}])
def test_hashing_equals_hashing_vectorizer_and_transformer(options):
    texts, others = made_up_texts(200), made_up_texts(20, 1, 900)
    hasher = sklearn_text.HashingVectorizer(n_features=97, alternate_sign=False, norm=None, **options)
    expected, ours = (
        make_pipeline(hasher, sklearn_text.TfidfTransformer()),
        TfidfVectorizer(hash_features=97, **options),
    )
    assert_same_matrix(ours.fit_transform(texts), expected.fit_transform(texts))
    assert_same_matrix(ours.transform(others), expected.transform(others))


def test_a_given_vocabulary_keeps_its_order():
    options = {"vocabulary": {"yellow": 0, "absent": 2, "home": 1}}
    assert_same_matrix(
        TfidfVectorizer(**options).fit_transform(EXAMPLE), reference(EXAMPLE, **options).transform(EXAMPLE)
    )


def test_an_infinite_idf_is_an_error_only_where_it_is_used():
    ours = TfidfVectorizer(vocabulary=["home", "absent"], smooth_idf=False).fit(EXAMPLE)
    assert ours.transform(["home"]).toarray().tolist() == [[1, 0]]
    with pytest.raises(UserError, match="smooth_idf"):
        ours.transform(["absent"])


def test_pickle_and_clone_after_use():
    ours = TfidfVectorizer(stemmer="english", tokenizer="unicode")
    expected = ours.fit(EXAMPLE).transform(["homes"])
    assert expected.nnz == 1
    assert_same_matrix(pickle.loads(pickle.dumps(ours)).transform(["homes"]), expected)
    assert_same_matrix(clone(ours).fit(EXAMPLE).transform(["homes"]), expected)


def test_changes_after_the_fit_act_as_in_scikit_learn():
    results = []
    for vectorizer in (TfidfVectorizer(), sklearn_text.TfidfVectorizer()):
        vectorizer.fit(EXAMPLE).transform(EXAMPLE)
        vectorizer.idf_ = np.arange(1.0, 16)
        vectorizer.vocabulary_ = {term: 14 - column for term, column in vectorizer.vocabulary_.items()}
        results.append(vectorizer.set_params(lowercase=False).transform(["HOME go my my"]))
    assert_same_matrix(*results)


def test_a_subclass_keeps_its_own_analyzer():
    class Initials(TfidfVectorizer):
        def build_analyzer(self):
            analyze = super().build_analyzer()
            return lambda document: (word[0] for word in analyze(document))

    assert "".join(Initials().fit(EXAMPLE).get_feature_names_out()) == "bghilmotvwy"


def test_none_is_empty_and_bytes_are_decoded():
    assert TfidfVectorizer().fit_transform([None, b"aa"]).toarray().tolist() == [[0], [1]]


def test_long_ngrams_equal_scikit_learns_or_are_refused():
    for analyzer in ("word", "char", "char_wb"):
        options, texts = {"analyzer": analyzer, "ngram_range": (2, 10**6)}, made_up_texts(300)
        assert_same_matrix(
            TfidfVectorizer(**options).fit_transform(texts),
            reference(texts, analyzer=analyzer, ngram_range=(2, 999)).transform(texts),
        )
        with pytest.raises(UserError, match="The limit is 64 MiB"):
            TfidfVectorizer(**options).fit(["ab-" * 2000])
