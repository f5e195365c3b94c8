import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import made_up_texts
from tfidf_spark import TfidfVectorizer
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.csr import slice_rows
from tfidf_spark.ranking.postings import Searcher, build_postings
from tfidf_spark.ranking.top_k import TopK


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.sampled_from([5, 40, 2000]),
    st.sampled_from([1, 3, 10]),
    st.sampled_from([0, 0.3, 0.8, 1]),
    st.sampled_from([97, 900]),
    st.sampled_from(["tfidf", "bm25"]),
)
def test_skipping_loses_nothing(seed, words, top, min_score, block, weighting):
    matrix = TfidfVectorizer(weighting=weighting).fit_transform(made_up_texts(900, seed, words))
    vectors, best = Vectors(matrix.indptr.astype(np.int64), matrix.indices, matrix.data), TopK.empty(900, top)
    for first in range(0, 900, block):
        searcher = Searcher(build_postings(slice_rows(vectors, first, min(first + block, 900)), matrix.shape[1]))
        searcher.search(vectors, best, float(min_score), first, 0)
    scores = (matrix @ matrix.T).toarray().round(12)
    np.fill_diagonal(scores, 0)
    order = np.argsort(-scores, kind="stable")[:, :top]
    expected = [
        (row, other) for row in range(900) for other in order[row] if scores[row, other] >= max(min_score, 1e-12)
    ]
    ranking = best.ranked()
    assert list(zip(ranking.rows, ranking.numbers, strict=True)) == expected
    np.testing.assert_array_equal(ranking.scores, scores[ranking.rows, ranking.numbers])
