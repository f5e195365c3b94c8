"""Run plain functions as Spark tasks. Values travel pickled, which for Arrow and NumPy means as flat buffers."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, Generic, TypeVar

import pyarrow as pa

from tfidf_spark.progress import Progress
from tfidf_spark.spark.failures import in_task, on_driver
from tfidf_spark.spark.jvm import Launch
from tfidf_spark.spark.parcels import Parcel, pack
from tfidf_spark.spark.session import running_session, spark_context
from tfidf_spark.spark.watching import watching

Item = TypeVar("Item")
Value = TypeVar("Value")
Result = TypeVar("Result")
Batches = Iterator[pa.RecordBatch]

_ROW = "key long, value binary"


class Shared(Generic[Value]):
    """A broadcast value. Spark Connect has no broadcasts; there it travels in the closure."""

    def __init__(self, value: Value, context: Any, folder: str | None = None) -> None:
        self._broadcast = context and context.broadcast(pack(value, folder))
        self._value = None if context else value

    @property
    def value(self) -> Value:
        return self._broadcast.value.value if self._broadcast else self._value  # type: ignore[return-value]

    def release(self) -> None:
        if self._broadcast:
            self._broadcast.destroy()


class Cluster:
    """Spark starts when it is first needed, so a run with nothing to do needs no JVM."""

    def __init__(self, launch: Launch | None = None, session: Any = None, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self._launch = launch or Launch()
        self._session = session or running_session()

    @cached_property
    def context(self) -> Any:
        """None under Spark Connect."""
        if self._session:
            return None if "connect" in type(self._session).__module__ else self._session.sparkContext
        with self.progress.step("start"):
            return spark_context(self._launch)

    @property
    def session(self) -> Any:
        context = self.context
        from pyspark.sql import SparkSession

        return self._session or SparkSession(context)

    @property
    def cores(self) -> int:
        if self._is_local:
            return int(self.context.defaultParallelism)
        # Executors may not have registered yet.
        return max(self.context.defaultParallelism if self.context else 0, os.cpu_count() or 1, 8)

    def share(self, value: Value) -> Shared[Value]:
        """For as long as any DataFrame uses it, which only Spark can tell; so it is never a file of ours."""
        return Shared(value, self.context)

    @contextlib.contextmanager
    def sharing(self, value: Value) -> Iterator[Shared[Value]]:
        with self._parcel_folder() as folder:
            shared = Shared(value, self.context, folder)
            try:
                yield shared
            finally:
                with contextlib.suppress(Exception):  # Spark itself may be what failed
                    shared.release()

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """One task for each item. Results keep the order of the items."""
        if not items:
            return []
        if not self.context:
            return self.map_frame(self._numbers(len(items)), lambda batches: task(items[_number(batches)]))
        with self._parcel_folder() as folder:

            def run(item: Item) -> Parcel[Result]:
                with in_task():
                    return pack(task(item), folder)

            return self._collect(self.context.parallelize(items, len(items)).map(run))

    def exchange(
        self,
        scatter: Callable[[Item], Iterable[tuple[int, Value]]],
        items: Sequence[Item],
        gather: Callable[[int, Iterable[Value]], Result],
        shards: int,
    ) -> list[Result]:
        """A shuffle: each shard gathers the values that were scattered to it."""
        if shards == 1:  # one task reads it all sooner than a shuffle would bring it there
            return self.map(lambda every: gather(0, (value for item in every for _, value in scatter(item))), [items])
        if not self.context:
            return self.exchange_frame(
                self._numbers(len(items)), lambda batches: scatter(items[_number(batches)]), gather
            )

        with self._parcel_folder() as folder:

            def scattered(item: Item) -> Iterator[tuple[int, Parcel[Value]]]:
                with in_task():
                    yield from ((shard, pack(value, folder)) for shard, value in scatter(item))

            def gathered(shard: int, pairs: Iterable[tuple[int, Parcel[Value]]]) -> list[Parcel[Result]]:
                with in_task():
                    return [pack(gather(shard, (parcel.value for _, parcel in pairs)), folder)]

            pairs = self.context.parallelize(items, len(items)).flatMap(scattered)
            return self._collect(pairs.partitionBy(shards, int).mapPartitionsWithIndex(gathered))

    def map_frame(self, frame: Any, task: Callable[[Batches], Result]) -> list[Result]:
        """One task for each partition of a DataFrame, in order."""
        with self._parcel_folder() as folder:

            def run(batches: Batches) -> Batches:
                from pyspark import TaskContext

                with in_task():
                    yield _to_row(TaskContext._getOrCreate().partitionId(), task(batches), folder)

            return _collect_rows(frame.mapInArrow(run, _ROW))

    def exchange_frame(
        self,
        frame: Any,
        scatter: Callable[[Batches], Iterable[tuple[int, Value]]],
        gather: Callable[[int, Iterable[Value]], Result],
    ) -> list[Result]:
        with self._parcel_folder() as folder:

            def scattered(batches: Batches) -> Batches:
                with in_task():
                    yield from (_to_row(shard, value, folder) for shard, value in scatter(batches))

            def gathered(batches: Batches) -> Batches:
                pairs = ((key.as_py(), value) for batch in batches for key, value in zip(*batch.columns, strict=True))
                with in_task():
                    for shard, group in groupby(pairs, lambda pair: pair[0]):
                        values = (pickle.loads(value.as_buffer()).value for _, value in group)
                        yield _to_row(shard, gather(shard, values), folder)

            shuffled = frame.mapInArrow(scattered, _ROW).repartition("key").sortWithinPartitions("key")
            return _collect_rows(shuffled.mapInArrow(gathered, _ROW))

    @cached_property
    def _local_folder(self) -> str | None:
        """A folder that all workers see and that Spark deletes when it ends. None if they are on other machines."""
        if not self._is_local or self.context.getConf().get("spark.io.encryption.enabled", "").lower() == "true":
            return None
        from pyspark import SparkFiles

        return SparkFiles.getRootDirectory()

    def _parcel_folder(self) -> contextlib.AbstractContextManager[str | None]:
        if not self._local_folder:
            return contextlib.nullcontext()
        return tempfile.TemporaryDirectory(dir=self._local_folder, ignore_cleanup_errors=True)

    @property
    def _is_local(self) -> bool:
        return bool(self.context and self.context.master.startswith("local"))

    def _numbers(self, count: int) -> Any:
        return self.session.range(0, count, 1, count)

    def _collect(self, rdd: Any) -> list[Any]:
        with on_driver(), watching(self.context, self.progress):
            return [parcel.value for parcel in rdd.collect()]


def _number(batches: Batches) -> int:
    (batch,) = batches
    return int(batch.column(0)[0].as_py())


def _to_row(key: int, value: Any, folder: str | None) -> pa.RecordBatch:
    columns = [pa.array([key], pa.int64()), pa.array([pickle.dumps(pack(value, folder), 5)], pa.binary())]
    return pa.record_batch(columns, ["key", "value"])


def _collect_rows(frame: Any) -> list[Any]:
    with on_driver():
        return [pickle.loads(row.value).value for row in sorted(frame.collect(), key=lambda row: row.key)]
