"""Fit on a DataFrame, and add vectors to one, with no index in between. All of it works under Spark Connect."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from tfidf_spark.core import vocabulary
from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.readers.documents import checked_text
from tfidf_spark.settings import Settings
from tfidf_spark.spark.cluster import Batches, Cluster, Shared
from tfidf_spark.spark.frames import text_column
from tfidf_spark.store.vectors import to_arrow
from tfidf_spark.text.analyzer import lasting_analyzer
from tfidf_spark.text.arrays import cut_rows
from tfidf_spark.text.chunks import chunks
from tfidf_spark.text.counting import Dictionary, TermCounter
from tfidf_spark.text.libraries import installed_libraries
from tfidf_spark.text.spans import Spans, value_offsets
from tfidf_spark.tuning import Tuning

_TEXT_AT_ONCE = 2**22
_VOCABULARY_SCHEMA = "index int, term string, df long, idf double, count long"

Share = tuple[Dictionary | None, int]  # a task's terms for one shard, and its documents


def fit_frame(frame: Any, column: str, settings: Settings) -> Model:
    libraries = installed_libraries(settings)
    cluster = Cluster(session=frame.sparkSession)
    shards = cluster.cores

    def scatter(batches: Batches) -> Iterator[tuple[int, Share]]:
        analyzer, counter, documents = lasting_analyzer(settings, libraries), TermCounter(), 0
        for batch in batches:
            for chunk in _chunks(batch.column(0), column, settings):
                documents += counter.count(analyzer(chunk)).documents
                if counter.is_full(Tuning.segment_terms):
                    yield from ((shard, (part, 0)) for shard, part in vocabulary.split(counter.dictionary(), shards))
                    counter = TermCounter()
        parts = dict(vocabulary.split(counter.dictionary(), shards))
        # Every shard hears from every task, as pruning by share needs the number of all documents.
        yield from ((shard, (parts.get(shard), documents)) for shard in range(shards))

    def gather(_: int, shares: Iterable[Share]) -> tuple[vocabulary.Survivors, int]:
        counter, documents = TermCounter(), 0
        for dictionary, count in shares:
            documents += count
            if dictionary:
                counter.merge(*dictionary.entries())
        return vocabulary.prune(counter.dictionary(), settings, documents, shards), documents

    results = cluster.exchange_frame(frame.select(text_column(frame, column).alias("text")), scatter, gather)
    documents = results[0][1] if results else 0
    return Model.fit(
        settings, vocabulary.assemble([survivors for survivors, _ in results], settings, documents), documents
    )


def add_vectors(frame: Any, column: str, output: str, model: Shared[Model], size: int) -> Any:
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql.types import StringType, StructField, StructType

    fields, text = frame.schema.fields, text_column(frame, column)
    if output in frame.columns:
        raise UserError(f"The DataFrame already has a column {output!r}. Choose another outputCol.")
    # Later stages learn the size from the metadata, which a stream needs.
    schema = StructType([*fields, StructField(output, VectorUDT(), True, {"ml_attr": {"num_attrs": size}})])
    names = schema.names
    # A plain text column is not sent to Python a second time.
    position = next(
        (at for at, field in enumerate(fields) if (field.name, field.dataType) == (column, StringType())), -1
    )
    sent = frame if position >= 0 else frame.select("*", text)

    def add(batches: Batches) -> Batches:
        for batch in batches:
            for start, stop in cut_rows(value_offsets(batch.column(position)), _TEXT_AT_ONCE):
                columns = batch.slice(start, stop - start).columns
                vectors = model.value.weigh(
                    model.value.count_texts(_chunks(columns[position], column, model.value.settings))
                )
                yield pa.RecordBatch.from_arrays([*columns[: len(names) - 1], to_arrow(vectors, size)], names)

    # mapInArrow would take a dot in a name for a nested field.
    return sent.toDF(*(f"_{number}" for number in range(len(sent.columns)))).mapInArrow(add, schema)


def save_vocabulary(session: Any, table: pa.Table, path: str) -> None:
    """Through Spark, so that the path means what it means to the other stages of a pipeline."""
    batches = table.set_column(1, "term", table["term"].cast(pa.string())).to_batches(2**16)
    session.range(0, 1, 1, 1).mapInArrow(
        lambda numbers: (batch for _ in numbers for batch in batches), _VOCABULARY_SCHEMA
    ).write.parquet(path)


def load_vocabulary(session: Any, path: str) -> pa.Table:
    parts = Cluster(session=session).map_frame(session.read.parquet(path), list)
    return pa.Table.from_batches([batch for part in parts for batch in part]).sort_by("index")


def _chunks(texts: pa.Array, column: str, settings: Settings) -> Iterator[Spans]:
    return chunks(checked_text(texts, lambda _: f"A value of the column {column!r}"), settings.ngram_range)
