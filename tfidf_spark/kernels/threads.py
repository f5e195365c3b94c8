"""Work on all cores of one process. It pays because the kernels and Arrow release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from tfidf_spark.kernels.cores import available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16


def on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in order. Items are drawn in the calling thread, and only a few ahead, as they may come from a stream."""
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2 or (threads := _threads()) == 1:
        return [function(item) for item in chain(head, items)]
    futures: list[Future[Result]] = []
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(head, items):
            futures.append(pool.submit(function, item))
            if len(futures) > 4 * threads:
                futures[-4 * threads].result()
    return [future.result() for future in futures]


def _threads() -> int:
    """joblib sets OMP_NUM_THREADS in its workers, so a parallel grid search does not oversubscribe the cores."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(available_cores(), int(wanted) if wanted.isdigit() else _MOST_THREADS))
