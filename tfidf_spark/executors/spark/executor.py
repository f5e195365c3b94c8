"""Tasks on Spark. Values travel pickled, which for Arrow and NumPy means as flat buffers."""

import contextlib
import os
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from tfidf_spark.executors.interface import Broadcast, Executor, Gather, Item, Items, Result, Scatter, Value
from tfidf_spark.executors.spark.failures import in_task, on_driver
from tfidf_spark.executors.spark.jvm import stop_jvm
from tfidf_spark.executors.spark.session import Launch, is_submitted, running_session, spark_context
from tfidf_spark.executors.spark.watching import watching
from tfidf_spark.progress import Progress
from tfidf_spark.sources.interface import Batches, Partitions

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import DataFrame, SparkSession

_ROW = "key long, value binary"
_THREAD_PROPERTIES = (
    "spark.jobGroup.id", "spark.job.description", "spark.job.interruptOnCancel", "spark.job.tags",
    "spark.scheduler.pool",
)  # fmt: skip


class SparkExecutor(Executor):
    """Spark starts when it is first needed, so a run with nothing to do launches no JVM."""

    def __init__(
        self, launch: Launch | None = None, session: "SparkSession | None" = None, progress: Progress | None = None
    ) -> None:
        super().__init__(progress)
        self._launch = launch or Launch()
        self._session = session or running_session()
        self._tag = f"tfidf-spark-{uuid.uuid4().hex}"
        self._starting: Future[SparkContext] | None = None

    def __enter__(self) -> Self:
        """Under spark-submit the JVM is there anyway, so the context starts while the job is imported and planned."""
        if self._launch.owns_process and is_submitted() and not self._session:
            thread = ThreadPoolExecutor(1)
            self._starting = thread.submit(spark_context, self._launch)
            thread.shutdown(wait=False)
        return self

    @cached_property
    def context(self) -> "SparkContext | None":
        """None under Spark Connect."""
        if self._session:
            return None if "connect" in type(self._session).__module__ else self._session.sparkContext
        with self.progress.step("start"):
            return self._starting.result() if self._starting else spark_context(self._launch)

    @property
    def session(self) -> "SparkSession":
        context = self.context
        from pyspark.sql import SparkSession

        return self._session or SparkSession(context)  # type: ignore[arg-type]

    @property
    def cores(self) -> int:
        if self.context and str(self.context.master).startswith("local"):
            return self.context.defaultParallelism
        # Executors may not have registered yet.
        return max(self.context.defaultParallelism if self.context else 0, os.cpu_count() or 1, 8)

    def map(self, task: Callable[[Item], Result], items: Items[Item], holds_gil: bool = False) -> list[Result]:
        if isinstance(items, Sequence) and not items:
            return []
        if isinstance(items, Sequence) and self.context:

            def run(item: Item) -> Result:
                with in_task():
                    return task(item)

            return self._collect(self.context.parallelize(items, len(items)).map(run))
        partitions = self._as_partitions(items)
        frame, to_item = partitions.frame, partitions.to_item

        def run_partition(batches: Batches) -> Batches:
            from pyspark import TaskContext

            with in_task():
                yield _to_row(TaskContext._getOrCreate().partitionId(), task(to_item(batches)))

        return self._collect_rows(frame.mapInArrow(run_partition, _ROW))

    def shuffle(
        self, scatter: Scatter[Item, Value], items: Items[Item], gather: Gather[Value, Result], shards: int
    ) -> list[Result]:
        if not (isinstance(items, Sequence) and self.context):
            return self._shuffle_partitions(scatter, self._as_partitions(items), gather)

        def scattered(item: Item) -> Iterator[tuple[int, Value]]:
            with in_task():
                yield from scatter(item)

        def gathered(shard: int, pairs: Iterable[tuple[int, Value]]) -> list[Result]:
            with in_task():
                return [gather(shard, (value for _, value in pairs))]

        pairs = self.context.parallelize(items, len(items)).flatMap(scattered)
        return self._collect(pairs.partitionBy(shards, int).mapPartitionsWithIndex(gathered))

    @contextlib.contextmanager
    def broadcast(self, value: Value) -> Iterator[Broadcast[Value]]:
        sent: Any = self.lasting_broadcast(value)
        try:
            yield sent
        finally:
            if self.context:
                with contextlib.suppress(Exception):  # Spark itself may be what failed
                    sent.destroy()

    def lasting_broadcast(self, value: Value) -> Broadcast[Value]:
        """For as long as any DataFrame uses it. Spark Connect has no broadcasts; there it travels in the closure."""
        return self.context.broadcast(value) if self.context else SimpleNamespace(value=value)

    @contextlib.contextmanager
    def meanwhile(self, work: Callable[[], Result]) -> Iterator[Future[Result]]:
        """Its jobs stay in the caller's job group and scheduler pool."""
        context = self.context
        inherited = {key: context.getLocalProperty(key) for key in _THREAD_PROPERTIES} if context else {}

        def in_the_same_group() -> Result:
            for key, value in inherited.items():
                if context and value is not None:
                    context.setLocalProperty(key, value)
            return work()

        with super().meanwhile(in_the_same_group) as future:
            yield future

    def cancel(self) -> None:
        if context := vars(self).get("context"):
            with contextlib.suppress(Exception):  # Spark itself may be what failed
                context.cancelJobsWithTag(self._tag)

    def close(self) -> None:
        """Tell a cluster that we are done. A local JVM ends with this process, which is a second quicker."""
        with contextlib.suppress(Exception):  # it may not have started, or be gone after an interrupt
            context = self._starting.result() if self._starting else vars(self).get("context")
            if context and self._launch.owns_process and not str(context.master).startswith("local"):
                context.stop()

    def _as_partitions(self, items: Items[Item]) -> Partitions[Item]:
        """Spark Connect has only DataFrames, so there each item is found by the number that its partition holds."""
        if isinstance(items, Partitions):
            return items

        def look_up(batches: Batches) -> Item:
            (batch,) = batches
            return items[int(batch.column(0)[0].as_py())]

        return Partitions(self.session.range(0, len(items), 1, len(items)), look_up)

    def _shuffle_partitions(
        self, scatter: Scatter[Item, Value], partitions: Partitions[Item], gather: Gather[Value, Result]
    ) -> list[Result]:
        frame, to_item = partitions.frame, partitions.to_item

        def scattered(batches: Batches) -> Batches:
            with in_task():
                yield from (_to_row(shard, value) for shard, value in scatter(to_item(batches)))

        def gathered(batches: Batches) -> Batches:
            pairs = ((key.as_py(), value) for batch in batches for key, value in zip(*batch.columns, strict=True))
            with in_task():
                for shard, group in groupby(pairs, lambda pair: pair[0]):
                    yield _to_row(shard, gather(shard, (pickle.loads(value.as_buffer()) for _, value in group)))

        shuffled = frame.mapInArrow(scattered, _ROW).repartition("key").sortWithinPartitions("key")
        return self._collect_rows(shuffled.mapInArrow(gathered, _ROW))

    def _collect_rows(self, frame: "DataFrame") -> list[Any]:
        return [pickle.loads(row.value) for row in sorted(self._collect(frame), key=lambda row: row.key)]

    def _collect(self, distributed: Any) -> list[Any]:
        with on_driver():
            if not (context := self.context):
                return list(distributed.collect())
            context.addJobTag(self._tag)
            try:
                with watching(context, self.progress):
                    return list(distributed.collect())
            except KeyboardInterrupt:
                if self._launch.owns_process:
                    stop_jvm()
                self.cancel()
                raise
            finally:
                with contextlib.suppress(Exception):  # Spark itself may be what failed
                    context.removeJobTag(self._tag)


def _to_row(key: int, value: Any) -> pa.RecordBatch:
    columns = [pa.array([key], pa.int64()), pa.array([pickle.dumps(value, 5)], pa.binary())]
    return pa.record_batch(columns, ["key", "value"])
