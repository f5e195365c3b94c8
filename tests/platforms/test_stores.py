"""The commands on each kind of storage."""

import base64
import contextlib
import http.client
import io
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.platforms.conftest import SECRET, Store, azure_variables
from tests.support import assert_equals_sklearn, made_up_texts, reference
from tests.system.processes import Started, fault, run, wait_for
from tfidf_spark import Index

pytestmark = pytest.mark.platforms
IMPORTS = "from tfidf_spark.storage.object_store import ObjectStore, _request\n"
TEXTS = [*made_up_texts(400), "unrepeatable"]


def upload(store, name, rows):
    pq.write_table(pa.table({"id": rows, "text": TEXTS[rows.start : rows.stop]}), content := io.BytesIO())
    store.put(f"in/{name}.parquet", content.getvalue())


def index_command(store):
    return "tfidf-spark", "index", f"{store.root}/in", "-o", f"{store.root}/index", "--json"


def test_the_life_of_an_index(store, tmp_path):
    env = store.env | fault(r"fail socket.connect|socket.getaddrinfo ^(?!.*'127\.0\.0\.1')", tmp_path)
    location = f"{store.root}/index"

    def index(*options):
        return run(*index_command(store), *options, env=env).json

    upload(store, "a", range(200))
    upload(store, "z", range(400, 401))
    assert index("--keep-versions", 1)["committed"]
    assert not index()["committed"]
    upload(store, "b", range(200, 300))
    updated = index()
    assert (updated["files_read"], updated["files_reused"]) == (1, 2)
    assert_equals_sklearn(Index.open(location), [*TEXTS[:300], TEXTS[400]])
    assert not [name for name in store.contents("index") if re.search("/00000001-.*/vectors/", name)]

    upload(store, "c", range(300, 400))
    assert index("--freeze")["model_id"] == updated["model_id"]
    assert_equals_sklearn(Index.open(location), TEXTS, reference([*TEXTS[:300], TEXTS[400]]))
    assert run("tfidf-spark", "search", location, "unrepeatable", "--json", env=env).json
    assert any(b"unrepeatable" in content for content in store.contents("index").values())

    store.storage.delete(f"{store.root}/in/z.parquet")
    index("--purge", "--no-freeze")
    assert_equals_sklearn(Index.open(location), TEXTS[:400])
    assert not any(re.search(f"unrepeatable|{SECRET}".encode(), each) for each in store.contents("index").values())
    assert run("tfidf-spark", "verify", location, "--json", env=env).json["ok"]

    for top in (5, 1):
        assert run("tfidf-spark", "keywords", location, "-o", f"{store.root}/out", "--top", top, env=env).status == 0
    assert run("tfidf-spark", "keywords", location, "-o", tmp_path / "out", "--top", 1, env=env).status == 0
    marker, *parts = (content for _, content in sorted(store.contents("out").items()))
    assert marker == b""
    assert pa.concat_tables(pq.read_table(io.BytesIO(part)) for part in parts) == pq.read_table(tmp_path / "out")
    assert not (tmp_path / "failed").exists(), "a client tried to reach another host"


def test_two_writers(store, tmp_path):
    upload(store, "a", range(200))
    env = store.env | fault("pause tempfile.mkstemp .", tmp_path)
    with Started(*index_command(store), env=env) as first, Started(*index_command(store), env=env) as second:
        wait_for(lambda: len(list(tmp_path.glob("waiting-*"))) == 2)
        (tmp_path / "resume").touch()
        winner, loser = sorted([first.result(), second.result()])
    assert (winner.status, loser.status) == (0, 1), (winner, loser)
    assert "Another run committed version 1" in loser.stderr
    assert_equals_sklearn(Index.open(f"{store.root}/index"), TEXTS[:200])


@contextlib.contextmanager
def served(answer):
    """`answer(request)` gives the status, the headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, headers, body = answer(self)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_DELETE = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def azurite_port(env):
    return int(re.search(r":(\d+)/", env["AZURE_STORAGE_CONNECTION_STRING"])[1])


def test_refused_access_is_one_line_without_the_key(store):
    upload(store, "a", range(200))
    assert run(*index_command(store), env=store.env).status == 0
    wrong = "a-wrong-dummy-key"
    # The emulator of GCS checks no key, so another server refuses, and quotes the request as real ones do.
    refusal = f'{{"error": {{"code": 403, "message": "Token {wrong} may not get /o?X-Goog-Signature=1234"}}}}'.encode()
    with served(lambda _: (403, {}, refusal)) as port:
        env = (
            store.env
            | {
                "hdfs": lambda: {"HADOOP_USER_NAME": "stranger"},
                "minio": lambda: {"AWS_SECRET_ACCESS_KEY": wrong},
                "azurite": lambda: azure_variables(azurite_port(store.env), wrong),
                "gcs": lambda: {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}", "MY_TOKEN": wrong},
            }[store.kind]()
        )
        for command in (index_command(store), ("tfidf-spark", "info", f"{store.root}/index")):
            for verbose in ([], ["--verbose"] if "index" in command else []):
                result = run(*command, *verbose, env=env)
                assert result.status, result
                assert not re.search(
                    f"{wrong}|{base64.b64encode(wrong.encode()).decode()}|Signature=1234", result.stderr
                )
                assert verbose or re.fullmatch(r"Error: .*is denied.{0,350}\n", result.stderr), result.stderr


def test_hdfs_files_follow_the_sites_umask(hdfs):
    from hdfs_native import Client

    store = Store("hdfs", f"{hdfs[0]}/private", hdfs[1])
    upload(store, "a", range(200))
    assert run(*index_command(store), env=store.env).status == 0
    modes = {(each.isdir, each.permission) for each in Client(hdfs[0]).list_status("/private", recursive=True)}
    assert modes == {(True, 0o750), (False, 0o640)}


@pytest.mark.parametrize("outcome", ["success", "failed"])
def test_a_copy_on_azure_is_waited_for(azurite, outcome):
    """Azurite copies at once, so a proxy says that it is still at it."""
    statuses = ["pending", "pending", outcome]

    def forward(request):
        connection = http.client.HTTPConnection("127.0.0.1", azurite_port(azurite[1]))
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        connection.request(request.command, request.path, body, dict(request.headers))
        response = connection.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders()} | {"connection": "close"}
        headers.pop("transfer-encoding", None)
        if request.command == "HEAD" and "x-ms-copy-status" in headers:
            headers["x-ms-copy-status"] = statuses.pop(0)
        return response.status, headers, response.read()

    Store("azurite", azurite[0], {}).put("source", b"x")
    code = f"{IMPORTS}ObjectStore().copy('abfs://bucket/source', 'abfs://bucket/copy', '')"
    with served(forward) as port:
        result = run(sys.executable, "-c", code, env=azure_variables(port))
    assert (statuses, result.status, "has the status failed" in result.stderr) == (
        [],
        outcome == "failed",
        outcome == "failed",
    )


def test_anon_false_is_not_anonymous_on_azure(azurite):
    code = f"{IMPORTS}with _request('abfs://bucket') as (fs, _): print(fs.anon)"
    assert run(sys.executable, "-c", code, env=azurite[1] | {"FSSPEC_ABFS_ANON": "false"}).stdout == "False\n"
