"""`build_index`: the `index` command as a function."""

import os
from typing import TYPE_CHECKING, Any

from tfidf_spark.executors.choice import choose_executor
from tfidf_spark.executors.spark.session import Launch
from tfidf_spark.pipeline.build import build
from tfidf_spark.pipeline.request import BuildRequest
from tfidf_spark.query.index import Index
from tfidf_spark.sources.spark_frames import is_spark_frame
from tfidf_spark.work_sizes import WorkSizes

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def build_index(
    source: Any,
    output: str | os.PathLike[str],
    *,
    full: bool = False,
    purge: bool = False,
    allow_shrink: bool = False,
    spark: "SparkSession | None" = None,
    cores: int | None = None,
    work_sizes: WorkSizes | None = None,
    **options: Any,
) -> Index:
    """Build an index, or bring it up to date, from paths or from a table of Spark, pandas, Polars or Arrow.

    Options are those of `tfidf-spark index`, with underscores: `min_df=2`, `lowercase=False`. With `table=`, the
    source is None. It runs on `spark`, else on the DataFrame's or the active session. Without any of these, or with
    `cores`, it runs on this machine with no JVM. The run's summary is the result's `info`.
    """
    inputs = [] if source is None else source
    session = spark or (source.sparkSession if is_spark_frame(source) else None)
    request = BuildRequest(inputs, output, options, full=full, purge=purge, allow_shrink=allow_shrink)
    launch = Launch(reads_tables=isinstance(inputs, list | tuple) and not inputs)
    with choose_executor(launch, session, cores) as executor:
        summary = build(request, executor, work_sizes or WorkSizes())
    return Index(summary.version, summary.describe())
