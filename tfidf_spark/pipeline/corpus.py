"""Weighed segments as one table, with their rows numbered through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.executors.interface import Broadcast
from tfidf_spark.kernels.arrays import arrow_column, offsets_of
from tfidf_spark.kernels.csr import slice_rows, stack, take_rows
from tfidf_spark.kernels.hashing import MULTIPLIER, digests
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.value_keys import value_keys
from tfidf_spark.query.filters import Filter
from tfidf_spark.query.index import Index
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.kept_columns import in_type_of
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors


@dataclass(frozen=True)
class Corpus:
    folder: Folder
    segments: Sequence[Segment]
    schema: pa.Schema  # of the id and kept columns
    model: Broadcast[Model] | None = None  # weighs the counts anew, in place of the stored vectors
    filter: Filter | None = None  # the vectors of other rows are empty
    normalizes: bool = False

    @classmethod
    def of(cls, index: Index) -> "Corpus":
        """The index's rows, with their vectors scaled to unit length."""
        stored, is_unit = index.stored, index.settings.weighting == "tfidf" and index.settings.norm == "l2"
        return cls(stored.folder, stored.segments, stored.schema, normalizes=not is_unit)

    def __len__(self) -> int:
        return int(self._starts[-1])

    @property
    def cells(self) -> int:
        """A measure of its memory."""
        return sum(segment.entries + segment.documents for segment in self.segments)

    def edges(self, ranges: int) -> Array:
        """The bounds of at most so many ranges of rows, with about the same number of cells in each."""
        cells = offsets_of([segment.entries + segment.documents for segment in self.segments])
        return np.unique(np.interp(np.linspace(0, cells[-1], ranges + 1), cells, self._starts).astype(np.int64))

    def vectors(self, start: int, stop: int) -> Vectors:
        vectors = stack([block for overlap in self._overlaps(start, stop) for block in self._blocks(*overlap)])
        if self.filter:
            allowed = self.filter.flags(self.columns(np.arange(start, stop)))
            vectors = take_rows(vectors, allowed)._replace(indptr=offsets_of(np.diff(vectors.indptr) * allowed))
        return vectors.normalized() if self.normalizes else vectors

    def keys(self, start: int, stop: int, fields: Sequence[pa.Field], empty_is_null: bool) -> Array:
        """A hash of each row's values in these columns, taken in the fields' types."""
        keys = np.zeros(stop - start, np.uint64)
        if fields:
            table = self.columns(np.arange(start, stop))
            for field in fields:
                keys = keys * MULTIPLIER + digests(value_keys(in_type_of(table[field.name], field, empty_is_null)))
        return keys

    def columns(self, rows: Array) -> pa.Table:
        """The id and kept columns of these rows."""
        owners = np.searchsorted(self._starts[1:], rows, "right").astype(np.min_scalar_type(len(self.segments)))
        order = np.argsort(owners, kind="stable")
        grouped, tables, places = rows[order], [], np.empty_like(rows)
        for number, own in enumerate(np.split(grouped, np.searchsorted(grouped, self._starts[1:-1]))):
            if len(own) or not number:
                columns = self.segments[number].read_columns(self.folder, self.schema)
                tables.append(columns.take(arrow_column(own - self._starts[number])))
        places[order] = np.arange(len(rows))
        return pa.concat_tables(tables).take(arrow_column(places))

    @cached_property
    def _starts(self) -> Array:
        return offsets_of([segment.documents for segment in self.segments])

    def _blocks(self, segment: Segment, start: int, stop: int) -> Iterator[Vectors]:
        if not self.model:
            yield from read_vectors(segment, self.folder, start, stop)
            return
        columns, row = self.model.value.columns(segment.read_dictionary(self.folder).terms), 0
        for counts in segment.read_blocks(self.folder):
            first, row = row, row + counts.documents
            if start < row and first < stop:
                yield self.model.value.weigh(slice_rows(counts, max(start - first, 0), min(stop, row) - first), columns)

    def _overlaps(self, start: int, stop: int) -> Iterator[tuple[Segment, int, int]]:
        for segment, row in zip(self.segments, self._starts.tolist(), strict=False):
            if row < stop and start < row + segment.documents:
                yield segment, start - row, stop - row
