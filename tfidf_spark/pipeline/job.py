"""What every step works with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tfidf_spark.executors.interface import Executor, Item, Items, Result
from tfidf_spark.store.files import Workspace
from tfidf_spark.work_sizes import WorkSizes


@dataclass(frozen=True)
class Job:
    """It stays on the driver: tasks take the workspace and the sizes, never the executor."""

    executor: Executor
    workspace: Workspace
    sizes: WorkSizes

    def map_writing(self, task: Callable[[Item], Result], items: Items[Item], holds_gil: bool = False) -> list[Result]:
        """For tasks that write to the workspace."""
        return self.executor.map(partial(_if_visible, self.workspace, task), items, holds_gil)


def _if_visible(workspace: Workspace, task: Callable[[Item], Result], item: Item) -> Result:
    workspace.require_visible()
    return task(item)
