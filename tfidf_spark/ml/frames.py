"""Add vectors to a DataFrame, and pass a vocabulary through Spark. All of it works under Spark Connect."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Broadcast
from tfidf_spark.executors.spark.executor import SparkExecutor
from tfidf_spark.kernels.arrays import cut_rows
from tfidf_spark.kernels.spans import Spans, value_offsets
from tfidf_spark.settings import Settings
from tfidf_spark.sources.documents import checked_text
from tfidf_spark.sources.interface import Batches, Partitions
from tfidf_spark.sources.spark_frames import text_column
from tfidf_spark.store.vectors import to_arrow
from tfidf_spark.text.chunks import chunks

_TEXT_AT_ONCE = 2**22
_VOCABULARY_SCHEMA = "index int, term string, df long, idf double, count long"


def add_vectors(frame: DataFrame, column: str, output: str, model: Broadcast[Model], size: int) -> DataFrame:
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


def save_vocabulary(session: SparkSession, table: pa.Table, path: str) -> None:
    """Through Spark, so that the path means what it means to the other stages of a pipeline."""
    batches = table.set_column(1, "term", table["term"].cast(pa.string())).to_batches(2**16)
    session.range(0, 1, 1, 1).mapInArrow(
        lambda numbers: (batch for _ in numbers for batch in batches), _VOCABULARY_SCHEMA
    ).write.parquet(path)


def load_vocabulary(session: SparkSession, path: str) -> pa.Table:
    parts: list[list[pa.RecordBatch]] = SparkExecutor(session=session).map(
        list, Partitions(session.read.parquet(path), iter)
    )
    return pa.Table.from_batches([batch for part in parts for batch in part]).sort_by("index")


def _chunks(texts: pa.Array, column: str, settings: Settings) -> Iterator[Spans]:
    return chunks(checked_text(texts, lambda _: f"A value of the column {column!r}"), settings.ngram_range)
