"""Which executor runs a job."""

from typing import TYPE_CHECKING

from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Executor
from tfidf_spark.executors.local import LocalExecutor
from tfidf_spark.executors.spark.session import Launch, is_running, is_submitted
from tfidf_spark.progress import Progress

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def choose_executor(
    launch: Launch, session: "SparkSession | None" = None, cores: int | None = None, progress: Progress | None = None
) -> Executor:
    """Spark if it was asked for or is running, else this machine. Giving `cores` passes over a running Spark."""
    asked_for = bool(session or launch.master or launch.conf or launch.reads_tables)
    if cores is not None and (type(cores) is not int or cores < 1):
        raise UserError(f"cores (--cores) must be a whole number of 1 or more; got {cores!r}.")
    if cores and (asked_for or (is_submitted() and launch.owns_process)):
        raise UserError(f"cores (--cores) limits a run without Spark. On Spark, use a master such as local[{cores}].")
    if asked_for or (not cores and (is_submitted() or is_running())):
        from tfidf_spark.executors.spark.executor import SparkExecutor

        return SparkExecutor(launch, session, progress)
    return LocalExecutor(cores, progress)
