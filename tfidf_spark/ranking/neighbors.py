"""The k best rows for each of many nodes, in memory that grows with what was found, however large k is."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfidf_spark.kernels.arrays import grown, offsets_of
from tfidf_spark.kernels.jit import LANES, Array, bit_length, inlined, kernel
from tfidf_spark.ranking.top_k import SCORE_SCALE, is_worse, offer, push, sort_heap

ANY_ROW = np.iinfo(np.int64).max  # as a floor's row: reaching its score is enough
_FIRST_PLACES = 16
_ROUNDING = 0.6 / SCORE_SCALE


class Floors(NamedTuple):
    """What a row must beat to count for a node."""

    scores: Array
    rows: Array
    bars: Array  # float32; a score that is below its bar before rounding is below the floor after it

    @classmethod
    def at(cls, scores: Array, rows: Array) -> "Floors":
        """No score of 0 counts."""
        scores = np.maximum(scores, 1 / SCORE_SCALE)
        # Kernels read the bars a vector at a time, also at the end.
        return cls(scores, rows, np.append(scores - _ROUNDING, np.full(LANES, np.inf)).astype(np.float32))


class Pairs(NamedTuple):
    nodes: Array
    others: Array
    scores: Array


class Lists(NamedTuple):
    """A CSR matrix of each node's rows, best first."""

    indptr: Array
    rows: Array
    scores: Array


class Neighbors:
    """Each node has a heap in one arena, and moves it to twice the room when it is full."""

    def __init__(self, floors: Floors, k: int) -> None:
        self.floors, self.k, self.held = floors, k, 0
        self._starts, self._sizes = np.zeros((2, len(floors.scores)), np.int64)
        self._scores, self._rows = np.zeros(0), np.zeros(0, np.int64)

    def add(self, pairs: Pairs, member_indptr: Array, members: Array) -> None:
        """Each of the others stands for its members, which are rows in ascending order."""
        done = 0
        while done < len(pairs.nodes):
            heaps = self._starts, self._sizes, self._scores, self._rows
            done, self.held, needed = _add(pairs, done, member_indptr, members, self.k, self.floors, *heaps, self.held)
            self._scores, self._rows = grown(self._scores, needed), grown(self._rows, needed)

    def drain(self) -> Lists:
        """Hand over what is held. The floors stay."""
        indptr = offsets_of(self._sizes)
        lists = Lists(indptr, np.empty(indptr[-1], np.int64), np.empty(indptr[-1]))
        _drain(self._starts, self._scores, self._rows, lists)
        self._sizes[:], self.held = 0, 0
        return lists


def best_of(parts: Iterable[tuple[Array, Lists]], rows: range, k: int, without_itself: bool) -> Lists:
    """Merge lists of neighbors, each part with the rows that they belong to."""
    neighbors = Neighbors(Floors.at(np.zeros(len(rows)), np.full(len(rows), ANY_ROW)), k)
    for owners, lists in parts:
        nodes = np.repeat(owners, np.diff(lists.indptr))
        scores = np.where(nodes == lists.rows, 0, lists.scores) if without_itself else lists.scores.copy()
        each = np.arange(len(nodes) + 1)
        neighbors.add(Pairs(nodes - rows.start, each[:-1], scores), each, np.require(lists.rows, None, "W"))
    return neighbors.drain()


@inlined
def _places_for(size: int, k: int) -> int:
    return min(k, max(_FIRST_PLACES, 1 << bit_length(size - 1))) if size else 0


@kernel
def _add(
    pairs: Pairs, first: int, member_indptr: Array, members: Array, k: int, floors: Floors,
    starts: Array, sizes: Array, scores: Array, rows: Array, end: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Stops where the arena is too small. Returns the pair to go on with, the arena's end, and the size it needs."""
    for pair in range(first, len(pairs.nodes)):
        node, score = pairs.nodes[pair], pairs.scores[pair]
        offered = members[member_indptr[pairs.others[pair]] : member_indptr[pairs.others[pair] + 1]]
        size, start = sizes[node], starts[node]
        places = _places_for(size + len(offered), k)
        if places > _places_for(size, k):
            if is_worse(score, offered[0], floors.scores[node], floors.rows[node]):
                continue
            if end + places > len(scores):
                return pair, end, end + places
            for i in range(size):
                scores[end + i], rows[end + i] = scores[start + i], rows[start + i]
            start, end = end, end + places
        for row in offered:
            if is_worse(score, row, floors.scores[node], floors.rows[node]):
                break
            if size < k:
                size += 1
                push(scores[start : start + size], rows[start : start + size], score, row)
            else:
                offer(scores[start : start + k], rows[start : start + k], score, row)
            if size == k:
                floors.scores[node], floors.rows[node] = scores[start], rows[start]
                floors.bars[node] = scores[start] - _ROUNDING
        sizes[node], starts[node] = size, start
    return len(pairs.nodes), end, 0


@kernel
def _drain(starts: Array, scores: Array, rows: Array, lists: Lists) -> None:
    for node, start in enumerate(starts):
        own = slice(lists.indptr[node], lists.indptr[node + 1])
        own_scores, own_rows = lists.scores[own], lists.rows[own]
        for i in range(len(own_rows)):
            own_scores[i], own_rows[i] = scores[start + i], rows[start + i]
        sort_heap(own_scores, own_rows)
