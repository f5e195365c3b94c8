"""The steps of a dot product that searches and joins share: a rough one in float32, and the exact one."""

import numpy as np

from tfidf_spark.kernels.jit import Array, inlined
from tfidf_spark.ranking.top_k import rounded


@inlined
def slack_for(terms: int) -> float:
    """A float32 sum of so many products is within this factor of the exact one."""
    return 1 + (terms + 8) * 2.0**-23


@inlined
def accumulate(documents: Array, impacts: Array, weight: np.float32, sums: Array, touched: Array, count: int) -> int:
    """Add one term's postings. touched[:count] are the documents whose sum was zero; returns the new count."""
    for i in range(len(documents)):
        document = documents[i]
        before = sums[document]
        touched[np.uint64(count)] = document
        count += before == 0
        sums[document] = before + max(weight * impacts[i], np.float32(1e-30))  # never zero, which means untouched
    return count


@inlined
def exact_score(indptr: Array, columns: Array, weights: Array, document: int, dense_query: Array) -> float:
    """Summed in column order, so it is the same whichever of two vectors is the query."""
    score = 0.0
    for entry in range(indptr[document], indptr[document + 1]):
        score += weights[np.uint64(entry)] * dense_query[np.uint64(columns[np.uint64(entry)])]
    return rounded(score)
