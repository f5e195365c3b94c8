"""The `keywords` job."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from tfidf_spark.core.group_sums import Adder, Groups
from tfidf_spark.core.keywords import SortedTerms, distinctive
from tfidf_spark.core.sharding import in_groups
from tfidf_spark.core.top_k import Ranking, heaviest
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.query.index import Index
from tfidf_spark.readers.columns import listed
from tfidf_spark.spark.cluster import Cluster, Shared
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.schemas import conform
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors
from tfidf_spark.text.arrays import arrow_column, single_chunk
from tfidf_spark.tuning import Tuning

# Weights hardly compress, and no file's range of terms or weights would let a reader skip it.
_QUICK_TO_WRITE = {"compression": dict.fromkeys(["id", "rank", "term"], "snappy"), "write_statistics": ["id"]}


def keywords(index: Index, path: str, top: int, by: str | None, cluster: Cluster, tuning: Tuning) -> dict[str, Any]:
    output = Output.claim(path, "keywords")
    index.model.require_terms("`keywords`")
    if by is not None:
        schema = index.stored.schema
        if by not in schema.names or pa.types.is_nested(schema.field(by).type) or by in ("rank", "term", "weight"):
            raise UserError(
                f"--by {by}: the index keeps no plain column of that name, or the output has one already. "
                f"It keeps: {listed(schema.names[1:])}. Add one with `index --keep`."
            )
    with (
        index.reading(),
        output.staging() as workspace,
        cluster.sharing(SortedTerms.of(index.model)) as terms,
        cluster.progress.step("keywords"),
    ):
        if by is None:
            rows = _of_documents(index, top, terms, workspace, output, cluster)
        else:
            rows = _of_groups(index, top, by, terms, workspace, output, cluster, tuning)
    return {
        "output": output.location,
        "version": index.version,
        "documents": len(index),
        "rows": sum(rows),
        "notes": [],
    }


def _of_documents(
    index: Index, top: int, terms: Shared[SortedTerms], workspace: Workspace, output: Output, cluster: Cluster
) -> list[int]:
    folder, field = index.stored.folder, index.stored.schema.field("id")

    def task(item: tuple[int, Segment]) -> int:
        workspace.require_visible()
        number, segment = item
        tables = [
            _table("id", ids, heaviest(vectors, top, terms.value.place_of_column), terms.value)
            for vectors, ids in _labelled_vectors(segment, folder, field)
        ]
        workspace.write_parquet(output.part(number), pa.concat_tables(tables), **_QUICK_TO_WRITE)
        return sum(map(len, tables))

    return cluster.map(task, list(enumerate(index.stored.segments)))


def _of_groups(
    index: Index,
    top: int,
    by: str,
    terms: Shared[SortedTerms],
    workspace: Workspace,
    output: Output,
    cluster: Cluster,
    tuning: Tuning,
) -> list[int]:
    folder, field, columns = index.stored.folder, index.stored.schema.field(by), index.model.size
    entries = sum(segment.entries for segment in index.stored.segments)
    shards = math.ceil(entries / tuning.segment_entries) or 1
    tasks = in_groups(index.stored.segments, lambda segment: segment.entries + 1, entries / cluster.cores)

    def total(segments: list[Segment]) -> Groups | None:
        adder = Adder(columns)
        blocks = (Groups.of(vectors) for segment in segments for vectors in read_vectors(segment, folder))
        return adder.merged_stream((adder.merged([block]) for block in blocks), tuning.block_entries)

    def scatter(segments: list[Segment]) -> Iterator[tuple[int, Groups]]:
        adder = Adder(columns)
        for segment in segments:
            # A block shrinks while it is still in the cache, so a segment's vectors are never held whole.
            blocks = [adder.merged([Groups.of(*block)]) for block in _labelled_vectors(segment, folder, field)]
            yield from adder.merged_by_shard(blocks, shards)

    totals = [part for part in cluster.map(total, tasks) if part is not None]
    with cluster.sharing(Adder(columns).merged(totals)) as corpus:

        def gather(shard: int, parts: Iterable[Groups]) -> int:
            workspace.require_visible()
            groups = Adder(columns).merged_stream(parts, tuning.segment_entries)  # an even shard is merged just once
            if groups is None:
                return 0
            ranking = distinctive(groups, corpus.value, top, terms.value)
            workspace.write_parquet(output.part(shard), _table(by, groups.labels, ranking, terms.value))
            return len(ranking.rows)

        return cluster.exchange(scatter, tasks, gather, shards)


def _labelled_vectors(segment: Segment, folder: Folder, field: pa.Field) -> Iterator[tuple[Vectors, pa.Array]]:
    labels, row = single_chunk(conform(segment.read_rows(folder).columns, pa.schema([field]))[0]), 0
    for vectors in read_vectors(segment, folder):
        yield vectors, labels.slice(row, vectors.documents)
        row += vectors.documents


def _table(name: str, owners: pa.Array, ranking: Ranking, terms: SortedTerms) -> pa.Table:
    rows, ranks, _, weights = map(arrow_column, ranking)
    columns = [owners.take(rows), ranks, terms.at(ranking.numbers), weights]
    return pa.Table.from_arrays(columns, [name, "rank", "term", "weight"])
