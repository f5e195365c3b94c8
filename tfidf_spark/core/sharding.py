"""Deal hashed keys out to shards."""

from collections.abc import Iterator

import numpy as np

from tfidf_spark.text.jit import Array


def shard_of(hashes: Array, shards: int) -> Array:
    return ((hashes >> np.uint64(32)) * np.uint64(shards) >> np.uint64(32)).astype(np.min_scalar_type(shards))


def deal(hashes: Array, shards: int) -> Iterator[tuple[int, Array]]:
    """The positions that fall to each shard that gets any."""
    owners = shard_of(hashes, shards)
    order = np.argsort(owners, kind="stable")
    for shard, members in enumerate(np.split(order, np.cumsum(np.bincount(owners))[:-1])):
        if len(members):
            yield shard, members
