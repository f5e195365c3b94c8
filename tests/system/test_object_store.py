import os
import threading

import boto3
import deltalake
import pyarrow as pa
import pytest
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from pyiceberg.catalog.sql import SqlCatalog
from werkzeug.serving import make_server

from tests.support import assert_equals_sklearn, made_up_texts, write_parquet
from tests.system.processes import Started, run
from tfidf_spark import Index

pytestmark = pytest.mark.system
TEXTS = made_up_texts(600)
SECRET = "dummy-secret-key"


class Store:
    """moto's S3 server. Requests are served one at a time, which makes its conditional put atomic, as S3's is."""

    def __init__(self):
        self.app, self.lock = DomainDispatcherApplication(create_backend_app), threading.Lock()
        self.commits = None  # a barrier that commits wait at
        self.ignores_conditions = self.loses_answer = False

    def __call__(self, request, respond):
        is_commit = request["REQUEST_METHOD"] == "PUT" and "/manifests/" in request["PATH_INFO"]
        if is_commit and self.commits:
            self.commits.wait(120)
        if self.ignores_conditions:
            request.pop("HTTP_IF_NONE_MATCH", None)
        with self.lock:
            if is_commit and self.loses_answer:
                self.loses_answer = False
                return list(self.app(request, lambda _, headers: respond("500 Internal Server Error", headers)))
            return list(self.app(request, respond))


@pytest.fixture(scope="module")
def server():
    server = make_server("127.0.0.1", 0, Store(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def s3(server, monkeypatch, tmp_path):
    store = server.app
    store.commits, store.ignores_conditions = None, False
    store.env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in store.env.items():
        monkeypatch.setenv(name, value)
    store.bucket = boto3.resource("s3").create_bucket(Bucket="bucket")
    store.bucket.objects.delete()

    def upload(name, rows):
        store.bucket.upload_file(
            write_parquet(tmp_path / "a.parquet", TEXTS[rows.start : rows.stop], rows), f"in/{name}"
        )

    store.upload, store.run = upload, lambda *arguments: run("tfidf-spark", *arguments, env=store.env)
    upload("a [1] 한%20.parquet", range(200))
    return store


INDEX = ("index", "s3a://bucket/in", "-o", "s3://bucket/in/index", "--json")


def test_build_update_and_use(s3):
    assert s3.run(*INDEX, "--keep-versions", 2).json["vectors"].startswith("s3://bucket/in/index/")
    assert not s3.run(*INDEX).json["committed"]
    s3.upload("b.parquet", range(200, 400))
    s3.loses_answer = True
    updated = s3.run(*INDEX, "--master", "local[2]").json
    assert (updated["version"], updated["files_read"], updated["files_reused"], s3.loses_answer) == (2, 1, 1, False)
    assert_equals_sklearn(Index.open("s3://bucket/in/index"), TEXTS[:400])
    s3.upload("b.parquet", range(200, 600))
    frozen = s3.run(*INDEX, "--freeze").json
    assert (frozen["documents"], frozen["files_read"], frozen["model_id"]) == (600, 1, updated["model_id"])
    assert s3.run("rollback", "s3://bucket/in/index", "--json").json["documents"] == 400
    assert s3.run("verify", "s3://bucket/in/index", "--json").json["ok"]
    for _ in range(2):
        assert s3.run("keywords", "s3://bucket/in/index", "-o", "s3://bucket/out").status == 0
    objects = {entry.key: entry.get()["Body"].read() for entry in s3.bucket.objects.all()}
    assert [key for key in objects if key.startswith("out/")] == [
        "out/_SUCCESS",
        *(f"out/tfidf-keywords-00000{part}.parquet" for part in "01"),
    ]
    assert not any(SECRET.encode() in content for content in objects.values())
    assert not any("00000001-" in key and "/vectors/" in key for key in objects)
    s3.run("index", "s3://bucket/gone", "-o", "s3://bucket/other").assert_refused("does not exist")
    s3.run("index", "s3://bucket/in/*.parquet", "-o", "s3://bucket/out").assert_refused("not an index")


def test_a_table_on_the_store_is_refused(s3):
    s3.upload("table/day=1/a.parquet", range(9))
    s3.bucket.put_object(Key="in/table/.hoodie/hoodie.properties", Body=b"")
    for input in ("in", "in/table/day=1", "in/*/*/*.parquet", "in/table/day=1/a.parquet"):
        s3.run("index", f"s3a://bucket/{input}", "-o", "s3://bucket/index").assert_refused("in/table, a Hudi table")


def test_delta_and_iceberg_tables_on_the_store(s3, tmp_path):
    rows = pa.table({"id": range(200), "text": TEXTS[:200]})
    options = {"allow_http": "true"}
    deltalake.write_deltalake("s3://bucket/delta", rows, storage_options=options)
    deltalake.DeltaTable("s3://bucket/delta", storage_options=options).delete("id >= 150")
    properties = {"uri": f"sqlite:///{tmp_path}/catalog.db", "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    catalog = SqlCatalog("mine", warehouse="s3://bucket/iceberg", **properties)
    catalog.create_namespace("lake")
    table = catalog.create_table("lake.corpus", rows.schema)
    table.append(rows)
    table.delete("id >= 150")
    for input, where in [("s3a://bucket/delta", []), (table.metadata_location, ["--master", "local[2]"])]:
        assert s3.run("index", input, "-o", "s3://bucket/index", *where, "--json").json["committed"]
        assert not s3.run("index", input, "-o", "s3://bucket/index", "--json").json["committed"]
        assert_equals_sklearn(Index.open("s3://bucket/index"), TEXTS[:150])
    assert s3.run("changes", "s3://bucket/index", "--since", 0, "-o", "s3://bucket/out", "--json").json["added"] == 150


def test_two_racing_writers(s3):
    s3.commits = threading.Barrier(2)
    with Started("tfidf-spark", *INDEX, env=s3.env) as first, Started("tfidf-spark", *INDEX, env=s3.env) as second:
        winner, loser = sorted([first.result(), second.result()])
    assert (winner.status, loser.status) == (0, 1), (winner, loser)
    assert "Another run committed version 1" in loser.stderr
    assert_equals_sklearn(Index.open("s3://bucket/in/index"), TEXTS[:200])
    assert s3.run("verify", "s3://bucket/in/index", "--json").json["ok"]


def test_a_store_without_conditional_writes_is_refused(s3):
    s3.ignores_conditions = True
    s3.run(*INDEX).assert_refused("conditional writes")
    assert len(list(s3.bucket.objects.all())) == 1
