"""The terms that mark a document or a group."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.jit import Array, kernel
from tfidf_spark.kernels.sorting import sort_order
from tfidf_spark.kernels.spans import concatenated, from_arrow
from tfidf_spark.ranking.group_sums import Groups
from tfidf_spark.ranking.top_k import Ranking, heaviest, rounded


class SortedTerms(NamedTuple):
    terms: pa.LargeBinaryArray
    place_of_column: Array

    @classmethod
    def of(cls, model: Model) -> "SortedTerms":
        terms = model.vocabulary.terms
        if not model.settings.vocabulary:  # fitted columns are in order already
            return cls(concatenated([terms]), np.arange(model.size, dtype=np.int32))
        order = sort_order(from_arrow(terms))
        return cls(from_arrow(terms).to_arrow(order), np.argsort(order).astype(np.int32))

    def at(self, places: Array) -> pa.LargeStringArray:
        return from_arrow(self.terms).to_text(places)


def distinctive(groups: Groups, corpus: Groups, k: int, terms: SortedTerms) -> Ranking:
    """The k best terms of each group, by their mean weight inside the group minus their mean outside it."""
    totals = np.zeros(len(terms.place_of_column))
    totals[corpus.sums.columns] = corpus.sums.weights()
    contrasts = Vectors(groups.sums.indptr, groups.sums.columns, groups.sums.weights())
    _contrast(*contrasts, groups.documents, totals, corpus.documents[0])
    return heaviest(contrasts, k, terms.place_of_column)


@kernel
def _contrast(indptr: Array, columns: Array, sums: Array, sizes: Array, totals: Array, documents: int) -> None:
    """Replace each sum by its contrast."""
    for group, size in enumerate(sizes):
        for entry in range(indptr[group], indptr[group + 1]):
            contrast = sums[entry] / size - (totals[columns[entry]] - sums[entry]) / max(documents - size, 1)
            sums[entry] = rounded(contrast) + 0.0  # adding 0.0 turns -0 into 0
