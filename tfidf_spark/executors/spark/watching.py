"""Watch a job while it runs."""

import contextlib
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from tfidf_spark.progress import Progress


@contextlib.contextmanager
def watching(context: Any, progress: Progress, on_tick: Callable[[], object]) -> Iterator[None]:
    """Four times a second, calls `on_tick` and reports the finished tasks to the progress bar."""
    is_drawn = progress.is_drawn and threading.current_thread() is threading.main_thread()
    group, done = uuid.uuid4().hex, threading.Event()
    if is_drawn:
        context.setJobGroup(group, "tfidf-spark")

    def watch() -> None:
        while not done.wait(0.25):
            on_tick()
            if is_drawn:
                _report(context.statusTracker(), group, progress)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _report(tracker: Any, group: str, progress: Progress) -> None:
    jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
    stages = list(filter(None, (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)))
    if tasks := sum(stage.numTasks for stage in stages):
        progress.reached(sum(stage.numCompletedTasks for stage in stages) / tasks)
