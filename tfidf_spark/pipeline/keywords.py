"""The `keywords` job."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Broadcast, Executor
from tfidf_spark.kernels.arrays import arrow_column, single_chunk
from tfidf_spark.kernels.sharding import in_groups
from tfidf_spark.pipeline.job import Job
from tfidf_spark.progress import task_reached
from tfidf_spark.query.index import Index
from tfidf_spark.ranking.group_sums import Groups, GroupSummer
from tfidf_spark.ranking.keywords import SortedTerms, distinctive
from tfidf_spark.ranking.top_k import Ranking, heaviest
from tfidf_spark.store.csv_output import claim_table
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.schemas import conform, plain_field
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors
from tfidf_spark.work_sizes import WorkSizes

# Weights hardly compress, and no file's range of terms or weights would let a reader skip it.
_QUICK_TO_WRITE = {"compression": dict.fromkeys(["id", "rank", "term"], "snappy"), "write_statistics": ["id"]}


@dataclass(frozen=True)
class KeywordsSummary:
    output: str
    version: int
    documents: int
    rows: int
    notes: list[str]


def keywords(
    index: Index, path: str, top: int, by: str | None, executor: Executor, sizes: WorkSizes
) -> KeywordsSummary:
    output = claim_table(path, "keywords")
    index.model.require_terms("`keywords`")
    if by is not None and plain_field(index.stored.schema, by, "--by").name in ("rank", "term", "weight"):
        raise UserError(f"--by {by}: the output has a column of that name already. Rename the kept column.")
    with (
        index.reading(),
        output.staging() as workspace,
        executor.broadcast(SortedTerms.of(index.model)) as terms,
        executor.progress.step("keywords"),
    ):
        job = Job(executor, workspace, sizes)
        rows = (
            _of_documents(job, index, top, terms, output)
            if by is None
            else _of_groups(job, index, top, by, terms, output)
        )
    return KeywordsSummary(output.location, index.version, len(index), sum(rows), output.notes(sum(rows)))


def _of_documents(job: Job, index: Index, top: int, terms: Broadcast[SortedTerms], output: Output) -> list[int]:
    workspace = job.workspace
    folder, field = index.stored.folder, index.stored.schema.field("id")

    def task(item: tuple[int, Segment]) -> int:
        number, segment = item
        tables = [
            _table("id", ids, heaviest(vectors, top, terms.value.place_of_column), terms.value)
            for vectors, ids in _labelled_vectors(segment, folder, field)
        ]
        workspace.write_parquet(output.part(number), pa.concat_tables(tables), **_QUICK_TO_WRITE)
        return sum(map(len, tables))

    return job.map_writing(task, list(enumerate(index.stored.segments)))


def _of_groups(job: Job, index: Index, top: int, by: str, terms: Broadcast[SortedTerms], output: Output) -> list[int]:
    executor, workspace, sizes = job.executor, job.workspace, job.sizes
    folder, field, columns = index.stored.folder, index.stored.schema.field(by), index.model.size
    entries = sum(segment.entries for segment in index.stored.segments)
    shards = math.ceil(entries / sizes.segment_entries) or 1
    tasks = in_groups(index.stored.segments, lambda segment: segment.entries + 1, entries / executor.cores)

    def total(segments: list[Segment]) -> Groups | None:
        summer = GroupSummer(columns)
        blocks = (Groups.of(vectors) for segment in segments for vectors in read_vectors(segment, folder))
        return summer.merged_stream((summer.merged([block]) for block in blocks), sizes.block_entries)

    def scatter(segments: list[Segment]) -> Iterator[tuple[int, Groups]]:
        summer = GroupSummer(columns)
        for segment in segments:
            # A block shrinks while it is still in the cache, so a segment's vectors are never held whole.
            blocks = [summer.merged([Groups.of(*block)]) for block in _labelled_vectors(segment, folder, field)]
            yield from summer.merged_by_shard(blocks, shards)

    totals = [part for part in executor.map(total, tasks) if part is not None]
    with executor.broadcast(GroupSummer(columns).merged(totals)) as corpus:

        def gather(shard: int, parts: Iterable[Groups]) -> int:
            workspace.require_visible()
            groups = GroupSummer(columns).merged_stream(
                parts, sizes.segment_entries
            )  # an even shard is merged just once
            if groups is None:
                return 0
            ranking = distinctive(groups, corpus.value, top, terms.value)
            workspace.write_parquet(output.part(shard), _table(by, groups.labels, ranking, terms.value))
            return len(ranking.rows)

        return executor.shuffle(scatter, tasks, gather, shards)


def _labelled_vectors(segment: Segment, folder: Folder, field: pa.Field) -> Iterator[tuple[Vectors, pa.Array]]:
    labels, row = single_chunk(conform(segment.read_rows(folder).columns, pa.schema([field]))[0]), 0
    for vectors in read_vectors(segment, folder):
        task_reached(row / segment.documents)
        yield vectors, labels.slice(row, vectors.documents)
        row += vectors.documents


def _table(name: str, owners: pa.Array, ranking: Ranking, terms: SortedTerms) -> pa.Table:
    rows, ranks, _, weights = map(arrow_column, ranking)
    columns = [owners.take(rows), ranks, terms.at(ranking.numbers), weights]
    return pa.Table.from_arrays(columns, [name, "rank", "term", "weight"])
