"""The jobs `similar` and `search --queries`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.kernels.spans import text_column
from tfidf_spark.pipeline.bands import plan_join
from tfidf_spark.pipeline.corpus import Corpus
from tfidf_spark.pipeline.inputs import open_source
from tfidf_spark.pipeline.job import Job
from tfidf_spark.pipeline.nearest import Written, write_nearest
from tfidf_spark.pipeline.transform import settings_for_other_documents, vectorize
from tfidf_spark.query.filters import Filter, Where
from tfidf_spark.query.index import Index
from tfidf_spark.query.search import model_for_scoring
from tfidf_spark.sources.columns import BlockingColumn, OptionalColumn
from tfidf_spark.store.csv_output import claim_table
from tfidf_spark.store.kept_columns import plain_field
from tfidf_spark.store.outputs import Output
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.work_sizes import WorkSizes


@dataclass(frozen=True)
class SimilarSummary:
    output: str
    version: int
    documents: int
    rows: int
    documents_without_match: int
    documents_at_top: int
    notes: list[str]


def similar(
    index: Index,
    path: str,
    to: Any,
    options: Mapping[str, Any],
    top: int,
    min_score: float,
    executor: Executor,
    sizes: WorkSizes,
    within: Sequence[str] = (),
) -> SimilarSummary:
    """`to` holds other documents to match; with None, the index is matched with itself."""
    if not 0 <= min_score <= 1:
        raise UserError(f"--min-score must be from 0 to 1; got {min_score}.")
    fields = [plain_field(index.stored.schema, name, "--within") for name in within]
    output, others, notes = claim_table(path, "similar", index.info["inputs"]), None, list[str]()
    with index.reading(), output.staging() as workspace:
        job, targets = Job(executor, workspace, sizes), Corpus.of(index)
        if to is not None:
            others, notes = _read_others(job, index, index.model, to, options, within, output)
            others = replace(others, normalizes=targets.normalizes)
        plan = plan_join(job, index.model, targets, others, fields, float(min_score))
        written = write_nearest(job, plan, targets, others, top, output)
    if min_score and written.queries_at_top and (top > 1 or to is None):  # else only the best match was wanted
        notes.append(
            f"{written.queries_at_top:,} documents reached --top {top}, and may have more matches than are listed. "
            f"Raise --top{', or use `duplicates` for whole groups' if to is None else ''}."
        )
    return _summary(index, output, len(others or targets), written, notes)


def search(
    index: Index,
    path: str,
    queries: Any,
    options: Mapping[str, Any],
    top: int,
    scoring: str,
    executor: Executor,
    sizes: WorkSizes,
    where: Where | None = None,
) -> SimilarSummary:
    model, allowed = model_for_scoring(index.model, scoring), Filter.of(where, index.stored.schema)
    output, stored = claim_table(path, "search", index.info["inputs"]), index.stored
    with index.reading(), output.staging() as workspace, executor.broadcast(model.for_weighing()) as sent:
        job = Job(executor, workspace, sizes)
        targets = Corpus(stored.folder, stored.segments, stored.schema, sent, allowed)
        others, notes = _read_others(job, index, model, queries, options, (), output, as_queries=True)
        written = write_nearest(job, plan_join(job, model, targets, others, (), 0.0), targets, others, top, output)
    return _summary(index, output, len(others), written, notes)


def single_query(text: str) -> pa.Table:
    """One query as an input table for `search`. Its text is also its id."""
    return pa.Table.from_arrays([text_column([text])] * 2, ["id", "text"])


def _read_others(
    job: Job,
    index: Index,
    model: Model,
    given: Any,
    options: Mapping[str, Any],
    within: Sequence[str],
    output: Output,
    as_queries: bool = False,
) -> tuple[Corpus, list[str]]:
    """Vectorize other documents, keeping the --keep and --within columns and any of the index's that they have."""
    settings = settings_for_other_documents(index, options)
    asked = dict.fromkeys([*settings.keep, *(BlockingColumn(name) for name in within if name != "id")])
    optional = [OptionalColumn(name) for name in index.settings.keep if name.lower() not in map(str.lower, asked)]
    settings = replace(settings, keep=(*asked, *optional))
    source = open_source(given, settings, job.executor, job.sizes, [output.location, index.location])
    segments, notes = vectorize(job, model, source, settings, "vectors/{}.parquet".format, as_queries)
    fields = output_schema(segment.schema for segment in segments)
    absent = {name for name in optional if all(pa.types.is_null(each.schema.field(name).type) for each in segments)}
    schema = pa.schema(field for field in fields if field.name not in absent)
    return Corpus(job.workspace.folder, segments, schema), notes


def _summary(index: Index, output: Output, documents: int, written: Written, notes: list[str]) -> SimilarSummary:
    rows, matched, at_top = written
    notes = notes + output.notes(rows)
    return SimilarSummary(output.location, index.version, documents, rows, documents - matched, at_top, notes)
