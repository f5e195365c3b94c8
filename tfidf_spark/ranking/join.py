"""Join two bands, or one with itself: for the nearest rows of each vector, or for connected groups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfidf_spark.kernels.arrays import cut_rows, offsets_of
from tfidf_spark.kernels.csr import gather_rows
from tfidf_spark.kernels.jit import Array
from tfidf_spark.progress import task_reached
from tfidf_spark.ranking.bands import Band
from tfidf_spark.ranking.neighbors import ANY_ROW, Floors, Lists, Neighbors, Pairs
from tfidf_spark.ranking.pairs import Scratch, TilePass, find_pairs
from tfidf_spark.ranking.tiles import MOST_ROWS, TileMaker

_ENTRIES_AT_ONCE = 2**18  # of queries, between two reports of progress
_PAIRS_AT_ONCE = 2**13  # between two updates of the floors


class Found(NamedTuple):
    """A list of neighbors for each node, which holds for all its members."""

    member_indptr: Array
    members: Array
    indptr: Array
    rows: Array
    scores: Array

    @property
    def matches(self) -> int:
        return int(np.diff(self.indptr) @ np.diff(self.member_indptr))

    def by_range(self, edges: Array) -> Iterator[tuple[int, tuple[Array, Lists]]]:
        """For each range of rows that has any: its members with neighbors, and their lists."""
        nodes = np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.member_indptr))
        listed = np.flatnonzero(np.diff(self.indptr)[nodes])
        listed = listed[np.argsort(self.members[listed], kind="stable")]
        cuts = np.searchsorted(self.members[listed], edges)
        for number in np.flatnonzero(np.diff(cuts)).tolist():
            own = listed[cuts[number] : cuts[number + 1]]
            yield number, (self.members[own], gather_rows(Lists(self.indptr, self.rows, self.scores), nodes[own]))


class Join:
    """Its nodes are the vectors of the queries, and then those of the targets unless these are None."""

    def __init__(self, queries: Band, targets: Band | None, columns: int, min_score: float, tile_rows: int) -> None:
        self._queries, self._targets = queries, queries if targets is None else targets
        self._first_target, self._columns, self._min_score = 0 if targets is None else queries.size, columns, min_score
        self._by_prefix = bool(queries.saving[0] + self._targets.saving[0] > 0)
        # Prefixes touch few of a tile's rows, and each further tile costs every query another look-up.
        self._tile_rows = min(16 * tile_rows if self._by_prefix else tile_rows, MOST_ROWS)
        self.query_count = queries.size
        bands = [queries] if targets is None else [queries, targets]
        self.member_indptr = offsets_of(np.concatenate([np.diff(band.member_indptr) for band in bands]))
        self.members = np.concatenate([band.members for band in bands])
        self.first_rows = self.members[self.member_indptr[:-1]]

    def floors(self, scores: Array | None = None, rows: Array | None = None) -> Floors:
        """Those before anything is found, except for the first nodes, which get what is given."""
        floors = np.full(len(self.first_rows), self._min_score), np.full(len(self.first_rows), ANY_ROW)
        for array, known in zip(floors, (scores, rows), strict=True):
            if known is not None:
                array[: len(known)] = known
        return Floors.at(*floors)

    def nearest(self, floors: Floors, k: int, both_ways: bool, most_held: int) -> Iterator[Found]:
        """At least each query's k best rows that beat its floor, itself among them. The floors rise."""
        neighbors = Neighbors(floors, k)
        for pairs in self._pairs(floors, k, both_ways, np.zeros(0, np.int64)):
            neighbors.add(pairs, self.member_indptr, self.members)
            if neighbors.held > most_held + 16 * len(self.first_rows):
                yield Found(self.member_indptr, self.members, *neighbors.drain())
        yield Found(self.member_indptr, self.members, *neighbors.drain())

    def connect(self, parents: Array) -> Array:
        """Unite the nodes of all pairs. Returns, as two rows of an array, those pairs that joined two components."""
        edges = [np.stack([pairs.nodes, pairs.others]) for pairs in self._pairs(self.floors(), 0, True, parents)]
        return np.concatenate([np.zeros((2, 0), np.int64), *edges], axis=1)

    def _pairs(self, floors: Floors, k: int, both_ways: bool, parents: Array) -> Iterator[Pairs]:
        """The caller may raise the floors between two batches. A batch's memory is used again."""
        queries, targets, rows = self._queries, self._targets, self._tile_rows
        lows, highs = (np.searchsorted(targets.keys, queries.keys, side) for side in ("left", "right"))
        maker, scratch = TileMaker(self._columns, self._by_prefix), Scratch.of(rows, self._columns, k)
        found = Pairs(*(np.empty(_PAIRS_AT_ONCE + 2 * rows, kind) for kind in (np.int64, np.int64, np.float64)))
        scanned, threshold = queries.scanned(self._by_prefix), self._min_score if self._by_prefix else 0.0
        for start in range(0, targets.size, rows):
            stop = min(start + rows, targets.size)
            first, last = int(np.searchsorted(highs, start, "right")), int(np.searchsorted(lows, stop))
            if first >= last:
                continue
            tile = maker.tile(targets, start, stop)
            passes = [(first, last, both_ways)]
            if both_ways and not self._first_target:
                # A tile first meets itself one way, where each row scores just its k best. That sets the floors.
                seeds = k and not self._by_prefix
                passes = [(start, stop, False), (first, start, True)] if seeds else [(first, stop, True)]
            for low, high, both in passes:
                work = TilePass(
                    self._first_target, start, stop - start, threshold, both, lows, highs, self.first_rows, parents
                )
                for query, end in np.add(cut_rows(scanned.indptr[low : high + 1], _ENTRIES_AT_ONCE), low).tolist():
                    while query < end:
                        task_reached((start + (stop - start) * (query - low) / (high - low)) / targets.size)
                        query, count = find_pairs(queries, targets, tile, work, floors, scratch, query, end, found)
                        yield Pairs(*(array[:count] for array in found))
