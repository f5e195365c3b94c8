"""The reduce step: dictionaries are merged by shards of terms and pruned there, so only survivors reach the driver."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfidf_spark.core import vocabulary
from tfidf_spark.core.model import Model
from tfidf_spark.executors.interface import Executor, Item, Items
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import in_groups
from tfidf_spark.pipeline.exchange import Exchange, Rounds
from tfidf_spark.pipeline.job import Job
from tfidf_spark.progress import task_reached
from tfidf_spark.settings import Settings
from tfidf_spark.store.segments import Segment
from tfidf_spark.text.counting import Dictionary, TermCounter


class Tally(NamedTuple):
    """The terms of some documents."""

    dictionary: Dictionary | None
    documents: int


def _split(tally: Tally, groups: int, own: range) -> Iterator[tuple[int, Tally]]:
    parts = dict(vocabulary.split(tally.dictionary, groups)) if tally.dictionary else {}
    # Every shard hears of all documents, as pruning by share needs their number.
    return ((group, Tally(parts.get(group), tally.documents)) for group in own)


def _merged(tallies: Iterable[Tally], shard: int = 0, shards: int = 1) -> tuple[Dictionary, int]:
    counter, all_documents = TermCounter(), 0
    for dictionary, documents in tallies:
        task_reached()
        all_documents += documents
        if dictionary:
            counter.merge(*vocabulary.entries_of_shard(dictionary, shard, shards))
    return counter.dictionary(), all_documents


def reduce(
    executor: Executor,
    tally: Callable[[Item], Iterable[Tally]],
    items: Items[Item],
    settings: Settings,
    rounds: Rounds,
    directly: bool = False,
) -> Model:
    """With `directly`, each shard picks its terms from the tallies of all items, and there is no shuffle."""
    shards = rounds.shards

    def gather(shard: int, tallies: Iterable[Tally]) -> tuple[vocabulary.Survivors, int]:
        dictionary, documents = _merged(tallies, shard, shards if directly else 1)
        return vocabulary.prune(dictionary, settings, documents, shards), documents

    if directly:
        every: Any = items
        results = executor.map(
            lambda shard: gather(shard, (each for item in every for each in tally(item))), range(shards)
        )
    else:
        exchange = Exchange(rounds, _split, lambda tallies: [Tally(*_merged(tallies))])
        results = exchange.run(executor, tally, items, gather)
    documents = results[0][1] if results else 0
    return Model.fit(settings, vocabulary.assemble([shard for shard, _ in results], settings, documents), documents)


def reduce_segments(job: Job, segments: Sequence[Segment], settings: Settings) -> Model:
    folder, sizes, cores = job.workspace.folder, job.sizes, job.executor.cores
    size = sum(segment.dictionary.size for segment in segments)
    shards = math.ceil(size / sizes.shard_bytes)
    directly = shards <= sizes.direct_shards
    if directly and 32 * size > sizes.shard_bytes:
        shards = min(math.ceil(shards / cores) * cores, sizes.direct_shards)  # whole waves

    def tally(group: list[Segment]) -> list[Tally]:
        dictionaries = [segment.read_dictionary(folder) for segment in group]
        merged = vocabulary.merge(dictionaries) if len(group) > 1 else dictionaries[0]
        return [Tally(merged, sum(segment.documents for segment in group))]

    budget = 0 if directly else min(sizes.shard_bytes, size / cores)
    groups = in_groups(segments, lambda segment: segment.dictionary.size, budget)
    with job.executor.progress.step("reduce"):
        return reduce(job.executor, tally, groups, settings, Rounds.reaching(shards, sizes.fan_out), directly)


def frozen_model(job: Job, model: Model, segments: Sequence[Segment], purge: bool) -> Model:
    """The model as it is, except that a purge erases the terms that no document has any more."""
    if not purge or model.settings.hash_features or model.settings.vocabulary:
        return model
    folder, size = job.workspace.folder, sum(segment.dictionary.size for segment in segments)
    with job.executor.broadcast(model.for_weighing()) as sent:

        def used(group: list[Segment]) -> Array:
            flags = np.zeros(sent.value.size + 1, np.bool_)  # the last is for -1
            for segment in group:
                flags[sent.value.columns(segment.read_dictionary(folder).terms)] = True
            return np.packbits(flags)

        groups = in_groups(segments, lambda segment: segment.dictionary.size, size / job.executor.cores)
        packed = np.bitwise_or.reduce(job.executor.map(used, groups))
    return model.without_terms(~np.unpackbits(packed, count=model.size).astype(bool))
