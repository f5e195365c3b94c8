"""Stages with a shuffle between each two, as RDDs or as DataFrames. A stage turns its input into (key, value) pairs."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tfidf_spark.sources.interface import Batches, Partitions

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext
    from pyspark.sql import DataFrame

Pairs = Iterable[tuple[int, Any]]
Stage = Callable[[int, Any], Pairs]  # of a partition's number and its item, or of a key and its values

_ROW = "key long, value binary"
_MOST_ROW_BYTES = 2**24  # Spark Connect refuses a message of 128 MiB


def chain_rdds(
    context: "SparkContext", items: Sequence[Any], first: Stage, later: Sequence[Stage], shards: int
) -> "RDD[Any]":
    pairs = context.parallelize(list(enumerate(items)), len(items)).flatMap(lambda numbered: first(*numbered))
    for stage in later:
        pairs = pairs.partitionBy(shards, int).mapPartitionsWithIndex(partial(_on_partition, stage))
    return pairs


def chain_frames(partitions: Partitions[Any], first: Stage, later: Sequence[Stage]) -> "DataFrame":
    """Its rows are for `from_rows`."""
    to_item = partitions.to_item

    def start(batches: Batches) -> Pairs:
        from pyspark import TaskContext

        return first(TaskContext._getOrCreate().partitionId(), to_item(batches))

    frame = partitions.frame
    works: list[Callable[[Batches], Pairs]] = [start, *(partial(_on_sorted_rows, stage) for stage in later)]
    for number, work in enumerate(works):
        frame = frame.repartition("key").sortWithinPartitions("key") if number else frame
        frame = frame.mapInArrow(partial(_to_rows, work, number == len(later)), _ROW)
    return frame


def from_rows(rows: Iterable[Any]) -> list[tuple[int, Any]]:
    pieces = groupby(rows, lambda row: row.key)
    return [(key, pickle.loads(b"".join(row.value for row in group))) for key, group in pieces]


def _on_partition(stage: Stage, shard: int, pairs: Pairs) -> Pairs:
    return stage(shard, (value for _, value in pairs))


def _on_sorted_rows(stage: Stage, batches: Batches) -> Iterator[tuple[int, Any]]:
    pairs = ((key.as_py(), value) for batch in batches for key, value in zip(*batch.columns, strict=True))
    for shard, group in groupby(pairs, lambda pair: pair[0]):
        yield from stage(shard, (pickle.loads(value.as_buffer()) for _, value in group))


def _to_rows(work: Callable[[Batches], Pairs], is_result: bool, batches: Batches) -> Batches:
    """A result is cut into consecutive rows. A value that is shuffled stays whole."""
    for key, value in work(batches):
        pickled = pickle.dumps(value, 5)
        step = _MOST_ROW_BYTES if is_result else len(pickled)
        for start in range(0, len(pickled), step):
            columns = [pa.array([key], pa.int64()), pa.array([pickled[start : start + step]], pa.binary())]
            yield pa.record_batch(columns, ["key", "value"])
