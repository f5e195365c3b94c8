"""Report a job's finished tasks to the progress bar."""

import contextlib
import threading
import uuid
from collections.abc import Iterator
from typing import Any

from tfidf_spark.progress import Progress


@contextlib.contextmanager
def watching(context: Any, progress: Progress) -> Iterator[None]:
    if not progress.is_drawn or threading.current_thread() is not threading.main_thread():
        yield
        return
    tracker, group, done = context.statusTracker(), uuid.uuid4().hex, threading.Event()
    context.setJobGroup(group, "tfidf-spark")

    def watch() -> None:
        while not done.wait(0.25):
            jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
            stages = list(filter(None, (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)))
            if tasks := sum(stage.numTasks for stage in stages):
                progress.reached(sum(stage.numCompletedTasks for stage in stages) / tasks)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
