"""The terms that mark a document or a group."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.top_k import Ranking, heaviest
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.text.jit import Array
from tfidf_spark.text.sorting import sort_order
from tfidf_spark.text.spans import from_arrow

_COARSE, _FINE = 2.0**20, 2.0**30


class SortedTerms(NamedTuple):
    terms: pa.Array
    place_of_column: Array

    @classmethod
    def of(cls, model: Model) -> "SortedTerms":
        terms = model.vocabulary.terms
        if not model.settings.vocabulary:  # fitted columns are in order already
            return cls(terms.view(pa.large_string()), np.arange(model.size))
        order = sort_order(from_arrow(terms))
        return cls(terms.take(order).view(pa.large_string()), np.argsort(order))


class Sums(NamedTuple):
    """For each group its documents, and a sparse matrix of their summed weights.

    Weights are summed as integers, so that no partitioning can change a sum and with it a tie. The matrix has the
    whole multiples of 2^-20 in its left half, and the remainders in units of 2^-50 in its right.
    """

    documents: Array
    matrix: Any

    @classmethod
    def of(cls, vectors: Vectors, columns: int) -> "Sums":
        """With each document as a group of its own."""
        from scipy.sparse import hstack

        fine, coarse = np.modf(vectors.weights * _COARSE)
        halves = (
            vectors._replace(weights=half.astype(np.int64)).to_scipy(columns)
            for half in (coarse, np.rint(fine * _FINE))
        )
        return cls(np.ones(vectors.documents, np.int64), hstack(list(halves), "csr"))

    @classmethod
    def stacked(cls, parts: list["Sums"]) -> "Sums":
        from scipy.sparse import vstack

        return cls(np.concatenate([part.documents for part in parts]), vstack([part.matrix for part in parts], "csr"))

    def take(self, rows: Array) -> "Sums":
        return Sums(self.documents[rows], self.matrix[rows])

    def grouped(self, groups: Array | None = None) -> "Sums":
        """Add up the rows with the same group number, or all rows."""
        from scipy.sparse import csr_matrix

        rows = len(self.documents)
        groups = np.zeros(rows, np.int32) if groups is None else groups
        members = csr_matrix((np.ones(rows, np.int64), (groups, np.arange(rows))))
        return Sums(members @ self.documents, members @ self.matrix)

    def weights(self) -> Any:
        columns = self.matrix.shape[1] // 2
        return ((self.matrix[:, :columns] + self.matrix[:, columns:] / _FINE) / _COARSE).tocsr()


def distinctive(groups: Sums, corpus: Sums, k: int, terms: SortedTerms) -> Ranking:
    """Among the terms of each group, those with the largest mean weight less the mean in the other documents."""
    sums, total = groups.weights(), corpus.weights().toarray()[0]
    sizes = np.repeat(groups.documents, np.diff(sums.indptr))
    contrast = sums.data / sizes - (total[sums.indices] - sums.data) / np.maximum(corpus.documents[0] - sizes, 1)
    return heaviest(Vectors(sums.indptr.astype(np.int64), sums.indices, contrast.round(12)), k, terms.place_of_column)
