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
from tfidf_spark.store import layout
from tfidf_spark.store.csv_output import claim_table
from tfidf_spark.store.files import StoredFile, open_parquet_writer
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.kept_columns import plain_field
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors
from tfidf_spark.work_sizes import WorkSizes

# Terms and weights hardly compress, and no file's range of terms or weights would let a reader skip it.
_QUICK_TO_WRITE = {"compression": dict.fromkeys(["id", "rank"], "snappy"), "write_statistics": ["id"]}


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
    output = claim_table(path, "keywords", index.info["inputs"])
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
        rows = 0
        with (
            workspace.writing(output.part(number)) as file,
            open_parquet_writer(file.path, _schema(field), **_QUICK_TO_WRITE) as writer,
        ):
            for vectors, ids in _labelled_vectors(segment, folder, field):
                ranking = heaviest(vectors, top, terms.value.place_of_column)
                writer.write_table(_table(field, ids, ranking, terms.value))
                file.checksum_so_far()
                rows += len(ranking.rows)
        return rows

    return job.map_writing(task, list(enumerate(index.stored.segments)))


def _of_groups(job: Job, index: Index, top: int, by: str, terms: Broadcast[SortedTerms], output: Output) -> list[int]:
    executor, workspace, sizes = job.executor, job.workspace, job.sizes
    folder, field, columns = index.stored.folder, index.stored.schema.field(by), index.model.size
    entries = sum(segment.entries for segment in index.stored.segments)
    shards = math.ceil(entries / sizes.segment_entries) or 1
    tasks = in_groups(index.stored.segments, lambda segment: segment.entries + 1, entries / executor.cores)

    def scatter(segments: list[Segment]) -> Iterator[tuple[int, Groups]]:
        """One more shard gets the sums of all documents."""
        summer, totals = GroupSummer(columns), list[Groups]()
        for segment in segments:
            blocks = [summer.merged([Groups.of(*block)]) for block in _labelled_vectors(segment, folder, field)]
            parts = list(summer.merged_by_shard(blocks, shards))
            totals = [summer.merged([*totals, *(groups.without_labels() for _, groups in parts)])]
            yield from parts
        yield shards, totals[0]

    def gather(shard: int, parts: Iterable[Groups]) -> tuple[int, StoredFile | None]:
        workspace.require_visible()
        groups = GroupSummer(columns).merged_stream(parts, sizes.segment_entries)  # an even shard is merged just once
        return shard, workspace.write_arrow(layout.new_scratch_file(), groups.to_table()) if groups else None

    stored = {shard: file for shard, file in executor.shuffle(scatter, tasks, gather, shards + 1) if file}
    corpus = stored.pop(shards)

    def rank(item: tuple[int, StoredFile]) -> int:
        groups, whole = (Groups.from_table(file.read_arrow(workspace.folder)) for file in (item[1], corpus))
        ranking = distinctive(groups, whole, top, terms.value)
        workspace.write_parquet(output.part(item[0]), _table(field, groups.labels, ranking, terms.value))
        return len(ranking.rows)

    return job.map_writing(rank, list(stored.items()))


def _labelled_vectors(segment: Segment, folder: Folder, field: pa.Field) -> Iterator[tuple[Vectors, pa.Array]]:
    labels, row = single_chunk(segment.read_columns(folder, pa.schema([field]))[0]), 0
    for vectors in read_vectors(segment, folder):
        task_reached(row / segment.documents)
        yield vectors, labels.slice(row, vectors.documents)
        row += vectors.documents


def _schema(owner: pa.Field) -> pa.Schema:
    return pa.schema([owner, ("rank", pa.int32()), ("term", pa.large_string()), ("weight", pa.float64())])


def _table(owner: pa.Field, owners: pa.Array, ranking: Ranking, terms: SortedTerms) -> pa.Table:
    rows, ranks, _, weights = map(arrow_column, ranking)
    return pa.Table.from_arrays([owners.take(rows), ranks, terms.at(ranking.numbers), weights], schema=_schema(owner))
