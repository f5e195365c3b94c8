"""A standalone master and two workers, whose Python has no packages at all. Needs `make dist`."""

import contextlib
import shlex
import venv

import psutil
import pytest

from tests.support import EXAMPLE_WEIGHTS, ROOT, assert_equals_sklearn, documented_command, made_up_texts, write_parquet
from tests.system.processes import Started, fault, free_port, is_listening, kill_tree, run, spark_flags, wait_for
from tfidf_spark import Index

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    venv.create(folder / "bare")
    master = f"spark://127.0.0.1:{port}"
    with contextlib.ExitStack() as stack:

        def start(role, *arguments):
            where = ["--host", "127.0.0.1", "--webui-port", free_port()]
            env = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
            stack.enter_context(Started("spark-class", f"org.apache.spark.deploy.{role}", *where, *arguments, env=env))

        start("master.Master", "--port", port)
        wait_for(lambda: is_listening(port))
        for worker in "ab":
            start("worker.Worker", "--cores", 1, "--memory", "2g", "--work-dir", folder / worker, master)
        command = documented_command("Standalone").replace("spark://master:7077", master).replace("\\\n", "")
        for relative in ("dist/", ".venv/"):
            command = command.replace(relative, f"{ROOT}/{relative}")
        *options, job, _, _, _ = shlex.split(command.replace("=python3", f"={folder}/bare/bin/python"))
        assert ROOT / job == JOB
        yield [*options, *spark_flags({"ui.enabled": "false"})]


JOB = ROOT / "jobs/index.py"


def test_an_executor_is_killed_mid_run(submit, tmp_path):
    texts = made_up_texts(60_000, words=5000, longest=60)
    for part in range(6):
        rows = range(part * 10_000, (part + 1) * 10_000)
        write_parquet(tmp_path / f"in/{part}.parquet", texts[rows.start : rows.stop], rows)
    paused = fault("pause-once os.rename vectors/part", tmp_path / "signals")
    paused["PYTHONPATH"] += ":environment"
    flags = spark_flags({f"executorEnv.{name}": value for name, value in paused.items()})
    with Started(*submit, *flags, JOB, "in", "--output", "index", cwd=tmp_path) as job:
        (waiting,) = wait_for(lambda: list(tmp_path.glob("signals/waiting-*")))
        worker = psutil.Process(int(waiting.name.removeprefix("waiting-")))
        kill_tree(
            next(parent for parent in worker.parents() if "CoarseGrainedExecutorBackend" in str(parent.cmdline()))
        )
        result = job.result()
    assert result.status == 0, result
    index = Index.open(tmp_path / "index")
    assert_equals_sklearn(index, texts)
    assert index.ids == list(range(60_000))
    assert run("tfidf-spark", "verify", tmp_path / "index").status == 0


def test_executors_that_cannot_see_the_index(submit, tmp_path):
    # This path leads to another folder in every process, like a disk that only the driver has.
    result = run(*submit, JOB, ROOT / "conf/example.txt", "--output", "/proc/self/cwd/index", cwd=tmp_path)
    assert (result.status, "An executor cannot see" in result.stdout) == (2, True), result
    assert not (tmp_path / "index").exists()


def test_executors_without_the_code(submit, tmp_path):
    result = run(
        *submit,
        *spark_flags({"executorEnv.PYTHONPATH": "elsewhere"}),
        JOB,
        ROOT / "conf/example.txt",
        "--output",
        "index",
        cwd=tmp_path,
    )
    assert (result.status, "make dist" in result.stdout) == (2, True), result


def test_every_job_through_spark_submit_in_local_mode(tmp_path):
    example = ROOT / "conf/example.txt"
    local = [
        "spark-submit",
        "--properties-file",
        ROOT / "conf/spark-local.conf",
        "--py-files",
        ROOT / "dist/tfidf_spark.zip",
    ]
    jobs = {"index": [example], "transform": ["index", example], "keywords": ["index"], "similar": ["index"]}
    for job, arguments in jobs.items():
        result = run(*local, ROOT / f"jobs/{job}.py", *arguments, "--output", job, cwd=tmp_path)
        assert result.status == 0, result
        assert list((tmp_path / job).rglob("*.parquet"))
    explained = run("tfidf-spark", "explain", tmp_path / "index", "--id", "example.txt:1", "--json").json
    assert {row["term"]: row["weight"] for row in explained["terms"]} == pytest.approx(EXAMPLE_WEIGHTS)
