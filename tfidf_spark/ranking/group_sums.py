"""Sum the vectors of the documents that share a label.

Weights are summed as integers, so that no partitioning can change a sum and with it a tie. One int64 has too few bits
for both range and precision, so a sum is a pair: the whole multiples of 2^-20, and the remainder in units of 2^-50.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.arrays import arrow_column, grown, numpy_column, offsets_of, single_chunk
from tfidf_spark.kernels.csr import stack
from tfidf_spark.kernels.hashing import digests
from tfidf_spark.kernels.jit import Array, ahead, kernel, prefetch
from tfidf_spark.kernels.sharding import partition_by_hash
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.kernels.value_keys import value_keys

_COARSE, _FINE = 2.0**20, 2.0**30


class Sums(NamedTuple):
    """A CSR matrix of pairs. The columns of a row are distinct and in no order."""

    indptr: Array
    columns: Array
    pairs: Array

    def weights(self) -> Array:
        weights: Array = (self.pairs[:, 0] + self.pairs[:, 1] / _FINE) / _COARSE
        return weights


class Groups(NamedTuple):
    """For each group its label, the number of its documents, and their summed weights."""

    labels: pa.Array
    documents: Array
    sums: Sums

    @classmethod
    def of(cls, vectors: Vectors, labels: pa.Array) -> "Groups":
        """A group for each document."""
        pairs = np.empty((len(vectors.weights), 2), np.int64)
        _to_pairs(vectors.weights, pairs)
        return cls(labels, np.ones(vectors.documents, np.int64), Sums(vectors.indptr, vectors.columns, pairs))

    @classmethod
    def from_table(cls, table: pa.Table) -> "Groups":
        labels, documents, columns, pairs = map(single_chunk, table.columns)
        sums = Sums(
            numpy_column(columns.offsets), numpy_column(columns.values), numpy_column(pairs.values).reshape(-1, 2)
        )
        return cls(labels, numpy_column(documents), sums)

    def to_table(self) -> pa.Table:
        indptr, columns, pairs = self.sums
        lists = [
            pa.LargeListArray.from_arrays(*map(arrow_column, each))
            for each in [(indptr, columns), (2 * indptr, pairs.ravel())]
        ]
        return pa.Table.from_arrays(
            [self.labels, arrow_column(self.documents), *lists], ["label", "documents", "columns", "pairs"]
        )

    def without_labels(self) -> "Groups":
        """So that they merge into one."""
        return self._replace(labels=arrow_column(np.zeros(len(self.documents), np.int8)))

    @property
    def cells(self) -> int:
        """A measure of its memory."""
        return len(self.documents) + len(self.sums.columns)


class GroupSummer:
    """Merges the groups that have the same label. For one thread at a time."""

    def __init__(self, columns: int) -> None:
        self._by_column = np.zeros((columns, 2), np.int64)
        self._columns, self._pairs = np.zeros(0, np.int32), np.zeros((0, 2), np.int64)

    def merged(self, parts: list[Groups]) -> Groups:
        """One group for each label."""
        return next(self.merged_by_shard(parts, 1))[1]

    def merged_stream(self, parts: Iterable[Groups], slack: int) -> Groups | None:
        """Merges whenever the waiting cells pass twice the last result plus `slack`. None if no part comes."""
        held: list[Groups] = []
        waiting = 0
        for part in parts:
            held.append(part)
            waiting += part.cells
            if waiting > 2 * held[0].cells + slack:
                held = [self.merged(held)]
                waiting = held[0].cells
        return self.merged(held) if held else None

    def merged_by_shard(self, parts: list[Groups], shards: int) -> Iterator[tuple[int, Groups]]:
        """A label always falls to the same shard."""
        labels, sums = pa.concat_arrays([part.labels for part in parts]), stack([part.sums for part in parts])
        members, edges = _rows_by_label(labels)
        distinct = labels.take(arrow_column(members[edges[:-1]]))
        documents = np.add.reduceat(np.concatenate([part.documents for part in parts])[members], edges[:-1])
        self._columns, self._pairs = (grown(array, len(sums.columns) + 1) for array in (self._columns, self._pairs))
        for shard, groups in partition_by_hash(digests(value_keys(distinct)), shards):
            indptr = np.zeros(len(groups) + 1, np.int64)
            _sum_groups(*sums, members, edges, groups, self._by_column, indptr, self._columns, self._pairs)
            summed = Sums(indptr, self._columns[: indptr[-1]].copy(), self._pairs[: indptr[-1]].copy())
            yield shard, Groups(distinct.take(arrow_column(groups)), documents[groups], summed)


def _rows_by_label(labels: pa.Array) -> tuple[Array, Array]:
    """Group g, in order of first appearance, is the rows members[edges[g]:edges[g + 1]]."""
    groups = TermTable().add(value_keys(labels))
    return np.argsort(groups, kind="stable"), offsets_of(np.bincount(groups))


@kernel
def _to_pairs(weights: Array, pairs: Array) -> None:
    for i in range(len(weights)):
        scaled = weights[i] * _COARSE
        pairs[i, 0], pairs[i, 1] = int(scaled), int(np.rint((scaled - np.trunc(scaled)) * _FINE))


@kernel
def _sum_groups(
    indptr: Array, columns: Array, pairs: Array, members: Array, edges: Array, groups: Array, by_column: Array,
    out_indptr: Array, out_columns: Array, out_pairs: Array,
) -> None:  # fmt: skip
    """`by_column` is all zeros between groups. Weights are positive, so zeros mark a column as new to the group.

    Each column is written to `out_columns` before that is known, so it needs one spare place.
    """
    end = 0
    for place, group in enumerate(groups):
        for row in members[edges[group] : edges[group + 1]]:
            for entry in range(indptr[row], indptr[row + 1]):
                prefetch(by_column, 2 * ahead(columns, entry))
                column = np.uint64(columns[np.uint64(entry)])
                out_columns[np.uint64(end)] = column
                end += (by_column[column, 0] | by_column[column, 1]) == 0
                by_column[column, 0] += pairs[np.uint64(entry), 0]
                by_column[column, 1] += pairs[np.uint64(entry), 1]
        for entry in range(out_indptr[place], end):
            column = np.uint64(out_columns[entry])
            out_pairs[entry, 0], out_pairs[entry, 1] = by_column[column, 0], by_column[column, 1]
            by_column[column, 0] = by_column[column, 1] = 0
        out_indptr[place + 1] = end
