"""Share work out: hashed keys among shards, and consecutive items among tasks."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from tfidf_spark.kernels.jit import Array

Item = TypeVar("Item")


def shard_of(hashes: Array, shards: int) -> Array:
    return ((hashes >> np.uint64(32)) * np.uint64(shards) >> np.uint64(32)).astype(np.min_scalar_type(shards))


def partition_by_hash(hashes: Array, shards: int) -> Iterator[tuple[int, Array]]:
    """The positions that fall to each shard that gets any."""
    owners = shard_of(hashes, shards)
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners)
    used = np.flatnonzero(counts)
    return zip(used.tolist(), np.split(order, np.cumsum(counts[used])[:-1]), strict=False)


def in_groups(items: Sequence[Item], size: Callable[[Item], int], budget: float) -> list[list[Item]]:
    """Consecutive items, about `budget` of their size to a group."""
    groups: list[list[Item]] = []
    room = -math.inf
    for item in items:
        if room <= 0:
            groups.append([])
            room = budget
        groups[-1].append(item)
        room -= size(item)
    return groups
