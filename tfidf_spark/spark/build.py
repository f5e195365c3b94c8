"""Build an index, or bring it up to date. A first build is an update of nothing."""

import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

from tfidf_spark.core.model import Model
from tfidf_spark.errors import DamagedFileError
from tfidf_spark.filesystems import Folder, locate
from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.sources import open_source
from tfidf_spark.spark.steps import Steps
from tfidf_spark.spark.summary import notes_on_input, notes_on_update
from tfidf_spark.spark.update import Order, Update, open_base, resolve_settings
from tfidf_spark.store import changes, statistics, vocabulary_table
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.retention import versions_to_keep
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.segments import Segment, analysis_stamp
from tfidf_spark.store.transaction import Transaction, tidy, timestamp, transaction
from tfidf_spark.store.version import Version, settings_for_manifest, write_side_files
from tfidf_spark.tuning import Tuning

log = logging.getLogger(__name__)

_MOST_RECORDED_INPUTS = 100
_SCRUBBED_BYTES = 2**27


def build(given: Any, output: str, order: Order, cluster: Cluster, tuning: Tuning) -> dict[str, Any]:
    """Returns the summary."""
    started = time.perf_counter()
    repository = Repository(Folder(locate(output)))
    latest = repository.latest()
    if not latest:
        repository.require_empty()
    base = open_base(repository.folder, latest, order) if latest else None
    settings = resolve_settings(base, order, from_table=isinstance(given, Sequence) and not given)
    analysis_stamp(settings)  # fails now if the tokenizer's extra is missing
    source = open_source(given, settings, cluster, [repository.folder.location])
    update = Update(base, source, settings, order, ())

    manifest, details = latest, {"bytes_read": 0, "notes": notes_on_input(source, settings)}
    while not manifest or (manifest is latest and update.is_needed):
        try:
            with transaction(repository, latest.version + 1 if latest else 1) as run:
                manifest, details = _run(update, run, Steps(cluster, run.workspace, tuning))
        except DamagedFileError as error:
            update = _without_damaged_files(update, error)
    tidy(repository, manifest)
    return (
        manifest.describe(repository.folder)
        | details
        | {
            "committed": manifest is not latest,
            "files_read": len(source.files) - len(update.reusable),
            "files_reused": len(update.reusable),
            "files_left_out": source.left_out,
            "changed_options": update.changed_options,
            "elapsed": round(time.perf_counter() - started, 3),
        }
    )


def _run(update: Update, run: Transaction, steps: Steps) -> tuple[Manifest, dict[str, Any]]:
    counted = steps.count(update.source, update.settings, update.reusable, update.earlier or [])
    update.refuse_shrinking(sum(segment.documents for segment in counted.segments))
    with ThreadPoolExecutor(2) as meanwhile:
        compared = meanwhile.submit(steps.compare, _comparison(update, counted.segments, steps))
        model = _model(update, counted.segments, steps)
        vocabulary = meanwhile.submit(_write_vocabulary, update, model, steps)
        segments = steps.weigh(
            _with_valid_vectors(update, counted.segments, model), model, "vectors/part-{:06d}.parquet".format
        )
    manifest = _manifest(update, run, model, segments, compared.result(), vocabulary.result(), steps)
    run.commit(manifest)
    notes = notes_on_input(update.source, update.settings, counted) + notes_on_update(
        update, manifest, segments, compared.result()
    )
    return manifest, {"bytes_read": counted.bytes_read, "notes": notes}


def _model(update: Update, segments: list[Segment], steps: Steps) -> Model:
    if not (update.base and update.settings.freeze):
        return steps.reduce(segments, update.settings)
    model = update.base.model
    if update.order.purge and not update.settings.hash_features and not update.settings.vocabulary:
        return model.without_terms(steps.unused_columns(segments, model))
    return model


def _write_vocabulary(update: Update, model: Model, steps: Steps) -> dict[str, Any]:
    name = "vocabulary/part-000000.parquet"
    if update.base and update.carries_over(model):
        return asdict(steps.workspace.adopt(update.base.side_file("vocabulary"), name))
    return asdict(steps.workspace.write_parquet(name, vocabulary_table.to_table(model), write_statistics=["index"]))


def _with_valid_vectors(update: Update, segments: list[Segment], model: Model) -> list[Segment]:
    """Drop the vectors of reused segments unless they are what weighing would write again."""
    base = update.base
    valid = (
        base
        and any(segment.vectors for segment in segments)
        and (update.carries_over(model) or model.id == base.manifest.model_id)
        and output_schema(segment.schema for segment in segments) == base.schema
    )
    carried = [segment.vectors.file for segment in segments if valid and segment.vectors]
    whole = {file.name for file in carried} - update.lost - (_scrub(carried, base) if base else set())
    return [
        segment if segment.vectors and segment.vectors.file.name in whole else replace(segment, vectors=None)
        for segment in segments
    ]


def _scrub(files: list[StoredFile], base: Version) -> set[str]:
    """Check this run's share of the files that it carries over, so that damage cannot outlast every version."""
    turns = min(len(files), math.ceil(sum(file.size for file in files) / _SCRUBBED_BYTES)) or 1
    return {file.name for file in files[base.manifest.version % turns :: turns] if not file.is_intact(base.folder)}


def _comparison(update: Update, segments: list[Segment], steps: Steps) -> changes.Comparison:
    before = update.baseline(segments)
    return changes.compare(before, segments, steps.workspace, steps.tuning, name_removed=not update.order.purge)


def _manifest(
    update: Update, run: Transaction, model: Model, segments: list[Segment], compared: list[changes.Changes],
    vocabulary: dict[str, Any], steps: Steps,
) -> Manifest:  # fmt: skip
    base, settings, purge = update.base.manifest if update.base else None, update.settings, update.order.purge
    side_files = write_side_files(run.workspace, settings, segments, update.source.files)
    has_baseline = bool(update.baseline(segments))
    earlier_repeats = base.counts["repeated_ids"] if base and has_baseline else 0
    counts = statistics.counts(segments, model.size, earlier_repeats + sum(shard.more_repeats for shard in compared))
    model_id = base.model_id if base and update.carries_over(model) else model.id
    complete = (has_baseline or not base) and not (purge and any(shard.counts["removed"] for shard in compared))
    return Manifest(
        version=run.version,
        run=run.workspace.name,
        data=run.workspace.name,
        created=timestamp(),
        action="purge" if purge else "index",
        kept_versions=versions_to_keep(base, 1 if purge else settings.keep_versions),
        settings=settings_for_manifest(settings),
        analysis_stamp=analysis_stamp(settings),
        inputs=update.source.names[:_MOST_RECORDED_INPUTS],
        model_id=model_id,
        fitted_documents=model.documents,
        counts=counts | {"files": len(update.source.files)},
        drift=statistics.drift(base, counts, model_id, compared, complete),
        seconds=dict(steps.cluster.progress.seconds),
        files={name: asdict(file) for name, file in side_files.items()} | {"vocabulary": vocabulary},
        changes=[asdict(shard.file) for shard in compared],
    )


def _without_damaged_files(update: Update, error: DamagedFileError) -> Update:
    """The same update, set to read again what a damaged segment held. Other damage cannot be mended here."""
    name, segments = error.args[0], update.earlier or []
    if name in update.damaged or not any(file.name == name for segment in segments for file in segment.files):
        raise error
    log.warning("The index file %s is damaged. Its documents are read again.", name)
    # After one, expect more: otherwise each would cost another attempt.
    folder = update.base.folder if update.base else None
    others = {
        file.name
        for segment in segments
        for file in segment.files
        if update.damaged and folder and not file.is_intact(folder)
    }
    return replace(update, damaged={*update.damaged, name, *others})
