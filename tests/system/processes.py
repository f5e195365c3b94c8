"""Start real processes on loopback, and always end them."""

import contextlib
import os
import socket
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support import Result

BIN = Path(sys.executable).parent
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK_", "AWS_", "PYTHONPATH"))},
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "SPARK_LOCAL_IP": "127.0.0.1",
}


class Started:
    def __init__(self, *command, env=None, cwd=None):
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        stdout, stderr = self._streams
        self.process = psutil.Popen(
            list(map(str, command)), stdout=stdout, stderr=stderr, env=ENVIRONMENT | (env or {}), cwd=cwd
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for stream in self._streams:
            stream.close()

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            kill_tree(self.process)

    def result(self, seconds=600):
        status = self.process.wait(seconds)
        for stream in self._streams:
            stream.seek(0)
        return Result(status, *(stream.read() for stream in self._streams))


def kill_tree(process):
    members = [process, *process.children(recursive=True)]
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


def run(*command, **options):
    with Started(*command, **options) as started:
        return started.result()


def fault(description, folder):
    folder.mkdir(exist_ok=True)
    return {"FAULT": description, "FAULT_FOLDER": str(folder), "PYTHONPATH": str(Path(__file__).with_name("faults"))}


def spark_flags(conf):
    return [part for key, value in conf.items() for part in ("--conf", f"spark.{key}={value}")]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
