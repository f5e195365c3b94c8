"""Interrupts, and environments in which Spark cannot start."""

import os
import signal
import sys
import time

import psutil
import pytest

from tests.support import ROOT, made_up_texts, write_parquet
from tests.system.processes import Started, fault, run, wait_for

pytestmark = pytest.mark.system
INDEX = ("tfidf-spark", "index", "a.parquet", "-o", "index")
ON_SPARK = ("--master", "local[2]")


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_parquet(tmp_path / "a.parquet", [*made_up_texts(100), "a" * 99])


def assert_stops_cleanly(job, number):
    """Signalled three times, as by an impatient user."""
    started = job.process.children(recursive=True)
    for _ in range(3):
        job.process.send_signal(number)
        time.sleep(0.02)
    result = job.result(30)
    assert (result.status, result.stderr.splitlines()[-1], "Traceback" in result.stderr) == (
        1,
        "Interrupted.",
        False,
    ), result
    assert [process for process in started if process.is_running() and process.status() != psutil.STATUS_ZOMBIE] == []
    assert not os.path.exists("index")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("delay", [0, 0.5, 1.3])
def test_while_spark_starts(tmp_path, number, delay):
    with Started(*INDEX, *ON_SPARK, env=fault("pause os.rename dictionary", tmp_path / "signals")) as job:
        wait_for(job.process.children)
        time.sleep(delay)
        assert_stops_cleanly(job, number)


def test_while_spark_is_idle(tmp_path):
    with Started(*INDEX, *ON_SPARK, env=fault("pause os.rename inputs.parquet", tmp_path / "signals")) as job:
        wait_for(lambda: (tmp_path / f"signals/waiting-{job.process.pid}").exists())
        assert_stops_cleanly(job, signal.SIGINT)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("where", [(), ON_SPARK])
def test_in_a_task_that_would_never_end(tmp_path, number, where):
    with Started(*INDEX, *where, "--token-pattern", "(?:a*)*b") as job:
        wait_for(lambda: list(tmp_path.glob("index/runs/*/tmp/*.tmp")) and job.process.children())
        time.sleep(0.5)
        assert_stops_cleanly(job, number)


@pytest.mark.parametrize(
    "command",
    [
        (*INDEX, *ON_SPARK),
        (*INDEX, "--token-pattern", r"\w+(?:-\w+)*"),
        (sys.executable, "-m", "tfidf_spark", *INDEX[1:]),
        ("spark-submit", ROOT / "jobs/index.py", *INDEX[2:]),
    ],
)
def test_a_module_in_the_working_directory_is_not_imported(tmp_path, command):
    (tmp_path / "tokenize.py").write_text("raise SystemExit('not the standard module')")
    result = run(*command)
    assert result.status == 0, result


@pytest.mark.parametrize("name", ["JAVA_HOME", "SPARK_HOME", "PYSPARK_PYTHON"])
def test_a_wrong_variable_is_named_and_matters_only_on_spark(tmp_path, name):
    run(*INDEX, *ON_SPARK, env={name: str(tmp_path)}).assert_refused(f"{name} is {tmp_path}")
    assert not os.path.exists("index")
    assert run(*INDEX, env={name: str(tmp_path)}).status == 0


def test_a_bad_master():
    run(*INDEX, "--master", "nonsense").assert_refused("--master")


def test_an_error_that_takes_the_place_of_an_interrupt_still_ends_the_jvm(tmp_path):
    """py4j opens a connection as it unwinds from an interrupt, and here that fails."""
    script = (
        "import sys; from tfidf_spark.cli import main\n"
        "def refuse(event, arguments):\n"
        "    if event == 'socket.connect' and isinstance(sys.exception(), KeyboardInterrupt): raise RuntimeError\n"
        "sys.addaudithook(refuse); main.main()"
    )
    with Started(sys.executable, "-c", script, *INDEX[1:], *ON_SPARK, "--token-pattern", "(?:a*)*b") as job:
        wait_for(
            lambda: list(tmp_path.glob("index/runs/*/tmp/*.tmp")) and len(job.process.children(recursive=True)) > 2
        )
        time.sleep(0.5)
        assert_stops_cleanly(job, signal.SIGINT)
