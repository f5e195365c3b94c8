"""Add vectors to a DataFrame, and pass a vocabulary through Spark. All of it works under Spark Connect."""

import uuid
from itertools import pairwise
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.types import StructField, StructType

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.executors.environment import freeze_libraries
from tfidf_spark.executors.interface import Broadcast
from tfidf_spark.executors.spark.executor import SparkExecutor
from tfidf_spark.sources.documents import checked_content
from tfidf_spark.sources.interface import Partitions
from tfidf_spark.sources.spark_frames import select_text
from tfidf_spark.store.vectors import to_arrow
from tfidf_spark.text.chunks import chunks

_VOCABULARY_SCHEMA = "index int, term string, df long, idf double, count long"
_STORED = "type byte, size int, indices array<int>, values array<double>"
_HOLDER = StructType([StructField("vector", VectorUDT())])  # a UDF may return a vector only inside a struct


def add_vectors(frame: DataFrame, column: str, output: str, model: Broadcast[Model], size: int) -> DataFrame:
    """As an expression, so that the other columns stay in the JVM and keep their identity."""
    text = select_text(frame, column)
    if output in frame.columns:
        raise UserError(f"The DataFrame already has a column {output!r}. Choose another outputCol.")

    def vectorize(texts: pa.Array) -> Vectors:
        freeze_libraries()
        try:
            checked = checked_content(texts, lambda _: f"A value of the column {column!r}")
            return model.value.weigh(model.value.count_texts(chunks(checked, model.value.settings.ngram_range)))
        except UserError as error:  # Spark would show our frames too
            raise error.with_traceback(None) from None

    def with_arrow(texts: pa.Array, _: pa.Array) -> pa.Array:
        return pa.StructArray.from_arrays([to_arrow(vectorize(texts), size)], _HOLDER.names)

    def with_pandas(texts: pd.Series, _: pd.Series) -> pd.DataFrame:
        indptr, columns, weights = vectorize(pa.array(texts, from_pandas=True))
        rows = [slice(*bounds) for bounds in pairwise(indptr.tolist())]
        indices, values = ([entries[row] for row in rows] for entries in (columns.tolist(), weights.tolist()))
        return pd.DataFrame({"type": 0, "size": size, "indices": indices, "values": values})

    # Spark 4.3 fails on vectors if a UDF reads straight from a columnar scan. A copy that is used twice stays between.
    copy = f"tfidf_{uuid.uuid4().hex}"
    untyped: Any = functions
    if hasattr(functions, "arrow_udf") and not frame.sparkSession.version.startswith(("3.", "4.0.")):
        vectors = untyped.arrow_udf(with_arrow, _HOLDER)(copy, functions.isnull(copy))["vector"]
    else:  # No batched UDF may return a vector there. JSON is the one way to make one in the JVM, and keeps every bit.
        stored = untyped.pandas_udf(with_pandas, _STORED)(copy, functions.isnull(copy))
        vectors = functions.from_json(functions.to_json(functions.struct(stored.alias("vector"))), _HOLDER)["vector"]
    # Later stages learn the size from the metadata, which a stream needs.
    described = vectors.alias(output, metadata={"ml_attr": {"num_attrs": size}})
    return frame.select("*", functions.concat(text).alias(copy)).select("*", described).drop(copy)


def save_vocabulary(session: SparkSession, table: pa.Table, path: str) -> None:
    """Through Spark, so that the path means what it means to the other stages of a pipeline."""
    with SparkExecutor(session=session).broadcast(table.set_column(1, "term", table["term"].cast(pa.string()))) as sent:
        session.range(0, 1, 1, 1).mapInArrow(
            lambda numbers: (batch for _ in numbers for batch in sent.value.to_batches(2**16)), _VOCABULARY_SCHEMA
        ).write.parquet(path)


def load_vocabulary(session: SparkSession, path: str) -> pa.Table:
    parts: list[list[pa.RecordBatch]] = SparkExecutor(session=session).map(
        list, Partitions(session.read.parquet(path), iter)
    )
    return pa.Table.from_batches([batch for part in parts for batch in part]).sort_by("index")
