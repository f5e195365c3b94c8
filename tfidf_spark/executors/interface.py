"""What the steps need in order to run in parallel. A task is a plain function, and may run twice, even at once."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Protocol, Self, TypeVar

from tfidf_spark.progress import Progress
from tfidf_spark.sources.interface import Partitions

Item = TypeVar("Item")
Value = TypeVar("Value")
Result = TypeVar("Result")
Sent_co = TypeVar("Sent_co", covariant=True)

Items = Sequence[Item] | Partitions[Item]
Scatter = Callable[[Item], Iterable[tuple[int, Value]]]
Relay = Callable[[int, Iterable[Value]], Iterable[tuple[int, Value]]]
Gather = Callable[[int, Iterable[Value]], Result]


class Broadcast(Protocol[Sent_co]):
    @property
    def value(self) -> Sent_co: ...


class Executor(ABC):
    """When a call fails or is interrupted, it stops its tasks. Leaving the `with` block frees what was started."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()

    @property
    @abstractmethod
    def cores(self) -> int: ...

    @abstractmethod
    def map(self, task: Callable[[Item], Result], items: Items[Item], holds_gil: bool = False) -> list[Result]:
        """One task for each item. Results keep the order of the items.

        With `holds_gil`, the task spends much of its time in Python, and must be one that `pickle` takes.
        """

    @abstractmethod
    def shuffle(
        self,
        scatter: Scatter[Item, Value],
        items: Items[Item],
        gather: Gather[Value, Result],
        shards: int,
        relays: Sequence[Relay[Value]] = (),
    ) -> list[Result]:
        """Each shard gathers the values that were scattered to it, in any order. One that gets none may be left out.

        Each relay is a round in between, in which a shard sends on what it got.
        """

    @abstractmethod
    def broadcast(self, value: Value) -> AbstractContextManager[Broadcast[Value]]:
        """A value that tasks read, sent to each process once."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the tasks of all calls that are under way."""

    @abstractmethod
    def close(self) -> None: ...

    @contextlib.contextmanager
    def meanwhile(self, work: Callable[[], Result]) -> Iterator[Future[Result]]:
        """Do some work of the driver's, which may run tasks, beside the block."""
        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(work)
            try:
                yield future
                future.result()
            except BaseException:
                self.cancel()
                raise
