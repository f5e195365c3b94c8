"""Cut the sides of a join into bands, each made once, and list the pairs of bands that must meet.

With blocking, rows are first shuffled by their key, so that only the bands of one shard meet. Pairs run in two rounds:
what a band learns from its first partner lets it pass over most of what the others offer.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.executors.interface import Broadcast
from tfidf_spark.kernels.csr import gather_rows, stack
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import in_groups_lazily, partition_by_hash
from tfidf_spark.pipeline.corpus import Corpus
from tfidf_spark.pipeline.exchange import Exchange, Rounds
from tfidf_spark.pipeline.job import Job
from tfidf_spark.ranking.bands import Band, Rarity, make_band
from tfidf_spark.ranking.join import Join
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.folder import Folder


class BandPair(NamedTuple):
    queries: StoredFile
    targets: StoredFile | None  # None for the band itself

    @property
    def bands(self) -> list[StoredFile]:
        return [band for band in self if band]


@dataclass(frozen=True)
class Joiner:
    """What a task needs to join a pair."""

    folder: Folder
    columns: int
    min_score: float
    tile_rows: int

    def __call__(self, pair: BandPair) -> Join:
        queries, targets = (Band(**band.read_arrays(self.folder)) if band else None for band in pair)
        assert queries
        return Join(queries, targets, self.columns, self.min_score, self.tile_rows)


class JoinPlan(NamedTuple):
    joiner: Joiner
    first_round: list[BandPair]  # each band of queries once
    second_round: list[BandPair]


class _Rows(NamedTuple):
    vectors: Vectors
    keys: Array
    numbers: Array

    @property
    def cells(self) -> int:
        return len(self.keys) + len(self.vectors.columns)


def plan_join(
    job: Job, model: Model, targets: Corpus, queries: Corpus | None, within: Sequence[pa.Field], min_score: float
) -> JoinPlan:
    """Without queries, the targets meet each other. A `min_score` other than 0 needs unit vectors."""
    sides = [targets] if queries is None else [targets, queries]
    rounds = Rounds.reaching(max(_band_count(job, side) for side in sides), job.sizes.fan_out)
    rarity = Rarity.of(model.vocabulary.df[: model.size if min_score else 0], model.documents)
    with job.executor.progress.step("bands"), job.executor.broadcast(rarity) as sent:
        shards = [_store_bands(job, side, within, rounds, sent, min_score, queries is not None) for side in sides]
    plan = JoinPlan(Joiner(job.workspace.folder, model.size, min_score, job.sizes.tile_rows), [], [])
    for shard, bands in shards[0].items():
        if queries is None:
            plan.first_round.extend(BandPair(band, None) for band in bands)
            plan.second_round.extend(BandPair(*pair) for pair in combinations(bands, 2))
        elif bands:
            plan.first_round.extend(BandPair(band, bands[0]) for band in shards[1].get(shard, []))
            plan.second_round.extend(BandPair(*pair) for pair in product(shards[1].get(shard, []), bands[1:]))
    return plan


def _band_count(job: Job, corpus: Corpus) -> int:
    """Enough for memory, and for their pairs to keep all cores busy."""
    least, most = job.sizes.band_entries
    return max(math.ceil(corpus.cells / most), min(math.ceil(math.sqrt(8 * job.executor.cores)), corpus.cells // least))


def _store_bands(
    job: Job,
    corpus: Corpus,
    within: Sequence[pa.Field],
    rounds: Rounds,
    rarity: Broadcast[Rarity],
    threshold: float,
    has_two_sides: bool,
) -> dict[int, list[StoredFile]]:
    """The bands of each shard. Two sides may come from formats of which only one tells empty text from null."""
    workspace, count = job.workspace, _band_count(job, corpus)
    ranges, budget = list(pairwise(corpus.edges(count).tolist())), corpus.cells / count

    def read(rows: tuple[int, int]) -> list[_Rows]:
        return [_Rows(corpus.vectors(*rows), corpus.keys(*rows, within, has_two_sides), np.arange(*rows))]

    def store(parts: list[_Rows]) -> StoredFile:
        vectors, keys, numbers = zip(*parts, strict=True)
        band = make_band(stack(vectors), np.concatenate(keys), np.concatenate(numbers), rarity.value, threshold)
        return workspace.write_arrays(band._asdict())

    def gather(shard: int, parts: Iterable[_Rows]) -> tuple[int, list[StoredFile]]:
        workspace.require_visible()
        return shard, [store(group) for group in in_groups_lazily(parts, lambda part: part.cells, budget)]

    if not within:
        return {0: job.map_writing(lambda rows: store(read(rows)), ranges)}
    return dict(Exchange[_Rows](rounds, _split, iter).run(job.executor, read, ranges, gather))


def _split(rows: _Rows, groups: int, _: range) -> Iterator[tuple[int, _Rows]]:
    for group, own in partition_by_hash(rows.keys, groups):
        yield group, _Rows(gather_rows(rows.vectors, own), rows.keys[own], rows.numbers[own])
