"""Go back to a kept version by committing it again under the next number."""

import contextlib
from dataclasses import asdict, replace

from tfidf_spark.errors import DamagedFileError, UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.pipeline import statistics
from tfidf_spark.pipeline.compare import Changes, compare, have_same_id_type
from tfidf_spark.pipeline.job import Job
from tfidf_spark.store import layout
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.retention import versions_to_keep
from tfidf_spark.store.transaction import tidy, timestamp, transaction
from tfidf_spark.store.verification import verify_version
from tfidf_spark.store.version import Version, adopt_vectors, write_segment_list
from tfidf_spark.work_sizes import WorkSizes


def rollback(repository: Repository, number: int | None, executor: Executor) -> Manifest:
    """To the version before the current one, unless another is named."""
    latest = repository.current()
    earlier = latest.kept_versions[:-1]
    number = earlier[-1] if number is None and earlier else number
    if number is None or number not in earlier:
        choices = (
            f"The earlier versions that are kept: {', '.join(map(str, earlier))}."
            if earlier
            else "No earlier version is kept."
        )
        raise UserError(
            f"Cannot roll version {latest.version} back{f' to {number}' if number is not None else ''}. {choices}"
        )
    target = Version(repository.folder, repository.manifest(number))
    if problems := verify_version(target):
        raise UserError(f"Version {number} is damaged, so nothing was rolled back. {problems[0]}")
    with transaction(repository, latest.version + 1) as run:
        compared, complete = _changes(
            Job(executor, run.workspace, WorkSizes()), Version(repository.folder, latest), target
        )
        restored = target.manifest
        # This run's folder becomes `current`, so it needs all three tables.
        files = {
            "segments": write_segment_list(run.workspace, adopt_vectors(run.workspace, target.all_segments)),
            "vocabulary": run.workspace.adopt(target.side_file("vocabulary"), layout.table_part(layout.VOCABULARY)),
        }
        # Going back must neither thaw a model nor expire the version that is being left.
        upkeep = {
            "freeze": latest.settings["freeze"] or restored.settings["freeze"],
            "keep_versions": latest.settings["keep_versions"],
        }
        manifest = replace(
            restored,
            version=run.version,
            run=run.workspace.name,
            data=run.workspace.name,
            files=restored.files | {name: asdict(file) for name, file in files.items()},
            created=timestamp(),
            action=f"rollback to {number}",
            settings=restored.settings | upkeep,
            kept_versions=versions_to_keep(latest, upkeep["keep_versions"]),
            drift=statistics.drift(latest, restored.counts, restored.model_id, compared, complete),
            seconds={},
            new_documents=None,
            notes=[],
            changes=[asdict(shard.file) for shard in compared],
        )
        run.commit(manifest)
    tidy(repository, manifest)
    return manifest


def _changes(job: Job, current: Version, target: Version) -> tuple[list[Changes], bool]:
    """The changes from `current` to `target`, and whether a copy can be synced from them."""
    with contextlib.suppress(DamagedFileError):  # which may well be the reason for the rollback
        if have_same_id_type(current.all_segments, target.all_segments):
            by_terms = current.manifest.analysis_stamp != target.manifest.analysis_stamp
            return compare(job, current.all_segments, target.all_segments, by_terms=by_terms), True
    return compare(job, [], target.all_segments), False
