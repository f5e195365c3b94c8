"""The count step: documents in, segments out."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from tfidf_spark.kernels.arrays import cut_rows
from tfidf_spark.kernels.csr import slice_rows, stack
from tfidf_spark.kernels.hashing import digests
from tfidf_spark.kernels.spans import from_arrow
from tfidf_spark.pipeline.job import Job
from tfidf_spark.pipeline.plan import Plan, StoredRows, TaskInput, cost_of
from tfidf_spark.progress import task_reached
from tfidf_spark.settings import Settings
from tfidf_spark.sources.documents import Documents, concatenate
from tfidf_spark.sources.interface import Batch, Source, Split
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.segment_writer import SegmentWriter, rows_of
from tfidf_spark.store.segments import Segment, SourceRange, number_rows
from tfidf_spark.text import token_lists
from tfidf_spark.text.analyzer import Analyzer, calls_python, lasting_analyzer
from tfidf_spark.text.chunks import CHUNK_BYTES, analysis_costs, chunks
from tfidf_spark.text.libraries import Libraries, installed_libraries
from tfidf_spark.text.scripts import sample_scripts
from tfidf_spark.work_sizes import WorkSizes

Reader = Callable[[Iterable[Split[Any]], Settings, Counter[str]], Iterator[Batch]]

_MOST_COST_AT_ONCE = 2**22


@dataclass
class Counted:
    """What count tasks report."""

    segments: list[Segment] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)
    scripts: Counter[str] = field(default_factory=Counter)
    bytes_read: int = 0


def count(job: Job, source: Source[Any], settings: Settings, plan: Plan, queries: bool = False) -> Counted:
    """The segments of the whole source, in order."""
    settings = replace(settings, vocabulary=None)  # it may be long, and counting does not use it
    task = partial(
        count_task, source.read_all, settings, installed_libraries(settings), job.workspace, job.sizes, queries
    )
    with job.executor.progress.step("count"):
        if source.partitions:
            reports = job.map_writing(task, source.partitions)
        else:
            tasks = [step for step in plan if not isinstance(step, Segment)]
            fresh = iter(job.map_writing(task, tasks, _holds_gil(tasks, settings, job.sizes)))
            reports = [Counted([step]) if isinstance(step, Segment) else next(fresh) for step in plan]
    return Counted(
        number_rows(segment for report in reports for segment in report.segments),
        sum((report.remarks for report in reports), Counter()),
        sum((report.scripts for report in reports), Counter()),
        sum(report.bytes_read for report in reports),
    )


def _holds_gil(tasks: list[list[TaskInput]], settings: Settings, sizes: WorkSizes) -> bool:
    """Analysis in Python is slow at any size, and a pattern may never return. Parsing must pay for the processes."""
    splits = [each for inputs in tasks for each in inputs if isinstance(each, Split)]
    parsed = sum(cost_of(split) for split in splits if split.part.is_parsed_by_python or settings.stemmer)
    return bool(splits) and (calls_python(settings) or parsed >= sizes.least_process_bytes)


def count_task(
    read: Reader,
    settings: Settings,
    libraries: Libraries,
    workspace: Workspace,
    sizes: WorkSizes,
    queries: bool,
    inputs: Iterable[TaskInput],
) -> Counted:
    expected_bytes = sum(map(cost_of, inputs)) if isinstance(inputs, Sequence) else 0
    with contextlib.ExitStack() as open_files:
        counter = _Counter(lasting_analyzer(settings, libraries), workspace, sizes, open_files, expected_bytes, queries)
        for is_stored, alike in groupby(inputs, lambda each: isinstance(each, StoredRows)):
            group: Iterable[Any] = alike
            if is_stored:
                for stored in group:
                    counter.add_stored(stored)
            else:
                for batch in read(group, settings, counter.report.remarks):
                    counter.add(*batch)
        counter.close_segment()
    return counter.report


class _Counter:
    """Counts documents in order, and starts another segment whenever one is full."""

    def __init__(
        self,
        analyzer: Analyzer,
        workspace: Workspace,
        sizes: WorkSizes,
        open_files: contextlib.ExitStack,
        expected_bytes: int,
        queries: bool,
    ) -> None:
        self.report = Counted()
        self._analyzer, self._workspace, self._sizes, self._open_files = analyzer, workspace, sizes, open_files
        self._expected_bytes, self._queries = expected_bytes, queries
        self._waiting: list[tuple[list[SourceRange], Documents]] = []  # small files are analyzed together
        self._waiting_bytes = 0
        self._segment: SegmentWriter | None = None

    def add(self, parts: list[str], documents: Documents) -> None:
        if self._waiting and documents.types != self._waiting[0][1].types:
            self._count_waiting()
        costs = analysis_costs(documents.texts, self._analyzer.ngram_range)
        for start, stop in cut_rows(costs, _MOST_COST_AT_ONCE):  # a segment can end only between batches
            batch = documents.slice(start, stop)
            rows = [(parts[0], stop - start)] if len(parts) == 1 else [(name, 1) for name in parts[start:stop]]
            self._waiting.append(([SourceRange(*each, batch.ids is None) for each in rows], batch))
            self._waiting_bytes += costs[stop] - costs[start] + 8 * (stop - start)
            self._waiting_bytes += sum(column.nbytes for column in batch.kept.values())
            if self._waiting_bytes >= min(CHUNK_BYTES, self._sizes.task_bytes):
                self._count_waiting()

    def add_stored(self, stored: StoredRows) -> None:
        """Carry documents over from an earlier segment, without their text."""
        task_reached()
        self._count_waiting()
        folder, old = self._workspace.folder, stored.segment.whole()
        terms, rows = from_arrow(old.read_dictionary(folder).terms), old.read_rows(folder)
        counts = stack(list(old.read_blocks(folder)))
        segment = self._open_segment()
        segment.add_counts(segment.counter.adopt(stack([slice_rows(counts, *span) for span in stored.spans]), terms))
        segment.widened |= old.widened
        segment.add_rows(stored.ranges, [rows.slice(*span) for span in stored.spans])
        self._close_if_full()

    def close_segment(self) -> None:
        self._count_waiting()
        if self._segment:
            self.report.segments.append(self._segment.close())
            self._segment = None

    def _count_waiting(self) -> None:
        if not self._waiting:
            return
        ranges, batches = zip(*self._waiting, strict=True)
        self._waiting, self._waiting_bytes = [], 0
        documents, segment = concatenate(batches), self._open_segment()
        if not self.report.scripts and documents.texts.type != token_lists.ENCODED:
            self.report.scripts = sample_scripts(documents.texts)
        hashes, lengths = [], []
        for chunk in chunks(documents.texts, self._analyzer.ngram_range):
            segment.add_counts(segment.counter.count(self._analyzer(chunk, self._queries)))
            hashes.append(digests(chunk))
            lengths.append((chunk.ends - chunk.starts).astype(np.int32))
            self.report.bytes_read += int(chunk.ends[-1] - chunk.starts[0])
            # Compression hides how much text is to come, so the share only approaches 1.
            task_reached(float(np.tanh(self.report.bytes_read / max(1.5 * self._expected_bytes, 1))))
        segment.add_rows(chain(*ranges), [rows_of(documents, np.concatenate(hashes), np.concatenate(lengths))])
        self._close_if_full()

    def _open_segment(self) -> SegmentWriter:
        self._segment = self._segment or SegmentWriter(self._workspace, self._sizes, self._open_files)
        return self._segment

    def _close_if_full(self) -> None:
        if self._segment and self._segment.is_full():
            self.close_segment()
