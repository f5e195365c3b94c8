"""The `duplicates` job. Tasks report only the pairs that join two groups, so the others need never fit anywhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.kernels.arrays import arrow_column
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import in_groups
from tfidf_spark.pipeline.bands import BandPair, JoinPlan, plan_join
from tfidf_spark.pipeline.corpus import Corpus
from tfidf_spark.pipeline.job import Job
from tfidf_spark.query.index import Index
from tfidf_spark.ranking.components import roots_of, unite_all
from tfidf_spark.store.csv_output import claim_table
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.kept_columns import free_name, plain_field
from tfidf_spark.store.outputs import Output
from tfidf_spark.work_sizes import WorkSizes

_NAMES = ("id", "group_id", "size")


@dataclass(frozen=True)
class DuplicatesSummary:
    output: str
    version: int
    documents: int
    rows: int
    groups: int
    largest_group: int
    notes: list[str]


class _Groups(NamedTuple):
    """An entry for each row that has a duplicate: by group, and then by row."""

    rows: Array
    first_rows: Array
    sizes: Array


def duplicates(
    index: Index, path: str, min_score: float, within: Sequence[str], executor: Executor, sizes: WorkSizes
) -> DuplicatesSummary:
    if not 0 < min_score <= 1:
        raise UserError(f"--min-score must be above 0 and at most 1; got {min_score}.")
    fields = [plain_field(index.stored.schema, name, "--within") for name in within]
    output = claim_table(path, "duplicates", index.info["inputs"])
    with index.reading(), output.staging() as workspace:
        job, corpus = Job(executor, workspace, sizes), Corpus.of(index)
        plan = plan_join(job, index.model, corpus, None, fields, float(min_score))
        groups = _groups(_connect(job, plan, len(corpus)))
        _write(job, corpus, groups, output)
    rows, count = len(groups.rows), int(np.count_nonzero(groups.rows == groups.first_rows))
    largest = int(groups.sizes.max(initial=0))
    notes = output.notes(rows)
    if repeats := index.info["repeated_ids"]:
        notes.append(f"{repeats:,} rows repeat an earlier id, so an id may stand for several rows. See --upsert.")
    return DuplicatesSummary(output.location, index.version, len(corpus), rows, count, largest, notes)


def _connect(job: Job, plan: JoinPlan, documents: int) -> Array:
    """The first row of each row's group."""
    workspace, joiner = job.workspace, plan.joiner

    def first_round(pair: BandPair) -> tuple[StoredFile, Array]:
        join = joiner(pair)
        parents = np.arange(join.query_count)
        join.connect(parents)
        roots = np.repeat(join.first_rows[roots_of(parents)], np.diff(join.member_indptr))
        return workspace.write_arrays({"roots": parents}), np.stack([join.members, roots])[:, join.members != roots]

    def second_round(item: tuple[BandPair, list[StoredFile]]) -> Array:
        join, (ours, theirs) = joiner(item[0]), (file.read_arrays(workspace.folder)["roots"] for file in item[1])
        edges: Array = join.first_rows[join.connect(np.concatenate([ours, theirs + join.query_count]))]
        return edges

    parents, known = np.arange(documents), {}
    with job.executor.progress.step("duplicates"):
        for pair, (roots, edges) in zip(plan.first_round, job.map_writing(first_round, plan.first_round), strict=True):
            known[pair.queries] = roots
            unite_all(parents, edges)
    # However many pairs of bands there are, the driver holds the edges of only a few times the corpus.
    items = [(pair, [known[band] for band in pair.bands]) for pair in plan.second_round]
    for batch in in_groups(items, lambda _: 1, max(4 * len(known), 16 * job.executor.cores)):
        with job.executor.progress.step("duplicates"):
            for edges in job.executor.map(second_round, batch):
                unite_all(parents, edges)
    return roots_of(parents)


def _groups(roots: Array) -> _Groups:
    sizes = np.bincount(roots)
    rows = np.flatnonzero(sizes[roots] > 1)
    rows = rows[np.argsort(roots[rows], kind="stable")]
    return _Groups(rows, roots[rows], sizes[roots[rows]])


def _write(job: Job, corpus: Corpus, groups: _Groups, output: Output) -> None:
    workspace, kept = job.workspace, corpus.schema.names[1:]
    names = [*_NAMES, *(free_name(name, _NAMES, kept) for name in kept)]

    def task(item: tuple[int, _Groups]) -> None:
        number, (rows, first_rows, sizes) = item
        both = corpus.columns(np.concatenate([rows, first_rows]))
        id, *others = both.slice(0, len(rows)).columns
        columns = [id, both["id"].slice(len(rows)), arrow_column(sizes), *others]
        workspace.write_parquet(output.part(number), pa.Table.from_arrays(columns, names))

    parts = math.ceil(8 * len(groups.rows) / job.sizes.matches) or 1
    job.map_writing(task, list(enumerate(map(_Groups, *(np.array_split(array, parts) for array in groups)))))
