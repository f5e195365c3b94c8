"""Real servers on loopback. Every key is a dummy, and no client looks for another or reports on itself."""

import base64
import contextlib
import json
import os
import urllib.request
import uuid
from dataclasses import dataclass

import fsspec.config
import pytest

from tests.platforms.hadoop import USER, Hadoop
from tests.support import ROOT
from tests.system.processes import Started, free_port, is_listening, wait_for
from tfidf_spark.storage.locations import storage_of

PROGRAMS = ROOT / ".platforms/bin"
SECRET = "dummy-secret-key"


@dataclass
class Store:
    kind: str
    root: str
    env: dict[str, str]

    def put(self, name, content):
        self.storage.write(f"{self.root}/{name}", content, f"{self.root}/.scratch")

    @property
    def storage(self):
        return storage_of(self.root)

    def contents(self, folder):
        return {name: self.storage.read(name).to_pybytes() for name in self.storage.sizes(f"{self.root}/{folder}")}


@contextlib.contextmanager
def variables(env):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        fsspec.config.set_conf_env(fsspec.config.conf)
        yield


@contextlib.contextmanager
def serving(port, *command, **options):
    with Started(*command, **options) as server:
        wait_for(lambda: is_listening(port) or server.process.poll() is not None)
        assert server.process.poll() is None, server.result()
        yield


@pytest.fixture(scope="session")
def hadoop(tmp_path_factory):
    with Hadoop(tmp_path_factory.mktemp("hadoop")) as cluster:
        cluster.start_hdfs()
        with variables({"HADOOP_CONF_DIR": str(cluster.conf), "HADOOP_USER_NAME": USER}):
            yield cluster


@pytest.fixture(scope="session")
def yarn(hadoop):
    hadoop.start_yarn()
    Store("hdfs", "hdfs:///apps/tfidf-spark", {}).put(
        "environment.tar.gz", (ROOT / "dist/environment.tar.gz").read_bytes()
    )
    return hadoop


@pytest.fixture(scope="session")
def hdfs(hadoop):
    return f"hdfs://127.0.0.1:{hadoop.ports['hdfs']}", {"HADOOP_CONF_DIR": str(hadoop.conf), "HADOOP_USER_NAME": USER}


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("minio")
    (folder / "data/bucket").mkdir(parents=True)
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off", "HOME": str(folder)}
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    command = [PROGRAMS / "minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with (
        serving(port, *command, env=quiet | {"MINIO_ROOT_USER": "dummy", "MINIO_ROOT_PASSWORD": SECRET}),
        variables(env),
    ):
        yield "s3://bucket", env


def azure_variables(port, key=SECRET):
    account = f"AccountName=dummy;AccountKey={base64.b64encode(key.encode()).decode()}"
    return {"AZURE_STORAGE_CONNECTION_STRING": f"{account};BlobEndpoint=http://127.0.0.1:{port}/dummy"}


@pytest.fixture(scope="session")
def azurite():
    from azure.storage.blob import BlobServiceClient

    port = free_port()
    command = [PROGRAMS / "node", PROGRAMS.parent / "azurite/node_modules/.bin/azurite-blob", "--blobPort", port]
    command += [
        "--blobHost",
        "127.0.0.1",
        "--inMemoryPersistence",
        "--silent",
        "--disableTelemetry",
        "--skipApiVersionCheck",
    ]
    env = azure_variables(port)
    accounts = {"AZURITE_ACCOUNTS": f"dummy:{base64.b64encode(SECRET.encode()).decode()}"}
    with serving(port, *command, env=accounts), variables(env):
        BlobServiceClient.from_connection_string(*env.values()).create_container("bucket")
        yield "abfs://bucket", env


@pytest.fixture(scope="session")
def gcs():
    host = f"127.0.0.1:{(port := free_port())}"
    command = [
        PROGRAMS / "fake-gcs-server",
        "-scheme",
        "http",
        "-host",
        "127.0.0.1",
        "-port",
        port,
        "-backend",
        "memory",
    ]
    env = {
        "STORAGE_EMULATOR_HOST": f"http://{host}",
        "FSSPEC_GS_TOKEN": "anon",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # which speaks gRPC, as the emulator does not
        "GCSFS_NO_TELEMETRY": "true",
        "NO_GCE_CHECK": "true",
    }
    with serving(port, *command, "-external-url", f"http://{host}", "-public-host", host), variables(env):
        bucket = json.dumps({"name": "bucket"}).encode()
        urllib.request.urlopen(
            urllib.request.Request(f"http://{host}/storage/v1/b", bucket, {"Content-Type": "application/json"})
        ).close()
        yield "gs://bucket", env


@pytest.fixture(
    params=[pytest.param(name, marks=pytest.mark.platforms) for name in ("hdfs", "minio", "azurite", "gcs")]
)
def store(request):
    """An empty folder on each kind of server."""
    base, env = request.getfixturevalue(request.param)
    return Store(request.param, f"{base}/{uuid.uuid4().hex}", env)
