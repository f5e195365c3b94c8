"""Build an index, or bring it up to date. A first build is an update of nothing."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from tfidf_spark.errors import DamagedFileError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.pipeline.commit import commit, store_model
from tfidf_spark.pipeline.compare import compare
from tfidf_spark.pipeline.count import count
from tfidf_spark.pipeline.inputs import open_source
from tfidf_spark.pipeline.job import Job
from tfidf_spark.pipeline.live_rows import RevivedRowsError, select_live_rows
from tfidf_spark.pipeline.new_documents import figures_by_part
from tfidf_spark.pipeline.notes import notes_on_input
from tfidf_spark.pipeline.outcome import Outcome
from tfidf_spark.pipeline.plan import plan
from tfidf_spark.pipeline.reduce import frozen_model, reduce_segments
from tfidf_spark.pipeline.request import BuildRequest, open_base, resolve_settings
from tfidf_spark.pipeline.reuse import ReusePlan
from tfidf_spark.pipeline.weigh import weigh
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.transaction import Transaction, tidy, transaction
from tfidf_spark.store.version import Version, adopt_vectors
from tfidf_spark.work_sizes import WorkSizes


@dataclass(frozen=True)
class BuildSummary:
    version: Version
    committed: bool
    bytes_read: int
    files_read: int
    files_reused: int
    files_left_out: list[str]
    changed_options: list[str]
    notes: list[str]
    seconds: dict[str, float]
    elapsed: float

    def describe(self) -> dict[str, Any]:
        """As `index --json` prints it."""
        own = {name: value for name, value in vars(self).items() if name != "version"}
        manifest, folder = self.version.manifest, self.version.folder
        return (manifest.describe(folder) if self.committed else manifest.describe_idle_run(folder)) | own


def _five_steps(reuse: ReusePlan, job: Job, run: Transaction) -> tuple[Manifest, Outcome]:
    source, settings, base, purge = reuse.source, reuse.settings, reuse.base, reuse.request.purge

    # 1. Count: tasks tokenize what has changed into segments of raw counts, in which dead rows are then masked.
    counted = count(job, source, settings, plan(job, source, settings, reuse.reusable, reuse.earlier or []))
    segments = select_live_rows(job, source, settings, counted.segments, purge)
    reuse.refuse_shrinking(sum(segment.documents for segment in segments))
    baseline = reuse.baseline(segments)
    with job.executor.meanwhile(partial(compare, job, baseline, segments, not purge, reuse.is_reanalyzed)) as changes:
        # 2. Reduce: the segments' document frequencies become the vocabulary and the IDF.
        frozen = base.model if base and settings.freeze else None
        model = frozen_model(job, frozen, segments, purge) if frozen else reduce_segments(job, segments, settings)

        # 3. Broadcast the model, and 4. weigh: tasks write the vectors that are not there already.
        with job.executor.meanwhile(partial(store_model, reuse, model, job.workspace)) as stored_model:
            segments = weigh(job, adopt_vectors(job.workspace, reuse.keep_valid_vectors(segments, model)), model)

    # 5. Commit: one manifest makes the version exist.
    new = figures_by_part(job, reuse.fresh(segments) if baseline else [], changes.result(), model)
    outcome = Outcome(counted, segments, model, *stored_model.result(), bool(baseline), changes.result(), new)
    return commit(run, outcome, reuse, job.executor.progress.seconds), outcome


def build(request: BuildRequest, executor: Executor, sizes: WorkSizes) -> BuildSummary:
    started = time.perf_counter()
    repository = Repository.at(request.output)
    base = open_base(repository, request)
    settings = resolve_settings(base, request)
    source = open_source(request.inputs, settings, executor, sizes, [repository.folder.location])
    reuse = ReusePlan(base, source, settings, request)

    manifest, outcome = base.manifest if base else None, None
    while not manifest or (not outcome and reuse.has_work):
        try:
            with transaction(repository, base.manifest.version + 1 if base else 1) as run:
                manifest, outcome = _five_steps(reuse, Job(executor, run.workspace, sizes), run)
        except DamagedFileError as error:
            reuse = reuse.without_damaged_files(error)
        except RevivedRowsError as error:
            reuse = reuse.with_revived_parts(error)
    tidy(repository, manifest)

    return BuildSummary(
        version=Version(repository.folder, manifest),
        committed=bool(outcome),
        bytes_read=outcome.counted.bytes_read if outcome else 0,
        files_read=len(source.recorded_parts) - len(reuse.reusable),
        files_reused=len(reuse.reusable),
        files_left_out=source.left_out,
        changed_options=reuse.changed_options,
        notes=list(manifest.notes) if outcome else notes_on_input(source, settings),
        seconds=dict(executor.progress.seconds),
        elapsed=round(time.perf_counter() - started, 3),
    )
