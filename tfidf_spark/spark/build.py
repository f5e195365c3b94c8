"""Build an index, or bring it up to date. A first build is an update of nothing."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tfidf_spark.core.model import Model
from tfidf_spark.errors import DamagedFileError
from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.outcome import Outcome, describe
from tfidf_spark.spark.sources import open_source
from tfidf_spark.spark.steps import Steps
from tfidf_spark.spark.summary import notes_on_input, notes_on_update
from tfidf_spark.spark.update import Order, Update, open_base, resolve_settings
from tfidf_spark.storage.locations import locate
from tfidf_spark.store import layout, vocabulary_table
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.transaction import Transaction, tidy, transaction
from tfidf_spark.tuning import Tuning


def build(given: Any, output: str, order: Order, cluster: Cluster, tuning: Tuning) -> dict[str, Any]:
    """Returns the summary."""
    started = time.perf_counter()
    repository = Repository(Folder(locate(output)))
    latest = repository.latest()
    if not latest:
        repository.require_empty()
    base = open_base(repository.folder, latest, order) if latest else None
    settings = resolve_settings(base, order, from_table=isinstance(given, Sequence) and not given)
    source = open_source(given, settings, cluster, [repository.folder.location])
    update = Update(base, source, settings, order, ())

    manifest, bytes_read, notes = latest, 0, notes_on_input(source, settings)
    while not manifest or (manifest is latest and update.is_needed):
        try:
            with transaction(repository, latest.version + 1 if latest else 1) as run:
                manifest, outcome = _run(update, run, Steps(cluster, run.workspace, tuning))
            bytes_read = outcome.counted.bytes_read
            notes = notes_on_input(source, settings, outcome.counted) + notes_on_update(update, outcome, manifest)
        except DamagedFileError as error:
            update = update.without_damaged_files(error)
    tidy(repository, manifest)
    return manifest.describe(repository.folder) | {
        "bytes_read": bytes_read,
        "notes": notes,
        "committed": manifest is not latest,
        "files_read": len(source.files) - len(update.reusable),
        "files_reused": len(update.reusable),
        "files_left_out": source.left_out,
        "changed_options": update.changed_options,
        "elapsed": round(time.perf_counter() - started, 3),
    }


def _run(update: Update, run: Transaction, steps: Steps) -> tuple[Manifest, Outcome]:
    """Count, reduce, broadcast and weigh, commit."""
    counted = steps.count(update.source, update.settings, update.reusable, update.earlier or [])
    update.refuse_shrinking(sum(segment.documents for segment in counted.segments))
    baseline = update.baseline(counted.segments)
    with ThreadPoolExecutor(2) as meanwhile:
        compared = meanwhile.submit(
            steps.compare, baseline, counted.segments, not update.order.purge, update.is_reanalyzed
        )
        model = _frozen_model(update, counted.segments, steps) or steps.reduce(counted.segments, update.settings)
        stored_model = meanwhile.submit(_store_model, update, model, run.workspace)
        segments = steps.weigh(update.keep_valid_vectors(counted.segments, model), model, _vector_file)
    outcome = Outcome(counted, segments, model, *stored_model.result(), bool(baseline), compared.result())
    manifest = describe(outcome, update, run, steps.cluster.progress.seconds)
    run.commit(manifest)
    return manifest, outcome


def _frozen_model(update: Update, segments: list[Segment], steps: Steps) -> Model | None:
    if not (update.base and update.settings.freeze):
        return None
    model = update.base.model
    if update.order.purge and not update.settings.hash_features and not update.settings.vocabulary:
        return model.without_terms(steps.unused_columns(segments, model))
    return model


def _store_model(update: Update, model: Model, workspace: Workspace) -> tuple[StoredFile, str]:
    """Returns its vocabulary file and its id."""
    name = layout.table_part(layout.VOCABULARY)
    if update.base and update.carries_over(model):
        return workspace.adopt(update.base.side_file("vocabulary"), name), update.base.manifest.model_id
    return workspace.write_parquet(name, vocabulary_table.to_table(model), write_statistics=["index"]), update.model_id(
        model
    )


def _vector_file(number: int) -> str:
    return layout.table_part(layout.VECTORS, number)
