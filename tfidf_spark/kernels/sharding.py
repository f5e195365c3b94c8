"""Share work out: hashed keys among shards, and consecutive items among tasks."""

from collections.abc import Callable, Iterable, Iterator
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


def in_groups(items: Iterable[Item], size: Callable[[Item], int], budget: float) -> list[list[Item]]:
    """Consecutive items, about `budget` of their size to a group."""
    return list(in_groups_lazily(items, size, budget))


def in_groups_lazily(items: Iterable[Item], size: Callable[[Item], int], budget: float) -> Iterator[list[Item]]:
    group, room = list[Item](), budget
    for item in items:
        group.append(item)
        if (room := room - size(item)) <= 0:
            yield group
            group, room = [], budget
    yield from [group] if group else []
