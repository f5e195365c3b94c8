"""The figures that a manifest records."""

from collections.abc import Sequence
from typing import Any

from tfidf_spark.pipeline.compare import KINDS, Changes
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.segments import Segment


def counts(segments: Sequence[Segment], terms: int, repeated_ids: int | None = None) -> dict[str, int]:
    vectors = [segment.vectors for segment in segments if segment.vectors]
    return {
        "documents": sum(segment.documents for segment in segments),
        "empty_documents": sum(file.empty_documents for file in vectors),
        "null_texts": sum(segment.null_texts for segment in segments),
        **({} if repeated_ids is None else {"repeated_ids": repeated_ids}),
        "terms": terms,
        "nonzeros": sum(file.nonzeros for file in vectors),
        "tokens": sum(file.tokens for file in vectors),
        "unknown_tokens": sum(file.tokens - file.known_tokens for file in vectors),
        "text_bytes": sum(segment.text_bytes for segment in segments),
        "dead_rows": sum(segment.stored_rows - segment.documents for segment in segments),
        "segments": len(segments),
    }


def drift(
    base: Manifest | None, now: dict[str, int], model_id: str, compared: Sequence[Changes], complete: bool
) -> dict[str, Any]:
    """How a version differs from the last. `complete` is false if its changes table cannot be synced from."""
    return {
        **{f"ids_{kind}": sum(shard.counts[kind] for shard in compared) for kind in KINDS},
        **{name: now[name] - (base.counts[name] if base else 0) for name in ("documents", "terms")},
        "model_changed": bool(base and base.model_id != model_id),
        "changes_complete": complete,
    }
