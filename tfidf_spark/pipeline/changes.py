"""The `changes` job: the rows that a copy of an earlier version needs, as Parquet."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.executors.interface import Executor
from tfidf_spark.pipeline.compare import KINDS
from tfidf_spark.pipeline.job import Job
from tfidf_spark.query.changes import ChangeSet
from tfidf_spark.query.index import Index
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.segments import Segment
from tfidf_spark.work_sizes import WorkSizes


@dataclass(frozen=True)
class ChangesSummary:
    output: str
    since: int
    version: int
    version_id: str  # to give as --since next time
    model_id: str
    model_changed: bool
    counts: dict[str, int]
    notes: list[str]


def changes(index: Index, since: int | str, path: str, executor: Executor, sizes: WorkSizes) -> ChangesSummary:
    output, change_set = Output.claim(path, "changes"), ChangeSet.since(index.stored, since)
    with (
        index.reading(),
        output.staging() as workspace,
        executor.broadcast(change_set) as sent,
        executor.progress.step("changes"),
    ):

        def task(item: tuple[int, Segment]) -> Counter[str]:
            table = sent.value.live_rows(item[1])
            return _write(table, workspace, output.part(item[0])) if len(table) else Counter()

        written = Job(executor, workspace, sizes).map_writing(task, list(enumerate(index.stored.segments, 1)))
        rows = sum(written, _write(change_set.removed_rows(), workspace, output.part(0)))
    since, version_id = change_set.base, index.stored.manifest.version_id
    model_changed, counts = bool(since and change_set.changed is None), {kind: rows[kind] for kind in KINDS}
    notes = [f"The model has changed since version {since}, so every live id is listed."] if model_changed else []
    return ChangesSummary(
        output.location, since, index.version, version_id, index.model_id, model_changed, counts, notes
    )


def _write(table: pa.Table, workspace: Workspace, name: str) -> Counter[str]:
    plain = [column for column in table.column_names if column != "features"]
    workspace.write_parquet(name, table, compression=dict.fromkeys(plain, "snappy"), write_statistics=plain)
    return Counter({each["values"]: each["counts"] for each in pc.value_counts(table["change"]).to_pylist()})
