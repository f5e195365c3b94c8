"""What searches and joins share: the exact score, and how far a float32 sum may be from it."""

import numpy as np

from tfidf_spark.kernels.jit import Array, inlined
from tfidf_spark.ranking.top_k import rounded


@inlined
def slack_for(terms: int) -> float:
    """A float32 sum of so many products is within this factor of the exact one."""
    return 1 + (terms + 8) * 2.0**-23


@inlined
def exact_score(indptr: Array, columns: Array, weights: Array, document: int, dense_query: Array) -> float:
    """Summed in column order, so it is the same whichever of two vectors is the query."""
    score = 0.0
    for entry in range(indptr[document], indptr[document + 1]):
        score += weights[np.uint64(entry)] * dense_query[np.uint64(columns[np.uint64(entry)])]
    return rounded(score)
