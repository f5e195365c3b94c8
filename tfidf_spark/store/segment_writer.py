"""Write one segment."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.arrays import cut_rows, flags_of
from tfidf_spark.kernels.csr import slice_rows
from tfidf_spark.kernels.hashing import MULTIPLIER, digests
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import from_arrow, from_strings
from tfidf_spark.sources.documents import Documents
from tfidf_spark.sources.values import own_copy, spelled
from tfidf_spark.store import layout
from tfidf_spark.store.count_blocks import COUNTS_SCHEMA, BlockEncoder
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.schemas import concatenate
from tfidf_spark.store.segments import ERASED, NULL_TEXT, Rows, Segment, SourceRange, encode_dictionary
from tfidf_spark.text.counting import Counts, TermCounter
from tfidf_spark.work_sizes import WorkSizes


class SegmentWriter:
    """Counts go to disk block by block. The rows and the dictionary follow when it is closed."""

    def __init__(self, workspace: Workspace, sizes: WorkSizes, open_files: contextlib.ExitStack) -> None:
        self.counter = TermCounter()
        self.widened = False
        self._workspace, self._sizes, self._open_files = workspace, sizes, open_files
        self._names = layout.new_segment()
        self._file = open_files.enter_context(workspace.writing(self._names["counts"]))
        self._writer = open_files.enter_context(pa.ipc.new_file(self._file.path, COUNTS_SCHEMA))
        self._block = BlockEncoder()
        self._rows: list[Rows] = []
        self._ranges: list[SourceRange] = []
        self._entries = self._row_bytes = 0

    def add_counts(self, counts: Counts) -> None:
        for start, stop in cut_rows(counts.indptr, self._sizes.block_entries):
            self._block.add(slice_rows(counts, start, stop))
            if self._block.entries + self._block.documents >= self._sizes.block_entries:
                self._write_block()
        self._entries += len(counts.terms)

    def add_rows(self, ranges: Iterable[SourceRange], rows: Iterable[Rows]) -> None:
        for each in ranges:
            if self._ranges and self._ranges[-1].source == each.source:
                each = each._replace(rows=self._ranges.pop().rows + each.rows)
            self._ranges.append(each)
        for batch in rows:
            self._rows.append(batch)
            self._row_bytes += batch.columns.nbytes + 12 * len(batch.digests)

    def is_full(self) -> bool:
        entries = self._entries + self._row_bytes // 12
        return entries >= self._sizes.segment_entries or self.counter.is_full(self._sizes.segment_terms)

    def close(self) -> Segment:
        self._write_block()
        self._open_files.close()
        rows = Rows(
            concatenate([batch.columns for batch in self._rows]),
            np.concatenate([batch.digests for batch in self._rows]),
            np.concatenate([batch.text_bytes for batch in self._rows]),
            None if self._rows[0].marks is None else pa.concat_tables(batch.marks for batch in self._rows),
        )
        schema, numbered = rows.columns.schema, self._ranges[0].numbered
        if numbered:
            rows = rows._replace(columns=rows.columns.set_column(0, "id", pa.nulls(len(rows.digests))))
        dictionary = encode_dictionary(self.counter.dictionary())
        return Segment(
            counts=self._file.stored,
            dictionary=self._workspace.write_arrow(self._names["dictionary"], dictionary),
            rows=self._workspace.write_arrow(self._names["rows"], rows.encode()),
            ranges=tuple(self._ranges),
            schema=schema.set(0, pa.field("id", pa.large_string())) if numbered else schema,
            widened=self.widened or any(batch.columns.schema != schema for batch in self._rows),
            id_range=_numbered_range(self._ranges) if numbered else _id_range(rows.columns["id"]),
            documents=len(rows.digests),
            entries=self._entries,
            null_texts=int(np.count_nonzero(rows.text_bytes == NULL_TEXT)),
            text_bytes=int(np.maximum(rows.text_bytes, 0).sum()),
            erased=int(np.count_nonzero(rows.text_bytes == ERASED)),
            tombstones=0 if rows.marks is None else pc.sum(rows.marks["deleted"]).as_py(),
        )

    def _write_block(self) -> None:
        if self._block.documents:
            self._writer.write_batch(self._block.take_block())
            self._file.checksum_so_far()


def rows_of(documents: Documents, text_digests: Array, text_bytes: Array) -> Rows:
    texts, ids, kept, marks = documents
    arrays = [own_copy(column) for column in (pa.nulls(len(texts)) if ids is None else ids, *kept.values())]
    columns = pa.Table.from_arrays(arrays, ["id", *kept])
    if texts.null_count:
        text_bytes[flags_of(texts.is_null())] = NULL_TEXT
    return Rows(
        columns,
        _with_kept(text_digests, columns),
        text_bytes,
        None if marks is None else pa.Table.from_batches([marks]),
    )


def _with_kept(hashes: Array, columns: pa.Table) -> Array:
    for column in columns.columns[1:]:
        values = column.combine_chunks()
        try:
            text = from_arrow(values if values.type in (pa.binary(), pa.large_binary()) else spelled(values))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            text = from_strings(map(repr, values.to_pylist()))
        hashes = hashes * MULTIPLIER + digests(text) + flags_of(values.is_null())
    return hashes


def _id_range(ids: pa.ChunkedArray) -> tuple[Any, Any] | None:
    if ids.null_count or not (pa.types.is_integer(ids.type) or ids.type == pa.large_string()):
        return None
    extremes = pc.min_max(ids)
    return extremes["min"].as_py(), extremes["max"].as_py()


def _numbered_range(ranges: list[SourceRange]) -> tuple[str, str]:
    return min(f"{each.source}:" for each in ranges), max(f"{each.source};" for each in ranges)
