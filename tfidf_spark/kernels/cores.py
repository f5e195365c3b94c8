"""How many cores this process may use."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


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
