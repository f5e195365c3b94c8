"""The `similar` job: each task takes a range of rows and streams the index past it, block by block."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.kernels.arrays import arrow_column, cut_rows, offsets_of
from tfidf_spark.kernels.csr import slice_rows, stack
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import in_groups
from tfidf_spark.pipeline.inputs import open_source
from tfidf_spark.pipeline.job import Job
from tfidf_spark.pipeline.transform import settings_for_other_documents, vectorize
from tfidf_spark.progress import task_reached
from tfidf_spark.query.index import Index
from tfidf_spark.ranking.postings import Searcher, build_postings
from tfidf_spark.ranking.top_k import TopK
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.schemas import conform, output_schema
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors
from tfidf_spark.work_sizes import WorkSizes

_MOST_PLACES = 5_000_000  # rows times top, in one task
_ENTRIES_AT_ONCE = 2**15  # of queries, between two reports of progress


@dataclass(frozen=True)
class Corpus:
    """Weighed segments, with their rows numbered through."""

    folder: Folder
    segments: Sequence[Segment]
    unit_norm: bool

    @cached_property
    def starts(self) -> Array:
        return offsets_of([segment.documents for segment in self.segments])

    def vectors(self, start: int, stop: int) -> Vectors:
        parts = []
        for segment, row in zip(self.segments, self.starts.tolist(), strict=False):
            for block in read_vectors(segment, self.folder) if row < stop and start < row + segment.documents else ():
                if row < stop and start < row + block.documents:
                    parts.append(slice_rows(block, max(start - row, 0), min(stop - row, block.documents)))
                row += block.documents
        return stack(parts) if self.unit_norm else stack(parts).normalized()

    def blocks(self, entries: int) -> Iterator[tuple[int, int]]:
        row = 0
        for group in in_groups(self.segments, lambda segment: segment.entries + segment.documents, entries):
            yield row, (row := row + sum(segment.documents for segment in group))

    def columns(self, rows: Array) -> pa.Table:
        """The id and kept columns of these rows."""
        schema, starts = output_schema(segment.schema for segment in self.segments), self.starts
        distinct, places = np.unique(rows, return_inverse=True)
        tables = [schema.empty_table()]
        for number, members in enumerate(np.split(distinct, np.searchsorted(distinct, starts[1:-1]))):
            if len(members):
                columns = self.segments[number].read_rows(self.folder).columns
                tables.append(conform(columns.take(arrow_column(members - starts[number])), schema))
        return pa.concat_tables(tables).take(arrow_column(places))


@dataclass(frozen=True)
class SimilarSummary:
    output: str
    version: int
    documents: int
    rows: int
    documents_without_match: int
    notes: list[str]


def similar(
    index: Index,
    path: str,
    to: Any,
    options: Mapping[str, Any],
    top: int,
    min_score: float,
    executor: Executor,
    sizes: WorkSizes,
) -> SimilarSummary:
    """`to` holds other documents to match; with None, the index is matched with itself."""
    output = Output.claim(path, "similar")
    unit_norm = index.settings.weighting == "tfidf" and index.settings.norm == "l2"
    queries = targets = Corpus(index.stored.folder, index.stored.segments, unit_norm)
    settings = index.settings if to is None else settings_for_other_documents(index, options)
    other = None if to is None else open_source(to, settings, executor, sizes, [output.location, index.location])
    names = _column_names(settings.keep, index.settings.keep)
    columns, top, notes = index.info["terms"], min(top, len(index)), list[str]()
    with index.reading(), output.staging() as workspace:
        job, within = Job(executor, workspace, sizes), other is None
        if other:
            segments, notes = vectorize(job, index, other, settings, "vectors/{}.parquet".format)
            queries = Corpus(workspace.folder, segments, unit_norm)

        def task(item: tuple[int, tuple[int, int]]) -> tuple[int, int]:
            number, (start, stop) = item
            vectors, best = queries.vectors(start, stop), TopK.empty(stop - start, top)
            for first, last in targets.blocks(sizes.segment_entries // 3):
                searcher = Searcher(build_postings(targets.vectors(first, last), columns))
                for low, high in cut_rows(vectors.indptr, _ENTRIES_AT_ONCE):
                    task_reached((first + (last - first) * low / vectors.documents) / targets.starts[-1])
                    heaps = TopK(best.scores[low:high], best.numbers[low:high])
                    searcher.search(
                        slice_rows(vectors, low, high), heaps, min_score, first, start + low if within else None
                    )
            ranking = best.ranked()
            ours, theirs = queries.columns(ranking.rows + start).columns, targets.columns(ranking.numbers).columns
            ranks, scores = arrow_column(ranking.ranks), arrow_column(ranking.scores)
            table = pa.Table.from_arrays([ours[0], ranks, theirs[0], scores, *ours[1:], *theirs[1:]], names)
            workspace.write_parquet(output.part(number), table)
            return len(table), int(np.count_nonzero(ranking.ranks == 1))

        documents, entries = int(queries.starts[-1]), sum(segment.entries for segment in queries.segments)
        waves = math.ceil(max(3 * entries / sizes.segment_entries, documents * top / _MOST_PLACES) / executor.cores)
        edges = np.unique(np.linspace(0, documents, waves * executor.cores + 1).astype(np.int64)).tolist()
        with executor.progress.step("similar"):
            results = job.map_writing(task, list(enumerate(pairwise(edges))))
    rows, matched = map(sum, zip(*results, strict=True))
    return SimilarSummary(output.location, index.version, documents, rows, documents - matched, notes)


def _column_names(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Kept columns whose names the output uses itself, such as `score`, get a prefix."""
    names = ["id", "rank", "neighbor_id", "score"]
    neighbors = [f"neighbor_{name}" for name in theirs]
    names += [f"kept_{name}" if name in names + neighbors else name for name in ours] + neighbors
    if len(set(names)) < len(names):
        raise UserError(f"The output would have two columns of one name: {', '.join(names)}. Rename a kept column.")
    return names
