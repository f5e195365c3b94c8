"""The jobs behind `Index.similar`, `Index.duplicates` and `Index.keywords`, whose results come back as Arrow tables."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfidf_spark.errors import UserError
from tfidf_spark.executors.choice import choose_executor
from tfidf_spark.executors.interface import Executor
from tfidf_spark.executors.spark.session import Launch
from tfidf_spark.kernels.cores import available_cores
from tfidf_spark.pipeline.duplicates import duplicates
from tfidf_spark.pipeline.keywords import keywords
from tfidf_spark.pipeline.similar import similar
from tfidf_spark.query.index import Index
from tfidf_spark.sources.spark_frames import is_spark_frame
from tfidf_spark.work_sizes import WorkSizes


def similar_table(
    index: Index,
    to: Any,
    top: int,
    min_score: float,
    within: Sequence[str],
    cores: int | None,
    options: Mapping[str, Any],
) -> pa.Table:
    if is_spark_frame(to) or options.get("table"):
        raise UserError(
            "Index.similar runs without Spark. Give paths or `frame.toPandas()`, or submit jobs/similar.py."
        )
    if to is None and options:
        raise UserError(f"{next(iter(options))} makes sense only with `to`.")
    return _table(lambda path, on: similar(index, path, to, options, top, min_score, on, WorkSizes(), within), cores)


def duplicates_table(index: Index, min_score: float, within: Sequence[str], cores: int | None) -> pa.Table:
    return _table(lambda path, on: duplicates(index, path, min_score, within, on, WorkSizes()), cores)


def keywords_table(index: Index, top: int, by: str | None, cores: int | None) -> pa.Table:
    return _table(lambda path, on: keywords(index, path, top, by, on, WorkSizes()), cores)


def _table(job: Callable[[str, Executor], Any], cores: int | None) -> pa.Table:
    """On this machine even beside a Spark session, whose executors could not reach the temporary folder."""
    cores = available_cores() if cores is None else cores
    with tempfile.TemporaryDirectory() as folder, choose_executor(Launch(), cores=cores) as executor:
        for note in job(f"{folder}/result", executor).notes:
            warnings.warn(note, stacklevel=4)
        return pa.concat_tables(pq.ParquetFile(part).read() for part in sorted(Path(folder).glob("result/*.parquet")))
