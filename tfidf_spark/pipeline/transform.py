"""The `transform` job: vectors for other documents, under an index's model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.pipeline import statistics
from tfidf_spark.pipeline.count import count
from tfidf_spark.pipeline.inputs import open_source
from tfidf_spark.pipeline.job import Job
from tfidf_spark.pipeline.live_rows import select_live_rows
from tfidf_spark.pipeline.notes import notes_on_input
from tfidf_spark.pipeline.plan import plan
from tfidf_spark.pipeline.weigh import weigh
from tfidf_spark.query.index import Index
from tfidf_spark.settings import OPTIONS, Settings, option_label
from tfidf_spark.sources.interface import Source
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.segments import Segment
from tfidf_spark.text.libraries import require_libraries
from tfidf_spark.work_sizes import WorkSizes


@dataclass(frozen=True)
class TransformSummary:
    vectors: str
    version: int
    model_id: str
    counts: dict[str, int]
    notes: list[str]


def transform(
    index: Index, given: Any, path: str, options: Mapping[str, Any], queries: bool, executor: Executor, sizes: WorkSizes
) -> TransformSummary:
    output = Output.claim(path, "transform")
    if queries:
        index.model.require_query_vectors()
    settings = settings_for_other_documents(index, options)
    source = open_source(given, settings, executor, sizes, [output.location, index.location])
    with output.staging() as workspace:
        segments, notes = vectorize(
            Job(executor, workspace, sizes), index.model, source, settings, output.part, queries
        )
    counts = statistics.counts(segments, index.model.size)
    return TransformSummary(output.location, index.version, index.model_id, counts, notes)


def settings_for_other_documents(index: Index, options: Mapping[str, Any]) -> Settings:
    """Of the index's input options, only the text and id columns carry over."""
    if fixed := [name for name in options if name in OPTIONS and OPTIONS[name].group != "input"]:
        raise UserError(f"{option_label(fixed[0])} belongs to the index. Give only options that say how to read input.")
    require_libraries(index.model.libraries)
    carried = {name: getattr(index.settings, name) for name in ("text_column", "id_column")}
    return replace(index.settings, **Settings().values("input") | carried).override(options)


def vectorize(
    job: Job, model: Model, source: Source[Any], settings: Settings, name: Callable[[int], str], queries: bool = False
) -> tuple[list[Segment], list[str]]:
    counted = count(job, source, settings, plan(job, source, settings), queries)
    segments = select_live_rows(job, source, settings, counted.segments)
    if not any(segment.documents for segment in segments):
        raise UserError(f"There are no documents: {', '.join(source.names[:3])} holds no rows.")
    counted.scripts.clear()  # advice on the tokenizer is for whoever builds the index
    weighed = weigh(job, segments, model, name, queries)
    return [segment for segment in weighed if segment.documents], notes_on_input(source, settings, counted)
