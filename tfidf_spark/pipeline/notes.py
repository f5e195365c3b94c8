"""What a run has to tell its owner besides the figures."""

from typing import Any

from tfidf_spark.pipeline.compare import have_same_id_type
from tfidf_spark.pipeline.count import Counted
from tfidf_spark.pipeline.new_documents import notes_on_jumps, total
from tfidf_spark.pipeline.outcome import Outcome
from tfidf_spark.pipeline.reuse import ReusePlan
from tfidf_spark.settings import Settings, notes_on_options
from tfidf_spark.sources.interface import Source
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.version import settings_for_manifest
from tfidf_spark.text.scripts import tokenizer_advice


def notes_on_input(source: Source[Any], settings: Settings, counted: Counted | None = None) -> list[str]:
    notes = []
    if source.left_out:
        examples = ", ".join(source.left_out[:3]) + (", ..." if len(source.left_out) > 3 else "")
        notes.append(f"Files left out, as not of the input's format: {len(source.left_out):,} ({examples}).")
    if counted:
        notes += [what if what.endswith(".") else f"{what}: {count:,}." for what, count in counted.remarks.items()]
        if advice := tokenizer_advice(counted.scripts, settings):
            notes.append(advice)
    return notes


def notes_on_update(reuse: ReusePlan, outcome: Outcome, manifest: Manifest) -> list[str]:
    notes, counts = [], manifest.counts
    if counts["repeated_ids"]:
        examples = (shard.repeated_example for shard in outcome.compared)
        example = next((f", such as {id}" for id in examples if id), "")
        notes.append(
            f"Rows that repeat an earlier id: {counts['repeated_ids']:,}{example}. "
            "All are kept; --upsert keeps the last."
        )
    if reuse.settings.deleted_column and not any(segment.tombstones for segment in outcome.segments):
        notes.append(f"No row is marked as deleted in the column {reuse.settings.deleted_column!r}.")
    if not reuse.base:
        return notes
    notes += notes_on_jumps(outcome.new_documents, reuse.base.manifest.counts)
    before, now = settings_for_manifest(reuse.base.settings), manifest.settings
    notes += notes_on_options(before, now, reuse.changed_options)
    if manifest.drift["model_changed"]:
        effect = (
            "The columns stay as they were."
            if reuse.settings.freeze
            else "Columns and weights may differ; --freeze keeps them."
        )
        notes.append(f"The model changed: model_id was {reuse.base.manifest.model_id}. {effect}")
    if reuse.settings.freeze and not reuse.settings.hash_features:
        share, new = counts["unknown_tokens"] / max(counts["tokens"], 1), total(outcome.new_documents)
        of_new = f", and {new.unknown_tokens / new.tokens:.1%} of those in the new documents" if new.tokens else ""
        notes.append(f"The model is frozen. Outside its vocabulary are {share:.1%} of all tokens{of_new}.")
    if outcome.segments[0].numbered:
        notes.append(
            "The ids are file:row, and move when a file is edited or renamed. Give --id-column for stable ones."
        )
    if not manifest.drift["changes_complete"]:
        notes.append(f"{_why_changes_are_incomplete(reuse, outcome)}, so a downstream copy needs a full sync.")
    return notes


def _why_changes_are_incomplete(reuse: ReusePlan, outcome: Outcome) -> str:
    if outcome.has_baseline:
        return "The changes table omits the purged ids"
    if not reuse.earlier or have_same_id_type(reuse.earlier, outcome.segments):
        return "The changes table could not be made against the last version, which is damaged"
    before, now = (
        output_schema(segment.schema for segment in segments).field("id").type
        for segments in (reuse.earlier, outcome.segments)
    )
    return f"The type of the ids changed from {before} to {now} (ids from CSV or a workbook are always text)"
