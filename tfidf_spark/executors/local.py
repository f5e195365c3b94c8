"""Tasks on this machine's cores. Threads do, as the kernels and Arrow release the GIL."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial
from types import SimpleNamespace

from tfidf_spark.executors.interface import Broadcast, Executor, Gather, Item, Items, Relay, Result, Scatter, Value
from tfidf_spark.executors.spill import Spill
from tfidf_spark.executors.worker_processes import WorkerProcesses
from tfidf_spark.kernels.cores import available_cores
from tfidf_spark.progress import Cores, Progress, listening_to_task


class LocalExecutor(Executor):
    def __init__(self, cores: int | None = None, progress: Progress | None = None) -> None:
        super().__init__(progress)
        self._cores = min(cores or available_cores(), available_cores())
        self._pool = ThreadPoolExecutor(self._cores + (self._cores + 1) // 2, "tfidf-spark")
        self._free_cores = Cores(self._cores)  # the further threads are for tasks that wait for the disk
        self._driver = threading.current_thread()
        self._jobs: set[_Job] = set()

    @property
    def cores(self) -> int:
        return self._cores

    def map(self, task: Callable[[Item], Result], items: Items[Item], holds_gil: bool = False) -> list[Result]:
        assert isinstance(items, Sequence), "only Spark can read a DataFrame's partitions"
        job = _Job(len(items), self.progress if threading.current_thread() is self._driver else None)
        futures: list[Future[Result]] = []

        def run(number: int) -> Result:
            with listening_to_task(partial(job.reached, number), self._free_cores):
                job.reached(number, 0)
                result = job.processes.call(task, items[number]) if holds_gil else task(items[number])
            job.reached(number, 1)
            return result

        self._jobs.add(job)
        try:
            futures += (self._pool.submit(run, number) for number in range(len(items)))
            done, _ = wait(futures, return_when=FIRST_EXCEPTION)
            return [future.result() for future in futures if future in done]
        except BaseException:
            if threading.current_thread() is self._driver:  # our tasks may be waiting for the cores of another job
                self.cancel()
            raise
        finally:
            job.stop()
            running = [future for future in futures if not future.cancel()]
            wait(running)  # so that no task writes after its caller has cleaned up
            job.processes.close()
            self._jobs.discard(job)

    def shuffle(
        self,
        scatter: Scatter[Item, Value],
        items: Items[Item],
        gather: Gather[Value, Result],
        shards: int,
        relays: Sequence[Relay[Value]] = (),
    ) -> list[Result]:
        with contextlib.ExitStack() as files:
            spill = files.enter_context(Spill[Value]())
            self.map(lambda item: spill.write(scatter(item)), items)
            for relay in relays:
                with spill as received:
                    spill = files.enter_context(Spill[Value]())
                    self.map(lambda shard: spill.write(relay(shard, received.read(shard))), range(shards))  # noqa: B023
            return self.map(lambda shard: gather(shard, spill.read(shard)), range(shards))

    @contextlib.contextmanager
    def broadcast(self, value: Value) -> Iterator[Broadcast[Value]]:
        yield SimpleNamespace(value=value)

    def cancel(self) -> None:
        for job in list(self._jobs):
            job.stop()

    def close(self) -> None:
        self._pool.shutdown()


class _Job:
    """The tasks of one call. A thread cannot be killed, so a task ends when it next reports its progress."""

    def __init__(self, tasks: int, progress: Progress | None) -> None:
        self.processes = WorkerProcesses()
        self._shares, self._progress, self._stopped = [0.0] * tasks, progress, False

    def reached(self, task: int, share: float) -> None:
        if self._stopped:
            raise CancelledError
        self._shares[task] = max(self._shares[task], share)
        if self._progress:
            self._progress.reached(sum(self._shares) / len(self._shares))

    def stop(self) -> None:
        self._stopped = True
        self.processes.kill()
