"""Vectors for other documents, under an index's model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.query.index import Index
from tfidf_spark.settings import Settings
from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.sources import Source, open_source
from tfidf_spark.spark.steps import Steps
from tfidf_spark.spark.summary import notes_on_input
from tfidf_spark.store import statistics
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.segments import Segment
from tfidf_spark.text.libraries import require_libraries
from tfidf_spark.tuning import Tuning


def transform(
    index: Index, given: Any, path: str, options: Mapping[str, Any], queries: bool, cluster: Cluster, tuning: Tuning
) -> dict[str, Any]:
    output = Output.claim(path, "transform")
    if queries:
        index.model.require_query_vectors()
    source, settings = open_other_documents(index, given, options, output, cluster)
    with output.staging() as workspace:
        segments, notes = vectorize(index, source, settings, Steps(cluster, workspace, tuning), output.part, queries)
    counts = statistics.counts(segments, index.model.size)
    return {"vectors": output.location, "version": index.version, "model_id": index.model_id, **counts, "notes": notes}


def open_other_documents(
    index: Index, given: Any, options: Mapping[str, Any], output: Output, cluster: Cluster
) -> tuple[Source, Settings]:
    """Of the index's input options, only the text and id columns carry over."""
    forgotten = Settings().values("input") | {
        name: getattr(index.settings, name) for name in ("text_column", "id_column")
    }
    settings = replace(index.settings, **forgotten).override(options)
    require_libraries(index.model.libraries)
    return open_source(given, settings, cluster, [output.location, index.location]), settings


def vectorize(
    index: Index, source: Source, settings: Settings, steps: Steps, name: Callable[[int], str], queries: bool = False
) -> tuple[list[Segment], list[str]]:
    counted = steps.count(source, settings)
    if not counted.segments:
        raise UserError(f"There are no documents: {', '.join(source.names[:3])} holds no rows.")
    counted.scripts.clear()  # advice on the tokenizer is for whoever builds the index
    return steps.weigh(counted.segments, index.model, name, queries), notes_on_input(source, settings, counted)
