"""The `similar` job: each task takes a range of rows and streams the index past it, block by block."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.postings import Searcher, build_postings
from tfidf_spark.core.sharding import in_groups
from tfidf_spark.core.top_k import Best
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.query.index import Index
from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.steps import Steps
from tfidf_spark.spark.transform import open_other_documents, vectorize
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.schemas import conform, output_schema
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors
from tfidf_spark.text.arrays import arrow_column, offsets_of
from tfidf_spark.text.jit import Array
from tfidf_spark.text.matrices import slice_rows, stack
from tfidf_spark.tuning import Tuning

_MOST_PLACES = 5_000_000  # rows times top, in one task


@dataclass(frozen=True)
class Corpus:
    """Weighed segments, with their rows numbered through."""

    folder: Folder
    segments: Sequence[Segment]
    unit_norm: bool

    @property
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


def similar(
    index: Index,
    path: str,
    to: Any,
    options: Mapping[str, Any],
    top: int,
    min_score: float,
    cluster: Cluster,
    tuning: Tuning,
) -> dict[str, Any]:
    """`to` holds other documents to match; with None, the index is matched with itself."""
    output = Output.claim(path, "similar")
    unit_norm = index.settings.weighting == "tfidf" and index.settings.norm == "l2"
    queries = targets = Corpus(index.stored.folder, index.stored.segments, unit_norm)
    other = None if to is None else open_other_documents(index, to, options, output, cluster)
    names = _column_names((other[1] if other else index.settings).keep, index.settings.keep)
    columns, top, notes = index.info["terms"], min(top, len(index)), list[str]()
    with index.reading(), output.staging() as workspace:
        if other:
            segments, notes = vectorize(index, *other, Steps(cluster, workspace, tuning), "vectors/{}.parquet".format)
            queries = Corpus(workspace.folder, segments, unit_norm)
        within = other is None

        def task(item: tuple[int, tuple[int, int]]) -> tuple[int, int]:
            workspace.require_visible()
            number, (start, stop) = item
            vectors, best = queries.vectors(start, stop), Best.empty(stop - start, top)
            for first, last in targets.blocks(tuning.segment_entries // 3):
                searcher = Searcher(build_postings(targets.vectors(first, last), columns))
                searcher.search(vectors, best, min_score, first, start if within else None)
            ranking = best.ranked()
            ours, theirs = queries.columns(ranking.rows + start).columns, targets.columns(ranking.numbers).columns
            ranks, scores = arrow_column(ranking.ranks), arrow_column(ranking.scores)
            table = pa.Table.from_arrays([ours[0], ranks, theirs[0], scores, *ours[1:], *theirs[1:]], names)
            workspace.write_parquet(output.part(number), table)
            return len(table), int(np.count_nonzero(ranking.ranks == 1))

        documents, entries = int(queries.starts[-1]), sum(segment.entries for segment in queries.segments)
        waves = math.ceil(max(3 * entries / tuning.segment_entries, documents * top / _MOST_PLACES) / cluster.cores)
        edges = np.unique(np.linspace(0, documents, waves * cluster.cores + 1).astype(np.int64)).tolist()
        with cluster.progress.step("similar"):
            results = cluster.map(task, list(enumerate(pairwise(edges))))
    rows, matched = map(sum, zip(*results, strict=True))
    counts = {"documents": documents, "rows": rows, "documents_without_match": documents - matched}
    return {"output": output.location, "version": index.version, **counts, "notes": notes}


def _column_names(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Kept columns whose names the output uses itself, such as `score`, get a prefix."""
    names = ["id", "rank", "neighbor_id", "score"]
    neighbors = [f"neighbor_{name}" for name in theirs]
    names += [f"kept_{name}" if name in names + neighbors else name for name in ours] + neighbors
    if len(set(names)) < len(names):
        raise UserError(f"The output would have two columns of one name: {', '.join(names)}. Rename a kept column.")
    return names
