"""The terms that mark a document or a group."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.top_k import Ranking, heaviest
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.text.arrays import offsets_of
from tfidf_spark.text.jit import Array, ahead, kernel, prefetch
from tfidf_spark.text.sorting import sort_order
from tfidf_spark.text.spans import concatenated, from_arrow

_COARSE, _FINE = 2.0**20, 2.0**30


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
        return from_arrow(self.terms).to_arrow(places).view(pa.large_string())


class Sums(NamedTuple):
    """For each group its documents, and a sparse matrix of their summed weights.

    Weights are summed as integers, so that no partitioning can change a sum and with it a tie. The matrix has the
    whole multiples of 2^-20 in its left half, and the remainders in units of 2^-50 in its right.
    """

    documents: Array
    matrix: Any

    @classmethod
    def of(cls, vectors: Vectors, columns: int, groups: Array | None = None) -> "Sums":
        """`groups` has each document's group number; without, all are of one group."""
        groups = np.zeros(vectors.documents, np.int32) if groups is None else groups
        documents, entries = np.bincount(groups), 2 * len(vectors.columns)
        out = Vectors(
            np.zeros(len(documents) + 1, np.int64), np.empty(entries + 1, np.int32), np.empty(entries, np.int64)
        )
        members = np.argsort(groups, kind="stable")
        size = _sum_groups(*vectors, members, offsets_of(documents), np.zeros((columns, 2), np.int64), *out)
        return cls(documents, Vectors(out.rows, out.columns[:size], out.weights[:size]).to_scipy(2 * columns))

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


@kernel
def _sum_groups(
    rows: Array, columns: Array, weights: Array, members: Array, edges: Array, sums: Array,
    out_rows: Array, out_columns: Array, out_sums: Array,
) -> int:  # fmt: skip
    """Group g is the documents members[edges[g]:edges[g + 1]]. `sums` is all zeros between groups."""
    end = 0
    for group in range(len(edges) - 1):
        start = end
        for document in members[edges[group] : edges[group + 1]]:
            for entry in range(rows[document], rows[document + 1]):
                prefetch(sums, 2 * ahead(columns, entry))
                column, scaled = np.uint64(columns[entry]), weights[entry] * _COARSE
                out_columns[end] = column
                end += (sums[column, 0] | sums[column, 1]) == 0
                sums[column, 0] += int(scaled)
                sums[column, 1] += int(np.rint((scaled - int(scaled)) * _FINE))
        distinct = end - start
        for left in range(start, end):
            column = np.uint64(out_columns[left])
            out_columns[left + distinct] = out_columns[left] + len(sums)
            out_sums[left], out_sums[left + distinct] = sums[column, 0], sums[column, 1]
            sums[column, 0] = sums[column, 1] = 0
        end += distinct
        out_rows[group + 1] = end
    return end


def distinctive(groups: Sums, corpus: Sums, k: int, terms: SortedTerms) -> Ranking:
    """Among the terms of each group, those with the largest mean weight less the mean in the other documents."""
    sums, total = groups.weights(), corpus.weights().toarray()[0]
    sizes = np.repeat(groups.documents, np.diff(sums.indptr))
    contrast = sums.data / sizes - (total[sums.indices] - sums.data) / np.maximum(corpus.documents[0] - sizes, 1)
    return heaviest(
        Vectors(sums.indptr.astype(np.int64), sums.indices, contrast.round(12) + 0.0), k, terms.place_of_column
    )
