"""Launch the driver's JVM, when no spark-submit or session has done so."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfidf_spark.errors import TfidfError, UserError

# When tasks read and write files themselves the JVM only schedules, and its optimizing compiler would take their cores.
_SCHEDULER_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


@dataclass(frozen=True)
class Launch:
    """How to start Spark if none is running."""

    master: str | None = None
    conf: Mapping[str, str] = field(default_factory=dict)
    quiet: bool = False  # the process is ours, so the JVM may be silenced and tuned
    reads_tables: bool = False
    record_classes: Path | None = None  # where the JVM writes a class archive when it ends


def start_jvm(conf: Mapping[str, str], launch: Launch) -> Any:
    from pyspark import SparkConf
    from pyspark.find_spark_home import _find_spark_home
    from pyspark.java_gateway import launch_gateway

    archive = class_archive()
    # The user's own variables outrank these, and --conf outranks both.
    environment = {"SPARK_DRIVER_MEMORY": "4g", "SPARK_LAUNCHER_OPTS": _SCHEDULER_OPTIONS}
    environment["SPARK_HOME"] = _find_spark_home()  # or Spark's script starts another Python to find it
    only_schedules = conf.get("spark.master", "local").startswith("local") and not launch.reads_tables
    if launch.quiet and only_schedules and "spark.driver.extraJavaOptions" not in conf:
        classes = (
            f"ArchiveClassesAtExit={launch.record_classes}" if launch.record_classes else f"SharedArchiveFile={archive}"
        )
        usable = launch.record_classes or archive.exists()
        environment["SPARK_SUBMIT_OPTS"] = _SCHEDULER_OPTIONS + (f' "-XX:{classes}"' if usable else "")
    with tempfile.TemporaryFile() as output, _environment(environment):
        try:
            streams = {"stdout": output, "stderr": output} if launch.quiet else {"stdout": 2}
            return launch_gateway(SparkConf(loadDefaults=False).setAll(list(conf.items())), streams)
        except RuntimeError:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()
            cause = " ".join([line for line in lines if not line.startswith(("\t", "WARNING"))][-3:])
            error = UserError if conf else TfidfError
            raise error(
                f"Spark did not start. It needs Java 17 or later, and valid --master and --conf. {cause}"
            ) from None


def class_archive() -> Path:
    """Where `warm-up` keeps the JVM's parsed classes, which halve its start. One for each Java and Spark."""
    import pyspark

    java = shutil.which("java", path=f"{home}/bin" if (home := os.environ.get("JAVA_HOME")) else None)
    if not java:
        raise UserError("Java 17 or later is needed: `apt install default-jre-headless` or `brew install openjdk@17`.")
    installed = [
        (os.path.realpath(path), os.path.getmtime(path)) for path in (java, pyspark.__path__[0]) if os.path.exists(path)
    ]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return cache / "tfidf-spark" / f"{hashlib.sha256(repr(installed).encode()).hexdigest()[:16]}.jsa"


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    added = values.keys() - os.environ.keys()
    os.environ.update({name: values[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
