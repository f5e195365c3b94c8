"""The manual's own commands on YARN, whose node has a Python without packages. Needs `make dist EXTRAS=hdfs`."""

import json
import re
import uuid

import psutil
import pytest

from tests.platforms.conftest import Store
from tests.platforms.hadoop import USER
from tests.support import ROOT, Result, documented_command, made_up_texts, write_parquet
from tests.system.processes import Started, fault, kill_tree, run, wait_for
from tfidf_spark import Index, build_index

pytestmark = pytest.mark.platforms
INDEX = "hdfs:///indexes/articles"


class Corpus:
    """On HDFS, with a copy for the local executor."""

    def __init__(self, folder):
        self.folder, self.store = folder, Store("hdfs", "hdfs:///corpus", {})
        for location in (self.store.root, INDEX):
            self.store.storage.delete_tree(location)

    def add(self, number, word=""):
        texts = [f"{text} {word}" for text in made_up_texts(2000, number)]
        path = write_parquet(self.folder / f"in/{number}.parquet", texts, range(2000 * number, 2000 * number + 2000))
        self.store.put(f"articles/{path.name}", path.read_bytes())

    def remove(self, number):
        (self.folder / f"in/{number}.parquet").unlink()
        self.store.storage.delete(f"{self.store.root}/articles/{number}.parquet")

    def assert_indexed(self, version):
        def vectors(index):
            matrix = index.to_scipy()
            return [array.tobytes() for array in (matrix.indptr, matrix.indices, matrix.data)]

        actual, expected = Index.open(INDEX), build_index(self.folder / "in", self.folder / "index", cores=1)
        assert (actual.version, actual.model_id, actual.ids) == (version, expected.model_id, expected.ids)
        assert vectors(actual) == vectors(expected)


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_nights_on_yarn(yarn, cli, tmp_path, mode):
    from hdfs_native import Client

    def submit(options="", pauses=None):
        paused = fault("pause-once tempfile.mkstemp .", tmp_path / pauses) if pauses else {}
        conf = {f"executorEnv.{name}": value for name, value in paused.items() if name != "PYTHONPATH"}
        command = f"{documented_command(f'YARN, {mode} mode')} --json {options}"
        conf["yarn.appMasterEnv.TEST_MARK"] = mark = uuid.uuid4().hex
        job = Started("sh", "-c", command, env=yarn.submitting(tmp_path / mark, **conf), cwd=ROOT)
        job.mark = mark
        return job

    def finished(job):
        with job:
            status, printed, log = job.result()
        return Result(status, yarn.log_of(job.mark) if mode == "cluster" else printed, log[-5000:])

    def summary(job):
        status, printed, log = finished(job)
        assert status == 0, printed + log
        return json.loads(re.search(r"(?ms)^{$.*^}$", printed)[0])

    def paused_worker(name):
        (waiting,) = wait_for(lambda: list(tmp_path.glob(f"{name}/waiting-*")))
        return psutil.Process(int(waiting.name.removeprefix("waiting-")))

    corpus = Corpus(tmp_path)
    corpus.add(0)
    corpus.add(1, "unrepeatable")
    assert summary(submit())["committed"]
    corpus.assert_indexed(1)
    assert {each.owner for each in Client().list_status("/indexes", recursive=True)} == {USER}

    assert not summary(submit())["committed"]

    corpus.add(2)
    with submit(pauses="killed") as job:
        container = [each for each in paused_worker("killed").parents() if "ExecutorBackend" in str(each.cmdline())]
        kill_tree(container[-1])
        assert summary(job)["files_read"] == 1
    corpus.assert_indexed(2)

    corpus.remove(1)
    corpus.add(3)
    with submit(pauses="slow") as slow:
        paused_worker("slow")
        assert summary(submit("--purge"))["version"] == 3
        (tmp_path / "slow/resume").touch()
        loser = finished(slow)
    assert (loser.status, "Another run committed version 3" in loser.stdout) == (1, True), loser
    corpus.assert_indexed(3)
    assert not any(
        b"unrepeatable" in each for each in Store("hdfs", "hdfs:///indexes", {}).contents("articles").values()
    )
    assert cli("verify", INDEX).status == 0


def test_the_dag_under_airflow(yarn, tmp_path):
    dag = (
        (ROOT / "conf/airflow_dag.py")
        .read_text()
        .replace("/opt/tfidf-spark", str(ROOT))
        .replace("retries=2", "retries=0")
    )
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/dag.py").write_text(dag)
    env = yarn.submitting(tmp_path / "site") | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "yarn"}),
        "DO_NOT_TRACK": "true",
    }

    def airflow(*arguments):
        return run(ROOT / ".platforms/airflow/bin/airflow", *arguments, env=env, cwd=tmp_path)

    assert airflow("db", "migrate").status == 0
    corpus = Corpus(tmp_path)
    failed = airflow("dags", "test", "tfidf_index")
    assert (failed.status, "hdfs:///corpus/articles does not exist" in failed.stdout + failed.stderr) == (1, True), (
        failed
    )
    corpus.add(0)
    done = airflow("dags", "test", "tfidf_index")
    assert done.status == 0, done
    corpus.assert_indexed(1)
