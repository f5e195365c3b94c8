import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "explore", deadline=None, database=None, print_blob=True, suppress_health_check=list(HealthCheck)
)
settings.register_profile("seeded", settings.get_profile("explore"), derandomize=True)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support", "tests.changing")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Tests on Spark come last: once the shared session has started, every job finds it."""
    kept = []
    for item in items:
        executor = getattr(item, "callspec", None) and item.callspec.params.get("executor")
        if executor == "spark" or "spark" in item.fixturenames:
            item.add_marker("spark")
        if not (executor == "local" and "spark" in item.fixturenames):
            kept.append(item)
    items[:] = kept
    yield
    items.sort(key=lambda item: bool(item.get_closest_marker("spark")))


@pytest.fixture(params=["local", "spark"])
def executor(request):
    """Runs a test twice. Jobs that are given no executor choose the same kind."""
    from tfidf_spark.executors.choice import choose_executor
    from tfidf_spark.executors.spark.session import Launch

    if request.param == "spark":
        request.getfixturevalue("spark")
    with choose_executor(Launch()) as chosen:
        assert type(chosen).__name__ == f"{request.param.title()}Executor"
        yield chosen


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
