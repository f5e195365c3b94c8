"""From what the user gave as input to a source."""

import os
from collections.abc import Sequence
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.source import FileSource
from tfidf_spark.sources.frames import FrameSource, is_frame
from tfidf_spark.sources.interface import Source
from tfidf_spark.sources.spark_frames import SparkFrameSource, is_spark_frame
from tfidf_spark.sources.spark_tables import SparkTableSource
from tfidf_spark.sources.tables.detection import find_table
from tfidf_spark.sources.tables.source import TableSource
from tfidf_spark.storage.locations import locate
from tfidf_spark.work_sizes import WorkSizes


def open_source(
    given: Any, settings: Settings, executor: Executor, sizes: WorkSizes, excluded: Sequence[str]
) -> Source[Any]:
    """`excluded` are the folders that the job writes to, which may lie among its inputs."""
    if is_spark_frame(given):
        return SparkFrameSource(given, settings)
    if is_frame(given):
        return FrameSource.of(given, settings, min(sizes.task_bytes, 2**21))
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, Sequence) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UserError(
            "The input must be a path, a list of paths, or a table of Spark, pandas, Polars or Arrow; "
            f"got {type(given).__name__}."
        )
    if settings.table and paths:
        raise UserError(f"Give input paths or --table {settings.table}, not both. `--table none` forgets the table.")
    if settings.table:
        session = getattr(executor, "session")  # noqa: B009  (a job without paths is given Spark)
        return SparkTableSource(session, settings.table, settings)
    if not paths:
        raise UserError("There is no input. Give files, folders or globs, or --table.")
    with executor.progress.step("list"):
        # Among several inputs, a table's files are refused by the listing.
        if len(paths) == 1 and (table := find_table(os.fspath(paths[0]))):
            name, read_snapshot = table
            return TableSource(name, read_snapshot(), settings)
        if any(os.fspath(path).startswith("iceberg:") for path in paths):
            raise UserError("An Iceberg table must be the only input.")
        return FileSource([locate(path) for path in paths], settings.format, excluded)
