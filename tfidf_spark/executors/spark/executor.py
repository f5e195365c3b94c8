"""Tasks on Spark. Values travel pickled, which for Arrow and NumPy means as flat buffers."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from tfidf_spark.executors.interface import Broadcast, Executor, Gather, Item, Items, Relay, Result, Scatter, Value
from tfidf_spark.executors.spark.artifacts import ship
from tfidf_spark.executors.spark.failures import Failures
from tfidf_spark.executors.spark.jvm import is_interrupt, stop_jvm
from tfidf_spark.executors.spark.session import Launch, is_submitted, running_session, spark_context
from tfidf_spark.executors.spark.stages import Pairs, Stage, chain_frames, chain_rdds, from_rows
from tfidf_spark.executors.spark.watching import watching
from tfidf_spark.progress import Progress
from tfidf_spark.sources.interface import Batches, Partitions

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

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
        """Under spark-submit the context always starts: YARN fails an application that has none, or none in time."""
        if is_submitted() and not self._session and not self._launch.owns_process:
            _ = self.context  # on the caller's thread, where pyspark sets up its handling of Ctrl-C
        elif is_submitted() and not self._session:  # while the job is imported and planned
            thread = ThreadPoolExecutor(1)
            self._starting = thread.submit(spark_context, self._launch)
            thread.shutdown(wait=False)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._stop_if_interrupted(error)
        self.close()

    def _stop_if_interrupted(self, error: BaseException | None) -> None:
        if is_interrupt(error):
            if self._launch.owns_process:
                stop_jvm()
            self.cancel()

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
        return self._run(items, lambda number, item: [(number, task(item))], [], 0)

    def shuffle(
        self,
        scatter: Scatter[Item, Value],
        items: Items[Item],
        gather: Gather[Value, Result],
        shards: int,
        relays: Sequence[Relay[Value]] = (),
    ) -> list[Result]:
        def last(shard: int, values: Iterable[Value]) -> Pairs:
            return [(shard, gather(shard, values))]

        return self._run(items, lambda _, item: scatter(item), [*relays, last], shards)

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
        """For as long as any DataFrame uses it."""
        return self.context.broadcast(value) if self.context else ship(self.session, value)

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

    def _run(self, items: Items[Any], first: Stage, later: Sequence[Stage], shards: int) -> list[Any]:
        """The values that the last stage yields, in the order of their keys."""
        failures = Failures(self.context)
        first, later = failures.guard(first), [failures.guard(stage, shuffled=True) for stage in later]
        if isinstance(items, Sequence) and self.context:
            pairs = self._collect(chain_rdds(self.context, items, first, later, shards), failures)
        else:
            pairs = from_rows(self._collect(chain_frames(self._as_partitions(items), first, later), failures))
        return list(failures.checked(value for _, value in sorted(pairs, key=lambda pair: pair[0])))

    def _collect(self, distributed: Any, failures: Failures) -> list[Any]:
        with failures.on_driver():
            if not (context := self.context):
                return list(distributed.collect())
            context.addJobTag(self._tag)
            try:
                with watching(context, self.progress, lambda: self.cancel() if failures.first else None):
                    return list(distributed.collect())
            except BaseException as error:
                self._stop_if_interrupted(error)
                raise
            finally:
                with contextlib.suppress(Exception):  # Spark itself may be what failed
                    context.removeJobTag(self._tag)
