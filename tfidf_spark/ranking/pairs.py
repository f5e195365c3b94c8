"""The kernel of a join: the pairs of some queries and one tile that beat a floor.

Float32 sums, scaled up by more than their rounding errors, only choose candidates. Each candidate gets its exact
score from the two vectors, summed in column order, so that no way of cutting up the work can change a result.
"""

from typing import NamedTuple

import numpy as np

from tfidf_spark.kernels.jit import LANES, Array, inlined, kernel, lanes_reaching, prefetch, trailing_zeros
from tfidf_spark.ranking.bands import SKETCH_BYTES, SKETCH_SCALE, SUFFIX_SHARE, Band
from tfidf_spark.ranking.components import find_root, unite
from tfidf_spark.ranking.neighbors import ANY_ROW, Floors, Pairs
from tfidf_spark.ranking.scores import exact_score, slack_for
from tfidf_spark.ranking.tiles import Tile, add_all, add_prefixes
from tfidf_spark.ranking.top_k import clear_heap, is_worse, offer


class TilePass(NamedTuple):
    """The vectors of both bands are nodes: first the queries, and from `first_target` on the targets."""

    first_target: int  # 0 if a band is joined with itself
    tile_start: int
    tile_size: int
    prefix_threshold: float  # 0 if whole vectors are scanned
    both_ways: bool  # targets look for neighbors too, so within one band each pair is met once
    lows: Array  # for each query, the targets with its key
    highs: Array
    first_rows: Array  # of each node
    parents: Array  # if not empty, only pairs that join two components are wanted


class Scratch(NamedTuple):
    sums: Array  # all zeros between queries
    candidates: Array
    dense_query: Array  # likewise
    unreachable: Array  # infinite bars, for a pass in which targets look for no neighbors
    leader_scores: Array  # a heap of k, or empty
    leaders: Array

    @classmethod
    def of(cls, tile_rows: int, columns: int, k: int) -> "Scratch":
        k = k if k < tile_rows // 2 else 0
        sums, bars = np.zeros(tile_rows + LANES, np.float32), np.full(tile_rows + LANES, np.inf, np.float32)
        return cls(
            sums, np.empty(tile_rows + 1, np.uint32), np.zeros(columns), bars, np.empty(k), np.empty(k, np.int64)
        )


@inlined
def _kth_sum(scratch: Scratch, low: int, high: int, bar: np.float32) -> float:
    """The k-th highest sum, if k reach the bar."""
    scores, leaders = scratch.leader_scores, scratch.leaders
    clear_heap(scores, leaders, float(bar))
    for block in range(low, high, LANES):
        hits = lanes_reaching(scratch.sums, None, block, np.float32(scores[0]))
        while hits:
            offer(scores, leaders, scratch.sums[block + trailing_zeros(hits)], 0)
            hits &= hits - np.uint64(1)
    return float(scores[0])


@inlined
def _collect(scratch: Scratch, bars: Array, low: int, high: int, bar: np.float32) -> int:
    """List the rows whose sum reaches the query's bar or their own, and clear the sums."""
    sums, count = scratch.sums, 0
    for block in range(low, high, LANES):
        hits = lanes_reaching(sums, bars, block, bar)
        while hits:
            scratch.candidates[count] = block + trailing_zeros(hits)
            count += 1
            hits &= hits - np.uint64(1)
    own = sums[low:high]
    for i in range(len(own)):
        own[i] = 0
    return count


@inlined
def _sift(
    scratch: Scratch, touched: int, least_sum: float, sketch: Array, sketches: Array, bars: Array, bar: float
) -> int:
    """Of the rows that prefixes touched, keep those that their sum and then their sketch allow. Clears the sums."""
    candidates, count, kept = scratch.candidates, 0, 0
    for i in range(touched):
        row = candidates[np.uint64(count)] = candidates[np.uint64(i)]
        count += scratch.sums[row] >= least_sum
        scratch.sums[row] = 0
    for i in range(count):
        prefetch(sketches, candidates[np.uint64(min(i + 8, count - 1))] * SKETCH_BYTES)
        row, product = candidates[np.uint64(i)], np.int32(0)
        for bucket in range(SKETCH_BYTES):
            theirs = sketches[np.uint64(row * SKETCH_BYTES + bucket)]
            product = np.int32(product + np.int32(sketch[bucket]) * np.int32(theirs))
        candidates[np.uint64(kept)] = row
        kept += bool(product + 1 >= min(bar, bars[row]) * SKETCH_SCALE**2)
    return kept


@inlined
def _set_query(queries: Band, query: int, scale: float, dense_query: Array) -> None:
    for entry in range(queries.indptr[query], queries.indptr[query + 1]):
        dense_query[np.uint64(queries.columns[np.uint64(entry)])] = scale * queries.weights[np.uint64(entry)]


@inlined
def _emit(work: TilePass, floors: Floors, node: int, other: int, score: float, found: Pairs, count: int) -> int:
    if is_worse(score, work.first_rows[other], floors.scores[node], floors.rows[node]):
        return count
    found.nodes[count], found.others[count], found.scores[count] = node, other, score
    return count + 1


@inlined
def _score(
    queries: Band, targets: Band, query: int, candidates: Array, work: TilePass, floors: Floors, dense_query: Array,
    found: Pairs, count: int,
) -> int:  # fmt: skip
    _set_query(queries, query, 1.0, dense_query)
    for row in candidates:
        prefetch(targets.columns, targets.indptr[work.tile_start + row])
        prefetch(targets.weights, targets.indptr[work.tile_start + row])
    for row in candidates:
        target = work.tile_start + row
        node = work.first_target + target
        if len(work.parents) and find_root(work.parents, query) == find_root(work.parents, node):
            continue
        score = exact_score(targets.indptr, targets.columns, targets.weights, target, dense_query)
        before, count = count, _emit(work, floors, query, node, score, found, count)
        if len(work.parents):
            if count > before:
                unite(work.parents, query, node)
        elif work.both_ways and node != query:
            count = _emit(work, floors, node, query, score, found, count)
    _set_query(queries, query, 0.0, dense_query)
    return count


@kernel
def find_pairs(
    queries: Band, targets: Band, tile: Tile, work: TilePass, floors: Floors, scratch: Scratch,
    start: int, stop: int, found: Pairs,
) -> tuple[int, int]:  # fmt: skip
    """Stops early when `found` may not hold another query's pairs. Returns the next query and the number of pairs."""
    size, count = work.tile_size, 0
    bars = floors.bars[work.first_target + work.tile_start :] if work.both_ways else scratch.unreachable[0:]
    for query in range(start, stop):
        if count + 2 * size > len(found.nodes):
            return query, count
        low = query if work.both_ways and not work.first_target else work.lows[query]
        low, high = max(low - work.tile_start, 0), min(work.highs[query] - work.tile_start, size)
        if low >= high:
            continue
        slack, bar = slack_for(queries.indptr[query + 1] - queries.indptr[query]), floors.bars[query]
        if work.prefix_threshold:
            cut = SUFFIX_SHARE * work.prefix_threshold
            touched = add_prefixes(tile, size, queries, query, cut, low, high, scratch.sums, scratch.candidates)
            least_sum = (work.prefix_threshold - cut) / slack - 1e-9
            sketch = queries.sketches[query * SKETCH_BYTES :]
            sketches = targets.sketches[work.tile_start * SKETCH_BYTES :]
            chosen = _sift(scratch, touched, least_sum, sketch, sketches, bars, bar)
        else:
            add_all(tile, size, queries, query, slack, low, high, scratch.sums)
            if len(scratch.leaders) and floors.rows[query] == ANY_ROW:  # it has no k rows yet
                bar = max(bar, np.float32(_kth_sum(scratch, low, high, bar) / slack**3 - 2e-12))
            chosen = _collect(scratch, bars, low, high, bar)
        if chosen:
            candidates = scratch.candidates[:chosen]
            count = _score(queries, targets, query, candidates, work, floors, scratch.dense_query, found, count)
    return stop, count
