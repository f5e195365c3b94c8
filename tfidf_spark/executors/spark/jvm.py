"""Launch the driver's JVM, when no spark-submit or session has done so, and end it after an interrupt."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from tfidf_spark.errors import TfidfError, UserError

_INSTALL = "Install Java 17 or later: `make java` in the checkout, or `apt install default-jre-headless`."
_SECONDS_TO_SHUT_DOWN = 3


def start_jvm(conf: Mapping[str, str], quiet: bool) -> Any:
    from pyspark import SparkConf
    from pyspark.find_spark_home import _find_spark_home
    from pyspark.java_gateway import launch_gateway

    _check_homes()
    # The user's own variables outrank these, and --conf outranks both.
    environment = {"SPARK_DRIVER_MEMORY": "4g", "SPARK_HOME": _find_spark_home(), **_own_java()}
    with tempfile.TemporaryFile() as output, _environment(environment), _ending_new_jvms_on_interrupt():
        try:
            streams = {"stdout": output, "stderr": output} if quiet else {"stdout": 2}
            return launch_gateway(SparkConf(loadDefaults=False).setAll(list(conf.items())), streams)
        except RuntimeError:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()
            cause = " ".join([line for line in lines if not line.startswith(("\t", "WARNING"))][-3:])
            raise (UserError if conf else TfidfError)(f"Spark did not start: {cause} {what_spark_needs()}") from None


def what_spark_needs() -> str:
    homes = [f"{name} is {os.environ[name]}" for name in ("JAVA_HOME", "SPARK_HOME") if name in os.environ]
    return (
        "; ".join(["It needs valid --master and --conf, Java 17 or later, and the Spark of this pyspark", *homes]) + "."
    )


def stop_jvm() -> None:
    """If we launched it. Its workers go too, so that none writes after the run has cleaned up."""
    context = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    if context and (process := getattr(context._gateway, "proc", None)) and process.poll() is None:
        if server := getattr(context._active_spark_context, "_accumulatorServer", None):
            server.handle_error = lambda *_: None  # it would print a stack when the JVM hangs up
        _end_tree(process.pid)


def is_interrupt(error: BaseException | None) -> bool:
    """py4j and pyspark call the JVM as they unwind from an interrupt, and may then raise another error in its place."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or is_interrupt(error.__context__))


def _check_homes() -> None:
    for name, program, remedy in [
        ("JAVA_HOME", "java", _INSTALL),
        ("SPARK_HOME", "spark-submit", "pyspark has its own."),
    ]:
        if (home := os.environ.get(name)) and not shutil.which(f"{home}/bin/{program}"):
            raise UserError(f"{name} is {home}, which has no bin/{program}. Correct or unset it. {remedy}")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java") or _own_java()):
        raise UserError(f"Spark needs Java, and none was found. {_INSTALL}")


def _own_java() -> dict[str, str]:
    """`make java` puts one beside the environment's Python, where only an activated environment would find it."""
    java = shutil.which("java", path=f"{sys.prefix}/bin") if sys.prefix != sys.base_prefix else None
    return {"JAVA_HOME": os.path.dirname(os.path.dirname(os.path.realpath(java)))} if java else {}


@contextlib.contextmanager
def _ending_new_jvms_on_interrupt() -> Iterator[None]:
    """pyspark gives no handle on a JVM that has not answered yet, and such a one would outlive us."""
    import psutil

    before = psutil.Process().children()
    try:
        yield
    except BaseException as error:
        for child in psutil.Process().children() if is_interrupt(error) else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                if child not in before and "spark" in str(child.cmdline()):
                    _end_tree(child.pid)
        raise


def _end_tree(pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        top = psutil.Process(pid)
        below = top.children(recursive=True)
        top.terminate()  # lets Spark delete its temporary files, and tell a cluster
        for process in below:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        if psutil.wait_procs([top], _SECONDS_TO_SHUT_DOWN)[1]:
            top.kill()
            psutil.wait_procs([top], _SECONDS_TO_SHUT_DOWN)


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    added = values.keys() - os.environ.keys()
    os.environ.update({name: values[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
