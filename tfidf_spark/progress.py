"""The steps of a run: their times, and a hook for showing them."""

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Iterator

log = logging.getLogger(__name__)

TITLES = {
    "list": "Listing the inputs",
    "start": "Starting Spark",
    "count": "Counting terms",
    "reduce": "Reducing document frequencies",
    "weigh": "Writing vectors",
    "keywords": "Ranking terms",
    "similar": "Finding neighbors",
}


class Progress:
    """Logs a line for each step. The command line has a subclass that draws a bar."""

    shows_tasks = False

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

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
        log.info("%s", title)
        yield

    def tasks(self, done: int, total: int) -> None:
        """Called from another thread while a Spark job runs, if `shows_tasks`."""
