"""The steps of a run, their times, and how far their tasks have come."""

import contextlib
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

log = logging.getLogger(__name__)

TITLES = {
    "list": "Listing the inputs",
    "start": "Starting Spark",
    "count": "Counting terms",
    "select": "Selecting the live rows",
    "reduce": "Reducing document frequencies",
    "weigh": "Writing vectors",
    "keywords": "Ranking terms",
    "bands": "Preparing the vectors",
    "similar": "Finding neighbors",
    "duplicates": "Finding duplicates",
    "changes": "Collecting the changes",
}
_SECONDS_BETWEEN_LINES = 30

_task = threading.local()


class Progress:
    """Logs a line for each step, and more during a long one. The command line has a subclass that draws a bar."""

    is_drawn = False

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._last_line = time.monotonic()

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        """A step's time leaves out that of steps inside it."""
        start, recorded = time.perf_counter(), sum(self.seconds.values())
        with self.showing(TITLES[name]):
            yield
        inner = sum(self.seconds.values()) - recorded
        self.seconds[name] = round(self.seconds[name] + time.perf_counter() - start - inner, 3)

    @contextlib.contextmanager
    def showing(self, title: str) -> Iterator[None]:
        self._log(title)
        yield

    def reached(self, share: float) -> None:
        """Of the current step. Called from any thread."""
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._log(f"{share:.0%} done")

    def _log(self, line: str) -> None:
        self._last_line = time.monotonic()
        log.info("%s", line)


def task_reached(share: float = 0.0) -> None:
    """A task calls this between portions of its work. If its job was cancelled, this raises and so ends the task."""
    if listener := getattr(_task, "listener", None):
        listener(share)


class Cores:
    """A semaphore that goes to a waiting thread before the one that has just released it."""

    def __init__(self, count: int) -> None:
        self._free, self._turn = threading.Semaphore(count), threading.Lock()

    def acquire(self) -> None:
        with self._turn:
            self._free.acquire()

    def release(self) -> None:
        self._free.release()


@contextlib.contextmanager
def task_waiting() -> Iterator[None]:
    """While a task waits for the disk, another may use its core."""
    if cores := getattr(_task, "cores", None):
        cores.release()
    try:
        yield
    finally:
        if cores:
            cores.acquire()


@contextlib.contextmanager
def listening_to_task(listener: Callable[[float], None], cores: Cores | None = None) -> Iterator[None]:
    """The task first waits for one of the `cores`, and then holds it."""
    if cores:
        cores.acquire()
    _task.listener, _task.cores = listener, cores
    try:
        yield
    finally:
        _task.listener = _task.cores = None
        if cores:
            cores.release()
