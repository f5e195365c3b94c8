"""The `keywords` job."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.keywords import SortedTerms, Sums, distinctive
from tfidf_spark.core.sharding import deal, in_groups
from tfidf_spark.core.top_k import Ranking, heaviest
from tfidf_spark.core.value_keys import value_keys
from tfidf_spark.errors import UserError
from tfidf_spark.query.index import Index
from tfidf_spark.readers.columns import listed
from tfidf_spark.spark.cluster import Cluster, Shared
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.schemas import conform
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.vectors import read_vectors
from tfidf_spark.text.arrays import arrow_column
from tfidf_spark.text.hashing import digests
from tfidf_spark.text.jit import Array
from tfidf_spark.text.matrices import stack
from tfidf_spark.text.term_table import TermTable
from tfidf_spark.tuning import Tuning

Groups = tuple[pa.Array, Sums]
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
    folder, schema = index.stored.folder, pa.schema([index.stored.schema.field("id")])

    def task(item: tuple[int, Segment]) -> int:
        workspace.require_visible()
        number, segment = item
        ids, tables, row = conform(segment.read_rows(folder).columns, schema), [], 0
        for vectors in read_vectors(segment, folder):
            ranking = heaviest(vectors, top, terms.value.place_of_column)
            tables.append(_table(ids.slice(row, vectors.documents), ranking, terms.value))
            row += vectors.documents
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
    folder, schema, columns = index.stored.folder, pa.schema([index.stored.schema.field(by)]), index.model.size
    entries = sum(segment.entries for segment in index.stored.segments)
    shards = math.ceil(entries / tuning.segment_entries) or 1
    tasks = in_groups(index.stored.segments, lambda segment: segment.entries + 1, entries / cluster.cores)

    def total(segments: list[Segment]) -> Sums:
        parts = (Sums.of(stack(list(read_vectors(segment, folder))), columns) for segment in segments)
        return reduce(lambda one, other: Sums.stacked([one, other]).grouped(), parts)

    def scatter(segments: list[Segment]) -> Iterator[tuple[int, Groups]]:
        for segment in segments:
            labels, groups = _distinct(conform(segment.read_rows(folder).columns, schema)[by].combine_chunks())
            sums = Sums.of(stack(list(read_vectors(segment, folder))), columns, groups)
            for shard, members in deal(digests(value_keys(labels)), shards):
                yield shard, (labels.take(arrow_column(members)), sums.take(members))

    with cluster.sharing(Sums.stacked(cluster.map(total, tasks)).grouped()) as corpus:

        def gather(shard: int, parts: Iterable[Groups]) -> int:
            workspace.require_visible()
            held: list[Groups] = []
            for part in parts:
                held.append(part)
                if sum(sums.matrix.nnz for _, sums in held) > 2 * held[0][1].matrix.nnz + tuning.block_entries:
                    held = [_merged(held)]
            if not held:
                return 0
            labels, sums = _merged(held)
            ranking = distinctive(sums, corpus.value, top, terms.value)
            workspace.write_parquet(
                output.part(shard), _table(pa.Table.from_arrays([labels], [by]), ranking, terms.value)
            )
            return len(ranking.rows)

        return cluster.exchange(scatter, tasks, gather, shards)


def _merged(parts: list[Groups]) -> Groups:
    labels, groups = _distinct(pa.concat_arrays([labels for labels, _ in parts]))
    return labels, Sums.stacked([sums for _, sums in parts]).grouped(groups)


def _distinct(labels: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct labels, and each label's position among them."""
    groups = TermTable().add(value_keys(labels))
    return labels.take(arrow_column(np.unique(groups, return_index=True)[1])), groups


def _table(owners: pa.Table, ranking: Ranking, terms: SortedTerms) -> pa.Table:
    rows, ranks, _, weights = map(arrow_column, ranking)
    columns = [owners.column(0).take(rows), ranks, terms.at(ranking.numbers), weights]
    return pa.Table.from_arrays(columns, [*owners.column_names, "rank", "term", "weight"])
