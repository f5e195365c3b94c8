"""Find the running Spark, or start one. What spark-submit or an existing session has set is never overridden."""

import importlib.metadata
import os
import shutil
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.spark.jvm import Launch, start_jvm

_DEFAULTS = {
    "spark.app.name": "tfidf-spark",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "4g",
}
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # Results are Arrow buffers, which pass through the JVM once.
    "spark.task.maxDirectResultSize": "100m",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
}
# Workers keep freed memory for the next batch; handing it back and faulting it in again costs a tenth of the time.
_WORKER_ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": 2**27, "MALLOC_MMAP_THRESHOLD_": 2**25, "MIMALLOC_PURGE_DELAY": 1000}


def running_session() -> Any:
    """The active Spark session, classic or Connect, or None."""
    if "pyspark" not in sys.modules:
        return None
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession()


def spark_context(launch: Launch) -> Any:
    if launch.quiet:
        warnings.filterwarnings("ignore", category=FutureWarning, module="pyspark")  # remarks on the version of pandas
    from pyspark import SparkConf, SparkContext

    if SparkContext._active_spark_context:
        return SparkContext._active_spark_context
    wanted = dict(launch.conf) | ({"spark.master": launch.master} if launch.master else {})
    ours = not SparkContext._gateway and "PYSPARK_GATEWAY_PORT" not in os.environ
    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(importlib.import_module, "pandas")  # pyspark does so at its first call to the JVM
        SparkContext._ensure_initialized(gateway=start_jvm(wanted, launch) if ours else None)
    conf = SparkConf()
    local = conf.get("spark.master", wanted.get("spark.master", "local")).startswith("local")
    defaults = _DEFAULTS | (_LOCAL_DEFAULTS if local else {})
    defaults |= {f"spark.executorEnv.{name}": str(value) for name, value in _WORKER_ENVIRONMENT.items()}
    if local and launch.quiet and _workers_can_start_our_daemon(conf):
        defaults |= {"spark.python.daemon.module": "tfidf_spark.spark.daemon"}
    if launch.quiet:
        defaults |= {"spark.log.level": "FATAL"}
    if launch.reads_tables and _has_hive():
        defaults |= {"spark.sql.catalogImplementation": "hive"}
    if conf.get("spark.app.name") == "pyspark-shell":
        conf.setAppName(_DEFAULTS["spark.app.name"])
    for key, value in ({"spark.master": "local[*]"} | defaults | wanted).items():
        conf.setIfMissing(key, value)
    if local and not conf.contains("spark.pyspark.python"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        return SparkContext(conf=conf)
    except Exception as error:
        cause = error.java_exception.getMessage() if hasattr(error, "java_exception") else error
        raise UserError(f"Spark did not start: {cause} Check --master and --conf.") from None


def stop_spark() -> None:
    """Tell a cluster that we are done. A local JVM ends with this process, which is a second quicker."""
    pyspark = sys.modules.get("pyspark")
    context = pyspark and pyspark.SparkContext._active_spark_context
    if context and not context.master.startswith("local"):
        context.stop()


def _workers_can_start_our_daemon(conf: Any) -> bool:
    """It is started before Spark adds any --py-files, so the package must be installed for the workers' Python."""
    python = conf.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON", sys.executable)
    shipped = conf.get("spark.submit.pyFiles") or not any(importlib.metadata.distributions(name="tfidf-spark"))
    return shutil.which(python) == sys.executable and not shipped


def _has_hive() -> bool:
    """Whether a Hive metastore is configured, as spark-sql would find it."""
    folders = (
        os.environ.get("SPARK_CONF_DIR"),
        f"{os.environ.get('SPARK_HOME')}/conf",
        os.environ.get("HADOOP_CONF_DIR"),
    )
    return os.path.isdir("metastore_db") or any(os.path.exists(f"{folder}/hive-site.xml") for folder in folders)
