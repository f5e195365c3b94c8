"""Find the running Spark, or start one. What spark-submit or an existing session has set is never overridden."""

import os
import shutil
import signal
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tfidf_spark.errors import TfidfError, UserError
from tfidf_spark.executors.environment import WORKER_ENVIRONMENT
from tfidf_spark.executors.spark.jvm import is_interrupt, start_jvm, what_spark_needs

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

_DEFAULTS = {
    "spark.app.name": "tfidf-spark",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "4g",
    # Or a tokenize.py in a worker's working directory would stand in for the standard module.
    "spark.executorEnv.PYTHONSAFEPATH": "1",
    **{f"spark.executorEnv.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
}
_LOCAL_DEFAULTS = {
    "spark.master": "local[*]",
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # Results are Arrow buffers, which pass through the JVM once.
    "spark.task.maxDirectResultSize": "100m",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
}


@dataclass(frozen=True)
class Launch:
    """How to start Spark if none is running."""

    master: str | None = None
    conf: Mapping[str, str] = field(default_factory=dict)
    reads_tables: bool = False
    owns_process: bool = False  # this is our command line, and no caller needs Spark afterwards
    quiet: bool = False


def running_session() -> "SparkSession | None":
    """The active session, classic or Connect."""
    if "pyspark" not in sys.modules:
        return None
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession()


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_running() -> bool:
    context = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    return bool((context and context._active_spark_context) or running_session())


def spark_context(launch: Launch) -> "SparkContext":
    if launch.quiet:
        warnings.filterwarnings("ignore", category=FutureWarning, module="pyspark")  # remarks on the version of pandas
    from pyspark import SparkContext

    if SparkContext._active_spark_context:
        return SparkContext._active_spark_context
    wanted = dict(launch.conf) | ({"spark.master": launch.master} if launch.master else {})
    ours = not SparkContext._gateway and not is_submitted()
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        SparkContext._ensure_initialized(gateway=start_jvm(wanted, launch.quiet) if ours else None)
        context = SparkContext(conf=_with_defaults(wanted, launch))
    except Exception as error:
        if isinstance(error, TfidfError) or is_interrupt(error):
            raise
        cause = error.java_exception.getMessage() if hasattr(error, "java_exception") else error
        raise UserError(f"Spark did not start: {cause} {what_spark_needs()}") from None
    if launch.owns_process and ours:  # pyspark's own handler calls the JVM from the middle of another call to it
        signal.signal(signal.SIGINT, on_interrupt)
    return context


def _with_defaults(wanted: Mapping[str, str], launch: Launch) -> "SparkConf":
    from pyspark import SparkConf

    conf = SparkConf()
    local = conf.get("spark.master", wanted.get("spark.master", "local")).startswith("local")
    defaults = _DEFAULTS | (_LOCAL_DEFAULTS if local else {})
    if launch.quiet:
        defaults |= {"spark.log.level": "FATAL"}
    if launch.reads_tables and _has_hive():
        defaults |= {"spark.sql.catalogImplementation": "hive"}
    if conf.get("spark.app.name") == "pyspark-shell":
        conf.setAppName(_DEFAULTS["spark.app.name"])
    for key, value in {**defaults, **wanted}.items():
        conf.setIfMissing(key, value)
    if local and not conf.contains("spark.pyspark.python"):
        python = os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        if not shutil.which(python):
            raise UserError(f"PYSPARK_PYTHON is {python}, which is no program. Correct or unset it.")
    return conf


def _has_hive() -> bool:
    """Whether a Hive metastore is configured, as spark-sql would find it."""
    folders = (
        os.environ.get("SPARK_CONF_DIR"),
        f"{os.environ.get('SPARK_HOME')}/conf",
        os.environ.get("HADOOP_CONF_DIR"),
    )
    return os.path.isdir("metastore_db") or any(os.path.exists(f"{folder}/hive-site.xml") for folder in folders)
