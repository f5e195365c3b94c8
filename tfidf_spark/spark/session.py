"""Find the running Spark, or start one. What spark-submit or an existing session has set is never overridden."""

import contextlib
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfidf_spark.errors import TfidfError, UserError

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
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
}
# When tasks read and write files themselves the JVM only schedules, and its optimizing compiler would take their cores.
_SCHEDULER_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


@dataclass(frozen=True)
class Launch:
    """How to start Spark if none is running."""

    master: str | None = None
    conf: Mapping[str, str] = field(default_factory=dict)
    quiet: bool = False  # the process is ours, so the JVM may be silenced and tuned
    reads_tables: bool = False


def running_session() -> Any:
    """The active Spark session, classic or Connect, or None."""
    if "pyspark" not in sys.modules:
        return None
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession()


def spark_context(launch: Launch) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # pyspark's remarks on the version of pandas
        from pyspark import SparkConf, SparkContext

    if SparkContext._active_spark_context:
        return SparkContext._active_spark_context
    wanted = dict(launch.conf) | ({"spark.master": launch.master} if launch.master else {})
    ours = not SparkContext._gateway and "PYSPARK_GATEWAY_PORT" not in os.environ
    SparkContext._ensure_initialized(gateway=_start_jvm(wanted, launch) if ours else None)
    conf = SparkConf()
    local = conf.get("spark.master", wanted.get("spark.master", "local")).startswith("local")
    defaults = _DEFAULTS | (_LOCAL_DEFAULTS if local else {})
    if ours and local and launch.quiet and not os.environ.get("SPARK_HOME"):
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


def _has_hive() -> bool:
    """Whether a Hive metastore is configured, as spark-sql would find it."""
    folders = (
        os.environ.get("SPARK_CONF_DIR"),
        f"{os.environ.get('SPARK_HOME')}/conf",
        os.environ.get("HADOOP_CONF_DIR"),
    )
    return os.path.isdir("metastore_db") or any(os.path.exists(f"{folder}/hive-site.xml") for folder in folders)


def _start_jvm(conf: Mapping[str, str], launch: Launch) -> Any:
    from pyspark import SparkConf
    from pyspark.java_gateway import launch_gateway

    if not shutil.which("java", path=f"{home}/bin" if (home := os.environ.get("JAVA_HOME")) else None):
        raise UserError("Java 17 or later is needed: `apt install default-jre-headless` or `brew install openjdk@17`.")
    environment = {"SPARK_DRIVER_MEMORY": os.environ.get("SPARK_DRIVER_MEMORY", "4g")}  # --conf outranks it
    tuned_by_user = "SPARK_SUBMIT_OPTS" in os.environ or "spark.driver.extraJavaOptions" in conf
    if (
        launch.quiet
        and not (launch.reads_tables or tuned_by_user)
        and conf.get("spark.master", "local").startswith("local")
    ):
        environment["SPARK_SUBMIT_OPTS"] = _SCHEDULER_JVM
    with tempfile.TemporaryFile() as output, _environment(environment):
        try:
            streams = {"stdout": output, "stderr": output} if launch.quiet else {"stdout": 2}
            return launch_gateway(SparkConf(loadDefaults=False).setAll(list(conf.items())), streams)
        except RuntimeError:
            output.seek(0)
            lines = [
                line
                for line in output.read().decode(errors="replace").splitlines()
                if not line.startswith(("\t", "WARNING"))
            ]
            error = UserError if conf else TfidfError
            raise error(
                f"Spark did not start. It needs Java 17 or later, and valid --master and --conf. {' '.join(lines[-3:])}"
            ) from None


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    added = values.keys() - os.environ.keys()
    os.environ.update({name: values[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
