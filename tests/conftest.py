import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    if port := os.environ.get("TEST_CONNECT_PORT"):  # a system test runs some of these tests again this way
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
        assert "connect" in type(session).__module__
    else:
        session = SparkSession.builder.master("local[2]").config(map=conf).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Jobs find the shared session, if the test has asked for it."""
    from tests.support import Result
    from tfidf_spark.cli.main import run

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return call
