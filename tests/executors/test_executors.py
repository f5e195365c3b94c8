"""What every executor promises."""

import os

import numpy as np
import pyarrow as pa
import pytest

from tests.support import EXAMPLE, write_parquet
from tfidf_spark import UserError, build_index
from tfidf_spark.executors.spark.executor import SparkExecutor
from tfidf_spark.sources.interface import Partitions


def test_results_keep_their_order(executor):
    assert executor.map(lambda number: number**2, range(7)) == [0, 1, 4, 9, 16, 25, 36]
    assert executor.map(abs, [-1, -2, 3], holds_gil=True) == [1, 2, 3]
    assert executor.map(abs, []) == []


def test_large_values_cross_a_broadcast_and_a_shuffle(executor):
    with executor.broadcast((np.arange(2**20), pa.array(["é" * 2**20, None]))) as sent:
        gathered = executor.shuffle(
            lambda item: [(shard, (sent.value[0] * (item + shard), sent.value[1])) for shard in range(2)],
            [1, 2],
            lambda shard, parts: (shard, *zip(*parts, strict=True)),
            2,
        )
    for shard, numbers, texts in gathered:
        np.testing.assert_array_equal(sum(numbers), (3 + 2 * shard) * np.arange(2**20))
        assert [text.to_pylist() for text in texts] == [["é" * 2**20, None]] * 2
    assert [shard for shard, *_ in gathered] == [0, 1]


def test_an_error_of_ours_arrives_as_it_was_raised(executor):
    def task(number):
        if number == 3:
            raise UserError("the 한 cause")

    with pytest.raises(UserError, match=r"^the 한 cause$"):
        executor.map(task, range(6))
    assert executor.map(os.path.basename, ["a/b"]) == ["b"]


def test_work_goes_on_beside_the_driver(executor):
    with executor.meanwhile(lambda: executor.map(abs, [-1, -2])) as other:
        assert executor.map(abs, [-3]) == [3]
    assert other.result() == [1, 2]


def test_an_error_of_ours_fails_no_task_and_stops_the_others(spark, tmp_path):
    def task(number):
        (tmp_path / str(number)).touch()
        raise UserError("the cause")

    executor = SparkExecutor(session=spark)
    if not executor.context:
        pytest.skip("under Spark Connect the task fails, out of the client's sight")
    executor.context.setJobGroup("failing", "")
    with pytest.raises(UserError, match=r"^the cause$"):
        executor.map(task, range(2000))
    tracker = executor.context.statusTracker()
    (job,) = map(tracker.getJobInfo, tracker.getJobIdsForGroup("failing"))
    assert tracker.getStageInfo(job.stageIds[0]).numFailedTasks == 0
    assert len(list(tmp_path.iterdir())) < 2000


def test_every_job_of_a_build_is_in_the_callers_group(spark, tmp_path):
    if not (context := SparkExecutor(session=spark).context):
        pytest.skip("Spark Connect has no job groups")

    def job_in(group):
        context.setJobGroup(group, "")
        context.parallelize([1], 1).collect()
        return max(context.statusTracker().getJobIdsForGroup(group))

    first = job_in("mine")
    build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index")
    last = job_in("mine")
    assert sorted(context.statusTracker().getJobIdsForGroup("mine"))[-(last - first + 1) :] == [*range(first, last + 1)]
    assert last - first == 5  # count, compare, reduce and weigh lie between


def test_a_result_larger_than_a_message_of_spark_connect(spark):
    (result,) = SparkExecutor(session=spark).map(
        lambda _: bytes(range(256)) * 600_000, Partitions(spark.range(0, 1, 1, 1), list)
    )
    assert result == bytes(range(256)) * 600_000
