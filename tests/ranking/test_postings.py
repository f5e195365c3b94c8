import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import made_up_texts
from tfidf_spark import TfidfVectorizer
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.ranking.postings import Searcher, build_postings


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.sampled_from([5, 40, 2000]),
    st.sampled_from([1, 3, 10]),
    st.sampled_from([1, 0.5, 0.01]),
    st.sampled_from(["tfidf", "bm25"]),
)
def test_skipping_loses_nothing(seed, words, top, allowed_share, weighting):
    matrix = TfidfVectorizer(weighting=weighting).fit_transform(made_up_texts(900, seed, words))
    vectors = Vectors(matrix.indptr.astype(np.int64), matrix.indices, matrix.data)
    allowed = np.random.default_rng(seed).random(900) < allowed_share
    ranking = Searcher(build_postings(vectors, matrix.shape[1])).search(vectors, top, allowed)
    scores = (matrix @ matrix.T).toarray().round(12) * allowed
    order = np.argsort(-scores, kind="stable")[:, :top]
    expected = [(row, other) for row in range(900) for other in order[row] if scores[row, other]]
    assert list(zip(ranking.rows, ranking.numbers, strict=True)) == expected
    np.testing.assert_array_equal(ranking.scores, scores[ranking.rows, ranking.numbers])
