"""Work on all cores of one process. It pays because the kernels and Arrow release the GIL."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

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


def available_cores(root: Path = Path("/")) -> int:
    """Those that this process may run on, or fewer if a container limits its CPU time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_cpu_quotas(root)])


def _cpu_quotas(root: Path) -> Iterator[int]:
    """Of this process's control group and of those above it, in either version of cgroups."""
    groups = []
    with contextlib.suppress(OSError):
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in (group for group in groups if {"", "cpu"} & set(group[1].split(","))):
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for group in (Path(path.lstrip("/"), "self")).parents:
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / group
            with contextlib.suppress(OSError, ValueError):  # no such controller here, or "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                yield from [math.ceil(quota / period)] if quota > 0 else []


def _threads() -> int:
    """joblib sets OMP_NUM_THREADS in its workers, so a parallel grid search does not oversubscribe the cores."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(available_cores(), int(wanted) if wanted.isdigit() else _MOST_THREADS))
