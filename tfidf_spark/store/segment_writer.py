"""The count step: documents in, segments out."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.readers.documents import Documents, read_split
from tfidf_spark.readers.splits import Split
from tfidf_spark.readers.values import spelled
from tfidf_spark.settings import Settings
from tfidf_spark.store import layout
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.planning import Part, StoredRows
from tfidf_spark.store.schemas import concatenate
from tfidf_spark.store.segments import COUNTS_SCHEMA, Piece, Rows, Segment, encode_block, encode_dictionary
from tfidf_spark.text.analyzer import Analyzer, lasting_analyzer
from tfidf_spark.text.arrays import cut_rows
from tfidf_spark.text.chunks import CHUNK_BYTES, analysis_costs, chunks
from tfidf_spark.text.counting import Counts, TermCounter
from tfidf_spark.text.hashing import digests
from tfidf_spark.text.jit import Array
from tfidf_spark.text.libraries import Libraries
from tfidf_spark.text.matrices import slice_rows, stack
from tfidf_spark.text.scripts import sample_scripts
from tfidf_spark.text.spans import from_arrow, from_strings
from tfidf_spark.tuning import Tuning

_MOST_COST_AT_ONCE = 2**22
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Counted:
    """What count tasks report."""

    segments: list[Segment] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)
    scripts: Counter[str] = field(default_factory=Counter)
    bytes_read: int = 0

    @classmethod
    def total(cls, reports: Iterable["Counted"]) -> "Counted":
        total = cls()
        for report in reports:
            total.segments += report.segments
            total.remarks += report.remarks
            total.scripts += report.scripts
            total.bytes_read += report.bytes_read
        return total


def count_parts(
    parts: Iterable[Part], workspace: Workspace, settings: Settings, libraries: Libraries, tuning: Tuning
) -> Counted:
    with segment_writer(workspace, settings, libraries, tuning) as writer:
        for part in parts:
            if isinstance(part, Split):
                for documents in read_split(part, settings, writer.report.remarks):
                    writer.add(part.file.name, documents)
            else:
                writer.add_stored(part)
    return writer.report


@contextlib.contextmanager
def segment_writer(
    workspace: Workspace, settings: Settings, libraries: Libraries, tuning: Tuning
) -> Iterator["SegmentWriter"]:
    with contextlib.ExitStack() as open_files:
        writer = SegmentWriter(workspace, lasting_analyzer(settings, libraries), tuning, open_files)
        yield writer
        writer.close_segment()


class SegmentWriter:
    """Writes documents in order, and starts another segment whenever one is full."""

    def __init__(
        self, workspace: Workspace, analyzer: Analyzer, tuning: Tuning, open_files: contextlib.ExitStack
    ) -> None:
        self.report = Counted()
        self._workspace, self._tuning, self._open_files = workspace, tuning, open_files
        self._analyzer = analyzer
        self._waiting: list[tuple[Piece, Documents]] = []  # small files are analyzed together
        self._waiting_bytes = 0
        self._segment: _OpenSegment | None = None

    def add(self, source: str, documents: Documents) -> None:
        if self._waiting and _types(documents) != _types(self._waiting[0][1]):
            self._count_waiting()
        costs = analysis_costs(documents.texts, self._analyzer.ngram_range)
        for start, stop in cut_rows(costs, _MOST_COST_AT_ONCE):  # a segment can end only between batches
            batch = documents.slice(start, stop)
            self._waiting.append((Piece(source, stop - start, batch.ids is None), batch))
            self._waiting_bytes += costs[stop] - costs[start] + 8 * (stop - start)
            self._waiting_bytes += sum(column.nbytes for column in batch.kept.values())
            if self._waiting_bytes >= min(CHUNK_BYTES, self._tuning.task_bytes):
                self._count_waiting()

    def add_stored(self, stored: StoredRows) -> None:
        """Carry documents over from an earlier segment, without their text."""
        self._count_waiting()
        folder, old = self._workspace.folder, stored.segment
        terms, rows = from_arrow(old.read_dictionary(folder).terms), old.read_rows(folder)
        counts = stack(list(old.read_blocks(folder)))
        segment = self._open_segment()
        segment.add_counts(segment.counter.adopt(stack([slice_rows(counts, *span) for span in stored.spans]), terms))
        segment.widened |= old.widened
        segment.add_rows(stored.pieces, [rows.slice(*span) for span in stored.spans])
        self._close_if_full()

    def close_segment(self) -> None:
        self._count_waiting()
        if self._segment:
            self.report.segments.append(self._segment.close())
            self._segment = None

    def _count_waiting(self) -> None:
        if not self._waiting:
            return
        pieces, batches = zip(*self._waiting, strict=True)
        self._waiting, self._waiting_bytes = [], 0
        texts, columns = _concatenate(batches)
        if not self.report.scripts:
            self.report.scripts = sample_scripts(texts)
        segment = self._open_segment()
        hashes, lengths = [], []
        for chunk in chunks(texts, self._analyzer.ngram_range):
            segment.add_counts(segment.counter.count(self._analyzer(chunk)))
            hashes.append(digests(chunk))
            lengths.append((chunk.ends - chunk.starts).astype(np.int32))
        rows = Rows(columns, _with_kept(np.concatenate(hashes), columns), np.concatenate(lengths))
        self.report.bytes_read += int(rows.text_bytes.sum())
        if texts.null_count:
            rows.text_bytes[np.asarray(texts.is_null())] = -1
        segment.add_rows(pieces, [rows])
        self._close_if_full()

    def _open_segment(self) -> "_OpenSegment":
        self._segment = self._segment or _OpenSegment(self._workspace, self._tuning, self._open_files)
        return self._segment

    def _close_if_full(self) -> None:
        if self._segment and self._segment.is_full():
            self.close_segment()


class _OpenSegment:
    def __init__(self, workspace: Workspace, tuning: Tuning, open_files: contextlib.ExitStack) -> None:
        self.counter = TermCounter()
        self.widened = False
        self._workspace, self._tuning, self._open_files = workspace, tuning, open_files
        self._names = layout.new_segment()
        self._written: list[StoredFile] = []
        path = open_files.enter_context(workspace.writing(self._names["counts"], self._written))
        self._writer = open_files.enter_context(pa.ipc.new_file(path, COUNTS_SCHEMA))
        self._block: list[Counts] = []
        self._rows: list[Rows] = []
        self._pieces: list[Piece] = []
        self._entries = self._block_entries = self._row_bytes = 0

    def add_counts(self, counts: Counts) -> None:
        for start, stop in cut_rows(counts.rows, self._tuning.block_entries):
            self._block.append(slice_rows(counts, start, stop))
            self._block_entries += len(self._block[-1].terms) + stop - start
            if self._block_entries >= self._tuning.block_entries:
                self._write_block()
        self._entries += len(counts.terms)

    def add_rows(self, pieces: Iterable[Piece], rows: Iterable[Rows]) -> None:
        for piece in pieces:
            if self._pieces and self._pieces[-1].source == piece.source:
                piece = piece._replace(rows=self._pieces.pop().rows + piece.rows)
            self._pieces.append(piece)
        for batch in rows:
            self._rows.append(batch)
            self._row_bytes += batch.columns.nbytes + 12 * len(batch.digests)

    def is_full(self) -> bool:
        entries = self._entries + self._row_bytes // 12
        return entries >= self._tuning.segment_entries or self.counter.is_full(self._tuning.segment_terms)

    def close(self) -> Segment:
        self._write_block()
        self._open_files.close()
        rows = Rows(
            concatenate([batch.columns for batch in self._rows]),
            np.concatenate([batch.digests for batch in self._rows]),
            np.concatenate([batch.text_bytes for batch in self._rows]),
        )
        schema, numbered = rows.columns.schema, self._pieces[0].numbered
        if numbered:
            rows = rows._replace(columns=rows.columns.set_column(0, "id", pa.nulls(len(rows.digests))))
        dictionary = encode_dictionary(self.counter.dictionary())
        return Segment(
            counts=self._written[0],
            dictionary=self._workspace.write_arrow(self._names["dictionary"], dictionary),
            rows=self._workspace.write_arrow(self._names["rows"], rows.encode()),
            pieces=tuple(self._pieces),
            schema=schema.set(0, pa.field("id", pa.large_string())) if numbered else schema,
            widened=self.widened or any(batch.columns.schema != schema for batch in self._rows),
            id_range=_numbered_range(self._pieces) if numbered else _id_range(rows.columns["id"]),
            documents=len(rows.digests),
            entries=self._entries,
            null_texts=int((rows.text_bytes < 0).sum()),
            text_bytes=int(np.maximum(rows.text_bytes, 0).sum()),
        )

    def _write_block(self) -> None:
        if self._block:
            self._writer.write_batch(encode_block(stack(self._block)))
            self._block, self._block_entries = [], 0


def _types(documents: Documents) -> list[pa.DataType | None]:
    return [None if column is None else column.type for column in (documents.ids, *documents.kept.values())]


def _concatenate(batches: tuple[Documents, ...]) -> tuple[pa.Array, pa.Table]:
    """The texts, and the id and kept columns, of batches with the same types."""
    first = batches[0]
    texts = first.texts if len(batches) == 1 else pa.concat_arrays([batch.texts for batch in batches])
    ids = pa.nulls(len(texts)) if first.ids is None else pa.concat_arrays([batch.ids for batch in batches])
    kept = [pa.concat_arrays([batch.kept[name] for batch in batches]) for name in first.kept]
    return texts, pa.Table.from_arrays([ids, *kept], ["id", *first.kept])


def _with_kept(hashes: Array, columns: pa.Table) -> Array:
    for column in columns.columns[1:]:
        values = column.combine_chunks()
        try:
            text = from_arrow(values if values.type in (pa.binary(), pa.large_binary()) else spelled(values))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            text = from_strings(map(repr, values.to_pylist()))
        hashes = hashes * _ODD + digests(text) + np.asarray(values.is_null())
    return hashes


def _id_range(ids: pa.ChunkedArray) -> tuple[Any, Any] | None:
    if ids.null_count or not (pa.types.is_integer(ids.type) or ids.type == pa.large_string()):
        return None
    extremes = pc.min_max(ids)
    return extremes["min"].as_py(), extremes["max"].as_py()


def _numbered_range(pieces: list[Piece]) -> tuple[str, str]:
    return min(f"{piece.source}:" for piece in pieces), max(f"{piece.source};" for piece in pieces)
