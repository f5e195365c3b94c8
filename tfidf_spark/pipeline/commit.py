"""The commit step: what the other steps made is recorded in a manifest."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from tfidf_spark.core.model import Model
from tfidf_spark.pipeline import statistics
from tfidf_spark.pipeline.new_documents import total
from tfidf_spark.pipeline.notes import notes_on_input, notes_on_update
from tfidf_spark.pipeline.outcome import Outcome
from tfidf_spark.pipeline.reuse import ReusePlan
from tfidf_spark.store import layout, vocabulary_table
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.manifest import FORMAT_VERSION, HealthFigures, Manifest
from tfidf_spark.store.retention import versions_to_keep
from tfidf_spark.store.transaction import Transaction, timestamp
from tfidf_spark.store.version import settings_for_manifest, write_side_files
from tfidf_spark.text.libraries import installed_libraries, stamp_of

_MOST_RECORDED_INPUTS = 100


def store_model(reuse: ReusePlan, model: Model, workspace: Workspace) -> tuple[StoredFile, str]:
    """Returns its vocabulary file and its id."""
    name = layout.table_part(layout.VOCABULARY)
    if reuse.base and reuse.carries_over(model):
        return workspace.adopt(reuse.base.side_file("vocabulary"), name), reuse.base.manifest.model_id
    file = workspace.write_parquet(name, vocabulary_table.to_table(model), write_statistics=["index"])
    return file, reuse.model_id(model)


def commit(run: Transaction, outcome: Outcome, reuse: ReusePlan, seconds: Mapping[str, float]) -> Manifest:
    base, settings, purge = reuse.base.manifest if reuse.base else None, reuse.settings, reuse.request.purge
    files = write_side_files(run.workspace, settings, outcome.segments, reuse.source.recorded_parts)
    repeats = base.counts["repeated_ids"] if base and outcome.has_baseline else 0
    repeats += sum(shard.more_repeats for shard in outcome.compared)
    counts = statistics.counts(outcome.segments, outcome.model.size, repeats)
    omits_ids = purge and any(shard.counts["removed"] for shard in outcome.compared)
    changes_complete = (outcome.has_baseline or not base) and not omits_ids
    manifest = Manifest(
        version=run.version,
        run=run.workspace.name,
        data=run.workspace.name,
        created=timestamp(),
        action="purge" if purge else "index",
        kept_versions=versions_to_keep(base, 1 if purge else settings.keep_versions),
        settings=settings_for_manifest(settings),
        analysis_stamp=stamp_of(installed_libraries(settings)),
        inputs=reuse.source.names[:_MOST_RECORDED_INPUTS],
        model_id=outcome.model_id,
        fitted_documents=outcome.model.documents,
        counts=counts | {"files": len(reuse.source.recorded_parts)},
        drift=statistics.drift(base, counts, outcome.model_id, outcome.compared, changes_complete),
        seconds=dict(seconds),
        files={name: asdict(file) for name, file in (files | {"vocabulary": outcome.vocabulary}).items()},
        changes=[asdict(shard.file) for shard in outcome.compared],
        format_version=FORMAT_VERSION,
        snapshot=reuse.source.snapshot,
        new_documents=total(outcome.new_documents)._asdict()
        if outcome.has_baseline
        else {name: counts[name] for name in HealthFigures._fields},
    )
    notes = notes_on_input(reuse.source, settings, outcome.counted) + notes_on_update(reuse, outcome, manifest)
    manifest = replace(manifest, notes=notes)
    run.commit(manifest)
    return manifest
